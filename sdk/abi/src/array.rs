//! One column, as the Arrow C Data Interface lays it out.

use abi_stable::StableAbi;

/// `struct ArrowArray`, spelled out here so that no version of the Arrow crates is part of the ABI.
#[repr(C)]
#[derive(StableAbi)]
pub struct ArrowArray {
    length: i64,
    null_count: i64,
    offset: i64,
    n_buffers: i64,
    n_children: i64,
    buffers: *mut *const (),
    children: *mut (),
    dictionary: *mut (),
    release: Option<unsafe extern "C" fn(*mut ArrowArray)>,
    private_data: *mut (),
}

// SAFETY: the buffers are immutable, and the interface lets any thread release an array.
unsafe impl Send for ArrowArray {}
// SAFETY: a shared reference gives access to nothing.
unsafe impl Sync for ArrowArray {}

impl Drop for ArrowArray {
    fn drop(&mut self) {
        if let Some(release) = self.release {
            // SAFETY: an array whose callback is still set has not been released.
            unsafe { release(self) }
        }
    }
}
