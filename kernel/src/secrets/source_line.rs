//! Starring the secrets in a line that an error quotes from a job.

use std::ops::Range;

use rowmill_sdk::secrets::{is_secret_name, passwords};

use super::{Secrets, find};
use crate::threads::lock;

impl Secrets {
    /// A line of a job with each secret's bytes starred, so that positions in it still hold.
    ///
    /// The job may be too broken to say what its secrets are, so what looks like one goes too. `before` is
    /// the file up to that line, which may have begun a secret's table or its text.
    pub fn mask_source_line(&self, before: &str, line: &str) -> String {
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
        let column_lists: Vec<_> = passed_columns(table, line).collect();
        let assigned = assignments(line)
            .filter(|(key, at)| is_secret_key(key) && !column_lists.contains(at))
            .filter_map(|(_, at)| value_at(line, at));
        let in_texts = passwords(line).into_iter().filter(|found| {
            // What is found starts after any quote.
            !column_lists.contains(&line[..found.start].trim_end_matches(['"', '\'']).len())
        });
        // A context's `value` may come above its type. A component's is an expression, unless a secret is named by it.
        let value_may_be_secret = !table.starts_with("[components.")
            || table_so_far
                .split(|letter: char| !letter.is_alphanumeric() && letter != '_')
                .any(is_secret_name);
        let continued = open_text_key(before)
            .filter(|key| is_secret_key(key) || (*key == "value" && value_may_be_secret))
            .map(|_| 0..line.len());

        let mut bytes = line.as_bytes().to_vec();
        let found = find(line, &lock(&self.spellings));
        for range in found.into_iter().chain(assigned).chain(continued).chain(in_texts) {
            bytes[range].fill(b'*');
        }
        String::from_utf8_lossy(&bytes).into_owned()
    }
}

/// Whether a key is a secret's name, or would be but for a slip of the keyboard.
pub fn sounds_secret(key: &str) -> bool {
    let key = key.to_ascii_lowercase();
    let is_near = |name: &&str| strsim::osa_distance(&key, name) <= name.len() / 4;
    is_secret_name(&key)
        || ["password", "passphrase", "secret_key", "access_key", "token"].iter().any(is_near)
}

/// The position after the `=` of each key `pass` of an output, where it names columns and is no password.
fn passed_columns<'a>(table: &'a str, line: &'a str) -> impl Iterator<Item = usize> + 'a {
    assignments(line).filter_map(move |(key, at)| {
        let before = line[..at].strip_suffix('=')?.trim_end().strip_suffix("pass")?.trim_end();
        let is_key = key == "pass"
            && (before.is_empty() || before.ends_with(['{', ',', '.']))
            && line[at..].trim_start().starts_with(['[', '"', '\'']);
        let is_in_output =
            (table.starts_with("[components.") && table.contains(".outputs")) || before.contains("outputs");
        (is_key && is_in_output).then_some(at)
    })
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
