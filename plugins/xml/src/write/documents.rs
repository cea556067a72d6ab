//! Rows as documents in a column: one for each row, for each run of rows with one key, or for them all.

use std::sync::Arc;

use rowmill_sdk::{arrow_buffer::BooleanBuffer, language::Table, prelude::*};
use rowmill_sdk_files::Encoding;

use super::{
    Shape,
    layout::{Layout, Target},
    loops::{Lists, LoopSettings},
    nesting::{Laid, OpenGroups},
    spelling::Cells,
};

const MAX_DOCUMENT: usize = 1 << 30;

#[settings]
pub struct DocumentSettings {
    /// The new column. It goes last, or in the place of a column with its name.
    field: String,
    /// Rows that follow each other with the same values in these columns make one document. By default
    /// each row has its own.
    #[default]
    group_by: Vec<String>,
    /// Whether a null in `group_by` is the same as the null before it. If false, such a row starts a document.
    #[default(true)]
    match_nulls: bool,
    /// Which of a document's rows gives the other columns that go on with it.
    #[default(End::First)]
    columns_from: End,
    /// Leaves out of a document all its rows but the first. Only so can rows share a document whose root
    /// element is the loop.
    #[default]
    first_row_only: bool,
    /// Makes one document of all the rows.
    #[default]
    all_in_one: bool,
    /// Starts each document with `<?xml …?>`, naming this encoding.
    declaration: Option<Encoding>,
    #[serde(flatten)]
    shape: Shape,
    #[serde(flatten)]
    loops: LoopSettings,
}

#[settings]
enum End {
    /// The first.
    First,
    /// The last.
    Last,
}

/// Planned [`DocumentSettings`].
pub struct Documents {
    layout: Layout,
    key: Option<Vec<usize>>,
    match_nulls: bool,
    columns_from: End,
    first_row_only: bool,
    declaration: String,
    /// Where the new column goes.
    place: usize,
}

/// The document that the next row may still join.
#[derive(Default)]
pub struct Unfinished(Option<Open>);

/// The other columns of some rows, and the row among them that goes on with a document.
type Others = (Arc<Batch>, usize);

struct Open {
    key: Vec<Value>,
    others: Others,
    xml: Vec<u8>,
    groups: OpenGroups,
    end: Vec<u8>,
    /// Only with several loops.
    lists: Option<Lists>,
}

impl Open {
    fn add(&mut self, layout: &Layout, laid: &Laid, row: usize) -> Result<()> {
        match self.lists.as_mut().zip(layout.loops.as_ref()) {
            Some((lists, loops)) => lists.add(loops, laid, row),
            None => self.groups.add(laid, row..row + 1, &mut self.xml),
        }
        if self.xml.len() + self.lists.as_ref().map_or(0, Lists::bytes) > MAX_DOCUMENT {
            return Err(
                error!("a document has grown past 1 GiB").help("write it with a tAdvancedFileOutputXML")
            );
        }
        Ok(())
    }

    fn close(mut self, layout: &Layout) -> Result<(Others, String)> {
        if let Some((lists, loops)) = self.lists.zip(layout.loops.as_ref()) {
            lists.close(loops, &mut self.xml);
        }
        self.groups.close(&mut self.xml);
        self.xml.extend(self.end);
        Ok((self.others, String::from_utf8(self.xml)?))
    }
}

/// Rows that are ready to join documents.
pub struct Ready<'a> {
    laid: Laid<'a>,
    keys: Batch,
    others: Batch,
}

impl DocumentSettings {
    /// `others` are the columns that go on, and gains the new one. Mistakes point under `within`.
    pub fn plan(self, table: &Table, others: &mut Schema, within: &[&str], plan: &Plan) -> Result<Documents> {
        let place = others.set(Field::new(self.field, Type::String));
        let layout = Layout::plan(self.shape, Target::Column(self.loops), table, within, plan)?;
        let at_key = |error: Error| error.at(within.iter().chain(&["group_by"]));
        let key = self.group_by.iter().map(|name| table.schema.find(name)).collect::<Result<Vec<_>>>();
        if self.all_in_one && !self.group_by.is_empty() {
            return Err(at_key(error!("with `all_in_one`, there are no groups")));
        }
        let key = Some(key.map_err(at_key)?).filter(|key| self.all_in_one || !key.is_empty());
        if key.is_some() && layout.is_single && !self.first_row_only {
            return Err(at_key(error!("rows can't share a document while the loop's element is its root")));
        }
        let declare = |encoding: Encoding| {
            format!(r#"<?xml version="1.0" encoding="{}"?>{}"#, encoding.unmarked(), "\n")
        };
        Ok(Documents {
            layout,
            key,
            match_nulls: self.match_nulls,
            columns_from: self.columns_from,
            first_row_only: self.first_row_only,
            declaration: self.declaration.map(declare).unwrap_or_default(),
            place,
        })
    }
}

impl Documents {
    pub fn joins_rows(&self) -> bool {
        self.key.is_some()
    }

