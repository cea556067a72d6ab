//! Exact moments from a server that only speaks of times on its session's clocks, as MySQL does.
//!
//! In the job's zone, such a time can't tell apart the two passes of an hour that comes twice. So a
//! statement that deals in moments runs at a fixed offset, unless that could change what it means.

use jiff::{Timestamp, tz::TimeZone};
use rowmill_sdk::{Batch, DateTime, Instant, Occurs, Result, Type, Value, error};

use super::Statement;

/// Chooses the time zone of a session for each statement.
pub struct SessionClock {
    /// The job's zone.
    pub zone: TimeZone,
    /// Whether the session can be put in that zone. If not, it rests at the zone's present offset.
    pub server_knows_zone: bool,
}

/// What a statement gives.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Gives {
    /// No rows.
    Nothing,
    /// Rows, none of whose columns holds a moment.
    Rows,
    /// Rows with moments.
    Moments,
}

/// Parts of the names of functions whose result depends on the session's zone.
const CLOCK_WORDS: [&str; 13] = [
    "date", "time", "day", "hour", "week", "month", "quarter", "year", "now", "cast", "convert", "extract",
    "to_char",
];

impl SessionClock {
    /// The job's zone's offset from UTC now, in seconds.
    pub fn present_offset(&self) -> i32 {
        self.zone.to_offset(Timestamp::now()).seconds()
    }

    /// Whether the zone's offset has been the same for a year, so that the offset can stand for the zone.
    pub fn is_steady(&self) -> bool {
        let now = Timestamp::now();
        self.zone
            .preceding(now)
            .next()
            .is_none_or(|change| now.as_second() - change.timestamp().as_second() > 366 * 86_400)
    }

    /// Whether the zone's offset has changed since 1970, so that it matters what a statement gives.
    pub fn has_changes(&self) -> bool {
        self.zone.following(Timestamp::UNIX_EPOCH).next().is_some()
    }

    /// The offset at which the session must run `statement`, or none if it stays in the job's zone.
    pub fn offset_for(&self, statement: &Statement, gives: Gives) -> Result<Option<i32>> {
        let values = statement.values();
        let moments = || values.iter().filter_map(|value| self.moment(value));
        let instants = || values.iter().filter(|value| matches!(value, Value::Instant(_)));
        let needs_offset =
            instants().filter_map(|value| self.moment(value)).any(|moment| self.is_repeated(moment));
        if self.server_knows_zone && !needs_offset && (gives != Gives::Moments || !self.has_changes()) {
            return Ok(None);
        }
        let meets_moments = gives != Gives::Nothing || instants().next().is_some();
        if statement.is_fitted || !meets_moments {
            return Ok(Some(self.present_offset()));
        }
        // At its own offset, a bound time is right beside a column of either kind.
        let offset = |moment: Instant| moment.offset(&self.zone) / 60 * 60;
        let first = moments().next().map(offset);
        let has_one_offset = moments().all(|moment| Some(offset(moment)) == first);
        let binds_only_instants = moments().count() == instants().count();
        let keeps_meaning =
            (has_one_offset || binds_only_instants) && !reads_clocks(&statement.with_question_marks());
        match () {
            () if keeps_meaning => Ok(Some(first.unwrap_or_else(|| self.present_offset()))),
            () if self.server_knows_zone => Ok(first.filter(|_| needs_offset)),
            () if gives != Gives::Moments || self.is_steady() => Ok(Some(self.present_offset())),
            () => Err(error!(
                "the query reckons with times in the job's time zone, which the server doesn't know"
            )
            .help("load the server's time zone tables, or set `timezone = \"UTC\"` in the job")),
        }
    }

    /// As [`SessionClock::offset_for`], for rows that are inserted.
    pub fn offset_for_rows(&self, rows: &Batch) -> Option<i32> {
        let has_instants = rows.columns().iter().any(|column| column.kind() == Type::Instant);
        ((has_instants && self.has_changes()) || !self.server_knows_zone).then(|| self.present_offset())
    }

    /// `value` as a session at `offset` must be given it.
    pub fn bound(&self, value: Value, offset: Option<i32>) -> Result<Value> {
        Ok(match (value, offset) {
            (Value::Instant(moment), Some(offset)) => {
                moment.clock_in(&TimeZone::fixed(jiff::tz::Offset::from_seconds(offset)?))?.into()
            }
            (Value::Instant(moment), None) => moment.clock_in(&self.zone)?.into(),
            (value, _) => value,
        })
    }

    /// The moment that a session at `offset` gives as `time`. One in doubt stays a `datetime`, which makes
    /// a bad row in an `instant` column.
    pub fn read(&self, time: DateTime, offset: Option<i32>) -> Value {
        match offset {
            Some(offset) => Instant::at_offset(time, offset).into(),
            None => time.instant_in(&self.zone).map_or(time.into(), Value::from),
        }
    }

    fn moment(&self, value: &Value) -> Option<Instant> {
        match *value {
            Value::Instant(moment) => Some(moment),
            Value::DateTime(time) => Some(time.occurs_in(&self.zone).latest()),
            Value::Date(day) => Some(day.midnight().occurs_in(&self.zone).latest()),
            _ => None,
        }
    }

    fn is_repeated(&self, moment: Instant) -> bool {
        matches!(moment.clock_at(moment.offset(&self.zone)).occurs_in(&self.zone), Occurs::Twice(..))
    }
}

/// An offset in seconds as SQL spells it, such as `+02:00`.
pub fn spell_offset(offset: i32) -> String {
    format!("{}{:02}:{:02}", if offset < 0 { '-' } else { '+' }, offset.abs() / 3600, offset.abs() / 60 % 60)
}

/// Whether `sql` may spell a date, read the current time, or take a time apart.
fn reads_clocks(sql: &str) -> bool {
    let sql = sql.to_lowercase();
    let is_name = |letter: char| letter.is_alphanumeric() || letter == '_';
    let mut called = sql
        .split('(')
        .rev()
        .skip(1)
        .filter_map(|before| before.trim_end().rsplit(|letter| !is_name(letter)).next());
    let spells_date = sql.split(['\'', '"']).skip(1).any(|quoted| {
        quoted
            .as_bytes()
            .get(..5)
            .is_some_and(|start| start[..4].iter().all(u8::is_ascii_digit) && !start[4].is_ascii_alphabetic())
    });
    spells_date
        || ["current_date", "current_time", "localtime", "sysdate", "interval", "::"]
            .iter()
            .any(|word| sql.contains(word))
        || called.any(|name| CLOCK_WORDS.iter().any(|word| name.contains(word)))
}
