//! A reader whose records all go to one port.

use std::sync::{Arc, Mutex};

use rowmill_sdk::prelude::*;
use rowmill_sdk_files::FilePorts;
use rowmill_sdk_text::{Parser, ReadOptions};

use super::{Cutter, Divisible, Feed, FileOptions, Grammar, Head, LineOptions, Record, Rows, Split};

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

/// A reader's ports, and the parsers of its columns.
pub struct Output {
    ports: FilePorts,
    parsers: Vec<Parser>,
}

impl Output {
    /// Declares the `main` and `reject` ports.
    pub fn declare(
        plan: &Plan,
        source: &FileOptions,
        schema: &Schema,
        options: &ReadOptions,
    ) -> Result<Self> {
        let ports = source.ports(plan, schema)?;
        let parsers = Parser::for_each(schema, options, plan.job()).map_err(|error| error.at(["schema"]))?;
        Ok(Self { ports, parsers })
    }

    /// The work of reading. Its first run goes on from `begun`, if planning has opened the file.
    pub fn read<F: Format>(self, plan: &Plan, format: F, begun: Option<Cutter<F::Layout>>) -> Work {
        let has_begun = begun.is_some();
        let (planned, begun) = (Arc::new((format, self)), Mutex::new(begun));
        plan.spreads(super::spread(planned.clone()));
        if !has_begun {
            let source = &planned.0.options().source;
            source.probe(plan);
            // Only a glob's plan lets a broken file be rejected.
            if source.file.glob.is_none() {
                plan.reads_item_file("file");
            }
        }
        Work::source(move |run| {
            let (format, output) = &*planned;
            let mut cutter = begun.lock()?.take().map_or_else(|| Cutter::new(format.options(), run), Ok)?;
            if run.favours_bulk()? {
                cutter.cut_in_bulk();
            }
            let parsers = Parser::for_run(&output.parsers, output.ports.main, output.ports.reject, run)?;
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

impl<F: Format> Reading<F> {
    /// The error for a file that seems cut short, if `rows` are all of it, so that none has been sent.
    fn cut_short(&self, rows: &Rows<F::Layout>) -> Result<Option<Error>> {
        let Some(last) = rows.records.last().filter(|last| rows.file.is_one_split && rows.is_unended(last))
        else {
            return Ok(None);
        };
        let (batch, bad) = self.planned.0.parse(rows, std::slice::from_ref(last), &self.parsers)?;
        let cut_short = BadRow::cut_short(Error::new(""));
        Ok(bad.first().filter(|bad| bad.error.code == cut_short.code).map(|bad| bad.located(&batch)))
    }
}

impl<F: Format> Source for Reading<F> {
    type Split = Split<F::Layout>;

    fn next_split(&self, _: &Run) -> Result<Option<Self::Split>> {
        self.feed.next(|head| self.planned.0.survey(head))
    }

    fn read(&self, split: Self::Split, out: &mut Out) -> Result<()> {
        let (format, Output { ports, .. }) = &*self.planned;
        let Some(mut morsel) = self.feed.join(split, ports, out)?.map(|(morsel, _)| morsel) else {
            return Ok(());
        };
        morsel.check_later_headers();
        if !format.options().check_encoding {
            morsel.mend_text();
        }
        let (failure, rows) = (morsel.failure.take(), morsel.into_rows(out)?);
        let name = &*rows.file.name;
        if !out.stops_at_bad_row()
            && let Some(cause) = self.cut_short(&rows)?.filter(|cause| ports.is_bad_file(cause))
        {
            out.drop_rows(rows.records.len() - 1, "rows of broken files");
            return ports.reject_file(name, cause, out);
        }
        for records in rows.records.chunks(MOST_CELLS / self.parsers.len().max(1)) {
            let (batch, mut bad) = format.parse(&rows, records, &self.parsers)?;
            if ports.reject.is_read() {
                rows.quote_records(records, &mut bad);
            }
            if !ports.send(name, batch, bad, out)? {
                break;
            }
        }
        failure.map_or(Ok(()), Err)
    }

    fn progress(&self) -> Option<(u64, u64)> {
        self.feed.progress()
    }
}
