//! Reads an XPath's text.

use rowmill_sdk::{Error, Result, error, indexmap::IndexMap};

use super::{Function, Operator, Path, Space, Start, Step, Test, XPath};
use crate::document::{Axis, Kind};

/// How deep brackets and operators may nest.
const MAX_NESTING: usize = 100;

/// The operators, loosest first. Of two that start alike, the longer stands first.
const LEVELS: [&[(&str, Operator)]; 6] = {
    use Operator::*;
    [
        &[("or", Or)],
        &[("and", And)],
        &[("=", Equal), ("!=", Unequal)],
        &[("<=", LessOrEqual), ("<", Less), (">=", GreaterOrEqual), (">", Greater)],
        &[("+", Add), ("-", Subtract)],
        &[("*", Multiply), ("div", Divide), ("mod", Remainder)],
    ]
};

const AXES: [(&str, Axis); 12] = [
    ("self", Axis::Itself),
    ("child", Axis::Child),
    ("attribute", Axis::Attribute),
    ("descendant", Axis::Descendant),
    ("descendant-or-self", Axis::DescendantOrSelf),
    ("parent", Axis::Parent),
    ("ancestor", Axis::Ancestor),
    ("ancestor-or-self", Axis::AncestorOrSelf),
    ("following-sibling", Axis::FollowingSibling),
    ("preceding-sibling", Axis::PrecedingSibling),
    ("following", Axis::Following),
    ("preceding", Axis::Preceding),
];

const NODE_TESTS: [(&str, Option<Kind>); 4] = [
    ("node", None),
    ("text", Some(Kind::Text)),
    ("comment", Some(Kind::Comment)),
    ("processing-instruction", Some(Kind::Instruction)),
];

/// What the prefixes in a path mean.
#[derive(Default)]
pub struct Prefixes {
    /// Those that the job binds. The others mean what the document says.
    pub bound: IndexMap<String, String>,
    /// Whether only local names count.
    pub ignored: bool,
}

impl XPath {
    pub fn parse(text: &str, prefixes: &Prefixes) -> Result<Self> {
        let mut parser = Parser { rest: text.trim_start(), prefixes, nesting: 0 };
        let whole = parser.binary(0).and_then(|xpath| match parser.rest {
            "" => Ok(xpath),
            _ => Err(parser.expected("an operator or the end")),
        });
        whole.map_err(|error| error.context(format!("`{text}` is not an XPath")))
    }
}

struct Parser<'a> {
    /// What is still to be read, with no space at its start.
    rest: &'a str,
    prefixes: &'a Prefixes,
    nesting: usize,
}

impl<'a> Parser<'a> {
    fn binary(&mut self, level: usize) -> Result<XPath> {
        let Some(operators) = LEVELS.get(level) else { return self.unary() };
        let (outer, mut left) = (self.nesting, self.binary(level + 1)?);
        while let Some(&(_, operator)) = operators.iter().find(|(sign, _)| self.eat(sign)) {
            self.nest()?;
            left = XPath::Binary(operator, Box::new([left, self.binary(level + 1)?]));
        }
        self.nesting = outer;
        Ok(left)
    }

    fn unary(&mut self) -> Result<XPath> {
        if self.eat("-") {
            self.nest()?;
            return Ok(XPath::Binary(Operator::Multiply, Box::new([XPath::Number(-1.0), self.unary()?])));
        }
        let mut left = self.path()?;
        while self.eat("|") {
            self.nest()?;
            left = XPath::Binary(Operator::Union, Box::new([nodes(left)?, nodes(self.path()?)?]));
        }
        Ok(left)
    }

    fn path(&mut self) -> Result<XPath> {
        let mut steps = Vec::new();
        let start = if let Some(primary) = self.primary()? {
            let predicates = self.predicates()?;
            if predicates.is_empty() && !self.rest.starts_with('/') {
                return Ok(primary);
            }
            Start::Among(Box::new(nodes(primary)?), predicates)
        } else if let Some(after) = self.rest.strip_prefix('/') {
            if !after.trim_start().starts_with(|next| starts_name(next) || "/.@*".contains(next)) {
                self.advance(1);
            }
            Start::Root
        } else {
            steps.push(self.step()?);
            Start::Here
        };
        loop {
            let anywhere = self.eat("//");
            if !anywhere && !self.eat("/") {
                break;
            }
            let mut step = self.step()?;
            if anywhere && step.axis == Axis::Child && !step.predicates.iter().any(XPath::is_positional) {
                step.axis = Axis::Descendant;
            } else if anywhere {
                steps.push(Step::any(Axis::DescendantOrSelf));
            }
            steps.push(step);
        }
        steps.retain(|step| !step.is_any(Axis::Itself));
        Ok(XPath::Path(Path { start, steps }))
    }

    /// A literal, a call or a bracket, if one comes next.
    fn primary(&mut self) -> Result<Option<XPath>> {
        let name = self.peek_name();
        let is_call = !name.is_empty() && self.rest[name.len()..].trim_start().starts_with('(');
        Ok(Some(if let Some(text) = self.quoted()? {
            XPath::Text(text.into())
        } else if self
            .rest
            .strip_prefix('.')
            .unwrap_or(self.rest)
            .starts_with(|next: char| next.is_ascii_digit())
        {
            let length = self.rest.find(|next: char| !next.is_ascii_digit() && next != '.');
            XPath::Number(self.advance(length.unwrap_or(self.rest.len())).parse()?)
        } else if self.eat("(") {
            self.inner(")")?
        } else if is_call && NODE_TESTS.iter().all(|(test, _)| *test != name) {
            self.advance(name.len());
            self.eat("(");
            let mut arguments = Vec::new();
            while !self.eat(")") {
                if !arguments.is_empty() && !self.eat(",") {
                    return Err(self.expected("`,` or `)`"));
                }
                arguments.push(self.inner("")?);
            }
            Function::call(name, arguments)?
        } else {
            return Ok(None);
        }))
    }

