//! Moving the rows of one subjob.
//!
//! A component takes its inputs one after another, lookups first. So at any time rows flow along a
//! tree, a [`Pipeline`], from one source. Rows for an input whose time has not come wait in a spool,
//! which is why no shape of job can deadlock. This module decides which pipeline runs next.

mod exchange;
mod morsel;
mod node;
mod pipeline;
mod stages;
mod turnstile;
mod wanted;

use std::sync::Arc;

pub use exchange::Exchange;
pub use node::Node;
use pipeline::{Feed, Pipeline};
use rowmill_sdk::protocol::SplitsRef;
use stages::{Stages, Target};

use crate::{
    plan::Blueprint,
    problem::Problem,
    run::{Attempt, Frame},
};

/// Where rows enter and leave a flow from outside.
#[derive(Default)]
pub struct Rewiring {
    /// Rows that stand in for those of a source, which then doesn't run.
    pub given: Vec<PortRows>,
    /// Where the rows of some ports are kept too.
    pub taps: Vec<PortRows>,
}

#[derive(Clone)]
pub struct PortRows {
    pub component: usize,
    pub port: String,
    pub rows: Arc<Exchange>,
}

impl PortRows {
    pub fn new(frame: &Frame, component: usize, port: &str) -> Self {
        Self { component, port: port.into(), rows: Arc::new(Exchange::new(frame.memory(), 1)) }
    }
}

/// A port that is read: the positions of its node and of itself, then those of the reader and its input.
#[derive(Clone, Copy)]
pub struct Link {
    pub from: usize,
    pub port: usize,
    pub to: usize,
    pub input: usize,
}

/// Runs planned components, each of which comes after all that it reads.
pub fn run(attempt: &Arc<Attempt>, plans: &[Arc<Blueprint>], rewiring: &Rewiring) -> Result<(), Problem> {
    let links = links(attempt, plans);
    let mut flow = Flow::new(attempt, nodes(attempt, plans, &links, &rewiring.taps), &links, rewiring);
    let outcome = flow.run();
    for (node, _) in
        flow.nodes.iter().zip(&flow.states).filter(|(_, state)| !matches!(state, State::Given(_)))
    {
        node.conclude(outcome.is_ok());
    }
    outcome
}

/// Moves rows through nodes that a delegate has chosen, and leaves them to be concluded with their subjob.
pub fn join(attempt: &Arc<Attempt>, nodes: Vec<Arc<Node>>, links: &[Link]) -> Result<(), Problem> {
    Flow::new(attempt, nodes, links, &Rewiring::default()).run()
}

/// The job's own links among `plans`, by reader. A reloaded lookup comes from outside them.
pub fn links(attempt: &Attempt, plans: &[Arc<Blueprint>]) -> Vec<Link> {
    let mut links = Vec::new();
    for (to, plan) in plans.iter().enumerate() {
        links.extend(attempt.frame.job.graph.inputs[plan.id].iter().enumerate().filter_map(
            |(input, link)| {
                let from = plans[..to].iter().rposition(|plan| plan.id == link.from)?;
                Some(Link { from, port: plans[from].port(&link.port)?, to, input })
            },
        ));
    }
    links
}

pub fn nodes(
    attempt: &Arc<Attempt>,
    plans: &[Arc<Blueprint>],
    links: &[Link],
    taps: &[PortRows],
) -> Vec<Arc<Node>> {
    let is_watched = |id: usize, port: &str| {
        attempt.frame.run.session.keeps_account
            || taps.iter().any(|tap| tap.component == id && tap.port == port)
    };
    let bulk = plans.iter().any(|plan| plan.planned.effects.bulk);
    let each = plans.iter().zip(wanted::columns(plans, links, is_watched));
    each.map(|(plan, wanted)| Arc::new(Node::new(attempt, plan.clone(), wanted, bulk))).collect()
}

