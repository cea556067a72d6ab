//! tCreateTemporaryFile.

use rowmill_sdk::prelude::*;
use rowmill_sdk_files::Scratch;

use crate::paths;

/// Makes an empty file with a new name, which only this user can read.
///
/// It is deleted when the outermost job ends. After a kill, the next run that makes one in that folder
/// deletes it.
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
        Descriptor::source().confined().sets("FILEPATH", Type::String, "Its path.")
    }

    fn plan(self, plan: &Plan) -> Result<Work> {
        plan.nothing_to_probe();
        paths::check_name(&self.prefix, "prefix")?;
        paths::check_name(&self.suffix, "suffix")?;
        Ok(Work::action(move |run| {
            let folder = match (&self.directory, run.job()?.sandbox) {
                (Some(folder), _) => folder.path.clone(),
                (None, Some(sandbox)) => {
                    if self.keep {
                        sandbox
                            .note_skipped(run.component()?, "it keeps a file with a random name".into())?;
                    }
                    sandbox.scratch_folder()?
                }
                (None, None) => std::env::temp_dir(),
            };
            std::fs::create_dir_all(&folder).context(|| folder.display())?;
            let scratch = (!self.keep).then(|| Scratch::of_run(&folder, run)).transpose()?;
            let file =
                tempfile::Builder::new().prefix(&self.prefix).suffix(&self.suffix).tempfile_in(folder)?;
            // Windows takes no mode for a new file. A drive with no permissions refuses this.
            let _ = rowmill_sdk_os::make_private(file.path());
            scratch.map(|scratch| scratch.adopt(&paths::name(file.path()))).transpose()?;
            run.set_own("FILEPATH", paths::text(&file.keep()?.1))
        }))
    }
}
