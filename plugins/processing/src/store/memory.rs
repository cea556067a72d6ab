//! Hints for memory that is too large for the caches. None of them changes a result.

use bytes::BytesMut;
use rowmill_sdk::{Result, Run};

/// How many items ahead a loop asks for memory, so that it has come when the loop gets there.
pub const AHEAD: usize = 16;

const HUGE_PAGE: usize = 2 << 20;

/// glibc maps an allocation of this size by itself, and gives it back when it is freed. It would keep a
/// smaller one for the thread that made it. What is never touched costs nothing.
const MAPPED: usize = 32 << 20;

/// Starts loading the cache line of `items[position]`, which need not exist.
#[inline(always)]
#[allow(unsafe_code, reason = "the standard library has no safe prefetch")]
pub fn prefetch<T>(items: &[T], position: usize) {
    let address = items.as_ptr().wrapping_add(position);
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch reads nothing that the program sees, and never faults.
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(address.cast());
    }
    #[cfg(target_arch = "aarch64")]
    // SAFETY: as above.
    unsafe {
        std::arch::asm!("prfm pldl1keep, [{}]", in(reg) address, options(readonly, nostack, preserves_flags));
    }
    #[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
    let _ = address;
}

/// Makes room for `count` items in all, in a vector that is read in no particular order.
pub fn reserve<T>(items: &mut Vec<T>, count: usize) {
    if count > items.capacity() {
        // Growing in place would keep the small pages. Room that is never touched costs nothing, so large
        // steps save copies. Windows counts such room against its limit all the same.
        let least = match size_of_val(&items[..]) {
            ..0x8_0000 => 0,
            0x8_0000..0x80_0000 if cfg!(windows) => 16 << 20,
            0x8_0000..0x80_0000 => 64 << 20,
            _ => 256 << 20,
        };
        let mut larger = Vec::with_capacity(count.max(items.capacity() * 2).max(least / size_of::<T>()));
        use_huge_pages(larger.spare_capacity_mut());
        larger.append(items);
        *items = larger;
    }
}

/// About what the allocator takes for `size` bytes.
pub fn allocated(size: usize) -> usize {
    if size == 0 { 0 } else { size + 24 }
}

/// Hands out pieces of large allocations, for many batches that all stay to the end.
#[derive(Default)]
pub struct Slabs {
    rest: BytesMut,
    given: usize,
    largest: usize,
}

impl Slabs {
    /// One piece keeps its whole allocation alive, so each is a small part of the budget.
    pub fn for_budget(run: &Run) -> Result<Self> {
        Ok(Self { largest: (run.budget()?.total / 16).min(32 * HUGE_PAGE), ..Self::default() })
    }

    /// `size` zeros, aligned as well as the allocator aligns.
    pub fn take(&mut self, size: usize) -> BytesMut {
        let padded = size.next_multiple_of(align_of::<u128>());
        if self.rest.len() < padded {
            let size = self.given.min(self.largest).max(padded);
            self.rest = BytesMut::zeroed(if size < HUGE_PAGE / 2 { size } else { size.max(MAPPED) });
            self.rest.truncate(size);
            use_huge_pages(&self.rest);
        }
        self.given += padded;
        self.rest.split_to(padded).split_to(size)
    }
}

/// With small pages, a fault for each page and a page walk for each read cost more than the work.
#[allow(unsafe_code, reason = "a system call")]
fn use_huge_pages<T>(items: &[T]) {
    let start = items.as_ptr().cast::<u8>();
    let skipped = start.align_offset(HUGE_PAGE);
    let length = size_of_val(items).saturating_sub(skipped) / HUGE_PAGE * HUGE_PAGE;
    if length > 0 {
        #[cfg(target_os = "linux")]
        // SAFETY: the range lies within `items`, and this advice leaves its contents as they are.
        unsafe {
            libc::madvise(start.add(skipped).cast_mut().cast(), length, libc::MADV_HUGEPAGE);
        }
    }
}
