//! The rows that came to a port, and how they differ from those that a test expects.

use std::sync::{Arc, Mutex};

use rowmill_sdk::{JobInfo, prelude::*};
use rowmill_sdk_host::{workbench, workbench::Part};
use similar::{Algorithm, DiffTag};

use super::rows::{CellParser, Sheet};
use crate::{
    command,
    table::{self, NULL, Table},
    words,
};

/// How many equal rows are shown on each side of a difference.
const NEARBY: usize = 2;
const SHOWN_ROWS: usize = 40;
/// What a secret is shown as.
const STARS: &str = "******";

#[derive(Default)]
pub struct Seen {
    schema: Schema,
    job: JobInfo,
    pub rows: Vec<Vec<Value>>,
    /// Whether the port's columns are known, which for some readers takes a run.
    has_columns: bool,
}

/// The part that adds the rows of a port to `seen`.
pub fn watch(seen: Arc<Mutex<Seen>>) -> Part {
    Part::planned_by(move |plan, _| {
        plan.effects(|effects| effects.ordered = true);
        let (schema, seen) = (plan.input().clone(), seen.clone());
        {
            let known = &mut *seen.lock()?;
            if known.schema != schema && !known.rows.is_empty() {
                bail!("the port's columns are not the same each time that its subjob runs");
            }
            (known.schema, known.job, known.has_columns) = (schema, plan.job().clone(), true);
        }
        Ok(Work::each_batch(move |rows, _| {
            seen.lock()?.rows.extend((0..rows.len()).map(|row| rows.row(row)));
            Ok(())
        }))
    })
}

/// One row of either side.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Row {
    /// Each cell spelled so that equal values are equal texts.
    compared: Vec<String>,
    shown: Vec<String>,
}

impl Seen {
    /// The columns that `sheet` names, or all if it names none.
    fn columns(&self, sheet: &Sheet) -> Result<Vec<usize>> {
        if sheet.header.is_empty() {
            Ok((0..self.schema.len()).collect())
        } else {
            sheet.positions(&self.schema)
        }
    }

    /// The rows as a test would write them, with the columns of `old` if those are all still there.
    pub fn to_sheet(&self, old: &Sheet) -> Result<Sheet> {
        let columns = self.columns(old).or_else(|_| self.columns(&Sheet::default()))?;
        let bench = workbench::open()?;
        // Only among strings could an empty field be taken for something else.
        let text = |row: &[Value], column: usize| match self.schema[column].kind {
            Type::String => table::cell(&row[column]),
            _ => table::text(&row[column]),
        };
        let rows = self.rows.iter().map(|row| bench.mask(columns.iter().map(|&at| text(row, at)).collect()));
        let header = columns.iter().map(|&column| self.schema[column].name.clone()).collect();
        Ok(Sheet { header, rows: rows.collect::<Result<_>>()? })
    }

    /// How the rows differ from `sheet`, if they do.
    pub fn differences(&self, sheet: &Sheet, ordered: bool) -> Result<Option<String>> {
        let counts = format!(
            "{} expected (-), {} found (+)",
            words::counted(sheet.rows.len() as u64, "row"),
            words::grouped(self.rows.len() as u64)
        );
        if !self.has_columns {
            return Ok((!sheet.rows.is_empty()).then_some(counts));
        }
        let columns = match self.columns(sheet) {
            Ok(columns) => columns,
            Err(error) => return Ok(Some(format!("{error}; it has {}", words::listed(self.schema.names())))),
        };
        let (mut expected, mut found) = self.both_sides(sheet, &columns)?;
        if !ordered {
            expected.sort();
            found.sort();
        }
        if expected.iter().map(|row| &row.compared).eq(found.iter().map(|row| &row.compared)) {
            return Ok(None);
        }
        let fields = || columns.iter().map(|&column| &self.schema[column]);
        let mut table = Table::default();
        table.on_right = [false].into_iter().chain(fields().map(|field| field.kind.is_number())).collect();
        table.row([""].into_iter().chain(fields().map(|field| field.name.as_str())));
        list_differences(&mut table, &expected, &found);
        Ok(Some(format!("{counts}\n{}", table.draw("")?)))
    }

