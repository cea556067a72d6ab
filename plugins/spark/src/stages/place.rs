//! Deciding where each step runs.

use std::collections::{HashMap, HashSet};

use rowmill_sdk::{prelude::*, spread::Spread};
use rowmill_sdk_host::workbench::{Engine, PlannedStep, PlannedSteps, Upstream};

use super::{Channel, Place, Route, Stage, Stages, Start, Unit, feeds_of};
use crate::options::Options;

/// Spark takes longer to start a task than the driver takes to read this much.
const SMALL_INPUT: u64 = 1 << 20;

struct Placing<'a> {
    steps: &'a PlannedSteps,
    engine: &'a Engine,
    options: &'a Options,
    placed: Stages,
    /// For each step on the cluster, the bytes of the sources above it.
    weights: HashMap<&'a str, u64>,
    /// The steps whose rows all end in lookups.
    for_lookups: HashSet<&'a str>,
}

/// A stage, or else why the step stays on the driver.
type Placed = Result<usize, Option<String>>;

pub fn place(steps: &PlannedSteps, engine: &Engine, options: &Options) -> Stages {
    let (mut kept, mut weights) = (HashMap::<&str, String>::new(), HashMap::new());
    if let Some(conflict) = conflict(steps) {
        let sources = steps.iter().filter(|(_, step)| step.main_inputs == 0);
        kept.extend(sources.map(|(name, _)| (name.as_str(), conflict.clone())));
    }
    loop {
        let placed = place_all(steps, engine, options, &kept, &mut weights);
        // The driver reads a file faster than Spark could bring it the rows.
        let only_reads = |name: &&String| {
            let place = placed.places[*name];
            matches!(place, Place::Stage(stage) if steps[*name].main_inputs == 0 && placed.stages[stage].steps.len() == 1)
                && placed
                    .channels(|channel| channel.from == place)
                    .all(|(_, channel)| channel.to == Place::Driver)
        };
        let Some(source) = steps.keys().find(only_reads) else { return placed };
        kept.insert(source, "all its rows are needed here".into());
    }
}

/// `kept` has the steps that stay on the driver for the sake of others, with the reasons. Such a source
/// keeps its weight, so that a large lookup is not broadcast after all.
fn place_all<'a>(
    steps: &'a PlannedSteps,
    engine: &'a Engine,
    options: &'a Options,
    kept: &HashMap<&str, String>,
    weights: &mut HashMap<&'a str, u64>,
) -> Stages {
    let (placed, for_lookups) = (Stages::default(), for_lookups(steps));
    let mut placing = Placing { steps, engine, options, placed, weights: weights.clone(), for_lookups };
    for (name, step) in steps {
        let obstacle = obstacle(step).or_else(|| kept.get(name.as_str()).cloned());
        let place = match obstacle.map_or_else(|| placing.place(name, step), |reason| Err(Some(reason))) {
            Ok(stage) => placing.join(name, step, stage),
            Err(reason) => {
                placing.placed.reasons.extend(reason.map(|reason| (name.clone(), reason)));
                step.inputs.iter().flatten().for_each(|feed| placing.bring_to_driver(feed));
                Place::Driver
            }
        };
        placing.placed.places.insert(name.clone(), place);
    }
    *weights = placing.weights;
    placing.placed
}

/// Why a step can't be spread out, wherever its rows come from.
fn obstacle(step: &PlannedStep) -> Option<String> {
    let effects = &step.effects;
    let reason = match &step.spread {
        _ if step.iterates => "it runs other subjobs for each item",
        _ if effects.prints => "it prints",
        _ if effects.irreversible => "what it does for a row can't be undone",
        _ if effects.needs_order() => "it carries state from row to row",
        _ if effects.local => "it reads an object, a file or a setting that only the driver has",
        Some(Spread::Not(reason)) => reason,
        Some(Spread::Shares(_) | Spread::Parts) => return None,
        Some(_) if step.reach != Reach::Nothing => "it reaches outside the process",
        Some(_) => return None,
        None => "its type can't be divided",
    };
    Some(reason.into())
}

