//! Bringing one table up to date, in one transaction.

use rowmill_sdk::prelude::*;
use rowmill_sdk_sql::Insert;

use super::{
    Syncing,
    cascades::Cascades,
    catalogue::{TableColumn, fields, position},
    changes::{self, OR_START_ANEW},
    definitions::definitions,
    marks::{Marks, Window},
    record::Record,
    tally::Tally,
    transfer::Transfer,
};
use crate::{
    link::Held,
    sql::Dialect,
    table::{Action, Counts, Gathering, KeyIndex, Mapping, TableAction, Writer, keeping_zeros},
};

/// What has been done to a table.
pub struct Copied {
    /// `created`, `full` or `incremental`.
    pub mode: &'static str,
    pub read: u64,
    pub counts: Counts,
}

pub struct TableCopy<'a> {
    pub sync: &'a Syncing<'a>,
    pub name: &'a str,
    /// The source's columns, and the positions of its key among them.
    pub columns: Vec<TableColumn>,
    pub key: Vec<usize>,
}

impl<'a> TableCopy<'a> {
    pub fn new(sync: &'a Syncing<'a>, name: &'a str, source: &mut Held) -> Result<Self> {
        let columns = sync.from.columns(source, name, true)?;
        if columns.is_empty() {
            bail!("it has no columns that the user can read");
        }
        let find = |column: &String| {
            position(&columns, column).ok_or_else(|| {
                error!("it has no column `{column}` for its key")
                    .suggest(column, columns.iter().map(TableColumn::name))
            })
        };
        let key = match sync.rules.keys.get(name) {
            Some(given) => given.iter().map(find).collect::<Result<_>>()?,
            None => sync.from.key(source, name, &columns)?,
        };
        Ok(Self { sync, name, columns, key })
    }

    pub fn source_name(&self) -> String {
        self.sync.from.table(self.name).name(self.sync.from.dialect)
    }

    /// Copies the table and commits. After an error, the caller rolls back. Unless it `deletes`, the rows
    /// whose key has gone stay.
    pub fn run(&self, source: &mut Held, target: &mut Held, deletes: bool) -> Result<Copied> {
        let Syncing { from, to, .. } = self.sync;
        let existing = to.columns(target, self.name, false)?;
        let is_new = existing.is_empty();
        let mut record = Record::new(from, self.name, &self.columns);
        let last =
            Record::load(to, target, self.name)?.filter(|last| !is_new && last.source == record.source);
        let earlier = last.as_ref().map_or(&[][..], |last| &last.columns);
        changes::check(earlier, &self.columns, &existing, !self.key.is_empty())?;
        self.check_key(source)?;
        let mut marks = self.marks(source, last.as_ref().and_then(|last| last.mark.clone()))?;

        let lacks_columns = self.columns.iter().any(|column| position(&existing, column.name()).is_none());
        if is_new {
            self.create(target)?;
        } else if lacks_columns {
            self.add_columns(target, &record)?;
        }
        let copies = self.copies(target, if lacks_columns { None } else { Some(existing) })?;
        let insert = to.table(self.name).insert(&fields(&copies), to.dialect);
        // From here on, another run of the same sync waits for this one.
        record.store(to, target, self.name)?;
        let is_empty = is_new || !target.finds_any(to.dialect.any_row(&insert.table).into())?;

        // Rows behind the mark have values in a new column too, but only a key can bring those to their copies.
        let is_unchanged = |column: &TableColumn| {
            position(earlier, column.name())
                .is_some_and(|position| changes::has_same_type(&earlier[position], column))
        };
        let may_go_by_mark = self.key.is_empty() || !lacks_columns && self.columns.iter().all(is_unchanged);
        let window = marks.as_mut().filter(|_| may_go_by_mark && !is_empty);
        let window = window.map(|marks| self.window(marks)).transpose()?.flatten();
        let select = from.select(self.name, &fields(&self.columns));
        let query = window
            .as_ref()
            .map_or_else(|| select.as_str().into(), |window| window.narrow(select.clone(), from));
        let transfer = Transfer { sync: self.sync, columns: &self.columns, copies: &copies, query };

        let mut counts = Counts::default();
        let read = if is_empty || self.key.is_empty() {
            let mut before = None;
            if !is_empty {
                let marked = marks.as_ref().map(|marks| &copies[marks.position]);
                let tally = |column| Tally::of(target, self.sync, &insert.table, column, window.as_ref());
                before = marked.map(tally).transpose()?;
                self.check_replaceable(target, last.as_ref(), marks.is_some())?;
                counts.deleted = match &marks {
                    Some(marks) => self.make_room(source, target, &copies, marks, window.as_ref())?,
                    None => target.execute(format!("DELETE FROM {}", insert.table))?,
                };
            }
            counts.inserted = keeping_zeros(target, |target| transfer.insert(source, target, &insert))?;
            before.map_or(Ok(()), |before| before.check_none_fewer(target))?;
            counts.inserted
        } else {
            // Deleting comes first, since a new row may have a unique value of one that has gone.
            counts.deleted = self.compare_keys(source, target, &copies, deletes)?;
            keeping_zeros(target, |target| {
                self.write_by_key(source, target, &transfer, Action::Upsert, &self.key, &mut counts)
            })?
        };
        if is_new && self.adds_key_last() {
            let Insert { table, columns } =
                to.table(self.name).insert(&fields(&self.in_key(&copies)), to.dialect);
            target.define(format!("ALTER TABLE {table} ADD PRIMARY KEY ({})", columns.join(", ")))?;
        }
        if let Some(marks) = marks {
            record.mark = Some(marks.to_store()?);
            record.store(to, target, self.name)?;
        }
        target.commit()?;
        let mode = match (is_new, window) {
            (true, _) => "created",
            (false, None) => "full",
            (false, Some(_)) => "incremental",
        };
        Ok(Copied { mode, read, counts })
    }

