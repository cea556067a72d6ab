"""Each benchmark job as a Polars user would write it, on the streaming engine."""

import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import peer
import polars as pl
from data import CHAIN_STEPS, NUMBERS, SUBJOBS, WIDE_COLUMNS, WIDTHS
from polars import col, lit, when

Columns = dict[str, Any]

MONEY = pl.Decimal(10, 2)
STAMP = "%Y-%m-%d %H:%M:%S"
ORDER: Columns = {
    "order_id": pl.Int64, "customer_id": pl.Int32, "placed": pl.Datetime("ms"), "status": pl.String,
    "country": pl.String, "sku": pl.String, "quantity": pl.Int32, "price": MONEY,
    "discount": pl.Decimal(4, 2), "parcel": pl.String, "note": pl.String,
}  # fmt: skip
CUSTOMER: Columns = {"customer_id": pl.Int32, "name": pl.String, "email": pl.String, "segment": pl.String}
REVIEW: Columns = {"order_id": pl.Int64, "customer_id": pl.Int32, "price": MONEY}
REVIEW |= {"title": pl.String, "body": pl.String}
PAIR: Columns = {"id": pl.Int64, "n": pl.Int32}
READING: Columns = {"id": pl.Int64}
READING |= dict.fromkeys(["latitude", "longitude", "height", "temperature", "spread"], pl.Float64)
ENTRY: Columns = {"id": pl.Int64, "debit": pl.Decimal(38, 10), "credit": pl.Decimal(38, 10)}
ENTRY |= {"rate": pl.Decimal(24, 18)}
EVENT: Columns = {"order_id": pl.Int64} | dict.fromkeys(["day", "seen", "paid", "note"], pl.String)
TYPES: Columns = {"int": pl.Int32, "string": pl.String, "decimal(10,2)": MONEY, "date": pl.Date}


def csv(file: str = "orders.csv", schema: Columns = ORDER, **options: Any) -> pl.LazyFrame:
    """A delimited file's rows."""
    return pl.scan_csv(file, schema=schema, **options)


def billed() -> pl.LazyFrame:
    """Text, date and money columns of some of the orders."""
    kept = csv().filter(col("status") != "cancelled", col("quantity") > 1)
    return kept.select(
        col("order_id").cast(pl.String).str.zfill(9).alias("ref"),
        col("placed").dt.strftime("%d/%m/%Y").alias("day"),
        (col("country").str.to_uppercase() + "-" + col("sku").str.slice(0, 5)).alias("line"),
        (col("price") * col("quantity")).alias("total"),
        when(col("quantity") > 10).then(lit("bulk")).otherwise(lit("retail")).alias("tier"),
        "customer_id", "discount", "parcel", "note",
    )  # fmt: skip


def extracted() -> pl.LazyFrame:
    """The orders, with the parcel as three typed columns."""
    parts = col("parcel").str.split_exact("|", 2).struct.rename_fields(["carrier", "grams", "shipped"])
    split = csv().with_columns(parts.alias("p")).drop("parcel").unnest("p")
    return split.with_columns(col("grams").cast(pl.Int32), col("shipped").str.to_date("%Y-%m-%d"))


def routed() -> dict[str, pl.LazyFrame]:
    """Each kind of record."""
    texts = dict.fromkeys("abcde", pl.String)
    records = csv("records.txt", texts, has_header=False, separator=";", quote_char=None)
    key = {"kind": col("a"), "order_id": col("b").cast(pl.Int64)}
    return {
        "heads.csv": records.filter(a="H").select(
            **key, customer_id=col("c").cast(pl.Int32), placed=col("d").str.to_datetime(STAMP), country="e"
        ),
        "lines.csv": records.filter(a="L").select(
            **key, sku="c", quantity=col("d").cast(pl.Int32), price=col("e").cast(MONEY)
        ),
        "tails.csv": records.filter(a="T").select(**key, note="c"),
    }


def totals(orders: pl.LazyFrame, *keys: str) -> pl.LazyFrame:
    """Counts, sums and a maximum for each group."""
    return orders.group_by(*keys).agg(
        orders=pl.len(), units=col("quantity").sum(), revenue=col("price").sum(), latest=col("placed").max()
    )


def windowed(group: str, **columns: pl.Expr) -> pl.LazyFrame:
    """The orders, with columns over each group in time order. This is faster than sorting them first."""
    order = ["placed", "order_id"]
    return csv().with_columns(**{name: value.over(group, order_by=order) for name, value in columns.items()})


def branched() -> pl.LazyFrame:
    """A status and a quantity that depend on several conditions."""
    status, quantity, country = col("status"), col("quantity"), col("country")
    cancelled, bulk, american = status == "cancelled", quantity > 15, country.is_in(["us", "ca"])
    return csv().with_columns(
        status=when(cancelled).then(lit("none")).when(bulk).then(status.str.to_uppercase())
        .when(american).then(status + "-" + country).otherwise(status),
        quantity=when(cancelled).then(0).when(bulk).then(quantity + 2).otherwise(quantity),
    )  # fmt: skip


