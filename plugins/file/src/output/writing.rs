//! The work of a writer that lays out each row as it comes, in one file or over several.

use std::{
    num::NonZeroUsize,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
};

use rowmill_sdk::{prelude::*, spread::Spread};
use rowmill_sdk_files::{Destination, OutputFile, Parts, Pending};

use super::{
    encode::{Encoder, Lines},
    text_file::TextFile,
};

#[settings]
pub struct RowsFile {
    #[serde(flatten)]
    pub text: TextFile,
    /// Picks columns by name, and gives their order and their spelling. A column's `source` is its name
    /// in the header, and its `default` stands in for null. A `datetime` that is written as a `date`
    /// shows only its day. Any other value that its new type can't hold exactly makes a bad row.
    schema: Option<Schema>,
    /// Starts a new file after this many rows: `out.csv` becomes `out0.csv`, `out1.csv` and so on, each
    /// with its header. Written again in one run, it goes on with the next number. Parts that an earlier,
    /// longer run has left are deleted.
    split_every: Option<NonZeroUsize>,
}

/// A writer, as it is planned.
pub struct Writer {
    pub encoder: Encoder,
    pub text: TextFile,
    destination: Destination,
    split_every: Option<NonZeroUsize>,
    main: Port,
}

impl RowsFile {
    pub fn plan(self, plan: &Plan) -> Result<Writer> {
        let main = plan.output("main", plan.input());
        plan.reject_output(plan.input());
        let destination = self.text.claim(plan);
        if self.split_every.is_some() {
            destination.check_splits()?;
            plan.probe()
                .inspect(|probe| probe.makes([probe.file_in("file", &self.text.file.with_file_name("*"))]));
        }
        let encoder = Encoder::new(self.schema, plan.input(), &self.text, plan.job())?;
        Ok(Writer { encoder, text: self.text, destination, split_every: self.split_every, main })
    }
}

impl Writer {
    pub fn is_split(&self) -> bool {
        self.split_every.is_some()
    }

    /// Whether no row can fail it, and its rows stay hidden until the commit.
    pub fn is_unobservable(&self) -> bool {
        self.encoder.takes_every_row() && !self.destination.is_stream()
    }

    /// `layout` is what decides how the rows look, besides their columns.
    pub fn framed(self, header: Option<String>, layout: &str, extension: &'static str) -> Result<Arc<Self>> {
        let columns = self.encoder.spelled_columns();
        let destination =
            self.text.frame(self.destination, header, &format!("{layout} {columns:?}"), extension)?;
        Ok(Arc::new(Self { destination, ..self }))
    }

    /// The work of writing `lines`.
    pub fn of_lines(
        self,
        plan: &Plan,
        lines: impl Lines,
        header: Option<String>,
        layout: &str,
        extension: &'static str,
    ) -> Result<Work> {
        let (writer, lines) = (self.framed(header, layout, extension)?, Arc::new(lines));
        plan.spreads(match writer.is_split() {
            true => Spread::Not("it has `split_every`".into()),
            false => writer.destination.spread(),
        });
        if !writer.is_split() && writer.destination.adds_plainly() {
            plan.row_wise();
        }
        Ok(Work::transform(move |run| Writing::start(writer.clone(), lines.clone(), run)))
    }
}

pub struct Writing<L> {
    pub writer: Arc<Writer>,
    lines: Arc<L>,
    files: Files,
    has_rows: AtomicBool,
}

enum Files {
    One(OutputFile),
    Split(Ordered<Parts>),
}

impl<L: Lines> Writing<L> {
    pub fn start(writer: Arc<Writer>, lines: Arc<L>, run: &Run) -> Result<Self> {
        run.set_own("FILE_NAME", writer.destination.name())?;
        let files = match writer.split_every {
            None => Files::One(writer.destination.open(run)?),
            Some(rows) => Files::Split(Ordered::new(Parts::open(&writer.destination, rows, run)?)),
        };
        Ok(Self { writer, lines, files, has_rows: false.into() })
    }

    /// Writes text that belongs to no row of the main input. It is not for a file that is split.
    pub fn write_now(&self, text: &str) -> Result<()> {
        let Files::One(file) = &self.files else { bail!("this file can't be split") };
        self.has_rows.fetch_or(!text.is_empty(), Relaxed);
        file.write_now(&self.writer.text.encoding.encoded(text)?)
    }
}

impl<L: Lines> Transform for Writing<L> {
    fn process(&self, rows: Batch, out: &mut Out) -> Result<()> {
        let Writer { encoder, main, .. } = &*self.writer;
        let (rows, encoded) = encoder.encode_good(rows, &*self.lines, out)?;
        self.has_rows.fetch_or(!rows.is_empty(), Relaxed);
        match &self.files {
            Files::One(file) => file.write_in_turn(encoded.bytes(), out)?,
            Files::Split(parts) => {
                let mut parts = out.turn(parts)?;
                let mut done = 0;
                let mut pending = None;
                while done < rows.len() {
                    // Each part that is pending holds its file open.
                    pending.take().map_or(Ok(()), Pending::write)?;
                    let count = parts.make_room(rows.len() - done)?;
                    pending = Some(match count == rows.len() {
                        true => parts.file.put(encoded.bytes())?,
                        false => {
                            parts.file.put(encoder.encode(&rows.slice(done, count), &*self.lines)?.bytes())?
                        }
                    });
                    done += count;
                }
                drop(parts);
                pending.map_or(Ok(()), Pending::write)?;
            }
        }
        // The next writer of these rows takes the same buffers.
        drop(encoded);
        out.deliver(*main, rows)
    }

    fn finish(&self, _run: &Run) -> Result<Option<Rest>> {
        if !self.has_rows.load(Relaxed) {
            match &self.files {
                Files::One(file) => self.writer.text.end_empty(file)?,
                Files::Split(parts) => self.writer.text.end_empty(&parts.lock()?.file)?,
            }
        }
        Ok(None)
    }
}
