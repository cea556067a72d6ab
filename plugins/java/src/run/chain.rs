//! The programs of several steps, run for one row after another with one set of variables.

use std::{ops::Range, sync::Arc};

use rowmill_sdk::{
    Batch, Effects, Result, Run, Type,
    language::{self, Chained, HistoryRef, StepResults},
};

use super::{
    Cells, Env, Key, Program, State, Vector, Walker, Zone,
    history::{History, Replay},
    program::serial_numbers,
    results::Results,
};
use crate::{
    limits::with_stack,
    value::{Val, Variant},
};

pub struct Chain {
    /// In the order in which a row reaches them.
    pub steps: Vec<Step>,
    pub codes: Vec<Code>,
    /// The variables to set ahead of each row, each with its column.
    pub variables: Vec<(Key, usize)>,
    pub keeps_history: bool,
    pub effects: Effects,
    pub zone: Arc<Zone>,
}

pub struct Step {
    /// The positions of the step and of the outlet that it reads, unless it reads the chain's rows.
    pub input: Option<(usize, usize)>,
    pub codes: Range<usize>,
    pub outlets: Vec<Outlet>,
    pub stops_at_bad_row: bool,
}

/// One program of a step.
pub struct Code {
    pub program: Arc<Program>,
    pub component: String,
    /// The slots to fill before it runs.
    pub inputs: Vec<(usize, Source)>,
    pub is_filter: bool,
    pub sets: Option<Key>,
}

pub struct Outlet {
    pub port: usize,
    /// The code and its slot that is not null for a row which comes this way, unless all do.
    pub taken: Option<(usize, usize)>,
    pub columns: Vec<Source>,
    /// The values that make a bad row if they are null.
    pub required: Vec<Source>,
}

/// Where a value of the row at hand is.
#[derive(Clone)]
pub enum Source {
    Column(usize),
    Slot { code: usize, slot: usize, kind: Type },
    Constant(Val),
}

/// What has become of a row at one step.
#[derive(Clone, Copy, PartialEq)]
enum Fate {
    Passed,
    Left,
    Bad,
    Fatal,
}

impl language::Chain for Chain {
    fn run(&self, rows: Batch, history: Option<HistoryRef>, run: Run) -> Result<Chained> {
        let earlier = history.and_then(|history| history.0.open::<History>());
        let states = self.codes.iter().map(|code| code.program.state(&code.component, &run));
        let states = states.collect::<Result<Vec<_>>>()?;
        let mut states = states.iter().map(|state| Ok(state.lock()?)).collect::<Result<Vec<_>>>()?;
        let depth = self.codes.iter().map(|code| code.program.depth()).max().unwrap_or(0);

        Env::new(Some(run), self.zone.clone()).enter(|env| {
            self.codes.iter().try_for_each(|code| code.program.prepare(env))?;
            env.take_turn(self.codes.iter().any(|code| code.program.takes_turns))?;
            let states = states.iter_mut().map(|state| &mut **state);
            let chained = with_stack(depth, || self.run_rows(&rows, earlier.as_deref(), states, env));
            env.flush()?;
            env.release_with_rows()?;
            let mut chained = chained?;
            if let Some(mut history) = env.take_history() {
                history.zone = self.zone.clone();
                history.effects = self.effects.clone();
                if let Some(earlier) = &earlier {
                    history.effects.merge(&earlier.effects);
                    history.before.extend(earlier.before.clone());
                }
                chained.history = Some(HistoryRef::new(history));
            }
            Ok(chained)
        })
    }
}

impl Chain {
    fn run_rows<'a>(
        &'a self,
        rows: &Batch,
        earlier: Option<&History>,
        states: impl Iterator<Item = &'a mut State>,
        env: &'a Env,
    ) -> Result<Chained> {
        let vectors = rows.columns().iter().map(Vector::import).collect::<Result<Vec<_>>>()?;
        let results =
            |code: &Code| Results::new(&code.program, code.sets.is_none() && code.program.has_value());
        let mut pass = Pass {
            chain: self,
            env,
            columns: vectors.iter().map(Vector::cells).collect(),
            walkers: self
                .codes
                .iter()
                .zip(states)
                .map(|(code, state)| code.program.walker(env, state))
                .collect(),
            results: self.codes.iter().map(results).collect(),
            passed: vec![false; self.steps.len()],
            row: 0,
        };
        let mut replay =
            earlier.zip(serial_numbers(rows)).map(|(history, serials)| (Replay::new(history, env), serials));
        if self.keeps_history {
            env.keep_history();
        }

        let mut lengths = vec![0; self.codes.len()];
        let mut has_failed = false;
        while pass.row < rows.len() && !has_failed {
            if self.effects.irreversible { env.keep_up() } else { env.tick(1) }?;
            if let Some((replay, serials)) = &mut replay {
                replay.go_to(serials[pass.row] as usize, env);
            }
            self.variables.iter().for_each(|(key, column)| env.set(key, pass.columns[*column].get(pass.row)));
            lengths.iter_mut().zip(&pass.results).for_each(|(length, results)| *length = results.len());
            has_failed = !pass.carry_row()?;
            env.end_row();
            pass.row += usize::from(!has_failed);
        }

        let failing = has_failed.then(|| {
            let last =
                pass.results.iter_mut().zip(lengths).map(|(results, length)| results.split_off(length));
            self.by_step(last.collect())
        });
        Ok(Chained { rows: pass.row, results: self.by_step(pass.results), failing, history: None })
    }

    fn by_step(&self, results: Vec<Results>) -> Vec<StepResults> {
        let mut finished =
            results.into_iter().zip(&self.codes).map(|(results, code)| results.finish(&code.program));
        self.steps.iter().map(|step| finished.by_ref().take(step.codes.len()).collect()).collect()
    }
}

