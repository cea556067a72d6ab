//! Breaking long expressions into lines, at the operators that bind least.

use std::collections::HashSet;

use serde_json::Value;

use crate::{
    document::Table,
    java::{self, Kind, Token},
};

const WIDTH: usize = 100;
/// Deeper than this, more lines make nothing clearer.
const MAX_DEPTH: usize = 12;
/// Settings that translators put together from several expressions.
const CONDITIONS: [&str; 2] = ["condition", "filter"];

/// Wraps each long setting that is one of `expressions`. Lists are written with an item to a line, and stay so.
pub fn settings(table: &mut Table, expressions: &HashSet<String>) {
    for (key, value) in table {
        match value {
            Value::Object(inner) => settings(inner, expressions),
            Value::String(text) if expressions.contains(text) || CONDITIONS.contains(&&**key) => {
                wrapped(text).inspect(|lines| text.clone_from(lines));
            }
            _ => {}
        }
    }
}

/// The same Java in shorter lines, if it has a long line. Its author's layout stays if it has comments.
fn wrapped(java: &str) -> Option<String> {
    let has_comment = || java::tokens(java).iter().any(|token| token.kind == Kind::Comment);
    if java.lines().all(|line| line.len() <= WIDTH) || has_comment() {
        return None;
    }
    let mut tokens = java::tokens(java);
    tokens.iter_mut().filter(|token| token.kind == Kind::Space).for_each(|space| space.text = " ");
    let lines = lay_out(&tokens, 0);
    (lines.len() > 1).then(|| lines.join("\n") + "\n")
}

fn text(tokens: &[Token]) -> String {
    tokens.iter().map(|token| token.text).collect::<String>().trim().into()
}

fn lay_out(tokens: &[Token], depth: usize) -> Vec<String> {
    let line = text(tokens);
    if line.len() + 2 * depth <= WIDTH || depth >= MAX_DEPTH {
        return vec![line];
    }
    let outermost = outermost(tokens);
    for operator in [",", ":", "?", "|", "&", "+"] {
        // A sign that follows another is the rest of an operator, such as `||` or `++`.
        let starts_operator = |at: &usize| {
            tokens[*at].text == operator
                && *at > 0
                && (tokens[at - 1].kind != Kind::Sign || ")]".contains(tokens[at - 1].text))
        };
        let cuts =
            outermost.iter().copied().filter(starts_operator).map(|at| at + usize::from(operator == ","));
        let cuts: Vec<_> = cuts.filter(|&cut| cut < tokens.len()).collect();
        if !cuts.is_empty() {
            return parts(tokens, &cuts, operator, depth);
        }
    }
    let pairs = outermost
        .windows(2)
        .filter(|pair| matches!(tokens[pair[0]].text, "(" | "{") && pair[1] > pair[0] + 1);
    let widest = pairs.max_by_key(|pair| pair[1] - pair[0]).map(|pair| (pair[0], pair[1]));
    let Some((open, close)) =
        widest.filter(|&(open, close)| 3 * text(&tokens[open..close]).len() > line.len())
    else {
        return vec![line];
    };
    let inner = lay_out(&tokens[open + 1..close], depth + 1).into_iter().map(|line| format!("  {line}"));
    [text(&tokens[..=open])].into_iter().chain(inner).chain(lay_out(&tokens[close..], depth + 1)).collect()
}

/// The parts between `cuts`. Each choice of a conditional has a line, and other parts share lines.
fn parts(tokens: &[Token], cuts: &[usize], operator: &str, depth: usize) -> Vec<String> {
    let bounds: Vec<_> = [0].iter().chain(cuts).copied().chain([tokens.len()]).collect();
    let indent = if matches!(operator, "," | ":") { "" } else { "  " };
    let mut lines: Vec<String> = Vec::new();
    let mut may_add = false;
    for pair in bounds.windows(2) {
        let part = lay_out(&tokens[pair[0]..pair[1]], depth + 1);
        let is_one_line = part.len() == 1;
        match lines.last_mut() {
            Some(last) if may_add && is_one_line && last.len() + part[0].len() + 2 * depth < WIDTH => {
                *last += &format!(" {}", part[0]);
            }
            Some(_) => lines.extend(part.iter().map(|line| format!("{indent}{line}"))),
            None => lines = part,
        }
        may_add = is_one_line && !matches!(operator, ":" | "?");
    }
    lines
}

/// The positions of the tokens that are in no brackets, and of those brackets.
fn outermost(tokens: &[Token]) -> Vec<usize> {
    let mut depth = 0usize;
    let is_outermost = |at: &usize| {
        depth = depth.saturating_sub(usize::from(matches!(tokens[*at].text, ")" | "]" | "}")));
        let is_outermost = depth == 0;
        depth += usize::from(matches!(tokens[*at].text, "(" | "[" | "{"));
        is_outermost
    };
    (0..tokens.len()).filter(is_outermost).collect()
}
