//! Machine code for the statements and methods that run often.
//!
//! The tree walker starts all code and counts how often it runs. Once a statement is [hot](Tier), it is
//! compiled by Cranelift, with the methods that it calls, into a [`Unit`].
//!
//! Machine code keeps primitives in the processor's registers, and every other value in a [`Register`].
//! It does arithmetic, jumps, calls of methods, and indexing of arrays and strings itself. For all else,
//! and whenever one of those fails, it calls the table's function or the walker. So results and
//! exceptions are the walker's.

#![cfg_attr(not(feature = "machine-code"), allow(dead_code, reason = "only the emitter uses the runtime"))]

#[cfg(feature = "machine-code")]
mod emit;
mod register;
mod runtime;
#[cfg(feature = "machine-code")]
mod slots;
mod unit;

use std::sync::{
    OnceLock,
    atomic::{AtomicUsize, Ordering},
};

pub use register::{Operand, Register, View};
pub(crate) use runtime::with_abi;
pub use runtime::{Context, Direct, Operands, Out, call_directly};
pub use unit::{Memories, Unit};

use crate::tree::{Body, Node};
pub use crate::value::Kind;

/// Whether this build can make machine code for this processor.
pub const IS_AVAILABLE: bool =
    cfg!(all(feature = "machine-code", any(target_arch = "x86_64", target_arch = "aarch64")));

/// How often a statement has run, and its machine code once that is worth making.
#[derive(Default)]
pub struct Tier {
    runs: AtomicUsize,
    unit: OnceLock<Option<Box<Unit>>>,
}

impl Tier {
    /// Compiling a statement takes about as long as walking it this many times.
    const HOT: usize = 2000;

    /// Counts `runs` more of `statement`, which is part of `body`, and gives its code if it has any.
    #[inline]
    pub fn warm(&self, runs: usize, statement: &Node, body: &Body) -> Option<&Unit> {
        if let Some(unit) = self.unit.get() {
            return unit.as_deref();
        }
        // A count that two threads lose only delays the compiler.
        let runs = self.runs.load(Ordering::Relaxed) + runs;
        self.runs.store(runs, Ordering::Relaxed);
        if runs < threshold() {
            return None;
        }
        self.unit.get_or_init(|| Unit::compile(statement, body).map(Box::new)).as_deref()
    }
}

#[cfg(not(test))]
fn threshold() -> usize {
    Tier::HOT
}

#[cfg(test)]
thread_local! {
    pub static THRESHOLD: std::cell::Cell<usize> = const { std::cell::Cell::new(Tier::HOT) };
    /// How many units this thread has compiled.
    pub static COMPILED: std::cell::Cell<usize> = const { std::cell::Cell::new(0) };
}

#[cfg(test)]
fn threshold() -> usize {
    THRESHOLD.get()
}
