//! Workbooks.

use serde_json::{Value, json};

use super::text;
use crate::{
    document::Table,
    java,
    project::Column,
    translate::{Step, Topic},
};

pub fn input(step: &Step) {
    let columns = step.node.columns();
    step.set("file", step.path("FILENAME"));
    let sheets = sheets(step);
    let may_be_many = sheets.len() > 1 || sheets.contains(&json!("*"));
    step.set("sheets", if sheets.is_empty() { vec![json!(1)] } else { sheets });
    step.set("range", range(step));
    step.set("schema", text::reading_schema(step, columns));
    step.set("header", false);
    text::line_range(step);
    step.set("limit_counts_bad_rows", step.number("LIMIT").is_some_and(|limit| limit != -1).then_some(false));
    let cuts = ["HEADER", "FOOTER"].into_iter().any(|name| step.number(name).is_some_and(|rows| rows != 0));
    if !step.flag("AFFECT_EACH_SHEET") && may_be_many && cuts {
        step.set("join_sheets", true);
    }
    step.set(if step.flag("STOPREAD_ON_EMPTYROW") { "stop_at_empty_row" } else { "keep_empty_rows" }, true);
    step.set("null", columns.iter().any(|column| column.kind == "String").then_some([""]));
    text::trimming(step);
    text::number_separators(step);
    text::lenient_values(step, false, columns);
    // A workbook that is not there fails the job, whatever this says.
    text::bad_rows(step, step.flag("DIE_ON_ERROR"));
    if step.switch("CONVERTDATETOSTRING", &["DATESELECT"]) && has_usual_reader(step) {
        respell_dates(step);
    }
    step.ignore(&["DATESELECT"]);
    step.set("fill_merged", false);
    step.set_lossy("check_formulas", false, "a formula that was never calculated gives 0 or null");
    if columns.iter().any(|column| column.kind == "String") {
        let ignores_formats = has_usual_reader(step) || step.flag("READ_REAL_VALUE");
        step.set("leading_zeros", ignores_formats.then_some(false));
        dates_as_strings(step);
    }
    step.ignore(&[
        "VERSION_2007",
        "ENCODING",
        "READ_REAL_VALUE",
        "NOVALIDATE_ON_CELL",
        "SUPPRESS_WARN",
        "PASSWORD",
    ]);
    step.ignore(&["GENERATION_MODE", "INCLUDE_PHONETICRUNS", "CONFIGURE_INFLATION_RATIO", "INFLATION_RATIO"]);
    // It is for a date that is read as a string, which has its notice.
    step.ignore(if has_usual_reader(step) { &[] } else { &["FORMAT_DATE_CELLS"] });
}

