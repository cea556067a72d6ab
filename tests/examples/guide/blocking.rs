use rowmill_sdk::{ExchangeRef, Position, Splits, prelude::*};

/// Gives the rows last to first.
///
/// ```toml
/// [components]
/// rows = { type = "tFixedFlowInput", schema = { id = "int" }, rows = [[1], [2], [3]] }
/// back = { type = "tReverse", input = "rows" }
/// show = { type = "tLogRow", input = "back" }
/// ```
///
/// ```text
/// 3
/// 2
/// 1
/// ```
#[settings]
pub struct Reverse {}

impl Component for Reverse {
    fn describe() -> Descriptor {
        Descriptor::transform().reach(Reach::Nothing)
    }

    fn plan(self, plan: &Plan) -> Result<Work> {
        let main = plan.output("main", plan.input());
        Ok(Work::transform(move |run| Ok(Reversing { held: run.exchange(1)?, main })))
    }
}

struct Reversing {
    held: ExchangeRef,
    main: Port,
}

impl Transform for Reversing {
    fn process(&self, rows: Batch, out: &mut Out) -> Result<()> {
        let backwards = rows.take(&(0..rows.len() as u32).rev().collect())?;
        // The exchange gives back the lowest position first.
        let Position(morsel, batch) = out.position();
        self.held.put(Position(u64::MAX - morsel, u64::MAX - batch), vec![(0, backwards)])
    }

    fn finish(&self, _run: &Run) -> Result<Option<Rest>> {
        let (held, main) = (self.held.clone(), self.main);
        let batches = std::iter::from_fn(move || held.take(0).transpose());
        Ok(Some(Rest::new(Splits::new(batches, move |(_, rows), out: &mut Out| out.send(main, rows)))))
    }
}
