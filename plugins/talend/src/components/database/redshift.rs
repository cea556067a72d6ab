//! Redshift's bulk load in two steps: a file that goes to S3, and a `COPY` from there.

use super::{server, splice};
use crate::{
    components::is_among,
    java,
    project::{Column, Job, Link, Node, Role, Row},
    translate::Step,
};

/// The parameters with which a component reaches S3.
const S3: [&str; 12] = [
    "USE_EXISTING_CONNECTION",
    "CONNECTION",
    "CREDENTIAL_PROVIDER",
    "ACCESS_KEY",
    "SECRET_KEY",
    "INHERIT_CREDENTIALS",
    "ASSUME_ROLE",
    "ENCRYPT",
    "REGION",
    "CONFIG_CLIENT",
    "BUCKET",
    "KEY",
];

/// The options of `COPY` that take no value.
const SWITCHES: &str = "ESCAPE EXPLICIT_IDS IGNOREBLANKLINES TRIMBLANKS EMPTYASNULL BLANKSASNULL REMOVEQUOTES \
    ACCEPTANYDATE TRUNCATECOLUMNS FILLRECORD NOLOAD ROUNDEC";

pub fn prepare(job: &mut Job) {
    for position in 0..job.nodes.len() {
        let node = &job.nodes[position];
        if node.kind == "tRedshiftOutputBulk" && is_plain_upload(job, node) {
            let bulk = node.clone();
            job.nodes[position] = make_upload(job, &bulk);
        } else if node.kind == "tRedshiftBulkExec" && node.is_on("USE_EXISTING_CONNECTION_S3") {
            // The statement itself holds the keys.
            let Some(connection) = job.node(node.value("CONNECTION_S3")) else { continue };
            let keys =
                ["CREDENTIAL_PROVIDER", "ACCESS_KEY", "SECRET_KEY", "INHERIT_CREDENTIALS", "ASSUME_ROLE"];
            job.nodes[position] =
                node.clone().copying(connection, &keys, "").with("USE_EXISTING_CONNECTION_S3", "false");
        }
    }
}

fn is_plain_upload(job: &Job, bulk: &Node) -> bool {
    let appends = bulk.is_on("APPEND") && !bulk.is_on("DELETE_LOCALFILE");
    !appends
        && matches!(bulk.value("ENCODING"), "" | "\"UTF8\"")
        && !job.links_from(&bulk.name).any(Link::has_rows)
}

/// What is left of a tRedshiftOutputBulk that [`prepare`] could not take apart.
pub fn other_upload(step: &Step) {
    step.block_whole("tRedshiftOutputBulk: a file that is appended to or in UTF-16, or rows that go on");
}

/// Adds Java that spells each line, and the upload. Gives the writer that stands between them.
fn make_upload(job: &mut Job, bulk: &Node) -> Node {
    let name = &bulk.name;
    let line = vec![Column::new("line", "String")];
    let speller = Node::new("tJavaRow", &format!("{name}_line"))
        .with("CODE", &line_code(bulk))
        .with_columns(line.clone());
    let is_compressed = bulk.is_on("COMPRESS");
    let file = format!("{}{}", bulk.value("FILE"), if is_compressed { " + \".gz\"" } else { "" });
    let writer = Node { position: bulk.position, ..Node::new("tFileOutputDelimited", name) }
        .copying(bulk, &["LABEL", "COMMENT", "TSTATCATCHER_STATS"], "")
        .with("FILENAME", &file)
        .with("ENCODING", "\"UTF-8\"")
        .with_columns(line);

    // The file's name may have the time in it, so it is computed only once.
    let written = format!("((String) globalMap.get(\"{name}_FILE_NAME\"))");
    let mut upload =
        Node::new("tS3Put", &format!("{name}_upload")).with("FILE", &written).with("DIE_ON_ERROR", "true");
    let s3 = bulk.parameters.iter().filter(|(parameter, _)| S3.contains(&parameter.as_str()));
    upload.parameters.extend(s3.map(|(parameter, value)| (parameter.clone(), value.clone())));
    let has_bytes = match is_compressed {
        true => "true".into(),
        false => format!("((Integer) globalMap.get(\"{name}_NB_LINE\")) > 0"),
    };
    let settings = Node::default().with("CONDITION", &has_bytes);
    let mut links = vec![
        Link::new(Role::Rows, &speller, &writer),
        Link { settings, ..Link::new(Role::RunIf, &writer, &upload) },
    ];
    if bulk.is_on("DELETE_LOCALFILE") {
        let delete = Node::new("tFileDelete", &format!("{name}_delete")).with("FILENAME", &written);
        links.push(Link::new(Role::ComponentOk, &writer, &delete));
        job.nodes.push(delete);
    }
    for link in job.links.iter_mut().filter(|link| link.target == *name && link.has_rows()) {
        link.target.clone_from(&speller.name);
    }
    // The job's own triggers come after these.
    job.links.splice(..0, links);
    job.nodes.extend([speller, upload]);
    writer
}

