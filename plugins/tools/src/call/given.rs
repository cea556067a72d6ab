//! The rows that a caller gives in place of a component's.

use std::{
    fs::File,
    io::{self, BufReader, Read, Seek, SeekFrom},
    sync::{Arc, Mutex},
};

use arrow_ipc::{reader::StreamReader, writer::StreamWriter};
use arrow_schema::{DataType, Field as ArrowField, SchemaRef};
use rowmill_sdk::{
    JobInfo, Lookup, Origin, Reach, Splits,
    arrow_array::{ArrayRef, RecordBatch},
    prelude::*,
};
use rowmill_sdk_host::workbench::{Outline, Part};
use rowmill_sdk_text::Convert;

use super::order::Step;
use crate::{
    command,
    parts::{self, Ports},
};

/// The rows for one port. They wait in a temporary file, since a loop or a retry reads them again.
pub struct Table {
    /// The port, as the caller wrote it.
    name: Arc<str>,
    layout: SchemaRef,
    file: Mutex<File>,
}

impl Table {
    /// Reads one Arrow IPC stream, and nothing after it.
    pub fn receive(name: &str, input: impl Read) -> Result<Self> {
        let batches = StreamReader::try_new(input, None)?;
        let layout = batches.schema();
        let file = tempfile::tempfile()?;
        let mut writer = StreamWriter::try_new_buffered(&file, &layout)?;
        for batch in batches {
            writer.write(&batch?)?;
        }
        writer.finish()?;
        drop(writer);
        Ok(Self { name: name.into(), layout, file: file.into() })
    }

    /// Its rows in batches of the usual size, each with the number of its first row.
    fn batches(self: Arc<Self>) -> Result<impl Iterator<Item = Result<(u64, RecordBatch)>>> {
        let mut stored = StreamReader::try_new(BufReader::new(Cursor { table: self, position: 0 }), None)?;
        let (mut rest, mut next_row) = (RecordBatch::new_empty(stored.schema()), 1);
        Ok(std::iter::from_fn(move || {
            while rest.num_rows() == 0 {
                match stored.next()? {
                    Ok(batch) => rest = batch,
                    Err(error) => return Some(Err(error.into())),
                }
            }
            let rows = rest.num_rows().min(Batch::USUAL_ROWS);
            let first = (next_row, rest.slice(0, rows));
            rest = rest.slice(rows, rest.num_rows() - rows);
            next_row += rows as u64;
            Some(Ok(first))
        }))
    }

    fn field(&self, column: &ArrowField) -> Result<Field> {
        let (name, layout) = (column.name(), column.data_type());
        let kind = if is_uuid(column) { Some(Type::String) } else { rowmill_sdk_arrow::kind_of(layout) };
        // What another extension type stores is not its value. For a period of pandas it is a count from 1970.
        let extension = column.extension_type_name().filter(|_| kind != Some(Type::String));
        kind.filter(|_| extension.is_none()).map(|kind| Field::new(name, kind)).ok_or_else(|| {
            let layout = extension.map_or_else(|| layout.to_string(), String::from);
            error!(
                "the column `{name}` of the rows given for `{}` holds {layout}, which no type here can",
                self.name
            )
            .help("convert it to text or to numbers first")
        })
    }

    /// Where each column of `schema` is. Only one with a `default` may be missing.
    fn positions(&self, schema: &Schema) -> Result<Vec<Option<usize>>> {
        let columns = self.layout.fields();
        let names = || columns.iter().map(|column| column.name().as_str());
        let position = |field: &Field| {
            let among = |spelling: fn(&str) -> String, wanted: &str| -> Vec<usize> {
                let wanted = spelling(wanted);
                (0..columns.len()).filter(|&position| spelling(columns[position].name()) == wanted).collect()
            };
            let spellings = [str::to_owned, Field::plain_name].into_iter();
            let mut matches = spellings
                .flat_map(|spelling| [among(spelling, &field.name), among(spelling, field.source_name())]);
            match matches.find(|found| !found.is_empty()).as_deref() {
                Some(&[only]) => self.field(&columns[only]).map(|_| Some(only)),
                Some(_) => bail!(
                    "the rows given for `{}` have several columns named like `{}`",
                    self.name,
                    field.name
                ),
                None if field.default.is_some() => Ok(None),
                None => {
                    Err(error!("the rows given for `{}` have no column named `{}`", self.name, field.name)
                        .suggest(&field.name, names()))
                }
            }
        };
        schema.iter().map(position).collect()
    }
}

