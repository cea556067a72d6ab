//! tSystem.

mod command;
#[cfg(unix)]
mod guard;
mod process;
#[cfg(not(windows))]
mod shell;

use std::{collections::VecDeque, process::Command, sync::Arc};

use process::{Lines, Process, Stream};
use rowmill_sdk::{Period, Splits, Template, prelude::*, tracing};
use rowmill_sdk_files::Encoding;

use crate::{
    secrets::{MAX_SECRET_ANSWER, hide_answer, hide_tokens},
    text::{decode, gist},
};

/// Runs another program, and waits for it.
///
/// `command` involves no shell: each item is one argument, whatever its `{{ }}` values hold. Only the
/// spaces in a `{{ raw(x) }}` start new arguments. In `shell` too a value is never read as code, inside
/// quotes or outside them, unless the script hands it to `eval` or the like. Where shells would not keep it as
/// text, as in `$(( ))` or after the start of a here-document, `check` refuses it.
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
    /// The folder that it runs in. By default it is the job's.
    directory: Option<FilePath>,
    /// More variables for its environment.
    #[default]
    env: IndexMap<String, String>,
    /// Its standard input, which is otherwise empty.
    #[default]
    stdin: String,
    /// Whether its output is passed on to standard output, and its error output to the log.
    #[default(true)]
    print: bool,
    /// Keeps them in `OUTPUT` and `ERROROUTPUT`, up to 64 MiB each.
    #[default]
    capture: bool,
    /// The encoding of rows and of what is kept. By default it is UTF-8.
    encoding: Option<Encoding>,
    /// Whether an exit status other than 0 fails the job.
    #[default(true)]
    check_exit: bool,
    /// How long it may run.
    timeout: Option<Period>,
    /// Whether its output is a secret. It is then not printed, and is starred out of all that is shown, as is
    /// each value in it if it is JSON or a form. Members with names such as `access_token` always are.
    #[default]
    secret: bool,
    /// Whether it does no harm to run it twice, so that a `retry` may repeat it after it has succeeded.
    #[default]
    idempotent: bool,
}

/// How many of its last lines of error output a failure quotes.
const QUOTED_LINES: usize = 5;

impl Component for System {
    fn describe() -> Descriptor {
        Descriptor::source()
            .sets("EXIT_VALUE", Type::Int, "Its exit status.")
            .sets("OUTPUT", Type::String, "With `capture`, its output, less the last line break.")
            .sets("ERROROUTPUT", Type::String, "With `capture`, its error output, likewise.")
    }

    fn plan(self, plan: &Plan) -> Result<Work> {
        let main = plan.output("main", &Schema::from_iter([Field::new("line", Type::String)]));
        if self.command.is_empty() == self.shell.is_none() {
            bail!("it needs either `command` or `shell`");
        }
        self.shell.as_ref().map(command::in_shell).transpose()?;
        let system = Arc::new(self);
        Ok(Work::source(move |_| {
            Ok(Splits::new([Ok(system.clone())], move |system: Arc<Self>, out: &mut Out| {
                system.run(main, out)
            }))
        }))
    }
}

impl System {
    fn command(&self) -> Result<Command> {
        let mut command = match &self.shell {
            Some(script) => command::in_shell(script)?,
            None => command::direct(&self.command, self.directory.as_deref())?,
        };
        if let Some(directory) = &self.directory {
            if !directory.is_dir() {
                return Err(error!("there is no folder {}", directory.display()).at(["directory"]));
            }
            command.current_dir(&**directory);
        }
        command.envs(&self.env);
        Ok(command)
    }

    fn run(&self, main: Port, out: &mut Out) -> Result<()> {
        let mut command = self.command()?;
        let program = command.get_program().to_string_lossy().into_owned();
        let mut process = Process::start(&mut command, &self.stdin, self.timeout, out).map_err(|error| {
            let error = error.context(format!("can't run `{program}`"));
            match program.contains(' ') {
                true => {
                    error.help("write `command` as a list with an item for each argument, or use `shell`")
                }
                false => error,
            }
        })?;

        let outcome = self.follow(&program, &mut process, main, out);
        // A program that is cut short because its rows have failed may have done its work too.
        let has_failed = outcome.is_err() && process.has_failed();
        if !self.idempotent && !has_failed {
            out.note_lasting(format!("`{program}` has run, and is not `idempotent`"))?;
        }
        outcome
    }

