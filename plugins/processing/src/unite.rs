//! tUnite.

use rowmill_sdk::{Inputs, prelude::*};

use crate::columns;

/// Gives all the rows of its first input, then those of the next, and so on.
///
/// It has the columns of its first input. The others must have the same ones, of the same types.
///
/// ```toml
/// [components.shop]
/// type = "tFixedFlowInput"
/// schema = { id = "int", item = "string" }
/// rows = [[1, "tea"]]
///
/// [components.web]
/// type = "tFixedFlowInput"
/// schema = { item = "string", id = "int" }
/// rows = [["jam", 2]]
///
/// [components.orders]
/// type = "tUnite"
/// input = ["shop", "web"]
///
/// [components.show]
/// type = "tLogRow"
/// input = "orders"
/// ```
///
/// ```text
/// 1|tea
/// 2|jam
/// ```
#[settings]
pub struct Unite {
    /// How the columns of the inputs are paired.
    #[default(Pairing::Name)]
    by: Pairing,
}

#[settings]
enum Pairing {
    /// By their names, in any order.
    Name,
    /// By their places, whatever their names, as in Talend.
    Position,
}

impl Component for Unite {
    fn describe() -> Descriptor {
        Descriptor::with_inputs(Inputs::Many).reach(Reach::Nothing)
    }

    fn plan(self, plan: &Plan) -> Result<Work> {
        let mut schema = plan.input().clone();
        let orders = columns::all(plan.inputs().enumerate().map(|(number, input)| {
            let located = |error: Error| {
                error.context(format!("input {}", number + 1)).at(["input", &number.to_string()])
            };
            self.pair(&mut schema, input).map_err(located)
        }));
        let (main, orders) = (plan.output("main", &schema), orders?);
        Ok(Work::each_batch(move |rows, out| out.send(main, rows.select(&orders[out.input()]))))
    }
}

impl Unite {
    /// Where each column of `united` is in `input`.
    fn pair(&self, united: &mut Schema, input: &Schema) -> Result<Vec<usize>> {
        if input.len() != united.len() {
            return Err(error!("it has {} columns, but the first has {}", input.len(), united.len())
                .help("give them the same columns with a tMap or a tFilterColumns"));
        }
        let pair = |(place, field): (usize, &mut Field)| {
            let position = match self.by {
                Pairing::Name => input.position(&field.name).ok_or_else(|| {
                    error!("it has no column named `{}`", field.name)
                        .help("rename one, or set `by = \"position\"`")
                })?,
                Pairing::Position => place,
            };
            let Field { name, kind, nullable, .. } = &input[position];
            if *kind != field.kind {
                return Err(error!("`{name}` has the type {kind}, but the first input has {}", field.kind)
                    .help("convert one with a tConvertType"));
            }
            field.nullable |= nullable;
            Ok(position)
        };
        united.iter_mut().enumerate().map(pair).collect()
    }
}
