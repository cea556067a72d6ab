//! The files of one run of a subjob, which commit together, whichever packs write them.

use std::{
    collections::{BTreeMap, HashSet},
    path::{Path, PathBuf},
    sync::{Arc, Mutex},
};

use rowmill_sdk::{Error, Lifetime, Result, Run, Transaction, TransactionRef, bail, interface};

use super::{Destination, ledger::Ledger, syncs::Syncs};

/// Every pack looks here, so the first to open a file keeps the list for them all.
const KEY: &str = "rowmill/the files of the subjob";

/// So many files could pass the usual limit on open ones.
#[cfg(unix)]
const MANY: usize = 64;

interface! {
    /// The files that a subjob writes. Every run locks them in the order of their paths, so no two runs
    /// wait for each other.
    pub(super) trait FileSet => FileSetRef {
        /// Has `file` prepare and commit with the others.
        fn add(path: String, file: TransactionRef) -> ();
        /// Takes a path or a lock for one component, and gives whether it was free.
        fn claim(name: String) -> bool;
        /// Whether a component has taken `name`.
        fn is_claimed(name: String) -> bool;
    }
}

#[derive(Clone, Default)]
struct Outputs {
    /// Those that have yet to commit or abort.
    files: Arc<Mutex<BTreeMap<PathBuf, TransactionRef>>>,
    claimed: Arc<Mutex<HashSet<String>>>,
}

impl FileSet for Outputs {
    fn add(&self, path: String, file: TransactionRef) -> Result<()> {
        let mut files = self.files.lock()?;
        #[cfg(unix)]
        if files.len() == MANY {
            use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
            // Each stays open until the commit. If the limit can't be raised, an open says so in time.
            let maximum = getrlimit(Resource::Nofile).maximum;
            let _ = setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum });
        }
        files.insert(path.into(), file);
        Ok(())
    }

    fn claim(&self, name: String) -> Result<bool> {
        Ok(self.claimed.lock()?.insert(name))
    }

    fn is_claimed(&self, name: String) -> Result<bool> {
        Ok(self.claimed.lock()?.contains(&name))
    }
}

impl Transaction for Outputs {
    fn prepare(&self) -> Result<()> {
        self.files.lock()?.values().try_for_each(TransactionRef::prepare)
    }

    fn commit(&self) -> Result<()> {
        let mut files = self.files.lock()?;
        while let Some(file) = files.first_entry() {
            file.get().commit()?;
            file.remove();
        }
        Ok(())
    }

    fn abort(&self) -> Result<()> {
        let files = std::mem::take(&mut *self.files.lock()?);
        Error::all(files.values().filter_map(|file| file.abort().err()))
    }
}

/// What one component's files share with the rest of the subjob and of the run.
#[derive(Clone)]
pub(super) struct Context {
    pub run: Run,
    pub files: FileSetRef,
    pub ledger: Ledger,
    pub syncs: Arc<Syncs>,
}

impl Context {
    pub fn of(run: &Run) -> Result<Self> {
        let outputs = Outputs::default();
        let offered = FileSetRef::new(outputs.clone());
        let files = FileSetRef(run.share(Lifetime::Subjob, KEY.into(), offered.0.clone())?);
        if files.0 == offered.0 {
            run.enlist(Lifetime::Subjob, TransactionRef::new(outputs))?;
        }
        Ok(Self { run: run.clone(), files, ledger: Ledger::of(run)?, syncs: Syncs::of(run)? })
    }

    pub fn claim(&self, path: &Path) -> Result<()> {
        if !self.files.claim(rowmill_sdk_os::path_key(&path.to_string_lossy()))? {
            bail!("another component of the subjob writes it too");
        }
        Ok(())
    }

    /// Has `file`, which locks `path`, commit with the subjob.
    pub fn enlist(&self, path: &Path, file: TransactionRef) -> Result<()> {
        self.claim(path)?;
        self.files.add(path.to_string_lossy().into(), file)
    }
}

/// A [`Transaction`] whose steps need no lock of their own, and whose errors get the file's name.
pub(super) trait Steps: Send + 'static {
    fn destination(&self) -> &Destination;
    fn prepare(&mut self) -> Result<()>;
    fn commit(&mut self) -> Result<()>;
    fn abort(&mut self) -> Result<()>;
}

pub(super) fn of(steps: impl Steps) -> TransactionRef {
    TransactionRef::new(Locked(Mutex::new(steps)))
}

pub(super) struct Locked<S>(pub Mutex<S>);

impl<S: Steps> Locked<S> {
    pub fn apply<T>(&self, step: impl FnOnce(&mut S) -> Result<T>) -> Result<T> {
        let mut steps = self.0.lock()?;
        step(&mut steps).map_err(|error| steps.destination().failed(error))
    }
}

impl<S: Steps> Transaction for Locked<S> {
    fn prepare(&self) -> Result<()> {
        self.apply(S::prepare)
    }

    fn commit(&self) -> Result<()> {
        self.apply(S::commit)
    }

    fn abort(&self) -> Result<()> {
        self.apply(S::abort)
    }
}

/// Counts the component's rows as rolled back if the subjob fails. Opening a [`Destination`] does so too:
/// this is for a writer that takes rows before it opens its file, or whose file another component opens.
pub fn undo_rows_on_abort(run: &Run) -> Result<()> {
    run.enlist(Lifetime::Subjob, TransactionRef::new(Undoing(run.clone())))
}

struct Undoing(Run);

impl Transaction for Undoing {
    fn prepare(&self) -> Result<()> {
        Ok(())
    }

    fn commit(&self) -> Result<()> {
        Ok(())
    }

    fn abort(&self) -> Result<()> {
        self.0.undo_rows(None)
    }
}
