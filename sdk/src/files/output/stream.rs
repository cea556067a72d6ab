//! Standard output, a device or a pipe, which gets the bytes as they come.

use std::{
    fs::File,
    io::{Read, Seek, Write},
    sync::Arc,
};

use super::{Assembly, Destination, direct::Direct};
use crate::{Lifetime, Result, Run, Transaction, TransactionRef};

pub(super) struct Stream {
    destination: Destination,
    run: Run,
    /// None stands for standard output.
    direct: Option<Direct>,
    /// What is written, if it has to be assembled before it can be sent.
    held: Option<File>,
}

impl Stream {
    /// `is_first` says that the component hasn't written to it yet in this run.
    pub fn open(
        destination: &Destination,
        direct: Option<Direct>,
        is_first: bool,
        run: &Run,
    ) -> Result<Arc<Self>> {
        let held = destination.assemble.as_ref().map(|_| tempfile::tempfile()).transpose()?;
        let stream = Arc::new(Self { destination: destination.clone(), run: run.clone(), direct, held });
        let is_whole = destination.framing.is_enclosed() || stream.held.is_some();
        if is_whole {
            run.enlist(Lifetime::Subjob, TransactionRef::sharing(stream.clone()))?;
        }
        if is_whole || is_first || destination.append == Some(false) {
            stream.write(&destination.framing.opening)?;
        }
        Ok(stream)
    }

    /// Whether the kernel prints its rows, and so keeps their order.
    pub fn is_printed(&self) -> bool {
        self.direct.is_none() && self.held.is_none()
    }

    pub fn write(&self, bytes: &[u8]) -> Result<()> {
        match self.held.as_ref() {
            Some(mut held) => Ok(held.write_all(bytes)?),
            None => self.send(bytes),
        }
    }

    fn send(&self, bytes: &[u8]) -> Result<()> {
        match &self.direct {
            _ if bytes.is_empty() => Ok(()),
            Some(direct) => direct.write(bytes).map_err(|error| self.destination.failed(error)),
            None => self.run.print(bytes.to_vec().into()),
        }
    }
}

impl Transaction for Stream {
    fn prepare(&self) -> Result<()> {
        self.write(&self.destination.framing.closing)?;
        let (Some(assemble), Some(held)) = (&self.destination.assemble, &self.held) else { return Ok(()) };
        let parts = Assembly::new(&self.destination.path, None, held, &std::env::temp_dir())?;
        let (mut whole, mut piece) = (assemble(parts)?, vec![0; 1 << 18]);
        whole.rewind()?;
        loop {
            match whole.read(&mut piece)? {
                0 => return Ok(()),
                count => self.send(&piece[..count])?,
            }
        }
    }

    fn commit(&self) -> Result<()> {
        Ok(())
    }

    fn abort(&self) -> Result<()> {
        Ok(())
    }
}
