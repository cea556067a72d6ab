//! `iterate`: running subjobs once for each item of a component.

use std::{
    sync::{
        Arc, Mutex,
        mpsc::{Receiver, SyncSender, sync_channel},
    },
    thread::JoinHandle,
};

use rowmill_sdk::{Result, Value, Variable};

use super::{Attempt, Frame, stopped, subjob};
use crate::{
    flow::{PortRows, Rewiring},
    job::When,
    problem::Problem,
    threads::{self, lock},
};

/// One component's loop, in one try of its subjob.
pub struct Loop {
    attempt: Arc<Attempt>,
    iterator: usize,
    /// Made for the first item.
    bodies: Mutex<Option<Vec<Body>>>,
}

/// A subjob that the loop starts.
struct Body {
    subjob: usize,
    how: How,
}

enum How {
    InTurn,
    Parallel(Lanes),
    /// Its source runs for each item, and the rest once, on all the rows.
    Gathered(PortRows),
}

impl Loop {
    pub fn new(attempt: Arc<Attempt>, iterator: usize) -> Self {
        Self { attempt, iterator, bodies: Mutex::default() }
    }

    fn make_bodies(&self) -> Vec<Body> {
        let frame = &self.attempt.frame;
        let firings = frame.job.graph.subjobs.iter().flat_map(|subjob| &subjob.fires);
        let own = firings.filter(|firing| firing.when == When::EachItem && firing.after == self.iterator);
        let mut bodies: Vec<Body> = own
            .map(|firing| {
                let gathers = frame.job.component(firing.holder).descriptor().is_some_and(|own| own.gathers);
                let lanes = subjob::commons(frame, firing.target).filter_map(|common| common.parallel).max();
                let how = match lanes.map_or(1, usize::from) {
                    _ if gathers => How::Gathered(PortRows::new(frame, firing.holder, "main")),
                    1 => How::InTurn,
                    lanes => How::Parallel(Lanes::new(lanes)),
                };
                Body { subjob: firing.target, how }
            })
            .collect();
        bodies.dedup_by_key(|body| body.subjob);
        bodies
    }

    pub fn iterate(&self, item: Vec<(Variable, Value)>) -> Result<()> {
        self.attempt.check_stopped()?;
        let mut frame = self.attempt.loop_frame();
        let enter = |frame: &Frame| {
            item.iter().try_for_each(|(variable, value)| frame.set(variable, value.clone()).map(drop))
        };
        frame.items.extend(item.iter().cloned());
        enter(&frame)?;
        for body in lock(&self.bodies).get_or_insert_with(|| self.make_bodies()) {
            if !matches!(body.how, How::Gathered(_)) {
                self.pass_point_of_no_return()?;
            }
            match &mut body.how {
                How::InTurn => note(&self.attempt, subjob::run(&frame, body.subjob)),
                How::Gathered(given) => {
                    let rows = subjob::collect(&frame, &[given.component], given.component, &given.port);
                    let rows = rows.inspect_err(|problem| subjob::announce(&frame, problem));
                    note(&self.attempt, rows.map(|rows| given.rows.append(&rows)));
                }
                How::Parallel(lanes) => {
                    let frame = Frame { globals: frame.globals.layer(), ..frame.clone() };
                    enter(&frame)?;
                    lanes.hand_over(&self.attempt, frame, body.subjob)?;
                }
            }
            self.check_items()?;
        }
        Ok(())
    }

    /// Waits for the items that are still running. If the iterator has `succeeded`, the subjobs that
    /// gathered rows then run.
    pub fn end(&self, succeeded: bool) -> Result<()> {
        let iterates =
            self.attempt.frame.job.component(self.iterator).descriptor().is_some_and(|own| own.iterates);
        if !iterates {
            return Ok(());
        }
        let mut gathered = Vec::new();
        let bodies = lock(&self.bodies).replace(Vec::new());
        for Body { subjob, how } in bodies.unwrap_or_else(|| self.make_bodies()) {
            match how {
                How::InTurn => {}
                How::Parallel(lanes) => lanes.join()?,
                How::Gathered(given) => gathered.push((subjob, given)),
            }
        }
        for (subjob, given) in gathered.into_iter().filter(|_| succeeded) {
            self.check_items()?;
            self.pass_point_of_no_return()?;
            let frame = self.attempt.loop_frame();
            note(
                &self.attempt,
                subjob::run_rewired(&frame, subjob, &Rewiring { given: vec![given], taps: Vec::new() }),
            );
        }
        self.check_items()
    }

    /// Each item commits by itself, so from the first one on the loop can't start again.
    fn pass_point_of_no_return(&self) -> Result<()> {
        if self.attempt.retries.is_empty() {
            return Ok(());
        }
        self.attempt.lasting.get_or_init(|| "some items of the loop have run".into());
        self.attempt.confirm()
    }

    fn check_items(&self) -> Result<()> {
        if lock(&self.attempt.inner_failure).is_some() { Err(stopped()) } else { Ok(()) }
    }
}

/// Keeps the first failure of an item, which ends the loop.
fn note(iterator: &Attempt, outcome: Result<(), Problem>) {
    if let Err(problem) = outcome {
        lock(&iterator.inner_failure).get_or_insert(problem);
    }
}

/// The threads of `parallel = N`. An item is handed over only when one of them is free.
struct Lanes {
    limit: usize,
    sender: SyncSender<Frame>,
    receiver: Arc<Mutex<Receiver<Frame>>>,
    threads: Vec<JoinHandle<()>>,
}

impl Lanes {
    fn new(limit: usize) -> Self {
        let (sender, receiver) = sync_channel(0);
        Self { limit, sender, receiver: Arc::new(Mutex::new(receiver)), threads: Vec::new() }
    }

    fn hand_over(&mut self, iterator: &Arc<Attempt>, frame: Frame, subjob: usize) -> Result<()> {
        if self.threads.len() < self.limit {
            let (receiver, iterator) = (self.receiver.clone(), iterator.clone());
            self.threads.push(threads::spawn(move || {
                let next = || lock(&receiver).recv().ok();
                while let Some(frame) = next() {
                    if lock(&iterator.inner_failure).is_none() {
                        let run = || Ok(subjob::run(&frame, subjob));
                        note(
                            &iterator,
                            rowmill_sdk::boundary::guard(run).unwrap_or_else(|error| Err(error.into())),
                        );
                    }
                }
            })?);
        }
        self.sender.send(frame).map_err(|_| stopped())
    }

    fn join(self) -> Result<()> {
        drop(self.sender);
        self.threads.into_iter().try_for_each(threads::join)
    }
}
