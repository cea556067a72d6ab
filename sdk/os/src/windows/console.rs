//! What Windows has in place of signals.

use std::{
    io,
    sync::{Mutex, Once, PoisonError},
    thread,
};

use windows_sys::Win32::System::Console::{
    CTRL_BREAK_EVENT, CTRL_C_EVENT, CTRL_CLOSE_EVENT, SetConsoleCtrlHandler,
};

use super::checked;

type Handler = Box<dyn Fn(i32) -> bool + Send>;

static HANDLERS: Mutex<Vec<Handler>> = Mutex::new(Vec::new());

/// Calls `handler` with the number of SIGINT for Ctrl-C, and that of SIGTERM for Ctrl-Break or when the console is
/// closed. It runs on a thread of its own, and gives whether the process is to go on.
pub fn on_console_event(handler: impl Fn(i32) -> bool + Send + 'static) -> io::Result<()> {
    static FIRST: Once = Once::new();
    HANDLERS.lock().unwrap_or_else(PoisonError::into_inner).push(Box::new(handler));
    let mut outcome = Ok(());
    // SAFETY: `receive` has the signature of a handler, and no library of ours is ever unloaded.
    FIRST.call_once(|| outcome = checked(unsafe { SetConsoleCtrlHandler(Some(receive), 1) }));
    outcome
}

/// Gives `signal` to each handler, and tells whether the process is to go on.
fn tell_handlers(signal: i32) -> bool {
    let handlers = HANDLERS.lock().unwrap_or_else(PoisonError::into_inner);
    handlers.iter().filter(|handler| handler(signal)).count() > 0
}

extern "system" fn receive(event: u32) -> i32 {
    const SIGINT: i32 = 2;
    const SIGTERM: i32 = 15;
    let goes_on = match event {
        CTRL_C_EVENT => tell_handlers(SIGINT),
        CTRL_BREAK_EVENT | CTRL_CLOSE_EVENT => tell_handlers(SIGTERM),
        _ => false,
    };
    if goes_on && event == CTRL_CLOSE_EVENT {
        // Windows ends the process when this returns, or else after five seconds.
        loop {
            thread::park();
        }
    }
    goes_on.into()
}