fn is_uuid(column: &ArrowField) -> bool {
    column.extension_type_name() == Some("arrow.uuid") && *column.data_type() == DataType::FixedSizeBinary(16)
}

/// One reader's place in a table's file. The items of a parallel loop each have their own.
struct Cursor {
    table: Arc<Table>,
    position: u64,
}

impl Read for Cursor {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        let mut file = self.table.file.lock().map_err(|_| io::Error::other("another reader panicked"))?;
        file.seek(SeekFrom::Start(self.position))?;
        file.read(into).inspect(|&read| self.position += read as u64)
    }
}

/// The part for each component that has a port among `tables`.
pub fn parts(job: &Outline, tables: &[Arc<Table>]) -> Result<IndexMap<String, Part>> {
    let mut by_component = IndexMap::<String, IndexMap<String, Arc<Table>>>::new();
    for table in tables {
        let (component, port) = command::find_port(job, &table.name)?;
        // A mistake that needs no data is found before any subjob has written.
        component
            .ports
            .get(port)
            .into_iter()
            .flatten()
            .try_for_each(|schema| table.positions(schema).map(drop))?;
        if by_component
            .entry(component.name.clone())
            .or_default()
            .insert(port.into(), table.clone())
            .is_some()
        {
            bail!("rows are given twice for `{}`", table.name);
        }
    }
    let part = |tables| Part::planned_by(move |plan, ports| give(plan, ports, &tables));
    Ok(by_component.into_iter().map(|(name, tables)| (name, part(tables))).collect())
}

/// Fails if the job goes on to move, delete or change what a replaced reader would have read, since its rows
/// would be taken for loaded. `feeds` pairs writers with the components that name the same data to read it.
pub fn check_unread_data(
    job: &Outline,
    given: &IndexMap<String, Part>,
    feeds: &[(String, String)],
) -> Result<()> {
    let steps = Step::all(job, &[]);
    let find = |name: &String| steps.iter().find(|step| step.component.name == *name);
    for (writer, reader) in
        feeds.iter().filter(|(writer, reader)| given.contains_key(reader) && !given.contains_key(writer))
    {
        let (Some(action), Some(source)) = (find(writer), find(reader)) else { continue };
        let is_action = action.component.reach == Reach::Writes && action.component.inputs.is_empty();
        if is_action && source.may_precede(action) {
            return Err(error!("`{writer}` may move or change the data of `{reader}`, which is not read when its rows are given")
                .help(format!("disable `{writer}` for such a run, with a context variable in its `enabled`")));
        }
    }
    Ok(())
}

fn give(plan: &Plan, ports: &Ports, tables: &IndexMap<String, Arc<Table>>) -> Result<Work> {
    let mut ports = ports.clone();
    let mut supplies = Vec::new();
    for (name, table) in tables {
        let schema = match ports.shift_remove(name).flatten() {
            Some(schema) => schema,
            None => table.layout.fields().iter().map(|column| table.field(column)).collect::<Result<_>>()?,
        };
        // Bad rows go where a reader's would. With several tables, no one port has the columns of them all.
        if tables.len() == 1 && ports.get("reject").is_some_and(|reject| can_take(reject.as_ref(), &schema)) {
            ports.shift_remove("reject");
            plan.reject_output(&schema);
        }
        let (port, positions) = (plan.output(name, &schema), table.positions(&schema)?);
        supplies.push(Arc::new(Supply {
            table: table.clone(),
            port,
            schema,
            positions,
            job: plan.job().clone(),
        }));
    }
    parts::declare(plan, &ports);
    Ok(Work::transform(move |_| Ok(Giving(supplies.clone()))))
}

