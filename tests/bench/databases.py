#!/usr/bin/env python3
"""Time Rowmill against the databases' own tools, in turn, and compare what they leave behind.

Needs the PostgreSQL server of `tests/servers.sh`, `sqlite3`, GNU time and `requirements.txt`'s packages.
Each side is timed as a whole process. Start the server with `TMPDIR=/dev/shm`, or the disk decides the
times. The result is a Markdown table of medians.
"""

import argparse
import csv
import functools
import hashlib
import itertools
import os
import statistics
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from compare import Cost, execute, measure, print_row
from data import generate
from outputs import digest

JOBS = Path(__file__).resolve().parent / "databases"
COLUMNS = {
    "order_id": "bigint",
    "customer_id": "integer",
    "placed": "timestamp",
    "status": "text",
    "country": "text",
    "sku": "text",
    "quantity": "integer",
    "price": "decimal(10,2)",
    "discount": "decimal(4,2)",
    "parcel": "text",
    "note": "text",
}
CREATE = f"create table orders ({', '.join(f'{name} {kind}' for name, kind in COLUMNS.items())})"

UPDATES = ", ".join(f"{name} = excluded.{name}" for name in list(COLUMNS)[1:])
ON_CONFLICT = f"on conflict (order_id) do update set {UPDATES}"
# What a user with no connector would pipe `psql` into.
TO_PARQUET = f"""import duckdb, sys
duckdb.read_csv("/dev/stdin", columns={COLUMNS}, header=True, auto_detect=False).to_parquet(sys.argv[1])"""
SYNCED_TABLES = 30
# Each way in which dlt reads and loads in bulk. The target holds for the fastest.
DLT_WAYS = list(itertools.product(["connectorx", "pyarrow"], ["csv", "parquet"]))


class Race(NamedTuple):
    """One task, as the database's own tool and Rowmill do it."""

    title: str
    peer_name: str
    least_lead: float
    prepare: Callable[[], object]
    peer: list[str]
    rowmill: list[str]
    outcome: Callable[[], str]


