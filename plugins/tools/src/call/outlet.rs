//! The rows of one port, as an Arrow IPC stream on standard output.

use std::{
    fs::File,
    io::{self, IoSlice, Write},
    sync::{
        Arc, Mutex,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
};

use arrow_ipc::writer::StreamEncoder;
use arrow_schema::{DataType, Field as ArrowField, Schema as ArrowSchema, SchemaRef};
use rowmill_sdk::{
    Lifetime, Transaction, TransactionRef,
    arrow_array::{ArrayRef, RecordBatch, RecordBatchOptions, cast::AsArray, types::*},
    arrow_buffer::Buffer,
    prelude::*,
    tracing,
};
use rowmill_sdk_host::workbench::Part;

use crate::stream;

pub struct Outlet(Mutex<State>);

struct State {
    output: File,
    port: String,
    /// The port's columns, if `check` can tell them.
    expected: Option<Schema>,
    /// Whether the port's subjob may run any number of times.
    repeats: bool,
    /// The stream's columns and its encoder, once it has begun.
    stream: Option<(SchemaRef, StreamEncoder)>,
    /// Whether rows have gone out whose subjob has then failed.
    has_failed_rows: bool,
    has_committed: bool,
}

impl Outlet {
    pub fn new() -> Result<Self> {
        Ok(Self(Mutex::new(State {
            output: standard_output()?,
            port: String::new(),
            expected: None,
            repeats: false,
            stream: None,
            has_failed_rows: false,
            has_committed: false,
        })))
    }

    /// The component that reads `port` into the stream.
    pub fn part(self: &Arc<Self>, port: &str, expected: Option<Schema>, repeats: bool) -> Part {
        if let Ok(mut state) = self.0.lock() {
            (state.port, state.expected, state.repeats) = (port.into(), expected, repeats);
        }
        let outlet = self.clone();
        Part::planned_by(move |plan, _| {
            let (outlet, layout) = (outlet.clone(), layout_of(plan.input()));
            let main = plan.output("main", plan.input());
            Ok(Work::transform(move |run| {
                outlet.0.lock()?.begin(&layout)?;
                let delivery =
                    Arc::new(Delivery { outlet: outlet.clone(), has_rows: AtomicBool::new(false) });
                run.enlist(Lifetime::Subjob, TransactionRef::sharing(delivery.clone()))?;
                Ok(Sending { delivery, layout: layout.clone(), main, order: Ordered::default() })
            }))
        })
    }

    /// Whether the port can give no more rows.
    pub fn is_complete(&self) -> bool {
        self.0.lock().is_ok_and(|state| state.has_committed && !state.repeats)
    }

    /// Ends the stream of a job that has succeeded. Fails unless the stream holds just the port's rows.
    pub fn finish(&self) -> Result<()> {
        let state = &mut *self.0.lock()?;
        let port = state.port.clone();
        if state.has_failed_rows {
            bail!("the subjob of `{port}` failed after it had given rows, although the job has gone on");
        }
        if !state.has_committed {
            let layout = state.expected.as_ref().filter(|_| state.repeats).map(layout_of);
            state.begin(&layout.ok_or_else(|| error!("the job has ended without the rows of `{port}`"))?)?;
            tracing::warn!("`{port}` has no rows, since its subjob has never run to its end");
        }
        let end = state.stream.take().map(|(_, encoder)| encoder.finish()).transpose()?;
        state.write(&end.unwrap_or_default())
    }
}

impl State {
    /// Sends the columns at once, since the caller waits for them before it asks for rows.
    fn begin(&mut self, layout: &SchemaRef) -> Result<()> {
        match &self.stream {
            Some((first, _)) if first == layout => Ok(()),
            Some(_) => {
                bail!("the columns of `{}` are not the same each time that its subjob runs", self.port)
            }
            None => {
                self.stream = Some((layout.clone(), StreamEncoder::try_new(layout)?));
                self.send(&RecordBatch::new_empty(layout.clone()))
            }
        }
    }

    fn send(&mut self, rows: &RecordBatch) -> Result<()> {
        let (_, encoder) = self.stream.as_mut().ok_or_else(stream::enough)?;
        let buffers = encoder.encode(rows)?;
        self.write(&buffers)
    }

    /// The buffers are the columns' own, so the pipe gets the only copy.
    fn write(&mut self, buffers: &[Buffer]) -> Result<()> {
        let filled = buffers.iter().filter(|buffer| !buffer.is_empty());
        let mut slices: Vec<_> = filled.map(|buffer| IoSlice::new(buffer)).collect();
        let mut left = &mut slices[..];
        while !left.is_empty() {
            match self.output.write_vectored(left) {
                Ok(written) => IoSlice::advance_slices(&mut left, written),
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Err(error) if error.kind() == io::ErrorKind::BrokenPipe => return Err(stream::enough()),
                Err(error) => return Err(error.into()),
            }
        }
        Ok(())
    }
}

/// Notes how one run of the port's subjob ends. Rows that have gone out can't be taken back.
struct Delivery {
    outlet: Arc<Outlet>,
    has_rows: AtomicBool,
}

impl Transaction for Delivery {
    fn prepare(&self) -> Result<()> {
        Ok(())
    }

    fn commit(&self) -> Result<()> {
        self.outlet.0.lock()?.has_committed = true;
        Ok(())
    }

    fn abort(&self) -> Result<()> {
        self.outlet.0.lock()?.has_failed_rows |= self.has_rows.load(Relaxed);
        Ok(())
    }
}

struct Sending {
    delivery: Arc<Delivery>,
    layout: SchemaRef,
    main: Port,
    order: Ordered<()>,
}

impl Transform for Sending {
    fn process(&self, rows: Batch, out: &mut Out) -> Result<()> {
        let arrays = rows.columns().iter().map(array_of).collect::<Result<_>>()?;
        let options = RecordBatchOptions::new().with_row_count(Some(rows.len()));
        let batch = RecordBatch::try_new_with_options(self.layout.clone(), arrays, &options)?;
        {
            let _turn = out.turn(&self.order)?;
            if !self.delivery.has_rows.swap(true, Relaxed) {
                out.note_lasting("its rows have gone to the caller".into())?;
            }
            self.delivery.outlet.0.lock()?.send(&batch)?;
        }
        out.deliver(self.main, rows)
    }
}

/// Every library takes decimals of 128 bits, which is not so for 64.
fn type_of(kind: Type) -> DataType {
    match kind {
        Type::Decimal { precision, scale } => DataType::Decimal128(precision, scale as i8),
        _ => kind.arrow(),
    }
}

fn layout_of(schema: &Schema) -> SchemaRef {
    let fields = schema.iter().map(|field| ArrowField::new(&field.name, type_of(field.kind), true));
    Arc::new(ArrowSchema::new(fields.collect::<Vec<_>>()))
}

/// Texts are copied out of the buffers that they point into, which hold other columns and rows too.
fn array_of(column: &Column) -> Result<ArrayRef> {
    let column = rowmill_sdk_arrow::plain_decimals(column)?;
    let array = column.array();
    Ok(match array.data_type() {
        DataType::Utf8View if !column.texts().data_buffers().is_empty() => Arc::new(column.texts().gc()),
        DataType::BinaryView => Arc::new(array.as_binary_view().gc()),
        DataType::Decimal64(..) => {
            let wide = array.as_primitive::<Decimal64Type>().unary::<_, Decimal128Type>(Into::into);
            Arc::new(wide.with_data_type(type_of(column.kind())))
        }
        _ => array.clone(),
    })
}

/// Standard output without the buffer that searches it for line breaks.
fn standard_output() -> io::Result<File> {
    let [output, _] = rowmill_sdk_os::output_streams();
    // A pipe that holds a whole batch lets the job go on while the caller reads. If it is refused, all still works.
    #[cfg(target_os = "linux")]
    let _ = output.as_ref().map(|pipe| rustix::pipe::fcntl_setpipe_size(pipe, 1 << 20));
    output
}
