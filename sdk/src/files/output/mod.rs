//! Output files that appear whole or not at all.
//!
//! Bytes go to a file with no name, which a kill can't leave behind. When the subjob prepares, the
//! target is locked, and that file either gets a name beside it, to be renamed over it at the commit,
//! or is copied to its end under a journal.

mod direct;
mod framing;
mod ledger;
mod lock;
mod staged;
mod target;
mod transaction;

use std::{
    io::{self, Write},
    path::{Path, PathBuf},
    sync::{Arc, Mutex},
};

use direct::Direct;
pub use framing::Framing;
use ledger::{Ledger, Writer};
use staged::Staged;
use transaction::Outputs;

use crate::{Error, FilePath, Ordered, Out, Plan, Result, Run};

/// A file that a component will write, as it is planned.
#[derive(Clone)]
pub struct Destination {
    path: PathBuf,
    append: Option<bool>,
    framing: Arc<Framing>,
    /// The job and the component, which tell who has written a file before.
    component: Arc<str>,
}

impl Destination {
    /// Claims `file` for the component.
    ///
    /// `append` is the component's setting. With none, the file is replaced, unless the component has
    /// written it before in this run. A format that can't be added to passes `Some(false)`.
    pub fn plan(plan: &Plan, file: &FilePath, append: Option<bool>) -> Self {
        if target::is_standard_output(file) {
            plan.effects(|effects| effects.prints = true);
        } else if plan.is_known("file") && !target::is_direct(file) {
            plan.claim_file(file);
        }
        let component = format!("{}/{}/{}", plan.job().project, plan.job().name, plan.name()).into();
        Self { path: file.path.clone(), append, framing: Arc::default(), component }
    }

    /// Says how the file starts, and how rows are added to one that exists.
    pub fn framed(self, framing: Framing) -> Self {
        Self { framing: framing.into(), ..self }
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

    /// Opens it for this run of the subjob, which then commits or aborts it.
    pub fn open(&self, run: &Run) -> Result<OutputFile> {
        let ledger = Ledger::of(run)?;
        let writer = |path: &Path| Writer { component: self.component.clone(), path: path.into() };
        let channel = if target::is_standard_output(&self.path) {
            Channel::Printed(run.clone())
        } else if target::is_direct(&self.path) {
            Channel::Direct(Direct::open(&self.path, run).map_err(|error| self.failed(error))?)
        } else {
            let real = target::resolve(&self.path).map_err(|error| self.failed(error))?;
            let staged =
                Staged::open(self.clone(), writer(&real), ledger).map_err(|error| self.failed(error))?;
            return Ok(self.with_channel(Channel::Staged(Outputs::add(run, staged)?)));
        };
        let file = self.with_channel(channel);
        if ledger.note_written(writer(&self.path))? || self.append == Some(false) {
            file.write_now(self.framing.opening())?;
        }
        Ok(file)
    }

    fn with_channel(&self, channel: Channel) -> OutputFile {
        OutputFile { destination: self.clone(), channel, turn: Ordered::default() }
    }

    fn failed(&self, error: impl Into<Error>) -> Error {
        error.into().context(format!("can't write {}", self.path.display()))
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
    Printed(Run),
    Direct(Direct),
    Staged(Arc<Mutex<Staged>>),
}

impl OutputFile {
    /// Writes the bytes of a batch after those of all earlier rows. It takes the call's [turn](Out::turn).
    pub fn write_in_turn(&self, bytes: &[u8], out: &mut Out) -> Result<()> {
        if let Channel::Printed(_) = self.channel {
            return out.print_rows(bytes.to_vec());
        }
        let _turn = out.turn(&self.turn)?;
        self.write_now(bytes)
    }

    /// Writes at once, for a caller that keeps the order itself.
    pub fn write_now(&self, bytes: &[u8]) -> Result<()> {
        match &self.channel {
            _ if bytes.is_empty() => Ok(()),
            Channel::Printed(run) => run.print(bytes.to_vec().into()),
            Channel::Direct(direct) => direct.write(bytes).map_err(|error| self.destination.failed(error)),
            Channel::Staged(staged) => {
                staged.lock()?.write(bytes).map_err(|error| self.destination.failed(error))
            }
        }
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
