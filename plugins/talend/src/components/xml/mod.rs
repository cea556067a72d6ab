//! XML.

pub(super) mod feed;
pub(super) mod map;
pub(super) mod multi_schema;
pub(super) mod output;
mod tree;

pub use tree::Tree;

use super::{queries, text};
use crate::translate::Step;

pub fn input(step: &Step) {
    step.set("file", step.path("FILENAME"));
    text::encoding(step);
    mapping(step);
    step.set("max_record_mib", 2047);
    text::number_separators(step);
    text::lenient_reading(step);
    step.switch("USE_SEPARATOR", &["FIELD_SEPARATOR"]).then(|| step.block_setting("USE_SEPARATOR"));
    step.ignore(&["TMP_FILENAME", "IGNORE_DTD", "GENERATION_MODE"]);
}

pub fn extract(step: &Step) {
    queries::field(step, "XMLFIELD", "errorXMLField");
    mapping(step);
    step.switch("USE_ITEMS", &["LOOP_QUERY_BASE"]).then(|| step.block_setting("USE_ITEMS"));
    step.switch("USE_XML_FIELD", &["XML_TEXT", "XML_PREFIX"]).then(|| step.block_setting("USE_XML_FIELD"));
}

fn mapping(step: &Step) {
    let queried = queries::queried(step, "MAPPING");
    step.set("loop", step.text("LOOP_QUERY"));
    queries::schema(step, &queried, |query| query);
    let nodes = queried.iter().filter(|(column, row)| row.is_on("NODECHECK") || column.kind == "Document");
    step.set("as_xml", nodes.map(|(column, _)| &column.name).collect::<Vec<_>>());
    step.set_unless("ignore_namespaces", step.flag("IGNORE_NS"), false);
    step.set_unless("limit", step.number("LIMIT"), -1);
    step.set_lossy("check_names", false, "a misspelled XPath gives nulls");
}
