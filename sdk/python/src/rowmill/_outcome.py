"""How a run has ended."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Counts:
    """Where one component's rows went."""

    rows_in: int
    """The rows of its main inputs or, for a source, the records that it read."""
    rows_out: int
    rejected: int
    dropped: int


@dataclass(frozen=True)
class Outcome:
    """What a run has done."""

    job: str
    context_name: str
    status: str
    """`succeeded` or `failed`."""
    seconds: float
    counts: dict[str, Counts]
    """By component. One of a child job is named `job/component`."""


@dataclass(frozen=True)
class Problem:
    """A mistake in a job or a failure of its run, with the place that it points at."""

    message: str
    help: str | None = None
    component: str | None = None
    file: str | None = None
    line: int | None = None
    column: int | None = None

    def __str__(self) -> str:
        place = f"{self.file}:{self.line}:{self.column}: " if self.file else ""
        component = f"`{self.component}`: " if self.component else ""
        return place + component + self.message + (f"\nhelp: {self.help}" if self.help else "")


class JobError(Exception):
    """A job is invalid, has failed or was stopped."""

    def __init__(self, problems: list[Problem], exit_code: int, outcome: Outcome | None) -> None:
        super().__init__(problems, exit_code, outcome)
        self.problems = problems
        """Every mistake of an invalid job, or the failure that a run ended with. There is at least one."""
        self.exit_code = exit_code
        """The status that `rowmill run` would exit with."""
        self.outcome = outcome
        """The counts so far, unless the job never started."""

    def __str__(self) -> str:
        return "\n".join(map(str, self.problems))


def problem_of(entry: dict[str, Any]) -> Problem:
    """An entry of the JSON log."""
    return Problem(**{name: entry[name] for name in Problem.__dataclass_fields__ if name in entry})


def outcome_of(summary: dict[str, Any]) -> Outcome:
    """The summary that ends the JSON log."""
    counts = {}
    for step in summary["components"]:
        name = step["name"] if step["job"] == summary["job"] else f"{step['job']}/{step['name']}"
        counts[name] = Counts(step["in"], step["out"], step["rejected"], step["dropped"])
    return Outcome(summary["job"], summary["context"], summary["status"], summary["seconds"], counts)
