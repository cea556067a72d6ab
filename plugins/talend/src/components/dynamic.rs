//! What components do with the columns that a Dynamic column stands for. Any that isn't known here to
//! carry them rightly is blocked.

use serde_json::{Value, json};

use super::{Trait, convert, database::vendor, has_trait, objects::is_computed};
use crate::{
    document::Table,
    java,
    project::{Attributes, Column, Link, Role},
    translate::{Step, Topic},
};

/// The parameter that holds the position of a Dynamic column in a component's own schema.
pub const DYNAMIC_COLUMN: &str = "DYNAMIC_COLUMN";

/// What Java would change a Dynamic with, or learn of it, that Rowmill's lacks.
const UNKNOWN_METHODS: &str = "setColumnValue addColumnValue clearColumnValues removeDynamicElement merge \
    setName setDbName setType getDbType getLength getPrecision isNullable isKey";

pub fn is_dynamic(column: &Column) -> bool {
    column.kind == "Dynamic"
}

/// Java for the `Dynamic` of an input.
pub fn whole_of(input: &Link) -> String {
    let row = if input.role == Role::Rows { "input_row" } else { &input.name };
    let fixed = input.columns.iter().map(|column| format!(", {}", java::quote(&column.name)));
    format!("Dynamic.of({row}{})", fixed.collect::<String>())
}

fn dynamic_input<'a>(step: &Step<'a>) -> Option<&'a Link> {
    step.input().filter(|input| input.dynamic.is_some())
}

fn position(link: &Link) -> Option<usize> {
    link.dynamic.as_ref().map(|(position, _)| *position)
}

fn own_position(step: &Step) -> Option<usize> {
    step.word(DYNAMIC_COLUMN).parse().ok()
}

fn names(columns: &[Column]) -> Vec<&str> {
    columns.iter().map(|column| &*column.name).collect()
}

/// Makes text of the other columns for a tLogRow, and drops them for a component whose schema lacks them.
pub fn prepare_input(step: &Step) {
    let Some((input, (_, column))) = step.input().and_then(|input| Some((input, input.dynamic.as_ref()?)))
    else {
        return;
    };
    if step.node.kind == "tLogRow" {
        let columns = json!({ &column.name: format!("{}.toString()", whole_of(input)) });
        let main = json!({ "pass": names(&input.columns), "columns": columns });
        step.prepare("dynamic", "tMap", json!({ "outputs": { "main": main } }));
    } else if !uses_java(step) && own_position(step).is_none() && !input.columns.is_empty() {
        step.prepare("fixed", "tFilterColumns", json!({ "keep": names(&input.columns) }));
    }
}

fn uses_java(step: &Step) -> bool {
    is_computed(step.node) || step.node.kind == "tExtractDynamicFields"
}

/// Sets what a translated component needs for the other columns.
pub fn carry(step: &Step) {
    let has_dynamic = |link: &Link| link.dynamic.is_some();
    let gives = step.outputs().any(has_dynamic);
    let takes = step.inputs(Role::Rows).into_iter().chain(step.inputs(Role::Lookup)).any(has_dynamic);
    if own_position(step).is_none() && !gives && !takes {
        return;
    }
    if let Some(method) = UNKNOWN_METHODS.split(' ').find(|method| takes && step.node.mentions(method)) {
        step.block("changing a Dynamic column, or asking for its SQL type", method);
    }
    let kind = step.current("type");
    let is_carried = match kind.as_str().unwrap_or_default() {
        "tBlocker" => true,
        "tLogRow" if takes => {
            step.is_bypassed();
            true
        }
        "tMap" if step.node.kind == "tMap" => {
            step.outputs().filter(|link| has_dynamic(link)).all(|link| map_output(step, link))
        }
        _ if !gives && uses_java(step) => true,
        _ if !gives && own_position(step).is_none() => {
            step.input().is_some_and(|input| !input.columns.is_empty())
                && step.inputs(Role::Lookup).is_empty()
        }
        "tFileInputDelimited" | "tFileInputExcel" | "tDBInput" => read(step),
        "tJavaRow" if step.node.kind == "tJavaRow" => has_input_columns(step) && java_row(step),
        "tDBOutput" => has_input_columns(step) && write_table(step),
        "tFileOutputDelimited" | "tFileOutputExcel" => {
            has_input_columns(step) && step.current("schema").is_null()
        }
        "tFilterRow" | "tSortRow" | "tSampleRow" | "tReplicate" | "tFlowMeter" | "tSetGlobalVar"
        | "tWarn" => has_input_columns(step),
        "tUniqRow" => {
            let name =
                dynamic_input(step).and_then(|input| input.dynamic.as_ref()).map(|(_, column)| &*column.name);
            let mut keys = step.rows("UNIQUE_KEY").iter().filter(|row| row.is_on("KEY_ATTRIBUTE"));
            has_input_columns(step) && !keys.any(|row| Some(row.get("SCHEMA_COLUMN")) == name)
        }
        _ => false,
    };
    if !is_carried {
        step.block("a Dynamic column", "");
    }
}

