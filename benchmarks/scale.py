"""Time and memory by the size of the table and of the grid, and the cost of files."""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.fits import timed
from benchmarks.measure import measure, print_table
from benchmarks.searches import WARM_UP, run
from benchmarks.shapes import synthetic
from search.data.tables.roles import Roles
from search.data.tables.table import load_table
from tracking.saved import load_model

PLAIN = ["--model", "msvm", "--data", "table.csv", "--label", "y"]


def write_table(folder: str, rows: int) -> pd.DataFrame:
    """Ten classes in 50 columns, with 2% of the labels drawn at random."""
    x, y = synthetic(rows, 50, 10, 0.02, 2.0)
    frame = pd.DataFrame(x.round(4)).add_prefix("x").assign(y=y)
    frame.to_csv(Path(folder, "table.csv"), index=False)
    return frame


def sizes(data_dir: Path) -> None:
    run(*WARM_UP)
    small = ["--sigma", 0.005, 0.01, "--beta", 4, 1, 0.25]
    large = ["--sigma", *np.geomspace(0.001, 0.04, 100), "--beta", *np.geomspace(4, 0.01, 100)]
    table = []
    for rows, grid in [(700, small), (7000, small), (70_000, small), (200, large)]:
        with tempfile.TemporaryDirectory() as folder:
            write_table(folder, rows)
            one, found = run(*PLAIN, *grid, folder=folder)
        counts = [f"{count:,}" for count in (rows, found["settings"], found["failed_settings"])]
        table.append([*counts, one.time, one.memory, f"{found['expected_error']:.1%}"])
    print_table(["Rows", "Settings", "Failed", "Time", "Peak memory", "Expected error"], table)


def files(data_dir: Path) -> None:
    with tempfile.TemporaryDirectory() as folder:
        frame, table = write_table(folder, 70_000), []
        frame.to_parquet(Path(folder, "table.parquet"))
        for name in ("table.csv", "table.parquet"):
            seconds, _ = timed(lambda n=name: load_table(Path(folder, n), None, Roles(label="y")))
            table.append([f"Read and check {name}, 70,000 × 51", f"{seconds:.2f} s", ""])

        frame[:7000].to_csv(Path(folder, "table.csv"), index=False)
        uri = run(*PLAIN, folder=folder)[1]["model_uri"]
        seconds, model = timed(lambda: load_model(uri, f"sqlite:///{folder}/mlflow.db"))
        support = len(model.classifier.support)
        table.append([f"Load a model of {support:,} support vectors", f"{seconds:.2f} s", ""])
        load = f"import mlflow; mlflow.pyfunc.load_model({uri!r})"
        quiet = "import tracking; " + load  # which turns MLflow's telemetry off
        one = measure("-c", quiet, folder=folder)
        table.append(["The same by `mlflow.pyfunc`, in a new process", one.time, one.memory])
        for rows in (100, 1_000_000):
            frame.sample(rows, replace=True, random_state=0).to_csv(
                Path(folder, "new.csv"), index=False
            )
            one = measure("-m", "search.predict", uri, "new.csv", folder=folder)
            table.append([f"`search.predict`, {rows:,} rows", one.time, one.memory])
    print_table(["Work", "Time", "Peak memory"], table)
