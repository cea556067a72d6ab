"""`given`, and each column type on its way in and out."""

import uuid
from datetime import date, datetime, time, timezone
from decimal import Decimal
from pathlib import Path

import duckdb
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import rowmill
from support import READER, WRITER, outputs, write_numbers

UTC = timezone.utc  # noqa: UP017
LONG_TEXT = "longer than a view holds: é😀"
# Each type, with its Arrow type, some values, and how a job spells those.
TYPES = {
    "string": (pa.string_view(), ["", LONG_TEXT], ["", LONG_TEXT]),
    "boolean": (pa.bool_(), [True, False], ["true", "false"]),
    "byte": (pa.int8(), [-128, 127], ["-128", "127"]),
    "short": (pa.int16(), [-32768, 32767], ["-32768", "32767"]),
    "int": (pa.int32(), [-(2**31), 7], ["-2147483648", "7"]),
    "long": (pa.int64(), [2**63 - 1, -1], ["9223372036854775807", "-1"]),
    "float": (pa.float32(), [1.5, float("inf")], ["1.5", "Infinity"]),
    "double": (pa.float64(), [0.1, -1e300], ["0.1", "-1.0E300"]),
    "decimal(10,2)": (
        pa.decimal128(10, 2),
        [Decimal("-0.05"), Decimal("99999999.99")],
        ["-0.05", "99999999.99"],
    ),
    "decimal(38,1)": (pa.decimal128(38, 1), [Decimal("9" * 37 + ".9"), Decimal(0)], ["9" * 37 + ".9", "0.0"]),
    "decimal": (pa.string_view(), ["1.50", "1" + "0" * 50], ["1.50", "1" + "0" * 50]),
    "date": (pa.date32(), [date.min, date.max], ["0001-01-01", "9999-12-31"]),
    "datetime": (
        pa.timestamp("us"),
        [datetime(1969, 12, 31, 23, 59, 59, 999999), datetime(9999, 12, 31)],
        ["1969-12-31 23:59:59.999999", "9999-12-31 00:00:00"],
    ),
    "instant": (
        pa.timestamp("us", "UTC"),
        [datetime(2024, 10, 27, 0, 30, tzinfo=UTC), datetime(2024, 10, 27, 1, 30, tzinfo=UTC)],
        ["2024-10-27 02:30:00+02:00", "2024-10-27 02:30:00+01:00"],
    ),
    "char": (pa.string_view(), ["a", "é"], ["a", "é"]),
    "bytes": (pa.binary_view(), [b"\x01", LONG_TEXT.encode()], ["\x01", LONG_TEXT]),
}
TABLE = pa.table(
    {f"c{n}": pa.array([*values, None], kind) for n, (kind, values, _) in enumerate(TYPES.values())}
)
COLUMNS = ", ".join(f'c{n} = "{kind}"' for n, kind in enumerate(TYPES))
ZONE = 'timezone = "Europe/Paris"'
TYPED = READER.replace('n = "int"', COLUMNS)
TEXT = "".join(
    ",".join(row) + "\n"
    for row in [TABLE.column_names, *zip(*(texts for *_, texts in TYPES.values()), strict=True)]
)
LIBRARIES = {
    "pyarrow": pa.table,
    "polars": pl.DataFrame,
    "duckdb": lambda rows: duckdb.from_arrow(pa.table(duckdb.sql("from rows"))),
    "pandas": lambda rows: pa.table(rows).to_pandas(types_mapper=pd.ArrowDtype),
}


def test_each_type_comes_out_of_a_file(job):
    Path("numbers.csv").write_text(TEXT, encoding="utf-8")
    assert pa.table(rowmill.read(job(ZONE, TYPED))) == TABLE.slice(0, 2)


def test_each_type_goes_into_a_file(job):
    rowmill.run(job(ZONE, TYPED, WRITER), given={"numbers": TABLE})
    written = Path("out/numbers.csv").read_text(encoding="utf-8")
    assert written.replace('""', "") == TEXT + "," * (len(TYPES) - 1) + "\n"


