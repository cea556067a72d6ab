"""Pieces of jobs, and ways to see what a job has left."""

import time
from pathlib import Path

import psutil

READER = """
[components.numbers]
type = "tFileInputDelimited"
file = "numbers.csv"
schema = { n = "int" }
"""
WRITER = """
[components.out]
type = "tFileOutputDelimited"
input = "numbers"
file = "out/numbers.csv"
"""
# Rows reach the writer, and then the subjob waits for a minute.
SLOW = """
[components.numbers]
type = "tFixedFlowInput"
schema = { n = "int" }
rows = [[1], [2]]

[components.out]
type = "tFileOutputDelimited"
input = "numbers"
file = "out/numbers.csv"

[components.mark]
type = "tJavaRow"
input = "out"
code = 'new java.io.File("begun").createNewFile();'

[components.wait]
type = "tSleep"
input = "mark"
pause = "60s"

[components.after]
type = "tPostjob"

[components.cleaned]
type = "tFileTouch"
file = "cleaned"
on_subjob_ok = "after"
"""
# More than a pipe and a few batches hold.
MANY = 900_000


def write_numbers(count, last=""):
    Path("numbers.csv").write_text("n\n" + "".join(f"{n}\n" for n in range(count)) + last)


def outputs():
    """The files in `out`, hidden ones too."""
    return sorted(path.name for path in Path("out").glob("*"))


def has_begun():
    """Whether the job `SLOW` has come to its wait."""
    return Path("begun").exists()


def engines():
    """The engine's processes that work in this test's folder."""
    processes = psutil.process_iter(["name", "cwd"])
    here = str(Path.cwd())
    return [
        one for one in processes if one.info["name"] in ("rowmill", "rowmill.exe") and one.info["cwd"] == here
    ]


def wait_until(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)
