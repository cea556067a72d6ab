//! Finding a pattern's matches, by the fastest means that can run it.

use std::{
    ops::Range,
    sync::{
        OnceLock,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
};

use memchr::memmem;
use regex_automata::{Input, meta, util::primitives::NonMaxUsize};
use regex_syntax::hir::{self, Hir, HirKind};
use rowmill_sdk::Result;

use crate::exception::exception;

/// Where each group of a match starts and ends, in turn. The first group is the whole match.
pub type Groups = [Option<NonMaxUsize>];

pub enum Engine {
    Literal(Box<memmem::Finder<'static>>),
    Letters(Box<Letters>),
    Automaton(Box<Automaton>),
    /// For what an automaton can't do: looking around, back references and possessive repeats.
    Backtracking(Box<fancy_regex::Regex>),
}

/// The library lends its cache to the first thread with no lock, and makes the others lock for each search. So each
/// thread has a clone, which shares all but the cache. Threads beyond this many share clones.
const CLONES: usize = 32;

pub struct Automaton {
    original: meta::Regex,
    clones: [OnceLock<meta::Regex>; CLONES],
}

impl Automaton {
    #[inline]
    fn of_this_thread(&self) -> &meta::Regex {
        static THREADS: AtomicUsize = AtomicUsize::new(0);
        thread_local! {
            static NUMBER: usize = THREADS.fetch_add(1, Relaxed);
        }
        self.clones[NUMBER.with(|number| number % CLONES)].get_or_init(|| self.original.clone())
    }
}

/// One character of a class, or a run of them. All that are not ASCII are in the class, or none is.
pub struct Letters {
    has_byte: [bool; 256],
    repeats: bool,
}

impl Letters {
    fn of(pattern: &Hir) -> Option<Self> {
        let (class, repeats) = match pattern.kind() {
            HirKind::Repetition(hir::Repetition { min: 1, max: None, greedy: true, sub }) => (&**sub, true),
            _ => (pattern, false),
        };
        let HirKind::Class(hir::Class::Unicode(class)) = class.kind() else { return None };
        let mut has_byte = [false; 256];
        for range in class.iter() {
            let last = match (range.start(), range.end()) {
                (..='\u{80}', char::MAX) => 255,
                (_, end) if end.is_ascii() => end as usize,
                _ => return None,
            };
            has_byte[range.start() as usize..=last].fill(true);
        }
        Some(Self { has_byte, repeats })
    }

    /// Appends `text` with each match replaced by one byte of ASCII, or by none. It takes no branch.
    #[inline]
    pub fn replace(&self, text: &str, new: Option<u8>, out: &mut Vec<u8>) {
        let (start, mut count, mut was_found) = (out.len(), 0, false);
        out.resize(start + text.len(), 0);
        let written = &mut out[start..];
        for byte in text.bytes() {
            let is_found = self.has_byte[usize::from(byte)];
            let goes_on = (self.repeats & was_found) | (byte & 0xC0 == 0x80);
            written[count] = std::hint::select_unpredictable(is_found, new.unwrap_or_default(), byte);
            count += usize::from(!is_found | (new.is_some() & !goes_on));
            was_found = is_found;
        }
        out.truncate(start + count);
    }

    #[inline]
    fn find(&self, text: &str, from: usize) -> Option<Range<usize>> {
        let (bytes, has) = (text.as_bytes(), |byte: &u8| self.has_byte[usize::from(*byte)]);
        let start = from + bytes[from..].iter().position(has)?;
        Some(match self.repeats {
            true => start..start + bytes[start..].iter().take_while(|byte| has(byte)).count(),
            false => start..text.ceil_char_boundary(start + 1),
        })
    }
}

impl Engine {
    /// `pattern` is in Rust's syntax, which reads a possessive repeat as two plain ones.
    pub fn new(pattern: &str, is_possessive: bool) -> Result<Self> {
        let Some(parsed) = regex_syntax::parse(pattern).ok().filter(|_| !is_possessive) else {
            return Ok(Self::Backtracking(fancy_regex::Regex::new(pattern)?.into()));
        };
        Ok(match (parsed.kind(), Letters::of(&parsed)) {
            (HirKind::Literal(literal), _) => {
                Self::Literal(memmem::Finder::new(&literal.0).into_owned().into())
            }
            (_, Some(letters)) => Self::Letters(letters.into()),
            _ => {
                let original = meta::Regex::builder().build_from_hir(&parsed)?;
                Self::Automaton(Automaton { original, clones: Default::default() }.into())
            }
        })
    }

    /// The name of each group, the whole match first.
    pub fn group_names(&self) -> Vec<Option<String>> {
        let own = |name: Option<&str>| name.map(String::from);
        match self {
            Self::Literal(_) | Self::Letters(_) => vec![None],
            Self::Automaton(regex) => {
                regex.original.group_info().all_names().map(|(.., name)| own(name)).collect()
            }
            Self::Backtracking(regex) => regex.capture_names().map(own).collect(),
        }
    }

    #[inline]
    pub fn is_found(&self, text: &str) -> Result<bool> {
        match self {
            Self::Automaton(regex) => Ok(regex.of_this_thread().is_match(text)),
            _ => Ok(self.find(text, 0, &mut [])?.is_some()),
        }
    }

    /// The first match from the byte `from` on. `groups` is empty, or has room for all of them.
    #[inline]
    pub fn find(&self, text: &str, from: usize, groups: &mut Groups) -> Result<Option<Range<usize>>> {
        let found = match self {
            Self::Literal(finder) => {
                let (rest, length) = (&text.as_bytes()[from..], finder.needle().len());
                finder.find(rest).map(|at| from + at..from + at + length)
            }
            Self::Letters(letters) => letters.find(text, from),
            Self::Automaton(regex) if groups.len() <= 2 => {
                regex.of_this_thread().search(&Input::new(text).range(from..)).map(|found| found.range())
            }
            Self::Automaton(regex) => regex
                .of_this_thread()
                .search_slots(&Input::new(text).range(from..), groups)
                .and_then(|_| group(groups, 0)),
            Self::Backtracking(regex) => backtrack(regex, text, from, groups)?,
        };
        if let (Some(found), [start, end, ..]) = (&found, groups) {
            (*start, *end) = (NonMaxUsize::new(found.start), NonMaxUsize::new(found.end));
        }
        Ok(found)
    }
}

/// The bytes of a group, if it took part in the match.
pub fn group(groups: &Groups, number: usize) -> Option<Range<usize>> {
    Some((*groups.get(2 * number)?)?.get()..groups[2 * number + 1]?.get())
}

fn backtrack(
    regex: &fancy_regex::Regex,
    text: &str,
    from: usize,
    groups: &mut Groups,
) -> Result<Option<Range<usize>>> {
    let gave_up = |error| exception("StackOverflowError", format!("the regular expression gave up: {error}"));
    let Some(found) = regex.captures_from_pos(text, from).map_err(gave_up)? else { return Ok(None) };
    for (ends, group) in groups.chunks_mut(2).zip(found.iter()) {
        ends[0] = group.and_then(|group| NonMaxUsize::new(group.start()));
        ends[1] = group.and_then(|group| NonMaxUsize::new(group.end()));
    }
    Ok(found.get(0).map(|whole| whole.range()))
}
