//! The rows of a lookup, kept so that they can be found by key.

mod index;

use std::sync::{Arc, Mutex, OnceLock};

use index::Index;
pub use index::Match;
use rowmill_sdk::{
    ExchangeRef,
    arrow_array::{Array, BinaryViewArray},
    prelude::*,
};

use crate::{
    keys::{KeyColumns, Keys, NONE},
    store::{
        cells,
        memory::Slabs,
        packed::{Fetched, Layout},
    },
};

/// Below this many rows, sharing the work among threads costs more than it saves.
const PARALLEL_ROWS: usize = 1 << 15;

#[settings]
pub enum JoinKind {
    /// It goes on, with null in the lookup's columns.
    Left,
    /// It does not go on with the others.
    Inner,
}

/// What is kept of a lookup, and how it is searched.
pub struct Shape {
    key: KeyColumns,
    model: Match,
    /// The columns that anything reads, in order.
    kept: Vec<usize>,
    layout: Arc<Layout>,
}

impl Shape {
    pub fn new(schema: &Schema, key: KeyColumns, model: Match, is_read: impl Fn(usize) -> bool) -> Self {
        let kept: Vec<usize> = (0..schema.len()).filter(|&column| is_read(column)).collect();
        let layout = Arc::new(Layout::new(kept.iter().map(|&column| schema[column].kind)));
        Self { key, model, kept, layout }
    }

    /// The packed rows, then their key columns.
    pub fn pack(&self, rows: &Batch, slabs: &Mutex<Slabs>) -> Result<Batch> {
        let packed = self.layout.pack(&rows.select(&self.kept), slabs)?;
        let key = cells::compact(&rows.select(&self.key.positions))?;
        key.with_columns([&[packed], key.columns()].concat())
    }

    /// Where a column is among those that are kept.
    pub fn slot(&self, column: usize) -> usize {
        self.kept.partition_point(|&kept| kept < column)
    }
}

/// A lookup that loads once in each run of its subjob.
pub struct Loader {
    shape: Arc<Shape>,
    slabs: Mutex<Slabs>,
    loading: ExchangeRef,
    loaded: OnceLock<Arc<Table>>,
}

impl Loader {
    pub fn new(shape: &Arc<Shape>, run: &Run) -> Result<Self> {
        Ok(Self {
            shape: shape.clone(),
            slabs: Mutex::default(),
            loading: run.exchange(1)?,
            loaded: OnceLock::new(),
        })
    }

    pub fn load(&self, rows: &Batch, out: &Out) -> Result<()> {
        self.loading.put(out.position(), vec![(0, self.shape.pack(rows, &self.slabs)?)])
    }

    pub fn finish(&self, run: &Run) -> Result<()> {
        let batches = std::iter::from_fn(|| self.loading.take(0).transpose());
        let table =
            Table::build(&self.shape, batches.map(|taken| Ok(taken?.1)).collect::<Result<_>>()?, run)?;
        self.loaded.set(Arc::new(table)).map_err(|_| error!("a lookup was loaded twice"))
    }

    pub fn table(&self) -> Result<&Arc<Table>> {
        self.loaded.get().ok_or_else(|| error!("rows came before a lookup had loaded"))
    }
}

/// A loaded lookup. Its rows are numbered in the order that they came.
pub struct Table {
    pub shape: Arc<Shape>,
    pub index: Index,
    /// Its packed rows, and then a row of nulls.
    rows: BinaryViewArray,
}

impl Table {
    /// From batches that [`Shape::pack`] has made.
    pub fn build(shape: &Arc<Shape>, batches: Vec<Batch>, run: &Run) -> Result<Self> {
        let null_row = shape.layout.null_row()?;
        let rows =
            Column::concat(Type::Bytes, batches.iter().map(|batch| batch.column(0)).chain([&null_row]))?;
        if rows.len() > NONE as usize {
            bail!("a lookup may have {} rows at most", NONE - 1);
        }
        let (count, forms) = (batches.len(), shape.key.forms.clone());
        let keys = move |batch: usize| {
            Keys::new(batches[batch].len(), batches[batch].columns()[1..].iter().zip(&forms))
        };
        let (keys, threads) = match rows.len() {
            ..PARALLEL_ROWS => ((0..count).map(keys).collect::<Result<_>>()?, 1),
            _ => (run.in_parallel(count, keys)?, run.job()?.threads.max(1)),
        };
        Ok(Self {
            shape: shape.clone(),
            index: Index::build(keys, shape.model, threads, run)?,
            rows: cells::bytes(&rows),
        })
    }

    /// These rows, where [`NONE`] is a row of nulls.
    #[allow(unsafe_code, reason = "see `Fetched::new`")]
    pub fn fetch(&self, rows: &[u32]) -> Fetched {
        let null_row = self.rows.len() - 1;
        // SAFETY: the shape's layout has packed every row.
        unsafe {
            Fetched::new(&self.shape.layout, rows.len(), |row| (&self.rows, null_row.min(rows[row] as usize)))
        }
    }

    /// Some kept columns, whole.
    pub fn columns<const N: usize>(&self, columns: [usize; N]) -> Result<Vec<Column>> {
        let fetched = self.fetch(&Vec::from_iter(0..self.rows.len() as u32 - 1));
        columns.into_iter().map(|column| fetched.column(self.shape.slot(column))).collect()
    }
}
