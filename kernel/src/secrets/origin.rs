//! Fetching a secret from a file or from a command.

use std::{
    fs::File,
    io::{self, Read},
    path::PathBuf,
    process::{Command, Stdio},
    sync::{Mutex, mpsc},
    thread,
    time::{Duration, Instant},
};

use rowmill_sdk::{Context, Result, bail, error};

use super::Secrets;
use crate::threads::lock;

const MOST_BYTES: u64 = 1 << 20;
/// How long a command may take. One that asks for a login would otherwise hold an unattended run for ever.
const PATIENCE: Duration = Duration::from_secs(60);

/// Where a secret comes from.
pub enum SecretOrigin {
    File(PathBuf),
    Command {
        program: PathBuf,
        arguments: Vec<String>,
        folder: PathBuf,
        /// What it gave, so that a child job in a loop asks a vault only once.
        answer: Mutex<Option<String>>,
    },
}

impl SecretOrigin {
    /// Whether fetching has no effect. Reading a pipe would use its text up.
    pub fn is_plain_file(&self) -> bool {
        matches!(self, Self::File(path) if path.is_file())
    }

    pub fn fetch(&self, secrets: &Secrets) -> Result<String> {
        match self {
            Self::File(path) => {
                let read = || secret_in(read_limited(File::open(path)?)?);
                read().context(|| format!("can't read {}", path.display()))
            }
            Self::Command { program, arguments, folder, answer } => {
                let mut answer = lock(answer);
                if let Some(secret) = &*answer {
                    return Ok(secret.clone());
                }
                let secret =
                    ask(rowmill_sdk_os::command(program).args(arguments).current_dir(folder), secrets);
                let name = program.file_name().unwrap_or_default().display();
                Ok(answer.insert(secret.context(|| format!("the command `{name}`"))?).clone())
            }
        }
    }
}

fn read_limited(reader: impl Read) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    reader.take(MOST_BYTES + 1).read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// The text without what an editor or `echo` puts around it.
fn secret_in(bytes: Vec<u8>) -> Result<String> {
    if bytes.len() as u64 > MOST_BYTES {
        bail!("the secret is larger than {} MiB", MOST_BYTES >> 20);
    }
    let Ok(text) = String::from_utf8(bytes) else { bail!("the secret is not UTF-8 text") };
    match text.trim_start_matches('\u{feff}').trim_end_matches(['\r', '\n']) {
        "" => bail!("the secret is empty"),
        secret => Ok(secret.into()),
    }
}

/// Reads on another thread, so that neither of a command's two pipes can fill up.
fn read_aside(pipe: Option<impl Read + Send + 'static>) -> Result<mpsc::Receiver<Vec<u8>>> {
    let (sender, receiver) = mpsc::channel();
    let read = move || pipe.and_then(|pipe| read_limited(pipe).ok()).unwrap_or_default();
    thread::Builder::new().spawn(move || sender.send(read()))?;
    Ok(receiver)
}

fn ask(command: &mut Command, secrets: &Secrets) -> Result<String> {
    // Standard input may hold the job's rows.
    let mut child = command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?;
    let output = read_aside(child.stdout.take())?;
    let complaints = read_aside(child.stderr.take())?;
    let started = Instant::now();
    let too_slow = || error!("it gave no answer in {} s", PATIENCE.as_secs());
    let status = loop {
        match child.try_wait()? {
            Some(status) => break status,
            None if started.elapsed() < PATIENCE => thread::sleep(Duration::from_millis(2)),
            None => {
                child.kill()?;
                child.wait()?;
                return Err(too_slow());
            }
        }
    };
    let output = output.recv_timeout(PATIENCE.saturating_sub(started.elapsed())).map_err(|_| too_slow())?;
    if status.success() || output.len() as u64 > MOST_BYTES {
        return secret_in(output);
    }
    // A command may print the secret and still fail.
    secrets.hide(&String::from_utf8_lossy(&output));
    let complaints = complaints.recv_timeout(Duration::from_secs(1)).unwrap_or_default();
    match String::from_utf8_lossy(&complaints).lines().map(str::trim).rfind(|line| !line.is_empty()) {
        Some(last_line) => bail!("it failed with {status}: {last_line}"),
        None => bail!("it failed with {status}"),
    }
}
