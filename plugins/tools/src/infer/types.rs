//! The type of each column, from its texts. Whatever is in doubt stays a string, which loses nothing.

use std::{
    collections::HashSet,
    sync::atomic::{AtomicUsize, Ordering::Relaxed},
    thread,
};

use rowmill_sdk::prelude::*;
use rowmill_sdk_text::quoted;

use super::{
    Hints,
    dates::{self, Order, Spelling},
    numbers::{self, Marks, NumberReader},
    sample::Texts,
};
use crate::reader::Reader;

/// What stands for a missing value in a column of numbers or dates.
const NULLS: [&str; 14] =
    ["NULL", "\\N", "#N/A", "N/A", "n/a", "null", "Null", "(null)", "NA", "NaN", "nan", "None", "-", "?"];
/// How many of those, from the first, never stand for anything else.
const SURE_NULLS: usize = 5;

/// One column.
#[derive(Clone)]
pub struct Guess {
    pub field: Field,
    pub note: Option<String>,
    /// Whether the note asks the user to decide something.
    pub is_doubtful: bool,
}

impl Guess {
    pub fn known(field: Field) -> Self {
        Self { field, note: None, is_doubtful: false }
    }

    fn of(kind: Type) -> Self {
        Self::known(Field::new("", kind))
    }

    fn noting(self, note: impl Into<String>) -> Self {
        Self { note: Some(note.into()), ..self }
    }

    fn doubting(self, note: String) -> Self {
        Self { is_doubtful: true, ..self.noting(note) }
    }
}

/// How one file spells its values.
pub struct Style {
    marks: Marks,
    numbers: NumberReader,
    spellings: Vec<Spelling>,
    order: Option<Order>,
    nulls: Vec<&'static str>,
    trims: bool,
    is_whole: bool,
}

impl Style {
    /// `is_whole` says that the file has no other rows than those of `columns`.
    pub fn of(columns: &[Texts], hints: &Hints, is_whole: bool) -> Result<Self> {
        let spellings = dates::spellings()?;
        look_over(columns, &spellings);
        let all: Vec<_> = columns.iter().map(|column| Values::of(column, &NULLS)).collect();
        let may_be_numbers =
            |values: &&Values| !values.column.are_strings && numbers::why_text("", &values.shapes).is_none();
        let numeric: Vec<_> = all.iter().filter(may_be_numbers).map(|values| values.shapes.clone()).collect();
        let marks = numbers::choose(&numeric, hints.decimal_separator.as_deref())?;

        // One column that has a 31st says how the others are to be read.
        let sure =
            |values: &Values| values.date_spellings(&spellings).filter(|(_, other)| other.is_none())?.0.order;
        let mut orders: Vec<_> =
            all.iter().filter(|values| !values.shapes.is_empty()).filter_map(sure).collect();
        orders.dedup();
        let told = [(hints.day_first, Order::DayFirst), (hints.month_first, Order::MonthFirst)];
        let told = told.into_iter().find_map(|(is_told, order)| is_told.then_some(order));
        let order = told.or(orders.first().copied().filter(|_| orders.len() == 1));

        let counts = || columns.iter().flat_map(|column| &column.summary().counts);
        let padded: usize = counts().filter(|(text, _)| text.trim() != text).map(|(_, count)| count).sum();
        let trims = 4 * padded > counts().map(|(_, count)| count).sum();
        let numbers = NumberReader::new(marks)?;
        let mut style = Self { marks, numbers, spellings, order, nulls: NULLS.into(), trims, is_whole };
        style.nulls = style.find_nulls(columns);
        Ok(style)
    }

