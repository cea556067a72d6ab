//! What one cell of text means in a column.

use std::sync::{Arc, OnceLock};

use jiff::tz::TimeZone;
use rowmill_sdk::{
    DateTime, Error, Field, Instant, JobInfo, Port, Result, Run, Type, Value, bail, error, settings,
};

use super::{
    date::Written,
    number::{Marks, a},
    talend,
};
use crate::DatePattern;

/// The settings that all readers of text share.
#[settings]
#[derive(Clone, Debug)]
pub struct ReadOptions {
    /// Takes the spaces off both ends of strings. Around numbers, dates and booleans they never count.
    #[default]
    pub trim: bool,
    /// Does that for these columns alone.
    #[default]
    pub trim_columns: Vec<String>,
    /// Makes a day that doesn't exist a bad row. If false, 30 February runs over into March.
    #[default(true)]
    pub validate_date: bool,
    /// The character that groups the digits of large numbers. With none, digits can't be grouped.
    pub thousands_separator: Option<String>,
    /// The character ahead of decimal places: `.`, or `,` if `.` is the `thousands_separator`.
    pub decimal_separator: Option<String>,
    /// Texts that are read as null, such as `["NULL", "n/a"]`.
    #[default]
    pub null: Vec<String>,
    /// Whose rules say what a text means.
    #[default(Spelling::Usual)]
    pub spelling: Spelling,
}

/// Rules for reading values.
#[settings]
pub enum Spelling {
    /// Those in [Types](../jobs.md#types).
    Usual,
    /// Talend's, which [its page](../talend.md#text-to-values) lists.
    Talend,
}

impl Default for ReadOptions {
    fn default() -> Self {
        Self {
            trim: false,
            trim_columns: Vec::new(),
            validate_date: true,
            thousands_separator: None,
            decimal_separator: None,
            null: Vec::new(),
            spelling: Spelling::Usual,
        }
    }
}

/// Reads text as the values of one column.
#[derive(Clone, Debug)]
pub struct Parser {
    pub(super) field: Field,
    pub(super) trim: bool,
    pub(super) nulls: Vec<String>,
    pub(super) marks: Marks,
    pub(super) pattern: Option<DatePattern>,
    pub(super) is_terse: bool,
    pub(super) is_wanted: bool,
    pub(super) as_talend: bool,
    validate_date: bool,
    job: Arc<JobInfo>,
    /// Looking up a zone reads files, and few columns need one.
    zone: OnceLock<Result<TimeZone>>,
}

impl Parser {
    /// The parser for `field`, unless its pattern or the options are wrong.
    pub fn new(field: &Field, options: &ReadOptions, job: &JobInfo) -> Result<Self> {
        Self::sharing(field, options, &Arc::new(job.clone()))
    }

    fn sharing(field: &Field, options: &ReadOptions, job: &Arc<JobInfo>) -> Result<Self> {
        let compile = |pattern| DatePattern::new(pattern)?.lenient(!options.validate_date).in_zone_of(job);
        let pattern = field.pattern.as_deref().filter(|_| field.kind.is_temporal()).map(compile);
        let as_talend = options.spelling == Spelling::Talend;
        let trim = options.trim || options.trim_columns.contains(&field.name);
        Ok(Self {
            as_talend,
            field: field.clone(),
            trim: match field.kind {
                Type::String | Type::Char | Type::Bytes => trim,
                _ => trim || !as_talend,
            },
            nulls: options.null.clone(),
            marks: Marks::new(options)?,
            pattern: pattern.transpose().map_err(|error| error.in_column(&field.name))?,
            is_terse: false,
            is_wanted: true,
            validate_date: options.validate_date,
            job: job.clone(),
            zone: OnceLock::new(),
        })
    }

    /// A parser for each column of `schema`.
    pub fn for_each(schema: &[Field], options: &ReadOptions, job: &JobInfo) -> Result<Vec<Self>> {
        let names = || schema.iter().map(|field| &field.name);
        if let Some(unknown) = options.trim_columns.iter().find(|&name| !names().any(|known| known == name)) {
            let error = error!("there is no column named `{unknown}`").suggest(unknown, names());
            return Err(error.at(["trim_columns"]));
        }
        let job = Arc::new(job.clone());
        schema.iter().map(|field| Self::sharing(field, options, &job)).collect()
    }

    /// The `parsers` of the columns of `main`, spared the work that this run has no use for. Unless
    /// `reject` is read, they leave out strings that no step reads, and explain only the bad cells
    /// that can be shown, since a message costs many times what a value does.
    pub fn for_run(parsers: &[Self], main: Port, reject: Port, run: &Run) -> Result<Vec<Self>> {
        if reject.is_read() {
            return Ok(parsers.into());
        }
        let spared =
            |(parser, is_wanted): (&Self, bool)| Self { is_terse: true, is_wanted, ..parser.clone() };
        Ok(parsers.iter().zip(run.wanted(main)?).map(spared).collect())
    }

    /// The column that it reads.
    pub fn field(&self) -> &Field {
        &self.field
    }

