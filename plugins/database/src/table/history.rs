//! The versions of a slowly changing dimension.

use std::{
    collections::{HashMap, HashSet},
    hash::BuildHasher,
};

use rowmill_sdk::{
    DateTime, JobInfo,
    prelude::*,
    sql::{Insert, SqlColumn, Statement},
};

use super::writer::{Counts, key_of};
use crate::{
    fit::{Excess, Fits},
    link::Held,
    sql::{Term, update, where_equal},
};

/// What each of the table's columns is for, by position.
#[derive(Clone)]
pub struct Roles {
    /// How many of them, from the first, come from the input.
    pub given: usize,
    /// Whether the input's next column says when a change takes effect.
    pub has_effective: bool,
    pub key: Vec<usize>,
    pub type1: Vec<usize>,
    pub type2: Vec<usize>,
    /// Each with the column for its previous value.
    pub type3: Vec<(usize, usize)>,
    /// Those that a new version takes from its row, though their change adds none.
    pub untracked: Vec<usize>,
    pub surrogate: Option<usize>,
    pub start: Option<usize>,
    pub end: Option<usize>,
    pub version: Option<usize>,
    pub active: Option<usize>,
}

/// A row of the table, in the table's types.
type Version = Vec<Value>;

pub struct History {
    roles: Roles,
    target: Insert,
    /// The table's columns, in its own types.
    schema: Schema,
    /// The input's columns whose text the database spells in its own way.
    respelled: Vec<usize>,
    job: JobInfo,
    now: DateTime,
    open_end: Value,
    current: HashMap<Vec<u8>, Version>,
    /// A hash of each key in lower case.
    folded: HashSet<u64>,
    last_surrogate: i64,
    pub counts: Counts,
}

/// What some rows change, which counts only if the database takes it all.
#[derive(Default)]
struct Changes {
    current: HashMap<Vec<u8>, Version>,
    /// The versions that wait to be inserted together, by key.
    new: IndexMap<Vec<u8>, Version>,
    counts: Counts,
}

impl History {
    /// Reads the current versions. `open_end` is the end of each.
    pub fn load(
        held: &mut Held,
        run: &Run,
        roles: Roles,
        target: Insert,
        (declared, found): (&Schema, &[SqlColumn]),
        open_end: &Value,
    ) -> Result<Self> {
        let own_type = |(field, column): (&Field, &SqlColumn)| {
            Field::new(&field.name, column.kind.unwrap_or(field.kind))
        };
        let mut history = Self {
            respelled: (0..roles.given).filter(|&position| found[position].respells).collect(),
            roles,
            target,
            schema: declared.iter().zip(found).map(own_type).collect(),
            job: run.job()?,
            now: run.now()?,
            open_end: open_end.clone(),
            current: HashMap::new(),
            folded: HashSet::new(),
            last_surrogate: 0,
            counts: Counts::default(),
        };
        // A table may hold less than a microsecond, and a start must equal the end before it.
        history.now.0 -= history.now.0.rem_euclid(DateTime::SECOND);
        let Insert { table, columns } = &history.target;
        held.expect(crate::sql::Effect::Change)?;
        let all = format!("SELECT {} FROM {table}", columns.join(", "));
        let query = where_equal(all.into(), history.named(&history.being_current()?));
        let (reading, fits) =
            (held.read(run, query)?, Fits::to_schema(&history.schema, Excess::Refuse, &history.job)?);
        while let Some(rows) = reading.next()? {
            let (rows, bad) = fits.apply(&rows)?;
            if let Some(bad) = bad.into_iter().next() {
                return Err(bad.error.context("a row of the table"));
            }
            for version in (0..rows.len()).map(|row| rows.row(row)) {
                if let Some(other) = history.current.insert(history.key(&version), version) {
                    let key: Vec<_> =
                        history.roles.key.iter().map(|&position| other[position].to_string()).collect();
                    bail!("the table has two current versions of the key {}", key.join(", "));
                }
            }
        }
        history.folded.extend(history.current.keys().map(|key| history.fold(key)).collect::<Vec<_>>());
        if let Some(surrogate) = history.roles.surrogate {
            let largest = held.fetch(format!("SELECT MAX({}) FROM {table}", columns[surrogate]).into())?;
            let largest = largest.iter().flat_map(|rows| rows.column(0).values()).next().unwrap_or_default();
            let largest =
                largest.convert(&Field::new(&history.schema[surrogate].name, Type::Long), &history.job)?;
            history.last_surrogate = largest.as_long().unwrap_or(0);
        }
        Ok(history)
    }

