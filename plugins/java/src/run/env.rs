//! What running code reaches outside itself. A call to the kernel is slow, so each is made once a
//! batch: variables are cached, and what is written or printed is passed on by [`Env::flush`].

use std::{
    cell::{Cell, OnceCell, RefCell, RefMut},
    rc::Rc,
    sync::{Arc, Mutex, MutexGuard},
    time::{Duration, Instant},
};

use foldhash::{HashMap, HashSet};
use rowmill_sdk::{
    DateTime, JobInfo, Lifetime, Occurs, Result, Run, Transaction, Value, Variable, error, jiff::Timestamp,
};
use smol_str::SmolStr;

use super::{JavaDate, Zone, callback::Callbacks, history::History, monitor::Monitor};
use crate::{
    heap,
    jars::Claims,
    value::{Val, Variant},
};

/// The name of a variable.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Key(pub Space, pub SmolStr);

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Space {
    Context,
    Global,
    /// A routine's field, as `Class.field`.
    Static,
}

impl Key {
    fn variable(&self) -> Option<Variable> {
        match self.0 {
            Space::Context => Some(Variable::Context(self.1.to_string())),
            Space::Global => Some(Variable::Global(self.1.to_string())),
            Space::Static => None,
        }
    }

    /// Its name among a program's effects.
    pub fn effect(&self) -> String {
        self.variable().map_or_else(|| format!("static.{}", self.1), |variable| variable.effect())
    }
}

impl From<Variable> for Key {
    fn from(variable: Variable) -> Self {
        match variable {
            Variable::Context(name) => Self(Space::Context, name.into()),
            Variable::Global(name) => Self(Space::Global, name.into()),
        }
    }
}

type Shared<T> = Mutex<HashMap<SmolStr, T>>;

const SEQUENCES: &str = "java.sequences";
const STATICS: &str = "java.statics";

/// The classes that have been initialised in a run.
pub fn ready_classes(run: &Run) -> Result<Arc<Mutex<HashSet<String>>>> {
    run.shared(Lifetime::RootJob, "java.classes")
}

thread_local!(static CURRENT: RefCell<Option<Rc<Env>>> = const { RefCell::new(None) });

#[derive(Default)]
pub struct Env {
    /// There is none while constants are computed.
    run: Option<Run>,
    zone: Arc<Zone>,
    /// Each value, and whether it has yet to be written back.
    variables: RefCell<HashMap<Key, (Val, bool)>>,
    changed: RefCell<Vec<Key>>,
    version: Cell<u64>,
    /// The values that a history has for the row at hand. They hide the job's.
    recalled: RefCell<HashMap<Key, Val>>,
    /// Present while a history is being kept.
    history: RefCell<Option<History>>,
    /// The variables whose new values would not come back from the kernel as they are.
    unsettled: RefCell<Vec<Key>>,
    printed: RefCell<String>,
    now: Cell<Option<(Instant, JavaDate)>>,
    ticks: Cell<usize>,
    /// When [`Env::keep_up`] last asked whether to stop.
    asked_to_stop: Cell<Option<Instant>>,
    pub in_columns: RefCell<Option<Claims>>,
    random: RefCell<fastrand::Rng>,
    is_seeded: Cell<bool>,
    job: OnceCell<JobInfo>,
    sequences: OnceCell<Arc<Shared<i32>>>,
    statics: OnceCell<Arc<Shared<Val>>>,
    pub callbacks: Callbacks,
    pub(super) monitor: Monitor,
}

impl Env {
    pub fn new(run: Option<Run>, zone: Arc<Zone>) -> Self {
        Self { run, zone, ..Self::default() }
    }

    /// A fresh one in the same time zone, for the variables of another job.
    pub fn of_run(&self, run: Run) -> Self {
        Self::new(Some(run), self.zone.clone())
    }

    /// Runs `work` with this as the [current](Env::current) one.
    pub fn enter<T>(self, work: impl FnOnce(&Self) -> T) -> T {
        let own = Rc::new(self);
        let outer = CURRENT.replace(Some(own.clone()));
        let outcome = heap::confined(|| work(&own));
        if outer.is_none() {
            crate::landmarks::forget_all();
        }
        CURRENT.set(outer);
        outcome
    }

    /// That of the code which this thread is running, for the `toString` that a function calls.
    pub fn current() -> Rc<Self> {
        CURRENT.with_borrow(Clone::clone).unwrap_or_default()
    }

    pub fn zone(&self) -> &Zone {
        &self.zone
    }

    pub fn run(&self) -> Result<&Run> {
        self.run.as_ref().ok_or_else(|| error!("no job is running"))
    }

    pub fn job(&self) -> Result<&JobInfo> {
        once(&self.job, || self.run()?.job())
    }

