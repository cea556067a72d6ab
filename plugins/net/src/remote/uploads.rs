//! What a run has put on a server, so that a run which resumes it can tell whether that is still there.
//!
//! The size and the hash of an upload cost no request, and need no clock that both sides agree on.

use std::hash::{DefaultHasher, Hasher};

use rowmill_sdk::{prelude::*, serde_json};

use super::{Link, Server, Store};

/// A file's size, and the hash of its bytes if they have passed through this machine.
pub type Stamp = (u64, Option<u64>);

/// The uploads to one server.
pub struct Uploads<'a> {
    place: String,
    /// What comes ahead of a path in the name of an output, such as a bucket.
    prefix: String,
    run: &'a Run,
}

impl<'a> Uploads<'a> {
    pub fn of<S: Server>(link: &Link<S>, prefix: &str, run: &'a Run) -> Result<Self> {
        Ok(Self { place: link.server(run)?.place(), prefix: prefix.into(), run })
    }

    pub fn note(&self, path: &str, stamp: Stamp) -> Result<()> {
        self.replace(path, serde_json::to_value(stamp)?).map(drop)
    }

    /// Notes that the run itself has deleted a file, or has moved it `to` another path.
    pub fn note_gone(&self, path: &str, to: Option<&str>) -> Result<()> {
        let stamp = self.replace(path, serde_json::Value::Null)?;
        to.map_or(Ok(()), |to| self.replace(to, stamp).map(drop))
    }

    fn replace(&self, path: &str, stamp: serde_json::Value) -> Result<serde_json::Value> {
        self.run.note_output(self.place.clone(), format!("{}{path}", self.prefix), stamp)
    }
}

/// Logs in if skipped work has put files on the server, and has `look` say how each differs from its stamp.
pub fn recheck<S: Server>(
    plan: &Plan,
    link: &Link<S>,
    look: impl Fn(&mut S::Session, &str, Stamp, &Run) -> Result<Option<&'static str>>,
) -> Result<()> {
    // A shared connection is checked by the component that opens it.
    let Link::Own(server) = link else { return Ok(()) };
    let run = plan.run()?;
    let uploads = run.unchecked_outputs(server.place())?;
    if uploads.is_empty() || !S::LOGIN.iter().all(|setting| plan.is_known(setting)) {
        return Ok(());
    }
    let mut session = server.open()?;
    for (name, stamp) in uploads {
        let fate = look(&mut session, &name, serde_json::from_value(stamp)?, &run);
        if let Some(fate) = fate.context(|| format!("can't look at {name}"))? {
            let loss = error!("skipped work had put {name} on its server, and that {fate}");
            return run.note_outputs_checked(server.place(), Some(loss));
        }
    }
    run.note_outputs_checked(server.place(), None)
}

/// What has become of the file at `path`, unless it is as `stamp` says.
pub fn fate(
    store: &mut dyn Store,
    path: &str,
    (size, hash): Stamp,
    run: &Run,
) -> Result<Option<&'static str>> {
    let Some(facts) = store.facts(path)? else { return Ok(Some("is gone")) };
    let mut is_same = facts.size.is_none_or(|now| now == size);
    if let Some(hash) = hash.filter(|_| is_same) {
        let mut hasher = DefaultHasher::new();
        store.read(path, &mut |piece| run.check_signal().map(|()| hasher.write(piece)))?;
        is_same = hasher.finish() == hash;
    }
    Ok((!is_same).then_some("has been changed since"))
}
