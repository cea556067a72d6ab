//! What a step reads and writes besides its rows, which decides how it may be run.

use serde::{Deserialize, Serialize};

/// The effects of a step or a program. With none, it runs on many batches at once.
///
/// Names are those of [`Variable::effect`](crate::Variable::effect), or any that packs agree on,
/// such as `sequence.orders`. One that ends in `*` stands for all that start that way.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Effects {
    /// The names that the step reads for each row.
    pub reads: Vec<String>,
    /// The names that the step writes for each row. Such a step gets its batches in order. If another step
    /// reads or writes one of these names, rows go through the two steps one at a time.
    pub writes: Vec<String>,
    /// The step keeps private state from row to row, so it gets its batches in order.
    pub ordered: bool,
    /// The step prints whole batches, so it takes turns with the other steps that print.
    pub prints: bool,
    /// The step must get its rows one at a time.
    pub one_row: bool,
    /// The step's work on a row can't be undone. So it gets each row only after the previous row has gone
    /// through all the later steps of the subjob, but for those that are [unobservable](crate::Plan::unobservable).
    pub irreversible: bool,
    /// Each batch costs the step a trip to a server, so the sources of its subjob cut larger splits.
    pub bulk: bool,
    /// The step reads something that differs between machines, such as the environment.
    pub local: bool,
    /// The step changes something that can't be recorded or put back as a variable's value can, such as a list
    /// that other rows see.
    pub opaque: bool,
    /// The step calls code that its pack can't see into, such as a JAR's. That code may do anything.
    pub foreign: bool,
}

impl Effects {
    /// The name for standard output.
    pub const STANDARD_OUTPUT: &str = "stdout";
    /// The name for the time and for random numbers, which differ each time that they are read.
    pub const CLOCK: &str = "clock";

    /// Takes in the effects of `other`.
    pub fn merge(&mut self, other: &Self) {
        self.reads.extend_from_slice(&other.reads);
        self.writes.extend_from_slice(&other.writes);
        self.ordered |= other.ordered;
        self.prints |= other.prints;
        self.one_row |= other.one_row;
        self.irreversible |= other.irreversible;
        self.bulk |= other.bulk;
        self.local |= other.local;
        self.opaque |= other.opaque;
        self.foreign |= other.foreign;
    }

    /// Whether batches must arrive in order.
    pub fn needs_order(&self) -> bool {
        self.ordered || self.one_row || self.irreversible || !self.writes.is_empty()
    }

    /// Whether one of the two writes what the other reads or writes.
    pub fn conflicts_with(&self, other: &Self) -> bool {
        let disturbs = |one: &Self, other: &Self| {
            let printed = other.prints.then_some(Self::STANDARD_OUTPUT);
            let mut touched = other.reads.iter().chain(&other.writes).map(String::as_str).chain(printed);
            touched.any(|name| one.may_write(name))
        };
        disturbs(self, other) || disturbs(other, self)
    }

    /// Whether `name` is, or may be, among what it writes.
    pub fn may_write(&self, name: &str) -> bool {
        is_among(name, &self.writes)
    }

    /// Whether `name` is, or may be, among what it reads.
    pub fn may_read(&self, name: &str) -> bool {
        is_among(name, &self.reads)
    }
}

fn is_among(name: &str, names: &[String]) -> bool {
    let covers = |wide: &str, name: &str| wide.strip_suffix('*').is_some_and(|start| name.starts_with(start));
    names.iter().any(|listed| listed == name || covers(listed, name) || covers(name, listed))
}
