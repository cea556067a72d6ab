//! Components that convert types, or test whether they could.

use serde_json::json;

use super::text;
use crate::{
    document::Table,
    java,
    project::Column,
    translate::{Property, Step, Topic},
};

pub fn convert_type(step: &Step) {
    let (own, listed) = (step.node.columns(), step.rows("MANUALTABLE"));
    let (is_automatic, empty_is_null) = (step.flag("AUTOCAST"), step.flag("EMPTYTONULL"));
    let source = |column: &Column| {
        let row = listed.iter().rfind(|row| row.get("OUTPUT_COLUMN") == column.name);
        step.input()?.column(if is_automatic { &column.name } else { row?.get("INPUT_COLUMN") })
    };
    // Talend narrows a number as a cast does, where tConvertType would refuse it.
    let is_cast = |column: &Column| {
        source(column).is_some_and(|from| from.is_number() && column.is_number() && from.kind != column.kind)
    };
    let is_converted = |column: &&Column| {
        let changes = |from: &Column| {
            from.kind != column.kind || from.name != column.name || empty_is_null && from.kind == "String"
        };
        source(column).is_some_and(changes) && !is_cast(column)
    };
    let cast =
        |to: &Column| source(to).and_then(|from| converted(&format!("input_row.{}", from.name), from, to));
    let converted: Vec<Column> = own.iter().filter(is_converted).cloned().collect();
    let schema = step.schema_with(&converted, |column, table| {
        table.extend(column.zero_value().map(|zero| ("default".into(), zero)));
        table.extend(
            source(column)
                .filter(|from| from.name != column.name)
                .map(|from| ("source".into(), json!(from.name))),
        );
    });
    step.set("schema", schema);
    step.set_unless("empty_is_null", empty_is_null, false);
    text::lenient_values(step, false, &converted);
    text::bad_rows(step, step.flag("DIEONERROR"));
    step.set_empty("schema");
    step.ignore(&["MANUALTABLE"]);

    let casts: Table = own
        .iter()
        .filter(|own| is_cast(own))
        .filter_map(|own| Some((own.name.clone(), json!(cast(own)?))))
        .collect();
    let unlisted = own.iter().filter(|own| source(own).is_none());
    let unset: Table = unlisted.map(|own| (own.name.clone(), json!(own.zero().unwrap_or("null")))).collect();
    for link in step.outputs().filter(|link| link.connector != "REJECT") {
        if casts.is_empty() && unset.is_empty() {
            let now =
                |from: &Column| converted.iter().find(|own| own.name == from.name).unwrap_or(from).clone();
            let added = converted
                .iter()
                .filter(|own| step.input().is_some_and(|link| link.column(&own.name).is_none()));
            step.gives(link, step.input_columns().iter().map(now).chain(added.cloned()).collect());
        } else {
            let columns: Table = casts.clone().into_iter().chain(unset.clone()).collect();
            let main = json!({ "schema": step.schema(own), "pass": ["*"], "columns": columns });
            step.extend(link, "tMap", json!({ "outputs": { "main": main } }));
        }
    }
    for link in step.outputs().filter(|link| link.connector == "REJECT") {
        // Rowmill rejects the row as it came, so a column whose type would have changed is left null.
        let is_kept = |from: &&Column| link.column(&from.name).is_some_and(|wanted| wanted.kind == from.kind);
        let errors = [Column::new("errorCode", "String"), Column::new("errorMessage", "String")];
        let kept: Vec<Column> = step.input_columns().iter().filter(is_kept).cloned().chain(errors).collect();
        step.extend(
            link,
            "tFilterColumns",
            json!({ "keep": kept.iter().map(|own| &own.name).collect::<Vec<_>>() }),
        );
        step.gives(link, kept);
        step.notice(Topic::Differs, "in a row that tConvertType rejects, all the converted columns are null");
    }
}

