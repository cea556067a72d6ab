use rowmill_sdk::{arrow_array::Array, arrow_buffer::BooleanBuffer, prelude::*};

/// Keeps the rows that have a value in one column.
///
/// ```toml
/// [components]
/// rows = { type = "tFixedFlowInput", schema = { id = "int", age = "int" }, content = "1,30\n2,\n3,9" }
/// known = { type = "tFilled", input = "rows", column = "age" }
/// show = { type = "tLogRow", input = "known" }
/// ```
///
/// ```text
/// 1|30
/// 3|9
/// ```
#[settings]
pub struct Filled {
    /// The column that must not be null.
    column: String,
}

impl Component for Filled {
    fn describe() -> Descriptor {
        Descriptor::transform().reach(Reach::Nothing)
    }

    fn plan(self, plan: &Plan) -> Result<Work> {
        let main = plan.output("main", plan.input());
        let column = plan.input().find(&self.column).map_err(|error| error.at(["column"]))?;
        Ok(Work::each_batch(move |rows, out| {
            let values = rows.column(column).array();
            let keep = BooleanBuffer::collect_bool(rows.len(), |row| values.is_valid(row));
            out.drop_rows(values.null_count(), "nulls");
            out.send(main, rows.filter(&keep)?)
        }))
    }
}
