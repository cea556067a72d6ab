//! A writer's `schema`, which picks, orders and formats the columns of its input.

use rowmill_sdk::{JobInfo, prelude::*};
use rowmill_sdk_text::ConvertColumn;

/// Makes the rows that are written out of those that arrive.
pub struct Picker {
    /// The columns that are written, each with its name in the file as its `source`.
    pub fields: Schema,
    /// Where each of them is in the input.
    positions: Vec<usize>,
    job: JobInfo,
}

impl Picker {
    /// With no `schema`, every column of the main input is written. A mistake points at `schema`.
    pub fn plan(schema: Option<Schema>, plan: &Plan) -> Result<Self> {
        Self::new(schema, plan.input(), plan.job().clone())
    }

    /// As [`Picker::plan`], for a format with types of its own, where each column has just the type
    /// that `schema` gives it.
    pub fn typed(schema: Option<Schema>, plan: &Plan) -> Result<Self> {
        let picker = Self::plan(schema.clone(), plan)?;
        Ok(Self { fields: schema.unwrap_or(picker.fields), ..picker })
    }

    /// As [`Picker::plan`], for any `input`.
    pub fn new(schema: Option<Schema>, input: &Schema, job: JobInfo) -> Result<Self> {
        let Some(mut fields) = schema else {
            let mut fields = input.clone();
            for field in fields.iter_mut() {
                // These are about the file that the column was read from.
                (field.source, field.default, field.nullable) = (None, None, true);
            }
            return Ok(Self { fields, positions: (0..input.len()).collect(), job });
        };
        let (mut positions, mut mistakes) = (Vec::new(), Vec::new());
        for field in fields.iter_mut() {
            match input
                .find(&field.name)
                .and_then(|position| adapt(field, &input[position]).map(|()| position))
            {
                Ok(position) => positions.push(position),
                Err(mistake) => mistakes.push(mistake.at(["schema", &field.name])),
            }
        }
        Error::all(mistakes)?;
        Ok(Self { fields, positions, job })
    }

    /// A row with a value that its column can't hold joins `bad`.
    pub fn pick(&self, rows: &Batch, bad: &mut Vec<BadRow>) -> Result<Batch> {
        let columns = self.fields.iter().zip(&self.positions);
        let columns = columns.map(|(field, &position)| rows.column(position).convert(field, &self.job, bad));
        rows.with_columns(columns.collect::<Result<_>>()?)
    }
}

/// Settles how `field` is written, given the column that feeds it.
fn adapt(field: &mut Field, input: &Field) -> Result<()> {
    let is_text = |kind| matches!(kind, Type::String | Type::Char);
    match (input.kind, field.kind) {
        (from, to) if from == to || is_text(from) || (from.is_number() && to.is_number()) => {}
        // Only the spelling differs, so the column is written as it is.
        (from, Type::String) if field.default.is_none() => {
            (field.kind, field.pattern) = (from, field.pattern.take().or(input.pattern.clone()));
        }
        (from @ (Type::DateTime | Type::Instant), Type::Date) if field.default.is_none() => {
            field.kind = from;
            field.pattern.get_or_insert_with(|| "yyyy-MM-dd".into());
        }
        (from, to) if to == Type::String || (from.is_temporal() && to.is_temporal()) => {}
        (from, to) => {
            return Err(error!(
                "the column `{}` is of the type {from}, and can't be written as {to}",
                field.name
            )
            .help("convert it in a tMap first"));
        }
    }
    Ok(())
}
