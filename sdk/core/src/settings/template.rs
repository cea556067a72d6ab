//! Text with `{{ }}` in it, where the job's own words and the values are kept apart.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::Expression;
use crate::Value;

/// A setting such as SQL, a URL or a command, in which a value must never be read as code.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Template<T = Value> {
    /// Its pieces, in order.
    pub parts: Vec<Part<T>>,
    /// The folder that a relative path in it starts at.
    pub folder: PathBuf,
}

/// A [`Template`] whose expressions may use the columns of a row. See
/// [`Plan::template`](crate::Plan::template).
pub type RowTemplate = Template<Expression>;

/// A piece of a [`Template`].
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Part<T = Value> {
    /// What the job's author wrote.
    Text(String),
    /// `{{ x }}`, which stays a value.
    Value(T),
    /// `{{ raw(x) }}`, which the author wants read as code.
    Raw(T),
    /// `{{ identifier(a, b) }}`, a name to be quoted and qualified.
    Identifier(Vec<T>),
}

impl<T> Template<T> {
    /// What stands in each `{{ }}`, in order.
    pub fn holes(&self) -> impl Iterator<Item = &T> {
        self.parts.iter().flat_map(|part| match part {
            Part::Text(_) => &[],
            Part::Value(hole) | Part::Raw(hole) => std::slice::from_ref(hole),
            Part::Identifier(holes) => holes.as_slice(),
        })
    }

    /// The same text, with its holes filled in order by `fill`.
    pub fn fill<U>(&self, mut fill: impl FnMut(&T) -> U) -> Template<U> {
        let parts = self.parts.iter().map(|part| match part {
            Part::Text(text) => Part::Text(text.clone()),
            Part::Value(hole) => Part::Value(fill(hole)),
            Part::Raw(hole) => Part::Raw(fill(hole)),
            Part::Identifier(holes) => Part::Identifier(holes.iter().map(&mut fill).collect()),
        });
        Template { parts: parts.collect(), folder: self.folder.clone() }
    }
}

impl Part {
    /// Its text, with nothing escaped.
    pub fn to_text(&self) -> String {
        match self {
            Self::Text(words) => words.clone(),
            Self::Value(value) | Self::Raw(value) => value.to_string(),
            Self::Identifier(names) => names.iter().map(Value::to_string).collect::<Vec<_>>().join("."),
        }
    }
}

impl Template {
    /// Plain text, with each value spelled out. Null is nothing.
    pub fn to_text(&self) -> String {
        self.render(|_, value| value)
    }

    /// A network URL: each value is percent-encoded, unless it starts the URL.
    pub fn to_url(&self) -> String {
        use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
        const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');
        self.render(|before, value| match before {
            "" => value,
            _ => utf8_percent_encode(&value, RESERVED).to_string(),
        })
    }

    /// Joins the parts. `escape` gets the text so far and a value, unless the value is `raw`.
    pub fn render(&self, escape: impl Fn(&str, String) -> String) -> String {
        let mut text = String::new();
        for part in &self.parts {
            let piece = match part {
                Part::Text(_) | Part::Raw(_) => part.to_text(),
                Part::Value(_) | Part::Identifier(_) => escape(&text, part.to_text()),
            };
            text.push_str(&piece);
        }
        text
    }
}
