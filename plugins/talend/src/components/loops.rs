//! Components that iterate, and those that turn rows into iterations and back.

use serde_json::{Value, json};

use super::{control::period, rows};
use crate::{
    document::Table,
    java::{self, Kind, Piece},
    translate::{Step, Topic},
};

pub fn file_list(step: &Step) {
    step.set("directory", step.path("DIRECTORY"));
    let masks = step.rows("FILES").iter().map(|row| row.get("FILEMASK")).filter(|own| !java::is_blank(own));
    step.set("masks", masks.map(|java| mask(step, java)).collect::<Vec<_>>());
    if step.switch("IFEXCLUDE", &["EXCLUDEFILEMASK"]) {
        let excluded = step.java("EXCLUDEFILEMASK").map(|java| mask(step, java)).unwrap_or_default();
        let separator = if excluded.contains("{{") { '\0' } else { ',' };
        step.set("exclude", excluded.split(separator).map(str::trim).collect::<Vec<_>>());
    }
    step.set_unless("regex", !step.flag_or("GLOBEXPRESSIONS", true), false);
    step.set_unless("case_sensitive", step.word("CASE_SENSITIVE") != "NO", false);
    step.set("hidden", true);
    step.set_unless("recursive", step.flag("INCLUDSUBDIR"), false);
    step.set(
        "list",
        Some(step.word("LIST_MODE").to_lowercase()).filter(|own| !matches!(&**own, "files" | "")),
    );
    let is_unordered = step.flag_or("ORDER_BY_NOTHING", true);
    let orders = [("ORDER_BY_FILESIZE", "size"), ("ORDER_BY_MODIFIEDDATE", "modified")];
    step.set("order_by", orders.into_iter().find(|(flag, _)| step.flag(flag)).map(|(_, order)| order));
    step.set_unless("descending", step.flag("ORDER_ACTION_DESC") && !is_unordered, false);
    step.set_unless("fail_if_empty", step.flag("ERROR"), false);
    step.set_lossy("missing", "skip", "a missing folder has no files");
    step.ignore(&["ORDER_BY_FILENAME", "ORDER_ACTION_ASC", "FORMAT_FILEPATH_TO_SLASH"]);
}

/// In Talend the wildcards in a mask's values are live too.
fn mask(step: &Step, java: &str) -> String {
    let live = |piece| match piece {
        Piece::Java(java) => {
            step.notice(Topic::Raw, format!("{java}, in a file mask"));
            Piece::Java(format!("raw({java})"))
        }
        text => text,
    };
    java::template(&step.pieces_of(java).into_iter().map(live).collect::<Vec<_>>())
}

pub fn counted(step: &Step) {
    step.ignore(&["FORLOOP", "FROM", "TO", "STEP", "INCREASE", "DECLARATION", "CONDITION", "ITERATION"]);
    if step.flag("WHILELOOP") {
        return conditional(step);
    }
    step.set_unless("from", step.number("FROM"), 1);
    step.set("to", step.number("TO").unwrap_or(json!(1)));
    step.set_unless("step", step.number("STEP"), 1);
}

/// A `while` loop, which may count with one `int` of its own, or pause.
fn conditional(step: &Step) {
    let statement = |name| java::without_comments(step.word(name)).trim_end_matches(';').to_owned();
    let (declaration, iteration) = (statement("DECLARATION"), statement("ITERATION").replace(' ', ""));
    let counter = declaration.strip_prefix("int ").and_then(|rest| rest.split_once('='));
    let (name, from) = counter.map_or(("", ""), |(name, from)| (name.trim(), from));
    let counts = [format!("{name}++"), format!("++{name}"), format!("{name}+=1"), format!("{name}={name}+1")];
    let pause = iteration.strip_prefix("Thread.sleep(").and_then(|rest| rest.strip_suffix(')'));
    let condition = step.expression("CONDITION").unwrap_or_default();
    if counter.is_some() && counts.contains(&iteration) {
        let value = format!("{}.CURRENT_VALUE", step.node.name);
        let tokens = java::tokens(&condition);
        let is_counter = |at: usize| {
            tokens[at].kind == Kind::Name
                && tokens[at].text == name
                && (at == 0 || tokens[at - 1].text != ".")
        };
        let respelled = (0..tokens.len()).map(|at| if is_counter(at) { &*value } else { tokens[at].text });
        step.set_unless("from", step.value_of(from), 1);
        return step.set("while", respelled.collect::<String>());
    }
    // If the condition needs the declaration, `check` says so.
    step.set("while", condition);
    step.set("pause", pause.map(|count| period(&step.value_of(count), "ms")));
    if pause.is_none() && !iteration.is_empty() {
        step.block_setting("ITERATION");
    }
}

pub fn infinite(step: &Step) {
    step.becomes("tLoop");
    step.set("while", "true");
    step.set_unless("pause", step.number("WAIT_MS").map(|count| period(&count, "ms")), "0ms");
}

pub fn foreach(step: &Step) {
    step.set(
        "values",
        step.rows("VALUES").iter().map(|row| step.value_of(row.get("VALUE"))).collect::<Vec<Value>>(),
    );
}

pub fn flow_to_iterate(step: &Step) {
    let (is_default, mut variables) = (step.flag_or("DEFAULT_MAP", true), Table::new());
    for row in step.rows("MAP").iter().filter(|_| !is_default) {
        match java::constant(row.get("KEY")) {
            Some(key) => _ = variables.insert(key, json!(row.get("VALUE"))),
            None => step.block("a computed key for globalMap", row.get("KEY")),
        }
    }
    step.set("variables", variables);
    step.is_bypassed();
}

pub fn iterate_to_flow(step: &Step) {
    rows::computed_columns(step, step.rows("MAPPING"), "VALUE", |_, java| step.expression_of(java));
}