    /// Those of [`NULLS`] that stand among typed values. A reader takes them for null in every column,
    /// so one that may be a real string elsewhere is left alone.
    fn find_nulls(&self, columns: &[Texts]) -> Vec<&'static str> {
        let with_nulls = columns.iter().filter(|column| column.shapes().any(|text| NULLS.contains(&text)));
        let (strings, typed): (Vec<_>, Vec<_>) =
            with_nulls.partition(|column| self.guess(column).field.kind == Type::String);
        let is_in = |columns: &[&Texts], null: &str| {
            columns.iter().flat_map(|column| column.shapes()).any(|text| text == null)
        };
        let is_null = |&(rank, null): &(usize, &str)| {
            is_in(&typed, null) && (rank < SURE_NULLS || !is_in(&strings, null))
        };
        NULLS.into_iter().enumerate().filter(is_null).map(|(_, null)| null).collect()
    }

    /// `reader` with the settings that read this style.
    pub fn apply(&self, reader: Reader) -> Reader {
        reader
            .with_any("trim", self.trims.then_some(true))
            .with_any("decimal_separator", Some(self.marks.point).filter(|point| *point != "."))
            .with_any("thousands_separator", self.marks.groups)
            .with_any("null", Some(self.nulls.clone()).filter(|nulls| !nulls.is_empty()))
    }

    /// The column under the name that its source has for it.
    pub fn guess(&self, column: &Texts) -> Guess {
        let values = Values::of(column, &self.nulls);
        let mut guess = match self.typed(&values) {
            _ if values.shapes.is_empty() => Guess::of(Type::String).noting("no value tells its type"),
            Some(guess) => guess,
            None => self.nearly_typed(&values).unwrap_or(Guess::of(Type::String)),
        };
        guess.field.name.clone_from(&column.name);
        guess
    }

    /// Whether `text` would be a value like the others of a column, if that can be told.
    pub fn would_take(&self, column: &Texts, text: &str) -> Option<bool> {
        let values = Values::of(column, &self.nulls);
        self.typed(&values).filter(|_| !values.shapes.is_empty())?;
        Some(self.typed(&values.and(text)).is_some())
    }

    /// The guess, if the texts are all of one kind.
    fn typed(&self, values: &Values) -> Option<Guess> {
        let Values { column, shapes: texts, .. } = values;
        let name = identifier(&column.name, "");
        if column.are_strings {
            return self.date(values).filter(|_| self.numbers.read_all(texts).is_none());
        }
        let Some(numbers) = self.numbers.read_all(texts) else {
            return are_booleans(texts).then(|| Guess::of(Type::Boolean)).or_else(|| self.date(values));
        };
        if let Some(date) = dates::is_named_as_date(&name).then(|| self.date(values)).flatten() {
            return Some(date);
        }
        if let Some(why) = numbers::why_text(&name, texts) {
            return Some(Guess::of(Type::String).noting(why));
        }
        let guess = Guess::of(numbers::kind(&numbers, texts, self.is_whole));
        let grouped = NumberReader::new(Marks { point: ",", groups: Some(".") }).ok()?.read_all(texts);
        let dotted = texts.iter().find(|text| text.contains('.'));
        Some(match dotted.filter(|_| self.marks == numbers::PLAIN && grouped.is_some()) {
            Some(text) => guess.doubting(format!(
                "if the point in {} groups thousands, infer again with `--decimal-separator ,`",
                quoted(text)
            )),
            None => guess,
        })
    }

    fn date(&self, values: &Values) -> Option<Guess> {
        let texts = &values.shapes;
        let spelling = match values.date_spellings(&self.spellings)? {
            (only, None) => only,
            (first, _) if first.order == self.order => first,
            (_, Some(second)) if second.order == self.order => second,
            _ => {
                return Some(Guess::of(Type::String).doubting(format!(
                    "day and month could be either way round in {}: infer again with `--day-first` or `--month-first`",
                    quoted(texts.first()?)
                )));
            }
        };
        if texts.iter().any(|text| dates::has_offset(text)) {
            let guess = Guess::of(Type::Instant);
            return Some(match texts.iter().find(|text| !dates::has_offset(text)) {
                Some(text) => guess.doubting(format!(
                    "{} has no offset, so it is read in the job's time zone",
                    quoted(text)
                )),
                None => guess,
            });
        }
        let guess = Guess::known(spelling.field().clone());
        Some(match spelling.has_short_year() {
            true => guess.doubting(format!(
                "the year in {} is taken to come last, and to be within 80 years before and 20 after now",
                quoted(texts.first()?)
            )),
            false => guess,
        })
    }

    /// Says what keeps a column from being numbers or dates, where that is little.
    fn nearly_typed(&self, values: &Values) -> Option<Guess> {
        let Values { column, shapes: texts, .. } = values;
        let string = |note| Some(Guess::of(Type::String).doubting(note));
        let is_number = |text: &str| !column.are_strings && self.numbers.read(text).is_some();
        let other_marks = numbers::ALL.into_iter().filter_map(|marks| NumberReader::new(marks).ok());
        let odd = texts.iter().find(|text| !is_number(text));
        if let Some(odd) = odd.filter(|_| !column.are_strings)
            && other_marks.into_iter().any(|reader| reader.read_all(texts).is_some())
        {
            let odd = quoted(odd);
            return string(format!("if {odd} is a number, infer again with `--decimal-separator .` or `,`"));
        }
        let bare: Vec<_> =
            texts.iter().map(|text| text.trim_matches(['$', '€', '£', '¥', '%', ' ', '\u{a0}'])).collect();
        if let Some(odd) = odd.filter(|_| bare.iter().all(|text| is_number(text))) {
            return string(format!("a number but for its sign or unit, as in {}", quoted(odd)));
        }

        let count = values.count();
        let spellings =
            values.all().take(3).filter_map(|(_, text)| self.spellings.iter().find(|own| own.reads(text)));
        let dates = spellings
            .map(|own| ("a date", Box::new(|text: &str| own.reads(text)) as Box<dyn Fn(&str) -> bool>));
        [("a number", Box::new(is_number) as Box<dyn Fn(&str) -> bool>)].into_iter().chain(dates).find_map(
            |(what, fits)| {
                let mut odd = values.all().filter(|(_, text)| !fits(text));
                let most = (count / 20).max(1);
                let (row, text) = odd.next().filter(|_| count > 2 && odd.nth(most - 1).is_none())?;
                string(format!("{what} but for {} on line {}", quoted(text), column.line(row)))
            },
        )
    }
}

