//! SQL that Java has joined together, with each value bound wherever the database allows that.

use std::ops::Range;

use super::{
    values::{self, Gives},
    vendor::Vendor,
};
use crate::{
    java::{self, Piece},
    translate::{Step, Topic},
};

/// Stands in the SQL for each piece of Java.
const HOLE: char = '\u{fffc}';

/// The first words of the statements that take values.
const TAKE_VALUES: [&str; 8] = ["select", "insert", "update", "delete", "with", "merge", "replace", "call"];
/// With one of these words, a statement may be inside the body of a program.
const PROGRAMS: [&str; 6] = ["procedure", "function", "trigger", "do", "begin", "view"];
/// What may come ahead of a bound text. After `date` or `as`, say, there must be a literal.
const BEFORE_TEXT: &str = "= < > ( , + | select like ilike between and or then else when";
const BEFORE_NUMBER: &str = "= < > limit offset between and then else";
/// Functions that need a literal, or can't tell the type of a bound value.
const NO_VALUES: &str = "concat concat_ws format json_build_object jsonb_build_object openquery openrowset";

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    /// A word, a number or a sign.
    Code,
    Text,
    Name,
    /// Spaces and comments.
    Blank,
}

struct Token {
    kind: Kind,
    span: Range<usize>,
}

struct Splicer<'a> {
    step: &'a Step<'a>,
    vendor: Vendor,
    sql: String,
    tokens: Vec<Token>,
    /// The Java for each hole that is still to come.
    holes: std::vec::IntoIter<String>,
    /// The values of the `?`s of a prepared statement that are still to come.
    prepared: std::slice::Iter<'a, String>,
    pieces: Vec<Piece>,
}

/// The setting `query` for the SQL that `java` makes.
pub fn query<'a>(step: &'a Step<'a>, java: &str, prepared: &'a [String]) -> String {
    let (mut sql, mut holes) = (String::new(), Vec::new());
    for piece in java::pieces(java) {
        match piece {
            Piece::Text(text) => {
                sql.extend(text.replace("\r\n", "\n").chars().filter(|&letter| letter != HOLE))
            }
            Piece::Java(java) => {
                holes.push(java);
                sql.push(HOLE);
            }
        }
    }
    let (vendor, sql) = (Vendor::of(step.node), sql.trim().to_owned());
    let (tokens, holes, prepared) = (tokens(&sql, vendor), holes.into_iter(), prepared.iter());
    let mut splicer = Splicer { step, vendor, sql, tokens, holes, prepared, pieces: Vec::new() };
    splicer.splice();
    let query = java::template(&splicer.pieces);
    if query.contains('\n') { query + "\n" } else { query }
}

/// How many columns a plain `select` gives at least, counted up to its first `from`.
pub fn least_columns(sql: &str, vendor: Vendor) -> usize {
    let code = tokens(sql, vendor).into_iter().filter(|token| token.kind == Kind::Code);
    let (mut depth, mut columns) = (0, 0);
    for word in code.map(|token| sql[token.span].to_lowercase()) {
        match (word.as_str(), depth) {
            ("(", _) => depth += 1,
            (")", _) => depth -= 1,
            ("select", 0) => columns = 1,
            (",", 0) if columns > 0 => columns += 1,
            ("from" | "union" | "into" | ";", 0) => break,
            _ => {}
        }
    }
    columns
}

