//! Changes to part of a record.

use std::collections::{HashMap, HashSet};

use rowmill_sdk::{Result, bail};

use super::Entity;
use crate::{filter::within, store::Patch, xml::Element};

/// Puts what `change` gives into `old`, which is the element of the field `number`. A value or a list
/// that is given replaces the old one, and what isn't given stays.
pub fn merge(entity: &Entity, number: usize, old: &mut Element, change: Element) {
    old.text = change.text;
    if !change.attributes.is_empty() {
        old.attributes = change.attributes;
    }
    let own = &entity.fields[number].children;
    let is_part = |name: &str| {
        own.iter().copied().find(|&child| {
            let field = &entity.fields[child];
            field.name == name && field.simple.is_none() && field.most == 1
        })
    };
    let given: HashSet<_> = change.children.iter().map(Element::local_name).collect();
    old.children.retain(|child| !given.contains(child.local_name()) || is_part(child.local_name()).is_some());
    for child in change.children {
        match is_part(child.local_name()) {
            Some(part) if !child.children.is_empty() => {
                merge(entity, part, old.entry(child.local_name()), child)
            }
            Some(part) => *old.entry(&entity.fields[part].name) = child,
            None => old.children.push(child),
        }
    }
}

impl Patch {
    /// The field that `pivot` names, if this patch can apply to `entity`.
    pub fn pivot_in(&self, entity: &Entity) -> Result<usize> {
        let path = within(&entity.name, &self.pivot);
        let path = path.split_once('/').map_or("", |(_, path)| path);
        let pivot = entity.field(path)?;
        let parent = entity.field(path.rsplit_once('/').map_or("", |(parent, _)| parent))?;
        if !entity.fields[pivot].many || entity.fields[parent].many {
            bail!("the pivot `{}` must repeat, and not be inside another element that does", self.pivot);
        }
        let key = self.key_path().filter(|key| !key.is_empty());
        let keyed = key.map_or(Ok(pivot), |key| entity.field(&format!("{path}/{key}")))?;
        if self.key.is_some() && entity.fields[keyed].simple.is_none() {
            bail!("the key of the pivot `{}` must be a field with a value", self.pivot);
        }
        Ok(pivot)
    }

    fn key_path(&self) -> Option<&str> {
        self.key.as_deref().map(|key| key.trim_start_matches(['.', '/']))
    }

    /// What an entry is matched by: its key, or else all of it.
    fn identity(&self, entry: &Element) -> String {
        match self.key_path() {
            None => entry.to_xml(),
            Some("") => entry.text.trim().into(),
            Some(path) => entry.select(path).first().map(|key| key.text.trim().into()).unwrap_or_default(),
        }
    }

    /// Changes the list of `old` at the field `pivot`, as the entries of `change` say.
    pub fn apply(&self, entity: &Entity, pivot: usize, old: &mut Element, change: &Element) {
        let field = &entity.fields[pivot];
        let mut given: Vec<_> = change.select(&field.path).into_iter().cloned().collect();
        let parent = field
            .path
            .rsplit_once('/')
            .into_iter()
            .flat_map(|(parent, _)| parent.split('/'))
            .fold(old, Element::entry);
        let mut list: Vec<_> =
            parent.children.extract_if(.., |child| child.local_name() == field.name).collect();
        if self.delete {
            let gone: HashSet<_> = given.drain(..).map(|entry| self.identity(&entry)).collect();
            list.retain(|entry| !gone.contains(&self.identity(entry)));
        } else if self.overwrite && self.key.is_none() {
            list.clear();
        } else if self.overwrite {
            let places: HashMap<_, _> =
                list.iter().enumerate().map(|(place, entry)| (self.identity(entry), place)).collect();
            for entry in std::mem::take(&mut given) {
                match places.get(&self.identity(&entry)) {
                    Some(&place) => merge(entity, pivot, &mut list[place], entry),
                    None => given.push(entry),
                }
            }
        }
        let at = self
            .position
            .map_or(list.len(), |position| (position.saturating_sub(1) as usize).min(list.len()));
        list.splice(at..at, given);
        parent.children.extend(list);
    }
}
