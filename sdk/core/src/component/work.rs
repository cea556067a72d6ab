//! The shapes that a component's work can take. The kernel owns the threads that call them.

use std::sync::{
    Arc, Mutex, PoisonError,
    atomic::{AtomicBool, Ordering::Relaxed},
};

use super::{Out, Plan, Port, lift};
use crate::{Batch, Lifetime, Lookup, Result, Run, Transaction, TransactionRef, bail};

/// What a planned component does each time its subjob runs.
pub struct Work {
    pub(super) start: Box<Start>,
    /// Whether it can keep nothing from one batch to the next.
    pub(super) is_stateless: bool,
}

type Start = dyn Fn(&Run) -> Result<Arc<dyn Transform>> + Send + Sync;

/// Produces rows. A source cuts its input into pieces, called splits, and turns each split into rows.
///
/// Return one from [`Work::source`]. If the splits come from an iterator, [`Splits`] saves implementing this.
///
/// # Threads
/// The kernel calls `next_split` and `progress` on one thread at a time, though not always the same one. It
/// calls `read` on many threads at once, and puts the rows in the order in which their splits were cut.
///
/// # Example
/// ```
/// use std::{ops::Range, sync::Mutex};
///
/// use rowmill_sdk::prelude::*;
///
/// struct Counter {
///     next: Mutex<i64>,
///     end: i64,
///     main: Port,
/// }
///
/// impl Source for Counter {
///     type Split = Range<i64>;
///
///     fn next_split(&self, _run: &Run) -> Result<Option<Range<i64>>> {
///         let mut next = self.next.lock()?;
///         let numbers = *next..self.end.min(*next + Batch::USUAL_ROWS as i64);
///         *next = numbers.end;
///         Ok((!numbers.is_empty()).then_some(numbers))
///     }
///
///     fn read(&self, numbers: Range<i64>, out: &mut Out) -> Result<()> {
///         let column = Column::from_values(Type::Long, numbers)?;
///         out.send(self.main, Batch::new(column.len(), vec![column])?)
///     }
/// }
/// ```
pub trait Source: Send + Sync + 'static {
    /// A piece of the input, about 256 KiB to 1 MiB of it. Where the cuts fall must depend on the
    /// input alone, and not on the number of threads.
    type Split: Send + 'static;

    /// Cuts the next split, or returns `None` at the end of the input. Other threads wait for this call, so
    /// leave the parsing to `read`.
    fn next_split(&self, run: &Run) -> Result<Option<Self::Split>>;

    /// Sends the rows of one split.
    fn read(&self, split: Self::Split, out: &mut Out) -> Result<()>;

    /// The amount of input that has been cut and the total amount, in any one unit, for the progress bar.
    fn progress(&self) -> Option<(u64, u64)> {
        None
    }

    /// Called once, after every split has been read.
    fn close(&self, _run: &Run) -> Result<()> {
        Ok(())
    }
}

/// Handles batches of rows, with state that lasts for one run of the subjob.
///
/// Return one from [`Work::transform`]. With no state and no lookups, [`Work::each_batch`] is shorter.
///
/// # Threads
/// The kernel calls `process` and `load` on many threads at once, in any order, and restores the order of the
/// rows that are sent. Keep state that depends on row order in an [`Ordered`](super::Ordered), and change it
/// during a [turn](Out::turn). `loaded` and `finish` are called after the calls for those rows have returned.
///
/// # Example
/// ```
/// use rowmill_sdk::prelude::*;
///
/// /// Adds a column that numbers the rows.
/// struct Numbering {
///     rows_so_far: Ordered<i64>,
///     main: Port,
/// }
///
/// impl Transform for Numbering {
///     fn process(&self, rows: Batch, out: &mut Out) -> Result<()> {
///         let numbers = {
///             let mut rows_so_far = out.turn(&self.rows_so_far)?;
///             let first = *rows_so_far;
///             *rows_so_far += rows.len() as i64;
///             first..*rows_so_far
///         };
///         // The turn has ended, so this part runs in parallel.
///         let mut columns = rows.columns().to_vec();
///         columns.push(Column::from_values(Type::Long, numbers)?);
///         out.send(self.main, rows.with_columns(columns)?)
///     }
/// }
/// ```
pub trait Transform: Send + Sync + 'static {
    /// Handles rows of a main input. The batch is never empty.
    fn process(&self, rows: Batch, out: &mut Out) -> Result<()>;

    /// Takes rows of a lookup, and sends nothing. All lookups load before the first main row.
    fn load(&self, _lookup: Lookup, _rows: Batch, _out: &mut Out) -> Result<()> {
        bail!("it has a lookup, but doesn't load one")
    }

    /// Called after a lookup's last row.
    fn loaded(&self, _lookup: Lookup, _run: &Run) -> Result<()> {
        Ok(())
    }

    /// Called after the last main row. A blocking step, such as a sort, returns its rows from here.
    fn finish(&self, _run: &Run) -> Result<Option<Rest>> {
        Ok(None)
    }
}

