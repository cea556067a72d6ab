"""The example of docs/python.md for Airflow. Its job is in the folder of DAGs."""

from pathlib import Path

from airflow.sdk import DAG, task
from rowmill.airflow import RowmillOperator

with DAG("orders"):
    load = RowmillOperator(
        task_id="load",
        job=Path(__file__).parent / "load.toml",
        context={"day": "{{ ds }}"},
    )

    @task
    def report(outcome):
        print(f"{outcome['counts']['out']['rows_out']} rows were loaded")

    report(load.output)
