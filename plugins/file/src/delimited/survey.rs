//! What the start of a file says of its separator and its columns.

use std::collections::{HashMap, HashSet};

use rowmill_sdk::prelude::*;

use super::{FileInputDelimited, header::Wanted};
use crate::records::{Columns, Grammar, Head, Record, Sample};

/// How to look at each file.
pub struct Survey {
    grammars: Vec<Grammar>,
    wanted: Option<Wanted>,
    /// With no schema, the columns of the first file, which the others must have too.
    expected: Option<Vec<String>>,
    has_header: bool,
    skip: usize,
    check_fields: bool,
}

/// How one file holds the columns.
pub struct Layout {
    pub columns: Columns,
    /// How many fields its rows have.
    pub width: usize,
    /// With no schema, the names of its columns.
    pub names: Vec<String>,
}

impl Survey {
    pub fn new(settings: &FileInputDelimited, schema: Option<Schema>) -> Result<Self> {
        Ok(Self {
            grammars: settings.options.dialects()?.into_iter().map(Grammar::from).collect(),
            wanted: schema.as_ref().map(Wanted::new),
            expected: None,
            has_header: settings.header,
            skip: settings.skip,
            check_fields: settings.options.check_fields,
        })
    }

    pub fn expect(&mut self, names: Vec<String>) {
        self.expected = Some(names);
    }

    /// Finds a file's dialect and columns, and moves `head` to its first row.
    pub fn of(&self, head: &mut Head) -> Result<(Grammar, Layout)> {
        if head.is_empty() && (self.has_header || (self.wanted.is_none() && self.expected.is_none())) {
            bail!("{}: the file is empty, so it has no header to name its columns", head.name());
        }
        head.skip(&self.grammars, self.skip)?;
        let samples = head.samples(&self.grammars, Head::SAMPLE)?;
        match (&self.wanted, &self.expected) {
            (Some(wanted), _) if self.has_header => self.by_name(head, &samples, wanted),
            (Some(wanted), _) => self.by_position(head, &samples, wanted.len()),
            (None, Some(names)) if !self.has_header => self.by_position(head, &samples, names.len()),
            (None, _) => self.without_schema(head, &samples),
        }
    }

    fn by_name(&self, head: &mut Head, samples: &[Sample], wanted: &Wanted) -> Result<(Grammar, Layout)> {
        let header = wanted.find(head, samples)?;
        let record = &header.sample.records()[header.position];
        head.check_width(record)?;
        let width = record.fields as usize;
        let columns = Columns { positions: header.fields, fields: self.widths(head, header.sample, record) };
        head.pass_header(header.sample, header.position);
        Ok((self.grammar(header.sample, width), Layout { columns, width, names: Vec::new() }))
    }

    fn by_position(&self, head: &Head, samples: &[Sample], width: usize) -> Result<(Grammar, Layout)> {
        let fits = |record: &Record| record.flaw.is_none() && record.fields as usize == width;
        let fitting = |sample: &Sample| head.filled(sample).filter(|(_, record)| fits(record)).count();
        let sample = match head.best(samples, |sample| if width > 1 { fitting(sample) } else { 0 })? {
            Some(sample) => sample,
            // The rows are all bad, or their fields are not counted.
            None => samples.iter().rev().max_by_key(|sample| steady(head, sample).1).unwrap_or(&samples[0]),
        };
        let columns = Columns::in_order(width, self.check_fields);
        Ok((self.grammar(sample, width), Layout { columns, width, names: Vec::new() }))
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
        let mut columns = Columns::in_order(width, self.check_fields);
        if !self.has_header {
            return Ok((grammar, Layout { columns, width, names: distinct((0..width).map(|_| "")) }));
        }
        head.check_text(record)?;
        let names = distinct(head.fields(sample, record));
        columns.fields = self.widths(head, sample, record);
        if let Some(expected) = self.expected.as_ref().filter(|expected| **expected != names) {
            let schema = expected.iter().map(|name| Field::new(name, Type::String)).collect();
            let (first, layout) = self.by_name(head, std::slice::from_ref(sample), &Wanted::new(&schema))?;
            if layout.width != expected.len() {
                return Err(error!("{}: it has columns that the first file lacks", head.name())
                    .help("give a `schema`, to say which columns are wanted"));
            }
            return Ok((first, layout));
        }
        head.pass_header(sample, position);
        Ok((grammar, Layout { columns, width, names }))
    }

    /// How many fields a row may have. Separators at the end of the header name nothing.
    fn widths(
        &self,
        head: &Head,
        sample: &Sample,
        header: &Record,
    ) -> Option<std::ops::RangeInclusive<usize>> {
        let named =
            head.fields(sample, header).enumerate().filter(|(_, name)| !name.trim().is_empty()).last();
        self.check_fields.then(|| named.map_or(1, |(last, _)| last + 1)..=header.fields as usize)
    }

    /// A file of one column has no separator to find, so its rows may hold any.
    fn grammar(&self, sample: &Sample, width: usize) -> Grammar {
        match width == 1 && self.grammars.len() > 1 {
            true => sample.dialect().without_separator().into(),
            false => sample.grammar.clone(),
        }
    }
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
