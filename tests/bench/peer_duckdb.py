"""Each benchmark job as a DuckDB user would write it."""

from pathlib import Path

import duckdb
import peer
from data import CHAIN_STEPS, FIXED_LINE, LINES, SUBJOBS, WIDE_COLUMNS

MONEY = "decimal(10,2)"
ORDER = {
    "order_id": "bigint", "customer_id": "int", "placed": "timestamp", "status": "text", "country": "text",
    "sku": "text", "quantity": "int", "price": MONEY, "discount": "decimal(4,2)", "parcel": "text",
    "note": "text",
}  # fmt: skip


def csv(file: str, columns: dict[str, str] = ORDER, **options: object) -> str:
    """The call that reads a delimited file, with nothing left for DuckDB to detect."""
    options = {"header": True, "delim": ",", "quote": '"', "escape": '"', "auto_detect": False} | options
    settings = ", ".join(f"{name} = {value!r}" for name, value in options.items())
    return f"read_csv('{file}', columns = {columns}, {settings})"


def chain(file: str, steps: int) -> str:
    """Filters and maps in turn."""
    query = f"from {csv(file)}"
    for step in range(steps):
        if step % 2:
            query = f"select * replace ((quantity * 3 + {step}) % 100 as quantity) from ({query})"
        else:
            query = f"from ({query}) where customer_id % 1000 <> {step}"
    return query


def good_rows(file: str) -> str:
    """The orders whose quantity is a number. This is faster than `ignore_errors`."""
    return f"""from (select * replace (try_cast(quantity as int) as quantity)
        from {csv(file, ORDER | {"quantity": "text"})}) where quantity is not null"""


def totals(source: str, keys: str) -> str:
    """Counts, sums and a maximum for each group."""
    return f"""select {keys}, count(*) as orders, sum(quantity) as units, sum(price) as revenue,
        max(placed) as latest from {source} group by all"""


def differences(changed: str) -> str:
    """How many orders are equal, changed, removed and added."""
    texts = dict.fromkeys(ORDER, "text")
    return f"""select count_if(is_paired and is_same), count_if(is_paired and not is_same),
        count_if(new_id is null), count_if(old_id is null)
        from (select a.order_id as old_id, b.order_id as new_id, a.order_id = b.order_id as is_paired,
            {" and ".join(f"a.{name} is not distinct from b.{name}" for name in ORDER)} as is_same
        from {csv("orders.csv", texts)} a full join {csv(changed, texts)} b using (order_id))"""


ORDERS = csv("orders.csv")
CUSTOMERS = csv("customers.csv", {"customer_id": "int", "name": "text", "email": "text", "segment": "text"})
ACCOUNTS = CUSTOMERS.replace("customers.csv", "accounts.csv")
REVIEW = {"order_id": "bigint", "customer_id": "int", "price": MONEY, "title": "text", "body": "text"}
RECORDS = csv(
    "records.txt", dict.fromkeys("abcde", "text"),
    header=False, delim=";", quote="", escape="", null_padding=True,
)  # fmt: skip
FIXED = csv("orders-fixed.txt", {"line": "text"}, header=False, quote="", escape="")
PAIRS = csv("pairs.csv", {"id": "bigint", "n": "int"})
RATES = csv("rates.csv", {"customer_id": "int", "country": "text", "rate": MONEY})
CONTACTS = csv("contacts.csv", {"customer_id": "int", "email": "text"})
READING = {"id": "bigint"} | dict.fromkeys(
    ["latitude", "longitude", "height", "temperature", "spread"], "double"
)
ENTRY = {"id": "bigint", "debit": "decimal(38,10)", "credit": "decimal(38,10)", "rate": "decimal(24,18)"}
EVENT = {"order_id": "bigint", "day": "date", "seen": "timestamp", "paid": "text", "note": "text"}
DIGIT_SUM = " + ".join(f"order_id // {10**n} % 10" for n in range(8))

