//! The `rowmill` binary: it loads packs, reads a job, plans it and runs it. It knows no component.
//!
//! Data flows one way: [`job`] text, checked by [`plan`] with its [`settings`] resolved, is [`run`]
//! subjob by subjob, and the rows of each go through a [`flow`].

mod cli;
mod console;
mod delegate;
mod flow;
mod job;
mod memory;
mod packs;
mod plan;
mod private;
mod problem;
mod run;
mod settings;
mod threads;
mod workbench;

use std::process::ExitCode;

fn main() -> ExitCode {
    // Freeing one large block tells glibc to keep blocks of that size for reuse. Otherwise it gives
    // each morsel's buffers back to the system, and the next morsel faults them in again.
    drop(std::hint::black_box(Vec::<u8>::with_capacity(16 << 20)));

    let status = threads::spawn_main(cli::main).and_then(threads::join).unwrap_or_else(|error| {
        console::report(&error.into());
        problem::FAILED
    });
    ExitCode::from(status)
}