    /// The value that `text` spells. An error names the column.
    pub fn parse(&self, text: &str) -> Result<Value> {
        let text = if self.trim { text.trim_matches(|letter| self.is_space(letter)) } else { text };
        let value = match self.field.kind {
            _ if self.is_null_text(text) && self.field.nullable => Ok(Value::Null),
            _ if self.is_null_text(text) => self.unset("null"),
            Type::String if !(text.is_empty() && self.defaults_empty_text()) => Ok(text.into()),
            _ if text.is_empty() => self.unset("empty"),
            kind if self.as_talend && kind.is_temporal() && talend::trim(text).len() < text.len() => {
                return self.parse(talend::trim(text));
            }
            Type::Bytes => Ok(text.as_bytes().to_vec().into()),
            Type::Char if self.as_talend => Ok(text.chars().next().map_or(Value::Null, Value::Char)),
            Type::Boolean if self.as_talend => {
                Ok(Value::Boolean(text == "1" || text.eq_ignore_ascii_case("true")))
            }
            Type::Char => {
                text.parse().map(Value::Char).map_err(|_| error!("{} is not one character", quoted(text)))
            }
            Type::Boolean => boolean(text.as_bytes()).map(Value::Boolean).ok_or_else(|| {
                error!(
                    "{} is not a boolean, which is true, t, yes, y, on or 1, or false, f, no, n, off or 0",
                    quoted(text)
                )
            }),
            Type::DateTime => {
                self.as_written(text).and_then(|written| self.on_own_clocks(written)).map(Value::DateTime)
            }
            Type::Instant => self.instant(text).map(Value::Instant),
            Type::Date => self.day(text),
            kind if self.as_talend => talend::number(text, kind, self.marks),
            kind => self.marks.parse(text, kind),
        };
        value.map_err(|error| self.advised(error, text).in_column(&self.field.name))
    }

    /// Names the setting that would have `text` read or passed over, where the text points to one.
    fn advised(&self, error: Error, text: &str) -> Error {
        const NO_VALUE: [&str; 14] = [
            "n/a", "#n/a", "na", "n.a.", "nan", "nat", "null", "(null)", "<null>", "\\n", "none", "nil",
            "unknown", "missing",
        ];
        let is_spreadsheet_error = text.starts_with('#') && text.ends_with(['!', '?']);
        let is_filler = |letter| matches!(letter, '-' | '–' | '—' | '.' | '?');
        match text {
            _ if error.help.is_some() || text.is_empty() || self.is_null_text(text) => error,
            _ if text.eq_ignore_ascii_case(self.field.source_name()) => {
                error.help("this row seems to hold the columns' names: have `header` pass over it")
            }
            _ if text.chars().all(is_filler)
                || is_spreadsheet_error
                || NO_VALUE.iter().any(|word| word.eq_ignore_ascii_case(text)) =>
            {
                error.help(format!("if that stands for no value, give the reader `null = [{text:?}]`"))
            }
            _ if starts_as_total(text) => error.help(TOTAL_HELP),
            _ => error,
        }
    }

    /// The value of a cell that is not there at all: the column's default, or null.
    pub fn absent(&self) -> Result<Value> {
        self.unset("missing").map_err(|error| error.in_column(&self.field.name))
    }

    /// Whether `text` doesn't even have the shape of a value, so that [`Parser::parse`] would refuse it.
    pub(super) fn is_misshapen(&self, text: &str) -> bool {
        let text = text.trim();
        let has_shape = match (self.field.kind, &self.pattern) {
            (kind, _) if self.as_talend => {
                !kind.is_number()
                    || text.contains(|letter: char| letter.is_ascii_digit() || "NI".contains(letter))
            }
            (Type::Instant, _) => self.as_written(text).is_ok(),
            (_, Some(pattern)) => pattern.try_parse(text.as_bytes()).is_some(),
            (Type::Date | Type::DateTime, None) => Written::read(text).is_some(),
            (Type::Boolean, _) => boolean(text.as_bytes()).is_some(),
            (kind, _) => !kind.is_number() || self.marks.has_shape(text, kind),
        };
        !has_shape && !text.is_empty() && !self.is_null_text(text)
    }

    pub(super) fn is_space(&self, letter: char) -> bool {
        if self.as_talend { talend::is_space(letter) } else { letter.is_whitespace() }
    }

    /// Whether a date's digits must stand just where its pattern has them.
    pub(super) fn reads_by_places(&self) -> bool {
        self.as_talend && self.field.pattern.as_deref().is_some_and(talend::is_read_by_places)
    }

    pub(super) fn defaults_empty_text(&self) -> bool {
        self.as_talend && self.field.default.is_some()
    }

    pub(super) fn is_null_text(&self, text: &str) -> bool {
        self.nulls.iter().any(|null| null == text)
    }

    fn unset(&self, how: &str) -> Result<Value> {
        match &self.field.default {
            Some(default) => Ok(default.clone()),
            None if self.field.nullable => Ok(Value::Null),
            None => bail!("the value is {how}, but the column has `nullable = false` and no `default`"),
        }
    }