/// Where one step writes what another uses, rows go through both one at a time.
fn conflict(steps: &PlannedSteps) -> Option<String> {
    steps.iter().filter(|(_, writer)| !writer.effects.writes.is_empty()).find_map(|(name, writer)| {
        let is_disturbed = |(other, step): &(&String, &PlannedStep)| {
            *other != name && writer.effects.conflicts_with(&step.effects)
        };
        let (other, _) = steps.iter().find(is_disturbed)?;
        Some(format!("`{name}` writes what `{other}` uses, so rows go through them one at a time"))
    })
}

fn for_lookups(steps: &PlannedSteps) -> HashSet<&str> {
    let (mut read, mut ends_elsewhere) = (HashSet::new(), HashSet::new());
    for (name, step) in steps.iter().rev() {
        if !read.contains(name.as_str()) || ends_elsewhere.contains(name.as_str()) {
            ends_elsewhere.extend(main_feeds(step).map(|feed| feed.from.as_str()));
        }
        read.extend(step.inputs.iter().flatten().map(|feed| feed.from.as_str()));
    }
    &read - &ends_elsewhere
}

fn main_feeds(step: &PlannedStep) -> impl Iterator<Item = &Upstream> {
    step.inputs[..step.main_inputs].iter().flatten()
}

/// Each with the position of its input.
fn lookups(step: &PlannedStep) -> impl Iterator<Item = (usize, &Upstream)> {
    step.inputs
        .iter()
        .enumerate()
        .skip(step.main_inputs)
        .filter_map(|(input, feed)| Some((input, feed.as_ref()?)))
}

impl<'a> Placing<'a> {
    fn place(&mut self, name: &'a str, step: &PlannedStep) -> Placed {
        let mains: Vec<&Upstream> = main_feeds(step).collect();
        let Some(&main) = mains.first() else { return self.source(name, step) };
        if mains.iter().any(|feed| self.placed.places[&feed.from] == Place::Driver) {
            return Err(None);
        }
        let large: Vec<_> =
            lookups(step).filter(|(_, feed)| self.weight(feed) > self.options.broadcast).collect();
        let (start, routes) = match (&step.spread, &large[..]) {
            (Some(Spread::Groups(_)), []) => (Start::Keys, vec![(0, main, Route::Hash { lookup: None })]),
            (Some(Spread::Sorted(_)), []) => (Start::Ranges, vec![(0, main, Route::Range)]),
            (Some(Spread::Joined(keys)), &[(input, lookup)]) if keys.iter().any(|own| own.input == input) => {
                let route = Route::Hash { lookup: Some(input) };
                (Start::Keys, vec![(0, main, route), (input, lookup, route)])
            }
            (_, [_]) => {
                return Err(Some("its lookup is too large to broadcast, and can't be divided by key".into()));
            }
            (_, [_, _, ..]) => return Err(Some("it has two lookups that are too large to broadcast".into())),
            (_, []) => {
                let stage = self.in_order(main);
                if mains.len() == 1 && !lookups(step).any(|(_, lookup)| self.waits_for(lookup, stage)) {
                    return Ok(stage);
                }
                let together = |(nth, feed)| (nth, feed, Route::Together { nth, inputs: mains.len() });
                (Start::Handover, mains.iter().copied().enumerate().map(together).collect())
            }
        };
        let senders: Vec<_> = routes.iter().map(|(_, feed, _)| Place::Stage(self.in_order(feed))).collect();
        let stage = self.new_stage(start);
        for ((input, feed, route), from) in routes.into_iter().zip(senders) {
            self.connect(feed, from, Place::Stage(stage), route, Some((name.into(), input)));
        }
        Ok(stage)
    }

