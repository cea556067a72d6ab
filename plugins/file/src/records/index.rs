//! The fast reading of records: one pass of 64-byte masks that finds the end of every field.
//!
//! It stops ahead of any record that it doesn't vouch for, such as one with a stray quote.

use rowmill_sdk_text::{
    Span,
    lanes::{Lanes, Vectorized, Width},
};

use super::{
    Dialect,
    dialect::Marks,
    table::{Cursor, Record, Table},
};

/// The bytes that are indexed in one go, which keeps the lists below in the nearest cache.
const USUAL_WINDOW: usize = 8 << 10;
/// A window's last row is cut off and indexed again, so long rows get as much as 16 bits can count.
const WIDEST_WINDOW: usize = 60 << 10;
const FEW_ROWS: usize = 16;

pub struct Index {
    pub(super) width: Width,
    /// The first byte of the separator, and its others.
    separator: (u8, Vec<u8>),
    window: usize,
    quote: Option<u8>,
    escape: Option<u8>,
    /// Zero, and then the place after the first byte of each separator and line break outside quotes.
    ends: Vec<u16>,
    /// For each row, its end's position among `ends`, and the line breaks ahead of that.
    rows: Vec<[u16; 2]>,
    /// How many rows a block is expected to end, going by the window before.
    rows_per_block: usize,
}

/// What a pass over a window has found.
#[derive(Default)]
struct Found {
    ends: usize,
    rows: usize,
    has_quotes: bool,
    has_returns: bool,
    /// The first byte that only the plain reading can explain.
    doubt: Option<usize>,
}

/// What a pass has to look for besides line breaks and the separator's first byte.
struct ScanMarks {
    /// Whether the separator has more bytes.
    is_long: bool,
    quote: Option<u8>,
    escape: Option<u8>,
}

impl Index {
    /// The index for a dialect whose rows end at line breaks.
    pub fn new(dialect: &Dialect) -> Option<Self> {
        let Marks { quote, escape, ref row_end, is_spaced, .. } = dialect.marks;
        let (&first, others) = dialect.separator.as_bytes().split_first().unwrap_or((&b'\n', &[]));
        if is_spaced
            || row_end.is_some()
            || others.len() >= 64
            || quote.is_some_and(|quote| others.contains(&quote))
        {
            return None;
        }
        Some(Self {
            width: Width::widest(),
            separator: (first, others.into()),
            window: USUAL_WINDOW,
            quote,
            escape,
            ends: Vec::new(),
            rows: Vec::new(),
            rows_per_block: 1,
        })
    }

    /// Adds some records from the table's end on, and says whether it could add more.
    pub fn advance(&mut self, bytes: &[u8], table: &mut Table) -> bool {
        self.width.run(Advance { index: self, bytes, table })
    }

    /// `marks` are the index's own. A caller that spells them out gets a loop without the work for those it lacks.
    #[inline(always)]
    fn scan(
        &mut self,
        lanes: impl Lanes,
        ScanMarks { is_long, quote, escape }: ScanMarks,
        window: &[u8],
        blocks: &[[u8; 64]],
        table: &mut Table,
    ) -> Found {
        let (separator, others) = (self.separator.0, &self.separator.1[..]);
        self.ends.resize(self.ends.len().max(blocks.len() * 64 + 65), 0);
        self.rows.resize(self.ends.len(), [0; 2]);
        let (ends, rows) = (&mut self.ends[1..], &mut self.rows[..]);
        let (mut found, mut lines, expected) = (Found::default(), 0, self.rows_per_block);
        // What the last byte of the block before was. The window starts where a field does.
        let [mut was_inside, mut was_closing, mut was_return, mut was_end] = [false, false, false, true];
        // The later bytes of long separators, in this block and the next.
        let mut covered = 0;
        for (number, block) in blocks.iter().enumerate() {
            let after = |bits: u64, before: bool| bits << 1 | u64::from(before);
            let last = |bits: u64| (bits as i64) < 0;
            let (returns, feeds) = (lanes.find(block, [b'\r']), lanes.find(block, [b'\n']));
            let breaks = returns | feeds & !after(returns, was_return);
            let quotes = if let Some(quote) = quote { lanes.find(block, [quote]) } else { 0 };
            let mut doubts = if let Some(escape) = escape { lanes.find(block, [escape]) } else { 0 };
            let mut separators = lanes.find(block, [separator]);
            if is_long {
                (separators, covered) =
                    long_separators(lanes, &window[number * 64..], others, separators, covered >> 64);
            }
            let mut field_ends = separators | returns | feeds;

            if (quotes != 0) | was_inside | was_closing {
                let inside = lanes.odd_spans(quotes) ^ u64::from(was_inside).wrapping_neg();
                let (opening, closing) = (quotes & inside, quotes & !inside);
                let after_closing = after(closing, was_closing);
                field_ends &= !inside;
                doubts |= opening & !after(field_ends | covered as u64 | closing, was_end | was_closing);
                doubts |= after_closing & !(field_ends | opening);
                let mut doubled = opening & after_closing;
                while doubled != 0 {
                    let cell = (table.cells.len() + found.ends + below(field_ends, doubled)) as u32;
                    if table.escaped.last() != Some(&cell) {
                        table.escaped.push(cell);
                    }
                    doubled &= doubled - 1;
                }
                (was_inside, was_closing, found.has_quotes) = (last(inside), last(closing), true);
            }

            let mut row_ends = breaks & field_ends;
            // Rows are written even if there are none, which saves a branch that can't be predicted.
            for _ in 0..expected.max(row_ends.count_ones() as usize) {
                let end = found.ends + below(field_ends, row_ends) + 1;
                rows[found.rows] = [end as u16, (lines + below(breaks, row_ends)) as u16];
                found.rows += usize::from(row_ends != 0);
                row_ends &= row_ends.wrapping_sub(1);
            }
            if let Some(places) = ends[found.ends..].first_chunk_mut() {
                lanes.list(field_ends, (number * 64 + 1) as u16, places);
            }
            found.has_returns |= returns != 0;
            found.ends += field_ends.count_ones() as usize;
            lines += breaks.count_ones() as usize;
            (was_return, was_end) = (last(returns), last(field_ends | covered as u64));
            if doubts != 0 {
                found.doubt = Some(number * 64 + doubts.trailing_zeros() as usize);
                break;
            }
        }
        found
    }

