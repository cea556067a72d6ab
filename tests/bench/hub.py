#!/usr/bin/env python3
"""Time the embedded MDM hub: a load, view searches, and paging through every record over SOAP.

Needs GNU time. Each figure is for a whole `rowmill run`, and the number of rows that it gave is
checked. A record has five fields, all searchable. The result is a Markdown table.
"""

import argparse
import json
import os
import random
import subprocess
import sys
import tempfile
from pathlib import Path

from compare import Cost, measure

FIELDS = {"Id": "int", "Name": "string", "Code": "string", "Price": "decimal", "Colour": "string"}
COLOURS = ["red", "green", "blue", "black", "white", "yellow", "grey", "pink"]
SEARCH_RUNS = 7
PASSWORD = "benchmark"


def prepare(folder: Path, rowmill: str, records: int) -> None:
    """Write the records, an empty hub, and each search's title, settings and number of rows."""
    chance = random.Random(4)
    words = ["".join(chance.choices("abcdefghijklmnopqrstuvwxyz", k=7)) for _ in range(20_000)]
    codes = chance.sample(range(10**9), records)
    with_word = 0
    with (folder / "records.csv").open("w") as file:
        file.write(",".join(FIELDS) + "\n")
        for number, code in enumerate(codes):
            name = chance.choices(words, k=3)
            with_word += words[0] in name
            price = chance.randrange(100_000) / 100
            file.write(f"{number},{' '.join(name)},C{code},{price:.2f},{chance.choice(COLOURS)}\n")
    elements = "".join(f'<element name="{name}" type="{kind}"/>' for name, kind in FIELDS.items())
    (folder / "model.xsd").write_text(
        f'<schema xmlns="http://www.w3.org/2001/XMLSchema"><element name="Item"><complexType><all>{elements}'
        '</all></complexType><unique name="Item"><selector xpath="."/><field xpath="Id"/></unique>'
        "</element></schema>"
    )
    (folder / "views.toml").write_text(f"Items.viewable = {[f'Item/{name}' for name in FIELDS]}")
    init = [
        "hub",
        "init",
        "bench.hub",
        "--container",
        "Bench",
        "--model",
        "model.xsd",
        "--views",
        "views.toml",
    ]
    subprocess.run([rowmill, *init], cwd=folder, check=True, capture_output=True)

    def where(field: str, function: str, value: str) -> str:
        return f'operations = [{{ xpath = "Item/{field}", function = "{function}", value = "{value}" }}]\n'

    first = "max_rows = 50"
    searches = [
        ("`equal`, one match", where("Code", "equal", f"C{codes[records // 2]}"), 1),
        (f"`contains`, {with_word} matches", where("Name", "contains", words[0]), with_word),
        ("`equal`, first 50 of an eighth of the records", where("Colour", "equal", "red") + first, 50),
        ("`contains`, first 50 of an eighth of the records", where("Colour", "contains", "red") + first, 50),
    ]
    (folder / "searches.json").write_text(json.dumps(searches))


def run(folder: Path, rowmill: str, job: str) -> Cost:
    """One run of a job."""
    (folder / "job.toml").write_text(job)
    return measure([rowmill, "run", str(folder / "job.toml"), "--quiet"], times_itself=False)


def search(folder: Path, rowmill: str, url: str, settings: str, rows: int) -> Cost:
    """One view search, which writes its rows to a file. Exits unless there are `rows` of them."""
    cost = run(
        folder,
        rowmill,
        f'[components.find]\ntype = "tMDMViewSearch"\nurl = "{url}"\nusername = "admin"\n'
        f'password = "{PASSWORD}"\ncontainer = "Bench"\nview = "Items"\n{settings}\n'
        '[components.keep]\ntype = "tFileOutputDelimited"\ninput = "find"\nfile = "found.csv"\n',
    )
    with (folder / "found.csv").open("rb") as file:
        found = sum(line.startswith(b"</result>") for line in file)
    (folder / "found.csv").unlink()
    if found != rows:
        sys.exit(f"{settings}\nfound {found} rows, not {rows}")
    return cost


def report(title: str, cost: Cost) -> None:
    """Print one row of the table."""
    print(f"| {title} | {cost.seconds:.3f} | {cost.mebibytes:.0f} |", flush=True)


def page(folder: Path, rowmill: str, records: int) -> None:
    """Page through a quarter of the records and then all, which shows how time and memory grow."""
    serve = [rowmill, "hub", "serve", "bench.hub", "--port", "0", "--user", "admin", "--password-env", "KEY"]
    environment = os.environ | {"KEY": PASSWORD}
    with subprocess.Popen(serve, cwd=folder, env=environment, stdout=subprocess.PIPE, text=True) as server:
        try:
            url = server.stdout.readline().strip() if server.stdout else ""
            for rows in [records // 4, records]:
                cost = search(folder, rowmill, url, f"max_rows = {rows}", rows)
                report(f"Page through {rows:,} over SOAP", cost)
                status = Path(f"/proc/{server.pid}/status").read_text()
                print(
                    f"| The server's peak by then | | {int(status.split('VmHWM:')[1].split()[0]) // 1024} |"
                )
        finally:
            server.terminate()


def load(folder: Path, rowmill: str, records: int) -> None:
    """Load the records into the empty hub."""
    job = (
        '[components.rows]\ntype = "tFileInputDelimited"\nfile = "records.csv"\n'
        '[components.load]\ntype = "tMDMBulkLoad"\ninput = "rows"\n'
        'url = "hub:bench.hub"\ncontainer = "Bench"\nentity = "Item"\n'
    )
    cost = run(folder, rowmill, job)
    report(f"Load {records:,} records, at {records / cost.seconds:,.0f} a second", cost)


def find(folder: Path, rowmill: str, records: int) -> None:
    """Give the median time of each search, and then read every record."""
    for title, settings, rows in json.loads((folder / "searches.json").read_text()):
        costs = [search(folder, rowmill, "hub:bench.hub", settings, rows) for _ in range(SEARCH_RUNS)]
        report(title, sorted(costs)[SEARCH_RUNS // 2])
    report("Read all from the file", search(folder, rowmill, "hub:bench.hub", "", records))


STEPS = {"prepare": prepare, "load": load, "find": find, "page": page}


def main() -> None:
    """Print the table."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rowmill", default="target/release/rowmill")
    parser.add_argument("--records", type=int, default=1_000_000)
    parser.add_argument("--dir", type=Path, help="a folder that is kept, so that the steps can run apart")
    parser.add_argument("--steps", nargs="+", choices=STEPS, default=list(STEPS))
    args = parser.parse_args()
    print("| Hub | Seconds | MiB |\n|---|--:|--:|")
    with tempfile.TemporaryDirectory() as scratch:
        for step in args.steps:
            STEPS[step](args.dir or Path(scratch), str(Path(args.rowmill).resolve()), args.records)


if __name__ == "__main__":
    main()
