//! Sending stored rows on, in the columns that their reader asks for.

use std::sync::Arc;

use rowmill_sdk::{JobInfo, Splits, prelude::*};
use rowmill_sdk_text::{Convert, Formatter, WriteOptions};

use super::Part;

/// A component's `main` port, with its columns.
#[derive(Clone)]
pub struct Reader {
    schema: Arc<Schema>,
    main: Port,
    job: Arc<JobInfo>,
    by_position: bool,
}

impl Reader {
    pub fn plan(schema: Schema, plan: &Plan) -> Self {
        Self {
            main: plan.output("main", &schema),
            schema: Arc::new(schema),
            job: Arc::new(plan.job().clone()),
            by_position: false,
        }
    }

    /// Whether it takes columns by their positions alone, however many there are.
    pub fn by_position(self, by_position: bool) -> Self {
        Self { by_position, ..self }
    }

    pub fn read(&self, parts: Vec<Arc<Part>>) -> impl Source + use<> {
        let reader = self.clone();
        Splits::new(parts.into_iter().map(Ok), move |part: Arc<Part>, out: &mut Out| reader.send(&part, out))
    }

    fn send(&self, part: &Part, out: &mut Out) -> Result<()> {
        let (rows, mut bad) = (part.rows.rows()?, Vec::new());
        let columns = if self.by_position {
            let column = |(position, field): (usize, &Field)| match rows.columns().get(position) {
                Some(stored) if field.kind == Type::String && part.schema[position].pattern.is_some() => {
                    let text = spelled(stored, &part.schema[position], &self.job)?;
                    Ok(convert(&text, field, &self.job, &mut bad))
                }
                Some(stored) => Ok(convert(stored, field, &self.job, &mut bad)),
                None => blank(field, rows.len(), &self.job),
            };
            self.schema.iter().enumerate().map(column).collect::<Result<_>>()?
        } else {
            let column = |(position, field)| convert(rows.column(position), field, &self.job, &mut bad);
            self.positions(&part.schema)?.into_iter().zip(self.schema.iter()).map(column).collect()
        };
        let rows = rows.with_columns(columns)?;
        let good = out.reject(rows, bad)?;
        out.send(self.main, good)
    }

    /// Where each wanted column is among the stored ones: by name if all are there, or else by position,
    /// unless that would give a column the values of another whose name it also has.
    fn positions(&self, stored: &Schema) -> Result<Vec<usize>> {
        let by_name: Result<Vec<_>> = self.schema.names().map(|name| stored.find(name)).collect();
        let has_moved = |(position, name)| stored.find(name).is_ok_and(|found| found != position);
        match by_name {
            Err(_)
                if stored.len() == self.schema.len() && !self.schema.names().enumerate().any(has_moved) =>
            {
                Ok((0..stored.len()).collect())
            }
            found => found.map_err(|error| {
                let counts = format!(
                    "its `schema` has {} columns and the stored rows {}",
                    self.schema.len(),
                    stored.len()
                );
                error.context(counts).at(["schema"])
            }),
        }
    }
}

/// A column as text, by the pattern that it was stored with.
fn spelled(column: &Column, stored: &Field, job: &JobInfo) -> Result<Column> {
    let formatter = Formatter::new(stored, &WriteOptions::default(), job)?;
    Ok(Column::from_texts(column.values().map(|value| (!value.is_null()).then(|| formatter.text(&value)))))
}

/// A column that the stored rows lack: null, or zero if it may not be.
fn blank(field: &Field, rows: usize, job: &JobInfo) -> Result<Column> {
    if field.nullable {
        return Ok(Column::nulls(field.kind, rows));
    }
    let zero = if field.kind == Type::Boolean { Value::Boolean(false) } else { Value::Int(0) };
    let zero = zero.convert(field, job).map_err(|error| error.in_column(&field.name))?;
    let mut zeros = ColumnBuilder::new(field.kind);
    (0..rows).try_for_each(|_| zeros.push(&zero))?;
    Ok(zeros.finish())
}

fn convert(column: &Column, field: &Field, job: &JobInfo, bad: &mut Vec<BadRow>) -> Column {
    if column.kind() == field.kind && (field.nullable || column.validity().is_none()) {
        return column.clone();
    }
    let mut converted = ColumnBuilder::new(field.kind);
    for (row, value) in column.values().enumerate() {
        if let Err(error) = value.convert(field, job).and_then(|value| converted.push(&value)) {
            converted.push_null();
            bad.push(BadRow::new(row, error.in_column(&field.name)));
        }
    }
    converted.finish()
}
