//! Between the job's clock and UTC, for columns that hold a moment. Times are microseconds from 1970.

use std::sync::Mutex;

use jiff::{
    Timestamp,
    tz::{self, TimeZone},
};
use rowmill_sdk::{DateTime, Instant};

/// What the clocks of `zone` say at the moment `utc`.
pub fn from_utc(utc: i64, zone: &TimeZone) -> i64 {
    Instant(utc).clock_at(Instant(utc).offset(zone)).0
}

/// The moment at which the clocks of `zone` say `time`. Of an hour that comes twice, it takes the
/// second, as Java and PostgreSQL do.
pub fn to_utc(time: DateTime, zone: &TimeZone) -> i64 {
    time.occurs_in(zone).latest().0
}

/// A name by which a server may know `zone`. A machine's zone has none of its own if it is a copy of a
/// file, as in many containers. It then gets that of a zone whose clocks have been the same since 1970.
pub fn zone_name(zone: &TimeZone) -> Option<String> {
    // The search reads hundreds of files, and a loop may connect for each of its items.
    static LAST_SEARCH: Mutex<Option<(TimeZone, Option<String>)>> = Mutex::new(None);
    if let Some(name) = zone.iana_name() {
        return Some(name.into());
    }
    let mut last = LAST_SEARCH.lock().ok()?;
    last.take_if(|(searched, _)| searched != zone);
    last.get_or_insert_with(|| (zone.clone(), search(zone))).1.clone()
}

/// The POSIX rule, such as `CET-1CEST,M3.5.0,M10.5.0/3`, that the machine's nameless `zone` follows today.
pub fn zone_rule(zone: &TimeZone) -> Option<String> {
    let in_file = || {
        let path = std::env::var("TZ").unwrap_or_else(|_| "/etc/localtime".into());
        let file = std::fs::read(path.trim_start_matches(':')).ok()?;
        // A zone's file ends with its rule, on a line of its own.
        let rule = str::from_utf8(file.rsplit(|&byte| byte == b'\n').nth(1)?).ok()?;
        TimeZone::posix(rule).is_ok().then(|| rule.into())
    };
    let printed = jiff::fmt::temporal::DateTimePrinter::new().time_zone_to_string(zone).ok();
    printed.filter(|rule| TimeZone::posix(rule).is_ok()).or_else(in_file)
}

fn search(zone: &TimeZone) -> Option<String> {
    let names = tz::db().available().map(|name| name.to_string());
    let regional =
        names.filter(|name| name.contains('/') && !name.starts_with("posix") && !name.starts_with("right"));
    let alike =
        |name: &String| TimeZone::get(name).is_ok_and(|other| offsets(&other, 1970).eq(offsets(zone, 1970)));
    let mut found: Vec<String> = ["UTC".into()].into_iter().chain(regional).filter(alike).collect();
    // Of zones that have agreed since 1970, the very same one is right for older times too.
    let is_same =
        |name: &String| TimeZone::get(name).is_ok_and(|other| offsets(&other, 1800).eq(offsets(zone, 1800)));
    let best = found.iter().position(is_same).unwrap_or(0);
    (!found.is_empty()).then(|| found.swap_remove(best))
}

/// The offset of `zone` at the start of a year, and each one after that until 2100, with its start.
fn offsets(zone: &TimeZone, year: i64) -> impl Iterator<Item = (Timestamp, tz::Offset)> {
    let [start, end] =
        [year, 2100].map(|year| Timestamp::from_second((year - 1970) * 31_556_952).unwrap_or_default());
    let changes = zone.following(start).map(|change| (change.timestamp(), change.offset()));
    [(start, zone.to_offset(start))].into_iter().chain(changes.take_while(move |(moment, _)| *moment < end))
}
