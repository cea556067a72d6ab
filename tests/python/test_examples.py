"""The examples in the manual."""

import runpy
import shutil
from decimal import Decimal
from pathlib import Path

HERE = Path(__file__).resolve().parent


def test_the_examples_with_frames(capsys):
    shutil.copytree(HERE.parents[1] / "jobs/orders", "jobs/orders")
    names = runpy.run_path(str(HERE / "examples/frames.py"))
    assert names["frame"]["total"].to_list() == names["table"]["total"].tolist()
    assert ("Harbour Books", Decimal("47.70")) in names["totals"]
    before, after = capsys.readouterr().out.split("\n5\n")
    assert "Harbour Books" in before and "Quay Books" in after