    /// The current time, to the millisecond.
    pub fn now(&self) -> Result<JavaDate> {
        if let Some((asked, now)) = self.now.get()
            && asked.elapsed() < Duration::from_micros(200)
        {
            return Ok(now);
        }
        let micros = self.run()?.now()?.0;
        let clock = DateTime(micros - micros.rem_euclid(1000));
        let now = match clock.occurs_in(self.zone.get()?) {
            // The kernel gives what the clocks show. The machine's own clock tells which pass this is.
            Occurs::Twice(first, _) if Timestamp::now().as_microsecond().abs_diff(first.0) < 60_000_000 => {
                JavaDate::at(first, self.zone.get()?)?
            }
            _ => clock.into(),
        };
        self.now.set(Some((Instant::now(), now)));
        Ok(now)
    }

    /// The source of all random numbers, which a program may have seeded.
    pub fn rng(&self) -> RefMut<'_, fastrand::Rng> {
        self.random.borrow_mut()
    }

    pub fn seed(&self, seed: u64) {
        self.random.replace(fastrand::Rng::with_seed(seed).fork());
        self.is_seeded.set(true);
    }

    /// Fills `bytes` so that nobody can guess them, unless the program has a seed.
    pub fn fill_securely(&self, bytes: &mut [u8]) -> Result<()> {
        if !self.is_seeded.get() {
            return getrandom::fill(bytes)
                .map_err(|cause| error!("the system gave no random bytes: {cause}"));
        }
        self.rng().fill(bytes);
        Ok(())
    }

    /// The last value of each sequence. A job shares them with its children.
    pub fn sequences(&self) -> Result<MutexGuard<'_, HashMap<SmolStr, i32>>> {
        Ok(once(&self.sequences, || self.run()?.shared(Lifetime::RootJob, SEQUENCES))?.lock()?)
    }

    fn statics(&self) -> Result<MutexGuard<'_, HashMap<SmolStr, Val>>> {
        Ok(once(&self.statics, || self.run()?.shared(Lifetime::RootJob, STATICS))?.lock()?)
    }

    pub fn get(&self, key: &Key) -> Result<Val> {
        if let Some(value) = self.recalled.borrow().get(key) {
            return Ok(value.clone());
        }
        if let Some((value, _)) = self.variables.borrow().get(key) {
            return Ok(value.clone());
        }
        let value = match key.variable() {
            Some(variable) => self.run()?.value(variable)?.into(),
            None => self.statics()?.get(&key.1).cloned().unwrap_or_default(),
        };
        self.variables.borrow_mut().insert(key.clone(), (value.clone(), false));
        Ok(value)
    }

    /// A number that changes whenever a variable may have.
    pub fn version(&self) -> u64 {
        self.version.get()
    }

    pub fn set(&self, key: &Key, value: Val) {
        self.version.update(|version| version + 1);
        if let Some(history) = &mut *self.history.borrow_mut() {
            history.writes.push((key.clone(), value.clone()));
        }
        let changes_in_kernel = match value.variant() {
            Variant::Bytes(_) | Variant::Date(_) => true,
            Variant::Object => value.as_time().is_some(),
            _ => false,
        };
        if changes_in_kernel && key.0 != Space::Static && !self.unsettled.borrow().contains(key) {
            self.unsettled.borrow_mut().push(key.clone());
        }
        let mut variables = self.variables.borrow_mut();
        let was_changed = match variables.get_mut(key) {
            Some(entry) => std::mem::replace(entry, (value, true)).1,
            None => variables.insert(key.clone(), (value, true)).is_some(),
        };
        if !was_changed {
            self.changed.borrow_mut().push(key.clone());
        }
    }

    /// Has a variable hold `value` for the code that runs here, and for no other.
    pub fn recall(&self, key: &Key, value: &Val) {
        self.version.update(|version| version + 1);
        if let Some(history) = &mut *self.history.borrow_mut() {
            history.writes.push((key.clone(), value.clone()));
        }
        self.recalled.borrow_mut().insert(key.clone(), value.clone());
    }

    /// Leaves the variables as the next step would get them from the kernel, where a `Timestamp` is only a time.
    #[inline]
    pub fn end_step(&self) {
        if self.unsettled.borrow().is_empty() {
            return;
        }
        let unsettled = self.unsettled.borrow().clone();
        for key in unsettled {
            let entry = self.variables.borrow().get(&key).cloned();
            entry.into_iter().for_each(|(value, _)| self.set(&key, Value::from(value).into()));
        }
        self.unsettled.borrow_mut().clear();
    }

    /// Starts noting each assignment.
    pub fn keep_history(&self) {
        self.history.replace(Some(History::default()));
    }

    pub fn end_row(&self) {
        if let Some(history) = &mut *self.history.borrow_mut() {
            history.ends.push(history.writes.len());
        }
    }

    /// The history that has been kept. It is whole after a [flush](Env::flush).
    pub fn take_history(&self) -> Option<History> {
        self.history.take()
    }

    /// Adds to standard output whatever `write` appends.
    pub fn print(&self, write: impl FnOnce(&mut String) -> Result<()>) -> Result<()> {
        // `write` may run a `toString` that prints.
        let mut printed = self.printed.take();
        let written = write(&mut printed);
        printed.push_str(&self.printed.take());
        self.printed.replace(printed);
        written?;
        if self.printed.borrow().len() > 8 << 10 { self.flush_printed() } else { Ok(()) }
    }

    /// Counts steps of a loop or of a recursion, and now and then asks whether to stop.
    #[inline]
    pub fn tick(&self, steps: usize) -> Result<()> {
        self.ticks.set(self.ticks.get() + steps);
        if self.ticks.get() < 4096 {
            return Ok(());
        }
        self.ticks.set(0);
        self.flush_printed()?;
        self.run.as_ref().map_or(Ok(()), Run::check_stopped)
    }

    /// Comes between rows whose work can't be undone and may be slow, so that neither a signal nor printed text waits.
    pub fn keep_up(&self) -> Result<()> {
        self.flush_printed()?;
        let now = Instant::now();
        if self.asked_to_stop.get().is_some_and(|asked| now - asked < Duration::from_micros(200)) {
            return Ok(());
        }
        self.asked_to_stop.set(Some(now));
        self.run()?.check_stopped()
    }

    /// Lets the JVM's objects that were put in columns go with their rows, if the kernel can tell when those have gone.
    pub fn release_with_rows(&self) -> Result<()> {
        self.in_columns.take().map_or(Ok(()), |claims| claims.end_with_rows(self.run()?))
    }

    fn flush_printed(&self) -> Result<()> {
        let printed = self.printed.take();
        if printed.is_empty() { Ok(()) } else { self.run()?.print(printed.into()) }
    }

    /// Passes on what has been written or printed, and forgets what has been read.
    pub fn flush(&self) -> Result<()> {
        self.flush_printed()?;
        self.write_back(|_| true)
    }

    /// As [`Env::flush`], for the variables of some spaces.
    pub(super) fn write_back(&self, is_wanted: fn(Space) -> bool) -> Result<()> {
        self.version.update(|version| version + 1);
        heap::share_all();
        let mut variables: HashMap<_, _> =
            self.variables.borrow_mut().extract_if(|key, _| is_wanted(key.0)).collect();
        let changed: Vec<_> = self.changed.borrow_mut().extract_if(.., |key| is_wanted(key.0)).collect();
        for key in changed {
            let (value, _) = variables.remove(&key).unwrap_or_default();
            let earlier = match key.variable() {
                Some(variable) => self.run()?.set(variable, value.into())?.into(),
                None => self.statics()?.insert(key.1.clone(), value).unwrap_or_default(),
            };
            if let Some(history) = &mut *self.history.borrow_mut() {
                history.before.entry(key).or_insert(earlier);
            }
        }
        self.unsettled.borrow_mut().retain(|key| !is_wanted(key.0));
        Ok(())
    }
}

