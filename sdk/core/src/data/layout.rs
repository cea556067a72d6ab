//! A batch as bytes, for the same build of Rowmill to read back.
//!
//! Each column has a bit for each row that holds a value, then its values: bits, numbers, or lengths
//! followed by the texts. Only the rows' own texts are written, whatever buffers they point into.

use std::sync::Arc;

use arrow_array::{
    BinaryViewArray, BooleanArray, LargeBinaryArray, LargeStringArray, StringViewArray, cast::AsArray,
};
use arrow_buffer::{BooleanBuffer, Buffer, NullBuffer, OffsetBuffer, ToByteSlice};
use serde::{Deserialize, Serialize};

use super::{Batch, Column, Origin, Type};
use crate::Result;

/// Each part starts at a multiple of this, so that its numbers can be used where they are.
const ALIGNMENT: usize = align_of::<i128>();

/// What is needed to read a batch back from its bytes. Both may change between builds, so store neither.
#[derive(Serialize, Deserialize)]
#[doc(hidden)]
pub struct BatchLayout {
    rows: usize,
    /// Each column's type, and whether it has nulls.
    columns: Box<[(Type, bool)]>,
    /// Where the rows were read, with the first one's line unless the bytes end with each one's.
    origin: Option<(Arc<str>, Option<u64>)>,
    #[serde(default)]
    is_one_of_several: bool,
    /// Whether the last column is the serial numbers.
    has_serials: bool,
}

impl BatchLayout {
    /// The bytes of `rows`, with their layout.
    pub fn encode(rows: &Batch) -> (Self, Vec<u8>) {
        let (mut writer, columns) = (Writer(Vec::new()), || rows.columns().iter().chain(rows.serials()));
        columns().for_each(|column| writer.column(column));
        let origin = rows.origin().map(|origin| {
            let lines: Vec<u64> = (0..rows.len()).map(|row| origin.line(row)).collect();
            let first = lines.first().copied().filter(|_| lines.is_sorted_by(|line, next| line + 1 == *next));
            if first.is_none() {
                writer.part(lines.to_byte_slice());
            }
            (origin.source().into(), first)
        });
        let columns = columns().map(|column| (column.kind(), column.validity().is_some())).collect();
        let is_one_of_several = rows.origin().is_some_and(Origin::is_one_of_several);
        (
            Self {
                rows: rows.len(),
                columns,
                origin,
                is_one_of_several,
                has_serials: rows.serials().is_some(),
            },
            writer.0,
        )
    }

    /// The rows again. `bytes` must be aligned as Arrow's own buffers are.
    pub fn decode(&self, bytes: Buffer) -> Result<Batch> {
        let mut reader = Reader { bytes, at: 0, rows: self.rows };
        let columns = self.columns.iter().map(|&(kind, has_nulls)| reader.column(kind, has_nulls));
        let mut columns: Vec<_> = columns.collect::<Result<_>>()?;
        let serials = columns.pop_if(|_| self.has_serials);
        let rows = Batch::new(self.rows, columns)?.with_serials(serials)?;
        let origin = self.origin.clone().map(|(source, first)| match first {
            Some(first) => Origin::consecutive(source, first),
            None => Origin::on_lines(source, reader.part(self.rows * size_of::<u64>()).typed_data().to_vec()),
        });
        Ok(rows.with_origin(origin.map(|origin| origin.among_several(self.is_one_of_several))))
    }
}

struct Writer(Vec<u8>);

impl Writer {
    fn part(&mut self, bytes: &[u8]) {
        self.0.resize(self.0.len().next_multiple_of(ALIGNMENT), 0);
        self.0.extend_from_slice(bytes);
    }

    fn bits(&mut self, bits: &BooleanBuffer) {
        self.part(&bits.sliced()[..bits.len().div_ceil(8)]);
    }

    fn column(&mut self, column: &Column) {
        if let Some(valid) = column.validity() {
            self.bits(valid.inner());
        }
        match (column.kind(), column.kind().arrow().primitive_width()) {
            (_, Some(width)) => {
                let data = column.array().to_data();
                self.part(&data.buffers()[0][data.offset() * width..][..data.len() * width]);
            }
            (Type::Boolean, _) => self.bits(column.booleans().values()),
            (Type::Bytes, _) => self.texts(column.array().as_binary_view()),
            _ => self.texts(&column.texts().clone().to_binary_view()),
        }
    }

    fn texts(&mut self, texts: &BinaryViewArray) {
        let lengths: Vec<u32> = texts.lengths().collect();
        self.part(lengths.to_byte_slice());
        self.part(&[]);
        self.0.reserve(lengths.iter().map(|&length| length as usize).sum());
        texts.bytes_iter().for_each(|text| self.0.extend_from_slice(text));
    }
}

struct Reader {
    bytes: Buffer,
    at: usize,
    rows: usize,
}

impl Reader {
    fn part(&mut self, size: usize) -> Buffer {
        let start = self.at.next_multiple_of(ALIGNMENT);
        self.at = start + size;
        self.bytes.slice_with_length(start, size)
    }

    fn bits(&mut self) -> BooleanBuffer {
        BooleanBuffer::new(self.part(self.rows.div_ceil(8)), 0, self.rows)
    }

    fn column(&mut self, kind: Type, has_nulls: bool) -> Result<Column> {
        let nulls = has_nulls.then(|| NullBuffer::new(self.bits()));
        match (kind, kind.arrow().primitive_width()) {
            (_, Some(width)) => {
                let empty = Column::nulls(kind, 0).array().to_data().into_builder();
                let data = empty.len(self.rows).buffers(vec![self.part(self.rows * width)]).nulls(nulls);
                Ok(Column::from_data(kind, data.build()?))
            }
            (Type::Boolean, _) => Column::new(kind, BooleanArray::new(self.bits(), nulls)),
            (Type::Bytes, _) => Column::new(kind, BinaryViewArray::from(&self.texts(nulls)?)),
            _ => Column::new(
                kind,
                StringViewArray::from(&LargeStringArray::try_from_binary(self.texts(nulls)?)?),
            ),
        }
    }

    fn texts(&mut self, nulls: Option<NullBuffer>) -> Result<LargeBinaryArray> {
        let lengths = self.part(self.rows * size_of::<u32>());
        let ends =
            OffsetBuffer::from_lengths(lengths.typed_data::<u32>().iter().map(|&length| length as usize));
        let texts = self.part(ends[self.rows] as usize);
        Ok(LargeBinaryArray::try_new(ends, texts, nulls)?)
    }
}
