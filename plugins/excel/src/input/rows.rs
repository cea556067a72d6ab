//! The rows of one sheet, as batches.

use std::{collections::VecDeque, ops::ControlFlow, sync::Arc};

use calamine::Data;
use rowmill_sdk::{Origin, prelude::*};
use rowmill_sdk_files::InputFiles;

use super::{
    Planned,
    cells::text_of,
    header::{self, Header},
    workbook::{Row, Workbook},
};
use crate::address::{Area, MAX_ROWS, letters};

/// A batch ends at this many cells or bytes of text, so that wide rows don't fill memory.
const MOST_CELLS: usize = 1 << 20;
const MOST_BYTES: usize = 16 << 20;

/// What to read of one sheet.
pub struct Part<'a> {
    pub sheet: &'a str,
    pub area: Area,
    pub footer: usize,
    /// Whether no other sheet of its workbook is read.
    pub is_only_sheet: bool,
}

pub struct SheetReader<'a> {
    planned: &'a Planned,
    place: Arc<str>,
    /// The sheet's column for each of the schema's.
    columns: Vec<u32>,
    rows: Vec<Row>,
    /// The text in `rows`.
    bytes: usize,
    is_one_of_several: bool,
}

impl<'a> SheetReader<'a> {
    pub fn read(
        planned: &'a Planned,
        book: &mut Workbook,
        Part { sheet, area, footer, is_only_sheet }: Part,
        rows_left: &mut u64,
        out: &mut Out,
    ) -> Result<()> {
        let (settings, place) = (&planned.settings, book.place(sheet));
        let top = book.top(sheet, &area)?;
        // Workbooks are often saved with spare sheets, so only a sheet that was asked for by itself must have a header.
        if top.is_empty() && (!settings.header || planned.schema.is_empty() || !is_only_sheet) {
            return Ok(());
        }
        let Header { row: header_row, columns, .. } = planned.header(&top).context(|| &place)?;
        let is_one_of_several = !is_only_sheet || InputFiles::may_be_several(&settings.file);
        let most_rows = (MOST_CELLS / columns.len().max(1)).clamp(1, Batch::USUAL_ROWS);
        let mut reader =
            Self { planned, place: place.into(), columns, rows: Vec::new(), bytes: 0, is_one_of_several };

        let first = header_row.map(|row| row + 1).or(settings.keep_empty_rows.then_some(*area.rows.start()));
        let (mut held, mut expected) = (VecDeque::new(), first);
        let (mut titles, mut empty, mut has_begun) = (0, 0, false);
        book.each_row(sheet, &area, |row| {
            if let Some(header_row) = header_row.filter(|&header_row| row.number <= header_row) {
                titles += usize::from(row.number < header_row);
                return Ok(ControlFlow::Continue(()));
            }
            let gap = expected
                .replace(row.number.saturating_add(1))
                .map_or(0, |expected| row.number.saturating_sub(expected));
            if *rows_left == 0 || (gap > 0 && has_begun && settings.stop_at_empty_row) {
                return Ok(ControlFlow::Break(()));
            }
            let kept = if settings.keep_empty_rows { gap.min(MAX_ROWS) } else { 0 };
            (empty, has_begun) = (empty + (gap - kept) as usize, true);
            let empty_rows = (row.number - kept..row.number).map(|number| Row { number, ..Row::default() });
            for row in empty_rows.chain([row]) {
                held.push_back(row);
                if held.len() > footer && *rows_left > 0 {
                    *rows_left -= 1;
                    reader.bytes += held[0].bytes;
                    reader.rows.extend(held.pop_front());
                }
                let is_at_limit = *rows_left == 0 && !reader.rows.is_empty();
                if reader.rows.len() == most_rows || reader.bytes >= MOST_BYTES || is_at_limit {
                    reader.send(rows_left, out)?;
                }
            }
            Ok(ControlFlow::Continue(()))
        })?;
        out.drop_rows(titles, "titles");
        out.drop_rows(empty, "empty rows");
        out.drop_rows(if *rows_left > 0 { held.len() } else { 0 }, "footer rows");
        reader.send(rows_left, out)
    }

    fn send(&mut self, rows_left: &mut u64, out: &mut Out) -> Result<()> {
        let Planned { schema, readers, is_guessed, main, .. } = self.planned;
        let mut builders: Vec<_> = schema.iter().map(|field| ColumnBuilder::new(field.kind)).collect();
        let (rows, mut bad) = (std::mem::take(&mut self.rows), Vec::new());
        self.bytes = 0;
        let mut sorted_columns = self.columns.clone();
        sorted_columns.sort_unstable();
        for (position, Row { number, cells, .. }) in rows.iter().enumerate() {
            let mut refuse = |error: Error| {
                let texts: Vec<_> = cells.iter().map(|(_, value)| text_of(value)).collect();
                bad.push(BadRow { row: position, error, record: Some(texts.join("\t")) });
            };
            for ((builder, reader), column) in builders.iter_mut().zip(readers).zip(&self.columns) {
                let cell = cells
                    .binary_search_by_key(column, |cell| cell.0)
                    .map_or(&Data::Empty, |found| &cells[found].1);
                builder.push(&reader.read(cell).map_err(&mut refuse).unwrap_or_default())?;
            }
            // With no schema every column is wanted, so a value outside them all would be lost.
            if *is_guessed
                && let Some((column, _)) =
                    cells.iter().find(|cell| sorted_columns.binary_search(&cell.0).is_err())
            {
                refuse(
                    error!("the cell {}{} is under no column", letters(*column), number + 1)
                        .with_code(BadRow::TOO_MANY_FIELDS)
                        .help("give a `schema` or a `range`"),
                );
            }
        }
        let origin =
            Origin::on_lines(self.place.clone(), rows.iter().map(|row| i64::from(row.number) + 1).collect())
                .among_several(self.is_one_of_several);
        let batch = Batch::new(rows.len(), builders.iter_mut().map(ColumnBuilder::finish).collect())?;
        if !self.planned.settings.limit_counts_bad_rows {
            *rows_left += bad.chunk_by(|one, next| one.row == next.row).count() as u64;
        }
        let (stops, good) =
            (!bad.is_empty() && out.stops_at_bad_row(), out.reject(batch.with_origin(origin), bad)?);
        out.send(*main, good)?;
        if stops { out.flush() } else { out.check_stopped() }
    }
}

impl Planned {
    pub fn header(&self, top: &[Row]) -> Result<Header> {
        let names: Vec<_> = self.schema.iter().map(Field::source_name).collect();
        if !self.settings.header {
            let columns =
                self.area.columns.clone().chain(std::iter::repeat(u32::MAX)).take(names.len()).collect();
            return Ok(Header { row: None, names: Vec::new(), columns });
        }
        let guessed = self.is_guessed.then(|| header::guess(top, &self.area, true)).flatten();
        guessed.filter(|guessed| guessed.names == names).map_or_else(|| header::find(top, &names), Ok)
    }
}
