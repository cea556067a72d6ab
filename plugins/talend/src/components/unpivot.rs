//! tUnpivotRow, which many projects have from Talend Exchange.

use serde_json::json;

use super::text;
use crate::{document::Table, project::Column, translate::Step};

pub fn unpivot(step: &Step) {
    let is_key = |column: &&Column| step.rows("ROW_KEYS").iter().any(|row| row.get("COLUMN") == column.name);
    let (keys, turned): (Vec<&Column>, Vec<&Column>) = step.input_columns().iter().partition(is_key);
    // Each value is what Java's `toString` gives, whatever the column's pattern.
    let texts = turned
        .iter()
        .filter(|column| column.kind != "String")
        .map(|Column { name, .. }| (name.clone(), json!(format!("input_row.{name}?.toString()"))));
    let texts: Table = texts.collect();
    if !texts.is_empty() {
        step.prepare("texts", "tMap", text::computing(texts.into()));
    }
    step.set("key", keys.iter().map(|column| &column.name).collect::<Vec<_>>());
    step.set_unless("skip_empty", !step.flag_or("INCLUDE_EMPTY_VALUES", true), false);
    step.ignore(&["WARNING"]);
    let added = ["pivot_key", "pivot_value"].map(|name| Column::new(name, "String"));
    step.gives_all(&keys.into_iter().cloned().chain(added).collect::<Vec<_>>());
}