    /// A row that can't be written joins `bad`.
    pub fn cells(&self, rows: &Batch, bad: &mut Vec<BadRow>, out: &Out) -> Result<Vec<Cells>> {
        self.layout.cells(rows, bad, out)
    }

    /// Lays out the `good` ones of `rows`, whose columns that go on are `others`.
    pub fn prepare(
        &self,
        rows: &Batch,
        cells: Vec<Cells>,
        others: &Batch,
        good: &BooleanBuffer,
    ) -> Result<Ready<'_>> {
        let keys = rows.select(self.key.as_deref().unwrap_or_default()).filter(good)?;
        Ok(Ready {
            laid: Laid::new(&self.layout, cells, good.set_indices().collect()),
            keys,
            others: others.filter(good)?,
        })
    }

    /// A document for each row.
    pub fn each(&self, Ready { laid, others, .. }: Ready) -> Result<Batch> {
        let (mut xml, mut groups, mut bounds) = (Vec::new(), OpenGroups::default(), vec![0]);
        for row in 0..laid.len() {
            let [start, end] = laid.frame(row);
            xml.extend_from_slice(self.declaration.as_bytes());
            xml.extend(start);
            if let Some(loops) = &self.layout.loops {
                let mut lists = Lists::new(loops, &laid, row);
                lists.add(loops, &laid, row);
                lists.close(loops, &mut xml);
            } else {
                groups.add(&laid, row..row + 1, &mut xml);
                groups.close(&mut xml);
            }
            xml.extend(end);
            bounds.push(xml.len());
        }
        let xml = String::from_utf8(xml)?;
        self.with_documents(&others, Column::from_texts(bounds.windows(2).map(|at| Some(&xml[at[0]..at[1]]))))
    }

    /// Adds rows that come next in order, and gives the documents that they end.
    pub fn gather(
        &self,
        Ready { laid, keys, others }: Ready,
        unfinished: &mut Unfinished,
    ) -> Result<Option<Batch>> {
        let others = Arc::new(others);
        let mut ended = Vec::new();
        for row in 0..laid.len() {
            let key = keys.row(row);
            let stands_alone = !self.match_nulls && key.iter().any(Value::is_null);
            let last = unfinished.0.take_if(|open| stands_alone || open.key != key);
            ended.extend(last.map(|open| open.close(&self.layout)).transpose()?);
            let open = match &mut unfinished.0 {
                Some(open) => {
                    if self.columns_from == End::Last {
                        open.others = (others.clone(), row);
                    }
                    if self.first_row_only {
                        continue;
                    }
                    open
                }
                none => {
                    let [start, end] = laid.frame(row);
                    let xml = [self.declaration.as_bytes(), &start].concat();
                    none.insert(Open {
                        key,
                        others: (others.clone(), row),
                        xml,
                        groups: OpenGroups::default(),
                        end,
                        lists: self.layout.loops.as_ref().map(|loops| Lists::new(loops, &laid, row)),
                    })
                }
            };
            open.add(&self.layout, &laid, row)?;
        }
        self.batch(ended)
    }

    /// The last document.
    pub fn finish(&self, unfinished: &mut Unfinished) -> Result<Option<Batch>> {
        self.batch(Vec::from_iter(unfinished.0.take().map(|open| open.close(&self.layout)).transpose()?))
    }

    fn batch(&self, documents: Vec<(Others, String)>) -> Result<Option<Batch>> {
        if documents.is_empty() {
            return Ok(None);
        }
        let (others, texts): (Vec<_>, Vec<_>) = documents.into_iter().unzip();
        let take = |rows: &[Others]| rows[0].0.take(&rows.iter().map(|&(_, row)| row as u32).collect());
        let taken = others.chunk_by(|one, next| Arc::ptr_eq(&one.0, &next.0)).map(take);
        self.with_documents(
            &Batch::concat(&taken.collect::<Result<Vec<_>>>()?)?,
            Column::from_texts(texts.iter().map(Some)),
        )
        .map(Some)
    }

    fn with_documents(&self, others: &Batch, documents: Column) -> Result<Batch> {
        let mut columns = others.columns().to_vec();
        columns.splice(self.place..(self.place + 1).min(columns.len()), [documents]);
        others.with_columns(columns)
    }
}
