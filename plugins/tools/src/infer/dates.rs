//! Which columns are dates, and their patterns.

use rowmill_sdk::{JobInfo, prelude::*};
use rowmill_sdk_text::{Parser, ReadOptions};

/// Which comes first in a date of three numbers.
#[derive(Clone, Copy, PartialEq)]
pub enum Order {
    DayFirst,
    MonthFirst,
}

/// One way to spell a date or a time.
pub struct Spelling {
    parser: Parser,
    /// Absent where it can't be taken the other way round.
    pub order: Option<Order>,
}

const TIMES: [&str; 7] = ["", " HH:mm", " HH:mm:ss", " HH:mm:ss.SSS", " h:mm a", " h:mm:ss a", ", HH:mm"];

/// Nobody puts the month first between dots.
const DAYS: [(&str, Option<Order>); 17] = [
    ("dd/MM/yyyy", Some(Order::DayFirst)),
    ("MM/dd/yyyy", Some(Order::MonthFirst)),
    ("dd-MM-yyyy", Some(Order::DayFirst)),
    ("MM-dd-yyyy", Some(Order::MonthFirst)),
    ("dd.MM.yyyy", None),
    ("yyyy.MM.dd", None),
    ("dd/MM/yy", Some(Order::DayFirst)),
    ("MM/dd/yy", Some(Order::MonthFirst)),
    ("dd-MM-yy", Some(Order::DayFirst)),
    ("MM-dd-yy", Some(Order::MonthFirst)),
    ("dd.MM.yy", None),
    ("dd-MMM-yy", None),
    ("dd MMM yy", None),
    ("ddMMMyyyy", None),
    ("EEE, dd MMM yyyy", None),
    ("EEE, MMM dd, yyyy", None),
    ("yyyyMMdd", None),
];

/// How many [`spellings`] there are.
pub const SPELLINGS: usize = 2 + DAYS.len() * TIMES.len();

/// Those with no pattern come first.
pub fn spellings() -> Result<Vec<Spelling>> {
    let spelling = |kind, pattern: Option<String>, order| {
        let mut field = Field::new("", kind);
        field.pattern = pattern;
        Ok(Spelling { parser: Parser::new(&field, &ReadOptions::default(), &JobInfo::default())?, order })
    };
    let patterned = DAYS.iter().flat_map(|(day, order)| {
        let kind = |time: &str| if time.is_empty() { Type::Date } else { Type::DateTime };
        TIMES.map(|time| spelling(kind(time), Some(format!("{day}{time}")), *order))
    });
    [Type::Date, Type::DateTime].map(|kind| spelling(kind, None, None)).into_iter().chain(patterned).collect()
}

impl Spelling {
    pub fn field(&self) -> &Field {
        self.parser.field()
    }

    pub fn has_short_year(&self) -> bool {
        self.field().pattern.as_ref().is_some_and(|pattern| !pattern.contains("yyyy"))
    }

    pub fn reads(&self, text: &str) -> bool {
        let pattern = self.field().pattern.as_deref().unwrap_or_default();
        let date = || text.split(' ').next().unwrap_or_default();
        let has_its_shape = match pattern {
            // `1.2.10` is a version.
            _ if self.has_short_year() && pattern.contains("MM.yy") => date().len() == 8,
            _ if pattern.starts_with("yyyyMMdd") => {
                date().len() == 8 && ["19", "20"].iter().any(|century| text.starts_with(century))
            }
            _ => true,
        };
        has_its_shape && self.parser.parse(text).is_ok()
    }
}

/// The first spelling that `fits`, which is given its number too. Then one with day and month the other way
/// round, if that fits as well.
pub fn fitting(
    spellings: &[Spelling],
    fits: impl Fn(usize, &Spelling) -> bool,
) -> Option<(&Spelling, Option<&Spelling>)> {
    let mut all = spellings
        .iter()
        .enumerate()
        .filter_map(|(number, spelling)| fits(number, spelling).then_some(spelling));
    let first = all.next()?;
    let is_opposite =
        |other: &&Spelling| first.order.is_some() && other.order.is_some_and(|own| Some(own) != first.order);
    Some((first, first.order.and_then(|_| all.find(is_opposite))))
}

/// Whether the text of a time says how far its clocks are from UTC.
pub fn has_offset(text: &str) -> bool {
    let time = text.split_once(':').map_or("", |(_, time)| time).to_lowercase();
    time.contains(['+', '-']) || ["z", "utc", "gmt"].iter().any(|name| time.ends_with(name))
}

/// Whether a column of eight digits may be a date, going by its name.
pub fn is_named_as_date(name: &str) -> bool {
    const WORDS: [&str; 8] = ["date", "day", "dt", "dob", "datum", "fecha", "born", "birthday"];
    name.split('_').any(|word| WORDS.contains(&word))
}
