//! Opening an xls workbook. Its parser holds each sheet as a full rectangle, which one far cell makes
//! half a gigabyte. Such a workbook is parsed with its empty rows and columns taken out.

use std::{
    collections::BTreeSet,
    io::{Cursor, Read, Seek, Write},
    sync::Arc,
};

use calamine::{Xls, XlsError, XlsOptions};
use cfb::CompoundFile;
use rowmill_sdk::prelude::*;

/// The records of one value, which start with its row and its column: Formula, RString, LabelSst,
/// Number, Label, BoolErr and RK.
const SINGLE_CELLS: [u16; 7] = [0x0006, 0x00D6, 0x00FD, 0x0203, 0x0204, 0x0205, 0x027E];
/// MulRk, which starts likewise, and ends with its last column.
const SEVERAL_CELLS: u16 = 0x00BD;
/// Rectangles of this many cells are small enough, however empty they are.
const FEW_CELLS: usize = 1 << 20;

pub type Book = Xls<Cursor<Arc<[u8]>>>;

/// The true number of each row and column that the parser was given. Empty if they are the true ones.
#[derive(Default)]
pub struct Renumbering([Vec<u16>; 2]);

impl Renumbering {
    pub fn restore(&self, (row, column): (u32, u32)) -> (u32, u32) {
        let restore =
            |numbers: &[u16], given: u32| numbers.get(given as usize).map_or(given, |&number| number.into());
        (restore(&self.0[0], row), restore(&self.0[1], column))
    }
}

pub fn open(bytes: Arc<[u8]>) -> Result<(Book, Renumbering)> {
    let mut options = XlsOptions::default();
    options.max_cells = bytes.len().max(FEW_CELLS);
    match Xls::new_with_options(Cursor::new(bytes.clone()), options) {
        Err(XlsError::CellLimitExceeded { .. }) => {}
        book => return Ok((book?, Renumbering::default())),
    }
    let mut file = CompoundFile::open(Cursor::new(bytes.to_vec()))?;
    let mut stream = file.open_stream(if file.exists("Workbook") { "Workbook" } else { "Book" })?;
    let mut records = Vec::new();
    stream.read_to_end(&mut records)?;
    let renumbering = close_gaps(&mut records);
    stream.rewind()?;
    stream.write_all(&records)?;
    stream.flush()?;
    drop(stream);
    let bytes = Cursor::new(file.into_inner().into_inner().into());
    Ok((Xls::new_with_options(bytes, XlsOptions::default())?, renumbering))
}

fn close_gaps(records: &mut [u8]) -> Renumbering {
    let number_at = |records: &[u8], at: usize| u16::from_le_bytes([records[at], records[at + 1]]);
    // For rows and for columns: where the stream has such a number, and the numbers that are in use.
    let mut offsets = [Vec::new(), Vec::new()];
    let mut used = [BTreeSet::new(), BTreeSet::new()];
    let mut start = 4;
    while start <= records.len() {
        let kind = number_at(records, start - 4);
        let end = start + usize::from(number_at(records, start - 2));
        if (SINGLE_CELLS.contains(&kind) || kind == SEVERAL_CELLS) && start + 6 <= end && end <= records.len()
        {
            let last_column = if kind == SEVERAL_CELLS { end - 2 } else { start + 2 };
            offsets[0].push(start);
            offsets[1].push(start + 2);
            offsets[1].extend((kind == SEVERAL_CELLS).then_some(last_column));
            used[0].insert(number_at(records, start));
            used[1].extend(number_at(records, start + 2)..=number_at(records, last_column));
        }
        start = end + 4;
    }
    let used = used.map(Vec::from_iter);
    for (offsets, used) in offsets.iter().zip(&used) {
        for &at in offsets {
            let rank = used.partition_point(|&number| number < number_at(records, at)) as u16;
            records[at..at + 2].copy_from_slice(&rank.to_le_bytes());
        }
    }
    Renumbering(used)
}
