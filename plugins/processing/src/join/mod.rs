//! Components that add columns from one row of a lookup.

mod equal;
mod interval;

use std::sync::{Arc, OnceLock};

pub use equal::Join;
pub use interval::IntervalMatch;
use rowmill_sdk::{Lookup, arrow_buffer::BooleanBuffer, prelude::*};

use crate::{
    columns,
    keys::{KeyColumns, NONE},
    lookup::{JoinKind, Loader, Match, Shape, Table},
};

#[settings]
struct Addition {
    /// The port that the lookup's rows come from.
    lookup: Lookup,
    /// What becomes of a row with no match. After an inner join it goes to `reject` as it came, or is
    /// counted as dropped.
    #[default(JoinKind::Left)]
    join: JoinKind,
    /// The lookup's columns to add. By default, all that it is not searched by.
    columns: Option<Vec<String>>,
}

/// A planned [`Addition`].
struct Adder {
    added: Vec<usize>,
    is_inner: bool,
    main: Port,
    reject: Port,
}

/// A way to find each row's match.
trait Search: Send + Sync + 'static {
    type Index: Send + Sync;

    fn index(&self, table: &Table) -> Result<Self::Index>;

    /// Each row's match, or [`NONE`].
    fn matches(&self, rows: &Batch, table: &Table, index: &Self::Index) -> Result<Vec<u32>>;
}

impl Addition {
    fn plan(&self, plan: &Plan, is_searched: impl Fn(&str) -> bool) -> Result<Adder> {
        let (input, lookup) = (plan.input(), plan.lookup(self.lookup));
        let added = match &self.columns {
            Some(names) => columns::find_all(lookup, names, "columns")?,
            None => (0..lookup.len()).filter(|&column| !is_searched(&lookup[column].name)).collect(),
        };
        let mut schema = input.clone();
        for &column in &added {
            let mut field = lookup[column].or_null();
            if input.position(&field.name).is_some() {
                return Err(error!("both inputs have a column named `{}`", field.name)
                    .help("list the lookup's other columns in `columns`, or rename it with a tMap")
                    .at(["columns"]));
            }
            field.key = false;
            schema.push(field);
        }
        let (main, reject) = (plan.output("main", &schema), plan.output("reject", input));
        Ok(Adder { added, is_inner: self.join == JoinKind::Inner, main, reject })
    }
}

impl Adder {
    /// The lookup is indexed by `key`, and keeps the columns that `search` `reads`.
    fn into_work(self, lookup: &Schema, key: KeyColumns, reads: &[usize], search: impl Search) -> Work {
        let is_read = |column| self.added.contains(&column) || reads.contains(&column);
        let shape = Arc::new(Shape::new(lookup, key, Match::Unique, is_read));
        let planned = Arc::new((self, search));
        Work::transform(move |run| {
            Ok(Joining {
                planned: planned.clone(),
                loader: Loader::new(&shape, run)?,
                index: OnceLock::new(),
            })
        })
    }
}

struct Joining<S: Search> {
    planned: Arc<(Adder, S)>,
    loader: Loader,
    index: OnceLock<Result<S::Index>>,
}

impl<S: Search> Transform for Joining<S> {
    fn load(&self, _lookup: Lookup, rows: Batch, out: &mut Out) -> Result<()> {
        self.loader.load(&rows, out)
    }

    fn loaded(&self, _lookup: Lookup, run: &Run) -> Result<()> {
        self.loader.finish(run)
    }

    fn process(&self, mut rows: Batch, out: &mut Out) -> Result<()> {
        let ((Adder { added, is_inner, main, reject }, search), table) =
            (&*self.planned, self.loader.table()?);
        let index = self.index.get_or_init(|| search.index(table)).as_ref().map_err(Error::clone)?;
        let mut matches = search.matches(&rows, table, index)?;
        let mut missed = rows.slice(0, 0);
        if *is_inner {
            let matched = BooleanBuffer::collect_bool(rows.len(), |row| matches[row] != NONE);
            matches.retain(|&row| row != NONE);
            (missed, rows) = (rows.filter(&!&matched)?, rows.filter(&matched)?);
        }
        let (fetched, mut columns) = (table.fetch(&matches), rows.columns().to_vec());
        for &column in added {
            columns.push(fetched.column(table.shape.slot(column))?);
        }
        out.send(*main, rows.with_columns(columns)?)?;
        if reject.is_read() {
            return out.send(*reject, missed);
        }
        out.drop_rows(missed.len(), "no match in the lookup");
        Ok(())
    }
}
