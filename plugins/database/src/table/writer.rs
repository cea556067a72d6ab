//! Inserting, updating and deleting rows by key.

use rowmill_sdk::{
    arrow_array::{Int32Array, UInt32Array},
    prelude::*,
    tracing,
};
use rowmill_sdk_sql::{Insert, Statement};

use super::{
    Action, Counts, Mapping, Target,
    indexes::Scans,
    keeping_zeros,
    keys::{by_nulls, by_repeat, groups},
};
use crate::{
    link::Held,
    sql::{Dialect, Joins, Staging, Term, and_equal, insert, update, where_terms},
};

/// Fewer rows than this are quicker one by one than through a temporary table.
const STAGED_ROWS: usize = 16;

pub struct Writer {
    mapping: Mapping,
    /// The table, with all the columns of the rows.
    target: Insert,
    /// The same, with those that are inserted.
    insert: Insert,
    /// Set once the first large batch has tried to make the stage.
    staging: Option<Option<Staging>>,
    /// Whether rows with computed columns go through the stage too.
    stages_computed: bool,
    /// Whether the rows have values for an AUTO_INCREMENT column, in which a 0 is to stay 0.
    pub keeps_zeros: bool,
    /// Set if the key has no index.
    pub scans: Option<Scans>,
}

impl Target for Writer {
    fn write(&mut self, held: &mut Held, rows: &Batch) -> Result<Result<Counts>> {
        self.expect(held, rows.len(), |position| rows.column(position).kind())?;
        // Only one table of a session may have this on.
        let identity = |held: &mut Held, switch: &str| match held.dialect() {
            Dialect::SqlServer if self.mapping.identity_insert => {
                held.execute(format!("SET IDENTITY_INSERT {} {switch}", self.target.table)).map(drop)
            }
            _ => Ok(()),
        };
        identity(held, "ON")?;
        let mut outcome = self.attempt(held, rows)?;
        // A staged value has its column's type, which an expression may refuse where it would take a bound one.
        let is_fault_of_sql =
            |error: &Error| error.code.as_deref().is_some_and(|state| state.starts_with("42"));
        if self.stages_computed && outcome.as_ref().is_err_and(is_fault_of_sql) {
            self.stages_computed = false;
            outcome = self.attempt(held, rows)?;
        }
        identity(held, "OFF")?;
        Ok(outcome)
    }

    fn close(&mut self, held: &mut Held) -> Result<Counts> {
        if let Some(sql) = self.staging.take().flatten().and_then(|staging| staging.drop) {
            held.execute(sql)?;
        }
        Ok(Counts::default())
    }
}

impl Writer {
    pub fn new(mapping: Mapping, target: Insert) -> Self {
        let insert =
            Insert { table: target.table.clone(), columns: pick(&target.columns, &mapping.inserted) };
        Self {
            mapping,
            target,
            insert,
            staging: None,
            stages_computed: false,
            keeps_zeros: false,
            scans: None,
        }
    }

    /// Has computed columns written in bulk, if they allow it. That is for a table that is scanned for each
    /// statement, and that can undo a batch.
    pub fn staging_computed(mut self, dialect: Dialect) -> Self {
        let computed = &self.mapping.computed;
        let columns = || self.target.columns.iter().chain(computed.iter().map(|column| &column.column));
        self.stages_computed = !computed.is_empty()
            && computed.iter().all(|column| column.suits_bulk(dialect, &self.target.table, columns()));
        self
    }

    fn attempt(&self, held: &mut Held, rows: &Batch) -> Result<Result<Counts>> {
        let attempt = |held: &mut Held| held.attempt(|held| self.apply(held, rows));
        if self.keeps_zeros { keeping_zeros(held, attempt) } else { attempt(held) }
    }

    fn may_stage(&self, rows: usize) -> bool {
        rows >= STAGED_ROWS && (self.mapping.computed.is_empty() || self.stages_computed)
    }

