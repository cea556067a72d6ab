#!/usr/bin/env python3
"""Time each benchmark job in Rowmill and in its peers, in turn, and compare their output.

Needs GNU time, and `pip install -r tests/bench/requirements.txt`. Rowmill is timed as a whole
process. The peers are timed from inside, without Python's start-up, and need not keep row order in
a join, an aggregate, a window or a unique. Memory is each whole process's peak. The floor is `cp` of
the job's input files. Files live on tmpfs. The result is Markdown tables of medians.
"""

import argparse
import importlib.metadata
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import chart
import peer
from catalogue import JOBS, SETS, Job, inputs, job_file
from data import generate
from outputs import digests

PEERS = ["DuckDB", "Polars", "lxml", "XlsxWriter", "RapidFuzz"]
ROWMILL = "Rowmill"
THREADS = {"One thread": "1", "Two threads": "2"}
FLOOR = "`cp`"
STREAMING = ["convert", "quoted", "map", "extract", "multischema"]
GROWING = ["convert", "join", "aggregate", "sort", "unique"]
START_UP_RUNS = 51
MANY_CORES = 16


class Failure(SystemExit):
    """A command failed, or outputs differ. Uncaught, it ends the script with its message."""


class Cost(NamedTuple):
    """What one run took."""

    seconds: float
    mebibytes: float


def execute(command: list[str]) -> tuple[float, subprocess.CompletedProcess[str]]:
    """The seconds that a command took, and what it printed. Raises `Failure` if it fails."""
    start = time.perf_counter()
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    seconds = time.perf_counter() - start
    if done.returncode:
        raise Failure(f"{' '.join(command)}\n{done.stderr}failed with status {done.returncode}")
    return seconds, done


def measure(command: list[str], times_itself: bool) -> Cost:
    """The time and the peak resident memory of one run."""
    seconds, done = execute(["/usr/bin/time", "-f", "%M", *command])
    return Cost(float(done.stdout) if times_itself else seconds, int(done.stderr.split()[-1]) / 1024)


def print_row(cells: list[str]) -> None:
    """Print one row of a Markdown table."""
    print(f"| {' | '.join(cells)} |", flush=True)


def print_head(cells: list[str]) -> None:
    """Start a Markdown table whose first column is a job's name."""
    print()
    print_row(["Job", *cells])
    print_row(["---", *["---:"] * len(cells)])


def show(cost: Cost | None) -> str:
    """A cost as a table's cell."""
    return f"{cost.seconds:.3f} s, {cost.mebibytes:.0f} MiB" if cost else ""


def rows_of(job: Job, args: argparse.Namespace) -> int:
    """The size of a job's input."""
    rows: int = args.rows
    return round(rows * job.share)


def command_of(engine: str, job: Job, out: str, args: argparse.Namespace) -> list[str]:
    """The command with which `engine` does `job`, whose input is generated if it is not there."""
    data, names = args.dir / f"data-{rows_of(job, args)}-{args.seed}", inputs(job, args.dir)
    generate(data, rows_of(job, args), args.seed, names)
    if engine == FLOOR:
        return ["cp", "-r", *(str(data / name) for name in names), out]
    if engine in PEERS:
        command = [sys.executable, peer.__file__, engine, job.name, str(data), out]
    elif job.command:
        words = [word.format(data=data, rows=rows_of(job, args)) for word in job.command.split()]
        # `diff` exits with 1 when it has found differences.
        command = ["sh", "-c", '"$@" >"$0" || [ $? = 1 ]', f"{out}/out.{words[0]}", args.rowmill, *words]
    else:
        command = [args.rowmill, "run", str(job_file(job, args.dir)), f"-pdata={data}", f"-pout={out}"]
        command += ["--threads", THREADS[engine]] if engine in THREADS else []
    return ["sh", "-c", 'cat "$0" | "$@"', str(data / job.piped), *command] if job.piped else command


