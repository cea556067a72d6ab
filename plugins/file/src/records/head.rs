//! The start of a file, where its dialect and its header are found.

use std::{borrow::Cow, sync::Arc};

use rowmill_sdk::prelude::*;
use rowmill_sdk_files::{Encoding, TextInput};

use super::{
    Dialect, Grammar, Record,
    table::{Cursor, LONGEST_RECORD, Table},
};

/// Past this many bytes, a sample makes do with the records that it has.
const AMPLE: usize = 4 << 20;

/// The first bytes of a file, which are read as they are needed.
pub struct Head {
    pub(super) input: TextInput,
    pub(super) bytes: Vec<u8>,
    pub(super) is_last: bool,
    /// Where the rows start in `bytes`, and on which line.
    pub(super) start: usize,
    pub(super) line: u64,
    /// The rows ahead of those, and why they are passed over.
    pub(super) dropped: Vec<(usize, &'static str)>,
    /// The bytes that have been read.
    pub(super) size: u64,
    block_size: usize,
}

/// The first records of a file, as one grammar reads them.
pub struct Sample {
    pub grammar: Grammar,
    table: Table,
}

impl Head {
    /// The most records in a sample.
    pub const SAMPLE: usize = 100;

    pub(super) fn new(input: TextInput, block_size: usize) -> Result<Self> {
        let mut head = Self {
            input,
            bytes: Vec::new(),
            is_last: false,
            start: 0,
            line: 1,
            dropped: Vec::new(),
            size: 0,
            block_size,
        };
        while !head.is_last && head.bytes.len() < "sep=;\n".len() {
            head.grow()?;
        }
        Ok(head)
    }

    pub fn name(&self) -> &Arc<str> {
        self.input.name()
    }

    pub fn encoding(&self) -> Encoding {
        self.input.encoding()
    }

    pub fn is_empty(&self) -> bool {
        self.size == 0
    }

    /// The file and the line of a record in a sample.
    pub fn place(&self, record: &Record) -> String {
        format!("{}, line {}", self.name(), self.line + u64::from(record.line))
    }

    /// The text of a record in a sample, as it came.
    pub fn text(&self, record: &Record) -> &[u8] {
        &self.bytes[record.text.range()]
    }

    /// The error for a record that is not text in the file's encoding. UTF-16 shows by its zeros.
    pub fn check_text(&self, record: &Record) -> Result<()> {
        if str::from_utf8(self.text(record)).is_ok_and(|text| !text.contains('\0')) {
            return Ok(());
        }
        let (what, advice) = match self.bytes[..] {
            [b'P', b'K', 3, 4, ..] => {
                ("a workbook or a zip archive", "read it with tFileInputExcel, or end its name with `.zip`")
            }
            [0xd0, 0xcf, 0x11, 0xe0, ..] => ("a workbook", "read it with tFileInputExcel"),
            [b'P', b'A', b'R', b'1', ..] => ("Parquet", "read it with tFileInputParquet"),
            [0x1f, 0x8b, ..] => ("compressed", "end its name with `.gz`, or pipe it through `gunzip`"),
            _ => return Err(self.input.invalid_text().context(self.place(record))),
        };
        Err(error!("{}: the file is {what}, not text", self.name()).help(advice))
    }

    /// The error for a record with more fields than a flow may have columns.
    pub fn check_width(&self, record: &Record) -> Result<()> {
        if record.fields > Record::MOST_CELLS {
            return Err(error!(
                "{}: it has {} fields, and the limit is 10,000 columns",
                self.place(record),
                record.fields
            )
            .help("check `separator` and `row_separator`"));
        }
        Ok(())
    }

    fn grow(&mut self) -> Result<()> {
        self.bytes.drain(..std::mem::take(&mut self.start));
        let block = self.input.next_block(self.bytes.len().min(AMPLE * 4).max(self.block_size), 0)?;
        (self.is_last, self.size) = (block.is_last, self.size + block.len as u64);
        match self.bytes.is_empty() {
            true => self.bytes = block.read()?,
            false => self.bytes.extend(block.read()?),
        }
        Ok(())
    }

    /// The next records, as each of `grammars` reads them.
    pub fn samples(&mut self, grammars: &[Grammar], count: usize) -> Result<Vec<Sample>> {
        loop {
            let read = |grammar: &Grammar| {
                let mut table = Table::starting_at(self.start);
                while table.records.len() < count && grammar.read_one(&self.bytes, self.is_last, &mut table) {
                }
                Sample { grammar: grammar.clone(), table }
            };
            let samples: Vec<Sample> = grammars.iter().map(read).collect();
            let held = self.bytes.len() - self.start;
            let enough = if held < AMPLE { count } else { 1 };
            if self.is_last || samples.iter().all(|sample| sample.records().len() >= enough) {
                return Ok(samples);
            }
            if held > LONGEST_RECORD {
                return match samples.iter().any(|sample| !sample.records().is_empty()) {
                    true => Ok(samples),
                    false => Err(super::seam::too_long(self.name(), self.line)),
                };
            }
            self.grow()?;
        }
    }

