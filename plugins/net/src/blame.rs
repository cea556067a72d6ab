//! Whose fault a failed request or message is. Only a row's own fault makes a bad row: with a wrong
//! password every row would be one, and the server would be sent them all.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use rowmill_sdk::{ErrorKind, Lifetime, prelude::*};

/// After this many failures in a row, they are not taken for the rows' faults any more.
const LONGEST_STREAK: u32 = 20;

#[derive(Clone, Copy, PartialEq)]
pub enum Blame {
    /// Another row may well succeed.
    Row,
    /// Only the rows that follow can tell.
    Unsure,
    /// Any row would fail so.
    Job,
}

#[settings]
#[derive(Clone, Copy)]
pub struct Tolerance {
    /// Makes a bad row even of a failure that any row would meet, such as a refused login, as Talend does.
    /// Every row is then still sent.
    #[default]
    reject_any_failure: bool,
}

/// How many of a component's latest failures were [`Blame::Unsure`]. It goes on across a loop's items.
fn streak(run: &Run) -> Result<std::sync::Arc<AtomicU32>> {
    run.shared(Lifetime::RootJob, &format!("net/failures/{}/{}", run.job()?.name, run.component()?))
}

impl Tolerance {
    pub fn note_success(self, run: &Run) -> Result<()> {
        streak(run).map(|streak| streak.store(0, Relaxed))
    }

    /// A failure as a bad row, whose message may reach a file, or else as the subjob's failure.
    pub fn bad_row(self, mut error: Error, blame: Blame, run: &Run) -> Result<BadRow> {
        if error.kind != ErrorKind::Failure {
            return Err(error);
        }
        error.message = run.mask(std::mem::take(&mut error.message))?;
        match blame {
            _ if self.reject_any_failure => {}
            Blame::Row => {}
            Blame::Job => return Err(error),
            Blame::Unsure => {
                // An error with no help would be offered `die_on_error = false`.
                error
                    .help
                    .get_or_insert_with(|| "this may be no fault of the row's: check the server".into());
                if streak(run)?.fetch_add(1, Relaxed) + 1 >= LONGEST_STREAK {
                    return Err(error.context(format!("{LONGEST_STREAK} in a row have failed; the last")));
                }
            }
        }
        Ok(BadRow::new(0, error))
    }
}
