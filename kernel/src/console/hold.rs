//! Holding back all output while a command has a job on the workbench.

use std::sync::Mutex;

use crate::threads::lock;

/// How much of the log is kept.
const MAX_BYTES: usize = 64 << 10;

/// How many jobs are on the workbench, and what they would have logged.
static HELD: Mutex<(usize, String)> = Mutex::new((0, String::new()));

/// Does `work` with nothing printed or shown, and gives the start of its log. Jobs that are on the
/// workbench at the same time share one log.
pub fn holding<T>(work: impl FnOnce() -> T) -> (T, String) {
    /// Ends the hold after a panic too, which must be seen.
    struct Hold;

    impl Drop for Hold {
        fn drop(&mut self) {
            lock(&HELD).0 -= 1;
        }
    }

    lock(&HELD).0 += 1;
    let _hold = Hold;
    let done = work();
    let log = std::mem::take(&mut lock(&HELD).1);
    (done, log)
}

pub fn is_on() -> bool {
    lock(&HELD).0 > 0
}

/// Takes a line of the log, if output is being held back.
pub fn keep(line: &str) -> bool {
    let (holders, log) = &mut *lock(&HELD);
    if *holders > 0 && log.len() < MAX_BYTES {
        log.push_str(line);
    }
    *holders > 0
}
