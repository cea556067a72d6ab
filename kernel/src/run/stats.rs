//! Each component's row counts and time, over the whole run.

use std::{collections::HashMap, sync::Mutex, time::Duration};

use indexmap::IndexMap;
use rowmill_sdk::{Value, protocol::Emitted};
use serde::{Deserialize, Serialize};

use crate::threads::lock;

/// What one component did. `in` and `added` together equal `out`, `rejected` and `dropped` together.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Counts {
    pub runs: u64,
    /// For a source, the records that it read.
    #[serde(rename = "in")]
    pub rows_in: u64,
    /// Rows that it made beyond those that came in, as a join may.
    pub added: u64,
    pub out: u64,
    pub rejected: u64,
    pub dropped: u64,
    /// `dropped`, by reason.
    pub dropped_as: IndexMap<String, u64>,
    /// The rows sent to each port that is read.
    pub ports: IndexMap<String, u64>,
    pub lookup_rows: u64,
    #[serde(rename = "seconds", with = "seconds")]
    pub time: Duration,
    #[serde(skip)]
    pub sample: Sample,
}

/// Some of a component's rejected rows, and the causes of some of its bad ones.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Sample {
    pub rejects: Vec<Vec<Value>>,
    pub causes: Vec<String>,
}

impl Sample {
    const ROWS: usize = 10;

    /// Takes from what a step gave. `reject` is the number of that port.
    pub fn take_from(&mut self, emitted: &Emitted, reject: Option<usize>) {
        let batches = emitted.batches.iter().filter(|(port, _)| Some(*port) == reject);
        let rows = batches.flat_map(|(_, rows)| (0..rows.len()).map(|row| rows.row(row)));
        self.extend(rows, emitted.first_bad.iter().map(ToString::to_string));
    }

    fn extend(&mut self, rejects: impl Iterator<Item = Vec<Value>>, causes: impl Iterator<Item = String>) {
        self.rejects.extend(rejects.take(Self::ROWS - self.rejects.len()));
        self.causes.extend(causes.take(Self::ROWS - self.causes.len()));
    }
}

mod seconds {
    use std::time::Duration;

    use serde::{Deserialize, Deserializer, Serializer, de::Error};

    pub fn serialize<S: Serializer>(time: &Duration, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_f64(time.as_secs_f64())
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Duration, D::Error> {
        Duration::try_from_secs_f64(f64::deserialize(deserializer)?).map_err(D::Error::custom)
    }
}

impl Counts {
    pub fn drop_rows(&mut self, reason: &str, rows: u64) {
        if rows > 0 {
            self.dropped += rows;
            add(&mut self.dropped_as, reason, rows);
        }
    }

    pub fn send(&mut self, port: &str, rows: u64) {
        *(if port == "reject" { &mut self.rejected } else { &mut self.out }) += rows;
        add(&mut self.ports, port, rows);
    }

    /// Makes the counts of one run add up. Rows that the component did not account for are dropped
    /// for `reason`.
    pub fn balance(&mut self, is_source: bool, reason: &str) {
        let accounted = self.out + self.rejected + self.dropped;
        self.rows_in = if is_source { accounted } else { self.rows_in };
        self.added = accounted.saturating_sub(self.rows_in);
        self.drop_rows(reason, self.rows_in.saturating_sub(accounted));
        self.runs = 1;
    }

    pub fn merge(&mut self, other: &Self) {
        self.runs += other.runs;
        self.rows_in += other.rows_in;
        self.added += other.added;
        self.out += other.out;
        self.rejected += other.rejected;
        self.lookup_rows += other.lookup_rows;
        self.time += other.time;
        self.sample.extend(other.sample.rejects.iter().cloned(), other.sample.causes.iter().cloned());
        other.dropped_as.iter().for_each(|(reason, rows)| self.drop_rows(reason, *rows));
        other.ports.iter().for_each(|(port, rows)| add(&mut self.ports, port, *rows));
    }
}

fn add(counts: &mut IndexMap<String, u64>, name: &str, rows: u64) {
    match counts.get_mut(name) {
        Some(count) => *count += rows,
        None => drop(counts.insert(name.into(), rows)),
    }
}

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

/// A job's name and a component's.
type Name = (String, String);

#[derive(Default)]
pub struct Stats {
    components: Mutex<IndexMap<Name, ComponentStats>>,
    /// Kept apart, since a rollback may come before or long after the counts of its rows.
    rolled_back: Mutex<HashMap<Name, u64>>,
}

impl Stats {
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
