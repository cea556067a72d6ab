//! A JSON or XML file as a table: what makes a row, and the paths that make its columns.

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
    reader::{Format, Reader},
    stream,
};

pub struct Tree {
    /// With its `loop`.
    pub reader: Reader,
    /// By path.
    pub leaves: IndexMap<String, Leaf>,
    /// The paths of the elements that come more than once in a row, which no single column can hold.
    pub repeats: Vec<String>,
}

pub struct Leaf {
    /// The names on its path.
    pub name: String,
    /// Whether the file marks all its values as strings.
    pub are_strings: bool,
    pub is_always_null: bool,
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
    /// given as the XML around it.
    pub fn whole_rows(&self) -> Reader {
        let around = self.repeats.iter().map(|path| path.rsplit_once('/').map_or(".", |(parent, _)| parent));
        let mut around: Vec<_> = around.collect();
        around.sort();
        around.dedup();
        let paths = self.leaves.keys().map(String::as_str).chain(around.iter().copied());
        let reader = self.reader.clone().with_texts(paths.map(|path| (path, path)));
        reader.with_any("as_xml", Some(around).filter(|paths| !paths.is_empty()))
    }

    pub fn infer(self, hints: &Hints) -> Result<Draft> {
        let reader =
            self.reader.clone().with_texts(self.leaves.keys().map(|path| (path.as_str(), path.as_str())));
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
        let mut draft = Draft::new(style.apply(self.reader), columns);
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
