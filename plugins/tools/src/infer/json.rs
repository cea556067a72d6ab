//! The rows and the columns of a JSON file.

use std::collections::HashSet;

use rowmill_sdk::prelude::*;

use super::tree::{self, Holds, Leaf, Leaves, Tree};
use crate::{
    json::Json,
    reader::{Reader, literal},
};

pub fn find(mut reader: Reader, limit: usize) -> Result<Tree> {
    if !reader.settings.contains_key("loop") {
        let path = lone_document(&reader)?
            .as_mut()
            .and_then(longest_list)
            .map(|(names, _)| format!("${}[*]", steps(&names)));
        reader = reader.with_any("loop", path.as_deref().map(literal));
    }
    let mut leaves = Leaves::default();
    let mut rows = 0;
    tree::each_text(&values(&reader, "."), limit, |text| {
        gather(&Json::parse(text)?, &mut Vec::new(), &mut leaves);
        rows += 1;
        Ok(())
    })?;
    let folded = tree::fold_rare(&mut leaves, rows);
    let holders: HashSet<&[String]> =
        leaves.keys().flat_map(|names| (0..names.len()).map(|length| &names[..length])).collect();
    let leaves = leaves.iter().map(|(names, leaf)| {
        let name = if names.is_empty() { "value".into() } else { names.join(" ") };
        let is_shell = leaf.holds == Holds::Nothing && holders.contains(&names[..]);
        (path(names), Leaf { name, holds: if is_shell { Holds::Shell } else { leaf.holds }, ..*leaf })
    });
    let folded = folded.iter().map(|names| path(names)).collect();
    Ok(Tree { reader, leaves: leaves.collect(), repeats: Vec::new(), folded })
}

/// Calls `visit` with the path of the rows, and with all that is outside them.
pub fn around_rows(reader: &Reader, visit: &mut impl FnMut(&str)) -> Result<()> {
    let Some(mut document) = lone_document(reader)? else { return Ok(()) };
    let Some((names, rows)) = longest_list(&mut document) else { return Ok(()) };
    rows.clear();
    visit(&steps(&names));
    visit(&document.to_string());
    Ok(())
}

/// The reader that gives the JSON at `source` in each row.
fn values(reader: &Reader, source: &str) -> Reader {
    reader.clone().with("die_on_error", false).with_texts([("value", source)]).with("as_json", "value")
}

/// The file's value, if it would be read as a single row.
fn lone_document(reader: &Reader) -> Result<Option<Json>> {
    let mut rows = 0;
    tree::each_text(&values(reader, "."), 2, |_| {
        rows += 1;
        Ok(())
    })?;
    let mut document = None;
    if rows == 1 {
        tree::each_text(&values(reader, "$"), 1, |text| {
            Json::parse(text).map(|value| document = Some(value))
        })?;
    }
    Ok(document)
}

/// The longest list of objects that is in no other list, and the names that lead to it.
fn longest_list(value: &mut Json) -> Option<(Vec<String>, &mut Vec<Json>)> {
    let Json::Object(members) = value else { return None };
    if !have_paths(members) {
        return None;
    }
    let lists = members.iter_mut().rev().filter_map(|(name, member)| {
        let (mut names, items) = match member {
            Json::Array(items) => {
                items.iter().any(|item| matches!(item, Json::Object(_))).then_some((Vec::new(), items))?
            }
            _ => longest_list(member)?,
        };
        names.insert(0, name.clone());
        Some((names, items))
    });
    lists.max_by_key(|(_, items)| items.len())
}

fn gather(value: &Json, names: &mut Vec<String>, leaves: &mut Leaves) {
    let holds = match value {
        Json::Object(members) if !members.is_empty() && have_paths(members) => {
            for (name, member) in members {
                names.push(name.clone());
                gather(member, names, leaves);
                names.pop();
            }
            return;
        }
        Json::Object(members) if members.is_empty() => Holds::Nothing,
        _ if value.is_null() => Holds::Nothing,
        _ => Holds::Values,
    };
    let leaf = match leaves.get_index_of(&names[..]) {
        Some(known) => &mut leaves[known],
        None => leaves.entry(names.clone()).or_insert(Leaf { are_strings: true, ..Leaf::new(holds) }),
    };
    leaf.count += 1;
    leaf.are_strings &= !matches!(value, Json::Word(_)) || value.is_null();
    if holds == Holds::Values {
        leaf.holds = holds;
    }
}

/// Whether a path can name each of an object's members.
fn have_paths(members: &[(String, Json)]) -> bool {
    let mut seen = HashSet::new();
    let can_be_quoted = |name: &str| !(name.contains('\\') || (name.contains('\'') && name.contains('"')));
    members.iter().all(|(name, _)| can_be_quoted(name) && seen.insert(name))
}

fn path(names: &[String]) -> String {
    if names.is_empty() { ".".into() } else { steps(names).trim_start_matches('.').into() }
}

fn steps(names: &[String]) -> String {
    let step = |name: &String| match name.chars().all(|letter| letter.is_alphanumeric() || letter == '_') {
        true if !name.is_empty() => format!(".{name}"),
        _ if name.contains('\'') => format!("[\"{name}\"]"),
        _ => format!("['{name}']"),
    };
    names.iter().map(step).collect()
}
