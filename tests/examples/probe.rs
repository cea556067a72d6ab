//! A pack whose components do what no real one should, so that the kernel's answers can be tested.

use std::time::Duration;

use rowmill_sdk::{Splits, prelude::*, tracing};

#[settings]
enum Moment {
    Plan,
    Rows,
    Commit,
}

/// Panics.
#[settings]
struct Panic {
    at: Moment,
}

impl Component for Panic {
    fn plan(self, plan: &Plan) -> Result<Work> {
        assert_ne!(self.at, Moment::Plan, "as asked");
        Ok(Work::sink(plan, move |_| Ok(Self { at: self.at })))
    }
}

impl Sink for Panic {
    fn write(&mut self, _rows: &Batch) -> Result<()> {
        assert_ne!(self.at, Moment::Rows, "as asked");
        Ok(())
    }

    fn prepare(&mut self) -> Result<()> {
        assert_ne!(self.at, Moment::Commit, "as asked");
        Ok(())
    }

    fn commit(&mut self) -> Result<()> {
        Ok(())
    }
}

/// Gives the numbers from 1, three to a split, taking longer over some splits than over later ones.
#[settings]
struct Count {
    to: i32,
}

impl Component for Count {
    fn describe() -> Descriptor {
        Descriptor::source()
    }

    fn plan(self, plan: &Plan) -> Result<Work> {
        let main = plan.output("main", &[Field::new("n", Type::Int)].into_iter().collect());
        Ok(Work::source(move |_| {
            Ok(Splits::new((1..=self.to).step_by(3).map(Ok), move |first, out| {
                std::thread::sleep(Duration::from_micros(first as u64 * 7919 % 500));
                let numbers = Column::from_values(Type::Int, first..=(first + 2).min(self.to))?;
                out.send(main, Batch::new(numbers.len(), vec![numbers])?)
            }))
        }))
    }
}

/// Declares its input's columns, and sends none.
#[settings]
struct Lie {}

impl Component for Lie {
    fn plan(self, plan: &Plan) -> Result<Work> {
        let main = plan.output("main", plan.input());
        Ok(Work::each_batch(move |rows, out| out.send(main, rows.select(&[]))))
    }
}

/// Logs a line inside a span of its own.
#[settings]
struct Traced {}

impl Component for Traced {
    fn describe() -> Descriptor {
        Descriptor::source()
    }

    fn plan(self, _plan: &Plan) -> Result<Work> {
        Ok(Work::action(|_| {
            tracing::info_span!("fetch", page = 7).in_scope(|| tracing::warn!("inside"));
            tracing::warn!("outside");
            Ok(())
        }))
    }
}

rowmill_sdk::pack! { name: "probe", components: { tPanic: Panic, tCount: Count, tLie: Lie, tTraced: Traced } }