def chain(file: str, steps: int) -> pl.LazyFrame:
    """Filters and maps in turn."""
    orders = csv(file)
    for step in range(steps):
        if step % 2:
            orders = orders.with_columns((col("quantity") * 3 + step) % 100)
        else:
            orders = orders.filter(col("customer_id") % 1000 != step)
    return orders


def from_fixed() -> pl.LazyFrame:
    """The orders, cut from lines of fixed widths."""
    fields, start = {}, 0
    for name, width in WIDTHS.items():
        text = col("line").str.slice(start, width)
        if name in NUMBERS:
            fields[name] = text.str.strip_chars_start(" ").cast(ORDER[name], strict=name != "discount")
        else:
            fields[name] = text.str.to_datetime(STAMP) if name == "placed" else text.str.strip_chars_end(" ")
        start += width
    return csv("orders-fixed.txt", {"line": pl.String}, has_header=False, quote_char=None).select(**fields)


def to_fixed() -> pl.LazyFrame:
    """The orders as lines of fixed widths."""
    fields = []
    for name, width in WIDTHS.items():
        text = col(name).dt.strftime(STAMP) if name == "placed" else col(name).cast(pl.String).fill_null("")
        fields.append(text.str.pad_start(width) if name in NUMBERS else text.str.pad_end(width))
    return csv().select(pl.concat_str(fields))


def from_json_lines() -> pl.LazyFrame:
    """The orders from JSON Lines, whose reader takes no number as a decimal."""
    decimals = ["price", "discount"]
    orders = pl.scan_ndjson("orders.jsonl", schema=ORDER | dict.fromkeys(decimals, pl.Float64))
    return orders.cast({name: ORDER[name] for name in decimals})


def decoded(encoding: str) -> pl.LazyFrame:
    """The orders from a file in another encoding, which only the eager reader takes."""
    return pl.read_csv(f"orders-{encoding}.csv", schema=ORDER, encoding=encoding).lazy()


def differences(changed: str) -> pl.LazyFrame:
    """How many orders are equal, changed, removed and added."""
    old, new = (csv(file, dict.fromkeys(ORDER, pl.String)) for file in ["orders.csv", changed])
    is_paired = col("order_id") == col("order_id_right")
    is_same = pl.all_horizontal(col(name).eq_missing(col(f"{name}_right")) for name in ORDER)
    return old.join(new, on="order_id", how="full").select(
        equal=(is_paired & is_same).sum(),
        changed=(is_paired & ~is_same).sum(),
        removed=col("order_id_right").null_count(),
        added=col("order_id").null_count(),
    )


