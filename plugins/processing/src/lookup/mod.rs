//! The rows of a lookup, kept so that they can be found by key.

mod index;

use std::sync::{Arc, Mutex, OnceLock};

use index::Index;
pub use index::Match;
use rowmill_sdk::{ExchangeRef, arrow_buffer::Buffer, prelude::*};

use crate::{
    keys::{KeyColumns, Keys, NONE},
    store::{
        memory,
        packed::{Fetched, Layout, MAX_BYTES, Place, SLACK},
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
    layout: Layout,
}

impl Shape {
    pub fn new(schema: &Schema, key: KeyColumns, model: Match, is_read: impl Fn(usize) -> bool) -> Self {
        let kept: Vec<usize> = (0..schema.len()).filter(|&column| is_read(column)).collect();
        let layout = Layout::new(kept.iter().map(|&column| schema[column].kind));
        Self { key, model, kept, layout }
    }

    /// Where a column is among those that are kept.
    pub fn slot(&self, column: usize) -> usize {
        self.kept.partition_point(|&kept| kept < column)
    }
}

/// A lookup during one run of its subjob.
pub struct Loader {
    shape: Arc<Shape>,
    loading: ExchangeRef,
    loaded: OnceLock<Table>,
}

impl Loader {
    pub fn new(shape: &Arc<Shape>, run: &Run) -> Result<Self> {
        Ok(Self { shape: shape.clone(), loading: run.exchange(1)?, loaded: OnceLock::new() })
    }

    pub fn load(&self, rows: &Batch, out: &Out) -> Result<()> {
        let needed = [&self.shape.kept[..], &self.shape.key.positions].concat();
        self.loading.put(out.position(), vec![(0, rows.select(&needed).with_origin(None))])
    }

    pub fn finish(&self, run: &Run) -> Result<()> {
        let batches = std::iter::from_fn(|| self.loading.take(0).transpose());
        let table =
            Table::build(&self.shape, batches.map(|taken| Ok(taken?.1)).collect::<Result<_>>()?, run)?;
        self.loaded.set(table).map_err(|_| error!("a lookup was loaded twice"))
    }

    pub fn table(&self) -> Result<&Table> {
        self.loaded.get().ok_or_else(|| error!("rows came before a lookup had loaded"))
    }
}

/// A loaded lookup. Its rows are numbered in the order that they came.
pub struct Table {
    pub shape: Arc<Shape>,
    pub index: Index,
    /// The first holds a row of nulls. They are few, since each batch that points into them lists them all.
    buffers: Arc<[Buffer]>,
    places: Vec<Place>,
}

/// Rows that go into one buffer.
#[derive(Default)]
struct Part {
    /// The kept columns, and the key columns.
    batches: Vec<(Batch, Batch)>,
    rows: usize,
    bytes: usize,
}

impl Table {
    /// Each batch has the kept columns, then the key columns.
    fn build(shape: &Arc<Shape>, batches: Vec<Batch>, run: &Run) -> Result<Self> {
        let rows: usize = batches.iter().map(Batch::len).sum();
        if rows >= NONE as usize {
            bail!("a lookup may have {} rows at most", NONE - 1);
        }
        let threads = if rows < PARALLEL_ROWS { 1 } else { run.job()?.threads.max(1) };
        let parts = Part::cut(shape, batches, rows.div_ceil(threads))?;
        let parts: Vec<_> = parts.into_iter().map(Mutex::new).collect();
        let own_shape = shape.clone();
        let packed = run.in_parallel(parts.len(), move |part| {
            std::mem::take(&mut *parts[part].lock()?).pack(&own_shape, part as u32 + 1)
        })?;

        let (mut buffers, mut places, mut keys) = (vec![shape.layout.null_row()?], Vec::new(), Vec::new());
        memory::reserve(&mut places, rows);
        for (buffer, own_places, own_keys) in packed {
            buffers.push(buffer);
            places.extend(own_places);
            keys.extend(own_keys);
        }
        let index = Index::build(keys, shape.model, threads, run)?;
        Ok(Self { shape: shape.clone(), index, buffers: buffers.into(), places })
    }

    /// These rows, where [`NONE`] is a row of nulls.
    #[allow(unsafe_code, reason = "see `Fetched::new`")]
    pub fn fetch(&self, rows: &[u32]) -> Fetched<'_> {
        let place = |&row: &u32| self.places.get(row as usize).copied().unwrap_or_default();
        // SAFETY: `build` packed a row at each of `places`, and the row of nulls at the default place.
        unsafe {
            Fetched::new(&self.shape.layout, &self.buffers, &rows.iter().map(place).collect::<Vec<_>>())
        }
    }
}

impl Part {
    fn cut(shape: &Shape, batches: Vec<Batch>, enough_rows: usize) -> Result<Vec<Self>> {
        let columns: Vec<usize> = (0..shape.kept.len() + shape.key.positions.len()).collect();
        let (kept, key) = columns.split_at(shape.kept.len());
        let (mut parts, mut part) = (Vec::new(), Self::default());
        for batch in batches {
            let mut start = 0;
            for (piece, bytes) in shape.layout.measure(batch.select(kept))? {
                if part.rows >= enough_rows || part.bytes + bytes > MAX_BYTES {
                    parts.push(std::mem::take(&mut part));
                }
                let keys = batch.select(key).slice(start, piece.len());
                (start, part.rows, part.bytes) =
                    (start + piece.len(), part.rows + piece.len(), part.bytes + bytes);
                part.batches.push((piece, keys));
            }
        }
        parts.push(part);
        Ok(parts)
    }

    fn pack(self, shape: &Shape, buffer: u32) -> Result<(Buffer, Vec<Place>, Vec<Keys>)> {
        let mut bytes = memory::zeros::<u8>(self.bytes + SLACK);
        let (mut places, mut keys, mut end) = (Vec::with_capacity(self.rows), Vec::new(), 0);
        for (kept, key) in self.batches {
            let starts = shape.layout.pack(&kept, &mut bytes[end as usize..]);
            places.extend(starts[..kept.len()].iter().map(|start| Place { buffer, offset: end + start }));
            end += starts[kept.len()];
            keys.push(Keys::new(key.len(), key.columns().iter().zip(&shape.key.forms))?);
        }
        Ok((Buffer::from_vec(bytes), places, keys))
    }
}