    fn step(&mut self) -> Result<Step> {
        if let Some((_, axis)) =
            [("..", Axis::Parent), (".", Axis::Itself)].into_iter().find(|(dots, _)| self.eat(dots))
        {
            return Ok(Step { predicates: self.predicates()?, ..Step::any(axis) });
        }
        let name = self.peek_name();
        let axis = if self.rest[name.len()..].trim_start().starts_with("::") {
            self.advance(name.len());
            self.eat("::");
            let known = AXES.iter().find(|(known, _)| *known == name).map(|(_, axis)| *axis);
            known.ok_or_else(|| {
                error!("there is no axis `{name}`").suggest(name, AXES.map(|(name, _)| name))
            })?
        } else if self.eat("@") {
            Axis::Attribute
        } else {
            Axis::Child
        };
        Ok(Step { axis, test: self.test(axis)?, predicates: self.predicates()? })
    }

    fn test(&mut self, axis: Axis) -> Result<Test> {
        let first = self.name_or_star()?;
        if let Some(&(_, kind)) = NODE_TESTS.iter().find(|(test, _)| Some(*test) == first)
            && self.eat("(")
        {
            let local_name = self.quoted()?.map(String::from);
            return self.close(")", Test { kind, local_name, space: Space::Any });
        }
        let (prefix, local_name) =
            if self.eat(":") { (first, self.name_or_star()?) } else { (first.and(Some("")), first) };
        let space = match prefix.filter(|_| !self.prefixes.ignored) {
            None => Space::Any,
            Some(prefix) => {
                self.prefixes.bound.get(prefix).cloned().map_or(Space::Prefix(prefix.into()), Space::Uri)
            }
        };
        let kind = if axis == Axis::Attribute { Kind::Attribute } else { Kind::Element };
        Ok(Test { kind: Some(kind), local_name: local_name.map(String::from), space })
    }

    fn predicates(&mut self) -> Result<Vec<XPath>> {
        std::iter::from_fn(|| self.eat("[").then(|| self.inner("]"))).collect()
    }

    /// An expression within brackets, and the `end` that follows it.
    fn inner(&mut self, end: &str) -> Result<XPath> {
        let outer = self.nesting;
        self.nest()?;
        let xpath = self.binary(0)?;
        self.nesting = outer;
        self.close(end, xpath)
    }

    fn close<T>(&mut self, end: &str, inside: T) -> Result<T> {
        if self.eat(end) { Ok(inside) } else { Err(self.expected(&format!("`{end}`"))) }
    }

    fn nest(&mut self) -> Result<()> {
        self.nesting += 1;
        if self.nesting > MAX_NESTING { Err(error!("it nests more than {MAX_NESTING} deep")) } else { Ok(()) }
    }

    fn quoted(&mut self) -> Result<Option<&'a str>> {
        let Some(quote) = self.rest.chars().next().filter(|first| ['"', '\''].contains(first)) else {
            return Ok(None);
        };
        let length = self.rest[1..].find(quote).ok_or_else(|| error!("a quote is not closed"))?;
        Ok(Some(&self.advance(length + 2)[1..=length]))
    }

    fn name_or_star(&mut self) -> Result<Option<&'a str>> {
        match self.peek_name() {
            "" if self.eat("*") => Ok(None),
            "" => Err(self.expected("a name")),
            name => Ok(Some(self.advance(name.len()))),
        }
    }

    fn peek_name(&self) -> &'a str {
        let goes_on = |next: char| starts_name(next) || next.is_ascii_digit() || "-.".contains(next);
        let length = self.rest.find(|next| !goes_on(next)).unwrap_or(self.rest.len());
        if self.rest.starts_with(starts_name) { &self.rest[..length] } else { "" }
    }

    /// Takes `token` if it comes next. A word must come whole.
    fn eat(&mut self, token: &str) -> bool {
        let found = if token.starts_with(starts_name) {
            self.peek_name() == token
        } else {
            self.rest.starts_with(token)
        };
        if found {
            self.advance(token.len());
        }
        found
    }

    fn advance(&mut self, length: usize) -> &'a str {
        let (taken, rest) = self.rest.split_at(length);
        self.rest = rest.trim_start();
        taken
    }

    fn expected(&self, what: &str) -> Error {
        match self.rest {
            "" => error!("it ends where {what} should be"),
            rest => error!("{what} should come at `{rest}`"),
        }
    }
}

fn starts_name(letter: char) -> bool {
    letter.is_ascii_alphabetic() || letter == '_' || (!letter.is_ascii() && !letter.is_whitespace())
}

/// The same expression, where only one that gives nodes will do.
pub(super) fn nodes(xpath: XPath) -> Result<XPath> {
    if xpath.gives_nodes() { Ok(xpath) } else { Err(error!("a value stands where a path should be")) }
}
