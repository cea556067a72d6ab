//! Regular expressions, and the methods of `String` that take one.

mod syntax;

use std::ops::Range;

use rowmill_sdk::{Error, Result, text::quoted};

use crate::{
    exception::{exception, throw},
    limits::check_text,
    table::functions,
    types::Ty,
    value::{Class, Prepare, Val},
};

/// A compiled regular expression.
#[derive(Clone)]
pub struct Regex {
    pub anywhere: fancy_regex::Regex,
    /// The same, for all of a text.
    pub whole: fancy_regex::Regex,
}

impl Class for Regex {
    const TYPE: Ty = Ty::String;
    const PREPARE: Option<Prepare> = Some(|pattern, _| Self::new(pattern).map(Val::new_object));
}

/// What a pattern that backtracks without end gives.
pub fn gave_up(error: fancy_regex::Error) -> Error {
    exception("StackOverflowError", format!("the regular expression gave up: {error}"))
}

impl Regex {
    pub fn new(pattern: &str) -> Result<Self> {
        let compile = |translated: &str| {
            let invalid =
                |error| format!("{} is not a regular expression: {}", quoted(pattern), Error::from(error));
            fancy_regex::Regex::new(translated)
                .map_err(|error| exception("PatternSyntaxException", invalid(error)))
        };
        let translated = syntax::translate(pattern);
        Ok(Self { anywhere: compile(&translated)?, whole: compile(&format!(r"\A(?:{translated})\z"))? })
    }

    /// Where the search goes on after a match. Unlike Rust's, it may find nothing right after something.
    pub fn resume_after(text: &str, found: &Range<usize>) -> usize {
        found.end
            + if found.is_empty() { text[found.end..].chars().next().map_or(1, char::len_utf8) } else { 0 }
    }

    fn find_each(&self, text: &str) -> impl Iterator<Item = Result<Range<usize>>> {
        let mut from = 0;
        std::iter::from_fn(move || {
            let found =
                (from <= text.len()).then(|| self.anywhere.find_from_pos(text, from).transpose())??;
            let found = found.map(|found| found.range()).map_err(gave_up);
            from = found.as_ref().map_or(usize::MAX, |found| Self::resume_after(text, found));
            Some(found)
        })
    }

    /// `text` with its first `limit` matches replaced. In `replacement`, `$1` and `${name}` are groups.
    pub fn replace<'a>(
        &self,
        text: &'a str,
        replacement: &str,
        limit: usize,
        out: &'a mut String,
    ) -> Result<&'a str> {
        let (is_plain, mut done) = (!replacement.contains(['$', '\\']), None);
        for found in self.find_each(text).take(limit) {
            let found = found?;
            out.push_str(&text[done.replace(found.end).unwrap_or(0)..found.start]);
            if is_plain {
                out.push_str(replacement)
            } else {
                self.expand(text, found.start, replacement, out)?
            }
            check_text(out.len())?;
        }
        let Some(done) = done else { return Ok(text) };
        out.push_str(&text[done..]);
        Ok(out)
    }

    /// Appends `replacement` for the match that starts at `start`.
    pub fn expand(&self, text: &str, start: usize, replacement: &str, out: &mut String) -> Result<()> {
        let groups = self.anywhere.captures_from_pos(text, start).map_err(gave_up)?;
        let mut rest = replacement;
        while let Some(at) = rest.find(['$', '\\']) {
            out.push_str(&rest[..at]);
            let after = &rest[at + 1..];
            let (piece, length) = match (rest.as_bytes()[at], after.chars().next(), self.group_at(after)) {
                (b'\\', Some(letter), _) => (&after[..letter.len_utf8()], letter.len_utf8()),
                (b'$', _, Some((group, length))) => (
                    groups.as_ref().and_then(|groups| groups.get(group)).map_or("", |group| group.as_str()),
                    length,
                ),
                _ => throw!(
                    IllegalArgumentException,
                    "the replacement {} names no group at {:?}",
                    quoted(replacement),
                    &rest[at..]
                ),
            };
            out.push_str(piece);
            rest = &after[length..];
        }
        out.push_str(rest);
        Ok(())
    }

    /// The group that the text after a `$` names, and the length of that name.
    fn group_at(&self, text: &str) -> Option<(usize, usize)> {
        if let Some((name, _)) = text.strip_prefix('{').and_then(|rest| rest.split_once('}')) {
            return Some((self.anywhere.capture_names().position(|own| own == Some(name))?, name.len() + 2));
        }
        let numbers = (1..=text.bytes().take_while(u8::is_ascii_digit).count())
            .map(|length| (text[..length].parse(), length));
        numbers
            .map_while(|(group, length)| {
                Some((group.ok().filter(|&group| group < self.anywhere.captures_len())?, length))
            })
            .last()
    }
}

functions!(
    /// "a1".matches("[a-z]\\d") => true
    #[java("String.matches")]
    pub fn matches(text: &str, regex: &Regex) -> Result<bool> {
        regex.whole.is_match(text).map_err(gave_up)
    }

    /// "2024-01-31".replaceAll("(\\d+)-(\\d+)-(\\d+)", "$3/$2/$1") => 31/01/2024
    #[java("String.replaceAll")]
    pub fn replace_all<'a>(
        text: &'a str,
        regex: &Regex,
        replacement: &str,
        out: &'a mut String,
    ) -> Result<&'a str> {
        regex.replace(text, replacement, usize::MAX, out)
    }

    #[java("String.replaceFirst")]
    fn replace_first<'a>(
        text: &'a str,
        regex: &Regex,
        replacement: &str,
        out: &'a mut String,
    ) -> Result<&'a str> {
        regex.replace(text, replacement, 1, out)
    }

    /// The parts between matches, less the empty ones at the end.
    ///
    /// "a,b,,".split(",").length => 2
    #[java("String.split")]
    pub fn split<'a>(text: &'a str, regex: &Regex) -> Result<Vec<&'a str>> {
        split_into(text, regex, 0)
    }

    /// At most `limit` parts, or with a negative one all of them.
    #[java("String.split")]
    pub fn split_into<'a>(text: &'a str, regex: &Regex, limit: i32) -> Result<Vec<&'a str>> {
        let cuts = regex.find_each(text).filter(|found| !matches!(found, Ok(found) if found.end == 0));
        let (mut parts, mut done) = (Vec::new(), 0);
        for cut in cuts.take(if limit > 0 { limit as usize - 1 } else { usize::MAX }) {
            let cut = cut?;
            parts.push(&text[std::mem::replace(&mut done, cut.end)..cut.start]);
        }
        parts.push(&text[done..]);
        while limit == 0 && !text.is_empty() && parts.pop_if(|last| last.is_empty()).is_some() {}
        Ok(parts)
    }

    #[java("static Pattern.quote")]
    pub fn quote(text: &str) -> String {
        format!(r"\Q{}\E", text.replace(r"\E", r"\E\\E\Q"))
    }

    #[java("static Matcher.quoteReplacement")]
    fn quote_replacement(text: &str) -> String {
        text.replace('\\', r"\\").replace('$', r"\$")
    }
);
