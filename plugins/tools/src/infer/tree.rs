//! A JSON or XML file as a table: what makes a row, and the paths that make its columns.

use std::collections::{HashMap, HashSet};

use rowmill_sdk::prelude::*;

use super::{
    Hints,
    draft::Draft,
    json,
    sample::Sample,
    types::{self, Style},
    xml,
};
use crate::{
    reader::{Format, Reader, literal},
    stream,
};

pub struct Tree {
    /// With its `loop`.
    pub reader: Reader,
    /// By path.
    pub leaves: IndexMap<String, Leaf>,
    /// The paths of the elements that come more than once in a row, which no single column can hold.
    pub repeats: Vec<String>,
    /// The paths that are one column each, since the names under them are data.
    pub folded: Vec<String>,
}

pub struct Leaf {
    /// The names on its path.
    pub name: String,
    /// Whether the file marks all its values as strings.
    pub are_strings: bool,
    pub holds: Holds,
    /// The rows that have it.
    pub count: usize,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Holds {
    Values,
    /// Only nulls and empty objects.
    Nothing,
    /// Only other leaves, or a mark such as `xsi:nil`. It is no column for a job, but whether it is there
    /// can tell two rows apart.
    Shell,
    /// More names than make good columns.
    Folded,
}

impl Leaf {
    pub fn new(holds: Holds) -> Self {
        Self { name: String::new(), are_strings: false, holds, count: 0 }
    }
}

/// By the names that lead from the row.
pub type Leaves = IndexMap<Vec<String>, Leaf>;

/// Where names are data, such as ids or dates, each row would bring columns of its own, and the cells
/// would grow with the square of the rows. It puts one leaf in place of those, and gives each such path.
pub fn fold_rare(leaves: &mut Leaves, rows: usize) -> Vec<Vec<String>> {
    /// So few columns are kept, however empty they are.
    const FEW: usize = 500;
    /// More are kept if this many cells hold one value.
    const CELLS_PER_VALUE: usize = 10;
    let mut depth = leaves.keys().map(Vec::len).max().unwrap_or(0);
    while depth > 0 && leaves.len() > FEW {
        depth -= 1;
        // The columns under each path of this depth, and the values in them.
        let mut totals = HashMap::<&[String], (usize, usize)>::new();
        for (names, leaf) in leaves.iter().filter(|(names, _)| names.len() > depth) {
            let (columns, values) = totals.entry(&names[..depth]).or_default();
            *columns += 1;
            *values += leaf.count;
        }
        let is_sparse = |columns: usize, values: usize| columns * rows > CELLS_PER_VALUE * values;
        let mut crowded: Vec<_> = totals
            .into_iter()
            .filter(|&(_, (columns, values))| {
                columns >= Schema::MAX_COLUMNS || (columns > FEW && is_sparse(columns, values))
            })
            .map(|(names, (columns, values))| (names.to_vec(), is_sparse(columns, values)))
            .collect();
        crowded.sort();
        for (holder, keeps_common) in crowded {
            let is_kept =
                |leaf: &Leaf| keeps_common && !is_sparse(1, leaf.count) && leaf.holds != Holds::Folded;
            leaves.retain(|names, leaf| !names.starts_with(&holder) || is_kept(leaf));
            leaves.insert(holder, Leaf { are_strings: true, count: rows, ..Leaf::new(Holds::Folded) });
        }
    }
    leaves.iter().filter(|(_, leaf)| leaf.holds == Holds::Folded).map(|(names, _)| names.clone()).collect()
}

impl Tree {
    /// Looks at up to `limit` rows.
    pub fn find(reader: Reader, format: Format, limit: usize) -> Result<Self> {
        let tree =
            if format == Format::Json { json::find(reader, limit)? } else { xml::find(reader, limit)? };
        if tree.leaves.is_empty() && tree.repeats.is_empty() {
            return Err(error!("no row was found in the file").help("say what makes one, as FILE#LOOP"));
        }
        Ok(tree)
    }

