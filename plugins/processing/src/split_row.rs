//! tSplitRow.

use rowmill_sdk::{language::Formula, prelude::*};

use crate::{columns, store::cells};

/// Makes several rows of each row.
///
/// If an expression fails, the row is a bad row and gives none.
///
/// ```toml
/// [components.people]
/// type = "tFixedFlowInput"
/// schema = { name = "string", home = "string", work = "string" }
/// rows = [["Ada", "555-0100", "555-0199"]]
///
/// [components.phones]
/// type = "tSplitRow"
/// input = "people"
/// schema = { name = "string", kind = "string", phone = "string" }
/// rows = [
///     { name = "name", kind = '"home"', phone = "home" },
///     { name = "name", kind = '"work"', phone = "work" },
/// ]
///
/// [components.show]
/// type = "tLogRow"
/// input = "phones"
/// ```
///
/// ```text
/// Ada|home|555-0100
/// Ada|work|555-0199
/// ```
#[settings]
pub struct SplitRow {
    /// The columns of the new rows.
    schema: Schema,
    /// The new rows, each a table with an expression for each column. A column that is left out gets its
    /// `default`, or null.
    rows: Vec<IndexMap<String, Expression>>,
}

impl Component for SplitRow {
    fn describe() -> Descriptor {
        Descriptor::transform().rejects().reach(Reach::Nothing)
    }

    fn plan(self, plan: &Plan) -> Result<Work> {
        let Self { schema, rows: new_rows } = self;
        let main = plan.output("main", &schema);
        plan.reject_output(plan.input());
        if new_rows.is_empty() {
            return Err(error!("there are no rows to make").at(["rows"]));
        }
        // For each column, the number of its formula in each new row.
        let (mut formulas, mut numbers) = (Vec::new(), vec![vec![None; new_rows.len()]; schema.len()]);
        for (row, cells) in new_rows.iter().enumerate() {
            for (name, expression) in cells {
                let found = schema.find(name).map_err(|error| error.at(["rows", &row.to_string(), name]));
                let Some(column) = plan.report(found) else { continue };
                numbers[column][row] = Some(formulas.len());
                formulas.push(Formula { expression: expression.clone(), kind: Some(schema[column].kind) });
            }
        }
        let (program, each) = (plan.section(None, formulas)?, new_rows.len());

        plan.reads_only(program.reads().to_vec());
        Ok(Work::each_batch(move |rows, out| {
            let evaluated = program.run(&rows, out)?;
            let (taken, mut bad) = (&evaluated.sections[0], evaluated.failures);
            let sources: Vec<u32> = taken.rows().set_indices_u32().collect();
            let mut parts = Vec::new();
            for (field, numbers) in schema.iter().zip(&numbers) {
                let own = numbers.iter().map(|&number| columns::computed(field, number, taken, &mut bad));
                parts.push(own.collect::<Result<Vec<_>>>()?);
            }
            let good = out.reject_among(&rows, bad)?;

            let kept: Vec<usize> =
                (0..sources.len()).filter(|&row| good.value(sources[row] as usize)).collect();
            for kept in kept.chunks(crate::MULTIPLIED_ROWS.div_ceil(each)) {
                let picks: Vec<_> =
                    kept.iter().flat_map(|&row| (0..each).map(move |part| (part, row))).collect();
                let columns = parts.iter().map(|values| cells::interleave(&Vec::from_iter(values), &picks));
                let origin = rows.select(&[]).take(&picks.iter().map(|&(_, row)| sources[row]).collect())?;
                out.send(main, origin.with_columns(columns.collect::<Result<_>>()?)?)?;
            }
            Ok(())
        }))
    }
}
