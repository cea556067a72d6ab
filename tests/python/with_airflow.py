"""The operator under the real Airflow. Pytest takes this file only by name, as `.ci/wheel` gives it."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from support import SLOW, engines, has_begun, outputs, wait_until

AIRFLOW = [sys.executable, "-m", "airflow"]
SLOW_DAG = """
from datetime import timedelta
from airflow.sdk import DAG
from rowmill.airflow import RowmillOperator

with DAG("slow"):
    RowmillOperator(task_id="slow", job="job.toml", execution_timeout=timedelta(seconds={seconds}))
"""


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    folder = tmp_path_factory.mktemp("airflow")
    environment = os.environ | {"AIRFLOW_HOME": str(folder), "AIRFLOW__CORE__LOAD_EXAMPLES": "false"}
    subprocess.run([*AIRFLOW, "db", "migrate"], env=environment, check=True, capture_output=True)
    (folder / "dags").mkdir()
    return folder


@pytest.fixture
def start(home, monkeypatch):
    """Starts `dags test`, which logs to the file `log`."""
    monkeypatch.setenv("AIRFLOW_HOME", str(home))

    def dags_test(dag):
        with Path("log").open("w") as log:
            return subprocess.Popen([*AIRFLOW, "dags", "test", dag, "2024-01-31"], stdout=log, stderr=log)

    return dags_test


def test_the_context_is_templated_and_the_counts_are_in_xcom(home, start):
    shutil.copy(Path(__file__).parent / "examples/orders_dag.py", home / "dags")
    (home / "dags/load.toml").write_text("""
        context.day = { type = "date" }
        components.days.type = "tFixedFlowInput"
        components.days.schema = { day = "date" }
        components.days.rows = [["{{ context.day }}"]]
        components.out = { type = "tFileOutputDelimited", input = "days", file = "days.csv" }
        components.warn = { type = "tWarn", message = "from the job", on_subjob_ok = "days" }
    """)
    assert start("orders").wait() == 0, Path("log").read_text()
    assert (home / "dags/days.csv").read_text() == "day\n2024-01-31\n"
    log = Path("log").read_text()
    assert "1 rows were loaded" in log
    assert "from the job" in log


@pytest.mark.parametrize("how", ["SIGTERM", "SIGKILL", "timeout"])
def test_a_task_that_is_killed_stops_its_job_cleanly(home, start, job, how):
    job(SLOW)
    (home / "dags/slow.py").write_text(SLOW_DAG.format(seconds=3 if how == "timeout" else 600))
    with start("slow") as airflow:
        wait_until(has_begun, 180)
        # `dags test` runs the task in its own process, which gets the signals that a worker's task would.
        if how == "SIGTERM":
            airflow.terminate()
        elif how == "SIGKILL":
            airflow.kill()
        assert airflow.wait(timeout=45) != 0
    if how == "SIGKILL":
        wait_until(lambda: not engines())
    else:
        assert "stopped by SIGTERM" in Path("log").read_text()
    assert Path("cleaned").exists()
    assert outputs() == []
