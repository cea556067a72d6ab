//! tUnpivotRow.

use rowmill_sdk::{arrow_array::UInt32Array, prelude::*};
use rowmill_sdk_text::{Formatter, WriteOptions};

use crate::store::cells;

/// Turns columns into rows.
///
/// Each row gives a row for each column that is not a `key`, from left to right. The new row has the keys, that
/// column's name and its value. The values keep their type if all those columns have the same one. Otherwise they
/// become text, as a writer spells them.
///
/// ```toml
/// [components.sales]
/// type = "tFixedFlowInput"
/// schema = { shop = "string", jan = "int", feb = "int" }
/// rows = [["north", 10, 12], ["south", 7, 9]]
///
/// [components.months]
/// type = "tUnpivotRow"
/// input = "sales"
/// key = ["shop"]
/// name_column = "month"
/// value_column = "sold"
///
/// [components.show]
/// type = "tLogRow"
/// input = "months"
/// ```
///
/// ```text
/// north|jan|10
/// north|feb|12
/// south|jan|7
/// south|feb|9
/// ```
#[settings]
pub struct UnpivotRow {
    /// The columns that each new row repeats.
    #[default]
    key: Vec<String>,
    /// The new column that holds a column's name.
    #[default("pivot_key".into())]
    name_column: String,
    /// The new column that holds its value.
    #[default("pivot_value".into())]
    value_column: String,
    /// Makes no row of a null, or of a text that is empty or only spaces and control characters. A row that gives
    /// none counts as dropped.
    #[default]
    skip_empty: bool,
}

impl Component for UnpivotRow {
    fn describe() -> Descriptor {
        Descriptor::transform().reach(Reach::Nothing)
    }

    fn plan(self, plan: &Plan) -> Result<Work> {
        let input = plan.input();
        let keys = self.key.iter().map(|name| input.find(name).map_err(|error| error.at(["key"])));
        let keys = keys.collect::<Result<Vec<_>>>()?;
        let (keys, turned): (Vec<usize>, Vec<usize>) =
            (0..input.len()).partition(|position| keys.contains(position));
        let Some(first) = turned.first().map(|&position| &input[position]) else {
            return Err(error!("every column is a key, so none is left to make rows of").at(["key"]));
        };
        let keeps_type = turned.iter().all(|&position| input[position].kind == first.kind);
        let mut value = Field::new(&self.value_column, if keeps_type { first.kind } else { Type::String });
        value.pattern = first.pattern.clone().filter(|_| keeps_type);

        let mut schema: Schema = keys.iter().map(|&position| input[position].clone()).collect();
        for (field, setting) in
            [(Field::new(&self.name_column, Type::String), "name_column"), (value, "value_column")]
        {
            if schema.position(&field.name).is_some() {
                return Err(error!("there would be two columns named `{}`", field.name).at([setting]));
            }
            schema.set(field);
        }
        let main = plan.output("main", &schema);
        let names = Column::from_texts(turned.iter().map(|&position| Some(&*input[position].name)));
        let formatters = Formatter::for_each(input, &WriteOptions::default(), plan.job())?;

        Ok(Work::each_batch(move |rows, out| {
            let converted = turned.iter().map(|&position| match rows.column(position) {
                column if keeps_type || column.kind() == Type::String => Ok(column.clone()),
                column => cells::spelled(column, &formatters[position], None),
            });
            let values = converted.collect::<Result<Vec<_>>>()?;
            let rows_at_once = crate::MULTIPLIED_ROWS.div_ceil(values.len());
            for start in (0..rows.len()).step_by(rows_at_once) {
                let sources = start..rows.len().min(start + rows_at_once);
                let all = sources.clone().flat_map(|row| (0..values.len()).map(move |part| (part, row)));
                let picks: Vec<_> =
                    all.filter(|&(part, row)| !(self.skip_empty && is_empty(&values[part], row))).collect();
                let fruitful = picks.chunk_by(|one, next| one.1 == next.1).count();
                out.drop_rows(sources.len() - fruitful, "all their values are empty");

                let repeated = rows
                    .select(&keys)
                    .take(&picks.iter().map(|&(_, row)| row as u32).collect::<UInt32Array>())?;
                let named: Vec<_> = picks.iter().map(|&(part, _)| (0, part)).collect();
                let added = [
                    cells::interleave(&[&names], &named)?,
                    cells::interleave(&Vec::from_iter(&values), &picks)?,
                ];
                cells::send_bounded(
                    out,
                    main,
                    repeated.with_columns([repeated.columns(), &added].concat())?,
                )?;
            }
            Ok(())
        }))
    }
}

fn is_empty(column: &Column, row: usize) -> bool {
    column.validity().is_some_and(|valid| valid.is_null(row))
        || column.kind() == Type::String && column.texts().value(row).bytes().all(|byte| byte <= b' ')
}
