//! The journal's format: one JSON value on each line, of which the first says which version it is.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap, HashSet},
    io::BufRead,
    path::{Path, PathBuf},
    time::Duration,
};

use rowmill_sdk::{
    Result, Value, Variable, bail, error,
    protocol::Json,
    secrets::{is_secret_name, without_passwords},
};
use serde::{Deserialize, Serialize};

use super::{
    definition::Definition,
    hash,
    inputs::Input,
    outputs::{Changes, Output},
    shared_outputs::SharedOutput,
};
use crate::{
    run::{state::CarriedMark, used_input::Certainty},
    secrets::Secrets,
};

const FORMAT: u32 = 1;

#[derive(Serialize, Deserialize)]
pub struct Header {
    format: u32,
    /// Goes into every key and digest.
    pub salt: u64,
    /// The hash of the salt.
    sample: u64,
    spelling: Spelling,
}

/// How a run was told where its job is. Loop items and variables hold paths that start the same way.
#[derive(Default, PartialEq, Serialize, Deserialize)]
pub struct Spelling {
    job: String,
    /// The working directory, unless the job's path is absolute.
    from: Option<String>,
}

impl Spelling {
    pub fn of(job: &Path) -> Result<Self> {
        let from = job.is_relative().then(std::env::current_dir).transpose()?;
        Ok(Self { job: job.display().to_string(), from: from.map(|folder| folder.display().to_string()) })
    }

    /// Fails unless `job` is spelled this way.
    pub fn check(&self, job: &Path) -> Result<()> {
        if *self == Self::of(job)? {
            return Ok(());
        }
        let from = self.from.as_ref().map(|folder| format!(", from the folder {folder}")).unwrap_or_default();
        bail!("its paths depend on how the job is named, so name it as that run did: {}{from}", self.job)
    }
}

impl Header {
    pub fn new(spelling: Spelling) -> Self {
        let salt = fastrand::u64(..);
        Self { format: FORMAT, salt, sample: hash(salt), spelling }
    }
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Line {
    /// Comes ahead of a subjob's first record.
    Definition(Definition),
    Done(Box<Record>),
    /// The items of a loop that the unit with this key stands for. Each is done if that unit's record follows.
    Members(u64, Vec<Member>),
    /// What first used up some of the run's input.
    UsedInput(String),
    /// What first may have.
    PresumedUsedInput(String),
    /// A file that warns a later run of that.
    Flag(PathBuf),
    LoweredFlag(PathBuf),
    SharedOutput(SharedOutput),
    Outputs(Changes),
    /// The hash of the name of a table that has got rows.
    Table(u64),
    /// What a component has remembered after the run has failed.
    Note(String, Json),
    /// Why no run may resume this one.
    Barred(String),
    /// The run has failed, and its outputs have reached the disk.
    Ended,
    /// Another run goes on from here.
    Resumed,
}

impl Line {
    /// Whether any of the paths that it holds `is_secret`.
    pub fn has_path(&self, is_secret: impl Fn(&str) -> bool) -> bool {
        match self {
            Self::Flag(path) | Self::LoweredFlag(path) => is_secret(&path.to_string_lossy()),
            Self::Note(key, _) => is_secret(key),
            Self::Outputs(changes) => changes.iter().any(|(path, _)| is_secret(&path.to_string_lossy())),
            Self::Done(record) => {
                let inputs = record.inputs.iter().map(|input| &input.path);
                inputs.chain(&record.taken).chain(record.notes.keys()).any(|path| is_secret(path))
            }
            Self::Members(_, members) => {
                members.iter().flat_map(|member| &member.input).any(|input| is_secret(&input.path))
            }
            _ => false,
        }
    }

    /// What stands in for a line with a secret in a path. A resumed run could not do without that path.
    pub fn withheld() -> Self {
        Self::Barred("the path of one of its files holds a secret, and so was not recorded".into())
    }
}

/// One of several items that have run as one unit.
#[derive(Serialize, Deserialize)]
pub struct Member {
    /// The key that its own unit would have had.
    pub key: u64,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub input: Option<Input>,
}

/// What a unit that has committed leaves to the rest of its run.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Record {
    pub key: u64,
    /// The key of the unit that it has run inside.
    pub parent: u64,
    /// The key of its item, if that unit is a loop.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub item: Option<u64>,
    /// The number of its run, from 1. Each run that resumes has the next.
    pub run: u32,
    /// The latest run in which it, or a unit inside it, has changed something outside the process, or 0.
    pub work: u32,
    /// Whether its own components change something outside the process.
    pub writes: bool,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub variables: Vec<(Variable, Value)>,
    /// The variables whose new values it has made from their old ones, each with a hash of the old.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub bases: Vec<(Variable, u64)>,
    /// What it has read, less what the records inside it have.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub inputs: Vec<Input>,
    /// The files that it has moved or deleted by name.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub taken: Vec<String>,
    /// What it has left that no record holds, such as an object, a secret or a connection, named as effects are.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub in_memory: BTreeSet<String>,
    /// What its components have remembered.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub notes: BTreeMap<String, Json>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub marks: Vec<CarriedMark>,
    /// Why the state must not move.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub held_back: Option<String>,
    /// What is to fail its job at the end.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub late_failure: Option<String>,
    /// For a group of a loop's items, their number and the sum of their hashes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub items: Option<(usize, u64)>,
}

impl Record {
    /// Whether its unit runs again, which does no harm and brings back what it had left in memory.
    pub fn repeats(&self) -> bool {
        !self.writes && !self.in_memory.is_empty()
    }

