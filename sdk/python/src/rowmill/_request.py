"""What is asked of the engine, in the form that `rowmill call` takes."""

from __future__ import annotations

import json
import os
import sys
from collections.abc import Iterator, Mapping, Sequence
from datetime import date, datetime
from decimal import Decimal
from numbers import Integral
from pathlib import Path
from typing import Any, Protocol, TypeAlias, TypedDict

StrPath: TypeAlias = str | os.PathLike[str]
ContextValue: TypeAlias = StrPath | bool | int | float | Decimal | date | datetime | None


class ArrowStream(Protocol):
    """Rows from any library that exports Arrow, such as a pandas or Polars frame or a DuckDB relation."""

    def __arrow_c_stream__(self, requested_schema: Any = None, /) -> object: ...


class Options(TypedDict, total=False):
    """The options of `rowmill run`."""

    context_name: str | None
    """The named context, which is `--context`."""
    context_files: Sequence[StrPath]
    threads: int | None
    memory: str | None
    state: StrPath | None
    same_source: bool
    resume: bool
    now: str | datetime | None
    report: StrPath | None
    keep_rejects: bool


RENAMED_OPTIONS = {"context_name": "context", "context_files": "context-file"}


class Request:
    """A job and all that it is started with."""

    def __init__(
        self,
        job: StrPath,
        context: Mapping[str, ContextValue] | None,
        given: Mapping[str, ArrowStream] | None,
        options: Options,
    ) -> None:
        self.words = [*option_words(options), "--", os.fspath(job)]
        self.folder = Path.cwd()
        self.context = {name: spell(name, value) for name, value in (context or {}).items()}
        self.types = {name: kind for name, value in (context or {}).items() if (kind := type_of(value))}
        self.given = dict(given or {})
        self.read: dict[str, Any] | None = None
        self.writes = True
        for port, rows in self.given.items():
            if not hasattr(rows, "__arrow_c_stream__"):
                raise TypeError(
                    f"`given` needs an Arrow table or a data frame for `{port}`, not a {type(rows).__name__}"
                )
            refuse_objects(port, rows)

    def reading(self, port: str | None, write: bool) -> Request:
        """Ask for the rows at a port too."""
        self.read = {"port": port, "write": write}
        self.writes = write
        return self

    def first_line(self) -> bytes:
        """The part that may hold secrets, and so goes to standard input."""
        request = {"context": self.context, "types": self.types, "given": [*self.given], "read": self.read}
        return json.dumps(request).encode() + b"\n"


def refuse_objects(port: str, rows: object) -> None:
    """Polars exports a Python object as its address in memory, with nothing to tell that from other bytes."""
    polars = sys.modules.get("polars")
    if polars and isinstance(rows, polars.DataFrame):
        for name, kind in rows.schema.items():
            if kind == polars.Object:
                raise TypeError(f"the column `{name}` of the rows given for `{port}` holds Python objects")


def option_words(options: Options) -> Iterator[str]:
    """The options as arguments of the command."""
    for name, value in options.items():
        if name not in Options.__annotations__:
            raise TypeError(f"there is no option `{name}`. Values for the job's variables go in `context`")
        flag = "--" + RENAMED_OPTIONS.get(name, name.replace("_", "-"))
        for item in value if isinstance(value, list | tuple) else [value]:
            if item is not None and item is not False:
                yield flag if item is True else f"{flag}={spell(name, item)}"


def type_of(value: object) -> str | None:
    """The column type of a context value, or nothing if it goes as text."""
    if isinstance(value, bool):
        return "boolean"
    if isinstance(value, Integral):
        return "int" if abs(int(value)) < 2**31 else "long" if abs(int(value)) < 2**63 else "decimal"
    if isinstance(value, float):
        return "double"
    if isinstance(value, Decimal):
        return "decimal" if value.is_finite() else "double"
    if isinstance(value, datetime):
        return "instant" if value.tzinfo else "datetime"
    return "date" if isinstance(value, date) else None


def spell(name: str, value: object) -> str | None:
    """A value as it would be typed. The engine converts it to its variable's type."""
    if value is None or isinstance(value, str):
        return value
    if isinstance(value, os.PathLike):
        return str(os.fspath(value))
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, Decimal):
        return format(value, "f")
    if isinstance(value, datetime):
        # pandas' `NaT` is unequal to itself, and its `Timestamp` has nanoseconds.
        if value != value:  # noqa: PLR0124
            return None
        if getattr(value, "nanosecond", 0):
            raise ValueError(f"`{name}` is finer than the microseconds that a datetime holds")
    # NumPy's numbers are no `int` or `float`, but convert to one.
    if isinstance(value, date) or hasattr(value, "__float__"):
        return {"inf": "Infinity", "-inf": "-Infinity", "nan": "NaN"}.get(str(value), str(value))
    raise TypeError(f"`{name}` can't be a {type(value).__name__}")
