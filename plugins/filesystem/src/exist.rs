//! tFileExist.

use rowmill_sdk::prelude::*;
use rowmill_sdk_files::Missing;

use crate::paths;

/// Finds out whether a file or a folder is there.
///
/// A folder that can't be searched fails the job, since the answer is then not known.
///
/// ```toml
/// [components.flag]
/// type = "tFileExist"
/// file = "ready.flag"
///
/// [components.say]
/// type = "tJava"
/// run_if = { after = "flag", condition = "!flag.EXISTS" }
/// code = 'System.out.println("not yet");'
/// ```
///
/// ```text
/// not yet
/// ```
#[settings]
pub struct Exist {
    /// A file, a folder, or a glob.
    file: FilePath,
}

impl Component for Exist {
    fn describe() -> Descriptor {
        Descriptor::source().reach(Reach::Reads).sets("EXISTS", Type::Boolean, "Whether it is there.").sets(
            "FILENAME",
            Type::String,
            "Its path, or that of a glob's first match.",
        )
    }

    fn plan(self, plan: &Plan) -> Result<Work> {
        plan.nothing_to_probe();
        Ok(Work::action(move |run| {
            let found = paths::named(&self.file, Missing::Skip)?.into_iter().find(|path| path.exists());
            if found.is_none() {
                rowmill_sdk_files::note_missing(&self.file, run)?;
            }
            run.set_own("EXISTS", found.is_some())?;
            run.set_own("FILENAME", paths::text(found.as_deref().unwrap_or(&self.file)))
        }))
    }
}
