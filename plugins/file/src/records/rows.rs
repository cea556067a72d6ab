//! A morsel's records as batches of typed columns, and the bad rows among them.

use std::{borrow::Cow, collections::HashMap, fmt::Write, sync::Arc};

use rowmill_sdk::{Origin, prelude::*};
use rowmill_sdk_text::{Parser, SharedText, Span, TOTAL_HELP, starts_as_total};

use super::{Dialect, Morsel, Record, cutter::File, table::Flaw};
use crate::verbatim::Verbatim;

/// The records of a morsel that has been joined, with their text checked.
pub struct Rows<L> {
    pub file: Arc<File<L>>,
    pub records: Vec<Record>,
    pub text: SharedText,
    cells: Arc<Vec<Span>>,
    first_line: u64,
    /// The line of the file's last record, if nothing ends that record.
    unended_line: Option<u32>,
    /// The records that are not UTF-8, by where they start, with those bytes spelled as `\xE9`.
    misencoded: HashMap<u32, String>,
}

/// Where the columns of a schema are in a record.
pub struct Columns {
    pub positions: Vec<usize>,
    /// None if any number will do.
    pub count: Option<FieldCount>,
    /// What stands for a field that a short record lacks.
    pub lacking: Span,
}

/// How many fields a record may have.
#[derive(Clone, Copy)]
pub struct FieldCount {
    pub usual: usize,
    /// Any number from `least` to `most` will do too, if the fields past `least` are empty.
    pub least: usize,
    pub most: usize,
}

impl FieldCount {
    /// `count` fields, and perhaps an empty one after them.
    pub fn new(count: usize, has_spare: bool) -> Self {
        Self { usual: count, least: count, most: count + usize::from(has_spare) }
    }
}

impl Columns {
    pub fn in_order(columns: usize, count: Option<FieldCount>) -> Self {
        Self { positions: (0..columns).collect(), count, lacking: Span::ABSENT }
    }
}

/// What one pass over some records finds.
struct Outline {
    /// Where the cells of each start.
    firsts: Vec<u32>,
    /// The fewest that any has, and the most.
    fields: [usize; 2],
    has_flaw: bool,
}

impl Outline {
    fn of(records: &[Record]) -> Self {
        let (mut firsts, mut fewest, mut most, mut has_flaw) = (vec![0; records.len()], u32::MAX, 0, false);
        for (first, record) in firsts.iter_mut().zip(records) {
            *first = record.first;
            (fewest, most) = (fewest.min(record.fields), most.max(record.fields));
            has_flaw |= record.flaw.is_some();
        }
        Self { firsts, fields: [fewest as usize, most as usize], has_flaw }
    }
}

impl<L> Morsel<L> {
    /// Its rows, without blank ones or a repeated header. It counts in `out` all that it passes over.
    pub fn into_rows(self, out: &mut Out) -> Result<Rows<L>> {
        let sifted = self.sift();
        sifted.dropped.iter().for_each(|&(count, reason)| out.drop_rows(count, reason));
        sifted.check()
    }

    pub(super) fn sift(mut self) -> Self {
        let (all, grammar) = (self.table.records.len(), &self.file.grammar);
        let mut headers = 0;
        if grammar.may_pass_over(&self.bytes, &self.table.records) {
            self.table.records.retain(|record| {
                let is_header = grammar.is_header(&self.bytes, record);
                headers += usize::from(is_header);
                !is_header && !grammar.is_blank(&self.bytes, record)
            });
        }
        self.dropped.extend([
            (all - self.table.records.len() - headers, "blank lines"),
            (headers, "repeated headers"),
        ]);
        self
    }

    /// Points each record and cell that is not UTF-8 at a copy, with U+FFFD for its stray bytes.
    pub fn mend_text(&mut self) {
        if SharedText::is_valid(&self.bytes) {
            return;
        }
        self.unescape();
        self.table.escaped.clear();
        let texts = self.table.records.iter_mut().map(|record| &mut record.text);
        for span in texts.chain(&mut self.table.cells) {
            let text = self.bytes.get(span.range()).map(String::from_utf8_lossy);
            if let Some(Cow::Owned(mended)) = text {
                *span = Span::new(self.bytes.len(), self.bytes.len() + mended.len());
                self.bytes.extend(mended.into_bytes());
            }
        }
    }