    /// The reader that gives all that is in a row as strings, each named by its path. What repeats is
    /// given as the XML around it. If it `is_exact`, it keeps what only its own format can tell apart.
    pub fn whole_rows(&self, format: Format, is_exact: bool) -> Reader {
        let around = self.repeats.iter().map(|path| path.rsplit_once('/').map_or(".", |(parent, _)| parent));
        let around: rowmill_sdk::indexmap::IndexSet<_> =
            around.chain(self.folded.iter().map(String::as_str)).collect();
        let leaves = self.leaves.iter().filter(|(_, leaf)| is_exact || leaf.holds != Holds::Shell);
        let columns = leaves.map(|(path, leaf)| match leaf.holds {
            Holds::Shell if format == Format::Xml && !path.contains('@') => {
                (path.as_str(), format!("boolean({path})"))
            }
            _ => (path.as_str(), path.clone()),
        });
        let columns: IndexMap<_, _> = columns.chain(around.iter().map(|&path| (path, path.into()))).collect();
        let reader =
            self.reader.clone().with_texts(columns.iter().map(|(name, source)| (*name, source.as_str())));
        match format {
            Format::Xml => reader.with("as_xml", Vec::from_iter(around)),
            _ if is_exact => {
                reader.with("as_json", columns.keys().map(|name| literal(name)).collect::<Vec<_>>())
            }
            _ => reader,
        }
    }

    /// The paths of JSON objects whose members are all columns too.
    pub fn shells(&self) -> HashSet<String> {
        self.leaves
            .iter()
            .filter(|(_, leaf)| leaf.holds == Holds::Shell)
            .map(|(path, _)| path.clone())
            .collect()
    }

    pub fn infer(mut self, format: Format, hints: &Hints) -> Result<Draft> {
        self.leaves.retain(|_, leaf| leaf.holds != Holds::Shell);
        let as_xml =
            |names: Vec<String>| Some(names).filter(|names| format == Format::Xml && !names.is_empty());
        let reader =
            self.reader.clone().with_texts(self.leaves.keys().map(|path| (path.as_str(), path.as_str())));
        let reader = reader.with_any("as_xml", as_xml(self.folded.clone()));
        let mut sample = Sample::take(&reader, hints.rows.get())?;
        for (column, leaf) in sample.columns.iter_mut().zip(self.leaves.values()) {
            (column.name, column.are_strings) = (leaf.name.clone(), leaf.are_strings);
        }
        let style = Style::of(&sample.columns, hints, sample.is_whole)?;
        let mut columns: Vec<_> = sample.columns.iter().map(|column| style.guess(column)).collect();
        types::name_all(&mut columns, false);
        for (guess, path) in columns.iter_mut().zip(self.leaves.keys()) {
            guess.field.source = Some(path.clone()).filter(|path| *path != guess.field.name);
        }
        let folded = columns.iter().zip(self.leaves.values()).filter(|(_, leaf)| leaf.holds == Holds::Folded);
        let folded: Vec<_> = folded.map(|(guess, _)| guess.field.name.clone()).collect();
        let reader = self.reader.with_any("as_xml", as_xml(folded.clone()));
        let mut draft = Draft::new(style.apply(reader), columns);
        let kept_whole = |name| {
            format!(
                "`{name}` is kept whole, since the names in it look like data. To read them, loop over `*` there."
            )
        };
        draft.warnings.extend(folded.iter().map(kept_whole));
        let left_out = |path| {
            format!("`{path}` comes more than once in a row, and is left out. To read it, loop over it.")
        };
        draft.warnings.extend(self.repeats.iter().map(left_out));
        Ok(draft)
    }
}

/// Calls `visit` with the first column of each of up to `limit` rows.
pub fn each_text(reader: &Reader, limit: usize, mut visit: impl FnMut(&str) -> Result<()>) -> Result<()> {
    let mut rows = reader.tap(limit).open()?;
    rows.try_for_each(|batch| batch.column(0).texts().iter().flatten().try_for_each(&mut visit))?;
    stream::succeeded(&rows.end()?)
}
