//! The rows and the columns of a JSON file.

use rowmill_sdk::{
    prelude::*,
    serde_json::{self, Value as Json},
};

use super::tree::{self, Leaf, Tree};
use crate::reader::{Reader, literal};

pub fn find(mut reader: Reader, limit: usize) -> Result<Tree> {
    if !reader.settings.contains_key("loop") {
        reader = reader.clone().with_any("loop", inner_list(&reader)?.as_deref().map(literal));
    }
    let mut leaves = IndexMap::new();
    let rows = reader.clone().with("die_on_error", false).with_texts([("row", ".")]);
    tree::each_text(&rows, limit, |text| {
        // A row that is a plain string comes without its quotes.
        gather(&serde_json::from_str(text).unwrap_or_else(|_| text.into()), &mut Vec::new(), &mut leaves);
        Ok(())
    })?;
    // An object that is null in some rows is no column besides its members.
    let paths: Vec<String> = leaves.keys().cloned().collect();
    let has_members = |path: &str| {
        paths.iter().any(|other| other.strip_prefix(path).is_some_and(|rest| rest.starts_with(['.', '['])))
    };
    leaves.retain(|path, leaf| !(leaf.is_always_null && has_members(path)));
    Ok(Tree { reader, leaves, repeats: Vec::new() })
}

/// The path of the rows, if the file is one object that holds a list of them.
fn inner_list(reader: &Reader) -> Result<Option<String>> {
    let document = lone_document(reader)?;
    Ok(longest_list(&document, &mut Vec::new()).map(|(_, path)| format!("${path}[*]")))
}

/// Calls `visit` with the path and the text of each value that is outside the rows, in the paths' order.
pub fn around_rows(reader: &Reader, visit: &mut impl FnMut(&str)) -> Result<()> {
    let document = lone_document(reader)?;
    let Some((_, rows)) = longest_list(&document, &mut Vec::new()) else { return Ok(()) };
    let (mut waiting, mut values) = (vec![(String::new(), &document)], Vec::new());
    while let Some((path, value)) = waiting.pop() {
        match value.as_object() {
            Some(members) => {
                waiting.extend(
                    members
                        .iter()
                        .map(|(name, member)| (format!("{path}{}", steps(&[name.as_str()])), member)),
                );
            }
            None if path == rows => {}
            None => values.push(format!("{path} {value}")),
        }
    }
    values.sort();
    values.iter().for_each(|text| visit(text));
    Ok(())
}

/// The file's value if it would be read as a single row, or else null.
fn lone_document(reader: &Reader) -> Result<Json> {
    let texts = |source, limit| {
        let mut texts = Vec::new();
        let reader = reader.clone().with("die_on_error", false).with_texts([("value", source)]);
        tree::each_text(&reader, limit, |text| {
            texts.push(text.to_owned());
            Ok(())
        })?;
        Ok::<_, Error>(texts)
    };
    if texts(".", 2)?.len() != 1 {
        return Ok(Json::Null);
    }
    Ok(serde_json::from_str(&texts("$", 1)?.concat()).unwrap_or_default())
}

/// The length and the steps of the longest list of objects that is in no other list.
fn longest_list<'a>(value: &'a Json, names: &mut Vec<&'a str>) -> Option<(usize, String)> {
    let lists = value.as_object()?.iter().filter_map(|(name, member)| {
        names.push(name);
        let found = match member.as_array() {
            Some(items) if items.iter().any(Json::is_object) => Some((items.len(), steps(names))),
            _ => longest_list(member, names),
        };
        names.pop();
        found
    });
    lists.collect::<Vec<_>>().into_iter().rev().max_by_key(|(length, _)| *length)
}

fn gather<'a>(value: &'a Json, names: &mut Vec<&'a str>, leaves: &mut IndexMap<String, Leaf>) {
    let path = |names: &[&str]| {
        if names.is_empty() { ".".into() } else { steps(names).trim_start_matches('.').to_owned() }
    };
    let Some(members) = value.as_object() else {
        let name = if names.is_empty() { "value".into() } else { names.join(" ") };
        let leaf =
            leaves.entry(path(names)).or_insert(Leaf { name, are_strings: true, is_always_null: true });
        leaf.are_strings &= !value.is_number() && !value.is_boolean();
        leaf.is_always_null &= value.is_null();
        return;
    };
    for (name, member) in members {
        names.push(name);
        gather(member, names, leaves);
        names.pop();
    }
}

fn steps(names: &[&str]) -> String {
    let step = |name: &&str| match name.chars().all(|letter| letter.is_alphanumeric() || letter == '_') {
        true if !name.is_empty() => format!(".{name}"),
        _ if name.contains('\'') => format!("[\"{name}\"]"),
        _ => format!("['{name}']"),
    };
    names.iter().map(step).collect()
}
