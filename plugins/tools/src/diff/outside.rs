//! What two files of one format hold besides their rows. It may well be data, such as a batch's total.

use std::hash::{DefaultHasher, Hash, Hasher};

use rowmill_sdk::prelude::*;

use super::{Options, columns::Columns, side::Side};
use crate::{
    infer,
    reader::{Format, Location, Reader},
    words,
};

/// More lines than may stand above a header.
const LONGEST_HEAD: usize = 1000;

/// Whether what lies outside the rows of these two is compared.
pub fn counts([old, new]: [&Location; 2], options: &Options) -> bool {
    let are_whole = old.part.is_none() && new.part.is_none();
    let has_outside = matches!(old.format, Format::Delimited | Format::Excel | Format::Json | Format::Xml);
    old.format == new.format && has_outside && are_whole && !options.lines && !options.rows_only
}

/// A sentence for each difference.
pub fn differences(
    locations: [&Location; 2],
    sides: [&Side; 2],
    columns: &Columns,
    options: &Options,
) -> Result<Vec<String>> {
    let mut found = Vec::new();
    for pair in &columns.pairs {
        let [old, new] = [0, 1].map(|which| &sides[which].schema[pair.at[which]].name);
        if old != new {
            found.push(format!("The name {} became {}", words::listed([old]), words::listed([new])));
        }
    }
    let [old, new] = locations.map(|location| fingerprint(location, options));
    if old? != new? {
        found.push(match locations[0].format {
            Format::Delimited => "The lines above the header differ; `--lines` shows how".into(),
            Format::Excel => "The rows above the header differ; `--no-header` shows how".into(),
            _ => "What stands around the rows differs; `--lines` shows how".into(),
        });
    }
    Ok(found)
}

fn fingerprint(location: &Location, options: &Options) -> Result<u64> {
    let (reader, mut hasher) = (Reader::new(location, &options.reader)?, DefaultHasher::new());
    let mut add = |text: &str| text.hash(&mut hasher);
    match location.format {
        Format::Json => infer::json::around_rows(&reader, &mut add)?,
        Format::Xml => infer::xml::around_rows(&reader, &mut add)?,
        Format::Excel => {
            titles_of_sheet(reader, !options.reader.no_header)?.iter().for_each(|title| add(title))
        }
        _ => titles(reader, !options.reader.no_header)?.iter().for_each(|title| add(title)),
    }
    Ok(hasher.finish())
}

/// The lines that the reader passes over ahead of the header, but for the blank ones.
fn titles(reader: Reader, has_header: bool) -> Result<Vec<String>> {
    let first_row = first_row(&reader)?;
    let is_filled = |text: &&str| text.chars().any(|own| !own.is_whitespace() && !",;|\"".contains(own));
    let mut head = Vec::new();
    for rows in reader.of_lines().tap(LONGEST_HEAD).collect()?.batches {
        let above =
            rows.column(0).texts().iter().enumerate().filter(|(row, _)| line(&rows, *row) < first_row);
        head.extend(above.filter_map(|(_, text)| text).filter(is_filled).map(String::from));
    }
    head.truncate(head.len().saturating_sub(has_header.into()));
    Ok(head)
}

/// As [`titles`], each as its cells with tabs between them.
fn titles_of_sheet(reader: Reader, has_header: bool) -> Result<Vec<String>> {
    let first_row = first_row(&reader)?;
    let mut head = Vec::new();
    for rows in reader.with("header", false).with("die_on_error", false).tap(LONGEST_HEAD).collect()?.batches
    {
        for row in (0..rows.len()).filter(|&row| line(&rows, row) < first_row) {
            let cells: Vec<_> = rows.row(row).iter().map(Value::to_string).collect();
            head.push(cells.join("\t").trim_matches('\t').to_owned());
        }
    }
    head.truncate(head.len().saturating_sub(has_header.into()));
    Ok(head)
}

/// The line of the first row that a reader gives.
fn first_row(reader: &Reader) -> Result<u64> {
    Ok(reader.tap(1).collect()?.batches.first().map_or(u64::MAX, |rows| line(rows, 0)))
}

fn line(rows: &Batch, row: usize) -> u64 {
    rows.origin().map_or(0, |origin| origin.line(row))
}