    /// Adds the rows that were found to the table, and gives how many of `ends` they use.
    #[inline(always)]
    fn add_records(&self, window: &[u8], found: &Found, table: &mut Table) -> usize {
        let (base, cells) = (table.end, table.cells.len());
        let rows = &self.rows[..found.rows];
        let sure = found.doubt.unwrap_or(self.window);
        let rows =
            &rows[..rows.partition_point(|&[end, _]| usize::from(self.ends[usize::from(end)]) <= sure)];
        let (mut used, mut at, mut line) = (0, 0, 0);
        let (ends, has_returns) = (&self.ends[..], found.has_returns);
        let first_record = table.records.len();
        table.records.resize(first_record + rows.len(), Record::NONE);
        for (record, &[end, breaks]) in table.records[first_record..].iter_mut().zip(rows) {
            let (end, after) = (usize::from(end), usize::from(ends[usize::from(end)]));
            *record = Record {
                text: Span::new(base.at + at, base.at + after - 1),
                first: (cells + used) as u32,
                fields: (end - used) as u32,
                line: base.line + line,
                flaw: None,
            };
            // Between a carriage return and its line feed is a cell that no record has.
            let feed = usize::from(has_returns && window[after - 1..=after] == *b"\r\n");
            (used, at, line) = (end + feed, after + feed, u32::from(breaks) + 1);
        }
        table.end = Cursor { at: base.at + at, line: base.line + line };
        used.min(found.ends)
    }
}

/// Of the `firsts` in the block that `text` starts with, those that start a separator, and the bytes that
/// their `others` cover. Separators of the block before cover `carried`.
#[inline(always)]
fn long_separators(lanes: impl Lanes, text: &[u8], others: &[u8], firsts: u64, carried: u128) -> (u64, u128) {
    let mut starts = firsts & !(carried as u64);
    for (distance, &byte) in (1..).zip(others) {
        starts &= text[distance..].first_chunk().map_or(0, |block| lanes.find(block, [byte]));
    }
    loop {
        let covered =
            (1..=others.len()).fold(carried, |bits, distance| bits | u128::from(starts) << distance);
        // In `|||`, the separator `||` is found twice, and the earlier one counts.
        match starts & covered as u64 {
            0 => return (starts, covered),
            overlapped => starts ^= 1 << overlapped.trailing_zeros(),
        }
    }
}

/// How many of `bits` are below the lowest of `marks`.
#[inline(always)]
fn below(bits: u64, marks: u64) -> usize {
    (bits & !marks & marks.wrapping_sub(1)).count_ones() as usize
}

struct Advance<'a> {
    index: &'a mut Index,
    bytes: &'a [u8],
    table: &'a mut Table,
}

impl Vectorized for Advance<'_> {
    type Output = bool;

    #[inline(always)]
    fn run(self, lanes: impl Lanes) -> bool {
        let Self { index, bytes, table } = self;
        let (base, window) = (table.end.at as u32, &bytes[table.end.at..]);
        // The last bytes are left, to look at after a carriage return or the start of a separator.
        let (separator, others) = (index.separator.0, index.separator.1.len());
        let blocks = window[..window.len().saturating_sub(1 + others).min(index.window)].as_chunks().0;
        let found = match (ScanMarks { is_long: others > 0, quote: index.quote, escape: index.escape }) {
            ScanMarks { is_long: false, quote: Some(b'"'), escape: None } => index.scan(
                lanes,
                ScanMarks { is_long: false, quote: Some(b'"'), escape: None },
                window,
                blocks,
                table,
            ),
            marks => index.scan(lanes, marks, window, blocks, table),
        };
        index.rows_per_block = 1 + found.rows / blocks.len().max(1);
        let used = index.add_records(window, &found, table);

        let first_cell = table.cells.len();
        table.cells.resize(first_cell + used, Span::default());
        let cells = &mut table.cells[first_cell..];
        for ((cell, &start), &after) in cells.iter_mut().zip(&index.ends).zip(&index.ends[1..]) {
            *cell = Span { start: base + u32::from(start), end: base + u32::from(after) - 1 };
        }
        if others > 0 {
            for cell in cells.iter_mut().filter(|cell| cell.start > base) {
                cell.start += others as u32 * u32::from(bytes[cell.start as usize - 1] == separator);
            }
        }
        if let Some(quote) = index.quote.filter(|_| found.has_quotes) {
            for cell in cells {
                let quotes = u32::from(bytes.get(cell.start as usize) == Some(&quote));
                *cell = Span { start: cell.start + quotes, end: cell.end - quotes };
            }
        }
        if found.rows < FEW_ROWS && found.doubt.is_none() {
            index.window = WIDEST_WINDOW;
        }
        while table.escaped.pop_if(|cell| *cell as usize >= table.cells.len()).is_some() {}
        used > 0 && found.doubt.is_none()
    }
}
