//! Finding the line that names a schema's columns.

use std::collections::{HashMap, HashSet};

use rowmill_sdk::prelude::*;

use crate::records::{Head, Record, Sample};

/// The names that a header must have.
pub struct Wanted {
    names: Vec<String>,
    /// The columns that go by each name, as [`plain`] gives it.
    columns: HashMap<String, Vec<usize>>,
}

/// A line that has them all.
pub struct Header<'a> {
    pub sample: &'a Sample,
    /// Its position in the sample.
    pub position: usize,
    /// The field of each column.
    pub fields: Vec<usize>,
}

/// A name without its case, spaces or underscores, or the quotes that a space ahead of them has kept.
fn plain(name: &str) -> String {
    let counts = |letter: &char| !letter.is_whitespace() && !matches!(letter, '_' | '"' | '\u{feff}');
    name.chars().filter(counts).flat_map(char::to_lowercase).collect()
}

impl Wanted {
    pub fn new(schema: &Schema) -> Self {
        let names: Vec<String> = schema.iter().map(|field| field.source_name().into()).collect();
        let mut columns = HashMap::<_, Vec<_>>::new();
        for (column, name) in names.iter().enumerate() {
            columns.entry(plain(name)).or_default().push(column);
        }
        Self { names, columns }
    }

    pub fn len(&self) -> usize {
        self.names.len()
    }

    /// The first line of any sample that names every column.
    pub fn find<'a>(&self, head: &Head, samples: &'a [Sample]) -> Result<Header<'a>> {
        for position in 0..Head::SAMPLE {
            let mut fitting = samples.iter().filter_map(|sample| {
                let record = sample.records().get(position)?;
                let could_fit = record.flaw.is_none() && record.fields as usize >= self.columns.len();
                let matches = could_fit.then(|| self.matches(head, sample, record))?;
                matches.iter().all(|fields| !fields.is_empty()).then_some((sample, record, matches))
            });
            let Some((sample, record, matches)) = fitting.next() else { continue };
            if let Some((other, ..)) = fitting.find(|(_, other, _)| other.fields > 1 || record.fields > 1) {
                return Err(head.ambiguous(sample, other));
            }
            if let Some((name, fields)) = self.names.iter().zip(&matches).find(|(_, fields)| fields.len() > 1)
            {
                let (place, one, other) = (head.place(record), fields[0] + 1, fields[1] + 1);
                return Err(error!("{place}: the header repeats `{name}`, in fields {one} and {other}")
                    .help("to take columns by position, set `header = false` and `skip = 1`"));
            }
            return Ok(Header { sample, position, fields: matches.iter().map(|fields| fields[0]).collect() });
        }
        Err(self.explain(head, samples))
    }

    /// Fails if the lines above `header` are a table and not titles, as when exports were joined and the first
    /// one names its columns otherwise.
    pub fn check_titles(&self, head: &Head, header: &Header) -> Result<()> {
        let Header { sample, position, .. } = *header;
        let found = &sample.records()[position];
        let is_full = |record: &Record| {
            let values = head.fields(sample, record).filter(|field| !field.trim().is_empty()).count();
            values > 1 && 2 * values > record.fields as usize
        };
        let names_columns = |record: &Record| {
            head.fields(sample, record).filter(|name| self.columns.contains_key(&plain(name))).count() > 1
        };
        let starts_table = |pair: &&[Record]| {
            pair[0].fields == pair[1].fields
                && pair.iter().all(is_full)
                && (pair[0].fields == found.fields || names_columns(&pair[0]))
        };
        // An export of one row with no header has no second row to show it.
        let has_figures = |record: &Record| {
            Vec::from_iter(
                head.fields(sample, record)
                    .map(|field| field.contains(|letter: char| letter.is_ascii_digit())),
            )
        };
        let is_like_first_row = |record: &&Record| {
            let first_row = sample.records().get(position + 1);
            record.fields == found.fields
                && is_full(record)
                && first_row.is_some_and(|row| has_figures(row) == has_figures(record))
        };
        let above = &sample.records()[..position];
        let table = above.windows(2).find(starts_table).map(|pair| &pair[0]);
        let Some(start) = table.or_else(|| above.iter().find(is_like_first_row)) else { return Ok(()) };
        Err(error!(
            "{}: a table seems to start here, but the first line that names every column is line {}",
            head.place(start),
            head.line_of(found)
        )
        .help("if exports were joined, give them all the same header; if the lines above are no rows, set `skip` to their number"))
    }

    /// For each column, the fields of a record that name it.
    fn matches(&self, head: &Head, sample: &Sample, record: &Record) -> Vec<Vec<usize>> {
        let mut matches = vec![Vec::new(); self.names.len()];
        for (field, name) in head.fields(sample, record).enumerate() {
            let columns = self.columns.get(&plain(&name)).map_or(&[][..], Vec::as_slice);
            // Where a schema has both `a_b` and `ab`, each takes the field that is spelled as it is.
            let is_exact = |column: &usize| self.names[*column] == name.trim();
            let has_exact = columns.iter().any(is_exact);
            for &column in columns.iter().filter(|column| !has_exact || is_exact(column)) {
                matches[column].push(field);
            }
        }
        matches
    }

    /// Why there is no header, by the line that comes nearest to being one.
    fn explain(&self, head: &Head, samples: &[Sample]) -> Error {
        const LISTED: usize = 10;
        let lines =
            samples.iter().flat_map(|sample| sample.records().iter().map(move |record| (sample, record)));
        let named = |(sample, record): &(&Sample, &Record)| {
            let names: HashSet<_> = head.fields(sample, record).map(|name| plain(&name)).collect();
            names.iter().filter(|name| self.columns.contains_key(*name)).count()
        };
        let nearest = lines.min_by_key(|line| (std::cmp::Reverse(named(line)), line.1.line));
        if let Some(error) =
            nearest.and_then(|(_, record)| head.check_text(record).and(head.check_width(record)).err())
        {
            return error;
        }
        let Some((sample, record)) = nearest.filter(|line| named(line) > 0) else {
            let first = self.names.first().map_or("", String::as_str);
            return error!(
                "{}: there is no header: none of the first {} lines names a column, such as `{first}`",
                head.name(),
                Head::SAMPLE
            )
            .help("if the file has none, set `header = false`; otherwise check `separator` and `skip`");
        };
        let matches = self.matches(head, sample, record);
        let lacking: Vec<_> =
            self.names.iter().zip(&matches).filter(|(_, fields)| fields.is_empty()).collect();
        let Some((first, _)) = lacking.first() else {
            return error!("{}: the header has a quote that is out of place", head.place(record));
        };
        let listed: Vec<_> = lacking.iter().take(LISTED).map(|(name, _)| format!("`{name}`")).collect();
        let more = if lacking.len() > LISTED { " and more" } else { "" };
        let others = head.fields(sample, record).filter(|name| !self.columns.contains_key(&plain(name)));
        let others: Vec<_> = others.filter(|name| !name.is_empty()).collect();
        let error = error!("{}: the header has no column {}{more}", head.place(record), listed.join(", "));
        let advice = "if the file calls a column something else, give that as its `source`";
        match (!others.is_empty()).then(|| error.clone().suggest(first, &others).help.clone()).flatten() {
            Some(names) => error.help(format!("{advice}; {names}")),
            None => error.help(advice),
        }
    }
}
