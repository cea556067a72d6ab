//! `rowmill diff`. Each side is read by a job of its own, and the two streams of rows are walked together.

mod columns;
mod findings;
mod folders;
mod outside;
mod pairing;
mod sheets;
mod side;

use std::path::Path;

use columns::Columns;
use findings::Findings;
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
    /// Pair rows by these columns, whatever their order
    #[arg(long, short, value_name = "COLUMNS", value_delimiter = ',')]
    key: Vec<String>,
    /// Pair equal rows, whatever their order
    #[arg(long, conflicts_with_all = ["key", "tolerance"])]
    any_order: bool,
    /// Leave these columns out
    #[arg(long, value_name = "COLUMNS", value_delimiter = ',')]
    ignore: Vec<String>,
    /// Numbers that differ by no more than this are equal
    #[arg(long, value_name = "NUMBER", value_parser = tolerance)]
    tolerance: Option<Decimal>,
    /// Compare text files line by line, and not as columns
    #[arg(long, conflicts_with_all = ["key", "ignore"])]
    lines: bool,
    /// Leave out titles, the spelling of names, and what stands around the rows of JSON or XML
    #[arg(long, conflicts_with = "lines")]
    rows_only: bool,
    /// How many differing rows to show
    #[arg(short = 'n', long, value_name = "N", default_value = "20")]
    show: usize,
    /// How much memory sorting by the key may take before rows go to disk, as in 512MiB [default: half of what there is]
    #[arg(long, value_name = "SIZE")]
    memory: Option<String>,
    #[command(flatten)]
    reader: ReaderOptions,
    #[command(flatten)]
    job: JobOptions,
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
        (true, true) => folders::compare(old, new, &arguments),
        (false, false) => compare(&arguments.old, &arguments.new, &arguments, true).and_then(|verdict| {
            command::print(&verdict.text)?;
            Ok(verdict.are_same)
        }),
        _ => Err(error!("a folder can only be compared with a folder")),
    };
    // As with the classic diff, 1 means a difference and 2 means trouble.
    Ok(if are_same.map_err(command::invalid)? { 0 } else { FAILED })
}

/// How a comparison has come out.
struct Verdict {
    are_same: bool,
    text: String,
    /// What was left out of it. The text says that too.
    notes: Vec<String>,
}

/// Unless it `insists`, the columns that the options name need not be there.
fn compare(old: &str, new: &str, arguments: &Arguments, insists: bool) -> Result<Verdict> {
    sheets::compare([&Location::new(old)?, &Location::new(new)?], arguments, insists)
}

/// If it `is_whole`, what lies outside the rows is compared too.
fn compare_rows(
    locations: [&Location; 2],
    is_whole: bool,
    arguments: &Arguments,
    insists: bool,
) -> Result<Verdict> {
    let is_exact = locations[0].format == locations[1].format;
    let old = Side::open(locations[0], is_whole, is_exact, arguments)?;
    let new = Side::open(locations[1], is_whole, is_exact, arguments)?;
    let columns = Columns::new([&old, &new], arguments, insists)?;
    let mut findings = Findings::new(&columns, [&old, &new], arguments.show);
    if is_whole {
        findings.outside = outside::differences(locations, [&old, &new], &columns, arguments)?;
    }
    let mut sides = [old, new];
    if columns.has_key() {
        let [old, new] = sides;
        sides = [old.sorted(0, &columns, arguments)?, new.sorted(1, &columns, arguments)?];
        pairing::by_key(&mut sides, &columns, &mut findings);
    } else {
        pairing::in_order(&mut sides, &columns, &mut findings);
    }
    for side in sides {
        findings.notes.extend(side.end()?);
    }
    Ok(Verdict { are_same: findings.are_same(), text: findings.describe()?, notes: findings.notes })
}