/// Java for the text that separates fields, and for the one that encloses them if any does.
fn marks(node: &Node) -> (String, Option<String>) {
    let text = |java: &str| match java.strip_prefix('\'').and_then(|rest| rest.strip_suffix('\'')) {
        Some("\"") => java::quote("\""),
        Some(letter) => format!("\"{letter}\""),
        None => java::operand(java),
    };
    let separator =
        Some(node.value("FIELDSEPARATOR")).filter(|java| !java.is_empty()).map_or("\",\"".into(), text);
    let enclosure = match node.value("TEXT_ENCLOSURE") {
        "" | "EMPTY" => None,
        "DOUBLE_QUOTE" => Some(java::quote("\"")),
        java => Some(first_letter(&text(java))),
    };
    (separator, enclosure)
}

fn first_letter(java: &str) -> String {
    match java::constant(java) {
        Some(text) => java::quote(&text.chars().take(1).collect::<String>()),
        None => format!("String.valueOf({java}).substring(0, 1)"),
    }
}

/// Statements that spell a row as Talend does. A null is `\N`, even in quotes.
fn line_code(bulk: &Node) -> String {
    let text = |column: &Column| {
        let value = format!("input_row.{}", column.name);
        match (column.kind.as_str(), column.date_pattern()) {
            ("String", _) => value,
            (_, Some(pattern)) => {
                format!("{value} == null ? null : TalendDate.formatDate({pattern}, {value})")
            }
            ("byte[]", _) => format!("{value} == null ? null : new String({value}, \"UTF-8\")"),
            _ => format!("Objects.toString({value}, null)"),
        }
    };
    let values = bulk.columns().iter().map(text).collect::<Vec<_>>().join(",\n  ");
    let (separator, enclosure) = marks(bulk);
    let escape = match &enclosure {
        Some(_) => "text.replace(quote, quote + quote)",
        None => r#"text.replace("\\", "\\\\").replace(separator, "\\" + separator)"#,
    };
    let quote = enclosure.as_deref().unwrap_or("\"\"");
    format!(
        r#"String separator = "" + {separator};
String quote = {quote};
String[] texts = {{
  {values}
}};
StringJoiner fields = new StringJoiner(separator);
for (String text : texts) fields.add(quote + (text == null || text.equals("\\N") ? "\\N" : {escape}) + quote);
output_row.line = fields.toString();"#
    )
}

/// tRedshiftBulkExec, as the statement that Talend sends.
pub fn copy(step: &Step) {
    for (name, usual) in [("DATA_SOURCE_TYPE", "S3"), ("TABLE_ACTION", "NONE")] {
        if !["", usual].contains(&step.word(name)) {
            step.block_setting(name);
        }
    }
    step.becomes("tDBRow");
    server::link(step);
    let names: Vec<_> = step.node.columns().iter().map(|column| column.database_name.as_str()).collect();
    let columns = if names.is_empty() { String::new() } else { format!(" ({})", names.join(",")) };
    let operand = |name| java::operand(step.java(name).unwrap_or("\"\""));
    let source = format!("\"s3://\" + {} + \"/\" + {}", operand("BUCKET"), operand("KEY"));
    let mut parts = vec![
        format!("\"COPY \" + {} + {}", table(step), java::quote(&columns)),
        with_text("FROM", &source),
        with_text("CREDENTIALS", &credentials(step)),
    ];
    parts.extend(format_options(step));
    parts.extend(step.rows("OTHER_CONFIGURATION").iter().filter_map(|row| option(step, row)));
    let compression = step.switch("COMPRESS", &["COMPRESSION"]).then(|| step.word("COMPRESSION"));
    parts.extend(compression.map(|name| java::quote(&format!(" {name}"))));
    for (name, pattern) in [("DATEFORMAT", "DATE_PATTERN"), ("TIMEFORMAT", "TIME_PATTERN")] {
        let pattern = operand(pattern);
        match step.word(name) {
            "" | "NONE" => {}
            "PATTERN" => parts.push(with_text(name, &pattern)),
            keyword => parts.push(with_text(name, &java::quote(&keyword.to_lowercase()))),
        }
    }
    step.set("query", splice::query(step, &parts.join(" + "), &[]));
}

/// Java for a keyword of SQL and a text in quotes, after a space.
fn with_text(keyword: &str, java: &str) -> String {
    format!("\" {keyword} '\" + {java} + \"'\"")
}

