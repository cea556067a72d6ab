//! Logs, errors and their catchers.

use serde_json::{Value, json};

use super::text;
use crate::{
    document::Table,
    java,
    project::{Column, Link, Node},
    translate::{Step, Topic},
};

pub fn warn(step: &Step) {
    event(step, 42, 4);
}

pub fn chronometer_start(step: &Step) {
    step.runs_once_for_each_row();
}

pub fn log_row(step: &Step) {
    if text::spell_columns(step) {
        let schema = step.schema_with(text::written_columns(step), text::for_writing);
        step.prepare(
            "columns",
            "tMap",
            json!({ "outputs": { "main": { "schema": schema, "pass": ["*"] } } }),
        );
        step.is_bypassed();
    }
    if text::written_columns(step).iter().any(|column| matches!(&*column.kind, "Float" | "Double")) {
        step.set("exponents", false);
    }
    if step.flag("TABLE_PRINT") {
        step.set("mode", "table");
    } else if step.flag("VERTICAL") {
        step.set("mode", "vertical");
        let (name, label) = (&step.node.name, step.label());
        let title = match (step.flag("PRINT_LABEL"), step.flag("PRINT_UNIQUE_LABEL")) {
            (true, _) => None,
            (_, true) => Some(format!("{name}--{}", label.as_ref().unwrap_or(name))),
            _ => label.map(|_| name.clone()),
        };
        step.set("title", title);
    } else {
        basic_layout(step);
    }
    step.ignore(&[
        "BASIC_MODE",
        "VERTICAL",
        "PRINT_UNIQUE",
        "PRINT_LABEL",
        "PRINT_UNIQUE_LABEL",
        "FIELDSEPARATOR",
    ]);
    step.ignore(&["PRINT_HEADER", "PRINT_UNIQUE_NAME", "PRINT_COLNAMES", "USE_FIXED_LENGTH", "LENGTHS"]);
    step.ignore(&["PRINT_CONTENT_WITH_LOG4J"]);
}

fn basic_layout(step: &Step) {
    step.set_unless("separator", step.text("FIELDSEPARATOR"), "|");
    if step.flag("PRINT_HEADER") {
        step.set("header", true);
        step.set("header_separator", "\t");
    }
    step.set_unless("name_prefix", step.flag("PRINT_UNIQUE_NAME"), false);
    step.set_unless("column_names", step.flag("PRINT_COLNAMES"), false);
    let lengths = step.rows("LENGTHS").iter().filter(|_| step.flag("USE_FIXED_LENGTH"));
    let lengths = lengths.map(|row| (row.get("SCHEMA_COLUMN").into(), step.value_of(row.get("LENGTH"))));
    step.set("lengths", lengths.collect::<Table>());
}

fn event(step: &Step, usual_code: i32, usual_priority: i32) {
    step.set("message", step.java("MESSAGE").map(|java| step.message_of(java)));
    step.set_unless("code", step.number("CODE"), usual_code);
    step.set_unless("priority", step.number("PRIORITY"), usual_priority);
    step.passes_rows();
}

pub fn die(step: &Step) {
    event(step, 4, 5);
    step.set_unless("exit", step.flag("EXIT_JVM"), false);
}

pub fn assert(step: &Step) {
    step.set("condition", step.expression("EXPRESSION"));
    step.set_unless("description", step.java("DESCRIPTION").map(|java| step.message_of(java)), "");
    step.set("fail_job", false);
    step.passes_rows();
}

pub fn flow_meter(step: &Step) {
    let settings = meter(step, step.node, step.input());
    ["label", "reference", "thresholds"].into_iter().for_each(|key| step.set(key, &settings[key]));
    step.ignore(&["METTERLABEL", "USEROWLABEL", "CONNECTIONS", "ABSOLUTE", "THRESHLODS"]);
    step.passes_rows();
}

