//! tSSH, and the tSCP components. Those that copy files use SFTP, and the others run Talend's commands.

use rowmill_sdk::secrets::is_secret_name;
use serde_json::json;

use super::{always_dies, period, remote_path, shares_connection, without_passwords};
use crate::{
    components::variables::{self, Variables},
    java::{self, Piece},
    project::{Column, Node},
    translate::{Step, Topic},
};

const LOGIN: [&str; 8] =
    ["HOST", "PORT", "USER", "USERNAME", "AUTH_METHOD", "PASSWORD", "PRIVATEKEY", "PASSPHRASE"];

pub fn variables(node: &Node) -> Variables {
    let name = &node.name;
    let after_copy = |success| format!("({name}.NB_FILE > 0 ? \"{success}\" : \"No file transfered.\")");
    let after_command =
        |success| format!("({name}.STDERR.isEmpty() ? \"{success}\" : {name}.STDERR + \"\\n\")");
    let each = variables::iterator(node);
    let variables = match node.kind.as_str() {
        "tSCPGet" => vec![("STATUS", after_copy("File get OK."))],
        "tSCPPut" => vec![("STATUS", after_copy("File put OK."))],
        "tSCPDelete" => vec![("STATUS", after_command("File(s) deleted OK"))],
        "tSCPRename" => vec![("STATUS", after_command("File rename OK"))],
        "tSCPFileExists" => {
            vec![
                ("STATUS", after_command("File exists.")),
                ("FILENAME", format!("({})", node.value("EXISTFILE"))),
            ]
        }
        "tSCPFileList" => {
            vec![
                ("CURRENT_LINE", format!("{each}.line")),
                ("NB_LINE", format!("({each}.CURRENT_ITERATION ?? 0)")),
            ]
        }
        _ => Vec::new(),
    };
    variables.into_iter().map(|(name, java)| (name.into(), java)).collect()
}

fn reach(step: &Step, scheme: &str) {
    step.ignore(&LOGIN);
    if shares_connection(step) {
        return;
    }
    let port = period(step, "PORT", "").map_or(String::new(), |port| format!(":{port}"));
    let has_key = step.word("AUTH_METHOD") == "PUBLICKEY";
    step.set_connection(json!({
        "url": format!("{scheme}://{}{port}", step.text("HOST").unwrap_or_default()),
        "username": step.text("USER").or_else(|| step.text("USERNAME")),
        "password": (!has_key).then(|| step.password("PASSWORD", None)),
        "private_key": has_key.then(|| step.path("PRIVATEKEY")),
        "passphrase": has_key.then(|| step.java("PASSPHRASE").map(|_| step.secret(None, "passphrase"))),
    }));
    step.notice(Topic::Differs, "an SSH server's key must be in ~/.ssh/known_hosts, or in `host_key`");
}

/// The pieces of the Java in one column of a table, with `between` between the rows.
fn joined(step: &Step, table: &str, column: &str, between: &[Piece]) -> Vec<Piece> {
    let cells = step.rows(table).iter().map(|row| row.get(column)).filter(|java| !java::is_blank(java));
    cells.map(|java| step.pieces_of(java)).collect::<Vec<_>>().join(between)
}

fn text(text: &str) -> Piece {
    Piece::Text(text.into())
}

/// Makes it a tSSH. The context may hold any part of a script, and so may a value where a command starts. Any other
/// value, such as a file's name, stays one word.
fn run(step: &Step, script: Vec<Piece>) {
    step.becomes("tSSH");
    reach(step, "ssh");
    let mut starts_command = true;
    let piece = |piece| match piece {
        Piece::Text(text) => {
            let words = text.trim_end_matches(' ');
            starts_command = words.ends_with([';', '&', '|', '\n']) || starts_command && words.is_empty();
            Piece::Text(text)
        }
        Piece::Java(java) => {
            let is_setting = java.strip_prefix("context.").is_some_and(|name| !is_secret(step, name));
            if !std::mem::take(&mut starts_command) && !is_setting {
                return Piece::Java(java);
            }
            step.notice(Topic::Raw, format!("raw({java})"));
            Piece::Java(format!("raw({java})"))
        }
    };
    step.set("shell", java::template(&without_passwords(step, script.into_iter().map(piece).collect())));
}

fn is_secret(step: &Step, name: &str) -> bool {
    let mut variables = step.scope.job.contexts.iter().flat_map(|context| &context.variables);
    is_secret_name(name) || variables.any(|variable| variable.name == name && variable.kind == "Password")
}

fn may_fail(step: &Step) {
    step.set_lossy("check_exit", false, "a program that fails doesn't fail the job");
}

