//! Keeping the secrets that are written in a file from the page.
//!
//! The page gets a mark such as `‹secret 3fa9c1d2›` in place of each. It edits around the marks, and they
//! turn back into the same bytes when the text is checked or saved.

mod find;

use std::{
    collections::HashMap,
    ops::Range,
    path::Path,
    sync::{LazyLock, Mutex},
};

use regex::Regex;
use rowmill_sdk::{Result, error};

use crate::{lock, random_text};

static MARK: LazyLock<Regex> =
    LazyLock::new(|| Regex::new("‹secret [0-9a-f]{8}›").expect("the pattern is valid"));

/// The secret behind each mark.
#[derive(Default)]
pub struct Vault(Mutex<HashMap<String, Secret>>);

#[derive(PartialEq)]
struct Secret {
    written: String,
    /// Whether it is a number, whose mark needs quotes to be TOML.
    is_bare: bool,
}

/// A text with its secrets back in it.
pub struct Unveiled {
    pub text: String,
    /// Where each mark was, and where its secret is.
    swaps: Vec<(Range<usize>, Range<usize>)>,
}

impl Vault {
    /// `text`, which is that of the file at `path`, with a mark for each secret.
    pub fn veil(&self, path: &Path, text: &str) -> Result<String> {
        let found = find::secrets(path, text)?;
        let mut known = lock(&self.0);
        let mut veiled = String::new();
        let mut done = 0;
        for find::Found { range, is_bare } in found {
            let secret = Secret { written: text[range.clone()].into(), is_bare };
            let mark = match known.iter().find(|(_, other)| **other == secret) {
                Some((mark, _)) => mark.clone(),
                None => format!("‹secret {}›", random_text(4)?),
            };
            let quote = if is_bare { "\"" } else { "" };
            veiled.extend([&text[done..range.start], quote, &mark, quote]);
            done = range.end;
            known.insert(mark, secret);
        }
        Ok(veiled + &text[done..])
    }

    /// Fails on a mark that this Studio has not made, since to save that would lose a secret.
    pub fn unveil(&self, veiled: &str) -> Result<Unveiled> {
        let known = lock(&self.0);
        let mut unveiled = Unveiled { text: String::new(), swaps: Vec::new() };
        let mut done = 0;
        for mark in MARK.find_iter(veiled) {
            let unknown = || {
                error!("{} stands for no secret that Studio knows", mark.as_str())
                    .help("type the secret again")
            };
            let secret = known.get(mark.as_str()).ok_or_else(unknown)?;
            let is_quoted =
                veiled[done..mark.start()].ends_with('"') && veiled[mark.end()..].starts_with('"');
            let quotes = usize::from(secret.is_bare && is_quoted);
            let marked = mark.start() - quotes..mark.end() + quotes;
            unveiled.text += &veiled[done..marked.start];
            let start = unveiled.text.len();
            unveiled.text += &secret.written;
            done = marked.end;
            unveiled.swaps.push((marked, start..unveiled.text.len()));
        }
        unveiled.text += &veiled[done..];
        Ok(unveiled)
    }
}

impl Unveiled {
    /// Where a byte of this text is in the veiled one. All of a secret is at the start of its mark.
    pub fn veiled_offset(&self, offset: usize) -> usize {
        translate(offset, self.swaps.iter().map(|(mark, secret)| (secret, mark)))
    }

    pub fn unveiled_offset(&self, offset: usize) -> usize {
        translate(offset, self.swaps.iter().map(|(mark, secret)| (mark, secret)))
    }
}

fn translate<'a>(offset: usize, swaps: impl Iterator<Item = (&'a Range<usize>, &'a Range<usize>)>) -> usize {
    match swaps.take_while(|(from, _)| from.start < offset).last() {
        Some((from, to)) if offset < from.end => to.start,
        Some((from, to)) => to.end + offset - from.end,
        None => offset,
    }
}
