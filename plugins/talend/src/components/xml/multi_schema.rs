//! tFileInputMSXML and tFileOutputMSXML, as a reader or a writer of XML for each schema.

use serde_json::{Value, json};

use super::{
    Tree,
    output::{contents, relative},
    text,
};
use crate::{
    document::Table,
    java,
    project::{Column, Link, Role, Row},
    translate::Step,
};

/// The file is one row, from which a tExtractXMLField for each link takes that schema's rows.
pub fn input(step: &Step) {
    step.becomes("tFileInputXML");
    step.set("file", step.path("FILENAME"));
    step.set("loop", "/*");
    step.set("schema", json!({ "xml_document": { "type": "string", "source": "." } }));
    step.set("as_xml", ["xml_document"]);
    step.set("max_record_mib", 2047);
    for link in step.outputs() {
        match step
            .rows("SCHEMAS")
            .iter()
            .find(|row| [&link.name, &link.schema].iter().any(|name| *name == row.get("SCHEMA")))
        {
            Some(row) => extract(step, link, row),
            None => step.block("a link that has no schema", &link.name),
        }
    }
    block_line_count(step);
    step.ignore(&["IGNORE_DTD", "ENCODING", "ROOT_LOOP_QUERY", "IGNORE_ORDER", "SCHEMAS", "GENERATION_MODE"]);
    step.ignore(&["TRIMALL", "CHECK_DATE", "DIE_ON_ERROR"]);
}

/// The component that keeps Talend's name sees one row, so its count would be wrong.
fn block_line_count(step: &Step) {
    let variable = format!("{}_NB_LINE", step.node.name);
    step.scope.job.mentions(&variable).then(|| step.block("its count of rows", &variable));
}

fn extract(step: &Step, link: &Link, row: &Row) {
    let root = step.text("ROOT_LOOP_QUERY").unwrap_or_default();
    let path = step.text_of(row.get("LOOP_PATH"));
    let path = path.trim_start_matches('/');
    let is_sax = step.word("GENERATION_MODE") == "SAX";
    if !is_sax && !step.flag("IGNORE_ORDER") && path.contains(['/', '[', '*']) {
        step.block("a loop that is not one name, while rows keep their order", row.get("LOOP_PATH"));
    }
    let queries: Vec<_> = listed(row.get("MAPPING")).iter().map(|java| step.text_of(java)).collect();
    let queried = link.columns.iter().zip(&queries).filter(|(_, query)| !query.trim().is_empty());
    let (columns, queries): (Vec<Column>, Vec<_>) =
        queried.map(|(column, query)| (column.clone(), query)).unzip();
    let schema = step.schema_named(&link.name, &columns, |column, table| {
        text::for_reading(step, column, table);
        // Talend's usual parser gives an empty string for a missing node.
        if column.kind == "String" && !is_sax {
            table.insert("default".into(), json!(""));
        }
        let position = columns.iter().position(|other| other.name == column.name).unwrap_or(0);
        table.insert("source".into(), json!(queries[position]));
    });
    let mut each = format!("{}/{path}", root.trim_end_matches('/'));
    if !row.is_on("CREATE_EMPTY_ROW") && !queries.is_empty() {
        let is_empty =
            |query: &&String| if is_sax { format!("string({query}) = ''") } else { format!("{query} = ''") };
        each = format!("({each})[not({})]", queries.iter().map(is_empty).collect::<Vec<_>>().join(" and "));
    }
    let settings = json!({
        "field": "xml_document",
        "loop": each,
        "schema": schema,
        "trim": step.flag("TRIMALL").then_some(true),
        "check_names": false,
        "spelling": "talend",
        "validate_date": (!step.flag("CHECK_DATE")).then_some(false),
        "die_on_error": (!step.flag("DIE_ON_ERROR")).then_some(false),
    });
    step.route(link, &step.node.name);
    step.extend(link, "tExtractXMLField", settings);
    step.gives(link, columns);
}

/// The expressions that commas separate in `java`.
fn listed(java: &str) -> Vec<String> {
    let mut items = vec![String::new()];
    let mut is_quoted = false;
    let mut before = ' ';
    for letter in java.chars() {
        is_quoted ^= letter == '"' && before != '\\';
        match items.last_mut() {
            Some(item) if letter != ',' || is_quoted => item.push(letter),
            _ => items.push(String::new()),
        }
        before = letter;
    }
    items
}

