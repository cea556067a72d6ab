"""`rowmill.read`: each library gets all of a port's rows, or an exception."""

import subprocess
import sys
from pathlib import Path

import duckdb
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import rowmill
from support import MANY, READER, WRITER, engines, outputs, write_numbers

CONSUMERS = {
    "polars": lambda rows: pl.DataFrame(rows)["n"].to_list(),
    "pandas": lambda rows: pd.DataFrame.from_arrow(rows)["n"].tolist(),
    "duckdb": lambda rows: [n for (n,) in duckdb.sql("select n from rows").fetchall()],
    "pyarrow": lambda rows: pa.table(rows)["n"].to_pylist(),
    "batches": lambda rows: [n for batch in rows.batches() for n in batch["n"].to_pylist()],
}
each_consumer = pytest.mark.parametrize("consume", CONSUMERS.values(), ids=CONSUMERS)
numbers = CONSUMERS["batches"]


@each_consumer
@pytest.mark.parametrize("count", [0, 200_000])
def test_rows_come_in_order_and_nothing_is_written(job, consume, count):
    write_numbers(count)
    rows = rowmill.read(job(READER, WRITER), "numbers")
    assert consume(rows) == list(range(count))
    assert rows.outcome.counts["numbers"].rows_out == count
    assert outputs() == []
    assert not Path("home/runs").exists()


@each_consumer
def test_a_failure_midway_is_raised(job, consume):
    write_numbers(200_000, "last\n")
    rows = rowmill.read(job(READER))
    with pytest.raises(Exception, match="line 200002"):
        consume(rows)


def test_an_engine_that_is_killed_is_raised(job):
    write_numbers(MANY)
    batches = rowmill.read(job(READER)).batches()
    next(batches)
    [engine] = engines()
    engine.kill()
    with pytest.raises(rowmill.JobError, match="ended with status"):
        list(batches)


@pytest.mark.parametrize(
    ("rest", "text"),
    [
        ('[components.die]\ntype = "tDie"\nmessage = "too late"\non_subjob_ok = "numbers"', "too late"),
        ('[components.check]\ntype = "tAssert"\ncondition = "false"\ndescription = "untrue"', "untrue"),
    ],
)
def test_a_failure_after_the_last_row_is_raised(job, rest, text):
    write_numbers(3)
    with pytest.raises(rowmill.JobError, match=text):
        numbers(rowmill.read(job(READER, rest), "numbers"))


def test_a_failure_that_the_job_recovers_from_is_raised(job):
    write_numbers(3, "last\n")
    rest = '[components.warn]\ntype = "tWarn"\nmessage = "no"\non_subjob_error = "numbers"\nrecovers = true'
    assert rowmill.run(job(READER, rest)).status == "succeeded"
    with pytest.raises(rowmill.JobError, match="failed after it had given rows"):
        numbers(rowmill.read("job.toml", "numbers"))


def test_a_retry_gives_no_row_twice(job):
    write_numbers(3, "last\n")
    seen = []
    with pytest.raises(rowmill.JobError):
        for batch in rowmill.read(job(READER, 'retry = { times = 2, wait = "1ms" }')).batches():
            seen += batch["n"].to_pylist()
    assert seen == [0, 1, 2]


def test_a_port_that_is_never_reached_is_raised(job):
    first = '[components.first]\ntype = "tJava"\ncode = "int x = 1;"'
    with pytest.raises(rowmill.JobError, match="without the rows of `numbers`"):
        rowmill.read(job(first, READER, 'run_if = { after = "first", condition = "false" }'), "numbers")


@pytest.mark.parametrize("last", [3, 0])
def test_a_loop_gives_the_rows_of_every_item(job, last):
    path = job(f"""
        components.each = {{ type = "tLoop", from = 1, to = {last} }}
        [components.one]
        type = "tFixedFlowInput"
        iterate = "each"
        schema = {{ n = "int" }}
        rows = [["{{{{ each.CURRENT_VALUE }}}}"]]
    """)
    assert numbers(rowmill.read(path, "one")) == list(range(1, last + 1))