    /// Passes on what the program prints, until it has ended.
    fn follow(&self, program: &str, process: &mut Process, main: Port, out: &mut Out) -> Result<()> {
        let (mut output, mut errors, mut last_errors) = (Vec::new(), Vec::new(), VecDeque::new());
        let mut held = if self.secret {
            self.hold_secret(process, out).context(|| format!("`{program}`"))?
        } else {
            Vec::new()
        }
        .into_iter();
        let mut next_lines =
            |run: &Run| held.next().map_or_else(|| process.next_lines(run), |lines| Ok(Some(lines)));
        while let Some((stream, lines)) = next_lines(out).context(|| format!("`{program}`"))? {
            if stream == Stream::Output && (self.capture || main.is_read()) {
                hide_tokens(&String::from_utf8_lossy(&lines), out)?;
            }
            if self.capture {
                keep(&lines, if stream == Stream::Output { &mut output } else { &mut errors })?;
            }
            match stream {
                Stream::Output if main.is_read() => out.send(main, self.rows(&lines)?)?,
                Stream::Output if self.print && !self.secret => out.print(lines.into())?,
                Stream::Output => {}
                Stream::Errors => self.log(&lines, &mut last_errors, out)?,
            }
        }
        let status = process.wait(out).context(|| format!("`{program}`"))?;

        out.set_own("EXIT_VALUE", status.code())?;
        for (variable, bytes) in [("OUTPUT", output), ("ERROROUTPUT", errors)] {
            let text = self.text(&bytes)?;
            out.set_own(variable, self.capture.then(|| text.lines().collect::<Vec<_>>().join("\n")))?;
        }
        // A program that a signal has killed has no status to go by.
        if !status.success() && (self.check_exit || status.code().is_none()) {
            let said: String = last_errors.iter().map(|line| format!("\n{line}")).collect();
            bail!("`{program}` ended with {status}{said}");
        }
        Ok(())
    }

    /// All that the program prints, since none of it may be shown before the whole secret is known.
    fn hold_secret(&self, process: &mut Process, run: &Run) -> Result<Vec<Lines>> {
        let mut held = Vec::new();
        let mut output = Vec::new();
        let mut size = 0;
        while let Some((stream, lines)) = process.next_lines(run)? {
            size += lines.len();
            if size > MAX_SECRET_ANSWER {
                bail!("with `secret = true`, it may print 1 MiB at most");
            }
            if stream == Stream::Output {
                output.extend_from_slice(&lines);
            }
            held.push((stream, lines));
        }
        hide_answer(&self.text(&output)?, run)?;
        Ok(held)
    }

    fn text(&self, bytes: &[u8]) -> Result<String> {
        decode(bytes, self.encoding.unwrap_or(Encoding::UTF_8)).context(|| "can't read the program's output")
    }

    fn rows(&self, lines: &[u8]) -> Result<Batch> {
        let lines = Column::from_texts(self.text(lines)?.lines().map(Some));
        Batch::new(lines.len(), vec![lines])
    }

    fn log(&self, lines: &[u8], last: &mut VecDeque<String>, run: &Run) -> Result<()> {
        let name = run.component()?;
        for line in String::from_utf8_lossy(lines).lines() {
            if self.print {
                tracing::warn!("{name}: {line}");
            }
            // A secret that was cut in two would no longer be recognised.
            last.push_back(gist(&run.mask(line.into())?));
            last.drain(..last.len().saturating_sub(QUOTED_LINES));
        }
        Ok(())
    }
}

fn keep(lines: &[u8], kept: &mut Vec<u8>) -> Result<()> {
    if kept.len() + lines.len() > process::MAX_TEXT {
        return Err(error!("the program printed more than the 64 MiB that `capture` keeps")
            .help("read its output as rows"));
    }
    kept.extend_from_slice(lines);
    Ok(())
}
