//! Contents that threads can read side by side, as they do a routine's static table.
//!
//! Taking even a read lock writes to memory, which the cores then pass back and forth. So contents that
//! have been read often with no change are copied, once, and the copy is read with no lock until the next change.

use std::{
    ops::Deref,
    sync::{
        OnceLock,
        atomic::{AtomicBool, AtomicU32, Ordering},
    },
};

use crate::{
    heap::{self, Contents, Writing},
    value::{Kind, Val},
};

/// A copy comes after this many reads, and after no fewer than there are items.
const READS_BEFORE_COPY: u32 = 1024;
/// More items than this are never copied.
const MOST_ITEMS: usize = 1 << 16;

/// What a [`ReadMostly`] holds.
pub trait Copyable: Clone {
    fn item_count(&self) -> usize;

    fn may_be_copied(&self) -> bool {
        true
    }
}

/// The fields of an object, or the items of an array.
impl Copyable for Vec<Val> {
    fn item_count(&self) -> usize {
        self.len()
    }

    /// A stale copy of a link to another object could keep a whole chain of them alive.
    fn may_be_copied(&self) -> bool {
        self.iter().all(|value| !value.is(Kind::Object))
    }
}

#[derive(Default)]
pub struct ReadMostly<T: Copyable> {
    contents: Contents<T>,
    /// Since the last change. A count that two threads lose only delays the copy.
    reads: AtomicU32,
    copy: OnceLock<Box<T>>,
    is_copy_stale: AtomicBool,
}

pub enum Reading<'a, T> {
    Copy(&'a T),
    Locked(heap::Reading<'a, T>),
}

impl<T> Deref for Reading<'_, T> {
    type Target = T;

    #[inline(always)]
    fn deref(&self) -> &T {
        match self {
            Self::Copy(copy) => copy,
            Self::Locked(guard) => guard,
        }
    }
}

impl<T: Copyable> ReadMostly<T> {
    #[inline]
    pub fn new(contents: T) -> Self {
        Self {
            contents: Contents::new(contents),
            reads: 0.into(),
            copy: OnceLock::new(),
            is_copy_stale: false.into(),
        }
    }

    #[inline(always)]
    pub fn read(&self) -> Reading<'_, T> {
        if self.contents.is_confined() {
            return Reading::Locked(self.contents.read());
        }
        if let Some(copy) = self.copy.get().filter(|_| !self.is_copy_stale.load(Ordering::Acquire)) {
            return Reading::Copy(copy);
        }
        Reading::Locked(self.read_counting())
    }

    #[inline(never)]
    fn read_counting(&self) -> heap::Reading<'_, T> {
        let contents = self.contents.read();
        let reads = self.reads.load(Ordering::Relaxed).wrapping_add(1);
        self.reads.store(reads, Ordering::Relaxed);
        if reads >= READS_BEFORE_COPY && reads.is_power_of_two() {
            self.consider_copying(&contents, reads as usize);
        }
        contents
    }

    /// The caller holds the lock, so no change can miss the copy.
    #[cold]
    fn consider_copying(&self, contents: &T, reads: usize) {
        if contents.item_count() <= MOST_ITEMS.min(reads) && contents.may_be_copied() {
            self.copy.get_or_init(|| contents.clone().into());
        }
    }

    #[inline(always)]
    pub fn write(&self) -> Writing<'_, T> {
        let contents = self.contents.write();
        self.reads.store(0, Ordering::Relaxed);
        self.is_copy_stale.store(self.copy.get().is_some(), Ordering::Release);
        contents
    }
}
