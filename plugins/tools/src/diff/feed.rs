//! A job that takes its rows from this thread, for work that may have to spill to disk.

use std::sync::{
    Arc, Mutex, OnceLock,
    mpsc::{SyncSender, sync_channel},
};

use rowmill_sdk::{Splits, prelude::*};
use rowmill_sdk_host::workbench::{Added, Part};

use super::Options;
use crate::stream::{self, Stream, Tap};

/// `--memory` is shared alike by two sorts, the count of the keys, and the rows that wait for an equal one.
const SHARES: usize = 4;

pub struct Feed<T> {
    /// Dropped ahead of `stream`, which waits for the job to end.
    sender: SyncSender<T>,
    stream: Stream,
    /// The bytes in one share of the memory.
    pub share: usize,
}

impl<T: Send + 'static> Feed<T> {
    /// Starts the `job`, in which a part named `rows` gives what `to_rows` makes of each item that is sent.
    pub fn start(
        job: &str,
        schema: Schema,
        options: &Options,
        to_rows: impl Fn(T) -> Result<Batch> + Send + Sync + 'static,
    ) -> Result<Self> {
        let (sender, items) = sync_channel(2);
        let shared = Arc::new((Mutex::new(Some(items)), OnceLock::new(), to_rows));
        let for_job = shared.clone();
        let part = Part::planned_by(move |plan, _| {
            let (main, shared) = (plan.output("main", &schema), for_job.clone());
            Ok(Work::source(move |run| {
                let total = run.budget()?.total;
                let other_shares = run.reserve()?;
                other_shares.resize(total - shared.1.get_or_init(|| total / SHARES))?;
                let items = shared.0.lock()?.take().into_iter().flatten();
                let shared = shared.clone();
                Ok(Splits::new(items.map(Ok), move |item, out: &mut Out| {
                    let _held_while_rows_come = &other_shares;
                    out.send(main, shared.2(item)?)
                }))
            }))
        });
        let mut tap = Tap::of_text(job.into(), "result");
        tap.setup.memory.clone_from(&options.memory);
        tap.rehearsal.added.insert("rows".into(), Added { inputs: Vec::new(), part });
        let mut stream = tap.open()?;
        let Some(&share) = shared.1.get() else {
            stream::succeeded(&stream.end()?)?;
            bail!("a job of the comparison did not start");
        };
        Ok(Self { sender, stream, share })
    }

    /// If the job has failed, the end of its stream says why.
    pub fn send(&self, item: T) {
        let _ = self.sender.send(item);
    }

    /// Ends the input, and gives the rows of the component named `result`.
    pub fn into_result(self) -> Stream {
        self.stream
    }
}