struct Flow<'a> {
    attempt: &'a Arc<Attempt>,
    nodes: Vec<Arc<Node>>,
    states: Vec<State>,
    edges: Vec<Edge>,
    /// For each node, the edges that it has yet to take, the current one last.
    pending: Vec<Vec<usize>>,
    /// For each node, the edges that leave it.
    leaving: Vec<Vec<usize>>,
    taps: &'a [PortRows],
    next_morsel: u64,
}

enum State {
    /// It has inputs to take or, as a source, has not been opened.
    Waiting,
    /// It has rows to give.
    Giving(SplitsRef),
    Given(Option<PortRows>),
    Done,
}

struct Edge {
    from: usize,
    port: usize,
    to: usize,
    input: usize,
    is_lookup: bool,
    spool: Arc<Exchange>,
}

/// What can feed a pipeline.
#[derive(Clone, Copy)]
enum Next {
    Node(usize),
    Spool(usize),
}

impl<'a> Flow<'a> {
    fn new(attempt: &'a Arc<Attempt>, nodes: Vec<Arc<Node>>, links: &[Link], rewiring: &'a Rewiring) -> Self {
        let (mut edges, mut pending) = (Vec::new(), vec![Vec::new(); nodes.len()]);
        let mut leaving = pending.clone();
        for &Link { from, port, to, input } in links {
            pending[to].push(edges.len());
            leaving[from].push(edges.len());
            let spool = Arc::new(Exchange::new(attempt.frame.memory(), 1));
            edges.push(Edge { from, port, to, input, is_lookup: input >= nodes[to].main_inputs(), spool });
        }
        for own in &mut pending {
            own.sort_by_key(|&edge| std::cmp::Reverse((!edges[edge].is_lookup, edge)));
        }
        let state =
            |node: &Arc<Node>| match rewiring.given.iter().find(|given| given.component == node.plan.id) {
                Some(given) => State::Given(Some(given.clone())),
                None => State::Waiting,
            };
        let states = nodes.iter().map(state).collect();
        Self { attempt, nodes, states, edges, pending, leaving, taps: &rewiring.taps, next_morsel: 0 }
    }

    fn run(&mut self) -> Result<(), Problem> {
        while let Some(next) = self.choose() {
            match next {
                Next::Node(node) => self.empty_node(node)?,
                Next::Spool(edge) => {
                    let Edge { from, port, ref spool, .. } = self.edges[edge];
                    self.pump(from, &[edge], Feed::Spool(port, spool.clone()))?
                }
            }
            self.settle()?;
        }
        Ok(())
    }

    fn empty_node(&mut self, node: usize) -> Result<(), Problem> {
        if let State::Waiting = self.states[node] {
            self.finish(node)?;
        }
        let leaving = self.leaving[node].clone();
        match &mut self.states[node] {
            State::Giving(splits) => {
                let splits = splits.clone();
                self.pump(node, &leaving, Feed::Splits(splits.clone()))?;
                splits.close().map_err(|error| self.nodes[node].failure(error))?;
                self.end(node)
            }
            State::Given(rows) => match rows.take() {
                Some(PortRows { port, rows, .. }) => {
                    // A retry needs them again.
                    let port = self.nodes[node].plan.port(&port).unwrap_or_default();
                    self.pump(node, &leaving, Feed::Spool(port, Arc::new(rows.copy())))
                }
                None => Ok(()),
            },
            _ => Ok(()),
        }
    }

    /// Tells a node that it has had all its input.
    fn finish(&mut self, node: usize) -> Result<(), Problem> {
        match self.nodes[node].timed(|step| step.finish())? {
            Some(splits) => self.states[node] = State::Giving(splits),
            None => self.end(node)?,
        }
        Ok(())
    }

    fn end(&mut self, node: usize) -> Result<(), Problem> {
        self.states[node] = State::Done;
        self.nodes[node].end()
    }

