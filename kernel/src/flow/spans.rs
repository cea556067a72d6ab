//! Giving whole batches to stages that share variables, with the same results as single rows would have.
//!
//! Such stages, and those between them, are a span. Its stages that have a recipe are linked into chains, which
//! the language runs row by row ahead of the steps. A stage that is not in a writer's chain reads the values
//! from that chain's history. If some stage can do neither, the rows go one at a time after all.

use rowmill_sdk::{
    Effects, Result,
    language::{ChainRef, ChainSource, ChainedStep, Recipe},
};

use super::stages::{Stage, Target};

/// The linked code of some stages, which runs where rows leave a port for them.
pub struct Chain {
    pub linked: ChainRef,
    /// Its stages, in the order in which a row reaches them.
    pub members: Vec<usize>,
    /// Whether a stage outside it reads its variables. It then gives the rows new serial numbers.
    pub keeps_history: bool,
}

/// A stage and one of its ports.
pub type PortOf = (usize, usize);

/// A stage of a span.
struct Place {
    stage: usize,
    /// The port that it reads.
    input: PortOf,
    /// Where its chain starts, if it is in one.
    chain: Option<PortOf>,
}

/// Has the stages that are marked `one_row` take batches, if all of them can. Gives whether they do.
pub fn batch(stages: &mut [Stage]) -> Result<bool> {
    let mut places = Vec::new();
    find_places(stages, 0, None, &mut places);
    let Some(with_history) = (Spans { stages, places: &places }).chains_with_history() else {
        return Ok(false);
    };

    let mut chains = Vec::new();
    for start in places.iter().filter_map(|place| place.chain) {
        if chains.iter().all(|(known, _)| *known != start) {
            let members: Vec<_> = places.iter().filter(|place| place.chain == Some(start)).collect();
            let Some(chain) = link(stages, &members, with_history.contains(&start))? else {
                return Ok(false);
            };
            chains.push((start, chain));
        }
    }
    for ((stage, port), chain) in chains {
        stages[stage].chains.push((port, chain));
    }
    for place in places {
        stages[place.stage].one_row = false;
        stages[place.stage].in_span = true;
    }
    Ok(true)
}

/// Lists the marked stages below `stage` in the order in which a row reaches them. `chain` is that of `stage`.
fn find_places(stages: &[Stage], stage: usize, chain: Option<PortOf>, places: &mut Vec<Place>) {
    for (port, targets) in stages[stage].ports.iter().enumerate() {
        let has_outlet = |recipe: &Recipe| recipe.outlets.iter().any(|outlet| outlet.port == port);
        let chain =
            chain.filter(|_| recipe_of(&stages[stage]).is_some_and(has_outlet)).unwrap_or((stage, port));
        for target in targets {
            let &Target::Stage(next) = target else { continue };
            let chain = (stages[next].one_row && recipe_of(&stages[next]).is_some()).then_some(chain);
            if stages[next].one_row {
                places.push(Place { stage: next, input: (stage, port), chain });
            }
            find_places(stages, next, chain, places);
        }
    }
}

/// A chain can't foresee the row at which a step has had too many bad ones.
fn recipe_of(stage: &Stage) -> Option<&Recipe> {
    let spec = &stage.node.spec;
    spec.planned.recipe.as_ref().filter(|_| spec.rejects.max_rejects.is_none())
}

fn link(stages: &[Stage], members: &[&Place], keeps_history: bool) -> Result<Option<Chain>> {
    let step = |place: &&Place| {
        let (from, port) = place.input;
        ChainedStep {
            name: stages[place.stage].node.spec.name.clone(),
            recipe: recipe_of(&stages[place.stage]).cloned().unwrap_or_default(),
            input: members.iter().position(|member| member.stage == from).map(|step| (step, port)),
        }
    };
    let mut effects = Effects::default();
    members.iter().for_each(|place| effects.merge(stages[place.stage].effects()));
    let source =
        ChainSource { steps: members.iter().map(step).collect(), variables: Vec::new(), keeps_history };
    let linked = stages[members[0].stage].node.owner.link(source, &effects)?;
    let members = members.iter().map(|place| place.stage).collect();
    Ok(linked.map(|linked| Chain { linked, members, keeps_history }))
}

