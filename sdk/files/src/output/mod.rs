//! Output files that appear whole or not at all.
//!
//! Bytes go to a file with no name, which a kill can't leave behind. When the subjob prepares, the
//! target is locked, and that file either gets a name beside it, to be renamed over it at the commit,
//! or is copied to its end under a journal.

mod assembly;
mod body;
mod direct;
mod framing;
mod gathering;
mod intake;
mod journal;
mod kept;
mod ledger;
mod lock;
mod packing;
mod parts;
mod scratch;
mod sharing;
mod spare;
mod staged;
mod stream;
mod syncs;
mod target;
mod transaction;
mod unfinished;
mod written;

use std::{
    fs::File,
    path::{Path, PathBuf},
    sync::Arc,
};

use assembly::Assemble;
pub use assembly::Assembly;
use body::Body;
pub use body::{OutputFile, Pending};
pub use framing::Framing;
use gathering::{Folder, Gathering, Part};
pub use intake::{HeldRows, note_listing};
pub(super) use journal::Committed;
pub use kept::{recover_input, recover_named};
pub(super) use ledger::note_read;
pub use ledger::{note_missing, note_remote_file_taken, real_place};
pub use lock::repair;
use packing::Codec;
pub use parts::Parts;
use rowmill_sdk::{
    Error, FilePath, Lifetime, Plan, Result, Run, TransactionRef, error,
    spread::{Role, Spread},
    url_scheme,
};
pub use scratch::Scratch;
use sharing::Sharing;
use staged::Staged;
use stream::Stream;
pub use target::check_removable;
pub(super) use target::nearest_folder;
use transaction::Context;
pub use transaction::undo_rows_on_abort;
pub use written::WrittenFiles;

use crate::input::has_extension;

/// A file that a component will write, as it is planned.
#[derive(Clone)]
pub struct Destination {
    path: PathBuf,
    append: Option<bool>,
    may_replace: bool,
    /// Whether it is replaced each time, though the job has not asked for that.
    is_download: bool,
    framing: Arc<Framing>,
    codec: Option<Codec>,
    usual_extension: &'static str,
    assemble: Option<Arc<Assemble>>,
    /// The job and the component, which tell who has written a file before.
    component: Arc<str>,
    sharing: Sharing,
}

impl Destination {
    /// Claims `file` for the component.
    ///
    /// `append` is the component's setting. With none, the file is replaced, unless this run has
    /// written it before. The rows are then added, or refused if they don't [fit](Destination::holding).
    pub fn plan(plan: &Plan, file: &FilePath, append: Option<bool>) -> Self {
        let destination = Self::unclaimed(plan, file, append);
        if plan.is_known("file") && !destination.is_stream() {
            plan.claim_file(file);
        }
        destination.probe(plan);
        destination
    }

    /// For `check --connect`, tests that the file can be written. [`Destination::plan`] calls this.
    pub fn probe(&self, plan: &Plan) {
        match (plan.probe(), self.check_local()) {
            (None, _) => {}
            (Some(probe), _) if self.is_stream() => probe.makes([]),
            (Some(probe), Ok(())) => crate::probe_output(&probe, "file", &self.path),
            (Some(probe), Err(error)) => {
                _ = probe.test("its `file`", &["file"], &[], |_| Err(error.at(["file"])))
            }
        }
    }

    /// For a file that several components of a subjob share, of which only one then opens it.
    pub fn unclaimed(plan: &Plan, file: &FilePath, append: Option<bool>) -> Self {
        if target::is_standard_output(file) {
            plan.effects(|effects| effects.prints = true);
        }
        let component = ledger::name_of(plan.name(), plan.job()).into();
        let (path, framing) = (file.path.clone(), Arc::default());
        Self {
            path,
            append,
            may_replace: true,
            is_download: false,
            framing,
            codec: None,
            usual_extension: "",
            assemble: None,
            component,
            sharing: Sharing::Alone,
        }
    }

    /// Gives the format's usual extension, for the file inside a `.zip` whose name doesn't show one.
    /// It goes ahead of [`Destination::framed`].
    pub fn of_kind(self, usual_extension: &'static str) -> Self {
        Self { usual_extension, ..self }
    }

    /// Makes it a text file: says what it has around its rows and how rows are added to it, and has it
    /// compressed if it is named `.gz`, `.zst` or `.zip`.
    pub fn framed(self, framing: Framing) -> Self {
        let (codec, extension) = (Codec::of(&self.path), self.usual_extension);
        let framing = framing.packed(codec).expect("compressing in memory fails only when memory does");
        let framed = Self { framing: framing.into(), codec, ..self };
        match has_extension(&framed.path, "zip") {
            true => framed.assembled(move |parts| packing::zip(parts, extension)),
            false => framed,
        }
    }

