use rowmill_sdk::{Splits, prelude::*};

/// Gives the numbers from 0 up.
///
/// ```toml
/// [components]
/// numbers = { type = "tNumbers", count = 3 }
/// show = { type = "tLogRow", input = "numbers" }
/// ```
///
/// ```text
/// 0
/// 1
/// 2
/// ```
#[settings]
pub struct Numbers {
    /// How many there are.
    #[default(10)]
    count: i64,
}

impl Component for Numbers {
    fn describe() -> Descriptor {
        Descriptor::source().reach(Reach::Nothing)
    }

    fn plan(self, plan: &Plan) -> Result<Work> {
        let main = plan.output("main", &Schema::from_iter([Field::new("n", Type::Long)]));
        Ok(Work::source(move |_| {
            let starts = (0..self.count).step_by(Batch::USUAL_ROWS).map(Ok);
            Ok(Splits::new(starts, move |start: i64, out: &mut Out| {
                let numbers = Column::from_values(Type::Long, (start..self.count).take(Batch::USUAL_ROWS))?;
                out.send(main, Batch::new(numbers.len(), vec![numbers])?)
            }))
        }))
    }
}
