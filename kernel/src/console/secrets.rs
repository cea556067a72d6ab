//! The secrets that this process knows, and starring them out.

use std::{
    collections::BTreeSet,
    ops::{Bound, Range},
    sync::Mutex,
};

use base64::{Engine, prelude::BASE64_STANDARD_NO_PAD};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
pub use rowmill_sdk::secrets::STARS;
use rowmill_sdk::{
    protocol::Json,
    secrets::{is_secret_name, passwords},
};

use crate::threads::lock;

/// Fewer letters of a secret than this may match by chance, and give little away.
const FEWEST_LETTERS: usize = 4;
/// No message quotes more of a value than this before it cuts the value short.
const LONGEST_QUOTE: usize = 1024;

/// Every spelling of every secret. A column may hold many, so a search goes by order and not one by one.
static SPELLINGS: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());

pub fn hide(secret: &str) {
    let mut known = lock(&SPELLINGS);
    if secret.trim().is_empty() || known.contains(secret) {
        return;
    }
    known.extend(spellings(secret));
    // A program's output and a quoted file are shown a line at a time.
    let lines = secret.lines().map(str::trim).filter(|line| line.len() >= FEWEST_LETTERS);
    known.extend(lines.map(String::from));
}

/// Hides the passwords of the URLs and connection strings in `text`.
pub fn hide_passwords(text: &str) {
    // An option such as `?key=5` is no secret, and starring each 5 would spoil the log.
    let is_likely =
        |range: &Range<usize>| range.len() >= FEWEST_LETTERS || text[range.end..].starts_with('@');
    for password in passwords(text).into_iter().filter(is_likely).map(|range| &text[range]) {
        hide(password);
        hide(&percent_encoding::percent_decode_str(password).decode_utf8_lossy());
    }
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
        let certain = &encoded[(before * 8).div_ceil(6)..(before + secret.len()) * 8 / 6];
        spellings.extend((certain.len() >= FEWEST_LETTERS).then(|| certain.to_string()));
    }
    spellings
}

pub fn mask(text: &str) -> String {
    let known = lock(&SPELLINGS);
    let mut found = find(text, &known);
    found.extend(text.match_indices('…').filter_map(|(at, _)| cut_secret(&text[..at], &known)));
    found.sort_by_key(|range| range.start);

    let mut masked = String::new();
    let mut done = 0;
    for range in found {
        if range.start >= done {
            masked.push_str(&text[done..range.start]);
            masked.push_str(STARS);
        }
        done = done.max(range.end);
    }
    masked + &text[done..]
}

/// The longest secret that starts at each place in `text`.
fn find(text: &str, known: &BTreeSet<String>) -> Vec<Range<usize>> {
    /// With so few, a vectorised search for each is quicker than a look-up at each letter.
    const FEW: usize = 200;
    if known.len() <= FEW {
        let places = known.iter().flat_map(|secret| text.match_indices(secret));
        return places.map(|(at, secret)| at..at + secret.len()).collect();
    }
    let starts = text.char_indices().map(|(at, _)| at);
    starts.filter_map(|at| Some(at..at + longest_prefix(&text[at..], known)?)).collect()
}

/// The length of the longest of `known` that `text` starts with.
fn longest_prefix(mut text: &str, known: &BTreeSet<String>) -> Option<usize> {
    loop {
        // A prefix of `text` sorts at or before it, and is a prefix of all that lies between them.
        let nearest = known.range::<str, _>((Bound::Unbounded, Bound::Included(text))).next_back()?;
        let shared = nearest.bytes().zip(text.bytes()).take_while(|(one, other)| one == other).count();
        if shared == nearest.len() {
            return Some(shared);
        }
        text = &text[..text.floor_char_boundary(shared)];
    }
}

/// A message cuts a long value short with `…`, which may leave the start of a secret ahead of it.
fn cut_secret(before_cut: &str, known: &BTreeSet<String>) -> Option<Range<usize>> {
    let shown = before_cut.strip_suffix('"').unwrap_or(before_cut);
    let starts = shown.len().saturating_sub(LONGEST_QUOTE)..=shown.len().checked_sub(FEWEST_LETTERS)?;
    let starts_a_secret = |end: &str| {
        let next = known.range::<str, _>((Bound::Included(end), Bound::Unbounded)).next();
        next.is_some_and(|secret| secret.starts_with(end))
    };
    starts.into_iter().find(|&at| shown.get(at..).is_some_and(starts_a_secret)).map(|at| at..shown.len())
}

pub fn mask_json(value: Json) -> Json {
    match value {
        Json::String(text) => mask(&text).into(),
        Json::Array(items) => items.into_iter().map(mask_json).collect(),
        Json::Object(fields) => fields.into_iter().map(|(name, value)| (name, mask_json(value))).collect(),
        other => other,
    }
}

