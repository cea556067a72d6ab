//! What a position in a job's text is in. The text may be half typed.

use std::ops::Range;

use toml::{
    Spanned,
    de::{DeTable, DeValue},
};

/// Stands for a key that has yet to be typed.
const NEW_KEY: &str = "_";

pub struct Cursor {
    /// The keys that lead to it. An item of a list has an empty key.
    pub keys: Vec<String>,
    pub place: Place,
    /// The job's text, mended so that it parses, if that could be done.
    pub text: String,
}

pub enum Place {
    /// In the last of the keys.
    Key,
    /// In a value, of which this is the text ahead of the position, and this the whole.
    Value { before: String, whole: String },
}

impl Cursor {
    pub fn at(text: &str, offset: usize) -> Option<Self> {
        let after =
            text.get(offset..)?.trim_start_matches(|letter: char| letter.is_alphanumeric() || letter == '_');
        let before = &text[..text.len() - after.len()];
        // What is being typed may lack its closing quote, its value or even its key.
        let new_pair = format!("{NEW_KEY} = 0");
        let endings = ["", "\"", "'", " = 0", "\"\"", &new_pair];
        endings.into_iter().find_map(|ending| {
            let text = [before, ending, after].concat();
            let mut keys = Vec::new();
            let place = in_table(DeTable::parse(&text).ok()?.get_ref(), &text, offset, &mut keys)?;
            Some(Self { keys, place, text })
        })
    }
}

fn touches(range: Range<usize>, offset: usize) -> bool {
    (range.start..=range.end).contains(&offset)
}

fn in_table(table: &DeTable, text: &str, offset: usize, keys: &mut Vec<String>) -> Option<Place> {
    table.iter().find_map(|(key, value)| {
        under(key.get_ref(), keys, |keys| {
            if touches(key.span(), offset) { Some(Place::Key) } else { in_value(value, text, offset, keys) }
        })
    })
}

fn in_value(value: &Spanned<DeValue>, text: &str, offset: usize, keys: &mut Vec<String>) -> Option<Place> {
    let whole = match value.get_ref() {
        DeValue::Table(table) => return in_table(table, text, offset, keys),
        DeValue::Array(items) => {
            return under("", keys, |keys| items.iter().find_map(|item| in_value(item, text, offset, keys)));
        }
        _ if !touches(value.span(), offset) => return None,
        DeValue::String(whole) => whole.to_string(),
        _ => text[value.span()].into(),
    };
    let before = text[value.span().start..offset].trim_start_matches(['"', '\'']).into();
    Some(Place::Value { before, whole })
}

/// Looks under `key`, which stays among the keys if the position is there.
fn under(
    key: &str,
    keys: &mut Vec<String>,
    look: impl FnOnce(&mut Vec<String>) -> Option<Place>,
) -> Option<Place> {
    keys.push(key.into());
    let found = look(keys);
    keys.pop_if(|_| found.is_none());
    found
}
