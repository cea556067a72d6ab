//! Components that make one row of many.

use serde_json::{Value, json};

use super::{delimited, text};
use crate::{
    document::Table,
    project::{Column, Row},
    translate::{Step, Topic},
};

const HASH_ORDER: &str = "groups come in the order that they are first seen, and not in Java's hash order";

pub fn aggregate(step: &Step) {
    let (mut keys, mut summaries, mut given, mut finished) =
        (Vec::new(), Table::new(), Vec::new(), Table::new());
    let pair = |row: &Row| {
        let output = step.node.columns().iter().find(|own| own.name == row.get("OUTPUT_COLUMN"));
        let pair = step.input().and_then(|link| link.column(row.get("INPUT_COLUMN"))).zip(output);
        pair.is_none().then(|| step.block("a column that is not in its schema", row.get("OUTPUT_COLUMN")));
        pair
    };
    for (input, output) in step.rows("GROUPBYS").iter().filter_map(pair) {
        if !keys.contains(&&input.name) {
            keys.push(&input.name);
        }
        match input.name == output.name {
            true => given.push(input.clone()),
            false => _ = finished.insert(output.name.clone(), json!(format!("input_row.{}", input.name))),
        }
    }
    for (row, (input, output)) in step.rows("OPERATIONS").iter().filter_map(|row| Some((row, pair(row)?))) {
        // A renamed key still has its old name here.
        let name = if keys.contains(&&output.name) {
            format!("{}_result", output.name)
        } else {
            output.name.clone()
        };
        let (summary, finish) = operation(step, row, input, output);
        let finish = finish.or((name != output.name).then(|| "#".into()));
        finished.extend(
            finish.map(|java| (output.name.clone(), json!(java.replace('#', &format!("input_row.{name}"))))),
        );
        summaries.insert(name, summary);
        let pattern = if matches!(output.kind.as_str(), "Date") { &input.pattern } else { &output.pattern };
        given.push(Column {
            nullable: !is_never_null(row, input),
            pattern: pattern.clone(),
            ..output.clone()
        });
    }
    if step.node.kind == "tAggregateRow" && !keys.is_empty() {
        step.notice(Topic::Differs, HASH_ORDER);
    }
    step.set("group_by", keys);
    step.set("columns", summaries);
    step.ignore(&[
        "LIST_DELIMITER",
        "USE_FINANCIAL_PRECISION",
        "CHECK_TYPE_OVERFLOW",
        "CHECK_ULP",
        "ROW_COUNT",
    ]);
    if finished.is_empty() {
        return step.gives_all(&given);
    }
    for column in step.node.columns() {
        let is_given = given.iter().any(|own| own.name == column.name);
        let value = finished.get(&column.name).and_then(Value::as_str).map(String::from);
        let value = value.or(is_given.then(|| format!("input_row.{}", column.name)));
        let zeroed = column
            .zero()
            .map(|zero| value.as_ref().map_or(zero.into(), |value| format!("({value}) ?? {zero}")));
        finished.extend(zeroed.or(value).map(|value| (column.name.clone(), json!(value))));
    }
    let main = json!({ "schema": step.schema(step.node.columns()), "columns": finished });
    step.outputs().for_each(|link| step.extend(link, "tMap", json!({ "outputs": { "main": main } })));
}

fn is_never_null(operation: &Row, input: &Column) -> bool {
    input.is_primitive() || matches!(operation.get("FUNCTION"), "count" | "distinct")
}