/// The texts of a column that are values.
struct Values<'a> {
    column: &'a Texts,
    nulls: &'a [&'a str],
    /// The first of each shape, which settle everything but whether dates exist.
    shapes: Vec<&'a str>,
}

impl<'a> Values<'a> {
    fn of(column: &'a Texts, nulls: &'a [&'a str]) -> Self {
        let shapes = column.shapes().filter(|text| !nulls.contains(text)).collect();
        Self { column, nulls, shapes }
    }

    /// Each of them, after the number of its row.
    fn all(&self) -> impl Iterator<Item = (usize, &'a str)> {
        self.column.filled().filter(|(_, text)| !self.nulls.contains(text))
    }

    fn count(&self) -> usize {
        let is_value = |text: &str| !text.is_empty() && !self.nulls.contains(&text);
        self.column
            .summary()
            .counts
            .iter()
            .filter(|(text, _)| is_value(text.trim()))
            .map(|(_, count)| count)
            .sum()
    }

    /// These, and one more shape.
    fn and(&self, text: &'a str) -> Self {
        Self { shapes: [&self.shapes[..], &[text]].concat(), ..*self }
    }

    /// As [`dates::fitting`], for the spellings that read all of them.
    fn date_spellings<'s>(&self, spellings: &'s [Spelling]) -> Option<(&'s Spelling, Option<&'s Spelling>)> {
        dates::fitting(spellings, |number, spelling| {
            // Each of the nulls is a shape by itself, so the long pass can leave all of them out, and is made once.
            let reads_all =
                || self.column.filled().all(|(_, text)| spelling.reads(text) || NULLS.contains(&text));
            self.shapes.iter().all(|text| spelling.reads(text))
                && *self.column.fits_spelling[number].get_or_init(reads_all)
        })
    }
}

