//! tFileInputMSXML and tFileOutputMSXML, as a reader or a writer of XML for each schema.

use serde_json::json;

use super::{Tree, output::contents, text};
use crate::{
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

/// Each input makes a document, and the contents of their root elements are joined. That is Talend's file
/// if the inputs share no element but the root.
pub fn output(step: &Step) {
    // Text in the documents is escaped, so nothing else in them looks like this.
    const JOINT: &str = "<!---->";
    let inputs = step.inputs(Role::Rows);
    let trees: Vec<_> = inputs.iter().map(|link| Tree::of_input(step, &link.name)).collect();
    let Some(root) = shared_root(&trees) else {
        return step.block_whole("tFileOutputMSXML: inputs that share more than the root element");
    };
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
            "all_in_one": true,
            "loop": tree.each,
            "groups": tree.groups,
            "tree": contents,
            "nulls": if keeps_empty { "empty" } else { "prune" },
        });
        let written = step.add_before(&link.name, settings);
        step.add_before(
            &link.name,
            json!({ "type": "tFilterColumns", "input": written, "keep": ["xml_document"] }),
        )
    };
    let documents: Vec<_> = inputs.iter().zip(&trees).map(document).collect();
    step.set("input", step.add_before("documents", json!({ "type": "tUnite", "input": documents })));
    step.prepare("joined", "tDenormalize", json!({ "columns": { "xml_document": { "separator": JOINT } } }));
    let merged = format!("xml_document.replace({}, \"\")", java::quote(&format!("</{root}>{JOINT}<{root}>")));
    step.prepare("merged", "tMap", text::computing(json!({ "xml_document": merged })));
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

/// The name of the root element, if the trees have nothing else in common and only the first gives it attributes.
fn shared_root<'t>(trees: &'t [Tree]) -> Option<&'t str> {
    let root = trees.first()?.each.split('/').nth(1)?;
    let mut taken = Vec::new();
    for (position, tree) in trees.iter().enumerate() {
        let paths = tree.leaves.iter().map(|leaf| &leaf.path).chain([&tree.each]);
        let branch_of = |path: &'t String| path.strip_prefix(&format!("/{root}/"))?.split('/').next();
        let branches: Vec<_> = paths.map(branch_of).collect::<Option<_>>()?;
        if branches.iter().any(|branch| taken.contains(branch) || position > 0 && branch.starts_with('@')) {
            return None;
        }
        taken.extend(branches);
    }
    Some(root)
}
