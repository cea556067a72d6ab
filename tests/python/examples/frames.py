"""The examples of docs/python.md, which run in a checkout."""

import duckdb
import pandas as pd
import polars as pl
import rowmill

outcome = rowmill.run("jobs/orders/job.toml")
print(outcome.counts["priced"].rows_out)  # 5

frame = pl.DataFrame(rowmill.read("jobs/orders/job.toml", "priced"))
table = pd.DataFrame.from_arrow(rowmill.read("jobs/orders/job.toml", "priced"))

priced = rowmill.read("jobs/orders/job.toml", "priced")
totals = duckdb.sql("select customer, sum(total) from priced group by all order by all").fetchall()

customers = pl.DataFrame({"id": [7], "name": ["Quay Books"], "city": ["Bergen"]})
rowmill.run("jobs/orders/job.toml", given={"customers": customers})