/// Writes rows outside the job, so that either all of them appear or none do.
///
/// Return one from [`Work::sink`]. If the subjob succeeds, all of its sinks prepare, and then all commit.
/// If anything fails first, each sink aborts.
///
/// # Threads
/// The kernel makes one call at a time, though not always on the same thread. `write` gets the batches in
/// row order.
///
/// # Example
/// ```
/// use std::{fs, path::PathBuf};
///
/// use rowmill_sdk::prelude::*;
///
/// /// Writes the number of rows to a file.
/// struct Count {
///     rows: usize,
///     staged: PathBuf,
///     file: PathBuf,
/// }
///
/// impl Sink for Count {
///     fn write(&mut self, rows: &Batch) -> Result<()> {
///         self.rows += rows.len();
///         Ok(())
///     }
///
///     fn prepare(&mut self) -> Result<()> {
///         Ok(fs::write(&self.staged, self.rows.to_string())?)
///     }
///
///     fn commit(&mut self) -> Result<()> {
///         Ok(fs::rename(&self.staged, &self.file)?)
///     }
///
///     fn abort(&mut self) {
///         let _ = fs::remove_file(&self.staged);
///     }
/// }
/// ```
pub trait Sink: Send + 'static {
    /// Writes rows where nobody sees them yet.
    fn write(&mut self, rows: &Batch) -> Result<()>;

    /// Does all that can still fail. Every output of the subjob prepares before any commits.
    fn prepare(&mut self) -> Result<()> {
        Ok(())
    }

    /// Lets the rows be seen.
    fn commit(&mut self) -> Result<()>;

    /// Undoes what was written, because the subjob has failed.
    fn abort(&mut self) {}
}

/// The rows that a blocking [`Transform`] produces after its input has ended.
pub struct Rest(pub(super) Box<dyn lift::AnySource>);

impl Rest {
    /// The rows of `source`.
    pub fn new(source: impl Source) -> Self {
        Self(Box::new(source))
    }

    /// Whatever one call of `send` sends or prints.
    pub fn once(send: impl FnOnce(&mut Out) -> Result<()> + Send + 'static) -> Self {
        Self::new(Splits::new([Ok(send)], |send, out| send(out)))
    }
}

/// A [`Source`] made of an iterator of splits and a function that reads one.
pub struct Splits<I, F> {
    splits: Mutex<I>,
    read: F,
}

impl<S, I: Iterator<Item = Result<S>>, F: Fn(S, &mut Out) -> Result<()>> Splits<I, F> {
    /// `splits` is advanced in order, and `read` runs in parallel.
    pub fn new(splits: impl IntoIterator<IntoIter = I>, read: F) -> Self {
        Self { splits: Mutex::new(splits.into_iter()), read }
    }
}

impl<S, I, F> Source for Splits<I, F>
where
    S: Send + 'static,
    I: Iterator<Item = Result<S>> + Send + 'static,
    F: Fn(S, &mut Out) -> Result<()> + Send + Sync + 'static,
{
    type Split = S;

    fn next_split(&self, _run: &Run) -> Result<Option<S>> {
        self.splits.lock()?.next().transpose()
    }

    fn read(&self, split: S, out: &mut Out) -> Result<()> {
        (self.read)(split, out)
    }
}

impl Work {
    fn new(start: impl Fn(&Run) -> Result<Arc<dyn Transform>> + Send + Sync + 'static) -> Self {
        Self { start: Box::new(start), is_stateless: false }
    }

    /// Calls `process` for each batch, on many threads, and perhaps on many [machines](crate::spread).
    pub fn each_batch(process: impl Fn(Batch, &mut Out) -> Result<()> + Send + Sync + 'static) -> Self {
        let step: Arc<dyn Transform> = Arc::new(EachBatch(process));
        Self { is_stateless: true, ..Self::new(move |_| Ok(step.clone())) }
    }

