//! Loading one pack, and what it can ask of the kernel outside any job.

use std::{
    path::PathBuf,
    sync::{Arc, OnceLock},
};

use rowmill_sdk::{
    Error, Result,
    boundary::abi::{self, LoadError},
    error,
    manage::Manifest,
    protocol::{Host, HostRef, PackRef},
    testing::Trial,
    workbench::Workbench,
};

use super::{choose::Pinned, find, manifest};
use crate::{console, workbench};

pub struct Kernel {
    pub manifests: Vec<Manifest>,
    pub trial: Option<Trial>,
}

#[derive(Clone)]
pub struct Pack {
    pub manifest: Manifest,
    /// What the job's lock says of it.
    pub pinned: Option<Arc<Pinned>>,
    kernel: Arc<Kernel>,
    /// Shared by all jobs that choose it.
    loaded: Arc<OnceLock<Result<PackRef>>>,
}

impl Pack {
    pub fn new(manifest: Manifest, kernel: Arc<Kernel>) -> Self {
        Self { manifest, pinned: None, kernel, loaded: Arc::default() }
    }

    pub fn load(&self) -> Result<PackRef> {
        self.pinned.as_ref().map_or(Ok(()), |pinned| pinned.vet(&self.manifest))?;
        self.loaded.get_or_init(|| self.open()).clone()
    }

    pub fn is_loaded(&self) -> bool {
        self.loaded.get().is_some_and(Result::is_ok)
    }

    fn open(&self) -> Result<PackRef> {
        let Manifest { path, refusal, .. } = &self.manifest;
        let refuse = |why: &str| error!("the pack {} can't be loaded: {why}", path.display());
        if let Some(refusal) = refusal {
            return Err(refuse(refusal));
        }
        let pack = match abi::load(path, HostRef::sharing(self.kernel.clone()).0.into()) {
            Ok(object) => PackRef(object.into()),
            Err(LoadError::Library(error)) => return Err(refuse(&Error::from(error).message)),
            Err(LoadError::Layout) => return Err(refuse("it was built against another ABI")),
        };
        Ok(match &self.kernel.trial {
            Some(trial) => trial.wrap(pack),
            None => pack,
        })
    }
}

impl Host for Kernel {
    fn log_level(&self) -> Result<String> {
        Ok(console::level().to_string())
    }

    fn log(&self, level: String, message: String) -> Result<()> {
        console::log(&level, &message);
        Ok(())
    }

    fn home(&self) -> Result<PathBuf> {
        find::home()
    }

    fn packs(&self) -> Result<Vec<Manifest>> {
        Ok(self.manifests.clone())
    }

    fn inspect(&self, path: PathBuf) -> Result<Manifest> {
        manifest::read(&path)
    }

    fn workbench(&self) -> Result<Workbench> {
        workbench::get()
    }
}
