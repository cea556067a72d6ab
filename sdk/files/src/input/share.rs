//! Dividing a reader's files among tasks.

use std::{fs::File, path::PathBuf, sync::Arc};

use rowmill_sdk::{
    Context, FilePath, Result, Run, bail, error,
    spread::{Divider, DividerRef, ScoutsRef, Spread},
    url_scheme,
};
use serde::{Deserialize, Serialize};
use serde_json::Value as Json;

use super::{
    InputFile, InputFiles, Missing, PiecesRef,
    file::{FileRange, is_packed},
    remote::{self, PieceReader},
};

/// A file, as another process can find it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Located {
    /// What messages call it.
    pub(super) name: String,
    pub(super) path: PathBuf,
    /// Its bytes as they are stored.
    pub size: u64,
    /// What opens it, if it is at a URL.
    pub(super) pass: Option<Json>,
}

/// The files of one task. [`InputFiles::find`] gives these in place of all. A reader may add fields of its own.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Share {
    /// In order.
    pub files: Vec<Located>,
}

impl Located {
    /// Whether it can be read from any place, which a compressed file can't.
    pub fn is_plain(&self) -> bool {
        !is_packed(&self.path)
    }

    /// Its bytes as they are stored, from `start` on.
    pub fn open_at(&self, start: u64, run: &Run) -> Result<InputFile> {
        let open = || {
            if let Some(pieces) = self.reach(start, run)? {
                return Ok(InputFile::from_reader(&self.name, PieceReader::new(pieces)));
            }
            let file = Arc::new(File::open(&self.path)?);
            Ok(InputFile::from_range(&self.name, FileRange { file, start, end: self.size }))
        };
        Result::<_>::context(open(), || format!("can't read {}", self.name))
    }

    /// Opens it, if it is at a URL. Otherwise it only makes sure that this machine sees the same file.
    pub(super) fn reach(&self, start: u64, run: &Run) -> Result<Option<PiecesRef>> {
        if let Some((scheme, pass)) = self.path.to_str().and_then(url_scheme).zip(self.pass.clone()) {
            return remote::scheme(scheme, Some(run))?.0.redeem(pass, start, run.clone()).map(Some);
        }
        let problem = match self.path.metadata() {
            Ok(facts) if facts.len() == self.size => return Ok(None),
            Ok(facts) => {
                error!("it has {} bytes for a task, and had {} for the driver", facts.len(), self.size)
            }
            Err(cause) => error!("a task can't reach it: {cause}"),
        };
        Err(problem.help("it must be at the same path on every machine, and not change during the run"))
    }
}

impl Share {
    /// `files` in order, with as many together as make `bytes`. One that is larger is alone.
    pub fn each(files: Vec<Located>, bytes: u64) -> Vec<Self> {
        let (mut shares, mut room) = (Vec::<Self>::new(), 0);
        for file in files {
            let size = file.size;
            match shares.last_mut() {
                Some(last) if size <= room && room > 0 => last.files.push(file),
                _ => {
                    shares.push(Self { files: vec![file] });
                    room = bytes;
                }
            }
            room = room.saturating_sub(size);
        }
        shares
    }
}

/// For a reader that takes its [`InputFiles`] one by one, and carries nothing from one to the next.
pub fn by_file(file: &FilePath, missing: Missing) -> Spread {
    Spread::Shares(DividerRef::new(ByFile(file.clone(), missing)))
}

struct ByFile(FilePath, Missing);

impl Divider for ByFile {
    fn size(&self, run: Run) -> Result<Option<u64>> {
        let files = InputFiles::locate(&self.0, self.1, &run)?;
        Ok(files.map(|files| files.iter().map(|file| file.size).sum()))
    }

    fn divide(&self, bytes: u64, _scouts: ScoutsRef, run: Run) -> Result<Vec<Json>> {
        let Some(files) = InputFiles::locate(&self.0, self.1, &run)? else { bail!("it reads a stream") };
        Share::each(files, bytes).iter().map(|share| Ok(serde_json::to_value(share)?)).collect()
    }

    fn scout(&self, _question: Json, _run: Run) -> Result<Json> {
        bail!("it has asked nothing")
    }
}
