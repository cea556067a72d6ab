//! Finding the groups of one pattern in many texts.

use std::{ops::Range, sync::Arc};

use regex::bytes::{CaptureLocations, Regex, RegexBuilder};
use rowmill_sdk::Result;

use super::greedy::Greedy;

/// Stands for the bounds of a group that has taken no part in a match.
const ABSENT: usize = usize::MAX;

/// A pattern, and the groups of its latest match. A clone has a cache of its own, so with one for each batch,
/// threads don't take a lock for each row.
#[derive(Clone, Debug)]
pub struct Finder {
    greedy: Option<Arc<Greedy>>,
    /// For texts in ASCII, and for the others.
    searches: [(Regex, CaptureLocations); 2],
    /// The start and the end of each group.
    bounds: Vec<usize>,
}

impl Finder {
    /// The finder of a compiled pattern.
    pub fn new(pattern: &regex::Regex) -> Result<Self> {
        let source = pattern.as_str();
        let general = Regex::new(source)?;
        // On ASCII text the pattern means the same without Unicode's large classes, and is much faster.
        let ascii = RegexBuilder::new(source).unicode(false).build().ok().filter(|_| source.is_ascii());
        let with_locations = |regex: Regex| (regex.clone(), regex.capture_locations());
        Ok(Self {
            greedy: Greedy::new(source).map(Arc::new),
            searches: [ascii.unwrap_or_else(|| general.clone()), general].map(with_locations),
            bounds: vec![ABSENT; 2 * pattern.captures_len()],
        })
    }

    /// The first match from the byte `from` on, which starts a character.
    #[inline]
    pub fn find(&mut self, text: &str, from: usize) -> Option<Range<usize>> {
        let is_found =
            self.greedy.as_ref().is_some_and(|greedy| greedy.try_at(text.as_bytes(), from, &mut self.bounds));
        if !is_found {
            self.search(text, from)?;
        }
        self.group(0)
    }

    fn search(&mut self, text: &str, from: usize) -> Option<()> {
        let (regex, locations) = &mut self.searches[usize::from(!text.is_ascii())];
        let mut whole = regex.captures_read_at(locations, text.as_bytes(), from)?;
        // A search in bytes may find an empty match inside a character.
        while !text.is_char_boundary(whole.start()) {
            whole = regex.captures_read_at(locations, text.as_bytes(), whole.start() + 1)?;
        }
        for (number, bounds) in self.bounds.as_chunks_mut().0.iter_mut().enumerate() {
            *bounds = locations.get(number).map_or([ABSENT; 2], Into::into);
        }
        Some(())
    }

    /// The bytes of a group in the latest match, if the pattern has that group and it has taken part.
    #[inline]
    pub fn group(&self, number: usize) -> Option<Range<usize>> {
        let &[start, end] = self.bounds.as_chunks().0.get(number)?;
        (start != ABSENT).then_some(start..end)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_finds_what_the_library_does() -> Result<()> {
        let atoms =
            [r"\w", r"\d", r"\s", "a", "é", "1", "[^|]", r"\|", ".", "[a-c]", "(?i:k)", "(a|b1)", "(a)"];
        let repeats = ["", "", "", "+", "+", "*", "?", "{2}", "{1,2}", "{0}", "+?"];
        let mut random = fastrand::Rng::with_seed(1);
        let mut greedy_matches = 0;
        for _ in 0..200 {
            let mut source = String::from(random.choice(["", "^"]).unwrap());
            for _ in 0..random.usize(1..4) {
                let part = [random.choice(atoms).unwrap(), random.choice(repeats).unwrap()].concat();
                source += &if random.bool() { format!("({part})") } else { part };
            }
            source += random.choice(["", "", "$"]).unwrap();
            let pattern = regex::Regex::new(&source)?;
            let mut finder = Finder::new(&pattern)?;
            for _ in 0..60 {
                let letters = ['a', 'a', 'b', '1', '1', '|', ' ', '\n', 'é', '٣', 'k', '\u{212a}'];
                let text = String::from_iter((0..random.usize(..7)).map(|_| random.choice(letters).unwrap()));
                let from = text.floor_char_boundary(random.usize(..3));
                let expected = pattern.captures_at(&text, from);
                let expected =
                    expected.map(|groups| Vec::from_iter(groups.iter().map(|group| Some(group?.range()))));
                let groups = 0..pattern.captures_len();
                let found = finder
                    .find(&text, from)
                    .map(|_| Vec::from_iter(groups.map(|number| finder.group(number))));
                assert_eq!(found, expected, "{source} in {text:?} from {from}");
                let is_greedy = |greedy: &Arc<Greedy>| greedy.try_at(text.as_bytes(), from, &mut [0; 16]);
                greedy_matches += usize::from(finder.greedy.as_ref().is_some_and(is_greedy));
            }
        }
        assert!(greedy_matches > 500, "only {greedy_matches} matches were found at the first attempt");
        Ok(())
    }
}
