//! Output files that appear whole or not at all.
//!
//! Bytes go to a file with no name, which a kill can't leave behind. When the subjob prepares, the
//! target is locked, and that file either gets a name beside it, to be renamed over it at the commit,
//! or is copied to its end under a journal.

mod assembly;
mod direct;
mod framing;
mod gathering;
mod ledger;
mod lock;
mod packing;
mod parts;
mod staged;
mod stream;
mod target;
mod transaction;

use std::{
    borrow::Cow,
    fs::File,
    io::{self, Write},
    path::{Path, PathBuf},
    sync::{Arc, Mutex, atomic::Ordering::Relaxed},
};

use assembly::Assemble;
pub use assembly::Assembly;
use direct::Direct;
pub use framing::Framing;
use gathering::{Folder, Gathering, Part};
use ledger::{Ledger, Writer};
use packing::Codec;
pub use parts::Parts;
use staged::Staged;
use stream::Stream;
use transaction::Outputs;

use crate::{
    Error, FilePath, Lifetime, Ordered, Out, Plan, Result, Run, TransactionRef, error,
    files::input::has_extension,
    settings::url_scheme,
    spread::{Role, Spread},
};

/// A file that a component will write, as it is planned.
#[derive(Clone)]
pub struct Destination {
    path: PathBuf,
    append: Option<bool>,
    may_replace: bool,
    framing: Arc<Framing>,
    codec: Option<Codec>,
    usual_extension: &'static str,
    assemble: Option<Arc<Assemble>>,
    /// The job and the component, which tell who has written a file before.
    component: Arc<str>,
}

impl Destination {
    /// Claims `file` for the component.
    ///
    /// `append` is the component's setting. With none, the file is replaced, unless the component has
    /// written it before in this run.
    pub fn plan(plan: &Plan, file: &FilePath, append: Option<bool>) -> Self {
        let destination = Self::unclaimed(plan, file, append);
        if plan.is_known("file") && !destination.is_stream() {
            plan.claim_file(file);
        }
        destination
    }

    /// For a file that several components of a subjob share, of which only one then opens it.
    pub fn unclaimed(plan: &Plan, file: &FilePath, append: Option<bool>) -> Self {
        if target::is_standard_output(file) {
            plan.effects(|effects| effects.prints = true);
        }
        let component = format!("{}/{}/{}", plan.job().project, plan.job().name, plan.name()).into();
        let (path, framing) = (file.path.clone(), Arc::default());
        Self {
            path,
            append,
            may_replace: true,
            framing,
            codec: None,
            usual_extension: "",
            assemble: None,
            component,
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

    /// Whether a file that the component hasn't written in this run may be replaced. It starts out true.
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
        let ledger = Ledger::of(run)?;
        let open = || {
            if self.path.to_str().and_then(url_scheme).is_some() {
                return Err(error!("a writer takes no URL").help("write a local file, and then upload it"));
            }
            if self.is_stream() {
                let is_printed = target::is_standard_output(&self.path);
                let direct = (!is_printed).then(|| Direct::open(&self.path, run)).transpose()?;
                let is_first = ledger.note_written(self.writer(self.path.clone()))?;
                return Ok(Channel::Stream(Stream::open(self, direct, is_first, run)?));
            }
            self.stage(ledger, run)
        };
        let channel = open().map_err(|error: Error| self.failed(error))?;
        Ok(OutputFile { destination: self.clone(), channel, turn: Ordered::default() })
    }

    fn writer(&self, path: PathBuf) -> Writer {
        Writer { component: self.component.clone(), path }
    }

    /// Where the bytes of a file wait for the commit.
    fn stage(&self, ledger: Arc<Ledger>, run: &Run) -> Result<Channel> {
        let parts = match run.role()? {
            Role::Part(path) => {
                let part = Part::create(self, &path)?;
                run.enlist(Lifetime::Subjob, TransactionRef::sharing(part.clone()))?;
                return Ok(Channel::Part(part));
            }
            Role::Gather { parts, as_folder: true } => {
                let real = self.path.canonicalize().or_else(|_| target::resolve(&self.path))?;
                let folder = Folder::open(self.clone(), self.writer(real), ledger, parts)?;
                let own = folder.own.clone();
                run.enlist(Lifetime::Subjob, TransactionRef::new(folder))?;
                return Ok(Channel::Part(own));
            }
            Role::Gather { parts, .. } => parts,
            _ => None,
        };
        let mut staged = Staged::open(self.clone(), self.writer(target::resolve(&self.path)?), ledger)?;
        staged.gathering =
            parts.map(|parts| Gathering::begin(self, staged.path(), Some(parts))).transpose()?;
        Ok(Channel::Staged(Outputs::add(run, staged)?))
    }

    /// `bytes` as they go into the file.
    pub fn pack<'b>(&self, bytes: &'b [u8]) -> Result<Packed<'b>> {
        Ok(Packed(match self.codec {
            Some(codec) if !bytes.is_empty() => codec.pack(bytes)?.into(),
            _ => bytes.into(),
        }))
    }

    /// Whether the rows go after those of a file that exists. It fails if they may not replace them either.
    fn adds(&self, writer: &Writer, ledger: &Ledger) -> Result<bool> {
        let is_ours = ledger.has_written(writer)?;
        let adds = self.append.unwrap_or(is_ours);
        if !adds && !is_ours && !self.may_replace {
            return Err(error!("it exists already").help("remove it first, or set `replace = true`"));
        }
        Ok(adds)
    }

    fn failed(&self, error: impl Into<Error>) -> Error {
        let (error, context) = (error.into(), format!("can't write {}", self.path.display()));
        // One failure may come up through several steps that each name the file.
        if error.message.starts_with(&format!("{context}: ")) { error } else { error.context(context) }
    }
}

