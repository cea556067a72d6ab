//! tFileOutputExcel.

mod archive;
mod cells;
mod growing;
mod legacy;
mod overlay;
mod package;
mod padding;
mod rewrites;
mod shared;
mod sheet;
mod styles;

use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering::Relaxed},
};

use rowmill_sdk::{ExchangeRef, prelude::*};
use rowmill_sdk_files::{Destination, Picker};
use rowmill_sdk_lines::SpellColumn;
use rowmill_sdk_text::{Formatter, WriteOptions};

use crate::{
    address::{Area, MAX_COLUMNS, MAX_ROWS},
    input::workbook::Workbook,
};

/// Writes rows to a sheet of an xlsx or xls workbook, and passes them on.
///
/// Numbers, dates and booleans are cells of their own types, and a date's `pattern` becomes its cell's
/// format. Text stays text, even if it starts with `=`. Values that Excel can't hold exactly are written as
/// text too: a `long` or a decimal of more than 15 significant digits, and a day before March 1900.
///
/// Several components may write sheets of one workbook, in one subjob or in several. The file is
/// committed as tFileOutputDelimited's is. Adding to a workbook keeps all else that it holds, and costs a
/// copy of it, except where a loop adds rows or sheets to an xlsx workbook. A sheet holds 1,048,576 rows, and
/// text of more than 32,767 characters makes a bad row.
///
/// An xls sheet holds 65,536 rows and 256 columns. Such a workbook can be added to only as long as no other
/// program has saved it.
///
/// ```toml
/// [components.orders]
/// type = "tFixedFlowInput"
/// schema = { id = "int", note = "string", price = "decimal(10,2)" }
/// rows = [[1, "=1+1", 12.5], [2, "plain", 8]]
///
/// [components.write]
/// type = "tFileOutputExcel"
/// input = "orders"
/// file = "report.xlsx"
/// sheet = "Orders"
///
/// [components.read]
/// type = "tFileInputExcel"
/// file = "report.xlsx"
/// on_subjob_ok = "write"
///
/// [components.show]
/// type = "tLogRow"
/// input = "read"
/// ```
///
/// ```text
/// 1|=1+1|12.5
/// 2|plain|8
/// ```
#[settings]
pub struct FileOutputExcel {
    /// The workbook to write, or `-` for standard output.
    file: FilePath,
    /// Its format. By default it is `xls` for a file of that extension, and otherwise `xlsx`.
    format: Option<Format>,
    /// The sheet's name.
    #[default("Sheet1")]
    sheet: String,
    /// Whether the workbook that exists is added to. If it is not set, the workbook is replaced the
    /// first time that it is written in a run, and added to after that.
    append: Option<bool>,
    /// What becomes of a sheet of this name in a workbook that is added to.
    #[default(OldSheet::Extend)]
    old_sheet: OldSheet,
    /// Picks columns by name, and gives their order and their types. A column's `source` is its name in
    /// the header, and its `default` stands in for null. A value that its new type can't hold exactly
    /// makes a bad row.
    schema: Option<Schema>,
    /// Whether the sheet starts with the columns' names.
    #[default(true)]
    header: bool,
    /// The cell that the header, or else the first row, starts at.
    #[default("A1")]
    first_cell: String,
    /// Whether the sheet is written when there are no rows. If false, `append` must be set, and a workbook
    /// that would have been replaced is removed.
    #[default(true)]
    keep_empty: bool,
}

#[settings]
enum Format {
    /// Excel's format since 2007.
    Xlsx,
    /// The binary format before that.
    Xls,
}

impl Format {
    /// The rows and the columns that a sheet holds.
    fn limits(self) -> (u32, u32) {
        match self {
            Self::Xlsx => (MAX_ROWS, MAX_COLUMNS),
            Self::Xls => (legacy::MAX_ROWS, legacy::MAX_COLUMNS),
        }
    }
}

#[settings]
enum OldSheet {
    /// The new rows go under its last one. It must have the same header.
    Extend,
    /// Its rows give way to the new ones.
    Replace,
    /// The new cells take the places of the old ones and keep their look, as in a template. All others stay.
    Overwrite,
}

/// What one component writes.
struct SheetPlan {
    component: String,
    name: String,
    append: Option<bool>,
    old_sheet: OldSheet,
    header: bool,
    format: Format,
    first_row: u32,
    first_column: u32,
    keep_empty: bool,
    clocks: cells::Clocks,
    picker: Picker,
    formatters: Vec<Formatter>,
}

/// A sheet's rows. They wait with the kernel, since where they go is only known under the file's lock.
struct NewSheet {
    plan: Arc<SheetPlan>,
    rows: ExchangeRef,
    /// For each column, the longest of its first values.
    widths: Vec<AtomicUsize>,
    count: AtomicUsize,
}

impl NewSheet {
    fn is_wanted(&self) -> bool {
        self.plan.keep_empty || self.count.load(Relaxed) > 0
    }

    /// In characters. A date or a number in too narrow a column shows as `####`.
    fn column_widths(&self) -> impl Iterator<Item = usize> {
        let names = self.plan.picker.fields.iter().map(|field| field.source_name().chars().count());
        names.zip(&self.widths).map(|(name, values)| (values.load(Relaxed).max(name) + 2).clamp(9, 60))
    }

    /// Takes out its rows, after the header if it has one and that is `wanted`.
    fn batches(&self, wanted: bool) -> impl Iterator<Item = Result<Batch>> {
        let names =
            self.plan.picker.fields.iter().map(|field| Column::from_texts([Some(field.source_name())]));
        let header = (self.plan.header && wanted).then(|| Batch::new(1, names.collect()));
        let rows =
            std::iter::from_fn(|| self.rows.take(0).map(|next| next.map(|(_, rows)| rows)).transpose());
        header.into_iter().chain(rows)
    }

