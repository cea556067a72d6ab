//! Writing rows to a table, and creating one.

use serde_json::{Value, json};

use super::{
    columns, generated, reading, server,
    vendor::{self, Vendor},
};
use crate::{
    components::text,
    document::Table,
    java,
    project::{Column, Role, Row},
    translate::{Step, Topic},
};

/// The parameters that tune how Talend sends its rows.
const TUNING: &str = "USE_BATCH_SIZE USE_BATCH USE_BATCH_AND_USE_CONN BATCH_SIZE EXTENDINSERT NB_ROWS_PER_INSERT \
    SAVE_POINT ENABLE_DEBUG_MODE USE_TIMESTAMP_FOR_DATE_TYPE TRIM_CHAR USE_HINT_OPTIONS HINT_OPTIONS \
    SET_QUERY_TIMEOUT QUERY_TIMEOUT_IN_SECONDS STANDARD_SYNTAX BATCH_MODE CONTAIN_BLOB_FROM_OTHER_DB";

pub fn output(step: &Step) {
    let name = step.word("DATA_ACTION");
    // MySQL's own actions go by each unique index of the table, whatever key the schema has.
    let is_mysql = Vendor::of(step.node) == Vendor::MySql;
    let action = match name {
        "INSERT" | "SINGLE_INSERT" | "" => "insert",
        "INSERT_IGNORE" | "REPLACE" | "INSERT_ON_DUPLICATE_KEY_UPDATE" if is_mysql => "insert",
        "INSERT_IF_NOT_EXIST" => "insert_if_absent",
        "UPDATE" => "update",
        "INSERT_OR_UPDATE" | "UPDATE_OR_INSERT" | "UPSERT" => "upsert",
        "DELETE" => "delete",
        _ => return step.block_whole(&format!("{}: the action {name}", step.node.kind)),
    };
    add_absent_columns(step);
    step.passes_rows();
    write(step, action, &as_stored(step, text::written_columns(step)));
    match name {
        "REPLACE" => step.set("on_duplicate", "replace"),
        "INSERT_ON_DUPLICATE_KEY_UPDATE" => step.set("on_duplicate", "update"),
        _ => {}
    }
    if matches!(name, "INSERT_IGNORE" | "INSERT_ON_DUPLICATE_KEY_UPDATE") {
        step.set_lossy(
            "insert_ignore",
            true,
            "MySQL passes over a row that it would refuse, or changes its values",
        );
    }
    step.set("commit_every", reading::commit_every(step));
    step.set_unless("identity_insert", step.flag("IDENTITY_INSERT"), false);
    text::bad_rows(step, step.flag("DIE_ON_ERROR"));
    if passes_bad_rows(step) {
        step.is_bypassed();
    }
    generated::give_keys(step);
    // The switch does nothing by itself, and either of the two that it shows is a blocker.
    _ = step.switch("USE_SPATIAL_OPTIONS", &["SPATIAL_INDEX", "GEOMETRY_COLUMNS"]);
    step.switch("ON_DUPLICATE_KEY_UPDATE", &["DUPLICATED_KEYS"])
        .then(|| step.block_setting("DUPLICATED_KEYS"));
    server::ignore(step, TUNING);
}

/// Snowflake's writer matches columns by name as it runs, and writes null to one that the rows lack.
fn add_absent_columns(step: &Step) {
    let is_absent = |column: &&Column| !step.input_columns().iter().any(|given| given.name == column.name);
    let absent: Vec<&Column> = step.node.columns().iter().filter(is_absent).collect();
    if Vendor::of(step.node) != Vendor::Snowflake || absent.is_empty() {
        return;
    }
    let null = |column: &&Column| {
        step.notice(
            Topic::Lossy,
            format!("{} writes null to {}, which its rows lack", step.node.name, column.name),
        );
        (column.name.clone(), json!(format!("({}) null", column.java_type())))
    };
    step.prepare("absent", "tMap", text::computing(absent.iter().map(null).collect::<Table>().into()));
}

/// SQLite's JDBC driver stores a date as its milliseconds. Gives the columns as the table gets them.
fn as_stored(step: &Step, columns: &[Column]) -> Vec<Column> {
    let (mut stored, mut millis) = (columns.to_vec(), Table::new());
    let is_sqlite = Vendor::of(step.node) == Vendor::Sqlite;
    for column in stored.iter_mut().filter(|column| is_sqlite && column.kind == "Date") {
        millis.insert(column.name.clone(), json!(format!("input_row.{}?.getTime()", column.name)));
        column.database_type = columns::sized_type(column, Vendor::Sqlite);
        column.kind = "Long".into();
    }
    if !millis.is_empty() {
        step.prepare("millis", "tMap", text::computing(json!(millis)));
        step.is_bypassed();
    }
    stored
}

