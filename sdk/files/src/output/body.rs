//! The bytes that a component writes, on their way through compression to a file or a stream.

use std::{
    collections::BTreeMap,
    fs::File,
    io::{self, Write},
    sync::{
        Arc, Mutex,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
};

use rowmill_sdk::{Ordered, Out, Result, Run, bail};

use super::{Destination, direct::Direct};

/// So many bytes are compressed together. Batches end where `--memory` has them end, so they can't be the unit.
const BLOCK: usize = 512 << 10;

pub(super) enum Outlet {
    File(File),
    Direct(Direct),
    /// Standard output.
    Printed(Run),
}

impl Outlet {
    pub fn write(&self, bytes: &[u8]) -> Result<()> {
        match self {
            _ if bytes.is_empty() => Ok(()),
            Self::File(file) => Ok((&*file).write_all(bytes)?),
            Self::Direct(direct) => direct.write(bytes),
            Self::Printed(run) => run.print(bytes.to_vec().into()),
        }
    }
}

pub(super) struct Body {
    destination: Destination,
    outlet: Outlet,
    filling: Mutex<Block>,
    packed: Mutex<Packed>,
    has_bytes: AtomicBool,
    has_ended: AtomicBool,
    is_discarded: AtomicBool,
    has_no_rows: AtomicBool,
}

#[derive(Default)]
struct Block {
    number: u64,
    bytes: Vec<u8>,
}

impl Block {
    /// Takes the bytes, and leaves the next block empty.
    fn cut(&mut self) -> Self {
        std::mem::replace(self, Self { number: self.number + 1, bytes: Vec::new() })
    }
}

#[derive(Default)]
struct Packed {
    next_number: u64,
    /// Compressed blocks, by number, that wait for an earlier one.
    waiting: BTreeMap<u64, Vec<u8>>,
}

impl Body {
    pub fn new(destination: &Destination, outlet: Outlet) -> Arc<Self> {
        Arc::new(Self {
            destination: destination.clone(),
            outlet,
            filling: Mutex::default(),
            packed: Mutex::default(),
            has_bytes: false.into(),
            has_ended: false.into(),
            is_discarded: false.into(),
            has_no_rows: false.into(),
        })
    }

    pub fn file(&self) -> Result<&File> {
        let Outlet::File(file) = &self.outlet else { bail!("it is a stream, and not a file") };
        Ok(file)
    }

    /// Whether the component has written anything.
    pub fn has_bytes(&self) -> bool {
        self.has_bytes.load(Relaxed)
    }

    pub fn is_discarded(&self) -> bool {
        self.is_discarded.load(Relaxed)
    }

    pub fn has_no_rows(&self) -> bool {
        self.has_no_rows.load(Relaxed)
    }

    /// Writes bytes that are compressed already, if the file is.
    pub fn send(&self, bytes: &[u8]) -> Result<()> {
        match &self.outlet {
            Outlet::Printed(_) => self.outlet.write(bytes),
            outlet => outlet.write(bytes).map_err(|error| self.destination.failed(error)),
        }
    }

    /// Takes `bytes` after all earlier ones, and gives the blocks that they have filled.
    fn put(&self, mut bytes: &[u8]) -> Result<Vec<Block>> {
        if self.has_ended.load(Relaxed) {
            bail!("it was written to after its subjob had ended");
        }
        self.has_bytes.fetch_or(!bytes.is_empty(), Relaxed);
        let mut full = Vec::new();
        if self.destination.codec.is_none() {
            return self.send(bytes).map(|()| full);
        }
        let mut block = self.filling.lock()?;
        while let Some((fitting, rest)) = bytes.split_at_checked(BLOCK - block.bytes.len()) {
            block.bytes.extend_from_slice(fitting);
            full.push(block.cut());
            bytes = rest;
        }
        block.bytes.extend_from_slice(bytes);
        Ok(full)
    }

    /// Compresses a block, and writes it as soon as those ahead of it are written.
    fn pack(&self, block: Block) -> Result<()> {
        let Some(codec) = self.destination.codec else { return Ok(()) };
        let bytes = if block.bytes.is_empty() { Vec::new() } else { codec.pack(&block.bytes)? };
        let Packed { next_number, waiting } = &mut *self.packed.lock()?;
        waiting.insert(block.number, bytes);
        while let Some(bytes) = waiting.remove(next_number) {
            self.send(&bytes)?;
            *next_number += 1;
        }
        Ok(())
    }

    /// Writes the last block and then the format's closing. Other threads may still be packing earlier blocks.
    pub fn end(&self) -> Result<()> {
        if self.has_ended.swap(true, Relaxed) {
            return Ok(());
        }
        let closing = &self.destination.framing.closing;
        if self.destination.codec.is_none() {
            return self.send(closing);
        }
        let last = self.filling.lock()?.cut();
        self.packed.lock()?.waiting.insert(last.number + 1, closing.clone());
        self.pack(last)
    }
}

/// An open [`Destination`]. All must be written by the end of [`Transform::finish`](rowmill_sdk::Transform::finish).
///
/// It is also an [`io::Write`], with no buffer, for a library that writes a format.
pub struct OutputFile {
    pub(super) body: Arc<Body>,
    turn: Ordered<()>,
}

/// Bytes that have their place in a file, and may still have to be compressed.
#[must_use = "the bytes reach the file only through `write`"]
pub struct Pending {
    body: Arc<Body>,
    blocks: Vec<Block>,
}

impl Pending {
    /// Compresses and writes them. Call it after the turn, so that many threads compress at once.
    pub fn write(self) -> Result<()> {
        self.blocks.into_iter().try_for_each(|block| self.body.pack(block))
    }
}

impl OutputFile {
    pub(super) fn new(body: Arc<Body>) -> Self {
        Self { body, turn: Ordered::default() }
    }

    /// Writes the bytes of a batch after those of all earlier rows. It takes the call's [turn](Out::turn).
    pub fn write_in_turn(&self, bytes: &[u8], out: &mut Out) -> Result<()> {
        if matches!(self.body.outlet, Outlet::Printed(_)) {
            self.body.has_bytes.fetch_or(!bytes.is_empty(), Relaxed);
            return out.print_rows(bytes.to_vec());
        }
        let turn = out.turn(&self.turn)?;
        let pending = self.put(bytes)?;
        drop(turn);
        pending.write()
    }

    /// Writes at once, for a caller that keeps the order itself.
    pub fn write_now(&self, bytes: &[u8]) -> Result<()> {
        self.put(bytes)?.write()
    }

    /// The part of [`OutputFile::write_now`] that must happen in order, for a caller that holds its own turn.
    pub fn put(&self, bytes: &[u8]) -> Result<Pending> {
        Ok(Pending { blocks: self.body.put(bytes)?, body: self.body.clone() })
    }

    /// Says that the component got no rows. If that is because a watermark has passed none, an earlier
    /// run's file stays as it is, unless `append` is set.
    pub fn note_no_rows(&self) {
        self.body.has_no_rows.store(true, Relaxed);
    }

    /// As [`OutputFile::note_no_rows`], and has the commit leave no file in place of this one. A file that
    /// was to be added to stays as it is.
    pub fn discard(&self) -> Result<()> {
        self.note_no_rows();
        self.body.is_discarded.store(true, Relaxed);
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