    pub fn in_key(&self, columns: &[TableColumn]) -> Vec<TableColumn> {
        self.key.iter().map(|&position| columns[position].clone()).collect()
    }

    /// PostgreSQL builds an index at once far faster than row by row. Elsewhere the key is the table's own order.
    fn adds_key_last(&self) -> bool {
        self.sync.to.dialect == Dialect::Postgres && !self.key.is_empty()
    }

    fn create(&self, target: &mut Held) -> Result<()> {
        let mut all = fields(&self.columns);
        self.key.iter().for_each(|&position| all[position].key = true);
        let definitions = definitions(target, self.sync.from.dialect, &self.columns, &all)?;
        // The definitions give the columns, and this gives the key in its order.
        let key = self.key.iter().filter(|_| !self.adds_key_last()).map(|&position| all[position].clone());
        let table = self.sync.to.table(self.name).with_column_types(definitions);
        table.act(target, TableAction::Create, &key.collect()).map(drop)
    }

    fn add_columns(&self, target: &mut Held, unmarked: &Record) -> Result<()> {
        let to = &self.sync.to;
        if to.dialect.commits_definitions() && !self.key.is_empty() {
            // The columns stay even if this run fails, and the next must still know to fill them.
            unmarked.store(to, target, self.name)?;
            target.commit()?;
        }
        let nullable: Schema = fields(&self.columns).iter().map(Field::or_null).collect();
        let definitions = definitions(target, self.sync.from.dialect, &self.columns, &nullable)?;
        to.table(self.name).with_column_types(definitions).add_columns(target, &nullable)
    }

    /// The target's column for each of the source's, among those that are `known` unless the table has changed.
    fn copies(&self, target: &mut Held, known: Option<Vec<TableColumn>>) -> Result<Vec<TableColumn>> {
        let all = known.map_or_else(|| self.sync.to.columns(target, self.name, false), Ok)?;
        let copy = |column: &TableColumn| {
            let found = position(&all, column.name()).map(|position| all[position].clone());
            found.ok_or_else(|| error!("the target can't have a column named `{}`", column.name()))
        };
        self.columns.iter().map(copy).collect()
    }

