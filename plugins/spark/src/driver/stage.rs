//! Running the stages of one subjob, each as one Spark job or a few.

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex},
    time::Instant,
};

use rowmill_sdk::{
    Effects,
    prelude::*,
    serde_json::Value as Json,
    spread::{Scouts, ScoutsRef, Spread},
    tracing,
};
use rowmill_sdk_host::workbench::{Engine, PlannedSteps};

use super::{
    Written,
    spark::{Fetch, Job, Size, Spark},
};
use crate::{
    options::Options,
    stages::{Channel, Place, Route, Stage, Stages, Start},
    wire::{Brief, Frame, Goal, Outcome, SortPlace},
};

/// Each task has a block for each partition, and past this many they would be too small.
const MOST_PARTITIONS: u64 = 10_000;

/// What comes to the driver in one go is in the memory of Spark's driver.
const SPLITS_A_FETCH: usize = 2;

pub struct Subjob {
    pub steps: PlannedSteps,
    pub placed: Stages,
    pub engine: Engine,
    pub run: Run,
    spark: Arc<Spark>,
    size: Size,
    split_size: u64,
    task_memory: usize,
    /// Of every shuffle, so that two of them can be read side by side.
    partitions: usize,
    files: IndexMap<String, Arc<Written>>,
    done: Mutex<BTreeMap<usize, Done>>,
}

/// A stage that has run.
#[derive(Clone)]
struct Done {
    /// What Spark's driver knows it by.
    job: usize,
    /// One for each task.
    checksums: Vec<u64>,
}

impl Subjob {
    pub fn new(
        spark: Arc<Spark>,
        options: &Options,
        steps: PlannedSteps,
        placed: Stages,
        engine: Engine,
        files: IndexMap<String, Arc<Written>>,
        run: Run,
    ) -> Result<Self> {
        let (size, split_size, task_memory) =
            (spark.size(&run)?, options.split_size, options.task_memory.try_into()?);
        let partitions =
            placed.input_bytes.div_ceil(split_size).max(size.tasks).min(MOST_PARTITIONS) as usize;
        let done = Mutex::default();
        Ok(Self { steps, placed, engine, run, spark, size, split_size, task_memory, partitions, files, done })
    }

    /// The step that a stage's own failures are laid to.
    pub fn host_of(&self, stage: usize) -> &str {
        match &self.placed.stages[stage] {
            Stage { start: Start::Order(step), .. } => step,
            Stage { steps, .. } => &steps[0],
        }
    }

    /// Runs a stage with these frames of lookups. Gives the bytes that partitions hold for the driver.
    pub fn run_stage(self: &Arc<Self>, stage: usize, broadcast: &[u8]) -> Result<BTreeMap<usize, usize>> {
        let (started, shares) = (Instant::now(), self.shares(stage)?);
        let mut brief = self.brief(stage, Goal::Run, shares.len())?;
        if brief.outlets.values().any(|channel| channel.route == Route::Range) {
            let sampling = self.brief(stage, Goal::Sample, shares.len())?;
            brief.bounds = self.bounds(&sampling, self.submit(stage, &sampling, &shares, broadcast)?.1);
        }
        let (job, outcomes) = self.submit(stage, &brief, &shares, broadcast)?;
        let checksums = outcomes.iter().map(|outcome| outcome.checksum).collect();
        self.done.lock()?.insert(stage, Done { job, checksums });
        let (count, seconds) = (shares.len(), started.elapsed().as_secs_f64());
        let tasks = if count == 1 { "1 task".into() } else { format!("{count} tasks") };
        tracing::info!("Spark {}: {tasks} in {seconds:.1} s", self.placed.describe(stage));

        for writer in brief.folders.keys() {
            let parts = outcomes.iter().filter_map(|outcome| outcome.parts.get(writer).cloned());
            *self.files[writer].parts.lock()? = parts.collect();
        }
        let mut filled = BTreeMap::new();
        for &(partition, bytes) in outcomes.iter().flat_map(|outcome| &outcome.for_driver) {
            *filled.entry(partition).or_default() += bytes;
        }
        self.engine.absorb(outcomes.into_iter().map(|outcome| outcome.report).collect()).map(|()| filled)
    }

