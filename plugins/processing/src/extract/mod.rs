//! Components that make typed columns out of the text in one column.

mod delimited;
mod positional;
mod regex;

pub use delimited::ExtractDelimitedFields;
pub use positional::ExtractPositionalFields;
pub use regex::ExtractRegexFields;
use rowmill_sdk::{Lineage, prelude::*};
use rowmill_sdk_text::{Parser, ReadOptions, SharedText, Span};

#[settings]
struct Extraction {
    /// The string column that holds the text.
    field: String,
    /// The new columns, which go last.
    schema: Schema,
    /// Keeps `field` among the columns.
    #[default]
    keep_field: bool,
    /// Drops the rows whose `field` is null. Otherwise their new columns are null.
    #[default]
    ignore_null: bool,
    #[serde(flatten)]
    options: ReadOptions,
}

/// A planned [`Extraction`].
struct Extractor {
    field: usize,
    name: String,
    kept: Vec<usize>,
    parsers: Vec<Parser>,
    ignore_null: bool,
    main: Port,
}

/// The text of each row of a batch.
struct Texts {
    rows: Batch,
    text: SharedText,
    spans: Vec<Span>,
}

impl Extraction {
    fn plan(self, plan: &Plan) -> Result<Extractor> {
        let input = plan.input();
        let field = crate::columns::find_string(input, &self.field).map_err(|error| error.at(["field"]))?;
        let kept: Vec<usize> =
            (0..input.len()).filter(|&column| column != field || self.keep_field).collect();
        let mut schema: Schema = kept.iter().map(|&column| input[column].clone()).collect();
        Error::all(self.schema.names().filter(|name| schema.position(name).is_some()).map(|name| {
            error!("the input has a column named `{name}` already")
                .help("`schema` lists only the new columns")
                .at(["schema", name])
        }))?;
        schema.extend(self.schema.iter().cloned());
        for name in self.schema.names() {
            plan.lineage(Lineage::of(name).by(&format!("a part of {}", self.field)).using(None, &self.field));
        }
        let main = plan.output("main", &schema);
        plan.reject_output(&schema);
        plan.reads_only([field]);
        plan.carries(main, kept.iter().copied().enumerate());
        let parsers = Parser::for_each(&self.schema, &self.options, plan.job())?;
        Ok(Extractor { field, name: self.field, kept, parsers, ignore_null: self.ignore_null, main })
    }
}

impl Extractor {
    fn texts(&self, mut rows: Batch, out: &mut Out) -> Result<Texts> {
        if let Some(valid) = rows.column(self.field).validity().filter(|_| self.ignore_null) {
            out.drop_rows(valid.null_count(), &format!("`{}` is null", self.name));
            rows = rows.filter(valid.inner())?;
        }
        let (text, spans) = SharedText::gather(rows.column(self.field).texts())?;
        Ok(Texts { rows, text, spans })
    }

    /// Reads the `cells` of each new column, and sends the rows. Those in `bad` are bad already.
    fn send<Cells: ExactSizeIterator<Item = Span>>(
        &self,
        Texts { rows, text, spans }: &Texts,
        cells: impl Fn(usize) -> Cells,
        mut bad: Vec<BadRow>,
        out: &mut Out,
    ) -> Result<()> {
        let mut columns: Vec<_> = self.kept.iter().map(|&column| rows.column(column).clone()).collect();
        for (position, parser) in self.parsers.iter().enumerate() {
            columns.push(parser.parse_column(text, cells(position), &mut bad)?);
        }
        bad.iter_mut().for_each(|bad| bad.record = text.cell(spans[bad.row]).map(String::from));
        let good = out.reject(rows.with_columns(columns)?, bad)?;
        out.send(self.main, good)
    }
}
