//! One column, as the Arrow C Data Interface lays it out.

use std::sync::Arc;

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

impl ArrowArray {
    /// Its number of rows.
    pub fn rows(&self) -> usize {
        self.length as usize
    }

    /// The same array once more, which keeps this one alive. Nothing is copied or allocated.
    pub fn share(self: &Arc<Self>) -> Self {
        unsafe extern "C" fn release(array: *mut ArrowArray) {
            // SAFETY: `share` has put a counted reference there, and an array is released once.
            unsafe {
                drop(Arc::from_raw((*array).private_data.cast::<ArrowArray>()));
                (*array).release = None;
            }
        }
        let private_data = Arc::into_raw(self.clone()).cast_mut().cast();
        Self { release: Some(release), private_data, ..**self }
    }
}

impl Drop for ArrowArray {
    fn drop(&mut self) {
        if let Some(release) = self.release {
            // SAFETY: an array whose callback is still set has not been released.
            unsafe { release(self) }
        }
    }
}
