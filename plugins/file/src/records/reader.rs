//! A reader whose records all go to one port.

use std::sync::{Arc, Mutex};

use rowmill_sdk::prelude::*;
use rowmill_sdk_text::{Parser, ReadOptions};

use super::{Cutter, Divisible, Feed, Grammar, Head, LineOptions, Record, Rows, Split};

/// The most cells in a batch. Short rows under a wide schema would otherwise fill memory.
const MOST_CELLS: usize = 1 << 20;

/// How the records of a file become rows.
pub trait Format: Send + Sync + 'static {
    /// What a file's head says of its columns.
    type Layout: Send + Sync + 'static;

    fn options(&self) -> &LineOptions;

    /// Finds how to read a file, and moves `head` to its first row.
    fn survey(&self, head: &mut Head) -> Result<(Grammar, Self::Layout)>;

    /// Some records as a batch, and the bad ones among them.
    fn parse(
        &self,
        rows: &Rows<Self::Layout>,
        records: &[Record],
        parsers: &[Parser],
    ) -> Result<(Batch, Vec<BadRow>)>;
}

/// A reader's `main` port, and the parsers of its columns.
pub struct Output {
    main: Port,
    reject: Port,
    parsers: Vec<Parser>,
}

impl Output {
    /// Declares the `main` and `reject` ports.
    pub fn declare(plan: &Plan, schema: &Schema, options: &ReadOptions) -> Result<Self> {
        let main = plan.output("main", schema);
        let reject = plan.reject_output(schema);
        let parsers = Parser::for_each(schema, options, plan.job()).map_err(|error| error.at(["schema"]))?;
        Ok(Self { main, reject, parsers })
    }

    /// The work of reading. Its first run goes on from `begun`, if planning has opened the file.
    pub fn read<F: Format>(self, plan: &Plan, format: F, begun: Option<Cutter<F::Layout>>) -> Work {
        let has_begun = begun.is_some();
        let (planned, begun) = (Arc::new((format, self)), Mutex::new(begun));
        plan.spreads(super::spread(planned.clone()));
        if !has_begun {
            planned.0.options().source.probe(plan);
        }
        Work::source(move |run| {
            let (format, output) = &*planned;
            let mut cutter =
                begun.lock()?.take().map_or_else(|| Cutter::new(&format.options().source, run), Ok)?;
            if run.favours_bulk()? {
                cutter.cut_in_bulk();
            }
            let parsers = Parser::for_run(&output.parsers, output.main, output.reject, run)?;
            Ok(Reading { feed: Feed::new(cutter, format.options(), ()), parsers, planned: planned.clone() })
        })
    }
}

impl<F: Format> Divisible for (F, Output) {
    type Layout = F::Layout;
    type Key = ();

    fn options(&self) -> &LineOptions {
        self.0.options()
    }

    fn survey(&self, head: &mut Head) -> Result<(Grammar, F::Layout)> {
        self.0.survey(head)
    }
}

struct Reading<F: Format> {
    planned: Arc<(F, Output)>,
    feed: Feed<F::Layout, ()>,
    parsers: Vec<Parser>,
}

impl<F: Format> Source for Reading<F> {
    type Split = Split<F::Layout>;

    fn next_split(&self, _: &Run) -> Result<Option<Self::Split>> {
        self.feed.next(|head| self.planned.0.survey(head))
    }

    fn read(&self, split: Self::Split, out: &mut Out) -> Result<()> {
        let Some(mut morsel) = self.feed.join(split, out)?.map(|(morsel, _)| morsel) else { return Ok(()) };
        if !self.planned.0.options().check_encoding {
            morsel.mend_text();
        }
        let (failure, rows) = (morsel.failure.take(), morsel.into_rows(out)?);
        let ((format, Output { main, reject, .. }), parsers) = (&*self.planned, &self.parsers);
        for records in rows.records.chunks(MOST_CELLS / parsers.len().max(1)) {
            let (batch, mut bad) = format.parse(&rows, records, parsers)?;
            if reject.is_read() {
                rows.quote_records(records, &mut bad);
            }
            let stops = !bad.is_empty() && out.stops_at_bad_row();
            let good = out.reject(batch, bad)?;
            out.send(*main, good)?;
            if stops {
                break;
            }
        }
        failure.map_or(Ok(()), Err)
    }

    fn progress(&self) -> Option<(u64, u64)> {
        self.feed.progress()
    }
}
