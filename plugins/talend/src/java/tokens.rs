//! Java as tokens, and literals as text.

pub use rowmill_sdk_java::{Kind, Token};

pub fn tokens(java: &str) -> Vec<Token<'_>> {
    rowmill_sdk_java::tokens(java).collect()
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
    String::from_utf16_lossy(&rowmill_sdk_java::unescape(literal).0)
}

/// `text` as a string literal. JSON's escapes are all Java's too.
pub fn quote(text: &str) -> String {
    serde_json::Value::from(text).to_string()
}
