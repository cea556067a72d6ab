//! Java text to tokens.

use rowmill_sdk::Result;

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
    let (mut tokens, mut rest) = (Vec::new(), source.text());
    loop {
        rest = rest.trim_start_matches(|letter: char| letter.is_whitespace() || letter == '\u{feff}');
        let start = source.end - rest.len();
        let Some(first) = rest.chars().next() else { return Ok(tokens) };
        let here = |length| source.part(start, start + length);
        let digit_at = |position: usize| rest.as_bytes().get(position).is_some_and(u8::is_ascii_digit);
        let (kind, length) = if rest.starts_with("//") {
            (None, rest.find('\n').unwrap_or(rest.len()))
        } else if let Some(comment) = rest.strip_prefix("/*") {
            (None, comment.find("*/").ok_or_else(|| here(2).error("this comment is never closed"))? + 4)
        } else if digit_at(0) || (first == '.' && digit_at(1)) {
            (Some(Kind::Number), number_length(rest))
        } else if is_word_letter(first) {
            (Some(Kind::Word), rest.find(|letter| !is_word_letter(letter)).unwrap_or(rest.len()))
        } else if matches!(first, '"' | '\'') {
            (
                Some(Kind::Quoted),
                quoted_length(rest).ok_or_else(|| here(1).error("this quote is never closed"))?,
            )
        } else {
            let long = LONG_SYMBOLS.iter().find(|symbol| rest.starts_with(**symbol));
            // In `a?.5:1` the point belongs to the number.
            let long = long.filter(|symbol| **symbol != "?." || !digit_at(2));
            (Some(Kind::Symbol), long.map_or(first.len_utf8(), |symbol| symbol.len()))
        };
        tokens.extend(kind.map(|kind| Token { kind, span: here(length) }));
        rest = &rest[length..];
    }
}

fn is_word_letter(letter: char) -> bool {
    letter.is_alphanumeric() || matches!(letter, '_' | '$')
}

fn number_length(text: &str) -> usize {
    let bytes = text.as_bytes();
    let hexadecimal = matches!(bytes, [b'0', b'x' | b'X', ..]);
    let belongs = |position: usize| match bytes[position] {
        b'+' | b'-' => !hexadecimal && matches!(bytes[position - 1], b'e' | b'E'),
        byte => byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'.'),
    };
    (1..bytes.len()).find(|&position| !belongs(position)).unwrap_or(bytes.len())
}

/// A string may span lines, as it does in Talend's queries.
fn quoted_length(text: &str) -> Option<usize> {
    let bytes = text.as_bytes();
    let mut position = 1;
    while *bytes.get(position)? != bytes[0] {
        position += if bytes[position] == b'\\' { 2 } else { 1 };
    }
    Some(position + 1)
}
