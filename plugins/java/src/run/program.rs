//! Checked code that is ready to run.

use std::sync::{
    Arc, Mutex,
    atomic::{AtomicUsize, Ordering},
};

use rowmill_sdk::{
    BadRow, Batch, Effects, Lifetime, Result, Run, Type, Value,
    arrow_array::types::Int64Type,
    language::{Evaluated, Evaluator, Scalar, Taken},
};

use super::{
    Env, Vector, Walker, Zone,
    arrange::Arranger,
    columns,
    env::ready_classes,
    footprint::Mutated,
    history::{History, Replay},
    results::Results,
    rows::{Rows, before, mask},
    walker::{Exit, SendRow, State},
};
use crate::{
    exception::Thrown,
    limits::with_stack,
    native::Tier,
    tree::{Body, Method},
    types::Ty,
    value::Val,
};

pub struct Program {
    body: Body,
    tier: Tier,
    pub(super) zone: Arc<Zone>,
    /// The classes that must be initialised before it runs, in order.
    classes: Vec<(String, Arc<Method>)>,
    /// The slot of each input column.
    pub(super) inputs: Vec<usize>,
    pub(super) outputs: Vec<Output>,
    pub effects: Effects,
    mutates: bool,
    /// Whether all of it runs as `synchronized` code does, so that parallel items lose no change.
    pub(super) takes_turns: bool,
    seed: Option<u64>,
    /// What tells its state from that of other programs.
    number: usize,
}

/// The slots that one section's rows are found in.
pub struct Output {
    /// It is not null for the rows that were taken.
    pub taken: usize,
    pub columns: Vec<(usize, Type)>,
}

impl Program {
    pub fn new(body: Body, zone: Arc<Zone>, classes: Vec<(String, Arc<Method>)>) -> Self {
        static COUNT: AtomicUsize = AtomicUsize::new(0);
        let mutated = Mutated::by(&body.node);
        let (effects, number) = (mutated.effects(&body.node), COUNT.fetch_add(1, Ordering::Relaxed));
        Self {
            takes_turns: !effects.writes.is_empty() && mutated.may_race(&body.node),
            body,
            tier: Tier::default(),
            zone,
            classes,
            inputs: Vec::new(),
            outputs: Vec::new(),
            effects,
            mutates: mutated.any(),
            seed: None,
            number,
        }
    }

    /// Readies it for batches. With `by_columns` off, all of it runs row by row, which tests compare with.
    pub fn over_rows(mut self, inputs: Vec<usize>, outputs: Vec<Output>, by_columns: bool) -> Self {
        let slots = outputs
            .iter()
            .flat_map(|output| output.columns.iter().map(|(slot, _)| *slot).chain([output.taken]));
        self.body.outputs = slots.collect();
        let code = self.body.node;
        let mut arranger = Arranger::new(&code, &self.body.outputs, &self.effects);
        self.body.node = if by_columns { arranger.arrange(code) } else { arranger.row_by_row(code) };
        Self { inputs, outputs, ..self }
    }

    /// Has its random numbers be the same in each run. Its first column must number the rows.
    pub fn seed(&mut self, seed: Option<u64>) {
        self.seed = seed;
    }

    /// Runs it once, with no row.
    pub fn run(&self, run: Option<&Run>, state: &mut State, send_row: Option<SendRow>) -> Result<Val> {
        self.with_env(run, |env| {
            let mut walker = Walker::new(env, state, &self.body);
            walker.send_row = send_row.map(|send| send as SendRow);
            walker.run()
        })
    }

    /// Runs code that sends rows, for one of `rows` after another. Their columns have the first slots.
    pub fn run_sending(
        &self,
        rows: &Batch,
        stops: bool,
        run: &Run,
        state: &mut State,
        send_row: SendRow,
    ) -> Result<Vec<BadRow>> {
        self.with_env(Some(run), |env| {
            let (mut walker, mut failures) = (Walker::new(env, state, &self.body), Vec::new());
            walker.send_row = Some(send_row as SendRow);
            for row in 0..rows.len() {
                walker.stack = rows.columns().iter().map(|column| column.value(row).into()).collect();
                walker.stack.resize(self.body.slots.len(), Val::NULL);
                match walker.perform_often(&self.body.node, &self.tier, 1) {
                    Err(Exit::Throw(thrown)) if thrown.is_fatal() => return Err(thrown.into_error()),
                    Err(Exit::Throw(thrown)) => failures.push(BadRow::new(row, thrown.into_error())),
                    _ => {}
                }
                if stops && !failures.is_empty() {
                    break;
                }
            }
            Ok(failures)
        })
    }

