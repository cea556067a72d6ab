//! Work that a step hands to the kernel's threads.

use crate::{Result, interface};

interface! {
    /// What [`Run::spread`](super::Run::spread) runs.
    pub trait Task => TaskRef {
        /// Does one part.
        fn run(part: usize) -> ();
    }
}

pub(super) struct EachPart<F>(pub F);

impl<F: Fn(usize) -> Result<()> + Send + Sync + 'static> Task for EachPart<F> {
    fn run(&self, part: usize) -> Result<()> {
        (self.0)(part)
    }
}
