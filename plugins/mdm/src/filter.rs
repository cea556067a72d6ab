//! Conditions, and the trees that they are combined into.

use rowmill_sdk::{Result, settings};
use serde::{Deserialize, Serialize};

/// How a field is compared with a value.
#[settings]
pub enum Function {
    /// The field holds the value. On master, any of the value's words may start a word of the field.
    Contains,
    /// The field holds the value as a phrase.
    ContainsSentence,
    /// The field starts with the value.
    StartsWith,
    /// The field equals the value, in letter case too.
    Equal,
    /// The field has a value, and another one.
    NotEqual,
    /// The field is above the value.
    Greater,
    /// The field is the value or above it.
    GreaterOrEqual,
    /// The field is below the value.
    Lower,
    /// The field is the value or below it.
    LowerOrEqual,
    /// A full-text search of the field, or with an empty `xpath` of every field.
    WholeContentContains,
    /// The field is absent or empty.
    EmptyOrNull,
    /// Reserved for the joins of a view.
    JoinsWith,
}

impl Function {
    pub fn searches_text(self) -> bool {
        matches!(
            self,
            Self::Contains | Self::ContainsSentence | Self::StartsWith | Self::WholeContentContains
        )
    }
}

/// How a condition stands to the others.
#[settings]
#[derive(Default)]
pub enum Predicate {
    /// The same as `and`.
    #[default]
    None,
    /// It must hold as well as the next.
    And,
    /// It or the next must hold.
    Or,
    /// It must not hold.
    Not,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Condition {
    pub path: String,
    pub function: Function,
    pub value: String,
    pub predicate: Predicate,
}

#[derive(Clone, Debug)]
pub enum Filter {
    One(Condition),
    All(Vec<Filter>),
    Any(Vec<Filter>),
}

impl Filter {
    /// The filter that every record passes.
    pub const NONE: Self = Self::All(Vec::new());

    /// A component's conditions: alternatives if all but the last say `or`, and otherwise all needed.
    pub fn of_operations(conditions: Vec<Condition>) -> Self {
        let either = conditions
            .split_last()
            .is_some_and(|(_, others)| others.iter().all(|condition| condition.predicate == Predicate::Or));
        let group = if either { Self::Any } else { Self::All };
        group(conditions.into_iter().map(Self::One).collect())
    }

    /// A view's conditions, folded from the left: each predicate links what came before to the next.
    pub fn of_view(conditions: impl IntoIterator<Item = Condition>) -> Self {
        let (mut filter, mut link) = (Self::NONE, Predicate::And);
        for condition in conditions {
            let either = std::mem::replace(&mut link, condition.predicate) == Predicate::Or;
            let next = Self::One(condition);
            match (&mut filter, either) {
                (Self::Any(group), true) | (Self::All(group), false) => group.push(next),
                (_, true) => filter = Self::Any(vec![filter, next]),
                (_, false) => filter = Self::All(vec![filter, next]),
            }
        }
        filter
    }

    pub fn conditions(&self) -> Vec<&Condition> {
        match self {
            Self::One(condition) => vec![condition],
            Self::All(group) | Self::Any(group) => group.iter().flat_map(Self::conditions).collect(),
        }
    }

    /// The same, with `entity` put ahead of each path that lacks it.
    pub fn within(&self, entity: &str) -> Self {
        let each = |group: &[Self]| group.iter().map(|filter| filter.within(entity)).collect();
        match self {
            Self::One(condition) => {
                Self::One(Condition { path: within(entity, &condition.path), ..condition.clone() })
            }
            Self::All(group) => Self::All(each(group)),
            Self::Any(group) => Self::Any(each(group)),
        }
    }
}

/// `path`, starting with `entity`.
pub fn within(entity: &str, path: &str) -> String {
    let path = path.trim_matches('/');
    match path.split('/').next() {
        Some("") => entity.into(),
        Some(first) if first == entity => path.into(),
        _ => format!("{entity}/{path}"),
    }
}

/// Which way rows are sorted.
#[settings]
#[derive(Default)]
pub enum Direction {
    /// Smallest first.
    #[default]
    Asc,
    /// Largest first.
    Desc,
}

/// The field that rows are sorted by.
#[settings]
#[derive(Clone, Debug, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Order {
    /// The field, such as `Product/Price`.
    pub xpath: String,
    /// Which way.
    #[default]
    pub direction: Direction,
}

/// The most conditions that one search may have.
const MAX_CONDITIONS: usize = 500;

pub fn check_count(conditions: usize) -> Result<()> {
    if conditions > MAX_CONDITIONS {
        rowmill_sdk::bail!("there are {conditions} conditions, and the limit is {MAX_CONDITIONS}");
    }
    Ok(())
}
