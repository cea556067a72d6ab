"""Run Rowmill's jobs from Python, and exchange rows with them as Arrow streams.

Each job runs in a process of its own. Its log goes to the logger `rowmill`.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING

from ._outcome import Counts, JobError, Outcome, Problem
from ._process import Process
from ._request import ArrowStream, ContextValue, Options, Request, StrPath
from ._rows import Rows

if TYPE_CHECKING:
    from typing_extensions import Unpack

__all__ = [
    "ArrowStream",
    "ContextValue",
    "Counts",
    "JobError",
    "Options",
    "Outcome",
    "Problem",
    "Rows",
    "read",
    "run",
]


def run(
    job: StrPath,
    context: Mapping[str, ContextValue] | None = None,
    *,
    given: Mapping[str, ArrowStream] | None = None,
    **options: Unpack[Options],
) -> Outcome:
    """Run a job to its end, as `rowmill run` does. What it prints goes to `sys.stdout`.

    `context` has values for the job's context variables. `given` has the rows of some ports, whose components
    then don't run. Raises `JobError` if the job is invalid or fails.
    """
    return Process(Request(job, context, given, options)).run()


def read(
    job: StrPath,
    port: str | None = None,
    context: Mapping[str, ContextValue] | None = None,
    *,
    given: Mapping[str, ArrowStream] | None = None,
    write: bool = False,
    **options: Unpack[Options],
) -> Rows:
    """Start a job, and give the rows at `port` as an Arrow stream.

    `port` is a component or `component.port`, and by default the last component that gives rows. The job
    writes no output and moves no state, unless `write` is true. Raises `JobError` if the job is invalid, or
    fails before it comes to the port. A later failure is raised in whatever reads the stream.
    """
    return Rows(Request(job, context, given, options).reading(port, write))
