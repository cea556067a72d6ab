//! tFileInputExcel.

mod cells;
pub mod header;
mod limits;
mod ods;
mod rows;
mod sheet_list;
mod sole_sheet;
pub mod workbook;
mod xls;

use std::sync::{Arc, Mutex};

use cells::CellReader;
use rowmill_sdk::{ErrorKind, Splits, prelude::*};
use rowmill_sdk_files::{InputFiles, Missing};
use rowmill_sdk_text::ReadOptions;
use rows::{Part, SheetReader};
pub use sheet_list::SheetList;
use workbook::Workbook;

use crate::address::Area;

/// Reads rows from the sheets of a workbook: xlsx, xlsm, xlsb, xls or ods.
///
/// Columns are found by name in the header, whatever their order, case, spaces or underscores. The header
/// is the first of a sheet's first 100 rows that names every column. Titles above it and empty rows are
/// passed over and counted. Hidden rows are read, and of merged cells only the first has a value.
///
/// A cell gives its stored value, not its formatted text: a number has 15 significant digits, as in Excel,
/// whatever its format shows. A formula gives its saved result. A cell with an error such as `#N/A` makes a
/// bad row, unless `null` lists it, and so does a formula that was never calculated. Text is read as a
/// delimited file's is.
///
/// The file is held in memory. A row may have 64 MiB, and the shared strings may unpack to 1 GiB.
///
/// ```toml
/// [components.orders]
/// type = "tFixedFlowInput"
/// schema = { ID = "int", Placed = "date", Note = "string" }
/// rows = [[1, "2024-01-31", "gift"], [2, "2024-02-01", "plain"]]
///
/// [components.write]
/// type = "tFileOutputExcel"
/// input = "orders"
/// file = "orders.xlsx"
/// sheet = "January"
///
/// [components.read]
/// type = "tFileInputExcel"
/// file = "orders.xlsx"
/// sheets = ["Jan*"]
/// schema = { placed = "date", id = "int" }
/// on_subjob_ok = "write"
///
/// [components.show]
/// type = "tLogRow"
/// input = "read"
/// ```
///
/// ```text
/// 2024-01-31|1
/// 2024-02-01|2
/// ```
#[settings]
pub struct FileInputExcel {
    /// The file, a glob whose matches are read in name order, or `-` for standard input.
    file: FilePath,
    /// What to do if there is no such file, or the glob matches none.
    #[default]
    missing: Missing,
    /// The sheets, each a name in any case, a name with the wildcards `*` and `?`, or a position from 1.
    /// Wildcards pass over hidden sheets. By default it is the one sheet that shows and has the header, or
    /// with no `schema` or `header`, the one that holds data. If several do, the job fails and asks which.
    #[default]
    sheets: Vec<Value>,
    /// The part of each sheet to read, such as `"B3:F100"`, `"B:F"`, or `"B3"` for all from that cell on.
    range: Option<String>,
    /// The columns. With none, all are strings, named by the first sheet's first row of the usual width.
    schema: Option<Schema>,
    /// Whether a row names the columns. If false, they go by position, from the first column of the `range`.
    #[default(true)]
    header: bool,
    /// How many rows to pass over at the top of each sheet or its `range`, empty ones too.
    #[default]
    skip: u32,
    /// How many rows to leave out at the end of each sheet. Empty ones don't count.
    #[default]
    footer: usize,
    /// Has `skip` count for the first sheet only, and `footer` for the last.
    #[default]
    join_sheets: bool,
    /// Keeps an empty row of the sheet if there is data below it. By default, empty rows are skipped.
    #[default]
    keep_empty_rows: bool,
    /// Whether a sheet ends at the first empty row after its data has begun.
    #[default]
    stop_at_empty_row: bool,
    /// The most rows to read.
    limit: Option<u64>,
    /// Whether bad rows count towards the `limit`.
    #[default(true)]
    limit_counts_bad_rows: bool,
    /// How a string column spells a cell that holds a date. By default it is `yyyy-MM-dd`, with any time after it.
    date_pattern: Option<String>,
    #[serde(flatten)]
    text: ReadOptions,
}

struct Planned {
    settings: FileInputExcel,
    area: Area,
    schema: Schema,
    readers: Vec<CellReader>,
    /// Whether the schema came from the header, which may then repeat a name or leave one out.
    is_guessed: bool,
    main: Port,
}

impl Component for FileInputExcel {
    fn describe() -> Descriptor {
        Descriptor::source().rejects().reach(Reach::Reads).sets(
            "CURRENT_SHEET",
            Type::String,
            "The sheet that is being read.",
        )
    }

