//! The `rowmill` binary: a thin command line over the kernel's library.

mod cli;

use std::process::ExitCode;

use rowmill::{problem::FAILED, threads};

fn main() -> ExitCode {
    // Freeing one large block tells glibc to keep blocks of that size for reuse. Otherwise it gives
    // each morsel's buffers back to the system, and the next morsel faults them in again.
    drop(std::hint::black_box(Vec::<u8>::with_capacity(16 << 20)));

    // The main thread's stack is too small for a job.
    let status = threads::spawn_alone(cli::main).and_then(threads::join).unwrap_or_else(|error| {
        eprintln!("error: {error}");
        FAILED
    });
    ExitCode::from(status)
}
