//! tFileTouch.

use std::{fs, time::SystemTime};

use rowmill_sdk::prelude::*;

use crate::paths;

/// Makes an empty file and its folders, or updates the modification time of a file that exists.
///
/// ```toml
/// [components.signal]
/// type = "tFileTouch"
/// file = "outbox/ready.flag"
/// ```
///
/// `outbox/ready.flag`:
///
/// ```text
/// ```
#[settings]
pub struct Touch {
    /// The file.
    file: FilePath,
}

impl Component for Touch {
    fn describe() -> Descriptor {
        Descriptor::source().confined()
    }

    fn plan(self, plan: &Plan) -> Result<Work> {
        plan.probe().inspect(|probe| rowmill_sdk_files::probe_output(probe, "file", &self.file));
        Ok(Work::action(move |run| {
            // Opening a pipe would wait for its reader.
            if self.file.metadata().is_ok_and(|facts| !facts.is_file()) {
                bail!("can't touch {}: it is not a file", self.file.display());
            }
            rowmill_sdk_files::WrittenFiles::of(run)?.note_change(&self.file)?;
            let touch = || {
                fs::create_dir_all(paths::folder(&self.file))?;
                fs::File::options()
                    .create(true)
                    .append(true)
                    .open(&*self.file)?
                    .set_modified(SystemTime::now())
            };
            touch().context(|| format!("can't touch {}", self.file.display()))
        }))
    }
}
