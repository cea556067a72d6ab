//! Rowmill's side: the job runs with its writes led into a folder, and what it wrote is collected.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs::{self, File},
    io::Write,
    path::{Path, PathBuf},
    sync::{Arc, Mutex},
};

use rowmill_sdk::{
    Blob,
    prelude::*,
    sandbox::{self, SandboxRef, SandboxedDatabaseRef},
};
use rowmill_sdk_host::workbench::{self, Account, Part, Setup};

use super::{
    copies::Copies,
    finding::{Finding, Outcome, component_name},
    tables::{self, Dump},
    watch::Depth,
};
use crate::parts;

const NOT_RUN: &str = "Rowmill didn't run it, since it may change something outside the sandbox";

pub struct Sandbox {
    pub folder: PathBuf,
    copies: Mutex<Copies>,
    printed: Mutex<File>,
    databases: Mutex<Vec<SandboxedDatabaseRef>>,
    /// What could not be done, and why.
    skipped: Mutex<IndexMap<String, String>>,
    /// The writers that were left out when their turn came, each after its job's name.
    left_out: Mutex<BTreeSet<(String, String)>>,
}

/// All that Rowmill's side has written.
pub struct Outputs {
    /// Each real path, with the file that the job wrote for it, or with none if the job deleted it.
    pub files: BTreeMap<PathBuf, Option<PathBuf>>,
    /// The SQLite files that it has opened and left as they were, each with its copy.
    pub unchanged_sqlite: BTreeMap<PathBuf, PathBuf>,
    pub printed: PathBuf,
    pub databases: Vec<Database>,
    pub skipped: Vec<Finding>,
    /// The real folders that it has used.
    pub folders: BTreeMap<PathBuf, Depth>,
}

pub struct Database {
    pub name: String,
    pub server: SandboxedDatabaseRef,
    /// The tables that the job has written. One that it has dropped has no dump.
    pub tables: IndexMap<String, Result<Option<Dump>>>,
}

/// A temporary folder that only its owner can enter, since it will hold the job's data.
pub fn private_folder() -> Result<tempfile::TempDir> {
    let mut builder = tempfile::Builder::new();
    #[cfg(unix)]
    builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700));
    builder.prefix("rowmill-verify-").tempdir().context(|| "can't make a temporary folder")
}

impl Sandbox {
    pub fn new(folder: &Path) -> Result<Self> {
        let folder = folder.real_path()?;
        fs::create_dir(folder.join("scratch"))?;
        Ok(Self {
            copies: Mutex::new(Copies::new(&folder)),
            printed: Mutex::new(File::create(folder.join("printed.txt"))?),
            databases: Mutex::default(),
            skipped: Mutex::default(),
            left_out: Mutex::default(),
            folder,
        })
    }

    pub fn run(self: &Arc<Self>, setup: Setup) -> Result<Account> {
        let sandbox = self.clone();
        let mut rehearsal = parts::warning_rehearsal();
        rehearsal.for_writers = Part::planned_by(move |plan, ports| {
            sandbox.left_out.lock()?.insert((plan.job().name.clone(), plan.name().into()));
            Ok(parts::in_place_of_writer(plan, ports, &|_| {}))
        });
        let mut account =
            workbench::open()?.rehearse_in(SandboxRef::sharing(self.clone()), setup, rehearsal)?;
        let copies = self.copies.lock()?;
        for message in account.failure.iter_mut().chain(&mut account.mistakes) {
            message.shown = copies.with_real_paths(&message.shown);
        }
        Ok(account)
    }

    /// Collects the outputs, and undoes the changes on the servers.
    pub fn finish(&self, account: &Account, is_export: bool) -> Result<Outputs> {
        let mut databases: Vec<Database> = Vec::new();
        for server in std::mem::take(&mut *self.databases.lock()?) {
            let name = server.name()?;
            let dump = |table: String| {
                let dump = tables::dump_from_server(&server, &table, &self.folder, is_export);
                (table, dump)
            };
            let tables = server.written_tables().map(|tables| tables.into_iter().map(dump).collect());
            let discarded = server.discard_changes();
            let tables: IndexMap<_, _> = discarded.and(tables).context(|| name.clone())?;
            let shares_changes = |other: &Database| !other.tables.is_empty() || !tables.is_empty();
            if databases.iter().any(|other| other.name == name && shares_changes(other)) {
                let reason = "the job connects to it in two ways, which didn't see each other's changes";
                self.skipped.lock()?.insert(name.clone(), reason.into());
            }
            databases.push(Database { name, server, tables });
        }

        let left_out = self.left_out.lock()?;
        let not_run = |(job, component): &(String, String)| {
            Finding::new(component_name(account, job, component), Outcome::NotCompared, NOT_RUN)
        };
        let mut skipped: Vec<Finding> = left_out.iter().map(not_run).collect();
        let others = self.skipped.lock()?;
        skipped.extend(
            others.iter().map(|(subject, reason)| Finding::new(subject, Outcome::NotCompared, reason)),
        );

        let copies = self.copies.lock()?;
        let mut files = copies.changes()?;
        for (log, copy) in files.clone() {
            let Some(main) = tables::without_sqlite_suffix(&log) else { continue };
            let main_copy = copies.copy_of(&main)?;
            if tables::is_sqlite(&main_copy) {
                files.remove(&log);
                if copy.is_some_and(|copy| tables::holds_sqlite_changes(&copy)) {
                    files.insert(main, Some(main_copy));
                }
            }
        }
        let mut unchanged_sqlite = BTreeMap::new();
        for real in copies.copied_files().filter(|real| !files.contains_key(*real)) {
            let copy = copies.copy_of(real)?;
            unchanged_sqlite.extend(tables::is_sqlite(&copy).then(|| (real.clone(), copy)));
        }
        let printed = self.folder.join("printed.txt");
        Ok(Outputs { files, unchanged_sqlite, printed, databases, skipped, folders: copies.folders.clone() })
    }

    /// A job may catch the failure and go on, so it is noted here too.
    fn locate(&self, path: FilePath, changes: bool) -> Result<FilePath> {
        let name = path.display().to_string();
        let located = self.copies.lock()?.locate(path, changes);
        if let Err(error) = &located {
            self.skipped.lock()?.insert(name, error.to_string());
        }
        located
    }
}

impl sandbox::Sandbox for Sandbox {
    fn for_reading(&self, path: FilePath) -> Result<FilePath> {
        self.locate(path, false)
    }

    fn for_changing(&self, path: FilePath) -> Result<FilePath> {
        self.locate(path, true)
    }

    fn with_real_paths(&self, text: String) -> Result<String> {
        Ok(self.copies.lock()?.with_real_paths(&text))
    }

    fn scratch_folder(&self) -> Result<PathBuf> {
        Ok(self.folder.join("scratch"))
    }

    fn print(&self, text: Blob) -> Result<()> {
        Ok(self.printed.lock()?.write_all(&text)?)
    }

    fn note_skipped(&self, subject: String, reason: String) -> Result<()> {
        self.skipped.lock()?.entry(subject).or_insert(reason);
        Ok(())
    }

    fn add_database(&self, database: SandboxedDatabaseRef) -> Result<()> {
        self.databases.lock()?.push(database);
        Ok(())
    }
}
