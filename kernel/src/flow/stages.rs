//! The tree of steps that rows go through, and how much order each step needs.

use std::sync::Arc;

use rowmill_sdk::{Effects, Result, Variable, bail};

use super::{
    Exchange,
    node::Node,
    spans::{self, Chain},
};

/// One node's place in a pipeline.
pub struct Stage {
    pub node: Arc<Node>,
    /// Which of its inputs this is.
    pub input: usize,
    /// Where each port's rows go.
    pub ports: Vec<Vec<Target>>,
    /// It gets its batches in order.
    pub ordered: bool,
    /// It gets its rows one at a time.
    pub one_row: bool,
    /// It shares variables with other stages, and yet gets whole batches.
    pub in_span: bool,
    /// The chains that run where rows leave it, each after the position of its port.
    pub chains: Vec<(usize, Chain)>,
    /// It shares one turn with the other such stages, which a morsel holds to its end.
    pub serial: bool,
    /// Its rows come one at a time, and are put together again for it.
    pub regathers: bool,
    /// Whether its rows may wait for the end of their input.
    pub may_hold_back: bool,
    parent: Option<usize>,
}

pub enum Target {
    Stage(usize),
    Spool(Arc<Exchange>),
}

/// The stages of a pipeline. The first is the source, and each comes after its parent.
#[derive(Default)]
pub struct Stages(Vec<Stage>);

impl Stages {
    pub fn add(&mut self, node: Arc<Node>, parent: Option<usize>, input: usize) -> usize {
        let ports = node.spec.planned.ports.iter().map(|_| Vec::new()).collect();
        self.0.push(Stage {
            node,
            input,
            ports,
            ordered: false,
            one_row: false,
            in_span: false,
            chains: Vec::new(),
            serial: false,
            regathers: false,
            may_hold_back: true,
            parent,
        });
        self.0.len() - 1
    }

    pub fn connect(&mut self, stage: usize, port: usize, target: Target) {
        if let Some(targets) = self.0[stage].ports.get_mut(port) {
            targets.push(target);
        }
    }

    /// Gives each stage the order that makes its effects what they would be if rows went through the
    /// job one at a time. In a group of a loop's items, the rows have a history from the start.
    pub fn arranged(mut self, has_history: bool) -> Result<Vec<Stage>> {
        let count = self.0.len();
        let none = Effects::default();
        let nodes: Vec<_> = self.0.iter().map(|stage| (stage.node.clone(), stage.is_lookup())).collect();
        // A step's effects are those of its main rows.
        let effects: Vec<_> = nodes
            .iter()
            .map(|(node, is_lookup)| if *is_lookup { &none } else { &node.spec.planned.effects })
            .collect();

        for writer in (0..count).filter(|&stage| !effects[stage].writes.is_empty()) {
            for other in
                (0..count).filter(|&other| other != writer && effects[writer].conflicts_with(effects[other]))
            {
                self.mark_span(writer, other);
            }
        }
        let unobservable = self.unobservable();
        let mut below_irreversible = vec![false; count];
        for id in 0..count {
            let parent = self.0[id].parent;
            below_irreversible[id] =
                effects[id].irreversible || parent.is_some_and(|parent| below_irreversible[parent]);
            let parent_has_one_row = parent.is_some_and(|parent| self.0[parent].one_row);
            let stage = &mut self.0[id];
            stage.one_row |= effects[id].one_row || (below_irreversible[id] && !unobservable[id]);
            // Only in a chain does a step compute a variable from the history of each row.
            stage.one_row |=
                has_history && effects[id].writes.iter().any(|name| !name.starts_with("sequence."));
            stage.serial = stage.one_row || effects[id].prints;
            stage.ordered =
                stage.one_row || effects[id].needs_order() || (parent.is_some() && stage.node.spec.iterates);
            stage.regathers = parent_has_one_row && !stage.one_row && !has_history;
            stage.may_hold_back = !stage.one_row;
        }
        for reader in (0..count).filter(|&stage| !effects[stage].reads.is_empty()) {
            self.keep_ahead_of_ends(reader, effects[reader]);
        }
        if self.0[1..].iter().any(|stage| stage.one_row) && !spans::batch(&mut self.0)? && has_history {
            bail!("its rows must go one at a time");
        }
        Ok(self.0)
    }

    /// For each stage, whether nothing can tell when it and the stages below it get their rows.
    fn unobservable(&self) -> Vec<bool> {
        let mut found: Vec<bool> = self.0.iter().map(|stage| stage.node.spec.planned.unobservable).collect();
        for (id, stage) in self.0.iter().enumerate().rev() {
            found[id] &= !stage.effects().needs_order() && !stage.node.spec.iterates;
            if let Some(parent) = stage.parent {
                found[parent] &= found[id];
            }
        }
        found
    }

    /// A step sets variables such as `NB_LINE` when it ends. If `reader` reads one, no step between the two may
    /// hold rows back until then, since they would see another value.
    fn keep_ahead_of_ends(&mut self, reader: usize, effects: &Effects) {
        let path = Vec::from_iter(std::iter::successors(Some(reader), |&stage| self.0[stage].parent));
        let is_read = |&stage: &usize| {
            let start = Variable::of(self.0[stage].node.spec.name.as_str(), "").effect();
            effects.reads.iter().any(|name| name.starts_with(&start))
        };
        let highest = path.iter().rposition(is_read).unwrap_or(0);
        path[..highest].iter().for_each(|&stage| self.0[stage].may_hold_back = false);
    }

    /// Has rows go one at a time to two stages, starting at the last stage that feeds them both.
    fn mark_span(&mut self, mut one: usize, mut other: usize) {
        loop {
            self.0[one].one_row = true;
            self.0[other].one_row = true;
            if one == other {
                return;
            }
            let later = if one > other { &mut one } else { &mut other };
            *later = self.0[*later].parent.unwrap_or_default();
        }
    }
}

impl Stage {
    pub fn effects(&self) -> &Effects {
        &self.node.spec.planned.effects
    }

    /// Whether the process can meet a value of its rows again once their morsel has ended.
    pub fn may_keep_values(&self) -> bool {
        let (spec, effects) = (&self.node.spec, self.effects());
        let mut targets = self.ports.iter().flatten();
        let is_last_writer = self.node.owner.is_writer() && targets.clone().next().is_none();
        let passes_rows_on = self.parent.is_none() || spec.planned.row_wise || spec.planned.recipe.is_some();
        !(passes_rows_on || is_last_writer)
            || self.is_lookup()
            || spec.iterates
            || effects.ordered
            || effects.opaque
            || effects.writes.iter().any(|name| spans::is_variable(name))
            || targets.any(|target| matches!(target, Target::Spool(_)))
    }

    fn is_lookup(&self) -> bool {
        self.parent.is_some() && self.input >= self.node.spec.main_inputs
    }
}
