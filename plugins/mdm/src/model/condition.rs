//! What a condition means for a model. Whatever can't be applied is an error, where Talend's server
//! would let every record through.

use rowmill_sdk::{Context, Result, bail, error};

use super::{Cell, Kind, Model, Simple};
use crate::{
    filter::{self, Condition, Filter, Function, Predicate},
    xml::split_occurrence,
};

/// What a path leads to.
#[derive(Clone, Copy, PartialEq)]
pub struct Place {
    pub entity: usize,
    pub part: Part,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Part {
    Whole,
    /// Any field at the top of the record.
    AnyField,
    /// A field, and perhaps which of its occurrences, from 1.
    Field(usize, Option<u32>),
    /// Something that is kept beside the record.
    Fact(Fact),
}

#[derive(Clone, Copy, PartialEq)]
pub enum Fact {
    Time,
    Task,
    StagingStatus,
    StagingError,
    StagingSource,
}

/// A condition, apart from its predicate.
pub enum Test {
    /// A search for nothing but a wildcard.
    Always,
    /// Only the server knows its value.
    Undecided,
    Empty(Place),
    Compare(Place, Function, Cell),
    CompareFields(Place, Function, Place),
    /// With no place, it searches all that is read.
    Search(Option<Place>, Function, String),
    Any(Vec<Test>),
}

/// Where the values of `${user_context.…}` come from.
#[derive(Clone, Copy)]
pub enum Users<'a> {
    /// They can't be used here.
    None,
    /// The server knows.
    Unknown,
    Known(&'a dyn Fn(&str) -> Result<String>),
}

impl Model {
    pub fn locate(&self, path: &str) -> Result<Place> {
        let path = path.trim().trim_matches('/');
        let (name, rest) = path.split_once('/').unwrap_or((path, ""));
        let entity = self.entity(name)?;
        let part = match (rest, &self.entities[entity].keys[..]) {
            ("", _) => Part::Whole,
            ("../*", _) => Part::AnyField,
            ("../../i", &[key]) => Part::Field(key, None),
            ("../../t", _) => Part::Fact(Fact::Time),
            ("../../taskId", _) => Part::Fact(Fact::Task),
            ("$staging_status$", _) => Part::Fact(Fact::StagingStatus),
            ("$staging_error$", _) => Part::Fact(Fact::StagingError),
            ("$staging_source$", _) => Part::Fact(Fact::StagingSource),
            _ => {
                let (field, occurrence) = split_occurrence(rest);
                let field = self.entities[entity].field(field)?;
                if occurrence.is_some() && !self.entities[entity].fields[field].many {
                    bail!("`{path}` picks an occurrence of a field that doesn't repeat");
                }
                Part::Field(field, occurrence)
            }
        };
        Ok(Place { entity, part })
    }

    /// The type of what is at `place`, if that is a value.
    pub fn simple(&self, place: Place) -> Option<&Simple> {
        const fn of(kind: Kind) -> Simple {
            Simple { kind, facets: Vec::new(), generator: None, reference: None }
        }
        static NUMBER: Simple = of(Kind::Integer(i64::MIN..=i64::MAX));
        static TEXT: Simple = of(Kind::Text);
        match place.part {
            Part::Whole | Part::AnyField => None,
            Part::Field(field, _) => self.entities[place.entity].fields[field].simple.as_ref(),
            Part::Fact(Fact::Time | Fact::StagingStatus) => Some(&NUMBER),
            Part::Fact(_) => Some(&TEXT),
        }
    }

    /// Whether a record may have several values at `place`.
    pub fn repeats(&self, place: Place) -> bool {
        matches!(place.part, Part::Field(field, None) if self.entities[place.entity].fields[field].many)
    }

    /// Fails unless every condition can be applied.
    pub fn check(&self, filter: &Filter, users: Users) -> Result<()> {
        let conditions = filter.conditions();
        filter::check_count(conditions.len())?;
        conditions.into_iter().try_for_each(|condition| self.test(condition, users).map(drop))
    }

    /// Fails unless every condition can be applied and would narrow a delete on any server.
    pub fn check_delete(&self, entity: usize, filter: &Filter) -> Result<()> {
        self.check(filter, Users::None)?;
        for condition in filter.conditions() {
            let Condition { path, function, value, .. } = condition;
            let place = self.locate(path)?;
            let vague = |letter: char| !letter.is_alphanumeric();
            let says_nothing = match function {
                Function::EmptyOrNull => false,
                _ if function.searches_text() => value.chars().all(vague),
                _ => unquoted(value).trim().is_empty(),
            };
            if place.entity != entity {
                bail!("`{path}` is not a field of `{}`", self.entities[entity].name);
            } else if place.part == Part::AnyField {
                bail!("`{path}` stands for fields that the value may not fit, so a delete must name one");
            } else if says_nothing {
                return Err(error!(
                    "the condition on `{path}` has the value {value:?}, which could match every record"
                )
                .help("to delete every record, give no operation and set `all = true`"));
            } else if self.repeats(place) && !matches!(function, Function::Equal | Function::EmptyOrNull) {
                bail!("`{path}` repeats, so a delete can only test it with `equal` or `empty_or_null`");
            }
        }
        Ok(())
    }

