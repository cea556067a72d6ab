//! What the components that search have in common.

use std::io::{BufReader, BufWriter, Read, Seek, Write};

use rowmill_sdk::prelude::*;
use tempfile::SpooledTempFile;

use super::xml_text;
use crate::{
    filter::{self, Condition, Filter, Function, Order, Predicate},
    store::{Container, Each, Range, Search, Store, Subject},
    xml,
};

/// A condition on one field.
#[settings]
pub struct Operation {
    /// The field, such as `Product/Name`.
    #[default]
    xpath: String,
    /// How it is compared.
    function: Function,
    /// What it is compared with: a value, another field such as `Product/Name`, or in a view search a
    /// property of the user, such as `${user_context.username}`. In quotes, it is never a field.
    value: Option<Value>,
    /// `not` negates it. `or` makes the operations alternatives, if all that are active say so but the last.
    #[default]
    predicate: Predicate,
    /// Whether it counts at all.
    #[default(true)]
    active: bool,
}

impl Operation {
    fn condition(self) -> Result<Condition> {
        let Self { xpath, function, value, predicate, .. } = self;
        let value = match (function, value.and_then(xml_text)) {
            (Function::JoinsWith, _) => {
                return Err(error!("`joins_with` is reserved").help("joins belong in a view"));
            }
            (Function::EmptyOrNull, _) => String::new(),
            (_, Some(value)) => value,
            (_, None) => {
                return Err(error!("the operation on `{xpath}` has no value")
                    .help("to leave it out, set `active = false`"));
            }
        };
        if xpath.trim().is_empty() && function != Function::WholeContentContains {
            bail!("the operation needs an `xpath`");
        }
        xml::check_characters(&value)?;
        Ok(Condition { path: xpath, function, value, predicate })
    }

    /// The filter of those that are active.
    pub fn filter(operations: Vec<Self>) -> Result<Filter> {
        filter::check_count(operations.len()).map_err(|error| error.at(["operations"]))?;
        let active = operations.into_iter().enumerate().filter(|(_, operation)| operation.active);
        let conditions = active.map(|(number, operation)| {
            operation.condition().map_err(|error| error.at(["operations", &number.to_string()]))
        });
        Ok(Filter::of_operations(conditions.collect::<Result<_>>()?))
    }
}

#[settings]
pub struct Selection {
    /// What a record must satisfy.
    #[default]
    operations: Vec<Operation>,
    /// The field that the rows are sorted by. Otherwise they are in the view's order, or in that of their keys.
    order: Option<Order>,
    /// From 0 up, a hub also finds words with a typing mistake or two. -1 turns that off.
    #[default(-1)]
    spell_threshold: i32,
    /// How many rows to pass over.
    #[default]
    skip: i64,
    /// The most rows to give, or -1 for all.
    #[default(-1)]
    max_rows: i64,
    /// The most rows in one request to a server, or -1 for all in one. By default it is 2000, but sorted
    /// rows come from Talend's server in one request, since it may order ties differently on each page.
    batch_size: Option<i64>,
}

/// A search, but for what is searched.
pub struct Query {
    filter: Filter,
    order: Option<Order>,
    spell_threshold: i32,
    range: Range,
}

impl Selection {
    pub fn query(self) -> Result<Query> {
        let count = |number: i64| u64::try_from(number).ok();
        let page = self.batch_size.map(|rows| count(rows).filter(|&rows| rows > 0).unwrap_or(u64::MAX));
        let range = Range { skip: count(self.skip).unwrap_or(0), limit: count(self.max_rows), page };
        Ok(Query {
            filter: Operation::filter(self.operations)?,
            order: self.order,
            spell_threshold: self.spell_threshold,
            range,
        })
    }
}

impl Query {
    /// Whether it asks for every record, as they come.
    pub fn takes_all(&self) -> bool {
        self.filter.conditions().is_empty()
            && self.order.is_none()
            && self.range.skip == 0
            && self.range.limit.is_none()
    }

    pub fn run(
        &self,
        store: &mut dyn Store,
        container: &Container,
        subject: Subject,
        each: &mut Each,
    ) -> Result<()> {
        let (container, filter, order) = (container.clone(), self.filter.clone(), self.order.clone());
        store.search(
            &Search { container, subject, filter, order, spell_threshold: self.spell_threshold },
            self.range,
            each,
        )
    }
}

/// All the rows of a search, set aside before any moves on. So a search that fails gives no row at all,
/// and a job can't change its own pages by writing to what it reads.
pub struct Spool {
    file: BufReader<SpooledTempFile>,
    left: u64,
}

impl Spool {
    const IN_MEMORY: usize = 4 << 20;
    const BATCH_BYTES: usize = 512 << 10;

    pub fn fill(run: &Run, search: impl FnOnce(&mut Each) -> Result<()>) -> Result<Self> {
        let (mut file, mut rows) =
            (BufWriter::with_capacity(64 << 10, SpooledTempFile::new(Self::IN_MEMORY)), 0_u64);
        search(&mut |row| {
            rows += 1;
            if rows.is_multiple_of(256) {
                run.check_stopped()?;
            }
            let written =
                file.write_all(&row.len().to_le_bytes()).and_then(|()| file.write_all(row.as_bytes()));
            written.context(|| "setting rows aside in a temporary file")
        })?;
        let mut file = file.into_inner()?;
        file.rewind()?;
        Ok(Self { file: BufReader::with_capacity(64 << 10, file), left: rows })
    }

    fn batch(&mut self) -> Result<Vec<String>> {
        let (mut rows, mut bytes) = (Vec::new(), 0);
        while self.left > 0 && bytes < Self::BATCH_BYTES {
            let mut length = [0; size_of::<usize>()];
            self.file.read_exact(&mut length)?;
            let mut row = vec![0; usize::from_le_bytes(length)];
            self.file.read_exact(&mut row)?;
            (self.left, bytes) = (self.left - 1, bytes + row.len());
            rows.push(String::from_utf8(row)?);
        }
        Ok(rows)
    }
}

impl Iterator for Spool {
    type Item = Result<Vec<String>>;

    fn next(&mut self) -> Option<Self::Item> {
        (self.left > 0).then(|| self.batch())
    }
}
