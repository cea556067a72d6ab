//! tExtractXMLField.

use std::sync::Arc;

use rowmill_sdk::{arrow_array::UInt32Array, prelude::*};

use crate::{
    document::Document,
    mapping::{Cells, Mapping, MappingOptions, Survey},
};

/// Reads the XML in a column, with a row for each node that an XPath finds there.
///
/// Each row has the other columns of the row that it came from, and then the new ones. Paths, values and
/// limits are as in tFileInputXML. A field that is null or empty, or in which the loop finds nothing, gives
/// no row and is counted. One that is not well-formed XML is a bad row.
///
/// ```toml
/// [components.orders]
/// type = "tFixedFlowInput"
/// schema = { id = "int", xml = "string" }
/// rows = [[7, "<order><line qty='2'>bolt</line><line qty='5'>nut</line></order>"]]
///
/// [components.lines]
/// type = "tExtractXMLField"
/// input = "orders"
/// field = "xml"
/// loop = "/order/line"
/// schema.item = { type = "string", source = "." }
/// schema.quantity = { type = "int", source = "@qty" }
///
/// [components.show]
/// type = "tLogRow"
/// input = "lines"
/// ```
///
/// ```text
/// 7|bolt|2
/// 7|nut|5
/// ```
#[settings]
pub struct ExtractXmlField {
    /// The string column that holds the XML.
    field: String,
    #[serde(flatten)]
    mapping: MappingOptions,
    /// Keeps the column that holds the XML.
    #[default]
    keep_field: bool,
    /// The most rows to take from each field.
    limit: Option<usize>,
}

impl Component for ExtractXmlField {
    fn describe() -> Descriptor {
        Descriptor::transform().reach(Reach::Nothing).rejects()
    }

    fn plan(self, plan: &Plan) -> Result<Work> {
        let (input, new) = (plan.input(), &self.mapping.schema);
        let is_carried = |name: &str| (self.keep_field || name != self.field) && new.position(name).is_none();
        let carried: Vec<_> = (0..input.len()).filter(|&column| is_carried(&input[column].name)).collect();
        let schema: Schema =
            carried.iter().map(|&column| &input[column]).chain(new.iter()).cloned().collect();
        let main = plan.output("main", &schema);
        plan.reject_output(&schema);

        let mapping = Mapping::plan(self.mapping, plan)?;
        let field = input.find(&self.field).map_err(|error| error.at(["field"]))?;
        if input[field].kind != Type::String {
            return Err(
                error!("`{}` is a {}, and XML is a string", self.field, input[field].kind).at(["field"])
            );
        }
        let layout = Arc::new(Layout {
            mapping,
            field,
            field_name: self.field,
            carried,
            limit: self.limit.unwrap_or(usize::MAX),
            main,
        });
        Ok(Work::transform(move |_| {
            Ok(Extraction { survey: layout.mapping.survey(), layout: layout.clone() })
        }))
    }
}

struct Layout {
    mapping: Mapping,
    field: usize,
    field_name: String,
    carried: Vec<usize>,
    limit: usize,
    main: Port,
}

struct Extraction {
    layout: Arc<Layout>,
    survey: Survey,
}

/// Rows that are not sent yet.
struct Waiting {
    cells: Cells,
    /// The input row that each came from.
    origins: Vec<u32>,
    bad: Vec<BadRow>,
}

impl Layout {
    fn waiting(&self) -> Waiting {
        Waiting { cells: self.mapping.cells(), origins: Vec::new(), bad: Vec::new() }
    }

    /// Sends what is waiting, and says whether more may follow.
    fn send(&self, waiting: &mut Waiting, input: &Batch, out: &mut Out) -> Result<bool> {
        let Waiting { cells, origins, mut bad } = std::mem::replace(waiting, self.waiting());
        let new = self.mapping.finish(cells, &mut bad)?;
        let texts = input.column(self.field).texts();
        bad.iter_mut().for_each(|bad| bad.record = Some(texts.value(origins[bad.row] as usize).into()));
        let goes_on = bad.is_empty() || !out.stops_at_bad_row();
        let carried = input.select(&self.carried).take(&UInt32Array::from(origins))?;
        let good = out.reject(carried.with_columns([carried.columns(), &new].concat())?, bad)?;
        out.send(self.main, good).map(|()| goes_on)
    }
}

impl Transform for Extraction {
    fn process(&self, rows: Batch, out: &mut Out) -> Result<()> {
        let layout = &*self.layout;
        let (mut waiting, mut empty, mut unmatched) = (layout.waiting(), 0, 0);
        for (text, row) in rows.column(layout.field).texts().iter().zip(0..) {
            let Some(text) = text.filter(|text| !text.trim().is_empty()) else {
                empty += 1;
                continue;
            };
            let document = match Document::parse(text) {
                Ok(document) => document,
                Err(malformed) => {
                    waiting.bad.push(BadRow::new(
                        waiting.cells.rows(),
                        malformed.error.in_column(&layout.field_name),
                    ));
                    waiting.cells.push_absent();
                    waiting.origins.push(row);
                    continue;
                }
            };
            let reading = layout.mapping.read(&document, &self.survey);
            let nodes = reading.nodes();
            unmatched += usize::from(!nodes.boolean());
            for &node in nodes.nodes().iter().take(layout.limit) {
                reading.push_row(node, &mut waiting.cells);
                waiting.origins.push(row);
                if waiting.cells.is_full() && !layout.send(&mut waiting, &rows, out)? {
                    return Ok(());
                }
            }
        }
        out.drop_rows(empty, "no XML");
        out.drop_rows(unmatched, "the loop finds nothing");
        layout.send(&mut waiting, &rows, out).map(drop)
    }

    fn finish(&self, _run: &Run) -> Result<Option<Rest>> {
        self.layout.mapping.judge(&self.survey).map(|()| None)
    }
}
