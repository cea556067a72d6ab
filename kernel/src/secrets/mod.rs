//! Learning secrets, and starring them out of what is shown.

mod digests;
mod origin;
mod source_line;

use std::{
    collections::BTreeSet,
    ops::{Bound, Range},
    sync::{Arc, Mutex},
};

use base64::{Engine, prelude::BASE64_STANDARD_NO_PAD};
use digests::Digests;
pub use origin::SecretOrigin;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use rowmill_sdk::{
    protocol::Json,
    secrets::{STARS, passwords, without_passwords},
};
pub use source_line::sounds_secret;

use crate::threads::lock;

/// Fewer letters of a secret than this may match by chance, and give little away.
const FEWEST_LETTERS: usize = 4;
/// No message quotes more of a value than this before it cuts the value short.
const LONGEST_QUOTE: usize = 1024;

/// Spellings past this many are kept as digests.
const MOST_WHOLE: usize = 10_000;

/// Every spelling of each secret. A column may hold many, so a search goes by their order and not one by one.
#[derive(Default)]
struct Spellings {
    whole: BTreeSet<String>,
    digests: Digests,
}

/// The secrets that a run has learned.
#[derive(Default)]
pub struct Secrets {
    spellings: Mutex<Spellings>,
    /// Those of the command that started the run, which learn all that these do.
    outer: Option<Arc<Secrets>>,
    listener: Mutex<Option<Listener>>,
}

type Listener = Arc<dyn Fn(&str) + Send + Sync>;

impl Secrets {
    pub fn inside(outer: Arc<Self>) -> Self {
        Self { outer: Some(outer), ..Self::default() }
    }

    /// Has `listener` told of each secret that is learned from now on.
    pub fn tell_of_each(&self, listener: impl Fn(&str) + Send + Sync + 'static) {
        *lock(&self.listener) = Some(Arc::new(listener));
    }

    pub fn hide(&self, secret: &str) {
        let mut known = lock(&self.spellings);
        if secret.trim().is_empty() || known.whole.contains(secret) || known.digests.contains(secret) {
            return;
        }
        self.outer.iter().for_each(|outer| outer.hide(secret));
        // A program's output and a quoted file are shown a line at a time.
        let lines = secret.lines().map(str::trim).filter(|line| line.len() >= FEWEST_LETTERS);
        for spelling in spellings(secret).into_iter().chain(lines.map(String::from)) {
            if known.whole.len() < MOST_WHOLE || !known.digests.add(&spelling) {
                known.whole.insert(spelling);
            }
        }
        drop(known);
        let listener = lock(&self.listener).clone();
        listener.inspect(|listener| listener(secret));
    }

    /// Hides the passwords of the URLs and connection strings in `text`.
    pub fn hide_passwords(&self, text: &str) {
        // An option such as `?key=5` is no secret, and starring each 5 would spoil the log.
        let is_likely =
            |range: &Range<usize>| range.len() >= FEWEST_LETTERS || text[range.end..].starts_with('@');
        for password in passwords(text).into_iter().filter(is_likely).map(|range| &text[range]) {
            self.hide(password);
            self.hide(&percent_encoding::percent_decode_str(password).decode_utf8_lossy());
        }
    }

    pub fn mask(&self, text: &str) -> String {
        let known = lock(&self.spellings);
        let mut found = find(text, &known);
        let cuts = ["…", "..."].into_iter().flat_map(|dots| text.match_indices(dots));
        found.extend(cuts.filter_map(|(at, _)| cut_secret(&text[..at], &known)));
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

    pub fn mask_json(&self, value: Json) -> Json {
        match value {
            Json::String(text) => self.mask(&text).into(),
            Json::Array(items) => items.into_iter().map(|item| self.mask_json(item)).collect(),
            Json::Object(fields) => {
                fields.into_iter().map(|(name, value)| (name, self.mask_json(value))).collect()
            }
            other => other,
        }
    }

    /// A setting or a variable as a page may show it. Any value in a URL's query may be a key to the
    /// service, whatever its name, so those go too.
    pub fn mask_setting(&self, text: &str) -> String {
        let masked = self.mask(&without_passwords(text));
        let is_url = masked.contains("://") || masked.starts_with("{{");
        let Some((address, query)) = masked.split_once('?').filter(|_| is_url) else { return masked };
        let starred = query.split('&').map(|option| match option.split_once('=') {
            Some((name, value)) if !name.contains(' ') && !value.contains("{{") => format!("{name}={STARS}"),
            _ => option.into(),
        });
        format!("{address}?{}", starred.collect::<Vec<_>>().join("&"))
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

/// The longest secret that starts at each place in `text`.
fn find(text: &str, known: &Spellings) -> Vec<Range<usize>> {
    /// With so few, a vectorised search for each is quicker than a look-up at each letter.
    const FEW: usize = 200;
    if known.whole.len() <= FEW {
        let places = known.whole.iter().flat_map(|secret| text.match_indices(secret));
        return places.map(|(at, secret)| at..at + secret.len()).collect();
    }
    let starts = text.char_indices().map(|(at, _)| at);
    let longest = |rest: &str| longest_prefix(rest, &known.whole).max(known.digests.longest_prefix(rest));
    starts.filter_map(|at| Some(at..at + longest(&text[at..])?)).collect()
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

/// A message, ours or a database's, cuts a long value short with dots, which may leave the start of a secret ahead of it.
fn cut_secret(before_cut: &str, known: &Spellings) -> Option<Range<usize>> {
    let shown = before_cut.strip_suffix('"').unwrap_or(before_cut);
    let starts = shown.len().saturating_sub(LONGEST_QUOTE)..=shown.len().checked_sub(FEWEST_LETTERS)?;
    let starts_a_secret = |end: &str| {
        let next = known.whole.range::<str, _>((Bound::Included(end), Bound::Unbounded)).next();
        next.is_some_and(|secret| secret.starts_with(end)) || known.digests.has_start(end)
    };
    starts.into_iter().find(|&at| shown.get(at..).is_some_and(starts_a_secret)).map(|at| at..shown.len())
}