# The query behind each job's out.csv, or behind each of its files.
JOBS: dict[str, str | dict[str, str]] = {
    "convert": f"from {ORDERS}",
    "quoted": f"from {csv('reviews.csv', REVIEW)}",
    "map": f"""select lpad(order_id::text, 9, '0') as ref, strftime(placed, '%d/%m/%Y') as day,
        upper(country) || '-' || sku[1:5] as line, price * quantity as total,
        if(quantity > 10, 'bulk', 'retail') as tier, customer_id, discount, parcel, note
        from {ORDERS} where status <> 'cancelled' and quantity > 1""",
    "extract": f"""select * exclude (parcel, p), p[1] as carrier, p[2]::int as grams, p[3]::date as shipped
        from (select *, string_split(parcel, '|') as p from {ORDERS})""",
    "multischema": {
        "heads.csv": f"""select a as kind, b::bigint as order_id, c::int as customer_id,
            d::timestamp as placed, e as country from {RECORDS} where a = 'H'""",
        "lines.csv": f"""select a as kind, b::bigint as order_id, c as sku, d::int as quantity,
            e::{MONEY} as price from {RECORDS} where a = 'L'""",
        "tails.csv": f"select a as kind, b::bigint as order_id, c as note from {RECORDS} where a = 'T'",
    },
    "join": f"from {ORDERS} join {CUSTOMERS} c using (customer_id)",
    "aggregate": totals(ORDERS, "customer_id, status"),
    "sort": f"from {ORDERS} order by country, placed desc, order_id",
    "unique": f"""from {ORDERS} semi join (select min(order_id) as order_id from {ORDERS}
        group by customer_id, country) using (order_id)""",
    "window": f"""select *, rank() over (partition by customer_id order by placed, order_id) as place,
        lag(price) over w as before, sum(price) over w as so_far from {ORDERS}
        window w as (partition by customer_id order by placed, order_id rows unbounded preceding)""",
    "moving-window": f"""select *, sum(quantity) over w as units, max(price) over w as dearest from {ORDERS}
        window w as (partition by country order by placed, order_id rows 99 preceding)""",
    "full-join": f"from {ORDERS} full join {ACCOUNTS} a using (customer_id)",
    "crlf": f"from {csv('orders-crlf.csv')}",
    "semicolon": f"from {csv('orders-semicolon.csv', delim=';')}",
    "500-columns": f"from {csv('wide.csv', WIDE_COLUMNS)}",
    "2-columns": f"from {PAIRS}",
    "long-text": f"from {csv('articles.csv', {'order_id': 'bigint', 'body': 'text'})}",
    "nulls": f"from {csv('orders-sparse.csv')}",
    "non-ascii": f"from {csv('orders-foreign.csv')}",
    "all-quoted": f"from {csv('orders-quoted.csv')}",
    # Latin-1 needs no extension, and agrees with ISO-8859-15 on these letters.
    "iso-8859-15": f"from {csv('orders-iso-8859-15.csv', encoding='latin-1')}",
    "utf-16": f"from {csv('orders-utf-16.csv', encoding='utf-16')}",
    "long-separator": f"from {csv('orders-separated.csv', delim='|~|')}",
    "gzip": f"from {csv('orders.csv.gz')}",
    "standard-input": f"from {csv('/dev/stdin')}",
    "small-files": f"from {csv('parts/*.csv')}",
    "doubles": f"from {csv('readings.csv', READING)}",
    "wide-decimals": f"from {csv('ledger.csv', ENTRY)}",
    "date-patterns": f"""select order_id, strftime(day, '%Y%m%d') as day,
        strftime(seen, '%d.%m.%Y %H:%M') as seen,
        strftime(strptime(paid, '%m/%d/%Y %I:%M:%S %p'), '%a, %d %b %Y %H:%M:%S') as paid, note
        from {csv("events.csv", EVENT, dateformat="%d/%m/%Y", timestampformat="%d %b %Y %H:%M")}""",
    "decimal-commas": f"from {csv('orders-commas.csv', delim=';', decimal_separator=',')}",
    "few-bad-rows": good_rows("orders-few-bad.csv"),
    "half-bad-rows": good_rows("orders-half-bad.csv"),
    "string-keys": f"""select o.*, name, segment
        from {csv("orders-email.csv", ORDER | {"email": "text"})} o join {CUSTOMERS} using (email)""",
    "compound-keys": f"from {ORDERS} left join {RATES} r using (customer_id, country)",
    "skewed-keys": totals(csv("orders-skewed.csv"), "customer_id"),
    "all-matches": f"from {ORDERS} join {CONTACTS} c using (customer_id)",
    "five-groups": totals(ORDERS, "status"),
    "a-group-a-row": f"select id, count(*) as seen, sum(n) as total from {PAIRS} group by id",
    "already-sorted": f"from {ORDERS} order by order_id",
    "regex": rf"""select order_id, regexp_extract(parcel, '^\w+\|(\d+)\|', 1)::int as grams,
        regexp_replace(note, '[aeiou]+', '_', 'g') as note
        from {ORDERS} where regexp_full_match(sku, 'SK\d+-[A-T]')""",
    "sequence": f"select *, row_number() over () as line from {ORDERS} where status <> 'cancelled'",
    "branches": f"""select * replace (
        case when status = 'cancelled' then 'none' when quantity > 15 then upper(status)
            when country in ('us', 'ca') then status || '-' || country else status end as status,
        case when status = 'cancelled' then 0 when quantity > 15 then quantity + 2 else quantity end
            as quantity) from {ORDERS}""",
    "routine": f"""select *, ({DIGIT_SUM}) % 10 as checksum,
        if(length(note) <= 12, note, note[1:9] || '...') as summary from {ORDERS}""",
    "20-components": chain("orders.csv", CHAIN_STEPS),
    "500-components": {f"out{n}.csv": chain(f"some/{n:05}.csv", 2) for n in range(SUBJOBS)},
    "read-positional": f"""select line[1:10]::bigint as order_id, line[11:18]::int as customer_id,
        line[19:37]::timestamp as placed, rtrim(line[38:47]) as status, rtrim(line[48:49]) as country,
        rtrim(line[50:59]) as sku, line[60:62]::int as quantity, line[63:72]::{MONEY} as price,
        nullif(line[73:77], '     ')::decimal(4,2) as discount, rtrim(line[78:105]) as parcel,
        rtrim(line[106:137]) as note from {FIXED}""",
    "write-positional": {"out.txt": f"select {FIXED_LINE} from {ORDERS}"},
    "read-json": f"from read_json('orders.json', format = 'array', columns = {ORDER})",
    "write-json": {"out.json": f"from {ORDERS}"},
    "read-json-lines": f"from read_ndjson('orders.jsonl', columns = {ORDER})",
    "write-json-lines": {"out.jsonl": f"from {ORDERS}"},
    "read-parquet": "from 'orders.parquet'",
    "write-parquet": {"out.parquet": f"from {ORDERS}"},
    "parquet-join": {
        "out.parquet": """from 'orders.parquet' join 'customers.parquet' using (customer_id)
            where status <> 'cancelled' and quantity > 10"""
    },
    "diff": differences("orders-changed.csv"),
    "diff-shuffled": differences("orders-shuffled.csv"),
    "infer": "describe from read_csv('orders.csv', sample_size = -1)",
    "file-loop": f"from {csv('parts/*.csv')}",
    "job-loop": {f"{n:05}.csv": f"from {csv(f'some/{n:05}.csv')}" for n in range(SUBJOBS)},
}

FORMATS = {
    ".csv": "delimiter ';'",
    ".txt": LINES,
    ".json": "format json, array",
    ".jsonl": "format json",
    ".parquet": "format parquet, compression snappy",
}


def run(job: str, out: Path) -> None:
    """Run one job."""
    db = duckdb.connect()
    db.execute("set enable_progress_bar = false")
    queries = JOBS[job]
    if job.startswith("diff"):
        peer.write_counts(out, db.execute(str(queries)).fetchall()[0])
    elif job == "infer":
        peer.write_schema(out, (column[:2] for column in db.execute(str(queries)).fetchall()))
    else:
        for name, query in ({"out.csv": queries} if isinstance(queries, str) else queries).items():
            db.execute(f"copy ({query}) to '{out / name}' ({FORMATS[Path(name).suffix]})")