@pytest.mark.parametrize("load", LIBRARIES.values(), ids=LIBRARIES)
def test_each_type_goes_through_each_library_and_back(job, load):
    frame = load(rowmill.read(job(ZONE, TYPED), given={"numbers": TABLE}))
    assert pa.table(rowmill.read("job.toml", given={"numbers": frame})) == TABLE


def test_other_layouts_give_a_port_without_a_schema_its_columns(job):
    key = uuid.UUID(int=255)
    layouts = [
        (pa.array(["a", None], pa.large_string()), "a"),
        (pa.array(["a", None]).dictionary_encode(), "a"),
        (pa.array([b"\0\xff", None], pa.large_binary()), b"\0\xff"),
        (pa.array([2**64 - 1, None], pa.uint64()), Decimal(2**64 - 1)),
        (pa.array([255, None], pa.uint8()), 255),
        (pa.array([date(2024, 1, 31), None], pa.date64()), date(2024, 1, 31)),
        (pa.array([time(9, 30), None], pa.time32("s")), "09:30:00"),
        (pa.array([1000, None], pa.timestamp("ns", "Asia/Tokyo")), datetime(1970, 1, 1, 0, 0, 0, 1, UTC)),
        (pa.array([key.bytes, None], pa.uuid()), str(key)),
        (pa.nulls(2), None),
    ]
    table = pa.table({f"c{n}": array for n, (array, _) in enumerate(layouts)})
    path = job('[components.any]\ntype = "tFileInputParquet"\nfile = "none.parquet"')
    first, second = pa.table(rowmill.read(path, "any", given={"any": table})).to_pylist()
    assert list(first.values()) == [value for _, value in layouts]
    assert set(second.values()) == {None}


def test_columns_are_found_by_name_and_converted(job):
    path = job(
        READER.replace(
            'n = "int"', 'order_id = "int", price = "decimal(5,2)", n = { type = "int", default = 7 }'
        )
    )
    frame = pd.DataFrame({"extra": [[1], [2]], "price": [1.1, None], "Order ID": [1.0, 2.0]})
    assert pa.table(rowmill.read(path, given={"numbers": frame})).to_pydict() == {
        "order_id": [1, 2],
        "price": [Decimal("1.10"), None],
        "n": [7, 7],
    }


@pytest.mark.parametrize(
    ("table", "text"),
    [
        (pa.table({"m": [1]}), "no column named `n`"),
        (pa.table({"n": [[1]]}), "`n` of the rows given for `numbers` holds List"),
        (pa.table([[1], [2]], names=["n", "n"]), "several columns"),
        (pa.table({"n": [1] * 5000 + [1.5]}), "given.numbers, line 5001, column `n`"),
        (pa.table({"n": [2**31]}), "given.numbers, line 1, column `n`"),
    ],
)
def test_rows_that_do_not_fit_fail_the_job(job, table, text):
    with pytest.raises(rowmill.JobError, match=text):
        rowmill.run(job(READER, WRITER), given={"numbers": table})
    assert outputs() == []


def test_bad_rows_go_to_the_reject_port(job):
    rejects = pa.table(
        rowmill.read(job(READER), "numbers.reject", given={"numbers": pa.table({"n": ["1", "x"]})})
    )
    assert rejects.select(["errorCode", "errorLine"]).to_pylist() == [
        {"errorCode": "invalid_value", "errorLine": 2}
    ]


def test_a_secret_column_stays_secret(job):
    reader = READER.replace('n = "int"', 'n = { type = "string", secret = true }')
    parse = (
        '[components.parse]\ntype = "tMap"\ninput = "numbers"\noutputs.main.columns.n = "Integer.parseInt(n)"'
    )
    with pytest.raises(rowmill.JobError, match="parse") as raised:
        rowmill.run(
            job(reader, parse, WRITER.replace('"numbers"', '"parse"')),
            given={"numbers": pa.table({"n": ["opensesame"]})},
        )
    assert "opensesame" not in str(raised.value)


