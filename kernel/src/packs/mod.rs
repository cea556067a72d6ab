//! Finding packs, and loading only those that are used.

mod bundled;
mod checked;
mod choose;
mod find;
mod job_pack;
mod load;
mod manifest;
mod older;
mod receipt;

use std::{
    collections::HashMap,
    path::PathBuf,
    sync::{Arc, Mutex, OnceLock},
};

pub use choose::Choice;
use find::Search;
pub use find::home;
pub use load::{Embedder, Pack};
use load::{PackHost, Trial};
pub use older::Clocks;
use rowmill_sdk::{
    Descriptor, Error, Handle, JobInfo, Result, error,
    language::{Function, LanguageRef},
    protocol::PackRef,
};
use rowmill_sdk_host::{
    job_pack::JobPack,
    manage::{ADVISER, AdviserRef, CATALOG, CatalogRef, EXAMINER, ExaminerRef, Lock, Manifest, refuse_abi},
    workbench::Shape,
};

use crate::threads::lock;

/// The packs as one job sees them, with one version of each.
#[derive(Default)]
pub struct Packs {
    /// Every version that was found, in order of preference.
    all: Arc<[Pack]>,
    chosen: Vec<Pack>,
    /// The names in the job's `[packs]`.
    stated: Vec<String>,
    pinned_but_absent: Vec<String>,
    passed_over: Vec<Error>,
    types: Mutex<HashMap<String, Arc<ComponentType>>>,
}

/// A kind of component, in its loaded pack.
pub struct ComponentType {
    pub name: String,
    pub pack_name: String,
    pack: PackRef,
    pub knows_instants: bool,
    pub descriptor: Descriptor,
    /// The same without its reference page, which is most of it.
    pub brief_descriptor: Descriptor,
    /// Whether any of its settings names a port. If none does, wiring need not resolve them.
    pub may_have_lookups: bool,
}

impl ComponentType {
    /// Its pack, as `job` must call it.
    pub fn pack(&self, job: &JobInfo) -> PackRef {
        if self.knows_instants { self.pack.clone() } else { Clocks::of(job).pack(self.pack.clone()) }
    }
}

impl Packs {
    /// Looks in the folders that the user names, among those that come with Rowmill, and among those
    /// that are installed.
    pub fn find(named: &[PathBuf], embedder: Arc<dyn Embedder>) -> Self {
        let Search { manifests, passed_over } = Search::everywhere(named);
        let host = Arc::new(PackHost { manifests, embedder, trial: OnceLock::new() });
        let all = host.manifests.iter().map(|manifest| Pack::new(manifest.clone(), host.clone()));
        Self { passed_over, ..Self::choosing(all.collect()) }
    }

    /// Puts each pack that is loaded from now on under one trial of `pack test`.
    pub fn start_trial(&self, name: String) -> Result<()> {
        let examiner =
            self.service(EXAMINER)?.ok_or_else(|| error!("no pack offers the service `{EXAMINER}`"))?;
        if let Some(pack) = self.all.first() {
            pack.host.trial.get_or_init(|| Trial { name, examiner: ExaminerRef(examiner) });
        }
        Ok(())
    }

    fn choosing(all: Arc<[Pack]>) -> Self {
        let is_best = |pack: &&Pack| {
            choose::best(&all, &pack.manifest.name, |_| true).is_some_and(|best| std::ptr::eq(best, *pack))
        };
        Self { chosen: all.iter().filter(is_best).cloned().collect(), all, ..Self::default() }
    }

