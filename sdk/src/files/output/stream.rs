//! Standard output, a device or a pipe, which gets the bytes as they come.

use std::{
    io::{Read, Seek},
    sync::Arc,
};

use super::{
    Assembly, Destination,
    body::{Body, Outlet},
    direct::Direct,
    target,
    transaction::Context,
};
use crate::{Lifetime, Result, Run, Transaction, TransactionRef};

pub(super) struct Stream {
    destination: Destination,
    run: Run,
    body: Arc<Body>,
    /// The stream, if the body is a file that has to be assembled before it can be sent.
    waiting: Option<Outlet>,
}

impl Stream {
    pub fn open(destination: &Destination, context: &Context) -> Result<Arc<Body>> {
        let run = &context.run;
        let stream = match target::is_standard_output(&destination.path) {
            true => Outlet::Printed(run.clone()),
            false => Outlet::Direct(Direct::open(&destination.path, run)?),
        };
        let (outlet, waiting) = match destination.assemble {
            Some(_) => (Outlet::File(tempfile::tempfile()?), Some(stream)),
            None => (stream, None),
        };
        let body = Body::new(destination, outlet);
        let name = format!("{} to {}", destination.component, destination.path.display());
        let is_first = context.ledger.note(name, destination.entry())?;
        let is_whole = destination.framing.is_enclosed() || waiting.is_some();
        if is_whole || is_first || destination.append == Some(false) {
            body.send(&destination.framing.opening)?;
        }
        let stream = Self { destination: destination.clone(), run: run.clone(), body: body.clone(), waiting };
        run.enlist(Lifetime::Subjob, TransactionRef::new(stream))?;
        Ok(body)
    }
}

impl Transaction for Stream {
    fn prepare(&self) -> Result<()> {
        self.body.end()?;
        let (Some(assemble), Some(stream)) = (&self.destination.assemble, &self.waiting) else {
            return Ok(());
        };
        let folder = std::env::temp_dir();
        let parts = Assembly::new(&self.destination.path, None, self.body.file()?, &folder, &self.run)?;
        let mut whole = assemble(parts)?;
        let mut piece = vec![0; 1 << 18];
        whole.rewind()?;
        loop {
            match whole.read(&mut piece)? {
                0 => return Ok(()),
                count => stream.write(&piece[..count])?,
            }
        }
    }

    fn commit(&self) -> Result<()> {
        Ok(())
    }

    /// Rows that count as delivered can't be taken back, so those in the last block are sent too.
    fn abort(&self) -> Result<()> {
        match self.waiting {
            Some(_) => self.run.undo_rows(None),
            None if self.destination.framing.is_enclosed() => Ok(()),
            None => self.body.end(),
        }
    }
}
