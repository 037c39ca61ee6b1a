"""Default searches of large tables: Fashion-MNIST, and synthetic tasks with privileged columns."""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.datasets import make_classification

from benchmarks.measure import print_table
from benchmarks.searches import WARM_UP, forecast, run
from benchmarks.shapes import fashion

HEADER = ["Table", "Forecast", "Time", "Peak memory", "Settings", "Expected error", "Test error"]


def with_tasks(rows: int) -> pd.DataFrame:
    """Five classes in 50 columns, 5% wrong labels, five shifted tasks, ten noiseless columns."""
    clean, y = make_classification(
        rows, 50, n_informative=38, n_classes=5, class_sep=1.5, flip_y=0, random_state=0
    )
    random = np.random.default_rng(0)
    task = random.integers(5, size=rows)
    x = clean + random.normal(size=(5, 50))[task] + random.normal(0, 0.5, clean.shape)
    y = (y + random.integers(1, 5, rows) * (random.random(rows) < 0.05)) % 5
    parts = [pd.DataFrame(x).add_prefix("x"), pd.DataFrame(clean[:, :10]).add_prefix("p")]
    return pd.concat(parts, axis=1).round(4).assign(task=task, y=y)


def searched(name: str, train: pd.DataFrame, test: pd.DataFrame, *flags: str) -> list[str]:
    """A row of the table, for the whole command on CSV files."""
    flags = ("--data", "train.csv", "--test", "test.csv", "--label", "y", *flags)
    with tempfile.TemporaryDirectory() as folder:
        train.to_csv(Path(folder, "train.csv"), index=False)
        test.to_csv(Path(folder, "test.csv"), index=False)
        expected = forecast(*flags, folder=folder)
        one, found = run(*flags, folder=folder)
    errors = (f"{found[key]:.2%}" for key in ("expected_error", "test_error"))
    return [
        f"{name}, {len(train):,}",
        expected,
        one.time,
        one.memory,
        str(found["settings"]),
        *errors,
    ]


def fashion_searches(data_dir: Path) -> None:
    train, test = (
        pd.DataFrame(x).add_prefix("x").assign(y=y) for x, y in map(fashion, ("train", "t10k"))
    )
    run(*WARM_UP)
    sizes = 6000, 20_000, 60_000
    print_table(HEADER, [searched("Fashion-MNIST", train[:rows], test) for rows in sizes])


def task_search(data_dir: Path) -> None:
    table, roles = with_tasks(210_000), ["--task", "task", "--privileged"]
    run(*WARM_UP)
    roles += table.filter(regex="^p").columns.tolist()
    print_table(HEADER, [searched("Tasks", table[:200_000], table[200_000:], *roles)])
