//! JSONPath: names, positions, slices, wildcards, descendants and filters.

mod parse;

use std::cmp::Ordering;

use rowmill_sdk::Decimal;

use crate::tape::{Kind, Node};

#[derive(Clone, Default)]
pub struct Path {
    pub steps: Vec<Step>,
}

#[derive(Clone)]
pub enum Step {
    /// `$`
    Root,
    /// `../`
    Holder,
    Name(String),
    /// From the end if it is negative.
    Position(i64),
    /// `[1:3]`: from the first position up to the second. Either counts from the end if it is negative.
    Slice(i64, Option<i64>),
    /// `[0,2]`
    Positions(Vec<i64>),
    /// `[*]`, and the first half of a filter.
    Children,
    /// The `..` ahead of a step.
    Descendants,
    /// Keeps a value if all the tests of any one list hold for it.
    Where(Vec<Vec<Test>>),
}

#[derive(Clone)]
pub struct Test {
    path: Path,
    /// With none, the path need only lead somewhere.
    comparison: Option<Comparison>,
    negated: bool,
}

#[derive(Clone)]
struct Comparison {
    /// How the value may stand to the literal.
    allowed: &'static [Ordering],
    literal: Literal,
}

#[derive(Clone)]
enum Literal {
    Number(Decimal),
    Text(String),
    /// `true`, `false` or `null`.
    Word(&'static str),
}

impl Path {
    /// Whether it can lead to several values.
    pub fn has_many(&self) -> bool {
        self.steps.iter().any(|step| {
            matches!(step, Step::Children | Step::Descendants | Step::Slice(..) | Step::Positions(_))
        })
    }

    /// Whether it needs more than the value that it starts at.
    pub fn looks_outside(&self) -> bool {
        self.steps.iter().any(|step| matches!(step, Step::Root | Step::Holder)) || self.filters_look_outside()
    }

    pub fn filters_look_outside(&self) -> bool {
        let looks_outside = |step: &Step| matches!(step, Step::Where(tests) if tests.iter().flatten().any(|test| test.path.looks_outside()));
        self.steps.iter().any(looks_outside)
    }
}

/// Calls `found` with each value that `steps` lead to from `node`, in order.
pub fn select<'t>(steps: &[Step], node: Node<'t>, found: &mut impl FnMut(Node<'t>)) {
    let Some((step, rest)) = steps.split_first() else { return found(node) };
    let go_on = |next| select(rest, next, found);
    match step {
        Step::Root => [node.root()].into_iter().for_each(go_on),
        Step::Holder => node.holder().into_iter().for_each(go_on),
        Step::Name(name) => node.member(name).into_iter().for_each(go_on),
        Step::Position(position) => item(node, *position).into_iter().for_each(go_on),
        Step::Slice(start, end) => slice(node, *start, *end).for_each(go_on),
        Step::Positions(positions) => {
            positions.iter().filter_map(|&position| item(node, position)).for_each(go_on)
        }
        Step::Children => node.children().for_each(go_on),
        Step::Descendants => node.descendants().for_each(go_on),
        Step::Where(tests) => {
            let holds = tests.iter().any(|all| all.iter().all(|test| test.holds(node)));
            holds.then_some(node).into_iter().for_each(go_on);
        }
    }
}

/// The first value that `steps` lead to.
pub fn first<'t>(steps: &[Step], node: Node<'t>) -> Option<Node<'t>> {
    let mut first = None;
    select(steps, node, &mut |found| first = first.or(Some(found)));
    first
}

fn item(array: Node, position: i64) -> Option<Node> {
    let position = if position < 0 { array.children().count() as i64 + position } else { position };
    array.children().nth(position.try_into().ok()?).filter(|_| array.kind() == Kind::Array)
}

fn slice(array: Node, start: i64, end: Option<i64>) -> impl Iterator<Item = Node> {
    let length = if array.kind() == Kind::Array { array.children().count() as i64 } else { 0 };
    let bounded =
        |position: i64| (if position < 0 { length + position } else { position }).clamp(0, length) as usize;
    array.children().take(bounded(end.unwrap_or(length))).skip(bounded(start))
}

impl Test {
    fn holds(&self, node: Node) -> bool {
        let holds = first(&self.path.steps, node).is_some_and(|value| {
            self.comparison
                .as_ref()
                .is_none_or(|own| own.literal.order(value).is_some_and(|order| own.allowed.contains(&order)))
        });
        holds != self.negated
    }
}

impl Literal {
    /// How `value` stands to this, if they are of one kind.
    fn order(&self, value: Node) -> Option<Ordering> {
        match (self, value.kind()) {
            (Self::Number(number), Kind::Number) => Some(value.text().parse::<Decimal>().ok()?.cmp(number)),
            (Self::Text(text), Kind::Text) => Some(value.text().cmp(text)),
            (Self::Word(word), _) => (value.written() == *word).then_some(Ordering::Equal),
            _ => None,
        }
    }
}
