//! A mistake in a job or a failure of its run, with the place that it points at.

use std::collections::HashSet;

use rowmill_sdk::{Error, ErrorKind, Place};

use crate::source::{SourceFile, Span};

pub const FAILED: u8 = 1;
pub const INVALID: u8 = 2;
const OUTPUT_CLOSED: u8 = 141;

#[derive(Clone, Debug)]
pub struct Problem {
    pub error: Error,
    pub at: Option<Span>,
    pub component: Option<String>,
    /// Whether an error branch has recovered from it, so that it only ends the loops and triggers on its way.
    pub is_recovered: bool,
}

/// A value, or all the mistakes that stand in its way.
pub type Checked<T> = Result<T, Vec<Problem>>;

impl Problem {
    pub fn new(error: Error, at: &Span) -> Self {
        Self { error, at: Some(at.clone()), component: None, is_recovered: false }
    }

    pub fn in_component(self, name: &str) -> Self {
        Self { component: Some(name.into()), ..self }
    }

    /// Sorts problems by their place. A mistake in something shared, such as a schema, is kept once.
    pub fn in_file_order(mut problems: Vec<Self>) -> Vec<Self> {
        let place = |problem: &Self| problem.at.as_ref().map(|at| (at.file.path.clone(), at.range.start));
        problems.sort_by_cached_key(place);
        let mut seen = HashSet::new();
        problems.retain(|problem| seen.insert((place(problem), problem.error.message.clone())));
        problems
    }

    /// The status that a run which ends with this failure exits with.
    pub fn exit_status(&self) -> u8 {
        match (self.error.kind, self.error.exit_code.map(u8::try_from)) {
            (ErrorKind::OutputClosed, _) => OUTPUT_CLOSED,
            (_, Some(Ok(code @ 1..))) => code,
            _ => FAILED,
        }
    }

    /// Whether the whole run is ending, so that there is nothing to retry or to handle.
    pub fn ends_run(&self) -> bool {
        matches!(self.error.kind, ErrorKind::Stopped | ErrorKind::OutputClosed)
    }

    /// The same as a plain error, which can cross to a pack and come back with its place.
    pub fn into_error(self) -> Error {
        let mut error = match &self.component {
            Some(name) => self.error.context(format_args!("`{name}`")),
            None => self.error,
        };
        error.place = self.at.map(|at| Place {
            setting: Vec::new(),
            file: Some(at.file.path.clone()),
            range: Some(at.range),
        });
        error
    }
}

impl From<Error> for Problem {
    /// Points into the file that the error names, if it names one.
    fn from(error: Error) -> Self {
        let at = error.place.as_ref().and_then(|place| {
            let file = SourceFile::read(place.file.as_ref()?).ok()?;
            Some(Span { file, range: place.range.clone()? })
        });
        Self { error, at, component: None, is_recovered: false }
    }
}

/// Gives `value` if there are no problems, and otherwise fails with them.
pub fn unless_any<T>(problems: Vec<Problem>, value: T) -> Checked<T> {
    if problems.is_empty() { Ok(value) } else { Err(problems) }
}
