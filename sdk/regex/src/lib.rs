//! Fields that are the groups of a regular expression.
#![warn(missing_docs)]

mod finder;
mod greedy;

pub use finder::Finder;
use regex::Regex;
use rowmill_sdk::{BadRow, Field, Result, error};
use rowmill_sdk_text::{SharedText, Span, quoted};

/// Compiles a regular expression that a job has given.
pub fn regex(pattern: &str) -> Result<Regex> {
    Regex::new(pattern).map_err(|error| {
        // The crate's message draws the pattern first, which the job's own report does already.
        let message = error.to_string();
        let cause = message.lines().last().unwrap_or_default().trim_start_matches("error: ");
        error!("this is not a regular expression: {cause}")
    })
}

/// Cuts a line into the fields of a schema, by the first match of a regular expression.
#[derive(Clone, Debug)]
pub struct Groups {
    finder: Finder,
    /// The group of each column.
    groups: Vec<usize>,
}

impl Groups {
    /// `pattern` has a group named for each column, or else just one for each, in order.
    pub fn new(pattern: &str, schema: &[Field]) -> Result<Self> {
        let pattern = regex(pattern)?;
        let (wanted, found) = (schema.len(), pattern.captures_len() - 1);
        let named =
            |field: &Field| pattern.capture_names().position(|name| name == Some(field.source_name()));
        let finder = Finder::new(&pattern)?;
        match schema.iter().map(named).collect() {
            Some(groups) => Ok(Self { finder, groups }),
            None if wanted == found => Ok(Self { finder, groups: (1..=wanted).collect() }),
            None => Err(error!("`schema` has {wanted} columns, but the number of groups is {found}")
                .help("write a group that gives no column as `(?:…)`")),
        }
    }

    /// A function that puts the groups of a line in its cells. One that takes no part is absent.
    pub fn cutter(&self, text: &SharedText) -> impl FnMut(Span, &mut [Span]) -> Result<()> {
        let mut finder = self.finder.clone();
        move |span, cells| {
            let (line, first) = (text.cell(span).unwrap_or_default(), span.start as usize);
            if finder.find(line, 0).is_none() {
                return Err(error!("{} does not match `pattern`", quoted(line)).with_code(BadRow::NO_MATCH));
            }
            for (cell, &group) in cells.iter_mut().zip(&self.groups) {
                *cell = finder
                    .group(group)
                    .map_or(Span::ABSENT, |bytes| Span::new(first + bytes.start, first + bytes.end));
            }
            Ok(())
        }
    }
}
