//! How much of a document the paths need to see at once.
//!
//! The loop's leading steps are its *spine*. Level 0 is the document, and level n the element that step n
//! matches. A piece always has the start tags of the elements around it, so an ancestor's name and
//! attributes cost nothing. To look at an element's content, that element must be whole in one piece.

use crate::{
    document::{Axis, Kind},
    xpath::{Path, Start, Step, XPath},
};

/// Where a file may be cut.
pub struct Needs {
    /// The elements that must not be cut, unless that is the whole document.
    pub records: Option<Elements>,
    /// Whether each of those is one row, and not an element around many.
    pub are_rows: bool,
    pub headers: Vec<Header>,
}

/// Some elements, as far as their tags tell.
#[derive(Clone)]
pub struct Elements {
    depth: Option<usize>,
    local_name: Option<String>,
}

/// A column such as `../header/date`. Only its first hit counts, so once that has gone by, later pieces
/// need no more of the owner than a copy of the children that it may be in.
pub struct Header {
    pub depth: usize,
    pub owner: Elements,
    pub children: Elements,
    /// The rest of the column's path, from the owner.
    pub path: XPath,
}

impl Elements {
    #[inline]
    pub fn include(&self, depth: usize, name: &[u8]) -> bool {
        let local = || name.splitn(2, |byte| *byte == b':').last();
        self.depth.is_none_or(|own| own == depth)
            && self.local_name.as_ref().is_none_or(|own| local() == Some(own.as_bytes()))
    }
}

impl Needs {
    pub fn of<'a>(each: &XPath, columns: impl IntoIterator<Item = &'a XPath>) -> Self {
        let XPath::Path(Path { start: Start::Here | Start::Root, steps }) = each else {
            return Self { records: None, are_rows: false, headers: Vec::new() };
        };
        let goes_down = |step: &&Step| {
            matches!(step.axis, Axis::Child | Axis::Descendant) && step.test.kind == Some(Kind::Element)
        };
        let (spine, further) = steps.split_at(steps.iter().take_while(goes_down).count());
        let mut walk = Walk { spine, whole: spine.len() };
        for (step, level) in spine.iter().zip(1..) {
            if step.predicates.iter().any(XPath::is_positional) {
                walk.need(level - 1);
            }
            walk.predicates(&step.predicates, Spot::Level(level));
        }
        let row = walk.steps(further, Spot::Level(spine.len()));
        // A row that is an attribute must not be met again in the next piece's start tags.
        walk.need(row.level());

        let mut headers = Vec::new();
        for column in columns {
            match walk.header(column).filter(|_| further.is_empty()) {
                Some(header) => headers.push(header),
                None => walk.value(column, row),
            }
        }
        headers.retain(|header| header.depth < walk.whole);
        Self {
            records: (walk.whole > 0).then(|| walk.elements(walk.whole)),
            are_rows: walk.whole > 0 && walk.whole == spine.len(),
            headers,
        }
    }
}

/// Where the nodes of a path may be.
#[derive(Clone, Copy)]
enum Spot {
    Document,
    /// On the spine at this level or below it, or as deep inside an element that is whole. Level 0 is anywhere.
    Level(usize),
    /// In the start tag of such an element.
    Attribute(usize),
}

impl Spot {
    fn parent(self) -> Self {
        match self {
            Self::Attribute(level) => Self::Level(level),
            // After a `//`, the parent is anywhere from the level above on down, which is what a level means.
            _ => Self::Level(self.level().saturating_sub(1)),
        }
    }

    fn level(self) -> usize {
        match self {
            Self::Document => 0,
            Self::Level(level) | Self::Attribute(level) => level,
        }
    }
}

struct Walk<'a> {
    spine: &'a [Step],
    /// The highest level that must be whole.
    whole: usize,
}

