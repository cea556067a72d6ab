//! Which changes to a database a retry or a rerun would see, when it sends its queries again.

use std::{
    collections::HashSet,
    sync::{Arc, Mutex},
};

use rowmill_sdk::{Lifetime, prelude::*};

use super::{Held, Session};
use crate::sql::{Dialect, Tables};

/// What the queries of a run have read of one database.
pub struct Reread {
    names: Arc<Mutex<Names>>,
    of_product: Arc<Mutex<ProductNames>>,
}

#[derive(Default)]
struct Names {
    /// Those in any query.
    read: HashSet<String>,
    /// Those in the queries under a `retry`.
    retried: HashSet<String>,
    /// The tables that the run has emptied, and that so hold none of its input.
    emptied: HashSet<String>,
    /// Read from the catalogue at the first change after a query with a new name, with the count of names then.
    indirect: Option<(Arc<Indirect>, usize)>,
}

/// What a run has done on all the servers of one product. No address or name shows that two of their databases
/// differ, since a pooler or a replica gives one database several.
#[derive(Default)]
struct ProductNames {
    read: HashSet<String>,
    /// The tables that have been updated, as by a job that claims its rows before it reads them.
    updated: HashSet<String>,
    /// Whether a procedure has run, which may have claimed any rows.
    has_called: bool,
}

/// The names that lead to other tables than their own.
#[derive(Default)]
struct Indirect {
    /// Whether Rowmill can't read this database's catalogue. Any name may then lead to any table.
    is_unknown: bool,
    /// Views, routines and tables in partitions.
    when_read: HashSet<String>,
    /// Those, and tables with a trigger or a foreign key that cascades.
    when_written: HashSet<String>,
    /// The tables at either end of a foreign key.
    linked: HashSet<String>,
}

/// Who would get other rows because of a change.
#[derive(Default)]
pub struct Seen {
    pub by_retry: bool,
    pub by_rerun: bool,
}

impl Reread {
    pub fn of(run: &Run, session: &Session) -> Result<Self> {
        let key = &session.peer.endpoint.key;
        let product = match session.dialect {
            Dialect::Sqlite => key.clone(),
            dialect => format!("{:?}", std::mem::discriminant(&dialect)),
        };
        Ok(Self {
            names: run.shared(Lifetime::RootJob, &format!("{key} reread"))?,
            of_product: run.shared(Lifetime::RootJob, &format!("databases of {product}"))?,
        })
    }

    pub fn note_query(&self, tables: &Tables, run: &Run) -> Result<()> {
        let (mut names, mut of_product) = (self.names.lock()?, self.of_product.lock()?);
        if !names.read.is_superset(&tables.named) {
            names.read.extend(tables.named.iter().cloned());
            of_product.read.extend(tables.named.iter().cloned());
        }
        if run.may_be_retried()? {
            names.retried.extend(tables.named.iter().cloned());
        }
        let updated = of_product.updated.intersection(&tables.named);
        match updated.filter(|name| !names.emptied.contains(*name)).min() {
            Some(table) => run.note_input_used_up(format!("had read `{table}`, which the run had updated")),
            None if of_product.has_called => {
                run.note_input_used_up("had read rows that a procedure may have claimed".into())
            }
            None => Ok(()),
        }
    }

    /// Whether a change to `tables` may change what the queries so far give. One that `is_call` names no table.
    pub fn note_change(&self, tables: &Tables, is_call: bool, held: &mut Held) -> Result<Seen> {
        let has_queries = {
            let mut of_product = self.of_product.lock()?;
            of_product.has_called |= is_call;
            if !of_product.updated.is_superset(&tables.updated) {
                of_product.updated.extend(tables.updated.iter().cloned());
            }
            !of_product.read.is_empty()
        };
        let indirect = if has_queries { self.indirect(held)? } else { Arc::default() };
        let (names, mut of_product) = (self.names.lock()?, self.of_product.lock()?);
        let of_input = &tables.written - &names.emptied;
        // A table that is emptied first is a copy, which often has the name of its source.
        let read = if tables.is_emptied { &names.read } else { &of_product.read };
        let moves_rows = tables.named.contains("select")
            && tables.written.len() > 1
            && !tables.altered.is_disjoint(&of_input);
        let seen = Seen {
            by_retry: indirect.leads(&names.retried, &tables.written),
            by_rerun: (is_call && has_queries) || moves_rows || indirect.leads(read, &of_input),
        };
        // What `INSERT … SELECT` copies may be marked as done next.
        if tables.named.contains("select") {
            of_product.read.extend(tables.named.difference(&tables.written).cloned());
        }
        Ok(seen)
    }

    /// Records that the run has emptied `tables`, after [`Reread::note_change`] was told.
    pub fn note_emptied(&self, tables: &Tables) -> Result<()> {
        self.names.lock()?.emptied.extend(tables.written.iter().cloned());
        Ok(())
    }

    /// Whether SQL with the names `named`, or else a trigger, may have used the rows of `tables`.
    pub fn may_have_used(&self, named: &HashSet<String>, tables: &Tables, held: &mut Held) -> Result<bool> {
        let indirect = self.indirect(held)?;
        Ok(indirect.leads(named, &tables.written) || !indirect.when_written.is_disjoint(&tables.written))
    }

    fn indirect(&self, held: &mut Held) -> Result<Arc<Indirect>> {
        let count = self.of_product.lock()?.read.len();
        if let Some((known, _)) = self.names.lock()?.indirect.as_ref().filter(|(_, then)| *then == count) {
            return Ok(known.clone());
        }
        let indirect = Arc::new(Indirect::read(held)?);
        self.names.lock()?.indirect = Some((indirect.clone(), count));
        Ok(indirect)
    }
}

/// Whether the write of `one` gives the same, and so do those of the `others`, in whatever order they come.
pub fn are_unrelated(one: &Tables, others: &[&Tables], held: &mut Held) -> Result<bool> {
    if !one.is_plain_write || !others.iter().all(|other| other.is_plain_write) {
        return Ok(false);
    }
    let indirect = Indirect::read(held)?;
    let is_linked = |tables: &Tables| !indirect.linked.is_disjoint(&tables.written);
    Ok(others.iter().all(|other| {
        let may_meet =
            indirect.leads(&one.written, &other.written) || indirect.leads(&other.written, &one.written);
        !(may_meet || is_linked(one) && is_linked(other))
    }))
}

impl Indirect {
    /// Whether a query with the names `read` may lead to one of the `written` tables.
    fn leads(&self, read: &HashSet<String>, written: &HashSet<String>) -> bool {
        let is_hidden =
            self.is_unknown || !self.when_read.is_disjoint(read) || !self.when_written.is_disjoint(written);
        !read.is_empty() && !written.is_empty() && (is_hidden || !read.is_disjoint(written))
    }

    fn read(held: &mut Held) -> Result<Self> {
        let query = held.dialect().indirect_names();
        // A server that only speaks this database's protocol may have another catalogue.
        let Some(Ok(found)) = query.map(|query| held.enquire(|held| held.fetch(query.into()))).transpose()?
        else {
            return Ok(Self { is_unknown: true, ..Self::default() });
        };
        let mut indirect = Self::default();
        for rows in found {
            for (name, when) in rows.column(0).values().zip(rows.column(1).values()) {
                let name = name.to_string().to_lowercase();
                if when.as_str() == Some("linked") {
                    indirect.linked.insert(name);
                    continue;
                }
                if when.as_str() == Some("read") {
                    indirect.when_read.insert(name.clone());
                }
                indirect.when_written.insert(name);
            }
        }
        Ok(indirect)
    }
}
