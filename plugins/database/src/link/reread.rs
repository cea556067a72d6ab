//! Which changes to a database a retry would see, when it sends its queries again.

use std::{
    collections::HashSet,
    sync::{Arc, Mutex},
};

use rowmill_sdk::{Lifetime, prelude::*};

use super::{Held, Session};

/// What the queries under a `retry` have read of one database.
#[derive(Default)]
pub struct Reread(Mutex<Option<Names>>);

struct Names {
    /// Those in the queries.
    read: HashSet<String>,
    /// None if Rowmill can't read this database's catalogue. Any name may then lead to any table.
    indirect: Option<Indirect>,
}

/// The names that lead to other tables than their own.
#[derive(Default)]
struct Indirect {
    /// Views, routines and tables in partitions.
    when_read: HashSet<String>,
    /// Those, and tables with a trigger or a foreign key that cascades.
    when_written: HashSet<String>,
}

impl Reread {
    pub fn of(run: &Run, session: &Session) -> Result<Arc<Self>> {
        run.shared(Lifetime::RootJob, &format!("{} reread", session.peer.endpoint.key))
    }

    /// Takes the `names` in a query. The catalogue is read whenever a query has a new one.
    pub fn add(&self, names: &HashSet<String>, held: &mut Held) -> Result<()> {
        if self.0.lock()?.as_ref().is_some_and(|known| known.read.is_superset(names)) {
            return Ok(());
        }
        let indirect = Indirect::read(held)?;
        let mut known = self.0.lock()?;
        let mut read = known.take().map(|known| known.read).unwrap_or_default();
        read.extend(names.iter().cloned());
        *known = Some(Names { read, indirect });
        Ok(())
    }

    /// Whether a change to the `written` tables may change what those queries give.
    pub fn may_see(&self, written: &HashSet<String>) -> Result<bool> {
        let Some(Names { read, indirect }) = &*self.0.lock()? else { return Ok(false) };
        let is_hidden = indirect.as_ref().is_none_or(|indirect| {
            !indirect.when_read.is_disjoint(read) || !indirect.when_written.is_disjoint(written)
        });
        Ok(!written.is_empty() && (is_hidden || !read.is_disjoint(written)))
    }
}

impl Indirect {
    fn read(held: &mut Held) -> Result<Option<Self>> {
        let Some(query) = held.dialect().indirect_names() else { return Ok(None) };
        let mut indirect = Self::default();
        for rows in held.fetch(query.into())? {
            for (name, when) in rows.column(0).values().zip(rows.column(1).values()) {
                let name = name.to_string().to_lowercase();
                if when.as_str() == Some("read") {
                    indirect.when_read.insert(name.clone());
                }
                indirect.when_written.insert(name);
            }
        }
        Ok(Some(indirect))
    }
}
