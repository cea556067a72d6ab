//! Runs an XPath on a document.

use std::{cell::RefCell, collections::HashMap, rc::Rc};

use super::{Operator, Outcome, Path, Space, Start, Step, Test, XPath};
use crate::document::{Axis, Document, Id, Kind, ROOT};

/// The node that an expression is evaluated at, and its place among those that a predicate tests.
#[derive(Clone, Copy)]
pub(super) struct Focus {
    pub node: Id,
    pub position: usize,
    pub size: usize,
}

pub struct Evaluator<'a> {
    document: &'a Document<'a>,
    /// Whether names match in any letter case and any namespace, and with or without `_` and `-`.
    loose: bool,
    /// The last result of each expression that starts at an ancestor, with that ancestor. Without it,
    /// `../header` would go through all of a row's siblings for each of them.
    remembered: RefCell<Vec<(&'a XPath, Id, Outcome<'a>)>>,
    /// What the step after an `ancestor::` has found from each ancestor, which rows of many parents share.
    below_ancestors: RefCell<HashMap<(*const Step, Id), Vec<Id>>>,
}

impl<'a> Evaluator<'a> {
    pub fn new(document: &'a Document<'a>) -> Self {
        Self { document, loose: false, remembered: RefCell::default(), below_ancestors: RefCell::default() }
    }

    /// One that finds what the job's author may have meant.
    pub fn loose(document: &'a Document<'a>) -> Self {
        Self { loose: true, ..Self::new(document) }
    }

