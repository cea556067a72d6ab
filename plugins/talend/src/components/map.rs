//! tMap.

use serde_json::{Value, json};

use super::{convert, text};
use crate::{
    document::Table,
    java,
    project::{Attributes, Column, Element, Link, Role},
    translate::{RowName, Step, Topic},
};

pub fn map(step: &Step) {
    let data = &step.node.data;
    if data.name.is_empty() {
        return step.block_whole("tMap: a map in the binary format of Talend 4.0 and before");
    }
    inputs(step, data);
    outputs(step);
    block_side_effects(step, data);

    if !step.flag_or("DIE_ON_ERROR", true)
        && !data.all("outputTables").any(|table| is_linked_error_table(step, table))
    {
        text::bad_rows(step, false);
    }

    step.ignore(&[
        "ENABLE_AUTO_CONVERT_TYPE",
        "CHANGE_HASH_AND_EQUALS_FOR_BIGDECIMAL",
        "LEVENSHTEIN",
        "JACCARD",
    ]);
    step.ignore(&["TEMPORARY_DATA_DIRECTORY", "ROWS_BUFFER_SIZE", "LKUP_PARALLELIZE"]);
}

/// The filter, the lookups and the variables.
pub fn inputs(step: &Step, data: &Element) {
    let table_of = |link: &Link| data.all("inputTables").find(|table| table.get("name") == link.name);
    step.set("filter", step.input().and_then(table_of).and_then(|table| filter(step, table)));

    let catches_misses = data.all("outputTables").any(|table| table.is("rejectInnerJoin"));
    let links = step.inputs(Role::Lookup);
    let mut lookups = Table::new();
    for table in data.all("inputTables") {
        let Some(link) = links.iter().find(|link| link.name == table.get("name")) else { continue };
        step.name_row(&link.name, RowName::Prefix(link.name.clone()));
        lookups.insert(link.name.clone(), lookup(step, link, table));
        if !table.is("innerJoin") || catches_misses {
            step.name_row(&link.name, RowName::Missable);
        }
    }
    step.set("lookups", lookups);
    variables(step, data, data.all("inputTables").skip(1).any(|table| table.is("innerJoin")));
}

fn filter(step: &Step, table: &Element) -> Option<String> {
    let java = table.get("expressionFilter");
    let is_in_use =
        table.is("activateExpressionFilter") && !java::is_blank(java) && !is_always_true(table, java);
    is_in_use.then(|| step.expression_of(java))
}

/// An output's own row is null while its filter runs, so `out1 == null || …` goes no further.
fn is_always_true(table: &Element, filter: &str) -> bool {
    let starts_so = java::Code::new(filter).reads(0, &[table.get("name"), "=", "=", "null", "|", "|"]);
    table.name == "outputTables" && starts_so && java::list(filter, "?").len() == 1
}

/// The entries of a table that have an expression, each with its name.
fn entries(table: &Element) -> impl Iterator<Item = (&str, &str)> {
    let all = table.all("mapperTableEntries").map(|entry| (entry.get("name"), entry.get("expression")));
    all.filter(|(_, java)| !java::is_blank(java))
}

/// An expression for a column. A tMap may be told to convert one that only names a column of another type.
fn value(step: &Step, java: &str, wanted: Option<&Column>) -> String {
    let named = java.trim().split_once('.').and_then(|(row, name)| step.scope.job.flow(row)?.column(name));
    let (value, converts) = (step.expression_of(java), step.flag("ENABLE_AUTO_CONVERT_TYPE"));
    let pair = named.zip(wanted).filter(|(from, to)| converts && from.java_type() != to.java_type());
    pair.and_then(|(from, to)| convert::converted(&value, from, to)).unwrap_or(value)
}

/// Talend pastes an expression into `row.column = …;`, so statements may follow it and set that column again.
/// A lambda can hold those.
fn as_expression(java: &str, row: &str, column: &Column) -> String {
    let parts = java::list(&java::without_comments(java), ";");
    let Some((first, statements)) = parts.split_first().filter(|_| parts.len() > 1) else {
        return java.into();
    };
    let local = format!("{}_value", column.name);
    let statements = java::replace(&statements.join("; "), |code, at| {
        (code.starts_name(at) && code.reads(at, &[row, ".", &column.name]))
            .then(|| (at..at + 3, local.clone()))
    });
    let kind = column.java_type();
    format!(
        "Optional.of(0).map(once -> {{ {kind} {local} = {first}; {statements}; return {local}; }}).orElse(null)"
    )
}

