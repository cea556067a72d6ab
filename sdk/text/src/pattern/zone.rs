//! The letters `z`, `Z` and `X`.

use jiff::tz::TimeZone;
use rowmill_sdk::Instant;

/// The zones that `z` reads, and `zzzz` writes: each one's short name, its long name, and its minutes
/// east of Greenwich. A short name that several zones share means what Java takes it for.
const NAMED: [(&str, &str, i32); 27] = [
    ("UTC", "Coordinated Universal Time", 0),
    ("GMT", "Greenwich Mean Time", 0),
    ("WET", "Western European Standard Time", 0),
    ("WEST", "Western European Summer Time", 60),
    ("BST", "British Summer Time", 60),
    ("CET", "Central European Standard Time", 60),
    ("CEST", "Central European Summer Time", 120),
    ("EET", "Eastern European Standard Time", 120),
    ("EEST", "Eastern European Summer Time", 180),
    ("MSK", "Moscow Standard Time", 180),
    ("JST", "Japan Standard Time", 540),
    ("KST", "Korean Standard Time", 540),
    ("AEST", "Australian Eastern Standard Time", 600),
    ("AEDT", "Australian Eastern Daylight Time", 660),
    ("NZST", "New Zealand Standard Time", 720),
    ("NZDT", "New Zealand Daylight Time", 780),
    ("EST", "Eastern Standard Time", -300),
    ("EDT", "Eastern Daylight Time", -240),
    ("CST", "Central Standard Time", -360),
    ("CDT", "Central Daylight Time", -300),
    ("MST", "Mountain Standard Time", -420),
    ("MDT", "Mountain Daylight Time", -360),
    ("PST", "Pacific Standard Time", -480),
    ("PDT", "Pacific Daylight Time", -420),
    ("AKST", "Alaska Standard Time", -540),
    ("AKDT", "Alaska Daylight Time", -480),
    ("HST", "Hawaii-Aleutian Standard Time", -600),
];

/// How `count` of `letter` show `zone` at `moment`.
pub(super) fn spell(zone: &TimeZone, moment: Instant, letter: u8, count: usize) -> String {
    let info = zone.to_offset_info(moment.timestamp());
    let east = info.offset().seconds() / 60;
    let (sign, hours, minutes) = (if east < 0 { '-' } else { '+' }, east.abs() / 60, east.abs() % 60);
    let named = NAMED.iter().find(|named| (named.0, named.2) == (info.abbreviation(), east));
    match (letter, count, named) {
        (b'X', _, _) if east == 0 => "Z".into(),
        (b'X', 1, _) => format!("{sign}{hours:02}"),
        (b'X', 3, _) => format!("{sign}{hours:02}:{minutes:02}"),
        (b'X' | b'Z', _, _) => format!("{sign}{hours:02}{minutes:02}"),
        (_, ..4, Some(named)) => named.0.into(),
        (_, _, Some(named)) => named.1.into(),
        (_, _, None) => format!("GMT{sign}{hours:02}:{minutes:02}"),
    }
}

/// The minutes east of Greenwich of the zone that `text` starts with, and its length. Java wants
/// the very spelling that the letters write, while a column takes any.
pub(super) fn read(text: &[u8], letter: u8, count: usize, as_java: bool) -> Option<(i32, usize)> {
    let starts =
        |name: &str| text.get(..name.len()).is_some_and(|it| it.eq_ignore_ascii_case(name.as_bytes()));
    let (names, zulu) = (letter != b'X' || !as_java, letter == b'X' || !as_java);
    if names
        && starts("GMT")
        && let Some((east, length)) = offset(&text[3..])
    {
        return Some((east, 3 + length));
    }
    let mut named = NAMED.iter().flat_map(|&(short, long, east)| [(long, east), (short, east)]);
    match (text.first()?, as_java, letter, count) {
        (b'+' | b'-', false, ..) => offset(text),
        (b'+' | b'-', true, b'X', 1) => offset(text.get(..3)?),
        (b'+' | b'-', true, b'X', 3) => offset(text).filter(|found| found.1 == "+01:00".len()),
        (b'+' | b'-', true, ..) => offset(text).filter(|found| found.1 == "+0100".len()),
        (b'Z', ..) if zulu => Some((0, 1)),
        _ => named.find(|(name, _)| names && starts(name)).map(|(name, east)| (east, name.len())),
    }
}

/// Reads `+1`, `+01`, `+0100`, `+1:00` or `+01:00`.
fn offset(text: &[u8]) -> Option<(i32, usize)> {
    let number = |at: usize, digits: usize| {
        let add = |sum, digit: &u8| digit.is_ascii_digit().then(|| sum * 10 + i32::from(digit - b'0'));
        Some((text.get(at..at + digits)?.iter().try_fold(0, add)?, at + digits))
    };
    let sign = [(b'+', 1), (b'-', -1)].into_iter().find(|sign| text.first() == Some(&sign.0))?.1;
    let (hours, end) = number(1, 2).or_else(|| number(1, 1))?;
    let (minutes, end) = number(end + usize::from(text.get(end) == Some(&b':')), 2).unwrap_or((0, end));
    (hours < 24 && minutes < 60).then_some((sign * (hours * 60 + minutes), end))
}