    fn source(&mut self, name: &'a str, step: &PlannedStep) -> Placed {
        let Some(Spread::Shares(divider)) = &step.spread else {
            return Err(Some("it has no input to divide".into()));
        };
        let Options { split_size, broadcast, explain, .. } = *self.options;
        let size = match self.engine.run_of(name.into()).and_then(|run| divider.size(run)) {
            Ok(None) => return Err(Some("it reads a stream".into())),
            Ok(Some(size)) if size <= broadcast && self.for_lookups.contains(name) => {
                return Err(Some("it is a small lookup".into()));
            }
            Ok(Some(size)) if size <= SMALL_INPUT.min(split_size) => {
                return Err(Some("its input is small".into()));
            }
            Ok(size) => size,
            // An earlier subjob may make the input. In a run, the reader has its usual way to fail.
            Err(_) if explain => None,
            Err(_) => return Err(None),
        };
        self.weights.insert(name, size.unwrap_or(u64::MAX));
        self.placed.input_bytes += size.unwrap_or(0);
        Ok(self.new_stage(Start::Source(size)))
    }

    /// Makes `step` the last of `stage`, and broadcasts the lookups that are not shuffled.
    fn join(&mut self, name: &'a str, step: &PlannedStep, stage: usize) -> Place {
        let place = Place::Stage(stage);
        for (input, feed) in lookups(step) {
            let reader = Some((name.to_owned(), input));
            if self.placed.channels(|channel| channel.reader == reader).next().is_none() {
                self.bring_to_driver(feed);
                self.connect(feed, Place::Driver, place, Route::Broadcast, reader);
            }
        }
        let above = step.inputs.iter().flatten().map(|feed| self.weight(feed)).fold(0, u64::saturating_add);
        self.weights.entry(name).or_insert(above);
        self.placed.stages[stage].steps.push(name.into());
        place
    }

    fn weight(&self, feed: &Upstream) -> u64 {
        self.weights.get(feed.from.as_str()).copied().unwrap_or(0)
    }

    fn waits_for(&self, feed: &Upstream, stage: usize) -> bool {
        let mut needed = Vec::new();
        self.placed.visit(self.placed.unit_of(&feed.from), &feeds_of(self.steps), &mut needed);
        needed.contains(&Unit::Stage(stage))
    }

    /// The stage of the step that sends `feed`, and whether its rows are out of order there.
    fn sender(&self, feed: &Upstream) -> Option<(usize, bool)> {
        let Place::Stage(stage) = self.placed.places[&feed.from] else { return None };
        Some((stage, self.placed.stages[stage].start == Start::Keys))
    }

    /// The stage that has the rows of a port on the cluster in order.
    fn in_order(&mut self, feed: &Upstream) -> usize {
        let (sender, is_shuffled) = self.sender(feed).unwrap_or_default();
        if !is_shuffled {
            return sender;
        }
        let start = Start::Order(feed.from.clone());
        let known = self.placed.stages.iter().position(|stage| stage.start == start);
        let stage = known.unwrap_or_else(|| self.new_stage(start));
        self.connect(feed, Place::Stage(sender), Place::Stage(stage), Route::Serial, None);
        stage
    }

    fn bring_to_driver(&mut self, feed: &Upstream) {
        if let Some((sender, is_shuffled)) = self.sender(feed) {
            let route = if is_shuffled { Route::Serial } else { Route::Together { nth: 0, inputs: 1 } };
            self.connect(feed, Place::Stage(sender), Place::Driver, route, None);
        }
    }

    fn new_stage(&mut self, start: Start) -> usize {
        self.placed.stages.push(Stage { start, steps: Vec::new() });
        self.placed.stages.len() - 1
    }

    fn connect(
        &mut self,
        feed: &Upstream,
        from: Place,
        to: Place,
        route: Route,
        reader: Option<(String, usize)>,
    ) {
        let is_same = |other: &Channel| other.feed == *feed && other.to == to && other.reader == reader;
        if !self.placed.channels.iter().any(is_same) {
            let columns = self.steps[&feed.from].ports[&feed.port].clone();
            self.placed.channels.push(Channel { feed: feed.clone(), columns, from, to, route, reader });
        }
    }
}