/// Blocks what an expression can do only because Talend pastes it into the subjob's code. In Rowmill a change to
/// an input's column stays inside its expression, and a `return` would end only the lambda.
fn block_side_effects(step: &Step, data: &Element) {
    let filters = data.children.iter().filter(|table| table.is("activateExpressionFilter"));
    let values = data.children.iter().flat_map(entries).map(|(_, java)| java);
    let all: Vec<&str> = filters.map(|table| table.get("expressionFilter")).chain(values).collect();
    let codes: Vec<_> = all.iter().map(|java| java::Code::new(java)).collect();
    for (position, (java, code)) in all.iter().zip(&codes).enumerate() {
        let is_named_elsewhere = |column: &[&str]| {
            let mut others = codes.iter().enumerate().filter(|(other, _)| *other != position);
            others
                .any(|(_, other)| (0..other.len()).any(|at| other.starts_name(at) && other.reads(at, column)))
        };
        let changes_shared_column = |at: usize| {
            data.all("inputTables").any(|table| table.get("name") == code.text(at))
                && code.starts_name(at)
                && code.is_assigned(&(at..at + 3))
                && is_named_elsewhere(&[code.text(at), ".", code.text(at + 2)])
        };
        if (0..code.len()).any(changes_shared_column) {
            step.block("an expression sets an input's column that another expression uses", java);
        }
        if returns(code) {
            step.block("`return` in an expression", java);
        }
    }
}

/// Whether there is a `return` outside all parentheses. One inside them belongs to a lambda or a class.
fn returns(code: &java::Code) -> bool {
    let mut depth = 0;
    (0..code.len()).map(|at| code.text(at)).any(|token| {
        depth += i32::from(token == "(") - i32::from(token == ")");
        token == "return" && depth == 0
    })
}

/// On the first row, the variables that are still `ahead` have no value yet. Talend's primitives are zero then.
fn with_first_values(java: &str, ahead: &[Column]) -> String {
    java::replace(java, |code, at| {
        let is_read =
            code.starts_name(at) && code.reads(at, &["Var", "."]) && !code.is_assigned(&(at..at + 3));
        let variable = ahead.iter().find(|variable| is_read && variable.name == code.text(at + 2))?;
        Some((at..at + 3, format!("(Var.{} ?? {})", variable.name, variable.zero()?)))
    })
}

fn lookup(step: &Step, link: &Link, table: &Element) -> Value {
    let expression = |(name, java): (&str, &str)| (name.to_owned(), json!(step.expression_of(java)));
    let key = |(name, java): (&str, &str)| (name.to_owned(), json!(value(step, java, link.column(name))));
    let mode = table.get("matchingMode");
    let on: Table = entries(table).filter(|_| mode != "ALL_ROWS").map(key).collect();
    let (is_inner, filter) = (table.is("innerJoin"), filter(step, table));
    let reloads = table.get("lookupMode").contains("RELOAD");
    let set = table.all("globalMapKeysValues").filter(|_| reloads).map(|entry| {
        let key = java::constant(entry.get("name"));
        key.is_none().then(|| step.block("a computed key for globalMap", entry.get("name")));
        expression((&key.unwrap_or_default(), entry.get("expression")))
    });
    let mut set: Table = set.collect();
    let caches = table.get("lookupMode") == "CACHE_OR_RELOAD";
    if caches && set.is_empty() {
        // Talend's cache goes by the keys of the join, and Rowmill's by what is set.
        set.extend(
            on.iter()
                .map(|(column, key)| (format!("{}.{}.{column}", step.node.name, link.name), key.clone())),
        );
    }
    if table.is("persistent") {
        step.notice(
            Topic::Differs,
            "a lookup that was stored on disk is held in memory, and rows keep their order",
        );
    }
    let (matches, filter_misses) = match mode {
        _ if on.is_empty() => (None, Some(if is_inner { "each" } else { "never" })),
        "ALL_MATCHES" => (Some("all"), Some("each")),
        "FIRST_MATCH" => (Some("first"), None),
        _ => (None, None),
    };
    json!({
        if reloads { "reload" } else { "input" }: step.port(link),
        "set": set,
        "cache": caches.then_some(true),
        "on": on,
        "join": is_inner.then_some("inner"),
        "match": matches,
        "filter": filter,
        "filter_misses": filter.as_ref().and(filter_misses),
    })
}

fn variables(step: &Step, data: &Element, has_inner_join: bool) {
    let all: Vec<_> = data.all("varTables").flat_map(|table| table.all("mapperTableEntries")).collect();
    let mut variables = Table::new();
    let mut keeps_state = false;
    let declared = |entry: &&Element| Column {
        nullable: entry.is("nullable"),
        ..Column::new(entry.get("name"), entry.get("type"))
    };
    let columns: Vec<Column> = all.iter().map(declared).collect();
    for (position, (entry, column)) in all.iter().zip(&columns).enumerate() {
        let java = entry.get("expression");
        let value = if java::is_blank(java) {
            column.zero().unwrap_or("null").into()
        } else {
            with_first_values(&step.expression_of(&as_expression(java, "Var", column)), &columns[position..])
        };
        let is_read_early = all[..=position].iter().any(|other| {
            let java = other.get("expression");
            let own_statements =
                (other.get("name") == column.name).then(|| as_expression(java, "Var", column));
            own_statements.as_deref().unwrap_or(java).contains(&format!("Var.{}", column.name))
        });
        keeps_state |= is_read_early || ["sequence", "put", "++"].iter().any(|word| java.contains(word));
        let kind = column
            .rowmill_type()
            .filter(|&kind| column.kind != "Object" && (kind != "string" || is_read_early));
        variables.insert(
            column.name.clone(),
            kind.map_or(json!(value), |kind| json!({ "value": value, "type": kind })),
        );
    }
    step.set("vars", variables);
    step.set_unless("vars_on_miss", has_inner_join && keeps_state, false);
}