    /// One for each task. Only those of a source say anything.
    fn shares(self: &Arc<Self>, stage: usize) -> Result<Vec<Json>> {
        let name = self.host_of(stage);
        match (&self.placed.stages[stage].start, &self.steps[name].spread) {
            (Start::Source(size), Some(Spread::Shares(divider))) => {
                // No core is left idle in the last wave of tasks.
                let size = size.unwrap_or(0).max(1);
                let bytes = size.div_ceil(size.div_ceil(self.split_size).next_multiple_of(self.size.tasks));
                let scouts = ScoutsRef::new(Scouting(self.clone(), stage));
                divider.divide(bytes, scouts, self.engine.run_of(name.into())?)
            }
            _ => Ok(vec![Json::Null; self.partitions]),
        }
    }

    fn brief(&self, number: usize, goal: Goal, tasks: usize) -> Result<Brief> {
        let (mut stage, here) = (self.placed.stages[number].clone(), Place::Stage(number));
        let owned = |(number, channel): (usize, &Channel)| (number, channel.clone());
        let is_needed =
            |channel: &Channel| goal == Goal::Run || (goal == Goal::Sample && channel.route == Route::Range);
        let outlets: BTreeMap<_, _> =
            self.placed.channels(|channel| channel.from == here && is_needed(channel)).map(owned).collect();
        let inlets: BTreeMap<_, _> =
            self.placed.channels(|channel| channel.to == here && goal != Goal::Scout).map(owned).collect();
        if goal == Goal::Scout {
            stage.steps.truncate(1);
        }
        let mut folders = BTreeMap::new();
        for (writer, written) in self.files.iter().filter(|(writer, _)| stage.steps.contains(writer)) {
            folders.insert(writer.clone(), written.folder.lock()?.clone());
        }

        let keyed =
            outlets.values().filter(|channel| matches!(channel.route, Route::Hash { .. } | Route::Range));
        let readers = keyed.filter_map(|channel| channel.reader.as_ref()).map(|(step, _)| step.as_str());
        let planned = stage.steps.iter().map(String::as_str).chain(readers).chain([self.host_of(number)]);
        let export = self.engine.export(planned.map(String::from).collect())?;
        self.spark.send_files(export.packs, &self.run)?;

        let numbering =
            inlets.values().find(|channel| channel.reader.as_ref().is_some_and(|(_, input)| *input == 0));
        Ok(Brief {
            goal,
            // With one output, it doesn't matter which attempt a row's values are from.
            checks_values: self.random_step().is_some() && outlets.len() + folders.len() > 1,
            snapshot: export.snapshot,
            inputs: stage.steps.iter().map(|name| (name.clone(), self.steps[name].inputs.clone())).collect(),
            numbering_tasks: numbering
                .map_or(Ok(0), |channel| self.sent(channel).map(|done| done.checksums.len()))?,
            stage,
            inlets,
            outlets,
            tasks,
            partitions: self.partitions,
            bounds: BTreeMap::new(),
            folders,
            threads: self.size.threads,
            memory: self.task_memory,
        })
    }

    fn sent(&self, channel: &Channel) -> Result<Done> {
        let done = self
            .done
            .lock()?
            .iter()
            .find(|(stage, _)| channel.from == Place::Stage(**stage))
            .map(|(_, done)| done.clone());
        done.ok_or_else(|| error!("the rows of `{}` are not there yet", channel.feed.from))
    }

    /// Gives the number of Spark's job, and the outcome of each task in order.
    fn submit(
        &self,
        stage: usize,
        brief: &Brief,
        shares: &[Json],
        broadcast: &[u8],
    ) -> Result<(usize, Vec<Outcome>)> {
        let mut inputs = BTreeMap::<usize, Vec<usize>>::new();
        for (&number, channel) in brief.inlets.iter().filter(|(_, channel)| channel.route != Route::Broadcast)
        {
            inputs.entry(self.sent(channel)?.job).or_default().push(number);
        }
        let purpose = match brief.goal {
            Goal::Scout => "finds where its splits start",
            Goal::Sample => "samples the keys of a sort",
            Goal::Run => "does the work",
        };
        let job = Job {
            label: format!("Rowmill {}, and {purpose}", self.placed.describe(stage)),
            inputs: inputs.into_iter().collect(),
            partitions: self.partitions,
            shuffles: brief.goal == Goal::Run && !brief.outlets.is_empty(),
        };
        let (number, mut outcomes) = self.spark.run(job, brief, shares, broadcast, &self.run)?;
        outcomes.sort_by_key(|outcome| outcome.task);
        if !outcomes.iter().map(|outcome| outcome.task).eq(0..shares.len()) {
            bail!("Spark gave {} outcomes for {} tasks", outcomes.len(), shares.len());
        }
        outcomes.iter().find_map(|outcome| outcome.failure.clone()).map_or(Ok((number, outcomes)), Err)
    }

