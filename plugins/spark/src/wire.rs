//! What the driver and the tasks tell each other. `driver.py` reads and writes the same frames.

use std::{
    collections::BTreeMap,
    io::{self, Read, Write},
    path::PathBuf,
};

use rowmill_sdk::{
    BatchLayout,
    arrow_buffer::{Buffer, MutableBuffer},
    prelude::*,
    serde_json,
    serde_json::Value as Json,
};
use rowmill_sdk_host::workbench::Upstream;
use serde::{Deserialize, Serialize};

use crate::stages::{Channel, Stage};

/// Some bytes, with where they go.
pub struct Frame {
    pub partition: i32,
    pub channel: i32,
    pub bytes: Buffer,
}

impl Frame {
    /// The channel of what is not rows.
    pub const MESSAGE: i32 = -1;

    pub fn read(from: &mut impl Read) -> io::Result<Option<Self>> {
        let mut head = [[0; 4]; 3];
        match from.read_exact(head.as_flattened_mut()) {
            Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => return Ok(None),
            read => read?,
        }
        let [partition, channel, size] = head.map(i32::from_le_bytes);
        let mut bytes = MutableBuffer::from_len_zeroed(usize::try_from(size).map_err(io::Error::other)?);
        from.read_exact(&mut bytes)?;
        Ok(Some(Self { partition, channel, bytes: bytes.into() }))
    }

    pub fn write(to: &mut impl Write, partition: usize, channel: i32, pieces: &[&[u8]]) -> Result<()> {
        let size = i32::try_from(pieces.iter().map(|piece| piece.len()).sum::<usize>());
        let head = [partition.try_into()?, channel, size.map_err(|_| error!("a block is over 2 GiB"))?];
        to.write_all(head.map(i32::to_le_bytes).as_flattened())?;
        Ok(pieces.iter().try_for_each(|piece| to.write_all(piece))?)
    }

    pub fn write_message(to: &mut impl Write, partition: usize, message: &impl Serialize) -> Result<()> {
        Self::write(to, partition, Self::MESSAGE, &[&serde_json::to_vec(message)?])
    }

    pub fn message<T: serde::de::DeserializeOwned>(&self) -> Result<T> {
        Ok(serde_json::from_slice(&self.bytes)?)
    }
}

/// The task that has sent a block of rows, and how many it has sent before.
pub type Sender = (usize, usize);

/// Writes a frame of rows: a line of JSON, padded so that the bytes after it stay aligned. Gives
/// those bytes.
pub fn write_block(
    to: &mut impl Write,
    partition: usize,
    channel: usize,
    from: Sender,
    is_condensed: bool,
    rows: &Batch,
) -> Result<Vec<u8>> {
    let (layout, bytes) = BatchLayout::encode(rows);
    let mut head = serde_json::to_vec(&(from, is_condensed, layout))?;
    head.resize((head.len() + 1).next_multiple_of(align_of::<i128>()) - 1, b' ');
    Frame::write(to, partition, channel.try_into()?, &[&head, b"\n", &bytes]).map(|()| bytes)
}

pub fn read_block(bytes: &Buffer) -> Result<(Sender, bool, Batch)> {
    let end = bytes.iter().position(|&byte| byte == b'\n').ok_or_else(|| error!("a block is damaged"))?;
    let (from, is_condensed, layout): (Sender, bool, BatchLayout) = serde_json::from_slice(&bytes[..end])?;
    Ok((from, is_condensed, layout.decode(bytes.slice(end + 1))?))
}

/// What all the tasks of one Spark job are told.
#[derive(Serialize, Deserialize)]
pub struct Brief {
    pub goal: Goal,
    pub snapshot: Json,
    pub stage: Stage,
    /// Where the inputs of each of its steps come from in the job.
    pub inputs: BTreeMap<String, Vec<Option<Upstream>>>,
    /// Those that lead into the stage, and those that leave it, by their numbers.
    pub inlets: BTreeMap<usize, Channel>,
    pub outlets: BTreeMap<usize, Channel>,
    pub tasks: usize,
    /// The tasks of the stage in which the rows got their serial numbers.
    pub numbering_tasks: usize,
    pub partitions: usize,
    /// For each channel to a sort, where each partition but the first starts.
    pub bounds: BTreeMap<usize, Vec<SortPlace>>,
    /// For each writer, where its parts go.
    pub folders: BTreeMap<String, PathBuf>,
    /// Whether the checksums cover the rows' values, and not only where the rows go.
    pub checks_values: bool,
    pub threads: usize,
    pub memory: usize,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Goal {
    /// Each task answers a question of the stage's source.
    Scout,
    /// Each task gives some of the keys that it would send to a sort, and sends nothing.
    Sample,
    Run,
}

/// A key and the task that has it. So rows with one key can be divided, and still keep their order.
pub type SortPlace = (Vec<u8>, usize);

/// What a task gives besides rows.
#[derive(Default, Serialize, Deserialize)]
pub struct Outcome {
    pub task: usize,
    /// The kernel's report, or a scout's answer.
    pub report: Json,
    /// Why it has neither.
    pub failure: Option<Error>,
    pub parts: BTreeMap<String, PathBuf>,
    /// For each channel to a sort, some keys, each with the number of rows that it stands for.
    pub samples: BTreeMap<usize, Vec<(Vec<u8>, u64)>>,
    /// The partitions in which it has left rows for the driver, each with their bytes.
    pub for_driver: Vec<(usize, usize)>,
    /// Of what it has sent, which another attempt of the task must match.
    pub checksum: u64,
}