/// The settings of a tFlowMeter on the link `measured`, from those of Talend's or of a monitored link.
pub fn meter(step: &Step, settings: &Node, measured: Option<&Link>) -> Value {
    let label = match settings.value("USEROWLABEL") {
        "false" => Some(step.text_of(settings.value("METTERLABEL"))),
        _ => measured.map(|link| link.name.clone()),
    };
    let job = step.scope.job;
    let compared =
        job.flow(settings.value("CONNECTIONS")).filter(|_| settings.value("ABSOLUTE") != "Absolute");
    let is_meter = |name: &&String| job.node(name).is_some_and(|node| node.kind == "tFlowMeter");
    let reference = compared.map(|link| Some(&link.target).filter(is_meter).unwrap_or(&link.source));
    let rows = settings.parameters.get("THRESHLODS").into_iter().flat_map(|table| &table.rows);
    let thresholds: Vec<_> = rows
        .map(|row| ["LABEL", "BOTTOM", "TOP", "COLOR"].map(|cell| row.get(cell).replace(';', "|")).join("|"))
        .collect();
    let thresholds = (!thresholds.is_empty()).then(|| thresholds.join("#"));
    json!({ "label": label, "reference": reference, "thresholds": thresholds })
}

pub fn chronometer_stop(step: &Step) {
    step.runs_once_for_each_row();
    let starter = step.word("STARTER");
    step.set("since", Some(starter).filter(|own| step.flag("SINCE_STARTER") && !own.is_empty()));
    step.set_unless("caption", step.text("CAPTION"), "");
    step.set_unless("log", step.flag_or("DISPLAY", true), true);
    step.notice(Topic::Differs, "tChronometerStop writes to the log, and not to standard output");
    step.ignore(&["SINCE_BEGINNING", "SINCE_STARTER", "DISPLAY_COMPONENT_NAME", "DISPLAY_READABLE_DURATION"]);
}

/// The columns that a catcher gives.
pub fn caught_columns(kind: &str) -> Vec<Column> {
    const RUN: &str =
        "moment pid father_pid root_pid system_pid project job job_repository_id job_version context origin";
    let names = match kind {
        "tLogCatcher" => {
            "moment pid root_pid father_pid project job context priority type origin message code".into()
        }
        "tAssertCatcher" => "moment pid project job language origin status substatus description".into(),
        "tStatCatcher" => format!("{RUN} message_type message duration"),
        _ => format!("{RUN} label count reference thresholds"),
    };
    let column = |name| match name {
        "moment" => Column { pattern: java::quote("yyyy-MM-dd HH:mm:ss"), ..Column::new(name, "Date") },
        "priority" | "code" | "count" | "reference" => Column::new(name, "Integer"),
        "system_pid" | "duration" => Column::new(name, "Long"),
        _ => Column::new(name, "String"),
    };
    names.split(' ').map(column).collect()
}

pub fn log_catcher(step: &Step) {
    for (key, name) in [
        ("catch_warn", "CATCH_TWARN"),
        ("catch_die", "CATCH_TDIE"),
        ("catch_failures", "CATCH_JAVA_EXCEPTION"),
    ] {
        step.set_unless(key, step.flag_or(name, true), true);
    }
    step.ignore(&["CATCH_TACTIONFAILURE"]);
    step.gives_all(&caught_columns(&step.node.kind));
}

pub fn assert_catcher(step: &Step) {
    step.set_unless("catch_assert", step.flag_or("CATCH_TASSERT", true), true);
    step.set_unless("catch_failures", step.flag_or("CATCH_JAVA_EXCEPTION", true), true);
    if step.flag("GET_ORIGINAL_EXCEPTION") {
        step.notice(Topic::Differs, "tAssertCatcher's `exception` is null");
    }
    step.gives_all(&caught_columns(&step.node.kind));
}

pub fn stat_catcher(step: &Step) {
    let item = step.scope.item;
    let columns =
        json!({ "job_repository_id": java::quote(&item.id), "job_version": java::quote(&item.version) });
    for link in step.outputs() {
        step.extend(link, "tMap", json!({ "outputs": { "main": { "pass": ["*"], "columns": columns } } }));
    }
    step.gives_all(&caught_columns(&step.node.kind));
}
