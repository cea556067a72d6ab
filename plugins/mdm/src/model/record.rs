//! Checks a record against its entity.

use rowmill_sdk::{Context, Result, bail, error};

use super::{Cell, Entity, Kind, Model, Simple};
use crate::{store::refusal, xml::Element};

/// How much of the model a record must keep to.
#[derive(Clone, Copy, PartialEq)]
pub enum Rules {
    /// Its keys, and the names and types of its fields.
    Types,
    /// Those, mandatory fields, facets and foreign keys.
    All,
}

/// A record that fits its entity.
pub struct Checked {
    pub ids: Vec<String>,
    pub key: Cell,
    /// Each value that it has, in the order of the document.
    pub values: Vec<Held>,
}

pub struct Held {
    pub field: usize,
    pub text: String,
    pub cell: Cell,
}

impl Model {
    /// The ids that `record` gives, of which none may be blank.
    pub fn ids(&self, entity: usize, record: &Element) -> Result<Vec<String>> {
        let entity = &self.entities[entity];
        let id = |&key: &usize| {
            let field = &entity.fields[key];
            let element = field.path.split('/').try_fold(record, Element::child);
            let id = element.zip(field.simple.as_ref()).map(|(element, simple)| tidy(simple, &element.text));
            id.filter(|id| !id.trim().is_empty()).ok_or_else(|| {
                error!("the record lacks its key, `{}/{}`", entity.name, field.path)
                    .with_code(refusal::INVALID)
            })
        };
        entity.keys.iter().map(id).collect()
    }

    /// Checks `record`, and puts its fields in the model's order and its values in their usual form.
    pub fn check_record(&self, entity: usize, record: &mut Element, rules: Rules) -> Result<Checked> {
        let ids = self.ids(entity, record)?;
        let mut checker = Checker { model: self, entity: &self.entities[entity], rules, values: Vec::new() };
        let key = checker.check(0, record).and_then(|()| self.key(entity, &ids));
        Ok(Checked {
            key: key.map_err(|error| error.with_code(refusal::INVALID))?,
            ids,
            values: checker.values,
        })
    }
}

/// The usual way to write a value.
fn tidy(simple: &Simple, text: &str) -> String {
    match (&simple.reference, &simple.kind, text.trim()) {
        (None, Kind::Text, _) => text.into(),
        (Some(_), _, "[]") => String::new(),
        (Some(_), _, id) if !id.is_empty() && !id.starts_with('[') => format!("[{id}]"),
        (_, Kind::Boolean, "1") => "true".into(),
        (_, Kind::Boolean, "0") => "false".into(),
        (.., text) => text.into(),
    }
}

fn is_blank(element: &Element) -> bool {
    element.text.trim().is_empty() && element.children.iter().all(is_blank)
}

struct Checker<'a> {
    model: &'a Model,
    entity: &'a Entity,
    rules: Rules,
    values: Vec<Held>,
}

impl Checker<'_> {
    fn name(&self, field: usize) -> String {
        format!(
            "`{}`",
            [self.entity.name.as_str(), &self.entity.fields[field].path].join("/").trim_end_matches('/')
        )
    }

    fn check(&mut self, number: usize, element: &mut Element) -> Result<()> {
        let fields = &self.entity.fields;
        let own = &fields[number].children;
        let rank = |child: &Element| own.iter().position(|&field| fields[field].name == child.local_name());
        if let Some(stray) = element.children.iter().find(|child| rank(child).is_none()) {
            let known = own.iter().map(|&field| &fields[field].name);
            return Err(
                error!("{} has no field `{}`", self.name(number), stray.name).suggest(&stray.name, known)
            );
        }
        if let Some(simple) = &fields[number].simple {
            return self.check_value(number, simple, element).context(|| self.name(number));
        } else if !element.text.trim().is_empty() {
            bail!("{} holds fields, not text", self.name(number));
        }

        element.children.sort_by_key(rank);
        let mut rest = &mut element.children[..];
        for &child in own {
            let field = &fields[child];
            let count = rest.iter().take_while(|one| one.local_name() == field.name).count();
            let occurrences;
            (occurrences, rest) = rest.split_at_mut(count);
            if count > field.most && (field.most == 1 || self.rules == Rules::All) {
                bail!("{} is there {count} times, and the model allows {}", self.name(child), field.most);
            }
            let before = self.values.len();
            for occurrence in occurrences {
                // An optional part that is left blank is absent, so what it would need doesn't count.
                let rules = self.rules;
                if field.simple.is_none() && is_blank(occurrence) {
                    self.rules = Rules::Types;
                }
                self.check(child, occurrence)?;
                self.rules = rules;
            }
            if field.required && self.rules == Rules::All && self.values.len() == before {
                if field.simple.is_some() {
                    bail!("{} is mandatory", self.name(child));
                }
                self.check(child, &mut Element::default())?;
            }
        }
        Ok(())
    }

    fn check_value(&mut self, field: usize, simple: &Simple, element: &mut Element) -> Result<()> {
        let text = tidy(simple, &element.text);
        element.text.clone_from(&text);
        if !text.is_empty() {
            let cell = self.model.cell(simple, &text)?;
            if self.rules == Rules::All {
                simple.facets.iter().try_for_each(|facet| facet.check(&text, &cell))?;
            }
            self.values.push(Held { field, text, cell });
        }
        Ok(())
    }
}