    /// Runs it for each of `rows`, which has the columns that it reads.
    pub fn run_rows(
        &self,
        rows: &Batch,
        stops: bool,
        run: Option<&Run>,
        state: &mut State,
    ) -> Result<Evaluated> {
        self.with_env(run, |env| {
            if let Some((serials, run)) = serial_numbers(rows).zip(run)
                && let Some(history) = self.history(run)
            {
                return with_stack(self.depth(), || {
                    self.run_in_history(rows, serials, stops, &history, env, state)
                });
            }
            if let Some(seed) = self.seed.filter(|_| !rows.is_empty()) {
                let first = Val::from(rows.column(0).value(0)).as_long().unwrap_or_default();
                env.seed(fastrand::Rng::with_seed(seed).u64(..) ^ first.cast_unsigned());
            }
            let mut evaluator = columns::Evaluator::new(env, state, &self.body, rows.len());
            (evaluator.stops_at_failure, evaluator.mutates) = (stops, self.mutates);
            let all: Rows = (0..rows.len() as u32).collect();
            for (&slot, column) in self.inputs.iter().zip(rows.columns()) {
                evaluator.frame.write(slot, &all, Vector::import(column)?)?;
            }
            with_stack(2 * self.body.node.depth, || evaluator.eval(&self.body.node, &all))?;

            let (horizon, mut sections) = (evaluator.horizon(), Vec::new());
            for output in &self.outputs {
                let taken = evaluator.frame.rows_set(output.taken, &all)?;
                let taken = evaluator.present(before(&taken, horizon));
                let read = |&(slot, kind)| evaluator.frame.read(slot, &taken)?.export(kind, taken.len());
                let columns = output.columns.iter().map(read).collect::<Result<_>>()?;
                let mask = Vector::of_booleans(mask(&taken, rows.len()))?.to_column(Type::Boolean, 0)?;
                sections.push(Taken { mask, columns });
            }
            let mut failures = evaluator.failures;
            failures.retain(|failure| failure.row <= horizon);
            failures.sort_by_key(|failure| failure.row);
            Ok(Evaluated { sections, failures })
        })
    }

    /// The history of the variables that it reads, if its rows have one.
    fn history(&self, run: &Run) -> Option<Arc<History>> {
        // A kernel that lacks the call keeps no histories.
        let history = (!self.effects.reads.is_empty()).then(|| run.history().ok()).flatten().flatten()?;
        history.0.open::<History>().filter(|history| history.concerns(&self.effects))
    }

    /// As [`Program::run_rows`], where each row sees the variables that `history` has for its serial number.
    fn run_in_history(
        &self,
        rows: &Batch,
        serials: &[i64],
        stops: bool,
        history: &History,
        env: &Env,
        state: &mut State,
    ) -> Result<Evaluated> {
        let vectors = rows.columns().iter().map(Vector::import).collect::<Result<Vec<_>>>()?;
        let columns: Vec<_> = vectors.iter().map(Vector::cells).collect();
        let mut replay = Replay::new(history, env);
        let mut walker = self.walker(env, state);
        let mut results = Results::new(self, false);
        for (row, &serial) in serials.iter().enumerate() {
            replay.go_to(serial as usize, env);
            self.clear_slots(&mut walker);
            self.inputs.iter().zip(&columns).for_each(|(&slot, cells)| walker.stack[slot] = cells.get(row));
            match self.for_one_row(&mut walker) {
                Ok(value) => results.add(self, &walker.stack, &value),
                Err(thrown) if thrown.is_fatal() => return Err(thrown.into_error()),
                Err(thrown) => {
                    results.add_failure(thrown.into_error(), false);
                    if stops {
                        break;
                    }
                }
            }
        }
        (results.len()..rows.len()).for_each(|_| results.skip());
        results.finish(self)
    }