impl Walk<'_> {
    fn need(&mut self, level: usize) {
        self.whole = self.whole.min(level);
    }

    /// Whether the levels down to this one are depths, as they are with no `//`.
    fn is_fixed(&self, level: usize) -> bool {
        self.spine.iter().take(level).all(|step| step.axis == Axis::Child)
    }

    fn elements(&self, level: usize) -> Elements {
        Elements {
            depth: self.is_fixed(level).then_some(level),
            local_name: self.spine[level - 1].test.local_name.clone(),
        }
    }

    /// Notes what it takes to know the value of `xpath`.
    fn value(&mut self, xpath: &XPath, at: Spot) {
        match self.nodes(xpath, at) {
            None | Some(Spot::Attribute(_)) => {}
            Some(spot) => self.need(spot.level()),
        }
    }

    /// Notes what it takes to evaluate `xpath`, and says where its nodes are if it is a path.
    fn nodes(&mut self, xpath: &XPath, at: Spot) -> Option<Spot> {
        match xpath {
            XPath::Path(Path { start, steps }) => {
                let start = match start {
                    Start::Here => at,
                    Start::Root => Spot::Document,
                    Start::Among(among, predicates) => {
                        let spot = self.nodes(among, at).unwrap_or(Spot::Level(0));
                        self.predicates(predicates, spot);
                        spot
                    }
                };
                return Some(self.steps(steps, start));
            }
            XPath::Call(function, arguments) if function.reads_no_content() => {
                self.nodes(&arguments[0], at);
            }
            _ => xpath.operands().iter().for_each(|operand| self.value(operand, at)),
        }
        None
    }

    fn predicates(&mut self, predicates: &[XPath], at: Spot) {
        for predicate in predicates {
            // A path as a predicate asks only whether there is such a node.
            self.nodes(predicate, at);
        }
    }

    fn steps(&mut self, steps: &[Step], from: Spot) -> Spot {
        steps.iter().fold(from, |from, step| {
            let to = self.step(step, from);
            self.predicates(&step.predicates, to);
            to
        })
    }

    fn step(&mut self, step: &Step, from: Spot) -> Spot {
        match (step.axis, from) {
            (Axis::Itself, _) => from,
            (Axis::Attribute, _) => Spot::Attribute(from.level()),
            // Every piece has the root element.
            (Axis::Child, Spot::Document) if step.test.kind == Some(Kind::Element) => {
                Spot::Level(usize::from(self.is_fixed(1)))
            }
            (Axis::Child | Axis::Descendant | Axis::DescendantOrSelf, _) => {
                self.need(from.level());
                Spot::Level(from.level() + usize::from(step.axis != Axis::DescendantOrSelf))
            }
            (Axis::Parent, _) => from.parent(),
            (Axis::FollowingSibling | Axis::PrecedingSibling, _) => {
                let parent = from.parent().level();
                self.need(parent);
                Spot::Level(parent + 1)
            }
            (Axis::Ancestor | Axis::AncestorOrSelf, _) => {
                let may_match = |own: &Step| match (&own.test.local_name, &step.test.local_name) {
                    (Some(own), Some(wanted)) => own == wanted,
                    _ => true,
                };
                let highest = self.spine.iter().position(may_match).map_or(0, |above| above + 1);
                let is_known = step.test.kind.is_some() && self.is_fixed(highest);
                Spot::Level(if is_known { highest.min(self.whole + 1) } else { 0 })
            }
            (Axis::Following | Axis::Preceding, _) => {
                self.need(0);
                Spot::Level(0)
            }
        }
    }

    /// The column as a [`Header`], if it is one.
    fn header(&self, column: &XPath) -> Option<Header> {
        let XPath::Path(path) = column else { return None };
        let (depth, steps) = match (&path.start, &path.steps[..]) {
            (Start::Here, steps) => (self.spine.len().checked_sub(path.parents())?, &steps[path.parents()..]),
            (Start::Root, [root, steps @ ..])
                if root.axis == Axis::Child
                    && root.test.kind == Some(Kind::Element)
                    && root.predicates.is_empty() =>
            {
                (1, steps)
            }
            _ => return None,
        };
        let [first, further @ ..] = steps else { return None };
        let (name, on_spine) =
            (first.test.local_name.as_ref()?, self.spine.get(depth)?.test.local_name.as_ref()?);

        // What is found must lie within the copied child, and depend on no later one.
        let mut within = Walk { spine: self.spine, whole: depth + 1 };
        within.predicates(&first.predicates, Spot::Level(depth + 1));
        within.steps(further, Spot::Level(depth + 1));
        let goes_down = |step: &Step| matches!(step.axis, Axis::Child | Axis::Descendant | Axis::Attribute);
        let is_settled = |test: &XPath| matches!(test, XPath::Number(_)) || !test.is_positional();
        let is_header = depth > 0
            && self.is_fixed(self.spine.len())
            && (first.axis, first.test.kind) == (Axis::Child, Some(Kind::Element))
            && name != on_spine
            && first.predicates.iter().all(is_settled)
            && further.iter().all(goes_down)
            && within.whole > depth;
        is_header.then(|| Header {
            depth,
            owner: self.elements(depth),
            children: Elements { depth: Some(depth + 1), local_name: Some(name.clone()) },
            path: XPath::Path(Path { start: Start::Here, steps: steps.to_vec() }),
        })
    }
}
