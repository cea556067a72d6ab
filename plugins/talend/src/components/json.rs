//! JSON. Talend reads it by XPath, and builds it, by way of XML, so those jobs use the XML components.

use serde_json::json;

use super::{net, queries, text, xml};
use crate::{
    java,
    project::Column,
    translate::{Property, Step, Topic},
};

/// The parameters of all the ways to read, of which only one way's are in use.
const MAPPINGS: &[&str] =
    &["LOOP_QUERY", "JSON_LOOP_QUERY", "MAPPING", "MAPPINGXPATH", "MAPPING_JSONPATH", "MAPPING_4_JSONPATH"];

pub fn input(step: &Step) {
    // Old versions have a check box in place of the list.
    let table = match step.word("READ_BY") {
        "JSONPATH" => "MAPPING_JSONPATH",
        "XPATH" => "MAPPINGXPATH",
        "" if step.flag("READ_BY_XPATH") => "MAPPINGXPATH",
        _ => "MAPPING",
    };
    if step.switch("USEURL", &["URLPATH"]) {
        let url = step.java("URLPATH").map(|java| net::spliced_url(step, java));
        extracts_from(
            step,
            step.add_before("fetch", json!({ "type": "tHttpRequest", "url": url })),
            "ResponseContent",
        );
        step.set("ignore_empty", (table != "MAPPINGXPATH").then_some(true));
        step.ignore(&["FILENAME", "ENCODING"]);
    } else if table == "MAPPINGXPATH" {
        let file = json!({
            "type": "tFileInputRaw",
            "file": step.path("FILENAME"),
            "encoding": step.text("ENCODING").filter(|name| !name.is_empty()),
            "missing": (!step.flag("DIE_ON_ERROR")).then_some("skip"),
            "max_record_mib": 1024,
        });
        extracts_from(step, step.add_before("file", file), "content");
    } else {
        step.set("file", step.path("FILENAME"));
        text::encoding(step);
        text::lenient_reading(step);
    }
    if table == "MAPPINGXPATH" {
        by_xpath(step, table)
    } else {
        by_json_path(step, table)
    }
    text::number_separators(step);
    step.ignore(&["READ_BY_XPATH"]);
}

/// Has a reader of files take its JSON from the column `field` of another component.
fn extracts_from(step: &Step, source: String, field: &str) {
    step.becomes("tExtractJSONFields");
    step.set("input", source);
    step.set("field", field);
    text::bad_rows(step, step.flag("DIE_ON_ERROR"));
}

pub fn extract(step: &Step) {
    queries::field(step, "JSONFIELD", "errorJSONField");
    if step.word("READ_BY") == "JSONPATH" {
        by_json_path(step, "MAPPING_4_JSONPATH");
        step.set("ignore_empty", true);
    } else {
        by_xpath(step, "MAPPING");
    }
}

fn by_json_path(step: &Step, table: &str) {
    let has_loop = table != "MAPPING";
    if has_loop {
        let each = step.text("JSON_LOOP_QUERY");
        step.set_unless("loop", each.as_deref().map(|each| each.trim_end_matches('.')), "$");
    }
    // With no loop, Talend runs the queries in JavaScript, and zips the lists that they give.
    step.set_unless("zip", !has_loop, false);
    let is_2_1 = step.word("JSON_PATH_VERSION") == "2_1_0";
    step.set("dialect", has_loop.then_some(if is_2_1 { "jayway_2_1" } else { "jayway" }));
    step.set("printing", if has_loop { "java" } else { "javascript" });
    step.set_lossy(
        "check_names",
        false,
        "a misspelled JSONPath gives no rows, and of a repeated name the last counts",
    );
    let starts_at_row = step.flag_or("USE_LOOP_AS_ROOT", true) || !has_loop;
    let respell = |query: String| match query.strip_prefix('$').filter(|_| starts_at_row) {
        Some(rest) if rest.starts_with("..") || !rest.starts_with('.') => format!("@{rest}"),
        Some(rest) => rest[1..].into(),
        None if query == "." => "@".into(),
        None => query,
    };
    queries::schema(step, &queries::queried(step, table), respell);
    ignore_other_ways(step);
}

fn by_xpath(step: &Step, table: &str) {
    step.becomes("tExtractXMLField");
    step.set("json", true);
    let each = step.text("LOOP_QUERY").unwrap_or_default();
    step.set("loop", Some(each.trim().trim_end_matches('/')).filter(|each| !each.is_empty()).unwrap_or("/"));
    let queried = queries::queried(step, table);
    queries::schema(step, &queried, |query| query);
    for (setting, tick) in [("as_xml", "NODECHECK"), ("as_list", "ISARRAY")] {
        let ticked = queried.iter().filter(|(_, row)| row.is_on(tick));
        step.set(setting, ticked.map(|(column, _)| &column.name).collect::<Vec<_>>());
    }
    for (column, row) in &queried {
        let query = step.text_of(row.get("QUERY"));
        let called =
            query.split_once('(').map(|(name, _)| name.trim()).filter(|name| !name.contains(['/', '[', ':']));
        if called.is_some_and(|name| !["", "text", "node"].contains(&name)) {
            // Talend computes it, and then drops the result if the loop's value is an object.
            step.block("an XPath function as a column of JSON", row.get("QUERY"));
        }
        if row.is_on("ISARRAY")
            && !row.is_on("NODECHECK")
            && !matches!(&*column.kind, "String" | "List" | "Object")
        {
            step.block(
                "an array that is read by XPath into a column that is no String or List",
                &column.name,
            );
        }
    }
    let arrays = queried.iter().filter(|(_, row)| row.is_on("ISARRAY") && !row.is_on("NODECHECK"));
    make_lists(step, &arrays.map(|(column, _)| *column).collect::<Vec<_>>());
    step.set_lossy("check_names", false, "a misspelled XPath gives nulls");
    ignore_other_ways(step);
}