    pub(super) fn check(mut self) -> Result<Rows<L>> {
        self.unescape();
        let Self { file, bytes, mut table, first_line, unended_line, .. } = self;
        let mut misencoded = HashMap::new();
        let text = SharedText::new(bytes).or_else(|mut bytes| {
            let is_invalid = |span: Span| str::from_utf8(&bytes[span.range()]).is_err();
            for record in table.records.iter_mut().filter(|record| is_invalid(record.text)) {
                // A cut may well fall inside a character.
                record.flaw = record.flaw.filter(|&flaw| flaw == Flaw::ZeroFilled).or(Some(Flaw::Encoding));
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
        let (records, cells, first_line) = (table.records, table.cells.into(), first_line.unwrap_or(1));
        Ok(Rows { file, records, text, cells, first_line, unended_line, misencoded })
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
    /// The text of a record's field, if it has that many.
    #[inline]
    pub fn field(&self, record: &Record, position: usize) -> Option<&str> {
        self.text.cell(cell(&self.cells, record, position)?)
    }

    pub fn line(&self, record: &Record) -> u64 {
        self.first_line + u64::from(record.line)
    }

    pub fn origin(&self, records: &[Record]) -> Origin {
        let name = self.file.name.clone();
        let origin = match (records.first(), records.last()) {
            (Some(first), Some(last)) if (last.line - first.line) as usize == records.len() - 1 => {
                Origin::consecutive(name, self.line(first))
            }
            _ => Origin::on_lines(name, records.iter().map(|record| self.line(record) as i64).collect()),
        };
        origin.among_several(self.file.is_one_of_several)
    }

    /// What is wrong with a record, whatever its columns are.
    pub fn flaw(&self, record: &Record) -> Option<Error> {
        Some(match record.flaw? {
            Flaw::Encoding => self.file.invalid_text.clone(),
            Flaw::UnclosedQuote => {
                error!("a quote is never closed; if quotes are plain text here, set `quote = \"\"`").with_code(BadRow::MALFORMED)
            }
            Flaw::Total => error!("the last row seems to be a total, which would be counted with the rows that it sums up")
                .help("to leave it out, set `footer = 1`; to read it as a row, set `footer = 0`"),
            Flaw::Header => error!("the row seems to be the header again, spelled in another way")
                .help("read joined exports as separate files, with a glob; if that line is a row, set `header = false` and `skip = 1`")
                .with_code(BadRow::MALFORMED),
            Flaw::ZeroFilled => BadRow::cut_short(error!("NUL bytes stand in place of the rest"))
                .help("get the whole file; if those bytes only pad its last field, set `check_end = false`"),
            Flaw::LostSeparator => error!(
                "a quote opens inside a field and closes in a later one, so a separator seems lost; if quotes are plain text here, set `quote = \"\"`"
            ).with_code(BadRow::MALFORMED),
            Flaw::TextAfterQuote => error!(
                "a field goes on after its closing quote; double a quote inside quotes, or set `escape` or `quote = \"\"`"
            ).with_code(BadRow::MALFORMED),
        })
    }

    /// Some of its records as a batch, and the bad ones among them.
    pub fn parse(
        &self,
        records: &[Record],
        parsers: &[Parser],
        columns: &Columns,
    ) -> Result<(Batch, Vec<BadRow>)> {
        let (mut bad, usual) = (Vec::new(), columns.count.map(|count| count.usual));
        let Outline { firsts, fields: [fewest, most], has_flaw } = Outline::of(records);
        if has_flaw || usual.is_some_and(|usual| [fewest, most] != [usual; 2]) {
            for (row, record) in records.iter().enumerate() {
                if record.flaw.is_some() || usual.is_some_and(|usual| record.fields as usize != usual) {
                    let error = self.flaw(record).or_else(|| self.miscount(record, columns.count?));
                    bad.extend(error.map(|error| BadRow::new(row, error)));
                }
            }
        }
        self.find_swallowed_rows(records, &mut bad);
        let (cells, last) = (&self.cells[..], columns.positions.iter().max().copied().unwrap_or(0));
        if fewest > last {
            let mut verbatim = Vec::new();
            let parsed = self.batch(records, parsers.len(), bad, |column, bad| {
                let position = columns.positions[column];
                let from_position = cells.get(position..).unwrap_or_default();
                let spans = firsts.iter().map(|&first| from_position[first as usize]);
                let (column, is_verbatim) = parsers[column].parse_verbatim(&self.text, spans, bad)?;
                verbatim.extend(is_verbatim.then(|| (column.clone(), position)));
                Ok(column)
            })?;
            let (text, cells, origin) = (self.text.clone(), self.cells.clone(), parsed.0.origin().cloned());
            Verbatim { text, cells, firsts, columns: verbatim, origin }.remember();
            return Ok(parsed);
        }
        self.batch(records, parsers.len(), bad, |column, bad| {
            let (position, lacking) = (columns.positions[column], columns.lacking);
            let spans = records.iter().map(|record| cell(cells, record, position).unwrap_or(lacking));
            parsers[column].parse_column(&self.text, spans, bad)
        })
    }

    /// Adds to `bad` each record whose lines would all be whole rows if its quotes were plain text. Files with
    /// tabs or bars mostly quote nothing, so two stray quotes are likelier than a value of that shape.
    fn find_swallowed_rows(&self, records: &[Record], bad: &mut Vec<BadRow>) {
        let Dialect { separator, marks, .. } = &self.file.grammar.usual;
        if !matches!(&**separator, "\t" | "|")
            || marks.is_lenient
            || marks.quote.is_none()
            || marks.row_end.is_some()
        {
            return;
        }
        for (row, record) in records.iter().enumerate() {
            if record.fields == 1 || records.get(row + 1).is_some_and(|next| next.line == record.line + 1) {
                continue;
            }
            let lines = self.text.cell(record.text).unwrap_or_default().split(['\r', '\n']);
            let mut widths =
                lines.filter(|line| !line.is_empty()).map(|line| line.split(&**separator).count());
            if widths.clone().count() > 1 && widths.all(|width| width == record.fields as usize) {
                let error = error!("a quote runs over lines that each have all the fields of a row")
                    .help("if quotes are plain text here, set `quote = \"\"`; if that is one value, set `check_quotes = false`");
                bad.push(BadRow::new(row, error.with_code(BadRow::MALFORMED)));
            }
        }
    }

    /// Whether `record` is the last of its file, and nothing ends it.
    pub fn is_unended(&self, record: &Record) -> bool {
        Some(record.line) == self.unended_line
    }

    /// As [`Rows::parse`], for records whose cells `cut` finds.
    pub fn parse_lines(
        &self,
        records: &[Record],
        parsers: &[Parser],
        cut: impl FnMut(Span, &mut [Span]) -> Result<()>,
    ) -> Result<(Batch, Vec<BadRow>)> {
        let lines = records.iter().map(|record| record.flaw.map_or(record.text, |_| Span::ABSENT));
        let (cells, mut bad) = Span::cut_each(lines, parsers.len(), cut);
        bad.extend(
            records.iter().enumerate().filter_map(|(row, record)| Some(BadRow::new(row, self.flaw(record)?))),
        );
        self.batch(records, parsers.len(), bad, |column, bad| {
            parsers[column].parse_column(
                &self.text,
                cells.chunks_exact(parsers.len()).map(|row| row[column]),
                bad,
            )
        })
    }

    fn batch(
        &self,
        records: &[Record],
        columns: usize,
        mut bad: Vec<BadRow>,
        mut parse: impl FnMut(usize, &mut Vec<BadRow>) -> Result<Column>,
    ) -> Result<(Batch, Vec<BadRow>)> {
        let columns = (0..columns).map(|column| parse(column, &mut bad)).collect::<Result<_>>()?;
        if let Some(last) = records.last().filter(|last| self.is_unended(last))
            && let Some(bad) = bad.iter_mut().find(|bad| bad.row == records.len() - 1)
            && (last.flaw == Some(Flaw::UnclosedQuote)
                || bad.error.code.as_deref() == Some(BadRow::TOO_FEW_FIELDS))
        {
            bad.error = BadRow::cut_short(bad.error.clone())
                .help("get the whole file; if each file ends with a line that is no row, set `footer = 1`");
        }
        for bad in bad.iter_mut().filter(|bad| bad.row + 1 == records.len()) {
            let record = &records[bad.row];
            if record.flaw.is_none() && self.text.cell(record.text).is_some_and(starts_as_total) {
                bad.error.help = Some(TOTAL_HELP.into());
            }
        }
        Ok((Batch::new(records.len(), columns)?.with_origin(self.origin(records)), bad))
    }

    fn miscount(&self, record: &Record, FieldCount { usual, least, most }: FieldCount) -> Option<Error> {
        let fields = record.fields as usize;
        let has_empty_extras = self.cells[record.cells()]
            .get(least..)
            .is_some_and(|extras| extras.iter().all(|cell| cell.is_empty()));
        let error = match has_empty_extras {
            true if fields <= most => return None,
            true => error!(
                "the row has {fields} fields, not {usual}; if it only ends with a separator, set `check_fields = false`"
            ),
            false if fields == 1 => error!("the row has 1 field, not {usual} fields").help(
                "check `separator`; for lines at the file's start or end that are no rows, set `skip` or `footer`; for stray ones, read the `reject` port",
            ),
            false => error!("the row has {fields} fields, not {usual}"),
        };
        Some(error.with_code(if fields < usual { BadRow::TOO_FEW_FIELDS } else { BadRow::TOO_MANY_FIELDS }))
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
fn cell(cells: &[Span], record: &Record, position: usize) -> Option<Span> {
    cells.get(record.first as usize + position).copied().filter(|_| position < record.fields as usize)
}
