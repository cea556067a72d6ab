//! tFileOutputXML.

use rowmill_sdk::{language::Table, prelude::*};
use rowmill_sdk_files::Picker;

use super::{
    Content, Detailed, Shape, Style,
    file::{self, FileSettings},
    layout::{Layout, Target},
    tree::check_name,
};

/// Writes each row as an element with an element or an attribute for each column, and passes the rows on.
///
/// Text is escaped so that it reads back as it was. A character that XML can't hold, such as NUL, makes a
/// bad row. Bytes are written in Base64. For any other shape, use tAdvancedFileOutputXML.
///
/// ```toml
/// [components.people]
/// type = "tFixedFlowInput"
/// schema = { id = "int", name = "string", town = "string" }
/// rows = [[1, "Ada & Bo", "Rome"], [2, "Cy", "{{ null }}"]]
///
/// [components.write]
/// type = "tFileOutputXML"
/// input = "people"
/// file = "people.xml"
/// root = "people"
/// row = "person"
/// attributes = ["id"]
/// ```
///
/// `people.xml`:
///
/// ```xml
/// <?xml version="1.0" encoding="UTF-8"?>
/// <people>
///   <person id="1">
///     <name>Ada &amp; Bo</name>
///     <town>Rome</town>
///   </person>
///   <person id="2">
///     <name>Cy</name>
///   </person>
/// </people>
/// ```
#[settings]
pub struct FlatOutput {
    #[serde(flatten)]
    file: FileSettings,
    /// The root element, or a path such as `export/people`.
    #[default("root")]
    root: String,
    /// The element for each row.
    #[default("row")]
    row: String,
    /// The columns that are attributes of that element.
    #[default]
    attributes: Vec<String>,
    /// Picks columns by name, and gives their order and their spelling. A column's `source` is its name in
    /// the file.
    schema: Option<Schema>,
    /// A column that holds a whole XML document, which is written as the file. It replaces the settings
    /// that describe elements. With an `indent` it is laid out afresh. More than one row needs
    /// `split_every = 1`, or `concatenate`.
    document: Option<String>,
    /// Writes the rows' documents one after another, each with its declaration. Such a file is not itself
    /// an XML document.
    #[default]
    concatenate: bool,
    #[serde(flatten)]
    style: Style,
}

fn column(name: &str, xml: bool) -> Content {
    // Under `input_row`, even a column named `1` or `null` is a column.
    let value = Expression { text: format!("input_row.{name}"), ..Expression::default() };
    Content::Table(Detailed { value: Some(value), xml, ..Detailed::default() })
}

impl Component for FlatOutput {
    fn describe() -> Descriptor {
        file::descriptor()
    }

    fn plan(self, plan: &Plan) -> Result<Work> {
        let (main, picker) = (file::ports(plan), Picker::plan(self.schema, plan)?);
        let fields = &picker.fields;
        let (each, tree) = match &self.document {
            Some(name) => {
                fields.find(name).map_err(|error| error.at(["document"]))?;
                ("/".into(), IndexMap::from([("/".into(), column(name, true))]))
            }
            None => {
                self.root.split('/').try_for_each(check_name).map_err(|error| error.at(["root"]))?;
                check_name(&self.row).map_err(|error| error.at(["row"]))?;
                (format!("/{}/{}", self.root, self.row), tree(fields, &self.attributes)?)
            }
        };
        let table = Table { schema: fields.clone(), ..plan.input_table() };
        let shape = Shape { each, tree, groups: Vec::new(), style: self.style };
        if self.concatenate && self.document.is_none() {
            return Err(error!("only a `document` can be concatenated").at(["concatenate"]));
        }
        self.file.plan(
            Layout::plan(shape, Target::File, &table, &[], plan)?,
            Some(picker),
            self.concatenate,
            main,
            plan,
        )
    }
}

fn tree(fields: &Schema, attributes: &[String]) -> Result<IndexMap<String, Content>> {
    attributes
        .iter()
        .try_for_each(|name| fields.find(name).map(drop))
        .map_err(|error| error.at(["attributes"]))?;
    let mut tree = IndexMap::new();
    for field in fields.iter() {
        let name = field.source_name();
        check_name(name).map_err(|error| {
            error.help("give the column another name in the file, as its `source` in `schema`")
        })?;
        let path = if attributes.contains(&field.name) { format!("@{name}") } else { name.into() };
        if tree.insert(path, column(&field.name, false)).is_some() {
            return Err(error!("two columns are both named `{name}` in the file").at(["schema"]));
        }
    }
    Ok(tree)
}
