"""The job that writes a workbook, in XlsxWriter, with Polars to read its rows."""

from pathlib import Path

import xlsxwriter
from peer_polars import csv

JOBS = {"write-excel"}


def save(orders: Path, path: Path) -> None:
    """Write a file of orders as a workbook."""
    rows = csv(str(orders)).collect()
    options = {"strings_to_urls": False, "strings_to_formulas": False}
    with xlsxwriter.Workbook(path, options | {"default_date_format": "yyyy-mm-dd hh:mm:ss"}) as workbook:
        sheet = workbook.add_worksheet()
        sheet.write_row(0, 0, rows.columns)
        for n, row in enumerate(rows.iter_rows(), 1):
            sheet.write_row(n, 0, row)


def run(job: str, out: Path) -> None:
    """Run the job."""
    save(Path("orders.csv"), out / "out.xlsx")