fn is_linked_error_table(step: &Step, table: &Element) -> bool {
    table.is("isErrorRejectTable") && step.outputs().any(|link| link.name == table.get("name"))
}

fn outputs(step: &Step) {
    let (name, mut outputs) = (&step.node.name, Table::new());
    let tables = || step.node.data.all("outputTables");
    for link in step.outputs() {
        let own =
            tables().filter(|table| [table.get("name"), table.get("isJoinTableOf")].contains(&&*link.name));
        let mut ports = Vec::new();
        for table in own {
            if table.is("isErrorRejectTable") {
                errors(step, link, table);
                continue;
            }
            outputs.insert(table.get("name").into(), output(step, link, table));
            ports.push(format!("{name}.{}", table.get("name")));
        }
        match ports.as_slice() {
            [] => {}
            [port] => step.route(link, port),
            _ => {
                step.notice(Topic::Differs, "the rows of a tMap's join tables come one table after another");
                step.route(link, &step.add_after(&link.name, json!({ "type": "tUnite", "input": ports })));
            }
        }
    }
    set_outputs(step, outputs);
}

/// A map needs an output, even if no link leaves it.
pub fn set_outputs(step: &Step, mut outputs: Table) {
    if outputs.is_empty() {
        outputs.insert("main".into(), json!({ "pass": ["*"] }));
    }
    step.set("outputs", outputs);
}

pub fn output(step: &Step, link: &Link, table: &Element) -> Value {
    let (mut pass, mut columns) = (Vec::new(), Table::new());
    // With no inner join it gets no rows, and Talend never compiled its expressions.
    let has_inner_join = step.node.data.children.iter().any(|own| own.is("innerJoin"));
    let is_dead =
        step.node.kind == "tMap" && table.is("rejectInnerJoin") && !table.is("reject") && !has_inner_join;
    for column in &link.columns {
        let java = entries(table).find(|(name, _)| *name == column.name && !is_dead).map(|(_, java)| java);
        let Some(value) = java
            .map(|java| value(step, &as_expression(java, table.get("name"), column), Some(column)))
            .or(column.zero().map(String::from))
        else {
            continue;
        };
        let is_of_lookup = |row: &str| step.inputs(Role::Lookup).iter().any(|lookup| lookup.name == row);
        match value.split_once('.') {
            // The name may also be one of the job's, such as `pid`.
            None if value == column.name && step.input_columns().iter().any(|given| given.name == value) => {
                pass.push(value)
            }
            Some((row, name)) if name == column.name && is_of_lookup(row) => pass.push(value),
            _ => _ = columns.insert(column.name.clone(), json!(value)),
        }
    }
    // `*` also takes any column that only has the same name.
    let is_covered = |own: &Column| {
        link.column(&own.name).is_none() || pass.contains(&own.name) || columns.contains_key(&own.name)
    };
    if pass.iter().filter(|name| !name.contains('.')).count() > 2
        && step.input_columns().iter().all(is_covered)
    {
        pass.retain(|name| name.contains('.'));
        pass.insert(0, "*".into());
    }
    let catch = match (table.is("rejectInnerJoin"), table.is("reject")) {
        (true, true) => Some("both"),
        (true, false) => Some("lookup"),
        (false, true) => Some("filter"),
        (false, false) => None,
    };
    let schema = step.schema_named(&link.name, &link.columns, |_, _| ());
    let passes_all = link.columns.is_empty().then(|| vec!["*".to_owned()]);
    json!({ "catch": catch, "filter": filter(step, table), "schema": schema, "pass": passes_all.unwrap_or(pass), "columns": columns })
}

/// The rows for which an expression failed. They come from the `reject` port, with the input's columns.
fn errors(step: &Step, link: &Link, table: &Element) {
    let mut main = output(step, link, table);
    for own in ["errorMessage", "errorStackTrace"].into_iter().filter(|own| link.column(own).is_some()) {
        main["columns"][own] = json!("errorMessage");
    }
    step.route(link, &format!("{}.reject", step.node.name));
    step.extend(link, "tMap", json!({ "outputs": { "main": main } }));
}
