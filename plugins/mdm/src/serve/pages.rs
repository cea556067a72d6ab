//! Keeps the matches of a search between its pages, so that reading them all takes linear time.

use std::{collections::VecDeque, sync::Mutex};

use rowmill_sdk::{Result, error};

use crate::{
    hub::{Found, Hub},
    store::Search,
};

const MAX_KEPT: usize = 32;
const MAX_PAGE_BYTES: usize = 128 << 20;

#[derive(Default)]
pub struct Pages {
    /// Each is under the hub's revision, its user and its search. The newest is last.
    kept: Mutex<VecDeque<(String, Found)>>,
}

impl Pages {
    /// The number of all matches, and the rows of one page.
    pub fn read(
        &self,
        hub: &mut Hub,
        search: &Search,
        skip: u64,
        limit: Option<u64>,
    ) -> Result<(u64, Vec<String>)> {
        hub.reading(|hub| {
            let key = format!("{} {:?} {search:?}", hub.revision()?, hub.user);
            let mut found = self.take(&key)?.map_or_else(|| hub.find(search, None), Ok)?;
            let (total, mut rows, mut bytes) = (found.total, Vec::new(), 0);
            hub.rows(&mut found, skip, limit, &mut |row| {
                bytes += row.len();
                if bytes > MAX_PAGE_BYTES {
                    return Err(error!("the reply would be above {} MiB", MAX_PAGE_BYTES >> 20)
                        .help("ask for it in smaller pages"));
                }
                rows.push(row.to_owned());
                Ok(())
            })?;
            if skip + (rows.len() as u64) < total {
                let mut kept = self.kept.lock()?;
                if kept.len() == MAX_KEPT {
                    kept.pop_front();
                }
                kept.push_back((key, found));
            }
            Ok((total, rows))
        })
    }

    fn take(&self, key: &str) -> Result<Option<Found>> {
        let mut kept = self.kept.lock()?;
        let position = kept.iter().position(|(own, _)| own == key);
        Ok(position.and_then(|position| kept.remove(position)).map(|(_, found)| found))
    }
}
