//! One task: a process that reads its share, its brief and its blocks, and then writes blocks and an outcome.

mod receive;
mod send;

use std::{
    collections::BTreeMap,
    fs::File,
    io::{self, Read},
    path::Path,
    sync::{Arc, Mutex},
};

pub use receive::Arrived;
use rowmill_sdk::{
    Splits,
    prelude::*,
    serde_json::Value as Json,
    spread::{Role, Spread},
};
use rowmill_sdk_host::{
    workbench,
    workbench::{Engine, Member, Part, PlannedSteps, Upstream},
};
use send::Sending;

use crate::{
    stages::{Channel, Route, Start},
    wire::{Brief, Frame, Goal, Outcome},
};

pub struct Task {
    brief: Brief,
    number: usize,
    output: Mutex<File>,
    outcome: Mutex<Outcome>,
}

/// A failure goes to the driver with the outcome, and not to Spark, which would log it and try again.
pub fn main(output: &Path) -> Result<()> {
    let mut input = io::stdin().lock();
    let mut next = || Frame::read(&mut input)?.ok_or_else(|| error!("only Spark starts a task"));
    let (share, brief): (Frame, Brief) = (next()?, next()?.message()?);
    let output = Mutex::new(File::options().write(true).open(output)?);
    let task =
        Arc::new(Task { brief, number: share.partition.try_into()?, output, outcome: Mutex::default() });

    let report = task.work(share.message()?, &mut input);
    io::copy(&mut input, &mut io::sink())?;
    let mut outcome = Outcome { task: task.number, ..std::mem::take(&mut *task.outcome.lock()?) };
    match report {
        Ok(report) => outcome.report = report,
        Err(failure) => outcome.failure = Some(failure),
    }
    Frame::write_message(&mut *task.output.lock()?, task.brief.partitions, &outcome)
}

impl Task {
    fn work(self: &Arc<Self>, share: Json, input: &mut impl Read) -> Result<Json> {
        let Brief { snapshot, stage, threads, memory, goal, .. } = &self.brief;
        let (steps, engine) = workbench::open()?.resume(snapshot.clone(), *threads, *memory)?;
        // Parts of the flow borrow the name of some step.
        let host = steps.keys().next().ok_or_else(|| error!("the stage is empty"))?;
        let (run, first) = (engine.run_of(host.clone())?, stage.steps.first().cloned().unwrap_or_default());
        match (&stage.start, steps.get(&first).and_then(|step| step.spread.as_ref())) {
            (_, Some(Spread::Shares(divider))) if *goal == Goal::Scout => return divider.scout(share, run),
            (Start::Source(_), _) => engine.assign(first, Role::Share(share))?,
            (Start::Keys | Start::Ranges, _) => engine.assign(first, Role::Shuffled)?,
            _ => {}
        }
        for (writer, folder) in &self.brief.folders {
            // Another attempt of this task may be writing too, and nobody else may guess the name.
            let part = folder.join(format!("{}-{:032x}", self.number, fastrand::u128(..)));
            engine.assign(writer.clone(), Role::Part(part.clone()))?;
            self.outcome.lock()?.parts.insert(writer.clone(), part);
        }

        let mut arrived: BTreeMap<usize, Arrived> = BTreeMap::new();
        while let Some(frame) = Frame::read(input)? {
            arrived.entry(frame.channel.try_into()?).or_default().add(&frame.bytes, &run)?;
        }
        let _in_the_report = engine.flow(self.members(&steps, &engine, host, arrived)?);
        engine.report()
    }

    fn members(
        self: &Arc<Self>,
        steps: &PlannedSteps,
        engine: &Engine,
        host: &str,
        mut arrived: BTreeMap<usize, Arrived>,
    ) -> Result<IndexMap<String, Member>> {
        let Brief { stage, inlets, outlets, .. } = &self.brief;
        // No component's name has a dot.
        let name = |channel: usize| format!("channel.{channel}");
        let find = |feed: &Upstream, reader: Option<(String, usize)>| {
            let is_for = |reader| inlets.iter().find(|(_, own)| own.feed == *feed && own.reader == reader);
            match is_for(reader).or_else(|| is_for(None)) {
                Some((&channel, _)) => Some(Upstream { from: name(channel), port: "main".into() }),
                None => Some(feed.clone()),
            }
        };
        let part = |part, inputs| Member { step: host.into(), part: Some(part), inputs };

        let mut members = IndexMap::new();
        for (&number, channel) in inlets {
            let blocks = arrived.remove(&number).unwrap_or_default();
            members.insert(name(number), part(inlet(channel.clone(), blocks), Vec::new()));
        }
        for step in &stage.steps {
            let inputs = self.brief.inputs[step].iter().enumerate();
            let inputs =
                inputs.map(|(input, feed)| find(feed.as_ref()?, Some((step.clone(), input)))).collect();
            members.insert(step.clone(), Member { step: step.clone(), part: None, inputs });
        }
        for (&number, channel) in outlets {
            let sending = Sending::part(self, number, steps, engine)?;
            members.insert(name(number), part(sending, vec![find(&channel.feed, None)]));
        }
        Ok(members)
    }
}

/// The source of the rows that have come through a channel.
fn inlet(channel: Channel, arrived: Arrived) -> Part {
    let arrived = Arc::new(Mutex::new(arrived));
    Part::planned_by(move |plan, _| {
        // Rows that were summed up on their way have columns that only their step knows.
        let main = match channel.route {
            Route::Hash { lookup: None } => plan.unknown_output("main"),
            _ => plan.output("main", &channel.columns.schema),
        };
        let (channel, arrived) = (channel.clone(), arrived.clone());
        Ok(Work::source(move |_| {
            let rows = std::mem::take(&mut *arrived.lock()?).in_order(channel.clone());
            Ok(Splits::new(rows, move |rows, out: &mut Out| out.send(main, rows)))
        }))
    })
}
