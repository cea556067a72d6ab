"""Seeded input files for the benchmark."""

from pathlib import Path

import duckdb

WORDS = (
    "['please','leave','parcel','with','neighbour','fragile','gift','before','noon',"
    "'café','Straße','urgent','ring','twice','back','door','invoice','attached']"
)

# The files that each job reads.
INPUTS = {
    "convert": ["orders.csv"],
    "crlf": ["orders-crlf.csv"],
    "semicolon": ["orders-semicolon.csv"],
    "quoted": ["reviews.csv"],
    "map": ["orders.csv"],
    "join": ["orders.csv", "customers.csv"],
    "aggregate": ["orders.csv"],
    "sort": ["orders.csv"],
    "unique": ["orders.csv"],
    "extract": ["orders.csv"],
    "multischema": ["records.txt"],
    "positional": ["orders-fixed.txt"],
}

# The width of each column of the orders, in a file of fixed widths.
WIDTHS = {
    "order_id": 10, "customer_id": 8, "placed": 19, "status": 10, "country": 2, "sku": 10,
    "quantity": 3, "price": 10, "discount": 5, "parcel": 28, "note": 32,
}  # fmt: skip
NUMBERS = {"order_id", "customer_id", "quantity", "price", "discount"}


def generate(folder: Path, rows: int, seed: int) -> None:
    """Write every input into `folder`, unless an earlier run already has."""
    done = folder / "complete"
    if done.exists() and all((folder / name).exists() for names in INPUTS.values() for name in names):
        return
    folder.mkdir(parents=True, exist_ok=True)
    customers = max(rows // 10, 10)
    db = duckdb.connect()
    db.execute("set enable_progress_bar = false")
    db.execute(f"create macro r(i, salt, n) as (hash(i || ':' || salt || ':{seed}') % n)::bigint")
    db.execute("create macro pick(i, salt, xs) as xs[1 + r(i, salt, len(xs))]")
    db.execute(f"create macro word(i, salt) as pick(i, salt, {WORDS})")
    db.execute(f"""
        create table orders as select
            i + 1 as order_id,
            1 + r(i, 1, {customers + customers // 20}) as customer_id,
            timestamp '2022-01-01' + to_seconds(r(i, 2, 94000000)) as placed,
            pick(i, 3, ['open','paid','shipped','delivered','cancelled']) as status,
            pick(i, 4, ['fr','de','us','gb','jp','br','in','es','it','ca','nl','se']) as country,
            'SK' || (10000 + r(i, 5, 90000)) || '-' || chr(65 + r(i, 6, 26)::int) as sku,
            1 + r(i, 7, 20) as quantity,
            ((50 + r(i, 8, 99950)) * 0.01)::decimal(10, 2) as price,
            if(r(i, 9, 4) = 0, (r(i, 10, 50) * 0.01)::decimal(4, 2), null) as discount,
            pick(i, 11, ['DHL','UPS','Colissimo']) || '|' || (1 + r(i, 12, 30000)) || '|'
                || (date '2022-01-01' + r(i, 13, 1100)::int) as parcel,
            word(i, 14) || ' ' || word(i, 15) || if(r(i, 16, 2) = 0, ' ' || word(i, 17), '') as note
        from range({rows}) t(i)""")
    queries = {
        "orders.csv": "from orders",
        "customers.csv": f"""
            select i + 1 as customer_id, word(i, 1) || ' ' || word(i, 2) as name,
                'user' || r(i, 3, 100000000) || '@example.org' as email,
                pick(i, 4, ['consumer','business','public']) as segment
            from range({customers}) t(i) order by r(i, 5, 1000000000), i""",
        "reviews.csv": """
            select order_id, customer_id, price,
                note || ', ' || word(order_id, 1) as title,
                note || if(r(order_id, 2, 5) = 0, ' "' || word(order_id, 3) || '"', '')
                    || if(r(order_id, 4, 10) = 0, chr(10), ', ') || parcel || ' ' || note as body
            from orders""",
    }
    for name, query in queries.items():
        db.execute(f"copy ({query}) to '{folder / name}' (header)")
    db.execute(f"copy orders to '{folder / 'orders-crlf.csv'}' (header, new_line '\\r\\n')")
    db.execute(f"copy orders to '{folder / 'orders-semicolon.csv'}' (header, delimiter ';')")
    db.execute(f"""
        copy (select case order_id % 5
            when 1 then concat_ws(';', 'H', order_id, customer_id, placed, country)
            when 0 then concat_ws(';', 'T', order_id, note)
            else concat_ws(';', 'L', order_id, sku, quantity, price) end from orders)
        to '{folder / "records.txt"}' (header false, quote '', delimiter '\t')""")
    fields = [
        f"{'lpad' if name in NUMBERS else 'rpad'}(coalesce({name}::varchar, ''), {width}, ' ')"
        for name, width in WIDTHS.items()
    ]
    db.execute(f"""
        copy (select concat({", ".join(fields)}) from orders)
        to '{folder / "orders-fixed.txt"}' (header false, quote '', delimiter '\t')""")
    done.touch()
