//! Collecting what a program gives for one row after another, as if it had run over their columns.

use rowmill_sdk::{
    BadRow, Column, Error, Result, Type, Value,
    language::{Evaluated, Taken},
};

use super::{Program, Vector};
use crate::{types::Ty, value::Val};

/// What one program has given so far.
pub struct Results {
    rows: usize,
    sections: Vec<SectionResults>,
    /// The values of a program that has no sections, if they are wanted.
    values: Option<Vec<Val>>,
    failures: Vec<BadRow>,
    /// What no row can be blamed for, and nothing can catch.
    fatal: Option<Error>,
}

struct SectionResults {
    mask: Vec<bool>,
    columns: Vec<Vec<Val>>,
}

impl Results {
    pub fn new(program: &Program, keeps_values: bool) -> Self {
        let sections = program.outputs.iter().map(|output| SectionResults {
            mask: Vec::new(),
            columns: vec![Vec::new(); output.columns.len()],
        });
        let values = keeps_values.then(Vec::new);
        Self { rows: 0, sections: sections.collect(), values, failures: Vec::new(), fatal: None }
    }

    /// How many rows it has.
    pub fn len(&self) -> usize {
        self.rows
    }

    /// Adds a row that has left these `slots`, and has given `value`.
    pub fn add(&mut self, program: &Program, slots: &[Val], value: &Val) {
        self.rows += 1;
        for (section, output) in self.sections.iter_mut().zip(&program.outputs) {
            let is_taken = !slots[output.taken].is_null();
            section.mask.push(is_taken);
            if is_taken {
                let columns = section.columns.iter_mut().zip(&output.columns);
                columns.for_each(|(column, &(slot, _))| column.push(slots[slot].clone()));
            }
        }
        if let Some(values) = &mut self.values {
            values.push(value.clone());
        }
    }

    pub fn add_failure(&mut self, error: Error, is_fatal: bool) {
        match is_fatal {
            true => self.fatal = Some(error),
            false => self.failures.push(BadRow::new(self.rows, error)),
        }
        self.skip();
    }

    /// Adds a row that is in no section.
    pub fn skip(&mut self) {
        self.rows += 1;
        self.sections.iter_mut().for_each(|section| section.mask.push(false));
        self.values.iter_mut().for_each(|values| values.push(Val::NULL));
    }

    /// Takes away the rows from `start` on, which end with the one that has failed the job.
    pub fn split_off(&mut self, start: usize) -> Self {
        let sections = self.sections.iter_mut().map(|section| {
            let mask = section.mask.split_off(start);
            let taken = mask.iter().filter(|&&is_taken| is_taken).count();
            let columns = section.columns.iter_mut().map(|column| column.split_off(column.len() - taken));
            SectionResults { columns: columns.collect(), mask }
        });
        let sections = sections.collect();
        let failures = self.failures.extract_if(.., |failure| failure.row >= start);
        let failures = failures.map(|failure| BadRow { row: failure.row - start, ..failure }).collect();
        let values = self.values.as_mut().map(|values| values.split_off(start));
        let rows = std::mem::replace(&mut self.rows, start) - start;
        Self { rows, sections, values, failures, fatal: self.fatal.take() }
    }

    pub fn finish(self, program: &Program) -> Result<Evaluated> {
        self.fatal.map_or(Ok(()), Err)?;
        let taken = |mask: Vec<bool>, columns| -> Result<Taken> {
            Ok(Taken { mask: Vector::of_booleans(mask.into())?.to_column(Type::Boolean, 0)?, columns })
        };
        let mut sections = Vec::new();
        for (SectionResults { mask, columns }, output) in self.sections.into_iter().zip(&program.outputs) {
            let columns = columns.into_iter().zip(&output.columns).map(|(values, &(_, kind))| {
                let rows = values.len();
                Vector::from_values(Ty::from(kind), values).export(kind, rows)
            });
            sections.push(taken(mask, columns.collect::<Result<_>>()?)?);
        }
        if let Some(values) = self.values {
            sections.push(taken(vec![true; self.rows], vec![column_of(values)?])?);
        }
        Ok(Evaluated { sections, failures: self.failures })
    }
}

/// A column of whatever type the values have. It fails if they differ in type, or are objects.
fn column_of(values: Vec<Val>) -> Result<Column> {
    if values.iter().all(|value| value.is_null() || value.as_str().is_some()) {
        return Ok(Column::from_texts(values.iter().map(Val::as_str)));
    }
    let values: Vec<Value> = values.into_iter().map(Value::from).collect();
    Column::from_values(values.iter().find_map(Value::kind).unwrap_or(Type::String), values)
}
