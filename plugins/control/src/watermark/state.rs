//! What a watermark remembers from one run to the next, and its stored form.

use std::{collections::BTreeMap, fmt::Write};

use rowmill_sdk::{JobInfo, prelude::*, serde_json};
use serde::{Deserialize, Serialize};

use super::point::{self, Point, Scale};

const VERSION: u64 = 1;

/// A hash of a row's value and key. It is stored, so the way that it is made must not change.
pub type Fingerprint = u128;
const HEX_DIGITS: usize = 32;

#[derive(Clone)]
pub struct State {
    pub column: String,
    pub scale: Scale,
    /// The `start` of the first run, which a lookback never reaches behind.
    pub start: Option<Point>,
    /// The highest value that has passed.
    pub mark: Option<Point>,
    /// The rows that have passed, and that a later run may meet again.
    pub passed: Vec<(Point, Fingerprint)>,
}

/// Values are spelled as in a file, so that a person can read the mark.
#[derive(Serialize, Deserialize)]
struct Stored {
    version: u64,
    column: String,
    scale: Scale,
    start: Option<String>,
    mark: Option<String>,
    /// For each value, the fingerprints of its rows in hexadecimal, end to end.
    passed: BTreeMap<String, String>,
}

impl State {
    /// The lowest value that may pass, unless all may.
    pub fn floor(&self, lookback: &Point) -> Result<Option<Point>> {
        let behind_mark = self.mark.as_ref().map(|mark| point::before(mark, lookback)).transpose()?;
        Ok(behind_mark.max(self.start.clone()))
    }

    /// Lets go of the rows that the next run will drop by their value alone.
    pub fn prune(&mut self, lookback: &Point) -> Result<()> {
        if let Some(floor) = self.floor(lookback)? {
            self.passed.retain(|(point, _)| *point >= floor);
        }
        Ok(())
    }

    pub fn load(scope: Option<&str>, run: &Run) -> Result<Option<Self>> {
        let Some(json) = run.load_state(scope.map(String::from))? else { return Ok(None) };
        if let Some(version) = json["version"].as_u64().filter(|version| *version > VERSION) {
            return Err(error!("its state has the format {version}, and this release reads up to {VERSION}")
                .help("upgrade Rowmill"));
        }
        let job = run.job()?;
        let read = || Self::from_stored(serde_json::from_value(json)?, &job);
        read().context(|| "its state is damaged").map(Some)
    }

    fn from_stored(
        Stored { column, scale, start, mark, passed: by_value, .. }: Stored,
        job: &JobInfo,
    ) -> Result<Self> {
        let point = |text: String| scale.point(text.into(), job);
        let mut passed = Vec::new();
        for (value, fingerprints) in by_value {
            let point = point(value)?;
            for digits in fingerprints.as_bytes().chunks(HEX_DIGITS) {
                passed.push((point.clone(), Fingerprint::from_str_radix(str::from_utf8(digits)?, 16)?));
            }
        }
        Ok(Self {
            column,
            scale,
            start: start.map(point).transpose()?,
            mark: mark.map(point).transpose()?,
            passed,
        })
    }

    pub fn to_json(&self) -> Result<serde_json::Value> {
        let text = |point: &Point| self.scale.value(point).to_string();
        let mut passed = BTreeMap::<_, String>::new();
        for rows in self.passed.chunk_by(|one, other| one.0 == other.0) {
            let digits = passed.entry(text(&rows[0].0)).or_default();
            rows.iter().try_for_each(|(_, fingerprint)| write!(digits, "{fingerprint:0HEX_DIGITS$x}"))?;
        }
        let (start, mark) = (self.start.as_ref().map(text), self.mark.as_ref().map(text));
        let stored =
            Stored { version: VERSION, column: self.column.clone(), scale: self.scale, start, mark, passed };
        Ok(serde_json::to_value(stored)?)
    }
}
