//! The rows at one port of a job, as they come, while it is rehearsed on another thread.

use std::{
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::Relaxed},
        mpsc::{Receiver, SyncSender, sync_channel},
    },
    thread::JoinHandle,
};

use rowmill_sdk::{ErrorKind, prelude::*};
use rowmill_sdk_host::{
    workbench,
    workbench::{Account, Added, Message, Part, Rehearsal, Setup},
};

use crate::parts;

/// The status of a job that was stopped because no more rows were wanted.
const CUT_SHORT: u8 = 141;

/// What to run, and how much of it.
pub struct Tap {
    pub setup: Setup,
    pub rehearsal: Rehearsal,
    pub port: String,
    /// The job stops after this many rows.
    pub limit: usize,
    /// Whether the port's subjob may run again, so that the job has to go on after it.
    pub repeats: bool,
}

impl Tap {
    /// All the rows at `port` of a job that is given as text.
    pub fn of_text(text: String, port: &str) -> Self {
        let setup = Setup { text: Some(text), ..Setup::of("reader.toml") };
        Self {
            setup,
            rehearsal: parts::warning_rehearsal(),
            port: port.into(),
            limit: usize::MAX,
            repeats: false,
        }
    }

    /// Starts the job, and waits until the port's columns are known.
    pub fn open(self) -> Result<Stream> {
        let Self { setup, mut rehearsal, port, limit, repeats } = self;
        let (sender, messages) = sync_channel(2);
        let outlet = Arc::new(Outlet { sender: sender.clone(), wanted: limit.into(), repeats });
        let part = Part::planned_by(move |plan, _| {
            plan.effects(|effects| effects.ordered = true);
            let (outlet, schema) = (outlet.clone(), plan.input().clone());
            Ok(Work::transform(move |_| {
                outlet.send(Sent::Columns(schema.clone()))?;
                Ok(Tapping(outlet.clone()))
            }))
        });
        rehearsal.added.insert("(tap)".into(), Added { inputs: vec![port], part });
        let bench = workbench::open()?;
        let job = std::thread::Builder::new().spawn(move || {
            let account = bench.rehearse(setup, rehearsal);
            // The kernel may keep the part for longer, so the channel doesn't close by itself.
            let _ = sender.send(Sent::End);
            account
        })?;
        let mut stream =
            Stream { schema: None, messages: Some(messages), job: Some(job), has_changed_columns: false };
        if let Some(Sent::Columns(schema)) = stream.receive() {
            stream.schema = Some(schema);
        }
        Ok(stream)
    }

    /// Runs the job to its end or its limit, and gives the rows. It fails if the job does.
    pub fn collect(self) -> Result<Collected> {
        let mut stream = self.open()?;
        let (schema, batches) = (stream.schema.clone().unwrap_or_default(), stream.by_ref().collect());
        let account = stream.end()?;
        succeeded(&account).map(|()| Collected { schema, batches, account })
    }
}

pub struct Collected {
    pub schema: Schema,
    pub batches: Vec<Batch>,
    pub account: Account,
}

/// Fails as the job did, unless it was only cut short.
pub fn succeeded(account: &Account) -> Result<()> {
    let failure = account.failure.iter().filter(|_| account.exit_code != CUT_SHORT);
    let as_error = |message: &Message| {
        let mut error = Error::new(&message.text);
        error.help = message.help.clone();
        error
    };
    Error::all(account.mistakes.iter().chain(failure).map(as_error))
}

/// What ends a rehearsal quietly.
pub fn enough() -> Error {
    error!("no more rows are wanted").of_kind(ErrorKind::OutputClosed)
}

enum Sent {
    /// Comes each time that the port's subjob starts.
    Columns(Schema),
    Rows(Batch),
    End,
}

struct Outlet {
    sender: SyncSender<Sent>,
    wanted: AtomicUsize,
    repeats: bool,
}

impl Outlet {
    fn send(&self, sent: Sent) -> Result<()> {
        self.sender.send(sent).map_err(|_| enough())
    }
}

struct Tapping(Arc<Outlet>);

impl Transform for Tapping {
    fn process(&self, rows: Batch, _: &mut Out) -> Result<()> {
        let take = |wanted: usize| Some(wanted.saturating_sub(rows.len()));
        let wanted = self.0.wanted.fetch_update(Relaxed, Relaxed, take).unwrap_or_default();
        self.0.send(Sent::Rows(rows.slice(0, rows.len().min(wanted))))?;
        if rows.len() < wanted { Ok(()) } else { Err(enough()) }
    }

    fn finish(&self, _: &Run) -> Result<Option<Rest>> {
        if self.0.repeats { Ok(None) } else { Err(enough()) }
    }
}

/// Gives the batches in order. Only [`Stream::end`] tells whether they were all there are.
pub struct Stream {
    /// Absent if the job ended before the port's subjob started.
    pub schema: Option<Schema>,
    messages: Option<Receiver<Sent>>,
    job: Option<JoinHandle<Result<Account>>>,
    has_changed_columns: bool,
}

impl Stream {
    fn receive(&mut self) -> Option<Sent> {
        let sent = self.messages.as_ref()?.recv().ok().filter(|sent| !matches!(sent, Sent::End));
        if sent.is_none() {
            self.messages = None;
        }
        sent
    }

    /// Stops the job if it is still running, and tells how it went.
    pub fn end(&mut self) -> Result<Account> {
        self.messages = None;
        let job = self.job.take().ok_or_else(|| error!("the job has ended already"))?;
        let account = job.join().map_err(|_| error!("the job's thread panicked"))?;
        if self.has_changed_columns {
            bail!("the port's columns are not the same each time that its subjob runs");
        }
        account
    }
}

impl Iterator for Stream {
    type Item = Batch;

    fn next(&mut self) -> Option<Batch> {
        loop {
            match self.receive()? {
                Sent::Rows(rows) if !rows.is_empty() => return Some(rows),
                // Rows with other columns can't be taken for the first ones.
                Sent::Columns(schema) if Some(&schema) != self.schema.as_ref() => {
                    self.has_changed_columns = true;
                    self.messages = None;
                }
                _ => {}
            }
        }
    }
}

impl Drop for Stream {
    /// The kernel shows nothing while a job is on the workbench, so none may be left there.
    fn drop(&mut self) {
        let _ = self.end();
    }
}
