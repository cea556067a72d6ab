//! Text that goes to a server or comes from one.

use rowmill_sdk::{Part, RowTemplate, Template, language::RowFormatter, prelude::*};
use rowmill_sdk_files::Encoding;

/// Some templates that are filled in together for one row.
pub struct Formatters(Vec<RowFormatter>);

impl Formatters {
    /// Reports each mistake.
    pub fn plan<'t>(templates: impl IntoIterator<Item = &'t RowTemplate>, plan: &Plan) -> Self {
        Self(templates.into_iter().filter_map(|template| plan.report(plan.template(template))).collect())
    }

    pub fn fill(&self, row: &Batch, run: &Run) -> Result<Vec<Template>> {
        self.0.iter().map(|formatter| formatter.fill(row, true, run)?.remove(0)).collect()
    }
}

/// The value, if a template is one `{{ }}` and nothing else.
pub fn lone_value(template: &Template) -> Option<&Value> {
    match &template.parts[..] {
        [Part::Value(value)] => Some(value),
        _ => None,
    }
}

/// Text as it may stand in XML or HTML, in an element or in an attribute.
pub fn as_markup(text: &str) -> String {
    quick_xml::escape::escape(text).into_owned()
}

/// A byte-order mark outweighs `encoding`.
pub fn decode(bytes: &[u8], encoding: Encoding) -> Result<String> {
    let (encoding, mark) = Encoding::from_mark(bytes).unwrap_or((encoding, 0));
    let mut text = Vec::with_capacity(bytes.len());
    encoding.decoder().decode(&bytes[mark..], true, &mut text);
    String::from_utf8(text).map_err(|_| error!("it is not {encoding} text").help("set `encoding`"))
}

/// The start of what a server or a program has said, on one line.
pub fn gist(message: &str) -> String {
    let words = message.split_whitespace().flat_map(|word| [" ", word]).skip(1);
    words.flat_map(str::chars).filter(|letter| !letter.is_control()).take(400).collect()
}
