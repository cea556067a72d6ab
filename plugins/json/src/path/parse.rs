//! Reading a JSONPath.

use std::{
    cmp::Ordering::{self, Equal, Greater, Less},
    str::FromStr,
};

use rowmill_sdk::prelude::*;

use super::{Comparison, Literal, Path, Step, Test};

/// Filters and steps are followed by recursion.
const MAX_LENGTH: usize = 2000;

/// Each with the orders that it allows, and whether that is then negated.
const OPERATORS: [(&str, &[Ordering], bool); 6] = [
    ("==", &[Equal], false),
    ("!=", &[Equal], true),
    ("<=", &[Less, Equal], false),
    (">=", &[Greater, Equal], false),
    ("<", &[Less], false),
    (">", &[Greater], false),
];

impl FromStr for Path {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let mut reader = Reader { rest: text.trim(), in_filter: false };
        let path = (text.len() <= MAX_LENGTH).then(|| reader.path()).flatten();
        path.filter(|_| reader.rest.is_empty()).ok_or_else(|| {
            let near = if reader.rest.is_empty() { "its end".into() } else { rowmill_sdk_text::quoted(reader.rest) };
            error!("this JSONPath can't be read at {near}")
                .help("write steps like `$.a.b`, `['a.b']`, `[0]`, `[1:3]`, `[*]`, `..a`, `[?(@.a > 1)]`, or `../a` for the object above")
        })
    }
}

struct Reader<'a> {
    rest: &'a str,
    /// There a space or an operator ends a name. Elsewhere a name may hold them.
    in_filter: bool,
}

impl<'a> Reader<'a> {
    fn take(&mut self, wanted: &str) -> bool {
        self.rest.strip_prefix(wanted).map(|rest| self.rest = rest).is_some()
    }

    fn take_token(&mut self, wanted: &str) -> bool {
        self.rest = self.rest.trim_start();
        self.take(wanted)
    }

    fn take_while(&mut self, keep: impl Fn(char) -> bool) -> &'a str {
        let (taken, rest) = self.rest.split_at(self.rest.len() - self.rest.trim_start_matches(keep).len());
        self.rest = rest;
        taken
    }

    fn path(&mut self) -> Option<Path> {
        let mut steps = Vec::new();
        while self.take("../") {
            steps.push(Step::Holder);
        }
        // `@id` and `$ref` are names.
        let is_alone = self.rest.get(1..).is_some_and(|after| !after.starts_with(char::is_alphanumeric));
        if is_alone && self.take("$") {
            steps.push(Step::Root);
        } else if self.rest == "." {
            self.rest = "";
        } else if !(self.rest.starts_with(['.', '[']) || is_alone && self.take("@")) {
            steps.push(self.name()?);
        }
        loop {
            if self.take("..") {
                steps.push(Step::Descendants);
            } else if !self.take(".") && !self.rest.starts_with('[') {
                return Some(Path { steps });
            }
            match self.take("[") {
                true => self.bracket(&mut steps)?,
                false => steps.push(self.name()?),
            }
        }
    }

    fn name(&mut self) -> Option<Step> {
        let ends: &str = if self.in_filter { ".[]) =!<>&|" } else { ".[]" };
        match self.take_while(|letter| !ends.contains(letter)) {
            "" => None,
            "*" => Some(Step::Children),
            name => Some(Step::Name(name.into())).filter(|_| !name.ends_with("()")),
        }
    }

    fn bracket(&mut self, steps: &mut Vec<Step>) -> Option<()> {
        if self.take_token("*") {
            steps.push(Step::Children);
        } else if self.take("?") {
            steps.extend([Step::Children, self.filter()?]);
        } else if self.rest.starts_with(['\'', '"']) {
            steps.push(Step::Name(self.quoted()?));
        } else {
            steps.push(self.positions()?);
        }
        self.take_token("]").then_some(())
    }

    /// One position, several, or a slice.
    fn positions(&mut self) -> Option<Step> {
        let before = self.rest;
        let written = self.take_while(|letter| letter.is_ascii_digit() || "-:, ".contains(letter));
        let number = |text: &str| text.trim().parse::<i64>().ok();
        let bound = |text: &str| if text.trim().is_empty() { Some(None) } else { number(text).map(Some) };
        let step = match written.split_once(':') {
            Some((start, end)) => {
                bound(start).zip(bound(end)).map(|(start, end)| Step::Slice(start.unwrap_or(0), end))
            }
            None if written.contains(',') => {
                written.split(',').map(number).collect::<Option<_>>().map(Step::Positions)
            }
            None => number(written).map(Step::Position),
        };
        // A mistake is then shown from where it starts.
        if step.is_none() {
            self.rest = before;
        }
        step
    }

    fn quoted(&mut self) -> Option<String> {
        let mut letters = self.rest.chars();
        let (quote, mut text) = (letters.next()?, String::new());
        loop {
            match letters.next()? {
                '\\' => text.push(letters.next()?),
                letter if letter == quote => break,
                letter => text.push(letter),
            }
        }
        self.rest = letters.as_str();
        Some(text)
    }

    fn filter(&mut self) -> Option<Step> {
        let (was_in_filter, has_brackets) =
            (std::mem::replace(&mut self.in_filter, true), self.take_token("("));
        let mut any = vec![vec![self.test()?]];
        loop {
            if self.take_token("||") {
                any.push(Vec::new());
            } else if !self.take("&&") {
                break;
            }
            any.last_mut()?.push(self.test()?);
        }
        self.in_filter = was_in_filter;
        (!has_brackets || self.take(")")).then_some(Step::Where(any))
    }

    fn test(&mut self) -> Option<Test> {
        let is_absent = self.take_token("!");
        let path = self.rest.starts_with(['@', '$']).then(|| self.path()).flatten()?;
        let Some((_, allowed, negated)) =
            OPERATORS.into_iter().find(|(sign, ..)| !is_absent && self.take_token(sign))
        else {
            return Some(Test { path, comparison: None, negated: is_absent });
        };
        let literal = match ["true", "false", "null"].into_iter().find(|word| self.take_token(word)) {
            Some(word) => Literal::Word(word),
            None if self.rest.starts_with(['\'', '"']) => Literal::Text(self.quoted()?),
            None => Literal::Number(
                self.take_while(|letter| letter.is_ascii_digit() || "+-.eE".contains(letter)).parse().ok()?,
            ),
        };
        Some(Test { path, comparison: Some(Comparison { allowed, literal }), negated })
    }
}
