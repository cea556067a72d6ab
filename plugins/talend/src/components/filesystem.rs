//! The components that work on whole files.

use serde_json::{Value, json};

use super::text;
use crate::{
    java::{self, Piece},
    project::Column,
    translate::{Step, Topic},
};

/// Unless it is told to fail, Talend only prints that a file is not there.
fn may_be_missing(step: &Step, fails: bool) {
    if !fails {
        step.set("missing", "skip");
    }
}

/// A glob in which a value from the context may hold wildcards, and any other is a file's own name.
pub fn mask(step: &Step, java: &str) -> String {
    let live = |piece| match piece {
        Piece::Java(java) if !java.contains("CURRENT_FILE") => Piece::Java(format!("raw({java})")),
        piece => piece,
    };
    java::template(&step.pieces_of(java).into_iter().map(live).collect::<Vec<_>>())
}

/// The `FILEMASK` of each row of a table.
pub fn masks(step: &Step, table: &str) -> Vec<String> {
    let cells = step.rows(table).iter().map(|row| row.get("FILEMASK")).filter(|java| !java::is_blank(java));
    cells.map(|java| mask(step, java)).collect()
}

pub fn delete(step: &Step) {
    step.runs_once_for_each_row();
    let (either, folder) = (step.flag("FOLDER_FILE"), step.flag("FOLDER"));
    step.set(
        "file",
        step.path(if either {
            "PATH"
        } else if folder {
            "DIRECTORY"
        } else {
            "FILENAME"
        }),
    );
    step.set_unless("folders", either || folder, false);
    may_be_missing(step, step.flag("FAILON"));
    step.ignore(&["PATH", "DIRECTORY", "FILENAME", "NOTE"]);
}

pub fn copy(step: &Step) {
    step.runs_once_for_each_row();
    let is_folder = step.flag("ENABLE_COPY_DIRECTORY");
    step.set("file", step.path(if is_folder { "SOURCE_DERECTORY" } else { "FILENAME" }));
    step.set("to", step.path("DESTINATION"));
    if step.flag("RENAME") && !is_folder {
        step.set("rename", step.text("DESTINATION_RENAME"));
    }
    step.set_unless("move", step.flag("REMOVE_FILE") && !is_folder, false);
    step.set_unless("keep_time", step.flag("PRESERVE_LAST_MODIFIED_TIME"), false);
    step.set("if_exists", if step.flag_or("REPLACE_FILE", true) || is_folder { "replace" } else { "skip" });
    may_be_missing(step, step.flag_or("FAILON", true));
    step.ignore(&[
        "SOURCE_DERECTORY",
        "FILENAME",
        "DESTINATION_RENAME",
        "CREATE_DIRECTORY",
        "FORCE_COPY_DELETE",
    ]);
}

pub fn exist(step: &Step) {
    step.runs_once_for_each_row();
    step.set("file", step.path("FILE_NAME"));
}

pub fn touch(step: &Step) {
    step.runs_once_for_each_row();
    step.set("file", step.path("FILENAME"));
    step.ignore(&["CREATEDIR"]);
}

pub fn row_count(step: &Step) {
    step.runs_once_for_each_row();
    step.set("file", step.path("FILENAME"));
    step.set_unless("row_separator", step.text("ROWSEPARATOR"), "\n");
    step.set_unless("ignore_empty", step.flag("IGNORE_EMPTY_ROW"), false);
    text::encoding(step);
}

pub fn properties(step: &Step) {
    step.set("file", step.path("FILENAME"));
    step.set_unless("md5", step.flag("MD5"), false);
    let md5 = step.flag("MD5").then_some("md5");
    gives_facts(step, &["abs_path", "dirname", "basename", "mode_string"], md5);
}

/// Says that it gives these `texts`, a file's size and time, and perhaps one `more` text. Talend has the
/// time as Java prints it.
pub fn gives_facts(step: &Step, texts: &[&str], more: Option<&str>) {
    let kinds = texts.iter().map(|&name| (name, "String"));
    let kinds = kinds.chain([("size", "Long"), ("mtime", "Long"), ("mtime_string", "String")]);
    let columns: Vec<_> =
        kinds.chain(more.zip(Some("String"))).map(|(name, kind)| Column::new(name, kind)).collect();
    for link in step.outputs().filter(|link| link.column("mtime_string").is_some()) {
        step.extend(link, "tMap", text::computing(json!({ "mtime_string": "mtime_string?.toString()" })));
    }
    step.gives_all(&columns);
}

pub fn compare(step: &Step) {
    step.set("file", step.path("FILE"));
    step.set("reference", step.path("FILE_REF"));
    step.set_unless("ignore_line_endings", step.word("COMPARISON_MODE") == "TEXT_CMP", false);
    step.set("differ_message", step.text("DIFFER_MESSAGE"));
    step.set("identical_message", step.text("NO_DIFFER_MESSAGE"));
    if step.flag("PRINT") {
        let code = "System.out.println(input_row.message);";
        step.add_after("print", json!({ "type": "tJavaRow", "input": step.node.name, "code": code }));
    }
    let kind = |name| match name {
        "moment" => "Date",
        "differ" => "Integer",
        _ => "String",
    };
    let names = ["file", "file_ref", "moment", "job", "component", "differ", "message"];
    step.gives_all(&names.map(|name| Column::new(name, kind(name))));
    step.ignore(&["ENCODING"]);
}

