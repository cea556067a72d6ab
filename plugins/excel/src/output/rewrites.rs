//! A limit on writing a growing workbook anew for each item of a loop, whose time grows with the square of the items.

use std::{
    collections::HashMap,
    path::{Path, PathBuf},
    sync::Mutex,
};

use rowmill_sdk::prelude::*;

const MAX_COPIED: u64 = 1 << 30;

/// Up to this many copies of a workbook cost no more than a fixed multiple of writing it once.
const FREE_COPIES: u64 = 100;

/// For each workbook that the run has added to: its length at first, and how many bytes of it have been copied.
#[derive(Default)]
pub struct Rewrites(Mutex<HashMap<PathBuf, (u64, u64)>>);

impl Rewrites {
    /// Comes before all `length` bytes of the workbook at `path` are copied.
    pub fn count(&self, path: &Path, length: u64) -> Result<()> {
        let mut workbooks = self.0.lock()?;
        let (first_length, copied) = workbooks.entry(path.into()).or_insert((length, 0));
        *copied += length;
        if *copied > MAX_COPIED.max(FREE_COPIES * length) && length > 2 * *first_length {
            return Err(error!(
                "it keeps growing, and writing it anew for each item has passed the limit of 1 GiB"
            )
            .help("gather the loop's rows in a tHashOutput, and write the workbook once after the loop"));
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn items_until_refused(length: impl Fn(u64) -> u64) -> usize {
        let rewrites = Rewrites::default();
        (1..=100_000).take_while(|&item| rewrites.count("a.xls".as_ref(), length(item)).is_ok()).count()
    }

    #[test]
    fn only_a_long_loop_that_grows_its_workbook_is_refused() {
        assert_eq!(items_until_refused(|item| item * 100), 4633);
        assert_eq!(items_until_refused(|item| item << 20), 199);
        assert_eq!(items_until_refused(|item| (1 << 20) + item % 7), 100_000);
    }
}