    pub fn evaluate(&self, xpath: &'a XPath, node: Id) -> Outcome<'a> {
        self.at(xpath, Focus { node, position: 1, size: 1 })
    }

    /// The first node that an XPath finds.
    #[inline]
    pub fn first(&self, xpath: &'a XPath, node: Id) -> Option<Id> {
        let goes_down =
            |step: &Step| matches!(step.axis, Axis::Child | Axis::Attribute) && step.predicates.is_empty();
        match xpath {
            XPath::Path(Path { start: Start::Here, steps }) if steps.iter().all(goes_down) => {
                self.first_below(steps, node)
            }
            _ => self.evaluate(xpath, node).nodes().first().copied(),
        }
    }

    /// Steps that only go down meet their nodes in document order, so the search stops at the first.
    fn first_below(&self, steps: &[Step], node: Id) -> Option<Id> {
        let [step, further @ ..] = steps else { return Some(node) };
        let mut found = None;
        self.document.search(step.axis, node, |next| {
            if self.passes(&step.test, next) {
                found = self.first_below(further, next);
            }
            found.is_some()
        });
        found
    }

    fn at(&self, xpath: &'a XPath, focus: Focus) -> Outcome<'a> {
        let climb = if matches!(xpath, XPath::Path(_) | XPath::Call(..) | XPath::Binary(Operator::Union, _)) {
            xpath.climb()
        } else {
            0
        };
        if climb == 0 {
            return self.compute(xpath, focus);
        }
        let ancestor = self.document.lineage(focus.node).nth(climb).unwrap_or(Id::MAX);
        let slot = self.remembered.borrow().iter().position(|(known, ..)| std::ptr::eq(*known, xpath));
        if let Some(slot) = slot
            && let (_, known, outcome) = &self.remembered.borrow()[slot]
            && *known == ancestor
        {
            return outcome.clone();
        }
        let outcome = self.compute(xpath, focus);
        let (entry, mut remembered) = ((xpath, ancestor, outcome.clone()), self.remembered.borrow_mut());
        match slot {
            Some(slot) => remembered[slot] = entry,
            None => remembered.push(entry),
        }
        outcome
    }

    fn compute(&self, xpath: &'a XPath, focus: Focus) -> Outcome<'a> {
        match xpath {
            XPath::Path(path) => Outcome::Nodes(Rc::new(self.follow(path, focus))),
            XPath::Text(text) => Outcome::Text(text.into()),
            XPath::Number(number) => Outcome::Number(*number),
            XPath::Binary(operator, operands) => self.operate(*operator, operands, focus),
            XPath::Call(function, arguments) => {
                let arguments: Vec<_> = arguments.iter().map(|argument| self.at(argument, focus)).collect();
                function.apply(&arguments, focus, self.document)
            }
        }
    }

    fn operate(&self, operator: Operator, [left, right]: &'a [XPath; 2], focus: Focus) -> Outcome<'a> {
        let (left, right) = (self.at(left, focus), || self.at(right, focus));
        let arithmetic = |apply: fn(f64, f64) -> f64| {
            Outcome::Number(apply(left.number(self.document), right().number(self.document)))
        };
        match operator {
            Operator::Or => Outcome::Boolean(left.boolean() || right().boolean()),
            Operator::And => Outcome::Boolean(left.boolean() && right().boolean()),
            Operator::Add => arithmetic(|left, right| left + right),
            Operator::Subtract => arithmetic(|left, right| left - right),
            Operator::Multiply => arithmetic(|left, right| left * right),
            Operator::Divide => arithmetic(|left, right| left / right),
            Operator::Remainder => arithmetic(|left, right| left % right),
            Operator::Union => Outcome::Nodes(Rc::new(in_order([left.nodes(), right().nodes()].concat()))),
            comparison => Outcome::Boolean(left.compare(comparison, &right(), self.document)),
        }
    }

    fn follow(&self, path: &'a Path, focus: Focus) -> Vec<Id> {
        let mut nodes = match &path.start {
            Start::Here => vec![focus.node],
            Start::Root => vec![ROOT],
            Start::Among(among, predicates) => {
                let mut nodes = self.at(among, focus).nodes().to_vec();
                self.filter(&mut nodes, 0, predicates);
                nodes
            }
        };
        let mut is_at_ancestors = false;
        for step in &path.steps {
            let mut found = Vec::new();
            let mut tidy_at = 1 << 16;
            for node in nodes {
                if is_at_ancestors {
                    self.take_step_from_ancestor(step, node, &mut found);
                } else {
                    self.take_step(step, node, &mut found);
                }
                // Nodes whose axes overlap find the same ones over and over.
                if found.len() > tidy_at {
                    found = in_order(found);
                    tidy_at = tidy_at.max(2 * found.len());
                }
            }
            nodes = in_order(found);
            is_at_ancestors = matches!(step.axis, Axis::Ancestor | Axis::AncestorOrSelf);
        }
        nodes
    }

    /// As [`Evaluator::take_step`], but it searches a large ancestor only once.
    fn take_step_from_ancestor(&self, step: &'a Step, from: Id, found: &mut Vec<Id>) {
        if !matches!(step.axis, Axis::Child | Axis::Descendant) {
            return self.take_step(step, from, found);
        }
        let key = (std::ptr::from_ref(step), from);
        if let Some(known) = self.below_ancestors.borrow().get(&key) {
            return found.extend(known);
        }
        let start = found.len();
        self.take_step(step, from, found);
        self.below_ancestors.borrow_mut().insert(key, found[start..].to_vec());
    }

    /// Adds the nodes that a step finds from one node.
    fn take_step(&self, step: &'a Step, from: Id, found: &mut Vec<Id>) {
        let start = found.len();
        // `preceding-sibling::a[1]` needn't go through all the siblings.
        let enough = if let [XPath::Number(position), ..] = step.predicates[..] {
            position as usize
        } else {
            usize::MAX
        };
        self.document.search(step.axis, from, |next| {
            if self.passes(&step.test, next) {
                found.push(next);
            }
            found.len() - start >= enough
        });
        self.filter(found, start, &step.predicates);
    }

    /// Of the nodes from `start` on, keeps those for which the predicates hold.
    fn filter(&self, nodes: &mut Vec<Id>, start: usize, predicates: &'a [XPath]) {
        for predicate in predicates {
            let (size, mut kept) = (nodes.len() - start, start);
            for position in 1..=size {
                let node = nodes[start + position - 1];
                let holds = match self.at(predicate, Focus { node, position, size }) {
                    Outcome::Number(wanted) => wanted == position as f64,
                    other => other.boolean(),
                };
                nodes[kept] = node;
                kept += usize::from(holds);
            }
            nodes.truncate(kept);
        }
    }

    #[inline(always)]
    pub fn passes(&self, test: &Test, node: Id) -> bool {
        let document = self.document;
        if test.kind.is_some_and(|kind| kind != document.kind(node)) {
            return false;
        }
        match &test.local_name {
            Some(name) if self.loose => are_alike(document.local_name(node), name),
            Some(name) if !document.has_local_name(node, name) => false,
            _ => self.is_in(&test.space, node),
        }
    }

    fn is_in(&self, space: &Space, node: Id) -> bool {
        let document = self.document;
        match space {
            Space::Any => true,
            Space::Uri(uri) => document.namespace(node).unwrap_or_default() == uri,
            // With AVX-512, glibc takes a hundred times as long to compare two empty texts, whose pointers dangle.
            Space::Prefix(prefix) if prefix.is_empty() && document.prefix(node).is_empty() => true,
            Space::Prefix(prefix) if document.prefix(node) == prefix => true,
            // The default namespace is not that of attributes.
            Space::Prefix(prefix) if prefix.is_empty() && document.kind(node) == Kind::Attribute => false,
            Space::Prefix(prefix) => {
                document.resolve(prefix, node).is_some_and(|uri| document.namespace(node) == Some(uri))
            }
        }
    }
}

fn are_alike(name: &str, other: &str) -> bool {
    fn letters(name: &str) -> impl Iterator<Item = u8> {
        name.bytes().filter(|byte| !matches!(byte, b'_' | b'-')).map(|byte| byte.to_ascii_lowercase())
    }
    letters(name).eq(letters(other))
}

fn in_order(mut nodes: Vec<Id>) -> Vec<Id> {
    nodes.sort_unstable();
    nodes.dedup();
    nodes
}
