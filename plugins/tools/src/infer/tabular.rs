//! A table in a file or a sheet: whether it has a header, and a last row that is no data.

use rowmill_sdk::prelude::*;
use rowmill_sdk_text::{is_total_label, quoted, starts_as_total};

use super::{
    Hints,
    draft::Draft,
    sample::{Sample, Texts},
    types::{self, Style},
};
use crate::reader::Reader;

pub fn infer(mut reader: Reader, hints: &Hints) -> Result<Draft> {
    let (limit, mut warnings) = (hints.rows.get(), Vec::new());
    let mut sample = Sample::take(&reader, limit)?;
    if let Some(shorter) = without_footer(&reader, &sample, limit)? {
        warnings.push("The last row looks like a total or a remark, so `footer` leaves it out.".into());
        (reader, sample) = (reader.with("footer", 1), shorter);
    }
    let mut style = Style::of(&sample.columns, hints, sample.is_whole)?;
    let mut has_header = !reader.settings.contains_key("header");
    if has_header && !hints.header && names_are_values(&sample, &style) {
        let first = quoted(&sample.columns[0].name);
        warnings.push(format!(
            "The first row, with {first}, looks like values. If it is a header, give `--header`."
        ));
        (reader, has_header) = (reader.with("header", false), false);
        sample = Sample::take(&reader, limit)?;
        style = Style::of(&sample.columns, hints, sample.is_whole)?;
    }

    let draft = |reader: Reader, by_name| {
        let mut columns: Vec<_> = sample.columns.iter().map(|column| style.guess(column)).collect();
        types::name_all(&mut columns, by_name);
        Draft { warnings: warnings.clone(), ..Draft::new(style.apply(reader), columns) }
    };
    let by_name = draft(reader.clone(), has_header);
    let first_line = sample.columns.first().filter(|_| sample.rows > 0).map(|column| column.line(0));
    match first_line {
        Some(line @ 2..) if has_header && by_name.read(1).is_err() => {
            let mut draft = draft(reader.with("header", false).with("skip", line as i64 - 1), false);
            draft.notes.push("The header repeats a name or lacks one, so the columns go by position.".into());
            Ok(draft)
        }
        _ => Ok(by_name),
    }
}

/// The rows but for the last, if that is a total or the only one that doesn't fit.
fn without_footer(reader: &Reader, sample: &Sample, limit: usize) -> Result<Option<Sample>> {
    fn label(sample: &Sample, row: usize) -> Option<&str> {
        sample.columns.iter().find_map(|column| column.cell(row).filter(|text| !text.trim().is_empty()))
    }
    let is_total = |row| label(sample, row).is_some_and(is_total_label);
    let has_total = sample.rows > 1 && is_total(sample.rows - 1) && !(0..sample.rows - 1).any(is_total);
    if !sample.is_whole || !(has_total || sample.bad_rows == 1) {
        return Ok(None);
    }
    let shorter = Sample::take(&reader.clone().with("footer", 1), limit)?;
    Ok(Some(shorter).filter(|shorter| has_total || (shorter.bad_rows == 0 && is_remark(reader, sample))))
}

/// Whether the last line is no row that has been cut short, which would be a fault to show.
fn is_remark(reader: &Reader, sample: &Sample) -> bool {
    let lines = Sample::take(&reader.clone().of_lines(), usize::MAX).ok();
    let last = lines.as_ref().and_then(|lines| lines.columns[0].filled().last());
    let starts_with_digit = |text: &str| text.starts_with(|letter: char| letter.is_ascii_digit());
    let firsts_are_digits = sample.columns[0].filled().all(|(_, text)| starts_with_digit(text));
    last.is_some_and(|(_, line)| {
        let is_prose = line.contains(' ') && !line.contains([',', ';', '\t', '|']);
        is_prose || starts_as_total(line) || (firsts_are_digits && !starts_with_digit(line))
    })
}

/// Whether the names that the first row gave would pass for values of their columns.
fn names_are_values(sample: &Sample, style: &Style) -> bool {
    let is_year = |text: &str| text.parse().is_ok_and(|year: u16| (1900..2100).contains(&year));
    let verdict = |(position, column): (usize, &Texts)| {
        // The reader numbers a blank name, and one that repeats.
        let repeats =
            |(stem, _): &(&str, &str)| sample.columns[..position].iter().any(|other| other.name == *stem);
        let name =
            column.name.rsplit_once('_').filter(repeats).map_or(column.name.as_str(), |(stem, _)| stem);
        let heads_figures = is_year(name) && !column.filled().any(|(_, text)| is_year(text));
        let is_blank = name == format!("column{}", position + 1);
        (!is_blank).then(|| style.would_take(column, name)).flatten().map(|fits| fits && !heads_figures)
    };
    let mut verdicts = sample.columns.iter().enumerate().filter_map(verdict);
    verdicts.next() == Some(true) && verdicts.all(|fits| fits)
}
