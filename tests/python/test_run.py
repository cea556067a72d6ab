"""`rowmill.run`: outcomes, failures, the log, context values and stopping."""

import logging
import pickle
import signal
import subprocess
import sys
from datetime import date, datetime
from decimal import Decimal
from pathlib import Path

import pandas as pd
import pytest
import rowmill
from support import READER, SLOW, WRITER, engines, has_begun, outputs, wait_until, write_numbers


def test_a_run_writes_and_gives_its_counts(job, caplog):
    write_numbers(3, "three\n")
    outcome = rowmill.run(job(READER, "die_on_error = false", WRITER))
    assert (outcome.job, outcome.status) == ("job", "succeeded")
    assert outcome.counts == {"numbers": rowmill.Counts(4, 3, 0, 1), "out": rowmill.Counts(3, 3, 0, 0)}
    assert Path("out/numbers.csv").read_text() == "n\n0\n1\n2\n"
    [record] = caplog.records
    assert (record.name, record.levelno, record.rowmill["job"]) == ("rowmill", logging.WARNING, "job")
    assert "dropped a bad row" in record.message


def test_a_failure_has_its_position_and_the_counts(job):
    write_numbers(3, "three\n")
    with pytest.raises(rowmill.JobError, match=r"job.toml:2:\d+: `numbers`: .*line 5") as raised:
        rowmill.run(job(READER, WRITER))
    error = pickle.loads(pickle.dumps(raised.value))
    [problem] = error.problems
    assert (error.exit_code, problem.component, problem.file, problem.line) == (1, "numbers", "job.toml", 2)
    assert error.outcome.status == "failed"
    assert outputs() == []


def test_an_invalid_job_has_every_mistake(job):
    with pytest.raises(rowmill.JobError) as raised:
        rowmill.run(job(READER, "limt = 1", WRITER, "apend = true"))
    assert (raised.value.exit_code, raised.value.outcome) == (2, None)
    assert [problem.line for problem in raised.value.problems] == [7, 14]


@pytest.mark.parametrize(
    ("arguments", "error", "text"),
    [
        ({"job": "-none.toml"}, rowmill.JobError, "-none.toml"),
        ({"threads": 0}, rowmill.JobError, "--threads"),
        ({"context": {"day": 1}}, rowmill.JobError, "no context variable named `day`"),
        ({"context": {"day": [1]}}, TypeError, "`day` can't be a list"),
        ({"context": {"day": pd.Timestamp(100)}}, ValueError, "finer than the microseconds"),
        ({"day": 1}, TypeError, "go in `context`"),
    ],
)
def test_wrong_arguments_are_named(job, arguments, error, text):
    with pytest.raises(error, match=text):
        rowmill.run(**{"job": job(READER)} | arguments)


def test_a_job_that_reads_standard_input_is_refused(job):
    with pytest.raises(rowmill.JobError, match="no standard input"):
        rowmill.run(job(READER.replace("numbers.csv", "-")))


def test_context_values_of_each_type_arrive(job, capsys):
    values = {
        "string": ("é=\n'x'", "é=\n'x'"),
        "boolean": (True, "true"),
        "long": (2**62, str(2**62)),
        "double": (float("-inf"), "-Infinity"),
        "decimal": (Decimal("1.50E+3"), "1500"),
        "date": (date(2024, 1, 31), "2024-01-31"),
        "datetime": (datetime(2024, 1, 31, 9, 0, 1), "2024-01-31 09:00:01"),
        "path": (Path("in"), str(Path("in").resolve())),
        "int": (None, ""),
    }
    declared = "".join(f'context.a_{kind} = {{ type = "{kind}" }}\n' for kind in values)
    columns = ", ".join(f'a_{kind} = "{kind.replace("path", "string")}"' for kind in values)
    row = ", ".join(f'"{{{{ context.a_{kind} }}}}"' for kind in values)
    source = f'[components.one]\ntype = "tFixedFlowInput"\nschema = {{ {columns} }}\nrows = [[{row}]]'
    path = job(declared, source, '[components.show]\ntype = "tLogRow"\ninput = "one"')
    rowmill.run(path, {f"a_{kind}": value for kind, (value, _) in values.items()})
    assert capsys.readouterr().out == "|".join(text for _, text in values.values()) + "\n"


@pytest.mark.parametrize(
    ("declared", "value", "code", "text"),
    [
        (
            'type = "date", pattern = "yyyy-dd-MM"',
            date(2024, 1, 2),
            'TalendDate.formatDate("MMM d", context.x)',
            "Jan 2",
        ),
        ('type = "object"', 5, "context.x instanceof Integer", "true"),
        ('type = "string"', pd.NaT, "context.x == null", "true"),
    ],
)
def test_a_context_value_is_not_taken_for_its_text(job, capsys, declared, value, code, text):
    show = f"components.show = {{ type = 'tJava', code = 'System.out.println({code});' }}"
    rowmill.run(job(f"context.x = {{ {declared} }}", show), {"x": value})
    assert capsys.readouterr().out == text + "\n"


def test_a_secret_is_in_no_command_line_environment_log_or_error(job, caplog):
    path = job("""
        context.key = { type = "secret" }
        components.warn = { type = "tWarn", message = "started" }
        components.wait = { type = "tSleep", pause = "300ms", on_subjob_ok = "warn" }
        components.die = { type = "tDie", message = "the key is {{ context.key }}", on_subjob_ok = "wait" }
    """)
    seen = []
    watcher = logging.Handler(logging.WARNING)
    watcher.emit = lambda _: seen or seen.extend((one.cmdline(), one.environ()) for one in engines())
    logging.getLogger("rowmill").addHandler(watcher)
    with pytest.raises(rowmill.JobError, match="the key is") as raised:
        rowmill.run(path, {"key": "open" + "sesame"})
    logging.getLogger("rowmill").removeHandler(watcher)
    assert seen, "the log comes while the job runs"
    assert "opensesame" not in repr((seen, raised.value, caplog.text))


@pytest.mark.skipif(sys.platform == "win32", reason="it sends signals")
@pytest.mark.parametrize("name", ["SIGINT", "SIGKILL"])
def test_the_job_stops_cleanly_when_python_is_stopped(job, name):
    script = "import rowmill, signal; signal.signal(2, signal.default_int_handler); rowmill.run('job.toml')"
    job(SLOW)
    with subprocess.Popen([sys.executable, "-c", script]) as python:
        wait_until(has_begun)
        python.send_signal(getattr(signal, name))
    if name == "SIGKILL":
        wait_until(lambda: not engines(), 20)
    assert Path("cleaned").exists()
    assert outputs() == []
