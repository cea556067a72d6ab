//! What the start of a file says of its separator and its columns.

use std::collections::{HashMap, HashSet};

use rowmill_sdk::prelude::*;
use rowmill_sdk_text::{Parser, Span};

use super::{BlankLines, FileInputDelimited, header::Wanted};
use crate::records::{
    Blank, Columns, DelimitedOptions, FieldCount, Format, Grammar, Head, LineOptions, Record, Rows, Sample,
};

/// How to look at each file.
pub struct Survey {
    options: DelimitedOptions,
    grammars: Vec<Grammar>,
    wanted: Option<Wanted>,
    /// With no schema, the columns of the first file, which the others must have too.
    expected: Option<Vec<String>>,
    /// With `rest`, the names of the columns that come first.
    leading: Option<Vec<String>>,
    has_header: bool,
    blank_lines: Option<BlankLines>,
    fills_short_rows: bool,
}

/// How one file holds the columns.
pub struct Layout {
    columns: Columns,
    /// With no schema, their names.
    pub names: Vec<String>,
}

impl Format for Survey {
    type Layout = Layout;

    fn options(&self) -> &LineOptions {
        &self.options.lines
    }

    fn survey(&self, head: &mut Head) -> Result<(Grammar, Layout)> {
        let needs_names = self.has_header || (self.wanted.is_none() && self.expected.is_none());
        if head.is_empty() && needs_names && self.leading.is_none() {
            bail!("{}: the file is empty, so it has no header to name its columns", head.name());
        }
        let has_hint = !self.has_header && head.has_separator_hint();
        head.skip(&self.grammars, self.options.lines.skip.max(has_hint.into()))?;
        let samples = self.samples(head)?;
        let mut found_names = Vec::new();
        let (mut grammar, mut columns) = match (&self.wanted, &self.expected) {
            _ if let Some(leading) = &self.leading => {
                let (grammar, Layout { columns, names }) = self.with_rest(head, &samples, leading);
                found_names = names;
                (grammar, columns)
            }
            (Some(wanted), _) if self.has_header => self.by_name(head, &samples, wanted)?,
            (Some(wanted), _) => self.by_position(head, &samples, wanted.len())?,
            (None, Some(names)) if !self.has_header => self.by_position(head, &samples, names.len())?,
            (None, _) => {
                let (grammar, Layout { columns, names }) = self.without_schema(head, &samples)?;
                found_names = names;
                (grammar, columns)
            }
        };
        grammar.blank = match self.blank_lines {
            Some(BlankLines::Empty) => Blank::Nothing,
            Some(BlankLines::Keep) => Blank::Never,
            None => grammar.blank,
        };
        if self.fills_short_rows {
            columns.lacking = Span::new(0, 0);
        }
        Ok((grammar, Layout { columns, names: found_names }))
    }

    fn parse(
        &self,
        rows: &Rows<Layout>,
        records: &[Record],
        parsers: &[Parser],
    ) -> Result<(Batch, Vec<BadRow>)> {
        rows.parse(records, parsers, &rows.file.layout.columns)
    }
}

impl Survey {
    pub fn new(settings: FileInputDelimited) -> Result<Self> {
        let FileInputDelimited { options, schema, rest, header, blank_lines, fill_short_rows } = settings;
        let grammars = options.dialects()?.into_iter().map(Grammar::from).collect();
        Ok(Self {
            options,
            grammars,
            wanted: schema.as_ref().filter(|_| !rest).map(Wanted::new),
            leading: rest.then(|| schema.iter().flat_map(Schema::names).map(String::from).collect()),
            expected: None,
            has_header: header,
            blank_lines,
            fills_short_rows: fill_short_rows,
        })
    }

    pub fn expect(&mut self, names: Vec<String>) {
        self.expected = Some(names);
    }

    /// The lines to go by. Mostly the first is a header that settles all, which among many small files
    /// saves reading each once for every separator.
    fn samples(&self, head: &mut Head) -> Result<Vec<Sample>> {
        if let Some(wanted) = self.wanted.as_ref().filter(|_| self.has_header) {
            let firsts = head.samples(&self.grammars, 1)?;
            let count = wanted.find(head, &firsts).map(|header| field_count(head, header.sample, 0).0);
            if count.is_ok_and(|count| count.least == count.most) {
                return Ok(firsts);
            }
        }
        head.samples(&self.grammars, Head::SAMPLE)
    }

    fn by_name(&self, head: &mut Head, samples: &[Sample], wanted: &Wanted) -> Result<(Grammar, Columns)> {
        let header = wanted.find(head, samples)?;
        let (sample, record) = (header.sample, &header.sample.records()[header.position]);
        head.check_width(record)?;
        let count = self.checked(field_count(head, sample, header.position).0);
        let grammar = self.under_header(head, sample, record);
        head.pass_header(sample, header.position);
        Ok((grammar, Columns { positions: header.fields, count, lacking: Span::ABSENT }))
    }

