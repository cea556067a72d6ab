//! `rowmill preview`.

mod json;
pub mod needed;

use std::{io, num::NonZeroUsize, path::PathBuf};

use rowmill_sdk::prelude::*;
use rowmill_sdk_host::workbench::{Outline, Setup};

use crate::{
    command::{self, FAILED, INVALID, JobOptions},
    composites, parts,
    stream::{self, Tap},
    table::{self, Table},
    words,
};

const WIDEST_CELL: usize = 40;

/// Show the first rows at a port. Nothing is written or sent, and no state moves
#[derive(clap::Parser)]
#[command(bin_name = "rowmill preview", no_binary_name = true)]
pub struct Arguments {
    /// The job's TOML file
    job: PathBuf,
    /// A component, or COMPONENT.PORT [default: the last component that gives rows]
    port: Option<String>,
    /// How many rows to show
    #[arg(short = 'n', long, value_name = "N", default_value = "20")]
    rows: NonZeroUsize,
    /// Show long values whole
    #[arg(long)]
    wide: bool,
    /// Print the columns, the rows and any failure as JSON
    #[arg(long)]
    json: bool,
    /// Take the job's text from standard input, as if the file held it
    #[arg(long)]
    stdin: bool,
    /// Where the job's state is [default: .rowmill/state beside the job]
    #[arg(long, value_name = "DIR")]
    state: Option<PathBuf>,
    #[command(flatten)]
    options: JobOptions,
}

pub fn main(arguments: Arguments) -> Result<i32> {
    let text = arguments.stdin.then(|| io::read_to_string(io::stdin())).transpose()?;
    let setup = Setup { text, state_folder: arguments.state, ..arguments.options.setup(&arguments.job)? };
    let Some(tap) = tap(setup, arguments.port)? else { return Ok(INVALID) };
    let (port, limit) = (tap.port.clone(), arguments.rows.get());
    let mut stream = Tap { limit, ..tap }.open()?;
    let rows: Vec<_> =
        stream.by_ref().flat_map(|rows| (0..rows.len()).map(move |row| rows.row(row))).collect();
    let account = stream.end()?;
    let has_failed = stream::succeeded(&account).is_err();

    if arguments.json {
        command::print(&json::write(stream.schema.as_ref(), &rows, &account)?)?;
        return Ok(if has_failed { FAILED } else { 0 });
    }
    if let Some(schema) = stream.schema.as_ref().filter(|_| !has_failed || !rows.is_empty()) {
        command::print(&draw(schema, &rows, arguments.wide)?)?;
    }
    command::show(&(command::shown(&account.mistakes) + &account.log));
    let count = words::counted(rows.len() as u64, "row");
    command::show(&match &stream.schema {
        _ if has_failed => return Ok(FAILED),
        None => format!("the job never came to `{port}`\n"),
        Some(_) if rows.len() == limit => format!("the first {count} at `{port}`\n"),
        Some(_) => format!("{count} at `{port}`\n"),
    });
    Ok(0)
}

/// A rehearsal of as much of a job as `port` needs. The mistakes of an invalid job are shown.
pub fn tap(setup: Setup, port: Option<String>) -> Result<Option<Tap>> {
    let Some(account) = command::outline(&setup)? else { return Ok(None) };
    let job = &account.jobs[0];
    let port = port.map_or_else(|| last_port(&composites::closed_job(job)), Ok).map_err(command::invalid)?;
    let name = &command::find_port(job, &port).map_err(command::invalid)?.0.name;

    let mut rehearsal = parts::warning_rehearsal();
    rehearsal.replaced.extend(needed::all_but(job, name).map(|name| (name.clone(), parts::idle())));
    let repeats = repeats(job, name);
    Ok(Some(Tap { setup, rehearsal, port, limit: usize::MAX, repeats }))
}

/// Whether the subjob of the component `name` may run more than once.
pub fn repeats(job: &Outline, name: &String) -> bool {
    let subjob = job.subjobs.iter().find(|subjob| subjob.components.contains(name));
    subjob
        .is_some_and(|subjob| subjob.in_loop || subjob.starts == Some(rowmill_sdk::control::Starts::OnEvent))
}

/// The port of the last component that gives rows.
pub fn last_port(job: &Outline) -> Result<String> {
    let found = job.components.iter().rev().find_map(|component| {
        if command::awaits_data(job, component) {
            return Some(component.name.clone());
        }
        let (port, schema) = component.ports.get_key_value("main").or(component.ports.first())?;
        let has_columns = schema.as_ref().is_none_or(|schema| !schema.is_empty());
        has_columns.then(|| format!("{}.{port}", component.name).trim_end_matches(".main").to_owned())
    });
    found.ok_or_else(|| error!("no component of this job gives rows"))
}

fn draw(schema: &Schema, rows: &[Vec<Value>], is_wide: bool) -> Result<String> {
    let mut table = Table::default();
    table.on_right = schema.iter().map(|field| field.kind.is_number()).collect();
    table.widest = (!is_wide).then_some(WIDEST_CELL);
    table.row(schema.names());
    table.row(schema.iter().map(|field| field.kind.to_string()));
    table.rule();
    rows.iter().for_each(|row| table.row(row.iter().map(table::cell)));
    table.draw("")
}
