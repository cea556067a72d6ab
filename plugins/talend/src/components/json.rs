//! JSON.

use serde_json::json;

use super::{net, queries, text, xml};
use crate::{
    document::Table,
    translate::{Step, Topic},
};

pub fn input(step: &Step) {
    let table = match step.word("READ_BY") {
        "JSONPATH" => "MAPPING_JSONPATH",
        "XPATH" => return step.block_whole("tFileInputJSON: JSON that is read by XPath"),
        _ if step.flag("READ_BY_XPATH") => {
            return step.block_whole("tFileInputJSON: JSON that is read by XPath");
        }
        _ => "MAPPING",
    };
    if step.switch("USEURL", &["URLPATH"]) {
        // The text is fetched, and read as any column's.
        let url = step.java("URLPATH").map(|java| net::spliced_url(step, java));
        step.becomes("tExtractJSONFields");
        step.set("input", step.add_before("fetch", json!({ "type": "tHttpRequest", "url": url })));
        step.set("field", "ResponseContent");
        step.set("ignore_empty", true);
        text::bad_rows(step, step.flag("DIE_ON_ERROR"));
        step.ignore(&["FILENAME", "ENCODING"]);
    } else {
        step.set("file", step.path("FILENAME"));
        text::encoding(step);
        text::lenient_reading(step);
    }
    mapping(step, table);
    text::number_separators(step);
}

pub fn extract(step: &Step) {
    if step.word("READ_BY") != "JSONPATH" {
        return step.block_whole("tExtractJSONFields: JSON that is read by XPath");
    }
    queries::field(step, "JSONFIELD", "errorJSONField");
    mapping(step, "MAPPING_4_JSONPATH");
    step.set("ignore_empty", true);
}

fn mapping(step: &Step, table: &str) {
    let queried = queries::queried(step, table);
    if table == "MAPPING" {
        // With no loop, Talend zips the lists that the queries give.
        let gives_list = queried
            .iter()
            .any(|(_, row)| ["*", "..", "?("].iter().any(|mark| row.get("QUERY").contains(mark)));
        gives_list.then(|| step.block_setting(table));
    } else {
        let each = step.text("JSON_LOOP_QUERY");
        step.set_unless("loop", each.as_deref().map(|each| each.trim_end_matches('.')), "$");
    }
    step.set_lossy(
        "check_names",
        false,
        "a misspelled JSONPath gives no rows, and of a repeated name the last counts",
    );
    let starts_at_row = step.flag_or("USE_LOOP_AS_ROOT", true) || table == "MAPPING";
    queries::schema(step, &queried, |query| match query.strip_prefix('$').filter(|_| starts_at_row) {
        Some(rest) if rest.starts_with("..") || !rest.starts_with('.') => format!("@{rest}"),
        Some(rest) => rest[1..].into(),
        None => query,
    });
    step.ignore(&["LOOP_QUERY", "JSON_LOOP_QUERY", "MAPPING", "MAPPINGXPATH", "MAPPING_JSONPATH"]);
    step.ignore(&["JSON_PATH_VERSION", "USE_NASHORN", "SPLIT_LIST", "JDK_VERSION"]);
}

pub fn output(step: &Step) {
    step.set("file", step.path("FILENAME"));
    step.set("append", false);
    if !step.flag("GENERATE_JSON_ARRAY") {
        step.set("root", step.text("DATABLOCKNAME"));
    }
    let (own, input) = (text::written_columns(step), step.input_columns());
    step.passes_rows();
    // The writer goes by its input's columns and their patterns.
    if !own
        .iter()
        .map(|it| (&it.name, it.date_pattern()))
        .eq(input.iter().map(|it| (&it.name, it.date_pattern())))
    {
        let main = json!({ "schema": step.schema_with(own, text::for_writing), "pass": ["*"] });
        step.prepare("columns", "tMap", json!({ "outputs": { "main": main } }));
        step.is_bypassed();
    }
    step.ignore(&["DATABLOCKNAME", "CREATE"]);
}

pub fn write_field(step: &Step) {
    let tree = xml::Tree::read(step);
    let skipped = usize::from(step.flag("REMOVE_ROOT"));
    let mut columns = Table::new();
    let mut is_plain = step.rows("GROUPBYS").is_empty();
    for leaf in &tree.leaves {
        let steps: Vec<_> =
            leaf.path.split('/').skip(1 + skipped).map(|name| format!("['{name}']")).collect();
        let is_member = !leaf.path.contains(['@', '[']) && !leaf.column.is_empty() && !steps.is_empty();
        let place = leaf.path.split('/').skip(1 + skipped).collect::<Vec<_>>().join(".");
        let place = if leaf.path.contains('.') { steps.concat() } else { place };
        is_plain &= is_member && columns.insert(leaf.column.into(), json!(place)).is_none();
    }
    if !is_plain {
        return step.block_whole("tWriteJSONField: arrays, groups or constants");
    }
    let field = step.word("JSONFIELD");
    step.set("field", field);
    step.set("columns", columns);
    step.gives_all(&xml::with_field(step.input_columns(), field));
    step.notice(Topic::Differs, "a value in JSON has its column's type, and is not guessed from its text");
    step.ignore(&["COMPACT_FORMAT", "QUOTE_NULL_VALUES", "ALLOW_EMPTY_STRINGS", "DESTINATION", "ENCODING"]);
}