    fn by_position(&self, head: &Head, samples: &[Sample], width: usize) -> Result<(Grammar, Columns)> {
        let fits = |record: &Record| record.flaw.is_none() && record.fields as usize == width;
        let fitting = |sample: &Sample| head.filled(sample).filter(|(_, record)| fits(record)).count();
        let sample = match head.best(samples, |sample| if width > 1 { fitting(sample) } else { 0 })? {
            Some(sample) => sample,
            // The rows end with a separator, or are all bad, or their fields are not counted.
            None => samples.iter().rev().max_by_key(|sample| steady(head, sample).1).unwrap_or(&samples[0]),
        };
        let count = FieldCount::new(width, head.has_spare_field(sample, |_| Some(width)));
        Ok((self.grammar(sample, width), Columns::in_order(width, self.checked(count))))
    }

    /// The `leading` columns by position, and the others as the first line names them.
    fn with_rest(&self, head: &mut Head, samples: &[Sample], leading: &[String]) -> (Grammar, Layout) {
        let first_width = |sample: &&Sample| head.filled(sample).next().map(|(_, record)| record.fields);
        let sample = samples.iter().rev().max_by_key(first_width).unwrap_or(&samples[0]);
        let header = head.filled(sample).next().map(|(position, record)| (position, *record));
        let fields = header.iter().flat_map(|(_, record)| head.fields(sample, record)).skip(leading.len());
        let all = leading.iter().cloned().chain(fields.map(|name| with_underscores(&name)));
        let names = distinct(all).split_off(leading.len());
        if let Some((position, _)) = header {
            head.pass_header(sample, position);
        }
        let width = self.expected.as_ref().map_or(leading.len() + names.len(), Vec::len);
        let columns = Columns::in_order(width, self.checked(FieldCount::new(width, false)));
        (self.grammar(sample, width), Layout { columns, names })
    }

    fn without_schema(&self, head: &mut Head, samples: &[Sample]) -> Result<(Grammar, Layout)> {
        let sample = head.best(samples, |sample| steady(head, sample).1)?.unwrap_or(&samples[0]);
        let width = steady(head, sample).0;
        let grammar = self.grammar(sample, width);
        let sample = &head.samples(std::slice::from_ref(&grammar), Head::SAMPLE)?[0];
        let Some((position, record)) = first_of_width(head, sample, width) else {
            bail!("{}: none of the first {} lines gives its columns", head.name(), Head::SAMPLE);
        };
        head.check_width(record)?;
        if !self.has_header {
            let columns = Columns::in_order(width, self.checked(FieldCount::new(width, false)));
            return Ok((grammar, Layout { columns, names: distinct((0..width).map(|_| "")) }));
        }
        let (position, record) = narrower_header(head, sample, position).unwrap_or((position, record));
        head.check_text(record)?;
        let (mut count, has_unnamed_values) = field_count(head, sample, position);
        if !has_unnamed_values {
            count.usual = count.least;
        }
        let names = distinct(head.fields(sample, record).take(count.usual));
        let mut columns = Columns::in_order(names.len(), self.checked(count));
        if let Some(expected) = self.expected.as_ref().filter(|expected| **expected != names) {
            if names.len() > expected.len() {
                return Err(error!("{}: it has columns that the first file lacks", head.name())
                    .help("give a `schema`, to say which columns are wanted"));
            }
            let schema = expected.iter().map(|name| Field::new(name, Type::String)).collect();
            let header = Wanted::new(&schema).find(head, std::slice::from_ref(sample))?;
            columns.positions = header.fields;
        }
        let grammar = self.under_header(head, sample, record);
        head.pass_header(sample, position);
        Ok((grammar, Layout { columns, names }))
    }

    fn checked(&self, count: FieldCount) -> Option<FieldCount> {
        self.options.check_fields.then_some(count)
    }

    /// In a file of one column, a line of spaces is a value, and there is no separator to find.
    fn grammar(&self, sample: &Sample, width: usize) -> Grammar {
        match width {
            1 if self.grammars.len() > 1 => {
                Grammar { blank: Blank::Empty, ..sample.dialect().without_separator().into() }
            }
            1 => Grammar { blank: Blank::Empty, ..sample.grammar.clone() },
            _ => sample.grammar.clone(),
        }
    }

