//! tSystem.

use serde_json::json;

use super::{http::named_values, without_passwords};
use crate::{
    java::{self, Piece},
    project::Column,
    translate::{Step, Topic},
};

pub fn system(step: &Step) {
    let gives_rows = step.word("OUTPUT") == "NORMAL_OUTPUT";
    if step.input().is_some() && !gives_rows {
        step.runs_once_for_each_row();
    } else if step.input().is_some() || step.outputs().next().is_some() && !gives_rows {
        return step.block_whole("tSystem: rows other than its output's lines");
    }
    if step.flag("USE_ARRAY_COMMAND") {
        let argument = |java: &str| java::template(&without_passwords(step, step.pieces_of(java)));
        step.set(
            "command",
            step.rows("ARRAY_COMMAND").iter().map(|row| argument(row.get("VALUE"))).collect::<Vec<_>>(),
        );
    } else {
        single(step, without_passwords(step, step.pieces_of(step.word("COMMAND"))));
    }
    if step.switch("ROOTDIR", &["DIRECTORY"]) {
        step.set("directory", step.path("DIRECTORY"));
    }
    step.set("env", named_values(step, "PARAMS", "NAME"));

    let modes = [step.word("OUTPUT"), step.word("ERROROUTPUT")];
    step.set_unless("print", modes[0].contains("CONSOLE") || gives_rows, true);
    step.set_unless("capture", modes.iter().any(|mode| mode.contains("RETRIVE")), false);
    step.set_lossy("check_exit", false, "a program that fails doesn't fail the job");
    for link in step.outputs() {
        let name = link.columns.first().map_or("line", |column| &column.name);
        step.extend(link, "tMap", json!({ "outputs": { "main": { "columns": { name: "line" } } } }));
        step.gives(link, vec![Column::new(name, "String")]);
    }
    step.ignore(&["USE_SINGLE_COMMAND", "COMMAND", "ARRAY_COMMAND"]);
}

/// Java cuts a command at its spaces, and knows no quotes.
fn single(step: &Step, mut pieces: Vec<Piece>) {
    if let Some(Piece::Text(start)) = pieces.first_mut()
        && let Some(script) = after_cmd(start)
    {
        *start = script.into();
        step.notice(
            Topic::Differs,
            "a command for `cmd /c` goes to the shell of the machine that runs the job",
        );
        return step.set("shell", java::template(&pieces));
    }
    let mut words = vec![Vec::new()];
    for piece in pieces {
        let parts = match piece {
            Piece::Text(text) => {
                text.split(char::is_whitespace).map(|part| Piece::Text(part.into())).collect()
            }
            // The context may hold several arguments. A file's name, or a value from a row, is just one.
            Piece::Java(java) if java.starts_with("context.") => {
                step.notice(Topic::Raw, format!("raw({java})"));
                vec![Piece::Java(format!("raw({java})"))]
            }
            value => vec![value],
        };
        let mut parts = parts.into_iter();
        words.last_mut().into_iter().for_each(|word| word.extend(parts.next()));
        words.extend(parts.map(|part| vec![part]));
    }
    let words = words.iter().map(|word| java::template(word)).filter(|word| !word.is_empty());
    step.set("command", words.collect::<Vec<_>>());
}

/// What follows `cmd /c`.
fn after_cmd(command: &str) -> Option<&str> {
    let (program, rest) = command.trim_start().split_once(' ')?;
    let (switch, script) = rest.trim_start().split_once(' ')?;
    let is_cmd = ["cmd", "cmd.exe"].iter().any(|name| program.eq_ignore_ascii_case(name));
    (is_cmd && switch.eq_ignore_ascii_case("/c")).then_some(script)
}
