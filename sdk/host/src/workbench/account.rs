//! What the kernel tells of a job and of its run. No text here holds a secret.

use std::{ops::Range, path::PathBuf};

use indexmap::IndexMap;
use rowmill_sdk::{Descriptor, Effects, Lineage, Reach, Schema, control::Starts};
use serde::{Deserialize, Serialize};

/// A job, and its run if it has had one.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Account {
    /// The job, then those that it runs. There is none if it can't be read.
    pub jobs: Vec<Outline>,
    /// What makes it invalid, so that it didn't run.
    pub mistakes: Vec<Message>,
    /// The first failures of its run, recovered or not.
    pub failures: Vec<Message>,
    /// The failure that it ended with.
    pub failure: Option<Message>,
    /// The status that `rowmill` exits with for it.
    pub exit_code: u8,
    /// When it started, in its own zone.
    pub started: String,
    /// How long it ran.
    pub seconds: f64,
    /// The named context.
    pub context_name: String,
    /// Each context variable, with its last value if it has one.
    pub context: Vec<(String, Option<String>)>,
    /// The start of what a rehearsal would have shown on standard error.
    pub log: String,
}

impl Account {
    /// The rows that went `in` and `out` of each component that has run and has rows, and those that it `rejected`
    /// and `dropped`. One of a child job is named `job/component`.
    pub fn row_counts(&self) -> Vec<(String, [u64; 4])> {
        let mut all = Vec::new();
        for (position, job) in self.jobs.iter().enumerate() {
            for step in job.components.iter().filter(|step| !step.ports.is_empty() || !step.inputs.is_empty())
            {
                let Some(tally) = &step.tally else { continue };
                let name =
                    if position == 0 { step.name.clone() } else { format!("{}/{}", job.name, step.name) };
                all.push((name, [tally.rows_in, tally.out, tally.rejected, tally.dropped.values().sum()]));
            }
        }
        all
    }
}

/// A mistake or a failure.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Message {
    /// What happened.
    pub text: String,
    /// What to try.
    pub help: Option<String>,
    /// The component that it is in, as `job/component` if that is in a child job.
    pub component: Option<String>,
    /// The file that it points at.
    pub file: Option<PathBuf>,
    /// The line that it points at, from 1.
    pub line: Option<usize>,
    /// All that, as the kernel shows it.
    pub shown: String,
    /// The bytes of the file that it points at.
    pub range: Option<Range<usize>>,
}

/// One job, as far as it could be planned.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Outline {
    /// Its name.
    pub name: String,
    /// Its file.
    pub path: PathBuf,
    /// Its `description`.
    pub description: Option<String>,
    /// Those that are enabled, in file order.
    pub components: Vec<Outlined>,
    /// In file order.
    pub subjobs: Vec<OutlinedSubjob>,
    /// What starts the subjobs that don't start by themselves.
    pub triggers: Vec<Trigger>,
    /// The uses of components that are made of components, each after those inside it. `components` has their parts.
    pub composites: Vec<OutlinedComposite>,
}

/// One use of a component that is made of components.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct OutlinedComposite {
    /// The composite as one step. Its inputs name the parts of other composites, as those of any component do.
    pub step: Outlined,
    /// The file that defines it.
    pub path: PathBuf,
    /// The link that each of its ports stands for.
    pub outputs: IndexMap<String, OutlinedLink>,
}

/// One component of a job.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Outlined {
    /// Its name.
    pub name: String,
    /// The name of the composite that it is a part of, if it is one's.
    pub composite: Option<String>,
    /// Its type, such as `tMap`.
    pub kind: String,
    /// What holds for its type.
    pub descriptor: Descriptor,
    /// The line of the job's file on which it starts.
    pub line: usize,
    /// Its table as it is written, with what it takes through `use`.
    pub settings: serde_json::Value,
    /// The settings that its pack was given, once for each different run. Only an
    /// [`Observer`](crate::history::Observer) is told of them.
    pub resolved: Vec<serde_json::Value>,
    /// Its main inputs, then its lookups.
    pub inputs: Vec<OutlinedLink>,
    /// Its ports, each with its columns unless only data can tell.
    pub ports: IndexMap<String, Option<Schema>>,
    /// What it touches outside the process, with these settings.
    pub reach: Reach,
    /// What it reads and writes besides rows.
    pub effects: Effects,
    /// Where its columns come from, as far as it says.
    pub lineage: Vec<Lineage>,
    /// The files of the jobs that it runs.
    pub children: Vec<PathBuf>,
    /// What it did, if it has run.
    pub tally: Option<Tally>,
}

impl Outlined {
    /// The rule that makes a column of `port`, if the component tells of one, and the columns that it is made from:
    /// each the number of an input, and a name. A column that the component says nothing of comes from those of
    /// its name, in the main inputs if any has one.
    pub fn sources_of<'a>(
        &'a self,
        job: &Outline,
        port: &str,
        column: &'a str,
    ) -> (Option<&'a str>, Vec<(usize, &'a str)>) {
        let mut declared = self.lineage.iter().filter(|lineage| lineage.column == column);
        if let Some(lineage) = declared.find(|lineage| lineage.port.as_ref().is_none_or(|only| only == port))
        {
            let sources = lineage.sources.iter().map(|(input, name)| (*input, name.as_str()));
            return (lineage.rule.as_deref(), sources.collect());
        }
        let has_column = |link: &OutlinedLink| {
            let from = job.components.iter().find(|other| other.name == link.component);
            from.and_then(|from| from.ports.get(&link.port)?.as_ref()?.position(column)).is_some()
        };
        let namesakes = |lookup: bool| {
            let inputs = self.inputs.iter().enumerate();
            inputs
                .filter(|(_, link)| link.lookup == lookup && has_column(link))
                .map(|(input, _)| (input, column))
                .collect()
        };
        let in_main: Vec<_> = namesakes(false);
        (None, if in_main.is_empty() { namesakes(true) } else { in_main })
    }
}

/// A port that a component reads.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct OutlinedLink {
    /// The component that has the port.
    pub component: String,
    /// The port's name.
    pub port: String,
    /// Whether it is a lookup, and no main input.
    pub lookup: bool,
    /// Whether its rows are made anew whenever the reader asks.
    pub reloaded: bool,
}

/// Components that are joined by rows.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct OutlinedSubjob {
    /// Their names, each after all that it reads.
    pub components: Vec<String>,
    /// When it starts, unless something starts it.
    pub starts: Option<Starts>,
    /// Whether it runs once for each item of some iterator.
    pub in_loop: bool,
}

/// What starts a subjob.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Trigger {
    /// Its key, such as `on_subjob_ok` or `iterate`.
    pub key: String,
    /// The component that it comes after.
    pub after: String,
    /// The component that it is written on.
    pub holder: String,
    /// The condition of a `run_if`.
    pub condition: Option<String>,
}

/// What one component did, over all its runs.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Tally {
    /// How often its subjob ran.
    pub runs: u64,
    /// The rows of its main inputs or, for a source, the records that it read.
    pub rows_in: u64,
    /// The rows that it sent on or delivered.
    pub out: u64,
    /// The rows that it sent to `reject`.
    pub rejected: u64,
    /// The rows that it let go, by reason.
    pub dropped: IndexMap<String, u64>,
    /// The rows that it sent to each port that is read.
    pub ports: IndexMap<String, u64>,
    /// The time in it, summed over all threads.
    pub seconds: f64,
    /// Some of the rows that it sent to `reject`.
    pub rejects: Vec<Vec<Option<String>>>,
    /// The causes of some of its bad rows.
    pub causes: Vec<String>,
}
