//! `Pattern` and `Matcher`.

use std::ops::Range;

use regex_automata::util::primitives::NonMaxUsize;
use rowmill_sdk::Result;

use super::{Contents, builder::Builder};
use crate::{
    exception::throw,
    functions::{
        regex::{self, Extent, Regex},
        string,
    },
    landmarks::Landmarks,
    run::Zone,
    table::{MadeText, Mut, constants, functions},
    types::Ty,
    value::{Class, Val},
};

constants!("Pattern":
    UNIX_LINES 1, CASE_INSENSITIVE 2, COMMENTS 4, MULTILINE 8, LITERAL 16, DOTALL 32, UNICODE_CASE 64,
);

pub struct Pattern(Regex);

impl Class for Pattern {
    const TYPE: Ty = Ty::Class("Pattern", &[]);

    fn write(&self, out: &mut String, _zone: &Zone) -> Result<()> {
        out.push_str(self.0.source());
        Ok(())
    }
}

pub struct Matcher {
    regex: Regex,
    search: Contents<Search>,
}

#[derive(Default)]
struct Search {
    text: Box<str>,
    /// The byte at which the next search starts.
    from: usize,
    /// Those of the last search, or none if it found nothing.
    groups: Vec<Option<NonMaxUsize>>,
    /// The byte up to which `appendReplacement` has got.
    appended: usize,
    landmarks: Landmarks,
}

impl Class for Matcher {
    const TYPE: Ty = Ty::Class("Matcher", &[]);
    const MUTABLE: bool = true;
}

impl Matcher {
    fn search(&self, extent: Extent) -> Result<bool> {
        let Search { text, from, groups, .. } = &mut *self.search.write();
        let start = if matches!(extent, Extent::Any) { *from } else { 0 };
        groups.resize(2 * self.regex.groups(), None);
        let found = match start <= text.len() {
            true => self.regex.engine(text, extent)?.find(text, start, groups)?,
            false => None,
        };
        match &found {
            Some(found) => *from = Regex::resume_after(text, found),
            None => groups.clear(),
        }
        Ok(found.is_some())
    }
}

impl Search {
    fn group(&self, number: i32) -> Result<Option<Range<usize>>> {
        match usize::try_from(number) {
            _ if self.groups.is_empty() => throw!(IllegalStateException, "the matcher has found no match"),
            Ok(number) if 2 * number < self.groups.len() => Ok(regex::group(&self.groups, number)),
            _ => throw!(IndexOutOfBoundsException, "the regular expression has no group {number}"),
        }
    }

    /// The index of one `edge` of a group, or -1 if it took no part.
    fn index(&mut self, number: i32, edge: fn(Range<usize>) -> usize) -> Result<i32> {
        Ok(self.group(number)?.map_or(-1, |bytes| self.landmarks.index(&self.text, edge(bytes))))
    }
}

