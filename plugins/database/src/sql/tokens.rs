//! Just enough of SQL's spelling to tell code from quotes and comments.

use std::ops::Range;

use super::Dialect;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Token {
    Word,
    /// A string or a quoted name. One that is never closed runs to the end.
    Quoted,
    Comment,
    Space,
    /// Any other character.
    Sign,
}

pub fn tokens(sql: &str, dialect: Dialect) -> impl Iterator<Item = (Token, Range<usize>)> {
    let mut start = 0;
    std::iter::from_fn(move || {
        let rest = sql.as_bytes().get(start..).filter(|rest| !rest.is_empty())?;
        let (token, length) = first(rest, dialect);
        let range = start..sql.len().min(start + length);
        start = range.end;
        Some((token, range))
    })
}

fn first(sql: &[u8], dialect: Dialect) -> (Token, usize) {
    use Dialect::*;
    let span = |belongs: fn(u8) -> bool| sql.iter().take_while(|&&byte| belongs(byte)).count();
    match (sql, dialect) {
        // MySQL reads `1--1` as a subtraction.
        ([b'-', b'-', next, ..], MySql) if !next.is_ascii_whitespace() => (Token::Sign, 1),
        ([b'-', b'-', ..], _) | ([b'#', ..], MySql) => (Token::Comment, span(|byte| byte != b'\n')),
        // MySQL runs what stands in such a comment.
        ([b'/', b'*', b'!', ..], MySql) => (Token::Quoted, through(sql, 2, b"*/")),
        ([b'/', b'*', ..], Postgres | SqlServer) => (Token::Comment, nested_comment(sql)),
        ([b'/', b'*', ..], _) => (Token::Comment, through(sql, 2, b"*/")),
        ([b'e' | b'E', b'\'', ..], Postgres) => (Token::Quoted, 1 + quoted(&sql[1..], b'\'', true)),
        ([b'q' | b'Q', b'\'', open, ..], Oracle) => {
            let close = b"([{<".iter().position(|own| own == open).map_or(*open, |pair| b")]}>"[pair]);
            (Token::Quoted, through(sql, 3, &[close, b'\'']))
        }
        ([b'\'', ..], Snowflake) => (Token::Quoted, quoted(sql, b'\'', true)),
        ([quote @ (b'\'' | b'"'), ..], _) => (Token::Quoted, quoted(sql, *quote, dialect == MySql)),
        ([b'`', ..], MySql | Sqlite) => (Token::Quoted, quoted(sql, b'`', false)),
        ([b'[', ..], SqlServer | Sqlite) => (Token::Quoted, quoted(sql, b']', false)),
        ([b'$', ..], Postgres | Snowflake) if let Some(tag) = dollar_tag(sql) => {
            (Token::Quoted, through(sql, tag.len(), tag))
        }
        ([byte, ..], _) if in_word(*byte) => (Token::Word, span(|byte| in_word(byte) || byte == b'$')),
        ([byte, ..], _) if byte.is_ascii_whitespace() => {
            (Token::Space, span(|byte| byte.is_ascii_whitespace()))
        }
        _ => (Token::Sign, 1),
    }
}

fn in_word(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'_' || !byte.is_ascii()
}

/// The length up to the end of the first `mark` that starts at or after `from`.
fn through(sql: &[u8], from: usize, mark: &[u8]) -> usize {
    let found = sql[from..].windows(mark.len()).position(|window| window == mark);
    found.map_or(sql.len(), |position| from + position + mark.len())
}

fn quoted(sql: &[u8], close: u8, backslashes: bool) -> usize {
    let mut end = 1;
    while let Some(&byte) = sql.get(end) {
        let escapes = (byte == b'\\' && backslashes) || (byte == close && sql.get(end + 1) == Some(&close));
        end += 1 + usize::from(escapes);
        if byte == close && !escapes {
            break;
        }
    }
    end
}

fn nested_comment(sql: &[u8]) -> usize {
    let (mut end, mut depth) = (2, 1);
    while depth > 0 && end < sql.len() {
        (end, depth) = match &sql[end..] {
            [b'/', b'*', ..] => (end + 2, depth + 1),
            [b'*', b'/', ..] => (end + 2, depth - 1),
            _ => (end + 1, depth),
        };
    }
    end
}

/// The `$body$` that opens a dollar-quoted string.
fn dollar_tag(sql: &[u8]) -> Option<&[u8]> {
    let end = 1 + sql[1..].iter().take_while(|&&byte| in_word(byte)).count();
    (sql.get(end) == Some(&b'$') && !sql[1].is_ascii_digit()).then(|| &sql[..=end])
}
