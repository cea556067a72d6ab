//! Files that hold the rows of a run which used up some of its input, and did not succeed.
//!
//! The rerun gets only the input that is left, so replacing such a file would lose rows. The kernel keeps a hidden
//! flag beside the file, which says what used up the input.

use std::{
    fs::File,
    io::{self, BufRead, BufReader, Read, Seek},
    path::Path,
};

use rowmill_sdk::{Result, Run, error};

use super::target::beside;

/// Records that rows are committed to the real `path`, and that the next run would replace them unasked.
pub(super) fn note_output(path: &Path, run: &Run) -> Result<()> {
    run.flag_if_input_is_used_up(flag(path))
}

/// Fails if an earlier run has left the real `path` unfinished, unless its `successor` has all its rows too.
pub(super) fn check_finished(path: &Path, successor: Option<&File>, help: &str, run: &Run) -> Result<()> {
    let Some(cause) = run.read_flag(flag(path))? else { return Ok(()) };
    if successor.map_or(Ok(false), |successor| starts_with(successor, &File::open(path)?))? {
        return Ok(());
    }
    Err(error!("it holds rows that may not come again, from a run that failed after {cause}").help(help))
}

pub(super) fn starts_with(mut whole: &File, start: &File) -> io::Result<bool> {
    whole.rewind()?;
    let mut start = BufReader::new(start);
    let mut found = Vec::new();
    while let expected @ [_, ..] = start.fill_buf()? {
        found.clear();
        whole.take(expected.len() as u64).read_to_end(&mut found)?;
        if found != expected {
            return Ok(false);
        }
        start.consume(found.len());
    }
    Ok(true)
}

fn flag(path: &Path) -> String {
    beside(path, "unfinished").to_string_lossy().into()
}

pub(super) fn lower_flag(path: &Path, run: &Run) -> Result<()> {
    run.lower_flag(flag(path))
}
