#!/usr/bin/env python3
"""Time the nine jobs on a Spark cluster, in Rowmill and in Spark's own DataFrame API.

Each is timed as a whole command, so both pay for starting Spark and its executors. Rowmill must give
the bytes of a local run, in one file. The DataFrames leave a folder of parts, which must hold the same
lines, and need not keep row order in a join, an aggregate or a unique. Files live on tmpfs.
"""

import argparse
import importlib.metadata
import os
import shutil
import statistics
import sys
import tempfile
from pathlib import Path

from catalogue import JOBS, SETS, Job, inputs, job_file
from compare import Failure, execute, print_head, print_row
from data import generate
from outputs import digests

PEER = Path(__file__).with_name("peer_spark.py")


def join_parts(folder: Path) -> None:
    """Put one file in place of a folder of parts that each have a header."""
    whole = folder.with_suffix(".whole")
    with whole.open("wb") as joined:
        for number, path in enumerate(sorted(folder.glob("part-*"))):
            with path.open("rb") as part:
                header = part.readline()
                joined.write(header if number == 0 else b"")
                shutil.copyfileobj(part, joined)
    shutil.rmtree(folder)
    whole.rename(folder)


def race(job: Job, args: argparse.Namespace) -> tuple[float, float, float]:
    """The seconds of the DataFrames, of Rowmill on Spark, and of Rowmill alone."""
    data = args.dir / f"data-{args.rows}-{args.seed}"
    generate(data, args.rows, args.seed, inputs(job, args.dir))
    with tempfile.TemporaryDirectory(dir=args.dir) as scratch:
        theirs, ours, alone = (Path(scratch, name) for name in ["theirs", "ours", "alone"])
        own = [str(job_file(job, args.dir)), f"-pdata={data}"]
        cluster = ["--master", args.master, *args.options]
        seconds = (
            execute([sys.executable, str(PEER), args.master, job.name, str(data), str(theirs)])[0],
            execute([args.rowmill, "spark", *own, f"-pout={ours}", *cluster])[0],
            execute([args.rowmill, "run", *own, f"-pout={alone}"])[0],
        )
        for folder in list(theirs.iterdir()):
            join_parts(folder)
        if digests(ours, True) != digests(alone, True):
            raise Failure(f"{job.name}: the output on Spark differs from that of a local run")
        if digests(ours, job.ordered) != digests(theirs, job.ordered):
            raise Failure(f"{job.name}: the output of the DataFrames differs")
    return seconds


def main() -> None:
    """Print a table of medians."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=[job.name for job in SETS["nine"]])
    parser.add_argument("--rowmill", required=True, help="the binary")
    parser.add_argument("--master", default=os.environ.get("ROWMILL_TEST_SPARK", "local[2]"))
    parser.add_argument("--options", type=str.split, default=[], help="further options of `rowmill spark`")
    parser.add_argument("--rows", type=int, default=5_000_000)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--dir", type=Path, default=Path("/dev/shm/rowmill-bench"))
    args = parser.parse_args()
    print(f"{args.rows:,} rows, median of {args.runs}. PySpark {importlib.metadata.version('pyspark')}.")
    print_head(["DataFrames", "`rowmill spark`", "Lead", "`rowmill run`"])
    for name in args.names:
        runs = [race(JOBS[name], args) for _ in range(args.runs)]
        theirs, ours, alone = map(statistics.median, zip(*runs, strict=True))
        print_row([name, f"{theirs:.1f} s", f"{ours:.1f} s", f"{theirs / ours:.2f}x", f"{alone:.1f} s"])


if __name__ == "__main__":
    main()
