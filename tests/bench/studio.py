#!/usr/bin/env python3
"""Time Studio in Chromium: its start, a mistake after a key, a preview of a 1 GB file, and dragging.

Needs `chromium`, and `npm ci` in plugins/studio/page. The browser is running already when Studio starts,
and draws without a GPU. The result is a Markdown table.
The exit status is 1 if a median misses its target.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
from pathlib import Path

PAGE = Path(__file__).resolve().parents[2] / "plugins/studio/page"
# A drag is smooth at 50 frames a second.
FRAME = 20
MEASURES = {
    "start": ("From the command to a drawn job", 1000),
    "mistake": ("From a key to its mistake, in a job of 3 components", 100),
    "mistake_in_many": ("From a key to its mistake, in a job of 300 components", 100),
    "preview": ("From a click to the rows of a 1 GB file", 200),
    "drag_box": ("A frame of dragging a box, with 300 in sight", FRAME),
    "drag_column": ("A frame of dragging a column, in a tMap of 500", FRAME),
}
SCHEMA = '{ id = "long", name = "string", placed = "date", price = "decimal(8,2)" }'
COLUMNS = 500


def subjob(first: int, filters: int) -> str:
    """A reader, a chain of filters that are numbered from `first`, and a tLogRow."""
    source = f"read_{first}"
    text = f'[components.{source}]\ntype = "tFileInputDelimited"\nfile = "rows.csv"\nschema = {SCHEMA}\n\n'
    for number in range(first, first + filters):
        text += f'[components.filter_{number}]\ntype = "tFilterRow"\ninput = "{source}"\n'
        text += f'condition = "price > {number}"\n\n'
        source = f"filter_{number}"
    return text + f'[components.show_{first}]\ntype = "tLogRow"\ninput = "{source}"\n\n'


def write(folder: Path, job: str, header: str, rows: str, size: int = 0) -> None:
    """Write a project whose file has `rows` again and again, until it has `size` bytes."""
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "job.toml").write_text(job)
    (folder / "job.layout.json").unlink(missing_ok=True)
    data = folder / "rows.csv"
    if not data.exists() or data.stat().st_size < size:
        with data.open("w") as file:
            file.write(header)
            file.writelines(rows for _ in range(size // len(rows) + 1))


def prepare(folder: Path, measures: list[str]) -> None:
    header = "id,name,placed,price\n"
    rows = "".join(f"{n},Customer {n},2024-01-{n % 28 + 1:02},{n % 997}.50\n" for n in range(1000))
    write(folder / "small", subjob(0, 1), header, rows)
    write(folder / "many", "".join(subjob(first, 8) for first in range(0, 240, 8)), header, rows)
    if "preview" in measures:
        write(folder / "large", subjob(0, 1), header, rows, 10**9)
    names = [f"column_{number}" for number in range(COLUMNS)]
    job = "[schemas.wide]\n" + "".join(f'{name} = "int"\n' for name in names)
    job += '\n[components.read]\ntype = "tFileInputDelimited"\nfile = "rows.csv"\nschema = "wide"\n'
    job += '\n[components.map]\ntype = "tMap"\ninput = "read"\n\n[components.map.outputs.main]\n'
    job += "".join(f'columns.{name} = "{name} + 1"\n' for name in names)
    write(folder / "wide", job, ",".join(names) + "\n", (",".join(map(str, range(COLUMNS))) + "\n") * 100)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rowmill", default="target/release/rowmill", type=Path)
    parser.add_argument("--data", default="target/bench/studio", type=Path, help="where the inputs are kept")
    parser.add_argument("--only", nargs="+", choices=MEASURES, default=list(MEASURES))
    arguments = parser.parse_args()
    folder = arguments.data.resolve()
    prepare(folder, arguments.only)

    environment = {**os.environ, "ROWMILL_BINARY": str(arguments.rowmill.resolve())}
    command = ["npm", "run", "--silent", "bench", "--", str(folder), *arguments.only]
    printed = subprocess.run(command, cwd=PAGE, env=environment, check=True, stdout=subprocess.PIPE).stdout
    print("| Measure | Median, ms | Slowest, ms | Target, ms |\n|---|--:|--:|--:|")
    has_missed = False
    for name, times in json.loads(printed).items():
        title, target = MEASURES[name]
        print(f"| {title} | {statistics.median(times):.0f} | {max(times):.0f} | {target} |")
        has_missed |= statistics.median(times) > target
    return int(has_missed)


if __name__ == "__main__":
    sys.exit(main())
