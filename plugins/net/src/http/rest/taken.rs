//! An answer that may be the only copy of its rows, because its request has taken them from a queue.
//!
//! It stays in a file until its subjob has committed, and under a hidden name while its rows are uncommitted or in a
//! store. The run holds a lock on that file, so one with no lock is what a failure or a kill has left.

use std::{
    fs::{self, File},
    io::Write,
    path::PathBuf,
    sync::{Arc, Mutex},
};

use rowmill_sdk::{Lifetime, Transaction, TransactionRef, prelude::*, tracing};
use rowmill_sdk_files::{HeldRows, recover_input};
use rowmill_sdk_os::try_lock;

const OR_IDEMPOTENT: &str = "if the request takes nothing away, set `idempotent = true`";

/// Where one component keeps its answers.
pub struct Answers {
    folder: PathBuf,
    prefix: String,
}

impl Answers {
    /// Comes before the request is sent, and fails if an earlier answer's rows were never committed.
    pub fn open(run: &Run) -> Result<Self> {
        let job = run.job()?;
        let folder = job.folder.join(".rowmill").join("answers");
        let prefix = format!("{}.{}.", job.name, run.component()?).replace(['/', '\\', ':'], "_");
        recover_input(&folder, |name| name.starts_with(&prefix), run)?;
        let entries = fs::create_dir_all(&folder).and_then(|()| folder.read_dir()).map_err(|error| {
            error!("can't keep the answer in {} until its rows are committed: {error}", folder.display())
                .help(OR_IDEMPOTENT)
        })?;
        for entry in
            entries.flatten().filter(|entry| entry.file_name().to_string_lossy().starts_with(&prefix))
        {
            // Another run may be about to lock an empty one, or have just deleted its own.
            let path = entry.path();
            let Ok(file) = File::open(&path) else { continue };
            if file.metadata()?.len() > 0 && try_lock(&file)? && path.exists() {
                return Err(error!(
                    "a run that failed had taken rows which may not come again, and has kept them as {}",
                    path.display()
                )
                .help(format!("load that file and delete it; {OR_IDEMPOTENT}")));
            }
        }
        Ok(Self { folder, prefix })
    }

    pub fn keep(&self, answer: &str, run: &Run) -> Result<()> {
        let write = || -> Result<(File, PathBuf)> {
            let (mut file, path) =
                tempfile::Builder::new().prefix(&self.prefix).tempfile_in(&self.folder)?.keep()?;
            file.lock()?;
            file.write_all(answer.as_bytes())?;
            Ok((file, path))
        };
        let (file, path) =
            write().context(|| format!("can't keep the answer in {}", self.folder.display()))?;
        HeldRows::note_only_copy(&path, run)?;
        let kept = Kept { file: Mutex::new(Some(file)).into(), path, run: run.clone(), is_last: false };
        run.enlist(Lifetime::Subjob, TransactionRef::new(kept))
    }
}

#[derive(Clone)]
struct Kept {
    file: Arc<Mutex<Option<File>>>,
    path: PathBuf,
    run: Run,
    /// Whether it commits after the subjob's writers. It enlists a second time for that.
    is_last: bool,
}

impl Transaction for Kept {
    fn prepare(&self) -> Result<()> {
        match self.is_last {
            true => Ok(()),
            false => {
                self.run.enlist(Lifetime::Subjob, TransactionRef::new(Self { is_last: true, ..self.clone() }))
            }
        }
    }

    fn commit(&self) -> Result<()> {
        if !self.is_last {
            return Ok(());
        }
        HeldRows::keep_only_copy(&self.path, &self.run)?;
        let _locked = self.file.lock()?.take();
        fs::remove_file(&self.path).context(|| format!("can't delete {}", self.path.display()))
    }

    fn abort(&self) -> Result<()> {
        if self.file.lock()?.take().is_some() {
            tracing::warn!(
                "the rows of an answer may not come again, so it is kept as {}",
                self.path.display()
            );
        }
        Ok(())
    }
}