def race(job: Job, engines: list[str], runs: int, args: argparse.Namespace) -> dict[str, Cost]:
    """The median cost for each engine. Raises `Failure` if their outputs differ."""
    costs: dict[str, list[Cost]] = {engine: [] for engine in engines}
    outputs = {}
    for _ in range(runs):
        for engine in engines:
            with tempfile.TemporaryDirectory(dir=args.dir) as out:
                costs[engine].append(measure(command_of(engine, job, out, args), engine in PEERS))
                if engine != FLOOR and engine not in outputs:
                    outputs[engine] = digests(Path(out), job.ordered)
        first = next(iter(outputs))
        for engine, output in outputs.items():
            if not output or output != outputs[first]:
                raise Failure(f"the output of {engine} is missing, or differs from that of {first}")
    return {engine: Cost(*map(statistics.median, zip(*costs[engine], strict=True))) for engine in engines}


def against_peers(jobs: list[Job], args: argparse.Namespace) -> list[chart.Lead]:
    """Print a row for each job, with its lead over the fastest peer. One that fails has no lead."""
    able = {job: [name for name in PEERS if job.name in peer.load(name).JOBS] for job in jobs}
    engines = [*(name for name in PEERS if any(name in names for names in able.values())), ROWMILL]
    print_head(["Rows", FLOOR, *engines, "Lead"])
    leads = []
    for job in jobs:
        try:
            costs = race(job, [FLOOR, *able[job], ROWMILL], args.runs, args)
        except Failure as failure:
            print(f"{job.name}: {failure}", file=sys.stderr)
            print_row([job.name, "failed"])
            continue
        best, floor = min(costs[name].seconds for name in able[job]), costs[FLOOR].seconds
        lead = best / costs[ROWMILL].seconds
        leads.append(chart.Lead(job.name, lead, best / floor))
        cells = [show(costs.get(engine)) for engine in engines]
        print_row([job.name, f"{rows_of(job, args):,}", f"{floor:.3f} s", *cells, f"{lead:.2f}x"])
    if leads:
        worst = min(leads, key=lambda lead: lead.rowmill)
        mean = statistics.geometric_mean(lead.rowmill for lead in leads)
        print(f"\nLead: geometric mean {mean:.2f}x, worst {worst.rowmill:.2f}x ({worst.job}).")
    return leads


def threads(args: argparse.Namespace) -> None:
    """Print what a second thread gains on the streaming jobs."""
    print_head([*THREADS, "Gain"])
    for name in STREAMING:
        one, two = race(JOBS[name], list(THREADS), args.runs, args).values()
        print_row([name, show(one), show(two), f"{one.seconds / two.seconds:.2f}x"])


def serial_shares(job: Job, args: argparse.Namespace) -> tuple[float, float]:
    """The shares of one run's CPU time that only one thread could use: in writing files, and in the rest."""
    with tempfile.TemporaryDirectory(dir=args.dir) as out:
        stats = Path(out) / "stats.json"
        command = [*command_of(ROWMILL, job, out, args), "--stats", str(stats)]
        done = execute(["/usr/bin/time", "-f", "%U %S", *command])[1]
        steps = json.loads(stats.read_text())["components"]
    total = sum(map(float, done.stderr.split()[-2:]))
    writing = sum(step.get("serial_seconds", 0) for step in steps if step["type"].startswith("tFileOutput"))
    return writing / total, (sum(step.get("serial_seconds", 0) for step in steps) - writing) / total


def serial(args: argparse.Namespace) -> None:
    """Print each job's serial share, and the most that many cores could gain by Amdahl's law."""
    print_head(["Serial share", f"Bound on {MANY_CORES} cores", "Writing", "Bound with writing"])
    for job in SETS["nine"]:
        runs = [serial_shares(job, args) for _ in range(args.runs)]
        writing, rest = map(statistics.median, zip(*runs, strict=True))
        bound = 1 / (rest + (1 - rest) / MANY_CORES)
        # A file is written while other threads work, so the writing only caps the gain.
        cells = [f"{rest:.1%}", f"{bound:.1f}x", f"{writing:.1%}", f"{min(bound, 1 / writing):.1f}x"]
        print_row([job.name, *cells])


