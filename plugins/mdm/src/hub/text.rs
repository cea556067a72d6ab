//! Text search: queries for the full-text index, and the SQL functions that search without it.

use regex::{Regex, RegexBuilder};
use rowmill_sdk::Result;
use rusqlite::{
    Connection,
    functions::{Context, FunctionFlags},
    types::ValueRef,
};

use crate::xml::Element;

/// Whether the index can find `value`. It can't split scripts that are written without spaces.
pub fn has_words(value: &str) -> bool {
    let unspaced = |letter| matches!(letter, '\u{e00}'..='\u{eff}' | '\u{3040}'..='\u{9fff}' | '\u{20000}'..='\u{3ffff}');
    value.contains(char::is_alphanumeric) && !value.contains(unspaced)
}

/// Whether `contains` takes `value` as words, rather than as a pattern or a code such as `AB-12`.
pub fn is_plain(value: &str) -> bool {
    !value.contains(['-', '/', '%']) && !value.trim_end_matches('*').contains('*')
}

pub fn phrase(value: &str) -> String {
    format!("\"{}\"", value.replace('"', " "))
}

/// The query for any word of `value` at the start of a word.
pub fn any_word(db: &Connection, table: &str, value: &str, fuzzy: bool) -> Result<String> {
    let separates = |letter: char| {
        letter.is_whitespace() || (letter.is_ascii_punctuation() && !"-._/@'~".contains(letter))
    };
    let words: Vec<_> = value.split(separates).filter(|word| word.contains(char::is_alphanumeric)).collect();
    let mut choices: Vec<_> = words.iter().map(|word| phrase(word) + "*").collect();
    let loose = words.iter().filter_map(|word| word.strip_suffix('~').or(fuzzy.then_some(word)));
    let loose: Vec<_> = loose.map(str::to_lowercase).collect();
    if !loose.is_empty() {
        let mut terms = db.prepare_cached(&format!("SELECT term FROM {table}_terms WHERE term >= 'a'"))?;
        for term in terms.query_map([], |row| row.get::<_, String>(0))? {
            let term = term?;
            if loose.iter().any(|word| is_near(word, &term)) {
                choices.push(phrase(&term));
            }
        }
    }
    Ok(choices.join(" OR "))
}

/// Whether `found` is `wanted`, but for one typing mistake in a short word or two in a long one.
fn is_near(wanted: &str, found: &str) -> bool {
    let length = wanted.chars().count();
    let allowed = match length {
        _ if !wanted.starts_with(char::is_alphabetic) => 0,
        0..=2 => 0,
        3..=5 => 1,
        _ => 2,
    };
    length.abs_diff(found.chars().count()) <= allowed && strsim::osa_distance(wanted, found) <= allowed
}

/// How `text_matches` looks for its needle.
#[derive(Clone, Copy)]
pub enum Scan {
    Start,
    Anywhere,
    /// Anywhere, or as a run of words that are near its own.
    Fuzzy,
}

struct Needle {
    pattern: Regex,
    /// Empty unless the search is fuzzy.
    words: Vec<String>,
}

fn words(text: &str) -> Vec<String> {
    text.split(|letter: char| !letter.is_alphanumeric())
        .filter(|word| !word.is_empty())
        .map(str::to_lowercase)
        .collect()
}

impl Needle {
    fn new(scan: u8, value: &str) -> Result<Self, regex::Error> {
        let mut pattern = String::from(if scan == Scan::Start as u8 { "^" } else { "" });
        for letter in value.chars() {
            match letter {
                '*' | '%' => pattern += ".*",
                '_' => pattern += ".",
                _ => pattern += &regex::escape(letter.encode_utf8(&mut [0; 4])),
            }
        }
        let pattern =
            RegexBuilder::new(&pattern).case_insensitive(true).dot_matches_new_line(true).build()?;
        Ok(Self { pattern, words: if scan == Scan::Fuzzy as u8 { words(value) } else { Vec::new() } })
    }

    fn is_in(&self, text: &str) -> bool {
        let near = |run: &[String]| self.words.iter().zip(run).all(|(wanted, found)| is_near(wanted, found));
        self.pattern.is_match(text)
            || (!self.words.is_empty() && words(text).windows(self.words.len()).any(near))
    }
}

/// `text_matches(scan, needle, text)`, which is null for null, as `LIKE` is.
fn text_matches(call: &mut Context) -> rusqlite::Result<Option<bool>> {
    let (scan, ValueRef::Text(_)) = (call.get(0)?, call.get_raw(2)) else { return Ok(None) };
    let needle =
        call.get_or_create_aux(1, |needle| Needle::new(scan, needle.as_str().unwrap_or_default()))?;
    Ok(call.get_raw(2).as_str().ok().map(|text| needle.is_in(text)))
}

/// `text_at(xml, path)`: each value at or under the path, on a line of its own.
fn text_at(call: &mut Context) -> rusqlite::Result<Option<String>> {
    fn gather(element: &Element, lines: &mut String) {
        lines.extend([&element.text, "\n"]);
        element.children.iter().for_each(|child| gather(child, lines));
    }
    let (xml, path): (Option<String>, String) = (call.get(0)?, call.get(1)?);
    let Some(xml) = xml else { return Ok(None) };
    let record =
        Element::parse(&xml).map_err(|error| rusqlite::Error::UserFunctionError(error.to_string().into()))?;
    let mut lines = String::new();
    let found = if path.is_empty() { vec![&record] } else { record.select(&path) };
    found.into_iter().for_each(|element| gather(element, &mut lines));
    Ok(Some(lines))
}

pub fn register(db: &Connection) -> Result<()> {
    let flags = FunctionFlags::SQLITE_UTF8 | FunctionFlags::SQLITE_DETERMINISTIC;
    db.create_scalar_function("text_matches", 3, flags, text_matches)?;
    Ok(db.create_scalar_function("text_at", 2, flags, text_at)?)
}