fn tokens(sql: &str, vendor: Vendor) -> Vec<Token> {
    let is_in_word = |letter: char| letter.is_alphanumeric() || "_$@#.".contains(letter) || letter == HOLE;
    let (mut tokens, mut start) = (Vec::new(), 0);
    while let Some(first) = sql[start..].chars().next() {
        let rest = &sql[start..];
        let span = |fits: &dyn Fn(char) -> bool| rest.find(|letter| !fits(letter)).unwrap_or(rest.len());
        let (kind, length) = match (first, vendor) {
            ('-', _) if rest.starts_with("--") => (Kind::Blank, span(&|letter| letter != '\n')),
            ('#', Vendor::MySql) => (Kind::Blank, span(&|letter| letter != '\n')),
            ('/', _) if rest.starts_with("/*") => {
                (Kind::Blank, rest.find("*/").map_or(rest.len(), |at| at + 2))
            }
            ('N' | 'n', _) if rest[1..].starts_with('\'') => {
                (Kind::Text, 1 + quoted(&rest[1..], '\'', vendor == Vendor::MySql))
            }
            ('\'', _) | ('"', Vendor::MySql) => (Kind::Text, quoted(rest, first, vendor == Vendor::MySql)),
            ('"' | '`', _) => (Kind::Name, quoted(rest, first, false)),
            ('[', Vendor::SqlServer) => (Kind::Name, quoted(rest, ']', false)),
            _ if first.is_whitespace() => (Kind::Blank, span(&char::is_whitespace)),
            _ if is_in_word(first) => (Kind::Code, span(&is_in_word)),
            _ => (Kind::Code, first.len_utf8()),
        };
        tokens.push(Token { kind, span: start..start + length });
        start += length;
    }
    tokens
}

/// The length of what starts with a quote, in which `close` is doubled.
fn quoted(sql: &str, close: char, backslashes: bool) -> usize {
    let mut letters = sql.char_indices().skip(1).peekable();
    while let Some((at, letter)) = letters.next() {
        if letter == '\\' && backslashes {
            letters.next();
        } else if letter == close && letters.next_if(|(_, next)| *next == close).is_none() {
            return at + 1;
        }
    }
    sql.len()
}

fn lists(words: &str, word: &str) -> bool {
    words.split(' ').any(|own| own == word)
}

