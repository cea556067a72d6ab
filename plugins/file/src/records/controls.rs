//! Byte-order marks, Ctrl-Z and NUL padding, which are left inside a file when several are joined end to end,
//! or one is filled up to a whole block.

use std::ops::Range;

use rowmill_sdk_files::Widths;
use rowmill_sdk_text::{Span, lanes::Width};

use super::{
    Blank, Grammar, Morsel, Record,
    table::{Cursor, Flaw, Table},
};

pub(super) const DOS_END_OF_FILE: u8 = 0x1a;
pub(super) const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

/// What a NUL byte is to a format.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Nul {
    /// It is left out at the start of a row and at the end of a field.
    Padding,
    /// It stands for a space, since leaving it out would shift fields of fixed widths.
    Space,
    Text,
}

impl Nul {
    /// What it is among fields of these `widths`.
    pub fn among(widths: &Widths) -> Self {
        if widths.pads_with_spaces() { Self::Space } else { Self::Text }
    }
}

/// Whether `bytes` hold any control mark, which nearly no file does.
pub(super) fn has_controls(bytes: &[u8]) -> bool {
    // One pass in the widest vectors, with no branch, rules out most files.
    let may_have = Width::widest().run_loops(
        #[inline(always)]
        || {
            let mut found = 0;
            for &byte in bytes {
                found |= u8::from((byte == 0) | (byte == DOS_END_OF_FILE) | (byte == BYTE_ORDER_MARK[0]));
            }
            found != 0
        },
    );
    may_have
        && memchr::memchr3_iter(0, DOS_END_OF_FILE, BYTE_ORDER_MARK[0], bytes)
            .any(|at| bytes[at].is_ascii() || bytes[at..].starts_with(BYTE_ORDER_MARK))
}

/// Where `line` is, without the control marks at its ends.
pub fn trim_controls(line: &[u8], trims_nul: bool) -> Range<usize> {
    let marks: [&[u8]; 3] = [BYTE_ORDER_MARK, &[DOS_END_OF_FILE], &[0]];
    let marks = &marks[..if trims_nul { 3 } else { 2 }];
    let mut rest = line;
    while let Some(shorter) = marks.iter().find_map(|mark| rest.strip_prefix(*mark)) {
        rest = shorter;
    }
    let start = line.len() - rest.len();
    while let Some(shorter) = marks.iter().find_map(|mark| rest.strip_suffix(*mark)) {
        rest = shorter;
    }
    start..start + rest.len()
}

impl Grammar {
    /// Has the records of `table` leave out the control marks at their ends, and their fields any NUL padding.
    pub(super) fn strip_controls(&self, bytes: &[u8], table: &mut Table) {
        if self.fixed.is_some() {
            return;
        }
        let end = table.end;
        for record in std::mem::take(&mut table.records) {
            let text = record.text.range();
            let kept = trim_controls(&bytes[text.clone()], self.nul == Nul::Padding);
            match kept.len() {
                length if length == text.len() => table.records.push(record),
                0 if self.blank == Blank::Never => continue,
                _ => self.read_again(bytes, record, text.start + kept.start..text.start + kept.end, table),
            }
            let cells = table.records.last().filter(|_| self.nul == Nul::Padding).map_or(0..0, Record::cells);
            for cell in &mut table.cells[cells] {
                cell.end -= bytes[cell.range()].iter().rev().take_while(|&&byte| byte == 0).count() as u32;
            }
        }
        table.end = end;
    }

    /// Adds the `kept` part of a record to `table`. Its fields may change, since a mark hides a quote beside it.
    fn read_again(&self, bytes: &[u8], record: Record, kept: Range<usize>, table: &mut Table) {
        let text = Span::new(kept.start, kept.end);
        table.end = Cursor { at: kept.start, line: record.line };
        if !self.read_one(&bytes[..kept.end], true, table) {
            table.records.push(Record {
                text,
                first: table.cells.len() as u32,
                fields: 1,
                flaw: None,
                ..record
            });
            table.cells.push(text);
        } else if let Some(read) = table.records.last_mut().filter(|read| read.text != text) {
            (read.text, read.flaw) = (text, Some(Flaw::UnclosedQuote));
        }
    }
}

impl<L> Morsel<L> {
    #[cold]
    pub(super) fn take_out_controls(&mut self) {
        let grammar = &self.file.grammar;
        if grammar.nul == Nul::Space {
            for record in &self.table.records {
                let line = &mut self.bytes[record.text.range()];
                // Zeros after a Ctrl-Z at the end fill no field, and go with it.
                let kept = trim_controls(line, true);
                let tail = if kept.is_empty() { 0 } else { kept.end };
                let end = memchr::memchr(DOS_END_OF_FILE, &line[tail..]).map_or(line.len(), |at| tail + at);
                for (at, byte) in line.iter_mut().enumerate().filter(|(_, byte)| **byte == 0) {
                    *byte = if at < end { b' ' } else { DOS_END_OF_FILE };
                }
            }
        }
        grammar.strip_controls(&self.bytes, &mut self.table);
    }
}
