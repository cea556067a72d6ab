"""One process of the engine. `plugins/tools/src/call/mod.rs` describes what goes through its pipes."""

from __future__ import annotations

import codecs
import io
import json
import logging
import os
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import IO, Any, cast

from ._binary import BINARY
from ._outcome import JobError, Outcome, Problem, outcome_of, problem_of
from ._request import Request

logger = logging.getLogger("rowmill")
LEVELS = {"error": logging.ERROR, "warn": logging.WARNING, "info": logging.INFO}


class Process:
    """A job's process, which waits for `start`. Whoever makes one must call `run` or `close`."""

    def __init__(self, request: Request) -> None:
        binary = os.path.abspath(os.environ.get("ROWMILL_BINARY") or BINARY)  # noqa: PTH100
        verbose = ["--verbose"] if logger.isEnabledFor(logging.DEBUG) else []
        self._request = request
        self._child = subprocess.Popen(
            [binary, "call", "--log-format=json", *verbose, *request.words],
            cwd=request.folder,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
        )
        self._input = cast("IO[bytes]", self._child.stdin)
        self.output = cast("io.BufferedReader", self._child.stdout)
        self._is_running = False
        self._is_cancelled = False
        self._is_unwanted = False
        self._errors: list[Problem] = []
        self._plain_lines: list[str] = []
        self._summary: dict[str, Any] | None = None
        self._threads = [start_thread(self._forward_log)]
        if request.read is None:
            self._threads.append(start_thread(self._forward_output))

    def run(self) -> Outcome:
        """Run the job to its end. An exception on the way, such as Ctrl-C's, stops the job first."""
        try:
            self.start()
            return self.wait()
        finally:
            self.close()

    def start(self) -> None:
        """Send the request and the given rows. The job starts only once it has them all."""
        try:
            self._input.write(self._request.first_line())
            for rows in self._request.given.values():
                self._send(rows)
            if self._is_cancelled:
                self._input.close()
                return
            self._input.write(b"\n")
            self._input.flush()
        except OSError:
            # If the engine has refused the request and gone, its reason is the better one.
            with suppress(subprocess.TimeoutExpired):
                self._child.wait(timeout=0.5)
                self.wait()
            raise
        self._is_running = True
        if self._is_cancelled:
            self.cancel()

    def _send(self, rows: object) -> None:
        # Importing pyarrow takes longer than a small job does, so it waits until it is needed.
        import pyarrow as pa

        with pa.RecordBatchReader.from_stream(rows) as batches:
            writer = pa.ipc.new_stream(self._input, batches.schema)
            for batch in batches:
                if self._is_cancelled:
                    break
                writer.write_batch(batch)
            writer.close()

    def cancel(self) -> None:
        """Tell the job to stop, and don't wait. Another thread or a signal handler may call it."""
        self._is_cancelled = True
        if self._is_running:
            # Closing the pipe would not do, since a forked copy of this process may hold it open.
            with suppress(OSError, ValueError):
                os.write(self._input.fileno(), b"!")

    def wait(self) -> Outcome:
        """Wait for the job's end. Raises `JobError` unless it has succeeded."""
        status = self._join()
        outcome = outcome_of(self._summary) if self._summary else None
        if status == 0 and outcome:
            return outcome
        raise JobError(self._problems(status), status, outcome)

    def close(self) -> None:
        """Stop the job if it is running, and wait until it has undone its unfinished work."""
        self._is_unwanted = True
        self.cancel()
        try:
            with suppress(OSError):
                self._input.close()
            if self._request.read is not None:
                self.output.close()
            self._join()
        finally:
            # Only a second Ctrl-C leaves anything to kill.
            self._child.kill()

    def _join(self) -> int:
        # On Windows, Ctrl-C interrupts no wait that lacks a timeout.
        # The garbage collector may call from any thread.
        for thread in self._threads:
            while thread.is_alive() and thread is not threading.current_thread():
                thread.join(timeout=0.2)
        return self._child.wait()

    def _problems(self, status: int) -> list[Problem]:
        errors = self._errors
        if self._summary:
            # The log also has the failures that the job recovered from, and those that followed the first.
            failure = self._summary["error"] or ""
            matching = [error for error in errors if failure.endswith(error.message)]
            errors = matching[:1] or ([Problem(failure)] if failure else errors[-1:])
        return errors or [Problem("\n".join(self._plain_lines) or f"the engine ended with status {status}")]

    def _forward_log(self) -> None:
        with cast("IO[bytes]", self._child.stderr) as log:
            for line in log:
                self._note(line.decode(errors="replace").rstrip())

    def _note(self, line: str) -> None:
        try:
            entry = json.loads(line)
            level, problem = LEVELS.get(entry["level"], logging.DEBUG), problem_of(entry)
        except (ValueError, KeyError, TypeError):
            # A mistake in the arguments comes before the log has its format, and a crash has none.
            self._plain_lines.append(line)
            logger.warning("%s", line)
            return
        self._summary = entry.get("run", self._summary)
        if level == logging.ERROR:
            self._errors.append(problem)
            # How a job that writes nothing has ended is no news to a reader that has left.
            if self._is_unwanted and not self._request.writes:
                level = logging.INFO
        logger.log(
            level, "%s", problem if level == logging.ERROR else problem.message, extra={"rowmill": entry}
        )

    def _forward_output(self) -> None:
        """A notebook and Airflow each replace `sys.stdout`, which the process could not inherit."""
        decoder = codecs.getincrementaldecoder("utf-8")(errors="replace")
        # If the output can't be written, closing the pipe fails the job.
        with self.output:
            while data := self.output.read1():
                if hasattr(sys.stdout, "buffer"):
                    sys.stdout.flush()
                    sys.stdout.buffer.write(data)
                    sys.stdout.buffer.flush()
                else:
                    print(decoder.decode(data), end="", flush=True)


def start_thread(work: Callable[[], None]) -> threading.Thread:
    """A daemon, so that a stream which nobody has closed doesn't keep Python from exiting."""
    thread = threading.Thread(target=work, name="rowmill", daemon=True)
    thread.start()
    return thread
