//! What an XPath gives, and how one kind of result becomes or compares with another.

use std::{borrow::Cow, collections::HashSet, rc::Rc};

use super::Operator;
use crate::document::{Document, Id};

#[derive(Clone)]
pub enum Outcome<'a> {
    /// In document order.
    Nodes(Rc<Vec<Id>>),
    Text(Cow<'a, str>),
    Number(f64),
    Boolean(bool),
}

impl<'a> Outcome<'a> {
    /// Its nodes. Parsing has made sure that this is asked only of a path.
    pub fn nodes(&self) -> &[Id] {
        if let Self::Nodes(nodes) = self { nodes } else { &[] }
    }

    pub fn text(&self, document: &'a Document) -> Cow<'a, str> {
        match *self {
            Self::Nodes(ref nodes) => {
                nodes.first().map(|&first| document.string_value(first)).unwrap_or_default()
            }
            Self::Text(ref text) => text.clone(),
            Self::Number(f64::INFINITY) => "Infinity".into(),
            Self::Number(f64::NEG_INFINITY) => "-Infinity".into(),
            // Adding zero takes the sign off a negative zero.
            Self::Number(number) => (number + 0.0).to_string().into(),
            Self::Boolean(holds) => holds.to_string().into(),
        }
    }

    pub fn number(&self, document: &'a Document) -> f64 {
        match *self {
            Self::Number(number) => number,
            Self::Boolean(holds) => holds.into(),
            _ => to_number(&self.text(document)),
        }
    }

    pub fn boolean(&self) -> bool {
        match self {
            Self::Nodes(nodes) => !nodes.is_empty(),
            Self::Text(text) => !text.is_empty(),
            Self::Number(number) => *number != 0.0 && !number.is_nan(),
            Self::Boolean(holds) => *holds,
        }
    }

    /// A comparison with nodes holds if it does for any one of them.
    pub fn compare(&self, operator: Operator, other: &Self, document: &'a Document) -> bool {
        let text_of = |&node: &Id| Self::Text(document.string_value(node));
        let is_equality = matches!(operator, Operator::Equal | Operator::Unequal);
        let (left, right) = match (self, other) {
            (Self::Boolean(_), Self::Nodes(_)) | (Self::Nodes(_), Self::Boolean(_)) => {
                (self.boolean().into(), other.boolean().into())
            }
            (Self::Nodes(left), Self::Nodes(right))
                if operator == Operator::Equal && left.len().min(right.len()) > 1 =>
            {
                let texts: HashSet<_> = left.iter().map(|&node| document.string_value(node)).collect();
                return right.iter().any(|&node| texts.contains(&document.string_value(node)));
            }
            (Self::Nodes(nodes), _) => {
                return nodes.iter().any(|node| text_of(node).compare(operator, other, document));
            }
            (_, Self::Nodes(nodes)) => {
                return nodes.iter().any(|node| self.compare(operator, &text_of(node), document));
            }
            (Self::Boolean(_), _) | (_, Self::Boolean(_)) if is_equality => {
                (self.boolean().into(), other.boolean().into())
            }
            (Self::Text(left), Self::Text(right)) if is_equality => {
                return (left == right) == (operator == Operator::Equal);
            }
            _ => (self.number(document), other.number(document)),
        };
        match operator {
            Operator::Equal => left == right,
            Operator::Less => left < right,
            Operator::LessOrEqual => left <= right,
            Operator::Greater => left > right,
            Operator::GreaterOrEqual => left >= right,
            _ => left != right,
        }
    }
}

pub fn to_number(text: &str) -> f64 {
    let text = text.trim_ascii();
    let is_plain = text.bytes().all(|byte| byte.is_ascii_digit() || b"-.".contains(&byte));
    text.parse().ok().filter(|_| is_plain).unwrap_or(f64::NAN)
}
