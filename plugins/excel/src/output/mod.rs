//! tFileOutputExcel.

mod cells;
mod package;
mod shared;
mod sheet;
mod styles;
mod xml;

use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering::Relaxed},
};

use rowmill_sdk::{
    ExchangeRef,
    files::{Destination, Picker},
    prelude::*,
    text::{Formatter, WriteOptions},
};

use crate::address::{MAX_COLUMNS, MAX_ROWS};

/// Writes rows to a sheet of an xlsx workbook, and passes them on.
///
/// Numbers, dates and booleans are cells of their own types, and a date's `pattern` becomes its cell's
/// format. Text stays text, even if it starts with `=`. What Excel would change is written as text too: a
/// `long` or a decimal of more than 15 significant digits, and a day before March 1900.
///
/// Several components may write sheets of one workbook, in one subjob or in several. The file is
/// committed as tFileOutputDelimited's is. Adding to a workbook keeps all else that it holds, and costs a
/// copy of it. A sheet holds 1,048,576 rows, and text of more than 32,767 characters makes a bad row.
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
}

#[settings]
enum OldSheet {
    /// The new rows go under its last one. It must have the same header.
    Extend,
    /// Its rows give way to the new ones.
    Replace,
}

/// What one component writes.
struct SheetPlan {
    name: String,
    append: Option<bool>,
    old_sheet: OldSheet,
    header: bool,
    picker: Picker,
    formatters: Vec<Formatter>,
}

/// A sheet's rows. They wait with the kernel, since where they go is only known under the file's lock.
struct NewSheet {
    plan: Arc<SheetPlan>,
    rows: ExchangeRef,
    /// For each column, the longest of its first values.
    widths: Vec<AtomicUsize>,
}

impl Component for FileOutputExcel {
    fn describe() -> Descriptor {
        Descriptor::transform().rejects().sets("FILE_NAME", Type::String, "The file's absolute path.")
    }

    fn plan(self, plan: &Plan) -> Result<Work> {
        let main = plan.output("main", plan.input());
        plan.reject_output(plan.input());
        plan.report(self.check());
        // Whether the old workbook is kept is settled when it is assembled.
        let destination = Destination::unclaimed(plan, &self.file, Some(true));
        let picker = Picker::typed(self.schema, plan)?;
        if !(1..=MAX_COLUMNS as usize).contains(&picker.fields.len()) {
            bail!("a sheet holds from 1 to {MAX_COLUMNS} columns");
        }
        let formatters = Formatter::for_each(&picker.fields, &WriteOptions::default(), plan.job())?;
        let Self { sheet: name, old_sheet, header, append, .. } = self;
        let sheet = Arc::new(SheetPlan { name, append, old_sheet, header, picker, formatters });
        Ok(Work::transform(move |run| {
            run.set_own("FILE_NAME", destination.name())?;
            let widths = sheet.formatters.iter().map(|_| AtomicUsize::new(0)).collect();
            let sheet = Arc::new(NewSheet { plan: sheet.clone(), rows: run.exchange(1)?, widths });
            shared::join(sheet.clone(), &destination, run)?;
            Ok(Writing { sheet, main, rows: AtomicUsize::new(0) })
        }))
    }
}

impl FileOutputExcel {
    fn check(&self) -> Result<()> {
        if self
            .file
            .extension()
            .is_some_and(|last| ["xls", "xlsb", "ods"].iter().any(|it| last.eq_ignore_ascii_case(it)))
        {
            return Err(error!("only xlsx workbooks can be written")
                .help("end the name with `.xlsx`")
                .at(["file"]));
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
    main: Port,
    rows: AtomicUsize,
}

impl Transform for Writing {
    fn process(&self, rows: Batch, out: &mut Out) -> Result<()> {
        let (NewSheet { plan, widths, .. }, mut bad) = (&*self.sheet, Vec::new());
        let picked = plan.picker.pick(&rows, &mut bad)?;
        cells::find_unwritable(&plan.picker.fields, &picked, &mut bad);
        let good = out.reject_among(&rows, bad)?;
        let picked = picked.filter(&good)?;
        if self.rows.fetch_add(picked.len(), Relaxed) + picked.len() + usize::from(plan.header)
            > MAX_ROWS as usize
        {
            return Err(sheet::too_many_rows());
        }
        const MEASURED: usize = 50;
        let first = picked.slice(0, picked.len().min(MEASURED));
        for (texts, width) in Formatter::spell_each(&plan.formatters, &first)?.iter().zip(widths) {
            width.fetch_max((0..first.len()).map(|row| texts.row(row).len()).max().unwrap_or(0), Relaxed);
        }
        self.sheet.rows.put(out.position(), vec![(0, picked)])?;
        out.deliver(self.main, rows.filter(&good)?)
    }
}
