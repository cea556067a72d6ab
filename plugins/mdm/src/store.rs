//! What the components ask of a server or a hub.

use std::{fmt, sync::Arc, time::Duration};

use rowmill_sdk::{Result, settings};

use crate::{
    filter::{Filter, Order},
    model::Model,
    xml::Element,
};

/// A place that keeps records.
///
/// An error with a `code` refuses one record and leaves the store as it was. Any other is a failure.
pub trait Store: Send {
    /// From now on, `watch` can end a wait for a server or a lock.
    fn watch(&mut self, watch: Watch);

    /// A name for the lock that a write takes, if the store is a hub.
    fn lock_name(&self) -> Option<String>;

    /// How many requests to change something a server has accepted.
    fn accepted_writes(&self) -> u64 {
        0
    }

    /// Fails unless the store can be reached with these credentials.
    fn ping(&mut self) -> Result<()>;

    fn check_container(&mut self, container: &Container) -> Result<()>;

    /// The data model of a container.
    fn model(&mut self, container: &Container) -> Result<Arc<Model>>;

    /// The model, unless the job has chosen to search a server without it.
    fn model_to_check(&mut self, container: &Container) -> Result<Option<Arc<Model>>> {
        self.model(container).map(Some)
    }

    /// Gives `each` every row in `range`, as XML, or fails.
    fn search(&mut self, search: &Search, range: Range, each: &mut Each) -> Result<()>;

    /// A whole record, as XML.
    fn get(&mut self, container: &Container, key: &Key) -> Result<String>;

    /// Writes records in order. A bulk load may give keys with no ids.
    fn put(&mut self, put: &Put, records: Vec<Element>, on_refusal: OnRefusal) -> Result<Vec<Result<Key>>>;

    fn set_task(&mut self, container: &Container, key: &Key, task: &str) -> Result<()>;

    fn delete(&mut self, removal: &Removal, keys: Vec<Key>, on_refusal: OnRefusal)
    -> Result<Vec<Result<()>>>;

    /// Deletes all the records that pass `filter` or none of them, and counts them.
    fn delete_where(&mut self, removal: &Removal, entity: &str, filter: &Filter) -> Result<u64>;

    /// From now on, changes wait for [`Store::commit`].
    fn hold_changes(&mut self);

    fn has_changes(&self) -> bool;

    /// Does all of a commit that can be done ahead of it.
    fn prepare(&mut self) -> Result<()> {
        Ok(())
    }

    fn commit(&mut self) -> Result<()>;

    fn rollback(&mut self) -> Result<()>;
}

/// Is asked now and then during a wait, and fails if the wait must end.
pub type Watch = Arc<dyn Fn() -> Result<()> + Send + Sync>;

/// How soon a wait asks its [`Watch`] again.
pub const NAP: Duration = Duration::from_millis(50);

pub type Each<'a> = dyn FnMut(&str) -> Result<()> + 'a;

/// The `errorCode`s of refused records.
pub mod refusal {
    pub const INVALID: &str = "invalid_record";
    pub const UNKNOWN_KEY: &str = "unknown_key";
    pub const DUPLICATE_KEY: &str = "duplicate_key";
    pub const FOREIGN_KEY: &str = "foreign_key";
    /// Talend's server gives no finer cause.
    pub const BY_SERVER: &str = "refused";
}

/// Whether the records after a refused one are tried.
#[derive(Clone, Copy, PartialEq)]
pub enum OnRefusal {
    Stop,
    GoOn,
}

impl OnRefusal {
    /// What `attempt` gives for each item that is tried. A failure ends it all.
    pub fn each<I, T>(
        self,
        items: impl IntoIterator<Item = I>,
        mut attempt: impl FnMut(I) -> Result<T>,
    ) -> Result<Vec<Result<T>>> {
        let mut outcomes = Vec::new();
        for item in items {
            match attempt(item) {
                Err(failure) if failure.code.is_none() => return Err(failure),
                outcome => outcomes.push(outcome),
            }
            if self.ends(&outcomes) {
                break;
            }
        }
        Ok(outcomes)
    }

    /// Whether nothing is tried after these outcomes.
    pub fn ends<T>(self, outcomes: &[Result<T>]) -> bool {
        self == Self::Stop && outcomes.last().is_some_and(Result::is_err)
    }
}

