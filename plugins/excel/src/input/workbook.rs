//! A workbook in any of its formats, as sheets of rows of cells.

use std::{
    io::{Cursor, Read},
    ops::ControlFlow,
    sync::Arc,
};

use calamine::{
    CellErrorType, Data, DataRef, Reader, SheetType, SheetVisible, Sheets, open_workbook_auto_from_rs,
};
use rowmill_sdk::{files::InputFile, prelude::*};

use crate::address::Area;

/// How many rows that aren't empty a header is looked for in.
pub const TOP_ROWS: usize = 100;
/// The most that a part which is held in memory may unpack to.
const MAX_PART: u64 = 1 << 30;

/// A row that has at least one value.
#[derive(Clone, Default)]
pub struct Row {
    pub number: u32,
    /// Those that have a value, each with its column.
    pub cells: Vec<(u32, Data)>,
}

/// A value, after its row and its column.
type PlacedCell = ((u32, u32), Data);

pub struct Workbook {
    name: Arc<str>,
    book: Sheets<Cursor<Arc<[u8]>>>,
}

impl Workbook {
    pub fn read(mut file: InputFile) -> Result<Self> {
        let (name, mut bytes) = (file.name().clone(), Vec::new());
        file.read_to_end(&mut bytes).context(|| format!("can't read {name}"))?;
        Self::new(name, bytes.into())
    }

    pub fn new(name: Arc<str>, bytes: Arc<[u8]>) -> Result<Self> {
        check_size(&bytes).context(|| format!("can't read {name}"))?;
        let book = open_workbook_auto_from_rs(Cursor::new(bytes.clone())).map_err(|_| {
            let (what, help) = match bytes.get(..2) {
                Some(b"PK") => ("is damaged, or is no workbook", "check that it opens in a spreadsheet"),
                Some(b"\xD0\xCF") => ("has a password, or is damaged", "save it again without a password"),
                _ => (
                    "is not a workbook",
                    "if it is text under another name, read it with tFileInputDelimited",
                ),
            };
            error!("{name} {what}").help(help)
        })?;
        Ok(Self { name, book })
    }

    /// What messages call one of its sheets.
    pub fn place(&self, sheet: &str) -> String {
        format!("{}, sheet `{sheet}`", self.name)
    }

    /// The names of the sheets that the `sheets` setting asks for, each once.
    pub fn choose(&self, wanted: &[Value]) -> Result<Vec<String>> {
        let all: Vec<_> =
            self.book.sheets_metadata().iter().filter(|sheet| sheet.typ == SheetType::WorkSheet).collect();
        let showing = || all.iter().filter(|sheet| sheet.visible == SheetVisible::Visible);
        let mut chosen: rowmill_sdk::indexmap::IndexSet<_> = showing()
            .take(usize::from(wanted.is_empty()))
            .collect::<Vec<_>>()
            .into_iter()
            .map(|sheet| &sheet.name)
            .collect();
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
        let mut next_cell: Box<dyn FnMut() -> Result<Option<PlacedCell>>> = match &mut self.book {
            Sheets::Xlsx(book) => {
                let mut reader = book.worksheet_cells_reader(sheet).context(|| &place)?;
                Box::new(move || {
                    Ok(reader.next_cell_with_formula_metadata()?.map(|cell| {
                        match (cell.value, cell.formula) {
                            (DataRef::Empty, Some(_)) => {
                                (cell.pos, Data::Error(CellErrorType::Other(UNCALCULATED.into())))
                            }
                            (value, _) => (cell.pos, value.into()),
                        }
                    }))
                })
            }
            book => {
                let range = book.worksheet_range(sheet).context(|| &place)?;
                let (top, left) = range.start().unwrap_or_default();
                let cells = range
                    .used_cells()
                    .map(|(row, column, value)| ((top + row as u32, left + column as u32), value.clone()));
                let mut cells = cells.collect::<Vec<_>>().into_iter();
                Box::new(move || Ok(cells.next()))
            }
        };
        let mut row = Row::default();
        while let Some(((number, column), value)) = next_cell().context(|| &place)? {
            let is_blank =
                matches!(&value, Data::Empty) || matches!(&value, Data::String(text) if text.is_empty());
            if is_blank || !area.rows.contains(&number) || !area.columns.contains(&column) {
                continue;
            }
            if number != row.number && !row.cells.is_empty() {
                let next = Row { number, cells: Vec::with_capacity(row.cells.len()) };
                if take(std::mem::replace(&mut row, next))?.is_break() {
                    return Ok(());
                }
            }
            row.number = number;
            row.cells.push((column, value));
        }
        if row.cells.is_empty() { Ok(()) } else { take(row).map(drop) }
    }
}

const UNCALCULATED: &str = "a formula with no saved result";

/// Refuses an archive that would fill memory. The sheets of an xlsx file are streamed, so they may be of any size.
fn check_size(bytes: &[u8]) -> Result<()> {
    let Ok(mut archive) = zip::ZipArchive::new(Cursor::new(bytes)) else { return Ok(()) };
    for position in 0..archive.len() {
        let part = archive.by_index_raw(position)?;
        let name = part.name()?;
        if part.size() > MAX_PART && !(name.starts_with("xl/worksheets/") && name.ends_with(".xml")) {
            bail!("its part {name} unpacks to more than 1 GiB");
        }
    }
    Ok(())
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
