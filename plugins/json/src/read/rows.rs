//! Picking each column's text out of a row's value, and reading it as the column's type.

use std::collections::HashMap;

use rowmill_sdk::{
    JobInfo,
    prelude::*,
    text::{Parser, Span, TextBuffer},
};

use super::Mapping;
use crate::{
    path::{self, Path, Step},
    tape::{Kind, Node},
};

/// A planned schema.
pub struct Columns {
    columns: Vec<Picked>,
    /// The columns whose path starts at a member of the row, by that member's name.
    by_name: HashMap<String, Vec<usize>>,
    /// Those with no `source`, by their name as [`fold`] spells it.
    by_folded_name: HashMap<String, Vec<usize>>,
    /// What the parsers take for a decimal point, unless that is JSON's own.
    point: Option<String>,
}

struct Picked {
    from_member: bool,
    path: Path,
    has_many: bool,
    parser: Parser,
}

fn fold(name: &str) -> String {
    name.chars().filter(|letter| !matches!(letter, ' ' | '_' | '-')).flat_map(char::to_lowercase).collect()
}

impl Columns {
    pub fn plan(mapping: &Mapping, job: &JobInfo) -> Result<Self> {
        let options = &mapping.options;
        let implied = (options.thousands_separator.as_deref() == Some(".")).then(|| ",".to_string());
        let point = options.decimal_separator.clone().or(implied).filter(|point| point != ".");
        let mut own =
            Self { columns: Vec::new(), by_name: HashMap::new(), by_folded_name: HashMap::new(), point };
        for (position, field) in mapping.schema.iter().enumerate() {
            let mut path: Path = match &field.source {
                Some(source) => {
                    source.parse().map_err(|error: Error| error.at(["schema", &field.name, "source"]))?
                }
                None => {
                    own.by_folded_name.entry(fold(&field.name)).or_default().push(position);
                    Path { steps: vec![Step::Name(field.name.clone())] }
                }
            };
            let from_member = matches!(path.steps.first(), Some(Step::Name(_)));
            if from_member && let Step::Name(name) = path.steps.remove(0) {
                own.by_name.entry(name).or_default().push(position);
            }
            own.columns.push(Picked {
                from_member,
                has_many: path.has_many(),
                path,
                parser: Parser::new(field, options, job)?,
            });
        }
        Ok(own)
    }

    pub fn look_outside(&self) -> bool {
        self.columns.iter().any(|column| column.path.looks_outside())
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.columns.iter().map(|column| column.parser.field().name.as_str())
    }

    /// The columns that a member feeds, and whether its name is exactly theirs.
    fn fed_by(&self, key: &str) -> (&[usize], bool) {
        match self.by_name.get(key) {
            Some(columns) => (columns, true),
            None => (self.by_folded_name.get(&fold(key)).map_or(&[], Vec::as_slice), false),
        }
    }
}

/// The rows of one batch, while they are still text.
pub struct Rows<'c> {
    columns: &'c Columns,
    text: TextBuffer,
    cells: Vec<Vec<Span>>,
    bad: Vec<BadRow>,
    count: usize,
    /// Whether each column's path has led anywhere.
    pub found: Vec<bool>,
    /// The last row's members. Rows mostly repeat them, which saves looking each up.
    members: Vec<(String, (&'c [usize], bool))>,
}

impl<'c> Rows<'c> {
    pub fn new(columns: &'c Columns) -> Self {
        let (cells, found) = (vec![Vec::new(); columns.columns.len()], vec![false; columns.columns.len()]);
        Self {
            columns,
            text: TextBuffer::default(),
            cells,
            bad: Vec::new(),
            count: 0,
            found,
            members: Vec::new(),
        }
    }

    pub fn len(&self) -> usize {
        self.count
    }

    /// Whether they make a batch of a good size.
    pub fn is_full(&self) -> bool {
        self.count >= 4 * Batch::USUAL_ROWS || self.text.size() >= 1 << 20
    }

    /// Adds a row in which no column has a value.
    pub fn push_absent(&mut self) {
        self.cells.iter_mut().for_each(|cells| cells.push(Span::ABSENT));
        self.count += 1;
    }

    pub fn push_bad(&mut self, error: Error) {
        self.bad.push(BadRow::new(self.count, error));
        self.push_absent();
    }

    pub fn push(&mut self, row: Node) {
        let columns = self.columns;
        if !matches!(row.kind(), Kind::Object | Kind::Null)
            && columns.columns.iter().all(|column| column.from_member)
        {
            let error = error!("this row's value is not an object, so it has no members");
            return self
                .push_bad(error.help("change `loop`, or take the value itself with `source = \"@\"`"));
        }
        self.push_absent();
        for (position, member) in row.children().filter(|_| row.kind() == Kind::Object).enumerate() {
            if self.members.get(position).is_none_or(|(key, _)| key != member.key()) {
                let known = (member.key().to_string(), columns.fed_by(member.key()));
                self.members.splice(position..(position + 1).min(self.members.len()), [known]);
            }
            let (fed, is_exact) = self.members[position].1;
            for &column in fed {
                if is_exact || self.cells[column][self.count - 1] == Span::ABSENT {
                    self.pick(column, member);
                }
            }
        }
        (0..self.cells.len())
            .filter(|&column| !columns.columns[column].from_member)
            .for_each(|column| self.pick(column, row));
    }

    fn pick(&mut self, column: usize, start: Node) {
        let picked = &self.columns.columns[column];
        let span = match picked.has_many {
            true => {
                let mut all = Vec::new();
                path::select(&picked.path.steps, start, &mut |found| all.push(found));
                self.found[column] |= !all.is_empty();
                self.many(&all, picked)
            }
            false => path::first(&picked.path.steps, start).map_or(Span::ABSENT, |value| {
                self.found[column] = true;
                self.one(value, picked)
            }),
        };
        self.cells[column][self.count - 1] = span;
    }

    fn one(&mut self, value: Node, picked: &Picked) -> Span {
        match (value.kind(), &self.columns.point) {
            (Kind::Null, _) => Span::ABSENT,
            (Kind::Number, Some(point)) if picked.parser.field().kind.is_number() => {
                self.text.push(&value.text().replace('.', point))
            }
            _ => self.text.push(value.text()),
        }
    }

    /// A path that can lead to several values gives a string column a JSON array of them. Another
    /// column can take one.
    fn many(&mut self, all: &[Node], picked: &Picked) -> Span {
        match all {
            [] => Span::ABSENT,
            [only] if picked.parser.field().kind != Type::String => self.one(*only, picked),
            _ => self.text.push(&format!(
                "[{}]",
                all.iter().map(|value| value.written()).collect::<Vec<_>>().join(",")
            )),
        }
    }

    /// The typed columns of the rows so far, and the bad rows among them. It starts again from empty.
    pub fn take(&mut self) -> Result<(Vec<Column>, Vec<BadRow>)> {
        let (text, mut bad) = (std::mem::take(&mut self.text).finish()?, std::mem::take(&mut self.bad));
        let parsers = self.columns.columns.iter().map(|column| &column.parser);
        let columns = parsers
            .zip(&mut self.cells)
            .map(|(parser, cells)| parser.parse_column(&text, cells.drain(..), &mut bad));
        let columns = columns.collect::<Result<_>>()?;
        self.count = 0;
        Ok((columns, bad))
    }
}
