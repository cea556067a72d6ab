//! Rowmill Studio, and the language server.
//!
//! The page in `page/` edits the text of a job. This side keeps the files, and answers the page's questions. It
//! knows nothing of jobs itself: it asks the kernel's workbench, or runs another of Rowmill's commands.
//!
//! | Module | Does |
//! |---|---|
//! | `server` | listens, keeps strangers out, and hands each request to `api` |
//! | `folder` | lists, reads and saves files, inside one folder |
//! | `secrets` | swaps the secrets in a file for marks, which are all that the page sees |
//! | `assist` | mistakes, completions and hovers, for the page and for `lsp` |
//! | `commands`, `runs` | Rowmill's other commands, as child processes |

mod api;
mod assist;
mod catalogue;
mod commands;
mod folder;
mod lsp;
mod runs;
mod secrets;
mod server;

use std::sync::{Mutex, MutexGuard, PoisonError};

use rowmill_sdk::{Result, error};

rowmill_sdk::pack! {
    name: "studio",
    needs: ["instant", "workbench"],
    commands: {
        "studio": |words| command(words, server::main) => "Draw, preview and run jobs in the browser",
        "lsp": |words| command(words, lsp::main) => "Give an editor the mistakes, completions and hovers of jobs",
    },
}

fn command<A: clap::Parser>(words: Vec<String>, main: fn(A) -> Result<()>) -> Result<i32> {
    match A::try_parse_from(words) {
        Ok(arguments) => main(arguments).map(|()| 0),
        Err(usage) => Ok(usage.print().map(|()| usage.exit_code())?),
    }
}

/// A request that panicked must not take Studio down with it.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// So many bytes that nobody can guess, in hexadecimal.
fn random_text(bytes: usize) -> Result<String> {
    let mut random = vec![0; bytes];
    getrandom::fill(&mut random).map_err(|cause| error!("the system gives no random numbers: {cause}"))?;
    Ok(random.iter().map(|byte| format!("{byte:02x}")).collect())
}
