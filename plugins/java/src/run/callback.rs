//! Calls from the table's functions into a routine's methods, as a sort makes of `compareTo`.

use std::cell::{Cell, RefCell};

use super::{Env, Exit, State, Walker};
use crate::{
    exception::Thrown,
    native::Memories,
    tree::{Body, Method},
    value::Val,
};

/// What the callbacks of one [`Env`] share.
#[derive(Default)]
pub struct Callbacks {
    /// The stack and the registers of the last one, which spare the next any allocation.
    spare: Cell<(Vec<Val>, Memories)>,
    /// Hash tables and trees take no errors, so an exception waits here until the function has returned.
    failure: RefCell<Option<Box<Thrown>>>,
    has_failed: Cell<bool>,
}

impl Callbacks {
    #[inline(always)]
    pub fn has_failed(&self) -> bool {
        self.has_failed.get()
    }

    /// Has the function that is running fail with `thrown`, whatever it returns.
    pub fn fail(&self, thrown: Box<Thrown>) {
        self.failure.borrow_mut().get_or_insert(thrown);
        self.has_failed.set(true);
    }

    #[cold]
    pub fn take_failure(&self) -> Option<Box<Thrown>> {
        self.has_failed.set(false);
        self.failure.take()
    }
}

/// Runs a method of `this`, in machine code once it is hot.
pub fn call_back(
    env: &Env,
    (method, body): (&Method, &Body),
    this: &Val,
    other: Option<&Val>,
) -> Result<Val, Box<Thrown>> {
    let (mut stack, memories) = env.callbacks.spare.take();
    stack.push(this.clone());
    stack.extend(other.cloned());
    let (result, mut state) = (stack.len(), State::default());
    stack.resize(body.slots.len(), Val::NULL);
    let mut walker = Walker::with_stack(env, &mut state, body, stack);
    walker.memories = memories;
    let outcome = match walker.perform_often(&body.node, &method.tier, 1) {
        Err(Exit::Throw(thrown)) => Err(thrown),
        _ => Ok(std::mem::take(&mut walker.stack[result])),
    };
    walker.stack.clear();
    env.callbacks.spare.set((walker.stack, walker.memories));
    outcome
}
