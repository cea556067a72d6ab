//! Rowmill's other commands, as child processes. A job that crashes or hangs there takes nothing with it.

use std::{
    collections::HashMap,
    env,
    io::{self, Write},
    path::Path,
    process::{Child, Command, Stdio},
    sync::{Arc, Mutex},
    thread,
};

use rowmill_sdk::{Context, Result, error};
use serde_json::Value as Json;

use crate::lock;

/// This same program, with the packs that Studio was given, to be run in `folder`.
pub fn rowmill(folder: &Path) -> Result<Command> {
    let mut command = Command::new(env::current_exe()?);
    let mut words = env::args();
    while let Some(word) = words.next() {
        let named =
            if word == "--packs" { words.next() } else { word.strip_prefix("--packs=").map(String::from) };
        if let Some(packs) = named {
            command.arg("--packs").arg(std::path::absolute(packs)?);
        }
    }
    command.current_dir(folder).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    Ok(command)
}

/// What a command has printed.
pub struct Output {
    stdout: String,
    stderr: String,
    succeeded: bool,
}

impl Output {
    /// Fails with the command's own words, unless it has succeeded.
    pub fn text(self) -> Result<String> {
        if self.succeeded {
            return Ok(self.stdout);
        }
        let said = if self.stderr.is_empty() { &self.stdout } else { &self.stderr }.trim();
        Err(error!(
            "{}",
            if said.is_empty() { "the command was stopped" } else { said.trim_start_matches("error: ") }
        ))
    }

    /// A command that fails may still have printed its answer.
    pub fn json(self) -> Result<Json> {
        serde_json::from_str(&self.stdout).or_else(|_| Ok(serde_json::from_str(&self.text()?)?))
    }
}

/// The commands that are running, each in a lane. The page wants only the latest answer of a lane.
#[derive(Default)]
pub struct Lanes(Mutex<HashMap<String, Arc<Mutex<Child>>>>);

impl Lanes {
    /// Runs a command to its end. It takes the place of the one that is in its `lane`, if it has one.
    pub fn run(&self, lane: Option<&str>, command: &mut Command, input: &str) -> Result<Output> {
        let mut child = command.spawn().context(|| "can't start rowmill")?;
        let (Some(mut stdin), Some(stdout), Some(stderr)) =
            (child.stdin.take(), child.stdout.take(), child.stderr.take())
        else {
            return Err(error!("the command has no pipes"));
        };
        let child = Arc::new(Mutex::new(child));
        if let Some(earlier) = lane.and_then(|lane| lock(&self.0).insert(lane.into(), child.clone())) {
            // It may have ended already.
            let _ = lock(&earlier).kill();
        }
        let (stdout, stderr) = thread::scope(|scope| {
            // A command that fails early reads no input, and says why itself.
            scope.spawn(move || stdin.write_all(input.as_bytes()));
            let stderr = scope.spawn(|| io::read_to_string(stderr).unwrap_or_default());
            (io::read_to_string(stdout), stderr.join().unwrap_or_default())
        });
        lock(&self.0).retain(|_, running| !Arc::ptr_eq(running, &child));
        let succeeded = lock(&child).wait()?.success();
        Ok(Output { stdout: stdout?, stderr, succeeded })
    }

    pub fn stop(&self, lane: &str) {
        if let Some(child) = lock(&self.0).remove(lane) {
            let _ = lock(&child).kill();
        }
    }
}
