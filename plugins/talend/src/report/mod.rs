//! What is ready, what the jobs reach, and what to mend first.

mod inventory;
mod ranking;

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt,
    path::{Path, PathBuf},
};

use inventory::Inventory;
use ranking::{Blocker, Fix, Rank};
use rowmill_sdk::Result;
use rowmill_sdk_host::{workbench, workbench::Setup};
use serde::Serialize;

use crate::{
    parallel,
    translate::{Imported, Notice},
};

#[derive(Serialize)]
pub struct Report {
    jobs: Vec<Job>,
    /// Each kind of blocker, with the one that would free the most jobs first.
    ranking: Vec<Rank>,
    fixes: Vec<Fix>,
    #[serde(flatten)]
    inventory: Inventory,
    unused_mappings: Vec<String>,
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

impl Report {
    /// Checks each job as it now stands under `folder`.
    pub fn new(
        imported: Vec<Imported>,
        folder: &Path,
        kept: Vec<PathBuf>,
        unused_mappings: Vec<String>,
    ) -> Result<Self> {
        let files: Vec<_> = imported.iter().map(|job| folder.join(&job.file)).collect();
        let bench = workbench::open()?;
        let mistakes =
            parallel::map(&files, |file| bench.outline(Setup::of(file)).map(|account| account.mistakes));
        let mut namesakes: BTreeMap<String, usize> = BTreeMap::new();
        imported.iter().for_each(|job| *namesakes.entry(job.name.clone()).or_default() += 1);

        let (mut jobs, mut places) = (Vec::new(), Vec::new());
        for ((job, file), mistakes) in imported.into_iter().zip(files).zip(mistakes) {
            let blockers: Vec<_> = mistakes?.into_iter().map(Blocker::new).collect();
            let label = match namesakes[&job.name] {
                1 => job.name.clone(),
                _ => job.file.with_extension("").display().to_string(),
            };
            places.push((label, job.places));
            let Imported { name, source, components, notices, .. } = job;
            jobs.push(Job { name, source, file, components, ready: blockers.is_empty(), blockers, notices });
        }
        let blockers: Vec<_> = jobs.iter().map(|job| &*job.blockers).collect();
        Ok(Self {
            ranking: ranking::rank(&blockers),
            fixes: ranking::plan(&blockers),
            inventory: Inventory::new(places),
            jobs,
            unused_mappings,
            kept,
        })
    }

    fn ready(&self) -> usize {
        self.jobs.iter().filter(|job| job.ready).count()
    }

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

    fn blockers(&self, out: &mut fmt::Formatter) -> fmt::Result {
        if self.ranking.is_empty() {
            return Ok(());
        }
        writeln!(out, "\nBlockers, by the jobs that each would free:\n  frees  blocks")?;
        for Rank { kind, frees, blocks, first } in &self.ranking {
            writeln!(out, "  {frees:5}  {blocks:6}  {kind} ({first})")?;
        }
        writeln!(out, "\nThe fewest fixes that free the most jobs, in order:\n  frees   ready")?;
        let mut ready = self.ready();
        for Fix { kinds, frees } in &self.fixes {
            ready += frees;
            writeln!(out, "  {frees:5}  {ready:6}  {}", kinds.join(&format!("\n{:>16} ", "and")))?;
        }
        Ok(())
    }
}

/// What to do next comes last, where a terminal leaves it in sight.
impl fmt::Display for Report {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        for job in &self.jobs {
            writeln!(out, "{:7}  {}", if job.ready { "ready" } else { "blocked" }, job.file.display())?;
        }
        self.inventory.fmt(out)?;
        self.notices(out)?;
        self.blockers(out)?;
        let kept: Vec<_> = self.kept.iter().map(|file| file.display().to_string()).collect();
        let lists = [
            ("Left as they are, since they were edited", &kept),
            ("Mappings that matched nothing", &self.unused_mappings),
        ];
        for (heading, lines) in lists.into_iter().filter(|(_, lines)| !lines.is_empty()) {
            writeln!(out, "\n{heading}:\n  {}", lines.join("\n  "))?;
        }
        writeln!(out, "\n{} of {} jobs are ready", self.ready(), self.jobs.len())
    }
}
