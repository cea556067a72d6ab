//! Lookups that load again for each row.
//!
//! Each load has a number, which is one more column of its key. So the loads of many rows make one table,
//! and are joined as any other lookup is.

use std::{
    collections::HashSet,
    iter::Peekable,
    sync::{Arc, Mutex},
    vec,
};

use rowmill_sdk::{
    Variable,
    arrow_buffer::BooleanBuffer,
    control::Reloaded,
    language::{Formula, ProgramSource, Section},
    prelude::*,
};

use super::{
    LookupSettings,
    scope::{NOT_ASIDE, Scope, Step},
};
use crate::{
    keys::{Form, KeyTable, Keys, NONE},
    lookup::{Packed, Shape, Table},
    store::cells,
};

/// A table takes in no further load once it has this many rows.
const ENOUGH_ROWS: usize = 1 << 18;

pub struct Reload {
    port: Reloaded,
    variables: Vec<Variable>,
    /// Computes their values.
    pub step: Step,
    caches: bool,
}

impl Reload {
    /// Plans the reloading of the scope's `table`, if its settings ask for it.
    pub fn plan(scope: &Scope, table: usize, name: &str, settings: &LookupSettings) -> Result<Option<Self>> {
        let Some(port) = settings.reload else {
            let stray = [("set", !settings.set.is_empty()), ("cache", settings.cache)]
                .into_iter()
                .find(|(_, is_given)| *is_given);
            return stray.map_or(Ok(None), |(setting, _)| {
                Err(error!("`{setting}` needs `reload` in place of `input`").at(["lookups", name, setting]))
            });
        };
        if settings.cache && settings.set.is_empty() {
            return Err(error!("with nothing in `set`, a cached lookup would load once")
                .help("use `input`")
                .at(["lookups", name, "cache"]));
        }
        let formulas = settings.set.values().cloned().map(Formula::from).collect();
        let sections = vec![Section { when: vec![NOT_ASIDE], filter: None, formulas }];
        let step = scope.compile(table, ProgramSource { sections, ..ProgramSource::default() })?;
        scope.plan.effects(|effects| {
            effects.ordered = true;
            // A load may be meant to find what the row before has had written.
            effects.irreversible |= !settings.cache;
        });
        let variables = settings.set.keys().cloned().map(Variable::Global).collect();
        Ok(Some(Self { port, variables, step, caches: settings.cache }))
    }
}

/// What has been loaded for each set of values.
#[derive(Default)]
pub struct Loads {
    values: KeyTable,
    packed: Vec<Vec<Packed>>,
}

/// The loads that some rows want.
pub struct Wanted<'a> {
    values: &'a [Column],
    /// For each row that an inner join has not missed, the number of its load and its place in `values`.
    rows: Peekable<vec::IntoIter<Option<(u32, usize)>>>,
}

impl Loads {
    /// `values` has the values of the rows that are not `missed`.
    pub fn wanted<'a>(
        &mut self,
        reload: &Reload,
        values: &'a [Column],
        missed: &BooleanBuffer,
    ) -> Result<Wanted<'a>> {
        let count = missed.len() - missed.count_set_bits();
        let mut numbers = vec![0; count];
        if reload.caches {
            let forms: Vec<_> = values.iter().map(|column| Form::of(column.kind())).collect();
            let keys = Keys::new(count, values.iter().zip(&forms))?;
            numbers = self.values.number_all(&keys, &keys.hashes())?;
        }
        let mut numbers = numbers.into_iter().zip(0..);
        let rows: Vec<_> =
            missed.iter().map(|is_missed| if is_missed { None } else { numbers.next() }).collect();
        Ok(Wanted { values, rows: rows.into_iter().peekable() })
    }

    /// A table for the next few rows, and the number of each one's load.
    pub fn next_table(
        &mut self,
        reload: &Reload,
        shape: &Arc<Shape>,
        wanted: &mut Wanted,
        run: &Run,
    ) -> Result<(Table, Column)> {
        let (mut numbers, mut included, mut batches, mut size) = (Vec::new(), HashSet::new(), Vec::new(), 0);
        let is_included = |row: &Option<(u32, usize)>, included: &HashSet<u32>| {
            row.is_none_or(|(number, _)| reload.caches && included.contains(&number))
        };
        let mut has_room = true;
        while let Some(row) = wanted.rows.next_if(|row| has_room || is_included(row, &included)) {
            numbers.push(row.map_or(NONE, |(number, _)| number));
            let Some((number, place)) = row.filter(|(number, _)| included.insert(*number)) else { continue };
            if !reload.caches {
                self.packed.clear();
            }
            if number as usize == self.packed.len() {
                let values = wanted.values.iter().map(|column| column.value(place));
                let loaded =
                    run.reload(reload.port, reload.variables.iter().cloned().zip(values).collect())?;
                let pack = |rows: &Batch| {
                    let number = cells::from_words(Type::Int, vec![number; rows.len()], None)?;
                    shape.pack(&rows.with_columns([rows.columns(), &[number]].concat())?, &Mutex::default())
                };
                self.packed.push(loaded.iter().map(pack).collect::<Result<_>>()?);
            }
            let own = &self.packed[number as usize];
            batches.extend_from_slice(own);
            size += own.iter().map(Packed::len).sum::<usize>();
            has_room = reload.caches && size < ENOUGH_ROWS;
        }
        Ok((Table::build(shape, batches, Some(run))?, cells::from_words(Type::Int, numbers, None)?))
    }
}