def test_a_stream_that_fails_starts_no_job(job):
    def batches():
        yield pa.record_batch({"n": [1]})
        raise RuntimeError("the source has gone")

    stream = pa.RecordBatchReader.from_batches(pa.schema({"n": pa.int64()}), batches())
    with pytest.raises(Exception, match="the source has gone"):
        rowmill.run(job(READER, WRITER), given={"numbers": stream})
    assert outputs() == []


def test_each_item_of_a_loop_gets_all_the_rows_and_so_does_a_lookup(job):
    path = job(
        'components.each = { type = "tLoop", from = 1, to = 2 }',
        READER.replace("numbers.csv", "-"),
        'iterate = "each"',
        """
        [components.names]
        type = "tFileInputDelimited"
        file = "none.csv"
        schema = { n = "int", name = "string" }

        [components.named]
        type = "tMap"
        input = "numbers"
        lookups.names = { input = "names", on = { n = "n" } }
        outputs.main.columns.name = "names.name"
        """,
    )
    given = {"numbers": pl.DataFrame({"n": [2, 1]}), "names": duckdb.sql("select 1 as n, 'one' as name")}
    assert pa.table(rowmill.read(path, "named", given=given))["name"].to_pylist() == [None, "one"] * 2


@pytest.mark.parametrize(
    ("kind", "exact", "rounded"),
    [
        ("double", 2**62, 2**53 + 1),
        ("float", 2**24, 2**24 + 1),
        ("double", Decimal("0.1"), Decimal("0." + "3" * 20)),
    ],
)
def test_a_number_that_a_float_would_round_is_a_bad_row(job, kind, exact, rounded):
    path = job(READER.replace('"int"', f'"{kind}"'), "die_on_error = false")
    rows = rowmill.read(path, given={"numbers": pa.table({"n": [exact, rounded, None]})})
    assert pa.table(rows)["n"].to_pylist() == [float(exact), None]
    assert rows.outcome.counts["numbers"].dropped == 1


@pytest.mark.parametrize("layout", [pa.float32(), pa.float64()])
def test_a_large_float_becomes_the_long_that_it_is(job, layout):
    table = pa.table({"n": pa.array([2.0**62, -(2.0**63)], layout)})
    rows = rowmill.read(job(READER.replace('"int"', '"long"')), given={"numbers": table})
    assert pa.table(rows)["n"].to_pylist() == [2**62, -(2**63)]


def test_a_column_that_stores_something_else_than_its_values_is_refused(job):
    months = pd.DataFrame({"n": pd.period_range("2024-01", periods=1, freq="M")})
    with pytest.raises(rowmill.JobError, match=r"holds pandas\.period"):
        rowmill.run(job(READER, WRITER), given={"numbers": months})
    objects = pl.DataFrame({"n": pl.Series([object()], dtype=pl.Object)})
    with pytest.raises(TypeError, match="holds Python objects"):
        rowmill.run("job.toml", given={"numbers": objects})


def test_a_file_that_was_not_read_is_not_deleted(job):
    write_numbers(2)
    tidy = '[components.tidy]\ntype = "tFileDelete"\nfile = "numbers.csv"\non_subjob_ok = "numbers"'
    with pytest.raises(rowmill.JobError, match="`tidy` may move or change the data of `numbers`"):
        rowmill.run(job(READER, WRITER, tidy), given={"numbers": pa.table({"n": [5]})})
    assert Path("numbers.csv").exists()


@pytest.mark.parametrize("is_given_first", [True, False])
def test_given_rows_and_the_source_share_no_mark(job, is_given_first):
    write_numbers(2)
    mark = '[components.new]\ntype = "tWatermark"\ninput = "numbers"\ncolumn = "n"'
    path = job(READER, mark, WRITER.replace('"numbers"', '"new"'))
    given = {"numbers": pa.table({"n": [1000]})}
    first, second = (given, None) if is_given_first else (None, given)
    assert rowmill.run(path, given=first).counts["new"].rows_out > 0
    assert rowmill.run(path, given=first).counts["new"].rows_out == 0
    with pytest.raises(rowmill.JobError, match="its state is of another source"):
        rowmill.run(path, given=second)
    assert rowmill.run(path, given=second, same_source=True).status == "succeeded"
