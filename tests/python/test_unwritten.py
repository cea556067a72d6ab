"""`rowmill.read` without `write` gives the rows of a real run, or raises."""

import sqlite3
from contextlib import closing
from pathlib import Path

import pyarrow as pa
import pytest
import rowmill

NEW = 'new = { type = "tFixedFlowInput", schema = { n = "int" }, rows = [[1]] }'
SAVE = 'save = { type = "tFileOutputDelimited", input = "new", file = "stage.csv" }'
LOAD = 'port = { type = "tFileInputDelimited", file = "stage.csv", schema = { n = "int" } }'
INSERT = 'save = { type = "tDBOutput", input = "new", url = "sqlite:a.db", table = "t" }'
QUERY = 'port = { type = "tDBInput", url = "sqlite:a.db", query = "select n from v", schema = { n = "int" } }'
BUFFER = 'keep = { type = "tBufferOutput", input = "port" }'
CALL = 'port = { type = "tRunJob", job = "child.toml", schema = { n = "int" } }'
LOOP = 'each = { type = "tLoop", to = 2 }'
WRITE = 'java.nio.file.Files.writeString(java.nio.file.Paths.get("stage.csv"), "n\\n1\\n");'


def having(component, setting):
    return component.replace("{ type", f"{{ {setting}, type", 1)


@pytest.fixture
def staged(job):
    """Writes a job and its child. A file and a table each hold the row 9 from an earlier run."""

    def write(components, child=()):
        Path("stage.csv").write_text("n\n9\n")
        with closing(sqlite3.connect("a.db")) as database:
            database.executescript("create table t (n int); insert into t values (9)")
            database.executescript("create view v as select n from t")
        Path("child.toml").write_text("\n".join(["[components]", *child]))
        return job("[components]", *components)

    return write


def numbers(path, **options):
    return pa.table(rowmill.read(path, "port", **options))["n"].to_pylist()


DEPENDENT = {
    "another spelling": ([NEW, SAVE.replace("stage", "./stage"), LOAD], [], [1]),
    "a view": ([NEW, INSERT, QUERY], [], [9, 1]),
    "code": ([f"code = {{ type = 'tJava', code = '{WRITE}' }}", LOAD], [], [1]),
    "code on a flow": ([NEW, f"code = {{ type = 'tJava', input = 'new', code = '{WRITE}' }}", LOAD], [], [1]),
    "a child writes": (['call = { type = "tRunJob", job = "child.toml" }', LOAD], [NEW, SAVE], [1]),
    "a child reads": ([NEW, SAVE, CALL], [LOAD, BUFFER], [1]),
    "a child does both": ([CALL], [NEW, SAVE, LOAD, BUFFER], [1]),
    "an earlier item": (
        [LOOP, having(QUERY, 'iterate = "each"'), having(NEW, 'on_subjob_ok = "port"'), INSERT],
        [],
        [9, 9, 1],
    ),
    "a variable": (
        [
            'change = { type = "tDBRow", url = "sqlite:a.db", query = "update t set n = 2" }',
            NEW.replace("new", "port").replace("1", '"{{ change.NB_LINE_AFFECTED }}"'),
        ],
        [],
        [1],
    ),
    "rows that the writer drops": (
        [
            NEW,
            (
                'port = { type = "tDBRow", input = "new", url = "sqlite:a.db", die_on_error = false,'
                ' query = "insert into t values (abs(-9223372036854775807 - {{ n }}))" }'
            ),
        ],
        [],
        [],
    ),
}
INDEPENDENT = {
    "another file": ([NEW, SAVE.replace("stage", "other"), LOAD], []),
    "a table and a file": ([NEW, INSERT, LOAD], []),
    "a later writer": ([QUERY, NEW, INSERT], []),
    "a writer of the same subjob": ([QUERY, INSERT.replace("new", "port")], []),
    "a child that only reads": ([CALL, SAVE.replace("new", "port")], [LOAD, BUFFER]),
    "a child that writes later": ([CALL], [LOAD, BUFFER, NEW, SAVE.replace("}", ", append = false }")]),
}


@pytest.mark.parametrize(("components", "child", "real"), DEPENDENT.values(), ids=DEPENDENT)
def test_rows_that_may_depend_on_a_writer_are_refused(staged, components, child, real):
    path = staged(components, child)
    with pytest.raises(rowmill.JobError, match="reading a port writes nothing"):
        numbers(path)
    assert numbers(path, write=True) == real


@pytest.mark.parametrize(("components", "child"), INDEPENDENT.values(), ids=INDEPENDENT)
def test_other_writers_are_no_obstacle(staged, components, child, caplog):
    path = staged(components, child)
    assert numbers(path) == [9]
    assert not caplog.records
    assert numbers(path, write=True) == [9]


def test_given_rows_need_no_writer(staged):
    assert numbers(staged([NEW, INSERT, QUERY]), given={"port": pa.table({"n": [5]})}) == [5]
