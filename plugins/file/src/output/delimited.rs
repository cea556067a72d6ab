//! tFileOutputDelimited.

use rowmill_sdk::prelude::*;
use rowmill_sdk_lines::LineWriter;

use super::{dialect::Dialect, text_file, writing::RowsFile};

/// Writes rows to a delimited file, such as CSV, and passes them on.
///
/// The file appears whole when its subjob succeeds, in folders that are made as needed. A failed or
/// killed run leaves the old file as it was. Links are followed and permissions kept. Devices, pipes
/// and `-`, which is standard output, are written as the rows come.
///
/// When rows are appended, a header is written only if the file is empty. A file with a different header is
/// refused. A missing last line break is added first.
///
/// Null and the empty string are both an empty field. A row whose fields are all empty starts with `""`, so
/// that it is not read back as a blank line. A character that the `encoding` lacks makes a bad row.
///
/// ```toml
/// [components.orders]
/// type = "tFixedFlowInput"
/// schema = { id = "int", note = "string", placed = "date", price = "decimal(10,2)" }
/// rows = [[1, "gift; wrap it", "2024-01-31", 1250.5], [2, "plain", "2024-02-01", 8]]
///
/// [components.write]
/// type = "tFileOutputDelimited"
/// input = "orders"
/// file = "-"
/// separator = ";"
/// decimal_separator = ","
/// schema = { placed = { type = "date", pattern = "dd/MM/yyyy" }, price = "decimal(10,2)", note = "string" }
/// ```
///
/// ```text
/// placed;price;note
/// 31/01/2024;1250,50;"gift; wrap it"
/// 01/02/2024;8,00;plain
/// ```
#[settings]
pub struct FileOutputDelimited {
    #[serde(flatten)]
    rows: RowsFile,
    /// Whether the file starts with the columns' names.
    #[default(true)]
    header: bool,
    #[serde(flatten)]
    dialect: Dialect,
}

impl Component for FileOutputDelimited {
    fn describe() -> Descriptor {
        text_file::descriptor()
    }

    fn plan(self, plan: &Plan) -> Result<Work> {
        let delimiters = plan.report(self.dialect.delimiters(&self.rows.text));
        let (writer, Some(delimiters)) = (self.rows.plan(plan)?, delimiters) else {
            return Ok(Work::unplanned());
        };
        let (fields, formatters) = (writer.encoder.fields(), writer.encoder.formatters.clone());
        let header = self
            .header
            .then(|| self.dialect.header(&delimiters, &writer.text, fields.iter().map(Field::source_name)));
        let layout = format!("{delimiters:?}");
        let lines = LineWriter::new(fields, formatters, delimiters)?
            .guarding_formulas(self.dialect.guards_formulas(&writer.text));
        if writer.is_unobservable() {
            plan.unobservable();
        }
        writer.of_lines(plan, lines, header, &layout, "csv")
    }
}
