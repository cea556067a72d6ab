//! A file with several types of record, each with a code in one field.

use rowmill_sdk::prelude::*;

use super::{
    Hints,
    draft::{Draft, Record},
    sample::{Sample, Texts},
    types::{self, Style},
};
use crate::reader::Reader;

const SEPARATORS: [&str; 4] = [";", ",", "\t", "|"];
/// How many fields from the start are tried as the indicator.
const INDICATORS: usize = 3;
const MOST_CODES: usize = 40;
const LONGEST_CODE: usize = 12;

/// The rows of each code, with the codes in the order that they first come.
type Groups<'a> = IndexMap<&'a str, Vec<usize>>;

/// Its reader, unless the file has one type of record.
pub fn infer(reader: &Reader, lines: &Texts, hints: &Hints) -> Result<Option<Draft>> {
    let filled = Vec::from_iter(lines.filled().map(|(_, line)| line.as_bytes()));
    let lines_with = |separator: &&str| {
        filled.iter().filter(|line| memchr::memchr(separator.as_bytes()[0], line).is_some()).count()
    };
    let given = reader.settings.get("separator").and_then(toml::Value::as_str);
    let separator = given.or(SEPARATORS.into_iter().rev().max_by_key(lines_with)).unwrap_or_default();
    let finder = memchr::memmem::Finder::new(separator);
    let counts = filled.iter().map(|line| match separator.as_bytes() {
        &[byte] => memchr::memchr_iter(byte, line).count(),
        _ => finder.find_iter(line).count(),
    });
    let (least, most) =
        counts.fold((usize::MAX, 0), |(least, most), count| (least.min(count), most.max(count)));
    if hints.indicator.is_none() && (least >= most || most >= Schema::MAX_COLUMNS) {
        return Ok(None);
    }

    // A field that a row lacks is null, and an empty one is not, so each row's width can be told.
    let reader = reader.clone().without(&["header"]).with("separator", separator);
    let names: Vec<_> = (1..=most + 1).map(|number| format!("column{number}")).collect();
    let by_position = reader.clone().with("header", false).with("check_fields", false);
    let by_position = by_position.with_texts(names.iter().map(|name| (name.as_str(), name.as_str())));
    let sample = Sample::take(&by_position, hints.rows.get())?;
    let found = match hints.indicator {
        Some(indicator) => Some((indicator, groups(&sample, indicator)?)),
        None => (0..INDICATORS)
            .filter_map(|indicator| Some((indicator, groups(&sample, indicator).ok()?)))
            .find(|(_, groups)| are_record_types(&sample, groups)),
    };
    found.map(|(indicator, groups)| draft(reader, &sample, indicator, &groups, hints)).transpose()
}

fn groups(sample: &Sample, indicator: usize) -> Result<Groups<'_>> {
    let mut groups = Groups::new();
    for (column, row) in sample
        .columns
        .get(indicator)
        .iter()
        .flat_map(|column| (0..sample.rows).map(move |row| (*column, row)))
    {
        let code = column.cell(row).map(str::trim).filter(|code| !code.is_empty());
        groups
            .entry(code.ok_or_else(|| error!("line {} has no code in field {indicator}", column.line(row)))?)
            .or_default()
            .push(row);
    }
    match groups.len() {
        1..=MOST_CODES => Ok(groups),
        count => {
            bail!("field {indicator} has {count} different values, so it is not the code of a type of record")
        }
    }
}

fn width(sample: &Sample, row: usize) -> usize {
    sample.columns.iter().take_while(|column| column.cell(row).is_some()).count()
}

/// The width that most of `rows` have, and how many have it.
fn usual_width(sample: &Sample, rows: &[usize]) -> (usize, usize) {
    let mut counts = IndexMap::<usize, usize>::new();
    rows.iter().for_each(|&row| *counts.entry(width(sample, row)).or_default() += 1);
    counts.into_iter().max_by_key(|&(width, count)| (count, width)).unwrap_or_default()
}

/// Whether the codes look alike and come again, and the number of fields goes with the code.
fn are_record_types(sample: &Sample, groups: &Groups) -> bool {
    let codes = || groups.keys();
    let is_code = |code: &&str| {
        code.len() <= LONGEST_CODE
            && code.chars().all(|letter| letter.is_alphanumeric() || "_-".contains(letter))
    };
    let look_alike = codes().all(|code| code.len() == groups.keys()[0].len())
        || codes().all(|code| !code.contains(char::is_lowercase));
    let widths: Vec<_> = groups.values().map(|rows| usual_width(sample, rows)).collect();
    let usual: usize = widths.iter().map(|(_, count)| count).sum();
    // One short row among many is only a bad one.
    let count_of = |width: usize| widths.iter().filter(|(own, _)| *own == width).count();
    codes().all(is_code)
        && look_alike
        && groups.len() < sample.rows
        && 20 * usual >= 19 * sample.rows
        && widths
            .iter()
            .all(|&(width, _)| 2 * count_of(width) <= groups.len() + 1 && count_of(width) < groups.len())
}

fn draft(reader: Reader, sample: &Sample, indicator: usize, groups: &Groups, hints: &Hints) -> Result<Draft> {
    let columns_of = |rows: &Vec<usize>| -> Vec<Texts> {
        let usual = usual_width(sample, rows).0;
        let rows: Vec<_> = rows.iter().copied().filter(|&row| width(sample, row) == usual).collect();
        let texts = |(position, column): (usize, &Texts)| {
            let name = if position == indicator { "code".into() } else { column.name.clone() };
            column.subset(&rows, name, position == indicator)
        };
        sample.columns[..usual].iter().enumerate().map(texts).collect()
    };
    let tables: Vec<_> = groups.values().map(columns_of).collect();
    let style = Style::of(&tables.concat(), hints, sample.is_whole)?;

    let mut ports = Vec::new();
    let mut records = Vec::new();
    for (code, table) in groups.keys().zip(&tables) {
        let mut port = types::identifier(&format!("record {code}"), "");
        if ports.contains(&port) {
            port = format!("{port}_{}", ports.len() + 1);
        }
        ports.push(port.clone());
        let columns = table.iter().map(|column| style.guess(column)).collect();
        records.push(Record { kind: Some((port, code.to_string())), columns });
    }
    let indicator = Some(indicator as i64).filter(|&position| position > 0);
    let reader = style.apply(reader.with("type", "tFileInputMSDelimited").with_any("indicator", indicator));
    let mut draft = Draft::of_records(reader, records);
    draft.notes.push(format!("The file has {} types of record, each with a port of its own.", groups.len()));
    draft
        .notes
        .push("To tie one to the record above it, give it a `parent`, and mark that one's `key`.".into());
    Ok(draft)
}
