//! Secrets that only a run learns: those in what a server or a program answers, and in computed requests.

use rowmill_sdk::{prelude::*, secrets::is_secret_name, serde_json};

/// The most that an answer may hold if the job calls it secret.
pub const MAX_SECRET_ANSWER: usize = 1 << 20;
/// A shorter text is no credential, and starring it out would garble other words.
const SHORTEST: usize = 8;
const LONGEST: usize = 16 << 10;

/// Hides a value that has a secret's name, unless its length shows that it is no credential.
pub fn hide_named(value: &str, run: &Run) -> Result<()> {
    if (SHORTEST..=LONGEST).contains(&value.len()) { run.hide(value.into()) } else { Ok(()) }
}

/// Hides the members of JSON that have a secret's name, such as `access_token`.
pub fn hide_tokens(answer: &str, run: &Run) -> Result<()> {
    json_strings(answer)
        .filter(|(name, _)| is_secret_name(name))
        .try_for_each(|(_, literal)| spellings(literal).try_for_each(|value| hide_named(&value, run)))
}

/// Hides an answer, and each value in it if it is JSON or a form.
pub fn hide_answer(answer: &str, run: &Run) -> Result<()> {
    if answer.len() > MAX_SECRET_ANSWER {
        bail!("with `secret = true`, an answer may have 1 MiB at most");
    }
    let answer = answer.trim();
    let values: Vec<String> = if answer.starts_with(['{', '[', '"']) {
        json_strings(answer).flat_map(|(_, literal)| spellings(literal)).collect()
    } else {
        let fields = answer.split(['&', '\n']).filter_map(|field| field.split_once('='));
        let decoded = |value: &str| {
            percent_encoding::percent_decode_str(&value.replace('+', " ")).decode_utf8_lossy().into_owned()
        };
        fields.flat_map(|(_, value)| [value.into(), decoded(value)]).collect()
    };
    // One or two letters tell nothing, and stand in most other words.
    let values = values.into_iter().filter(|value| value.len() > 2);
    values.chain([answer.into()]).try_for_each(|value| run.hide(value))
}

/// A string of JSON as it is written, which is how a message quotes the answer, and what it stands for.
fn spellings(literal: &str) -> impl Iterator<Item = String> {
    [literal[1..literal.len() - 1].to_owned()].into_iter().chain(serde_json::from_str(literal).ok())
}

/// Each string of JSON that is a value, still in quotes, with its member's name if it has one. It needs no
/// memory, and reads a part of a document as well as a whole one.
fn json_strings(mut json: &str) -> impl Iterator<Item = (&str, &str)> {
    std::iter::from_fn(move || {
        let mut name = "";
        loop {
            let (between, rest) = json.split_at(json.find('"')?);
            if between.trim() != ":" {
                name = "";
            }
            let mut is_escaped = false;
            let length = rest.bytes().skip(1).position(|byte| {
                let closes = byte == b'"' && !is_escaped;
                is_escaped = byte == b'\\' && !is_escaped;
                closes
            })?;
            let (literal, after) = rest.split_at(length + 2);
            json = after;
            if !after.trim_start().starts_with(':') {
                return Some((name, literal));
            }
            name = &literal[1..=length];
        }
    })
}
