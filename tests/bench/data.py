"""Seeded input files for the benchmark."""

import gzip
import shutil
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path

import duckdb

WORDS = (
    "['please','leave','parcel','with','neighbour','fragile','gift','before','noon',"
    "'café','Straße','urgent','ring','twice','back','door','invoice','attached']"
)
FOREIGN_WORDS = "['доставка','посылка','配達してください','ありがとう','παράδοση','توصيل','배송','żółć','📦']"

# The width of each column of the orders, in a file of fixed widths.
WIDTHS = {
    "order_id": 10, "customer_id": 8, "placed": 19, "status": 10, "country": 2, "sku": 10,
    "quantity": 3, "price": 10, "discount": 5, "parcel": 28, "note": 32,
}  # fmt: skip
NUMBERS = {"order_id", "customer_id", "quantity", "price", "discount"}
WIDE_VALUES = {
    "int": "r(i, {n}, 100000)",
    "string": "word(i, {n})",
    "decimal(10,2)": "money(i, {n})",
    "date": "date '2022-01-01' + r(i, {n}, 1100)::int",
}
WIDE_COLUMNS = {f"c{n}": list(WIDE_VALUES)[n % 4] for n in range(500)}
# With its reader and writer, the chain has 20 components. The subjobs have four each.
CHAIN_STEPS = 18
SUBJOBS = 125
ROWS_IN_A_PART = 100

LINES = r"header false, quote '', delimiter '\t'"
FIXED_LINE = " || ".join(
    f"{'lpad' if name in NUMBERS else 'rpad'}(coalesce({name}::varchar, ''), {width}, ' ')"
    for name, width in WIDTHS.items()
)
XML_FIELDS = ", ".join(f"'<{name}>' || {name} || '</{name}>'" for name in WIDTHS)
WIDE_FIELDS = ", ".join(
    f"{WIDE_VALUES[kind].format(n=n)} as {name}" for n, (name, kind) in enumerate(WIDE_COLUMNS.items())
)
SPARSE_FIELDS = ", ".join(
    f"if(r(order_id, {20 + n}, 10) = 0, {name}, null) as {name}" for n, name in enumerate(list(WIDTHS)[1:])
)

SETUP = """
    create macro r(i, salt, n) as (hash(i * 1024 + salt + ({seed}::bigint << 40)) % n::ubigint)::bigint;
    create macro pick(i, salt, xs) as xs[1 + r(i, salt, len(xs))];
    create macro word(i, salt) as pick(i, salt, {words});
    create macro foreign_word(i, salt) as pick(i, salt, {foreign_words});
    create macro money(i, salt) as ((50 + r(i, salt, 99950))::decimal(8, 0) * 0.01)::decimal(10, 2);
    create macro digits(i, salt) as 100000000 + r(i, salt, 900000000);
    create macro customers() as greatest({rows} // 10, 10);
    create macro email(id) as 'user' || r(id, 3, 100000) || '.' || id || '@example.org';
    create macro syllable(i, salt) as
        pick(i, salt, string_split('b br c ch d f g h j k l m n p r s st t v w', ' '))
        || pick(i, salt + 10, string_split('a e i o u ar en in ou el', ' '));
    create macro surname(i) as syllable(i, 1) || syllable(i, 2) || syllable(i, 3)
        || if(r(i, 4, 2) = 0, syllable(i, 5), '');
    create view numbers as from range({rows}) t(i);
    create view countries as
        from unnest(['fr','de','us','gb','jp','br','in','es','it','ca','nl','se']) t(country);
    create view orders as select
        i + 1 as order_id,
        (1 + r(i, 1, customers() + customers() // 20))::int as customer_id,
        make_timestamp((1640995200 + r(i, 2, 94000000)) * 1000000) as placed,
        pick(i, 3, ['open','paid','shipped','delivered','cancelled']) as status,
        pick(i, 4, ['fr','de','us','gb','jp','br','in','es','it','ca','nl','se']) as country,
        'SK' || (10000 + r(i, 5, 90000)) || '-' || chr(65 + r(i, 6, 26)::int) as sku,
        (1 + r(i, 7, 20))::int as quantity,
        money(i, 8) as price,
        if(r(i, 9, 4) = 0, (r(i, 10, 50)::decimal(2, 0) * 0.01)::decimal(4, 2), null) as discount,
        pick(i, 11, ['DHL','UPS','Colissimo']) || '|' || (1 + r(i, 12, 30000)) || '|'
            || (date '2022-01-01' + r(i, 13, 1100)::int) as parcel,
        word(i, 14) || ' ' || word(i, 15) || if(r(i, 16, 2) = 0, ' ' || word(i, 17), '') as note
        from numbers;
    create macro spoiled(percent) as table select * replace (
        if(r(order_id, 20, 100) < percent, quantity || ' ' || word(order_id, 21), quantity::varchar)
        as quantity) from orders"""