/// Whether a `reject` port with these columns is the usual one for rows of `schema`.
fn can_take(reject: Option<&Schema>, schema: &Schema) -> bool {
    reject.is_none_or(|reject| reject.names().take_while(|name| *name != "errorCode").eq(schema.names()))
}

/// A table, matched to the columns of its port.
struct Supply {
    table: Arc<Table>,
    port: Port,
    schema: Schema,
    positions: Vec<Option<usize>>,
    job: JobInfo,
}

impl Supply {
    fn send(&self, first_row: u64, batch: &RecordBatch, out: &mut Out) -> Result<()> {
        let mut bad = Vec::new();
        let columns = self.schema.iter().zip(&self.positions).map(|(field, position)| match *position {
            Some(position) => {
                let is_uuid = is_uuid(self.table.layout.field(position));
                let array = batch.column(position);
                let column = rowmill_sdk_arrow::convert(array, is_uuid, field, &self.job, &mut bad)?;
                self.refuse_rounded(array, &column, field, &mut bad)?;
                Ok(column)
            }
            None => Column::repeat(field.kind, &field.default.clone().unwrap_or_default(), batch.num_rows()),
        });
        let rows = Batch::new(batch.num_rows(), columns.collect::<Result<_>>()?)?;
        let origin = Origin::consecutive(format!("given.{}", self.table.name).into(), first_row);
        let good = out.reject(rows.with_origin(origin), bad)?;
        out.send(self.port, good)
    }

    /// An integer or a decimal converts to the nearest float. Each one that has lost digits in `column` joins `bad`.
    fn refuse_rounded(
        &self,
        array: &ArrayRef,
        column: &Column,
        field: &Field,
        bad: &mut Vec<BadRow>,
    ) -> Result<()> {
        let is_float = |kind| matches!(kind, Type::Float | Type::Double);
        let kind = rowmill_sdk_arrow::kind_of(array.data_type());
        let Some(kind) = kind.filter(|&kind| is_float(field.kind) && kind.is_number() && !is_float(kind))
        else {
            return Ok(());
        };
        let source = Field::new("", kind);
        let originals = rowmill_sdk_arrow::convert(array, false, &source, &self.job, &mut Vec::new())?;
        for (row, (original, near)) in originals.values().zip(column.values()).enumerate() {
            let is_converted = !original.is_null() && !near.is_null();
            if is_converted && !near.convert(&source, &self.job).is_ok_and(|back| back == original) {
                let error = error!("{original} has more digits than a {} holds", field.kind);
                bad.push(BadRow::new(row, error.in_column(&field.name)));
            }
        }
        Ok(())
    }
}

struct Giving(Vec<Arc<Supply>>);

impl Transform for Giving {
    fn process(&self, rows: Batch, out: &mut Out) -> Result<()> {
        out.drop_rows(rows.len(), "replaced by given rows");
        Ok(())
    }

    fn load(&self, _: Lookup, _: Batch, _: &mut Out) -> Result<()> {
        Ok(())
    }

    fn finish(&self, _: &Run) -> Result<Option<Rest>> {
        let mut splits = Vec::new();
        for supply in self.0.iter().cloned() {
            let batches = supply.table.clone().batches()?;
            splits.push(batches.map(move |batch| Ok((supply.clone(), batch?))));
        }
        let send = |(supply, (first_row, batch)): (Arc<Supply>, _), out: &mut Out| {
            supply.send(first_row, &batch, out)
        };
        Ok(Some(Rest::new(Splits::new(splits.into_iter().flatten(), send))))
    }
}
