//! tCreateTemporaryFile.

use std::path::PathBuf;

use rowmill_sdk::{Lifetime, Transaction, TransactionRef, prelude::*};

use crate::paths;

/// Makes an empty file with a new name, which only this user can read.
///
/// It is deleted when the outermost job ends, however that ends.
///
/// ```toml
/// [components.scratch]
/// type = "tCreateTemporaryFile"
/// suffix = ".csv"
///
/// [components.say]
/// type = "tJava"
/// on_subjob_ok = "scratch"
/// code = 'System.out.println(scratch.FILEPATH.endsWith(".csv"));'
/// ```
///
/// ```text
/// true
/// ```
#[settings]
pub struct CreateTemporaryFile {
    /// Its folder. By default, the system's for temporary files.
    directory: Option<FilePath>,
    /// What its name starts with.
    #[default("rowmill-")]
    prefix: String,
    /// What its name ends with.
    #[default(".tmp")]
    suffix: String,
    /// Whether it stays after the job.
    #[default]
    keep: bool,
}

impl Component for CreateTemporaryFile {
    fn describe() -> Descriptor {
        Descriptor::source().sets("FILEPATH", Type::String, "Its path.")
    }

    fn plan(self, _plan: &Plan) -> Result<Work> {
        paths::check_name(&self.prefix, "prefix")?;
        paths::check_name(&self.suffix, "suffix")?;
        Ok(Work::action(move |run| {
            let folder =
                self.directory.as_ref().map_or_else(std::env::temp_dir, |folder| folder.path.clone());
            std::fs::create_dir_all(&folder).context(|| folder.display())?;
            let (_, path) = tempfile::Builder::new()
                .prefix(&self.prefix)
                .suffix(&self.suffix)
                .tempfile_in(folder)?
                .keep()?;
            run.set_own("FILEPATH", paths::text(&path))?;
            if self.keep { Ok(()) } else { run.enlist(Lifetime::RootJob, TransactionRef::new(Removal(path))) }
        }))
    }
}

struct Removal(PathBuf);

impl Transaction for Removal {
    fn prepare(&self) -> Result<()> {
        Ok(())
    }

    fn commit(&self) -> Result<()> {
        self.abort()
    }

    fn abort(&self) -> Result<()> {
        match std::fs::remove_file(&self.0) {
            // The job may have moved or deleted it.
            Err(error) if error.kind() == std::io::ErrorKind::NotFound => Ok(()),
            removed => removed.context(|| format!("can't delete {}", self.0.display())),
        }
    }
}