/// One batch on its way through a chain.
struct Pass<'c, 'a> {
    chain: &'a Chain,
    env: &'a Env,
    columns: Vec<Cells<'c>>,
    /// For each code. Its stack holds the slots of the row at hand.
    walkers: Vec<Walker<'a>>,
    results: Vec<Results>,
    /// For each step, whether the row at hand has passed it.
    passed: Vec<bool>,
    row: usize,
}

impl Pass<'_, '_> {
    /// Gives whether the job goes on after this row.
    fn carry_row(&mut self) -> Result<bool> {
        let steps = &self.chain.steps;
        for (position, step) in steps.iter().enumerate() {
            let is_reached = step
                .input
                .is_none_or(|(from, outlet)| self.passed[from] && self.takes(&steps[from].outlets[outlet]));
            let fate = if is_reached { self.run_step(step)? } else { Fate::Left };
            if fate == Fate::Fatal || (fate == Fate::Bad && step.stops_at_bad_row) {
                return Ok(false);
            }
            self.passed[position] = fate == Fate::Passed;
        }
        Ok(true)
    }

    fn takes(&self, outlet: &Outlet) -> bool {
        outlet.taken.is_none_or(|(code, slot)| !self.walkers[code].stack[slot].is_null())
    }

    fn run_step(&mut self, step: &Step) -> Result<Fate> {
        for code in step.codes.clone() {
            let fate = self.run_code(code)?;
            if fate != Fate::Passed {
                return Ok(fate);
            }
        }
        for outlet in step.outlets.iter().filter(|outlet| !outlet.required.is_empty() && self.takes(outlet)) {
            for source in &outlet.required {
                if self.value(source)?.is_null() {
                    return Ok(Fate::Bad);
                }
            }
        }
        Ok(Fate::Passed)
    }

    fn run_code(&mut self, position: usize) -> Result<Fate> {
        let chain = self.chain;
        let Code { program, inputs, is_filter, sets, .. } = &chain.codes[position];
        program.clear_slots(&mut self.walkers[position]);
        for (slot, source) in inputs {
            self.walkers[position].stack[*slot] = self.value(source)?;
        }
        let walker = &mut self.walkers[position];
        let fate = match program.for_one_row(walker) {
            Ok(value) => {
                self.results[position].add(program, &walker.stack, &value);
                let first = program.outputs.first();
                if let Some(key) = sets {
                    let value = match first.and_then(|output| output.columns.first()) {
                        Some(&(slot, kind)) => as_from_column(&walker.stack[slot], kind)?,
                        None => value,
                    };
                    self.env.set(key, value);
                }
                let is_left = *is_filter && first.is_some_and(|output| walker.stack[output.taken].is_null());
                if is_left { Fate::Left } else { Fate::Passed }
            }
            Err(thrown) => {
                let is_fatal = thrown.is_fatal();
                self.results[position].add_failure(thrown.into_error(), is_fatal);
                if is_fatal { Fate::Fatal } else { Fate::Bad }
            }
        };
        self.env.end_step();
        Ok(fate)
    }

    #[inline]
    fn value(&self, source: &Source) -> Result<Val> {
        match source {
            Source::Column(column) => Ok(self.columns[*column].get(self.row)),
            &Source::Slot { code, slot, kind } => as_from_column(&self.walkers[code].stack[slot], kind),
            Source::Constant(value) if value.as_bytes().is_some() => as_from_column(value, Type::Bytes),
            Source::Constant(value) => Ok(value.clone()),
        }
    }
}

/// `value` as the next step would read it from a column of the type `kind`.
#[inline]
fn as_from_column(value: &Val, kind: Type) -> Result<Val> {
    match value.variant() {
        Variant::Date(_) | Variant::Char(_) | Variant::Bytes(_) | Variant::Object => {
            value.to_value(kind).map(Val::from)
        }
        _ => Ok(value.clone()),
    }
}
