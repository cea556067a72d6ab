//! The types of settings that the kernel resolves for a component.
//!
//! Each has a `format` in its JSON Schema. A `String`, a number, a `bool`, an enum, a `Vec`, an
//! `IndexMap` and a nested struct work too, and `{{ }}` in any of them is already replaced.

mod path;
mod template;

use std::{
    borrow::Cow,
    ops::Range,
    path::{Path, PathBuf},
    str::FromStr,
    time::Duration,
};

use schemars::{JsonSchema, SchemaGenerator, json_schema};
use serde::{Deserialize, Deserializer, Serialize, de};
pub use template::{Part, RowTemplate, Template};

use crate::{Error, Place, Result, control::Reloaded, error};

/// Gives a type the JSON Schema of a string with a `format`.
macro_rules! formats {
    ($($kind:ty => $format:literal),* $(,)?) => {$(
        impl JsonSchema for $kind {
            fn schema_name() -> Cow<'static, str> {
                $format.into()
            }

            fn json_schema(_: &mut SchemaGenerator) -> schemars::Schema {
                json_schema!({ "type": "string", "format": $format })
            }
        }
    )*};
}

formats! {
    Expression => "expression",
    Code => "code",
    FilePath => "path",
    Lookup => "port",
    Reloaded => "reloaded-port",
    ComponentName => "component",
    Secret => "secret",
    Period => "period",
    Template => "template",
    RowTemplate => "row-template",
}

/// An expression in the job's language, which knows where it was written.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default)]
pub struct Expression {
    /// Its text.
    pub text: String,
    /// The setting that holds it. See [`Place::setting`].
    pub setting: Vec<String>,
    /// Where it starts in that setting's text.
    pub offset: usize,
}

impl Expression {
    /// The place of some bytes of its text.
    pub fn place(&self, range: Range<usize>) -> Place {
        Place {
            setting: self.setting.clone(),
            file: None,
            range: Some(self.offset + range.start..self.offset + range.end),
        }
    }

    /// Some bytes of its text, as an expression of their own.
    pub fn part(&self, range: Range<usize>) -> Self {
        Self {
            offset: self.offset + range.start,
            text: self.text[range].into(),
            setting: self.setting.clone(),
        }
    }
}

/// Statements in the job's language.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Code(pub Expression);

/// A path setting. The kernel has resolved a relative path against the folder of the file that gave it.
/// It derefs to a [`Path`].
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct FilePath {
    /// The path, taken literally.
    pub path: PathBuf,
    /// The path as a glob, if the job's own text has a wildcard. The wildcards in its folder and in
    /// its `{{ }}` values are escaped, as `[*]`.
    #[serde(default)]
    pub glob: Option<String>,
    /// Whether a `{{ }}` in it is empty, so that it may name more files than were meant.
    #[serde(default)]
    pub lacks_name: bool,
}

impl FilePath {
    /// A path with no wildcards.
    pub fn new(path: impl Into<PathBuf>) -> Self {
        Self { path: path.into(), ..Self::default() }
    }

    /// Its scheme, if it is a URL such as `s3://bucket/key`. Only readers take one.
    pub fn scheme(&self) -> Option<&str> {
        url_scheme(self.path.to_str()?)
    }

    /// Whether it is `-`, which stands for standard input or output.
    pub fn is_standard_stream(&self) -> bool {
        self.path.as_os_str() == "-"
    }
}

#[doc(hidden)]
pub fn url_scheme(text: &str) -> Option<&str> {
    // A single letter is a drive's.
    let is_scheme = |start: &&str| start.len() > 1 && start.bytes().all(|byte| byte.is_ascii_alphanumeric());
    text.split_once("://").map(|(start, _)| start).filter(is_scheme)
}

impl std::ops::Deref for FilePath {
    type Target = Path;

    fn deref(&self) -> &Path {
        &self.path
    }
}

/// A port whose rows the component loads before its main input. See
/// [`Transform::load`](crate::Transform::load).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
pub struct Lookup(pub(crate) usize);

/// The name of another component of the job, such as the one that opens a connection.
#[derive(Clone, Debug, Deserialize)]
pub struct ComponentName(pub String);

/// Text that the kernel keeps out of all that it shows.
#[derive(Clone, Deserialize)]
pub struct Secret(pub String);

/// A length of time, such as `"250ms"`, `"10s"`, `"1h 30m"` or `"2d"`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Period(pub Duration);

impl FromStr for Period {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let span = text.parse::<jiff::Span>().ok();
        let signed = span.and_then(|span| span.to_duration(jiff::SpanRelativeTo::days_are_24_hours()).ok());
        signed.and_then(|signed| signed.try_into().ok()).map(Self).ok_or_else(|| {
            error!("{text:?} is not a length of time")
                .help("write a number and a unit, such as \"10s\", \"5m\" or \"2d\"")
        })
    }
}

impl Serialize for Period {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(&format_args!("{:?}", self.0))
    }
}

impl<'de> Deserialize<'de> for Period {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer)?.parse().map_err(de::Error::custom)
    }
}