    fn zone(&self) -> Result<&TimeZone> {
        self.zone.get_or_init(|| self.job.zone()).as_ref().map_err(Error::clone)
    }

    fn day(&self, text: &str) -> Result<Value> {
        match self.as_written(text)? {
            // The zone of a day, as in XML Schema's `2024-01-31+02:00`, doesn't make it another day.
            (time, _) if time.time_of_day() == 0 && self.pattern.is_none() => Ok(time.date().into()),
            written => day_of(self.on_own_clocks(written)?, text),
        }
    }

    fn on_own_clocks(&self, written: (DateTime, Option<i32>)) -> Result<DateTime> {
        match written {
            (time, None) => Ok(time),
            // Only the calendar's first and last day can fall off it. They stand for "always", in any zone.
            (time, Some(offset)) => {
                Ok(Instant::at_offset(time, offset).clock_in(self.zone()?).unwrap_or(time))
            }
        }
    }

    fn instant(&self, text: &str) -> Result<Instant> {
        let moment = match self.as_written(text)? {
            (time, Some(offset)) => Instant::at_offset(time, offset),
            (time, None) if self.as_talend => time.occurs_in(self.zone()?).latest(),
            (time, None) => time.instant_in(self.zone()?)?,
        };
        Instant::from_micros(moment.0).ok_or_else(|| self.no_such_time(text))
    }

    fn no_such_time(&self, text: &str) -> Error {
        error!("{} is not {} that exists", quoted(text), a(self.field.kind))
    }

    /// The time that `text` spells on its own clocks, and their seconds ahead of UTC if it says.
    fn as_written(&self, text: &str) -> Result<(DateTime, Option<i32>)> {
        if let Some(pattern) = &self.pattern {
            if let Some(zero) = talend::zero_date(text).filter(|_| self.as_talend && !self.validate_date) {
                return Ok((zero, None));
            }
            if !self.reads_by_places() {
                return pattern.parse_with_offset(text);
            }
            let Some(seen) = talend::by_places(pattern.as_str(), text) else {
                bail!("{} is not a date of the pattern {:?}", quoted(text), pattern.as_str());
            };
            return pattern.parse_with_offset(&seen);
        }
        // Where a time is wanted, the end of `2024-01-31-10:00` may well be one.
        let fits = |written: &Written| !written.is_zoned_day || self.field.kind == Type::Date;
        let Some(written) = Written::read(text).filter(fits) else {
            bail!(
                "{} is not {} with its year first or its month spelled; give the column a `pattern`, such as \"dd/MM/yyyy\" or \"MM/dd/yyyy\"",
                quoted(text),
                a(self.field.kind)
            );
        };
        if written.too_fine {
            bail!("{} has more than the 6 decimal places that {} holds", quoted(text), a(self.field.kind));
        }
        Ok((written.local(self.validate_date).ok_or_else(|| self.no_such_time(text))?, written.offset))
    }
}

/// The help for a bad row that [starts as a total](starts_as_total).
pub const TOTAL_HELP: &str =
    "this row seems to be a total: if every file ends with one, give the reader `footer = 1`";

/// Whether the first word of `text` is one that labels a row of totals.
pub fn starts_as_total(text: &str) -> bool {
    const LABELS: [&str; 9] =
        ["total", "totals", "sum", "summe", "gesamt", "totaal", "totale", "totaux", "somme"];
    label_words(text).next().is_some_and(|first| LABELS.iter().any(|label| label.eq_ignore_ascii_case(first)))
}

/// Whether `text` is such a label and no more, as `Grand total:` is.
pub fn is_total_label(text: &str) -> bool {
    starts_as_total(text) && label_words(text).count() == 1
}

fn label_words(text: &str) -> impl Iterator<Item = &str> {
    let words = text.split(|letter: char| !letter.is_alphanumeric());
    words.filter(|word| !word.is_empty() && !word.eq_ignore_ascii_case("grand"))
}

/// The date of a time that is its midnight.
pub(super) fn day_of(time: DateTime, text: &str) -> Result<Value> {
    if time.time_of_day() != 0 {
        bail!("{} has a time, which a date would lose; make the column a `datetime`", quoted(text));
    }
    Ok(time.date().into())
}

#[inline]
pub(super) fn boolean(text: &[u8]) -> Option<bool> {
    let is_among = |words: [&str; 6]| words.iter().any(|word| word.as_bytes().eq_ignore_ascii_case(text));
    match is_among(["true", "1", "yes", "y", "t", "on"]) {
        true => Some(true),
        false => is_among(["false", "0", "no", "n", "f", "off"]).then_some(false),
    }
}

/// A value from a file as a message shows it: in quotes, and cut short if it is long.
pub fn quoted(text: &str) -> String {
    const SHOWN: usize = 60;
    match text.char_indices().nth(SHOWN) {
        Some((cut, _)) => format!("{:?}…", &text[..cut]),
        None => format!("{text:?}"),
    }
}