/// Blocks a component if one that was added beside it would drop the other columns.
pub fn check_helpers(step: &Step) {
    let picks_columns = |settings: &Table| {
        let outputs = settings.get("outputs").and_then(Value::as_object).into_iter().flat_map(Table::values);
        outputs.into_iter().any(|output| output.get("schema").is_some())
            || ["schema", "keep"].iter().any(|key| settings.contains_key(*key))
    };
    let carries = step.outputs().any(|link| link.dynamic.is_some())
        || own_position(step).is_some() && has_trait(&step.node.kind, Trait::NeedsInput);
    if carries && step.node.kind != "tLogRow" && step.helpers().iter().any(picks_columns) {
        step.block("a Dynamic column beside columns that change", "");
    }
}

/// Whether its schema and its outputs have just the columns of its input, in their order.
fn has_input_columns(step: &Step) -> bool {
    dynamic_input(step).is_some_and(|input| {
        let kinds = |columns: &[Column]| columns.iter().map(Column::rowmill_type).collect::<Vec<_>>();
        let is_alike = |columns: &[Column], dynamic: Option<usize>| {
            (names(columns), kinds(columns), dynamic)
                == (names(&input.columns), kinds(&input.columns), position(input))
        };
        is_alike(step.node.columns(), own_position(step))
            && step.outputs().all(|link| is_alike(&link.columns, position(link)))
    })
}

fn read(step: &Step) -> bool {
    let fixed = step.node.columns();
    if own_position(step) != Some(fixed.len()) {
        return false;
    }
    let column = step.outputs().find_map(|link| link.dynamic.as_ref()).map(|(_, column)| column);
    if vendor::split(&step.node.kind).is_some() {
        let pattern =
            column.map(|column| &*column.pattern).filter(|java| !java::is_blank(java) && *java != "\"\"");
        step.set("rest", true);
        step.set("rest_pattern", pattern.map_or("dd-MM-yyyy".into(), |java| step.text_of(java)));
        return true;
    }
    // The last line of the header names the columns.
    let Some(titles) = step.current("skip").as_u64().and_then(|lines| lines.checked_sub(1)) else {
        return false;
    };
    step.set_unless("skip", titles, 0);
    step.set("header", ());
    if step.node.kind == "tFileInputExcel" {
        step.notice(
            Topic::Differs,
            "the columns of a workbook's Dynamic column are strings, named as in the sheet",
        );
        return fixed.is_empty();
    }
    let is_ticked =
        |row: &&crate::project::Row| column.is_some_and(|column| row.get("SCHEMA_COLUMN") == column.name);
    let is_trimmed = step.flag("TRIMALL")
        || step.rows("TRIMSELECT").iter().find(is_ticked).is_some_and(|row| row.is_on("TRIM"));
    step.set("rest", true);
    if fixed.is_empty() {
        step.set_unless("trim", is_trimmed, false);
    }
    // The reader trims all strings or none.
    step.current("trim").as_bool().unwrap_or(false) == is_trimmed
}

fn write_table(step: &Step) -> bool {
    let columns = step.node.columns();
    if step.current("key").is_null() {
        step.set(
            "key",
            columns.iter().filter(|column| column.key).map(|column| &column.name).collect::<Vec<_>>(),
        );
    }
    if step.current("table_action").as_str().is_some_and(|action| action.contains("create")) {
        step.notice(
            Topic::Differs,
            "a new table has Rowmill's SQL types for the columns of a Dynamic column",
        );
    }
    step.set("schema", ());
    columns.iter().all(|column| column.database_name == column.name)
}

/// With no schema, a tJavaRow's output starts as its input, so it is enough that the code passes them on.
fn java_row(step: &Step) -> bool {
    let Some((input, (_, column))) = step.input().and_then(|input| Some((input, input.dynamic.as_ref()?)))
    else {
        return false;
    };
    let code = step.current("code");
    let whole = whole_of(input);
    let passing = format!("output_row.{} = {whole};", column.name);
    let wanted = java::Code::new(&passing);
    let wanted: Vec<_> = (0..wanted.len()).map(|at| wanted.text(at)).collect();
    let code = code.as_str().unwrap_or_default();
    let rest =
        java::replace(code, |code, at| code.reads(at, &wanted).then(|| (at..at + wanted.len(), ";".into())));
    step.set("schema", ());
    step.set("code", &rest);
    rest != code && !rest.contains(&format!("output_row.{}", column.name))
}

