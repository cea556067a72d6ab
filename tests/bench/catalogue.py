"""The benchmark's jobs: their sets, their sizes, and Rowmill's version of each."""

import re
from pathlib import Path
from typing import NamedTuple

from data import CHAIN_STEPS, SUBJOBS, WIDE_COLUMNS

FOLDER = Path(__file__).resolve().parent / "jobs"


class Job(NamedTuple):
    """One job, which each engine does in its own way."""

    name: str
    share: float = 1 / 5
    """Its rows, as a share of `--rows`."""
    ordered: bool = True
    """Whether the peers must keep the rows in order, as Rowmill always does."""
    piped: str | None = None
    """The input that comes through a pipe."""
    command: str | None = None
    """Rowmill's arguments, if this is a command and no job. What it prints goes to the file out.COMMAND."""


SETS = {
    "nine": [
        Job("convert", 1),
        Job("quoted", 1),
        Job("map", 1),
        Job("extract", 1),
        Job("multischema", 1),
        Job("join", 1, ordered=False),
        Job("aggregate", 1, ordered=False),
        Job("sort", 1),
        Job("unique", 1, ordered=False),
    ],
    "wider": [
        Job("crlf"),
        Job("semicolon"),
        Job("500-columns", 1 / 125),
        Job("2-columns", 1),
        Job("long-text", 1 / 125),
        Job("nulls"),
        Job("non-ascii"),
        Job("all-quoted"),
        Job("iso-8859-15"),
        Job("utf-16"),
        Job("long-separator"),
        Job("gzip"),
        Job("standard-input", piped="orders.csv"),
        Job("small-files"),
        Job("doubles"),
        Job("wide-decimals", 1 / 10),
        Job("date-patterns"),
        Job("decimal-commas"),
        Job("few-bad-rows"),
        Job("half-bad-rows"),
        Job("string-keys", ordered=False),
        Job("compound-keys", ordered=False),
        Job("skewed-keys", ordered=False),
        Job("all-matches", ordered=False),
        Job("five-groups", ordered=False),
        Job("a-group-a-row", 1, ordered=False),
        Job("already-sorted"),
        Job("regex"),
        Job("sequence"),
        Job("branches"),
        Job("routine"),
        Job("20-components"),
        Job("500-components"),
    ],
    "across-rows": [
        Job("window", ordered=False),
        Job("moving-window", ordered=False),
        Job("full-join", ordered=False),
        Job("fuzzy-match", 1 / 500),
    ],
    "formats": [
        Job("read-positional"),
        Job("write-positional"),
        Job("read-json", 1 / 10),
        Job("write-json", 1 / 10),
        Job("read-json-lines", 1 / 10),
        Job("write-json-lines", 1 / 10),
        Job("read-xml", 1 / 50),
        Job("write-xml", 1 / 50),
        Job("read-excel", 1 / 200),
        Job("write-excel", 1 / 200),
        Job("read-parquet"),
        Job("write-parquet"),
    ],
    "interfaces": [
        Job("parquet-join", 1, ordered=False),
        Job("xml-map", 1 / 50),
        Job("diff", command="diff {data}/orders.csv {data}/orders-changed.csv --key order_id"),
        Job("diff-shuffled", command="diff {data}/orders.csv {data}/orders-shuffled.csv --key order_id"),
        Job("infer", 1 / 50, command="infer {data}/orders.csv --rows {rows}"),
        Job("file-loop"),
        Job("job-loop"),
    ],
}
JOBS = {job.name: job for jobs in SETS.values() for job in jobs}


def component(name: str, kind: str, settings: str) -> str:
    """The TOML of one component."""
    return f'\n[components.{name}]\ntype = "{kind}"\n{settings}\n'


def flow(name: str, file: str, schema: str, steps: range) -> str:
    """A subjob that reads `file`, filters and maps in turn, and writes `name`.csv."""
    last = f"{name}_read"
    text = component(
        last, "tFileInputDelimited", f'file = "{{{{ context.data }}}}/{file}"\nschema = {schema}'
    )
    for step in steps:
        if step % 2:
            kind = "tMap"
            work = f'outputs.main = {{ pass = ["*"], columns.quantity = "(quantity * 3 + {step}) % 100" }}'
        else:
            kind, work = "tFilterRow", f'condition = "customer_id % 1000 != {step}"'
        text += component(f"{name}_{step}", kind, f'input = "{last}"\n{work}')
        last = f"{name}_{step}"
    target = f'input = "{last}"\nfile = "{{{{ context.out }}}}/{name}.csv"\nseparator = ";"'
    return text + component(f"{name}_write", "tFileOutputDelimited", target)


WIDE_SCHEMA = ", ".join(f'{name} = "{kind}"' for name, kind in WIDE_COLUMNS.items())
# The jobs that are too long to write by hand.
GENERATED = {
    "500-columns": flow("out", "wide.csv", f"{{ {WIDE_SCHEMA} }}", range(0)),
    "20-components": flow("out", "orders.csv", '"order"', range(CHAIN_STEPS)),
    "500-components": "".join(
        flow(f"out{n}", f"some/{n:05}.csv", '"order"', range(2)) for n in range(SUBJOBS)
    ),
}


def job_file(job: Job, scratch: Path) -> Path:
    """Rowmill's version of `job`. A generated one is written into `scratch`."""
    if job.name not in GENERATED:
        return FOLDER / f"{job.name}.toml"
    path = scratch / f"{job.name}.toml"
    path.write_text(f"include = ['{FOLDER / 'common.toml'}']\n{GENERATED[job.name]}")
    return path


def inputs(job: Job, scratch: Path) -> set[str]:
    """The names of the files and folders that `job` reads."""
    if job.piped:
        return {job.piped}
    if job.command:
        return set(re.findall(r"{data}/([\w.-]+)", job.command))
    return set(re.findall(r"context\.data }}/([\w.-]+)", job_file(job, scratch).read_text()))