def write_upserts(orders: Path, rows: int, folder: Path) -> None:
    """Write a table's first rows, then changes of which half are new, as CSV and as a script."""
    with orders.open(encoding="utf-8", newline="") as source:
        header, *records = itertools.islice(csv.reader(source), rows + rows // 2 + 1)
    changes = [[*record[:3], "returned", *record[4:]] for record in records[rows // 2 :]]
    for name, content in [("before.csv", records[:rows]), ("changes.csv", changes)]:
        with (folder / name).open("w", encoding="utf-8", newline="") as file:
            csv.writer(file, lineterminator="\n").writerows([header, *content])
    values = ", ".join(f"${number + 1}" for number in range(len(COLUMNS)))
    with (folder / "changes.sql").open("w", encoding="utf-8") as script:
        script.write(f"prepare put as insert into orders values ({values}) {ON_CONFLICT};\n")
        for change in changes:
            script.write(f"execute put({', '.join(repr(value) if value else 'null' for value in change)});\n")


def write_scattered_changes(orders: Path, path: Path) -> None:
    """Write a change for every hundredth order. Every other one of those is a new order."""
    with orders.open(encoding="utf-8", newline="") as source, path.open("w", encoding="utf-8") as file:
        records, writer = csv.reader(source), csv.writer(file, lineterminator="\n")
        writer.writerow(next(records))
        for number, (key, *record) in enumerate(itertools.islice(records, 0, None, 100)):
            writer.writerow([-int(key) if number % 2 else key, *record[:2], "returned", *record[3:]])


def races(rowmill: str, orders: Path, rows: int, folder: Path) -> dict[str, Race]:
    """Every race, by its name on the command line."""
    login = f"rowmill:{os.environ['ROWMILL_TEST_PASSWORD']}"
    server = f"127.0.0.1:{os.environ['ROWMILL_TEST_POSTGRES_PORT']}"
    url = f"postgres://{login}@{server}/postgres?sslmode=disable"
    psql = ["psql", "-XqAt", "-v", "ON_ERROR_STOP=1", url]
    out, sqlite = folder / "out.csv", folder / "orders.db"
    parquet, scattered = folder / "out.parquet", folder / "scattered.csv"
    updates = folder / "updates.sql"

    def sql(*statements: str) -> str:
        return execute([*psql, *(f"--command={statement}" for statement in statements)])[1].stdout

    def job(name: str, **context: object) -> list[str]:
        return [rowmill, "run", str(JOBS / f"{name}.toml"), *(f"-p{key}={context[key]}" for key in context)]

    def copy_from(file: Path) -> str:
        return f"\\copy orders from '{file}' csv header"

    def new_table(*statements: str) -> None:
        sql("drop table if exists orders", CREATE, *statements, "vacuum analyze orders", "checkpoint")

    def new_keyed_table() -> None:
        if not (folder / "changes.sql").exists():
            write_upserts(orders, rows // 5, folder)
        new_table(copy_from(folder / "before.csv"), "alter table orders add primary key (order_id)")

    def new_large_table() -> None:
        if not scattered.exists():
            write_scattered_changes(orders, scattered)
        new_table(copy_from(orders), "alter table orders add primary key (order_id)")

    def new_table_and_updates() -> None:
        update = "prepare restock as update orders set quantity = quantity + 1 where order_id = $1;\n"
        updates.write_text(update + "".join(f"execute restock({key + 1});\n" for key in range(rows // 100)))
        new_keyed_table()

    def new_file() -> None:
        sqlite.unlink(missing_ok=True)
        execute(["sqlite3", str(sqlite), CREATE])

    def table_digest() -> str:
        return sql("select count(*), sum(hashtextextended(orders::text, 0)) from orders")

    source, target = (f"postgresql://{login}@{server}/sync_{side}?sslmode=disable" for side in ("from", "to"))
    synced = [f"orders_{number}" for number in range(SYNCED_TABLES)]

    def sql_in(database: str, statements: list[str]) -> str:
        return execute([*psql[:-1], database, *(f"--command={each}" for each in statements)])[1].stdout

    def new_database(name: str) -> None:
        sql(f"drop database if exists {name}", f"create database {name}", "checkpoint")

    @functools.cache
    def fill_source() -> None:
        new_database("sync_from")
        steps = [CREATE, copy_from(orders)]
        for number, table in enumerate(synced):
            steps.append(
                f"create table {table} as select * from orders where order_id % {len(synced)} = {number}"
            )
            steps.append(f"alter table {table} add primary key (order_id)")
        sql_in(source, [*steps, "drop table orders", "vacuum analyze"])

    def new_target() -> None:
        fill_source()
        new_database("sync_to")

    def sync_race(peer_name: str, least_lead: float, peer: list[str]) -> Race:
        digest_of = f"select count(*), sum(hashtextextended(row({', '.join(COLUMNS)})::text, 0)) from "
        return Race(
            f"First sync of {len(synced)} tables",
            peer_name,
            least_lead,
            new_target,
            peer,
            job("sync", **{"from": source, "to": target}),
            lambda: sql_in(target, [digest_of + table for table in synced]),
        )

    dump = ["bash", "-o", "pipefail", "-c", 'pg_dump "$0" | "$@"', source, *psql[:-1], target]
    dlt = [sys.executable, str(JOBS.parent / "peer_dlt.py"), source, target]
    syncs = {"sync": sync_race("`pg_dump`, piped to `psql`", 1, dump)} | {
        f"sync-{reader}-{files}": sync_race(f"dlt, by {reader} and {files}", 2, [*dlt, reader, files])
        for reader, files in DLT_WAYS
    }

    # `.import` leaves an empty text where Rowmill leaves null.
    sqlite_rows = "select " + ", ".join(f"nullif({name}, '')" for name in COLUMNS) + " from orders"
    return syncs | {
        "load": Race(
            "File to PostgreSQL",
            "`psql \\copy`",
            1,
            new_table,
            [*psql, "-c", copy_from(orders)],
            job("load", url=url, data=orders, out=out),
            table_digest,
        ),
        "export": Race(
            "PostgreSQL to file",
            "`psql \\copy … to`",
            1 / 1.2,
            lambda: out.unlink() if out.exists() else new_table(copy_from(orders)),
            [*psql, "-c", f"\\copy orders to '{out}' csv header"],
            job("export", url=url, out=out),
            lambda: hashlib.sha256(out.read_bytes()).hexdigest(),
        ),
        "parquet": Race(
            "PostgreSQL to Parquet",
            "`psql \\copy … to`, piped to DuckDB",
            1,
            lambda: parquet.unlink() if parquet.exists() else new_table(copy_from(orders)),
            [
                *["sh", "-c", 'python=$0 code=$1 out=$2; shift 2; "$@" | "$python" -c "$code" "$out"'],
                *[
                    sys.executable,
                    TO_PARQUET,
                    str(parquet),
                    *psql,
                    "-c",
                    "\\copy orders to stdout csv header",
                ],
            ],
            job("parquet", url=url, out=parquet),
            lambda: str(digest(parquet, ordered=False)),
        ),
        "large-upsert": Race(
            f"Upsert of {rows // 100:,} rows into {rows:,}",
            "`psql \\copy` to a temporary table, and one `insert`",
            1 / 1.2,
            new_large_table,
            [
                *[*psql, "--single-transaction", "-c", "create temporary table changes (like orders)"],
                *["-c", f"\\copy changes from '{scattered}' csv header"],
                *["-c", f"insert into orders select * from changes {ON_CONFLICT}"],
            ],
            job("load", url=url, data=scattered, out=out, action="upsert"),
            table_digest,
        ),
        "upsert": Race(
            f"Upsert of {rows // 5:,} rows",
            "a prepared statement for each row",
            5,
            new_keyed_table,
            [*psql, "--single-transaction", "-f", str(folder / "changes.sql")],
            job("load", url=url, data=folder / "changes.csv", out=out, action="upsert"),
            table_digest,
        ),
        "statements": Race(
            f"A loop of {rows // 100:,} tDBRow updates",
            "a prepared statement for each, by `psql`",
            1 / 1.2,
            new_table_and_updates,
            [*psql, "--single-transaction", "-f", str(updates)],
            job("statements", url=url, count=rows // 100),
            table_digest,
        ),
        "sqlite": Race(
            "File to SQLite",
            "`sqlite3 .import`",
            1.5,
            new_file,
            ["sqlite3", str(sqlite), f".import --csv --skip 1 '{orders}' orders"],
            job("load", url=f"sqlite:{sqlite}", data=orders, out=out),
            lambda: execute(["sqlite3", str(sqlite), f'select hex(sha3_query("{sqlite_rows}"))'])[1].stdout,
        ),
    }


def run(race: Race, runs: int) -> list[Cost]:
    """The median cost of the peer and of Rowmill. Exits if what they leave differs."""
    costs: list[list[Cost]] = [[], []]
    outcomes = set()
    for number in range(runs):
        for command, own in zip([race.peer, race.rowmill], costs, strict=True):
            race.prepare()
            own.append(measure(command, times_itself=False))
            if number == 0:
                outcomes.add(race.outcome())
    if len(outcomes) > 1:
        sys.exit(f"{race.title}: the result differs from that of {race.peer_name}")
    return [Cost(*map(statistics.median, zip(*own, strict=True))) for own in costs]


def main() -> None:
    """Print one row for each race, and fail if Rowmill misses a target."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "races",
        nargs="*",
        help="any of load, export, parquet, large-upsert, upsert, statements, sqlite, sync, sync-READER-TYPE",
    )
    parser.add_argument("--rowmill", required=True, help="the binary")
    parser.add_argument("--rows", type=int, default=5_000_000, help="the upsert has a fifth of them")
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--dir", type=Path, default=Path("/dev/shm/rowmill-bench"))
    args = parser.parse_args()
    data = args.dir / f"data-{args.rows}-1"
    generate(data, args.rows, 1)

    print(f"{args.rows:,} rows, {os.cpu_count()} cores, median of {args.runs}.\n")
    print_row(["Task", "Peer", "Its time", "Rowmill", "Lead", "Target"])
    print_row(["---", "---", *["---:"] * 4])
    missed = False
    with tempfile.TemporaryDirectory(dir=args.dir) as folder:
        every = races(args.rowmill, data / "orders.csv", args.rows, Path(folder))
        for race in (every[name] for name in args.races or every):
            peer, own = run(race, args.runs)
            lead = peer.seconds / own.seconds
            times = [f"{peer.seconds:.2f} s", f"{own.seconds:.2f} s, {own.mebibytes:.0f} MiB"]
            print_row([race.title, race.peer_name, *times, f"{lead:.2f}x", f"{race.least_lead:.2f}x"])
            missed |= lead < race.least_lead
    sys.exit(missed)


if __name__ == "__main__":
    main()
