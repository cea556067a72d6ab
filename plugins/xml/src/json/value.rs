//! A JSON value whose numbers keep their digits, and whose members keep their order.

use jiter::{Jiter, Peek};
use rowmill_sdk::{prelude::*, serde_json, spelling::write_double};

const MAX_DEPTH: usize = 200;

pub enum Json {
    Null,
    /// A number or a boolean, as it is written.
    Bare(String),
    Text(String),
    Array(Vec<Json>),
    Object(Vec<(String, Json)>),
}

impl Json {
    pub fn parse(text: &str) -> Result<Self> {
        let mut parser = Jiter::new(text.as_bytes());
        let mut whole = || -> Result<Self> {
            let next = parser.peek().map_err(malformed)?;
            let value = Self::read(&mut parser, next, 0)?;
            parser.finish().map_err(malformed)?;
            Ok(value)
        };
        whole().map_err(|error| {
            let before = &text.as_bytes()[..parser.current_index().min(text.len())];
            let line = memchr::memchr_iter(b'\n', before).count() + 1;
            error!("it is not JSON: {error}, on its line {line}")
        })
    }

    fn read(parser: &mut Jiter, next: Peek, depth: usize) -> Result<Self> {
        if depth > MAX_DEPTH {
            bail!("it is nested more than {MAX_DEPTH} deep");
        }
        Ok(match next {
            Peek::Null => parser.known_null().map(|()| Self::Null).map_err(malformed)?,
            Peek::True | Peek::False => Self::Bare(parser.known_bool(next).map_err(malformed)?.to_string()),
            Peek::String => Self::Text(parser.known_str().map_err(malformed)?.into()),
            Peek::Array => {
                let mut items = Vec::new();
                let mut item = parser.known_array().map_err(malformed)?;
                while let Some(next) = item {
                    items.push(Self::read(parser, next, depth + 1)?);
                    item = parser.array_step().map_err(malformed)?;
                }
                Self::Array(items)
            }
            Peek::Object => {
                let mut members = Vec::new();
                let mut member = parser.known_object().map_err(malformed)?.map(String::from);
                while let Some(name) = member {
                    let next = parser.peek().map_err(malformed)?;
                    members.push((name, Self::read(parser, next, depth + 1)?));
                    member = parser.next_key().map_err(malformed)?.map(String::from);
                }
                Self::Object(members)
            }
            _ => Self::Bare(str::from_utf8(parser.known_number_bytes(next).map_err(malformed)?)?.into()),
        })
    }

    /// A string, unless `text` is itself an array or an object in JSON.
    pub fn text_or_embedded(text: &str) -> Self {
        let is_enclosed = text.starts_with(['[', '{']) && text.ends_with([']', '}']);
        is_enclosed.then(|| Self::parse(text).ok()).flatten().unwrap_or_else(|| Self::Text(text.into()))
    }

    /// An object with one member.
    pub fn named(name: &str, value: Self) -> Self {
        Self::Object(vec![(name.into(), value)])
    }

    /// Its JSON on one line. Java's libraries escape `</`, so that JSON can stand in a web page.
    pub fn written(&self) -> String {
        let mut json = String::new();
        self.write(&mut json);
        json.replace("</", "<\\/")
    }

    fn write(&self, json: &mut String) {
        let quoted = |text: &str| serde_json::Value::from(text).to_string();
        match self {
            Self::Null => json.push_str("null"),
            Self::Bare(word) => json.push_str(word),
            Self::Text(text) => json.push_str(&quoted(text)),
            Self::Array(items) => {
                json.push('[');
                for (position, item) in items.iter().enumerate() {
                    json.push_str(if position > 0 { "," } else { "" });
                    item.write(json);
                }
                json.push(']');
            }
            Self::Object(members) => {
                json.push('{');
                for (position, (name, value)) in members.iter().enumerate() {
                    json.extend([if position > 0 { "," } else { "" }, &quoted(name), ":"]);
                    value.write(json);
                }
                json.push('}');
            }
        }
    }
}

fn malformed(error: jiter::JiterError) -> Error {
    error!("{}", error.error_type)
}

/// The finite number in `text`, as Java prints a `double`.
pub fn as_java_double(text: &str) -> Option<String> {
    let number = text.parse().ok().filter(|number: &f64| number.is_finite())?;
    let mut spelled = Vec::new();
    write_double(number, &mut spelled);
    String::from_utf8(spelled).ok()
}

/// `number` without the zeros that end its fraction.
pub fn without_last_zeros(number: &str) -> &str {
    let has_plain_fraction = number.contains('.') && !number.contains(['e', 'E']);
    if has_plain_fraction { number.trim_end_matches('0').trim_end_matches('.') } else { number }
}
