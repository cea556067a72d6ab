//! XPath 1.0's functions, and three from 2.0 that Talend's jobs can use too.

use std::{borrow::Cow, ops::RangeInclusive};

use rowmill_sdk::{Result, bail, error};

use super::{Outcome, Path, Start, XPath, evaluate::Focus, outcome::to_number, syntax::nodes};
use crate::document::{Document, Id};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Function {
    Last,
    Position,
    Count,
    Sum,
    Name,
    LocalName,
    NamespaceUri,
    String,
    Concat,
    StartsWith,
    EndsWith,
    Contains,
    SubstringBefore,
    SubstringAfter,
    Substring,
    StringLength,
    NormalizeSpace,
    Translate,
    UpperCase,
    LowerCase,
    Boolean,
    Not,
    True,
    False,
    Lang,
    Number,
    Floor,
    Ceiling,
    Round,
}

use Function::*;

/// Each function's name, and how many arguments it takes. Where one may be left out, it is `.`.
const FUNCTIONS: [(&str, Function, RangeInclusive<usize>); 29] = [
    ("last", Last, 0..=0),
    ("position", Position, 0..=0),
    ("count", Count, 1..=1),
    ("sum", Sum, 1..=1),
    ("name", Name, 0..=1),
    ("local-name", LocalName, 0..=1),
    ("namespace-uri", NamespaceUri, 0..=1),
    ("string", String, 0..=1),
    ("concat", Concat, 2..=usize::MAX),
    ("starts-with", StartsWith, 2..=2),
    ("ends-with", EndsWith, 2..=2),
    ("contains", Contains, 2..=2),
    ("substring-before", SubstringBefore, 2..=2),
    ("substring-after", SubstringAfter, 2..=2),
    ("substring", Substring, 2..=3),
    ("string-length", StringLength, 0..=1),
    ("normalize-space", NormalizeSpace, 0..=1),
    ("translate", Translate, 3..=3),
    ("upper-case", UpperCase, 1..=1),
    ("lower-case", LowerCase, 1..=1),
    ("boolean", Boolean, 1..=1),
    ("not", Not, 1..=1),
    ("true", True, 0..=0),
    ("false", False, 0..=0),
    ("lang", Lang, 1..=1),
    ("number", Number, 0..=1),
    ("floor", Floor, 1..=1),
    ("ceiling", Ceiling, 1..=1),
    ("round", Round, 1..=1),
];

impl Function {
    /// A call, once its name and its arguments have been checked.
    pub(super) fn call(name: &str, mut arguments: Vec<XPath>) -> Result<XPath> {
        let Some((_, function, counts)) = FUNCTIONS.into_iter().find(|(known, ..)| *known == name) else {
            return Err(
                error!("there is no function `{name}`").suggest(name, FUNCTIONS.map(|(name, ..)| name))
            );
        };
        if !counts.contains(&arguments.len()) {
            bail!("`{name}` can't take {} arguments", arguments.len());
        }
        if arguments.is_empty() && counts.contains(&1) {
            arguments.push(XPath::Path(Path { start: Start::Here, steps: Vec::new() }));
        }
        if function == Sum || function.reads_no_content() {
            arguments = arguments.into_iter().map(nodes).collect::<Result<_>>()?;
        }
        Ok(XPath::Call(function, arguments))
    }

    /// Whether it takes nodes, and looks at nothing inside them.
    pub fn reads_no_content(self) -> bool {
        matches!(self, Count | Name | LocalName | NamespaceUri)
    }

    pub(super) fn gives_number(self) -> bool {
        matches!(self, Last | Position | Count | Sum | StringLength | Number | Floor | Ceiling | Round)
    }

    pub(super) fn apply<'a>(
        self,
        arguments: &[Outcome<'a>],
        focus: Focus,
        document: &'a Document,
    ) -> Outcome<'a> {
        let text = |position: usize| arguments[position].text(document);
        let number = |position: usize| arguments[position].number(document);
        let of_first = |part: &dyn Fn(Id) -> &'a str| {
            Outcome::Text(arguments[0].nodes().first().map_or("", |&first| part(first)).into())
        };
        let owned = |text: std::string::String| Outcome::Text(Cow::Owned(text));
        match self {
            Last => Outcome::Number(focus.size as f64),
            Position => Outcome::Number(focus.position as f64),
            Count => Outcome::Number(arguments[0].nodes().len() as f64),
            Sum => Outcome::Number(
                arguments[0].nodes().iter().map(|&node| to_number(&document.string_value(node))).sum(),
            ),
            Name => of_first(&|node| document.name(node)),
            LocalName => of_first(&|node| document.local_name(node)),
            NamespaceUri => of_first(&|node| document.namespace(node).unwrap_or_default()),
            String => Outcome::Text(text(0)),
            Concat => owned((0..arguments.len()).map(text).collect()),
            StartsWith => Outcome::Boolean(text(0).starts_with(&*text(1))),
            EndsWith => Outcome::Boolean(text(0).ends_with(&*text(1))),
            Contains => Outcome::Boolean(text(0).contains(&*text(1))),
            SubstringBefore => owned(text(0).split_once(&*text(1)).unwrap_or_default().0.into()),
            SubstringAfter => owned(text(0).split_once(&*text(1)).unwrap_or_default().1.into()),
            Substring => {
                let first = round(number(1));
                let wanted =
                    first..if arguments.len() > 2 { first + round(number(2)) } else { f64::INFINITY };
                let letters = text(0);
                let letters =
                    letters.chars().zip(1u32..).filter(|(_, place)| wanted.contains(&f64::from(*place)));
                owned(letters.map(|(letter, _)| letter).collect())
            }
            StringLength => Outcome::Number(text(0).chars().count() as f64),
            NormalizeSpace => owned(text(0).split_ascii_whitespace().collect::<Vec<_>>().join(" ")),
            Translate => {
                let (from, to) = (text(1), text(2));
                let replace = |letter| match from.chars().position(|other| other == letter) {
                    Some(position) => to.chars().nth(position),
                    None => Some(letter),
                };
                owned(text(0).chars().filter_map(replace).collect())
            }
            UpperCase => owned(text(0).to_uppercase()),
            LowerCase => owned(text(0).to_lowercase()),
            Boolean => Outcome::Boolean(arguments[0].boolean()),
            Not => Outcome::Boolean(!arguments[0].boolean()),
            True | False => Outcome::Boolean(self == True),
            Lang => {
                let mut attributes = document.lineage(focus.node).flat_map(|node| document.in_tag(node));
                let language =
                    attributes.find(|&id| document.name(id) == "xml:lang").map(|id| document.own_text(id));
                let dashed = |language: &str| language.to_lowercase() + "-";
                Outcome::Boolean(
                    language.is_some_and(|language| dashed(language).starts_with(&dashed(&text(0)))),
                )
            }
            Number => Outcome::Number(number(0)),
            Floor => Outcome::Number(number(0).floor()),
            Ceiling => Outcome::Number(number(0).ceil()),
            Round => Outcome::Number(round(number(0))),
        }
    }
}

/// Halves go up, even below zero.
fn round(number: f64) -> f64 {
    (number + 0.5).floor()
}
