//! tFileOutputDelimited.

use std::sync::Arc;

use rowmill_sdk::{
    files::{Destination, Encoding, Framing, OutputFile, Picker},
    prelude::*,
    text::{Delimiters, Formatter, LineWriter, WriteOptions},
};

use super::encode::{Encoder, find_binary};

/// Writes rows to a delimited file, such as CSV, and passes them on.
///
/// The file appears whole when its subjob succeeds, in folders that are made as needed. A failed or
/// killed run leaves the old file as it was. Links are followed and permissions kept. Devices, pipes
/// and `-`, which is standard output, are written as the rows come.
///
/// Rows that are added to a file get a header only if it is empty, and are refused if it has another
/// one. A missing last line break is added first.
///
/// Null and the empty string are both an empty field. A row of nothing else starts with `""`, so that
/// it reads back as a row. A character that the `encoding` lacks makes a bad row.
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
    /// The file to write, or `-` for standard output.
    file: FilePath,
    /// Whether rows are added to the file. If it is not set, the file is replaced the first time that
    /// the component writes it in a run, and added to after that.
    append: Option<bool>,
    /// Picks columns by name, and gives their order and their spelling. A column's `source` is its name
    /// in the header, and its `default` stands in for null. A `datetime` that is written as a `date`
    /// shows only its day. Any other value that its new type can't hold exactly makes a bad row.
    schema: Option<Schema>,
    /// Whether the file starts with the columns' names.
    #[default(true)]
    header: bool,
    /// What stands between fields. It may be any text.
    #[default(",")]
    separator: String,
    /// What ends each row.
    #[default("\n")]
    row_separator: String,
    /// The character that encloses a field. With `""`, fields are written just as they are, even if
    /// they hold a separator.
    #[default("\"")]
    quote: String,
    /// The character that goes ahead of a quote, and of itself, in a quoted field. By default a quote
    /// is doubled.
    escape: Option<String>,
    /// Which fields are quoted.
    #[default(Quoting::Needed)]
    quoting: Quoting,
    /// The file's encoding. `UTF-8-BOM` starts it with the byte-order mark that Excel looks for.
    #[default]
    encoding: Encoding,
    #[serde(flatten)]
    numbers: WriteOptions,
}

#[settings]
enum Quoting {
    /// Those that hold a separator, a quote or a line break.
    Needed,
    /// Every field.
    All,
    /// Every field but the header's, as in Talend's CSV mode.
    Data,
}

impl Component for FileOutputDelimited {
    fn describe() -> Descriptor {
        Descriptor::transform().rejects().sets("FILE_NAME", Type::String, "The file's absolute path.")
    }

    fn plan(mut self, plan: &Plan) -> Result<Work> {
        let main = plan.output("main", plan.input());
        plan.reject_output(plan.input());
        let destination = Destination::plan(plan, &self.file, self.append);
        let picker = plan.report(Picker::plan(self.schema.take(), plan));
        let (Some(picker), Some(delimiters)) = (picker, plan.report(self.delimiters())) else {
            return Ok(Work::unplanned());
        };

        let formatters = Formatter::for_each(&picker.fields, &self.numbers, plan.job())?;
        let of_header = Delimiters { quote_all: self.quoting == Quoting::All, ..delimiters.clone() };
        let lines = LineWriter::new(&picker.fields, formatters.clone(), delimiters)?;
        let header = self.header.then(|| of_header.join(picker.fields.iter().map(Field::source_name)));
        let framing = Framing::text(self.encoding, header, &self.row_separator);
        let destination = destination.framed(framing.map_err(|error| error.at(["encoding"]))?);

        let encoder = Encoder { lines, formatters, encoding: self.encoding };
        let planned = Arc::new(Planned { picker, encoder, main });
        Ok(Work::transform(move |run| {
            run.set_own("FILE_NAME", destination.name())?;
            Ok(Writing { file: destination.open(run)?, planned: planned.clone() })
        }))
    }
}

impl FileOutputDelimited {
    fn delimiters(&self) -> Result<Delimiters> {
        for (setting, text) in [("separator", &self.separator), ("row_separator", &self.row_separator)] {
            if text.is_empty() && !self.quote.is_empty() {
                return Err(error!("`{setting}` is empty, so the file could not be read back")
                    .help("to write texts with nothing between them, set `quote = \"\"` too")
                    .at([setting]));
            }
            let lacks = |letter| self.encoding.lacks(letter).at([setting]);
            self.encoding.encode(text, &mut Vec::new()).map_err(lacks)?;
        }
        if !self.separator.is_empty() && self.separator == self.row_separator {
            return Err(error!("`separator` and `row_separator` are the same").at(["separator"]));
        }
        let character = |setting: &str, text: &str| match text.chars().count() {
            0 | 1 => Ok(text.chars().next()),
            _ => Err(error!("`{setting}` must be one character, or \"\" for none").at([setting])),
        };
        let (quote, quote_all) = (character("quote", &self.quote)?, self.quoting != Quoting::Needed);
        let escape = character("escape", self.escape.as_deref().unwrap_or_default())?;
        if quote.is_none() && (quote_all || escape.is_some()) {
            return Err(error!("`escape` and `quoting` need a `quote`").at(["quote"]));
        }
        let (separator, row_separator) = (self.separator.clone(), self.row_separator.clone());
        Ok(Delimiters { separator, row_separator, quote, escape, quote_all })
    }
}

struct Planned {
    picker: Picker,
    encoder: Encoder,
    main: Port,
}

struct Writing {
    planned: Arc<Planned>,
    file: OutputFile,
}

impl Transform for Writing {
    fn process(&self, mut rows: Batch, out: &mut Out) -> Result<()> {
        let (Planned { picker, encoder, main }, mut bad) = (&*self.planned, Vec::new());
        let picked = picker.pick(&rows, &mut bad)?;
        find_binary(&picker.fields, &picked, &mut bad);
        let encoded = match bad.is_empty().then(|| encoder.encode(&picked)) {
            Some(Ok(encoded)) => encoded,
            _ => {
                if !encoder.encoding.is_unicode() {
                    encoder.find_unwritable(&picker.fields, &picked, &mut bad)?;
                }
                let good = out.reject_among(&rows, bad)?;
                rows = rows.filter(&good)?;
                encoder.encode(&picked.filter(&good)?)?
            }
        };
        self.file.write_in_turn(encoded.bytes(), out)?;
        // The next writer of these rows takes the same buffers.
        drop(encoded);
        out.deliver(*main, rows)
    }
}
