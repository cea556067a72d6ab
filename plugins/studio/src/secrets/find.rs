//! Where the secrets are in a file's text. They are those of the manual's list, and what looks like one in a
//! comment, in Java, or in a file that is too broken to tell.

use std::{
    collections::HashSet,
    fs,
    ops::Range,
    path::{Path, PathBuf},
    sync::LazyLock,
};

use regex::Regex;
use rowmill_sdk::{
    RealPath, Result,
    secrets::{is_secret_name, passwords},
};
use serde_json::Value as Json;
use toml::{
    Spanned,
    de::{DeTable, DeValue},
};

use crate::catalogue::{Catalogue, format_of, schema_at};

/// A name, and the quoted text that it is given. A quote that is never closed takes the rest of its line.
static ASSIGNMENT: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"([\w-]+)["']?[ \t]*[=:][ \t]*(?:"((?:[^"\\\n]|\\.)*)|'([^'\n]*))"#)
        .expect("the pattern is valid")
});

pub struct Found {
    pub range: Range<usize>,
    pub is_bare: bool,
}

type Item<'a> = Spanned<DeValue<'a>>;

/// In order, and with none inside another.
pub fn secrets(path: &Path, text: &str) -> Result<Vec<Found>> {
    let mut finder = Finder { text, variables: HashSet::new(), found: Vec::new() };
    if path.extension().is_some_and(|extension| extension == "toml") {
        let (root, errors) = DeTable::parse_recoverable(text);
        secret_variables(path, root.get_ref(), &mut finder.variables, &mut Vec::new());
        finder.file(root.get_ref(), Catalogue::get()?);
        let mut start = 0;
        for line in text.split_inclusive('\n') {
            let doubtful = if errors.is_empty() { line.find('#') } else { Some(0) };
            doubtful.inspect(|skipped| finder.lookalikes(start + skipped..start + line.len()));
            start += line.len();
        }
    } else {
        finder.lookalikes(0..text.len());
    }
    let mut found = finder.found;
    found.retain(|found| !found.range.is_empty());
    found.sort_by_key(|found| (found.range.start, usize::MAX - found.range.end));
    found.dedup_by(|later, earlier| later.range.start < earlier.range.end);
    Ok(found)
}

fn entries<'a>(item: Option<&'a Item<'a>>) -> impl Iterator<Item = (&'a str, &'a Item<'a>)> {
    let table = item.and_then(|item| item.get_ref().as_table());
    table.into_iter().flatten().map(|(key, value)| (&**key.get_ref(), value))
}

fn type_of<'a>(item: &'a Item<'a>) -> Option<&'a str> {
    item.get_ref().get("type")?.get_ref().as_str()
}

/// Slips such as `type = "password"` and `secret = true` count, since a job with a mistake is shown too.
fn is_declared_secret(variable: &Item) -> bool {
    type_of(variable).is_some_and(is_secret_name) || variable.get_ref().get("secret").is_some()
}

/// Adds the context variables of type `secret`, of a file and of all that it includes.
fn secret_variables(path: &Path, root: &DeTable, names: &mut HashSet<String>, seen: &mut Vec<PathBuf>) {
    let declared = entries(root.get("context")).filter(|(_, variable)| is_declared_secret(variable));
    names.extend(declared.map(|(name, _)| name.to_owned()));
    let includes = root.get("include").into_iter().flat_map(|item| match item.get_ref() {
        DeValue::Array(items) => items.iter().collect(),
        _ => vec![item],
    });
    for include in includes.filter_map(|item| item.get_ref().as_str()) {
        if let Ok(path) = path.with_file_name(include).real_path()
            && path.is_file()
            && !seen.contains(&path)
            && let Ok(text) = fs::read_to_string(&path)
        {
            seen.push(path.clone());
            secret_variables(&path, DeTable::parse_recoverable(&text).0.get_ref(), names, seen);
        }
    }
}

struct Finder<'a> {
    text: &'a str,
    variables: HashSet<String>,
    found: Vec<Found>,
}

