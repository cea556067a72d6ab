//! `rowmill infer`. Each guess is made from the rows that a real reader gives as text, and the reader
//! that is printed has been tried on the same rows.

mod dates;
mod delimited;
mod draft;
pub mod json;
mod multi;
pub mod numbers;
mod sample;
mod shapes;
mod tabular;
mod tree;
mod types;
pub mod xml;

use std::num::NonZeroUsize;

use draft::Draft;
use rowmill_sdk::{prelude::*, tracing};
pub use tree::Tree;

use crate::{
    command,
    reader::{Format, Location, Reader, ReaderOptions, literal},
    words,
};

/// Print a reader and its schema, ready to paste into a job
#[derive(clap::Parser)]
#[command(bin_name = "rowmill infer", no_binary_name = true)]
pub struct Arguments {
    /// A file, BOOK.xlsx#SHEET, FILE.json#LOOP, FILE.xml#LOOP, URL#TABLE or URL#QUERY
    source: String,
    /// The query, for a database's URL
    #[arg(long, value_name = "SQL")]
    query: Option<String>,
    /// The name of the component and of its schema [default: the file's]
    #[arg(long)]
    name: Option<String>,
    #[command(flatten)]
    options: ReaderOptions,
    #[command(flatten)]
    hints: Hints,
}

/// What the user knows that the data may leave in doubt.
#[derive(clap::Args)]
pub struct Hints {
    /// How many rows to look at
    #[arg(long, value_name = "N", default_value = "10000")]
    rows: NonZeroUsize,
    /// The first row holds the columns' names
    #[arg(long, conflicts_with = "no_header")]
    header: bool,
    /// The file has several types of record, told apart by the field at this position, from 0
    #[arg(long, value_name = "N", conflicts_with = "header")]
    indicator: Option<usize>,
    /// 01/02/2024 is 1 February
    #[arg(long)]
    day_first: bool,
    /// 01/02/2024 is 2 January
    #[arg(long, conflicts_with = "day_first")]
    month_first: bool,
    /// The character ahead of decimal places
    #[arg(long, value_name = "CHAR", value_parser = [".", ","])]
    decimal_separator: Option<String>,
}

pub fn main(Arguments { source, query, name, options, hints }: Arguments) -> Result<i32> {
    let mut location = Location::new(&source)?;
    location.part = query.or(location.part);
    let reader = Reader::new(&location, &options).map_err(command::invalid)?;
    let mut draft = match location.format {
        Format::Delimited => delimited::infer(reader, &hints)?,
        Format::Excel if location.part.is_none() => first_sheet(reader, &location, &hints)?,
        Format::Excel => tabular::infer(reader, &hints)?,
        Format::Json | Format::Xml => {
            Tree::find(reader, location.format, hints.rows.get())?.infer(location.format, &hints)?
        }
        _ => typed(reader)?,
    };
    let name = name.unwrap_or_else(|| types::identifier(location.stem(), "rows"));
    draft.try_out(hints.rows.get())?;
    let draft = without_password(draft, &location)?;
    command::print(&draft.to_toml(&name))?;
    draft.doubts().for_each(|doubt| tracing::warn!("{doubt}"));
    Ok(0)
}

/// Where several sheets hold data, the reader names the first that shows, and a warning the others.
fn first_sheet(reader: Reader, location: &Location, hints: &Hints) -> Result<Draft> {
    let mut sheets = location.filled_sheets()?;
    let first = sheets.iter().position(|sheet| !sheet.is_hidden).filter(|_| sheets.len() > 1);
    let Some(first) = first.map(|position| sheets.remove(position)) else {
        return tabular::infer(reader, hints);
    };
    let mut draft = tabular::infer(reader.with("sheets", literal(&first.name)), hints)?;
    let others = words::listed(sheets.iter().map(|sheet| &sheet.name));
    draft.warnings.push(format!("There is data in {others} too. Name another sheet as FILE#SHEET."));
    Ok(draft)
}

/// For a source that knows the types of its columns.
fn typed(reader: Reader) -> Result<Draft> {
    let schema = reader.tap(1).collect()?.schema;
    let is_by_name = reader.settings.contains_key("file");
    let mut columns: Vec<_> = schema.iter().cloned().map(types::Guess::known).collect();
    types::name_all(&mut columns, is_by_name);
    Ok(Draft::new(reader, columns))
}

/// Has the password in a database's URL come from the environment instead.
fn without_password(mut draft: Draft, location: &Location) -> Result<Draft> {
    let password = location.address.split_once("://").and_then(|(scheme, rest)| {
        let (login, server) = rest.rsplit_once('@')?;
        Some(format!("{scheme}://{}@{server}", login.split_once(':')?.0))
    });
    if location.format == Format::Database {
        let url = match password {
            Some(url) => {
                let variable = draft.reader.password_env.clone().unwrap_or("DB_PASSWORD".into());
                draft.notes.push(format!("The password comes from the environment variable {variable}."));
                draft.reader = draft.reader.with_password_from(Some(variable));
                url
            }
            // A connection string may hold one too.
            None => command::mask(&location.address)?,
        };
        draft.reader = draft.reader.with("url", literal(&url));
    }
    Ok(draft)
}
