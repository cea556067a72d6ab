//! The binary workbooks of Excel 97 to 2003, which are a stream of records inside a compound file.

use std::{
    collections::{BTreeMap, HashMap},
    fs::File,
    io::{Cursor, Read, Write},
    path::Path,
    sync::Arc,
};

use cfb::{CompoundFile, Version};
use rowmill_sdk::prelude::*;

use super::{
    NewSheet, OldSheet,
    cells::{Cell, Epoch},
    styles,
};
use crate::input::workbook::Workbook;

pub const MAX_ROWS: u32 = 1 << 16;
pub const MAX_COLUMNS: u32 = 1 << 8;
const MAX_RECORD: usize = 8224;

const BEGIN: u16 = 0x0809;
const END: u16 = 0x000A;
const CODE_PAGE: u16 = 0x0042;
const BOOK_WINDOW: u16 = 0x003D;
const FONT: u16 = 0x0031;
const FORMAT: u16 = 0x041E;
const CELL_STYLE: u16 = 0x00E0;
const NAMED_STYLE: u16 = 0x0293;
const SHEET: u16 = 0x0085;
const STRINGS: u16 = 0x00FC;
const MORE_STRINGS: u16 = 0x003C;
const COLUMN: u16 = 0x007D;
const EXTENT: u16 = 0x0200;
const SHEET_WINDOW: u16 = 0x023E;
const NUMBER: u16 = 0x0203;
const BOOLEAN: u16 = 0x0205;
const STRING: u16 = 0x00FD;

/// The styles before this one are for Excel's own use. Those after it each have one of our formats.
const PLAIN_STYLE: u16 = 15;
const FIRST_FORMAT: u16 = 164;
/// Says that a string is in UTF-16.
const WIDE: u8 = 1;

#[derive(Default)]
pub struct LegacyBook {
    old: Option<Workbook>,
    formats: Vec<String>,
    strings: Strings,
    sheets: Vec<Sheet>,
}

#[derive(Default)]
struct Sheet {
    name: String,
    /// The record that gives each column's width.
    columns: Vec<Vec<u8>>,
    /// Each cell's kind of record, and the record, by row and column.
    cells: BTreeMap<(u16, u16), (u16, Vec<u8>)>,
}

/// The table of all the workbook's strings.
#[derive(Default)]
struct Strings {
    /// Its records, less the counts that the first one starts with.
    records: Vec<Vec<u8>>,
    count: u32,
    /// The numbers of those that are new.
    numbers: HashMap<String, u32>,
}

pub fn words(words: &[u16]) -> Vec<u8> {
    words.iter().flat_map(|word| word.to_le_bytes()).collect()
}

fn wide(text: &str) -> Vec<u8> {
    [WIDE].into_iter().chain(text.encode_utf16().flat_map(u16::to_le_bytes)).collect()
}

fn from_wide(bytes: &[u8]) -> String {
    String::from_utf16_lossy(
        &bytes.as_chunks().0.iter().map(|&pair| u16::from_le_bytes(pair)).collect::<Vec<_>>(),
    )
}

fn record(kind: u16, body: &[u8], stream: &mut Vec<u8>) {
    stream.extend(words(&[kind, body.len() as u16]));
    stream.extend_from_slice(body);
}

impl Strings {
    fn number_of(&mut self, text: &str) -> u32 {
        if let Some(&number) = self.numbers.get(text) {
            return number;
        }
        // A string's length, its flag and its first character must be in one record.
        self.make_room(7, &[]).extend([&words(&[text.encode_utf16().count() as u16])[..], &[WIDE]].concat());
        for letter in text.chars() {
            let units = words(letter.encode_utf16(&mut [0; 2]));
            self.make_room(units.len(), &[WIDE]).extend(units);
        }
        self.numbers.insert(text.into(), self.count);
        self.count += 1;
        self.count - 1
    }

    /// The last record, which is a new one that starts with `start` if need be.
    fn make_room(&mut self, bytes: usize, start: &[u8]) -> &mut Vec<u8> {
        if self.records.last().is_none_or(|last| 8 + last.len() + bytes > MAX_RECORD) {
            self.records.push(start.into());
        }
        let last = self.records.len() - 1;
        &mut self.records[last]
    }
}

impl LegacyBook {
    pub fn open(old: Option<&File>, path: &Path) -> Result<Self> {
        let (mut bytes, mut book) = (Vec::new(), Self::default());
        old.map(|mut old| old.read_to_end(&mut bytes)).transpose()?;
        if bytes.is_empty() {
            return Ok(book);
        }
        let mut stream = Vec::new();
        let read = CompoundFile::open(Cursor::new(&bytes))
            .and_then(|mut file| file.open_stream("Workbook")?.read_to_end(&mut stream));
        read.ok().and_then(|_| book.take_records(&stream)).ok_or_else(|| {
            error!("rows can be added to an xls workbook only if no other program has saved it")
                .help("save it as xlsx; `append = false` would replace all that it holds")
        })?;
        book.old =
            Some(Workbook::new(path.file_name().unwrap_or_default().to_string_lossy().into(), bytes.into())?);
        Ok(book)
    }