    /// Passes over `count` records, whichever of `grammars` the file turns out to have.
    pub fn skip(&mut self, grammars: &[Grammar], mut count: usize) -> Result<()> {
        while count > 0 {
            let samples = self.samples(grammars, count.min(Self::SAMPLE))?;
            // A wrong separator hides quotes, and so ends a record too early.
            let furthest = samples.iter().max_by_key(|sample| sample.table.end.at);
            let Some(sample) = furthest.filter(|sample| !sample.records().is_empty()) else { break };
            count -= sample.records().len();
            self.pass(sample.table.end);
            self.dropped.push((sample.records().len(), "skipped lines"));
        }
        Ok(())
    }

    /// As [`Head::skip`], for a file that can have only one grammar.
    pub fn after_skip(&mut self, grammar: Grammar, count: usize) -> Result<Grammar> {
        self.skip(std::slice::from_ref(&grammar), count)?;
        Ok(grammar)
    }

    /// Whether the first line is the `sep=;` that tells a spreadsheet the separator.
    pub fn has_separator_hint(&self) -> bool {
        matches!(self.bytes[..], [b's', b'e', b'p', b'=', _, b'\r' | b'\n', ..])
    }

    /// Whether most rows of a sample have one empty field more than `width` says that they should.
    pub fn has_spare_field(&self, sample: &Sample, width: impl Fn(&Record) -> Option<usize>) -> bool {
        let has_spare = |record: &Record| {
            width(record).is_some_and(|width| record.fields as usize == width + 1)
                && sample.table.cells_of(record).last().is_some_and(|cell| cell.is_empty())
        };
        2 * self.filled(sample).filter(|(_, record)| has_spare(record)).count() > self.filled(sample).count()
    }

    /// The number of fields that every row of a sample has, if they are alike, as a spreadsheet pads them.
    pub fn common_width(&self, sample: &Sample) -> Option<usize> {
        let mut widths = self.filled(sample).map(|(_, record)| record.fields as usize);
        widths.next().filter(|&first| widths.all(|width| width == first))
    }

    /// Has the rows start after the record at `position` in `sample`.
    pub fn pass_header(&mut self, sample: &Sample, position: usize) {
        self.pass(sample.records().get(position + 1).map_or(sample.table.end, Record::start));
        self.dropped.push((position, "lines above the header"));
    }

    fn pass(&mut self, to: Cursor) {
        (self.start, self.line) = (to.at, self.line + u64::from(to.line));
    }

    /// The fields of a record in a sample.
    pub fn fields<'a>(
        &'a self,
        sample: &'a Sample,
        record: &Record,
    ) -> impl Iterator<Item = Cow<'a, str>> + use<'a> {
        record.cells().map(|cell| match sample.grammar.usual.text_of(&self.bytes, &sample.table, cell) {
            Cow::Borrowed(text) => String::from_utf8_lossy(text),
            Cow::Owned(text) => String::from_utf8_lossy(&text).into_owned().into(),
        })
    }

    /// The records of a sample that are not blank, with their positions.
    pub fn filled<'a>(&'a self, sample: &'a Sample) -> impl Iterator<Item = (usize, &'a Record)> {
        let records = sample.records().iter().enumerate();
        records.filter(|(_, record)| !sample.grammar.is_blank(&self.bytes, record))
    }

    /// The one of `samples` that scores highest, unless all score nothing. A tie is an error.
    pub fn best<'a>(
        &self,
        samples: &'a [Sample],
        score: impl Fn(&Sample) -> usize,
    ) -> Result<Option<&'a Sample>> {
        let scores: Vec<usize> = samples.iter().map(score).collect();
        let top = scores.iter().copied().max().filter(|&top| top > 0);
        let mut best =
            samples.iter().zip(scores).filter(|(_, score)| Some(*score) == top).map(|(sample, _)| sample);
        match (best.next(), best.next()) {
            (Some(one), Some(other)) => Err(self.ambiguous(one, other)),
            (best, _) => Ok(best),
        }
    }

    pub fn ambiguous(&self, one: &Sample, other: &Sample) -> Error {
        let (one, other) = (&one.dialect().separator, &other.dialect().separator);
        error!("{}: both {one:?} and {other:?} fit as the separator", self.name()).help("set `separator`")
    }
}

impl Sample {
    pub fn records(&self) -> &[Record] {
        &self.table.records
    }

    pub fn dialect(&self) -> &Dialect {
        &self.grammar.usual
    }
}
