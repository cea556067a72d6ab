//! `rowmill diff`. Each side is read by a job of its own, and the two streams of rows are walked together.

mod cells;
mod columns;
mod feed;
mod findings;
mod folders;
mod in_order;
mod keyed;
mod outside;
mod packed;
mod queues;
mod sheets;
mod side;
mod waiting;

use std::path::Path;

use columns::Columns;
use findings::Findings;
pub use folders::have_same_bytes;
use rowmill_sdk::{Decimal, prelude::*};
use side::Side;

use crate::{
    command::{self, FAILED, JobOptions},
    reader::{Location, ReaderOptions},
};

/// Compare the rows of two files, folders, tables or ports. It exits with 1 if they differ
#[derive(clap::Parser)]
#[command(bin_name = "rowmill diff", no_binary_name = true)]
pub struct Arguments {
    /// A file, a folder, BOOK.xlsx#SHEET, FILE.json#LOOP, FILE.xml#LOOP, URL#TABLE, URL#QUERY or JOB.toml#PORT
    old: String,
    /// The same, to compare it with
    new: String,
    #[command(flatten)]
    options: Options,
}

/// What counts as equal, and how the sides are read.
#[derive(Clone, clap::Args)]
pub struct Options {
    /// Pair rows by these columns, whatever their order
    #[arg(long, short, value_name = "COLUMNS", value_delimiter = ',')]
    pub key: Vec<String>,
    /// Pair equal rows, whatever their order
    #[arg(long, conflicts_with_all = ["key", "tolerance"])]
    pub any_order: bool,
    /// Leave these columns out
    #[arg(long, value_name = "COLUMNS", value_delimiter = ',')]
    pub ignore: Vec<String>,
    /// Numbers that differ by no more than this are equal
    #[arg(long, value_name = "NUMBER", value_parser = tolerance)]
    pub tolerance: Option<Decimal>,
    /// Compare text files line by line, and not as columns
    #[arg(long, conflicts_with_all = ["key", "ignore"])]
    pub lines: bool,
    /// Leave out titles, the spelling of names, and what stands around the rows of JSON or XML
    #[arg(long, conflicts_with = "lines")]
    pub rows_only: bool,
    /// How many differing rows to show
    #[arg(short = 'n', long, value_name = "N", default_value = "20")]
    pub show: usize,
    /// How much memory pairing by a key may take before rows go to disk, as in 512MiB [default: half of what there is]
    #[arg(long, value_name = "SIZE")]
    pub memory: Option<String>,
    #[command(flatten)]
    pub reader: ReaderOptions,
    #[command(flatten)]
    pub job: JobOptions,
}

impl Options {
    /// Those that let some difference pass, as they are typed.
    pub fn allowances(&self) -> Vec<String> {
        let list = |option: &str, names: &[String]| {
            (!names.is_empty()).then(|| format!("{option} {}", names.join(",")))
        };
        let allowances = [
            list("--key", &self.key),
            self.any_order.then(|| "--any-order".into()),
            list("--ignore", &self.ignore),
            self.tolerance.as_ref().map(|tolerance| format!("--tolerance {tolerance}")),
            self.rows_only.then(|| "--rows-only".into()),
            self.reader.skip.map(|lines| format!("--skip {lines}")),
        ];
        allowances.into_iter().flatten().collect()
    }
}

fn tolerance(text: &str) -> Result<Decimal, &'static str> {
    text.parse()
        .ok()
        .filter(|number: &Decimal| number.signum() >= 0)
        .ok_or("it should be a number, 0 or more")
}

pub fn main(arguments: Arguments) -> Result<i32> {
    let (old, new) = (Path::new(&arguments.old), Path::new(&arguments.new));
    let are_same = match (old.is_dir(), new.is_dir()) {
        (true, true) => folders::compare(old, new, &arguments.options),
        (false, false) => {
            compare(&arguments.old, &arguments.new, &arguments.options, true).and_then(|verdict| {
                command::print(&verdict.text)?;
                Ok(verdict.are_same)
            })
        }
        _ => Err(error!("a folder can only be compared with a folder")),
    };
    // As with the classic diff, 1 means a difference and 2 means trouble.
    Ok(if are_same.map_err(command::invalid)? { 0 } else { FAILED })
}

/// How a comparison has come out.
pub struct Verdict {
    pub are_same: bool,
    pub text: String,
    /// What was left out of it. The text says that too.
    pub notes: Vec<String>,
}

/// Unless it `insists`, the columns that the options name need not be there.
pub fn compare(old: &str, new: &str, options: &Options, insists: bool) -> Result<Verdict> {
    sheets::compare([&Location::new(old)?, &Location::new(new)?], options, insists)
}

/// If it `is_whole`, what lies outside the rows is compared too.
fn compare_rows(
    locations: [&Location; 2],
    is_whole: bool,
    options: &Options,
    insists: bool,
) -> Result<Verdict> {
    let is_exact = locations[0].format == locations[1].format;
    let old = Side::open(locations[0], is_whole, is_exact, options)?;
    let new = Side::open(locations[1], is_whole, is_exact, options)?;
    let columns = Columns::new([&old, &new], options, insists)?;
    let mut findings = Findings::new(&columns, [&old, &new], options.show);
    if is_whole {
        findings.outside = outside::differences(locations, [&old, &new], &columns, options)?;
    }
    let mut sides = [old, new];
    if columns.has_key() {
        keyed::compare(&mut sides, &columns, options, &mut findings)?;
    } else {
        in_order::compare(&mut sides, &columns, &mut findings);
    }
    for side in sides {
        findings.notes.extend(side.end()?);
    }
    Ok(Verdict { are_same: findings.are_same(), text: findings.describe()?, notes: findings.notes })
}