/// What a run's code keeps outside the kernel, as it was at some moment. An abort puts it back.
pub struct Checkpoint {
    run: Run,
    sequences: HashMap<SmolStr, i32>,
    statics: HashMap<SmolStr, Val>,
    classes: HashSet<String>,
}

impl Checkpoint {
    pub fn take(run: Run) -> Result<Self> {
        let env = Env::new(Some(run.clone()), Arc::default());
        let sequences = env.sequences()?.clone();
        let statics = env.statics()?.clone();
        let classes = ready_classes(&run)?.lock()?.clone();
        Ok(Self { run, sequences, statics, classes })
    }
}

impl Transaction for Checkpoint {
    fn prepare(&self) -> Result<()> {
        Ok(())
    }

    fn commit(&self) -> Result<()> {
        Ok(())
    }

    fn abort(&self) -> Result<()> {
        let env = Env::new(Some(self.run.clone()), Arc::default());
        env.sequences()?.clone_from(&self.sequences);
        env.statics()?.clone_from(&self.statics);
        ready_classes(&self.run)?.lock()?.clone_from(&self.classes);
        Ok(())
    }
}

pub(super) fn once<T>(cell: &OnceCell<T>, make: impl FnOnce() -> Result<T>) -> Result<&T> {
    match cell.get() {
        Some(value) => Ok(value),
        None => make().map(|value| cell.get_or_init(|| value)),
    }
}
