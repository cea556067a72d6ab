//! The first way that a plain pattern tries to match, which on well-formed fields is mostly the right one.
//!
//! Of all matches, a pattern prefers the one that starts first and in which each repeat takes all that it can. So
//! if that attempt succeeds, it is the match that a full search would find, in a fraction of the time.

use regex_syntax::hir::{Class, Hir, HirKind, Look, Repetition};

/// A pattern that is one sequence of ASCII characters, repeated classes and groups.
#[derive(Debug)]
pub(super) struct Greedy {
    steps: Vec<Step>,
}

#[derive(Debug)]
enum Step {
    Byte(u8),
    /// From `least` to `most` characters of a class, of which it knows those in ASCII.
    Run {
        has_byte: Box<[bool; 256]>,
        least: usize,
        most: usize,
    },
    /// The start or the end of a group, by its position among the bounds.
    Bound(usize),
    Start,
    End,
}

impl Greedy {
    pub fn new(pattern: &str) -> Option<Self> {
        let mut steps = vec![Step::Bound(0)];
        add_steps(&regex_syntax::parse(pattern).ok()?, &mut steps)?;
        steps.push(Step::Bound(1));
        Some(Self { steps })
    }

    /// Whether it has found the match that starts `at` a byte. `bounds` then has the start and the end of each
    /// group, the whole match first. If not, there may still be a match.
    #[inline]
    pub fn try_at(&self, text: &[u8], mut at: usize, bounds: &mut [usize]) -> bool {
        for step in &self.steps {
            match *step {
                Step::Byte(byte) if text.get(at) == Some(&byte) => at += 1,
                Step::Run { ref has_byte, least, most } => {
                    let (start, end) = (at, text.len().min(at.saturating_add(most)));
                    while at < end && has_byte[usize::from(text[at])] {
                        at += 1;
                    }
                    // The class may have the character outside ASCII at which the run has stopped.
                    if at - start < least || (at < end && !text[at].is_ascii()) {
                        return false;
                    }
                }
                Step::Bound(position) => bounds[position] = at,
                Step::Start if at == 0 => {}
                Step::End if at == text.len() => {}
                _ => return false,
            }
        }
        true
    }
}

fn add_steps(pattern: &Hir, steps: &mut Vec<Step>) -> Option<()> {
    match pattern.kind() {
        HirKind::Empty => {}
        HirKind::Literal(literal) => steps.extend(literal.0.iter().copied().map(Step::Byte)),
        HirKind::Class(_) => steps.push(Step::Run { has_byte: ascii_of(pattern)?, least: 1, most: 1 }),
        HirKind::Repetition(Repetition { min, max, greedy: true, sub }) => {
            let most = max.map_or(usize::MAX, |most| most as usize);
            steps.push(Step::Run { has_byte: ascii_of(sub)?, least: *min as usize, most });
        }
        HirKind::Capture(group) => {
            steps.push(Step::Bound(2 * group.index as usize));
            add_steps(&group.sub, steps)?;
            steps.push(Step::Bound(2 * group.index as usize + 1));
        }
        HirKind::Concat(parts) => parts.iter().try_for_each(|part| add_steps(part, steps))?,
        HirKind::Look(Look::Start) => steps.push(Step::Start),
        HirKind::Look(Look::End) => steps.push(Step::End),
        _ => return None,
    }
    Some(())
}

/// Which characters of ASCII a pattern of one character matches.
fn ascii_of(pattern: &Hir) -> Option<Box<[bool; 256]>> {
    let mut has_byte = Box::new([false; 256]);
    match pattern.kind() {
        HirKind::Literal(literal) if literal.0.len() == 1 => has_byte[usize::from(literal.0[0])] = true,
        HirKind::Class(Class::Unicode(class)) => {
            for range in class.iter().filter(|range| range.start().is_ascii()) {
                has_byte[range.start() as usize..=range.end().min('\u{7f}') as usize].fill(true);
            }
        }
        _ => return None,
    }
    Some(has_byte)
}
