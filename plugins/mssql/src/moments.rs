//! Binding a time or a moment rightly beside a column of either kind.
//!
//! The server takes a `datetime2` for UTC when it compares one with a `datetimeoffset`. So a bound value
//! must be of the same kind as the column that it meets.

use std::collections::HashMap;

use rowmill_sdk::{Date, DateTime, Instant, jiff::tz::TimeZone, prelude::*};
use rowmill_sdk_sql::{Statement, to_utc};

/// A loop may build a new text for each of its items.
const MOST_REMEMBERED: usize = 1000;

/// What a bound value meets in its statement.
#[derive(Clone, Copy)]
enum Beside {
    Moment,
    Time,
    Unknown,
}

/// What each bound time meets, by the statement's text and the value's position.
#[derive(Default)]
pub struct Neighbours(HashMap<(String, usize), Beside>);

impl Neighbours {
    /// The values of `statement`, with each time and moment in the kind of the column beside it.
    ///
    /// No call tells that kind without risk to the transaction. But `clash` compiles the statement with
    /// one value declared as a `uniqueidentifier`, and the server's complaint names the other type.
    pub fn fit(
        &mut self,
        statement: &Statement,
        zone: &TimeZone,
        mut clash: impl FnMut(usize) -> Result<String>,
    ) -> Result<Vec<Value>> {
        if self.0.len() > MOST_REMEMBERED {
            self.0.clear();
        }
        let mut fitted = statement.values().to_vec();
        let times =
            fitted.iter_mut().enumerate().filter(|(_, value)| value.kind().is_some_and(Type::is_temporal));
        for (position, value) in times {
            let key = (statement.with_question_marks(), position);
            let beside = match self.0.get(&key) {
                Some(&known) => known,
                None => *self.0.entry(key).or_insert(named_in(&clash(position)?)),
            };
            *value = match (beside, std::mem::take(value)) {
                (Beside::Moment, Value::DateTime(time)) => moment_of(time, zone),
                (Beside::Moment, Value::Date(day)) => moment_of(day.midnight(), zone),
                (Beside::Time, Value::Instant(moment)) => moment.clock_in(zone)?.into(),
                (_, value) => value,
            };
        }
        Ok(fitted)
    }
}

/// The first and last days often stand for no limit, and must stay within the server's years.
fn moment_of(time: DateTime, zone: &TimeZone) -> Value {
    let last = Date::MAX.midnight().0 + DateTime::DAY - 1;
    Instant(to_utc(time, zone).clamp(Date::MIN.midnight().0, last)).into()
}

fn named_in(complaint: &str) -> Beside {
    let names =
        |kind: &str| complaint.split(|letter: char| !letter.is_ascii_alphanumeric()).any(|word| word == kind);
    match () {
        () if !names("uniqueidentifier") => Beside::Unknown,
        () if names("datetimeoffset") => Beside::Moment,
        () if ["datetime2", "datetime", "smalldatetime", "date"].into_iter().any(names) => Beside::Time,
        () => Beside::Unknown,
    }
}
