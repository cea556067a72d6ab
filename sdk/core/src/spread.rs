//! How a step's work can be divided among the tasks of a cluster.
//!
//! Each task is a process that plans the component anew, from the same settings, and gives it some of the
//! rows. The integers that the tasks leave in the component's own variables are added up. A step that says
//! nothing runs whole in the process that has the job, which is always right.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use serde_json::Value as Json;

use crate::{Batch, Column, Error, FilePath, Lookup, Plan, Result, Run, control::ItemsOutcomeRef, interface};

/// What [`Plan::spreads`] declares. [`Effects`](crate::Effects) that need order overrule it.
#[derive(Clone, Serialize, Deserialize)]
pub enum Spread {
    /// It can't be divided with these settings, for a reason such as "it has a `limit`".
    Not(String),
    /// What it does for a row depends on no other row, and each task gets the whole of each lookup.
    /// [`Work::each_batch`](crate::Work::each_batch) declares this.
    Rows,
    /// As [`Spread::Rows`], but one of these lookups may be divided by key instead. The rows that it sends
    /// must keep the [serial numbers](Batch::serials) of their main rows.
    Joined(Vec<JoinKeys>),
    /// A source, whose input can be cut into shares.
    Shares(DividerRef),
    /// Rows with equal keys must reach the same task, in row order. Each row that the step sends must have the
    /// [serial number](Batch::serials) of the input row whose place in the order it takes.
    Groups(KeyerRef),
    /// It sorts rows by keys of `bytes`, and equal ones keep their order.
    Sorted(KeyerRef),
    /// It writes one `Destination` of lines, which depend on their rows alone.
    Parts,
}

/// The keys on both sides of a join.
#[derive(Clone, Serialize, Deserialize)]
pub struct JoinKeys {
    /// The lookup's position among all inputs.
    pub input: usize,
    /// For the lookup's rows.
    pub of_lookup: KeyerRef,
    /// For the main rows. A row that needs no match may have a null key.
    pub of_main: KeyerRef,
}

impl JoinKeys {
    /// The keys by which `lookup` is joined.
    pub fn new(lookup: Lookup, of_lookup: KeyerRef, of_main: KeyerRef) -> Self {
        Self { input: lookup.0, of_lookup, of_main }
    }
}

interface! {
    /// Computes the keys by which a cluster shuffles rows. Any closure with the signature of `keys` is one.
    ///
    /// # Threads
    /// It is called in the cluster's tasks, on many threads at once.
    ///
    /// # Example
    /// ```
    /// use rowmill_sdk::{prelude::*, spread::{Keyed, KeyerRef, Spread}};
    ///
    /// /// Brings together the rows with the same value in a `long` column, which serves as its own hash.
    /// fn group_by(column: usize, plan: &Plan) {
    ///     let keyer = move |rows: Batch, _run: Run| Ok(Keyed::from(rows.column(column).clone()));
    ///     plan.spreads(Spread::Groups(KeyerRef::new(keyer)));
    /// }
    /// ```
    pub trait Keyer => KeyerRef {
        /// The keys of some rows.
        fn keys(rows: Batch, run: Run) -> Keyed;
    }
}

/// What a [`Keyer`] gives.
#[derive(Serialize, Deserialize)]
pub struct Keyed {
    /// To sort by, `bytes`. Otherwise a `long` hash of each key, which is the same in every process.
    pub keys: Column,
    /// Partial aggregates to shuffle instead of the rows, if there are any. `keys` then has a key for each.
    pub condensed: Option<Batch>,
}

impl From<Column> for Keyed {
    fn from(keys: Column) -> Self {
        Self { keys, condensed: None }
    }
}

impl<F: Fn(Batch, Run) -> Result<Keyed> + Send + Sync + 'static> Keyer for F {
    fn keys(&self, rows: Batch, run: Run) -> Result<Keyed> {
        self(rows, run)
    }
}

interface! {
    /// Cuts a source's input into shares, one for each task of a cluster. For a source that reads whole files,
    /// the files kit has `by_file`.
    ///
    /// # Threads
    /// The driver calls `size` and then `divide`, before the source starts. `scout` is called in a task, which
    /// is another process.
    ///
    /// # Example
    /// ```
    /// use rowmill_sdk::{prelude::*, serde_json::{Value as Json, json}, spread::{Divider, ScoutsRef}};
    ///
    /// /// Shares out the numbers below a limit, which take eight bytes each.
    /// struct Numbers(u64);
    ///
    /// impl Divider for Numbers {
    ///     fn size(&self, _run: Run) -> Result<Option<u64>> {
    ///         Ok(Some(self.0 * 8))
    ///     }
    ///
    ///     fn divide(&self, bytes: u64, _scouts: ScoutsRef, _run: Run) -> Result<Vec<Json>> {
    ///         let each = bytes.div_ceil(8).max(1);
    ///         let starts = (0..self.0).step_by(each as usize);
    ///         Ok(starts.map(|start| json!([start, self.0.min(start + each)])).collect())
    ///     }
    ///
    ///     fn scout(&self, _question: Json, _run: Run) -> Result<Json> {
    ///         bail!("`divide` asks no questions")
    ///     }
    /// }
    /// ```
    pub trait Divider => DividerRef {
        /// The bytes of the whole input, unless no other process could read it.
        fn size(run: Run) -> Option<u64>;
        /// Shares of about `bytes` each, in row order. Each becomes a task's [`Role::Share`].
        fn divide(bytes: u64, scouts: ScoutsRef, run: Run) -> Vec<Json>;
        /// Answers, in a task, a question that `divide` has asked.
        fn scout(question: Json, run: Run) -> Json;
    }
}

interface! {
    /// Looks at an input on the cluster, so that the driver need not read it.
    #[doc(hidden)]
    pub trait Scouts => ScoutsRef {
        /// What [`Divider::scout`] answers to each question.
        fn ask(questions: Vec<Json>) -> Vec<Json>;
    }
}

/// What a step is to do in this process. See [`Run::role`].
#[derive(Clone, Default, Serialize, Deserialize)]
pub enum Role {
    /// All of its work, on the rows as they are.
    #[default]
    Whole,
    /// A source reads this share.
    Share(Json),
    /// It gets its rows as its [`Keyer`] has left them.
    Shuffled,
    /// A writer writes this new file, in place of its own.
    Part(PathBuf),
    /// A writer's file is made of the parts that tasks write.
    Gather {
        /// None if the rows come to this process after all.
        parts: Option<PartsRef>,
        /// Whether the parts stay apart, in a folder with the file's name.
        as_folder: bool,
    },
    /// A source that [reads an item's file](Plan::reads_item_file) reads this one, in place of its own.
    ItemFile(FilePath),
    /// A component that [repeats for items](Plan::repeats_for_items) does its work for several.
    Items {
        /// How many there are.
        count: usize,
        /// What it tells how far it has come.
        outcome: ItemsOutcomeRef,
    },
    /// Such a component has tried this item already, and fails as it did then.
    FailedItem(Error),
}

interface! {
    /// The parts of one file.
    #[doc(hidden)]
    pub trait Parts => PartsRef {
        /// Says in which folder the tasks are to write them.
        fn write_in(folder: PathBuf) -> ();
        /// One for each task, in row order. It is asked when the subjob prepares.
        fn written() -> Vec<PathBuf>;
    }
}

impl Plan {
    /// Declares how the work can be divided among tasks.
    pub fn spreads(&self, spread: Spread) {
        self.planned.borrow_mut().spread = Some(spread);
    }
}
