//! Gathering a query's values into batches.

use arrow_array::builder::{BinaryViewBuilder, StringViewBuilder};
use rowmill_sdk::{Batch, Column, ColumnBuilder, Result, Type, Value};

use super::ReceiverRef;

/// A batch ends at this many rows, or when its texts and bytes reach [`BATCH_BYTES`].
const BATCH_ROWS: usize = 2 * Batch::USUAL_ROWS;
const BATCH_BYTES: usize = 1 << 20;

/// Takes a query's values row by row, and sends them on in batches.
///
/// A value that its column can't hold, such as the date `infinity`, turns that column of that batch
/// into text, and text that isn't UTF-8 turns it into bytes. So nothing is lost here, and the
/// component that converts the column can reject just that row.
pub struct Collector {
    kinds: Vec<Option<Type>>,
    columns: Vec<Cells>,
    rows: usize,
    bytes: usize,
    receiver: ReceiverRef,
}

enum Cells {
    /// Nulls, until the first value decides the type.
    Undecided(usize),
    Typed(ColumnBuilder),
    Text(StringViewBuilder),
    Bytes(BinaryViewBuilder),
}

impl Collector {
    /// Expects columns of these types. One with none takes the type of its values.
    pub fn new(kinds: impl IntoIterator<Item = Option<Type>>, receiver: ReceiverRef) -> Self {
        let kinds: Vec<_> = kinds.into_iter().collect();
        Self { columns: kinds.iter().copied().map(Cells::new).collect(), kinds, rows: 0, bytes: 0, receiver }
    }

    /// Adds the current row's value for one column.
    #[inline]
    pub fn push(&mut self, column: usize, value: &Value) {
        match (&mut self.columns[column], value) {
            (_, Value::String(text)) => self.push_text(column, text.as_bytes()),
            (_, Value::Bytes(bytes)) => self.push_bytes(column, bytes),
            (Cells::Undecided(nulls), Value::Null) => *nulls += 1,
            (Cells::Text(texts), Value::Null) => texts.append_null(),
            (Cells::Bytes(bytes), Value::Null) => bytes.append_null(),
            (Cells::Undecided(nulls), _) => {
                let mut builder = ColumnBuilder::new(value.kind().unwrap_or(Type::String));
                (0..*nulls).for_each(|_| builder.push_null());
                self.columns[column] = Cells::Typed(builder);
                self.push(column, value);
            }
            (cells, _) => {
                if cells.push_typed(value).is_none() {
                    self.push_text(column, value.to_string().as_bytes());
                }
            }
        }
    }

    /// As [`Collector::push`], for text that should be UTF-8.
    #[inline]
    pub fn push_text(&mut self, column: usize, text: &[u8]) {
        match (&mut self.columns[column], std::str::from_utf8(text)) {
            (Cells::Text(texts), Ok(text)) => {
                self.bytes += text.len();
                texts.append_value(text);
            }
            (Cells::Bytes(_), _) | (_, Err(_)) => self.push_bytes(column, text),
            (cells, Ok(_)) => {
                let mut texts = StringViewBuilder::new();
                texts.extend(cells.finish().values().map(|old| (!old.is_null()).then(|| old.to_string())));
                *cells = Cells::Text(texts);
                self.push_text(column, text);
            }
        }
    }

    /// As [`Collector::push`], for bytes.
    pub fn push_bytes(&mut self, column: usize, value: &[u8]) {
        let cells = &mut self.columns[column];
        if let Cells::Bytes(bytes) = cells {
            self.bytes += value.len();
            return bytes.append_value(value);
        }
        let mut bytes = BinaryViewBuilder::new();
        bytes.extend(cells.finish().values().map(|old| (!old.is_null()).then(|| old.to_string())));
        *cells = Cells::Bytes(bytes);
        self.push_bytes(column, value);
    }

    /// Comes after each column has been given one value.
    #[inline]
    pub fn end_row(&mut self) -> Result<()> {
        self.rows += 1;
        if self.rows < BATCH_ROWS && self.bytes < BATCH_BYTES { Ok(()) } else { self.send() }
    }

    /// Comes after the last row. The receiver learns the number of columns even if there was none.
    pub fn finish(mut self) -> Result<()> {
        self.send()
    }

    fn send(&mut self) -> Result<()> {
        let columns = self.columns.iter_mut().map(Cells::finish).collect();
        self.columns = self.kinds.iter().copied().map(Cells::new).collect();
        self.bytes = 0;
        self.receiver.rows(Batch::new(std::mem::take(&mut self.rows), columns)?)
    }
}

impl Cells {
    fn new(kind: Option<Type>) -> Self {
        match kind {
            None | Some(Type::String | Type::Bytes) => Self::Undecided(0),
            Some(kind) => Self::Typed(ColumnBuilder::new(kind)),
        }
    }

    #[inline]
    fn push_typed(&mut self, value: &Value) -> Option<()> {
        let Self::Typed(builder) = self else { return None };
        builder.push(value).ok()
    }

    fn finish(&mut self) -> Column {
        let laid_out = "a builder gives its own layout";
        match self {
            Self::Undecided(nulls) => Column::nulls(Type::String, *nulls),
            Self::Typed(builder) => builder.finish(),
            Self::Text(texts) => Column::new(Type::String, texts.finish()).expect(laid_out),
            Self::Bytes(bytes) => Column::new(Type::Bytes, bytes.finish()).expect(laid_out),
        }
    }
}
