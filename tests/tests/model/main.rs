//! Draws small jobs from loops, retries, watermarks, child jobs, shared connections and appending outputs.
//! Each is run and resumed with failures and kills while its source grows, and then until it succeeds. No row
//! may be lost, and a row may come twice only where docs/incremental.md or docs/operating.md says so.
//! Each seed also draws a job that uses up its input, in `inbox`.
//!
//! `ROWMILL_SEEDS=1000..2000` tries other seeds, and `ROWMILL_SEEDS=17` replays one. A seed settles the
//! job, its rows and its faults. Only the order of parallel items and subjobs is left to timing.

#[path = "../../examples/trap/fault.rs"]
mod fault;
mod inbox;
mod job;
mod play;
mod render;
mod rules;
mod world;

use std::{env, ops::Range};

use libtest_mimic::{Arguments, Trial};

const USUAL_SEEDS: Range<u64> = 0..100;

fn main() {
    let seeds = env::var("ROWMILL_SEEDS").map_or(USUAL_SEEDS, |text| {
        let number = |text: &str| text.parse().expect("ROWMILL_SEEDS is a number, or a range such as 0..500");
        text.split_once("..")
            .map_or_else(|| number(&text)..number(&text) + 1, |(from, to)| number(from)..number(to))
    });
    let trials = seeds.flat_map(|seed| {
        let inbox = Trial::test(format!("inbox, seed {seed}"), move || inbox::try_seed(seed));
        [Trial::test(format!("seed {seed}"), move || play::try_seed(seed)), inbox]
    });
    let trials = trials.map(|trial| trial.with_ignored_flag(!cfg!(unix))).collect();
    libtest_mimic::run(&Arguments::from_args(), trials).exit();
}
