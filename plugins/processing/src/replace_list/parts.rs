//! Replacing many texts at once: the leftmost first, and of those the longest.

use std::{borrow::Cow, collections::BTreeMap};

use aho_corasick::{AhoCorasick, MatchKind};
use rowmill_sdk::Result;

/// An automaton searches faster, but the time to build one can grow with the square of its texts.
const MOST_FOR_AUTOMATON: usize = 10_000;

pub struct Parts {
    /// The texts to find, sorted. None is empty.
    finds: Vec<String>,
    replacements: Vec<String>,
    automaton: Option<AhoCorasick>,
}

impl Parts {
    pub fn new(rules: BTreeMap<String, String>) -> Result<Self> {
        let (finds, replacements): (Vec<String>, _) = rules.into_iter().unzip();
        let build = || AhoCorasick::builder().match_kind(MatchKind::LeftmostLongest).build(&finds);
        let automaton = (finds.len() <= MOST_FOR_AUTOMATON).then(build).transpose()?;
        Ok(Self { finds, replacements, automaton })
    }

    pub fn replace<'t>(&self, text: &'t str) -> Cow<'t, str> {
        match &self.automaton {
            Some(automaton) if automaton.is_match(text) => {
                automaton.replace_all(text, &self.replacements).into()
            }
            Some(_) => text.into(),
            None => self.replace_by_search(text),
        }
    }

    fn replace_by_search<'t>(&self, text: &'t str) -> Cow<'t, str> {
        let mut replaced = String::new();
        let mut copied = 0;
        for (start, _) in text.char_indices() {
            if start >= copied
                && let Some(rule) = self.longest_at_start(&text.as_bytes()[start..])
            {
                replaced.extend([&text[copied..start], &self.replacements[rule]]);
                copied = start + self.finds[rule].len();
            }
        }
        if copied == 0 { text.into() } else { (replaced + &text[copied..]).into() }
    }

    /// Narrows the sorted texts a byte at a time. One that ends at that byte sorts first among them.
    fn longest_at_start(&self, text: &[u8]) -> Option<usize> {
        let mut candidates = 0..self.finds.len();
        let mut longest = None;
        for (depth, byte) in text.iter().enumerate() {
            let finds = &self.finds[candidates.clone()];
            let lower = finds.partition_point(|find| find.as_bytes().get(depth) < Some(byte));
            if finds.get(lower).is_none_or(|find| find.as_bytes()[depth] != *byte) {
                break;
            }
            let count = finds[lower..].partition_point(|find| find.as_bytes()[depth] == *byte);
            candidates = candidates.start + lower..candidates.start + lower + count;
            if finds[lower].len() == depth + 1 {
                longest = Some(candidates.start);
            }
        }
        longest
    }
}
