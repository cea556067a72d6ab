//! Headers further down in a file of joined exports, which are not spelled or ordered as the first one is.

use rowmill_sdk::prelude::*;
use rowmill_sdk_text::Span;

use super::{
    Morsel, Record,
    table::{Flaw, Table},
};

/// The names in a file's header.
#[derive(Debug)]
pub struct HeaderNames {
    /// In lower case, and in the file's order.
    in_order: Vec<Vec<u8>>,
    sorted: Vec<Vec<u8>>,
    /// For each first byte, a bit for the length of each name that starts with it. That tells nearly all rows
    /// from a header by one look at their first field.
    lengths: [u64; 256],
    /// Whether any name starts with a digit. If none does, a row that starts with one needs no further look.
    may_start_with_digit: bool,
}

/// Where a field's first byte and length are in [`HeaderNames::lengths`].
#[inline]
fn slot(field: &[u8]) -> (usize, u64) {
    (field.first().map_or(0, u8::to_ascii_lowercase).into(), 1 << (field.len() % 64))
}

fn folded(field: &[u8]) -> Vec<u8> {
    field.trim_ascii().to_ascii_lowercase()
}

impl HeaderNames {
    /// Gives none unless two of the names have letters, since rows may well repeat one word or some figures.
    pub fn new(names: impl Iterator<Item = impl AsRef<str>>) -> Option<Self> {
        let in_order: Vec<_> = names.map(|name| folded(name.as_ref().as_bytes())).collect();
        in_order.iter().filter(|name| String::from_utf8_lossy(name).contains(char::is_alphabetic)).nth(1)?;
        let mut lengths = [0; 256];
        for (first, length) in in_order.iter().map(|name| slot(name)) {
            lengths[first] |= length;
        }
        let mut sorted = in_order.clone();
        sorted.sort();
        let may_start_with_digit = (b'0'..=b'9').any(|digit| lengths[usize::from(digit)] != 0);
        Some(Self { in_order, sorted, lengths, may_start_with_digit })
    }

    /// Whether `fields`, which are not just these names, are like them enough to be a header with some renamed.
    fn are_renamed_in(&self, fields: &[Vec<u8>]) -> bool {
        let has_letters =
            |text: &[u8]| text.iter().any(|byte| byte.is_ascii_alphabetic() || !byte.is_ascii());
        let letters = |text: &[u8]| Vec::from_iter(text.iter().copied().filter(u8::is_ascii_alphanumeric));
        let resembles = |field: &Vec<u8>, name: &Vec<u8>| {
            let (field, name) = (letters(field), letters(name));
            let extends = |long: &[u8], short: &[u8]| {
                // One more letter makes a plural or a code, and so a likely value.
                short.len() > 1
                    && long.len() != short.len() + 1
                    && (long.starts_with(short) || long.ends_with(short))
            };
            extends(&field, &name) || extends(&name, &field)
        };
        let named = self.in_order.iter().zip(fields).filter(|(name, _)| has_letters(name));
        let alike =
            named.filter(|(name, field)| self.sorted.binary_search(field).is_ok() || resembles(field, name));
        let alike = alike.count();
        let is_distinct = |(position, field): (usize, &Vec<u8>)| !fields[..position].contains(field);
        alike >= 2
            && 2 * alike >= fields.len()
            && self.in_order.iter().zip(fields).all(|(name, field)| has_letters(field) || !has_letters(name))
            && fields.iter().enumerate().all(is_distinct)
    }

    #[inline]
    fn has(&self, field: &[u8]) -> bool {
        let (first, length) = slot(field.trim_ascii());
        self.lengths[first] & length != 0
            && self.in_order.iter().any(|name| name.eq_ignore_ascii_case(field.trim_ascii()))
    }
}

#[inline(always)]
fn starts_with_digit(bytes: &[u8], cells: &[Span], record: &Record) -> bool {
    let first = cells.get(record.first as usize).filter(|cell| !cell.is_empty());
    first.and_then(|cell| bytes.get(cell.start as usize)).is_some_and(u8::is_ascii_digit)
}

/// How many of the first records start with a digit. It stands alone so that all it needs stays in registers.
#[inline(never)]
fn rows_starting_with_digit(bytes: &[u8], Table { records, cells, .. }: &Table) -> usize {
    records.iter().take_while(|record| starts_with_digit(bytes, cells, record)).count()
}

impl<L> Morsel<L> {
    /// Makes a bad row of a header that is spelled otherwise. One in another order, or with other names, ends
    /// the morsel with a failure, since the rows under it would pass for good ones.
    pub(super) fn check_later_headers(&mut self) {
        let grammar = &self.file.grammar;
        let Some(names) = &grammar.names else { return };
        let skipped =
            if names.may_start_with_digit { 0 } else { rows_starting_with_digit(&self.bytes, &self.table) };
        for (position, record) in self.table.records.iter_mut().enumerate().skip(skipped) {
            if !names.may_start_with_digit && starts_with_digit(&self.bytes, &self.table.cells, record) {
                continue;
            }
            let fields = self.table.cells[record.cells()].iter().map(|cell| &self.bytes[cell.range()]);
            // Looking at every field of every row would slow all files down.
            if fields.len() != names.in_order.len()
                || !fields.clone().take(2).chain(fields.clone().next_back()).any(|field| names.has(field))
                || grammar.is_header(&self.bytes, record)
            {
                continue;
            }
            let mut found: Vec<_> = fields.map(folded).collect();
            if found == names.in_order {
                record.flaw = Some(Flaw::Header);
                continue;
            }
            let is_renamed = names.are_renamed_in(&found);
            found.sort();
            if found == names.sorted || is_renamed {
                let line = self.first_line.unwrap_or(1) + u64::from(record.line);
                let change =
                    if found == names.sorted { "its columns in another order" } else { "other names" };
                let error = error!("{}, line {line}: the header comes again with {change}", self.file.name);
                self.failure = Some(error.help(
                    "read the exports as separate files, with a glob; if that line is a row, set `header = false` and `skip = 1`",
                ));
                return self.table.records.truncate(position);
            }
        }
    }
}