/// An operation's setting, and any Java that makes Talend's value of its result `#`.
fn operation(step: &Step, row: &Row, input: &Column, output: &Column) -> (Value, Option<String>) {
    let (function, name, kind) = (row.get("FUNCTION"), &input.name, output.rowmill_type());
    let skips_null = row.is_on("IGNORE_NULL");
    let is_float = matches!(&*output.kind, "Float" | "Double");
    // With financial precision, floats are added as the decimals that they print as.
    let is_exact = is_float && step.flag_or("USE_FINANCIAL_PRECISION", true) || output.kind == "BigDecimal";
    // Unless it is told to ignore nulls, Talend takes each for a zero, in an average too.
    let zero = (!skips_null && !input.is_primitive()).then_some("0");
    let term = match (&*input.kind, zero) {
        ("Float" | "Double", _) if is_exact => {
            let of_null = zero.map_or("null", |_| "BigDecimal.ZERO");
            format!("{name} == null ? {of_null} : new BigDecimal(\"\" + {name})")
        }
        (_, Some(zero)) => format!("{name} ?? {zero}"),
        _ => name.clone(),
    };
    let narrowed = match &*output.kind {
        "Integer" => "#?.intValue()".to_owned(),
        "BigDecimal" => "#".into(),
        other => format!("#?.{}Value()", other.to_lowercase()),
    };
    let places = output.precision.filter(|&places| places > 0).unwrap_or(10).min(20);
    match function {
        "list_object" => {
            let item = format!("ObjectText.encodeItem({})", input.reading(&format!("input_row.{name}")));
            let item = if skips_null { format!("input_row.{name} == null ? null : {item}") } else { item };
            (
                json!({ "value": format!("list({item})"), "separator": "" }),
                Some("ObjectText.listOf(#)".into()),
            )
        }
        "min" | "max" | "list" | "sum" | "avg" if input.is_encoded() => {
            step.block(&format!("the function {function} of objects"), name);
            (json!(format!("first({name})")), None)
        }
        "count" if output.kind == "String" => (json!("count()"), Some("\"\" + #".into())),
        "count" => {
            (json!({ "value": format!("count({})", if skips_null { name } else { "" }), "type": kind }), None)
        }
        "distinct" => {
            let counts_null = (!skips_null).then_some(false);
            (
                json!({ "value": format!("count(distinct {name})"), "type": kind, "ignore_null": counts_null }),
                None,
            )
        }
        "sum" if is_float => (json!(format!("sum({term})")), Some(narrowed)),
        "sum" => (json!({ "value": format!("sum({term})"), "type": kind }), None),
        "avg" if is_exact => {
            let average = json!({ "value": format!("avg({term})"), "type": format!("decimal(38,{places})") });
            (average, Some(format!("({})", narrowed.replace("#?", "(# ?? BigDecimal.ZERO)"))))
        }
        "avg" => (
            json!(format!("avg({term})")),
            Some(format!("({}) (# ?? 0.0).doubleValue()", output.primitive_type())),
        ),
        "std_dev" => (json!(format!("std_dev({name})")), Some("# ?? Double.NaN".into())),
        "min" | "max" => (
            json!({ "value": format!("{function}({name})"), "type": kind.filter(|_| input.kind != output.kind) }),
            None,
        ),
        "first" | "last" => {
            let kind = kind.filter(|_| input.kind != output.kind);
            (
                json!({ "value": format!("{function}({name})"), "type": kind, "ignore_null": skips_null.then_some(true) }),
                None,
            )
        }
        "list" => {
            let separator = step.text("LIST_DELIMITER").filter(|own| own != ",");
            (
                json!({ "value": format!("list({name})"), "separator": separator, "ignore_null": (!skips_null).then_some(false) }),
                None,
            )
        }
        _ => {
            step.block(&format!("the function {function}"), &output.name);
            (json!(format!("first({name})")), None)
        }
    }
}

pub fn denormalize(step: &Step) {
    let (mut columns, mut given) = (Table::new(), step.input_columns().to_vec());
    for row in step.rows("DENORMALIZE_COLUMNS") {
        let separator = Some(step.text_of(row.get("DELIMITER"))).filter(|own| own != ",");
        let joined = json!({ "separator": separator, "distinct": row.is_on("MERGE").then_some(true), "ignore_null": false });
        columns.insert(row.get("INPUT_COLUMN").into(), joined);
    }
    for column in given.iter_mut().filter(|own| columns.contains_key(&own.name)) {
        *column = Column::new(&column.name, "String");
    }
    let is_sorted = step.node.kind == "tDenormalizeSortedRow";
    step.notice(
        Topic::Differs,
        if is_sorted { "tDenormalizeSortedRow joins a group's rows wherever they are" } else { HASH_ORDER },
    );
    step.becomes("tDenormalize");
    step.set("columns", columns);
    step.ignore(&["ROW_COUNT", "NOTE"]);
    step.gives_all(&given);
}

pub fn pivot(step: &Step) {
    text::output_file(step);
    step.set("group_by", step.rows("GROUPBYS").iter().map(|row| row.get("INPUT_COLUMN")).collect::<Vec<_>>());
    step.set("pivot", step.word("PIVOT_COLUMN"));
    step.set("value", step.word("AGGREGATION_COLUMN"));
    step.set("function", step.word("AGGREGATION_FUNCTION"));
    delimited::output_dialect(step);
    step.passes_rows();
}
