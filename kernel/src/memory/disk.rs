//! The files that batches are spilled to.
//!
//! They have no name, so no other user can open them, and they are gone when the process is, however it
//! ends. Batches are added at a file's end, and the file goes when the last of them has been dropped.

use std::{
    fs::File,
    io::{self, Read, Seek, SeekFrom, Write},
    sync::{
        Arc, Mutex, Weak,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
};

use rowmill_sdk::{Batch, BatchLayout, Error, Result, arrow_buffer::MutableBuffer, error};

use crate::threads::lock;

/// A file is full at this size plus a sixteenth of all that was written before, so few are ever open.
const LEAST_FILE_BYTES: u64 = 64 << 20;

#[derive(Default)]
pub struct Disk {
    /// The files that have room, and that no thread is writing to.
    idle: Mutex<Vec<Weak<Mutex<File>>>>,
    written: AtomicU64,
}

pub struct Spilled {
    file: Arc<Mutex<File>>,
    start: u64,
    size: usize,
    layout: BatchLayout,
}

impl Disk {
    pub fn written(&self) -> u64 {
        self.written.load(Relaxed)
    }

    pub fn write(&self, rows: &Batch) -> Result<Spilled> {
        let (layout, bytes) = BatchLayout::encode(rows);
        let (file, start) = self.append(&bytes).map_err(failure)?;
        Ok(Spilled { file, start, size: bytes.len(), layout })
    }

    fn append(&self, bytes: &[u8]) -> io::Result<(Arc<Mutex<File>>, u64)> {
        let idle = std::iter::from_fn(|| lock(&self.idle).pop()).find_map(|file| file.upgrade());
        let shared = idle.map_or_else(create, Ok)?;
        let mut file = lock(&shared);
        let start = file.seek(SeekFrom::End(0))?;
        file.write_all(bytes)?;
        drop(file);
        if start < LEAST_FILE_BYTES + self.written.fetch_add(bytes.len() as u64, Relaxed) / 16 {
            lock(&self.idle).push(Arc::downgrade(&shared));
        }
        Ok((shared, start))
    }
}

impl Spilled {
    pub fn read(&self) -> Result<Batch> {
        let mut bytes = MutableBuffer::from_len_zeroed(self.size);
        let mut file = lock(&self.file);
        file.seek(SeekFrom::Start(self.start)).and_then(|_| file.read_exact(&mut bytes)).map_err(failure)?;
        drop(file);
        self.layout.decode(bytes.into())
    }
}

fn create() -> io::Result<Arc<Mutex<File>>> {
    let file = tempfile::tempfile()?;
    #[cfg(unix)]
    file.set_permissions(std::os::unix::fs::PermissionsExt::from_mode(0o600))?;
    Ok(Arc::new(Mutex::new(file)))
}

fn failure(cause: io::Error) -> Error {
    let variable = if cfg!(windows) { "TMP" } else { "TMPDIR" };
    error!("rows that don't fit in memory can't be kept in {}: {cause}", std::env::temp_dir().display())
        .help(format!("set `{variable}` to a folder on a disk with room, or raise `--memory`"))
}
