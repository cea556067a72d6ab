//! The files of one run of a subjob, which commit together.

use std::{
    collections::BTreeMap,
    path::PathBuf,
    sync::{Arc, Mutex},
};

use super::{own_key, staged::Staged};
use crate::{Error, Lifetime, Result, Run, Transaction, TransactionRef, bail};

/// So many files could pass the usual limit on open ones.
#[cfg(unix)]
const MANY: usize = 64;

/// Every run locks its files in the order of their paths, so no two wait for each other.
#[derive(Default)]
pub(super) struct Outputs(Mutex<BTreeMap<PathBuf, Arc<Mutex<Staged>>>>);

impl Outputs {
    pub fn add(run: &Run, file: Staged) -> Result<Arc<Mutex<Staged>>> {
        let outputs = run.shared::<Self>(Lifetime::Subjob, &own_key("the files open"))?;
        let mut files = outputs.0.lock()?;
        if files.contains_key(file.path()) {
            bail!("another component of the subjob writes it too");
        }
        #[cfg(unix)]
        if files.len() == MANY {
            use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
            // Each stays open until the commit. If the limit can't be raised, an open says so in time.
            let maximum = getrlimit(Resource::Nofile).maximum;
            let _ = setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum });
        }
        if files.is_empty() {
            run.enlist(Lifetime::Subjob, TransactionRef::sharing(outputs.clone()))?;
        }
        Ok(files.entry(file.path().into()).or_insert(Arc::new(Mutex::new(file))).clone())
    }
}

fn apply(file: &Mutex<Staged>, step: fn(&mut Staged) -> Result<()>) -> Result<()> {
    let mut file = file.lock()?;
    step(&mut file).map_err(|error| file.destination.failed(error))
}

impl Transaction for Outputs {
    fn prepare(&self) -> Result<()> {
        self.0.lock()?.values().try_for_each(|file| apply(file, Staged::prepare))
    }

    fn commit(&self) -> Result<()> {
        self.0.lock()?.values().try_for_each(|file| apply(file, Staged::commit))
    }

    fn abort(&self) -> Result<()> {
        let files = self.0.lock()?;
        Error::all(files.values().filter_map(|file| apply(file, Staged::abort).err()))
    }
}
