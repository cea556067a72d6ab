//! The pack's allocator. While Java code runs, its thread keeps the small blocks that are freed, for the next row.
//!
//! Every block comes from the system's allocator and can go back there, so any thread may free it.
#![allow(unsafe_code, reason = "it is an allocator")]

use std::{
    alloc::{GlobalAlloc, Layout, System},
    cell::Cell,
    ptr::null_mut,
};

/// The sizes of small blocks are multiples of this, which is their alignment too.
const STEP: usize = 16;
const CLASSES: usize = 128;
/// The most bytes that a thread keeps.
const MOST_KEPT: usize = 2 << 20;

#[global_allocator]
static ALLOCATOR: Recycler = Recycler;

struct Recycler;

struct Spare {
    /// For each size, the first of a list of blocks. Each starts with the address of the next.
    lists: [Cell<*mut u8>; CLASSES],
    /// How many more bytes may be kept.
    room: Cell<usize>,
    is_recycling: Cell<bool>,
}

thread_local! {
    static SPARE: Spare = const {
        Spare { lists: [const { Cell::new(null_mut()) }; _], room: Cell::new(0), is_recycling: Cell::new(false) }
    };
}

/// The list for blocks of this layout, if they are small.
#[inline(always)]
fn class_of(layout: Layout) -> Option<usize> {
    Some(layout.size().wrapping_sub(1) / STEP).filter(|class| *class < CLASSES && layout.align() <= STEP)
}

/// What the system is asked for, for any block of a list.
#[inline(always)]
fn layout_of(class: usize) -> Layout {
    // SAFETY: the alignment is a power of two, and the size is small.
    unsafe { Layout::from_size_align_unchecked((class + 1) * STEP, STEP) }
}

impl Spare {
    #[inline(always)]
    fn take(&self, class: usize) -> Option<*mut u8> {
        let block = Some(self.lists[class].get()).filter(|block| !block.is_null())?;
        // SAFETY: `keep` has written the next address at the start of the block.
        self.lists[class].set(unsafe { block.cast::<*mut u8>().read() });
        self.room.set(self.room.get() + layout_of(class).size());
        Some(block)
    }

    /// # Safety
    /// `block` must have the layout of `class`, and be out of use.
    #[inline(always)]
    unsafe fn keep(&self, block: *mut u8, class: usize) -> bool {
        let Some(room) = self.room.get().checked_sub(layout_of(class).size()) else { return false };
        self.room.set(room);
        // SAFETY: even the smallest block has the size and the alignment of an address.
        unsafe { block.cast::<*mut u8>().write(self.lists[class].replace(block)) };
        true
    }
}

// SAFETY: a small block is always asked of the system, and given back, with the layout of its class, which covers that
// of the caller. It is in one list at most, and only while nobody uses it. All other blocks are left to the system.
unsafe impl GlobalAlloc for Recycler {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        let class = class_of(layout);
        let spare = class.and_then(|class| SPARE.with(|spare| spare.take(class)));
        // SAFETY: neither layout is empty.
        spare.unwrap_or_else(|| unsafe { System.alloc(class.map_or(layout, layout_of)) })
    }

    #[inline]
    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        let class = class_of(layout);
        // SAFETY: the caller has finished with the block, which `alloc` made with this layout.
        unsafe {
            if !class.is_some_and(|class| SPARE.with(|spare| spare.keep(block, class))) {
                System.dealloc(block, class.map_or(layout, layout_of));
            }
        }
    }

    #[inline]
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the layout is not empty, and a block has its size.
        unsafe {
            if class_of(layout).is_none() {
                return System.alloc_zeroed(layout);
            }
            let block = self.alloc(layout);
            if !block.is_null() {
                block.write_bytes(0, layout.size());
            }
            block
        }
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: the caller vouches for the block and for the new size. No more is copied than both blocks hold.
        unsafe {
            let wanted = Layout::from_size_align_unchecked(size, layout.align());
            match (class_of(layout), class_of(wanted)) {
                (None, None) => System.realloc(block, layout, size),
                (old, new) if old == new => block,
                _ => {
                    let moved = self.alloc(wanted);
                    if !moved.is_null() {
                        moved.copy_from_nonoverlapping(block, size.min(layout.size()));
                        self.dealloc(block, layout);
                    }
                    moved
                }
            }
        }
    }
}

/// While this lasts, its thread keeps blocks.
pub(super) struct Recycling {
    is_outermost: bool,
}

impl Recycling {
    pub fn start() -> Self {
        SPARE.with(|spare| {
            let is_outermost = !spare.is_recycling.replace(true);
            if is_outermost {
                spare.room.set(MOST_KEPT);
            }
            Self { is_outermost }
        })
    }
}

impl Drop for Recycling {
    fn drop(&mut self) {
        if !self.is_outermost {
            return;
        }
        SPARE.with(|spare| {
            for class in 0..CLASSES {
                while let Some(block) = spare.take(class) {
                    // SAFETY: the system gave the block with this layout, and nobody uses it.
                    unsafe { System.dealloc(block, layout_of(class)) };
                }
            }
            spare.room.set(0);
            spare.is_recycling.set(false);
        });
    }
}
