//! `run --resume`: going on with a failed run, without the work that it has committed.
//!
//! Each run of a subjob is a [`Unit`], whose key comes from its name and from the loop items and child jobs that it
//! is in. A unit that commits adds a record to the run's [`Journal`]. A resumed run starts at the top as any other
//! does. It skips each unit that has a record, puts back what the unit had set, and fires the unit's triggers.

mod connection;
mod definition;
mod inputs;
mod items;
mod journal;
mod outputs;
mod recheck;
mod record;
mod secrets;
mod shared_outputs;
mod unit;

use std::{
    hash::{DefaultHasher, Hash, Hasher},
    path::PathBuf,
    sync::Arc,
};

pub use connection::Connection;
pub use definition::hash_item;
pub use inputs::Input;
pub use items::LoopRecord;
pub use journal::Journal;
use record::Earlier;
use rowmill_sdk::{Error, RealPath, Result, error, secrets::without_passwords};
use rowmill_sdk_host::manage;
pub use unit::{Recording, Unit, run_unless_done};

use super::Frame;
use crate::packs;

/// How a run that keeps a journal starts.
#[derive(Clone, Copy, PartialEq)]
pub enum Start {
    Afresh,
    /// A run that `trusts_outputs` leaves out the checks that only its user can answer.
    Resume {
        trusts_outputs: bool,
    },
}

/// Opens the journal of the outermost job, and gives the unit that holds all others. Only a resumed run can fail here.
pub fn begin(frame: &Frame, start: Start) -> Result<Option<Arc<Unit>>> {
    let journal = match start {
        Start::Resume { trusts_outputs } => {
            let journal = resume(frame).map_err(|error| refusal(error, "the run can't be resumed"))?;
            journal.trusting_outputs(trusts_outputs)
        }
        Start::Afresh => match journal_path(frame).and_then(|path| Journal::create(path, frame)) {
            Ok(journal) => journal,
            Err(error) => {
                tracing::debug!("this run can't be resumed if it fails: {error}");
                return Ok(None);
            }
        },
    };
    let journal = frame.session().journal.get_or_init(|| Arc::new(journal));
    let watcher = Arc::downgrade(journal);
    frame.session().console.secrets.tell_of_each(move |secret| {
        watcher.upgrade().inspect(|journal| journal.withhold_secret(secret));
    });
    Ok(Some(Unit::outermost(journal.clone(), frame)))
}

/// Comes when the outermost job has its secrets. Refuses the run if an output of skipped work has lost rows.
pub fn check_outputs(frame: &Frame) -> Result<()> {
    let Some(journal) = frame.session().journal.get() else { return Ok(()) };
    journal.rechecks.search(frame, None).inspect_err(|_| journal.end(false))
}

/// Comes ahead of the outermost job's success.
pub fn require_outputs(frame: &Frame) -> Result<()> {
    frame.session().journal.get().map_or(Ok(()), |journal| journal.rechecks.require(frame))
}

fn resume(frame: &Frame) -> Result<Journal> {
    let session = frame.session();
    let journal = Journal::reopen(journal_path(frame)?, frame, |earlier: &Earlier| {
        earlier.spelling.check(&frame.job.file.path)?;
        earlier.definitions.iter().try_for_each(|definition| definition.check(session, earlier.salt))?;
        earlier.barred.iter().try_for_each(|reason| Err(error!("{reason}")))?;
        earlier.outputs.iter().try_for_each(|(path, output)| output.check(path, earlier))?;
        earlier.shared_outputs.iter().try_for_each(|output| output.check(earlier.salt))?;
        let mut marks = earlier.records.values().flat_map(|record| &record.marks);
        marks.try_for_each(|mark| session.state.open_carried(mark))
    })?;
    // The outputs of the skipped subjobs are this run's too, so its success must lower their flags.
    let used_input = &frame.run.used_input;
    used_input.lose_track_of_sources();
    journal.earlier.flags.iter().try_for_each(|flag| used_input.add_flag(flag.clone()))?;
    if let Some((cause, certainty)) = &journal.earlier.used_input {
        used_input.note(*certainty, || cause.clone())?;
    }
    Ok(journal)
}

fn refusal(error: Error, what: &str) -> Error {
    const FROM_THE_TOP: &str = "a run without `--resume` starts from the top, and writes again the rows that have \
        committed; first remove them from each table or file that the job adds to";
    let help = error.help.clone().unwrap_or_else(|| FROM_THE_TOP.into());
    error.context(what).help(help)
}

fn cannot_restore(what: &str) -> Error {
    refusal(
        error!("{what} is from a subjob that has committed, and can't be restored"),
        "the run can't be resumed",
    )
}

/// There is one journal for each job and choice of values. Secrets are no part of its name, which could give a short
/// one away.
fn journal_path(frame: &Frame) -> Result<PathBuf> {
    let job = frame.job.file.path.real_path()?;
    let values = frame.run.context.passed_in.iter().map(|(name, value)| (name, without_passwords(value)));
    let state = frame.session().state.chosen_folder().map(std::path::absolute).transpose()?;
    let state = state.as_ref().map(|folder| folder.to_string_lossy());
    let key = (job.to_string_lossy(), &frame.run.info.context_name, Vec::from_iter(values), state);
    Ok(packs::home()?.join("resume").join(manage::checksum(&serde_json::to_vec(&key)?) + ".jsonl"))
}

/// The standard library may change this hash, so a journal's first line holds a sample of it.
fn hash(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}
