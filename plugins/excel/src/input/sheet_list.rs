//! tFileExcelSheetList.

use rowmill_sdk::{Splits, prelude::*};
use rowmill_sdk_files::{InputFile, InputFiles, Missing};

use super::workbook::Workbook;

/// Gives a row for each sheet of a workbook, in order.
///
/// Its columns are `sheet`, the name, and the booleans `hidden` and `empty`. An empty sheet has no value in any cell.
///
/// ```toml
/// [components.orders]
/// type = "tFixedFlowInput"
/// schema = { id = "int" }
/// rows = [[1]]
///
/// [components.write]
/// type = "tFileOutputExcel"
/// input = "orders"
/// file = "orders.xlsx"
/// sheet = "January"
///
/// [components.sheets]
/// type = "tFileExcelSheetList"
/// file = "orders.xlsx"
/// on_subjob_ok = "write"
///
/// [components.show]
/// type = "tLogRow"
/// input = "sheets"
/// ```
///
/// ```text
/// January|false|false
/// ```
#[settings]
pub struct SheetList {
    /// The workbook, in any format that tFileInputExcel reads.
    file: FilePath,
}

impl Component for SheetList {
    fn describe() -> Descriptor {
        Descriptor::source().reach(Reach::Reads)
    }

    fn plan(self, plan: &Plan) -> Result<Work> {
        rowmill_sdk_files::probe_rows(plan, &self.file, Missing::Fail);
        let columns = [("sheet", Type::String), ("hidden", Type::Boolean), ("empty", Type::Boolean)];
        let schema: Schema = columns.into_iter().map(|(name, kind)| Field::new(name, kind)).collect();
        let main = plan.output("main", &schema);
        let list = move |file: InputFile, out: &mut Out| {
            let mut book = Workbook::read(file)?;
            let mut rows = Vec::new();
            for sheet in book.sheets.clone() {
                let is_empty = book.is_empty(&sheet.name)?;
                rows.push([Value::from(sheet.name), sheet.is_hidden.into(), is_empty.into()]);
            }
            out.send(main, Batch::from_rows(&schema, rows)?)
        };
        Ok(Work::source(move |run| {
            Ok(Splits::new(InputFiles::find(&self.file, Missing::Fail, run)?, list.clone()))
        }))
    }
}