    /// Takes all of `rows` or none. See [`Held::attempt`].
    pub fn write(&mut self, held: &mut Held, rows: &Batch) -> Result<Result<()>> {
        let mut changes = Changes { counts: self.counts, ..Changes::default() };
        let outcome = held.attempt(|held| {
            (0..rows.len()).try_for_each(|row| self.apply(held, rows.row(row), &mut changes))?;
            self.insert_new(held, &mut changes)
        })?;
        Ok(outcome.map(|()| {
            self.current.extend(changes.current);
            self.counts = changes.counts;
        }))
    }

    fn apply(&mut self, held: &mut Held, mut row: Version, changes: &mut Changes) -> Result<()> {
        let moment = if self.roles.has_effective { row.pop().unwrap_or_default() } else { self.now.into() };
        if moment.is_null() {
            return Err(error!("the `effective` time is null").with_code("22004"));
        }
        row.resize(self.schema.len(), Value::Null);
        self.respell(held, &mut row)?;
        let key = self.key(&row);
        let Some(old) = changes.current.get(&key).or_else(|| self.current.get(&key)).cloned() else {
            self.check_new_key(held, &key, &row, changes)?;
            return self.add(key, row, (1, moment), changes);
        };
        let roles = &self.roles;

        let changed = |&position: &usize| !is_same(&old[position], &row[position]);
        let overwritten: Vec<_> =
            roles.type1.iter().filter(|own| changed(own)).map(|&own| (own, row[own].clone())).collect();
        let shifted = roles.type3.iter().filter(|(current, _)| changed(current));
        let shifted: Vec<_> = shifted
            .flat_map(|&(current, previous)| {
                [(current, row[current].clone()), (previous, old[current].clone())]
            })
            .collect();
        let is_new_version = roles.type2.iter().any(changed);
        if overwritten.is_empty() && shifted.is_empty() && !is_new_version {
            return Ok(());
        }
        if changes.new.contains_key(&key) {
            self.insert_new(held, changes)?;
        }

        let of_key = self.of_key(&old);
        let of_current = [of_key.clone(), self.being_current()?].concat();
        let mut next = old.clone();
        overwritten.iter().chain(&shifted).for_each(|(position, value)| next[*position] = value.clone());
        changes.counts.updated += self.update(held, &overwritten, &of_key)?;
        if !is_new_version {
            changes.counts.updated += self.update(held, &shifted, &of_current)?;
            changes.current.insert(key, next);
            return Ok(());
        }
        let ending = self.fitted([(roles.end, moment.clone()), (roles.active, false.into())])?;
        changes.counts.updated += self.update(held, &ending, &of_current)?;
        roles
            .type2
            .iter()
            .chain(&roles.untracked)
            .for_each(|&position| next[position] = row[position].clone());
        let number =
            roles.version.and_then(|position| old[position].to_string().parse().ok()).unwrap_or(0i64);
        self.add(key, next, (number + 1, moment), changes)
    }

    /// Has the database spell a UUID, say, so that another spelling is not taken for a change.
    fn respell(&self, held: &mut Held, row: &mut Version) -> Result<()> {
        for &position in &self.respelled {
            let known = self.current.get(&self.key(row)).map(|old| &old[position]);
            if row[position].is_null() || known == Some(&row[position]) {
                continue;
            }
            let mut query = Statement::from("SELECT COALESCE(");
            let Insert { table, columns } = &self.target;
            query
                .bind(row[position].clone())
                .push(&format!(", (SELECT {} FROM {table} WHERE 1 = 0))", columns[position]));
            row[position] =
                held.fetch(query)?.iter().flat_map(|rows| rows.column(0).values()).next().unwrap_or_default();
        }
        Ok(())
    }

