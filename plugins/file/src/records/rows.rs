//! A morsel's records as batches of typed columns, and the bad rows among them.

use std::{collections::HashMap, fmt::Write, sync::Arc};

use rowmill_sdk::{
    Origin,
    prelude::*,
    text::{Parser, SharedText, Span},
};

use super::{Morsel, Record, cutter::File, table::Flaw};

/// The records of a morsel that has been joined, with their text checked.
pub struct Rows<L> {
    pub file: Arc<File<L>>,
    pub records: Vec<Record>,
    text: SharedText,
    cells: Vec<Span>,
    first_line: u64,
    /// The records that are not UTF-8, by where they start, with those bytes spelled as `\xE9`.
    misencoded: HashMap<u32, String>,
}

/// Where the columns of a schema are in a record.
#[derive(Clone)]
pub struct Columns {
    pub positions: Vec<usize>,
    /// How many fields a record has, or none if any number will do.
    pub fields: Option<std::ops::RangeInclusive<usize>>,
}

impl Columns {
    pub fn in_order(count: usize, check_fields: bool) -> Self {
        Self { positions: (0..count).collect(), fields: check_fields.then_some(count..=count) }
    }
}

impl<L> Morsel<L> {
    /// Its rows, without those that are blank in a file of `width` columns. It counts those in `out`.
    pub fn into_rows(mut self, width: usize, out: &mut Out) -> Result<Rows<L>> {
        let (all, dialect) = (self.table.records.len(), &self.file.grammar.usual);
        self.table.records.retain(|record| !dialect.is_blank(&self.bytes, record, width));
        self.dropped.push((all - self.table.records.len(), "blank lines"));
        self.dropped.iter().for_each(|&(count, reason)| out.drop_rows(count, reason));
        self.check()
    }

    pub(super) fn check(mut self) -> Result<Rows<L>> {
        self.unescape();
        let Self { file, bytes, mut table, first_line, .. } = self;
        let mut misencoded = HashMap::new();
        let text = SharedText::new(bytes).or_else(|mut bytes| {
            let is_invalid = |span: Span| str::from_utf8(&bytes[span.range()]).is_err();
            for record in table.records.iter_mut().filter(|record| is_invalid(record.text)) {
                record.flaw = Some(Flaw::Encoding);
                misencoded.insert(record.text.start, spelled(&bytes[record.text.range()]));
                let cells = table.cells[record.cells()].iter_mut();
                cells.filter(|cell| is_invalid(**cell)).for_each(|cell| *cell = Span::ABSENT);
            }
            let mut rest = &mut bytes[..];
            while let Err(problem) = str::from_utf8(rest) {
                rest = &mut rest[problem.valid_up_to()..];
                rest[0] = b'?';
            }
            SharedText::new(bytes).map_err(|_| error!("{}: its footer is too large to keep back", file.name))
        })?;
        let (records, cells, first_line) = (table.records, table.cells, first_line.unwrap_or(1));
        Ok(Rows { file, records, text, cells, first_line, misencoded })
    }

    /// Points each escaped cell at a plain copy, since a bad row must keep its text as it came.
    fn unescape(&mut self) {
        let (cells, escaped) = (&mut self.table.cells, &self.table.escaped);
        let mut plain = Vec::with_capacity(escaped.iter().map(|&cell| cells[cell as usize].len()).sum());
        for &cell in escaped {
            let (cell, start) = (&mut cells[cell as usize], self.bytes.len() + plain.len());
            self.file.grammar.usual.unescape(&self.bytes[cell.range()], &mut plain);
            *cell = Span::new(start, self.bytes.len() + plain.len());
        }
        self.bytes.reserve_exact(plain.len() + SharedText::PADDING);
        self.bytes.extend(plain);
    }
}

fn spelled(bytes: &[u8]) -> String {
    let mut text = String::new();
    for chunk in bytes.utf8_chunks() {
        text.push_str(chunk.valid());
        for byte in chunk.invalid() {
            let _ = write!(text, "\\x{byte:02X}");
        }
    }
    text
}

impl<L> Rows<L> {
    /// The most cells in a batch. Short rows under a wide schema would otherwise fill memory.
    pub const MOST_CELLS: usize = 1 << 20;

    /// The text of a record's field, if it has that many.
    #[inline]
    pub fn field(&self, record: &Record, position: usize) -> Option<&str> {
        self.text.cell(cell(&self.cells, record, position))
    }

    pub fn line(&self, record: &Record) -> u64 {
        self.first_line + u64::from(record.line)
    }

    pub fn origin(&self, records: &[Record]) -> Origin {
        let name = self.file.name.clone();
        match (records.first(), records.last()) {
            (Some(first), Some(last)) if (last.line - first.line) as usize == records.len() - 1 => {
                Origin::consecutive(name, self.line(first))
            }
            _ => Origin::on_lines(name, records.iter().map(|record| self.line(record) as i64).collect()),
        }
    }

    /// What is wrong with a record, whatever its columns are.
    pub fn flaw(&self, record: &Record) -> Option<Error> {
        Some(match record.flaw? {
            Flaw::Encoding => self.file.invalid_text.clone(),
            Flaw::UnclosedQuote => {
                error!("a quote is never closed; if quotes are plain text here, set `quote = \"\"`")
            }
            Flaw::TextAfterQuote => error!(
                "a field goes on after its closing quote; double a quote inside quotes, or set `escape` or `quote = \"\"`"
            ),
        })
    }

    /// Some of its records as a batch, and the bad ones among them.
    pub fn parse(
        &self,
        records: &[Record],
        parsers: &[Parser],
        columns: &Columns,
    ) -> Result<(Batch, Vec<BadRow>)> {
        let mut bad = Vec::new();
        let fields = columns.fields.clone().unwrap_or(0..=usize::MAX);
        for (row, record) in records.iter().enumerate() {
            if record.flaw.is_some() || !fields.contains(&(record.fields as usize)) {
                let count = || match record.fields {
                    1 => error!("the row has 1 field, but should have {} fields", fields.end()),
                    count => error!("the row has {count} fields, but should have {}", fields.end()),
                };
                bad.push(BadRow::new(row, self.flaw(record).unwrap_or_else(count)));
            }
        }
        let cells = &self.cells[..];
        let parse = |(parser, &position): (&Parser, &usize)| {
            parser.parse_column(
                &self.text,
                records.iter().map(move |record| cell(cells, record, position)),
                &mut bad,
            )
        };
        let columns = parsers.iter().zip(&columns.positions).map(parse).collect::<Result<_>>()?;
        Ok((Batch::new(records.len(), columns)?.with_origin(self.origin(records)), bad))
    }

    /// Gives each bad row among `records` its text as it came.
    pub fn quote_records(&self, records: &[Record], bad: &mut Vec<BadRow>) {
        bad.sort_by_key(|bad| bad.row);
        bad.dedup_by_key(|bad| bad.row);
        for bad in bad {
            let text = records[bad.row].text;
            let spelled = self.misencoded.get(&text.start).map(String::as_str);
            bad.record = spelled.or(self.text.cell(text)).map(String::from);
        }
    }
}

#[inline(always)]
fn cell(cells: &[Span], record: &Record, position: usize) -> Span {
    match cells.get(record.first as usize + position) {
        Some(&cell) if position < record.fields as usize => cell,
        _ => Span::ABSENT,
    }
}