struct Spans<'a> {
    stages: &'a [Stage],
    places: &'a [Place],
}

impl Spans<'_> {
    fn effects(&self, place: &Place) -> &Effects {
        self.stages[place.stage].effects()
    }

    /// Where the chains start whose variables a later stage may read, or rewind by failing. Gives nothing if rows must go singly.
    fn chains_with_history(&self) -> Option<Vec<PortOf>> {
        if self.is_lone_iterator() {
            return Some(Vec::new());
        }
        if self.places.iter().any(|place| self.effects(place).irreversible) {
            return self.is_one_silent_chain().then(Vec::new);
        }
        let mut starts = Vec::new();
        for (position, earlier) in self.places.iter().enumerate() {
            if !self.takes_batches(earlier) {
                return None;
            }
            for later in &self.places[position + 1..] {
                let (first, second) = (self.effects(earlier), self.effects(later));
                // A step prints its own rows, which no chain can do for it.
                if (first.prints && prints(second)) || (second.prints && prints(first)) {
                    return None;
                }
                if earlier.chain.is_some() && earlier.chain == later.chain {
                    continue;
                }
                if self.upwards(earlier).last()?.input != self.upwards(later).last()?.input {
                    // The two are in spans of their own, which get their rows one after the other anyway.
                    if first.conflicts_with(second) {
                        return None;
                    }
                    continue;
                }
                // If the later stage fails, the earlier one has had the rest of the batch, which must not show.
                let is_below = self.upwards(later).any(|above| above.stage == earlier.stage);
                let can_be_rewound =
                    earlier.chain.is_some() && first.writes.iter().all(|name| is_variable(name));
                if !is_below || first.prints || first.opaque || !(first.writes.is_empty() || can_be_rewound) {
                    return None;
                }
                if first.conflicts_with(second) && !only_reads_variables_of(second, first) {
                    return None;
                }
                starts.extend(earlier.chain.filter(|_| !first.writes.is_empty()));
            }
        }
        Some(starts)
    }

    /// Work that can't be undone must not run ahead of a later step. Within one chain it doesn't, unless that step
    /// prints its own rows.
    fn is_one_silent_chain(&self) -> bool {
        let chain = self.places[0].chain;
        let fits = |place: &Place| place.chain == chain && !self.effects(place).prints;
        chain.is_some() && self.places.iter().all(|place| fits(place) && self.takes_batches(place))
    }

    /// An iterator runs its loop for one row after another by itself.
    fn is_lone_iterator(&self) -> bool {
        let [only] = self.places else { return false };
        let Stage { node, ports, .. } = &self.stages[only.stage];
        node.spec.iterates && node.spec.planned.row_wise && ports.iter().all(Vec::is_empty)
    }

    fn takes_batches(&self, place: &Place) -> bool {
        let effects = self.effects(place);
        let is_plain = self.stages[place.stage].node.spec.planned.row_wise && !effects.one_row;
        !self.stages[0].effects().irreversible && (place.chain.is_some() || is_plain)
    }

    /// `place`, and then each stage of its span that its rows have come through.
    fn upwards<'p>(&'p self, place: &'p Place) -> impl Iterator<Item = &'p Place> {
        std::iter::successors(Some(place), |place| {
            self.places.iter().find(|above| above.stage == place.input.0)
        })
    }
}

/// Whether an effect's name is that of something which a history records.
pub fn is_variable(name: &str) -> bool {
    ["global.", "context.", "static."].iter().any(|kind| name.starts_with(kind))
}

fn prints(effects: &Effects) -> bool {
    effects.prints || effects.may_write(Effects::STANDARD_OUTPUT)
}

/// Whether a history of what `writer` does tells `reader` all that the two share.
pub fn only_reads_variables_of(reader: &Effects, writer: &Effects) -> bool {
    let changes_writer = reader.writes.iter().any(|name| writer.may_read(name) || writer.may_write(name));
    let mut read = writer.writes.iter().filter(|name| reader.may_read(name));
    let both_print = prints(reader) && prints(writer);
    !changes_writer && !both_print && !writer.opaque && read.all(|name| is_variable(name))
}
