//! A lock for readers and a writer, which takes no atomic operation while its object is confined to one thread.
#![allow(unsafe_code, reason = "the standard library's lock always takes atomic operations")]

use std::{
    cell::UnsafeCell,
    marker::PhantomData,
    ops::{Deref, DerefMut},
    sync::atomic::{
        AtomicUsize,
        Ordering::{Acquire, Relaxed, Release},
    },
    time::Duration,
};

use super::{Stamp, share_all};

const WRITING: usize = usize::MAX;

/// What an object holds. Threads may share it, through a routine's field or `globalMap`.
pub struct Contents<T> {
    lock: Lock,
    contents: UnsafeCell<T>,
}

// SAFETY: the lock admits one writer or any readers, as that of `RwLock` does, which has the same bounds.
unsafe impl<T: Send + Sync> Sync for Contents<T> {}

struct Lock {
    /// The number of readers, or [`WRITING`].
    users: AtomicUsize,
    stamp: Stamp,
}

impl Lock {
    /// Changes the number of users as soon as `admit` allows that.
    #[inline(always)]
    fn enter(&self, admit: impl Fn(usize) -> Option<usize>) {
        match self.stamp.is_confined().then(|| admit(self.users.load(Relaxed))).flatten() {
            Some(users) => self.users.store(users, Relaxed),
            None => self.wait_for(admit),
        }
    }

    /// The lock is nearly always held for one short call, so waiting starts with a spin.
    #[inline(never)]
    fn wait_for(&self, admit: impl Fn(usize) -> Option<usize>) {
        assert!(!self.stamp.is_confined(), "an object is changed by code that its own method has called");
        let mut tries = 0_u32;
        while self.users.fetch_update(Acquire, Relaxed, &admit).is_err() {
            tries = tries.saturating_add(1);
            match tries {
                ..100 => std::hint::spin_loop(),
                100..200 => std::thread::yield_now(),
                _ => std::thread::sleep(Duration::from_micros(200)),
            }
        }
    }
}

/// A guard stays on its thread, which is the one whose objects a writer shares.
type OnThisThread = PhantomData<*const ()>;

pub struct Reading<'a, T> {
    contents: &'a UnsafeCell<T>,
    lock: &'a Lock,
    _thread: OnThisThread,
}

pub struct Writing<'a, T> {
    contents: &'a UnsafeCell<T>,
    lock: &'a Lock,
    _thread: OnThisThread,
}

impl<T> Contents<T> {
    #[inline(always)]
    pub fn new(contents: T) -> Self {
        Self { lock: Lock { users: AtomicUsize::new(0), stamp: Stamp::current() }, contents: contents.into() }
    }

    #[inline(always)]
    pub fn is_confined(&self) -> bool {
        self.lock.stamp.is_confined()
    }

    #[inline(always)]
    pub fn read(&self) -> Reading<'_, T> {
        self.lock.enter(|users| users.checked_add(1));
        Reading { contents: &self.contents, lock: &self.lock, _thread: PhantomData }
    }

    #[inline(always)]
    pub fn write(&self) -> Writing<'_, T> {
        self.lock.enter(|users| (users == 0).then_some(WRITING));
        Writing { contents: &self.contents, lock: &self.lock, _thread: PhantomData }
    }
}

impl<T: Default> Default for Contents<T> {
    fn default() -> Self {
        Self::new(T::default())
    }
}

impl<T> Deref for Reading<'_, T> {
    type Target = T;

    #[inline(always)]
    fn deref(&self) -> &T {
        // SAFETY: no writer enters while this reader is counted.
        unsafe { &*self.contents.get() }
    }
}

impl<T> Drop for Reading<'_, T> {
    #[inline(always)]
    fn drop(&mut self) {
        let Lock { users, stamp } = self.lock;
        if stamp.is_confined() {
            users.store(users.load(Relaxed) - 1, Relaxed);
        } else {
            users.fetch_sub(1, Release);
        }
    }
}

impl<T> Deref for Writing<'_, T> {
    type Target = T;

    #[inline(always)]
    fn deref(&self) -> &T {
        // SAFETY: this is the lock's only user.
        unsafe { &*self.contents.get() }
    }
}

impl<T> DerefMut for Writing<'_, T> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut T {
        // SAFETY: this is the lock's only user.
        unsafe { &mut *self.contents.get() }
    }
}

impl<T> Drop for Writing<'_, T> {
    #[inline(always)]
    fn drop(&mut self) {
        // Other threads can reach whatever has been put into a shared object.
        if !self.lock.stamp.is_confined() {
            share_all();
        }
        self.lock.users.store(0, Release);
    }
}
