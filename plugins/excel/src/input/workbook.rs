//! A workbook in any of its formats, as sheets of rows of cells.

use std::{
    io::{BufReader, Cursor, Read},
    ops::ControlFlow,
    sync::Arc,
};

use calamine::{CellErrorType, Data, DataRef, Reader, SheetType, SheetVisible, Xlsb, Xlsx};
use rowmill_sdk::prelude::*;
use rowmill_sdk_files::{InputFile, MAX_RECORD_BYTES};
use zip::ZipArchive;

use super::{
    limits::{self, Guard, Guarded},
    ods,
    xls::{self, Renumbering},
};
use crate::address::Area;

/// How many rows that aren't empty a header is looked for in.
pub const TOP_ROWS: usize = 100;
pub const UNCALCULATED: &str = "a formula with no saved result";

/// A row that has at least one value.
#[derive(Clone, Default)]
pub struct Row {
    pub number: u32,
    /// Those that have a value, each with its column, in order.
    pub cells: Vec<(u32, Data)>,
    /// The text in its cells.
    pub bytes: usize,
}

/// A value, after its row and its column.
pub type PlacedCell = ((u32, u32), Data);

#[derive(Clone)]
pub struct SheetName {
    pub name: String,
    pub is_hidden: bool,
}

pub struct Workbook {
    pub name: Arc<str>,
    /// Those with cells, which a chart's sheet is not.
    pub sheets: Vec<SheetName>,
    /// The sheets to read, if planning has found them already.
    pub chosen: Option<Vec<String>>,
    book: Book,
}

enum Book {
    Xlsx(Xlsx<Guarded>, Arc<Guard>),
    Xlsb(Xlsb<Guarded>),
    Xls(xls::Book, Renumbering),
    Ods(Vec<ods::Sheet>),
}

impl Book {
    fn open(name: &str, bytes: Arc<[u8]>) -> Result<Self> {
        if bytes.starts_with(b"\xD0\xCF") {
            let locked =
                || error!("{name} has a password, or is damaged").help("save it again without a password");
            return xls::open(bytes)
                .map(|(book, renumbering)| Self::Xls(book, renumbering))
                .map_err(|_| locked());
        }
        let damaged = || match bytes.starts_with(b"PK") {
            true => error!("{name} is damaged, or is no workbook")
                .help("check that it opens in a spreadsheet, with no password"),
            false => error!("{name} is not a workbook")
                .help("if it is text under another name, read it with tFileInputDelimited"),
        };
        let archive = ZipArchive::new(Cursor::new(bytes.clone())).map_err(|_| damaged())?;
        let is_ods = archive.index_for_name("content.xml").is_some();
        let guard = Arc::new(Guard::new(archive).context(|| format!("can't read {name}"))?);
        let file = Guarded { bytes: Cursor::new(bytes.clone()), guard: guard.clone() };
        let book = if is_ods {
            let mut archive = ZipArchive::new(file)?;
            let content = archive.by_name("content.xml").map_err(|_| damaged())?;
            let sheets = ods::read(BufReader::new(content));
            sheets.map(Self::Ods).map_err(|cause| {
                cause.context(damaged()).help("check that it opens in a spreadsheet, with no password")
            })
        } else {
            let book = Xlsx::new(file.clone()).map(|book| Self::Xlsx(book, guard.clone()));
            book.or_else(|_| Xlsb::new(file).map(Self::Xlsb)).map_err(|_| damaged())
        };
        guard.refusal().map_or(book, |refusal| Err(refusal.context(format!("can't read {name}"))))
    }

    fn sheets(&self) -> Vec<SheetName> {
        let all = match self {
            Self::Xlsx(book, _) => book.sheets_metadata(),
            Self::Xlsb(book) => book.sheets_metadata(),
            Self::Xls(book, _) => book.sheets_metadata(),
            Self::Ods(sheets) => return sheets.iter().map(|sheet| sheet.name.clone()).collect(),
        };
        let with_cells = all.iter().filter(|sheet| sheet.typ == SheetType::WorkSheet);
        with_cells
            .map(|sheet| SheetName {
                name: sheet.name.clone(),
                is_hidden: sheet.visible != SheetVisible::Visible,
            })
            .collect()
    }

    /// Gives the next cell of `sheet` each time that it is called.
    fn cells<'a>(
        &'a mut self,
        sheet: &'a str,
    ) -> Result<Box<dyn FnMut() -> Result<Option<PlacedCell>> + 'a>> {
        Ok(match self {
            Self::Xlsx(book, guard) => {
                guard.note_cell();
                let mut reader = book.worksheet_cells_reader(sheet)?;
                Box::new(move || {
                    let cell = reader.next_cell_with_formula_metadata();
                    let cell = cell.map_err(|error| guard.refusal().unwrap_or_else(|| error.into()))?;
                    guard.note_cell();
                    Ok(cell.map(|cell| match (cell.value, cell.formula) {
                        (DataRef::Empty, Some(_)) => {
                            (cell.pos, Data::Error(CellErrorType::Other(UNCALCULATED.into())))
                        }
                        (value, _) => (cell.pos, value.into()),
                    }))
                })
            }
            Self::Xlsb(book) => {
                let mut reader = book.worksheet_cells_reader(sheet)?;
                Box::new(move || {
                    Ok(reader.next_cell()?.map(|cell| (cell.get_position(), cell.get_value().clone().into())))
                })
            }
            Self::Xls(book, renumbering) => {
                let range = book.worksheet_range(sheet)?;
                let (top, left) = range.start().unwrap_or_default();
                let cells = range.used_cells().map(|(row, column, value)| {
                    (renumbering.restore((top + row as u32, left + column as u32)), value.clone())
                });
                let mut cells = cells.collect::<Vec<_>>().into_iter();
                Box::new(move || Ok(cells.next()))
            }
            Self::Ods(sheets) => {
                let mut cells =
                    sheets.iter().filter(move |other| other.name.name == sheet).flat_map(ods::Sheet::cells);
                Box::new(move || Ok(cells.next()))
            }
        })
    }
}

