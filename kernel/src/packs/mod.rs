//! Finding packs, and loading only those that are used.

mod manifest;

use std::{
    collections::HashMap,
    env,
    path::{Path, PathBuf},
    sync::{Arc, Mutex, OnceLock},
};

pub use manifest::Manifest;
use rowmill_sdk::{
    Descriptor, Error, Handle, Result,
    boundary::abi::{self, LoadError},
    error,
    language::LanguageRef,
    protocol::{Host, HostRef, PackRef},
};
use tracing::Level;

use crate::{console, threads::lock};

/// Every pack that was found.
pub struct Packs {
    packs: Vec<Pack>,
    passed_over: Vec<Error>,
    types: Mutex<HashMap<String, Arc<ComponentType>>>,
}

pub struct Pack {
    pub manifest: Manifest,
    path: PathBuf,
    loaded: OnceLock<Result<PackRef>>,
}

/// A kind of component, in its loaded pack.
pub struct ComponentType {
    pub name: String,
    pub pack_name: String,
    pub pack: PackRef,
    pub descriptor: Descriptor,
}

impl Packs {
    /// Looks in the folders that the user names, and then beside the binary. The working directory
    /// and a job's folder are never searched, since a pack is native code.
    pub fn find(named: &[PathBuf]) -> Self {
        let from_environment = env::var_os("ROWMILL_PACKS").unwrap_or_default();
        let from_environment = env::split_paths(&from_environment).filter(|folder| folder != Path::new(""));
        let beside =
            env::current_exe().ok().and_then(|binary| Some(binary.canonicalize().ok()?.parent()?.into()));
        let mut packs: Vec<Pack> = Vec::new();
        let mut passed_over = Vec::new();
        let named = named.iter().cloned().chain(from_environment).map(|folder| (folder, true));
        for (folder, is_named) in named.chain(beside.map(|folder| (folder, false))) {
            // Beside the binary there may be any library, but in a folder of packs one is expected.
            let mut pass_over = |path: &Path, error: Error| {
                passed_over.extend(is_named.then(|| error.context(path.display())))
            };
            for path in libraries_in(&folder).map_err(|error| pass_over(&folder, error)).unwrap_or_default() {
                match Manifest::read(&path) {
                    Ok(manifest) if packs.iter().any(|pack| pack.manifest.name == manifest.name) => {}
                    Ok(manifest) => packs.push(Pack { manifest, path, loaded: OnceLock::new() }),
                    Err(error) => pass_over(&path, error),
                }
            }
        }
        Self { packs, passed_over, types: Mutex::default() }
    }

    pub fn warn_of_passed_over(&self) {
        self.passed_over.iter().for_each(|error| tracing::warn!("no pack was taken from {error}"));
    }

    pub fn iter(&self) -> impl Iterator<Item = &Pack> {
        self.packs.iter()
    }

    /// The component that a job calls `tName`, or `pack:tName`.
    pub fn component(&self, written: &str) -> Result<Arc<ComponentType>> {
        if let Some(known) = lock(&self.types).get(written) {
            return Ok(known.clone());
        }
        let (pack_name, name) =
            written.split_once(':').map_or((None, written), |(pack, name)| (Some(pack), name));
        let offers = |pack: &&Pack| {
            pack_name.is_none_or(|wanted| wanted == pack.manifest.name)
                && pack.manifest.components.iter().any(|own| own == name)
        };
        let pack = match self.iter().filter(offers).collect::<Vec<_>>()[..] {
            [pack] => pack,
            [] => return Err(self.no_such_component(written)),
            [first, second, ..] => {
                let (first, second) = (&first.manifest.name, &second.manifest.name);
                return Err(error!("the packs `{first}` and `{second}` both offer `{name}`")
                    .help(format!("choose one, as in `type = \"{first}:{name}\"`")));
            }
        };
        let loaded = pack.load()?;
        let descriptor = loaded.describe(name.into())?;
        let found = ComponentType {
            name: name.into(),
            pack_name: pack.manifest.name.clone(),
            pack: loaded,
            descriptor,
        };
        Ok(lock(&self.types).entry(written.into()).or_insert(Arc::new(found)).clone())
    }

    fn no_such_component(&self, written: &str) -> Error {
        let help = match self.packs.is_empty() {
            true => "no packs were found beside the binary: build them too, with `cargo build --workspace`",
            false => "`rowmill components` lists them all",
        };
        let known = self.iter().flat_map(|pack| &pack.manifest.components);
        error!("there is no component type named `{written}`").help(help).suggest(written, known)
    }

    pub fn language(&self) -> Result<LanguageRef> {
        let pack = self.iter().find(|pack| pack.manifest.language);
        pack.ok_or_else(|| error!("no pack offers an expression language"))?.load()?.language()
    }

    pub fn service(&self, name: &str) -> Result<Option<Handle>> {
        let pack = self.iter().find(|pack| pack.manifest.services.iter().any(|own| own == name));
        pack.map(|pack| pack.load()?.service(name.into())).transpose()
    }
}

fn libraries_in(folder: &Path) -> Result<Vec<PathBuf>> {
    let paths = folder.read_dir()?.flatten().map(|entry| entry.path());
    let is_library = |path: &PathBuf| path.extension().is_some_and(|own| own == env::consts::DLL_EXTENSION);
    let mut libraries: Vec<_> = paths.filter(is_library).collect();
    libraries.sort();
    Ok(libraries)
}

impl Pack {
    pub fn load(&self) -> Result<PackRef> {
        let load = || {
            let refuse = |why: &str| error!("the pack {} can't be loaded: {why}", self.path.display());
            if let Some(refusal) = &self.manifest.refusal {
                return Err(refuse(refusal));
            }
            match abi::load(&self.path, HostRef::new(Kernel).0.into()) {
                Ok(object) => Ok(PackRef(object.into())),
                Err(LoadError::Library(error)) => Err(refuse(&Error::from(error).message)),
                Err(LoadError::Layout) => Err(refuse("it was built against another ABI")),
            }
        };
        self.loaded.get_or_init(load).clone()
    }
}

struct Kernel;

impl Host for Kernel {
    fn log_level(&self) -> Result<String> {
        Ok(console::level().to_string())
    }

    fn log(&self, level: String, message: String) -> Result<()> {
        match level.parse()? {
            Level::ERROR => tracing::error!("{message}"),
            Level::WARN => tracing::warn!("{message}"),
            Level::INFO => tracing::info!("{message}"),
            Level::DEBUG => tracing::debug!("{message}"),
            Level::TRACE => tracing::trace!("{message}"),
        }
        Ok(())
    }
}