/// Has each List or Object column among `arrays` hold the texts of its nodes.
fn make_lists(step: &Step, arrays: &[&Column]) {
    // XML, by way of which Talend reads these, can't hold this character.
    const SEPARATOR: &str = "\u{1}";
    let is_list = |column: &Column| {
        step.outputs().any(|link| link.column(&column.name).is_some_and(Column::is_encoded))
    };
    if !arrays.iter().any(|column| is_list(column)) {
        return;
    }
    step.set("list_separator", SEPARATOR);
    let statement = |column: &&Column| {
        let name = &column.name;
        let list =
            format!("new ArrayList<>(Arrays.asList(input_row.{name}.split({}, -1)))", java::quote(SEPARATOR));
        let value =
            if is_list(column) { format!("ObjectText.encode({list})") } else { format!("{list}.toString()") };
        format!("output_row.{name} = input_row.{name} == null ? null : {value};")
    };
    let code = arrays.iter().map(statement).collect::<Vec<_>>().join("\n");
    for link in step.outputs().filter(|link| link.connector != "REJECT") {
        step.extend(link, "tJavaRow", json!({ "code": code }));
    }
}

fn ignore_other_ways(step: &Step) {
    step.ignore(MAPPINGS);
    step.ignore(&["JSON_PATH_VERSION", "USE_NASHORN", "SPLIT_LIST", "JDK_VERSION", "USE_LOOP_AS_ROOT"]);
}

pub fn output(step: &Step) {
    step.set("file", step.path("FILENAME"));
    step.set("append", false);
    if !step.flag("GENERATE_JSON_ARRAY") {
        step.set("root", step.text("DATABLOCKNAME"));
    }
    let (own, input) = (text::written_columns(step), step.input_columns());
    step.passes_rows();
    // Talend's writer prints a decimal whole, whatever its precision.
    for column in own {
        [Property::Precision, Property::Pattern]
            .into_iter()
            .for_each(|property| step.honours(column, property));
    }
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
    let field = step.word("JSONFIELD");
    // Versions that lack the check box quote all values.
    let quotes_all = step.flag_or("QUOTE_ALL_VALUES", true);
    let keeps_nulls = step.flag("ALLOW_EMPTY_STRINGS");
    let mut tree = xml::Tree::read(step);
    step.becomes("tWriteXMLField");
    step.set("loop", &tree.each);
    step.set("groups", &tree.groups);
    step.set("nulls", if keeps_nulls { "nil" } else { "empty" });
    // Talend's fixed text is for an element that has no column.
    tree.leaves.iter_mut().filter(|leaf| !leaf.column.is_empty()).for_each(|leaf| leaf.fixed = "");
    let mut contents = xml::output::contents(step, &tree, step.input_columns(), false, true);
    for leaf in tree.leaves.iter().filter(|leaf| !leaf.path.contains('@')) {
        let Some(column) = step.input_columns().iter().find(|column| column.name == leaf.column) else {
            continue;
        };
        let attribute = format!("{}/@", leaf.path);
        let attributes = tree.leaves.iter().filter_map(|other| other.path.strip_prefix(&attribute));
        let attributes: Vec<_> = attributes.collect();
        if matches!(&*column.kind, "Object" | "List") && attributes.contains(&"class") {
            step.block("an array that is made of one column's object", &column.name);
        }
        if let Some(hint) =
            type_hint(column).filter(|_| !quotes_all && attributes.iter().all(|&name| name == "class"))
        {
            contents.insert(
                xml::output::relative(&format!("{attribute}type"), &tree.each),
                json!(step.expression_of(&hint)),
            );
        }
    }
    step.set("tree", contents);
    let conversion = json!({
        "field": field,
        "convention": "json_lib",
        "keep_root": step.flag("REMOVE_ROOT").then_some(false),
        "empty_strings": keeps_nulls.then_some(true),
    });
    step.outputs().for_each(|link| step.extend(link, "tConvertXMLToJSON", conversion.clone()));
    xml::output::documents_in(step, field);
    if !quotes_all {
        step.notice(Topic::Differs, "a number in JSON keeps all its digits, and is given no exponent");
    } else if step.flag("QUOTE_NULL_VALUES") {
        step.block_setting("QUOTE_NULL_VALUES");
    }
    step.ignore(&["COMPACT_FORMAT", "QUOTE_NULL_VALUES", "JSON_STANDARD", "DESTINATION", "ENCODING"]);
}

/// The Java of the attribute `type`, by which Talend has a number or a boolean go unquoted.
fn type_hint(column: &Column) -> Option<String> {
    let kind = if column.is_number() { "number" } else { (column.kind == "Boolean").then_some("boolean")? };
    Some(match column.is_primitive() {
        true => format!("\"{kind}\""),
        false => format!("input_row.{} == null ? null : \"{kind}\"", column.name),
    })
}