    /// The record of one of the items that this stands for. The variables are those of no single item, and the
    /// item after the group sets them again.
    fn of_member(&self, Member { key, input }: Member) -> Self {
        let Self { parent, run, work, writes, .. } = *self;
        let (inputs, in_memory) = (Vec::from_iter(input), self.in_memory.clone());
        Self { key, parent, run, work, writes, inputs, in_memory, ..Self::default() }
    }

    /// Keeps only the names of the variables that hold an object or a secret, and gives whether there were any.
    pub fn withhold(&mut self, secrets: &Secrets) -> bool {
        let is_unfit = |(variable, value): &mut (Variable, Value)| {
            let (Variable::Context(name) | Variable::Global(name)) = variable;
            let is_secret = |text: &str| {
                !text.is_empty() && (is_secret_name(name) || secrets.mask(&without_passwords(text)) != text)
            };
            match value {
                Value::Handle(_) => true,
                Value::String(text) => is_secret(text),
                Value::Bytes(bytes) => is_secret(&String::from_utf8_lossy(bytes)),
                _ => false,
            }
        };
        let before = self.variables.len();
        self.in_memory.extend(self.variables.extract_if(.., is_unfit).map(|(variable, _)| variable.effect()));
        self.bases.retain(|(based, _)| self.variables.iter().any(|(variable, _)| variable == based));
        self.variables.len() < before
    }
}

/// All that the failed runs have recorded.
#[derive(Default)]
pub struct Earlier {
    pub salt: u64,
    pub spelling: Spelling,
    /// How many runs those are.
    pub runs: u32,
    pub has_ended: bool,
    /// When the journal last changed, since 1970.
    pub written_at: Duration,
    /// The length of the whole lines. A kill may have left part of another.
    pub bytes: u64,
    pub definitions: Vec<Definition>,
    pub records: HashMap<u64, Record>,
    /// The items of each unit that stands for several, until its record comes.
    pub(super) members: HashMap<u64, Vec<Member>>,
    /// For each unit, the keys of the records directly inside it.
    pub records_inside: HashMap<u64, Vec<u64>>,
    /// Each note, with the key of its unit if only one has made it.
    pub notes: HashMap<String, (Json, Option<u64>)>,
    pub used_input: Option<(String, Certainty)>,
    pub shared_outputs: Vec<SharedOutput>,
    pub flags: BTreeSet<PathBuf>,
    pub outputs: BTreeMap<PathBuf, Output>,
    pub tables: HashSet<u64>,
    pub barred: Option<String>,
}

impl Earlier {
    pub fn read(mut text: impl BufRead) -> Result<Self> {
        let damaged = |cause| error!("its record is damaged: {cause}");
        let mut earlier = Self::default();
        let mut line = Vec::new();
        while text.read_until(b'\n', &mut line)? > 0 && line.ends_with(b"\n") {
            if earlier.runs == 0 {
                let header: Json = serde_json::from_slice(&line).map_err(damaged)?;
                if header["format"].as_u64().is_some_and(|format| format > FORMAT.into()) {
                    bail!("its record has format {}, which takes a newer Rowmill", header["format"]);
                }
                let Header { salt, sample, spelling, .. } =
                    serde_json::from_value(header).map_err(damaged)?;
                if hash(salt) != sample {
                    bail!("another version of Rowmill has recorded it, and only that one can go on with it");
                }
                earlier.salt = salt;
                earlier.spelling = spelling;
                earlier.runs = 1;
            } else {
                earlier.add(serde_json::from_slice(&line).map_err(damaged)?);
            }
            earlier.bytes += line.len() as u64;
            line.clear();
        }
        if earlier.runs == 0 {
            bail!("its record is empty");
        }
        Ok(earlier)
    }

    fn add(&mut self, line: Line) {
        match line {
            Line::Definition(definition) => self.definitions.push(definition),
            Line::UsedInput(cause) => self.used_input = Some((cause, Certainty::Told)),
            Line::PresumedUsedInput(cause) => self.used_input = Some((cause, Certainty::Presumed)),
            Line::LoweredFlag(flag) => _ = self.flags.remove(&flag),
            Line::SharedOutput(output) => self.shared_outputs.push(output),
            Line::Flag(flag) => _ = self.flags.insert(flag),
            Line::Outputs(changes) => {
                for (path, output) in changes {
                    match output {
                        Some(output) => self.outputs.insert(path, output),
                        None => self.outputs.remove(&path),
                    };
                }
            }
            Line::Table(table) => _ = self.tables.insert(table),
            Line::Note(key, note) => _ = self.notes.insert(key, (note, None)),
            Line::Barred(reason) => self.barred = Some(reason),
            Line::Ended => self.has_ended = true,
            Line::Resumed => {
                self.runs += 1;
                self.has_ended = false;
            }
            Line::Members(key, members) => _ = self.members.insert(key, members),
            Line::Done(mut record) => {
                let key = record.key;
                for (name, note) in std::mem::take(&mut record.notes) {
                    let is_sole = self.notes.get(&name).is_none_or(|(_, author)| *author == Some(key));
                    self.notes.insert(name, (note, is_sole.then_some(key)));
                }
                match self.members.remove(&key) {
                    Some(members) => {
                        members.into_iter().for_each(|member| self.insert(record.of_member(member)))
                    }
                    None => self.insert(*record),
                }
            }
        }
    }

    fn insert(&mut self, record: Record) {
        let (key, parent) = (record.key, record.parent);
        if self.records.insert(key, record).is_none() {
            self.records_inside.entry(parent).or_default().push(key);
        }
    }
}
