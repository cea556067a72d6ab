#!/usr/bin/env python3
"""Time sort, aggregate, unique and join in Rowmill and DuckDB, under a hard cap on memory.

Each run gets a new cgroup, whose cap covers the page cache too and allows no swap. That takes Linux, and
the right to make a cgroup under `--cgroup`. Rowmill is told nothing, and finds the cap by itself. DuckDB
is given a share of the cap, and a smaller one if it fails. Inputs start out of the cache, and all files
are on disk: the default size needs 25 GB there. Memory is the process's peak.
"""

import argparse
import importlib.metadata
import os
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import duckdb
import peer_duckdb
from catalogue import JOBS, Job, inputs, job_file
from compare import Cost, Failure, measure, print_head, print_row, show
from data import generate
from outputs import digest

NAMES = ["sort", "aggregate", "unique", "join"]
# The first is DuckDB's own default.
DUCKDB_SHARES = [0.8, 0.65, 0.5]
CGROUPS = Path("/sys/fs/cgroup")


def own_cgroup() -> Path:
    """The cgroup that limits this process's memory, in either version."""
    lines = [line.split(":", 2) for line in Path("/proc/self/cgroup").read_text().splitlines()]
    paths = {controllers: path.lstrip("/") for _, controllers, path in lines}
    return CGROUPS / "memory" / paths["memory"] if "memory" in paths else CGROUPS / paths[""]


@contextmanager
def capped(parent: Path, mebibytes: int) -> Iterator[list[str]]:
    """What to put ahead of a command, so that it runs in a new cgroup."""
    group = parent / f"rowmill-bench-{os.getpid()}"
    group.mkdir()
    try:
        if (group / "memory.max").exists():
            settings = {"memory.max": mebibytes << 20, "memory.swap.max": 0}
        else:
            settings = {"memory.limit_in_bytes": mebibytes << 20, "memory.swappiness": 0}
        for name, value in settings.items():
            (group / name).write_text(str(value))
        yield ["sh", "-c", 'echo $$ >"$0" && exec "$@"', str(group / "cgroup.procs")]
    finally:
        group.rmdir()


def evict(file: Path) -> None:
    """Take a file out of the page cache, where it would be charged to no run."""
    with file.open("rb") as opened:
        os.fsync(opened)
        os.posix_fadvise(opened.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def run_duckdb(name: str, data: str, out: str, mebibytes: str) -> None:
    """Do one job in this process, and print the seconds that it took."""
    os.chdir(data)
    start = time.perf_counter()
    settings: dict[str, str | bool | int | float | list[str]] = {
        "memory_limit": f"{mebibytes}MiB",
        "temp_directory": f"{out}/spill",
        "preserve_insertion_order": JOBS[name].ordered,
    }
    db = duckdb.connect(config=settings)
    db.execute("set enable_progress_bar = false")
    db.execute(f"copy ({peer_duckdb.JOBS[name]}) to '{out}/out.csv' ({peer_duckdb.FORMATS['.csv']})")
    print(time.perf_counter() - start)


def run(job: Job, data: Path, args: argparse.Namespace, duckdb_share: float | None) -> tuple[Cost, object]:
    """The cost of one run under the cap, and the digest of its output. With no share, it is Rowmill's."""
    for name in inputs(job, args.dir):
        evict(data / name)
    with tempfile.TemporaryDirectory(dir=args.dir) as out, capped(args.cgroup, args.cap) as enter:
        if duckdb_share:
            command = [sys.executable, __file__, "duckdb", job.name, str(data), out]
            command.append(str(round(args.cap * duckdb_share)))
        else:
            command = ["env", f"TMPDIR={out}", args.rowmill, "run", str(job_file(job, args.dir))]
            command += [f"-pdata={data}", f"-pout={out}"]
        cost = measure([*enter, *command], times_itself=bool(duckdb_share))
        return cost, digest(Path(out) / "out.csv", job.ordered)


def race(job: Job, data: Path, args: argparse.Namespace) -> list[str]:
    """The cells of a job's row. Raises `Failure` if Rowmill fails, or the outputs differ."""
    own, own_output = run(job, data, args, None)
    for share in DUCKDB_SHARES:
        try:
            other, output = run(job, data, args, share)
        except Failure as failure:
            print(f"{job.name}, DuckDB with {share:.0%} of the cap: {failure}", file=sys.stderr)
            continue
        if output != own_output:
            raise Failure(f"{job.name}: the outputs differ")
        return [show(other), f"{share:.0%}", show(own), f"{other.seconds / own.seconds:.2f}x"]
    return ["failed", "", show(own), "not compared"]


def main() -> None:
    """Print a row for each job."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=NAMES, help=f"any of {', '.join(NAMES)}")
    parser.add_argument("--rowmill", required=True, help="the binary")
    parser.add_argument("--rows", type=int, default=50_000_000)
    parser.add_argument("--cap", type=int, default=512, help="in MiB")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--dir", type=Path, default=Path("/var/tmp/rowmill-bench"), help="not on tmpfs")
    parser.add_argument("--cgroup", type=Path, default=own_cgroup(), help="by default, this script's own")
    args = parser.parse_args()
    args.dir = args.dir.resolve()
    data, jobs = args.dir / f"data-{args.rows}-{args.seed}", [JOBS[name] for name in args.names]
    generate(data, args.rows, args.seed, {name for job in jobs for name in inputs(job, args.dir)})
    size, version = (data / "orders.csv").stat().st_size / 1e9, importlib.metadata.version("duckdb")
    print(f"{args.rows:,} rows, {size:.1f} GB, {args.cap} MiB, {os.cpu_count()} cores, DuckDB {version}.")
    print_head(["DuckDB", "Its share of the cap", "Rowmill", "Lead"])
    for job in jobs:
        print_row([job.name, *race(job, data, args)])


if __name__ == "__main__":
    if sys.argv[1:2] == ["duckdb"]:
        run_duckdb(*sys.argv[2:])
    else:
        main()