    pub fn warn_of_passed_over(&self) {
        self.passed_over.iter().for_each(|error| tracing::warn!("no pack was taken from {error}"));
        // Another version, or another pack's component of the same name, would take its place unnoticed.
        for Manifest { path, abi, .. } in self.all.iter().map(|pack| &pack.manifest) {
            refuse_abi(*abi)
                .inspect(|why| tracing::warn!("no pack was taken from {}: {why}", path.display()));
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = &Pack> {
        self.chosen.iter()
    }

    /// The name in `written`, which may start with `pack:`, and the packs that list it.
    fn offering<'a>(&self, written: &'a str, list: impl Fn(&Pack) -> &[String]) -> (&'a str, Vec<&Pack>) {
        let (pack_name, name) =
            written.split_once(':').map_or((None, written), |(pack, name)| (Some(pack), name));
        let offers = |pack: &&Pack| {
            pack_name.is_none_or(|wanted| wanted == pack.manifest.name)
                && list(pack).iter().any(|offered| offered == name)
        };
        let offering = self.iter().filter(offers).collect();
        (name, narrowed(offering, |pack| pack.manifest.refusal.is_none()))
    }

    /// The component that a job calls `tName`, or `pack:tName`.
    pub fn component(&self, written: &str) -> Result<Arc<ComponentType>> {
        if let Some(known) = lock(&self.types).get(written) {
            return Ok(known.clone());
        }
        let (name, offering) = self.offering(written, |pack| &pack.manifest.components);
        let choice = |pack: &str| format!("choose one, as in `type = \"{pack}:{name}\"`");
        let pack = sole(name, &offering, choice)?.ok_or_else(|| self.no_such_component(written, name))?;
        let loaded = pack.load()?;
        let mut descriptor = loaded.describe(name.into())?;
        let page = (descriptor.settings.take(), std::mem::take(&mut descriptor.variables));
        let brief_descriptor = descriptor.clone();
        (descriptor.settings, descriptor.variables) = page;
        let found = ComponentType {
            name: name.into(),
            pack_name: pack.manifest.name.clone(),
            pack: loaded,
            knows_instants: pack.manifest.knows_instants,
            may_have_lookups: Shape::uses_format(&descriptor.settings, &["port", "reloaded-port"]),
            descriptor,
            brief_descriptor,
        };
        Ok(lock(&self.types).entry(written.into()).or_insert(Arc::new(found)).clone())
    }

    /// The name of the pack that offers a component.
    pub fn offering_component(&self, written: &str) -> Option<&str> {
        self.offering(written, |pack| &pack.manifest.components)
            .1
            .first()
            .map(|pack| pack.manifest.name.as_str())
    }

    fn no_such_component(&self, written: &str, name: &str) -> Error {
        let error = error!("there is no component type named `{written}`");
        if let Some(help) = self.what_to_install(name).or_else(|| self.what_to_write(name)) {
            return error.help(help);
        }
        let help = match self.chosen.is_empty() {
            true => "no packs were found beside the binary: build them too, with `cargo build --workspace`",
            false => "`rowmill components` lists them all",
        };
        let error = error.help(help).suggest(written, self.iter().flat_map(|pack| &pack.manifest.components));
        match self.pinned_but_absent.first() {
            Some(absent) => error.help(format!(
                "{} pins `{absent}`, which is not installed: {}",
                Lock::FILE,
                choose::INSTALL_LOCKED
            )),
            None => error,
        }
    }

    /// Says which component takes the place of `name`, if a pack knows it as another tool's.
    fn what_to_write(&self, name: &str) -> Option<String> {
        AdviserRef(self.service(ADVISER).ok()??).instead_of(name.into()).ok()?
    }

    /// Says which pack offers `name`, if an index knows.
    fn what_to_install(&self, name: &str) -> Option<String> {
        let pack = CatalogRef(self.service(CATALOG).ok()??).offering(name.into()).ok()??;
        let how = match self.pinned_but_absent.contains(&pack) {
            true => choose::INSTALL_LOCKED.into(),
            false => format!("run `rowmill pack install {pack}`"),
        };
        Some(format!("the pack `{pack}` offers it: {how}"))
    }

    pub fn function(&self, written: &str, job: &JobInfo) -> Result<Option<Function>> {
        let (name, offering) = self.offering(written, |pack| &pack.manifest.functions);
        let offering = narrowed(offering, |pack| self.stated.contains(&pack.manifest.name));
        match sole(name, &offering, |_| "list only the one that you mean under `[packs]`".into())? {
            Some(pack) if JobPack::is_at(&pack.manifest.path) => {
                self.routine_function(pack, name, job).map(Some)
            }
            Some(pack) => pack.load()?.function(name.into()).map(Some),
            None => self
                .what_to_install(name)
                .map_or(Ok(None), |help| Err(error!("no installed pack offers `{name}`").help(help))),
        }
    }

    pub fn language_pack(&self) -> Result<&Pack> {
        self.iter()
            .find(|pack| pack.manifest.language)
            .ok_or_else(|| error!("no pack offers an expression language"))
    }

    pub fn language(&self, job: &JobInfo) -> Result<LanguageRef> {
        let pack = self.language_pack()?;
        if pack.manifest.knows_instants { pack.load()? } else { Clocks::of(job).pack(pack.load()?) }
            .language()
    }

    fn offering_service(&self, name: &str) -> Option<&Pack> {
        self.iter().find(|pack| pack.manifest.services.iter().any(|offered| offered == name))
    }

    /// A service, as a component of `job` must call it.
    pub fn service_for(
        &self,
        name: &str,
        asker_knows_instants: bool,
        job: &JobInfo,
    ) -> Result<Option<Handle>> {
        let Some(pack) = self.offering_service(name) else { return Ok(None) };
        let service = pack.load()?.service(name.into())?;
        Ok(Some(match pack.manifest.knows_instants {
            knows if knows == asker_knows_instants => service,
            knows => Clocks::of(job).service(name, service, !knows),
        }))
    }

    pub fn service(&self, name: &str) -> Result<Option<Handle>> {
        self.offering_service(name).map(|pack| pack.load()?.service(name.into())).transpose()
    }
}

/// Keeps only the `preferred` packs, unless none is.
fn narrowed(mut packs: Vec<&Pack>, preferred: impl Fn(&&Pack) -> bool) -> Vec<&Pack> {
    if packs.iter().any(&preferred) {
        packs.retain(preferred);
    }
    packs
}

/// The pack that offers `name`, of which there must not be two.
fn sole<'a>(name: &str, packs: &[&'a Pack], choice: impl Fn(&str) -> String) -> Result<Option<&'a Pack>> {
    let [first, second, ..] = packs else { return Ok(packs.first().copied()) };
    let (first, second) = (&first.manifest.name, &second.manifest.name);
    Err(error!("the packs `{first}` and `{second}` both offer `{name}`").help(choice(first)))
}
