//! Compares the sources with the pinned lines.
//!
//! A line reads `label.member: shape`, and a shape names another message as `<label>`. A label is made
//! from a Rust name once, when its message is first pinned. After that a type gets its label from the
//! place where it is used, so it can be renamed or moved.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use heck::ToKebabCase;

use crate::{
    sources::{Body, Sources},
    wire::{self, Fact, HOLE},
};

const REQUIRED: &str = ", required";

#[derive(Debug, Default)]
pub struct Comparison {
    /// The changes that would break a released pack.
    pub breaks: BTreeSet<String>,
    /// The lines that are true today and not yet pinned.
    pub additions: BTreeSet<String>,
}

/// `entries` are the types that the walk starts from, and `samples` the lines that the sources can't give.
pub fn compare(sources: &Sources, entries: &[(&str, &str)], samples: &[String], pinned: &str) -> Comparison {
    let mut walk = Walk {
        sources,
        pinned: pinned.lines().filter_map(|line| line.split_once(": ")).collect(),
        labels: BTreeMap::new(),
        visited: BTreeSet::new(),
        waiting: VecDeque::new(),
        true_lines: samples.iter().cloned().collect(),
        breaks: BTreeSet::new(),
    };
    let entries = wire::entry_facts(sources, entries);
    walk.inherit_labels("entry", &entries);
    walk.visited.clear();
    walk.check("entry", &entries);
    while let Some((label, index)) = walk.waiting.pop_front() {
        walk.check(&label, &wire::facts(sources, index));
    }
    for (index, declaration) in sources.declarations.iter().enumerate() {
        if matches!(declaration.body, Body::Interface(_)) && !walk.labels.contains_key(&index) {
            walk.breaks.insert(format!("no call leads to `{}`: list it in ENTRIES", declaration.name));
        }
    }
    let Walk { true_lines, mut breaks, .. } = walk;
    let pinned: BTreeSet<String> = pinned.lines().map(String::from).collect();
    breaks.extend(pinned.difference(&true_lines).map(|line| format!("no longer true: {line}")));
    Comparison { breaks, additions: true_lines.difference(&pinned).cloned().collect() }
}

struct Walk<'a> {
    sources: &'a Sources,
    /// The pinned shape of each `label.member`.
    pinned: BTreeMap<&'a str, &'a str>,
    /// The label of each declaration, for the places where it is newly used.
    labels: BTreeMap<usize, String>,
    visited: BTreeSet<(String, usize)>,
    waiting: VecDeque<(String, usize)>,
    true_lines: BTreeSet<String>,
    breaks: BTreeSet<String>,
}

impl Walk<'_> {
    /// The labels in the pinned shape of `subject`, in order.
    fn pinned_labels(&self, subject: &str) -> Vec<String> {
        let shape = self.pinned.get(subject).copied().unwrap_or_default();
        shape.split('<').filter_map(|rest| Some(rest.split_once('>')?.0.into())).collect()
    }

    /// Gives each declaration that a pinned line leads to the label that it has there.
    fn inherit_labels(&mut self, label: &str, facts: &[Fact]) {
        for fact in facts {
            let inherited = self.pinned_labels(&format!("{label}{}", fact.member));
            for (label, &index) in inherited.into_iter().zip(&fact.holes) {
                self.labels.entry(index).or_insert(label.clone());
                if self.visited.insert((label.clone(), index)) {
                    self.inherit_labels(&label, &wire::facts(self.sources, index));
                }
            }
        }
    }

    fn label_of(&mut self, index: usize) -> String {
        if !self.labels.contains_key(&index) {
            let name = &self.sources.declarations[index].name;
            let stem = name.strip_suffix("Ref").unwrap_or(name).to_kebab_case();
            let is_free = |label: &String| {
                !self.pinned.contains_key(label.as_str()) && !self.labels.values().any(|taken| taken == label)
            };
            let numbered = (2..).map(|number| format!("{stem}-{number}"));
            let label = std::iter::once(stem.clone()).chain(numbered).find(is_free).unwrap();
            self.labels.insert(index, label);
        }
        self.labels[&index].clone()
    }

    /// The shape of `fact` with its holes filled. What they stand for is checked later.
    fn fill(&mut self, subject: &str, fact: &Fact) -> String {
        let mut inherited = self.pinned_labels(subject).into_iter();
        let mut shape = fact.shape.clone();
        for &index in &fact.holes {
            let label = inherited.next().unwrap_or_else(|| self.label_of(index));
            shape = shape.replacen(HOLE, &format!("<{label}>"), 1);
            if self.visited.insert((label.clone(), index)) {
                self.waiting.push_back((label, index));
            }
        }
        shape
    }

    fn check(&mut self, label: &str, facts: &[Fact]) {
        let mut subjects = BTreeSet::new();
        for fact in facts {
            let subject = format!("{label}{}", fact.member);
            let mut shape = self.fill(&subject, fact);
            let pinned = self.pinned.get(subject.as_str()).copied();
            // A field may gain a default, as long as the packs that require it still get it.
            let is_still_sent = fact.is_always_sent && pinned.is_some_and(|shape| shape.ends_with(REQUIRED));
            if fact.is_required || is_still_sent {
                shape += REQUIRED;
            }
            let is_in_pinned_message =
                subject.rsplit_once('.').is_some_and(|(owner, _)| self.pinned.contains_key(owner));
            if pinned.is_none() && fact.is_required && is_in_pinned_message {
                self.breaks.insert(format!("a new field has no default: {subject}"));
            }
            if pinned.is_some_and(|pinned| pinned != shape) {
                self.breaks.insert(format!("changed to: {subject}: {shape}"));
            }
            if shape == wire::HAND_WRITTEN {
                let start = format!("sample.{label} ");
                if !self.true_lines.iter().any(|line| line.starts_with(&start)) {
                    self.breaks
                        .insert(format!("`{label}` is serialised by hand: give it lines in samples.rs"));
                }
            }
            self.true_lines.insert(format!("{subject}: {shape}"));
            subjects.insert(subject);
        }
        // Two types may stand where one did, and each must then have all of its members.
        for (subject, shape) in &self.pinned {
            if subject.split('.').next() == Some(label) && !subjects.contains(*subject) {
                self.breaks.insert(format!("no longer true: {subject}: {shape}"));
            }
        }
    }
}
