//! The transactions and savepoints of many sessions, as savepoints of one connection.

use rowmill_sdk::prelude::*;
use rowmill_sdk_sql::ConnectionRef;

/// The name of the savepoint that stands for the start of a session's transaction.
pub const TRANSACTION: &str = "";

/// A savepoint is set on the server only ahead of its session's next change. Until then there is nothing to
/// undo, and what the guards prepare for that change stays outside it.
#[derive(Default)]
pub struct Savepoints {
    /// Each with its session.
    pending: Vec<(usize, String)>,
    /// Those on the server, the earliest first.
    stack: Vec<Savepoint>,
    /// How many have been set on the server so far.
    pub count: u64,
}

struct Savepoint {
    session: usize,
    name: String,
    number: u64,
    /// Whether another session has changed something since, which a rollback would undo too.
    covers_other_sessions: bool,
    is_released: bool,
}

pub enum Undone {
    Nothing,
    /// All since the savepoint of this number.
    Since(u64),
    /// The session's work can't be told from another's, and stays.
    Impossible,
}

impl Savepoints {
    pub fn set(&mut self, session: usize, name: &str) {
        self.pending.push((session, name.into()));
    }

    /// Forgets the session's savepoints of this name, and keeps its later ones.
    pub fn forget(&mut self, session: usize, name: &str) {
        self.pending.retain(|pending| pending.0 != session || pending.1 != name);
        for savepoint in &mut self.stack {
            savepoint.is_released |= savepoint.session == session && savepoint.name == name;
        }
    }

    pub fn is_in_transaction(&self, session: usize) -> bool {
        self.find_pending(session, TRANSACTION).or(self.find_set(session, TRANSACTION)).is_some()
    }

    pub fn before_change(&mut self, session: usize, connection: &ConnectionRef) -> Result<()> {
        // Releasing a savepoint releases all later ones, so only those on top can go.
        let needed =
            self.stack.iter().rposition(|savepoint| !savepoint.is_released).map_or(0, |last| last + 1);
        if let Some(lowest) = self.stack.drain(needed..).next() {
            connection.execute(format!("RELEASE SAVEPOINT sandbox_{}", lowest.number).into())?;
        }
        for savepoint in &mut self.stack {
            savepoint.covers_other_sessions |= savepoint.session != session;
        }
        let due: Vec<_> = self.pending.extract_if(.., |pending| pending.0 == session).collect();
        for (_, name) in due {
            let number = self.count;
            connection.execute(format!("SAVEPOINT sandbox_{number}").into())?;
            self.stack.push(Savepoint {
                session,
                name,
                number,
                covers_other_sessions: false,
                is_released: false,
            });
            self.count += 1;
        }
        Ok(())
    }

    /// Keeps the work since a savepoint, and ends it and the session's later ones.
    pub fn release(&mut self, session: usize, name: &str) {
        if let Some(position) = self.find_pending(session, name) {
            self.drop_pending(session, position);
        } else if let Some(position) = self.find_set(session, name) {
            self.drop_pending(session, 0);
            for savepoint in &mut self.stack[position..] {
                savepoint.is_released |= savepoint.session == session;
            }
        }
    }

    pub fn roll_back(&mut self, session: usize, name: &str, connection: &ConnectionRef) -> Result<Undone> {
        if let Some(position) = self.find_pending(session, name) {
            self.drop_pending(session, position + 1);
            return Ok(Undone::Nothing);
        }
        let Some(position) = self.find_set(session, name) else { return Ok(Undone::Nothing) };
        let Savepoint { number, covers_other_sessions, .. } = self.stack[position];
        if covers_other_sessions {
            return Ok(Undone::Impossible);
        }
        connection.execute(format!("ROLLBACK TO SAVEPOINT sandbox_{number}").into())?;
        self.drop_pending(session, 0);
        self.stack.truncate(position + 1);
        Ok(Undone::Since(number))
    }

    fn find_pending(&self, session: usize, name: &str) -> Option<usize> {
        self.pending.iter().rposition(|pending| pending.0 == session && pending.1 == name)
    }

    fn find_set(&self, session: usize, name: &str) -> Option<usize> {
        self.stack.iter().rposition(|savepoint| {
            savepoint.session == session && savepoint.name == name && !savepoint.is_released
        })
    }

    fn drop_pending(&mut self, session: usize, from: usize) {
        self.pending.extract_if(from.., |pending| pending.0 == session).for_each(drop);
    }
}
