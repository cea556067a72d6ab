//! Downloads and uploads.

use std::{
    fs::File,
    hash::{DefaultHasher, Hasher},
    io::{self, Read},
    path::{Path, PathBuf},
};

use rowmill_sdk::prelude::*;
use rowmill_sdk_files::{Destination, Missing};

use super::{Store, Uploads};

/// What to do about a file that is there already.
#[settings]
#[derive(Default)]
pub enum IfExists {
    /// Replaces it.
    #[default]
    Replace,
    /// Replaces it only if its size differs.
    SizeDiffers,
    /// Keeps it, and leaves the new one out.
    Skip,
    /// Fails the job.
    Fail,
}

impl IfExists {
    /// Whether the file that is there gives way.
    pub fn replaces(self, sizes_differ: impl FnOnce() -> Result<bool>) -> Result<bool> {
        match self {
            Self::Replace => Ok(true),
            Self::SizeDiffers => sizes_differ(),
            Self::Skip => Ok(false),
            Self::Fail => Err(error!("it is there already").help("see `if_exists`")),
        }
    }
}

/// Stages a copy of `remote`, which appears at `local` when the subjob succeeds. Says whether it was wanted.
pub fn download(
    store: &mut dyn Store,
    (remote, local): (&str, &Path),
    destination: &Destination,
    if_exists: IfExists,
    run: &Run,
) -> Result<bool> {
    let mut copy = || -> Result<bool> {
        if let Ok(old) = local.metadata()
            && !if_exists.replaces(|| Ok(store.facts(remote)?.and_then(|new| new.size) != Some(old.len())))?
        {
            return Ok(false);
        }
        let file = destination.at(local.into()).open(run)?;
        store.read(remote, &mut |piece| run.check_stopped().and_then(|()| file.write_now(piece)))?;
        Ok(true)
    };
    copy().context(|| format!("can't get {remote} as {}", local.display()))
}

/// Says whether the file was wanted.
pub fn upload(
    store: &mut dyn Store,
    (local, remote): (&Path, &str),
    (server, uploads): (&str, &Uploads),
    if_exists: IfExists,
    run: &Run,
) -> Result<bool> {
    let mut copy = || -> Result<bool> {
        let file = File::open(local)?;
        let size = file.metadata()?.len();
        // A folder for dropping files in may allow nothing but writing.
        if if_exists != IfExists::Replace
            && let Some(old) = store.facts(remote)?
            && !if_exists.replaces(|| Ok(old.size != Some(size)))?
        {
            return Ok(false);
        }
        let mut bytes = Exactly { file, left: size, hasher: DefaultHasher::new(), run };
        let written = store.write(remote, &mut bytes, size);
        // A stop has lost its kind on its way through the reader.
        written.or_else(|error| run.check_stopped().and(Err(error)))?;
        run.note_shared_output(format!("{server}/{remote}"), true)?;
        uploads.note(remote, (size, Some(bytes.hasher.finish())))?;
        Ok(true)
    };
    copy().context(|| format!("can't put {} as {remote}", local.display()))
}

/// A file that must keep its size while it is read, and that notices a stop.
struct Exactly<'a> {
    file: File,
    left: u64,
    hasher: DefaultHasher,
    run: &'a Run,
}

impl Read for Exactly<'_> {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        self.run.check_stopped().map_err(|error| io::Error::other(error.to_string()))?;
        let count = self.file.read(into)?;
        self.hasher.write(&into[..count]);
        let left =
            self.left.checked_sub(count as u64).filter(|&left| count > 0 || left == 0 || into.is_empty());
        self.left = left.ok_or_else(|| io::Error::other("the file changed while it was being sent"))?;
        Ok(count)
    }
}

/// The file that `file` names, or else those that it matches as a glob, in name order.
pub fn local_files(file: &FilePath, missing: Missing) -> Result<Vec<PathBuf>> {
    let mut found = match &file.glob {
        Some(glob) if !file.is_file() => {
            glob::glob_with(glob, rowmill_sdk_files::GLOB_OPTIONS)?.collect::<Result<_, _>>()?
        }
        _ => vec![file.path.clone()],
    };
    found.retain(|path| path.is_file());
    if found.is_empty() && missing == Missing::Fail {
        return Err(
            error!("there is no file {}", file.display()).help("check the path, or set `missing = \"skip\"`")
        );
    }
    Ok(found)
}
