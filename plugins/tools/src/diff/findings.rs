//! What differs, counted in full and shown in part.

use rowmill_sdk::prelude::*;

use super::{cells::Row, columns::Columns, side::Side};
use crate::{
    command,
    table::Table,
    words::{self, counted, grouped},
};

const WIDEST_CELL: usize = 40;

pub struct Findings {
    columns: Columns,
    names: [String; 2],
    /// How many rows of each kind are shown.
    room: usize,
    pub equal: u64,
    changed: u64,
    /// For each pair of columns, the rows in which it differs.
    changed_by_column: Vec<u64>,
    /// The first changed rows, as lines of a table.
    changes: Vec<Vec<String>>,
    /// The rows that only the old side has, and those that only the new one has.
    alone: [u64; 2],
    first_alone: [Vec<Vec<String>>; 2],
    pub repeated_keys: u64,
    /// The differences that are in no row.
    pub outside: Vec<String>,
    pub notes: Vec<String>,
}

impl Findings {
    pub fn new(columns: &Columns, sides: [&Side; 2], room: usize) -> Self {
        Self {
            columns: columns.clone(),
            names: sides.map(|side| words::visible(&side.name)),
            room,
            equal: 0,
            changed: 0,
            changed_by_column: vec![0; columns.pairs.len()],
            changes: Vec::new(),
            alone: [0; 2],
            first_alone: Default::default(),
            repeated_keys: 0,
            outside: Vec::new(),
            notes: Vec::new(),
        }
    }

    pub fn are_same(&self) -> bool {
        let have_same_columns = self.columns.unpaired.iter().all(Vec::is_empty);
        self.changed == 0 && self.alone == [0; 2] && have_same_columns && self.outside.is_empty()
    }

    /// The pairs of rows so far, with the rows that are alone.
    pub fn total(&self) -> u64 {
        self.equal + self.changed + self.alone[0] + self.alone[1]
    }

    /// Takes two rows that go together, or one that has no fellow.
    pub fn add(&mut self, old: Option<&Row>, new: Option<&Row>) {
        match (old, new) {
            (Some(old), Some(new)) if self.columns.are_equal_rows(old, new) => self.equal += 1,
            (Some(old), Some(new)) => self.add_changed(old, new),
            (Some(old), None) => self.add_alone(0, old),
            (None, Some(new)) => self.add_alone(1, new),
            (None, None) => {}
        }
    }

    pub fn add_alone(&mut self, which: usize, row: &Row) {
        self.alone[which] += 1;
        if self.first_alone[which].len() < self.room {
            let cells = self.columns.pairs.iter().map(|pair| self.columns.shown(&row.value(pair.at[which])));
            self.first_alone[which].push([row.line().to_string()].into_iter().chain(cells).collect());
        }
    }

    fn add_changed(&mut self, old: &Row, new: &Row) {
        self.changed += 1;
        let columns = &self.columns;
        let mut is_first = true;
        for (number, (pair, count)) in columns.pairs.iter().zip(&mut self.changed_by_column).enumerate() {
            if columns.are_equal(
                number,
                &old.cells.spelled[number],
                old.at,
                &new.cells.spelled[number],
                new.at,
            ) {
                continue;
            }
            *count += 1;
            if self.changed > self.room as u64 {
                continue;
            }
            let lines = if old.line() == new.line() {
                old.line().to_string()
            } else {
                format!("{} → {}", old.line(), new.line())
            };
            let key = columns.key.iter().map(|&key| columns.shown(&old.value(columns.pairs[key].at[0])));
            let place =
                [lines].into_iter().chain(key).map(|text| if is_first { text } else { String::new() });
            let values = [old.value(pair.at[0]), new.value(pair.at[1])].map(|value| columns.shown(&value));
            self.changes.push(place.chain([pair.name.clone()]).chain(values).collect());
            is_first = false;
        }
    }

    pub fn describe(&self) -> Result<String> {
        let mut parts = Vec::new();
        for (name, columns) in
            self.names.iter().zip(&self.columns.unpaired).filter(|(_, own)| !own.is_empty())
        {
            parts.push(format!("Columns only in {name}: {}\n", words::listed(columns)));
        }
        if !self.outside.is_empty() {
            parts.push(command::mask(&self.outside.join("\n"))? + "\n`--rows-only` leaves that out\n");
        }
        let names = || self.columns.pairs.iter().map(|pair| pair.name.as_str());
        if self.changed > 0 {
            let key = self.columns.key.iter().map(|&key| self.columns.pairs[key].name.as_str());
            let header = ["line"].into_iter().chain(key).chain(["column", "old", "new"]);
            let counts = names().zip(&self.changed_by_column).filter(|(_, count)| **count > 0);
            let counts: Vec<_> = counts
                .map(|(name, count)| format!("{} in {}", words::listed([name]), grouped(*count)))
                .collect();
            let title = format!("{} changed: {}", counted(self.changed, "row"), counts.join(", "));
            // A long value is shown whole, since the difference may be at its end.
            parts.push(self.section(title, header, &self.changes, self.changed, None)?);
        }
        for which in (0..2).filter(|&which| self.alone[which] > 0) {
            let title = format!("{} only in {}", counted(self.alone[which], "row"), self.names[which]);
            let header = ["line"].into_iter().chain(names());
            parts.push(self.section(
                title,
                header,
                &self.first_alone[which],
                self.alone[which],
                Some(WIDEST_CELL),
            )?);
        }

        let order = (!self.columns.are_in_same_order()).then(|| "the columns are in another order".into());
        let repeats = (self.repeated_keys > 0).then(|| {
            format!(
                "the key doesn't tell all rows apart: it repeats in {}",
                counted(self.repeated_keys, "row")
            )
        });
        let notes = self
            .notes
            .iter()
            .chain(&order)
            .chain(&repeats)
            .map(|note| format!("note: {}\n", words::visible(note)));
        parts.push(notes.collect::<String>() + &self.summary());
        Ok(parts.join("\n"))
    }

    fn section<'a>(
        &self,
        title: String,
        header: impl Iterator<Item = &'a str>,
        lines: &[Vec<String>],
        rows: u64,
        widest: Option<usize>,
    ) -> Result<String> {
        if lines.is_empty() {
            return Ok(title + "\n");
        }
        let mut table = Table::default();
        (table.on_right, table.widest) = (vec![true], widest);
        table.row(header);
        table.rule();
        lines.iter().for_each(|line| table.row(line));
        let more = rows.saturating_sub(self.room as u64);
        let more = if more > 0 { format!("  … and {} more\n", grouped(more)) } else { String::new() };
        Ok(format!("{title}\n{}{more}", table.draw("  ")?))
    }

    fn summary(&self) -> String {
        let [old, new] = &self.names;
        if self.are_same() {
            return format!("{old} and {new} have the same {}\n", counted(self.equal, "row"));
        }
        let [equal, changed, removed, added] =
            [self.equal, self.changed, self.alone[0], self.alone[1]].map(grouped);
        format!(
            "{old} and {new} differ: {equal} equal, {changed} changed, {removed} removed, {added} added\n"
        )
    }
}
