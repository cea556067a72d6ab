//! Cutting rows into row groups.
//!
//! Batches end where `--memory` has them end. So every cut here depends on the rows alone, and the file has
//! the same bytes with any budget.

use rowmill_sdk::{arrow_array::cast::AsArray, prelude::*};

/// A row group ends with the row that brings it to this many, or to [`group_bytes`].
pub const GROUP_ROWS: usize = 100_000;
/// Smaller batches are joined as they come, since each takes memory of its own.
const CHUNK_ROWS: usize = 256;

/// The most bytes in a row group. The footer describes each column of each group, and stays in memory, so
/// a wide file needs larger groups.
pub fn group_bytes(columns: usize) -> usize {
    (columns * (128 << 10)).clamp(8 << 20, 128 << 20)
}

/// Rows that share no buffer with anything else, so holding them costs only their own bytes.
pub struct Compact {
    rows: Batch,
    /// For each row, the bytes of it and of all before it.
    ends: Vec<usize>,
}

impl Compact {
    pub fn new(rows: &Batch) -> Result<Self> {
        let mut ends = vec![0; rows.len()];
        let mut fixed = 0;
        let mut columns = Vec::new();
        for column in rows.columns() {
            let array = column.array();
            let (views, column) = match (array.as_string_view_opt(), array.as_binary_view_opt()) {
                (Some(texts), _) => (&texts.views()[..], Column::new(column.kind(), texts.gc())?),
                (_, Some(bytes)) => (&bytes.views()[..], Column::new(column.kind(), bytes.gc())?),
                _ => (&[][..], column.clone()),
            };
            fixed += array.data_type().primitive_width().unwrap_or(size_of::<u128>());
            // A view starts with its length, which for a null may be any.
            match column.validity().filter(|_| !views.is_empty()) {
                Some(valid) => valid.valid_indices().for_each(|row| ends[row] += views[row] as u32 as usize),
                None => ends.iter_mut().zip(views).for_each(|(end, &view)| *end += view as u32 as usize),
            }
            columns.push(column);
        }
        let mut total = 0;
        for end in &mut ends {
            total += fixed + *end;
            *end = total;
        }
        Ok(Self { rows: Batch::new(rows.len(), columns)?, ends })
    }

    fn bytes_before(&self, row: usize) -> usize {
        row.checked_sub(1).map_or(0, |last| self.ends[last])
    }
}

#[derive(Default)]
pub struct Group {
    pub number: usize,
    chunks: Vec<Batch>,
    /// The rows of the next chunk so far.
    pieces: Vec<Batch>,
    rows: usize,
    rows_in_chunks: usize,
    bytes: usize,
}

impl Group {
    /// Takes `new` rows, and gives the groups that they have filled.
    pub fn add(&mut self, new: &Compact) -> Result<Vec<Self>> {
        let mut full = Vec::new();
        let most_bytes = group_bytes(new.rows.columns().len());
        let mut start = 0;
        while start < new.rows.len() {
            let before = new.bytes_before(start);
            let fitting = new.ends[start..].partition_point(|end| self.bytes + end - before < most_bytes);
            let count = (new.rows.len() - start).min(fitting + 1).min(GROUP_ROWS - self.rows);
            self.pieces.push(new.rows.slice(start, count));
            start += count;
            self.rows += count;
            self.bytes += new.bytes_before(start) - before;
            if self.rows == GROUP_ROWS || self.bytes >= most_bytes {
                full.extend(self.take()?);
            } else if self.rows >= self.rows_in_chunks + CHUNK_ROWS {
                self.end_chunk()?;
            }
        }
        Ok(full)
    }

    fn end_chunk(&mut self) -> Result<()> {
        let chunk = match self.pieces.len() {
            0 | 1 => self.pieces.pop(),
            _ => Some(Batch::concat(&std::mem::take(&mut self.pieces))?),
        };
        self.chunks.extend(chunk);
        self.rows_in_chunks = self.rows;
        Ok(())
    }

    /// The chunks of each column, which can then be freed one by one as they are encoded.
    pub fn into_columns(self) -> Vec<Vec<Column>> {
        let count = self.chunks.first().map_or(0, |chunk| chunk.columns().len());
        (0..count)
            .map(|position| self.chunks.iter().map(|chunk| chunk.column(position).clone()).collect())
            .collect()
    }

    /// Ends the group and gives it, unless it is empty. This becomes the next one.
    pub fn take(&mut self) -> Result<Option<Self>> {
        self.end_chunk()?;
        let next = Self { number: self.number + 1, ..Self::default() };
        Ok((self.rows > 0).then(|| std::mem::replace(self, next)))
    }
}
