//! Lifts the traits that authors implement into the calls that the kernel makes.

use std::sync::{Arc, Mutex};

use super::{Out, Position, Source, Transform, Work, plan::Wiring};
use crate::{
    Batch, Handle, Lookup, Result, Run, error,
    protocol::{CallRef, Cut, Emitted, Splits, SplitsRef, Starter, StarterRef, Step, StepRef},
};

pub(super) fn starter(work: Work, wiring: Arc<Wiring>) -> StarterRef {
    StarterRef::new(PlannedWork { work, wiring })
}

struct PlannedWork {
    work: Work,
    wiring: Arc<Wiring>,
}

impl Starter for PlannedWork {
    fn start(&self, run: Run) -> Result<StepRef> {
        Ok(StepRef::new(Running { work: (self.work.start)(&run)?, run, wiring: self.wiring.clone() }))
    }
}

struct Running<W> {
    work: W,
    run: Run,
    wiring: Arc<Wiring>,
}

impl Step for Running<Arc<dyn Transform>> {
    fn process(&self, input: usize, rows: Batch, position: Position, call: CallRef) -> Result<Emitted> {
        let mut out = Out::new(&self.run, &self.wiring, call, position, input);
        let outcome = match input < self.wiring.main_inputs {
            true => self.work.process(rows, &mut out),
            false => self.work.load(Lookup(input), rows, &mut out),
        };
        Ok(out.conclude(outcome))
    }

    fn end_input(&self, input: usize) -> Result<()> {
        if input < self.wiring.main_inputs { Ok(()) } else { self.work.loaded(Lookup(input), &self.run) }
    }

    fn finish(&self) -> Result<Option<SplitsRef>> {
        let run = self.run.clone();
        let wiring = self.wiring.clone();
        Ok(self.work.finish(&run)?.map(|rest| SplitsRef::new(Running { work: rest.0, run, wiring })))
    }
}

impl Splits for Running<Box<dyn AnySource>> {
    fn cut(&self) -> Result<Option<Cut>> {
        self.work.cut(&self.run)
    }

    fn read(&self, split: Handle, position: Position, call: CallRef) -> Result<Emitted> {
        let mut out = Out::new(&self.run, &self.wiring, call, position, 0);
        let outcome = self.work.read(split, &mut out);
        Ok(out.conclude(outcome))
    }

    fn close(&self) -> Result<()> {
        self.work.close(&self.run)
    }
}

/// A [`Source`] whose splits travel as handles.
pub(super) trait AnySource: Send + Sync {
    fn cut(&self, run: &Run) -> Result<Option<Cut>>;
    fn read(&self, split: Handle, out: &mut Out) -> Result<()>;
    fn close(&self, run: &Run) -> Result<()>;
}

impl<S: Source> AnySource for S {
    fn cut(&self, run: &Run) -> Result<Option<Cut>> {
        let split = self.next_split(run)?.map(|split| Handle::new(Mutex::new(Some(split))));
        Ok(split.map(|split| Cut { split, progress: self.progress() }))
    }

    fn read(&self, split: Handle, out: &mut Out) -> Result<()> {
        let split = split.open::<Mutex<Option<S::Split>>>().and_then(|split| split.lock().ok()?.take());
        Source::read(self, split.ok_or_else(|| error!("a split was read twice"))?, out)
    }

    fn close(&self, run: &Run) -> Result<()> {
        Source::close(self, run)
    }
}
