//! tMergeXML.

mod element;

use std::sync::Arc;

use element::{Element, Level, Step};
use rowmill_sdk::prelude::*;
use rowmill_sdk_text::quoted;

use crate::{
    document::{Document, ROOT},
    write::steps,
};

/// The most that the rows may add to the document.
const MAX_BYTES: usize = 1 << 30;

/// Merges the XML documents of all its rows into one, which it gives as one row with one column.
///
/// Each row adds its `loop` element, with those of the elements around it that the merged document lacks. So rows of
/// several schemas, made into documents by tWriteXMLField and put together by tUnite, can nest in each other. They
/// needn't be sorted. A new element follows the last one of its name, and an element's text comes ahead of its
/// elements. The document is held in memory, and may have 1 GiB.
///
/// ```toml
/// [components.documents]
/// type = "tFixedFlowInput"
/// schema = { kind = "string", xml = "string" }
/// rows = [
///   ["customer", '<shop><customer id="1"><name>Ada</name></customer></shop>'],
///   ["customer", '<shop><customer id="2"><name>Bo</name></customer></shop>'],
///   ["order", '<shop><customer id="1"><order>7</order></customer></shop>'],
/// ]
///
/// [components.merge]
/// type = "tMergeXML"
/// input = "documents"
/// field = "xml"
/// part = "kind"
/// parts.customer = { loop = "/shop/customer" }
/// parts.order = { loop = "/shop/customer/order", groups = { "/shop/customer" = ["@id"] } }
///
/// [components.show]
/// type = "tLogRow"
/// input = "merge"
/// ```
///
/// ```text
/// <shop><customer id="1"><name>Ada</name><order>7</order></customer><customer id="2"><name>Bo</name></customer></shop>
/// ```
#[settings]
pub struct MergeXml {
    /// The string column that holds each row's document, and then the merged one. A null adds nothing.
    field: String,
    /// The string column that names each row's entry in `parts`.
    part: String,
    /// How each kind of row is merged.
    parts: IndexMap<String, Part>,
}

#[settings]
struct Part {
    /// The path of the element that each row adds, such as `/shop/customer/order`.
    #[serde(rename = "loop")]
    each: String,
    /// The paths of elements around the loop's, each with the paths of its keys. A row joins the first such element
    /// that has its keys' texts, or else adds its own. Any other element around the loop's stands once.
    #[default]
    groups: IndexMap<String, Vec<String>>,
}

impl Part {
    /// The way from the root element to the loop's.
    fn levels(&self) -> Result<Vec<Level>> {
        let each = steps(&self.each, &[])?;
        if each.len() < 2 {
            bail!("the `loop` must be below the root element");
        }
        let mut levels: Vec<_> =
            each.iter().map(|step| Level { step: Step::new(step), keys: None }).collect();
        for (group, keys) in &self.groups {
            let path = steps(group, &each)?;
            if path.len() < 2 || path.len() >= each.len() || !each.starts_with(&path) {
                bail!("`{group}` is not between the root and the loop's element");
            }
            let key = |key: &String| match steps(key, &path)?.strip_prefix(&path[..]) {
                Some(inside) => Ok(inside.iter().map(|step| Step::new(step)).collect()),
                None => Err(error!("the key `{key}` is not inside `{group}`")),
            };
            levels[path.len() - 1].keys = Some(keys.iter().map(key).collect::<Result<_>>()?);
        }
        Ok(levels)
    }
}

impl Component for MergeXml {
    fn describe() -> Descriptor {
        Descriptor::transform().reach(Reach::Nothing)
    }

    fn plan(self, plan: &Plan) -> Result<Work> {
        let main = plan.output("main", &[Field::new(&self.field, Type::String)].into_iter().collect());
        let input = plan.input();
        let string_column = |name: &str| match input.find(name)? {
            column if input[column].kind == Type::String => Ok(column),
            column => Err(error!("`{name}` is a {}, not a string", input[column].kind)),
        };
        let field = string_column(&self.field).map_err(|error| error.at(["field"]))?;
        let part = string_column(&self.part).map_err(|error| error.at(["part"]))?;
        let planned = |(name, part): (&String, &Part)| {
            Ok((name.clone(), part.levels().map_err(|error| error.at(["parts", name]))?))
        };
        let parts = Arc::new(self.parts.iter().map(planned).collect::<Result<IndexMap<_, _>>>()?);
        Ok(Work::transform(move |_| {
            Ok(Merging { field, part, parts: parts.clone(), merged: Ordered::default(), main })
        }))
    }
}

struct Merging {
    field: usize,
    part: usize,
    parts: Arc<IndexMap<String, Vec<Level>>>,
    merged: Ordered<Merged>,
    main: Port,
}

#[derive(Default)]
struct Merged {
    /// It stands for the document around the root element.
    top: Element,
    bytes: usize,
}

impl Merging {
    /// A row's document, and the way to its loop.
    fn read(&self, xml: &str, part: &str) -> Result<(Element, &[Level])> {
        let levels = self.parts.get(part).ok_or_else(|| error!("`parts` has no {}", quoted(part)))?;
        let document = Document::parse(xml).map_err(|malformed| malformed.error)?;
        let top = Element::read(&document, ROOT);
        if top.child(&levels[0].step).is_none() {
            bail!("{} lacks the root element of the part `{part}`", quoted(xml));
        }
        Ok((top, levels))
    }
}

impl Transform for Merging {
    fn process(&self, rows: Batch, out: &mut Out) -> Result<()> {
        let (documents, parts) = (rows.column(self.field).texts(), rows.column(self.part).texts());
        let read =
            |(xml, part): (Option<&str>, Option<&str>)| Some(self.read(xml?, part.unwrap_or_default()));
        let documents = documents.iter().zip(parts.iter()).filter_map(read).collect::<Result<Vec<_>>>()?;
        let mut merged = out.turn(&self.merged)?;
        for (top, levels) in documents {
            if !merged.top.is_empty() && merged.top.child(&levels[0].step).is_none() {
                bail!("a document has one root element, but the parts have different ones");
            }
            merged.bytes += merged.top.merge(top, levels);
            if merged.bytes > MAX_BYTES {
                bail!("the merged document has more than 1 GiB");
            }
        }
        Ok(())
    }

    fn finish(&self, _run: &Run) -> Result<Option<Rest>> {
        let Merged { top, bytes } = std::mem::take(&mut *self.merged.lock()?);
        if top.is_empty() {
            return Ok(None);
        }
        let mut xml = String::with_capacity(bytes);
        top.write_content(&mut xml);
        let (row, main) = (Batch::new(1, vec![Column::from_texts([Some(xml)])])?, self.main);
        Ok(Some(Rest::once(move |out| out.send(main, row))))
    }
}
