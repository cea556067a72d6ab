"""An operator for Airflow 3, which the extra `airflow` installs."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import Any

from airflow.sdk import BaseOperator

from ._process import Process
from ._request import ContextValue, Options, Request, StrPath


class RowmillOperator(BaseOperator):
    """Runs a job on the worker, and returns its outcome and counts to XCom.

    The arguments are those of `rowmill.run`, with its keyword options in `options`. All are templated.
    If the task is killed or times out, the job first rolls back its unfinished work and runs its postjob.
    """

    template_fields: Sequence[str] = ("job", "context", "options")

    def __init__(
        self,
        *,
        job: StrPath,
        context: Mapping[str, ContextValue] | None = None,
        options: Options | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.job = job
        self.context = context
        self.options = options
        self._process: Process | None = None

    def execute(self, context: Any) -> dict[str, Any]:
        """Run the job. `context` is Airflow's, and not the job's."""
        self._process = Process(Request(self.job, self.context, None, self.options or {}))
        try:
            return asdict(self._process.run())
        finally:
            self._process = None

    def on_kill(self) -> None:
        """Airflow calls this from a signal handler, so the waiting is left to `execute`."""
        if self._process:
            self._process.cancel()
