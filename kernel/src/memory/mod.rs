//! The budget that `--memory` sets, and the batches that are kept within it or on disk.

mod disk;

use std::sync::{
    Arc, OnceLock,
    atomic::{AtomicUsize, Ordering::Relaxed},
};

use bytesize::ByteSize;
use disk::{Disk, Spilled};
use rowmill_sdk::{Batch, Result, memory::Budget};
use sysinfo::{Process, ProcessRefreshKind, ProcessesToUpdate, System};

/// Any machine has this much, so a small job need not ask what the default limit is.
const SURELY_THERE: usize = 16 << 20;

/// A bare number is refused, since whoever types 512 doesn't mean bytes.
pub fn parse_size(text: &str) -> Result<usize, &'static str> {
    let size = text.parse::<ByteSize>().ok().filter(|size| size.0 > 0 && text.ends_with(char::is_alphabetic));
    size.map(|size| usize::try_from(size.0).unwrap_or(usize::MAX))
        .ok_or("write a size with its unit, as in 512MiB or 2GB")
}

pub struct Memory {
    limit: OnceLock<usize>,
    used: AtomicUsize,
    disk: Disk,
}

impl Memory {
    pub fn new(limit: Option<usize>) -> Arc<Self> {
        let limit = limit.map_or_else(OnceLock::new, OnceLock::from);
        Arc::new(Self { limit, used: AtomicUsize::new(0), disk: Disk::default() })
    }

    /// Steps may hold three quarters of the limit. The rest is for the rows that are on their way.
    pub fn budget(&self) -> Budget {
        let total = self.limit.get_or_init(|| allowed().unwrap_or(usize::MAX) / 2) / 4 * 3;
        Budget { total, spare: total.saturating_sub(self.used.load(Relaxed)) }
    }

    fn allows(&self, bytes: usize) -> bool {
        (bytes <= SURELY_THERE && self.limit.get().is_none()) || bytes <= self.budget().total
    }

    pub fn reserve(self: &Arc<Self>) -> Reservation {
        Reservation { memory: self.clone(), bytes: AtomicUsize::new(0) }
    }

    /// Keeps rows in memory while half the budget is spare. Waiting on disk costs them far less than
    /// spilling costs a sort or a lookup.
    pub fn keep(self: &Arc<Self>, rows: Batch) -> Result<Kept> {
        let reservation = self.reserve();
        match self.allows(reservation.set(rows.memory_size()).saturating_mul(2)) {
            true => Ok(Kept::InMemory { rows, _reservation: reservation }),
            false => self.spill(&rows),
        }
    }

    pub fn spill(&self, rows: &Batch) -> Result<Kept> {
        self.disk.write(rows).map(Kept::OnDisk)
    }

    /// The bytes that have been written to disk so far.
    pub fn spilled(&self) -> u64 {
        self.disk.written()
    }
}

/// The machine's memory, or less if the process's cgroup says so.
fn allowed() -> Option<usize> {
    let mut system = System::new().ok()?;
    let pid = sysinfo::get_current_pid().ok()?;
    system.refresh_memory();
    system.refresh_processes_specifics(ProcessesToUpdate::Some(&[pid]), false, ProcessRefreshKind::nothing());
    let of_cgroup = system.process(pid).and_then(Process::cgroup_limits);
    of_cgroup.map_or(system.total_memory(), |limits| limits.total_memory).try_into().ok()
}

pub struct Reservation {
    memory: Arc<Memory>,
    bytes: AtomicUsize,
}

impl Reservation {
    /// Changes its size, and gives the bytes that all reservations then hold together.
    fn set(&self, bytes: usize) -> usize {
        // The sum wraps round, which takes away when the reservation shrinks.
        let change = bytes.wrapping_sub(self.bytes.swap(bytes, Relaxed));
        self.memory.used.fetch_add(change, Relaxed).wrapping_add(change)
    }
}

impl rowmill_sdk::memory::Reservation for Reservation {
    fn resize(&self, bytes: usize) -> Result<bool> {
        Ok(self.memory.allows(self.set(bytes)) || self.memory.allows(bytes.saturating_mul(8)))
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        self.set(0);
    }
}

pub enum Kept {
    InMemory { rows: Batch, _reservation: Reservation },
    OnDisk(Spilled),
}

impl rowmill_sdk::memory::Kept for Kept {
    fn rows(&self) -> Result<Batch> {
        match self {
            Self::InMemory { rows, .. } => Ok(rows.clone()),
            Self::OnDisk(spilled) => spilled.read(),
        }
    }
}
