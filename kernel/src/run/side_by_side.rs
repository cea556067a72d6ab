//! `parallel` at the top of a job: running subjobs together where none depends on another.

use std::{
    collections::BTreeSet,
    sync::{
        Arc, Mutex, MutexGuard,
        mpsc::{Sender, channel},
    },
    time::{Duration, Instant},
};

use cpu_time::ProcessTime;
use rowmill_sdk::{Result, boundary::guard};

use super::{Frame, subjob};
use crate::{job::When, plan::Footprint, problem::Problem, threads::lock};

/// How often a subjob that is ready looks for a place, and over how long the process's load is measured.
const GLANCE: Duration = Duration::from_millis(10);

/// The places in which one job's subjobs run. A subjob passes its place on to those that it triggers.
pub struct Places {
    limit: usize,
    footprints: Arc<[Footprint]>,
    load: Mutex<Load>,
    /// One for each subjob. Several triggers may start the same one, which has only one set of variables.
    running: Vec<Mutex<()>>,
}

struct Load {
    taken: usize,
    since: Instant,
    cpu_time: Duration,
}

impl Load {
    fn new(taken: usize) -> Self {
        let cpu_time = ProcessTime::try_now().map_or(Duration::ZERO, |time| time.as_duration());
        Self { taken, since: Instant::now(), cpu_time }
    }
}

impl Places {
    /// The caller has the first place.
    pub fn new(limit: usize, footprints: Arc<[Footprint]>) -> Self {
        let running = footprints.iter().map(|_| Mutex::default()).collect();
        Self { limit, footprints, load: Mutex::new(Load::new(1)), running }
    }

    /// Waits until no other run of `subjob` is under way.
    pub fn alone(&self, subjob: usize) -> MutexGuard<'_, ()> {
        lock(&self.running[subjob])
    }

    /// Takes a place, if there is one and a thread for it. A subjob that waits, be it for a server, a program or
    /// the clock, doesn't tell the kernel so. It shows as CPU time that the run's `threads` leave unused.
    fn try_take(&self, threads: usize) -> bool {
        let mut load = lock(&self.load);
        let has_thread = load.taken < threads;
        if load.taken >= self.limit || !(has_thread || load.since.elapsed() >= GLANCE) {
            return false;
        }
        let now = Load::new(load.taken);
        let busy = now.cpu_time.saturating_sub(load.cpu_time).div_duration_f64(load.since.elapsed());
        let is_free = has_thread || busy < threads as f64 - 0.5;
        *load = Load { taken: load.taken + usize::from(is_free), ..now };
        is_free
    }

    fn release(&self) {
        lock(&self.load).taken -= 1;
    }

    /// For each of `subjobs`, the positions of the earlier ones that must end first, with all that they trigger.
    fn dependencies(&self, frame: &Frame, subjobs: &[usize]) -> Vec<Vec<usize>> {
        let graph = &frame.job.graph;
        let branches: Vec<BTreeSet<usize>> =
            subjobs.iter().map(|&subjob| graph.reached_from([subjob])).collect();
        let name = |position: usize| {
            frame.full_name(&frame.job.component(graph.subjobs[subjobs[position]].components[0]).name)
        };
        let mut dependencies = Vec::new();
        for (position, branch) in branches.iter().enumerate() {
            let reason = |other: usize| Some((other, self.reason_to_wait(frame, &branches[other], branch)?));
            let earlier = Vec::from_iter((0..position).filter_map(reason));
            if let Some((other, reason)) = earlier.last() {
                tracing::info!("`{}` waits for `{}`, as {reason}", name(position), name(*other));
            }
            dependencies.push(earlier.into_iter().map(|(other, _)| other).collect());
        }
        dependencies
    }

    /// Why two branches can't run together. An `on_all_ok` or an error branch that they share doesn't tie them.
    fn reason_to_wait(
        &self,
        frame: &Frame,
        one: &BTreeSet<usize>,
        other: &BTreeSet<usize>,
    ) -> Option<String> {
        let mut fires = one.difference(other).flat_map(|&subjob| &frame.job.graph.subjobs[subjob].fires);
        if fires.any(|firing| {
            matches!(firing.when, When::SubjobOk | When::ComponentOk) && other.contains(&firing.target)
        }) {
            return Some("both trigger the same subjob".into());
        }
        let find = |meet: fn(&Footprint, &Footprint) -> Option<&'static str>| {
            one.difference(other).find_map(|&first| {
                other
                    .difference(one)
                    .find_map(|&second| meet(&self.footprints[first], &self.footprints[second]))
            })
        };
        let doubt = || if frame.job.file.assumes_independent { None } else { find(Footprint::may_meet) };
        let hint = |doubt| {
            format!("{doubt}. If no such subjobs depend on each other, set `assume_independent = true`")
        };
        find(Footprint::meets).map(String::from).or_else(|| doubt().map(hint))
    }
}

