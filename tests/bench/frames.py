#!/usr/bin/env python3
"""Time how soon Polars has the rows of the `map` job in a frame: from `rowmill.read`, and by its own work.

Needs `pip install -r tests/bench/requirements.txt`, and either the wheel, or PYTHONPATH=sdk/python/src with
ROWMILL_BINARY. Each run has a new Python process, and is timed from when the libraries are loaded. So
Rowmill's time includes the start of its engine. It fails if the frames differ.
"""

import argparse
import os
import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path

import peer_polars
import polars as pl
import pyarrow  # noqa: F401 - `rowmill.read` would load it while the clock runs.
import rowmill
from catalogue import FOLDER
from compare import Failure, execute
from data import generate

ROWMILL = "Polars, from `rowmill.read`"
WAYS: dict[str, Callable[[], pl.DataFrame]] = {
    "Polars, streaming": lambda: peer_polars.billed().collect(engine="streaming"),
    "Polars, in memory": lambda: peer_polars.billed().collect(engine="in-memory"),
    ROWMILL: lambda: pl.DataFrame(rowmill.read(FOLDER / "map.toml", "billed", {"data": ".", "out": "."})),
}


def time_one(way: str, data: Path) -> None:
    """Print the seconds that one way takes, and a digest of its rows in their order."""
    os.chdir(data)
    start = time.perf_counter()
    frame = WAYS[way]()
    seconds = time.perf_counter() - start
    # The engines give a product of decimals different precisions.
    rows = frame.cast({"total": pl.Decimal(38, 2)}).with_row_index()
    print(seconds, rows.height, rows.hash_rows().sum())


def main() -> None:
    """Print the median of each way, and Rowmill's lead over the faster of Polars' engines."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=2_000_000)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--dir", type=Path, default=Path("/dev/shm/rowmill-bench"))
    parser.add_argument("--at-least", type=float, default=0, help="fail if the lead is below this")
    parser.add_argument("--only", choices=WAYS, help=argparse.SUPPRESS)
    args = parser.parse_args()
    data = args.dir / f"data-{args.rows}-{args.seed}"
    if args.only:
        time_one(args.only, data)
        return

    generate(data, args.rows, args.seed)
    times: dict[str, list[float]] = {way: [] for way in WAYS}
    digests = set()
    for _ in range(args.runs):
        for way in WAYS:
            seconds, digest = execute([sys.executable, *sys.argv, "--only", way])[1].stdout.split(maxsplit=1)
            times[way].append(float(seconds))
            digests.add(digest)
    if len(digests) > 1:
        raise Failure(f"the frames differ: {digests}")
    medians = {way: statistics.median(seconds) for way, seconds in times.items()}
    for way, median in medians.items():
        print(f"| {way} | {median:.3f} s |")
    ours = medians.pop(ROWMILL)
    lead = min(medians.values()) / ours
    print(f"\nLead: {lead:.2f}x, on {args.rows:,} rows from the seed {args.seed}.")
    sys.exit(lead < args.at_least)


if __name__ == "__main__":
    main()
