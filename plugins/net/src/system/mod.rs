//! tSystem.

mod cmd;
pub mod command;
mod guard;
pub mod lines;
mod process;
pub mod shell;
pub mod watch;

use std::{
    ffi::OsStr,
    path::{Path, PathBuf},
    process::Command,
    sync::Arc,
};

use process::Process;
use rowmill_sdk::{Part, Splits, Template, prelude::*};
use rowmill_sdk_files::WrittenFiles;
use watch::{Variables, Watching};

/// Runs another program, and waits for it.
///
/// `command` involves no shell: each item is one argument, whatever its `{{ }}` values hold. Only the
/// spaces in a `{{ raw(x) }}` start new arguments. In `shell` too a value is never read as code, inside
/// quotes or outside them, unless the script hands it to `eval` or the like. Where shells would not keep it as
/// text, as in `$(( ))` or after the start of a here-document, `check` refuses it. The same holds for `powershell`, which
/// takes no value in single quotes, and for `cmd`, whose script is one line, and has no pipe, `call` or `for` if it has a value.
///
/// What the program prints goes to standard output, or, if a component reads the port, becomes rows
/// with the one column `line`. Its error output goes to the log. An exit status other than 0 fails the
/// job. When the job is stopped or killed, or the time is up, the program is killed, with all that it started.
///
/// ```toml
/// [context]
/// name = "May; rm -r *"
///
/// [components.shout]
/// type = "tSystem"
/// shell = "echo {{ context.name }} | tr a-z A-Z"
///
/// [components.show]
/// type = "tLogRow"
/// input = "shout"
/// ```
///
/// ```text
/// MAY; RM -R *
/// ```
#[settings]
pub struct System {
    /// The program and its arguments.
    #[default]
    command: Vec<Template>,
    /// In place of `command`, a script for `sh`, or on Windows for `cmd`.
    shell: Option<Template>,
    /// In place of `command`, a script for PowerShell: `powershell` on Windows, and `pwsh` elsewhere.
    powershell: Option<Template>,
    /// The folder that it runs in. By default it is the job's.
    directory: Option<FilePath>,
    /// More variables for its environment.
    #[default]
    env: IndexMap<String, String>,
    /// Its standard input, which is otherwise empty.
    #[default]
    stdin: String,
    #[serde(flatten)]
    watching: Watching,
}

const VARIABLES: Variables = Variables { status: "EXIT_VALUE", output: "OUTPUT", errors: "ERROROUTPUT" };

impl Component for System {
    fn describe() -> Descriptor {
        VARIABLES.describe()
    }

    fn plan(self, plan: &Plan) -> Result<Work> {
        let main = watch::output(plan, &self.watching);
        let scripts = self.shell.iter().chain(&self.powershell).count();
        if usize::from(!self.command.is_empty()) + scripts != 1 {
            bail!("it needs one of `command`, `shell` and `powershell`");
        }
        self.shell.as_ref().map(command::in_shell).transpose()?;
        self.powershell.as_ref().map(command::in_powershell).transpose()?;
        if self.only_prints() {
            plan.may_use_up_input(false);
        }
        let system = Arc::new(self);
        Ok(Work::source(move |_| {
            Ok(Splits::new([Ok(system.clone())], move |system: Arc<Self>, out: &mut Out| {
                system.run(main, out)
            }))
        }))
    }
}

impl System {
    /// Whether it runs nothing but tools such as `echo`, and sends their output to no file.
    fn only_prints(&self) -> bool {
        let text_of = |template: &Template| -> Option<String> {
            let texts = template.parts.iter().map(|part| match part {
                Part::Text(text) => Some(text.as_str()),
                Part::Value(_) => Some("?"),
                _ => None,
            });
            texts.collect()
        };
        let prints = |tool: &str| ["echo", "printf", "date", "sleep", "true", "exit"].contains(&tool);
        match &self.shell {
            None => self.command.first().and_then(text_of).is_some_and(|tool| prints(&tool)),
            Some(script) => text_of(script).is_some_and(|script| {
                let mut tools =
                    script.split([';', '&', '|', '\n']).filter_map(|line| line.split_whitespace().next());
                !script.contains(['>', '<', '`', '(']) && tools.all(prints)
            }),
        }
    }

    fn command(&self) -> Result<Command> {
        let mut command = match (&self.shell, &self.powershell) {
            (Some(script), _) => command::in_shell(script)?,
            (_, Some(script)) => command::in_powershell(script)?,
            _ => command::direct(&self.command, self.directory.as_deref())?,
        };
        if let Some(directory) = &self.directory {
            if !directory.is_dir() {
                return Err(error!("there is no folder {}", directory.display()).at(["directory"]));
            }
            command.current_dir(&**directory);
        }
        command::check_folder(&command)?;
        command.envs(&self.env);
        Ok(command)
    }

    fn run(&self, main: Port, out: &mut Out) -> Result<()> {
        let mut command = self.command()?;
        let program = command.get_program().to_string_lossy().into_owned();
        let given = files_given(&command);
        if !self.watching.idempotent {
            rowmill_sdk_files::HeldRows::keep_input(&given, out)?;
        }
        let mut process =
            Process::start(&mut command, &self.stdin, &self.watching, out).map_err(|error| {
                let error = error.context(format!("can't run `{program}`"));
                match program.contains(' ') {
                    true => {
                        error.help("write `command` as a list with an item for each argument, or use `shell`")
                    }
                    false => error,
                }
            })?;
        let outcome = self.watching.watch(&program, &mut process, &VARIABLES, main, out);
        let written = WrittenFiles::of(out)?;
        given.iter().filter(|file| !file.exists()).try_for_each(|file| written.note_taken(file, out))?;
        if !self.watching.idempotent {
            written.note_vanished(out)?;
        }
        outcome
    }
}

/// The files that the program's arguments and variables name, which it may move or delete.
fn files_given(command: &Command) -> Vec<PathBuf> {
    let folder = command.get_current_dir().unwrap_or(Path::new("."));
    let variables = command.get_envs().filter_map(|(_, value)| value);
    let real = |word: &OsStr| folder.join(word).real_path().ok().filter(|path| path.is_file());
    command.get_args().chain(variables).filter_map(real).collect()
}
