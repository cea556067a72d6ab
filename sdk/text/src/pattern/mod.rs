//! Date patterns, in the letters of Java's `SimpleDateFormat`.

mod fields;
mod format;
mod layout;
mod locale;
mod parse;
#[cfg(test)]
mod tests;
mod zone;

use jiff::tz::TimeZone;
#[doc(hidden)]
pub use layout::Layout;
pub use locale::DateLocale;
use rowmill_sdk::{DateTime, JobInfo, Result, Type, error};

/// A pattern such as `dd/MM/yyyy HH:mm`, compiled once, that writes and reads times.
///
/// ```
/// # use rowmill_sdk_text::DatePattern;
/// let time = DatePattern::new("dd/MM/yyyy")?.parse("31/01/2024")?;
/// assert_eq!(DatePattern::new("EEE d MMMM ''yy")?.format(time), "Wed 31 January '24");
/// assert!(DatePattern::new("dd/MM/yyyy")?.parse("30/02/2024").is_err());
/// # Ok::<(), rowmill_sdk::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct DatePattern {
    source: String,
    items: Vec<Item>,
    layout: Option<Layout>,
    locale: &'static DateLocale,
    /// The machine's, if there is none.
    zone: Option<TimeZone>,
    lenient: bool,
    /// Whether it keeps the traps that [`DatePattern::new`] removes.
    as_java: bool,
    /// The first of the hundred years that `yy` stands for.
    century_start: i64,
}

#[derive(Clone, Debug)]
enum Item {
    Literal(String),
    /// A run of one letter.
    Field {
        letter: u8,
        count: usize,
    },
}

const LETTERS: &str = "GyYMLwWDdFEuaHkKhmsSzZX";

impl DatePattern {
    /// The pattern of a column. It is strict, and differs from Java where Java gives a wrong date in
    /// silence: `yyyy` reads four digits only, `SSS` and longer are a fraction of a second, `Y` with no
    /// `w` is the year, `h` with no `a` reads any hour, and `mm` for a month or `DD` for its day is refused.
    /// After `java:`, a pattern means just what it does in Java.
    pub fn new(pattern: &str) -> Result<Self> {
        if let Some(pattern) = pattern.strip_prefix("java:") {
            return Ok(Self::java(pattern)?.lenient(false));
        }
        let compiled = Self::compile(pattern, false)?;
        let has = |letters| compiled.has(letters);
        let (wrong, meaning, right) = match () {
            () if has("m") && has("d") && !has("MLHkKh") => ("mm", "the minute", "MM"),
            () if has("D") && has("ML") && !has("d") => ("DD", "the day of the year", "dd"),
            () => return Ok(compiled),
        };
        Err(error!("in the date pattern {pattern:?}, `{wrong}` is {meaning}")
            .help(format!("write `{right}`")))
    }

    /// What `new SimpleDateFormat(pattern)` is in Java, which starts out lenient.
    pub fn java(pattern: &str) -> Result<Self> {
        Self::compile(pattern, true)
    }

    fn compile(pattern: &str, as_java: bool) -> Result<Self> {
        let mut items = items(pattern)?;
        if !as_java && !items.iter().any(|item| matches!(item, Item::Field { letter: b'w', .. })) {
            for item in &mut items {
                if let Item::Field { letter: letter @ b'Y', .. } = item {
                    *letter = b'y';
                }
            }
        }
        let today = DateTime(jiff::Timestamp::now().as_microsecond());
        let compiled = Self {
            source: pattern.into(),
            layout: Layout::of(&items, as_java),
            items,
            locale: &DateLocale::ENGLISH,
            zone: None,
            lenient: as_java,
            as_java,
            century_start: 0,
        };
        Ok(compiled.as_of(today))
    }

    /// Whether a field past its range rolls over, so that 30 February is a day in March.
    pub fn lenient(self, lenient: bool) -> Self {
        Self { lenient, ..self }
    }

    /// Sets the names of months and days, and the numbering of weeks. They start out English.
    pub fn in_locale(self, locale: &'static DateLocale) -> Self {
        // A fixed layout has the English names, and AM and PM.
        let has_usual_halves = locale.halves_of_the_day == DateLocale::ENGLISH.halves_of_the_day;
        let layout = self
            .layout
            .filter(|layout| (!layout.has_names() && has_usual_halves) || *locale == DateLocale::ENGLISH);
        Self { locale, layout, ..self }
    }

    /// Sets the zone that times are in: text with an offset is turned into it, and `z`, `Z` and `X`
    /// show it. It starts out as the machine's.
    pub fn in_zone(self, zone: TimeZone) -> Self {
        Self { zone: Some(zone), ..self }
    }

    /// As [`DatePattern::in_zone`] with the job's zone, which is looked up only if the pattern needs it.
    pub fn in_zone_of(self, job: &JobInfo) -> Result<Self> {
        Ok(if self.has_zone() { self.in_zone(job.zone()?) } else { self })
    }

    /// As [`DatePattern::in_zone_of`], for a column of the type `kind`. Moments always need the zone.
    pub(super) fn for_column(self, kind: Type, job: &JobInfo) -> Result<Self> {
        if kind == Type::Instant { Ok(self.in_zone(job.zone()?)) } else { self.in_zone_of(job) }
    }

    /// Sets the present. A year of two digits is at most 80 years before it, or less than 20 after.
    pub fn as_of(self, now: DateTime) -> Self {
        Self { century_start: i64::from(now.date().parts().0) - 80, ..self }
    }

    /// The pattern as it was written.
    pub fn as_str(&self) -> &str {
        &self.source
    }

    /// Whether it has a field for the time of day.
    pub fn has_time(&self) -> bool {
        self.has("aHkKhmsS")
    }

    /// Whether it has a field for the zone or its offset.
    #[inline]
    pub fn has_zone(&self) -> bool {
        self.layout.is_none() && self.has("zZX")
    }

    fn has(&self, letters: &str) -> bool {
        let is_one =
            |item: &Item| matches!(item, Item::Field { letter, .. } if letters.contains(*letter as char));
        self.items.iter().any(is_one)
    }

    fn zone(&self) -> TimeZone {
        self.zone.clone().unwrap_or_else(TimeZone::system)
    }

    /// Whether a run of `count` letters `S` is the digits after a point, and not a count of milliseconds.
    fn is_fraction(&self, count: usize) -> bool {
        count >= 3 && !self.as_java
    }
}

fn items(pattern: &str) -> Result<Vec<Item>> {
    let (mut items, mut quoted) = (Vec::new(), false);
    let mut letters = pattern.chars().peekable();
    while let Some(letter) = letters.next() {
        if letter == '\'' && letters.next_if_eq(&'\'').is_none() {
            quoted = !quoted;
        } else if quoted || !letter.is_ascii_alphabetic() {
            match items.last_mut() {
                Some(Item::Literal(text)) => text.push(letter),
                _ => items.push(Item::Literal(letter.into())),
            }
        } else {
            let count = 1 + std::iter::from_fn(|| letters.next_if_eq(&letter)).count();
            if !LETTERS.contains(letter) {
                return Err(error!("`{letter}` means nothing in the date pattern {pattern:?}")
                    .help(format!("put plain text in single quotes, as '{letter}'")));
            }
            if letter == 'X' && count > 3 {
                return Err(error!("the date pattern {pattern:?} has more than three `X` in a row"));
            }
            items.push(Item::Field { letter: letter as u8, count });
        }
    }
    match quoted {
        true => Err(error!("the date pattern {pattern:?} has a quote that is not closed")),
        false => Ok(items),
    }
}
