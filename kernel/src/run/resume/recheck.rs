//! Whether the tables, and the files on servers, that skipped work has written still hold its rows.
//!
//! Only a pack can look there, and the journal holds no login. So a resumed run asks each component that has a login,
//! with the values that the job has by then. Nothing is written, and the run doesn't succeed, until all are checked.

use std::{
    collections::{HashMap, HashSet},
    sync::{Arc, Mutex, OnceLock},
};

use rowmill_sdk::{Error, Result, TaskRef, error, protocol::Json};

use super::{Unit, hash, record::Earlier, refusal};
use crate::{plan::Probing, run::Frame, threads::lock};

/// How the key of a note about such an output starts. The hash of its place follows, and then its name.
const OUTPUT_NOTE: &str = "output ";

struct Output {
    name: String,
    writer: String,
    fact: Json,
}

#[derive(Default)]
pub struct Rechecks {
    /// By the hash of their place.
    unchecked: Mutex<HashMap<u64, Vec<Output>>>,
    /// What a pack has found to be missing.
    loss: OnceLock<Error>,
    /// The subjobs that have started, each of which may have brought a login.
    tried_at: Mutex<HashSet<u64>>,
    /// Kept from one search to the next, so that no wrong password is tried again.
    failures: Arc<Mutex<HashMap<String, Error>>>,
    pub(super) at_failure: Mutex<Vec<TaskRef>>,
}

impl Rechecks {
    pub fn of(earlier: &Earlier) -> Self {
        let read = |key: &str, note: &Json| {
            let (place, name) = key.strip_prefix(OUTPUT_NOTE)?.split_once(' ')?;
            let (writer, fact) = serde_json::from_value(note.clone()).ok()?;
            Some((place.parse().ok()?, Output { name: name.into(), writer, fact }))
        };
        let mut unchecked = HashMap::<u64, Vec<Output>>::new();
        for (place, output) in earlier.notes.iter().filter_map(|(key, (note, _))| read(key, note)) {
            unchecked.entry(place).or_default().push(output);
        }
        Self { unchecked: unchecked.into(), ..Self::default() }
    }

    pub fn unchecked_at(&self, place: &str) -> Vec<(String, Json)> {
        let unchecked = lock(&self.unchecked);
        let outputs = unchecked.get(&hash(place)).into_iter().flatten();
        outputs.map(|output| (output.name.clone(), output.fact.clone())).collect()
    }

    pub fn note_checked(&self, place: &str, loss: Option<Error>) {
        match loss {
            Some(loss) => _ = self.loss.set(loss),
            None => _ = lock(&self.unchecked).remove(&hash(place)),
        }
    }

    pub fn add_task(&self, task: TaskRef) {
        lock(&self.at_failure).push(task);
    }

    /// Checks what the logins of the job in `frame`, and of its children, can reach as `subjob` starts.
    pub fn search(&self, frame: &Frame, subjob: Option<usize>) -> Result<()> {
        if !lock(&self.unchecked).is_empty()
            && self.loss.get().is_none()
            && lock(&self.tried_at).insert(hash((&frame.job.file.path, subjob)))
        {
            frame.planner().recheck(Probing::rechecking(self.failures.clone()));
        }
        self.loss.get().map_or(Ok(()), |loss| Err(distrust(loss.clone(), "put that back")))
    }

    /// Fails unless every output has been checked.
    pub fn require(&self, frame: &Frame) -> Result<()> {
        lock(&self.tried_at).remove(&hash((&frame.job.file.path, None::<usize>)));
        self.search(frame, None)?;
        let unchecked = lock(&self.unchecked);
        let Some(writer) = unchecked.values().flatten().map(|output| &output.writer).min() else {
            return Ok(());
        };
        let cause = lock(&self.failures).values().map(Error::to_string).min();
        let cause = cause.unwrap_or_else(|| "only skipped work had its login".into());
        Err(distrust(
            error!("what `{writer}` had written can't be checked: {cause}"),
            "make sure that it is there",
        ))
    }
}

/// A refusal that `--trust-outputs` lifts, once the user has taken the step that `remedy` names.
pub fn distrust(error: Error, remedy: &str) -> Error {
    let help =
        format!("{remedy}. When all is as it should be, add `--trust-outputs` to go on without this check");
    refusal(error.help(help), "the run can't be resumed")
}

impl Unit {
    /// Keeps `fact` about an output, or forgets the output if that is null. Gives the fact that it had.
    pub fn note_output(&self, place: &str, name: &str, writer: String, fact: Json) -> Json {
        let key = format!("{OUTPUT_NOTE}{} {name}", hash(place));
        let earlier = self.journal.latest_note(&key).map_or(Json::Null, |note| note[1].clone());
        if !fact.is_null() {
            self.remember(key, Json::Array(vec![writer.into(), fact]));
        } else if !earlier.is_null() {
            self.remember(key, Json::Null);
        }
        earlier
    }
}