    /// What runs it for one row after another.
    pub(super) fn walker<'a>(&'a self, env: &'a Env, state: &'a mut State) -> Walker<'a> {
        Walker::new(env, state, &self.body)
    }

    /// Readies its walker for the next row's inputs.
    #[inline]
    pub(super) fn clear_slots(&self, walker: &mut Walker) {
        walker.stack.truncate(self.body.slots.len());
        walker.stack.fill(Val::NULL);
    }

    /// Runs it for the row whose inputs are in the walker's slots, and leaves its outputs there.
    #[inline]
    pub(super) fn for_one_row<'a>(&'a self, walker: &mut Walker<'a>) -> Result<Val, Box<Thrown>> {
        match walker.eval(&self.body.node) {
            Ok(value) => Ok(value),
            Err(Exit::Jump(_)) => Ok(Val::NULL),
            Err(Exit::Throw(thrown)) => Err(thrown),
        }
    }

    pub(super) fn depth(&self) -> usize {
        self.body.node.depth
    }

    /// Whether it is an expression, rather than statements or a program over rows.
    pub(super) fn has_value(&self) -> bool {
        self.outputs.is_empty() && self.body.node.ty != Ty::Void
    }

    /// What it keeps from row to row for `component`, in this run of the subjob.
    pub fn state(&self, component: &str, run: &Run) -> Result<Arc<Mutex<State>>> {
        if !self.effects.ordered {
            return Ok(Arc::default());
        }
        run.shared(Lifetime::Subjob, &format!("java.state.{}.{component}", self.number))
    }

    fn with_env<T>(&self, run: Option<&Run>, work: impl FnOnce(&Env) -> Result<T>) -> Result<T> {
        Env::new(run.cloned(), self.zone.clone()).enter(|env| {
            let outcome =
                self.prepare(env).and_then(|()| env.take_turn(self.takes_turns)).and_then(|()| work(env));
            let flushed = env.flush().and_then(|()| env.release_with_rows());
            outcome.and_then(|value| flushed.map(|()| value))
        })
    }

    /// Readies `env` for this program, and initialises the classes that it needs.
    pub(super) fn prepare(&self, env: &Env) -> Result<()> {
        let Effects { reads, writes, irreversible, .. } = &self.effects;
        let shares = *irreversible || reads.iter().chain(writes).any(|name| name != Effects::CLOCK);
        env.monitor.is_needed.update(|is_needed| is_needed || shares);
        if self.classes.is_empty() {
            return Ok(());
        }
        let ready = ready_classes(env.run()?)?;
        let mut ready = ready.lock()?;
        for (class, initialiser) in &self.classes {
            if let Some(body) = initialiser.checked().filter(|_| !ready.contains(class)) {
                Walker::new(env, &mut State::default(), body).run()?;
                env.flush()?;
                // A static field outlives the rows at hand.
                env.in_columns.take();
                ready.insert(class.clone());
            }
        }
        Ok(())
    }
}

pub(super) fn serial_numbers(rows: &Batch) -> Option<&[i64]> {
    rows.serials().map(|serials| serials.numbers::<Int64Type>())
}

impl Evaluator for Program {
    fn evaluate(&self, rows: Batch, stop_at_failure: bool, run: Run) -> Result<Evaluated> {
        if !self.effects.ordered {
            return self.run_rows(&rows, stop_at_failure, Some(&run), &mut State::default());
        }
        let state = self.state(&run.component()?, &run)?;
        self.run_rows(&rows, stop_at_failure, Some(&run), &mut *state.lock()?)
    }
}

impl Scalar for Program {
    fn value(&self, run: Run) -> Result<Value> {
        let value = self.run(Some(&run), &mut State::default(), None)?;
        Ok(match value.as_time() {
            // A date needs the job's zone to become an instant.
            Some(_) => Env::new(None, self.zone.clone()).enter(|_| value.into()),
            None => value.into(),
        })
    }
}
