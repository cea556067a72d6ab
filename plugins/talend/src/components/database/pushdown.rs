//! The ELT components draw one `INSERT … SELECT`. Here each drawing becomes a component that runs it.

use super::vendor;
use crate::{
    java,
    project::{Attributes, Element, Job, Link, Node, Role},
};

/// The parameters that name an ELT component's table.
pub const NAMES: [&str; 2] = ["ELT_SCHEMA_NAME", "ELT_TABLE_NAME"];

/// Replaces each tELT…Map that only inserts, with its inputs and its output. Others stay, as blockers.
pub fn collapse(job: &mut Job) {
    let is_map = |node: &&Node| node.kind.starts_with("tELT") && node.kind.ends_with("Map");
    let next = |job: &Job| job.nodes.iter().filter(is_map).find_map(|map| statement(job, map));
    while let Some(map) = next(job) {
        let joins =
            |link: &Link| link.role == Role::Unknown && [&link.source, &link.target].contains(&&map.name);
        let tables: Vec<Link> = job.links.extract_if(.., |link| joins(link)).collect();
        // An input may serve several maps.
        let is_free =
            |name: &&String| !job.links.iter().any(|own| own.role == Role::Unknown && own.source == **name);
        let ends = tables.iter().flat_map(|link| [&link.source, &link.target]);
        let mut gone: Vec<&String> = ends.filter(is_free).collect();
        gone.extend(tables.iter().map(|link| &link.target));
        job.nodes.retain(|node| !gone.contains(&&node.name));
        for end in job.links.iter_mut().flat_map(|link| [&mut link.source, &mut link.target]) {
            if gone.contains(&&*end) {
                end.clone_from(&map.name);
            }
        }
        job.nodes.push(map);
    }
}

fn statement(job: &Job, map: &Node) -> Option<Node> {
    let links: Vec<_> = job.links_from(&map.name).filter(|link| link.role == Role::Unknown).collect();
    let [link] = links[..] else { return None };
    let output = job.node(&link.target)?;
    let drawn = map.data.all("OutputTables").find(|table| table.get("tableName") == link.name)?;
    let is_plain =
        output.value("DATA_ACTION") == "INSERT" && matches!(output.value("TABLE_ACTION"), "" | "NONE");
    let kind = match map.kind.as_str() {
        "tELTMap" => "tJDBCRow".into(),
        kind => format!("t{}Row", kind.strip_prefix("tELT")?.strip_suffix("Map")?),
    };
    vendor::split(&kind).filter(|_| is_plain)?;
    // Talend puts this name where the table's schema and name would stand.
    let renamed = output.clone().with(NAMES[0], "").with(NAMES[1], output.value("DIFFERENT_TABLE_NAME"));
    let output = if output.is_on("USE_DIFFERENT_TABLE") { &renamed } else { output };

    let entries: Vec<_> =
        drawn.all("DBMapperTableEntries").filter(|entry| !expression(entry).is_empty()).collect();
    let columns = entries
        .iter()
        .map(|entry| link.column(entry.get("name")).map_or(entry.get("name"), |own| &own.database_name));
    let values: Vec<_> = entries.iter().map(|entry| expression(entry)).collect();
    let rest = format!(" ({})\nSELECT {}", columns.collect::<Vec<_>>().join(", "), values.join(", "));
    let mut parts = earlier(job, map)?;
    parts.extend([code("INSERT INTO "), table(Some(output), &link.name), code(&rest)]);
    let mut conditions = Vec::new();
    for (number, input) in map.data.all("InputTables").enumerate() {
        parts.extend(source(job, map, input, number == 0, &mut conditions));
    }
    let filters = drawn.all("FilterEntries").filter(|filter| !expression(filter).is_empty());
    let (others, wheres): (Vec<_>, Vec<_>) =
        filters.partition(|filter| filter.get("filterKind") == "OTHER_FILTER");
    conditions.extend(wheres.into_iter().map(|filter| expression(filter).to_owned()));
    parts.extend((!conditions.is_empty()).then(|| code(&where_clause(&conditions))));
    parts.extend(others.into_iter().map(|filter| code(&format!("\n{}", expression(filter)))));
    let node = Node { kind, schemas: Vec::new(), data: Element::default(), ..map.clone() };
    let node = NAMES.iter().fold(node, |node, name| node.with(name, output.value(name)));
    Some(node.with("QUERY", &parts.join(" + ")).with("DIE_ON_ERROR", "true"))
}

