//! Looking at the tokens of some Java by position, and replacing some of them.

use std::ops::Range;

use super::{Kind, Token, tokens};

/// Some tokens, and the text that takes their place.
pub type Change = (Range<usize>, String);

/// `java` with each change that `find` gives for a position. The other tokens stay as they are written.
pub fn replace(java: &str, mut find: impl FnMut(&Code, usize) -> Option<Change>) -> String {
    let code = Code::new(java);
    let mut written: Vec<String> = tokens(java).iter().map(|token| token.text.into()).collect();
    let mut at = 0;
    while at < code.len() {
        let Some((span, text)) = find(&code, at) else {
            at += 1;
            continue;
        };
        let (first, last) = (code.0[span.start].0, code.0[span.end - 1].0);
        written[first..=last].fill(String::new());
        (written[first], at) = (text, span.end);
    }
    written.concat()
}

/// The tokens of some Java that are not spaces or comments.
pub struct Code<'a>(Vec<(usize, Token<'a>)>);

impl<'a> Code<'a> {
    pub fn new(java: &'a str) -> Self {
        Self(tokens(java).into_iter().enumerate().filter(|(_, token)| token.is_code()).collect())
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn text(&self, at: usize) -> &'a str {
        self.0.get(at).map_or("", |(_, token)| token.text)
    }

    pub fn is(&self, at: usize, kind: Kind) -> bool {
        self.0.get(at).is_some_and(|(_, token)| token.kind == kind)
    }

    pub fn reads(&self, at: usize, texts: &[&str]) -> bool {
        texts.iter().enumerate().all(|(offset, text)| self.text(at.wrapping_add(offset)) == *text)
    }

    /// Whether a name stands here that is no member of something else.
    pub fn starts_name(&self, at: usize) -> bool {
        self.is(at, Kind::Name) && self.text(at.wrapping_sub(1)) != "."
    }

    /// Whether the value of these tokens is changed, as in `++x`, `x = 1` or `x += 1`.
    pub fn is_assigned(&self, span: &Range<usize>) -> bool {
        let steps = |at: usize| self.reads(at, &["+", "+"]) || self.reads(at, &["-", "-"]);
        let equals = span.end
            + usize::from(matches!(self.text(span.end), "+" | "-" | "*" | "/" | "%" | "|" | "&" | "^"));
        let assigns = self.text(equals) == "=" && self.text(equals + 1) != "=";
        assigns || steps(span.start.wrapping_sub(2)) || steps(span.end)
    }

    /// The variables that are declared at `at`, as in `final List<String> a = x, b;`, each with its type.
    pub fn declarations(&self, at: usize) -> Vec<(String, &'a str)> {
        let starts_statement = matches!(self.text(at.wrapping_sub(1)), "" | ";" | "{" | "}" | "(");
        let start = at + usize::from(self.text(at) == "final");
        let Some(first) = self.end_of_type(start).filter(|_| starts_statement) else { return Vec::new() };
        let kind: String = (start..first)
            .map(|at| {
                if matches!(self.text(at), "extends" | "super") {
                    format!(" {} ", self.text(at))
                } else {
                    self.text(at).into()
                }
            })
            .collect();
        let declared = |name: usize| {
            let brackets = if self.reads(name + 1, &["[", "]"]) { "[]" } else { "" };
            let goes_on = matches!(self.text(name + 1 + brackets.len()), "=" | ";" | "," | ":");
            (self.is(name, Kind::Name) && goes_on).then(|| (kind.clone() + brackets, self.text(name)))
        };
        let mut found = Vec::from_iter(declared(first));
        let mut depth = 0;
        for next in (first..self.len()).take_while(|_| declared(first).is_some()) {
            match self.text(next) {
                ";" | ")" | "}" if depth == 0 => break,
                "(" | "[" | "{" => depth += 1,
                ")" | "]" | "}" => depth -= 1,
                // A capital follows the comma between type arguments.
                "," if depth == 0 && !self.text(next + 1).starts_with(char::is_uppercase) => {
                    found.extend(declared(next + 1))
                }
                _ => {}
            }
        }
        found
    }

    /// Where the name of a type that starts at `start` ends, if one can start there.
    fn end_of_type(&self, start: usize) -> Option<usize> {
        let is_keyword = matches!(
            self.text(start),
            "return" | "throw" | "else" | "case" | "break" | "continue" | "new" | "do" | "assert" | "import"
        );
        let mut at = (self.is(start, Kind::Name) && !is_keyword).then_some(start + 1)?;
        let mut depth = 0;
        loop {
            match self.text(at) {
                "." if self.is(at + 1, Kind::Name) => at += 1,
                "[" if self.text(at + 1) == "]" => at += 1,
                "<" => depth += 1,
                ">" if depth > 0 => depth -= 1,
                _ if depth == 0 => return Some(at),
                "," | "?" => {}
                _ if self.is(at, Kind::Name) => {}
                _ => return None,
            }
            at += 1;
        }
    }

    /// Whether it declares a variable of this name.
    pub fn declares(&self, name: &str) -> bool {
        (0..self.len()).any(|at| self.declarations(at).iter().any(|(_, declared)| *declared == name))
    }

    /// `span` with the cast ahead of it and the brackets around both, where those only served the cast.
    pub fn with_cast(&self, span: Range<usize>) -> Range<usize> {
        let close = span.start.wrapping_sub(1);
        let is_in_type = |at: &usize| self.is(*at, Kind::Name) || self.text(*at) == ".";
        let open = (0..close.min(span.start)).rev().find(|at| !is_in_type(at)).unwrap_or(close);
        let follows_value =
            |at: usize| self.is(at.wrapping_sub(1), Kind::Name) || self.text(at.wrapping_sub(1)) == ")";
        let is_cast = self.text(close) == ")" && self.text(open) == "(" && !follows_value(open);
        // A cast to a primitive may narrow, and one ahead of a call is of the call's result.
        if !is_cast || !self.text(close - 1).starts_with(char::is_uppercase) || self.text(span.end) == "." {
            return span;
        }
        let outer = open.wrapping_sub(1);
        match self.text(outer) == "(" && self.text(span.end) == ")" && !follows_value(outer) {
            true => outer..span.end + 1,
            false => open..span.end,
        }
    }
}