/// One of the two parts of a container.
#[settings]
#[derive(Default)]
pub enum Area {
    /// The records that have passed the model's rules.
    #[default]
    Master,
    /// Records as they came, which need only their keys and the right types.
    Staging,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Container {
    pub name: String,
    pub area: Area,
    /// The name of its data model. In a hub, that is always its own name.
    pub model: String,
}

impl Container {
    pub fn master(name: &str) -> Self {
        Self { name: name.into(), area: Area::Master, model: name.into() }
    }
}

#[derive(Clone, Debug, Default)]
pub struct Key {
    pub entity: String,
    pub ids: Vec<String>,
}

impl fmt::Display for Key {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{} [{}]", self.entity, self.ids.join("]["))
    }
}

#[derive(Clone, Debug)]
pub struct Search {
    pub container: Container,
    pub subject: Subject,
    pub filter: Filter,
    pub order: Option<Order>,
    /// Zero or more turns on fuzzy matching.
    pub spell_threshold: i32,
}

#[derive(Clone, Debug)]
pub enum Subject {
    /// The rows of a view.
    View(String),
    /// The whole records of an entity.
    Entity(String),
}

/// Which of a search's rows are wanted.
#[derive(Clone, Copy)]
pub struct Range {
    pub skip: u64,
    pub limit: Option<u64>,
    /// The most rows in one request to a server, if the job says.
    pub page: Option<u64>,
}

#[derive(PartialEq)]
pub struct Put {
    pub container: Container,
    pub method: Method,
    pub journal: Journal,
    /// The most records in one request to a server.
    pub batch: usize,
}

#[derive(Clone, PartialEq)]
pub enum Method {
    /// Creates the record, or replaces the one with its key.
    Create,
    /// Changes the fields that are given, in a record that exists.
    Merge,
    Patch(Patch),
    Load {
        validate: bool,
        generate_keys: bool,
        insert_only: bool,
    },
}

/// A change to one list inside a record that exists.
#[settings]
#[derive(Clone, PartialEq)]
pub struct Patch {
    /// The element that repeats, such as `Product/Sizes/Size`.
    pub pivot: String,
    /// What tells its entries apart: a path from the pivot, or `.` for the entry's own text.
    pub key: Option<String>,
    /// Whether the given entries replace stored ones: those with the same `key`, or the whole list if there
    /// is no `key`. If false, the entries are added.
    #[default(true)]
    pub overwrite: bool,
    /// Whether the entries given are taken out of the list instead.
    #[default]
    pub delete: bool,
    /// Where new entries go, from 1. By default they go last.
    pub position: Option<u32>,
}

/// Whether changes to master get entries in the journal.
#[derive(Clone, PartialEq)]
pub enum Journal {
    Off,
    /// A hub makes them, and names this source. Talend's server doesn't, since they set off its triggers.
    Usual(String),
    Asked(Report),
}

impl Journal {
    /// `is_wanted` is what the job says, if it says anything.
    pub fn new(is_wanted: Option<bool>, report: Report) -> Self {
        match is_wanted {
            Some(true) => Self::Asked(report),
            Some(false) => Self::Off,
            None => Self::Usual(report.source),
        }
    }

    /// What a server is asked for.
    pub fn report(&self) -> Option<&Report> {
        if let Self::Asked(report) = self { Some(report) } else { None }
    }

    /// The source that a hub's entries name, if it makes any.
    pub fn source(&self) -> Option<&str> {
        match self {
            Self::Off => None,
            Self::Usual(source) | Self::Asked(Report { source, .. }) => Some(source),
        }
    }

    pub fn runs_process(&self) -> bool {
        self.report().is_some_and(|report| report.run_process)
    }
}

/// An entry in the journal for each change.
#[derive(Clone, PartialEq)]
pub struct Report {
    pub source: String,
    /// Whether a Talend server runs its before-saving or before-deleting process.
    pub run_process: bool,
}

pub struct Removal {
    pub container: Container,
    /// Whether the record goes to the recycle bin.
    pub recycle: bool,
    /// Whether foreign keys that allow it may be left pointing at nothing.
    pub force: bool,
    pub journal: Journal,
}
