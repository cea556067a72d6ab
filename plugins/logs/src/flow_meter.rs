//! tFlowMeter.

use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering},
};

use rowmill_sdk::{
    ComponentName, Lifetime, Transaction, TransactionRef, Variable, control::Event, prelude::*,
};

/// The kind of a meter's event. Its fields are `label`, `count`, `reference` and `thresholds`.
pub const READING: &str = "flow_meter";

/// Counts the rows that pass through it, for tFlowMeterCatcher.
///
/// It reports once its subjob has succeeded, under its `label`, or else its name.
///
/// ```toml
/// [components.orders]
/// type = "tFixedFlowInput"
/// schema = { id = "int" }
/// rows = [[1], [2]]
///
/// [components.meter]
/// type = "tFlowMeter"
/// input = "orders"
///
/// [components.report]
/// type = "tJava"
/// on_subjob_ok = "orders"
/// code = "System.out.println(meter.NB_LINE);"
/// ```
///
/// ```text
/// 2
/// ```
#[settings]
pub struct FlowMeter {
    /// A component to compare with, such as another meter. Its `NB_LINE` is the catcher's `reference`.
    reference: Option<ComponentName>,
    /// Text for the catcher's `thresholds` column.
    #[default]
    thresholds: String,
}

impl Component for FlowMeter {
    fn describe() -> Descriptor {
        Descriptor::transform().reach(Reach::Nothing)
    }

    fn plan(self, plan: &Plan) -> Result<Work> {
        let main = plan.output("main", plan.input());
        let event = Event::new(READING).with("label", plan.label()).with("thresholds", self.thresholds);
        let reference = self.reference.map(|other| Variable::of(&other.0, "NB_LINE"));
        Ok(Work::transform(move |run| {
            let count = Arc::<AtomicUsize>::default();
            let reading = Reading {
                event: event.clone(),
                count: count.clone(),
                reference: reference.clone(),
                run: run.clone(),
            };
            run.enlist(Lifetime::Subjob, TransactionRef::new(reading))?;
            Ok(Counter { count, main })
        }))
    }
}

struct Counter {
    count: Arc<AtomicUsize>,
    main: Port,
}

impl Transform for Counter {
    fn process(&self, rows: Batch, out: &mut Out) -> Result<()> {
        self.count.fetch_add(rows.len(), Ordering::Relaxed);
        out.deliver(self.main, rows)
    }
}

/// Publishes the count when the subjob commits, by when the reference has its own.
struct Reading {
    event: Event,
    count: Arc<AtomicUsize>,
    reference: Option<Variable>,
    run: Run,
}

impl Transaction for Reading {
    fn prepare(&self) -> Result<()> {
        Ok(())
    }

    fn commit(&self) -> Result<()> {
        let reference = self.reference.clone().map(|count| self.run.value(count)).transpose()?;
        let event = self.event.clone().with("count", self.count.load(Ordering::Relaxed) as i64);
        self.run.publish(vec![event.with("reference", reference.and_then(|count| count.as_long()))])
    }

    fn abort(&self) -> Result<()> {
        Ok(())
    }
}
