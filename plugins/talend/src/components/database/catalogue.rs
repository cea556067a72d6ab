//! Lists of tables and of columns, which become queries of the database's catalogue.

use super::{
    server, splice,
    vendor::{self, Vendor},
};
use crate::{
    components::variables::{self, Variables},
    java::{self, Piece},
    project::{Column, Node},
    translate::Step,
};

/// What both MySQL and SQL Server tell of a column, under the names that `information_schema` has too.
const FACTS: &str = "COLUMN_NAME DATA_TYPE COLUMN_DEFAULT IS_NULLABLE CHARACTER_MAXIMUM_LENGTH NUMERIC_PRECISION NUMERIC_SCALE";
const SQL_SERVER_FACTS: &str = "CHARACTER_OCTET_LENGTH NUMERIC_PRECISION_RADIX DATETIME_PRECISION";
const SQL_SERVER_KEY: &str = "CASE WHEN EXISTS (SELECT 1 FROM information_schema.key_column_usage k \
    JOIN information_schema.table_constraints t ON t.constraint_schema = k.constraint_schema \
    AND t.constraint_name = k.constraint_name WHERE t.constraint_type = 'PRIMARY KEY' \
    AND k.table_schema = c.table_schema AND k.table_name = c.table_name AND k.column_name = c.column_name) \
    THEN 'YES' ELSE 'NO' END";

/// The variables of one iteration, which are the columns of the query.
fn columns(node: &Node) -> Vec<&'static str> {
    match vendor::split(&node.kind) {
        Some((_, "TableList")) => vec!["CURRENT_TABLE"],
        Some((vendor, "ColumnList")) => {
            let more = SQL_SERVER_FACTS.split(' ').filter(|_| vendor == Vendor::SqlServer);
            FACTS.split(' ').chain(more).chain(["COLUMN_KEY"]).collect()
        }
        _ => Vec::new(),
    }
}

pub fn variables(node: &Node) -> Variables {
    let columns = columns(node);
    let current = columns.iter().map(|&name| (name.into(), format!("{}.{name}", variables::iterator(node))));
    let counts = ["NB_TABLE", "NB_COLUMN"].map(|name| (name.into(), format!("{}.NB_LINE", node.name)));
    current.chain(counts).filter(|_| !columns.is_empty()).collect()
}

pub fn tables(step: &Step) {
    let (start, name) = match Vendor::of(step.node) {
        Vendor::MySql => ("information_schema.tables WHERE table_type <> 'VIEW'", "table_name"),
        Vendor::SqlServer => ("information_schema.tables WHERE table_type = 'BASE TABLE'", "table_name"),
        Vendor::Oracle => ("tab WHERE tabtype = 'TABLE'", "tname"),
        _ => return step.block_whole(&step.node.kind),
    };
    let mut sql = vec![java::quote(&format!("SELECT {name} FROM {start}")), in_own_schema(step)];
    let condition = step.word("WHERE_CLAUSE");
    let condition = match java::pieces(condition).as_slice() {
        _ if java::is_blank(condition) || condition == "\"\"" => None,
        [Piece::Java(java)] => {
            Some(format!("({0} == null || {0}.isEmpty() ? \"1 = 1\" : {0})", java::operand(java)))
        }
        _ => Some(java::without_comments(condition)),
    };
    sql.extend(condition.map(|condition| format!("\" AND (\" + {condition} + \")\"")));
    sql.push(java::quote(&format!(" ORDER BY {name}")));
    query(step, &sql);
}

pub fn table_columns(step: &Step) {
    let selected = |name: &&str| match (Vendor::of(step.node), *name) {
        (Vendor::MySql, _) => Some(format!("CAST({name} AS CHAR)")),
        (Vendor::SqlServer, "COLUMN_KEY") => Some(SQL_SERVER_KEY.into()),
        (Vendor::SqlServer, _) => Some(format!("CAST({name} AS nvarchar(4000))")),
        _ => None,
    };
    let Some(selected) = columns(step.node).iter().map(selected).collect::<Option<Vec<_>>>() else {
        return step.block_whole(&step.node.kind);
    };
    let start =
        format!("SELECT {}\nFROM information_schema.columns c WHERE table_name = '", selected.join(",\n  "));
    let table = java::operand(&java::without_comments(step.word("TABLE_NAME")));
    query(
        step,
        &[
            java::quote(&start),
            table,
            java::quote("'"),
            in_own_schema(step),
            java::quote(" ORDER BY ordinal_position"),
        ],
    );
}

/// The Java of the test that keeps a list to its connection's schema.
fn in_own_schema(step: &Step) -> String {
    let connection = step.scope.job.node(step.word("CONNECTION"));
    match (Vendor::of(step.node), connection.and_then(server::schema_of).map(java::operand)) {
        (Vendor::MySql, _) => java::quote(" AND table_schema = DATABASE()"),
        (Vendor::SqlServer, Some(schema)) => {
            format!("\" AND ('\" + {schema} + \"' = '' OR table_schema = '\" + {schema} + \"')\"")
        }
        _ => java::quote(""),
    }
}

/// `sql` is the Java of the query's pieces.
fn query(step: &Step, sql: &[String]) {
    step.becomes("tDBInput");
    server::link(step);
    step.set("query", splice::query(step, &sql.join(" + "), &[]));
    let columns: Vec<_> = columns(step.node).into_iter().map(|name| Column::new(name, "String")).collect();
    step.set("schema", step.schema(&columns));
    step.set("by_position", true);
    step.ignore(&["NOTE"]);
}
