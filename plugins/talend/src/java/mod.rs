//! As much of Java as it takes to move it: its tokens, and the pieces of a concatenation.
//!
//! Whether it is good Java is for `check` to say.

mod code;
mod pieces;
mod tokens;

pub use code::{Change, Code, replace};
pub use pieces::{Piece, constant, pieces, template};
pub use tokens::{Kind, Token, is_blank, quote, tokens, unquote, without_comments};

/// The parts of `java` between each `sign` that is in no brackets or quotes.
pub fn list(java: &str, sign: &str) -> Vec<String> {
    let tokens = tokens(java);
    let items = pieces::split(&tokens, sign).into_iter().map(|item| tokens::join(item).trim().to_owned());
    items.filter(|item| !item.is_empty()).collect()
}

/// `java` in brackets, unless it binds as tightly without.
pub fn operand(java: &str) -> String {
    let tokens = tokens(java);
    let has_operator =
        pieces::outermost(&tokens).any(|(_, token)| token.kind == Kind::Sign && token.text != ".");
    if has_operator || java.starts_with('(') && !java.ends_with(')') {
        format!("({java})")
    } else {
        java.into()
    }
}

/// Whether `java` has the name, outside strings and comments.
pub fn mentions(java: &str, name: &str) -> bool {
    java.contains(name) && tokens(java).iter().any(|token| token.kind == Kind::Name && token.text == name)
}