/// Has an output of a tMap pass the other columns of the input that its Dynamic column comes from.
fn map_output(step: &Step, link: &Link) -> bool {
    let Some((position, dynamic)) = &link.dynamic else { return true };
    let mut tables = step.node.data.all("outputTables");
    let table = tables.find(|table| table.get("name") == link.name);
    let entry = table
        .and_then(|table| table.all("mapperTableEntries").find(|entry| entry.get("name") == dynamic.name));
    let java = entry.map_or("", |entry| entry.get("expression")).trim();
    let mut inputs = step.inputs(Role::Rows).into_iter().chain(step.inputs(Role::Lookup));
    let mut outputs = step.current("outputs");
    let is_joined = step.node.data.all("outputTables").any(|table| table.get("isJoinTableOf") == link.name);
    let source =
        inputs.find(|input| input.dynamic.is_some() && whole_of(input) == java).filter(|_| !is_joined);
    let (Some(source), Some(output)) = (source, outputs.get_mut(&link.name)) else { return false };

    let computed = |column: &Column| {
        let passed =
            output["pass"].as_array().into_iter().flatten().filter_map(Value::as_str).find_map(|entry| {
                let is_in_input = step.input().is_some_and(|input| input.column(&column.name).is_some());
                match entry.split_once('.') {
                    Some((_, name)) => (name == column.name).then(|| entry.to_owned()),
                    None => (entry == column.name || entry == "*" && is_in_input)
                        .then(|| format!("input_row.{}", column.name)),
                }
            });
        let value = output["columns"][&column.name].as_str().map(String::from).or(passed);
        let details = json!({
            "value": value.unwrap_or("null".into()),
            "type": column.rowmill_type().unwrap_or(&column.kind),
            "pattern": column.date_pattern().map(|java| step.text_of(java)),
        });
        (column.name.clone(), details)
    };
    let columns: Table = link.columns.iter().map(computed).collect();
    let prefix = if source.role == Role::Rows { String::new() } else { format!("{}.", source.name) };
    let left_out = source.columns.iter().map(|column| format!("-{prefix}{}", column.name));
    output["pass"] = [format!("{prefix}*")].into_iter().chain(left_out).collect();
    output["columns"] = columns.into();
    output["schema"] = Value::Null;
    output["overwrite"] = false.into();
    step.set("outputs", outputs);
    if *position > 0 {
        let order = [names(&link.columns[..*position]), vec!["*"]].concat();
        step.extend(link, "tMap", json!({ "outputs": { "main": { "pass": order } } }));
    }
    true
}

/// tExtractDynamicFields.
pub fn extract(step: &Step) {
    let Some(input) = dynamic_input(step) else {
        return step.block_whole("tExtractDynamicFields: an input with no Dynamic column");
    };
    let statement = |column: &Column| {
        let name = &column.name;
        if input.column(name).is_some() {
            return format!("output_row.{name} = input_row.{name};\n");
        }
        let parsed = match column.date_pattern() {
            Some(pattern) => Some(format!("TalendDate.parseDate({pattern}, text)")),
            None => convert::converted("text", &Column::new(name, "String"), column),
        };
        let value = match (column.java_type(), parsed) {
            ("String", _) => "value?.toString()".into(),
            (class, Some(parsed)) => {
                format!("text == null ? ({class}) value : text.isEmpty() ? null : ({parsed})")
            }
            ("Boolean", None) => {
                "text == null ? (Boolean) value : text.isEmpty() ? null : Boolean.valueOf(text)".into()
            }
            (class, None) => format!("({class}) value"),
        };
        let value = column.zero().map_or(value.clone(), |zero| format!("({value}) ?? {zero}"));
        format!(
            "value = dynamic.getColumnValue(\"{name}\");\ntext = value instanceof String ? (String) value : null;\noutput_row.{name} = {value};\n"
        )
    };
    let statements: String = step.node.columns().iter().map(statement).collect();
    step.becomes("tJavaRow");
    step.set("schema", step.schema(step.node.columns()));
    step.set(
        "code",
        format!("Dynamic dynamic = {};\nObject value;\nString text;\n{statements}", whole_of(input)),
    );
}