impl Splicer<'_> {
    fn splice(&mut self) {
        let code: Vec<usize> =
            (0..self.tokens.len()).filter(|&at| self.tokens[at].kind != Kind::Blank).collect();
        let words: Vec<String> = code.iter().map(|&at| self.text(at).to_lowercase()).collect();
        let has = |wanted: &[&str]| words.iter().any(|word| wanted.contains(&word.as_str()));
        // On SQL Server, what a batch with values creates or sets is gone at its end.
        let has_scope = has(&["create", "alter", "use"]) || words.iter().any(|word| word.starts_with('#'));
        let is_plain = !(has(&PROGRAMS) || self.vendor == Vendor::SqlServer && has_scope);
        let (mut takes_values, mut calls, mut number) = (false, Vec::new(), 0usize);
        for at in 0..self.tokens.len() {
            let (kind, text) = (self.tokens[at].kind, self.text(at).to_owned());
            if kind == Kind::Blank {
                self.as_code(&text);
                continue;
            }
            let word = |offset: isize| {
                number.checked_add_signed(offset).and_then(|own| words.get(own)).map_or("", |own| own)
            };
            match (word(-1), word(0)) {
                ("" | ";", first) => takes_values = is_plain && TAKE_VALUES.contains(&first),
                (function, "(") => calls.push(function),
                (_, ")") => _ = calls.pop(),
                _ => {}
            }
            let call = calls.last().copied().unwrap_or_default();
            let may_bind = takes_values && !lists(NO_VALUES, call) && word(1) != "is";
            let is_listed = lists("( ,", word(-1)) && lists(") ,", word(1));
            // One text may hold a whole list, with its own quotes.
            let is_whole_list = call == "in" && (word(-1), word(1)) == ("(", ")");
            let is_operand = lists("+ - * / % | : ' \"", word(1).get(..1).unwrap_or(" "));
            match kind {
                Kind::Code
                    if text == "?"
                        && let Some(java) = self.prepared.next() =>
                {
                    self.pieces.push(Piece::Java(self.step.expression_of(java)));
                }
                _ if !text.contains(HOLE) => self.as_code(&text),
                Kind::Text if may_bind && lists(BEFORE_TEXT, word(-1)) && !is_whole_list => {
                    self.as_text(&text)
                }
                Kind::Name => self.as_name(&text),
                Kind::Code if may_bind && lists(BEFORE_NUMBER, word(-1)) && !is_operand => {
                    self.as_number(&text)
                }
                Kind::Code if may_bind && is_listed && lists("values in", call) => self.as_number(&text),
                _ => self.as_code(&text),
            }
            number += 1;
        }
    }

    fn text(&self, at: usize) -> &str {
        &self.sql[self.tokens[at].span.clone()]
    }

    fn as_code(&mut self, text: &str) {
        for (number, words) in text.split(HOLE).enumerate() {
            if number > 0 {
                let java = self.holes.next().unwrap_or_default();
                let raw = format!("raw({})", self.spelled(&java));
                self.step.notice(Topic::Raw, format!("{{{{ {raw} }}}}"));
                self.pieces.push(Piece::Java(raw));
            }
            match self.pieces.last_mut() {
                Some(Piece::Text(text)) => *text += words,
                _ => self.pieces.push(Piece::Text(words.into())),
            }
        }
    }

    /// Only a number is sure to be a value. A text may be a column's name, or hold its own quotes.
    fn as_number(&mut self, text: &str) {
        let java = self.holes.as_slice().first().filter(|_| text.chars().eq([HOLE])).cloned();
        let (before, after) = match java.map(|java| values::gives(self.step, &java)) {
            // PostgreSQL would take it for a whole number if it is compared with one.
            Some(Gives::Fraction) if self.vendor == Vendor::Postgres => ("CAST(", " AS numeric)"),
            Some(Gives::Fraction) if self.vendor != Vendor::Jdbc => ("", ""),
            Some(Gives::Whole) => ("", ""),
            _ => return self.as_code(text),
        };
        self.as_code(before);
        let java = self.holes.next().unwrap_or_default();
        self.pieces.push(Piece::Java(self.step.expression_of(&java)));
        self.as_code(after);
    }

    fn as_text(&mut self, text: &str) {
        // Java that speaks of quotes or backslashes is escaping them itself.
        let mut own = self.holes.as_slice().iter().take(text.matches(HOLE).count());
        let escapes = own.any(|java| java.contains(['\'', '\\']) && java.to_lowercase().contains("replace"));
        // A bound text is Unicode with no `N` ahead of it.
        match self.joined(text.trim_start_matches(['N', 'n'])).filter(|_| !escapes && !text.contains('\\')) {
            Some(value) => self.fill(text, value),
            None => self.as_code(text),
        }
    }

    fn as_name(&mut self, text: &str) {
        // SQLite may take a name in double quotes for a text.
        let is_sure = !matches!(self.vendor, Vendor::Jdbc | Vendor::Sqlite | Vendor::Access);
        match self.joined(text).filter(|_| is_sure) {
            Some(name) => self.fill(text, format!("identifier({name})")),
            None => self.as_code(text),
        }
    }

    fn fill(&mut self, text: &str, java: String) {
        self.holes.by_ref().take(text.matches(HOLE).count()).for_each(drop);
        self.pieces.push(Piece::Java(java));
    }

    /// The Java for what stands inside quotes, unless they are left open.
    fn joined(&self, text: &str) -> Option<String> {
        let close = if text.starts_with('[') { "]" } else { &text[..1] };
        let inside = text[1..].strip_suffix(close)?.replace(&close.repeat(2), close);
        let holes = self.holes.as_slice();
        if inside.chars().eq([HOLE]) {
            // Java's `+` spells a null as a word, where a bound null would be SQL's NULL.
            let java = holes.first()?;
            let is_text = text.starts_with('\'') || self.vendor == Vendor::MySql && text.starts_with('"');
            return Some(match values::gives(self.step, java) {
                Gives::Text if is_text => format!("{} ?? \"null\"", java::operand(&self.spelled(java))),
                _ => self.spelled(java),
            });
        }
        let mut terms = Vec::new();
        for (number, words) in inside.split(HOLE).enumerate() {
            if number > 0 {
                terms.push(java::operand(&self.step.expression_of(holes.get(number - 1)?)));
            }
            // Without a text between them, two numbers would be added up.
            if !words.is_empty() || number == 1 && inside.starts_with(HOLE) {
                terms.push(java::quote(words));
            }
        }
        Some(terms.join(" + "))
    }

    /// Java that gives the text which Java's `+` would make of a value.
    fn spelled(&self, java: &str) -> String {
        let value = self.step.expression_of(java);
        match values::gives(self.step, java) {
            Gives::Text => value,
            _ => format!("\"\" + {}", java::operand(&value)),
        }
    }
}
