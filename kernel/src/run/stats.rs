//! Each component's row counts and time, over the whole run.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, Weak},
};

use indexmap::IndexMap;
use serde::Serialize;

use super::Frame;
use crate::{
    flow::{Counts, Node},
    threads::lock,
};

#[derive(Clone, Serialize)]
pub struct ComponentStats {
    pub job: String,
    pub name: String,
    #[serde(rename = "type")]
    pub kind: String,
    /// Whether rows go in or out of it at all.
    #[serde(skip)]
    pub has_rows: bool,
    #[serde(flatten)]
    pub counts: Counts,
}

impl ComponentStats {
    pub(super) fn new(frame: &Frame, id: usize, has_rows: bool, counts: Counts) -> Self {
        let component = frame.job.component(id);
        let kind = component.kind.as_ref().map(|kind| kind.name.clone()).unwrap_or_default();
        Self { job: frame.run.info.name.clone(), name: component.name.clone(), kind, has_rows, counts }
    }
}

/// A job's name and a component's.
type Name = (String, String);

#[derive(Default)]
pub struct Stats {
    components: Mutex<IndexMap<Name, ComponentStats>>,
    /// Kept apart, since a rollback may come before or long after the counts of its rows.
    rolled_back: Mutex<HashMap<Name, u64>>,
    /// The steps of the outermost job whose rows may be moving, if the run is followed.
    moving: Mutex<Vec<Weak<Node>>>,
}

impl Stats {
    pub fn follow(&self, node: &Arc<Node>) {
        let mut moving = lock(&self.moving);
        moving.retain(|node| node.strong_count() > 0);
        moving.push(Arc::downgrade(node));
    }

    /// The rows that each component of the outermost job has sent to each of its ports so far.
    pub fn sent_so_far(&self, job: &str) -> IndexMap<String, IndexMap<String, u64>> {
        let ended = self.all().into_iter().filter(|stats| stats.job == job);
        let mut all: IndexMap<_, _> = ended.map(|stats| (stats.name, stats.counts)).collect();
        let moving: Vec<_> = lock(&self.moving).iter().filter_map(Weak::upgrade).collect();
        for node in moving {
            all.entry(node.spec.name.clone()).or_default().merge(&node.counts());
        }
        all.into_iter().map(|(name, counts)| (name, counts.ports)).collect()
    }

    pub fn record(&self, stats: ComponentStats) {
        let mut all = lock(&self.components);
        let known = all.entry((stats.job.clone(), stats.name.clone()));
        known.and_modify(|known| known.counts.merge(&stats.counts)).or_insert(stats);
    }

    /// Counts delivered rows as dropped after all.
    pub fn roll_back(&self, job: &str, component: &str, rows: u64) {
        *lock(&self.rolled_back).entry((job.into(), component.into())).or_default() += rows;
    }

    /// In the order that they first ended.
    pub fn all(&self) -> Vec<ComponentStats> {
        let mut all = lock(&self.components).clone();
        for (name, &rows) in lock(&self.rolled_back).iter() {
            let Some(ComponentStats { counts, .. }) = all.get_mut(name) else { continue };
            let rows = rows.min(counts.out);
            counts.out -= rows;
            counts.drop_rows("rolled back", rows);
        }
        all.into_values().collect()
    }
}
