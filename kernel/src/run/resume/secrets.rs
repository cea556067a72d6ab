//! Taking secrets out of the journal. A value shows itself to be one only when it is used as one, which may be long
//! after it was recorded.

use std::{
    collections::HashSet,
    fs::File,
    io::{BufRead, BufReader, Seek, Write},
    path::Path,
};

use rowmill_sdk::{Result, Value};

use super::{
    Journal, hash,
    record::{Line, Record},
};
use crate::{private, secrets::Secrets};

/// A column may hold a secret in each row, and the journal can't be searched for each of those.
const MOST_SEARCHES: usize = 200;

/// Tells which new secrets the journal must be searched for.
#[derive(Default)]
pub struct RecordedTexts {
    /// The hashes of the variables' texts.
    texts: HashSet<u64>,
    searches: usize,
}

impl RecordedTexts {
    pub fn add(&mut self, record: &Record) {
        let texts = record.variables.iter().map(|(_, value)| value).filter_map(Value::as_str);
        self.texts.extend(texts.map(|text| hash(text.trim())));
    }

    pub fn may_hold(&mut self, secret: &str) -> bool {
        self.searches += 1;
        self.texts.remove(&hash(secret.trim())) || self.searches <= MOST_SEARCHES
    }
}

/// If `file`, which is at `path`, holds a secret, puts a locked copy without secrets in its place.
pub fn withhold(file: &mut File, path: &Path, journal: &Journal, secrets: &Secrets) -> Result<()> {
    file.rewind()?;
    let mut text = String::new();
    let mut has_changed = false;
    for line in BufReader::new(&*file).lines() {
        let mut line = line?;
        if secrets.mask(&line) != line
            && let Ok(mut read) = serde_json::from_str(&line)
        {
            let is_withheld = if journal.has_secret_path(&read) {
                read = Line::withheld();
                true
            } else {
                if let Line::Done(record) = &mut read { record.withhold(secrets) } else { false }
            };
            line = serde_json::to_string(&read)?;
            has_changed |= is_withheld;
        }
        text.extend([&line, "\n"]);
    }
    if has_changed {
        // A kill must not leave half of the records, whose work a resumed run would repeat.
        let copy_path = path.with_extension("new");
        let mut copy =
            private::options().read(true).write(true).create(true).truncate(true).open(&copy_path)?;
        rowmill_sdk_os::try_lock(&copy)?;
        copy.write_all(text.as_bytes())?;
        rowmill_sdk_os::rename(&copy_path, path)?;
        *file = copy;
    }
    Ok(())
}