/// Talend sends a row on as soon as it is in a batch, before the database can refuse it. A database
/// component further down still waits for the writer, since it may need the row to be there.
fn passes_bad_rows(step: &Step) -> bool {
    let job = step.scope.job;
    let is_batched = ["USE_BATCH_SIZE", "USE_BATCH", "EXTENDINSERT"].iter().any(|name| step.flag(name))
        && matches!(step.word("DATA_ACTION"), "INSERT" | "UPDATE" | "DELETE" | "");
    let is_downstream =
        |name| job.ancestry(name).iter().any(|link| link.source == step.node.name && link.role == Role::Rows);
    let feeds_database =
        job.nodes.iter().any(|node| vendor::split(&node.kind).is_some() && is_downstream(&node.name));
    is_batched && !step.flag("DIE_ON_ERROR") && !step.has_reject() && !feeds_database
}

/// Makes it a tDBOutput that does `action` with rows of these columns.
pub fn write(step: &Step, action: &str, columns: &[Column]) {
    step.becomes("tDBOutput");
    let creates = table(step, "TABLE_ACTION");
    step.set_unless("action", action, "insert");
    let options =
        if step.switch("USE_FIELD_OPTIONS", &["FIELD_OPTIONS"]) { step.rows("FIELD_OPTIONS") } else { &[] };
    let having = |option: &str, on: bool| -> Vec<&str> {
        let rows = options.iter().filter(|row| row.is_on(option) == on).map(|row| row.get("SCHEMA_COLUMN"));
        rows.filter(|name| columns.iter().any(|own| own.name == *name)).collect()
    };
    let mut key = having(if action == "delete" { "DELETE_KEY" } else { "UPDATE_KEY" }, true);
    let marked: Vec<&str> = columns.iter().filter(|own| own.key).map(|own| own.name.as_str()).collect();
    if options.is_empty() || action == "insert" {
        key.clone_from(&marked);
    }
    step.set_unless("key", &key, &marked);
    let identity =
        step.switch("SPECIFY_IDENTITY_FIELD", &["IDENTITY_FIELD"]).then(|| step.word("IDENTITY_FIELD"));
    let numbered = identity.filter(|_| !step.flag("IDENTITY_INSERT"));
    let inserts = !matches!(action, "update" | "delete");
    let updates =
        matches!(action, "update" | "upsert") || step.word("DATA_ACTION") == "INSERT_ON_DUPLICATE_KEY_UPDATE";
    let not_inserted = [having("INSERTABLE", false), Vec::from_iter(numbered)].concat();
    let not_updated = [having("UPDATABLE", false), Vec::from_iter(identity)].concat();
    // Talend's code names only the columns that its statement takes, so the rows may lack the others.
    let is_needed = |name: &str| {
        let replaces = |row: &Row| {
            row.get("POS") == "REPLACE" && row.get("REFCOL") == name && !row.get("SQL").contains('?')
        };
        let is_written = inserts && !not_inserted.contains(&name) || updates && !not_updated.contains(&name);
        step.input_columns().iter().any(|column| column.name == name)
            || key.contains(&name) && action != "insert"
            || is_written && !step.rows("ADD_COLS").iter().any(replaces)
    };
    let needed: Vec<Column> = columns.iter().filter(|column| is_needed(&column.name)).cloned().collect();
    let needed = if step.input().is_some() { &needed } else { columns };
    let among_needed = |names: &[&str]| -> Vec<String> {
        needed
            .iter()
            .map(|column| column.name.clone())
            .filter(|name| names.contains(&name.as_str()))
            .collect()
    };
    let is_as_given = needed
        .iter()
        .map(|column| table_name(step, column))
        .eq(step.input_columns().iter().map(|column| column.name.clone()));
    step.set(
        "schema",
        (creates || action != "insert" || updates || !is_as_given).then(|| schema(step, needed)),
    );
    step.set("skip_on_insert", inserts.then(|| among_needed(&not_inserted)));
    let fixed: Vec<&str> = not_updated.iter().copied().filter(|name| !key.contains(name)).collect();
    step.set("skip_on_update", updates.then(|| among_needed(&fixed)));
    let has_null_keys = columns.iter().any(|own| key.contains(&own.name.as_str()) && own.nullable);
    step.set_unless(
        "match_nulls",
        step.flag("SUPPORT_NULL_WHERE") || action == "insert" || !has_null_keys,
        true,
    );
    let may_be_mysql = matches!(Vendor::of(step.node), Vendor::MySql | Vendor::Jdbc);
    step.set_unless("number_blank_keys", inserts && may_be_mysql, false);
    rounding(step, columns);
    reading::zero_date(step, columns);
    // Each action has its own options.
    step.ignore(&["FIELD_OPTIONS"]);

    let mut types = column_types(step, columns);
    if let Some(column) = columns.iter().find(|own| Some(own.name.as_str()) == identity) {
        let [start, by] = ["START_VALUE", "STEP"].map(|name| step.word(name).parse().unwrap_or(1));
        let kind = columns::sized_type(column, Vendor::SqlServer).replace(" IDENTITY", "");
        types.insert(table_name(step, column), json!(format!("{kind} IDENTITY({start}, {by}) NOT NULL")));
    }
    step.ignore(&["START_VALUE", "STEP"]);
    added_columns(step, columns, &mut types);
    step.set("column_types", creates.then_some(types));
}