    /// For a format that is put together at the end, or that has to be rewritten to be added to.
    /// `assemble` runs under the file's lock, and gives the new file: what was written, or a scratch file.
    pub fn assembled(self, assemble: impl Fn(Assembly) -> Result<File> + Send + Sync + 'static) -> Self {
        Self { assemble: Some(Arc::new(assemble)), ..self }
    }

    /// Whether a file that this run hasn't written may be replaced. It starts out true.
    pub fn may_replace(self, may_replace: bool) -> Self {
        Self { may_replace, ..self }
    }

    /// Whether it is standard output, a device or a pipe.
    pub fn is_stream(&self) -> bool {
        target::is_standard_output(&self.path) || target::is_direct(&self.path)
    }

    /// How its writer can be divided, if the bytes of a row depend on that row alone.
    pub fn spread(&self) -> Spread {
        match self.is_stream() {
            true => Spread::Not("it writes a stream".into()),
            false if self.assemble.is_some() || self.framing.is_enclosed() => {
                Spread::Not("its file is one whole document or archive".into())
            }
            false => Spread::Parts,
        }
    }

    /// Whether a run that writes rows in several commits leaves the same bytes as it would with one.
    pub fn adds_plainly(&self) -> bool {
        let is_whole = self.assemble.is_some() || self.framing.is_enclosed();
        self.append != Some(false) && self.codec.is_none() && !is_whole && !self.is_stream()
    }

    /// The same, for another of the files that a component spreads its rows over.
    pub fn at(&self, path: PathBuf) -> Self {
        Self { path, ..self.clone() }
    }

    /// Its absolute path, or `-`.
    pub fn name(&self) -> String {
        let absolute = std::path::absolute(&self.path).ok().filter(|_| self.path != Path::new("-"));
        absolute.as_ref().unwrap_or(&self.path).to_string_lossy().replace(std::path::MAIN_SEPARATOR, "/")
    }

    /// Its path with every link followed, which is the same for all the names of one file.
    pub fn real_path(&self) -> Result<PathBuf> {
        if self.is_stream() {
            Ok(self.path.clone())
        } else {
            target::resolve(&self.path).map_err(|error| self.failed(error))
        }
    }

    /// Opens it for this run of the subjob, which then commits or aborts it.
    pub fn open(&self, run: &Run) -> Result<OutputFile> {
        let open = || {
            self.check_local()?;
            let context = Context::of(run)?;
            if self.is_stream() { Stream::open(self, &context) } else { self.stage(context) }
        };
        let body = open().map_err(|error| self.failed(error))?;
        Ok(OutputFile::new(body))
    }

    fn check_local(&self) -> Result<()> {
        match self.path.to_str().and_then(url_scheme) {
            Some(_) => Err(error!("a writer takes no URL").help("write a local file, and then upload it")),
            None => Ok(()),
        }
    }

    /// Where the bytes of a file wait for the commit.
    fn stage(&self, context: Context) -> Result<Arc<Body>> {
        let parts = match context.run.role()? {
            Role::Part(path) => {
                let part = Part::create(self, &path)?;
                let body = part.0.clone();
                context.run.enlist(Lifetime::Subjob, TransactionRef::new(part))?;
                return Ok(body);
            }
            Role::Gather { parts, as_folder: true } => {
                let real = self.real_place()?;
                let folder = Folder::open(self.clone(), real.clone(), context.clone(), parts)?;
                let body = folder.own.0.clone();
                context.enlist(&real, TransactionRef::new(folder))?;
                return Ok(body);
            }
            Role::Gather { parts, .. } => parts,
            _ => None,
        };
        let path = target::resolve(&self.path)?;
        let mut staged = Staged::open(self.clone(), path.clone(), context.clone())?;
        staged.gathering = parts.map(|parts| Gathering::begin(self, &path, Some(parts))).transpose()?;
        let body = staged.body.clone();
        context.enlist(&path, transaction::of(staged))?;
        Ok(body)
    }

    fn failed(&self, error: impl Into<Error>) -> Error {
        let (error, context) = (error.into(), format!("can't write {}", self.path.display()));
        // One failure may come up through several steps that each name the file.
        if error.message.starts_with(&format!("{context}: ")) { error } else { error.context(context) }
    }
}

/// The key under which this pack shares something. Each pack has its own copy of the SDK, and can't
/// open another's values.
fn pack_key(what: &str) -> String {
    static THIS_PACK: u8 = 0;
    format!("{what} of {:p}", &THIS_PACK)
}