    /// Whether it goes under values of the sheet `name`. It fails if they are under another header.
    fn extends(&self, old: &mut Workbook, name: &str) -> Result<bool> {
        let plan = &self.plan;
        if plan.old_sheet != OldSheet::Extend {
            return Ok(false);
        }
        let top = old.top(name, &Area::ALL, Some(false))?;
        let names: Vec<_> = plan.picker.fields.iter().map(Field::source_name).collect();
        let columns = (plan.first_column..).take(names.len());
        let is_same = || top.find(&names).is_ok_and(|found| found.columns.into_iter().eq(columns));
        if plan.header && !top.rows.is_empty() && !is_same() {
            return Err(error!("its sheet `{name}` has another header, so these rows can't be added to it")
                .help(
                    "write the same columns or another sheet; `old_sheet = \"replace\"` would lose its rows",
                ));
        }
        Ok(!top.rows.is_empty())
    }
}

impl Component for FileOutputExcel {
    fn describe() -> Descriptor {
        Descriptor::transform().confined().rejects().sets(
            "FILE_NAME",
            Type::String,
            "The file's absolute path.",
        )
    }

    fn plan(self, plan: &Plan) -> Result<Work> {
        let main = plan.output("main", plan.input());
        plan.reject_output(plan.input());
        plan.report(self.check());
        let format =
            self.format.unwrap_or(if self.has_extension("xls") { Format::Xls } else { Format::Xlsx });
        let destination = Destination::unclaimed(plan, &self.file, self.append)
            .in_sections(if format == Format::Xls { "xls" } else { "xlsx" });
        destination.probe(plan);
        let place: Area = self.first_cell.parse().map_err(|error: Error| error.at(["first_cell"]))?;
        let (first_row, first_column) = (*place.rows.start(), *place.columns.start());
        let picker = Picker::typed(self.schema, plan)?;
        let (most_rows, most_columns) = format.limits();
        if picker.fields.is_empty() || first_column as usize + picker.fields.len() > most_columns as usize {
            bail!("a sheet holds from 1 to {most_columns} columns");
        }
        if first_row >= most_rows {
            return Err(sheet::too_many_rows(most_rows).at(["first_cell"]));
        }
        let formatters = Formatter::for_each(&picker.fields, &WriteOptions::default(), plan.job())?;
        let Self { sheet: name, old_sheet, header, append, keep_empty, .. } = self;
        let sheet = Arc::new(SheetPlan {
            component: format!("`{}` of {}", plan.name(), plan.job().name),
            name,
            append,
            old_sheet,
            header,
            format,
            first_row,
            first_column,
            keep_empty,
            clocks: cells::Clocks::new(&picker.fields, plan.job())?,
            picker,
            formatters,
        });
        Ok(Work::transform(move |run| {
            run.set_own("FILE_NAME", destination.name())?;
            let widths = sheet.formatters.iter().map(|_| AtomicUsize::new(0)).collect();
            let sheet =
                Arc::new(NewSheet { plan: sheet.clone(), rows: run.exchange(1)?, widths, count: 0.into() });
            Ok(Writing { book: shared::join(sheet.clone(), &destination, run)?, sheet, main })
        }))
    }
}

impl FileOutputExcel {
    fn has_extension(&self, wanted: &str) -> bool {
        self.file.extension().is_some_and(|last| last.eq_ignore_ascii_case(wanted))
    }

    fn check(&self) -> Result<()> {
        if self.format.is_none() && (self.has_extension("xlsb") || self.has_extension("ods")) {
            return Err(error!("only xlsx and xls workbooks can be written")
                .help("end the name with `.xlsx`")
                .at(["file"]));
        }
        if !self.keep_empty && self.append.is_none() {
            return Err(error!("with `keep_empty = false`, `append` must say whether an old workbook stays")
                .at(["keep_empty"]));
        }
        let name = &self.sheet;
        let is_refused = |letter: char| letter.is_control() || r"\/?*[]:".contains(letter);
        if !(1..=31).contains(&name.encode_utf16().count())
            || name.contains(is_refused)
            || name.trim_matches('\'') != name
        {
            return Err(error!("{name:?} can't name a sheet")
                .help(r"use 1 to 31 characters, none of \ / ? * [ ] : and no apostrophe at either end")
                .at(["sheet"]));
        }
        Ok(())
    }
}

struct Writing {
    sheet: Arc<NewSheet>,
    book: Arc<shared::Shared>,
    main: Port,
}

impl Transform for Writing {
    fn process(&self, rows: Batch, out: &mut Out) -> Result<()> {
        let (NewSheet { plan, widths, count, .. }, mut bad) = (&*self.sheet, Vec::new());
        let picked = plan.picker.pick(&rows, &mut bad)?;
        cells::find_unwritable(&plan.picker.fields, &picked, &mut bad);
        let good = out.reject_among(&rows, bad)?;
        let picked = picked.filter(&good)?;
        let (most, _) = plan.format.limits();
        if count.fetch_add(picked.len(), Relaxed) + picked.len() + usize::from(plan.header) > most as usize {
            return Err(sheet::too_many_rows(most));
        }
        const MEASURED: usize = 50;
        let first = picked.slice(0, picked.len().min(MEASURED));
        for (texts, width) in Formatter::spell_each(&plan.formatters, &first)?.iter().zip(widths) {
            width.fetch_max((0..first.len()).map(|row| texts.row(row).len()).max().unwrap_or(0), Relaxed);
        }
        self.sheet.rows.put(out.position(), vec![(0, picked)])?;
        out.deliver(self.main, rows.filter(&good)?)
    }

    fn finish(&self, _run: &Run) -> Result<Option<Rest>> {
        self.book.end_sheet().map(|()| None)
    }
}