/// Each row makes a document of its own, and a tMergeXML puts those together.
pub fn output(step: &Step) {
    let inputs = step.inputs(Role::Rows);
    let trees: Vec<_> = inputs.iter().map(|link| Tree::of_input(step, &link.name)).collect();
    if let Some(path) = repeated_and_fixed(&trees) {
        step.block("an element that repeats for one input, and stands once for another", path);
    }
    let keeps_empty = step.flag("CREATE_EMPTY_ELEMENT");
    let document = |(link, tree): (&&Link, &Tree)| {
        let mut contents = contents(step, tree, &link.columns, false, keeps_empty);
        for column in link.columns.iter().filter(|column| column.kind == "BigDecimal") {
            let Some(places) = column.precision else { continue };
            let value = step.expression_of(&format!("input_row.{}", column.name));
            let rounded = json!(format!("{value}?.setScale({places}, RoundingMode.HALF_UP)"));
            contents
                .values_mut()
                .filter(|content| **content == value)
                .for_each(|content| *content = rounded.clone());
        }
        let settings = json!({
            "type": "tWriteXMLField",
            "input": step.port(link),
            "field": "xml_document",
            "loop": tree.each,
            "tree": contents,
            "nulls": if keeps_empty { "empty" } else { "prune" },
        });
        let written = step.add_before(&link.name, settings);
        let columns = json!({ "xml_document": "xml_document", "xml_part": java::quote(&link.name) });
        let marking =
            json!({ "type": "tMap", "input": written, "outputs": { "main": { "columns": columns } } });
        step.add_before(&format!("{}_part", link.name), marking)
    };
    let documents: Vec<_> = inputs.iter().zip(&trees).map(document).collect();
    step.set("input", step.add_before("documents", json!({ "type": "tUnite", "input": documents })));
    let parts: Table =
        inputs.iter().zip(&trees).map(|(link, tree)| (link.name.clone(), part(tree))).collect();
    step.prepare(
        "merged",
        "tMergeXML",
        json!({ "field": "xml_document", "part": "xml_part", "parts": parts }),
    );
    step.becomes("tFileOutputXML");
    step.set("file", step.path("FILENAME"));
    step.set("append", false);
    step.set("document", "xml_document");
    step.set("indent", "  ");
    text::encoding(step);
    block_line_count(step);
    if !step.flag_or("ESCAPE_TEXT", true) {
        step.block_setting("ESCAPE_TEXT");
    }
    step.switch("ADVANCED_SEPARATOR", &["THOUSANDS_SEPARATOR", "DECIMAL_SEPARATOR"])
        .then(|| step.block_setting("ADVANCED_SEPARATOR"));
    step.ignore(&["CREATE", "DELETE_EMPTYFILE", "TRIM_TEXT", "XMLNODE_OPT_NUM"]);
}

/// One of tMergeXML's `parts`. A group's keys are all its values that are in no inner group, nor in the loop.
fn part(tree: &Tree) -> Value {
    let keys = |group: &String| {
        let is_inner = |path: &str| {
            let mut repeated = tree.groups.iter().chain([&tree.each]);
            repeated.any(|inner| inner.len() > group.len() && is_within(path, inner))
        };
        let paths = tree.leaves.iter().filter(|leaf| !leaf.is_empty()).map(|leaf| leaf.path.as_str());
        let keys = paths.filter(|path| is_within(path, group) && !is_inner(path) && !path.contains("@xmlns"));
        (group.clone(), json!(keys.map(|path| relative(path, group)).collect::<Vec<_>>()))
    };
    json!({ "loop": tree.each, "groups": tree.groups.iter().map(keys).collect::<Table>() })
}

/// An input's outermost group or loop, if another input has it around its own. Talend would make one more such element.
fn repeated_and_fixed<'t>(trees: &'t [Tree]) -> Option<&'t String> {
    let outermost = || trees.iter().map(|tree| tree.groups.first().unwrap_or(&tree.each));
    outermost().find(|outer| outermost().any(|inner| inner != *outer && is_within(inner, outer)))
}

fn is_within(path: &str, element: &str) -> bool {
    path.strip_prefix(element).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
}
