//! Running one tree of stages: each thread cuts a morsel from the source and carries it to the leaves.

use std::{
    sync::{Arc, Mutex},
    time::Instant,
};

use rowmill_sdk::{ErrorKind, Handle, Result, protocol::SplitsRef};

use super::{
    Environment, Exchange, held::holding, morsel::Morsel, stages::Stage, stop::carrying,
    turnstile::Turnstiles,
};
use crate::{
    console::Progress,
    memory::Kept,
    problem::Problem,
    threads::{Group, lock},
};

/// Where a pipeline's rows come from.
pub enum Supply {
    Splits(SplitsRef),
    /// Rows that a node gave earlier, at the port with this number.
    Spool(usize, Arc<Exchange>),
}

/// What a morsel starts as.
pub enum Piece {
    Split(SplitsRef, Handle),
    /// Rows of the source's port with this number.
    Rows(usize, Arc<Kept>),
}

pub struct Pipeline {
    pub environment: Environment,
    pub stages: Vec<Stage>,
    pub turnstiles: Turnstiles,
    supply: Supply,
    helpers: Arc<Group>,
    cutter: Mutex<Cutter>,
    /// The failure of the earliest morsel.
    failure: Mutex<Option<(u64, Problem)>>,
}

/// What one thread at a time uses to cut the next morsel.
struct Cutter {
    /// The numbers of the first morsel and of the next.
    first: u64,
    next: u64,
    has_ended: bool,
    has_helpers: bool,
    progress: Progress,
}

impl Pipeline {
    pub fn new(environment: Environment, stages: Vec<Stage>, supply: Supply, first: u64) -> Arc<Self> {
        let progress = Progress::new(&environment.console, &stages[0].node.spec.name);
        let cutter =
            Mutex::new(Cutter { first, next: first, has_ended: false, has_helpers: false, progress });
        // Behind an iterator a thread waits for whole subjobs, which can make good use of its place.
        let lends_place = stages.iter().any(|stage| stage.node.spec.iterates);
        let count = Morsel::turnstiles_for(stages.len());
        let turnstiles = Turnstiles::new(count, first, environment.pool.clone(), lends_place);
        Arc::new(Self {
            environment,
            stages,
            turnstiles,
            supply,
            helpers: Arc::default(),
            cutter,
            failure: Mutex::default(),
        })
    }

    /// Gives the number for the next pipeline's first morsel.
    pub fn run(self: &Arc<Self>) -> Result<u64, Problem> {
        self.work();
        if lock(&self.cutter).has_helpers {
            self.environment.pool.withdraw(&self.helpers);
        }
        let failure = lock(&self.failure).take();
        failure.map_or(Ok(lock(&self.cutter).next), |(_, problem)| Err(problem))
    }

    fn work(self: &Arc<Self>) {
        let is_end_of_rows = !self.stages.iter().any(Stage::may_keep_values);
        while let Some((number, piece)) = self.cut() {
            holding(is_end_of_rows, || carrying(number, || Morsel::new(self.clone(), number).carry(piece)));
        }
    }

    fn cut(self: &Arc<Self>) -> Option<(u64, Piece)> {
        let mut cutter = lock(&self.cutter);
        if cutter.has_ended {
            return None;
        }
        let number = cutter.next;
        let source = &self.stages[0].node;
        let started = Instant::now();
        let clock = &self.environment.pool.clock;
        let serial_start = clock.now();
        let next = || self.environment.stop.check().and_then(|()| self.next_piece());
        let cut = source.span.in_scope(|| carrying(number, next));
        source.count_time(started.elapsed(), clock.since(serial_start));
        let cut = cut.map_err(|error| self.fail(number, source.owner.failure(error)));
        let Ok(Some((piece, progress))) = cut else {
            cutter.has_ended = true;
            return None;
        };
        cutter.next += 1;
        let rows = source.counts().accounted();
        cutter.progress.update(rows, progress);

        // A small input is done before another thread could start.
        let has_more = number > cutter.first || progress.is_some_and(|(done, total)| done < total);
        if has_more && !std::mem::replace(&mut cutter.has_helpers, true) {
            let pipeline = self.clone();
            self.environment.pool.offer(&self.helpers, usize::MAX, move || pipeline.work());
        }
        Some((number, piece))
    }

    fn next_piece(&self) -> Result<Option<(Piece, Option<DoneOf>)>> {
        Ok(match &self.supply {
            Supply::Splits(splits) => {
                splits.cut()?.map(|cut| (Piece::Split(splits.clone(), cut.split), cut.progress))
            }
            Supply::Spool(port, spool) => {
                spool.take_kept(0)?.map(|(_, rows)| (Piece::Rows(*port, rows), None))
            }
        })
    }

    /// Stops the later morsels, and keeps the earliest failure. Within one morsel only the rows ahead of a
    /// failure go on, so a second failure there is in an earlier row, and replaces the first.
    pub fn fail(&self, morsel: u64, problem: Problem) {
        self.environment.stop.fail_at(morsel);
        let rank = |morsel, problem: &Problem| (problem.error.kind == ErrorKind::Stopped, morsel);
        let mut failure = lock(&self.failure);
        if failure.as_ref().is_none_or(|(earlier, known)| rank(morsel, &problem) <= rank(*earlier, known)) {
            *failure = Some((morsel, problem));
        }
    }
}

/// How much of a source is done, and of how much.
type DoneOf = (u64, u64);
