//! Java cut into tokens, which join up again into the same text.

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Name,
    Number,
    Text,
    Letter,
    Sign,
    Space,
    Comment,
}

#[derive(Clone, Copy, Debug)]
pub struct Token<'a> {
    pub kind: Kind,
    pub text: &'a str,
}

impl Token<'_> {
    pub fn is_code(&self) -> bool {
        !matches!(self.kind, Kind::Space | Kind::Comment)
    }
}

pub fn tokens(mut java: &str) -> Vec<Token<'_>> {
    let mut tokens = Vec::new();
    while let Some(first) = java.chars().next() {
        let span = |fits: fn(char) -> bool| java.find(|letter| !fits(letter)).unwrap_or(java.len());
        let (kind, length) = match first {
            '/' if java.starts_with("//") => (Kind::Comment, span(|letter| letter != '\n')),
            '/' if java.starts_with("/*") => {
                (Kind::Comment, java[2..].find("*/").map_or(java.len(), |at| at + 4))
            }
            '"' => quoted(java, '"').map_or((Kind::Sign, 1), |length| (Kind::Text, length)),
            '\'' => quoted(java, '\'').map_or((Kind::Sign, 1), |length| (Kind::Letter, length)),
            '0'..='9' => (Kind::Number, span(|letter| is_in_name(letter) || letter == '.')),
            _ if is_in_name(first) => (Kind::Name, span(is_in_name)),
            _ if first.is_whitespace() => (Kind::Space, span(char::is_whitespace)),
            _ => (Kind::Sign, first.len_utf8()),
        };
        let (text, rest) = java.split_at(length);
        tokens.push(Token { kind, text });
        java = rest;
    }
    tokens
}

fn is_in_name(letter: char) -> bool {
    letter.is_alphanumeric() || matches!(letter, '_' | '$')
}

/// The length of the literal that `java` starts with. Talend lets one run over several lines.
fn quoted(java: &str, quote: char) -> Option<usize> {
    let mut letters = java.char_indices().skip(1);
    loop {
        match letters.next()? {
            (_, '\\') => _ = letters.next(),
            (at, letter) if letter == quote => return Some(at + 1),
            _ => {}
        }
    }
}

pub(super) fn join(tokens: &[Token]) -> String {
    tokens.iter().map(|token| token.text).collect()
}

/// Whether `java` is only spaces and comments.
pub fn is_blank(java: &str) -> bool {
    !tokens(java).iter().any(Token::is_code)
}

/// `java` on one line.
pub fn without_comments(java: &str) -> String {
    let mut line = String::new();
    for token in tokens(java) {
        match token.is_code() {
            true => line += &token.text.replace('\n', " "),
            false if line.ends_with(' ') => {}
            false => line.push(' '),
        }
    }
    line.trim().into()
}

/// The text that a string or character literal stands for.
pub fn unquote(literal: &str) -> String {
    let mut rest = literal.get(1..literal.len().saturating_sub(1)).unwrap_or_default();
    let mut units: Vec<u16> = Vec::new();
    while let Some((plain, escaped)) = rest.split_once('\\') {
        let octal = escaped.bytes().take(3).take_while(|digit| matches!(digit, b'0'..=b'7')).count();
        let number = |digits: Option<&str>, radix| u16::from_str_radix(digits?, radix).ok();
        let (unit, length) = match escaped.as_bytes().first() {
            Some(b'n') => (Some(10), 1),
            Some(b'r') => (Some(13), 1),
            Some(b't') => (Some(9), 1),
            Some(b'b') => (Some(8), 1),
            Some(b'f') => (Some(12), 1),
            Some(&sign @ (b'\\' | b'"' | b'\'')) => (Some(sign.into()), 1),
            Some(b'u') => (number(escaped.get(1..5), 16), 5),
            _ => (number(escaped.get(..octal), 8), octal),
        };
        units.extend(plain.encode_utf16().chain([unit.unwrap_or(b'\\'.into())]));
        rest = if unit.is_some() { &escaped[length..] } else { escaped };
    }
    units.extend(rest.encode_utf16());
    String::from_utf16_lossy(&units)
}

/// `text` as a string literal. JSON's escapes are all Java's too.
pub fn quote(text: &str) -> String {
    serde_json::Value::from(text).to_string()
}
