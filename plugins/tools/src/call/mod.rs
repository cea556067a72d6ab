//! `rowmill call`, the engine's side of the Python package.
//!
//! Standard input brings a [`Request`] as one line of JSON, then an Arrow IPC stream for each given port, and then
//! a line break to say that they are whole. The caller keeps it open. Its end, or one more byte, stops the job. That is how
//! a caller cancels on any system, and why no job outlives a caller that is killed.
//!
//! The rows of the port that is read go to standard output as an Arrow IPC stream. They are all of the port's
//! rows only if the exit status is 0.

mod given;
mod order;
mod outlet;
mod unwritten;

use std::{
    io::{self, BufRead},
    sync::Arc,
};

use given::Table;
use outlet::Outlet;
use rowmill_sdk::{JobInfo, prelude::*, serde::Deserialize, serde_json};
use rowmill_sdk_host::workbench::{self, Adapter, AdapterRef, Added, Call, Outline, Rehearsal};
use rowmill_sdk_text::Convert;

use crate::{command, composites, parts, preview};

/// Run a job for the Python package, which sends its request to standard input
#[derive(clap::Parser)]
#[command(bin_name = "rowmill call", no_binary_name = true)]
pub struct Arguments {
    /// The job and the options, as for `rowmill run`
    #[arg(required = true, trailing_var_arg = true, allow_hyphen_values = true)]
    words: Vec<String>,
}

#[derive(Default, Deserialize)]
#[serde(crate = "rowmill_sdk::serde", default, deny_unknown_fields)]
struct Request {
    /// As `-p`, which would show a secret to whoever lists the processes.
    context: IndexMap<String, Option<String>>,
    /// The type that the caller had each value in, unless it is text. With it, no `pattern` can misread a date.
    types: IndexMap<String, String>,
    /// The ports whose rows follow the request.
    given: Vec<String>,
    read: Option<Reading>,
}

#[derive(Deserialize)]
#[serde(crate = "rowmill_sdk::serde", deny_unknown_fields)]
struct Reading {
    /// With none, it is the port that `preview` would show.
    port: Option<String>,
    /// Whether the job's writers run.
    write: bool,
}

pub fn main(arguments: Arguments) -> Result<i32> {
    let (Request { context, types, read, .. }, tables) =
        receive(io::stdin().lock()).map_err(command::invalid)?;
    let bench = workbench::open()?;
    let watcher = bench.clone();
    std::thread::Builder::new().spawn(move || {
        rowmill_sdk_os::wait_for_input();
        watcher.interrupt()
    })?;

    let outlet = read.as_ref().map(|_| Outlet::new().map(Arc::new)).transpose()?;
    let is_adapted = read.is_some() || !tables.is_empty();
    let call = Call {
        context: typed(context, &types).map_err(command::invalid)?,
        rehearses: read.as_ref().is_some_and(|read| !read.write),
        takes_output: read.is_some(),
        adapter: is_adapted.then(|| AdapterRef::new(Changes { tables, read: read.zip(outlet.clone()) })),
    };
    match (bench.call(arguments.words, call)?, outlet) {
        (0, Some(outlet)) => outlet.finish().map(|()| 0),
        (status, _) => Ok(status),
    }
}

fn typed(
    context: IndexMap<String, Option<String>>,
    types: &IndexMap<String, String>,
) -> Result<Vec<(String, Value)>> {
    let convert = |(name, text): (String, Option<String>)| {
        let Some(kind) = types.get(&name) else { return Ok((name, text.into())) };
        // The cause would quote the value, which may be a secret.
        let value = Value::from(text).convert(&Field::new("", kind.parse()?), &JobInfo::default());
        let value =
            value.map_err(|_| error!("the value for the context variable `{name}` is no valid {kind}"))?;
        Ok((name, value))
    };
    context.into_iter().map(convert).collect()
}

/// Takes in all the given rows before the job starts, so that a caller that fails midway has changed nothing.
fn receive(mut input: impl BufRead) -> Result<(Request, Vec<Arc<Table>>)> {
    let mut line = String::new();
    input.read_line(&mut line)?;
    // The parser's own message might quote a secret.
    let request: Request = serde_json::from_str(&line)
        .map_err(|_| error!("standard input holds no request of the Python package"))?;
    let receive = |port: &String| {
        Table::receive(port, &mut input).map(Arc::new).context(|| format!("the rows given for `{port}`"))
    };
    let tables = request.given.iter().map(receive).collect::<Result<_>>()?;
    match input.bytes().next().transpose()? {
        Some(b'\n') => Ok((request, tables)),
        _ => bail!("the request is cut short"),
    }
}

struct Changes {
    tables: Vec<Arc<Table>>,
    read: Option<(Reading, Arc<Outlet>)>,
}

impl Adapter for Changes {
    fn parts(&self, job: Outline, children: Vec<Outline>, feeds: Vec<(String, String)>) -> Result<Rehearsal> {
        let mut parts = parts::warning_rehearsal();
        parts.replaced = given::parts(&job, &self.tables)?;
        if self.read.as_ref().is_none_or(|(reading, _)| reading.write) {
            given::check_unread_data(&job, &parts.replaced, &feeds)?;
        }
        let Some((reading, outlet)) = &self.read else { return Ok(parts) };

        let written =
            reading.port.clone().map_or_else(|| preview::last_port(&composites::closed_job(&job)), Ok)?;
        let (component, port) = command::find_port(&job, &written)?;
        let columns = component.ports.get(port).cloned().flatten();
        let part = outlet.part(&written, columns, preview::repeats(&job, &component.name));
        if !reading.write {
            unwritten::leave_out_writers(
                &mut parts,
                &job,
                &children,
                (&component.name, port),
                outlet.clone(),
            )?;
        }
        parts.added.insert("(read)".into(), Added { inputs: vec![written], part });
        Ok(parts)
    }
}