    fn under_header(&self, head: &Head, sample: &Sample, header: &Record) -> Grammar {
        let is_spaced = head.fields(sample, header).skip(1).all(|name| name.starts_with(' '));
        let grammar = match is_spaced && header.fields > 1 && self.grammars.len() > 1 {
            true => sample.dialect().spaced().into(),
            false => self.grammar(sample, header.fields as usize),
        };
        // One column's name may well be one of its values.
        Grammar { header: (header.fields > 1).then(|| head.text(header).into()), ..grammar }
    }
}

/// How many fields the rows under a header have. Separators at its end name nothing, and may be missing
/// from the rows. It also says whether the first rows have values under those.
fn field_count(head: &Head, sample: &Sample, header: usize) -> (FieldCount, bool) {
    let used = |record: &Record| {
        let fields = head.fields(sample, record).enumerate();
        fields.filter(|(_, field)| !field.trim().is_empty()).last().map_or(1, |(last, _)| last + 1)
    };
    let record = &sample.records()[header];
    let (least, most) = (used(record), record.fields as usize);
    let rows = || head.filled(sample).filter(|(position, _)| *position > header).map(|(_, row)| row);
    let usual = if rows().all(|row| row.fields as usize >= most) { most } else { least };
    (FieldCount { usual, least, most }, usual > least && rows().any(|row| used(row) > least))
}

/// The number of fields above one that most lines have, and a score that rises with the lines that have it
/// and falls with the later ones that don't. With no such number, one and nothing.
fn steady(head: &Head, sample: &Sample) -> (usize, usize) {
    let widths: Vec<u32> =
        head.filled(sample).map(|(_, record)| record.flaw.map_or(record.fields, |_| 1)).collect();
    let count = |width: u32| widths.iter().filter(|&&other| other == width).count();
    let commonest = widths
        .iter()
        .enumerate()
        .rev()
        .filter(|(_, width)| **width > 1)
        .max_by_key(|(_, width)| count(**width));
    match commonest {
        // Titles don't count against it, but one line among single fields is only text with a comma.
        Some((first, &width))
            if 2 * count(width) >= widths.len() - first && (first == 0 || count(width) > 1) =>
        {
            (width as usize, 3 * count(width) - (widths.len() - first))
        }
        _ => (1, 0),
    }
}

/// The first line with `width` fields that is not a title, which a spreadsheet pads to that width.
fn first_of_width<'a>(head: &'a Head, sample: &'a Sample, width: usize) -> Option<(usize, &'a Record)> {
    let lines = || head.filled(sample).filter(|(_, record)| record.fields as usize == width);
    let has_more = |record: &Record| head.fields(sample, record).skip(1).any(|field| !field.is_empty());
    let is_named = |record: &Record| head.fields(sample, record).take(2).all(|field| !field.is_empty());
    match lines().enumerate().find(|(_, (_, record))| has_more(record)) {
        Some((titles, line)) if titles == 0 || is_named(line.1) => Some(line),
        _ => lines().next(),
    }
}

/// The line above `first`, if it has one field fewer and is likelier the header: the rows all end with a
/// separator, or `first` has a number. They are then bad rows, and none is taken for the header in silence.
fn narrower_header<'a>(head: &Head, sample: &'a Sample, first: usize) -> Option<(usize, &'a Record)> {
    let (above, record) = (&sample.records()[first.checked_sub(1)?], &sample.records()[first]);
    let is_number = |field: &str| field.starts_with(|letter: char| letter.is_ascii_digit());
    let is_row = head.has_spare_field(sample, |_| Some(above.fields as usize))
        || head.fields(sample, record).any(|field| is_number(&field));
    let names_all = head.fields(sample, above).all(|field| !field.is_empty());
    (is_row && names_all && above.fields > 1 && above.fields + 1 == record.fields)
        .then_some((first - 1, above))
}

/// `name` with one underscore for each run of spaces, dots and hyphens.
fn with_underscores(name: &str) -> String {
    let is_gap = |letter: &char| matches!(letter, ' ' | '.' | '-');
    let mut letters: Vec<char> = name.chars().collect();
    letters.dedup_by(|next, before| is_gap(next) && is_gap(before));
    letters.iter().map(|letter| if is_gap(letter) { '_' } else { *letter }).collect()
}

/// Names for columns, with a number for one that is blank, and after one that repeats.
fn distinct(names: impl Iterator<Item = impl AsRef<str>>) -> Vec<String> {
    let (mut taken, mut repeats) = (HashSet::new(), HashMap::new());
    let name_of = |(position, name): (usize, String)| {
        let stem = if name.is_empty() { format!("column{}", position + 1) } else { name };
        let (mut name, number) = (stem.clone(), repeats.entry(stem.clone()).or_insert(1));
        while !taken.insert(name.clone()) {
            *number += 1;
            name = format!("{stem}_{number}");
        }
        name
    };
    names.map(|name| name.as_ref().trim().to_owned()).enumerate().map(name_of).collect()
}
