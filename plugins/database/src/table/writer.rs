//! Inserting, updating and deleting rows by key.

use std::{
    collections::HashMap,
    sync::atomic::{AtomicUsize, Ordering},
};

use rowmill_sdk::{
    arrow_buffer::BooleanBuffer,
    prelude::*,
    sql::{Insert, Statement},
    text::write_value,
    tracing,
};

use crate::{
    link::Held,
    sql::{Dialect, Staging, Term, insert, update, where_equal},
};

/// Fewer rows than this are quicker one by one than through a temporary table.
const STAGED_ROWS: usize = 16;

#[settings]
pub enum Action {
    /// Adds each row.
    Insert,
    /// Adds each row whose key the table doesn't have yet.
    InsertIfAbsent,
    /// Changes the table's rows that have the row's key.
    Update,
    /// Changes them, or adds the row if there are none.
    Upsert,
    /// Deletes them.
    Delete,
}

/// What is done with each column, by position.
#[derive(Clone)]
pub struct Mapping {
    pub action: Action,
    pub key: Vec<usize>,
    pub inserted: Vec<usize>,
    pub updated: Vec<usize>,
    /// Whether a null in a key matches a null.
    pub match_nulls: bool,
    /// Whether SQL Server is to take the values of an identity column.
    pub identity_insert: bool,
    /// The columns that SQL gives.
    pub computed: Vec<Computed>,
}

/// A column of the table whose value is an SQL expression.
#[derive(Clone)]
pub struct Computed {
    /// Its name, ready to stand in SQL.
    pub column: String,
    pub sql: String,
    /// The position of the rows' own column of that name, whose value a `?` stands for.
    pub own: Option<usize>,
}

impl Mapping {
    /// The same, for rows that hold nothing but the key.
    pub fn of_key_alone(self) -> Self {
        Self { key: (0..self.key.len()).collect(), inserted: Vec::new(), updated: Vec::new(), ..self }
    }
}

#[derive(Clone, Copy, Default)]
pub struct Counts {
    pub inserted: u64,
    pub updated: u64,
    pub deleted: u64,
}

impl Counts {
    /// Sets the component's variables.
    pub fn publish(self, run: &Run) -> Result<()> {
        let counts = [("INSERTED", self.inserted), ("UPDATED", self.updated), ("DELETED", self.deleted)];
        counts.iter().try_for_each(|&(name, rows)| {
            run.set_own(&format!("NB_LINE_{name}"), Value::integer(rows as i64))
        })
    }
}

pub struct Writer {
    mapping: Mapping,
    /// The table, with all the columns of the rows.
    target: Insert,
    /// The same, with those that are inserted.
    insert: Insert,
    /// Set once the first large batch has tried to make the stage.
    staging: Option<Option<Staging>>,
    pub counts: Counts,
}

impl Writer {
    pub fn new(mapping: Mapping, target: Insert) -> Self {
        let insert =
            Insert { table: target.table.clone(), columns: pick(&target.columns, &mapping.inserted) };
        Self { mapping, target, insert, staging: None, counts: Counts::default() }
    }

    /// Writes all of `rows` or none. See [`Held::attempt`].
    pub fn write(&mut self, held: &mut Held, rows: &Batch) -> Result<Result<()>> {
        let is_plain = self.mapping.computed.is_empty();
        if self.mapping.action != Action::Insert
            && is_plain
            && rows.len() >= STAGED_ROWS
            && self.staging.is_none()
        {
            self.staging = Some(self.make_stage(held, rows)?);
        }
        let mut counts = self.counts;
        // Only one table of a session may have this on.
        let identity = |held: &mut Held, switch: &str| match held.dialect() {
            Dialect::SqlServer if self.mapping.identity_insert => {
                held.execute(format!("SET IDENTITY_INSERT {} {switch}", self.target.table)).map(drop)
            }
            _ => Ok(()),
        };
        identity(held, "ON")?;
        let outcome = held.attempt(|held| self.apply(held, rows, &mut counts))?;
        identity(held, "OFF")?;
        Ok(outcome.map(|()| self.counts = counts))
    }

