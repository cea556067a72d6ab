//! tConvertJSONToXML and tConvertXMLToJSON.

use rowmill_sdk::{prelude::*, spread::Spread};

use super::{
    json_lib::JsonLib,
    named::{Named, guessed},
    to_xml,
    value::Json,
};
use crate::{
    document::{Document, ROOT},
    write::check_name,
};

/// Turns the JSON in a column into an XML document.
///
/// A member becomes an element, and an array becomes an element of that name for each item. A null is an empty
/// element. A member named `@a` is the attribute `a`, and one named `$` is its element's text. Text that
/// is XML already stays as it is, and blank text becomes null. Any other text that is not JSON is a bad row,
/// and so is a name that XML doesn't allow.
///
/// ```toml
/// [components.replies]
/// type = "tFixedFlowInput"
/// schema = { body = "string" }
/// rows = [['{"@id": 7, "tag": ["new", "red"], "note": null}']]
///
/// [components.xml]
/// type = "tConvertJSONToXML"
/// input = "replies"
/// field = "body"
/// root = "item"
///
/// [components.show]
/// type = "tLogRow"
/// input = "xml"
/// ```
///
/// ```text
/// <?xml version="1.0" encoding="UTF-8"?>
/// <item id="7"><tag>new</tag><tag>red</tag><note/></item>
/// ```
#[settings]
pub struct JsonToXml {
    /// The string column that holds the JSON, and then the XML.
    field: String,
    /// The root element, which holds the whole value. The items of an array have this name too. By default
    /// the object's first member is the root element, and its other members are left out.
    root: Option<String>,
    /// Spells a number that has a fraction or an exponent as Java spells a `double`, so that `1.50` is `1.5`.
    /// By default numbers keep their digits.
    #[default]
    as_doubles: bool,
}

impl Component for JsonToXml {
    fn describe() -> Descriptor {
        Descriptor::transform().reach(Reach::Nothing).rejects()
    }

    fn plan(self, plan: &Plan) -> Result<Work> {
        self.root.as_deref().map(check_name).transpose().map_err(|error| error.at(["root"]))?;
        converting(self.field, plan, move |text| match text.trim_start().starts_with('<') {
            true => Ok(text.into()),
            false => to_xml::document(text, self.root.as_deref(), self.as_doubles),
        })
    }
}

/// Turns the XML document in a column into JSON.
///
/// After a tWriteXMLField it builds JSON with nesting, arrays and groups. Blank text becomes null, and text
/// that is not XML is a bad row. Namespaces are left out.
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
/// field = "body"
/// group_by = ["order"]
/// keep = []
/// loop = "/order/items"
/// tree = { "/order/id" = "order", "." = "item" }
///
/// [components.json]
/// type = "tConvertXMLToJSON"
/// input = "orders"
/// field = "body"
/// keep_root = false
/// arrays = ["items"]
///
/// [components.show]
/// type = "tLogRow"
/// input = "json"
/// ```
///
/// ```text
/// {"id":7,"items":["bolt","nut"]}
/// {"id":8,"items":["pin"]}
/// ```
#[settings]
pub struct XmlToJson {
    /// The string column that holds the XML, and then the JSON.
    field: String,
    /// The rules.
    #[default(Convention::Named)]
    convention: Convention,
    /// Whether the JSON is an object with one member, named after the root element. If false, it is that
    /// member's value.
    #[default(true)]
    keep_root: bool,
    /// With `named`, the elements that are an array even when there is one.
    #[default]
    arrays: Vec<String>,
    /// With `named`, makes strings of numbers and booleans too.
    #[default]
    quote_all: bool,
    /// With `json_lib`, makes `""` of an empty element, in place of `[]`.
    #[default]
    empty_strings: bool,
}

#[settings]
enum Convention {
    /// Each element and attribute is a member, and a name that repeats has an array. Text beside them is the
    /// member `$`. Text is a number or a boolean if it is spelled just as Java prints one, so `007` is a string.
    Named,
    /// Those of the Java library json-lib, which Talend's tWriteJSONField uses. An element is an array if it
    /// has `class="array"`, or holds several elements of one name and nothing else, unless it has
    /// `class="object"`. Text is a string, unless its element has `type="number"` or `type="boolean"`, or it
    /// is `null` or a JSON array or object. `xsi:nil` is null. An attribute `a` is the member `@a`, and text
    /// beside it is `#text`.
    JsonLib,
}

impl Component for XmlToJson {
    fn describe() -> Descriptor {
        Descriptor::transform().reach(Reach::Nothing).rejects()
    }

    fn plan(self, plan: &Plan) -> Result<Work> {
        let misplaced = match self.convention {
            Convention::Named => self.empty_strings.then_some("empty_strings"),
            Convention::JsonLib if self.quote_all => Some("quote_all"),
            Convention::JsonLib => (!self.arrays.is_empty()).then_some("arrays"),
        };
        if let Some(key) = misplaced {
            return Err(error!("`{key}` is for the other `convention`").at([key]));
        }
        converting(self.field.clone(), plan, move |xml| self.convert(xml))
    }
}

impl XmlToJson {
    fn convert(&self, xml: &str) -> Result<String> {
        let document = &Document::parse(xml).map_err(|malformed| malformed.error)?;
        let root = document.elements(ROOT).next().unwrap_or(ROOT);
        let value = match self.convention {
            Convention::Named => {
                let scalar = if self.quote_all { |text: &str| Json::Text(text.into()) } else { guessed };
                Named { attribute_mark: "", arrays: &self.arrays, scalar }.value(document, root)
            }
            Convention::JsonLib => JsonLib { document, empty_strings: self.empty_strings }.root(root)?,
        };
        let name = document.local_name(root);
        let value =
            if self.arrays.iter().any(|array| array == name) { Json::Array(vec![value]) } else { value };
        let has_name = self.keep_root && !matches!(value, Json::Null);
        Ok(if has_name { Json::named(name, value) } else { value }.written())
    }
}

/// The work of replacing each text in the column `name`.
fn converting(
    name: String,
    plan: &Plan,
    convert: impl Fn(&str) -> Result<String> + Send + Sync + 'static,
) -> Result<Work> {
    let mut schema = plan.input().clone();
    let field = schema.find(&name).map_err(|error| error.at(["field"]))?;
    if schema[field].kind != Type::String {
        return Err(error!("`{name}` is a {}, not a string", schema[field].kind).at(["field"]));
    }
    schema.set(Field::new(&name, Type::String));
    let main = plan.output("main", &schema);
    plan.reject_output(plan.input());
    plan.spreads(Spread::Rows);
    Ok(Work::each_batch(move |rows, out| {
        let mut bad = Vec::new();
        let texts = rows.column(field).texts().iter().enumerate().map(|(row, text)| {
            let text = text.filter(|text| !text.trim().is_empty())?;
            let refuse = |error: Error| {
                let error = error.with_code(BadRow::MALFORMED).in_column(&name);
                bad.push(BadRow { row, error, record: Some(text.into()) });
            };
            convert(text).map_err(refuse).ok()
        });
        let mut columns = rows.columns().to_vec();
        columns[field] = Column::from_texts(texts);
        let good = out.reject_among(&rows, bad)?;
        out.send(main, rows.with_columns(columns)?.filter(&good)?)
    }))
}