/// The reader gives all dates in strings as Java prints them. This gives those of the chosen columns their patterns.
fn respell_dates(step: &Step) {
    let chosen = step.rows("DATESELECT").iter().filter(|row| row.is_on("CONVERTDATE"));
    let respelled = chosen.filter_map(|row| {
        let name = row.get("SCHEMA_COLUMN");
        step.node.columns().iter().find(|column| column.name == name && column.kind == "String")?;
        let text = format!("input_row.{name}");
        let is_date = format!(r#"{text} != null && {text}.matches("\\w{{3}} \\w{{3}} \\d\\d [\\d:]{{8}} \\S+ \\d{{4}}")"#);
        let date = format!(r#"TalendDate.parseDate("MMM dd HH:mm:ss yyyy", {text}.substring(4, 20) + StringHandling.RIGHT({text}, 4))"#);
        let pattern = step.expression_of(row.get("PATTERN"));
        Some((name.to_owned(), json!(format!("{is_date} ? TalendDate.formatDate({pattern}, {date}) : {text}"))))
    });
    let columns: Table = respelled.collect();
    for link in step.outputs().filter(|link| link.connector != "REJECT" && !columns.is_empty()) {
        step.extend(link, "tMap", text::computing(json!(columns)));
    }
}

/// Whether Talend would load an `.xlsx` whole, and take its cells' values with no regard to their formats.
fn has_usual_reader(step: &Step) -> bool {
    step.flag("VERSION_2007") && matches!(step.word("GENERATION_MODE"), "USER_MODE" | "")
}

/// Talend's usual reader of `.xlsx` has Java print a date. Its others go by the format of the cell.
fn dates_as_strings(step: &Step) {
    if has_usual_reader(step) {
        step.set("date_pattern", text::JAVA_DATE);
    } else {
        step.notice(Topic::Differs, "a date in a workbook that is read as a string is spelled yyyy-MM-dd");
    }
}

fn sheets(step: &Step) -> Vec<Value> {
    let listed = step.rows("SHEETLIST");
    if step.flag("ALL_SHEETS") {
        return vec![json!("*")];
    }
    let sheet = |row: &crate::project::Row| {
        let java = row.get("SHEETNAME");
        let name = step.value_of(java);
        if row.is_on("USE_REGEX") && name.is_string() && java::constant(java).is_none() {
            step.notice(Topic::Differs, "a computed pattern for sheets may only use `.` and `.*`");
            return step.value_of(&format!(
                r#"("" + {}).replace(".*", "*").replace(".", "?")"#,
                java::operand(java)
            ));
        }
        match name
            .as_str()
            .filter(|_| row.is_on("USE_REGEX"))
            .map(|regex| regex.replace(".*", "*").replace('.', "?"))
        {
            Some(glob) if glob.contains(['[', '(', '|', '+', '\\', '{', '^', '$']) => {
                step.block("sheets that a regular expression names", row.get("SHEETNAME"));
                name
            }
            Some(glob) => json!(glob),
            // Talend counts sheets from 0.
            None => name.as_i64().map_or(name, |position| json!(position.saturating_add(1))),
        }
    };
    listed.iter().map(sheet).collect()
}

fn range(step: &Step) -> Option<String> {
    let column = |name: &str| {
        let number = step.number(name)?;
        number.as_u64().or_else(|| {
            step.block_setting(name);
            None
        })
    };
    let (first, last) = (column("FIRST_COLUMN").unwrap_or(1), column("LAST_COLUMN"));
    match last.filter(|last| last.saturating_sub(first) + 1 < step.node.columns().len() as u64) {
        Some(last) => Some(format!("{}:{}", letters(first), letters(last))),
        None => (first > 1).then(|| format!("{}1", letters(first))),
    }
}

/// The name of a column that is counted from 1.
fn letters(number: u64) -> String {
    match number.checked_sub(1) {
        Some(before) => format!("{}{}", letters(before / 26), char::from(b'A' + (before % 26) as u8)),
        None => String::new(),
    }
}

pub fn output(step: &Step) {
    let file = step.path("FILENAME");
    let format = if step.flag("VERSION_2007") { "xlsx" } else { "xls" };
    step.set("file", &file);
    step.set(
        "format",
        Some(format).filter(|_| !file.is_some_and(|file| file.ends_with(&format!(".{format}")))),
    );
    step.set_unless("sheet", step.text("SHEETNAME"), "Sheet1");
    text::writing_schema(step);
    if step.flag("TRUNCATE_EXCEEDING_CHARACTERS") {
        cut_long_texts(step);
    }
    step.set_unless("header", step.flag("INCLUDEHEADER"), true);

    // Talend starts the workbook afresh each time, where Rowmill would add to it.
    let (keeps_book, keeps_sheet) = (step.flag("APPEND_FILE"), step.flag("APPEND_SHEET"));
    step.set("append", keeps_book);
    let is_placed = step.switch("FIRST_CELL_Y_ABSOLUTE", &["FIRST_CELL_X", "FIRST_CELL_Y"]);
    match (keeps_book, keeps_sheet) {
        (true, false) => step.set("old_sheet", "replace"),
        (true, true) if is_placed => step.set("old_sheet", "overwrite"),
        _ => {}
    }
    if is_placed {
        step.set_unless("first_cell", first_cell(step), "A1");
    }
    step.set_unless("keep_empty", !step.flag("DELETE_EMPTYFILE"), true);
    if step.switch("ADVANCED_SEPARATOR", &[]) {
        step.notice(Topic::Differs, "a number in a workbook stays a number, and is not text with separators");
    }
    step.switch("USESTREAM", &["STREAMNAME"]).then(|| step.block_setting("STREAMNAME"));
    step.switch("PROTECT_FILE", &["PASSWORD"]).then(|| step.block_setting("PROTECT_FILE"));
    step.ignore(&[
        "THOUSANDS_SEPARATOR",
        "DECIMAL_SEPARATOR",
        "CREATE",
        "FLUSHONROW",
        "FLUSHONROW_NUM",
        "ENCODING",
    ]);
    step.ignore(&[
        "FONT",
        "IS_ALL_AUTO_SZIE",
        "AUTO_SZIE_SETTING",
        "KEEP_CELL_FORMATING",
        "RECALCULATE_FORMULA",
    ]);
    step.ignore(&[
        "STREAMING_APPEND",
        "USE_SHARED_STRINGS_TABLE",
        "CONFIGURE_INFLATION_RATIO",
        "INFLATION_RATIO",
    ]);
}

/// Talend counts both ways from 0.
fn first_cell(step: &Step) -> String {
    let column = step.number("FIRST_CELL_X").map_or(Some(0), |column| column.as_u64());
    column.is_none().then(|| step.block_setting("FIRST_CELL_X"));
    let row = step.java("FIRST_CELL_Y").unwrap_or("0");
    let computed = |_| step.text_of(&format!("{} + 1", java::operand(row)));
    letters(column.unwrap_or(0).saturating_add(1))
        + &row.parse::<u32>().map_or_else(computed, |row| (u64::from(row) + 1).to_string())
}

fn cut_long_texts(step: &Step) {
    const CELL_LENGTH: usize = 32_767;
    let texts = step.input_columns().iter().filter(|column| column.kind == "String");
    let cut = texts.map(|Column { name, .. }| {
        (name.clone(), json!(format!("StringHandling.LEFT(input_row.{name}, {CELL_LENGTH})")))
    });
    step.prepare("cut", "tMap", text::computing(cut.collect()));
    step.is_bypassed();
    step.notice(Topic::Lossy, "a text is cut to the 32,767 characters that a cell holds");
}