    pub fn close(&mut self, held: &mut Held) -> Result<()> {
        match self.staging.take().flatten().and_then(|staging| staging.drop) {
            Some(sql) => held.execute(sql).map(drop),
            None => Ok(()),
        }
    }

    /// A user may lack the right to make a temporary table, and can still write row by row.
    fn make_stage(&self, held: &mut Held, rows: &Batch) -> Result<Option<Staging>> {
        static STAGES: AtomicUsize = AtomicUsize::new(1);
        let Mapping { key, updated, inserted, .. } = &self.mapping;
        let has_whole_key = key.iter().all(|&position| rows.column(position).kind().is_integer());
        let [key, updated, inserted] = [key, updated, inserted].map(|own| pick(&self.target.columns, own));
        let number = STAGES.fetch_add(1, Ordering::Relaxed);
        let Some(staging) =
            Staging::new(held.dialect(), number, &self.target, [&key, &updated, &inserted], has_whole_key)
        else {
            return Ok(None);
        };
        let create = |held: &mut Held| staging.create.iter().try_for_each(|sql| held.execute(sql).map(drop));
        let made = match held.dialect() {
            Dialect::Snowflake if held.pending_work().is_some() => Err(error!("making one would commit")),
            Dialect::Snowflake => create(held),
            _ => held.attempt(create)?,
        };
        let made = made.inspect_err(|error| {
            tracing::warn!("rows go one by one, for lack of a temporary table: {error}")
        });
        Ok(made.ok().map(|()| staging))
    }

    fn apply(&self, held: &mut Held, rows: &Batch, counts: &mut Counts) -> Result<()> {
        let action = self.mapping.action;
        if action == Action::Insert && self.mapping.computed.is_empty() {
            counts.inserted += rows.len() as u64;
            return held.insert(&self.insert, rows.select(&self.mapping.inserted));
        }
        let Some(Some(staging)) = self.staging.as_ref().filter(|_| rows.len() >= STAGED_ROWS) else {
            return self.apply_each(held, rows, counts);
        };
        // A join doesn't match null keys.
        let keys = rows.select(&self.mapping.key);
        let nulls = keys.columns().iter().filter_map(Column::validity);
        let whole = nulls.fold(BooleanBuffer::new_set(rows.len()), |whole, nulls| &whole & nulls.inner());
        self.apply_each(held, &rows.filter(&!&whole)?, counts)?;

        let (first, last) = first_and_last(&keys);
        let rounds = match action {
            Action::Update => vec![last],
            // The first row of a new key gives the columns that no update sets.
            Action::Upsert => {
                counts.updated += (&whole & &!&(&first | &last)).count_set_bits() as u64;
                let later = &last & &!&first;
                vec![first, later]
            }
            _ => vec![first],
        };
        for round in rounds {
            let rows = rows.filter(&(&round & &whole))?;
            if !rows.is_empty() {
                self.apply_staged(held, staging, rows, counts)?;
            }
        }
        Ok(())
    }

    fn apply_staged(
        &self,
        held: &mut Held,
        staging: &Staging,
        rows: Batch,
        counts: &mut Counts,
    ) -> Result<()> {
        let (action, staged) = (self.mapping.action, rows.len() as u64);
        held.insert(&staging.stage, rows)?;
        // Left to itself, PostgreSQL reads the whole table for each batch rather than use its index.
        let favours_index = held.dialect() == Dialect::Postgres;
        if favours_index {
            held.execute("SET LOCAL random_page_cost = 0.01")?;
        }
        if action == Action::Delete {
            counts.deleted += held.execute(&staging.delete)?;
        }
        let updated = if self.updates() { Some(held.execute(&staging.update)?) } else { None };
        counts.updated += updated.unwrap_or(0);
        let all_are_new = updated == Some(0) && !held.dialect().triggers_skip_rows();
        if self.inserts() && (all_are_new || held.execute(&staging.forget_present)? < staged) {
            counts.inserted += held.execute(&staging.insert)?;
        }
        if favours_index {
            held.execute("SET LOCAL random_page_cost TO DEFAULT")?;
        }
        held.execute(&staging.clear).map(drop)
    }

