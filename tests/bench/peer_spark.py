"""The nine jobs as a user of Spark's DataFrame API would write them: `peer_spark.py MASTER JOB DATA OUT`.

Each file is left as Spark's usual folder of parts.
"""

import sys

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as f

MONEY = "decimal(10,2)"
ORDER = f"""order_id long, customer_id int, placed timestamp_ntz, status string, country string, sku string,
    quantity int, price {MONEY}, discount decimal(4,2), parcel string, note string"""
CSV = {"header": "true", "escape": '"', "timestampNTZFormat": "yyyy-MM-dd HH:mm:ss"}
AS_WRITTEN = {"emptyValue": "", "ignoreLeadingWhiteSpace": "false", "ignoreTrailingWhiteSpace": "false"}


def tables(spark: SparkSession, job: str, data: str) -> dict[str, DataFrame]:
    """The rows of each file that `job` writes."""

    def read(name: str, schema: str, **options: str) -> DataFrame:
        return spark.read.options(mode="FAILFAST", **CSV).options(**options).csv(f"{data}/{name}", schema)

    if job == "multischema":
        texts = "a string, b string, c string, d string, e string"
        records = read("records.txt", texts, header="false", sep=";", mode="PERMISSIVE")
        kinds = {
            "heads": ("H", "int(c) as customer_id", "cast(d as timestamp_ntz) as placed", "e as country"),
            "lines": ("L", "c as sku", "int(d) as quantity", f"cast(e as {MONEY}) as price"),
            "tails": ("T", "c as note"),
        }
        return {
            name: records.where(records.a == code).selectExpr("a as kind", "bigint(b) as order_id", *others)
            for name, (code, *others) in kinds.items()
        }
    orders = read("orders.csv", ORDER)
    match job:
        case "convert":
            rows = orders
        case "quoted":
            review = f"order_id long, customer_id int, price {MONEY}, title string, body string"
            rows = read("reviews.csv", review, multiLine="true")
        case "map":
            rows = orders.where("status <> 'cancelled' and quantity > 1").selectExpr(
                "lpad(order_id, 9, '0') as ref",
                "date_format(placed, 'dd/MM/yyyy') as day",
                "upper(country) || '-' || substr(sku, 1, 5) as line",
                "price * quantity as total",
                "if(quantity > 10, 'bulk', 'retail') as tier",
                *["customer_id", "discount", "parcel", "note"],
            )
        case "extract":
            part = f.split("parcel", r"\|")
            fields = {"carrier": part[0], "grams": part[1].cast("int"), "shipped": part[2].cast("date")}
            rows = orders.withColumns(fields).drop("parcel")
        case "join":
            customers = read("customers.csv", "customer_id int, name string, email string, segment string")
            rows = orders.join(f.broadcast(customers), "customer_id")
            rows = rows.select(*orders.columns, "name", "email", "segment")
        case "aggregate":
            rows = orders.groupBy("customer_id", "status").agg(
                f.count("*").alias("orders"),
                f.sum("quantity").alias("units"),
                f.sum("price").alias("revenue"),
                f.max("placed").alias("latest"),
            )
        case "sort":
            rows = orders.orderBy("country", f.desc("placed"), "order_id")
        case _:
            firsts = orders.groupBy("customer_id", "country").agg(f.min("order_id").alias("order_id"))
            rows = orders.join(firsts.select("order_id"), "order_id", "semi")
    return {"out": rows}


def main(master: str, job: str, data: str, out: str) -> None:
    """Run one job."""
    spark = SparkSession.builder.master(master).appName(f"DataFrames: {job}").getOrCreate()
    for name, rows in tables(spark, job, data).items():
        rows.write.options(sep=";", **CSV, **AS_WRITTEN).csv(f"{out}/{name}.csv")
    spark.stop()


if __name__ == "__main__":
    main(*sys.argv[1:])
