//! tFileInputDelimited.

mod header;
mod source;
mod survey;

use std::sync::{Arc, Mutex};

use rowmill_sdk::{ErrorKind, prelude::*, text::Parser};
use source::Reading;
use survey::Survey;

use crate::records::{Cutter, Options};

/// Reads rows from a file of delimited text, such as CSV.
///
/// Columns are found by name in the header, whatever their order, case, spaces or underscores, and
/// those that the schema doesn't ask for are left out. The header is the first of the first 100 lines
/// that names every column. Titles above it, blank lines and rows of bare separators are passed over
/// and counted. Each file of a glob or an archive has its own header, separator, `skip` and `footer`.
///
/// A quote opens a field only as its first character, so `3" nail` is plain text. A quote that is never
/// closed, text after a closing quote, and bytes that are not of the `encoding` each make one bad row,
/// and the next line is read as usual. A record may have 64 MiB and 10,000 fields at most.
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
    options: Options,
    /// The columns. With none, all are strings, named by the first line of the file's usual width.
    schema: Option<Schema>,
    /// Whether a line names the columns. If false, they go by position.
    #[default(true)]
    header: bool,
    /// How many lines to pass over at the start, blank ones too, before any header is looked for.
    #[default]
    skip: usize,
    /// How many lines to leave out at the end. Blank ones don't count.
    #[default]
    footer: usize,
    /// The most rows to read, bad ones included.
    limit: Option<u64>,
}

/// What stays the same each time the subjob runs.
struct Reader {
    settings: FileInputDelimited,
    survey: Survey,
    parsers: Vec<Parser>,
    main: Port,
}

impl Component for FileInputDelimited {
    fn describe() -> Descriptor {
        Descriptor::source().rejects().reach(Reach::Reads)
    }

    fn plan(mut self, plan: &Plan) -> Result<Work> {
        let given = self.schema.take();
        let ports = given.as_ref().map(|schema| declare(plan, schema));
        let mut survey = Survey::new(&self, given.clone())?;

        // Standard input can't be opened again, so the run goes on from where planning stopped.
        let mut begun = None;
        let schema = match given {
            Some(schema) => schema,
            None if plan.may_read_data() => {
                let mut cutter = Cutter::new(&self.options, 0, Some(&plan.run()?))?;
                let first = cutter.next(|head| survey.of(head));
                let names = first.as_ref().map(|split| split.layout().map(|layout| layout.names.clone()));
                let names = names.transpose()?.unwrap_or_default();
                cutter.set_width(names.len());
                begun = Some((cutter, first));
                survey.expect(names.clone());
                names.into_iter().map(|name| Field::new(name, Type::String)).collect()
            }
            None => {
                plan.unknown_output("main");
                plan.unknown_output("reject");
                return Err(error!("its columns are in its file").of_kind(ErrorKind::NeedsData));
            }
        };
        let main = ports.unwrap_or_else(|| declare(plan, &schema));
        let parsers = Parser::for_each(&schema, &self.options.text, plan.job())
            .map_err(|error| error.at(["schema"]))?;
        let (reader, begun) = (Arc::new(Reader { settings: self, survey, parsers, main }), Mutex::new(begun));
        Ok(Work::source(move |run| {
            let (cutter, first) = match begun.lock()?.take() {
                Some(begun) => begun,
                None => (Cutter::new(&reader.settings.options, reader.parsers.len(), Some(run))?, None),
            };
            Ok(Reading::new(reader.clone(), cutter, first))
        }))
    }
}

fn declare(plan: &Plan, schema: &Schema) -> Port {
    let main = plan.output("main", schema);
    plan.reject_output(schema);
    main
}
