//! The folds that keep one value of each group: the least, the greatest, the first or the last.

use std::{cmp::Ordering, ops::Range};

use rowmill_sdk::prelude::*;

use super::{
    folds::{States, with_values},
    words::{Lane, Words},
};
use crate::store::{
    cells::{self, with_word},
    memory,
};

#[derive(Clone, Copy, PartialEq)]
pub enum Rule {
    Least,
    Greatest,
    First,
    Last,
}

impl Rule {
    /// Whether a value takes the place of the one that is kept, given how it compares to that.
    fn prefers(self, order: impl FnOnce() -> Ordering) -> bool {
        match self {
            Self::Least => order().is_lt(),
            Self::Greatest => order().is_gt(),
            Self::First => false,
            Self::Last => true,
        }
    }
}

pub fn start(rule: Rule, skips_null: bool, kind: Type, words: &mut Words) -> Box<dyn States> {
    let is_whole =
        cells::width(kind).is_some_and(|width| width <= 8) && !matches!(kind, Type::Float | Type::Double);
    match rule {
        Rule::Least | Rule::Greatest if is_whole => {
            let flip = if rule == Rule::Least { !0 } else { 0 };
            Box::new(Extremes { kind, flip, lane: words.lane([i64::MIN]), has_value: Vec::new() })
        }
        _ => Box::new(Picks { rule, skips_null, kind, values: Vec::new(), text_bytes: 0 }),
    }
}

/// The least or the greatest of values that are stored as integers.
struct Extremes {
    kind: Type,
    /// Flipping all bits turns the order round, so the values are kept such that the greatest wins.
    flip: i64,
    lane: Lane<1>,
    /// The groups that have had `i64::MIN`, which otherwise stands for no value.
    has_value: Vec<bool>,
}

impl States for Extremes {
    fn merge(&mut self, words: &mut Words, groups: &[u32], states: &[Column]) -> Result<()> {
        let (numbers, count) = (cells::longs(&states[0]), words.groups());
        words.change(self.lane, groups, states[0].validity(), |[kept], row| {
            let number = numbers[row] ^ self.flip;
            *kept = number.max(*kept);
            if number == i64::MIN {
                self.has_value.resize(count, false);
                self.has_value[groups[row] as usize] = true;
            }
        });
        Ok(())
    }

    fn columns(&self, words: &Words, groups: Range<usize>) -> Result<Vec<Column>> {
        let values = words.read(self.lane, 0, groups.clone());
        let is_valid =
            |(&value, group): (&i64, usize)| value != i64::MIN || self.has_value.get(group) == Some(&true);
        let valid = values.contains(&i64::MIN).then(|| values.iter().zip(groups).map(is_valid).collect());
        let column = with_word!(cells::width(self.kind).unwrap_or_default(), Word => {
            cells::from_words(self.kind, values.iter().map(|value| (value ^ self.flip) as Word).collect(), valid)
        });
        Ok(vec![column?])
    }
}

struct Picks {
    rule: Rule,
    skips_null: bool,
    kind: Type,
    values: Vec<Option<Value>>,
    text_bytes: usize,
}

impl States for Picks {
    fn merge(&mut self, words: &mut Words, groups: &[u32], states: &[Column]) -> Result<()> {
        let column = &states[0];
        let texts = (self.kind == Type::String).then(|| column.texts());
        let valid = column.validity().filter(|_| self.skips_null);
        self.values.resize(words.groups(), None);
        for (row, group) in with_values(groups, valid) {
            let kept = &mut self.values[group];
            let order = |kept: &Value| match (texts, kept) {
                (Some(texts), Value::String(kept)) => texts.value(row).cmp(kept),
                _ => compare(&column.value(row), kept),
            };
            if kept.as_ref().is_none_or(|kept| self.rule.prefers(|| order(kept))) {
                self.text_bytes -= kept.as_ref().map_or(0, text_bytes);
                self.text_bytes += text_bytes(kept.insert(column.value(row)));
            }
        }
        Ok(())
    }

    fn columns(&self, _words: &Words, groups: Range<usize>) -> Result<Vec<Column>> {
        Ok(vec![Column::from_values(self.kind, self.values[groups].iter().cloned())?])
    }

    fn bytes(&self) -> usize {
        size_of_val(&self.values[..]) + self.text_bytes
    }
}

fn text_bytes(value: &Value) -> usize {
    match value {
        Value::String(text) => memory::allocated(text.len()),
        Value::Bytes(bytes) => memory::allocated(bytes.len()),
        _ => 0,
    }
}

/// The order of two values of a type that [`Extremes`] doesn't take.
fn compare(left: &Value, right: &Value) -> Ordering {
    let floats =
        |left: f64, right: f64| left.partial_cmp(&right).unwrap_or(left.is_nan().cmp(&right.is_nan()));
    match (left, right) {
        (&Value::Float(left), &Value::Float(right)) => floats(left.into(), right.into()),
        (&Value::Double(left), &Value::Double(right)) => floats(left, right),
        (Value::Decimal(left), Value::Decimal(right)) => left.cmp(right),
        (Value::Char(left), Value::Char(right)) => left.cmp(right),
        (Value::Bytes(left), Value::Bytes(right)) => left.cmp(right),
        _ => Ordering::Equal,
    }
}