pub fn temporary(step: &Step) {
    if !step.flag("USE_DEFAULT_DIR") {
        step.set("directory", step.path("DIRECTORY"));
    }
    let name = step.text(if step.flag("USE_PREFIX") { "PREFIX" } else { "TEMPLATE" }).unwrap_or_default();
    let (prefix, rest) = name.split_once("XXXX").unwrap_or((&name, ""));
    let suffix = step.text("SUFFIX").filter(|suffix| !suffix.is_empty()).unwrap_or("tmp".into());
    step.set("prefix", prefix);
    step.set_unless("suffix", format!("{rest}.{}", suffix.trim_start_matches('.')), ".tmp");
    step.set_unless("keep", !step.flag("REMOVE"), false);
    step.ignore(&["DIRECTORY", "PREFIX", "TEMPLATE", "INFO_RANGE"]);
}

pub fn archive(step: &Step) {
    step.runs_once_for_each_row();
    let format = match step.word("ARCHIVE_FORMAT") {
        "gzip" => "gz",
        "tgz" => "tar.gz",
        _ => "zip",
    };
    let file = step.path("TARGET");
    step.set("source", step.path(if format == "gz" { "SOURCE_FILE" } else { "SOURCE" }));
    step.set("file", &file);
    step.set(
        "format",
        Some(format).filter(|_| !file.is_some_and(|file| file.ends_with(&format!(".{format}")))),
    );
    if !step.flag("ALL_FILES") && format != "gz" {
        let masks = masks(step, "MASK");
        masks.is_empty().then(|| step.block("an archive of no files", "ALL_FILES = false"));
        step.set("masks", masks);
    }
    step.set_unless("recursive", step.flag("SUB_DIRECTROY") || format != "zip", true);
    step.set("replace", step.flag_or("OVERWRITE", true));
    step.set("level", step.number("LEVEL").filter(|level| *level == 9));
    step.block_if_on("ENCRYPT_FILES", &["ENCRYPT_METHOD", "AES_KEY_STRENGTH", "PASSWORD"]);
    step.ignore(&["SOURCE", "SOURCE_FILE", "MASK", "MKDIR", "ENCODING", "ZIP64_MODE", "USE_SYNC_FLUSH"]);
    step.flag("ENCRYPT_FILES").then(|| step.block_setting("ENCRYPT_FILES"));
}

pub fn unarchive(step: &Step) {
    step.runs_once_for_each_row();
    let file = step.path("ZIPFILE");
    step.set("file", &file);
    step.set("to", step.path("DIRECTORY"));
    step.set("if_exists", "replace");
    step.set_unless("own_folder", step.flag("ROOTNAME"), false);
    step.set_unless("keep_folders", step.flag_or("EXTRACTPATH", true), true);
    // Talend takes any other name for a zip's.
    let is_named = |file: &String| {
        [".zip", ".tar", ".gz", ".tgz", "}}"].iter().any(|end| file.to_lowercase().ends_with(end))
    };
    step.set("format", file.filter(|file| !is_named(file)).map(|_| "zip"));
    step.switch("CHECKPASSWORD", &["DECRYPT_METHOD", "PASSWORD"])
        .then(|| step.block_setting("CHECKPASSWORD"));
    step.ignore(&["INTEGRITY", "DIE_ON_ERROR", "PRINTOUT", "USE_ENCODING", "ENCORDING"]);
}

pub fn wait(step: &Step) {
    if step.outputs().next().is_some() {
        return step.block_whole("tWaitForFile: its rows");
    }
    step.set("directory", step.path("DIRECTORY"));
    step.set("masks", step.text("FILEMASK").filter(|mask| !["*", "*.*"].contains(&mask.as_str())));
    step.set_unless("recursive", step.flag("INCLUDE_SUBDIR"), false);
    let changes = match step.word("ACTION_ON") {
        "filedeleted" => json!("deleted"),
        "fileupdated" => json!("changed"),
        "fileall" => json!(["created", "changed", "deleted"]),
        _ => Value::Null,
    };
    step.set("on", changes);
    step.set_unless("existing", step.flag("INCLUDE_PRESENT"), true);
    step.set_unless("times", i32::from(step.word("THEN") == "exitloop"), 1);
    let pause = step.java("WAIT").unwrap_or("5");
    let period = |java: &str| {
        java.parse::<u64>().map_or_else(|_| step.text_of(java) + "s", |whole| format!("{whole}s"))
    };
    step.set("every", period(pause));
    if let Some(looks) = step.java("MAX_ITERATIONS") {
        let product = looks
            .parse::<u64>()
            .ok()
            .zip(pause.parse().ok())
            .map(|(looks, pause)| looks.saturating_mul(pause));
        step.set(
            "timeout",
            period(&product.map_or(format!("({looks}) * ({pause})"), |whole| whole.to_string())),
        );
        step.set("die_on_timeout", false);
    }
    if !step.flag_or("CASE_SENSITIVE", true) {
        step.notice(Topic::Differs, "the mask of a tWaitForFile respects letter case");
    }
    step.ignore(&["WAIT_RELEASE", "INTERVAL_CHECK"]);
}
