//! Pictures of a job: `rowmill graph`, and the page of `run --report`.

pub mod canvas;
mod card;
mod diagram;
mod facts;
mod layout;
pub mod page;
mod svg;
mod text;

use std::path::PathBuf;

use rowmill_sdk::{Result, error};
use rowmill_sdk_host::workbench::{self, Account};

use crate::{
    command::{self, INVALID, JobOptions},
    composites,
};

/// Draw a job, and the jobs that it runs, with any mistakes marked
#[derive(clap::Parser)]
#[command(bin_name = "rowmill graph", no_binary_name = true)]
pub struct Arguments {
    /// The job's TOML file
    job: PathBuf,
    /// What to write [default: what the extension of --out says, or else mermaid]
    #[arg(long, short, value_enum)]
    format: Option<Format>,
    /// Write to a file instead of standard output
    #[arg(long, short, value_name = "FILE")]
    out: Option<PathBuf>,
    /// Open files and connections to learn the columns of readers that have no schema
    #[arg(long)]
    connect: bool,
    /// Also draw the inside of each component that is made of components, as HTML always does
    #[arg(long)]
    open: bool,
    #[command(flatten)]
    options: JobOptions,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    #[value(alias = "mmd")]
    Mermaid,
    #[value(alias = "gv")]
    Dot,
    Svg,
    #[value(alias = "htm")]
    Html,
}

pub fn main(arguments: Arguments) -> Result<i32> {
    let mut setup = arguments.options.setup(&arguments.job)?;
    setup.connect = arguments.connect;
    let account = workbench::open()?.outline(setup)?;
    command::show(&command::shown(&account.mistakes));
    if account.jobs.first().is_none_or(|job| job.subjobs.is_empty()) {
        return Ok(INVALID);
    }
    let extension = arguments.out.as_ref().and_then(|path| path.extension()?.to_str());
    let format = match (arguments.format, extension) {
        (Some(format), _) => format,
        (None, None) => Format::Mermaid,
        (None, Some(extension)) => clap::ValueEnum::from_str(extension, true).map_err(|_| {
            let help = "end the name in .svg, .html, .dot or .mmd, or give `--format`";
            command::invalid(error!("a job can't be drawn as .{extension}").help(help))
        })?,
    };
    let account = composites::closed(&account, arguments.open || matches!(format, Format::Html));
    let text = match format {
        Format::Mermaid => text::mermaid(&account),
        Format::Dot => text::dot(&account),
        Format::Svg => svg::standalone(&account),
        Format::Html => page::write(&account, false)?,
    };
    match &arguments.out {
        Some(path) => command::write_file(path, &text)?,
        None => command::print(&text)?,
    }
    Ok(if account.mistakes.is_empty() { 0 } else { INVALID })
}

pub fn report(run: &Account) -> Result<String> {
    page::write(&composites::closed(run, true), true)
}
