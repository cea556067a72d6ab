//! A file that is split into numbered parts.

use std::{
    num::NonZeroUsize,
    path::{Path, PathBuf},
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
};

use super::{Destination, OutputFile, own_key};
use crate::{Lifetime, Result, Run, error};

/// The parts of a [`Destination`]: `out.csv` becomes `out0.csv`, `out1.csv` and so on. Written again in
/// one run, it goes on with the next number, unless `append` is set.
pub struct Parts {
    /// The part that is being written.
    pub file: OutputFile,
    whole: Destination,
    rows_in_each: usize,
    rows_in_file: usize,
    next_number: Arc<AtomicUsize>,
    /// Whether the first part of the run is among them.
    began_at_zero: bool,
}

impl Destination {
    /// Fails, at the setting `split_every`, if it can't be written as [`Parts`].
    pub fn check_splits(&self) -> Result<()> {
        if self.append == Some(true) || self.is_stream() {
            return Err(error!("a stream, or a file that is added to, can't be split").at(["split_every"]));
        }
        Ok(())
    }
}

impl Parts {
    /// Opens the first.
    pub fn open(whole: &Destination, rows_in_each: NonZeroUsize, run: &Run) -> Result<Self> {
        let next_number: Arc<AtomicUsize> = match whole.append {
            Some(_) => Arc::default(),
            None => run.shared(Lifetime::RootJob, &own_key(&format!("the next part of {}", whole.name())))?,
        };
        let number = next_number.fetch_add(1, Relaxed);
        Ok(Self {
            file: whole.at(numbered(&whole.path, number)).open(run)?,
            whole: whole.clone(),
            rows_in_each: rows_in_each.into(),
            rows_in_file: 0,
            next_number,
            began_at_zero: number == 0,
        })
    }

    /// Whether the next row starts a new part.
    pub fn is_full(&self) -> bool {
        self.rows_in_file == self.rows_in_each
    }

    /// How many of `wanted` rows go into the file, which is a new one if the last is full.
    pub fn make_room(&mut self, wanted: usize, run: &Run) -> Result<usize> {
        if self.is_full() {
            let path = numbered(&self.whole.path, self.next_number.fetch_add(1, Relaxed));
            (self.file, self.rows_in_file) = (self.whole.at(path).open(run)?, 0);
        }
        let count = wanted.min(self.rows_in_each - self.rows_in_file);
        self.rows_in_file += count;
        Ok(count)
    }

    /// A reader of all the parts would take an earlier, longer run's last ones for this run's.
    pub fn warn_of_leftovers(&self) {
        let next = numbered(&self.whole.path, self.next_number.load(Relaxed));
        if self.began_at_zero && next.exists() {
            tracing::warn!("{} is from an earlier run, and is left as it is", next.display());
        }
    }
}

/// `out.csv.gz` as `out7.csv.gz`.
fn numbered(file: &Path, number: usize) -> PathBuf {
    let is_packed = file
        .extension()
        .is_some_and(|last| ["gz", "zst", "zip"].iter().any(|it| last.eq_ignore_ascii_case(it)));
    let inner = if is_packed { file.with_extension("") } else { file.into() };
    let (name, stem) = (
        file.file_name().unwrap_or_default().to_string_lossy(),
        inner.file_stem().unwrap_or_default().to_string_lossy(),
    );
    file.with_file_name(format!("{stem}{number}{}", name.strip_prefix(&*stem).unwrap_or_default()))
}