CUSTOMERS = """select i + 1 as customer_id, word(i, 1) || ' ' || word(i, 2) as name, email(i + 1) as email,
    pick(i, 4, ['consumer','business','public']) as segment
    from range(customers()) t(i) order by r(i, 5, 1000000000), i"""

CHANGED = """select * replace (if(r(order_id, 20, 100) = 0, order_id + 1000000000, order_id) as order_id,
    if(r(order_id, 21, 100) = 0, 'returned', status) as status) from orders"""

# The query behind each file, and how it is written.
QUERIES = {
    "orders.csv": ("from orders", "header"),
    "orders-crlf.csv": ("from orders", r"new_line '\r\n'"),
    "orders-semicolon.csv": ("from orders", "delimiter ';'"),
    "orders-quoted.csv": ("from orders", "force_quote *"),
    "orders-separated.csv": ("from orders", "delimiter '|~|', quote ''"),
    "orders-fixed.txt": (f"select {FIXED_LINE} from orders", LINES),
    "orders.json": ("from orders", "format json, array"),
    "orders.jsonl": ("from orders", "format json"),
    "orders.parquet": ("from orders", "format parquet"),
    "orders.xml": (
        f"""select '<orders>' union all select concat('<order>', {XML_FIELDS}, '</order>') from orders
        union all select '</orders>'""",
        LINES,
    ),
    "orders-sparse.csv": (f"select order_id, {SPARSE_FIELDS} from orders", "header"),
    "orders-foreign.csv": (
        """select * replace (foreign_word(order_id, 20) as status, foreign_word(order_id, 21) as parcel,
            foreign_word(order_id, 22) || ' ' || foreign_word(order_id, 23) as note) from orders""",
        "header",
    ),
    "orders-commas.csv": (
        """select * replace (replace(price::varchar, '.', ',') as price,
            replace(discount::varchar, '.', ',') as discount) from orders""",
        "delimiter ';'",
    ),
    "orders-few-bad.csv": ("from spoiled(1)", "header"),
    "orders-half-bad.csv": ("from spoiled(50)", "header"),
    "orders-skewed.csv": (
        """select * replace (if(r(order_id, 20, 2) = 0, 1,
            pow(customers(), r(order_id, 21, 1000000) / 1000000))::int as customer_id) from orders""",
        "header",
    ),
    "orders-changed.csv": (CHANGED, "header"),
    "orders-shuffled.csv": (f"{CHANGED} order by r(order_id, 22, 1000000000), order_id", "header"),
    "baskets.csv": (
        """select '<order id="' || i || '">' || array_to_string(list_transform(range(1 + r(i, 1, 6)),
            lambda n: '<line quantity="' || (1 + r(i, 2 + n, 20)) || '"><item>' || word(i, 10 + n)
                || '</item><price>' || money(i, 20 + n) || '</price></line>'), '') || '</order>' as xml
            from numbers""",
        "header",
    ),
    "orders-email.csv": ("select *, email(customer_id) as email from orders", "header"),
    "surnames.csv": ("select surname(i) as name from numbers", "header"),
    # A quarter each are right, lack a letter, have two slips, and are someone else's.
    "typed.csv": (
        """select i as id, case r(i, 31, 4) when 0 then name when 1 then name[:2] || name[4:]
            when 2 then name[:3] || 'x' || name[5:] || 'e' else surname(-1 - i + (1 << 29)) end as typed
            from (select i, surname(r(i, 30, (select count(*) from numbers))) as name from numbers)
            order by i""",
        "header",
    ),
    "customers.csv": (CUSTOMERS, "header"),
    # A fifth of them have no order, and a quarter of the orders have none of them.
    "accounts.csv": (
        f"select * replace (customer_id + customers() // 4 as customer_id) from ({CUSTOMERS})",
        "header",
    ),
    "customers.parquet": (
        f"select * replace (customer_id::int as customer_id) from ({CUSTOMERS})",
        "format parquet",
    ),
    "rates.csv": (
        """select i + 1 as customer_id, country, money(i, ascii(country)) as rate
            from range(customers()) t(i), countries where hash(i, country) % 4 = 0 order by all""",
        "header",
    ),
    "contacts.csv": (
        """select 1 + r(i, 1, customers()) as customer_id, email(i) as email
            from range(3 * customers()) t(i)""",
        "header",
    ),
    "reviews.csv": (
        """select order_id, customer_id, price, note || ', ' || word(order_id, 21) as title,
            note || if(r(order_id, 22, 5) = 0, ' "' || word(order_id, 23) || '"', '')
                || if(r(order_id, 24, 10) = 0, chr(10), ', ') || parcel || ' ' || note as body
            from orders""",
        "header",
    ),
    "records.txt": (
        """select case order_id % 5
            when 1 then concat_ws(';', 'H', order_id, customer_id, placed, country)
            when 0 then concat_ws(';', 'T', order_id, note)
            else concat_ws(';', 'L', order_id, sku, quantity, price) end from orders""",
        LINES,
    ),
    "wide.csv": (f"select {WIDE_FIELDS} from numbers", "header"),
    "pairs.csv": ("select i * 2654435761 % 4294967296 as id, r(i, 1, 1000) as n from numbers", "header"),
    "articles.csv": (
        """select order_id, repeat(note || ', ' || parcel || '. ', 10 + r(order_id, 20, 120))
            || if(r(order_id, 21, 2) = 0, chr(10) || '"' || note || '"', '') as body from orders""",
        "header",
    ),
    "readings.csv": (
        """select i as id, digits(i, 1) / 7e6 as latitude, -digits(i, 2) / 9e6 as longitude,
            r(i, 3, 400000) / 100 as height, r(i, 4, 900) / 10 - 40 as temperature,
            sqrt(digits(i, 5)) as spread from numbers""",
        "header",
    ),
    "ledger.csv": (
        """select i as id, concat(digits(i, 1), digits(i, 2), '.', digits(i, 3), 0) as debit,
            concat('-', digits(i, 4), digits(i, 5), digits(i, 6), '.', digits(i, 7), 1) as credit,
            concat(r(i, 8, 1000), '.', digits(i, 9), digits(i, 10)) as rate from numbers""",
        "header",
    ),
    "events.csv": (
        """select order_id, strftime(placed, '%d/%m/%Y') as day, strftime(placed, '%d %b %Y %H:%M') as seen,
            strftime(placed, '%m/%d/%Y %I:%M:%S %p') as paid, note from orders""",
        "header",
    ),
}


