//! Regular expressions, and the methods of `String` that take one.

use rowmill_sdk::Result;

use crate::{
    exception::exception,
    table::functions,
    types::Ty,
    value::{Class, Prepare, Val},
};

/// A compiled regular expression.
#[derive(Clone)]
pub struct Regex {
    pub anywhere: regex::Regex,
    /// The same, for all of a text.
    pub whole: regex::Regex,
}

impl Regex {
    pub fn new(pattern: &str) -> Result<Self> {
        let compile = |pattern: &str| {
            regex::Regex::new(pattern).map_err(|error| exception("PatternSyntaxException", error.to_string()))
        };
        Ok(Self { anywhere: compile(pattern)?, whole: compile(&format!(r"\A(?:{pattern})\z"))? })
    }
}

impl Class for Regex {
    const TYPE: Ty = Ty::String;
    const PREPARE: Option<Prepare> = Some(|pattern, _| Self::new(pattern).map(Val::new_object));
}

functions!(
    /// "a1".matches("[a-z]") => false
    #[java("String.matches")]
    fn matches(text: &str, regex: &Regex) -> bool {
        regex.whole.is_match(text)
    }

    /// The parts between matches, less the empty ones at the end.
    ///
    /// "a,b,,".split(",").length => 2
    #[java("String.split")]
    pub fn split<'a>(text: &'a str, regex: &Regex) -> Vec<&'a str> {
        let mut parts: Vec<&str> = regex.anywhere.split(text).collect();
        if regex.anywhere.find(text).is_some_and(|first| first.end() == 0) {
            parts.remove(0);
        }
        while !text.is_empty() && parts.pop_if(|last| last.is_empty()).is_some() {}
        parts
    }
);