/// Java that converts `value` as Talend does, for the types where that is simple.
pub fn converted(value: &str, from: &Column, to: &Column) -> Option<String> {
    let unless_null = |java: String| format!("{value} == null ? null : {java}");
    let java = match (from.java_type(), to.java_type()) {
        ("Date", _) | (_, "Date") => return None,
        (_, "String") => format!("{value}?.toString()"),
        (_, "BigDecimal") => unless_null(format!("new BigDecimal({value})")),
        ("String", "Character") => format!("{value}?.charAt(0)"),
        ("String", kind) if to.is_number() => unless_null(format!("{kind}.valueOf({value})")),
        _ if from.is_number() && to.is_number() => format!("{value}?.{}Value()", to.primitive_type()),
        _ => return None,
    };
    Some(to.zero().map_or(java.clone(), |zero| format!("{} ?? {zero}", java::operand(&java))))
}

pub fn compliance(step: &Step) {
    let input = step.input_columns();
    let other = step
        .node
        .schemas
        .iter()
        .find(|schema| schema.connector == "OTHER")
        .map_or(&[][..], |own| &own.columns);
    let (is_all, is_other, custom) =
        (step.flag("CHECK_ALL"), step.flag("CHECK_ANOTHER"), step.rows("CHECKCOLS"));
    let wanted = |(position, column): (usize, &Column)| {
        let own = step.node.columns().get(position).unwrap_or(column);
        let rule = match custom.iter().find(|row| row.get("SCHEMA_COLUMN") == column.name) {
            _ if is_other => other.get(position)?.clone(),
            Some(row) if !is_all => Column {
                nullable: row.is_on("NULLABLE"),
                length: row.is_on("MAX_LENGTH").then_some(own.length).flatten(),
                pattern: row.get("DATEPATTERN").into(),
                ..Column::new("", row.get("SELECTED_TYPE"))
            },
            _ => own.clone(),
        };
        // Only text is tested for its type.
        let is_measured_number = column.is_number() && rule.kind == "BigDecimal";
        let kind = if column.kind == "String" || is_measured_number { &rule.kind } else { &column.kind };
        Some(Column { name: column.name.clone(), kind: kind.clone(), key: false, ..rule })
    };
    let wanted: Vec<Column> = input.iter().enumerate().filter_map(wanted).collect();
    let schema = step.schema_with(&wanted, |column, table| {
        table.extend((!column.nullable).then(|| ("nullable".into(), json!(false))));
        let is_measured = matches!(&*column.kind, "String" | "Integer");
        table.extend(column.length.filter(|_| is_measured).map(|length| ("length".into(), json!(length))));
        if let Some(places) = column.precision.filter(|_| column.kind == "BigDecimal") {
            const MOST_DIGITS: u32 = 38;
            let digits = column.length.unwrap_or(MOST_DIGITS).max(places).min(MOST_DIGITS);
            table.insert("type".into(), json!(format!("decimal({digits},{})", places.min(digits))));
            [Property::Length, Property::Precision]
                .into_iter()
                .for_each(|property| step.honours(column, property));
        }
    });
    step.set("schema", schema);
    step.set("spelling", "talend");
    step.ignore(if is_all || is_other { &["CHECKCOLS"] } else { &[] });
    let by_column = step.rows("EMPTY_NULL_TABLE").iter().any(|row| row.is_on("EMPTY_NULL"));
    let all_are_null = step.flag_or("ALL_EMPTY_ARE_NULL", true);
    if by_column && !all_are_null {
        step.block_setting("EMPTY_NULL_TABLE");
    }
    step.set_unless("empty_is_null", all_are_null, false);
    if step.flag("SUB_STRING") {
        step.set_lossy("cut", true, "a string that is too long loses its end");
    }
    text::bad_rows(step, false);
    step.ignore(&["CUSTOMER", "EMPTY_IS_NULL", "FAST_DATE_CHECK", "STRICT_DATE_CHECK", "IGNORE_TIMEZONE"]);
    step.passes_rows();
}