    fn apply_each(&self, held: &mut Held, rows: &Batch, counts: &mut Counts) -> Result<()> {
        let Mapping { action, key, inserted, updated, match_nulls, computed, .. } = &self.mapping;
        let Insert { table, columns } = &self.target;
        for row in 0..rows.len() {
            let values = rows.row(row);
            let pair = |&position: &usize| (columns[position].as_str(), values[position].clone());
            let with_key = |start: Statement| where_equal(start, key.iter().map(pair));
            let lookup = || with_key(format!("SELECT 1 FROM {table}").into());
            let may_match = *match_nulls || !key.iter().any(|&position| values[position].is_null());
            let present = match action {
                _ if !may_match => false,
                Action::Insert => false,
                Action::Delete => {
                    counts.deleted += held.execute(with_key(format!("DELETE FROM {table}").into()))?;
                    continue;
                }
                _ if self.updates() => {
                    let matched = held.execute(with_key(update(table, self.terms(updated, &values))))?;
                    counts.updated += matched;
                    matched > 0
                        || self.inserts() && held.dialect().triggers_skip_rows() && held.finds_any(lookup())?
                }
                _ => held.finds_any(lookup())?,
            };
            if self.inserts() && !present {
                match computed.is_empty() {
                    true => held.insert(&self.insert, rows.slice(row, 1).select(inserted))?,
                    false => _ = held.execute(insert(table, self.terms(inserted, &values)))?,
                }
                counts.inserted += 1;
            }
        }
        Ok(())
    }

    /// What a row sets the columns at `positions` to, and the computed ones that aren't among its own.
    fn terms(&self, positions: &[usize], values: &[Value]) -> Vec<(&str, Term<'_>)> {
        let computed = &self.mapping.computed;
        let own = positions.iter().map(|&position| {
            let sql = computed.iter().find(|column| column.own == Some(position)).map_or("?", |own| &own.sql);
            (self.target.columns[position].as_str(), Term { sql, value: Some(values[position].clone()) })
        });
        let added = computed.iter().filter(|column| column.own.is_none());
        own.chain(added.map(|added| (added.column.as_str(), Term { sql: &added.sql, value: None }))).collect()
    }

    fn updates(&self) -> bool {
        let Mapping { action, updated, computed, .. } = &self.mapping;
        let sets_any = !updated.is_empty() || computed.iter().any(|column| column.own.is_none());
        matches!(action, Action::Update | Action::Upsert) && sets_any
    }

    fn inserts(&self) -> bool {
        matches!(self.mapping.action, Action::Insert | Action::InsertIfAbsent | Action::Upsert)
    }
}

fn pick(names: &[String], positions: &[usize]) -> Vec<String> {
    positions.iter().map(|&position| names[position].clone()).collect()
}

/// Bytes that are the same for equal keys, and only for them.
pub fn key_of(values: impl Iterator<Item = Value>) -> Vec<u8> {
    let mut key = Vec::new();
    for value in values {
        let start = key.len();
        match &value {
            Value::Bytes(bytes) => key.extend_from_slice(bytes),
            Value::Decimal(number) => key.extend(number.to_big().normalized().to_string().bytes()),
            other => write_value(other, &mut key),
        }
        let length = if value.is_null() { u32::MAX } else { (key.len() - start) as u32 };
        key.extend(length.to_le_bytes());
    }
    key
}

/// Which rows are the first with their key, and which the last.
fn first_and_last(keys: &Batch) -> (BooleanBuffer, BooleanBuffer) {
    let mut latest = HashMap::with_capacity(keys.len());
    let mut is_last = vec![true; keys.len()];
    let first = BooleanBuffer::collect_bool(keys.len(), |row| {
        let earlier = latest.insert(key_of(keys.columns().iter().map(|column| column.value(row))), row);
        earlier.inspect(|&earlier| is_last[earlier] = false).is_none()
    });
    (first, is_last.into())
}