    fn plan(mut self, plan: &Plan) -> Result<Work> {
        rowmill_sdk_files::probe_rows(plan, &self.file, self.missing);
        let area =
            self.range.as_deref().map(str::parse).transpose().map_err(|error: Error| error.at(["range"]));
        let area: Area = plan.report(area).flatten().unwrap_or(Area::ALL);
        // Standard input can't be opened again, so the run goes on from where planning stopped.
        let (mut begun, is_guessed) = (None, self.schema.is_none());
        let schema = match self.schema.take() {
            Some(schema) => schema,
            None if plan.may_read_data() => {
                let mut files = InputFiles::find(&self.file, self.missing, &plan.run()?)?;
                let mut first = files.next().map(|file| Workbook::read(file?)).transpose()?;
                let names = first.as_mut().map(|book| self.guess_names(book, &area)).transpose()?;
                begun = Some((files, first));
                names.into_iter().flatten().map(|name| Field::new(name, Type::String)).collect()
            }
            None => {
                plan.unknown_output("main");
                plan.unknown_output("reject");
                return Err(error!("its columns are in its file").of_kind(ErrorKind::NeedsData));
            }
        };
        let main = plan.output("main", &schema);
        plan.reject_output(&schema);
        let dates = self.date_pattern.as_deref().map(|pattern| cells::date_formatter(pattern, plan.job()));
        let dates = dates.transpose().map_err(|error| error.at(["date_pattern"]))?;
        let readers =
            schema.iter().map(|field| CellReader::new(field, &self.text, dates.clone(), plan.job()));
        let readers = readers.collect::<Result<_>>().map_err(|error| error.at(["schema"]))?;
        let (planned, begun) = (
            Arc::new(Planned { settings: self, area, schema, readers, is_guessed, main }),
            Mutex::new(begun),
        );
        Ok(Work::source(move |run| {
            let (files, first) = match begun.lock()?.take() {
                Some(begun) => begun,
                None => (InputFiles::find(&planned.settings.file, planned.settings.missing, run)?, None),
            };
            // A sheet is one compressed stream, so one call reads them all and sends a batch at a time.
            let planned = planned.clone();
            Ok(Splits::new(
                [Ok((files, first))],
                move |(files, first): (InputFiles, Option<Workbook>), out: &mut Out| {
                    planned
                        .read(first.map(Ok).into_iter().chain(files.map(|file| Workbook::read(file?))), out)
                },
            ))
        }))
    }
}

impl FileInputExcel {
    fn guess_names(&self, book: &mut Workbook, area: &Area) -> Result<Vec<String>> {
        book.chosen = Some(self.sheets_of(book, area, None)?);
        // With empty sheets alone, there are no columns.
        for sheet in book.chosen.clone().into_iter().flatten() {
            if let Some(found) =
                header::guess(&book.top(&sheet, &self.below_skipped(area))?, area, self.header)
            {
                return Ok(found.names);
            }
        }
        Ok(Vec::new())
    }

    fn below_skipped(&self, area: &Area) -> Area {
        Area { rows: area.rows.start().saturating_add(self.skip)..=*area.rows.end(), ..area.clone() }
    }
}

impl Planned {
    fn read(&self, books: impl Iterator<Item = Result<Workbook>>, out: &mut Out) -> Result<()> {
        let mut rows_left = self.settings.limit.unwrap_or(u64::MAX);
        for book in books {
            let mut book = book?;
            let names: Vec<_> = self.schema.iter().map(Field::source_name).collect();
            let names = (self.settings.header && !self.is_guessed).then_some(&names[..]);
            let sheets = match book.chosen.take() {
                Some(sheets) => sheets,
                None => self.settings.sheets_of(&mut book, &self.area, names)?,
            };
            for (position, sheet) in sheets.iter().enumerate() {
                if rows_left == 0 {
                    return Ok(());
                }
                out.set_own("CURRENT_SHEET", sheet.as_str())?;
                let (settings, is_apart) = (&self.settings, !self.settings.join_sheets);
                let area = if is_apart || position == 0 {
                    settings.below_skipped(&self.area)
                } else {
                    self.area.clone()
                };
                let footer = if is_apart || position + 1 == sheets.len() { settings.footer } else { 0 };
                let part = Part { sheet, area, footer, is_only_sheet: sheets.len() == 1 };
                SheetReader::read(self, &mut book, part, &mut rows_left, out)?;
            }
        }
        Ok(())
    }
}