    fn both_sides(&self, sheet: &Sheet, columns: &[usize]) -> Result<(Vec<Row>, Vec<Row>)> {
        let parser = |&column: &usize| {
            let mut field = self.schema[column].or_null();
            field.default = None;
            CellParser::new(&field, &self.job)
        };
        let parsers = columns.iter().map(parser).collect::<Result<Vec<_>>>()?;
        // A file spells null and an empty string alike, so they differ only where the test says `<null>`.
        let tells_null: Vec<_> =
            (0..columns.len()).map(|field| sheet.rows.iter().any(|row| row[field] == NULL)).collect();
        let compared = |field: usize, value: &Value| match value {
            Value::Null if tells_null[field] => NULL.into(),
            Value::Decimal(number) => number.strip_trailing_zeros().to_string(),
            value => table::text(value),
        };
        // `--update` writes no secret, so stars stand for one. Elsewhere, two secrets must not look alike.
        let is_starred: Vec<_> =
            (0..columns.len()).map(|field| sheet.rows.iter().any(|row| row[field].contains(STARS))).collect();
        let starred = |cells: Vec<String>| {
            let star = |(cell, is_starred): (String, &bool)| {
                if *is_starred { command::mask(&cell) } else { Ok(cell) }
            };
            cells.into_iter().zip(&is_starred).map(star).collect::<Result<Vec<_>>>()
        };
        let expected = sheet.rows.iter().map(|row| {
            let cells = row.iter().enumerate().map(|(field, text)| {
                parsers[field].parse(text).map_or_else(|_| text.clone(), |value| compared(field, &value))
            });
            Ok(Row { compared: starred(cells.collect())?, shown: row.clone() })
        });
        let found = self.rows.iter().map(|row| {
            let cells = columns.iter().enumerate().map(|(field, &column)| compared(field, &row[column]));
            let shown = columns.iter().map(|&column| table::cell(&row[column])).collect();
            Ok(Row { compared: starred(cells.collect())?, shown })
        });
        Ok((expected.collect::<Result<_>>()?, found.collect::<Result<_>>()?))
    }
}

fn list_differences(table: &mut Table, expected: &[Row], found: &[Row]) {
    let keys = |rows: &[Row]| rows.iter().map(|row| row.compared.clone()).collect::<Vec<_>>();
    let changes = similar::capture_diff_slices(Algorithm::Myers, &keys(expected), &keys(found));
    // Each line is a sign, a row, and the row that it took the place of.
    let mut lines: Vec<Option<(&str, &Row, Option<&Row>)>> = Vec::new();
    for group in similar::group_diff_ops(changes, NEARBY) {
        lines.extend((!lines.is_empty()).then_some(None));
        for (tag, old, new) in group.iter().map(similar::DiffOp::as_tag_tuple) {
            let (old, new) = (&expected[old], &found[new]);
            for at in 0..old.len().max(new.len()) {
                match tag {
                    DiffTag::Equal => lines.push(Some(("", &new[at], None))),
                    _ => {
                        lines.extend(old.get(at).map(|row| Some(("-", row, None))));
                        lines.extend(new.get(at).map(|row| Some(("+", row, old.get(at)))));
                    }
                }
            }
        }
    }
    for line in lines.iter().take(SHOWN_ROWS) {
        let Some((sign, row, replaced)) = line else {
            table.row(["…"]);
            continue;
        };
        table.row([*sign].into_iter().chain(row.shown.iter().map(String::as_str)));
        if let Some(replaced) = replaced {
            let differs = row.compared.iter().zip(&replaced.compared).map(|(new, old)| new != old);
            table.marks([false].into_iter().chain(differs));
        }
    }
    if lines.len() > SHOWN_ROWS {
        table.row(["…"]);
    }
}
