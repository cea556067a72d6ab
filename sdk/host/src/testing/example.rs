//! The examples in reference pages. [`Component`](rowmill_sdk::Component) says how they are written.

use std::{
    fs::{self, File},
    path::Path,
    process::{Command, ExitStatus, Stdio},
    time::{Duration, Instant},
};

use rowmill_sdk::{Result, bail, boundary::BUG, error};

/// An example that runs this long has hung.
const LIMIT: Duration = Duration::from_secs(120);

/// Makes the `rowmill` command that is to run in a folder, with the packs under test.
pub type Rowmill<'a> = &'a dyn Fn(&Path) -> Command;

/// A fenced block, with the file name that the line before it gives.
struct Block<'a> {
    file: Option<&'a str>,
    language: &'a str,
    text: &'a str,
}

/// A component's example: a job, what it is given, and what it should give.
pub struct Example<'a> {
    given: Vec<Block<'a>>,
    job: &'a str,
    expected: Vec<Block<'a>>,
    status: i32,
}

/// What came of one run of `rowmill`.
pub struct Ran {
    /// How it ended.
    pub status: ExitStatus,
    /// Its standard output.
    pub printed: String,
    /// Its standard error.
    pub log: String,
    /// Each file that the example shows as a result, before and after the run.
    pub files: Vec<(Contents, Contents)>,
}

/// The bytes of a file, if it exists.
type Contents = Option<Vec<u8>>;

impl<'a> Example<'a> {
    /// The example in a component's reference page.
    pub fn read(page: &'a str) -> Result<Self> {
        let mut given = blocks(page);
        let is_job = |block: &Block| block.file.is_none() && block.language == "toml";
        let Some(position) = given.iter().rposition(is_job) else { bail!("it has no example") };
        let expected = given.split_off(position + 1);
        if expected.is_empty() {
            bail!("its example shows no result");
        }
        let status = page
            .split_once("exits with ")
            .and_then(|(_, rest)| rest.split(|letter: char| !letter.is_ascii_digit()).next()?.parse().ok());
        Ok(Self { job: given.remove(position).text, given, expected, status: status.unwrap_or(0) })
    }

    /// Runs it in a new folder, with more `options` for `rowmill run`. It fails only if the run
    /// hangs, crashes or shows a bug in a pack.
    pub fn run(&self, rowmill: Rowmill, options: &[&str]) -> Result<Ran> {
        let scratch = tempfile::tempdir()?;
        let folder = scratch.path();
        let files = self.given.iter().filter_map(|block| Some((block.file?, block.text)));
        for (name, text) in files.chain([("job.toml", self.job)]) {
            let path = folder.join(name);
            fs::create_dir_all(path.parent().unwrap_or(folder))?;
            fs::write(path, text)?;
        }
        let commands = self.given.iter().filter(|block| block.language == "sh");
        for line in commands.flat_map(|block| block.text.lines()) {
            Ran::of(rowmill(folder).args(line.split_whitespace().skip(1)))?.ended_with(0)?;
        }

        let results =
            || self.expected.iter().filter_map(|block| Some(fs::read(folder.join(block.file?)).ok()));
        let before: Vec<_> = results().collect();
        let ran = Ran::of(rowmill(folder).args(["run", "job.toml"]).args(options))?;
        Ok(Ran { files: before.into_iter().zip(results()).collect(), ..ran })
    }

    /// Fails unless a run gave what the example shows.
    pub fn compare(&self, ran: &Ran) -> Result<()> {
        ran.ended_with(self.status)?;
        let mut files = ran.files.iter().map(|(_, after)| after.as_deref());
        for block in &self.expected {
            let found = match block.file {
                Some(name) => files.next().flatten().ok_or_else(|| error!("it didn't write {name}"))?,
                None => ran.printed.as_bytes(),
            };
            let found = String::from_utf8_lossy(found);
            if found.trim_end() != block.text.trim_end() {
                bail!("expected:\n{}\nfound:\n{found}\n{}", block.text, ran.log);
            }
        }
        Ok(())
    }
}

fn blocks(page: &str) -> Vec<Block<'_>> {
    let pieces: Vec<_> = page.split("```").collect();
    let blocks = pieces.chunks_exact(2).filter_map(|pair| {
        let before = pair[0].trim_end().lines().last().unwrap_or_default();
        let (language, text) = pair[1].split_once('\n')?;
        let file = before.strip_prefix('`').and_then(|line| line.strip_suffix("`:"));
        Some(Block { file: file.filter(|name| !name.contains('`')), language, text })
    });
    blocks.collect()
}

/// Each `call => result` in the page of the function `name`.
pub fn function_examples<'a>(name: &str, page: &'a str) -> Vec<(&'a str, &'a str)> {
    let call = format!("{name}(");
    let examples =
        page.lines().filter(|line| line.contains(&call)).filter_map(|line| line.rsplit_once(" => "));
    examples.map(|(call, result)| (call.trim(), result.trim())).collect()
}

impl Ran {
    /// Runs `command` to its end. It fails if that hangs, crashes or shows a bug in a pack.
    pub fn of(command: &mut Command) -> Result<Self> {
        let scratch = tempfile::tempdir()?;
        let (printed, log) = (scratch.path().join("printed"), scratch.path().join("log"));
        command.stdin(Stdio::null()).stdout(File::create(&printed)?).stderr(File::create(&log)?);
        let (mut child, started) = (command.spawn()?, Instant::now());
        while child.try_wait()?.is_none() {
            if started.elapsed() > LIMIT {
                child.kill().and_then(|()| child.wait())?;
                bail!("it was still running after {} seconds", LIMIT.as_secs());
            }
            std::thread::sleep(Duration::from_millis(5));
        }
        let text = |path| fs::read(path).map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
        let ran = Self { status: child.wait()?, printed: text(printed)?, log: text(log)?, files: Vec::new() };
        match ran.status.code() {
            Some(_) if !ran.log.contains(BUG) => Ok(ran),
            _ => Err(ran.failure()),
        }
    }

    /// Fails unless it exited with `status`.
    pub fn ended_with(&self, status: i32) -> Result<&Self> {
        if self.status.code() == Some(status) { Ok(self) } else { Err(self.failure()) }
    }

    fn failure(&self) -> rowmill_sdk::Error {
        error!("it ended with {}:\n{}", self.status, self.log)
    }
}
