//! How a script for `sh` refers to a value, which depends on the quotes around its place.
//!
//! This reads only as much of the shell's grammar as all shells agree on. After anything else it can't
//! tell which quotes are open, so it refuses the value.

use rowmill_sdk::prelude::*;

/// What a place in a script is inside of.
#[derive(Clone, Copy, PartialEq)]
enum Inside {
    SingleQuotes,
    DoubleQuotes,
    /// `( )`.
    Subshell,
    /// `$( )`.
    Substitution,
    /// `${ }`, with whether what follows its name is a word, as after `:-`.
    Parameter {
        takes_word: bool,
    },
    Arithmetic,
}

/// A variable as one word, or as part of the quoted text that `before` has begun.
pub fn reference(name: &str, before: &str) -> Result<String> {
    let is_in_single_quotes = ends_in_single_quotes(before)
        .map_err(|place| error!("a value can't stand {place}").help("pass it through `env` or `stdin`"))?;
    // This is neither split nor globbed, whether double quotes are around it or not.
    let whole = format!("${{{name}+\"${name}\"}}");
    Ok(if is_in_single_quotes { format!("'{whole}'") } else { whole })
}

/// The error describes the place, if no value can stand there.
fn ends_in_single_quotes(script: &str) -> Result<bool, &'static str> {
    let mut open = Vec::new();
    let mut letters = script.chars();
    let mut starts_word = true;
    let mut previous = ' ';
    while let Some(letter) = letters.next() {
        let rest = letters.as_str();
        let innermost = open.last().copied();
        match (innermost, letter) {
            (Some(Inside::SingleQuotes), '\'')
            | (Some(Inside::DoubleQuotes), '"')
            | (Some(Inside::Parameter { .. }), '}') => _ = open.pop(),
            (Some(Inside::SingleQuotes), _) => {}
            (_, '\\') if rest.is_empty() => return Err("straight after a backslash"),
            (_, '\\') => {
                // An escaped line break is nothing at all.
                starts_word &= letters.next() == Some('\n');
                continue;
            }
            (_, '`') => match closing_backtick(rest) {
                Some(end) => letters = rest[end + 1..].chars(),
                // Shells take some backslashes out before they read what is in backticks.
                None if ["\\\\", "\\\"", "\\`", "\\$"].iter().any(|escape| rest.contains(escape)) => {
                    return Err("in backticks after a backslash");
                }
                None => return check_place(&open).and_then(|()| ends_in_single_quotes(rest)),
            },
            (_, '$') => match rest.chars().next() {
                None => return Err("straight after a `$` that has no backslash"),
                Some('$') => _ = letters.next(),
                Some('[') => return Err("after `$[`"),
                Some('\'') if innermost != Some(Inside::DoubleQuotes) => return Err("after `$'`"),
                Some('{') => open.push(Inside::Parameter { takes_word: takes_word(&rest[1..]) }),
                Some('(') => {
                    open.push(if rest.starts_with("((") { Inside::Arithmetic } else { Inside::Substitution });
                    letters.next();
                    starts_word = true;
                    continue;
                }
                Some(_) => {}
            },
            (Some(Inside::DoubleQuotes), _) => {}
            (Some(Inside::Parameter { .. }), '\'') if open.contains(&Inside::DoubleQuotes) => {
                return Err("after a single quote in `\"${ }\"`");
            }
            (_, '\'') => open.push(Inside::SingleQuotes),
            (_, '"') => open.push(Inside::DoubleQuotes),
            (Some(Inside::Parameter { .. }), _) => {}
            (_, '(') => open.push(if rest.starts_with('(') { Inside::Arithmetic } else { Inside::Subshell }),
            (_, ')') => _ = open.pop(),
            _ if open.contains(&Inside::Arithmetic) => {}
            (_, '<') if rest.starts_with('<') => return Err("in or after a here-document"),
            (_, '#') if starts_word => letters = rest[rest.find('\n').unwrap_or(rest.len())..].chars(),
            (_, '#') if previous == ')' => return Err("after `)#`"),
            // The `)` of a pattern closes nothing. That matters only if brackets are not all that is open.
            (_, 'c') if starts_word && is_case(rest) && !open.iter().all(|inside| is_bracket(*inside)) => {
                return Err("in or after a `case` in `\"$( )\"`");
            }
            _ => {}
        }
        starts_word = " \t\n;&|(<>".contains(letter);
        previous = letter;
    }
    check_place(&open).map(|()| open.last() == Some(&Inside::SingleQuotes))
}

/// Some shells run the commands that they find in a sum's variables, and an index or an offset is a sum.
fn check_place(open: &[Inside]) -> Result<(), &'static str> {
    open.iter().try_for_each(|inside| match inside {
        Inside::Arithmetic => Err("in `$(( ))`"),
        Inside::Parameter { takes_word: false } => Err("in `${ }`, except after `-`, `+`, `#` or `%`"),
        _ => Ok(()),
    })
}

fn is_bracket(inside: Inside) -> bool {
    matches!(inside, Inside::Subshell | Inside::Substitution)
}

fn is_case(after_c: &str) -> bool {
    after_c.strip_prefix("ase").is_some_and(|rest| rest.starts_with([' ', '\t', '\\']))
}

fn takes_word(parameter: &str) -> bool {
    let operator =
        parameter.trim_start_matches(|letter: char| letter.is_ascii_alphanumeric() || letter == '_');
    let has_name = operator.len() < parameter.len();
    has_name && [":-", ":+", "-", "+", "#", "%"].iter().any(|known| operator.starts_with(known))
}

/// Backticks end at the first one that has no backslash, whatever quotes are open.
fn closing_backtick(text: &str) -> Option<usize> {
    let mut is_escaped = false;
    text.bytes().position(|byte| {
        let closes = byte == b'`' && !is_escaped;
        is_escaped = byte == b'\\' && !is_escaped;
        closes
    })
}
