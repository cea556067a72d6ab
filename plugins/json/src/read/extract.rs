//! tExtractJSONFields.

use std::sync::Arc;

use rowmill_sdk::{arrow_array::UInt32Array, prelude::*, tracing};

use super::{
    Loop, Mapping,
    rows::{Columns, Rows},
    survey::Survey,
};
use crate::tape::Tape;

/// Reads the JSON in one column as new, typed columns, with a row for each value that `loop` finds.
///
/// Values are found as tFileInputJSON finds them. Text that is not JSON is a bad row. A row whose text
/// is null or empty, or has nothing at `loop`, goes on once, with its new columns null. It warns of a `loop`
/// or a column that no row has.
///
/// ```toml
/// [components.replies]
/// type = "tFixedFlowInput"
/// schema = { id = "int", body = "string" }
/// rows = [[1, '{"tags": [{"name": "new"}, {"name": "red"}]}'], [2, '{"tags": []}']]
///
/// [components.tags]
/// type = "tExtractJSONFields"
/// input = "replies"
/// field = "body"
/// loop = "$.tags[*]"
/// schema = { name = "string" }
///
/// [components.show]
/// type = "tLogRow"
/// input = "tags"
/// ```
///
/// ```text
/// 1|new
/// 1|red
/// 2|
/// ```
#[settings]
pub struct ExtractFields {
    /// The string column that holds the JSON.
    field: String,
    #[serde(flatten)]
    mapping: Mapping,
    /// Keeps `field` among the columns. The new ones go last, and replace any of the same name.
    #[default]
    keep_field: bool,
    /// Drops the rows in which the loop finds nothing.
    #[default]
    ignore_empty: bool,
}

struct Extractor {
    field: usize,
    name: String,
    kept: Vec<usize>,
    mapping: Mapping,
    way: Loop,
    columns: Columns,
    ignore_empty: bool,
    main: Port,
}

impl Component for ExtractFields {
    fn describe() -> Descriptor {
        Descriptor::transform().reach(Reach::Nothing).rejects()
    }

    fn plan(self, plan: &Plan) -> Result<Work> {
        let input = plan.input();
        let field = input.find(&self.field).map_err(|error| error.at(["field"]))?;
        if input[field].kind != Type::String {
            return Err(error!("`{}` is a {}, not a string", self.field, input[field].kind).at(["field"]));
        }
        let is_replaced = |column: usize| self.mapping.schema.position(&input[column].name).is_some();
        let is_kept = |&column: &usize| (column != field || self.keep_field) && !is_replaced(column);
        let kept: Vec<usize> = (0..input.len()).filter(is_kept).collect();
        let schema: Schema =
            kept.iter().map(|&column| &input[column]).chain(self.mapping.schema.iter()).cloned().collect();
        let main = plan.output("main", &schema);
        plan.reject_output(&schema);
        let columns = Columns::plan(&self.mapping, plan.job())?;
        let way = self.mapping.plan_loop(&columns)?;
        let extractor = Arc::new(Extractor {
            field,
            name: self.field,
            kept,
            mapping: self.mapping,
            way,
            columns,
            ignore_empty: self.ignore_empty,
            main,
        });
        plan.spreads(rowmill_sdk::spread::Spread::Rows);
        Ok(Work::transform(move |_| {
            Ok(Extraction { survey: Survey::new(&extractor.columns), extractor: extractor.clone() })
        }))
    }
}

struct Extraction {
    extractor: Arc<Extractor>,
    survey: Survey,
}

impl Transform for Extraction {
    fn process(&self, rows: Batch, out: &mut Out) -> Result<()> {
        self.extractor.extract(&rows, &self.survey, out)
    }

    /// A reply often leaves out a list that is empty, so a `loop` that is never found doesn't fail the job.
    fn finish(&self, _run: &Run) -> Result<Option<Rest>> {
        let Extractor { name, mapping, way, columns, .. } = &*self.extractor;
        if mapping.check_names {
            let source = format!("`{name}`");
            self.survey.judge_columns(&source, columns)?;
            if let Some(complaint) = self.survey.complaint(&source, &mapping.rows_at, &way.steps)? {
                tracing::warn!("{complaint}; {}", complaint.help.as_deref().unwrap_or_default());
            }
        }
        Ok(None)
    }
}

impl Extractor {
    fn extract(&self, input: &Batch, survey: &Survey, out: &mut Out) -> Result<()> {
        let (mut tape, mut rows, mut sources) = (Tape::lenient(), Rows::new(&self.columns), Vec::new());
        let mut empty = 0;
        for (source, text) in input.column(self.field).texts().iter().enumerate() {
            let before = rows.len();
            if let Some(text) = text.filter(|text| !text.trim().is_empty()) {
                match tape.parse(text) {
                    Ok(document) => {
                        if let Some(place) = self.way.enter(document) {
                            self.way.rows(place, &mut |row| rows.push(row));
                        }
                        if rows.pushed == 0 {
                            survey.note_no_rows(&self.way.steps, 0, document)?;
                        }
                    }
                    Err(malformed) => rows.push_bad(malformed.error(text).in_column(&self.name)),
                }
            }
            match rows.len() == before {
                true if self.ignore_empty => empty += 1,
                true => rows.push_absent(),
                false => {}
            }
            sources.resize(rows.len(), source as u32);
            if rows.is_full() {
                self.send(input, &mut rows, std::mem::take(&mut sources), out)?;
            }
        }
        survey.note_rows(&rows)?;
        out.drop_rows(empty, "nothing at `loop`");
        self.send(input, &mut rows, sources, out)
    }

    /// Sends `rows`, each after the columns of the input row that `sources` names for it.
    fn send(&self, input: &Batch, rows: &mut Rows, sources: Vec<u32>, out: &mut Out) -> Result<()> {
        let (columns, mut bad) = rows.take()?;
        let texts = input.column(self.field).texts();
        bad.iter_mut().for_each(|bad| bad.record = Some(texts.value(sources[bad.row] as usize).into()));
        let kept = input.select(&self.kept).take(&UInt32Array::from(sources))?;
        let good =
            out.reject(kept.with_columns(kept.columns().iter().cloned().chain(columns).collect())?, bad)?;
        out.send(self.main, good)
    }
}
