//! What the readers of XML and JSON have in common: a loop, and a query for each column.

use serde_json::json;

use super::text;
use crate::{
    java,
    project::{Column, Row},
    translate::{Property, Step},
};

/// The columns that have a query in `table`, each with its row there.
pub fn queried<'a>(step: &Step<'a>, table: &str) -> Vec<(&'a Column, &'a Row)> {
    let (rows, columns) = (step.rows(table), step.node.columns());
    // A column with no query has no text that its pattern could apply to.
    columns.iter().for_each(|column| step.honours(column, Property::Pattern));
    // Old versions don't name the column, and go by position.
    let row_of = |position: usize, column: &Column| {
        let named = rows.iter().find(|row| row.get("SCHEMA_COLUMN") == column.name);
        named.or(rows.get(position).filter(|row| row.get("SCHEMA_COLUMN").is_empty()))
    };
    let all =
        columns.iter().enumerate().filter_map(|(position, column)| Some((column, row_of(position, column)?)));
    all.filter(|(_, row)| !java::is_blank(row.get("QUERY")) && row.get("QUERY") != "\"\"").collect()
}

/// Sets `schema`, in which `respell` makes each query a `source`, and says what the ports then give.
pub fn schema(step: &Step, queried: &[(&Column, &Row)], respell: impl Fn(String) -> String) {
    let mut new: Vec<_> = queried.iter().map(|(column, _)| (*column).clone()).collect();
    // With no query Talend still gives a row for each node of the loop, and Rowmill's readers need a column for that.
    new.extend(new.is_empty().then(|| Column::new("loop_node", "String")));
    let schema = step.schema_with(&new, |column, table| {
        text::for_reading(step, column, table);
        let query = queried.iter().find(|(own, _)| own.name == column.name).map(|(_, row)| row.get("QUERY"));
        let source = respell(step.text_of(query.unwrap_or("\".\"")).trim().into());
        table.extend((source != column.name).then(|| ("source".into(), json!(source))));
    });
    step.set("schema", schema);
    text::lenient_values(step, step.flag("CHECK_DATE"), &new);

    let is_new = |column: &&Column| new.iter().any(|own| own.name == column.name);
    let carried = step.input_columns().iter().filter(|column| !is_new(column));
    step.gives_all(&carried.chain(&new).cloned().collect::<Vec<_>>());
}

/// For a component that reads the column that `parameter` names. A rejected row has that text as `rejected`.
pub fn field(step: &Step, parameter: &str, rejected: &str) {
    step.set("field", step.word(parameter));
    step.set("keep_field", true);
    text::bad_rows(step, step.flag("DIE_ON_ERROR"));
    for link in step.outputs().filter(|link| link.connector == "REJECT" && link.column(rejected).is_some()) {
        step.extend(link, "tMap", text::computing(json!({ rejected: "errorRecord" })));
    }
    step.ignore(&["DESTINATION", "ENCODING"]);
}
