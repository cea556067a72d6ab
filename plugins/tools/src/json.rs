//! A JSON value that loses nothing: numbers keep their digits, and objects their repeated names.

use std::fmt;

use jiter::{Jiter, JiterResult, Peek};
use rowmill_sdk::{Result, error, serde_json};

pub enum Json {
    /// A number, `true`, `false` or `null`, as it is written.
    Word(String),
    Text(String),
    Array(Vec<Json>),
    Object(Vec<(String, Json)>),
}

impl Json {
    /// `text` must come from a reader, which has limited its depth.
    pub fn parse(text: &str) -> Result<Self> {
        let mut parser = Jiter::new(text.as_bytes());
        let value = parser.peek().and_then(|next| Self::read(&mut parser, next, text));
        value.map_err(|cause| error!("it is not JSON: {cause}"))
    }

    fn read(parser: &mut Jiter, next: Peek, text: &str) -> JiterResult<Self> {
        Ok(match next {
            Peek::String => Self::Text(parser.known_str()?.into()),
            Peek::Array => {
                let mut items = Vec::new();
                let mut item = parser.known_array()?;
                while let Some(next) = item {
                    items.push(Self::read(parser, next, text)?);
                    item = parser.array_step()?;
                }
                Self::Array(items)
            }
            Peek::Object => {
                let mut members = Vec::new();
                let mut key = parser.known_object()?.map(String::from);
                while let Some(name) = key {
                    let next = parser.peek()?;
                    members.push((name, Self::read(parser, next, text)?));
                    key = parser.next_key()?.map(String::from);
                }
                Self::Object(members)
            }
            _ => {
                let start = parser.current_index();
                parser.known_skip(next)?;
                Self::Word(text[start..parser.current_index()].into())
            }
        })
    }

    pub fn is_null(&self) -> bool {
        matches!(self, Self::Word(word) if word == "null")
    }
}

/// One spelling for equal values, whatever their spaces, their escapes and the order of their members.
impl fmt::Display for Json {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let comma = |position: usize| if position > 0 { "," } else { "" };
        match self {
            Self::Word(word) => out.write_str(word),
            Self::Text(text) => serde_json::Value::from(text.as_str()).fmt(out),
            Self::Array(items) => {
                out.write_str("[")?;
                items
                    .iter()
                    .enumerate()
                    .try_for_each(|(position, item)| write!(out, "{}{item}", comma(position)))?;
                out.write_str("]")
            }
            Self::Object(members) => {
                let mut sorted: Vec<_> = members.iter().collect();
                sorted.sort_by_key(|(name, _)| name);
                out.write_str("{")?;
                for (position, (name, value)) in sorted.into_iter().enumerate() {
                    write!(out, "{}{}:{value}", comma(position), serde_json::Value::from(name.as_str()))?;
                }
                out.write_str("}")
            }
        }
    }
}
