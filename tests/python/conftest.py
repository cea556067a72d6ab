"""Tests of the Python package, through the real binary. CONTRIBUTING.md says how to run them."""

import os
import textwrap
from pathlib import Path

import pytest
from support import engines


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    """Each test has a folder and a home of its own, and must leave no process behind."""
    for name in {"PYTHONPATH", "ROWMILL_BINARY"} & os.environ.keys():
        monkeypatch.setenv(name, str(Path(os.environ[name]).absolute()))
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("ROWMILL_HOME", str(tmp_path / "home"))
    yield
    assert not engines()


@pytest.fixture
def job():
    """Writes job.toml from some pieces."""

    def write(*pieces):
        Path("job.toml").write_text("\n".join(map(textwrap.dedent, pieces)), encoding="utf-8")
        return "job.toml"

    return write