    /// Gets ready for so many rows, whose columns have these types. Since it may make the stage, it comes
    /// ahead of the attempt that may be undone.
    pub fn expect(&mut self, held: &mut Held, rows: usize, kind: impl Fn(usize) -> Type) -> Result<()> {
        let is_keyed = self.mapping.action != Action::Insert;
        // The stage would round a computed number or time to its column's type, and so find other rows by it.
        let may_round = |&position: &usize| self.mapping.computes(position) && kind(position) != Type::String;
        self.stages_computed &= !self.mapping.key.iter().any(may_round);
        if is_keyed && self.may_stage(rows) && self.staging.is_none() {
            let has_whole_key = self.mapping.key.iter().all(|&position| kind(position).is_integer());
            self.staging = Some(self.make_stage(held, has_whole_key)?);
        }
        Ok(())
    }

    /// A user may lack the right to make a temporary table, and can still write row by row.
    fn make_stage(&self, held: &mut Held, has_whole_key: bool) -> Result<Option<Staging>> {
        let Mapping { action, key, updated, inserted, only, computed, .. } = &self.mapping;
        let is_weighed = *action == Action::Update && only.is_none();
        let Some(staging) = Staging::new(
            held.dialect(),
            &self.target,
            [key, updated, inserted],
            computed,
            has_whole_key,
            is_weighed,
        ) else {
            return Ok(None);
        };
        let create = |held: &mut Held| create_stage(held, &staging);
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

    /// Writes `rows` inside an attempt that the caller has begun.
    pub fn apply(&self, held: &mut Held, rows: &Batch) -> Result<Counts> {
        let mut counts = Counts::default();
        let Mapping { inserted, updated, duplicates, .. } = &self.mapping;
        if duplicates.are_expected() {
            for values in (0..rows.len()).map(|row| rows.row(row)) {
                held.check_stopped()?;
                counts += duplicates.write(
                    held,
                    &self.target.table,
                    self.terms(inserted, &values),
                    self.terms(updated, &values),
                )?;
            }
            return Ok(counts);
        }
        if self.mapping.action == Action::Insert && self.inserts_plainly(held) {
            held.insert(&self.insert, rows.select(&self.mapping.inserted))?;
            return Ok(Counts { inserted: rows.len() as u64, ..counts });
        }
        let Some(Some(staging)) = self.staging.as_ref().filter(|_| self.may_stage(rows.len())) else {
            return self.apply_each(held, rows);
        };
        // An expression may make a null key equal to another row's.
        let has_null =
            |&position: &usize| rows.column(position).validity().is_some_and(|nulls| nulls.null_count() > 0);
        if staging.compute_key.is_some() && self.mapping.key.iter().any(has_null) {
            return self.apply_each(held, rows);
        }
        // An expression may add to the column's value, so each row of a key counts, and not only the last.
        let rounds =
            if self.stages_computed { by_repeat(rows, &self.mapping.key)? } else { vec![rows.clone()] };
        let parts = rounds.iter().map(|round| by_nulls(round, &self.mapping.key));
        for (is_null, rows) in parts.collect::<Result<Vec<_>>>()?.into_iter().flatten() {
            let may_match = self.mapping.match_nulls || !is_null.contains(&true);
            counts += match may_match && rows.len() >= STAGED_ROWS {
                true => self.apply_by_key(held, staging, &staging.joins(&is_null), &rows)?,
                false => self.apply_each(held, &rows)?,
            };
        }
        Ok(counts)
    }

    /// Stages one row for each key at a time.
    fn apply_by_key(
        &self,
        held: &mut Held,
        staging: &Staging,
        joins: &Joins,
        rows: &Batch,
    ) -> Result<Counts> {
        let action = self.mapping.action;
        let groups = groups(&rows.select(&self.mapping.key));
        let take = |chosen: UInt32Array| {
            if chosen.len() == rows.len() { Ok(rows.clone()) } else { rows.take(&chosen) }
        };
        // In an upsert, the first row of a new key gives the columns that no update sets.
        let chosen =
            groups.iter().map(|group| if action == Action::Update { group.last } else { group.first });
        let mut staged = take(chosen.collect())?;
        if staging.is_weighed {
            let weights =
                Column::new(Type::Int, groups.iter().map(|group| group.rows).collect::<Int32Array>())?;
            staged = staged.with_columns([staged.columns(), &[weights]].concat())?;
        }
        let (mut counts, present) = self.apply_staged(held, staging, joins, staged, rows.len() as u64)?;
        match action {
            Action::Upsert => {
                let repeated = || groups.iter().filter(|group| group.rows > 1);
                counts.updated += repeated().map(|group| group.rows as u64 - 2).sum::<u64>();
                if repeated().next().is_some() {
                    counts += self
                        .apply_staged(
                            held,
                            staging,
                            joins,
                            take(repeated().map(|group| group.last).collect())?,
                            0,
                        )?
                        .0;
                }
            }
            Action::InsertIfAbsent => counts.skipped = (rows.len() - groups.len()) as u64 + present,
            _ => counts.skipped = (rows.len() as u64).saturating_sub(present),
        }
        Ok(counts)
    }

    /// `rows` stand for so many `flow_rows`. Also gives how many have a key that the table had: of the
    /// flow's rows for an update, and otherwise of the staged ones.
    fn apply_staged(
        &self,
        held: &mut Held,
        staging: &Staging,
        joins: &Joins,
        rows: Batch,
        flow_rows: u64,
    ) -> Result<(Counts, u64)> {
        let Mapping { action, is_key_unique, .. } = &self.mapping;
        self.scans.iter().for_each(|scans| scans.note(1));
        let staged = rows.len() as u64;
        let mut counts = Counts::default();
        if staging.is_dropped_by_commit {
            create_stage(held, staging)?;
        }
        held.insert(&staging.stage, rows)?;
        if let Some(sql) = &staging.compute_key {
            held.execute(sql)?;
        }
        // Left to itself, PostgreSQL reads the whole table for each batch rather than use its index.
        let favours_index = held.dialect() == Dialect::Postgres;
        if favours_index {
            held.execute("SET LOCAL random_page_cost = 0.01")?;
        }
        // The count of an update or a delete tells only if each key matches one row at most, and even
        // then a trigger may pass over a row.
        let is_unique = *is_key_unique && !joins.has_nulls;
        let count_present = |held: &mut Held| held.count(&joins.count_present);
        let count_matched = || and_equal((&joins.count_matched).into(), self.only());
        let mut present = flow_rows;
        if *action == Action::Delete {
            let counted = if is_unique { None } else { Some(count_present(held)?) };
            counts.deleted = change(held, (&joins.delete).into(), count_matched)?;
            present = counted.unwrap_or(counts.deleted);
        }
        if self.updates() {
            counts.updated = change(held, and_equal((&joins.update).into(), self.only()), count_matched)?;
        }
        if staging.is_weighed && !(is_unique && counts.updated == staged) {
            present = count_present(held)?;
        }
        if self.mapping.inserts() {
            present = change(held, (&joins.forget_present).into(), || (&joins.count_present).into())?;
            if present < staged {
                let inserted = held.execute(staging.insert(self.overriding(held.dialect())))?;
                counts.inserted = if held.counts_matches() { inserted } else { staged - present };
            }
        }
        if favours_index {
            held.execute("SET LOCAL random_page_cost TO DEFAULT")?;
        }
        held.execute(&staging.clear).map(|_| (counts, present))
    }

    fn apply_each(&self, held: &mut Held, rows: &Batch) -> Result<Counts> {
        let Mapping { action, key, inserted, updated, match_nulls, .. } = &self.mapping;
        self.scans.iter().for_each(|scans| scans.note(rows.len()));
        let table = &self.target.table;
        let mut counts = Counts::default();
        for row in 0..rows.len() {
            held.check_stopped()?;
            let values = rows.row(row);
            let with_key = |start: Statement| {
                let only = self.only().map(|(column, value)| (column, Term::from(value)));
                where_terms(start, self.own_terms(key, &values).into_iter().chain(only))
            };
            let lookup = || with_key(format!("SELECT 1 FROM {table}").into());
            let count_matched = || with_key(format!("SELECT COUNT(*) FROM {table}").into());
            let may_match = *match_nulls || !key.iter().any(|&position| values[position].is_null());
            let present = match action {
                _ if !may_match => false,
                Action::Insert => false,
                Action::Delete => {
                    let deleted =
                        change(held, with_key(format!("DELETE FROM {table}").into()), count_matched)?;
                    counts.deleted += deleted;
                    deleted > 0
                }
                _ if self.updates() => {
                    let matched =
                        change(held, with_key(update(table, self.terms(updated, &values))), count_matched)?;
                    counts.updated += matched;
                    matched > 0 || held.counts_matches() && held.finds_any(lookup())?
                }
                _ => held.finds_any(lookup())?,
            };
            match (action, present) {
                (Action::Update | Action::Delete, false) | (Action::InsertIfAbsent, true) => {
                    counts.skipped += 1
                }
                (_, true) => {}
                (_, false) => {
                    match self.inserts_plainly(held) {
                        true => held.insert(&self.insert, rows.slice(row, 1).select(inserted))?,
                        false => {
                            _ = held.execute(insert(
                                table,
                                self.overriding(held.dialect()),
                                self.terms(inserted, &values),
                            ))?
                        }
                    }
                    counts.inserted += 1;
                }
            }
        }
        Ok(counts)
    }

    fn only(&self) -> impl Iterator<Item = (&str, Value)> {
        self.mapping.only.iter().flatten().map(|(column, value)| (column.as_str(), value.clone()))
    }

    /// What a row gives the columns at `positions`.
    fn own_terms(&self, positions: &[usize], values: &[Value]) -> Vec<(&str, Term<'_>)> {
        let term = |&position: &usize| {
            let computed = self.mapping.computed.iter().find(|column| column.own == Some(position));
            let sql = computed.map_or("?", |column| &column.sql);
            (self.target.columns[position].as_str(), Term { sql, value: Some(values[position].clone()) })
        };
        positions.iter().map(term).collect()
    }

    /// The same, and the computed columns that aren't among the row's own.
    fn terms(&self, positions: &[usize], values: &[Value]) -> Vec<(&str, Term<'_>)> {
        let added = self.mapping.computed.iter().filter(|column| column.own.is_none());
        let added = added.map(|added| (added.column.as_str(), Term { sql: &added.sql, value: None }));
        self.own_terms(positions, values).into_iter().chain(added).collect()
    }

    fn updates(&self) -> bool {
        let Mapping { action, updated, computed, .. } = &self.mapping;
        let sets_any = !updated.is_empty() || computed.iter().any(|column| column.own.is_none());
        matches!(action, Action::Update | Action::Upsert) && sets_any
    }

    /// Whether the driver's own way of adding rows will do.
    fn inserts_plainly(&self, held: &Held) -> bool {
        self.mapping.computed.is_empty() && (held.copies() || self.overriding(held.dialect()).is_empty())
    }

    /// What has PostgreSQL take the values of an identity column.
    fn overriding(&self, dialect: Dialect) -> &'static str {
        if self.mapping.identity_insert && dialect == Dialect::Postgres {
            " OVERRIDING SYSTEM VALUE"
        } else {
            ""
        }
    }
}

fn create_stage(held: &mut Held, staging: &Staging) -> Result<()> {
    staging.create.iter().try_for_each(|sql| held.execute(sql).map(drop))
}

/// Runs an update or a delete, and gives the number of rows that it matched. Where the driver can't be relied on
/// for that, the query that `count` writes tells it.
fn change(held: &mut Held, statement: Statement, count: impl FnOnce() -> Statement) -> Result<u64> {
    if held.counts_matches() {
        return held.execute(statement);
    }
    let matched = held.count(count())?;
    if matched > 0 {
        held.execute(statement)?;
    }
    Ok(matched)
}

fn pick(names: &[String], positions: &[usize]) -> Vec<String> {
    positions.iter().map(|&position| names[position].clone()).collect()
}
