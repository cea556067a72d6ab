//! tFileDelete.

use std::{
    fs,
    path::{Path, PathBuf},
};

use rowmill_sdk::prelude::*;
use rowmill_sdk_files::{Missing, WrittenFiles};

use crate::paths;

/// Deletes files, or folders with all that they hold.
///
/// A link is deleted, never what it leads to. It refuses to delete the root, anything directly in the root,
/// and any folder that holds the working directory or the user's home. A path with an empty `{{ }}` tends
/// to point at one of those.
///
/// `work/a.tmp`:
///
/// ```text
/// scratch
/// ```
///
/// ```toml
/// [components.tidy]
/// type = "tFileDelete"
/// file = "work/*.tmp"
///
/// [components.say]
/// type = "tJava"
/// on_subjob_ok = "tidy"
/// code = 'System.out.println(tidy.NB_FILE + " deleted");'
/// ```
///
/// ```text
/// 1 deleted
/// ```
#[settings]
pub struct Delete {
    /// A file, a folder, or a glob.
    file: FilePath,
    /// Whether a folder may be deleted.
    #[default]
    folders: bool,
    /// What to do if there is nothing to delete.
    #[default]
    missing: Missing,
}

impl Component for Delete {
    fn describe() -> Descriptor {
        Descriptor::source()
            .confined()
            .sets("NB_FILE", Type::Int, "How many files and folders `file` named.")
            .sets("DELETE_PATH", Type::String, "The path that was asked for.")
            .sets("CURRENT_STATUS", Type::String, "`File deleted.` or `File does not exist or is invalid.`")
    }

    fn plan(self, plan: &Plan) -> Result<Work> {
        match self.missing {
            Missing::Fail => paths::probe_source(plan, "file", &self.file, self.missing),
            Missing::Skip => plan.nothing_to_probe(),
        }
        Ok(Work::action(move |run| {
            let named = paths::named_to_take(&self.file, self.missing, run)?;
            // With a slash at its end, a link's path would stand for the folder that it leads to.
            let doomed: Vec<PathBuf> = named.iter().map(|path| path.components().collect()).collect();
            doomed.iter().try_for_each(|path| self.check(path))?;
            for path in &doomed {
                rowmill_sdk_files::check_removable(path)
                    .context(|| format!("can't delete {}", path.display()))?;
            }
            let written = WrittenFiles::of(run)?;
            doomed.iter().try_for_each(|path| written.check_deletes(path, run))?;
            // A second attempt would fail for the lack of them.
            if self.missing == Missing::Fail {
                run.note_lasting(format!("{} is deleted", self.file.display()))?;
            }
            for path in &doomed {
                run.check_stopped()?;
                written.note_taken(path, run)?;
                let deleted = if is_folder(path) {
                    fs::remove_dir_all(path)
                } else {
                    rowmill_sdk_os::remove_file(path)
                };
                deleted.context(|| format!("can't delete {}", path.display()))?;
            }
            let status =
                if doomed.is_empty() { "File does not exist or is invalid." } else { "File deleted." };
            run.set_own("CURRENT_STATUS", status)?;
            run.set_own("DELETE_PATH", paths::text(&self.file))?;
            run.set_own("NB_FILE", Value::integer(doomed.len() as i64))
        }))
    }
}

impl Delete {
    fn check(&self, path: &Path) -> Result<()> {
        let is_in_root = paths::folder(path).real_path()?.parent().is_none();
        let holds_vital = || {
            let vital = [std::env::current_dir().ok(), std::env::home_dir()].into_iter().flatten();
            let mut vital = vital.filter_map(|folder| folder.real_path().ok());
            path.real_path().is_ok_and(|real| vital.any(|folder| folder.starts_with(&real)))
        };
        if self.file.lacks_name {
            return Err(error!("it won't delete {}: a value in its path is empty", paths::text(path))
                .help("if the value may be empty, write it as `{{ raw(…) }}`"));
        }
        if is_in_root || (is_folder(path) && holds_vital()) {
            return Err(error!("it won't delete {}", paths::text(path))
                .help("that is in the root, or holds the working directory or your home: is a value in the path empty?"));
        }
        if is_folder(path) && !self.folders {
            return Err(error!("{} is a folder", path.display())
                .help("set `folders = true` to delete it with all that it holds"));
        }
        Ok(())
    }
}

fn is_folder(path: &Path) -> bool {
    path.symlink_metadata().is_ok_and(|facts| facts.is_dir())
}