functions!(
    #[java("static Pattern.compile")]
    fn compile(regex: &Regex) -> Pattern {
        Pattern(regex.clone())
    }

    /// Pattern.compile("a.b", Pattern.CASE_INSENSITIVE | Pattern.DOTALL).matcher("A\nB").matches() => true
    #[java("static Pattern.compile")]
    fn compile_with(source: &str, flags: i32) -> Result<Pattern> {
        let letters = [(CASE_INSENSITIVE, 'i'), (COMMENTS, 'x'), (MULTILINE, 'm'), (DOTALL, 's')];
        let set = letters.into_iter().filter(|(flag, _)| flags & flag != 0);
        let prefix: String = set.map(|(_, letter)| format!("(?{letter})")).collect();
        let source = if flags & LITERAL != 0 { regex::quote(source) } else { source.into() };
        Regex::new(&(prefix + &source)).map(Pattern)
    }

    #[java("static Pattern.matches")]
    fn matches_text(regex: &Regex, text: &str) -> Result<bool> {
        regex::matches(text, regex)
    }

    #[java("Pattern.pattern")]
    fn source(pattern: &Pattern) -> &str {
        pattern.0.source()
    }

    #[java("Pattern.split")]
    fn split<'a>(pattern: &Pattern, text: &'a str) -> Result<Vec<&'a str>> {
        regex::split(text, &pattern.0)
    }

    #[java("Pattern.split")]
    fn split_into<'a>(pattern: &Pattern, text: &'a str, limit: i32) -> Result<Vec<&'a str>> {
        regex::split_into(text, &pattern.0, limit)
    }

    #[java("Pattern.matcher")]
    fn matcher(pattern: &Pattern, text: &str) -> Matcher {
        let search = Contents::new(Search { text: text.into(), ..Search::default() });
        Matcher { regex: pattern.0.clone(), search }
    }

    #[java("Matcher.reset -> T")]
    fn reset_to(matcher: Mut<Matcher>, text: &str) -> Val {
        *matcher.0.search.write() = Search { text: text.into(), ..Search::default() };
        matcher.1.clone()
    }

    #[java("Matcher.reset -> T")]
    fn reset(matcher: Mut<Matcher>) -> Val {
        let text = matcher.0.search.read().text.clone();
        reset_to(matcher, &text)
    }

    /// Pattern.compile("\\d").matcher("a1").find() => true
    #[java("Matcher.find")]
    fn find(matcher: Mut<Matcher>) -> Result<bool> {
        matcher.0.search(Extent::Any)
    }

    #[java("Matcher.find")]
    fn find_from(matcher: Mut<Matcher>, index: i32) -> Result<bool> {
        reset(matcher);
        let Some(from) = string::byte_at(&matcher.0.search.read().text, index) else {
            throw!(IndexOutOfBoundsException, "the matcher's text has no index {index}")
        };
        matcher.0.search.write().from = from;
        find(matcher)
    }

    #[java("Matcher.matches")]
    fn matches(matcher: Mut<Matcher>) -> Result<bool> {
        matcher.0.search(Extent::Whole)
    }

    #[java("Matcher.lookingAt")]
    fn matches_start(matcher: Mut<Matcher>) -> Result<bool> {
        matcher.0.search(Extent::Start)
    }

    #[java("Matcher.groupCount")]
    fn group_count(matcher: &Matcher) -> i32 {
        matcher.regex.groups() as i32 - 1
    }

    /// Pattern.compile("a").matcher("a").group(0) => error no match
    #[java("Matcher.group")]
    fn group(matcher: &Matcher, number: i32) -> Result<Option<MadeText>> {
        let search = matcher.search.read();
        Ok(search.group(number)?.map(|bytes| MadeText(search.text[bytes].into())))
    }

    #[java("Matcher.group")]
    fn whole(matcher: &Matcher) -> Result<Option<MadeText>> {
        group(matcher, 0)
    }

    #[java("Matcher.group")]
    fn named(matcher: &Matcher, name: &str) -> Result<Option<MadeText>> {
        let Some(number) = matcher.regex.group_named(name) else {
            throw!(IllegalArgumentException, "the regular expression has no group named {name:?}")
        };
        group(matcher, number as i32)
    }

    #[java("Matcher.start")]
    fn group_start(matcher: &Matcher, number: i32) -> Result<i32> {
        matcher.search.write().index(number, |bytes| bytes.start)
    }

    #[java("Matcher.end")]
    fn group_end(matcher: &Matcher, number: i32) -> Result<i32> {
        matcher.search.write().index(number, |bytes| bytes.end)
    }

    #[java("Matcher.start")]
    fn start(matcher: &Matcher) -> Result<i32> {
        group_start(matcher, 0)
    }

    #[java("Matcher.end")]
    fn end(matcher: &Matcher) -> Result<i32> {
        group_end(matcher, 0)
    }

    /// Pattern.compile("(?<n>\\d+)").matcher("a12").replaceAll("<${n}>") => a<12>
    #[java("Matcher.replaceAll")]
    fn replace_all(matcher: &Matcher, replacement: &str, out: &mut String) -> Result<String> {
        matcher.regex.replace(&matcher.search.read().text, replacement, true, out).map(String::from)
    }

    #[java("Matcher.replaceFirst")]
    fn replace_first(matcher: &Matcher, replacement: &str, out: &mut String) -> Result<String> {
        matcher.regex.replace(&matcher.search.read().text, replacement, false, out).map(String::from)
    }

    #[java("Matcher.appendReplacement -> T")]
    fn append_replacement(
        matcher: Mut<Matcher>,
        builder: Mut<Builder>,
        replacement: &str,
        out: &mut String,
    ) -> Result<Val> {
        let mut search = matcher.0.search.write();
        let found = search.group(0)?.unwrap_or_default();
        out.push_str(search.text.get(search.appended..found.start).unwrap_or_default());
        matcher.0.regex.expand(&search.text, &search.groups, replacement, out)?;
        search.appended = found.end;
        builder.0.push(out).map(|()| matcher.1.clone())
    }

    #[java("Matcher.appendTail -> StringBuilder")]
    fn append_tail(matcher: &Matcher, builder: Mut<Builder>) -> Result<Val> {
        let search = matcher.search.read();
        builder.0.push(&search.text[search.appended..]).map(|()| builder.1.clone())
    }
);