    /// For a condition on `${user_context…}`, a filter that no record passes unless the server drops the condition.
    pub fn contradiction(&self, condition: &Condition) -> Option<Filter> {
        if !matches!(self.test(condition, Users::Unknown), Ok(Test::Undecided)) {
            return None;
        }
        // Talend's server has no `not_equal` for a field that repeats, so another field stands in for it.
        let place = self.locate(&condition.path).ok()?;
        let path = match place.part {
            Part::Field(_, None) if !self.repeats(place) && self.simple(place).is_some() => {
                condition.path.clone()
            }
            _ => {
                let entity = &self.entities[place.entity];
                let is_text =
                    |simple: &Simple| matches!(simple, Simple { kind: Kind::Text, reference: None, .. });
                let field = entity
                    .fields
                    .iter()
                    .find(|field| !field.many && field.simple.as_ref().is_some_and(is_text))?;
                format!("{}/{}", entity.name, field.path)
            }
        };
        let test = |function| Condition {
            path: path.clone(),
            function,
            value: condition.value.clone(),
            predicate: Predicate::And,
        };
        Some(Filter::of_operations(vec![test(Function::Equal), test(Function::NotEqual)]))
    }

    pub fn test(&self, condition: &Condition, users: Users) -> Result<Test> {
        self.read_condition(condition, users).context(|| format!("the condition on `{}`", condition.path))
    }

    fn read_condition(&self, condition: &Condition, users: Users) -> Result<Test> {
        let Condition { path, function, value, predicate } = condition;
        let full_text = *function == Function::WholeContentContains;
        if *function == Function::JoinsWith {
            bail!("a join belongs in a view");
        } else if full_text && *predicate == Predicate::Not {
            bail!("a search of the whole content can't be negated");
        }
        let place = if full_text && path.trim().is_empty() { None } else { Some(self.locate(path)?) };

        let variable = value
            .split_once("${user_context.")
            .map(|(_, rest)| rest.rsplit_once('}').map_or(rest, |(name, _)| name));
        let value = match (variable, users) {
            (Some(_), Users::None) => bail!("`${{user_context…}}` works only in a view search"),
            (Some(_), Users::Unknown) => return Ok(Test::Undecided),
            (Some(name), Users::Known(user)) => return self.test_value(place, *function, &user(name)?),
            (None, _) => value,
        };
        if matches!(value.as_str(), "*" | ".*") && *function != Function::EmptyOrNull {
            if !function.searches_text() || *predicate == Predicate::Not {
                return Err(error!("Talend MDM takes the value `{value}` to match every record")
                    .help("use it with `contains`, or put it in quotes to look for it as text"));
            }
            return Ok(Test::Always);
        }
        let other = self.locate(value).ok().filter(|other| matches!(other.part, Part::Field(..)));
        match (place, other) {
            (Some(place), Some(other)) if *function != Function::EmptyOrNull => {
                self.test_fields(place, *function, other)
            }
            _ => self.test_value(place, *function, unquoted(value)),
        }
    }

    fn test_fields(&self, place: Place, function: Function, other: Place) -> Result<Test> {
        let sort = |place| {
            let simple = self.simple(place).filter(|_| !self.repeats(place))?;
            Some((
                std::mem::discriminant(&simple.kind),
                simple.reference.as_ref().map(|reference| reference.entity),
            ))
        };
        if function.searches_text() {
            return Err(error!("its value names a field, which a text search can't take")
                .help("put the value in quotes to look for it as text"));
        } else if sort(place).is_none() || sort(place) != sort(other) {
            bail!("two fields can be compared only if they have one type and don't repeat");
        }
        Ok(Test::CompareFields(place, function, other))
    }

    fn test_value(&self, place: Option<Place>, function: Function, value: &str) -> Result<Test> {
        let search = || Ok(Test::Search(place, function, value.into()));
        let Some(place) = place else { return search() };
        let entity = &self.entities[place.entity];
        match (place.part, self.simple(place), function) {
            (Part::AnyField, ..) => {
                let fields = entity.fields[0]
                    .children
                    .iter()
                    .map(|&field| Place { part: Part::Field(field, None), ..place });
                let tests: Vec<_> =
                    fields.filter_map(|field| self.test_value(Some(field), function, value).ok()).collect();
                if tests.is_empty() {
                    bail!("{value:?} fits no field of `{}`", entity.name);
                }
                Ok(Test::Any(tests))
            }
            (Part::Whole, _, Function::WholeContentContains)
            | (_, Some(_), Function::WholeContentContains) => search(),
            (_, None, _) => bail!("it holds fields, so name one of those"),
            (_, Some(_), Function::EmptyOrNull) => Ok(Test::Empty(place)),
            (_, Some(Simple { kind: Kind::Text, reference: None, .. }), _) if function.searches_text() => {
                search()
            }
            (_, Some(_), Function::StartsWith) => bail!("`starts_with` needs a field that holds text"),
            (_, Some(simple), _) => {
                let function = if function.searches_text() { Function::Equal } else { function };
                Ok(Test::Compare(place, function, self.cell(simple, value)?))
            }
        }
    }
}

fn unquoted(value: &str) -> &str {
    ['"', '\''].into_iter().find_map(|quote| value.strip_prefix(quote)?.strip_suffix(quote)).unwrap_or(value)
}