    /// A database that ignores case would apply the changes of one key to the other too.
    fn check_new_key(
        &mut self,
        held: &mut Held,
        key: &[u8],
        row: &Version,
        changes: &mut Changes,
    ) -> Result<()> {
        if self.folded.insert(self.fold(key)) {
            return Ok(());
        }
        self.insert_new(held, changes)?;
        let query = format!("SELECT 1 FROM {}", self.target.table).into();
        let of_current = [self.of_key(row), self.being_current()?].concat();
        match held.finds_any(where_equal(query, self.named(&of_current)))? {
            true => {
                Err(error!("its key differs only in case from another, which the table can't tell apart")
                    .with_code("23505"))
            }
            false => Ok(()),
        }
    }

    fn fold(&self, key: &[u8]) -> u64 {
        self.folded.hasher().hash_one(String::from_utf8_lossy(key).to_lowercase())
    }

    fn of_key(&self, version: &Version) -> Vec<(usize, Value)> {
        self.roles.key.iter().map(|&position| (position, version[position].clone())).collect()
    }

    fn add(
        &self,
        key: Vec<u8>,
        mut version: Version,
        (number, start): (i64, Value),
        changes: &mut Changes,
    ) -> Result<()> {
        changes.counts.inserted += 1;
        let own = self.fitted([
            (self.roles.surrogate, (self.last_surrogate + changes.counts.inserted as i64).into()),
            (self.roles.start, start),
            (self.roles.end, self.open_end.clone()),
            (self.roles.version, number.into()),
            (self.roles.active, true.into()),
        ])?;
        own.into_iter().for_each(|(position, value)| version[position] = value);
        changes.new.insert(key.clone(), version.clone());
        changes.current.insert(key, version);
        Ok(())
    }

    fn insert_new(&self, held: &mut Held, changes: &mut Changes) -> Result<()> {
        let new = Batch::from_rows(&self.schema, changes.new.drain(..).map(|(_, version)| version))?;
        if new.is_empty() { Ok(()) } else { held.insert(&self.target, new) }
    }

    fn update(&self, held: &mut Held, values: &[(usize, Value)], test: &[(usize, Value)]) -> Result<u64> {
        if values.is_empty() {
            return Ok(0);
        }
        let terms = self.named(values).map(|(column, value)| (column, Term::of(value)));
        held.execute(where_equal(update(&self.target.table, terms), self.named(test)))
    }

    /// What marks a current version.
    fn being_current(&self) -> Result<Vec<(usize, Value)>> {
        let end = self.roles.end.filter(|_| self.roles.active.is_none());
        self.fitted([(self.roles.active, true.into()), (end, self.open_end.clone())])
    }

    /// The values for those of the columns that the table has, in its types.
    fn fitted<const N: usize>(&self, values: [(Option<usize>, Value); N]) -> Result<Vec<(usize, Value)>> {
        let fit = |position: usize, value| {
            let value = match (value, self.schema[position].kind) {
                (Value::DateTime(time), Type::Date) => time.date().into(),
                (Value::Boolean(truth), kind) if kind != Type::Boolean => i32::from(truth).into(),
                (value, _) => value,
            };
            Ok((position, value.convert(&self.schema[position], &self.job)?))
        };
        values.into_iter().filter_map(|(position, value)| Some(fit(position?, value))).collect()
    }

    fn named<'a>(&'a self, values: &'a [(usize, Value)]) -> impl Iterator<Item = (&'a str, Value)> {
        values.iter().map(|(position, value)| (self.target.columns[*position].as_str(), value.clone()))
    }

    fn key(&self, version: &Version) -> Vec<u8> {
        key_of(self.roles.key.iter().map(|&position| unpadded(&version[position])))
    }
}

/// A `CHAR` column gives its text back with spaces added, which is no change.
fn unpadded(value: &Value) -> Value {
    value.as_str().map_or_else(|| value.clone(), |text| text.trim_end_matches(' ').into())
}

fn is_same(old: &Value, new: &Value) -> bool {
    old == new || key_of([unpadded(old)].into_iter()) == key_of([unpadded(new)].into_iter())
}
