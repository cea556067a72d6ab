//! What becomes of a program's output and its exit status, wherever the program runs.

use std::collections::VecDeque;

use rowmill_sdk::{Period, prelude::*, tracing};
use rowmill_sdk_files::Encoding;

use super::lines::{Lines, MAX_TEXT, Stream};
use crate::{
    secrets::{MAX_SECRET_ANSWER, hide_answer, hide_tokens},
    text::{decode, gist},
};

/// A program that has started. No call blocks past a stop or the program's time limit.
pub trait Running {
    /// What it prints next, until it has closed both its outputs.
    fn next_lines(&mut self, run: &Run) -> Result<Option<Lines>>;

    fn wait(&mut self, run: &Run) -> Result<Exit>;

    /// Whether it is known to have ended without doing its work.
    fn has_failed(&self) -> bool;
}

/// How a program has ended.
#[derive(Clone)]
pub struct Exit {
    /// Its exit status, unless a signal has killed it.
    pub code: Option<i32>,
    pub description: String,
}

/// A component's names for its variables.
pub struct Variables {
    pub status: &'static str,
    pub output: &'static str,
    pub errors: &'static str,
}

impl Variables {
    pub fn describe(&self) -> Descriptor {
        Descriptor::source()
            .sets(self.status, Type::Int, "Its exit status.")
            .sets(self.output, Type::String, "With `capture`, its output, less the last line break.")
            .sets(self.errors, Type::String, "With `capture`, its error output, likewise.")
    }
}

/// Declares the port for a program's output.
pub fn output(plan: &Plan, watching: &Watching) -> Port {
    plan.may_use_up_input(!watching.idempotent);
    plan.output("main", &Schema::from_iter([Field::new("line", Type::String)]))
}

#[settings]
pub struct Watching {
    /// Whether its output is passed on to standard output, and its error output to the log.
    #[default(true)]
    print: bool,
    /// Keeps them in its variables, up to 64 MiB each.
    #[default]
    capture: bool,
    /// If false, its whole output is one row, less the last line break.
    #[default(true)]
    split_lines: bool,
    /// The encoding of rows and of what is kept. By default it is UTF-8.
    pub encoding: Option<Encoding>,
    /// Whether an exit status other than 0 fails the job.
    #[default(true)]
    check_exit: bool,
    /// How long it may run.
    pub timeout: Option<Period>,
    /// Whether its output is a secret. It is then not printed, and is starred out of all that is shown, as is
    /// each value in it if it is JSON or a form. Members with names such as `access_token` always are.
    #[default]
    secret: bool,
    /// Whether it does no harm to run it twice, so that a `retry` may repeat it after it has succeeded
    /// or given rows. That also says that it takes none of the job's input away.
    #[default]
    pub idempotent: bool,
}

/// How many of its last lines of error output a failure quotes.
const QUOTED_LINES: usize = 5;

impl Watching {
    /// Follows a program to its end, and tells a `retry` that it has run.
    pub fn watch(
        &self,
        program: &str,
        process: &mut impl Running,
        names: &Variables,
        main: Port,
        out: &mut Out,
    ) -> Result<()> {
        let mut has_given_rows = false;
        let outcome = self.follow(program, process, names, main, &mut has_given_rows, out);
        // A program that is cut short because its rows have failed may have done its work too.
        let has_failed = outcome.is_err() && process.has_failed();
        if !self.idempotent && !has_failed {
            out.note_lasting(format!("`{program}` has run, and is not `idempotent`"))?;
        } else if !self.idempotent && has_given_rows {
            out.note_lasting(format!(
                "`{program}` has given rows that may not come again, and is not `idempotent`"
            ))?;
        }
        outcome
    }

    /// Passes on what the program prints, until it has ended.
    fn follow(
        &self,
        program: &str,
        process: &mut impl Running,
        names: &Variables,
        main: Port,
        has_given_rows: &mut bool,
        out: &mut Out,
    ) -> Result<()> {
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
            *has_given_rows |= stream == Stream::Output && main.is_read();
            if stream == Stream::Output && (self.capture || main.is_read()) {
                hide_tokens(&String::from_utf8_lossy(&lines), out)?;
            }
            let is_one_row = stream == Stream::Output && main.is_read() && !self.split_lines;
            if self.capture || is_one_row {
                keep(&lines, if stream == Stream::Output { &mut output } else { &mut errors })?;
            }
            match stream {
                Stream::Output if is_one_row => {}
                Stream::Output if main.is_read() => out.send(main, self.rows(&lines)?)?,
                Stream::Output if self.print && !self.secret => out.print(lines.into())?,
                Stream::Output => {}
                Stream::Errors => self.log(&lines, &mut last_errors, out)?,
            }
        }
        let status = process.wait(out).context(|| format!("`{program}`"))?;

        out.set_own(names.status, status.code)?;
        let whole = |bytes: &[u8]| self.text(bytes).map(|text| text.lines().collect::<Vec<_>>().join("\n"));
        let output = whole(&output)?;
        out.set_own(names.output, self.capture.then_some(output.as_str()))?;
        out.set_own(names.errors, self.capture.then_some(whole(&errors)?))?;
        // A program that a signal has killed has no status to go by.
        if status.code.is_none_or(|code| code != 0 && self.check_exit) {
            let said: String = last_errors.iter().map(|line| format!("\n{line}")).collect();
            bail!("`{program}` ended with {}{said}", status.description);
        }
        if main.is_read() && !self.split_lines {
            out.send(main, Batch::new(1, vec![Column::from_texts([Some(output.as_str())])])?)?;
        }
        Ok(())
    }

    /// All that the program prints, since none of it may be shown before the whole secret is known.
    fn hold_secret(&self, process: &mut impl Running, run: &Run) -> Result<Vec<Lines>> {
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
    if kept.len() + lines.len() > MAX_TEXT {
        return Err(error!("the program printed more than the 64 MiB that can be kept")
            .help("read its output as rows, a line each"));
    }
    kept.extend_from_slice(lines);
    Ok(())
}
