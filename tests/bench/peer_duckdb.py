"""Each benchmark job as a DuckDB user would write it."""

from pathlib import Path

import duckdb

ORDER = (
    "{order_id: bigint, customer_id: int, placed: timestamp, status: varchar, country: varchar,"
    " sku: varchar, quantity: int, price: 'decimal(10,2)', discount: 'decimal(4,2)',"
    " parcel: varchar, note: varchar}"
)
CUSTOMER = "{customer_id: int, name: varchar, email: varchar, segment: varchar}"
REVIEW = "{order_id: bigint, customer_id: int, price: 'decimal(10,2)', title: varchar, body: varchar}"
RECORD = "{a: varchar, b: varchar, c: varchar, d: varchar, e: varchar}"

# Each file's name, columns and separator.
FILES = [
    ("orders", ORDER, ","),
    ("orders-crlf", ORDER, ","),
    ("orders-semicolon", ORDER, ";"),
    ("customers", CUSTOMER, ","),
    ("reviews", REVIEW, ","),
]

QUERIES = {
    "convert": {"out": "from orders"},
    "crlf": {"out": "from orders_crlf"},
    "semicolon": {"out": "from orders_semicolon"},
    "quoted": {"out": "from reviews"},
    "map": {
        "out": """select lpad(order_id::varchar, 9, '0') as ref, strftime(placed, '%d/%m/%Y') as day,
            upper(country) || '-' || sku[1:5] as line, price * quantity as total,
            if(quantity > 10, 'bulk', 'retail') as tier, customer_id, discount, parcel, note
            from orders where status <> 'cancelled' and quantity > 1"""
    },
    "join": {"out": "select o.*, name, email, segment from orders o join customers using (customer_id)"},
    "aggregate": {
        "out": """select customer_id, status, count(*) as orders, sum(quantity) as units,
            sum(price) as revenue, max(placed) as latest from orders group by all"""
    },
    "sort": {"out": "from orders order by country, placed desc, order_id"},
    "unique": {
        "out": """from orders semi join (select min(order_id) as order_id from orders
            group by customer_id, country) using (order_id)"""
    },
    "extract": {
        "out": """select * exclude (parcel, p), p[1] as carrier, p[2]::int as grams, p[3]::date as shipped
            from (select *, string_split(parcel, '|') as p from orders)"""
    },
    "positional": {
        "out": """select line[1:10]::bigint as order_id, line[11:18]::int as customer_id,
            line[19:37]::timestamp as placed, rtrim(line[38:47]) as status, rtrim(line[48:49]) as country,
            rtrim(line[50:59]) as sku, line[60:62]::int as quantity, line[63:72]::decimal(10,2) as price,
            nullif(line[73:77], '     ')::decimal(4,2) as discount, rtrim(line[78:105]) as parcel,
            rtrim(line[106:137]) as note from fixed"""
    },
    "multischema": {
        "heads": """select a as kind, b::bigint as order_id, c::int as customer_id,
            d::timestamp as placed, e as country from records where a = 'H'""",
        "lines": """select a as kind, b::bigint as order_id, c as sku, d::int as quantity,
            e::decimal(10,2) as price from records where a = 'L'""",
        "tails": "select a as kind, b::bigint as order_id, c as note from records where a = 'T'",
    },
}


def run(job: str, data: Path, out: Path) -> None:
    """Run one job from the files in `data` to files in `out`."""
    db = duckdb.connect()
    db.execute("set enable_progress_bar = false")
    for name, columns, separator in FILES:
        db.execute(
            f"create view {name.replace('-', '_')} as from read_csv('{data / name}.csv', header = true,"
            f" delim = '{separator}', auto_detect = false, quote = '\"', escape = '\"', columns = {columns})"
        )
    db.execute(
        f"create view records as from read_csv('{data}/records.txt', header = false, delim = ';',"
        f" auto_detect = false, quote = '', null_padding = true, columns = {RECORD})"
    )
    db.execute(
        f"create view fixed as from read_csv('{data}/orders-fixed.txt', header = false, delim = '\t',"
        " auto_detect = false, quote = '', columns = {line: varchar})"
    )
    for name, query in QUERIES[job].items():
        db.execute(f"copy ({query}) to '{out / name}.csv' (header, delimiter ';')")