def growth(args: argparse.Namespace) -> None:
    """Print the cost of ten times the wider set's rows. Each is run once, and checked against Polars."""
    sizes = [[JOBS[name]._replace(share=share) for share in (1 / 5, 2)] for name in GROWING]
    print_head([*(f"{rows_of(job, args):,} rows" for job in sizes[0]), "Time grows", "Lead over Polars"])
    for jobs in sizes:
        usual, large = (race(job, ["Polars", ROWMILL], 1, args) for job in jobs)
        ratios = [
            large[ROWMILL].seconds / usual[ROWMILL].seconds,
            large["Polars"].seconds / large[ROWMILL].seconds,
        ]
        print_row([jobs[0].name, show(usual[ROWMILL]), show(large[ROWMILL]), *(f"{n:.1f}x" for n in ratios)])


def start_up(args: argparse.Namespace) -> None:
    """Print the median time of the whole `convert` job on ten rows."""
    with tempfile.TemporaryDirectory(dir=args.dir) as out:
        command = command_of(ROWMILL, Job("convert", 10 / args.rows), out, args)
        seconds = statistics.median(execute(command)[0] for _ in range(START_UP_RUNS))
    print(f"\nA job of ten rows takes {seconds * 1000:.1f} ms from start to end.")


def statements(args: argparse.Namespace) -> None:
    """Print the cost of one change to the rows, as a tJavaRow and as a tMap."""
    jobs = [Job("branches", 1), Job("branches-in-map", 1)]
    print_head(["Rows", ROWMILL])
    for job in jobs:
        print_row([job.name, f"{args.rows:,}", show(race(job, [ROWMILL], args.runs, args)[ROWMILL])])


STUDIES = {
    "threads": threads,
    "serial": serial,
    "growth": growth,
    "start-up": start_up,
    "statements": statements,
}


def arguments() -> argparse.Namespace:
    """The command line."""
    parser = argparse.ArgumentParser(description=__doc__)
    names = [*SETS, *STUDIES, *JOBS]
    parser.add_argument("names", nargs="*", default=[*SETS, *STUDIES], help=f"any of {', '.join(names)}")
    parser.add_argument("--rowmill", required=True, help="the binary")
    parser.add_argument("--rows", type=int, default=5_000_000, help="of the nine jobs; others take a share")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--dir", type=Path, default=Path("/dev/shm/rowmill-bench"))
    parser.add_argument("--chart", type=Path, help="draw the leads in this SVG file")
    parser.add_argument("--at-least", type=float, default=0, help="fail if any lead is below this")
    args = parser.parse_args()
    if unknown := [name for name in args.names if name not in names]:
        parser.error(f"there is no set or job named {unknown[0]}")
    args.dir = args.dir.resolve()
    args.dir.mkdir(parents=True, exist_ok=True)
    return args


def main() -> None:
    """Print a table for each set and each study that is named."""
    args = arguments()
    versions = ", ".join(f"{name} {importlib.metadata.version(name)}" for name in [*PEERS, "fastexcel"])
    print(f"Seed {args.seed}, {os.cpu_count()} cores, median of {args.runs}. {versions}.")
    leads, passed = {}, True
    for name, every in SETS.items():
        if jobs := [job for job in every if name in args.names or job.name in args.names]:
            leads[name] = against_peers(jobs, args)
            passed &= sum(lead.rowmill >= args.at_least for lead in leads[name]) == len(jobs)
    if args.chart:
        args.chart.write_text(chart.draw(leads))
    for name, study in STUDIES.items():
        if name in args.names:
            study(args)
    sys.exit(not passed)


if __name__ == "__main__":
    main()
