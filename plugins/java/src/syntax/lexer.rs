//! Java text to the parser's tokens: no spaces or comments, operators joined, and each with its place.

use rowmill_sdk::Result;
use rowmill_sdk_java::{self as java, first_token};

use super::Span;

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Word,
    Number,
    /// A string or a character, with its quotes.
    Quoted,
    Symbol,
    /// Stands between the main code and the end code of a tJavaFlex.
    SendRow,
    End,
}

#[derive(Clone)]
pub struct Token {
    pub kind: Kind,
    pub span: Span,
}

/// `>` always stands alone, since two of them may close type arguments. The parser joins them.
const LONG_SYMBOLS: [&str; 22] = [
    "<<=", "...", "==", "!=", "<=", "&&", "||", "++", "--", "+=", "-=", "*=", "/=", "%=", "&=", "|=", "^=",
    "<<", "->", "::", "??", "?.",
];

pub fn tokens(source: &Span) -> Result<Vec<Token>> {
    let mut tokens = Vec::new();
    let mut rest = source.text();
    while let Some(java::Token { kind, text }) = first_token(rest) {
        let start = source.end - rest.len();
        let here = |length| source.part(start, start + length);
        let (kind, length) = match kind {
            java::Kind::Comment if text.strip_prefix("/*").is_some_and(|inside| !inside.ends_with("*/")) => {
                return Err(here(2).error("this comment is never closed"));
            }
            java::Kind::Sign if text == "\"" || text == "'" => {
                return Err(here(1).error("this quote is never closed"));
            }
            java::Kind::Space | java::Kind::Comment => (None, text.len()),
            java::Kind::Name => (Some(Kind::Word), text.len()),
            java::Kind::Number => (Some(Kind::Number), text.len()),
            java::Kind::Text | java::Kind::Letter => (Some(Kind::Quoted), text.len()),
            java::Kind::Sign => (Some(Kind::Symbol), long_symbol(rest).unwrap_or(text).len()),
        };
        tokens.extend(kind.map(|kind| Token { kind, span: here(length) }));
        rest = &rest[length..];
    }
    Ok(tokens)
}

fn long_symbol(java: &str) -> Option<&str> {
    // In `a?.5:1` the point belongs to the number.
    let is_before_number = java.starts_with("?.") && java.as_bytes().get(2).is_some_and(u8::is_ascii_digit);
    LONG_SYMBOLS.into_iter().find(|symbol| java.starts_with(symbol) && !is_before_number)
}