    /// Gives nothing if there is any record that [`LegacyBook::write`] would not write again.
    fn take_records(&mut self, mut stream: &[u8]) -> Option<()> {
        let word = |bytes: &[u8], at: usize| Some(u16::from_le_bytes(*bytes.get(2 * at..)?.first_chunk()?));
        let mut ended = 0_usize;
        while !stream.is_empty() {
            let (kind, body);
            (kind, (body, stream)) =
                (word(stream, 0)?, stream.get(4..)?.split_at_checked(word(stream, 1)?.into())?);
            let sheet = ended.checked_sub(1).and_then(|number| self.sheets.get_mut(number));
            match kind {
                END => ended += 1,
                FORMAT => self.formats.push(from_wide(body.get(5..)?)),
                SHEET => self.sheets.push(Sheet { name: from_wide(body.get(8..)?), ..Sheet::default() }),
                STRINGS => {
                    self.strings.count = u32::from_le_bytes(*body.get(4..)?.first_chunk()?);
                    self.strings.records.push(body[8..].into());
                }
                MORE_STRINGS => self.strings.records.push(body.into()),
                COLUMN => sheet?.columns.push(body.into()),
                NUMBER | BOOLEAN | STRING => {
                    drop(sheet?.cells.insert((word(body, 0)?, word(body, 1)?), (kind, body.into())))
                }
                BEGIN | CODE_PAGE | BOOK_WINDOW | FONT | CELL_STYLE | NAMED_STYLE | EXTENT | SHEET_WINDOW => {
                }
                _ => return None,
            }
        }
        Some(())
    }

    fn style_of(&mut self, field: &Field) -> u16 {
        let Some(format) = styles::format_of(field) else { return PLAIN_STYLE };
        let known = self.formats.iter().position(|known| *known == format);
        self.formats.extend(known.is_none().then_some(format));
        PLAIN_STYLE + 1 + known.unwrap_or(self.formats.len() - 1) as u16
    }

    pub fn add(&mut self, new: Arc<NewSheet>) -> Result<()> {
        let plan = &new.plan;
        let styles: Vec<_> = plan.picker.fields.iter().map(|field| self.style_of(field)).collect();
        let known = self.sheets.iter().position(|old| old.name.to_lowercase() == plan.name.to_lowercase());
        if known.is_none() {
            let width = |(column, width): (u32, usize)| {
                words(&[column as u16, column as u16, width as u16 * 256, PLAIN_STYLE, 0, 0])
            };
            let columns = (plan.first_column..).zip(new.column_widths()).map(width).collect();
            self.sheets.push(Sheet { name: plan.name.clone(), columns, ..Sheet::default() });
        }
        let position = known.unwrap_or(self.sheets.len() - 1);
        let sheet = &mut self.sheets[position];
        let keeps_rows = match (&mut self.old, known) {
            (Some(old), Some(_)) => new.extends(old, &sheet.name)?,
            _ => false,
        };
        if plan.old_sheet == OldSheet::Replace {
            sheet.cells.clear();
        }
        let below =
            sheet.cells.keys().next_back().filter(|_| keeps_rows).map_or(0, |(row, _)| u32::from(*row) + 1);
        let mut numbers = plan.first_row.max(below)..;

        for rows in new.batches(!keeps_rows) {
            let rows = rows?;
            let texts = plan.clocks.spell(&rows)?;
            for (row, number) in (0..rows.len()).zip(&mut numbers) {
                let number = u16::try_from(number).map_err(|_| super::sheet::too_many_rows(MAX_ROWS))?;
                for (position, column) in rows.columns().iter().enumerate() {
                    let place = (number, (plan.first_column as usize + position) as u16);
                    let text = str::from_utf8(texts[position].row(row))?;
                    let (kind, style, value) =
                        match Cell::of(column, row, text.as_bytes(), Epoch::of(false), &plan.clocks) {
                            _ if column.array().is_null(row) => {
                                sheet.cells.remove(&place);
                                continue;
                            }
                            Cell::Time(days) => (NUMBER, styles[position], days.to_le_bytes().to_vec()),
                            Cell::Number => {
                                (NUMBER, styles[position], text.parse::<f64>()?.to_le_bytes().to_vec())
                            }
                            Cell::Boolean(flag) => (BOOLEAN, PLAIN_STYLE, vec![flag.into(), 0]),
                            Cell::Text => {
                                (STRING, PLAIN_STYLE, self.strings.number_of(text).to_le_bytes().to_vec())
                            }
                        };
                    sheet.cells.insert(place, (kind, [words(&[place.0, place.1, style]), value].concat()));
                }
            }
        }
        Ok(())
    }

