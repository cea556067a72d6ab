//! The terminal of someone who follows a page.

use std::{env, fs, path::PathBuf, process::Command};

use libtest_mimic::Failed;
use rowmill_sdk::testing::Ran;
use rowmill_tests::{binary, isolate, repository};
use tempfile::TempDir;

/// Each script gets a process of its own, so that one that hangs can be ended. This passes the exported
/// variables and the working directory from each process to the next.
const PRELUDE: &str = r#"
exec 2>&1
if [ -f "$SAVED/variables" ]; then . "$SAVED/variables"; fi
trap 'export -p >"$SAVED/variables"; printf %s "$PWD" >"$SAVED/folder"' EXIT
"#;

pub struct Shell {
    scratch: TempDir,
    /// The working directory.
    pub folder: PathBuf,
    /// The exit status of the latest script.
    pub status: i32,
}

impl Shell {
    /// A shell in an empty home folder.
    pub fn new() -> Result<Self, Failed> {
        let scratch = tempfile::tempdir()?;
        let folder = scratch.path().join("reader");
        fs::create_dir(&folder)?;
        Ok(Self { scratch, folder, status: 0 })
    }

    /// Runs `script`, and gives its standard output and standard error as a terminal would show them.
    pub fn run(&mut self, script: &str) -> Result<String, Failed> {
        let saved = self.scratch.path();
        let search_path = env::var_os("PATH").unwrap_or_default();
        let binary_folder = binary().parent().map(PathBuf::from);
        let search_path = env::join_paths(binary_folder.into_iter().chain(env::split_paths(&search_path)))?;

        let mut bash = Command::new("bash");
        bash.arg("-c").arg(format!("{PRELUDE}(exit {})\n{script}", self.status)).current_dir(&self.folder);
        // An example must not find the credentials or the servers of whoever runs the tests.
        bash.env_clear().env("PATH", search_path).env("HOME", saved.join("reader"));
        isolate(&mut bash, saved).env("SAVED", saved).env("ROWMILL_REPO", repository());

        let ran = Ran::of(&mut bash)?;
        self.status = ran.status.code().ok_or("the shell was killed")?;
        self.folder = fs::read_to_string(saved.join("folder"))?.into();
        Ok(ran.printed)
    }

    /// As [`Shell::run`], but every command of `script` must succeed.
    pub fn succeed(&mut self, script: &str) -> Result<String, Failed> {
        let printed = self.run(&format!("set -eo pipefail\n{script}"))?;
        match self.status {
            0 => Ok(printed),
            status => Err(format!("{script}\nexits with {status}:\n{printed}").into()),
        }
    }
}