/// The statements that fill a map's inputs, and so come first. There are none until those maps have
/// been replaced.
fn earlier(job: &Job, map: &Node) -> Option<Vec<String>> {
    let tables = job.links_to(&map.name).filter(|link| link.role == Role::Unknown);
    let filled =
        tables.filter_map(|link| job.node(&link.source)).filter(|node| !node.kind.ends_with("Input"));
    let statement = |node: &Node| {
        let serves_one = job.links_from(&node.name).filter(|link| link.role == Role::Unknown).count() == 1;
        let joins_in =
            node.kind.ends_with("Row") && serves_one && node.value("CONNECTION") == map.value("CONNECTION");
        joins_in.then(|| format!("{} + {}", node.value("QUERY"), code(";\n")))
    };
    filled.map(statement).collect()
}

/// The Java for one table of the `FROM` clause. Its conditions that are no part of a join go to `conditions`.
fn source(
    job: &Job,
    map: &Node,
    input: &Element,
    is_first: bool,
    conditions: &mut Vec<String>,
) -> [String; 3] {
    let (name, join) = (input.get("name"), input.get("joinType"));
    let is_joined = !is_first && !matches!(join, "" | "NO_JOIN");
    let mut on = Vec::new();
    for entry in input.all("DBMapperTableEntries").filter(|entry| !entry.get("operator").trim().is_empty()) {
        let condition =
            format!("{name}.{} {} {}", entry.get("name"), entry.get("operator").trim(), expression(entry));
        if is_joined && entry.is("join") { &mut on } else { &mut *conditions }
            .push(condition.trim_end().into());
    }
    let link = job.links_to(&map.name).find(|link| link.name == input.get("tableName"));
    let before = match (is_first, is_joined) {
        (true, _) => "\nFROM ".into(),
        (_, true) => format!("\n{} ", join.replace('_', " ")),
        _ => ", ".into(),
    };
    let alias = if name.contains('.') { String::new() } else { format!(" {name}") };
    let after = if on.is_empty() { alias } else { format!("{alias} ON {}", on.join(" AND ")) };
    [code(&before), table(link.and_then(|link| job.node(&link.source)), input.get("tableName")), code(&after)]
}

/// A filter may bring its own `AND` or `OR`, or be a clause that follows the conditions.
fn where_clause(conditions: &[String]) -> String {
    let mut clause = String::new();
    for condition in conditions {
        let first = condition.split_whitespace().next().unwrap_or_default().to_uppercase();
        clause += match first.as_str() {
            "GROUP" | "ORDER" | "HAVING" => "\n",
            _ if clause.is_empty() => "\nWHERE ",
            "AND" | "OR" => " ",
            _ => " AND ",
        };
        clause += condition;
    }
    clause
}

fn expression(entry: &Element) -> &str {
    entry.get("expression").trim()
}

/// The Java for the table that an input or an output stands for. In old versions its link names it.
fn table(node: Option<&Node>, link: &str) -> String {
    let given = |name| node.map(|node| node.value(name)).filter(|java| !matches!(*java, "" | "\"\""));
    match NAMES.map(given).into() {
        (Some(schema), Some(table)) => format!("{schema} + \".\" + {table}"),
        (None, Some(table)) => table.into(),
        (_, None) => code(link),
    }
}

/// The Java for some SQL, in which Talend fills in each `context.name`.
fn code(sql: &str) -> String {
    let mut parts = sql.split("context.");
    let first = java::quote(parts.next().unwrap_or_default());
    parts.fold(first, |joined, part| {
        let (name, rest) =
            part.split_at(part.find(|own: char| !own.is_alphanumeric() && own != '_').unwrap_or(part.len()));
        format!("{joined} + context.{name} + {}", java::quote(rest))
    })
}