    pub fn write(self, file: File) -> Result<File> {
        let sheets: Vec<_> =
            self.sheets.iter().enumerate().map(|(number, sheet)| sheet.records(number == 0)).collect();
        // The records at the start say where each sheet's are, and take as much room wherever that is.
        let (mut places, mut place) = (Vec::new(), self.globals(&vec![0; sheets.len()]).len());
        for sheet in &sheets {
            places.push(u32::try_from(place)?);
            place += sheet.len();
        }
        let globals = self.globals(&places);

        let mut compound = CompoundFile::create_with_version(Version::V3, Cursor::new(Vec::new()))?;
        let mut stream = compound.create_stream("Workbook")?;
        [globals].iter().chain(&sheets).try_for_each(|records| stream.write_all(records))?;
        stream.flush()?;
        drop(stream);
        (&file).write_all(compound.into_inner().get_ref())?;
        Ok(file)
    }

    fn globals(&self, places: &[u32]) -> Vec<u8> {
        let mut stream = begin(0x05);
        record(CODE_PAGE, &words(&[1200]), &mut stream);
        record(BOOK_WINDOW, &words(&[0, 0, 0x4000, 0x2000, 0x38, 0, 0, 1, 600]), &mut stream);
        let font = [words(&[200, 0, 0x7FFF, 400, 0, 0, 0]), vec![5], wide("Arial")].concat();
        (0..4).for_each(|_| record(FONT, &font, &mut stream));
        for (format, id) in self.formats.iter().zip(FIRST_FORMAT..) {
            record(
                FORMAT,
                &[words(&[id, format.encode_utf16().count() as u16]), wide(format)].concat(),
                &mut stream,
            );
        }
        let style = |format, kind, used| words(&[0, format, kind, 0x20, used, 0, 0, 0, 0, 0x20C0]);
        (0..PLAIN_STYLE).for_each(|_| record(CELL_STYLE, &style(0, 0xFFF5, 0), &mut stream));
        for format in [0].into_iter().chain((FIRST_FORMAT..).take(self.formats.len())) {
            record(CELL_STYLE, &style(format, 1, 0x0400), &mut stream);
        }
        record(NAMED_STYLE, &words(&[0x8000, 0xFF00]), &mut stream);
        for (sheet, place) in self.sheets.iter().zip(places) {
            let length = sheet.name.encode_utf16().count() as u8;
            record(
                SHEET,
                &[&place.to_le_bytes()[..], &[0, 0, length], &wide(&sheet.name)].concat(),
                &mut stream,
            );
        }
        let uses =
            self.sheets.iter().flat_map(|sheet| sheet.cells.values()).filter(|(kind, _)| *kind == STRING);
        let counts = [uses.count() as u32, self.strings.count].map(u32::to_le_bytes).concat();
        let mut records = self.strings.records.iter();
        record(STRINGS, &[&counts[..], records.next().map_or(&[], Vec::as_slice)].concat(), &mut stream);
        records.for_each(|more| record(MORE_STRINGS, more, &mut stream));
        record(END, &[], &mut stream);
        stream
    }
}

/// The first record of the workbook's own part, or of a sheet's.
fn begin(part: u16) -> Vec<u8> {
    let mut stream = Vec::new();
    record(BEGIN, &words(&[0x0600, part, 0x0DBB, 0x07CC, 0, 0, 6, 0]), &mut stream);
    stream
}

impl Sheet {
    fn records(&self, is_shown: bool) -> Vec<u8> {
        let mut stream = begin(0x10);
        self.columns.iter().for_each(|column| record(COLUMN, column, &mut stream));
        let rows = self.cells.keys().next_back().map_or(0, |(row, _)| u32::from(*row) + 1);
        let columns = self.cells.keys().map(|(_, column)| column.saturating_add(1)).max().unwrap_or(0);
        record(EXTENT, &[&[0; 4], &rows.to_le_bytes()[..], &words(&[0, columns, 0])].concat(), &mut stream);
        self.cells.values().for_each(|(kind, body)| record(*kind, body, &mut stream));
        record(
            SHEET_WINDOW,
            &words(&[if is_shown { 0x06B6 } else { 0x00B6 }, 0, 0, 64, 0, 0, 0, 0, 0]),
            &mut stream,
        );
        record(END, &[], &mut stream);
        stream
    }
}
