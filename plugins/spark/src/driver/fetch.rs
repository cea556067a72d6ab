//! Bringing a stage's rows back to the driver, one partition at a time.

use std::{collections::BTreeMap, sync::Arc};

use rowmill_sdk::{Splits, prelude::*};

use super::stage::Subjob;
use crate::task::Arrived;

type Rows = Box<dyn Iterator<Item = Result<(Port, Batch)>> + Send>;

/// `ports` has the port of each channel, and `filled` the bytes of each partition that has rows.
pub fn rows(
    subjob: Arc<Subjob>,
    stage: usize,
    filled: BTreeMap<usize, usize>,
    ports: IndexMap<usize, Port>,
) -> Rest {
    let each = filled.into_iter().flat_map(move |partition| {
        partition_rows(&subjob, stage, partition, &ports)
            .unwrap_or_else(|error| Box::new([Err(error)].into_iter()))
    });
    Rest::new(Splits::new(each, |(port, rows), out: &mut Out| out.send(port, rows)))
}

fn partition_rows(
    subjob: &Subjob,
    stage: usize,
    partition: (usize, usize),
    ports: &IndexMap<usize, Port>,
) -> Result<Rows> {
    let mut arrived: IndexMap<i32, Arrived> =
        ports.keys().map(|&number| (number as i32, Arrived::default())).collect();
    let channels = Vec::from_iter(arrived.keys().copied());
    subjob.fetch(stage, partition, &channels, |frame| {
        arrived.entry(frame.channel).or_default().add(&frame.bytes, &subjob.run)
    })?;
    // The driver's steps may do what can't be undone.
    subjob.check_attempts()?;
    let each: Vec<_> = arrived
        .into_values()
        .zip(ports)
        .map(|(blocks, (&number, &port))| {
            blocks.in_order(subjob.placed.channels[number].clone()).map(move |rows| Ok((port, rows?)))
        })
        .collect();
    Ok(Box::new(each.into_iter().flatten()))
}
