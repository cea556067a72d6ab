//! What runs in place of a job's own components.

use std::sync::Arc;

use rowmill_sdk::{Lookup, Splits, prelude::*, tracing};
use rowmill_sdk_host::workbench::{Part, Rehearsal};

pub type Ports = IndexMap<String, Option<Schema>>;

/// A rehearsal that only leaves out the writers. `lacking` is told of each port of theirs that is read,
/// and whose rows only the writer itself could give.
pub fn rehearsal(lacking: impl Fn(&str) + Send + Sync + 'static) -> Rehearsal {
    let for_writers = Part::planned_by(move |plan, ports| Ok(in_place_of_writer(plan, ports, &lacking)));
    Rehearsal { for_writers, replaced: IndexMap::new(), added: IndexMap::new() }
}

/// The work that stands in for a writer. `lacking` is as for [`rehearsal`].
pub fn in_place_of_writer(plan: &Plan, ports: &Ports, lacking: &dyn Fn(&str)) -> Work {
    let passes_rows_on = plan.input_port().is_some()
        && ports
            .get("main")
            .and_then(Option::as_ref)
            .is_some_and(|main| has_same_columns(main, plan.input()));
    let declared = declare(plan, ports);
    for (name, _) in declared.iter().filter(|(_, port)| port.is_read()) {
        match name.as_str() {
            "main" if passes_rows_on => {}
            "reject" => {}
            "main" => lacking(plan.name()),
            _ => lacking(&format!("{}.{name}", plan.name())),
        }
    }
    StandIn { passes_to: declared.get("main").copied().filter(|_| passes_rows_on), gives: Vec::new() }.work()
}

/// As [`rehearsal`], with a warning for such a port.
pub fn warning_rehearsal() -> Rehearsal {
    rehearsal(|port| {
        tracing::warn!("`{port}` gives no rows here, since it may change something and is not run")
    })
}

fn has_same_columns(one: &Schema, other: &Schema) -> bool {
    one.names().eq(other.names()) && one.iter().zip(other.iter()).all(|(one, other)| one.kind == other.kind)
}

/// A component that does nothing, and gives no rows.
pub fn idle() -> Part {
    Part::planned_by(|plan, ports| {
        declare(plan, ports);
        Ok(StandIn::default().work())
    })
}

/// Declares the ports. One whose columns only data could tell has none.
pub fn declare(plan: &Plan, ports: &Ports) -> IndexMap<String, Port> {
    let declare = |(name, schema): (&String, &Option<Schema>)| {
        (name.clone(), plan.output(name, &schema.clone().unwrap_or_default()))
    };
    ports.iter().map(declare).collect()
}

/// Takes whatever rows come, and then gives its own.
#[derive(Clone, Default)]
pub struct StandIn {
    /// Where the rows that come go on to.
    pub passes_to: Option<Port>,
    pub gives: Vec<(Port, Batch)>,
}

impl StandIn {
    pub fn work(self) -> Work {
        let own = Arc::new(self);
        Work::transform(move |_| Ok(Self::clone(&own)))
    }
}

impl Transform for StandIn {
    fn process(&self, rows: Batch, out: &mut Out) -> Result<()> {
        self.passes_to.map_or(Ok(()), |port| out.deliver(port, rows))
    }

    fn load(&self, _: Lookup, _: Batch, _: &mut Out) -> Result<()> {
        Ok(())
    }

    fn finish(&self, _: &Run) -> Result<Option<Rest>> {
        let splits = self.gives.clone().into_iter().map(Ok);
        Ok(Some(Rest::new(Splits::new(splits, |(port, rows), out: &mut Out| out.send(port, rows)))))
    }
}
