//! Turning a panic into an error before it reaches the boundary, where it would end the process.

use std::{
    cell::{Cell, RefCell},
    panic::{AssertUnwindSafe, catch_unwind},
};

use crate::{Error, Result};

/// The help of an error that only the pack's author can mend.
pub const BUG: &str = "this is a bug in the pack, not in the job";

thread_local! {
    static GUARDS: Cell<usize> = const { Cell::new(0) };
    static LOCATION: RefCell<Option<String>> = const { RefCell::new(None) };
}

/// Runs `work`, and gives its panic as an error. The SDK does this at every entry to a pack, so
/// only a thread that a pack starts itself needs it.
pub fn guard<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    GUARDS.set(GUARDS.get() + 1);
    let outcome = catch_unwind(AssertUnwindSafe(work));
    GUARDS.set(GUARDS.get() - 1);
    outcome.unwrap_or_else(|payload| {
        let text = payload.downcast_ref::<String>().map(String::as_str);
        let text = text.or(payload.downcast_ref::<&str>().copied()).unwrap_or("no message");
        let location = LOCATION.take().map(|location| format!(" at {location}")).unwrap_or_default();
        Err(Error::new(format!("panicked{location}: {text}")).help(BUG))
    })
}

/// Leaves it to the kernel to show a guarded panic, since only the kernel can mask secrets.
pub(crate) fn silence_guarded_panics() {
    let show = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| match GUARDS.get() {
        0 => show(panic),
        _ => LOCATION.set(panic.location().map(ToString::to_string)),
    }));
}
