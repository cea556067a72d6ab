//! tFileOutputMSDelimited.

mod tree;

use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering::AcqRel},
};

use rowmill_sdk::{Lookup, prelude::*};
use rowmill_sdk_lines::LineWriter;
use tree::{Kind, Link, Tree};

use super::{
    dialect::Dialect,
    encode::Encoder,
    text_file,
    writing::{RowsFile, Writing},
};

/// Writes several kinds of record to one delimited file, with children under their parents.
///
/// The main input's rows are written in order and passed on. Each row is followed by its children, kind by
/// kind in the order of `records`. Each child is followed by its own children. A kind with no `on` has no
/// parent, and is written ahead of the main rows or after them. The file has no header.
///
/// The other kinds' rows are held in memory. A child with no parent, or a bad row among them, fails
/// the job.
///
/// ```toml
/// [components.discs]
/// type = "tFixedFlowInput"
/// schema = { id = "int", title = "string" }
/// rows = [[1, "Blue Hour"], [2, "Red Clay"]]
///
/// [components.songs]
/// type = "tFixedFlowInput"
/// schema = { disc = "int", name = "string" }
/// rows = [[2, "Dusk"], [1, "Dawn"], [1, "Noon"]]
///
/// [components.write]
/// type = "tFileOutputMSDelimited"
/// input = "discs"
/// file = "-"
/// separator = ";"
/// code = "A"
/// records.song = { input = "songs", code = "B", on = { disc = "id" }, schema = { name = "string" } }
/// ```
///
/// ```text
/// A;1;Blue Hour
/// B;Dawn
/// B;Noon
/// A;2;Red Clay
/// B;Dusk
/// ```
#[settings]
pub struct FileOutputMsDelimited {
    #[serde(flatten)]
    rows: RowsFile,
    #[serde(flatten)]
    dialect: Dialect,
    /// What is written as the first field of each main row, ahead of its columns.
    code: Option<String>,
    /// The other kinds of record, by name.
    records: IndexMap<String, Record>,
}

#[settings]
struct Record {
    /// The port that its rows come from.
    input: Lookup,
    /// What is written as its first field, ahead of its columns.
    code: Option<String>,
    /// Picks, orders and formats its columns, as the main `schema` does.
    schema: Option<Schema>,
    /// What stands between its fields, if that differs from the file's `separator`.
    separator: Option<String>,
    /// The earlier kind of record that it is a child of. By default that is the main input.
    parent: Option<String>,
    /// Each of its input columns that must equal one of the columns written for its parent.
    #[default]
    on: IndexMap<String, String>,
    /// Where a kind with no `on` is written.
    #[default(Place::Last)]
    place: Place,
}

#[settings]
enum Place {
    /// Ahead of the main rows.
    First,
    /// After the main rows.
    Last,
}

impl Component for FileOutputMsDelimited {
    fn describe() -> Descriptor {
        text_file::descriptor()
    }

    fn plan(self, plan: &Plan) -> Result<Work> {
        let writer = self.rows.plan(plan)?;
        let mut layout = String::new();
        let mut kind =
            |name: &str, code: Option<String>, encoder: &Encoder, dialect: &Dialect| -> Result<Kind> {
                let delimiters = dialect.delimiters(&writer.text)?;
                let code = code.map_or(String::new(), |code| delimiters.join([code]) + &delimiters.separator);
                writer.text.encoding.encoded(&code).map_err(|error| error.at(["code"]))?;
                layout += &format!("{code} {delimiters:?} {:?}", encoder.spelled_columns());
                let lines = LineWriter::new(encoder.fields(), encoder.formatters.clone(), delimiters)?
                    .guarding_formulas(dialect.guards_formulas(&writer.text));
                Ok(Kind {
                    name: name.into(),
                    code,
                    lines,
                    fields: encoder.fields().clone(),
                    children: Vec::new(),
                })
            };
        let (mut kinds, mut feeds) = (vec![kind("", self.code, &writer.encoder, &self.dialect)?], Vec::new());
        for (name, record) in self.records {
            let (input, mut dialect) = (plan.lookup(record.input), self.dialect.clone());
            dialect.separator = record.separator.clone().unwrap_or(dialect.separator);
            let feed =
                Encoder::new(record.schema.clone(), input, &writer.text, plan.job()).and_then(|encoder| {
                    let key = record.link(input, &mut kinds)?;
                    kinds.push(kind(&name, record.code, &encoder, &dialect)?);
                    Ok(Feed {
                        lookup: record.input,
                        encoder,
                        key,
                        place: record.on.is_empty().then_some(record.place),
                    })
                });
            feeds.push(feed.map_err(|error| within(error, &name))?);
        }
        if writer.is_split() && feeds.iter().any(|feed| feed.place.is_some()) {
            return Err(error!("a file with records that have no parent can't be split").at(["split_every"]));
        }
        let (writer, kinds, feeds) =
            (writer.framed(None, &layout, "txt")?, Arc::<[_]>::from(kinds), Arc::<[_]>::from(feeds));
        Ok(Work::transform(move |run| {
            let tree = Arc::new(Tree::new(kinds.clone()));
            let writing = Writing::start(writer.clone(), tree.clone(), run)?;
            Ok(Nesting { writing, tree, feeds: feeds.clone(), waiting: feeds.len().into() })
        }))
    }
}