    /// Ends each input that has nothing more to bring, and finishes each node that has none left.
    fn settle(&mut self) -> Result<(), Problem> {
        for node in 0..self.nodes.len() {
            while let Some(&edge) = self.pending[node].last() {
                let Edge { from, input, spool, .. } = &self.edges[edge];
                if !matches!(self.states[*from], State::Done | State::Given(None)) || !spool.is_empty() {
                    break;
                }
                self.nodes[node].timed(|step| step.end_input(*input))?;
                self.pending[node].pop();
                if self.pending[node].is_empty() {
                    self.finish(node)?;
                }
            }
        }
        Ok(())
    }

    fn is_current(&self, edge: usize) -> bool {
        self.pending[self.edges[edge].to].last() == Some(&edge)
    }

    /// Of what could run, prefers what the end of the subjob is waiting for, and then what fills no
    /// spool.
    fn choose(&self) -> Option<Next> {
        let count = self.nodes.len();
        let (mut is_awaited, mut fills_spool) = (vec![false; count], vec![false; count]);
        for node in (0..count).rev() {
            let leaving =
                || self.leaving[node].iter().map(|&edge| (self.is_current(edge), &self.edges[edge]));
            is_awaited[node] = self.leaving[node].is_empty()
                || leaving().any(|(is_current, edge)| is_current && is_awaited[edge.to]);
            fills_spool[node] =
                leaving().any(|(is_current, edge)| !is_current || (!edge.is_lookup && fills_spool[edge.to]));
        }
        let ready = (0..count).filter_map(|node| match (self.pending[node].last(), &self.states[node]) {
            (Some(&edge), _) => (!self.edges[edge].spool.is_empty()).then_some((node, Next::Spool(edge))),
            (None, State::Done | State::Given(None)) => None,
            (None, _) => Some((node, Next::Node(node))),
        });
        ready.min_by_key(|&(node, _)| (!is_awaited[node], fills_spool[node])).map(|(_, next)| next)
    }

    /// Sends all of `feed` along `edges`, which leave `node`, and on from there.
    fn pump(&mut self, node: usize, edges: &[usize], feed: Feed) -> Result<(), Problem> {
        let mut stages = Stages::default();
        let root = stages.add(self.nodes[node].clone(), None, 0);
        let replayed = match (&feed, edges) {
            (Feed::Spool(_, spool), &[edge]) if Arc::ptr_eq(spool, &self.edges[edge].spool) => Some(edge),
            _ => None,
        };
        self.branch(&mut stages, root, edges, replayed)?;
        if replayed.is_none() {
            self.tap(&mut stages, root, node);
        }
        let pipeline = Pipeline::new(self.attempt.clone(), stages.arranged(), feed, self.next_morsel);
        self.next_morsel = pipeline.run()?;
        Ok(())
    }

    fn tap(&self, stages: &mut Stages, stage: usize, node: usize) {
        let plan = &self.nodes[node].plan;
        for tap in self.taps.iter().filter(|tap| tap.component == plan.id) {
            if let Some(port) = plan.port(&tap.port) {
                stages.connect(stage, port, Target::Spool(tap.rows.clone()));
            }
        }
    }

    /// Grows the tree below `stage`, starting each step that rows are about to reach.
    fn branch(
        &self,
        stages: &mut Stages,
        stage: usize,
        edges: &[usize],
        replayed: Option<usize>,
    ) -> Result<(), Problem> {
        for &id in edges {
            let edge = &self.edges[id];
            if replayed != Some(id) && !(self.is_current(id) && edge.spool.is_empty()) {
                stages.connect(stage, edge.port, Target::Spool(edge.spool.clone()));
                continue;
            }
            self.nodes[edge.to].timed(|_| Ok(()))?;
            let next = stages.add(self.nodes[edge.to].clone(), Some(stage), edge.input);
            stages.connect(stage, edge.port, Target::Stage(next));
            if !edge.is_lookup {
                self.branch(stages, next, &self.leaving[edge.to], None)?;
                self.tap(stages, next, edge.to);
            }
        }
        Ok(())
    }
}
