//! Formats whose file is put together at the end.

use std::{
    fs::File,
    io::{self, Seek},
    path::{Path, PathBuf},
};

use crate::Result;

pub(super) type Assemble = dyn Fn(Assembly) -> Result<File> + Send + Sync;

/// What [`Destination::assembled`](super::Destination::assembled) makes a file from.
#[non_exhaustive]
pub struct Assembly {
    /// Where the file will be.
    pub path: PathBuf,
    /// The file that is being added to, if one is. It must not be changed.
    pub old: Option<File>,
    /// All that the component has written, from its start.
    pub written: File,
    folder: PathBuf,
}

impl Assembly {
    pub(super) fn new(path: &Path, old: Option<&File>, written: &File, folder: &Path) -> Result<Self> {
        let from_start = |mut file: &File| file.rewind().and_then(|()| file.try_clone());
        let (old, written) = (old.map(from_start).transpose()?, from_start(written)?);
        Ok(Self { path: path.into(), old, written, folder: folder.into() })
    }

    /// A new file with no name, to put the result in.
    pub fn scratch(&self) -> io::Result<File> {
        tempfile::tempfile_in(&self.folder)
    }
}
