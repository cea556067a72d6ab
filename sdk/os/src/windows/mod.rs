//! Windows.
#![allow(unsafe_code, reason = "the standard library has no stable form of these system calls")]

mod console;
mod files;
mod programs;

use std::io;

pub use console::*;
pub use files::*;
pub use programs::*;

/// The outcome of a call that gives 0 when it fails.
fn checked(returned: i32) -> io::Result<()> {
    if returned == 0 { Err(io::Error::last_os_error()) } else { Ok(()) }
}
