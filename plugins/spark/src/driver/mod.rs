//! The process that has the job. It runs the steps that can't be spread out, and in their flow each stage is one
//! more step, which takes the lookups to broadcast and gives the rows that come back.

mod fetch;
mod spark;
mod stage;

use std::{
    io::Write,
    path::PathBuf,
    sync::{Arc, Mutex},
};

use rowmill_sdk::{
    prelude::*,
    spread::{Parts, PartsRef, Role, Spread},
};
use rowmill_sdk_host::workbench::{Delegate, Engine, Member, Part, PlannedSteps, Upstream};
use spark::Spark;
use stage::Subjob;

use crate::{
    options::Options,
    stages::{self, Place, Stages, Unit},
    wire,
};

/// What a stage may broadcast. Spark holds it in memory on the driver, and for each task.
const MOST_BROADCAST: usize = 1 << 30;

/// The port by which a stage waits for another. It has no rows.
const DONE: &str = "done";

pub struct Driver {
    options: Options,
    /// It starts with the first stage, so a job that has none needs no cluster.
    spark: Mutex<Option<Arc<Spark>>>,
}

impl Driver {
    pub fn new(options: Options) -> Self {
        Self { options, spark: Mutex::default() }
    }

    fn spark(&self, input_bytes: u64, run: &Run) -> Result<Arc<Spark>> {
        let mut known = self.spark.lock()?;
        match known.take().filter(|spark| spark.is_alive()) {
            Some(spark) => Ok(known.insert(spark).clone()),
            None => Ok(known.insert(Arc::new(Spark::start(&self.options, input_bytes, run)?)).clone()),
        }
    }

    pub fn stop(&self) {
        self.spark.lock().into_iter().flat_map(|mut spark| spark.take()).for_each(|spark| spark.stop());
    }

    /// Opens each file whose parts the tasks write, so that what is wrong with it shows at once.
    fn open_files(
        &self,
        steps: &PlannedSteps,
        placed: &Stages,
        engine: &Engine,
    ) -> Result<IndexMap<String, Arc<Written>>> {
        let mut files = IndexMap::new();
        for (name, _) in steps.iter().filter(|(_, step)| matches!(step.spread, Some(Spread::Parts))) {
            let written = (placed.places[name] != Place::Driver).then(Arc::<Written>::default);
            let parts = written.clone().map(PartsRef::sharing);
            engine.assign(name.clone(), Role::Gather { parts, as_folder: self.options.parts })?;
            files.extend(written.map(|written| (name.clone(), written)));
        }
        let alone =
            |name: &String| (name.clone(), Member { step: name.clone(), part: None, inputs: Vec::new() });
        engine.flow(files.keys().map(alone).collect()).map(|()| files)
    }
}

impl Delegate for Driver {
    fn run(&self, steps: PlannedSteps, engine: Engine) -> Result<()> {
        let placed = stages::place(&steps, &engine, &self.options);
        let files = self.open_files(&steps, &placed, &engine)?;
        let Some(first) = placed.stages.first() else {
            let whole = |name: &String| (name.clone(), own_step(name, &steps, &placed));
            return engine.flow(steps.keys().map(whole).collect());
        };
        let run = engine.run_of(first.steps[0].clone())?;
        let spark = self.spark(placed.input_bytes, &run)?;
        let subjob = Arc::new(Subjob::new(spark, &self.options, steps, placed, engine, files, run)?);
        let member = |unit| match unit {
            Unit::Step(name) => (name.clone(), own_step(&name, &subjob.steps, &subjob.placed)),
            Unit::Stage(stage) => (stage_name(stage), stand_in(&subjob, stage)),
        };
        let members = subjob.placed.in_order(&subjob.steps).into_iter().map(member).collect();
        let outcome = subjob.engine.flow(members).and_then(|()| subjob.check_attempts());
        subjob.release();
        outcome
    }

    fn preview(&self, steps: PlannedSteps, unplanned: Vec<String>, engine: Engine) -> Result<()> {
        let text = stages::explain(&stages::place(&steps, &engine, &self.options), &steps, &unplanned);
        Ok(std::io::stdout().write_all(text.as_bytes())?)
    }
}

