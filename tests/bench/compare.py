#!/usr/bin/env python3
"""Time each benchmark job in Rowmill, Polars and DuckDB, in turn, and compare their output.

Needs `pip install duckdb polars` and GNU time. Rowmill is timed as a whole process. The peers are
timed from inside, without Python's start-up, and need not keep row order in a join, an aggregate
or a unique. Memory is each whole process's peak. The floor is `cp` of the job's input files.
Files live on tmpfs. The result is a Markdown table of medians.
"""

import argparse
import hashlib
import importlib.metadata
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

from data import INPUTS, generate

HERE = Path(__file__).resolve().parent
UNORDERED_IN_PEERS = {"join", "aggregate", "unique"}
# These are `convert` in another dialect, so they would count it three times in the mean.
VARIANTS = {"crlf", "semicolon"}
PEERS = ["DuckDB", "Polars"]
ROWMILL = "Rowmill"
FLOOR = "`cp`"
START_UP_RUNS = 51


class Cost(NamedTuple):
    """What one run took."""

    seconds: float
    mebibytes: float


def execute(command: list[str]) -> tuple[float, subprocess.CompletedProcess[str]]:
    """The seconds that a command took, and what it printed. Exits if it fails."""
    start = time.perf_counter()
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    seconds = time.perf_counter() - start
    if done.returncode:
        sys.exit(f"{' '.join(command)}\n{done.stderr}failed with status {done.returncode}")
    return seconds, done


def measure(command: list[str], times_itself: bool) -> Cost:
    """The time and the peak resident memory of one run."""
    seconds, done = execute(["/usr/bin/time", "-f", "%M", *command])
    return Cost(float(done.stdout) if times_itself else seconds, int(done.stderr.split()[-1]) / 1024)


def digest(folder: Path, ordered: bool) -> dict[str, str]:
    """A hash of each file in `folder`, of its sorted lines unless `ordered`."""
    digests = {}
    for file in folder.iterdir():
        content = file.read_bytes()
        if not ordered:
            content = b"\n".join(sorted(content.splitlines()))
        digests[file.name] = hashlib.sha256(content).hexdigest()
    return digests


def command_of(engine: str, job: str, data: Path, out: str, args: argparse.Namespace) -> list[str]:
    """The command with which `engine` does `job`."""
    if engine == FLOOR:
        return ["cp", *(str(data / name) for name in INPUTS[job]), out]
    if engine == ROWMILL:
        path = HERE / "jobs" / f"{job}.toml"
        return [args.rowmill, "run", str(path), "-p", f"data={data}", "-p", f"out={out}"]
    return [sys.executable, str(HERE / "peer.py"), engine.lower(), job, str(data), out]


def compare(job: str, engines: list[str], data: Path, args: argparse.Namespace) -> dict[str, Cost]:
    """The median cost for each engine. Exits if their outputs differ."""
    runs: dict[str, list[Cost]] = {engine: [] for engine in engines}
    outputs = {}
    for _ in range(args.runs):
        for engine in engines:
            with tempfile.TemporaryDirectory(dir=args.dir) as out:
                runs[engine].append(measure(command_of(engine, job, data, out, args), engine in PEERS))
                if engine != FLOOR and engine not in outputs:
                    outputs[engine] = digest(Path(out), ordered=job not in UNORDERED_IN_PEERS)
        for engine, output in outputs.items():
            if not output or output != outputs[PEERS[0]]:
                sys.exit(f"{job}: the output of {engine} is missing, or differs from that of {PEERS[0]}")
    return {
        engine: Cost(*(statistics.median(figures) for figures in zip(*costs, strict=True)))
        for engine, costs in runs.items()
    }


def start_up_seconds(args: argparse.Namespace) -> float:
    """The median time of the whole `convert` job on ten rows."""
    data = args.dir / f"data-10-{args.seed}"
    generate(data, 10, args.seed)
    with tempfile.TemporaryDirectory(dir=args.dir) as out:
        command = command_of(ROWMILL, "convert", data, out, args)
        return statistics.median(execute(command)[0] for _ in range(START_UP_RUNS))


def print_row(cells: list[str]) -> None:
    """Print one row of a Markdown table."""
    print(f"| {' | '.join(cells)} |", flush=True)


def arguments() -> argparse.Namespace:
    """The command line."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("jobs", nargs="*", default=list(INPUTS), help=f"any of {', '.join(INPUTS)}")
    parser.add_argument("--rowmill", help="the binary; without it only the peers run")
    parser.add_argument("--rows", type=int, default=5_000_000)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--dir", type=Path, default=Path("/dev/shm/rowmill-bench"))
    parser.add_argument("--at-least", type=float, default=0, help="fail if any lead is below this")
    args = parser.parse_args()
    if unknown := [job for job in args.jobs if job not in INPUTS]:
        parser.error(f"there is no job named {unknown[0]}")
    return args


def main() -> None:
    """Print one row for each job, then the lead over the faster peer."""
    args = arguments()
    data = args.dir / f"data-{args.rows}-{args.seed}"
    generate(data, args.rows, args.seed)
    versions = ", ".join(f"{peer} {importlib.metadata.version(peer.lower())}" for peer in PEERS)
    print(
        f"{args.rows:,} rows, seed {args.seed}, {os.cpu_count()} cores, {versions}, median of {args.runs}.\n"
    )

    engines = [*PEERS, ROWMILL] if args.rowmill else PEERS
    heads = ["Job", FLOOR, *engines, *(["Lead"] if args.rowmill else [])]
    print_row(heads)
    print_row(["---", *["---:"] * (len(heads) - 1)])
    leads = {}
    for job in args.jobs:
        costs = compare(job, [FLOOR, *engines], data, args)
        cells = [job, f"{costs[FLOOR].seconds:.3f} s"]
        cells += [f"{costs[engine].seconds:.3f} s, {costs[engine].mebibytes:.0f} MiB" for engine in engines]
        if args.rowmill:
            leads[job] = min(costs[peer].seconds for peer in PEERS) / costs[ROWMILL].seconds
            cells.append(f"{leads[job]:.2f}x")
        print_row(cells)
    if leads:
        worst = min(leads, key=lambda job: leads[job])
        mean = statistics.geometric_mean(
            [leads[job] for job in leads if job not in VARIANTS] or leads.values()
        )
        print(
            f"\nLead over the faster peer: geometric mean {mean:.2f}x, worst {leads[worst]:.2f}x ({worst})."
        )
        print(f"A job of ten rows takes {start_up_seconds(args) * 1000:.1f} ms from start to end.")
        sys.exit(leads[worst] < args.at_least)


if __name__ == "__main__":
    main()
