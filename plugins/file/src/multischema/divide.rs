//! Where a file of parents and children may be cut.

use std::{collections::HashSet, sync::Arc};

use rowmill_sdk::{prelude::*, spread::Spread};

use super::{MultiFormat, keys::Key, kind::Kind, source::Reader};
use crate::records::{self, Divisible, Grammar, Head, LineOptions, Record, Rows};

pub(super) fn spread<F: MultiFormat>(reader: &Arc<Reader<F>>) -> Spread {
    if reader.kinds.iter().any(Kind::is_counted_by_file) {
        return Spread::Not("it counts the records of a whole file".into());
    }
    match reader.kinds.iter().filter(|kind| is_eldest(kind)).count() {
        0 | 1 => records::spread(reader.clone()),
        _ => Spread::Not("its families have no one type at their head".into()),
    }
}

fn is_eldest(kind: &Kind) -> bool {
    kind.parent.is_none() && !kind.children.is_empty()
}

fn has_unique_keys(kind: &Kind) -> bool {
    !kind.children.is_empty() && !kind.key.is_empty()
}

impl<F: MultiFormat> Reader<F> {
    fn kind_of(&self, rows: &Rows<F::Layout>, record: &Record) -> Option<usize> {
        self.codes.find(self.format.code(rows, record)?)
    }
}

impl<F: MultiFormat> Divisible for Reader<F> {
    type Layout = F::Layout;
    type Key = Key;

    fn options(&self) -> &LineOptions {
        self.format.options()
    }

    fn survey(&self, head: &mut Head) -> Result<(Grammar, F::Layout)> {
        self.format.survey(head, &self.kinds)
    }

    /// An eldest record ends every family before it.
    fn may_start(&self, rows: &Rows<F::Layout>, record: &Record) -> bool {
        !self.kinds.iter().any(is_eldest)
            || self.kind_of(rows, record).is_some_and(|kind| is_eldest(&self.kinds[kind]))
    }

    fn has_keys(&self) -> bool {
        self.kinds.iter().any(has_unique_keys)
    }

    fn keys(&self, rows: &Rows<F::Layout>, records: &[Record]) -> Result<Vec<(usize, Key)>> {
        let mut keys = Vec::new();
        for (number, kind) in self.kinds.iter().enumerate().filter(|(_, kind)| has_unique_keys(kind)) {
            let is_own = |record: &&Record| self.kind_of(rows, record) == Some(number);
            let own: Vec<Record> = records.iter().filter(is_own).copied().collect();
            let (batch, bad) = self.format.parse(rows, number, &own, &kind.parsers)?;
            let (key, bad) =
                (batch.select(&kind.key), HashSet::<usize>::from_iter(bad.iter().map(|bad| bad.row)));
            keys.extend(
                (0..key.len()).filter(|row| !bad.contains(row)).map(|row| (number, Key::new(&key.row(row)))),
            );
        }
        Ok(keys)
    }
}
