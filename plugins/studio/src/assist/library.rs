//! The classes that expressions can call: the built-in ones, and a job's routines.

use std::{path::Path, sync::LazyLock};

use regex::Regex;
use rowmill_sdk::{Type, indexmap::IndexMap};

use super::{Completion, Kind};

/// The Java pack writes this page from its table of functions, and a test keeps the two alike.
const REFERENCE: &str = include_str!("../../../../docs/functions.md");

/// The signatures of each class. That of a method starts with a dot.
static CLASSES: LazyLock<IndexMap<&str, Vec<&str>>> = LazyLock::new(|| {
    let class = |section: &'static str| {
        let mut lines = section.lines();
        let name = lines.next()?;
        Some((name, lines.find(|line| line.starts_with('`'))?.split('`').skip(1).step_by(2).collect()))
    };
    REFERENCE.split("\n## ").skip(1).filter_map(class).collect()
});

static STATIC_METHOD: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"\bstatic\s+([\w.<>\[\], ]+?)\s+(\w+)\s*(\([^)]*\))").expect("the pattern is valid")
});

pub fn classes() -> impl Iterator<Item = Completion> {
    let has_statics = |signatures: &[&str]| signatures.iter().any(|signature| is_static(signature));
    CLASSES
        .iter()
        .filter(move |(_, signatures)| has_statics(signatures))
        .map(|(name, _)| Completion::new(Kind::Class, *name, ""))
}

pub fn statics_of(class: &str) -> Vec<Completion> {
    members(class, |signature| is_static(signature).then_some(signature))
}

pub fn methods_of(kind: Type) -> Vec<Completion> {
    let class = match kind {
        Type::String => "String",
        Type::Date | Type::DateTime | Type::Instant => "Date",
        Type::Int => "Integer",
        Type::Long => "Long",
        Type::Double => "Double",
        _ if kind.to_string().starts_with("decimal") => "BigDecimal",
        _ => "Object",
    };
    members(class, |signature| signature.strip_prefix('.'))
}

fn is_static(signature: &str) -> bool {
    !signature.starts_with('.') && !signature.starts_with("new(")
}

fn members(class: &str, pick: fn(&'static str) -> Option<&'static str>) -> Vec<Completion> {
    let member = |signature: &str| match signature.find('(') {
        Some(open) => Completion::new(Kind::Function, &signature[..open], &signature[open..]),
        None => Completion::new(Kind::Constant, signature, ""),
    };
    CLASSES.get(class).into_iter().flatten().copied().filter_map(pick).map(member).collect()
}

pub fn methods_of_routine(path: &Path) -> Vec<Completion> {
    let java = std::fs::read_to_string(path).unwrap_or_default();
    let methods = STATIC_METHOD.captures_iter(&java);
    methods
        .map(|method| Completion::new(Kind::Function, &method[2], format!("{}: {}", &method[3], &method[1])))
        .collect()
}
