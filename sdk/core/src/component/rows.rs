//! The simplest way to write a transform: a function for one row.

use super::{BadRow, Plan, Work};
use crate::{ColumnBuilder, Field, Result, Schema, Value, bail, error};

impl Work {
    /// Calls `change` for each row, on many threads, and declares the ports `main` and `reject`.
    ///
    /// `change` gets the values of an input row, and must turn them into the values of an `output` row. An
    /// error makes the row a bad one, so the component should declare [`rejects`](super::Descriptor::rejects).
    /// Every value is copied twice: where speed matters, use [`Work::each_batch`].
    pub fn each_row(
        plan: &Plan,
        output: &Schema,
        change: impl Fn(&mut Vec<Value>) -> Result<()> + Send + Sync + 'static,
    ) -> Self {
        let main = plan.output("main", output);
        let output = output.clone();
        plan.reject_output(plan.input());
        Self::each_batch(move |rows, out| {
            let mut builders: Vec<_> = output.iter().map(|field| ColumnBuilder::new(field.kind)).collect();
            let mut bad = Vec::new();
            let mut done = 0;
            while done < rows.len() && (bad.is_empty() || !out.stops_at_bad_row()) {
                let mut values = rows.row(done);
                let mut outcome = change(&mut values);
                if outcome.is_ok() && values.len() != output.len() {
                    bail!("it gave a row of {} values for {} columns", values.len(), output.len());
                }
                // A bad row is filled up with nulls, and taken out below.
                for (position, builder) in builders.iter_mut().enumerate() {
                    outcome = outcome.and_then(|()| push(builder, &values[position], &output[position]));
                    if outcome.is_err() {
                        builder.push_null();
                    }
                }
                bad.extend(outcome.err().map(|error| BadRow::new(done, error)));
                done += 1;
            }
            let rows = rows.slice(0, done);
            let good = out.reject_among(&rows, bad)?;
            let changed = rows.with_columns(builders.iter_mut().map(ColumnBuilder::finish).collect())?;
            out.send(main, changed.filter(&good)?)
        })
    }
}

fn push(builder: &mut ColumnBuilder, value: &Value, field: &Field) -> Result<()> {
    let pushed = match value {
        Value::Null if !field.nullable => Err(error!("it can't be null")),
        _ => builder.push(value),
    };
    pushed.map_err(|error| error.in_column(&field.name))
}
