//! Starting and ending, the context, and child jobs.

use rowmill_sdk::secrets::is_secret_name;
use serde_json::{Value, json};

use crate::{
    document::Table,
    java,
    project::{Column, Item, Job, Link},
    translate::{PARENT_CONTEXT_MAP, Step, Topic},
};

/// tPrejob and tPostjob have no settings.
pub fn marker(_: &Step) {}

/// Its branches are `on_component_ok` triggers, which all end before the `on_subjob_ok` ones that wait for them.
pub fn parallelize(step: &Step) {
    step.becomes("tJava");
    step.ignore(&["WAIT_FOR", "SLEEPTIME", "DIE_ON_ERROR"]);
}

pub fn sleep(step: &Step) {
    step.set("pause", step.number("PAUSE").map(|count| period(&count, "s")));
    step.passes_rows();
}

pub fn period(count: &Value, unit: &str) -> String {
    format!("{}{unit}", count.as_str().map_or(count.to_string(), String::from))
}

pub fn set_global_var(step: &Step) {
    let rows = step.rows("VARIABLES");
    let entries =
        rows.iter().map(|row| (row.get("KEY"), Some(row.get("VALUE")).filter(|own| !java::is_blank(own))));
    let entries: Vec<_> = entries.map(|(key, value)| (key, value.unwrap_or("null"))).collect();
    let constant = |(key, value): &(&str, &str)| {
        let key = java::constant(key)?;
        let is_password = is_secret_name(&key) && java::constant(value).is_some_and(|text| !text.is_empty());
        let secret =
            is_password.then(|| step.secret(Some(&key), "value").trim_matches(['{', '}', ' ']).to_owned());
        Some((key, json!(secret.unwrap_or_else(|| step.expression_of(value)))))
    };
    // tSetGlobalVar would store the text of an object that comes from a row.
    let has_objects = entries.iter().any(|(_, value)| java::mentions(value, "ObjectText"));
    match entries.iter().map(constant).collect::<Option<Table>>() {
        Some(variables) if variables.len() == rows.len() && !rows.is_empty() && !has_objects => {
            step.set("variables", variables)
        }
        // A key is computed or repeated.
        _ => {
            let puts = entries.iter().map(|(key, value)| format!("globalMap.put({key}, {value});\n"));
            super::code::for_each_row(step, &puts.collect::<String>());
        }
    }
    step.passes_rows();
}

pub fn context_load(step: &Step) {
    let dies = step.flag("DIEONERROR");
    let is_off = [
        step.flag("DISABLE_ERROR"),
        step.flag_or("DISABLE_WARNINGS", true),
        step.flag_or("DISABLE_INFO", true),
    ];
    let reaction = |name: &str| match (step.word(name), is_off) {
        ("Error", [false, ..]) if dies => "error",
        ("Error", [false, ..]) | ("Warning", [_, false, _]) | ("Info", [.., false]) => "warn",
        _ => "ignore",
    };
    step.set_unless("unknown", reaction("LOAD_NEW_VARIABLE"), "warn");
    step.set_unless("not_loaded", reaction("NOT_LOAD_OLD_VARIABLE"), "ignore");
    step.set_unless("print_operations", step.flag("PRINT_OPERATIONS"), false);
    step.set_lossy("die_on_error", false, "a context variable keeps its old value if the new one is bad");
    step.is_bypassed();
}

pub fn context_dump(step: &Step) {
    step.set_unless("show_secrets", !step.flag("HIDE_PASSWORD"), false);
    step.gives_all(&[Column::new("key", "String"), Column::new("value", "String")]);
}

pub fn run_job(step: &Step) {
    let children = step.scope.import.workspace.children(step.scope.item, step.node);
    let Some(&first) = children.first() else {
        return step.block_whole("tRunJob: a child job that is not in the project");
    };
    // On a flow it passes on the rows that came, if its schema is theirs.
    let shape = |columns: &[Column]| {
        columns.iter().map(|column| (column.name.clone(), column.kind.clone())).collect::<Vec<_>>()
    };
    step.runs_once_for_each_row();
    let is_reshaped =
        |link: &&Link| !link.columns.is_empty() && shape(&link.columns) != shape(step.input_columns());
    step.outputs()
        .filter(|_| step.input().is_some())
        .filter(is_reshaped)
        .for_each(|link| give_blank_rows(step, link));
    step.set("job", step.scope.path_to(first));
    if step.switch("USE_DYNAMIC_JOB", &["CONTEXT_JOB"]) {
        chosen_child(step, &children);
    }
    let version = step.node.value("PROCESS:PROCESS_TYPE_VERSION");
    if !["", "Latest", &first.version].contains(&version) {
        step.block("a child job in an older version", &format!("{} {version}", first.name));
    }
    let jobs: Vec<_> = children.iter().filter_map(|child| step.scope.import.workspace.job(child)).collect();
    child_context(step, &jobs);
    step.set_unless("pass_context", step.flag("TRANSMIT_WHOLE_CONTEXT"), false);
    step.set_unless("die_on_error", step.flag_or("DIE_ON_CHILD_ERROR", true), true);
    if step.input().is_none() && step.outputs().next().is_some() {
        step.set("schema", step.schema(step.node.columns()));
        step.set("by_position", true);
        step.set_unless("rows_after_failure", !step.flag_or("DIE_ON_CHILD_ERROR", true), false);
    }
    step.ignore(&[
        "PROCESS",
        "CONTEXT_NAME",
        "PRINT_PARAMETER",
        "TRANSMIT_ORIGINAL_CONTEXT",
        "PROPAGATE_CHILD_RESULT",
    ]);
    step.ignore(&[
        "USE_INDEPENDENT_PROCESS",
        "USE_CHILD_JVM_SETTING",
        "USE_CUSTOM_JVM_SETTING",
        "JVM_ARGUMENTS",
    ]);
    step.ignore(&["USE_EXTRA_CLASSPATH", "EXTRA_CLASSPATH", "USE_BASE64"]);
}

