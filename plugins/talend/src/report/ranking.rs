//! What blocks the jobs, by kind, and the order in which to mend the kinds.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet},
    path::{Path, PathBuf},
    sync::LazyLock,
};

use regex::Regex;
use rowmill_sdk_host::workbench::Message;
use serde::Serialize;

use crate::blocker;

/// The plan ends after so many steps, by which time the ranking is worth making again.
const MAX_STEPS: usize = 10;

#[derive(Clone, Serialize)]
pub struct Blocker {
    /// What it has in common with others that one change would mend.
    kind: String,
    message: String,
    component: Option<String>,
    /// Where it is, which may be in a child job or a routine.
    file: Option<PathBuf>,
    line: Option<usize>,
}

#[derive(Default, Serialize)]
pub struct Rank {
    pub kind: String,
    /// The jobs that have no other kind of blocker.
    pub frees: usize,
    pub blocks: usize,
    pub first: String,
}

/// Some kinds of blocker to mend together.
#[derive(Serialize)]
pub struct Fix {
    pub kinds: Vec<String>,
    /// The further jobs that are then ready, once the fixes before it are made.
    pub frees: usize,
}

impl Blocker {
    pub fn new(Message { text, help, component, file, line, .. }: Message) -> Self {
        static NUMBER: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(r"\b(t[A-Z][A-Za-z0-9]*)_\d+").expect("the pattern is valid"));
        static VALUE: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(r#" "[^"]*""#).expect("the pattern is valid"));
        // A child job's mistake starts with the components that led to it.
        let (mut owner, mut cause) = (component.as_deref(), text.as_str());
        while let Some((inner, rest)) = cause
            .strip_prefix('`')
            .and_then(|rest| rest.split_once("`: "))
            .filter(|(inner, _)| !inner.contains('`'))
        {
            (owner, cause) = (Some(inner), rest);
        }
        // One change mends a missing class or variable in components of any type.
        let stands_alone = help.as_deref() == Some(blocker::HELP)
            || cause.starts_with("there is no")
            || cause.contains("method");
        let kind = match owner.filter(|_| !stands_alone).and_then(|name| NUMBER.captures(name)) {
            Some(owner) => format!("{}: {cause}", &owner[1]),
            None if cause.starts_with("expected") => format!("Java: {cause}"),
            None => cause.into(),
        };
        // The values in double quotes belong to one job, and the message reads well without them.
        let kind = if kind.contains('`') { kind } else { VALUE.replace_all(&kind, "").into() };
        let kind = NUMBER.replace_all(&kind, "$1").split_whitespace().collect::<Vec<_>>().join(" ");
        Self { kind, message: text, component, file, line }
    }

    fn place(&self) -> String {
        let file = self.file.as_deref().unwrap_or(Path::new("")).display();
        self.line.map_or(file.to_string(), |line| format!("{file}:{line}"))
    }
}

/// Each kind among the blockers of `jobs`, with the one that would free the most jobs first.
pub fn rank(jobs: &[&[Blocker]]) -> Vec<Rank> {
    let mut ranks: BTreeMap<&str, Rank> = BTreeMap::new();
    for blockers in jobs {
        let kinds: BTreeMap<&str, &Blocker> =
            blockers.iter().rev().map(|blocker| (&*blocker.kind, blocker)).collect();
        for (kind, blocker) in &kinds {
            let new = || Rank { kind: blocker.kind.clone(), first: blocker.place(), ..Rank::default() };
            let rank = ranks.entry(kind).or_insert_with(new);
            rank.blocks += 1;
            rank.frees += usize::from(kinds.len() == 1);
        }
    }
    let mut ranks: Vec<_> = ranks.into_values().collect();
    ranks.sort_by_key(|rank| Reverse((rank.frees, rank.blocks)));
    ranks
}

/// Each step mends all that blocks some job, and is the one that frees the most jobs for each kind that it mends.
pub fn plan(jobs: &[&[Blocker]]) -> Vec<Fix> {
    let kinds = jobs.iter().map(|blockers| blockers.iter().map(|blocker| &*blocker.kind).collect());
    let mut blocked: Vec<BTreeSet<&str>> = kinds.collect();
    let mut fixes = Vec::new();
    while fixes.len() < MAX_STEPS {
        blocked.retain(|kinds| !kinds.is_empty());
        let candidates: BTreeSet<_> = blocked.iter().collect();
        let scored = candidates
            .into_iter()
            .rev()
            .map(|mended| (mended, blocked.iter().filter(|kinds| kinds.is_subset(mended)).count()));
        let best = scored.max_by(|(one, frees), (other, other_frees)| {
            (frees * other.len(), frees).cmp(&(other_frees * one.len(), other_frees))
        });
        let Some((mended, frees)) = best.map(|(mended, frees)| (mended.clone(), frees)) else { break };
        blocked.iter_mut().for_each(|kinds| kinds.retain(|kind| !mended.contains(kind)));
        fixes.push(Fix { kinds: mended.into_iter().map(String::from).collect(), frees });
    }
    fixes
}