    /// For each sort, the places that divide its rows evenly.
    fn bounds(&self, sampling: &Brief, outcomes: Vec<Outcome>) -> BTreeMap<usize, Vec<SortPlace>> {
        let of_channel = |channel: &usize| {
            let mut samples = Vec::new();
            for Outcome { task, samples: own, .. } in &outcomes {
                samples
                    .extend(own.get(channel).into_iter().flatten().map(|(key, rows)| ((key, *task), *rows)));
            }
            samples.sort();
            let (all, mut before, mut bounds) =
                (samples.iter().map(|(_, rows)| rows).sum::<u64>(), 0, Vec::new());
            for ((key, task), rows) in samples {
                if before * self.partitions as u64 / all > bounds.len() as u64 {
                    bounds.push((key.clone(), task));
                }
                before += rows;
            }
            (*channel, bounds)
        };
        sampling.outlets.keys().map(of_channel).collect()
    }

    /// Gives `take` the frames of some channels in one partition, which have about this many bytes.
    pub fn fetch(
        &self,
        stage: usize,
        (partition, bytes): (usize, usize),
        channels: &[i32],
        mut take: impl FnMut(Frame) -> Result<()>,
    ) -> Result<()> {
        let job = self.done.lock()?.get(&stage).ok_or_else(|| error!("the stage has not run"))?.job;
        let pieces = bytes.div_ceil(self.split_size as usize * SPLITS_A_FETCH).max(1);
        (0..pieces).try_for_each(|piece| {
            self.spark.fetch(Fetch { job, partition, channels, piece, pieces }, &self.run, &mut take)
        })
    }

    /// A step on the cluster that gives other values each time it runs.
    fn random_step(&self) -> Option<&String> {
        let mut names = self.placed.stages.iter().flat_map(|stage| &stage.steps);
        names.find(|name| self.steps[*name].effects.may_read(Effects::CLOCK))
    }

    /// Spark runs a task again when its blocks are lost, although its parts and some of its blocks may have been
    /// taken already. If it then sends other rows, one could be in two places, or in none.
    pub fn check_attempts(&self) -> Result<()> {
        let Some(random) = self.random_step() else { return Ok(()) };
        let done = self.done.lock()?.clone();
        for (stage, Done { checksums, .. }) in done {
            if self.placed.channels(|channel| channel.from == Place::Stage(stage)).next().is_none() {
                continue;
            }
            self.fetch(stage, (self.partitions, 0), &[Frame::MESSAGE], |frame| {
                let now: Outcome = frame.message()?;
                if checksums.get(now.task) == Some(&now.checksum) {
                    return Ok(());
                }
                Err(error!(
                    "a task ran again and gave other rows, since `{random}` uses random numbers or the clock"
                )
                .help("give the subjob a `retry`, or write those rows to a file in a subjob of their own"))
            })?;
        }
        Ok(())
    }

    /// Lets Spark delete the shuffles.
    pub fn release(&self) {
        let jobs = self.done.lock().map(|done| done.values().map(|done| done.job).collect());
        // If Spark has gone, so have they.
        let _ = self.spark.release(jobs.unwrap_or_default(), &self.run);
    }
}

struct Scouting(Arc<Subjob>, usize);

impl Scouts for Scouting {
    fn ask(&self, questions: Vec<Json>) -> Result<Vec<Json>> {
        let Self(subjob, stage) = self;
        let (_, outcomes) =
            subjob.submit(*stage, &subjob.brief(*stage, Goal::Scout, questions.len())?, &questions, &[])?;
        Ok(outcomes.into_iter().map(|outcome| outcome.report).collect())
    }
}