/// Talend copies no column between schemas that differ, though it still gives a row for each that came.
fn give_blank_rows(step: &Step, link: &Link) {
    let blank = |column: &Column| (column.name.clone(), json!(column.zero().unwrap_or("null")));
    let schema = step.schema_named(&link.name, &link.columns, |_, _| ());
    let main = json!({ "schema": schema, "columns": link.columns.iter().map(blank).collect::<Table>() });
    step.extend(link, "tMap", json!({ "outputs": { "main": main } }));
    step.gives(link, link.columns.clone());
    step.notice(Topic::Lossy, "a tRunJob whose schema is not its input's gives rows of nulls");
}

/// A child that is chosen by name as the job runs.
fn chosen_child(step: &Step, children: &[&Item]) {
    let name = step.expression("CONTEXT_JOB").unwrap_or_default();
    let choice = |child: &&Item| {
        let (own, path) = (java::quote(&child.name), java::quote(&step.scope.path_to(child)));
        format!("{own}.equals({name}) ? {path} : ")
    };
    let path = children.iter().map(choice).collect::<String>()
        + &format!("\"no job named \" + {}", java::operand(&name));
    step.set("job", java::template(&[java::Piece::Java(path)]));
}

fn child_context(step: &Step, children: &[&Job]) {
    let contexts = || children.iter().flat_map(|child| &child.contexts);
    let name = step.node.value("PROCESS:PROCESS_TYPE_CONTEXT");
    let is_other =
        children.iter().any(|child| child.contexts.iter().skip(1).any(|context| context.name == name));
    step.set("context_name", is_other.then_some(name));
    if step.switch("USE_DYNAMIC_CONTEXT", &["DYNAMIC_CONTEXT"]) {
        step.set("context_name", step.text("DYNAMIC_CONTEXT"));
    }
    let (mut values, mut objects) = (Table::new(), Table::new());
    let is_object = |name: &str| {
        let mut variables = contexts().flat_map(|context| &context.variables);
        variables.any(|variable| variable.name == name && matches!(&*variable.kind, "Object" | "List"))
    };
    for row in step.rows("CONTEXTPARAMS") {
        let (name, java) = (row.get("PARAM_NAME_COLUMN").trim_matches('"'), row.get("PARAM_VALUE_COLUMN"));
        if !contexts().flat_map(|context| &context.variables).any(|variable| variable.name == name) {
            step.notice(Topic::LeftOut, "a value for a context variable that the child job lacks");
        } else if is_secret_name(name) && java::constant(java).is_some_and(|text| !text.is_empty()) {
            values.insert(name.into(), json!(step.secret(None, name)));
        } else if is_object(name) && !java::is_blank(java) {
            objects.insert(name.into(), json!(step.expression_of(java)));
        } else if !java::is_blank(java) {
            values.insert(name.into(), step.value_of(java));
        }
    }
    if children.iter().any(|child| child.mentions(PARENT_CONTEXT_MAP)) {
        objects.insert(PARENT_CONTEXT_MAP.into(), json!(parent_context_map(step)));
    }
    step.set("context", values);
    step.set("context_objects", objects);
}

/// Java for the map in which a child finds all that it was given, even what it doesn't declare.
fn parent_context_map(step: &Step) -> String {
    let whole = step.scope.job.contexts.iter().take(1).filter(|_| step.flag("TRANSMIT_WHOLE_CONTEXT"));
    let names = whole.flat_map(|context| &context.variables).map(|variable| &variable.name);
    let passed =
        names.filter(|name| *name != PARENT_CONTEXT_MAP).map(|name| format!("\"{name}\", context.{name}"));
    let listed = step.rows("CONTEXTPARAMS").iter().filter_map(|row| {
        let name = row.get("PARAM_NAME_COLUMN").trim_matches('"');
        let value = match Some(row.get("PARAM_VALUE_COLUMN")).filter(|java| !java::is_blank(java))? {
            java if is_secret_name(name) && java::constant(java).is_some_and(|text| !text.is_empty()) => {
                step.secret(None, name).trim_matches(['{', '}', ' ']).into()
            }
            java => step.expression_of(java),
        };
        Some(format!("{}, {value}", java::quote(name)))
    });
    let entries = passed.chain(listed).filter(|_| step.flag_or("TRANSMIT_ORIGINAL_CONTEXT", true));
    format!("new HashMap<>(Map.of({}))", entries.collect::<Vec<_>>().join(", "))
}