def test_each_query_gets_all_the_rows(job):
    write_numbers(5)
    rows = rowmill.read(job(READER))
    assert duckdb.sql("select count(*) from rows").fetchall() == [(5,)]
    assert duckdb.sql("select count(*) from rows a join rows b using (n) where n > 1").fetchall() == [(3,)]
    rows.close()
    with pytest.raises(ValueError, match="closed"):
        numbers(rows)


def test_what_the_job_prints_stays_out_of_the_stream(job, caplog):
    write_numbers(2)
    caplog.set_level("INFO", "rowmill")
    path = job(READER, '[components.show]\ntype = "tLogRow"\ninput = "numbers"')
    assert numbers(rowmill.read(path, "show")) == [0, 1]
    assert caplog.messages[:2] == ["0", "1"]


def test_an_unknown_port_is_raised_at_once(job):
    with pytest.raises(rowmill.JobError, match="did you mean `numbers`"):
        rowmill.read(job(READER), "numbres")


@pytest.mark.parametrize("how", ["break", "close", "drop"])
def test_stopping_early_leaves_no_process_and_no_output(job, how):
    write_numbers(MANY)
    rows = rowmill.read(job(READER, WRITER), "out", write=True)
    if how == "break":
        for _ in rows.batches():
            assert engines()
            break
    elif how == "close":
        batches = rows.batches()
        next(batches)
        rows.close()
        with pytest.raises(ValueError, match="closed"):
            list(batches)
    else:
        del rows
    assert not engines()
    assert outputs() == []


def test_python_exits_after_a_query_that_stops_early(job):
    write_numbers(MANY)
    job(READER)
    script = """if True:
        import duckdb, rowmill
        rows, unread = rowmill.read("job.toml"), rowmill.read("job.toml")
        print(duckdb.sql("from rows limit 1").fetchall())
    """
    done = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, timeout=60, check=True
    )
    assert (done.stdout, done.stderr) == ("[(0,)]\n", "")


def test_with_write_the_job_runs_once_and_writes(job):
    write_numbers(2)
    rows = rowmill.read(job(READER, WRITER), "numbers", write=True)
    assert CONSUMERS["duckdb"](rows) == [0, 1]
    assert Path("out/numbers.csv").read_text() == "n\n0\n1\n"
    with pytest.raises(RuntimeError, match="only once"):
        numbers(rows)


def test_state_moves_only_with_write(job):
    write_numbers(2)
    path = job(READER, '[components.new]\ntype = "tWatermark"\ninput = "numbers"\ncolumn = "n"')
    runs = [numbers(rowmill.read(path, write=write)) for write in (False, True, False)]
    assert runs == [[0, 1], [0, 1], []]


def test_rows_that_need_a_writer_are_refused_without_write(job):
    write_numbers(2)
    again = READER.replace("numbers]", "again]").replace("numbers.csv", "out/numbers.csv")
    path = job(READER, WRITER, again, 'on_subjob_ok = "numbers"')
    assert numbers(rowmill.read(path, "again", write=True)) == [0, 1]
    with pytest.raises(rowmill.JobError, match="`again` may read what `out` writes"):
        rowmill.read(path, "again")
    with pytest.raises(rowmill.JobError, match=r"`out.reject` come from a component that may change"):
        rowmill.read(path, "out.reject")


def test_a_writer_that_comes_later_is_no_obstacle(job, caplog):
    write_numbers(2)
    path = job(
        READER, '[components.tidy]\ntype = "tFileDelete"\nfile = "numbers.csv"\non_subjob_ok = "numbers"'
    )
    assert numbers(rowmill.read(path, "numbers")) == [0, 1]
    assert Path("numbers.csv").exists()
    assert not caplog.records