pub fn ssh(step: &Step) {
    let modes = [step.word("STANDARDOUTPUT"), step.word("ERROROUTPUT")];
    let gives_row = modes[0] == "NORMAL_OUTPUT";
    if step.input().is_some() && !gives_row {
        step.runs_once_for_each_row();
    } else if step.input().is_some() || step.outputs().next().is_some() && !gives_row {
        return step.block_whole("tSSH: rows other than its output");
    }
    if modes[1] == "NORMAL_OUTPUT" {
        step.block_setting("ERROROUTPUT");
    }
    run(step, joined(step, "COMMANDS", "COMMAND", &step.pieces_of(step.word("COMMANDSEPARATOR"))));
    step.set_unless("print", modes[0].contains("CONSOLE") || modes[0].is_empty(), true);
    step.set_unless("capture", modes.iter().any(|mode| mode.contains("GLOBAL")), false);
    step.set_unless("split_lines", !gives_row, true);
    may_fail(step);
    if step.switch("USE_TIMEOUT", &["TIMEOUT"]) {
        step.set("connect_timeout", period(step, "TIMEOUT", "s"));
    }
    for link in step.outputs().filter(|_| gives_row) {
        step.extend(link, "tMap", json!({ "outputs": { "main": { "columns": { "outputline": "line" } } } }));
        step.gives(link, vec![Column::new("outputline", "String")]);
    }
}

pub fn connection(step: &Step) {
    step.becomes("tFTPConnection");
    reach(step, "sftp");
}

pub fn close(step: &Step) {
    step.becomes("tFTPClose");
    super::close(step);
}

/// SFTP starts at the user's home, and knows no `~`.
fn sftp_path(step: &Step, java: &str) -> String {
    let path = remote_path(step, java);
    path.strip_prefix("~/").or(path.strip_prefix('~').filter(|rest| rest.is_empty())).unwrap_or(&path).into()
}

fn sources<'a>(step: &Step<'a>) -> impl Iterator<Item = &'a str> {
    step.rows("FILELIST").iter().map(|row| row.get("SOURCE")).filter(|java| !java::is_blank(java))
}

pub fn get(step: &Step) {
    step.runs_once_for_each_row();
    step.becomes("tFTPGet");
    reach(step, "sftp");
    let is_glob = |piece: &Piece| matches!(piece, Piece::Text(text) if text.contains(['*', '?']));
    if sources(step).next().is_none() || sources(step).any(|java| java::pieces(java).iter().any(is_glob)) {
        step.block_setting("FILELIST");
    }
    // With "none", Talend looks for the server's whole path under the local folder, and so replaces most files.
    if !matches!(step.word("REPLACEOPTION"), "" | "overwrite") {
        step.block_setting("REPLACEOPTION");
    }
    step.set("files", sources(step).map(|java| sftp_path(step, java)).collect::<Vec<_>>());
    step.set("to", step.path("LOCALDIR"));
    step.ignore(&["FORCE_UNIX_PATH"]);
}

pub fn put(step: &Step) {
    step.runs_once_for_each_row();
    step.becomes("tFTPPut");
    reach(step, "sftp");
    step.set("file", sources(step).map(|java| step.path_of(java)).collect::<Vec<_>>());
    step.set_unless("directory", step.java("REMOTEDIR").map(|java| sftp_path(step, java)), "");
    step.set_lossy("missing", "skip", "a local file that is missing is not sent");
    always_dies(step);
}

/// For a component whose `STATUS` is what its command has complained of.
fn run_quietly(step: &Step, script: Vec<Piece>) {
    run(step, script);
    step.set("print", false);
    step.set("capture", true);
    if !step.flag("DIE_ON_ERROR") {
        may_fail(step);
    }
}

pub fn delete(step: &Step) {
    step.runs_once_for_each_row();
    run_quietly(
        step,
        [vec![text("rm -f \"")], joined(step, "FILELIST", "SOURCE", &[text("\" \"")]), vec![text("\"")]]
            .concat(),
    );
}

pub fn rename(step: &Step) {
    step.runs_once_for_each_row();
    let [from, to] = ["FROMNAME", "TONAME"].map(|name| step.pieces_of(step.word(name)));
    run_quietly(step, [vec![text("mv ")], from, vec![text(" ")], to].concat());
}

pub fn exists(step: &Step) {
    step.runs_once_for_each_row();
    let [folder, name] = ["REMOTEDIR", "EXISTFILE"].map(|name| step.pieces_of(step.word(name)));
    run_quietly(step, [vec![text("ls ")], folder, vec![text("/")], name].concat());
    step.set("idempotent", true);
}

pub fn truncate(step: &Step) {
    step.runs_once_for_each_row();
    let folder = step.java("REMOTEDIR").filter(|java| *java != "\"\"").unwrap_or("\".\"");
    let start = [vec![text(": >\"")], step.pieces_of(folder), vec![text("/")]].concat();
    let files = joined(step, "FILELIST", "DESTINATION", &[vec![text("\" && ")], start.clone()].concat());
    run(step, [start, files, vec![text("\"")]].concat());
}

/// Its list of files is a list of commands, and it iterates over the lines that they print.
pub fn list(step: &Step) {
    run(step, joined(step, "FILELIST", "SOURCE", &step.pieces_of(step.word("COMMANDSEPARATOR"))));
    step.set("print", false);
    may_fail(step);
}
