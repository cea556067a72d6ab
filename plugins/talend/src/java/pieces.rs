//! Java that only joins text, as words with holes in them.

use super::tokens::{Kind, Token, join, tokens, unquote, without_comments};

#[derive(Clone, Debug, PartialEq)]
pub enum Piece {
    Text(String),
    Java(String),
}

/// What `java` joins with `+`. Anything else is a single piece.
pub fn pieces(java: &str) -> Vec<Piece> {
    // Talend stores a lone quote like this.
    if java.trim() == "\"\"\"" {
        return vec![Piece::Text("\"".into())];
    }
    let mut pieces = Vec::new();
    gather(&tokens(java), &mut pieces, 0);
    pieces
}

/// The text of `java`, if it is made of literals alone.
pub fn constant(java: &str) -> Option<String> {
    match pieces(java).as_slice() {
        [Piece::Text(text)] => Some(text.clone()),
        _ => None,
    }
}

/// Pieces as a setting, with `{{ }}` around the Java.
pub fn template(pieces: &[Piece]) -> String {
    let mut template = String::new();
    for piece in pieces {
        match piece {
            Piece::Text(text) => template += &text.replace("{{", "{{ \"{{\" }}"),
            Piece::Java(java) => template += &format!("{{{{ {} }}}}", without_closers(java)),
        }
    }
    template
}

/// The same Java with no `}}`, which would end its hole.
fn without_closers(java: &str) -> String {
    let line = without_comments(java);
    let respelled = |token: &Token| match token.text {
        "}" => "} ".into(),
        text => text.replace("}}", "}\\175"),
    };
    tokens(&line).iter().map(respelled).collect()
}

fn gather(tokens: &[Token], pieces: &mut Vec<Piece>, depth: usize) {
    const MAX_DEPTH: usize = 50;
    let tokens = trimmed(tokens);
    match tokens {
        [] => {}
        [only] if matches!(only.kind, Kind::Text | Kind::Letter) => match pieces.last_mut() {
            Some(Piece::Text(text)) => *text += &unquote(only.text),
            _ => pieces.push(Piece::Text(unquote(only.text))),
        },
        [_, inner @ .., _] if depth < MAX_DEPTH && is_bracketed(tokens) && !is_cast(tokens) => {
            gather(inner, pieces, depth + 1);
        }
        _ => match terms(tokens).filter(|_| depth < MAX_DEPTH) {
            Some(terms) => terms.iter().for_each(|term| gather(term, pieces, depth + 1)),
            None => pieces.push(Piece::Java(without_comments(&join(tokens)))),
        },
    }
}

/// The terms of a sum that is known to join text.
fn terms<'a, 'b>(tokens: &'a [Token<'b>]) -> Option<Vec<&'a [Token<'b>]>> {
    let binds_loosely = |token: &Token| token.kind == Kind::Sign && "?:<>=&|^-,;".contains(token.text);
    let terms = split(tokens, "+");
    if outermost(tokens).any(|(_, token)| binds_loosely(token))
        || terms.iter().any(|own| trimmed(own).is_empty())
    {
        return None;
    }
    // What comes before the first string may be a sum of numbers, and so stays whole.
    let first_text =
        terms.iter().position(|term| matches!(trimmed(term), [only] if only.kind == Kind::Text))?;
    let head = terms[..first_text.max(1)].iter().map(|term| term.len() + 1).sum::<usize>() - 1;
    let rest = terms[first_text.max(1)..].iter().copied();
    Some([&tokens[..head]].into_iter().chain(rest).collect()).filter(|_| terms.len() > 1)
}

fn trimmed<'a, 'b>(tokens: &'a [Token<'b>]) -> &'a [Token<'b>] {
    let start = tokens.iter().position(Token::is_code).unwrap_or(tokens.len());
    let end = tokens.iter().rposition(Token::is_code).map_or(start, |last| last + 1);
    &tokens[start..end]
}

fn is_bracketed(tokens: &[Token]) -> bool {
    tokens[0].text == "(" && tokens[tokens.len() - 1].text == ")" && outermost(tokens).next().is_none()
}

/// Whether these are several brackets in a row, as in `(String) (x)`.
fn is_cast(tokens: &[Token]) -> bool {
    let mut depth = 0;
    tokens[..tokens.len() - 1].iter().any(|token| {
        depth += i32::from(token.text == "(") - i32::from(token.text == ")");
        depth == 0
    })
}

/// The tokens that are in no brackets, with their positions.
pub(super) fn outermost<'a, 'b>(tokens: &'a [Token<'b>]) -> impl Iterator<Item = (usize, &'a Token<'b>)> {
    let mut depth = 0;
    tokens.iter().enumerate().filter(move |(_, token)| {
        let step = i32::from(matches!(token.text, "(" | "[" | "{"))
            - i32::from(matches!(token.text, ")" | "]" | "}"));
        depth += step;
        depth == 0 && step == 0
    })
}

pub(super) fn split<'a, 'b>(tokens: &'a [Token<'b>], sign: &str) -> Vec<&'a [Token<'b>]> {
    let ends = outermost(tokens).filter(|(_, token)| token.text == sign).map(|(at, _)| at);
    let mut start = 0;
    ends.chain([tokens.len()]).map(|end| &tokens[std::mem::replace(&mut start, end + 1)..end]).collect()
}
