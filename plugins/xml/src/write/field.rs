//! tWriteXMLField.

use std::sync::Arc;

use rowmill_sdk::prelude::*;

use super::{DocumentSettings, Documents, Unfinished};

/// Adds a column that holds each row, or each run of rows with one key, as an XML document.
///
/// The document is described as in tAdvancedFileOutputXML, and may have further `loops`, and up to 1 GiB.
///
/// ```toml
/// [components.lines]
/// type = "tFixedFlowInput"
/// schema = { order = "int", item = "string" }
/// rows = [[7, "bolt"], [7, "nut"], [8, "pin"]]
///
/// [components.orders]
/// type = "tWriteXMLField"
/// input = "lines"
/// field = "xml"
/// group_by = ["order"]
/// keep = ["order"]
/// loop = "/order/item"
/// tree = { "/order/@id" = "order", "." = "item" }
///
/// [components.show]
/// type = "tLogRow"
/// input = "orders"
/// ```
///
/// ```text
/// 7|<order id="7"><item>bolt</item><item>nut</item></order>
/// 8|<order id="8"><item>pin</item></order>
/// ```
#[settings]
pub struct WriteField {
    #[serde(flatten)]
    documents: DocumentSettings,
    /// The input's columns that go on too. By default, all of them.
    keep: Option<Vec<String>>,
}

impl Component for WriteField {
    fn describe() -> Descriptor {
        Descriptor::transform().reach(Reach::Nothing).rejects()
    }

    fn plan(self, plan: &Plan) -> Result<Work> {
        let input = plan.input();
        plan.reject_output(input);
        let names = self.keep.unwrap_or_else(|| input.names().map(String::from).collect());
        let kept = names.iter().map(|name| input.find(name)).collect::<Result<Vec<_>>>();
        let kept = kept.map_err(|error| error.at(["keep"]))?;
        let mut schema = kept.iter().map(|&column| input[column].clone()).collect();
        let documents = self.documents.plan(&plan.input_table(), &mut schema, &[], plan);
        let main = plan.output("main", &schema);
        let documents = Arc::new(documents?);
        Ok(Work::transform(move |_| {
            Ok(Writing {
                documents: documents.clone(),
                kept: kept.clone(),
                unfinished: Ordered::default(),
                main,
            })
        }))
    }
}

struct Writing {
    documents: Arc<Documents>,
    kept: Vec<usize>,
    unfinished: Ordered<Unfinished>,
    main: Port,
}

impl Transform for Writing {
    fn process(&self, rows: Batch, out: &mut Out) -> Result<()> {
        let mut bad = Vec::new();
        let cells = self.documents.cells(&rows, &mut bad, out)?;
        let good = out.reject_among(&rows, bad)?;
        let ready = self.documents.prepare(&rows, cells, &rows.select(&self.kept), &good)?;
        if !self.documents.joins_rows() {
            return out.send(self.main, self.documents.each(ready)?);
        }
        let ended = self.documents.gather(ready, &mut *out.turn(&self.unfinished)?)?;
        ended.map_or(Ok(()), |rows| out.send(self.main, rows))
    }

    fn finish(&self, _run: &Run) -> Result<Option<Rest>> {
        let (last, main) = (self.documents.finish(&mut *self.unfinished.lock()?)?, self.main);
        Ok(last.map(|rows| Rest::once(move |out| out.send(main, rows))))
    }
}
