"""Each benchmark job as a Polars user would write it, on the streaming engine."""

from pathlib import Path

import polars as pl
from data import WIDTHS
from polars import col

Columns = dict[str, pl.DataType | type[pl.DataType]]

MONEY = pl.Decimal(10, 2)
STAMP = "%Y-%m-%d %H:%M:%S"
ORDER: Columns = {
    "order_id": pl.Int64, "customer_id": pl.Int32, "placed": pl.Datetime("ms"), "status": pl.String,
    "country": pl.String, "sku": pl.String, "quantity": pl.Int32, "price": MONEY,
    "discount": pl.Decimal(4, 2), "parcel": pl.String, "note": pl.String,
}  # fmt: skip
CUSTOMER: Columns = {"customer_id": pl.Int32, "name": pl.String, "email": pl.String, "segment": pl.String}
REVIEW: Columns = {
    "order_id": pl.Int64,
    "customer_id": pl.Int32,
    "price": MONEY,
    "title": pl.String,
    "body": pl.String,
}


def plans(job: str, data: Path) -> dict[str, pl.LazyFrame]:
    """The lazy frame behind each output file of a job."""
    orders = pl.scan_csv(data / "orders.csv", schema=ORDER)
    match job:
        case "convert":
            return {"out": orders}
        case "crlf":
            return {"out": pl.scan_csv(data / "orders-crlf.csv", schema=ORDER)}
        case "semicolon":
            return {"out": pl.scan_csv(data / "orders-semicolon.csv", schema=ORDER, separator=";")}
        case "quoted":
            return {"out": pl.scan_csv(data / "reviews.csv", schema=REVIEW)}
        case "map":
            kept = orders.filter(col("status") != "cancelled", col("quantity") > 1)
            return {"out": kept.select(
                col("order_id").cast(pl.String).str.zfill(9).alias("ref"),
                col("placed").dt.strftime("%d/%m/%Y").alias("day"),
                (col("country").str.to_uppercase() + "-" + col("sku").str.slice(0, 5)).alias("line"),
                (col("price") * col("quantity")).alias("total"),
                pl.when(col("quantity") > 10).then(pl.lit("bulk")).otherwise(pl.lit("retail")).alias("tier"),
                "customer_id", "discount", "parcel", "note",
            )}  # fmt: skip
        case "join":
            return {
                "out": orders.join(pl.scan_csv(data / "customers.csv", schema=CUSTOMER), on="customer_id")
            }
        case "aggregate":
            return {"out": orders.group_by("customer_id", "status").agg(
                orders=pl.len(), units=col("quantity").sum(),
                revenue=col("price").sum(), latest=col("placed").max(),
            )}  # fmt: skip
        case "sort":
            return {"out": orders.sort("country", "placed", "order_id", descending=[False, True, False])}
        case "unique":
            return {"out": orders.unique(["customer_id", "country"], keep="first", maintain_order=True)}
        case "extract":
            parts = (
                col("parcel").str.split_exact("|", 2).struct.rename_fields(["carrier", "grams", "shipped"])
            )
            split = orders.with_columns(parts.alias("p")).drop("parcel").unnest("p")
            return {
                "out": split.with_columns(col("grams").cast(pl.Int32), col("shipped").str.to_date("%Y-%m-%d"))
            }
        case "positional":
            lines = pl.scan_csv(
                data / "orders-fixed.txt", has_header=False, separator="\t", quote_char=None,
                schema={"line": pl.String},
            )  # fmt: skip
            fields, start = {}, 0
            for name, width in WIDTHS.items():
                text, kind = col("line").str.slice(start, width), ORDER[name]
                if kind == pl.String:
                    fields[name] = text.str.strip_chars_end(" ")
                elif name == "placed":
                    fields[name] = text.str.to_datetime(STAMP)
                else:
                    fields[name] = text.str.strip_chars_start(" ").cast(kind, strict=name != "discount")
                start += width
            return {"out": lines.select(**fields)}
        case "multischema":
            records = pl.scan_csv(
                data / "records.txt", has_header=False, separator=";", quote_char=None,
                schema=dict.fromkeys("abcde", pl.String),
            )  # fmt: skip
            key = {"kind": col("a"), "order_id": col("b").cast(pl.Int64)}
            return {
                "heads": records.filter(a="H").select(
                    **key, customer_id=col("c").cast(pl.Int32),
                    placed=col("d").str.to_datetime(STAMP), country="e"),
                "lines": records.filter(a="L").select(
                    **key, sku="c", quantity=col("d").cast(pl.Int32), price=col("e").cast(MONEY)),
                "tails": records.filter(a="T").select(**key, note="c"),
            }  # fmt: skip
    raise ValueError(f"unknown job {job}")


def run(job: str, data: Path, out: Path) -> None:
    """Run one job from the files in `data` to files in `out`."""
    sinks = [
        plan.sink_csv(out / f"{name}.csv", separator=";", datetime_format=STAMP, lazy=True)
        for name, plan in plans(job, data).items()
    ]
    pl.collect_all(sinks, engine="streaming")