/// Sets what names the table, and its action. Says whether that may create it.
pub fn table(step: &Step, action: &str) -> bool {
    server::link(step);
    step.set("db_schema", server::db_schema(step));
    step.set(
        "table",
        step.text("TABLE").map(|name| if name.contains("{{") { name } else { in_its_case(step, &name) }),
    );
    // Redshift's table may then bring its own schema, which is taken apart if names have no quotes.
    if step.flag("TABLE_WITH_SCHEMA") {
        step.set("db_schema", ());
    }
    step.set_unless("quote_names", step.flag_or("QUOTE_NAMES", Vendor::of(step.node).quotes_names()), true);
    let action = match step.word(action) {
        "" if step.flag("CLEAR_TABLE") => "clear",
        "NONE" | "" => "none",
        "CREATE" | "CREATE_TABLE" => "create",
        "CREATE_IF_NOT_EXISTS" | "CREATE_IF_NOT_EXIST" => "create_if_not_exists",
        "DROP_CREATE" => "drop_and_create",
        "DROP_IF_EXISTS_AND_CREATE" | "DROP_IF_EXIST_CREATE" => "drop_if_exists_and_create",
        "CLEAR" => "clear",
        "TRUNCATE" | "TRUNCATE_REUSE_STORAGE" => "truncate",
        _ => {
            step.block_setting(action);
            "none"
        }
    };
    step.set_unless("table_action", action, "none");
    action.contains("create")
}

/// A column's name in the table.
pub fn table_name(step: &Step, column: &Column) -> String {
    in_its_case(step, &column.database_name)
}

fn in_its_case(step: &Step, name: &str) -> String {
    // Studio keeps the quotes around a name that is a reserved word.
    let name = name.trim().trim_matches(['"', '\\', '`']);
    step.ignore(&["CONVERT_COLUMN_TABLE_TO_UPPERCASE"]);
    if step.flag("CONVERT_COLUMN_TABLE_TO_LOWERCASE") { name.to_lowercase() } else { name.into() }
}

fn schema(step: &Step, columns: &[Column]) -> Value {
    step.schema_with(columns, |column, entry| {
        let name = table_name(step, column);
        entry.extend((name != column.name).then(|| ("source".into(), json!(name))));
    })
}

pub fn column_types(step: &Step, columns: &[Column]) -> Table {
    let entry =
        |column| (table_name(step, column), json!(columns::definition(column, Vendor::of(step.node))));
    columns.iter().map(entry).collect()
}

pub fn rounding(step: &Step, columns: &[Column]) {
    if columns.iter().any(|own| !matches!(&*own.kind, "Integer" | "Short" | "Byte" | "Boolean" | "Character"))
    {
        step.set_lossy(
            "round",
            true,
            "a table's columns round numbers, and drop times of day, that they can't keep",
        );
    }
    let may_be_sql_server =
        matches!(Vendor::of(step.node), Vendor::SqlServer) || step.node.value("URL").contains("sqlserver:");
    if may_be_sql_server
        && columns.iter().any(|column| matches!(&*column.kind, "String" | "Character" | "Dynamic"))
    {
        step.set_lossy("check_encoding", false, "SQL Server stores ? for a character that a varchar lacks");
    }
}

/// The columns that SQL gives, beside or in place of one of the rows'.
fn added_columns(step: &Step, columns: &[Column], types: &mut Table) {
    let mut computed = Table::new();
    for row in step.rows("ADD_COLS") {
        let near = columns.iter().find(|own| own.name == row.get("REFCOL")).map(|own| table_name(step, own));
        let (name, sql) = (java::constant(row.get("NAME")), step.text_of(row.get("SQL")));
        let place = near.as_ref().and_then(|near| types.keys().position(|own| own == near));
        let is_simple = match row.get("POS") {
            "REPLACE" => name == near && sql.matches('?').count() <= 1,
            _ => !sql.contains('?'),
        };
        // It would need each row to have reached another table just before.
        let follows_another =
            sql.to_uppercase().contains("LAST_INSERT_ID") || sql.to_uppercase().contains("CURRVAL");
        let Some((name, place)) = name.zip(place).filter(|_| is_simple && !follows_another) else {
            return step.block_setting("ADD_COLS");
        };
        types.shift_remove(&name);
        types.shift_insert(
            (place + usize::from(row.get("POS") == "AFTER")).min(types.len()),
            name.clone(),
            json!(row.get("DATATYPE")),
        );
        computed.insert(name, json!(sql));
    }
    step.set("sql_columns", computed);
}

pub fn create_table(step: &Step) {
    if vendor::of_create_table(step.node).is_none() {
        return step.block_whole(&format!("tCreateTable: the database {}", step.word("DBTYPE")));
    }
    table(step, "TABLEACTION");
    step.set("schema", schema(step, step.node.columns()));
    step.set("column_types", column_types(step, step.node.columns()));
    step.flag("TEMPTABLE").then(|| step.block_setting("TEMPTABLE"));
    // It stores the parameters of every vendor.
    step.ignore(&step.node.parameters.keys().map(String::as_str).collect::<Vec<_>>());
}