/// Points each of the mistakes in a record's settings at that record.
fn within(error: Error, record: &str) -> Error {
    let moved = error.into_each().into_iter().map(|mut error| {
        let setting = error.place.take().map(|place| place.setting).unwrap_or_default();
        error.at(["records".into(), record.into()].into_iter().chain(setting))
    });
    Error::all(moved).err().unwrap_or_else(|| error!("`{record}` is wrong"))
}

impl Record {
    /// Makes the kind that comes next a child of its parent, and gives its own key's columns.
    fn link(&self, input: &Schema, kinds: &mut [Kind]) -> Result<Vec<usize>> {
        let (child, name) = (kinds.len(), self.parent.as_deref().unwrap_or_default());
        let Some(parent) = kinds.iter().position(|kind| kind.name == name) else {
            let earlier = kinds[1..].iter().map(|kind| &kind.name);
            return Err(error!("no earlier record is named `{name}`").suggest(name, earlier).at(["parent"]));
        };
        if self.on.is_empty() {
            let needs_on = || error!("a record with a `parent` needs `on`").at(["parent"]);
            return if parent == 0 { Ok(Vec::new()) } else { Err(needs_on()) };
        }
        let pairs = self.on.iter().map(|(own, parents)| {
            let pair =
                input.find(own).and_then(|position| Ok((position, kinds[parent].fields.find(parents)?)));
            pair.map_err(|error| error.at(["on", own]))
        });
        let (own, key) = pairs.collect::<Result<_>>()?;
        kinds[parent].children.push(Link { child, key });
        Ok(own)
    }
}

/// How the rows of a kind other than the main one arrive. The kind of feed `n` is `n + 1`.
struct Feed {
    lookup: Lookup,
    encoder: Encoder,
    key: Vec<usize>,
    /// If it has no parent.
    place: Option<Place>,
}

struct Nesting {
    writing: Writing<Tree>,
    tree: Arc<Tree>,
    feeds: Arc<[Feed]>,
    /// How many feeds have yet to load.
    waiting: AtomicUsize,
}

impl Nesting {
    fn write_unparented(&self, place: Place) -> Result<()> {
        for (kind, _) in (1..).zip(&*self.feeds).filter(|(_, feed)| feed.place == Some(place)) {
            self.writing.write_now(str::from_utf8(&self.tree.all_of(kind))?)?;
        }
        Ok(())
    }
}

impl Transform for Nesting {
    fn load(&self, lookup: Lookup, rows: Batch, out: &mut Out) -> Result<()> {
        for (kind, feed) in (1..).zip(&*self.feeds).filter(|(_, feed)| feed.lookup == lookup) {
            let (picked, bad) = feed.encoder.check(&rows)?;
            if let Some(first) = bad.iter().min_by_key(|bad| bad.row) {
                return Err(first.located(&rows));
            }
            self.tree.add(kind, out.position(), &picked, &rows.select(&feed.key))?;
        }
        Ok(())
    }

    fn loaded(&self, _lookup: Lookup, _run: &Run) -> Result<()> {
        if self.waiting.fetch_sub(1, AcqRel) > 1 {
            return Ok(());
        }
        self.tree.settle()?;
        self.write_unparented(Place::First)
    }

    fn process(&self, rows: Batch, out: &mut Out) -> Result<()> {
        // A bad row must go before it is laid out, or its children would count as written.
        let (_, bad) = self.writing.writer.encoder.check(&rows)?;
        self.writing.process(out.reject(rows, bad)?, out)
    }

    fn finish(&self, run: &Run) -> Result<Option<Rest>> {
        self.write_unparented(Place::Last)?;
        self.tree.check_orphans()?;
        self.writing.finish(run)
    }
}
