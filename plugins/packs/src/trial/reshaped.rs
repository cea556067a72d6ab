//! A source's rows, given again in the shape that a trial asks for.

use std::{
    collections::VecDeque,
    sync::{Arc, Mutex},
};

use super::Stress;
use rowmill_sdk::{
    Batch, Column, Handle, Position, Result, error,
    protocol::{Call, CallRef, Cut, Emitted, PlannedPort, Splits, SplitsRef},
};

/// How many times [`Stress::Threads`] gives each row.
const REPEATS: usize = 200;

/// Gives each of its pieces as a split.
pub struct Reshaped {
    source: SplitsRef,
    pieces: Mutex<VecDeque<Emitted>>,
}

impl Reshaped {
    /// Reads all of `source` at once, since an example is small.
    pub fn new(source: SplitsRef, ports: &[PlannedPort], stress: Stress) -> Result<Self> {
        let collector = Arc::new(Collector::default());
        let mut number = 0;
        while let Some(cut) = source.cut()? {
            let last = source.read(cut.split, Position(number, 1), CallRef::sharing(collector.clone()))?;
            collector.emit(last)?;
            number += 1;
        }
        let mut pieces = VecDeque::new();
        for mut emitted in collector.0.lock()?.drain(..) {
            for (port, rows) in std::mem::take(&mut emitted.batches) {
                let reshaped = reshape(&rows, &ports[port], stress)?.into_iter();
                pieces.extend(
                    reshaped.map(|rows| Emitted { batches: vec![(port, rows)], ..Emitted::default() }),
                );
            }
            pieces.push_back(emitted);
        }
        Ok(Self { source, pieces: pieces.into() })
    }
}

fn reshape(rows: &Batch, port: &PlannedPort, stress: Stress) -> Result<Vec<Batch>> {
    let single_rows = (0..rows.len()).map(|row| rows.slice(row, 1));
    Ok(match stress {
        Stress::Empty => Vec::new(),
        Stress::Tiny => single_rows.collect(),
        Stress::Threads => single_rows.cycle().take(rows.len() * REPEATS).collect(),
        Stress::Nulls => {
            let fields = port.schema.iter().flat_map(|schema| schema.iter()).enumerate();
            let nullable: Vec<_> = fields.filter(|(_, field)| field.nullable).map(|(at, _)| at).collect();
            let with_nulls = |positions: &[usize]| {
                let mut columns = rows.columns().to_vec();
                positions.iter().for_each(|&at| columns[at] = Column::nulls(columns[at].kind(), rows.len()));
                rows.with_columns(columns)
            };
            nullable.chunks(1).chain([&nullable[..], &[]]).map(with_nulls).collect::<Result<_>>()?
        }
        Stress::Valid | Stress::Cancel => vec![rows.clone()],
    })
}

impl Splits for Reshaped {
    fn cut(&self) -> Result<Option<Cut>> {
        let piece = self.pieces.lock()?.pop_front();
        Ok(piece.map(|piece| Cut { split: Handle::new(Mutex::new(piece)), progress: None }))
    }

    fn read(&self, split: Handle, _: Position, _: CallRef) -> Result<Emitted> {
        let piece = split.open::<Mutex<Emitted>>().ok_or_else(|| error!("this split is another source's"))?;
        Ok(std::mem::take(&mut *piece.lock()?))
    }

    fn close(&self) -> Result<()> {
        self.source.close()
    }
}

/// Stands in for the kernel, for a source that is read on one thread.
#[derive(Default)]
struct Collector(Mutex<Vec<Emitted>>);

impl Call for Collector {
    fn may_hold_back(&self) -> Result<bool> {
        Ok(true)
    }

    fn take_turn(&self) -> Result<()> {
        Ok(())
    }

    fn pass_turn(&self) -> Result<()> {
        Ok(())
    }

    fn emit(&self, emitted: Emitted) -> Result<()> {
        self.0.lock()?.push(emitted);
        Ok(())
    }
}
