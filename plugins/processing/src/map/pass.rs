//! The `pass` list of an output.

use rowmill_sdk::prelude::*;

use super::scope::{Origin, Scope};

/// A column that an output carries over.
pub struct Passed {
    pub origin: Origin,
    /// The position in the list of the entry that names it.
    pub entry: usize,
    /// Whether that entry is a `*`.
    pub by_star: bool,
}

/// The columns that the list of the output `output` names, in order.
pub fn resolve(scope: &Scope, output: &str, list: &[String]) -> Result<Vec<Passed>> {
    let at = |error: Error, entry: usize| error.at(["outputs", output, "pass", &entry.to_string()]);
    let (mut passed, mut removals, mut mistakes) = (Vec::new(), Vec::new(), Vec::new());
    for (entry, text) in list.iter().enumerate() {
        let removed = text.strip_prefix('-').filter(|_| scope.tables[0].schema.position(text).is_none());
        let by_star = text.ends_with('*');
        match (named(scope, removed.unwrap_or(text)), removed) {
            (Ok(origins), Some(_)) => removals.extend(origins),
            (Ok(origins), None) => {
                passed.extend(origins.into_iter().map(|origin| Passed { origin, entry, by_star }))
            }
            (Err(error), _) => mistakes.push(at(error, entry)),
        }
    }

    let mut by_name: IndexMap<&str, Passed> = IndexMap::new();
    for column in passed.into_iter().filter(|column| !removals.contains(&column.origin)) {
        let name = &scope.field(column.origin).name;
        let Some(earlier) = by_name.get(name.as_str()) else {
            by_name.insert(name, column);
            continue;
        };
        let is_key_again = column.by_star && scope.keys[column.origin.table].contains(name);
        if earlier.origin != column.origin && !is_key_again {
            let spelling = scope.spelling(column.origin).unwrap_or_else(|| name.clone());
            let help =
                format!("leave one out, as with `-{spelling}`, or give it another name under `columns`");
            mistakes.push(at(error!("two columns would be named `{name}`").help(help), column.entry));
        }
    }
    Error::all(mistakes)?;
    Ok(by_name.into_values().collect())
}

fn named(scope: &Scope, text: &str) -> Result<Vec<Origin>> {
    let (table, name) = scope.split(text);
    let schema = &scope.tables[table].schema;
    if name == "*" {
        return Ok((0..schema.len()).map(|column| Origin { table, column }).collect());
    }
    let column = schema.find(name).map_err(|error| match table {
        // The prefix may be what is missing, or misspelled.
        0 => {
            let lookups = scope.tables[1..].iter().flat_map(|table| {
                table.schema.names().chain(["*"]).map(|name| format!("{}.{name}", table.names[0]))
            });
            let known: Vec<_> = schema.names().map(String::from).chain(lookups).collect();
            let prefixed =
                known.iter().find(|known| known.split_once('.').is_some_and(|(_, own)| own == name));
            error.suggest(prefixed.map_or(name, String::as_str), &known)
        }
        _ => error,
    })?;
    Ok(vec![Origin { table, column }])
}