    /// Makes a new [`Transform`] for each run of the subjob.
    pub fn transform<T: Transform>(start: impl Fn(&Run) -> Result<T> + Send + Sync + 'static) -> Self {
        Self::new(move |run| Ok(Arc::new(start(run)?)))
    }

    /// Opens a [`Source`] for each run of the subjob, before anything downstream starts.
    pub fn source<S: Source>(open: impl Fn(&Run) -> Result<S> + Send + Sync + 'static) -> Self {
        Self::without_input(move |run| Ok(Some(Rest::new(open(run)?))))
    }

    /// Does something that involves no rows.
    pub fn action(act: impl Fn(&Run) -> Result<()> + Send + Sync + 'static) -> Self {
        Self::without_input(move |run| act(run).map(|()| None))
    }

    /// For a component whose input is optional. With an input, `act` gets each batch and returns the rows to
    /// pass on to `main`. With no input, `act` is called once, with one row that has no columns.
    pub fn alone_or_on_flow(
        plan: &Plan,
        act: impl Fn(Batch, &mut Out) -> Result<Batch> + Send + Sync + 'static,
    ) -> Self {
        if plan.input_port().is_some() {
            let main = plan.output("main", plan.input());
            return Self::each_batch(move |rows, out| {
                act(rows, out).and_then(|rows| out.deliver(main, rows))
            });
        }
        let act = Arc::new(act);
        Self::without_input(move |_| {
            let act = act.clone();
            Ok(Some(Rest::once(move |out| act(Batch::new(1, Vec::new())?, out).map(drop))))
        })
    }

    /// Opens a [`Sink`] for each run of the subjob, and declares a `main` port that passes the rows on.
    pub fn sink<S: Sink>(plan: &Plan, open: impl Fn(&Run) -> Result<S> + Send + Sync + 'static) -> Self {
        let main = plan.output("main", plan.input());
        plan.effects(|effects| effects.ordered = true);
        Self::new(move |run| {
            let sink = Mutex::new(open(run)?);
            let step = Arc::new(Writing { sink, main, run: run.clone(), has_rows: AtomicBool::new(false) });
            run.enlist(Lifetime::Subjob, TransactionRef::sharing(step.clone()))?;
            Ok(step)
        })
    }

    /// The work of a component whose plan has a mistake, or that `check` can't plan further.
    pub fn unplanned() -> Self {
        Self::new(|_| bail!("it could not be planned"))
    }

    fn without_input(begin: impl Fn(&Run) -> Result<Option<Rest>> + Send + Sync + 'static) -> Self {
        let step: Arc<dyn Transform> = Arc::new(WithoutInput(begin));
        Self::new(move |_| Ok(step.clone()))
    }
}

struct EachBatch<F>(F);

impl<F: Fn(Batch, &mut Out) -> Result<()> + Send + Sync + 'static> Transform for EachBatch<F> {
    fn process(&self, rows: Batch, out: &mut Out) -> Result<()> {
        (self.0)(rows, out)
    }
}

struct WithoutInput<F>(F);

impl<F: Fn(&Run) -> Result<Option<Rest>> + Send + Sync + 'static> Transform for WithoutInput<F> {
    fn process(&self, _rows: Batch, _out: &mut Out) -> Result<()> {
        bail!("it takes no rows")
    }

    fn finish(&self, run: &Run) -> Result<Option<Rest>> {
        (self.0)(run)
    }
}

struct Writing<S> {
    sink: Mutex<S>,
    main: Port,
    run: Run,
    has_rows: AtomicBool,
}

impl<S: Sink> Transform for Writing<S> {
    fn process(&self, rows: Batch, out: &mut Out) -> Result<()> {
        self.sink.lock()?.write(&rows)?;
        self.has_rows.store(true, Relaxed);
        out.deliver(self.main, rows)
    }
}

impl<S: Sink> Transaction for Writing<S> {
    fn prepare(&self) -> Result<()> {
        self.sink.lock()?.prepare()
    }

    fn commit(&self) -> Result<()> {
        self.sink.lock()?.commit()?;
        if self.has_rows.load(Relaxed) {
            self.run.note_lasting("its rows are committed".into())
        } else {
            Ok(())
        }
    }

    fn abort(&self) -> Result<()> {
        self.sink.lock().unwrap_or_else(PoisonError::into_inner).abort();
        self.run.undo_rows(None)
    }
}