impl Workbook {
    pub fn read(mut file: InputFile) -> Result<Self> {
        let (name, mut bytes) = (file.name().clone(), Vec::new());
        file.read_to_end(&mut bytes).context(|| format!("can't read {name}"))?;
        Self::new(name, bytes.into())
    }

    pub fn new(name: Arc<str>, bytes: Arc<[u8]>) -> Result<Self> {
        let book = Book::open(&name, bytes)?;
        Ok(Self { name, sheets: book.sheets(), chosen: None, book })
    }

    /// What messages call one of its sheets.
    pub fn place(&self, sheet: &str) -> String {
        format!("{}, sheet `{sheet}`", self.name)
    }

    /// The names of the sheets that the `sheets` setting asks for, each once.
    pub fn choose(&self, wanted: &[Value]) -> Result<Vec<String>> {
        let all = &self.sheets;
        let showing = || all.iter().filter(|sheet| !sheet.is_hidden);
        let mut chosen = rowmill_sdk::indexmap::IndexSet::new();
        for wanted in wanted {
            let name = wanted.to_string().to_lowercase();
            let found: Vec<_> = match wanted.as_long() {
                Some(position) => all.get((position as usize).wrapping_sub(1)).into_iter().collect(),
                None if name.contains(['*', '?']) => {
                    showing().filter(|sheet| matches(&name, &sheet.name.to_lowercase())).collect()
                }
                None => all.iter().filter(|sheet| sheet.name.trim().to_lowercase() == name.trim()).collect(),
            };
            if found.is_empty() {
                let names = all.iter().map(|sheet| &sheet.name);
                return Err(error!("{} has no sheet `{wanted}`", self.name).suggest(&name, names));
            }
            chosen.extend(found.into_iter().map(|sheet| &sheet.name));
        }
        Ok(chosen.into_iter().cloned().collect())
    }

    pub fn is_empty(&mut self, sheet: &str) -> Result<bool> {
        let mut is_empty = true;
        self.each_row(sheet, &Area::ALL, |_| {
            is_empty = false;
            Ok(ControlFlow::Break(()))
        })?;
        Ok(is_empty)
    }

    /// The first rows of `area`, among which a header would be.
    pub fn top(&mut self, sheet: &str, area: &Area) -> Result<Vec<Row>> {
        let mut top = Vec::new();
        self.each_row(sheet, area, |row| {
            top.push(row);
            Ok(if top.len() < TOP_ROWS { ControlFlow::Continue(()) } else { ControlFlow::Break(()) })
        })?;
        Ok(top)
    }

    /// Hands `take` each row of `area` that has a value.
    pub fn each_row(
        &mut self,
        sheet: &str,
        area: &Area,
        mut take: impl FnMut(Row) -> Result<ControlFlow<()>>,
    ) -> Result<()> {
        let place = format!("can't read {}", self.place(sheet));
        let mut next_cell = self.book.cells(sheet).context(|| &place)?;
        let mut take = |mut row: Row| {
            // A program may write a row's cells in any order.
            row.cells.sort_by_key(|(column, _)| *column);
            take(row)
        };
        let mut row = Row::default();
        while let Some(((number, column), value)) = next_cell().context(|| &place)? {
            let is_blank =
                matches!(&value, Data::Empty) || matches!(&value, Data::String(text) if text.is_empty());
            if is_blank || !area.rows.contains(&number) || !area.columns.contains(&column) {
                continue;
            }
            if number != row.number && !row.cells.is_empty() {
                let next = Row { number, cells: Vec::with_capacity(row.cells.len()), bytes: 0 };
                if take(std::mem::replace(&mut row, next))?.is_break() {
                    return Ok(());
                }
            }
            row.number = number;
            if let Data::String(text) = &value {
                row.bytes += text.len();
                if row.bytes > MAX_RECORD_BYTES {
                    return Err(limits::row_too_long().context(&place));
                }
            }
            row.cells.push((column, value));
        }
        if row.cells.is_empty() { Ok(()) } else { take(row).map(drop) }
    }
}

/// Whether `name` fits a pattern with the wildcards `*` and `?`.
fn matches(pattern: &str, name: &str) -> bool {
    let name: Vec<_> = name.chars().collect();
    // For each start of the name, whether the pattern so far can match just that.
    let mut reaches: Vec<_> = (0..=name.len()).map(|length| length == 0).collect();
    for wanted in pattern.chars() {
        let steps = |length: usize| {
            length > 0 && reaches[length - 1] && (wanted == '?' || wanted == name[length - 1])
        };
        let first = reaches.iter().position(|&reached| reached).unwrap_or(usize::MAX);
        reaches = (0..=name.len())
            .map(|length| if wanted == '*' { length >= first } else { steps(length) })
            .collect();
    }
    reaches[name.len()]
}
