//! Telling a service's report of a failure from an empty list, where both come with the status 200.

use std::collections::HashSet;

use rowmill_sdk::serde_json::{self, Value as Json};

/// Whether an answer with no items says that the request has failed.
pub fn is_reported(answer: &str) -> bool {
    let Ok(Json::Object(members)) = serde_json::from_str(answer) else {
        return xml_root(answer).is_some_and(names_failure);
    };
    let has_no_list = !members.values().any(|value| value.is_array() || value.is_object());
    members.iter().any(|(name, value)| match name.to_lowercase().as_str() {
        "ok" | "success" => value == false,
        "status" => value.as_str().is_some_and(names_failure),
        "message" | "detail" => has_no_list && says_something(value),
        name => names_failure(name) && says_something(value),
    })
}

fn names_failure(name: &str) -> bool {
    let name = name.to_lowercase();
    ["err", "fail", "fault", "exception"].iter().any(|start| name.starts_with(start))
}

/// Many services have a member for errors in every answer, and leave it empty.
fn says_something(value: &Json) -> bool {
    match value {
        Json::Null => false,
        Json::Bool(is_set) => *is_set,
        Json::Number(code) => !matches!(code.as_u64(), Some(0 | 200)),
        Json::String(text) => !["", "0", "ok", "none", "success"].contains(&text.to_lowercase().as_str()),
        Json::Array(items) => !items.is_empty(),
        Json::Object(members) => members.values().any(says_something),
    }
}

/// The name of the first element, without its prefix.
fn xml_root(answer: &str) -> Option<&str> {
    let tag = answer.trim_start().strip_prefix('<')?.split('<').find(|tag| !tag.starts_with(['?', '!']))?;
    tag.split(|letter: char| letter.is_whitespace() || "/>".contains(letter)).next()?.rsplit(':').next()
}

/// The members that say something in the answers with items, and that so tell of no failure.
#[derive(Default)]
pub struct UsualMembers(Option<HashSet<String>>);

impl UsualMembers {
    /// Only the first answer is looked at, which spares parsing each one twice.
    pub fn learn(&mut self, answer: &str) {
        self.0.get_or_insert_with(|| {
            let answer = serde_json::from_str(answer).unwrap_or_default();
            telling_members(&answer).into_iter().map(String::from).collect()
        });
    }

    /// If an answer has null where `rows_at` looks for a list, a member that may tell why.
    pub fn unusual_beside_null(&self, answer: &str, rows_at: &str) -> Option<String> {
        let answer: Json = serde_json::from_str(answer).ok()?;
        let mut names = rows_at.split(|letter| "$.[]*'\"".contains(letter)).filter(|name| !name.is_empty());
        let place = names
            .try_fold(&answer, |value, name| if value.is_null() { Some(value) } else { value.get(name) });
        place.filter(|place| place.is_null())?;
        let is_unusual =
            |name: &&str| !self.0.iter().any(|usual| usual.contains(*name)) && !is_about_list(name);
        telling_members(&answer).into_iter().find(is_unusual).map(String::from)
    }
}

/// The names of the plain values that say something, outside any list.
fn telling_members(answer: &Json) -> Vec<&str> {
    let members = answer.as_object().into_iter().flatten();
    let names = members.map(|(name, value)| match value {
        Json::Object(_) => telling_members(value),
        Json::Bool(true) if matches!(name.as_str(), "ok" | "success") => Vec::new(),
        _ => Vec::from_iter(says_something(value).then_some(name.as_str())),
    });
    names.flatten().collect()
}

fn is_about_list(name: &str) -> bool {
    let name = name.to_lowercase();
    ["page", "total", "count", "size", "offset", "skip", "cursor", "next", "prev", "last"]
        .iter()
        .any(|word| name.split(['_', '-']).any(|part| part.starts_with(word)))
        || name == "limit"
}