impl Finder<'_> {
    fn file(&mut self, root: &DeTable, catalogue: &Catalogue) {
        let named = entries(root.get("contexts")).map(|(_, values)| Some(values));
        let of_tests = entries(root.get("tests")).map(|(_, test)| test.get_ref().get("context"));
        for (name, variable) in named.chain(of_tests).chain([root.get("context")]).flat_map(entries) {
            let value = variable.get_ref().get("value").unwrap_or(variable);
            match self.variables.contains(name) || (value.get_ref().is_str() && is_secret_name(name)) {
                true => self.whole(value),
                false => self.setting("", value, &Json::Null),
            }
        }
        for (_, component) in entries(root.get("components")) {
            let descriptor = type_of(component).and_then(|kind| catalogue.descriptor(kind));
            self.setting("", component, descriptor.map_or(&Json::Null, |descriptor| &descriptor.settings));
        }
        // Any component may use these, so a setting is a secret if it is one for some component.
        for (key, value) in entries(root.get("settings")).flat_map(|(_, shared)| entries(Some(shared))) {
            let mut schemas =
                catalogue.components.iter().map(|kind| schema_at(&kind.descriptor.settings, key));
            self.setting(
                key,
                value,
                schemas.find(|schema| format_of(schema) == Some("secret")).unwrap_or(&Json::Null),
            );
        }
        for (name, parameter) in entries(root.get("parameters")) {
            if let Some(default) = parameter.get_ref().get("default") {
                self.setting(
                    if is_declared_secret(parameter) { "secret" } else { name },
                    default,
                    &Json::Null,
                );
            }
        }
    }

    fn setting(&mut self, key: &str, item: &Item, schema: &Json) {
        let format = format_of(schema);
        let holds_text = schema.is_null() || schema["type"].to_string().contains("string");
        let is_plain = holds_text && matches!(format, None | Some("template" | "row-template" | "value"));
        match item.get_ref() {
            _ if key == "schema" || format == Some("schema") => {}
            DeValue::Table(_) => {
                entries(Some(item)).for_each(|(key, inner)| self.setting(key, inner, schema_at(schema, key)));
            }
            DeValue::Array(items) => {
                items.iter().for_each(|inner| self.setting("", inner, schema_at(schema, "")))
            }
            DeValue::String(_) if matches!(format, Some("expression" | "code")) => {
                self.lookalikes(self.inside_quotes(item))
            }
            DeValue::String(text) if text.contains("{{") => self.passwords(self.inside_quotes(item)),
            _ if format == Some("secret") || (is_plain && is_secret_name(key)) => self.whole(item),
            DeValue::String(_) => self.passwords(self.inside_quotes(item)),
            _ => {}
        }
    }

    fn whole(&mut self, item: &Item) {
        match item.get_ref() {
            DeValue::String(_) => self.found.push(Found { range: self.inside_quotes(item), is_bare: false }),
            DeValue::Integer(_) | DeValue::Float(_) => {
                self.found.push(Found { range: item.span(), is_bare: true })
            }
            _ => {}
        }
    }

    fn inside_quotes(&self, string: &Item) -> Range<usize> {
        let Range { start, end } = string.span();
        let written = &self.text[start..end];
        let quote = ["\"\"\"", "'''", "\"", "'"]
            .into_iter()
            .find(|quote| written.starts_with(quote))
            .unwrap_or_default();
        start + quote.len()..end - written[quote.len()..].strip_suffix(quote).map_or(0, |_| quote.len())
    }

    /// The passwords of URLs and connection strings.
    fn passwords(&mut self, within: Range<usize>) {
        let shifted = |range: Range<usize>| within.start + range.start..within.start + range.end;
        let ranges = passwords(&self.text[within.clone()]).into_iter().map(shifted);
        self.found.extend(ranges.map(|range| Found { range, is_bare: false }));
    }

    /// What is given to a name like a secret's, and the passwords of URLs.
    fn lookalikes(&mut self, within: Range<usize>) {
        let mut start = within.start;
        for line in self.text[within].split_inclusive('\n') {
            let declares_secret = line.contains("\"secret\"") || line.contains("'secret'");
            for assignment in ASSIGNMENT.captures_iter(line) {
                let name = &assignment[1];
                if let Some(value) = assignment.get(2).or(assignment.get(3))
                    && (is_secret_name(name)
                        || self.variables.contains(name)
                        || (declares_secret && name == "value"))
                    && !value.as_str().contains("{{")
                {
                    self.found
                        .push(Found { range: start + value.start()..start + value.end(), is_bare: false });
                }
            }
            // Each quoted text is searched alone, so that a password never takes in the quote that ends it.
            for piece in line.split_inclusive(['"', '\'', '\n']) {
                if piece.contains("://") {
                    self.passwords(start..start + piece.trim_end_matches(['"', '\'', '\n', '\\']).len());
                }
                start += piece.len();
            }
        }
    }
}