/// Java for the table's name in quotes, after that of its schema if it has one.
fn table(step: &Step) -> String {
    let quoted = |name: &str| format!(r#""\"" + {name} + "\"""#);
    let name = java::operand(step.java("TABLE").unwrap_or("\"\""));
    let is_temporary = java::constant(&name).is_some_and(|name| name.trim().starts_with('#'));
    let table = quoted(&name);
    let Some(schema) = server::schema_of(server::owner(step)).filter(|_| !is_temporary) else { return table };
    let schema = java::operand(schema);
    let prefix = format!("{} + \".\"", quoted(&schema));
    match java::constant(&schema) {
        Some(name) if name.trim().is_empty() => table,
        Some(_) => format!("{prefix} + {table}"),
        None => format!(r#"({schema} == null || {schema}.isBlank() ? "" : {prefix}) + {table}"#),
    }
}

fn credentials(step: &Step) -> String {
    step.ignore(&["CONNECTION_S3", "ACCESS_KEY", "SECRET_KEY"]);
    let roles = step.rows("ROLE_TABLE").iter().map(|row| java::operand(row.get("ROLE_ARN")));
    let roles: Vec<_> = roles.collect();
    if step.flag("ASSUME_ROLE") && !roles.is_empty() {
        step.ignore(&["CREDENTIAL_PROVIDER"]);
        return format!("\"aws_iam_role=\" + {}", roles.join(" + \",\" + "));
    }
    let has_keys = matches!(step.word("CREDENTIAL_PROVIDER"), "" | "STATIC_CREDENTIALS")
        && !["ASSUME_ROLE", "INHERIT_CREDENTIALS", "USE_EXISTING_CONNECTION_S3"]
            .iter()
            .any(|name| step.flag(name));
    if !has_keys {
        step.block("S3 credentials that are neither keys nor roles of its own", "");
    }
    let as_java = |template: String| template.trim_matches(['{', '}', ' ']).to_owned();
    let access_key = step.java("ACCESS_KEY").unwrap_or("\"\"");
    let access_key = java::constant(access_key)
        .map_or_else(|| java::operand(access_key), |_| as_java(step.secret(Some("s3"), "access_key")));
    let secret_key = step.password("SECRET_KEY", Some("s3")).map_or("\"\"".into(), as_java);
    format!("\"aws_access_key_id=\" + {access_key} + \";aws_secret_access_key=\" + {secret_key}")
}

fn format_options(step: &Step) -> Vec<String> {
    server::ignore(step, "FIELDSEPARATOR TEXT_ENCLOSURE JSON_MAPPING FIXEDWIDTH_MAPPING");
    let mapping = |name| java::operand(step.word(name));
    let mut options = match step.word("IMPORT_TYPE") {
        "" | "DELIMITED_OR_CSV" => {
            let (separator, enclosure) = marks(step.node);
            let quote = enclosure.map(|quote| with_text("CSV QUOTE", &quote));
            [with_text("DELIMITER", &first_letter(&separator))].into_iter().chain(quote).collect()
        }
        "JSON" => vec![with_text("JSON", &mapping("JSON_MAPPING"))],
        "AVRO" => vec![with_text("FORMAT AS AVRO", &mapping("JSON_MAPPING"))],
        "FIXEDWIDTH" => vec![with_text("FIXEDWIDTH", &mapping("FIXEDWIDTH_MAPPING"))],
        _ => {
            step.block_setting("IMPORT_TYPE");
            Vec::new()
        }
    };
    options.extend(
        step.java("ENCODING").map(|encoding| format!("\" ENCODING \" + {}", java::operand(encoding))),
    );
    options
}

/// Java for one of the further options.
fn option(step: &Step, row: &Row) -> Option<String> {
    let (name, value) = (row.get("OTHER_PARAMETER"), row.get("DATA_VALUE"));
    let word = |word: &str| Some(java::quote(&format!(" {word}")));
    match (name, value.trim_matches('"').to_uppercase().as_str()) {
        _ if is_among(name, SWITCHES) => word(name),
        ("ACCEPTINVCHARS", "") => word(name),
        ("REGION" | "NULL" | "ACCEPTINVCHARS", _) => Some(with_text(name, &java::operand(value))),
        ("IGNOREHEADER" | "COMPROWS" | "MAXERROR", _) => {
            Some(format!("\" {name} \" + {}", java::operand(value)))
        }
        ("COMPUPDATE" | "STATUPDATE", "TRUE" | "ON") => word(&format!("{name} ON")),
        ("COMPUPDATE" | "STATUPDATE", "FALSE" | "OFF") => word(&format!("{name} OFF")),
        _ => {
            step.block_setting("OTHER_CONFIGURATION");
            None
        }
    }
}