/// No component's name has a dot.
fn stage_name(stage: usize) -> String {
    format!("stage.{stage}")
}

/// Where the driver's flow has the rows of a port.
fn on_driver(feed: &Upstream, placed: &Stages) -> Upstream {
    let channel = placed.channels(|channel| channel.feed == *feed && channel.to == Place::Driver).next();
    match channel.map(|(number, channel)| (number, channel.from)) {
        Some((number, Place::Stage(stage))) => Upstream { from: stage_name(stage), port: number.to_string() },
        _ => feed.clone(),
    }
}

fn own_step(name: &str, steps: &PlannedSteps, placed: &Stages) -> Member {
    let inputs = steps[name].inputs.iter().map(|feed| Some(on_driver(feed.as_ref()?, placed)));
    Member { step: name.into(), part: None, inputs: inputs.collect() }
}

/// A stage as a step. It has one input for each channel that leads into it, and a port for each to the driver.
fn stand_in(subjob: &Arc<Subjob>, stage: usize) -> Member {
    let (placed, own) = (&subjob.placed, subjob.clone());
    let inlets = || placed.channels(|channel| channel.to == Place::Stage(stage));
    let inputs = inlets().map(|(_, channel)| match channel.from {
        Place::Stage(earlier) => Some(Upstream { from: stage_name(earlier), port: DONE.into() }),
        Place::Driver => Some(on_driver(&channel.feed, placed)),
    });
    let numbers: Vec<usize> = inlets().map(|(number, _)| number).collect();
    let part = Part::planned_by(move |plan, _| {
        plan.effects(|effects| effects.ordered = true);
        plan.output(DONE, &Schema::default());
        let back =
            own.placed.channels(|channel| channel.from == Place::Stage(stage) && channel.to == Place::Driver);
        let ports: IndexMap<_, _> = back
            .map(|(number, channel)| (number, plan.output(&number.to_string(), &channel.columns.schema)))
            .collect();
        let (subjob, inlets) = (own.clone(), numbers.clone());
        Ok(Work::transform(move |_| {
            let (subjob, inlets, ports) = (subjob.clone(), inlets.clone(), ports.clone());
            Ok(StandIn { subjob, stage, inlets, ports, broadcast: Mutex::default() })
        }))
    });
    Member { step: subjob.host_of(stage).into(), part: Some(part), inputs: inputs.collect() }
}

struct StandIn {
    subjob: Arc<Subjob>,
    stage: usize,
    /// The channel of each input.
    inlets: Vec<usize>,
    /// The port of each channel to the driver.
    ports: IndexMap<usize, Port>,
    /// The frames of the lookups, and how many they are.
    broadcast: Mutex<(Vec<u8>, usize)>,
}

impl Transform for StandIn {
    fn process(&self, rows: Batch, out: &mut Out) -> Result<()> {
        let (number, (frames, count)) = (self.inlets[out.input()], &mut *self.broadcast.lock()?);
        let channel = &self.subjob.placed.channels[number];
        wire::write_block(frames, 0, number, (0, *count), false, &channel.narrow(&rows))?;
        *count += 1;
        if frames.len() > MOST_BROADCAST {
            return Err(error!(
                "the lookup `{}` is past the limit of 1 GiB for a broadcast",
                channel.feed.from
            )
            .help("write it to a file in an earlier subjob, so that it can be shuffled"));
        }
        Ok(())
    }

    fn finish(&self, _run: &Run) -> Result<Option<Rest>> {
        let (frames, _) = std::mem::take(&mut *self.broadcast.lock()?);
        let filled = self.subjob.run_stage(self.stage, &frames)?;
        Ok(Some(fetch::rows(self.subjob.clone(), self.stage, filled, self.ports.clone())))
    }
}

/// The parts of one file.
#[derive(Default)]
pub struct Written {
    folder: Mutex<PathBuf>,
    parts: Mutex<Vec<PathBuf>>,
}

impl Parts for Written {
    fn write_in(&self, folder: PathBuf) -> Result<()> {
        *self.folder.lock()? = folder;
        Ok(())
    }

    fn written(&self) -> Result<Vec<PathBuf>> {
        Ok(self.parts.lock()?.clone())
    }
}
