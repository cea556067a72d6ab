//! Components that iterate, and those that turn rows into iterations and back.

use serde_json::{Value, json};

use super::{control::period, rows};
use crate::{
    document::Table,
    java::{self, Piece},
    project::{Job, Link, Node, Role},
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
    let to = step.number("TO").unwrap_or(json!(1));
    let by = step.number("STEP").unwrap_or(json!(1));
    let increases = step.flag_or("INCREASE", true);
    step.set_unless("from", step.number("FROM"), 1);
    step.set_unless("step", &by, 1);
    if to.is_number() && by.as_i64().is_some_and(|by| by != 0 && (by > 0) == increases) {
        return step.set("to", to);
    }
    // Talend computes the end anew for each iteration, and goes by its check box and not by the step's sign.
    let end = step.expression("TO").filter(|_| !to.is_number()).unwrap_or(to.to_string());
    let comparison = if increases { "<=" } else { ">=" };
    step.set("while", format!("{}.CURRENT_VALUE {comparison} {}", step.node.name, java::operand(&end)));
}

/// The statements of a `while` loop.
struct Statements {
    declaration: String,
    iteration: String,
}

impl Statements {
    fn of(node: &Node) -> Self {
        let statement =
            |name| java::without_comments(unquoted(node.value(name))).trim_end_matches(';').to_owned();
        Self { declaration: statement("DECLARATION"), iteration: statement("ITERATION") }
    }

    /// The name and the first value of an `int`, if all that they do is to count with it.
    fn counter(&self) -> Option<(&str, &str)> {
        let (name, from) = self.declaration.strip_prefix("int ")?.split_once('=')?;
        let name = name.trim();
        let counts =
            [format!("{name}++"), format!("++{name}"), format!("{name}+=1"), format!("{name}={name}+1")];
        (counts.contains(&self.iteration.replace(' ', "")) && !from.contains([',', ';']))
            .then_some((name, from))
    }

    /// The Java for a number of milliseconds, if all that they do is to wait that long.
    fn pause(&self) -> Option<&str> {
        let count = self.iteration.strip_prefix("Thread.sleep(")?.strip_suffix(')')?;
        Some(count).filter(|count| self.declaration.is_empty() && !count.contains(';'))
    }
}

/// Talend takes off the quotes that people put around a loop's Java.
fn unquoted(java: &str) -> &str {
    java.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')).unwrap_or(java)
}

/// A `while` loop, which may count with one `int` of its own, or pause. [`move_statements`] has taken any others.
fn conditional(step: &Step) {
    let statements = Statements::of(step.node);
    let condition = step.expression("CONDITION").unwrap_or_default();
    let Some((name, from)) = statements.counter() else {
        step.set("while", condition);
        return step.set("pause", statements.pause().map(|count| period(&step.value_of(count), "ms")));
    };
    let value = format!("{}.CURRENT_VALUE", step.node.name);
    let respelled = java::replace(&condition, |code, at| {
        (code.starts_name(at) && code.text(at) == name).then(|| (at..at + 1, value.clone()))
    });
    step.set_unless("from", step.value_of(from), 1);
    step.set("while", respelled);
}

/// Gives the statements of each `while` loop tJavas of their own, unless a tLoop can do their work. The
/// declaration runs ahead of the loop, and the other statement last in each iteration.
///
/// `share_locals` lets other components see a tJava's locals, as far as rows and iterations lead from it.
pub fn move_statements(job: &mut Job, share_locals: fn(&mut Job)) {
    let loops = job.nodes.iter().filter(|node| node.kind == "tLoop" && node.is_on("WHILELOOP"));
    let mut starts = Vec::new();
    for node in loops.cloned().collect::<Vec<_>>() {
        let statements = Statements::of(&node);
        let is_private =
            |name| !job.nodes.iter().any(|other| other.name != node.name && other.mentions(name));
        let stays =
            statements.counter().is_some_and(|(name, _)| is_private(name)) || statements.pause().is_some();
        let Some(position) = job.nodes.iter().position(|other| other.name == node.name) else { continue };
        let plain = node.clone().with("CONDITION", unquoted(node.value("CONDITION")));
        job.nodes[position] = if stays { plain } else { plain.with("DECLARATION", "").with("ITERATION", "") };
        let holding = |purpose: &str, code: &str| {
            let name = format!("{}_{purpose}", node.name);
            (!stays && !code.is_empty()).then(|| Node::new("tJava", &name).with("CODE", &format!("{code};")))
        };
        if let Some(next) = holding("next", &statements.iteration) {
            job.links.push(Link::new(Role::Iterate, &node, &next));
            job.nodes.push(next);
        }
        if let Some(start) = holding("start", &statements.declaration) {
            let triggers = job.links.iter_mut().filter(|link| link.target == node.name);
            triggers.for_each(|link| link.target.clone_from(&start.name));
            job.links.push(Link::new(Role::Iterate, &start, &node));
            starts.push(start.name.clone());
            job.nodes.insert(position, start);
        }
    }
    share_locals(job);
    job.links
        .iter_mut()
        .filter(|link| starts.contains(&link.source))
        .for_each(|link| link.role = Role::SubjobOk);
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
    step.ignore(if is_default { &["MAP"] } else { &[] });
    step.set("variables", variables);
    step.is_bypassed();
}

pub fn iterate_to_flow(step: &Step) {
    rows::computed_columns(step, step.rows("MAPPING"), "VALUE", |_, java| step.expression_of(java));
}
