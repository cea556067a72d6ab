//! Components that hold Java statements.
//!
//! Their imports hold for the whole job, and so go to its `imports`.

use serde_json::Value;

use crate::{
    java,
    project::Attributes,
    translate::{RowName, Step, Topic},
};

pub fn once(step: &Step) {
    step.ignore(&["IMPORT"]);
    if step.input().is_some() || step.outputs().next().is_none() {
        step.set("code", step.code("CODE"));
        return step.passes_rows();
    }
    // At the head of a flow, it gives one row.
    name_outputs(step);
    step.becomes("tJavaFlex");
    step.set("main", step.code("CODE"));
    step.set("schema", output_schema(step));
}

pub fn row(step: &Step) {
    step.ignore(&["IMPORT"]);
    name_outputs(step);
    if step.outputs().next().is_some() || java::mentions(step.word("CODE"), "output_row") {
        step.set("schema", output_schema(step));
        carry_over(step, "CODE");
    }
    step.set("code", step.code("CODE"));
}

pub fn flex(step: &Step) {
    step.ignore(&["IMPORT", "Version_V2_0", "Version_V3_2", "Version_V4.0"]);
    name_outputs(step);
    step.set("schema", output_schema(step));
    // With no columns of its own it has its input's, whose primitives can't be left null.
    let passes = step.flag("DATA_AUTO_PROPAGATE") || step.input().is_none() || step.node.columns().is_empty();
    step.set_unless("pass", passes, true);
    if step.input().is_some() {
        carry_over(step, "CODE_MAIN");
    }
    let (start, end) = (step.word("CODE_START"), step.word("CODE_END"));
    let (start, end) = without_bare_block(start, end).unwrap_or((start.into(), end.into()));
    for (key, java) in [("start", &*start), ("main", step.word("CODE_MAIN")), ("end", &end)] {
        step.set(key, (!java::is_blank(java)).then(|| step.code_of(java.trim())));
    }
}

/// The two parts without the braces that only wrap the main one, as are left when a loop's head is deleted.
fn without_bare_block(start: &str, end: &str) -> Option<(String, String)> {
    let opening = java::Code::new(start);
    let last = opening.len().checked_sub(1)?;
    let is_bare = opening.text(last) == "{" && matches!(opening.text(last.wrapping_sub(1)), "" | ";" | "}");
    let without =
        |java, position| java::replace(java, |_, at| (at == position).then(|| (at..at + 1, String::new())));
    (is_bare && java::Code::new(end).text(0) == "}").then(|| (without(start, last), without(end, 0)))
}

/// Talend fills in one `output_row` over and over. That can't show if plain assignments are all there is.
fn carry_over(step: &Step, parameter: &str) {
    let java = step.code(parameter).unwrap_or_default();
    let code = java::Code::new(&java);
    let may_skip = |at| matches!(code.text(at), "if" | "switch" | "for" | "while" | "try");
    let is_assigned = |at| code.text(at + 3) == "=" && code.text(at + 4) != "=";
    let is_read = |at| code.text(at) == "output_row" && !is_assigned(at);
    let may_show = (0..code.len()).any(|at| may_skip(at) || is_read(at));
    step.set_unless("carry_over", may_show && java::mentions(&java, "output_row"), false);
}

fn name_outputs(step: &Step) {
    step.outputs().for_each(|link| step.name_row(&link.name, RowName::Prefix("output_row".into())));
}

/// Its own columns, in which a primitive that the code leaves alone is zero.
fn output_schema(step: &Step) -> Value {
    step.schema_with(step.node.columns(), |column, table| {
        table.extend(column.zero_value().map(|zero| ("default".into(), zero)));
    })
}

/// Has a component become Java that runs once, or on a flow for each row.
pub fn for_each_row(step: &Step, java: &str) {
    step.becomes(if step.input().is_some() { "tJavaRow" } else { "tJava" });
    step.set("code", Some(step.code_of(java)).filter(|code| !code.is_empty()));
    step.passes_rows();
}

pub fn library(step: &Step) {
    step.ignore(&["IMPORT"]);
    step.scope.offer_jar(step.word("LIBRARY"));
    step.rows("HOTLIBS").iter().for_each(|row| step.scope.offer_jar(row.get("LIBPATH")));
    for_each_row(step, "");
}

pub fn message_box(step: &Step) {
    step.ignore(&["TITLE", "ICON", "QUESTION_TITLE", "QUESTION_LABEL", "ANSWER_MASK", "MESSAGE"]);
    step.notice(Topic::Differs, "tMsgBox prints its message, and doesn't wait");
    let buttons = step.word("BUTTONS");
    let message =
        java::without_comments(step.word(if buttons == "6" { "QUESTION_LABEL" } else { "MESSAGE" }));
    let mut code = format!("System.out.println({message});");
    let key = format!("{}_RESULT", step.node.name);
    let job = step.scope.job;
    let mut settings = job.nodes.iter().chain(job.links.iter().map(|link| &link.settings));
    if !matches!(buttons, "0" | "")
        && settings.any(|node| node.mentions_text(&key) || node.data.mentions(&key))
    {
        code += &format!("\n{}globalMap.put(\"{key}\", answer);", answer(step, buttons));
    }
    for_each_row(step, &code);
}

/// Java that declares `answer`, the result of a tMsgBox: the number of a button, or the text that was asked for.
fn answer(step: &Step, buttons: &str) -> String {
    let labels = match buttons {
        "1" => "ok cancel",
        "2" => "abort retry ignore",
        "3" => "yes no cancel",
        "4" => "yes no",
        "5" => "retry cancel",
        _ => "",
    };
    let variable = format!("{}_ANSWER", step.node.name.to_uppercase());
    step.notice(
        Topic::Differs,
        format!("a tMsgBox takes its answer from the environment variable {variable}"),
    );
    let given = format!("System.getenv(\"{variable}\")");
    if labels.is_empty() {
        return format!(
            "String answer = {given};\n\
             if (answer == null) throw new RuntimeException(\"set {variable} to the answer\");\n"
        );
    }
    format!(
        "int button = Arrays.asList(\"{labels}\".split(\" \")).indexOf((\"\" + {given}).toLowerCase());\n\
         if (button < 0) throw new RuntimeException(\"set {variable} to one of: {labels}\");\n\
         String answer = String.valueOf(button);\n"
    )
}
