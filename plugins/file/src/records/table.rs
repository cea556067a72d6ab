//! Where the records and cells of some text are.

use rowmill_sdk_text::Span;

/// The longest record, in bytes.
pub const LONGEST_RECORD: usize = rowmill_sdk_files::MAX_RECORD_BYTES;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Record {
    /// Its text, without what ends it.
    pub text: Span,
    /// Where its cells start among the table's.
    pub first: u32,
    /// How many fields it has.
    pub fields: u32,
    /// The lines between the start of the table and its own start.
    pub line: u32,
    pub flaw: Option<Flaw>,
}

/// What makes a record a bad row, whatever its columns are.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Flaw {
    UnclosedQuote,
    TextAfterQuote,
    LostSeparator,
    Encoding,
    Total,
    /// It has the names of the header, in another case or with other quotes.
    Header,
    /// NUL bytes follow it up to the end of the file, in place of a line ending.
    ZeroFilled,
}

/// A place between records.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Cursor {
    pub at: usize,
    /// The lines ahead of it.
    pub line: u32,
}

#[derive(Debug, Default)]
pub struct Table {
    pub records: Vec<Record>,
    /// The text of each field, inside its quotes. Some may belong to no record.
    pub cells: Vec<Span>,
    /// The cells that hold a doubled quote or an escape.
    pub escaped: Vec<u32>,
    /// Where the next record starts.
    pub end: Cursor,
}

impl Table {
    pub fn starting_at(at: usize) -> Self {
        Self { end: Cursor { at, line: 0 }, ..Self::default() }
    }

    /// One whose records are guesses. It has a stand-in for the one line that usually straddles the cut, so that
    /// the seam, which works in order, need not move or renumber the others.
    pub fn guessed_from(at: usize) -> Self {
        Self { records: vec![Record::NONE], end: Cursor { at, line: 1 }, ..Self::default() }
    }

    /// The cells of a record. Those past the most that a schema may have can be missing.
    pub fn cells_of(&self, record: &Record) -> &[Span] {
        &self.cells[record.cells()]
    }
}

impl Record {
    /// Holds the place of one that is yet to be read.
    pub const NONE: Self = Self { text: Span { start: 0, end: 0 }, first: 0, fields: 0, line: 0, flaw: None };

    /// The most cells that are kept of one record, so that a file of separators can't fill memory.
    pub const MOST_CELLS: u32 = rowmill_sdk::Schema::MAX_COLUMNS as u32;

    pub fn cells(&self) -> std::ops::Range<usize> {
        self.first as usize..(self.first + self.fields.min(Self::MOST_CELLS)) as usize
    }

    pub fn start(&self) -> Cursor {
        Cursor { at: self.text.start as usize, line: self.line }
    }
}