/// A setting or a variable as a page may show it. Any value in a URL's query may be a key to the
/// service, whatever its name, so those go too.
pub fn mask_setting(text: &str) -> String {
    let masked = mask(&rowmill_sdk::secrets::without_passwords(text));
    let is_url = masked.contains("://") || masked.starts_with("{{");
    let Some((address, query)) = masked.split_once('?').filter(|_| is_url) else { return masked };
    let starred = query.split('&').map(|option| match option.split_once('=') {
        Some((name, value)) if !name.contains(' ') && !value.contains("{{") => format!("{name}={STARS}"),
        _ => option.into(),
    });
    format!("{address}?{}", starred.collect::<Vec<_>>().join("&"))
}

/// A line of a job with each secret's bytes starred, so that positions in it still hold.
///
/// The job may be too broken to say what its secrets are, so what looks like one goes too. `before` is
/// the file up to that line, which may have begun a secret's table or its text.
pub fn mask_source_line(before: &str, line: &str) -> String {
    let table = before.lines().rfind(|line| line.starts_with('[')).unwrap_or_default();
    let table_so_far = &before[before.rfind(table).unwrap_or(0)..];
    let describes_secret = |text: &str| text.contains("\"secret\"") || text.contains("'secret'");
    let holds_secret_value = describes_secret(line)
        || assignments(line).next().is_some_and(|(key, _)| is_secret_name(key))
        || (table.starts_with("[context.") && (describes_secret(table_so_far) || is_secret_name(table)));
    let is_secret_key = |key: &str| {
        let is_declared = || {
            let declares = |line: &str| assignments(line).next().is_some_and(|(name, _)| name == key);
            table.starts_with("[contexts.")
                && before.lines().any(|line| declares(line) && describes_secret(line))
        };
        sounds_secret(key) || (key == "value" && holds_secret_value) || is_declared()
    };
    let assigned =
        assignments(line).filter(|(key, _)| is_secret_key(key)).filter_map(|(_, at)| value_at(line, at));
    let continued =
        open_text_key(before).filter(|key| is_secret_key(key) || *key == "value").map(|_| 0..line.len());

    let mut bytes = line.as_bytes().to_vec();
    let found = find(line, &lock(&SPELLINGS));
    for range in found.into_iter().chain(assigned).chain(continued).chain(passwords(line)) {
        bytes[range].fill(b'*');
    }
    String::from_utf8_lossy(&bytes).into_owned()
}

/// Whether a key is a secret's name, or would be but for a slip of the keyboard.
pub fn sounds_secret(key: &str) -> bool {
    let key = key.to_ascii_lowercase();
    let is_near = |name: &&str| strsim::osa_distance(&key, name) <= name.len() / 4;
    is_secret_name(&key)
        || ["password", "passphrase", "secret_key", "access_key", "token"].iter().any(is_near)
}

/// Each key in `line`, with the position after its `=`, or after a `:` that was typed for one.
fn assignments(line: &str) -> impl Iterator<Item = (&str, usize)> {
    line.match_indices(['=', ':']).filter_map(|(at, _)| {
        let before = line[..at].trim_end().trim_end_matches(['"', '\'']);
        let key = before.rsplit(|letter: char| !letter.is_alphanumeric() && !"_-".contains(letter)).next()?;
        (!key.is_empty()).then_some((key, at + 1))
    })
}

/// The value that starts at `at`, unless it is a table, a list or a `{{ }}`.
fn value_at(line: &str, at: usize) -> Option<Range<usize>> {
    let value = line[at..].trim_start();
    let text = value.trim_start_matches(['"', '\'']);
    let quote = &value[..value.len() - text.len()];
    // A quote inside the secret may be what broke the line, so only one ahead of a comma ends it.
    let is_closing = |&(at, _): &(usize, &str)| {
        let after = text[at + quote.len()..].trim_start();
        !quote.is_empty() && (after.is_empty() || after.starts_with([',', '}']))
    };
    let end = text.match_indices(quote).find(is_closing).map_or(text.len(), |(at, _)| at);
    let start = line.len() - text.len();
    let is_structure = text.starts_with("{{") || (quote.is_empty() && text.starts_with(['{', '[']));
    (!is_structure).then_some(start..start + end)
}

/// The key of the text of several lines that is still open at the end of `before`.
fn open_text_key(before: &str) -> Option<&str> {
    let quotes = ["\"\"\"", "'''"].into_iter().find(|quotes| before.matches(quotes).count() % 2 == 1)?;
    let opening_line = before[..before.rfind(quotes)?].rsplit('\n').next()?;
    assignments(opening_line).last().map(|(key, _)| key)
}
