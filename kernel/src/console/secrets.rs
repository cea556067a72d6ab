//! The secrets that this process knows, and starring them out.

use std::{cmp::Reverse, ops::Range, sync::Mutex};

use base64::{Engine, prelude::BASE64_STANDARD_NO_PAD};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use rowmill_sdk::protocol::Json;

use crate::threads::lock;

pub const STARS: &str = "******";

/// Every spelling of every secret, the longest first.
static SPELLINGS: Mutex<Vec<String>> = Mutex::new(Vec::new());

pub fn hide(secret: &str) {
    let mut known = lock(&SPELLINGS);
    if secret.trim().is_empty() || known.iter().any(|spelling| spelling == secret) {
        return;
    }
    known.extend(spellings(secret));
    known.sort_by(|a, b| (Reverse(a.len()), a).cmp(&(Reverse(b.len()), b)));
    known.dedup();
}

/// How a secret looks trimmed, in a URL, in a quoted string, in XML and in an `Authorization` header.
fn spellings(secret: &str) -> Vec<String> {
    const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');
    let unquoted = |quoted: String| quoted[1..quoted.len() - 1].to_string();
    let in_url = utf8_percent_encode(secret, RESERVED).to_string();
    let mut spellings = vec![
        secret.to_string(),
        secret.trim().to_string(),
        in_url.replace("%20", "+"),
        in_url,
        utf8_percent_encode(secret, NON_ALPHANUMERIC).to_string(),
        unquoted(format!("{secret:?}")),
        unquoted(Json::from(secret).to_string()),
        secret.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;"),
    ];
    // Base64 depends on how many bytes come before. Its first and last letters also depend on which.
    for before in 0..3 {
        let encoded = BASE64_STANDARD_NO_PAD.encode([&[0; 2][..before], secret.as_bytes()].concat());
        let own = &encoded[(before * 8).div_ceil(6)..(before + secret.len()) * 8 / 6];
        spellings.extend((own.len() >= 4).then(|| own.to_string()));
    }
    spellings
}

pub fn mask(text: &str) -> String {
    let known = lock(&SPELLINGS);
    let found = known.iter().filter(|secret| text.contains(*secret));
    let masked = found.fold(text.to_string(), |text, secret| text.replace(secret, STARS));
    masked.split_inclusive('…').map(|part| mask_cut_end(part, &known)).collect()
}

/// A message cuts a long value short with `…`, which may leave the start of a secret ahead of it.
fn mask_cut_end(text: &str, known: &[String]) -> String {
    /// Fewer letters than this may match by chance, and give little away.
    const FEWEST: usize = 4;
    let Some(quoted) = text.strip_suffix('…') else { return text.into() };
    let shown = quoted.strip_suffix('"').unwrap_or(quoted);
    let starts =
        known.iter().flat_map(|secret| secret.char_indices().skip(FEWEST).map(move |(at, _)| &secret[..at]));
    match starts.filter(|start| shown.ends_with(*start)).map(str::len).max() {
        Some(length) => format!("{}{STARS}{}", &shown[..shown.len() - length], &text[shown.len()..]),
        None => text.into(),
    }
}

pub fn mask_json(value: Json) -> Json {
    match value {
        Json::String(text) => mask(&text).into(),
        Json::Array(items) => items.into_iter().map(mask_json).collect(),
        Json::Object(fields) => fields.into_iter().map(|(name, value)| (name, mask_json(value))).collect(),
        other => other,
    }
}

/// A line of a job with each secret's bytes starred, so that positions in it still hold.
///
/// The job may be too broken to say what its secrets are, so what looks like one goes too.
pub fn mask_source_line(line: &str) -> String {
    let known = lock(&SPELLINGS);
    let found =
        known.iter().flat_map(|secret| line.match_indices(secret).map(|(at, text)| at..at + text.len()));
    let lower = line.to_ascii_lowercase();
    let declares_secret = lower.contains("\"secret\"") || lower.contains("'secret'");
    let keys = ["password"].into_iter().chain(declares_secret.then_some("value"));
    let assigned =
        keys.flat_map(|key| lower.match_indices(key)).filter_map(|(at, _)| assigned_text(line, at));
    let mut bytes = line.as_bytes().to_vec();
    for range in found.chain(assigned).chain(url_password(line)) {
        bytes[range].fill(b'*');
    }
    String::from_utf8_lossy(&bytes).into_owned()
}

/// The value after the key at `key`, unless it is a table or a `{{ }}`.
fn assigned_text(line: &str, key: usize) -> Option<Range<usize>> {
    let after_key = line[key..].trim_start_matches(|letter: char| letter.is_alphanumeric() || letter == '_');
    let value = after_key.trim_start().strip_prefix('=')?.trim_start();
    let text = value.trim_start_matches(['"', '\'']);
    let quote = &value[..value.len() - text.len()];
    let is_closing = |&(at, _): &(usize, &str)| !text[..at].ends_with('\\');
    let end = text
        .match_indices(quote)
        .filter(|_| !quote.is_empty())
        .find(is_closing)
        .map_or(text.len(), |(at, _)| at);
    let start = line.len() - text.len();
    (!text.starts_with('{')).then_some(start..start + end)
}

/// The password of `scheme://user:password@host`.
pub fn url_password(text: &str) -> Option<Range<usize>> {
    let start = text.find("://")? + 3;
    let authority = text[start..].split(['/', '"', '\'']).next()?;
    let (colon, at) = (authority.find(':')?, authority.rfind('@')?);
    (colon < at && !authority[colon..at].contains("{{")).then_some(start + colon + 1..start + at)
}