def split(orders: Path, folder: Path, most: int | None = None) -> None:
    """Cut the orders into small files, each with the header."""
    header, *lines = orders.read_bytes().splitlines(keepends=True)
    folder.mkdir()
    for n, start in enumerate(range(0, len(lines), ROWS_IN_A_PART)[:most]):
        (folder / f"{n:05}.csv").write_bytes(b"".join([header, *lines[start : start + ROWS_IN_A_PART]]))


def recode(orders: Path, path: Path, encoding: str) -> None:
    """Save the orders in another encoding."""
    path.write_text(orders.read_text("utf-8"), encoding)


def compress(orders: Path, path: Path) -> None:
    """Save the orders as `gzip --fast` would."""
    with orders.open("rb") as plain, gzip.open(path, "wb", compresslevel=1) as packed:
        shutil.copyfileobj(plain, packed)


def workbook(orders: Path, path: Path) -> None:
    """Save the orders as a workbook. The import is here so that only Excel's jobs need its libraries."""
    import peer_xlsxwriter

    peer_xlsxwriter.save(orders, path)


# The inputs that are made from orders.csv.
DERIVED: dict[str, Callable[[Path, Path], None]] = {
    "parts": split,
    "some": partial(split, most=SUBJOBS),
    "orders-iso-8859-15.csv": partial(recode, encoding="iso-8859-15"),
    "orders-utf-16.csv": partial(recode, encoding="utf-16"),
    "orders.csv.gz": compress,
    "orders.xlsx": workbook,
}


def generate(folder: Path, rows: int, seed: int, names: Iterable[str] = ("orders.csv",)) -> None:
    """Write into `folder` those of the named inputs that an earlier run has not."""
    folder.mkdir(parents=True, exist_ok=True)
    for name in names:
        if (folder / name).exists():
            continue
        unfinished = folder / f"unfinished-{name}"
        if name in DERIVED:
            generate(folder, rows, seed)
            shutil.rmtree(unfinished, ignore_errors=True)
            DERIVED[name](folder / "orders.csv", unfinished)
        else:
            query, options = QUERIES[name]
            db = duckdb.connect()
            db.execute("set enable_progress_bar = false")
            db.execute(SETUP.format(rows=rows, seed=seed, words=WORDS, foreign_words=FOREIGN_WORDS))
            db.execute(f"copy ({query}) to '{unfinished}' ({options})")
        unfinished.rename(folder / name)