# The frame behind each job's out.csv, or behind each of its files.
JOBS: dict[str, Callable[[], pl.LazyFrame | dict[str, pl.LazyFrame]]] = {
    "convert": csv,
    "quoted": lambda: csv("reviews.csv", REVIEW),
    "map": billed,
    "extract": extracted,
    "multischema": routed,
    "join": lambda: csv().join(csv("customers.csv", CUSTOMER), on="customer_id"),
    "aggregate": lambda: totals(csv(), "customer_id", "status"),
    "sort": lambda: csv().sort("country", "placed", "order_id", descending=[False, True, False]),
    "unique": lambda: csv().unique(["customer_id", "country"], keep="first", maintain_order=True),
    "window": lambda: windowed(
        "customer_id",
        place=col("order_id").cum_count(), before=col("price").shift(), so_far=col("price").cum_sum(),
    ),
    "moving-window": lambda: windowed(
        "country",
        units=col("quantity").rolling_sum(100, min_samples=1),
        dearest=col("price").to_physical().cast(pl.Int64).rolling_max(100, min_samples=1),
    ).with_columns((col("dearest").cast(pl.Decimal(12, 2)) / 100).cast(MONEY)),
    "full-join": lambda: csv().join(
        csv("accounts.csv", CUSTOMER), on="customer_id", how="full", coalesce=True
    ),
    "crlf": lambda: csv("orders-crlf.csv"),
    "semicolon": lambda: csv("orders-semicolon.csv", separator=";"),
    "500-columns": lambda: csv("wide.csv", {name: TYPES[kind] for name, kind in WIDE_COLUMNS.items()}),
    "2-columns": lambda: csv("pairs.csv", PAIR),
    "long-text": lambda: csv("articles.csv", {"order_id": pl.Int64, "body": pl.String}),
    "nulls": lambda: csv("orders-sparse.csv"),
    "non-ascii": lambda: csv("orders-foreign.csv"),
    "all-quoted": lambda: csv("orders-quoted.csv"),
    "iso-8859-15": lambda: decoded("iso-8859-15"),
    "utf-16": lambda: decoded("utf-16"),
    "gzip": lambda: csv("orders.csv.gz"),
    "standard-input": lambda: pl.scan_csv(sys.stdin.buffer.read(), schema=ORDER),
    "small-files": lambda: csv("parts/*.csv"),
    "doubles": lambda: csv("readings.csv", READING),
    "wide-decimals": lambda: csv("ledger.csv", ENTRY),
    "date-patterns": lambda: csv("events.csv", EVENT).with_columns(
        col("day").str.to_date("%d/%m/%Y").dt.strftime("%Y%m%d"),
        col("seen").str.to_datetime("%d %b %Y %H:%M").dt.strftime("%d.%m.%Y %H:%M"),
        col("paid").str.to_datetime("%m/%d/%Y %I:%M:%S %p").dt.strftime("%a, %d %b %Y %H:%M:%S"),
    ),
    "decimal-commas": lambda: csv("orders-commas.csv", separator=";", decimal_comma=True),
    "few-bad-rows": lambda: csv("orders-few-bad.csv", ignore_errors=True).drop_nulls("quantity"),
    "half-bad-rows": lambda: csv("orders-half-bad.csv", ignore_errors=True).drop_nulls("quantity"),
    "string-keys": lambda: csv("orders-email.csv", ORDER | {"email": pl.String}).join(
        csv("customers.csv", CUSTOMER).drop("customer_id"), on="email"
    ),
    "compound-keys": lambda: csv().join(
        csv("rates.csv", {"customer_id": pl.Int32, "country": pl.String, "rate": MONEY}),
        on=["customer_id", "country"],
        how="left",
    ),
    "skewed-keys": lambda: totals(csv("orders-skewed.csv"), "customer_id"),
    "all-matches": lambda: csv().join(
        csv("contacts.csv", {"customer_id": pl.Int32, "email": pl.String}), on="customer_id"
    ),
    "five-groups": lambda: totals(csv(), "status"),
    "a-group-a-row": lambda: csv("pairs.csv", PAIR).group_by("id").agg(seen=pl.len(), total=col("n").sum()),
    "already-sorted": lambda: csv().sort("order_id"),
    "regex": lambda: csv().filter(col("sku").str.contains(r"^SK\d+-[A-T]$")).select(
        "order_id",
        grams=col("parcel").str.extract(r"^\w+\|(\d+)\|").cast(pl.Int32),
        note=col("note").str.replace_all("[aeiou]+", "_"),
    ),
    "sequence": lambda: csv().filter(col("status") != "cancelled").with_row_index("line", 1).select(
        *ORDER, "line"
    ),
    "branches": branched,
    "routine": lambda: csv().with_columns(
        checksum=pl.sum_horizontal(col("order_id") // 10**n % 10 for n in range(8)) % 10,
        summary=when(col("note").str.len_chars() > 12).then(col("note").str.head(9) + "...")
        .otherwise("note"),
    ),
    "20-components": lambda: chain("orders.csv", CHAIN_STEPS),
    "500-components": lambda: {f"out{n}.csv": chain(f"some/{n:05}.csv", 2) for n in range(SUBJOBS)},
    "read-positional": from_fixed,
    "write-positional": lambda: {"out.txt": to_fixed()},
    "read-json": lambda: pl.read_json("orders.json", schema=ORDER).lazy(),
    "write-json": lambda: {"out.json": csv()},
    "read-json-lines": from_json_lines,
    "write-json-lines": lambda: {"out.jsonl": csv()},
    "read-excel": lambda: pl.read_excel("orders.xlsx", engine="calamine", schema_overrides=ORDER).lazy(),
    "read-parquet": lambda: pl.scan_parquet("orders.parquet"),
    "write-parquet": lambda: {"out.parquet": csv()},
    "parquet-join": lambda: {
        "out.parquet": pl.scan_parquet("orders.parquet")
        .filter(col("status") != "cancelled", col("quantity") > 10)
        .join(pl.scan_parquet("customers.parquet"), on="customer_id")
    },
    "diff": lambda: {"out.diff": differences("orders-changed.csv")},
    "diff-shuffled": lambda: {"out.diff": differences("orders-shuffled.csv")},
    "infer": lambda: {"out.infer": pl.scan_csv("orders.csv", infer_schema_length=None, try_parse_dates=True)},
    "file-loop": lambda: csv("parts/*.csv"),
    "job-loop": lambda: {f"{n:05}.csv": csv(f"some/{n:05}.csv") for n in range(SUBJOBS)},
}  # fmt: skip


def run(job: str, out: Path) -> None:
    """Run one job."""
    frames, sinks = JOBS[job](), []
    for name, frame in (frames if isinstance(frames, dict) else {"out.csv": frames}).items():
        match Path(name).suffix:
            case ".csv":
                sinks.append(frame.sink_csv(out / name, separator=";", datetime_format=STAMP, lazy=True))
            case ".txt":
                sinks.append(frame.sink_csv(out / name, include_header=False, quote_style="never", lazy=True))
            case ".jsonl":
                sinks.append(frame.sink_ndjson(out / name, lazy=True))
            case ".parquet":
                sinks.append(frame.sink_parquet(out / name, compression="snappy", lazy=True))
            case ".json":
                frame.collect(engine="streaming").write_json(out / name)
            case ".diff":
                peer.write_counts(out, frame.collect(engine="streaming").row(0))
            case ".infer":
                peer.write_schema(out, frame.collect_schema().items())
    pl.collect_all(sinks, engine="streaming")