/// Makes the passes over whole columns, whose results those keep, on all cores.
fn look_over(columns: &[Texts], spellings: &[Spelling]) {
    /// Fewer cells than this take less time than starting a thread.
    const CELLS_A_THREAD: usize = 20_000;
    let next = AtomicUsize::new(0);
    let work = || {
        while let Some(column) = columns.get(next.fetch_add(1, Relaxed)) {
            Values::of(column, &NULLS).date_spellings(spellings);
        }
    };
    let cores = thread::available_parallelism().map_or(1, usize::from);
    let useful = columns.len().min(columns.iter().map(Texts::len).sum::<usize>() / CELLS_A_THREAD);
    thread::scope(|scope| {
        // If the system has no thread to give, this one does the work alone.
        (1..cores.min(useful)).for_each(|_| drop(thread::Builder::new().spawn_scoped(scope, work)));
        work();
    });
}

/// `N` or `NO` alone may be a grade or a country.
fn are_booleans(texts: &[&str]) -> bool {
    if texts.iter().any(|text| text.len() > "false".len()) {
        return false;
    }
    let words: HashSet<_> = texts.iter().map(|text| text.to_lowercase()).collect();
    let are_among = |pair: [&str; 2]| words.iter().all(|word| pair.contains(&word.as_str()));
    are_among(["true", "false"])
        || (words.len() == 2 && [["yes", "no"], ["y", "n"], ["t", "f"]].into_iter().any(are_among))
}

/// `text` as a name that an expression can use: `Unit Price` and `unitPrice` as `unit_price`.
pub fn identifier(text: &str, otherwise: &str) -> String {
    const RESERVED: [&str; 38] = [
        "boolean",
        "break",
        "byte",
        "case",
        "catch",
        "char",
        "class",
        "context",
        "continue",
        "default",
        "do",
        "double",
        "else",
        "false",
        "final",
        "finally",
        "float",
        "for",
        "if",
        "import",
        "instanceof",
        "int",
        "long",
        "new",
        "null",
        "package",
        "private",
        "public",
        "return",
        "short",
        "static",
        "switch",
        "this",
        "throw",
        "true",
        "try",
        "void",
        "while",
    ];
    let mut spaced = String::new();
    for (letter, before) in text.chars().zip([' '].into_iter().chain(text.chars())) {
        if letter.is_uppercase() && before.is_lowercase() {
            spaced.push(' ');
        }
        spaced.extend(if letter.is_alphanumeric() { letter } else { ' ' }.to_lowercase());
    }
    let name = spaced.split_whitespace().collect::<Vec<_>>().join("_");
    match name.chars().next() {
        None => otherwise.into(),
        Some(first) if first.is_numeric() => format!("_{name}"),
        _ if RESERVED.contains(&name.as_str()) => name + "_",
        _ => name,
    }
}

/// Gives the columns distinct identifiers. Where they are found `by_name`, one keeps its old name as
/// its `source` if a reader would not match the two.
pub fn name_all(columns: &mut [Guess], by_name: bool) {
    let mut taken = HashSet::new();
    for (position, Guess { field, .. }) in columns.iter_mut().enumerate() {
        let stem = identifier(&field.name, &format!("column{}", position + 1));
        let numbered = (2..).map(|number| format!("{stem}_{number}"));
        let name = [stem.clone()].into_iter().chain(numbered).find(|name| taken.insert(name.clone()));
        let old = std::mem::replace(&mut field.name, name.unwrap_or_default());
        if by_name && field.source.is_none() && Field::plain_name(&old) != Field::plain_name(&field.name) {
            field.source = Some(old);
        }
    }
}
