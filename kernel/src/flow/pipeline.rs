//! Running one tree of stages: each thread cuts a morsel from the source and carries it to the leaves.

use std::{
    sync::{Arc, Mutex},
    thread::Scope,
    time::Instant,
};

use rowmill_sdk::{ErrorKind, Handle, Result, protocol::SplitsRef};

use super::{Exchange, morsel::Morsel, stages::Stage, turnstile::Turnstiles};
use crate::{
    console::progress::Progress,
    memory::Kept,
    problem::Problem,
    run::Attempt,
    threads::{self, lock},
};

pub enum Feed {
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
    pub attempt: Arc<Attempt>,
    pub stages: Vec<Stage>,
    pub turnstiles: Turnstiles,
    feed: Feed,
    cutter: Mutex<Cutter>,
    /// The failure of the earliest morsel.
    failure: Mutex<Option<(u64, Problem)>>,
}

struct Cutter {
    first: u64,
    next: u64,
    has_ended: bool,
    has_helpers: bool,
    progress: Progress,
}

impl Pipeline {
    pub fn new(attempt: Arc<Attempt>, stages: Vec<Stage>, feed: Feed, first: u64) -> Arc<Self> {
        let progress = Progress::new(stages[0].node.name());
        let cutter =
            Mutex::new(Cutter { first, next: first, has_ended: false, has_helpers: false, progress });
        let turnstiles = Turnstiles::new(Morsel::turnstiles_for(stages.len()), first);
        Arc::new(Self { attempt, stages, turnstiles, feed, cutter, failure: Mutex::default() })
    }

    /// Gives the number for the next pipeline's first morsel.
    pub fn run(self: &Arc<Self>) -> Result<u64, Problem> {
        std::thread::scope(|scope| self.work(scope));
        let failure = lock(&self.failure).take();
        failure.map_or(Ok(lock(&self.cutter).next), |(_, problem)| Err(problem))
    }

    fn work<'scope>(self: &'scope Arc<Self>, scope: &'scope Scope<'scope, '_>) {
        while let Some((number, piece)) = self.cut(scope) {
            Attempt::carrying(number, || Morsel::new(self.clone(), number).carry(piece));
        }
    }

    fn cut<'scope>(self: &'scope Arc<Self>, scope: &'scope Scope<'scope, '_>) -> Option<(u64, Piece)> {
        let mut cutter = lock(&self.cutter);
        if cutter.has_ended {
            return None;
        }
        let (number, source, started) = (cutter.next, &self.stages[0].node, Instant::now());
        let cut = Attempt::carrying(number, || self.attempt.check_stopped().and_then(|()| self.next_piece()));
        source.spend(started.elapsed());
        let Some((piece, progress)) =
            cut.map_err(|error| self.fail(number, source.failure(error))).ok().flatten()
        else {
            cutter.has_ended = true;
            return None;
        };
        cutter.next += 1;
        cutter.progress.update(source.rows_out(), progress);

        // A small input is done before another thread could start.
        let has_more = number > cutter.first || progress.is_some_and(|(done, total)| done < total);
        if has_more && !std::mem::replace(&mut cutter.has_helpers, true) {
            for _ in 1..self.attempt.frame.run.session.threads {
                // If no thread can be had, those that there are do the work.
                let _ = threads::builder().spawn_scoped(scope, || self.work(scope));
            }
        }
        Some((number, piece))
    }

    fn next_piece(&self) -> Result<Option<(Piece, Option<DoneOf>)>> {
        Ok(match &self.feed {
            Feed::Splits(splits) => {
                splits.cut()?.map(|cut| (Piece::Split(splits.clone(), cut.split), cut.progress))
            }
            Feed::Spool(port, spool) => spool.take_kept(0)?.map(|(_, rows)| (Piece::Rows(*port, rows), None)),
        })
    }

    /// Stops the later morsels. Within one morsel only the rows ahead of a failure go on, so a second
    /// failure there is in an earlier row.
    pub fn fail(&self, morsel: u64, problem: Problem) {
        self.attempt.fail_at(morsel);
        let rank = |morsel, problem: &Problem| (problem.error.kind == ErrorKind::Stopped, morsel);
        let mut failure = lock(&self.failure);
        if failure.as_ref().is_none_or(|(earlier, known)| rank(morsel, &problem) <= rank(*earlier, known)) {
            *failure = Some((morsel, problem));
        }
    }
}

/// How much of a source is done, and of how much.
type DoneOf = (u64, u64);
