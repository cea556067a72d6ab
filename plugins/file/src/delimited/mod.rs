//! tFileInputDelimited.

mod header;
mod survey;
mod unaided;

use rowmill_sdk::{ErrorKind, prelude::*};
use survey::Survey;

use crate::records::{Cutter, DelimitedOptions, Format, Output};

/// Reads rows from a file of delimited text, such as CSV.
///
/// Columns are found by name in the header, whatever their order, case, spaces or underscores, and
/// those that the schema doesn't ask for are left out. The header is the first of the first 100 lines
/// that names every column. Titles above the header, blank lines and rows of only separators are skipped
/// and counted. So is a repeat of a header of several columns, as in files that were joined end to end.
/// Each file of a glob or an archive has its own header, separator, `skip` and `footer`. If `separator` is
/// not set, and the header has a space after each separator, those spaces are removed in every row. With no
/// header, that goes by the first rows.
///
/// Lines above the header that look like a table fail the job, unless `skip` passes over them. So does a later
/// header with the columns in another order, or with some renamed. One that differs only in case or quotes is a bad row.
///
/// With no `schema`, the header is the first line that is not a title. A title has one value, and either a
/// blank line follows the titles or the header has numbers under it. Where that leaves the header or the
/// separator in doubt, the job stops and names the setting that would settle it.
///
/// A quote opens a field only as its first character, so `3" nail` is plain text. A quote that is never
/// closed, text after a closing quote, and bytes that are not of the `encoding` each make one bad row,
/// and the next line is read as usual. So does a quote that shows a lost separator, as in `1,Ada"Red, tall"`,
/// and among tabs or bars, one that runs over lines which each have all the fields of a row. A record may have 64 MiB and 10,000 fields at most.
///
/// `balances.csv`:
/// ```csv
/// Balances, May
///
/// Name;Branch;ID;Balance
/// "Ng; Bo";Lyon;1;1.204,50
/// Zoë;Gent;2;
/// ```
///
/// ```toml
/// [components.balances]
/// type = "tFileInputDelimited"
/// file = "balances.csv"
/// schema = { id = "int", name = "string", balance = { type = "decimal(8,2)", default = 0 } }
/// thousands_separator = "."
/// decimal_separator = ","
///
/// [components.show]
/// type = "tLogRow"
/// input = "balances"
/// ```
///
/// ```text
/// 1|Ng; Bo|1204.50
/// 2|Zoë|0.00
/// ```
#[settings]
pub struct FileInputDelimited {
    #[serde(flatten)]
    options: DelimitedOptions,
    /// The columns. With none, all are strings, and the header names them.
    schema: Option<Schema>,
    /// Reads the `schema`'s columns by position, and all further fields as strings. The first line after
    /// `skip` names those, with `_` for each run of spaces, dots and hyphens.
    #[default]
    rest: bool,
    /// Whether a line names the columns, as it does by default. If false, they go by position. With no
    /// `schema`, `true` vouches for a header that looks like a row of values, and for a first row that looks
    /// like units.
    header: Option<bool>,
    /// Which lines are passed over. By default, lines of spaces and rows of bare separators are too.
    blank_lines: Option<BlankLines>,
    /// Without `check_fields`, takes the fields that a short row lacks as empty, so that a string is `""`.
    #[default]
    fill_short_rows: bool,
}

#[settings]
enum BlankLines {
    /// Only lines with no characters are passed over.
    Empty,
    /// Every line is a row.
    Keep,
}

impl Component for FileInputDelimited {
    fn describe() -> Descriptor {
        Descriptor::source().rejects().reach(Reach::Reads)
    }

    fn plan(self, plan: &Plan) -> Result<Work> {
        if let Some(schema) = self.schema.as_ref().filter(|_| !self.rest) {
            return Ok(Output::declare(plan, &self.options.lines.source, schema, &self.options.text)?.read(
                plan,
                Survey::new(self)?,
                None,
            ));
        }
        if let Some(columns) = plan.settled_output("main") {
            let source = &self.options.lines.source;
            let schema = source.file_column.own_columns(columns);
            let output = Output::declare(plan, source, &schema, &self.options.text)?;
            let mut survey = Survey::new(self)?;
            survey.expect(schema.names().map(String::from).collect());
            return Ok(output.read(plan, survey, None));
        }
        self.options.lines.source.probe(plan);
        if !plan.may_read_data() {
            plan.unknown_output("main");
            plan.unknown_output("reject");
            Survey::new(self)?;
            return Err(error!("its columns are in its file").of_kind(ErrorKind::NeedsData));
        }
        // Standard input can't be opened again, so the run goes on from where planning stopped.
        let mut schema = self.schema.clone().unwrap_or_default();
        let (text, mut survey) = (self.options.text.clone(), Survey::new(self)?);
        let mut cutter = Cutter::new(survey.options(), &plan.run()?)?;
        let names =
            cutter.peek(|head| survey.survey(head))?.map(|layout| layout.names.clone()).unwrap_or_default();
        schema.extend(names.iter().map(|name| Field::new(name, Type::String)));
        survey.expect(schema.names().map(String::from).collect());
        Ok(Output::declare(plan, &survey.options().source, &schema, &text)?.read(plan, survey, Some(cutter)))
    }
}
