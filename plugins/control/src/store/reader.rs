//! Sending stored rows on, in the columns that their reader asks for.

use std::sync::Arc;

use rowmill_sdk::{JobInfo, Splits, prelude::*};
use rowmill_sdk_text::Convert;

use super::Part;

/// A component's `main` port, with its columns.
#[derive(Clone)]
pub struct Reader {
    schema: Arc<Schema>,
    main: Port,
    job: Arc<JobInfo>,
}

impl Reader {
    pub fn plan(schema: Schema, plan: &Plan) -> Self {
        Self {
            main: plan.output("main", &schema),
            schema: Arc::new(schema),
            job: Arc::new(plan.job().clone()),
        }
    }

    pub fn read(&self, parts: Vec<Arc<Part>>) -> impl Source + use<> {
        let reader = self.clone();
        Splits::new(parts.into_iter().map(Ok), move |part: Arc<Part>, out: &mut Out| reader.send(&part, out))
    }

    fn send(&self, part: &Part, out: &mut Out) -> Result<()> {
        let (rows, mut bad) = (part.rows.rows()?, Vec::new());
        let columns = self.positions(&part.schema)?.into_iter().zip(self.schema.iter());
        let columns =
            columns.map(|(position, field)| convert(rows.column(position), field, &self.job, &mut bad));
        let rows = rows.with_columns(columns.collect())?;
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