/// An open [`Destination`]. All must be written by the end of [`Transform::finish`](crate::Transform::finish).
///
/// It is also an [`io::Write`], with no buffer, for a library that writes a format.
pub struct OutputFile {
    destination: Destination,
    channel: Channel,
    turn: Ordered<()>,
}

enum Channel {
    Stream(Arc<Stream>),
    Staged(Arc<Mutex<Staged>>),
    Part(Arc<Part>),
}

/// Bytes that [`Destination::pack`] has compressed, if the file is.
pub struct Packed<'b>(Cow<'b, [u8]>);

impl OutputFile {
    /// Writes the bytes of a batch after those of all earlier rows. It takes the call's [turn](Out::turn).
    pub fn write_in_turn(&self, bytes: &[u8], out: &mut Out) -> Result<()> {
        if matches!(&self.channel, Channel::Stream(stream) if stream.is_printed()) {
            return out.print_rows(bytes.to_vec());
        }
        let packed = self.destination.pack(bytes)?;
        let _turn = out.turn(&self.turn)?;
        self.write_packed(&packed)
    }

    /// Writes at once, for a caller that keeps the order itself. Each call is compressed on its own,
    /// so write large pieces.
    pub fn write_now(&self, bytes: &[u8]) -> Result<()> {
        self.write_packed(&self.destination.pack(bytes)?)
    }

    /// As [`OutputFile::write_now`], for a caller that has packed the bytes ahead of its turn.
    pub fn write_packed(&self, bytes: &Packed) -> Result<()> {
        match &self.channel {
            Channel::Stream(stream) => stream.write(&bytes.0),
            Channel::Part(part) => part.write(&bytes.0).map_err(|error| self.destination.failed(error)),
            Channel::Staged(staged) => {
                staged.lock()?.write(&bytes.0).map_err(|error| self.destination.failed(error))
            }
        }
    }

    /// Has the commit leave no file in place of this one. A file that was to be added to stays as it is.
    pub fn discard(&self) -> Result<()> {
        match &self.channel {
            Channel::Staged(staged) => staged.lock()?.is_discarded = true,
            Channel::Part(part) => part.is_discarded.store(true, Relaxed),
            Channel::Stream(_) => {}
        }
        Ok(())
    }
}

impl Write for OutputFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.write_now(bytes).map(|()| bytes.len()).map_err(|error| io::Error::other(error.to_string()))
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// The key under which this pack shares something. Each pack has its own copy of the SDK, and can't
/// open another's values.
fn own_key(what: &str) -> String {
    static THIS_PACK: u8 = 0;
    format!("{what} of {:p}", &THIS_PACK)
}
