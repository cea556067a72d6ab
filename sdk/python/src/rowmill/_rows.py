"""The rows at a port of a job."""

from __future__ import annotations

import weakref
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

from ._outcome import Outcome
from ._process import Process
from ._request import Request

if TYPE_CHECKING:
    import pyarrow as pa
    from typing_extensions import Self


class Rows:
    """An Arrow stream for `polars.DataFrame`, `pandas.DataFrame.from_arrow`, `pyarrow.table` or DuckDB.

    The stream ends only once the job has succeeded, and otherwise raises. Reading it again runs the job
    again. The job stops when the stream is closed or dropped.
    """

    schema: pa.Schema
    outcome: Outcome | None = None
    """The counts of the last run whose rows were all read."""

    def __init__(self, request: Request) -> None:
        import pyarrow as pa

        self._request = request
        if not request.writes:
            # A stream would be empty the second time.
            request.given = {port: pa.table(rows) for port, rows in request.given.items()}
        self._processes: set[Process] = set()
        self._close = weakref.finalize(self, close_all, self._processes)
        self._unread = [self._start()]
        self.schema = self._unread[0][1].schema

    def batches(self) -> Iterator[pa.RecordBatch]:
        """The rows in order, as the job makes them. Raises `JobError` if the job fails."""
        process, stream = self._take_run()
        try:
            if stream.schema != self.schema:
                raise RuntimeError("the port's columns have changed since the job first ran")
            while (batch := read_next(process, stream.read_next_batch)) is not None:
                if batch.num_rows:
                    yield batch
            self.outcome = process.wait()
        finally:
            self._processes.discard(process)
            process.close()

    def close(self) -> None:
        """Stop the job, if it is still running."""
        self._close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __arrow_c_schema__(self) -> object:
        return self.schema.__arrow_c_schema__()

    def __arrow_c_stream__(self, requested_schema: Any = None) -> object:
        import pyarrow as pa

        # DuckDB opens streams that it never reads, so the generator takes a run only when asked for rows.
        reader = pa.RecordBatchReader.from_batches(self.schema, self.batches())
        return reader.__arrow_c_stream__(requested_schema)

    def _take_run(self) -> tuple[Process, pa.RecordBatchReader]:
        if not self._close.alive:
            raise ValueError("the rows are closed")
        try:
            return self._unread.pop()
        except IndexError:
            if self._request.writes:
                raise RuntimeError("with `write=True` the rows can be read only once") from None
        return self._start()

    def _start(self) -> tuple[Process, pa.RecordBatchReader]:
        import pyarrow as pa

        process = Process(self._request)
        self._processes.add(process)
        try:
            process.start()
            return process, read_next(process, lambda: pa.ipc.open_stream(process.output))
        except BaseException:
            process.close()
            raise


def read_next(process: Process, read: Callable[[], Any]) -> Any:
    """The next part of the stream, or nothing at its end. If it breaks off, raises the job's failure."""
    import pyarrow as pa

    try:
        return read()
    except StopIteration:
        return None
    except (OSError, pa.ArrowInvalid) as error:
        broken = error
    process.output.close()
    process.wait()
    raise broken


def close_all(processes: set[Process]) -> None:
    """Stop the runs of one `Rows`."""
    for process in list(processes):
        process.close()