/// How many items may run at a time in the loop body `subjob`, which asks for `limit`. They share the context.
pub fn items_at_once(frame: &Frame, subjob: usize, limit: usize) -> usize {
    if limit == 1 || frame.job.file.assumes_independent {
        return limit;
    }
    let (graph, footprints) = (&frame.job.graph, frame.footprints());
    let sets_context = |subjob: &usize| footprints.get(*subjob).is_some_and(Footprint::sets_context);
    let Some(setter) = graph.reached_from([subjob]).into_iter().find(sets_context) else { return limit };
    let name = frame.full_name(&frame.job.component(graph.subjobs[setter].components[0]).name);
    tracing::info!("items run one at a time, as the subjob of `{name}` may set the context that they share");
    1
}

/// Runs `subjobs`, each with all that it triggers, and gives their failures in the order in which they came.
/// No more of them start after a failure that `stops` the rest.
pub fn run_all(frame: &Frame, subjobs: &[usize], stops: impl Fn(&Problem) -> bool) -> Vec<Problem> {
    if let (Some(places), [_, _, ..]) = (&frame.places, subjobs) {
        return frame.session().pool.idle(|| run_together(frame, places, subjobs, stops));
    }
    let mut failures = Vec::new();
    for &subjob in subjobs {
        if !failures.iter().any(&stops) {
            failures.extend(subjob::run(frame, subjob).err());
        }
    }
    failures
}

fn run_together(
    frame: &Frame,
    places: &Places,
    subjobs: &[usize],
    stops: impl Fn(&Problem) -> bool,
) -> Vec<Problem> {
    let dependencies = places.dependencies(frame, subjobs);
    let mut waiting: Vec<usize> = (0..subjobs.len()).collect();
    let mut has_ended = vec![false; subjobs.len()];
    let mut failures = Vec::new();
    let mut running = 0;
    let (sender, ended) = channel();
    loop {
        let ready = waiting.iter().position(|&next| dependencies[next].iter().all(|&other| has_ended[other]));
        let news = match (ended.try_recv().ok(), ready) {
            (Some(news), _) => Some(news),
            // One of them always has the caller's place.
            (None, Some(ready)) if running == 0 || places.try_take(frame.session().pool.limit()) => {
                let position = waiting.remove(ready);
                running += 1;
                start(frame, subjobs[position], position, sender.clone()).err().map(|error| {
                    let problem = Problem::from(error);
                    subjob::announce(frame, &problem);
                    (position, Err(problem))
                })
            }
            (None, Some(_)) => ended.recv_timeout(GLANCE).ok(),
            (None, None) if running == 0 => return failures,
            (None, None) => ended.recv().ok(),
        };
        let Some((position, outcome)) = news else { continue };
        has_ended[position] = true;
        running -= 1;
        if running > 0 {
            places.release();
        }
        if let Err(failure) = outcome {
            if stops(&failure) {
                waiting.clear();
            }
            failures.push(failure);
        }
    }
}

fn start(
    frame: &Frame,
    subjob: usize,
    position: usize,
    ended: Sender<(usize, Result<(), Problem>)>,
) -> Result<()> {
    let branch = frame.clone();
    frame.session().pool.run_now(&Arc::default(), move || {
        let outcome = guard(|| Ok(subjob::run(&branch, subjob))).unwrap_or_else(|panic| {
            let problem = Problem::from(panic);
            subjob::announce(&branch, &problem);
            Err(problem)
        });
        // The receiver waits for every subjob that it has started.
        let _ = ended.send((position, outcome));
    })
}
