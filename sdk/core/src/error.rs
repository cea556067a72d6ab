//! Errors as data: what happened, where, and what to try.

use std::{fmt, ops::Range, path::PathBuf};

use serde::{Deserialize, Serialize};

/// The result of anything in a pack that can fail.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A failure, in the job author's words. Any [`std::error::Error`] becomes one with `?`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Error(Box<ErrorDetails>);

/// The facts of an [`Error`], which it derefs to.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct ErrorDetails {
    /// What happened.
    pub message: String,
    /// What to try.
    pub help: Option<String>,
    /// The part of the job that is at fault.
    pub place: Option<Place>,
    /// The column whose value is at fault.
    pub column: Option<String>,
    /// A rejected row's `errorCode`.
    pub code: Option<String>,
    /// The [serial number](crate::Batch::serials) of the row at fault, to find the earliest failure.
    pub serial: Option<i64>,
    /// The status that the run exits with, if the job chose to fail.
    pub exit_code: Option<i32>,
    /// How the kernel treats it.
    pub kind: ErrorKind,
    /// Further mistakes that were found at the same time.
    pub also: Vec<Error>,
}

/// How the kernel treats an error. Most errors are a plain `Failure`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum ErrorKind {
    /// Only data can tell whether this is a mistake. `check` ignores it, and a run fails with it.
    NeedsData,
    /// A mistake in the job's own text, which `check` reports even if its setting holds a placeholder.
    Certain,
    /// The work was told to stop, by a signal or because an earlier row has failed.
    Stopped,
    /// Whoever read standard output has gone.
    OutputClosed,
    /// Anything else.
    #[default]
    #[serde(other)]
    Failure,
}

/// Where in a job a mistake is.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default)]
pub struct Place {
    /// The keys that lead from the component to the setting. A position in a list is its number.
    pub setting: Vec<String>,
    /// The file, such as a routine, if the mistake is not in a setting.
    pub file: Option<PathBuf>,
    /// The bytes within the setting's text, or within the file.
    pub range: Option<Range<usize>>,
}

impl Error {
    /// A failure with this message, which starts in lower case and has no full stop.
    pub fn new(message: impl Into<String>) -> Self {
        Self(Box::new(ErrorDetails { message: message.into(), ..ErrorDetails::default() }))
    }

    /// All of `errors` as one, or nothing if there are none.
    pub fn all(errors: impl IntoIterator<Item = Self>) -> Result<()> {
        let mut errors = errors.into_iter();
        let Some(mut first) = errors.next() else { return Ok(()) };
        first.also.extend(errors);
        Err(first)
    }

    /// The separate errors that [`Error::all`] joined.
    pub fn into_each(mut self) -> Vec<Self> {
        let others = std::mem::take(&mut self.also);
        std::iter::once(self).chain(others.into_iter().flat_map(Self::into_each)).collect()
    }

    /// Says what to try.
    pub fn help(mut self, help: impl Into<String>) -> Self {
        self.help = Some(help.into());
        self
    }

    /// Offers the one of `known` that is nearest to `name`, or else lists them.
    pub fn suggest(self, name: &str, known: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        const LISTED: usize = 12;
        let known: Vec<_> = known.into_iter().collect();
        let wanted = name.to_lowercase();
        let distance = |other: &str| strsim::osa_distance(&wanted, &other.to_lowercase());
        let nearest = known.iter().map(AsRef::as_ref).min_by_key(|other| distance(other));
        match nearest {
            Some(near) if distance(near) <= (name.len() / 3).max(1) => {
                self.help(format!("did you mean `{near}`?"))
            }
            Some(_) if known.len() <= LISTED => {
                let names: Vec<_> = known.iter().map(|other| format!("`{}`", other.as_ref())).collect();
                self.help(format!("choose from {}", names.join(", ")))
            }
            _ => self,
        }
    }

    /// Points at a setting of the component, such as `["records", "song", "parent"]`. An error
    /// that already points somewhere keeps its place.
    pub fn at(mut self, setting: impl IntoIterator<Item = impl ToString>) -> Self {
        let setting = setting.into_iter().map(|key| key.to_string()).collect();
        self.place.get_or_insert(Place { setting, ..Place::default() });
        self
    }

    /// Points at `place`.
    pub fn at_place(mut self, place: Place) -> Self {
        self.place = Some(place);
        self
    }

    /// Names the column whose value is at fault.
    pub fn in_column(mut self, name: impl Into<String>) -> Self {
        self.column = Some(name.into());
        self
    }

    /// Sets a rejected row's `errorCode`.
    pub fn with_code(mut self, code: impl Into<String>) -> Self {
        self.code = Some(code.into());
        self
    }

    /// Marks a failure that the job asked for, and sets the run's exit status.
    pub fn with_exit_code(mut self, code: i32) -> Self {
        self.exit_code = Some(code);
        self
    }

    /// Sets how the kernel treats the error.
    pub fn of_kind(mut self, kind: ErrorKind) -> Self {
        self.kind = kind;
        self
    }

    /// Puts where it happened, or what was being done, ahead of the message.
    pub fn context(mut self, context: impl fmt::Display) -> Self {
        self.message = match self.column.take() {
            Some(column) => format!("{context}, column `{column}`: {}", self.message),
            None => format!("{context}: {}", self.message),
        };
        self
    }
}

impl std::ops::Deref for Error {
    type Target = ErrorDetails;

    fn deref(&self) -> &ErrorDetails {
        &self.0
    }
}

impl std::ops::DerefMut for Error {
    fn deref_mut(&mut self) -> &mut ErrorDetails {
        &mut self.0
    }
}

impl fmt::Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match &self.column {
            Some(column) => write!(formatter, "column `{column}`: {}", self.message),
            None => formatter.write_str(&self.message),
        }
    }
}

impl<E: std::error::Error> From<E> for Error {
    fn from(error: E) -> Self {
        let mut message = error.to_string();
        for cause in std::iter::successors(error.source(), |cause| cause.source()) {
            let cause = cause.to_string();
            if !message.contains(&cause) {
                message = format!("{message}: {cause}");
            }
        }
        Self::new(message)
    }
}

/// Adds [`Error::context`] to any result.
pub trait Context<T> {
    /// On failure, puts what `describe` gives ahead of the message.
    fn context<C: fmt::Display>(self, describe: impl FnOnce() -> C) -> Result<T>;
}

impl<T, E: Into<Error>> Context<T> for Result<T, E> {
    fn context<C: fmt::Display>(self, describe: impl FnOnce() -> C) -> Result<T> {
        self.map_err(|error| error.into().context(describe()))
    }
}

/// An [`Error`] with a formatted message.
#[macro_export]
macro_rules! error {
    ($($format:tt)*) => { $crate::Error::new(format!($($format)*)) };
}

/// Returns an [`Error`] with a formatted message.
#[macro_export]
macro_rules! bail {
    ($($format:tt)*) => { return Err($crate::error!($($format)*)) };
}