    /// Fails if replacing the rows of a table with no key could lose some. `last` is its record from the last run.
    fn check_replaceable(&self, target: &mut Held, last: Option<&Record>, has_marks: bool) -> Result<()> {
        let Syncing { to, rules, .. } = self.sync;
        match last {
            _ if rules.deletes => {}
            None => {
                return Err(error!("it has no key, and the target has rows that may not have come from it")
                    .help(format!("name its key in `keys`, {OR_START_ANEW}")));
            }
            Some(last) if last.mark.is_some() && !has_marks => {
                return Err(error!("it has no key and no `incremental` column any more, so a full copy would delete the rows that the source has pruned")
                    .help(format!("name its column in `incremental` or its key in `keys`, {OR_START_ANEW}")));
            }
            Some(_) => {}
        }
        Cascades::of(to, self.name, target)?.forbid()
    }

    /// With no key to match rows by, deletes those whose value in the marked column is about to be copied again.
    /// So the target keeps the rows that the source has pruned.
    fn make_room(
        &self,
        source: &mut Held,
        target: &mut Held,
        copies: &[TableColumn],
        marks: &Marks,
        window: Option<&Window>,
    ) -> Result<u64> {
        let from = &self.sync.from;
        let marked = marks.position..=marks.position;
        let column = from.dialect.quote(self.columns[marks.position].name());
        let values = format!("SELECT DISTINCT {column} FROM {}", self.source_name());
        let query =
            window.map_or_else(|| values.as_str().into(), |window| window.narrow(values.clone(), from));
        let transfer = Transfer {
            sync: self.sync,
            columns: &self.columns[marked.clone()],
            copies: &copies[marked],
            query,
        };
        let mut counts = Counts::default();
        self.write_by_key(source, target, &transfer, Action::Delete, &[0], &mut counts)?;
        Ok(counts.deleted)
    }

    /// `key` has positions among the columns of `transfer`. Gives the number of rows that it has read.
    fn write_by_key(
        &self,
        source: &mut Held,
        target: &mut Held,
        transfer: &Transfer,
        action: Action,
        key: &[usize],
        counts: &mut Counts,
    ) -> Result<u64> {
        let table = self.sync.to.table(self.name);
        let insert = table.insert(&fields(transfer.copies), self.sync.to.dialect);
        let names: Vec<&str> = key.iter().map(|&position| transfer.copies[position].name()).collect();
        let index = table.key_index(target, &names)?;
        let mapping = Mapping {
            is_key_unique: index == KeyIndex::Unique,
            identity_insert: target.copies(),
            ..Mapping::of_all_columns(action, key, transfer.columns.len())
        };
        let mut writer = Writer::new(mapping, insert);
        let mut gathering =
            (index == KeyIndex::Missing).then(|| Gathering::new(self.sync.run)).transpose()?;
        let mut waiting: Vec<Batch> = Vec::new();
        let mut write = |waiting: &mut Vec<Batch>| {
            // A batch has a column as text if one of its values needs that.
            let kinds = |rows: &Batch| rows.columns().iter().map(Column::kind).collect::<Vec<_>>();
            for alike in std::mem::take(waiting).chunk_by(|one, other| kinds(one) == kinds(other)) {
                let rows = Batch::concat(alike)?;
                writer.expect(target, rows.len(), |position| transfer.copies[position].field().kind)?;
                *counts += writer.apply(target, &rows)?;
            }
            Ok::<_, Error>(())
        };
        let read = transfer.each_batch(source, |rows| {
            let may_wait = gathering.as_mut().map_or(Ok(false), |gathering| gathering.has_room_for(&rows))?;
            waiting.push(rows);
            if !may_wait {
                write(&mut waiting)?;
                gathering.as_mut().map(Gathering::restart).transpose()?;
            }
            Ok(())
        })?;
        write(&mut waiting)?;
        crate::table::Target::close(&mut writer, target)?;
        Ok(read)
    }
}
