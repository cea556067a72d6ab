//! What is ready, and what to mend first.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt,
    path::{Path, PathBuf},
};

use rowmill_sdk::Result;
use rowmill_sdk_host::{
    workbench,
    workbench::{Message, Setup},
};
use serde::Serialize;

use crate::{
    blocker, parallel,
    translate::{Imported, Notice},
};

#[derive(Serialize)]
pub struct Report {
    jobs: Vec<Job>,
    /// Each kind of blocker, with the one that would free the most jobs first.
    ranking: Vec<Rank>,
    /// The files that the user had edited, which were left as they are.
    kept: Vec<PathBuf>,
}

#[derive(Serialize)]
struct Job {
    name: String,
    source: PathBuf,
    file: PathBuf,
    /// How many components were switched on in Talend.
    components: usize,
    ready: bool,
    blockers: Vec<Blocker>,
    notices: Vec<Notice>,
}

#[derive(Clone, Serialize)]
struct Blocker {
    /// What it has in common with others that one change would mend.
    kind: String,
    message: String,
    component: Option<String>,
    /// Where it is, which may be in a child job or a routine.
    file: Option<PathBuf>,
    line: Option<usize>,
}

#[derive(Default, Serialize)]
struct Rank {
    kind: String,
    /// The jobs that have no other kind of blocker.
    frees: usize,
    blocks: usize,
    first: String,
}

impl Report {
    /// Checks each job as it now stands under `folder`.
    pub fn new(imported: Vec<Imported>, folder: &Path, kept: Vec<PathBuf>) -> Result<Self> {
        let files: Vec<_> = imported.iter().map(|job| folder.join(&job.file)).collect();
        let bench = workbench::open()?;
        let mistakes =
            parallel::map(&files, |file| bench.outline(Setup::of(file)).map(|account| account.mistakes));
        let mut jobs = Vec::new();
        for ((job, file), mistakes) in imported.into_iter().zip(files).zip(mistakes) {
            let blockers: Vec<_> = mistakes?.into_iter().map(Blocker::new).collect();
            let Imported { name, source, components, notices, .. } = job;
            jobs.push(Job { name, source, file, components, ready: blockers.is_empty(), blockers, notices });
        }
        Ok(Self { ranking: rank(&jobs), jobs, kept })
    }
}

impl Blocker {
    fn new(Message { text, help, component, file, line, .. }: Message) -> Self {
        // A child job's mistake starts with the components that led to it.
        let mut cause = text.as_str();
        while let Some((_, rest)) = cause.strip_prefix('`').and_then(|rest| rest.split_once("`: ")) {
            cause = rest;
        }
        let names_its_kind = help.as_deref() == Some(blocker::HELP)
            || ["class", "method", "type named"].iter().any(|word| cause.contains(word));
        let kind = if names_its_kind { cause.into() } else { without_names(cause) };
        Self { kind, message: text, component, file, line }
    }

    fn place(&self) -> String {
        let file = self.file.as_deref().unwrap_or(Path::new("")).display();
        self.line.map_or(file.to_string(), |line| format!("{file}:{line}"))
    }
}

/// A message without the names that belong to one job.
fn without_names(message: &str) -> String {
    let part = |(position, part)| if position % 2 == 0 { part } else { "…" };
    message.split('`').enumerate().map(part).collect()
}

fn rank(jobs: &[Job]) -> Vec<Rank> {
    let mut ranks: BTreeMap<&str, Rank> = BTreeMap::new();
    for job in jobs {
        let kinds: BTreeMap<&str, &Blocker> =
            job.blockers.iter().rev().map(|own| (&*own.kind, own)).collect();
        for (kind, blocker) in &kinds {
            let new = || Rank { kind: blocker.kind.clone(), first: blocker.place(), ..Rank::default() };
            let rank = ranks.entry(kind).or_insert_with(new);
            rank.blocks += 1;
            rank.frees += usize::from(kinds.len() == 1);
        }
    }
    let mut ranks: Vec<_> = ranks.into_values().collect();
    ranks.sort_by_key(|rank| std::cmp::Reverse((rank.frees, rank.blocks)));
    ranks
}

impl fmt::Display for Report {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        for job in &self.jobs {
            writeln!(out, "{:7}  {}", if job.ready { "ready" } else { "blocked" }, job.file.display())?;
        }
        if !self.ranking.is_empty() {
            writeln!(out, "\nBlockers, by the jobs that each would free:\n  frees  blocks")?;
        }
        for Rank { kind, frees, blocks, first } in &self.ranking {
            writeln!(out, "  {frees:5}  {blocks:6}  {kind} ({first})")?;
        }
        self.notices(out)?;
        if !self.kept.is_empty() {
            writeln!(out, "\nLeft as they are, since they were edited:")?;
        }
        self.kept.iter().try_for_each(|file| writeln!(out, "  {}", file.display()))?;
        let ready = self.jobs.iter().filter(|job| job.ready).count();
        writeln!(out, "\n{ready} of {} jobs are ready", self.jobs.len())
    }
}

impl Report {
    fn notices(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let mut topics: BTreeMap<_, BTreeMap<&str, BTreeSet<&str>>> = BTreeMap::new();
        for job in &self.jobs {
            for notice in &job.notices {
                topics.entry(notice.topic).or_default().entry(&notice.text).or_default().insert(&job.name);
            }
        }
        for (topic, notices) in topics {
            writeln!(out, "\n{}:", topic.heading())?;
            for (text, jobs) in notices {
                let first = jobs.first().copied().unwrap_or_default();
                match jobs.len() {
                    1 => writeln!(out, "  {text} ({first})")?,
                    count => writeln!(out, "  {text} ({first} and {} more)", count - 1)?,
                }
            }
        }
        Ok(())
    }
}
