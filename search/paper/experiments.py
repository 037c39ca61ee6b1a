"""The paper's experiments, each as an ordinary search on some of a data set's rows."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from tqdm import tqdm

from search.api import search
from search.data.dataset import Dataset, Rows
from search.engine.connection import connect
from search.models import MODELS, lacking
from search.paper.protocol import Protocol
from search.paper.tables import Cell, Reproduction
from search.select.findings import Findings
from tracking.store import Store

# γ is finite, so that the privileged models are the paper's and cannot decline their features.
AXES = {"gamma_units": (100.0, 10.0, 3.0), "rho": (10.0, 1.0)}
CURVE_SIGMA_UNITS = (0.25, 0.7, 2.0)  # times 1 / the mean squared distance
CURVE_BETAS = (0.25, 0.06)

Search = Callable[..., Findings]


def reproduce(dataset: Dataset, protocol: Protocol, store: Store) -> Reproduction:
    """The error table, the usual train/test split and the learning curve, on one Ray."""
    total = len(dataset.tasks) + 2 + len(protocol.sizes) * protocol.repeats
    with connect(address=None, cpus=None), tqdm(total=total, unit="search") as bar:

        def run(data: Dataset, models: Sequence[str] = tuple(MODELS), **axes: Any) -> Findings:
            bar.set_description(data.name)
            result = search(
                data,
                model=models,
                search="grid",
                solver="smo",
                tracking_uri=store.uri,
                experiment=store.experiment,
                quiet=True,
                **(AXES | axes),
            )
            bar.update()
            return result.findings

        cells = _each_task(dataset, protocol, run)
        whole = run(dataset)
        training, test = np.split(np.arange(len(whole.rows)), [protocol.training_file_rows])
        split = run(subset(dataset, "usual split", training, test))
        curve = _curve(dataset, protocol, run)

    published = protocol.pooled_errors + protocol.multitask_errors
    for rows, result, paper in zip(
        ("ALL", "ALL", "MTL", "MTL"), whole.models, published, strict=True
    ):
        cells.append(Cell(rows, result, paper / 100))
    return Reproduction(
        dataset.name,
        protocol.table,
        tuple(cells),
        whole.verdict,
        split.models,
        protocol.sizes,
        curve,
    )


def _each_task(dataset: Dataset, protocol: Protocol, run: Search) -> list[Cell]:
    cells = []
    for task, published in enumerate(protocol.task_errors):
        alone = subset(dataset, f"task {task + 1}", np.flatnonzero(dataset.train.tasks == task))
        for result, paper in zip(run(alone, lacking("tasks")).models, published, strict=True):
            cells.append(Cell(f"Task {task + 1}", result, paper / 100))
    return cells


def _curve(dataset: Dataset, protocol: Protocol, run: Search) -> np.ndarray:
    """Test errors, (sizes, repeats, models). Each repeat is tuned on its own training rows."""
    spread = 2.0 * len(dataset.columns)  # the mean squared distance of standardised features
    sigma = [float(f"{unit / spread:.3g}") for unit in CURVE_SIGMA_UNITS]
    errors = np.empty((len(protocol.sizes), protocol.repeats, len(MODELS)))
    for step, repeat in np.ndindex(errors.shape[:2]):
        size = protocol.sizes[step]
        rows = draw(dataset.train.tasks, size, protocol.test_rows, repeat)
        drawn = subset(dataset, f"{size} rows, repeat {repeat + 1}", *rows)
        findings = run(drawn, sigma=sigma, beta=CURVE_BETAS)
        errors[step, repeat] = [result.test_error for result in findings.models]
    return errors


def draw(
    tasks: np.ndarray, size: int, test_size: int, repeat: int
) -> tuple[np.ndarray, np.ndarray]:
    """Training rows and other rows to test on, at random, equally many from each task."""
    random, count = np.random.default_rng([size, repeat]), tasks.max() + 1
    shuffled = [random.permutation(np.flatnonzero(tasks == task)) for task in range(count)]
    drawn = np.array([rows[: size // count + test_size // count] for rows in shuffled])
    return drawn[:, : size // count].ravel(), drawn[:, size // count :].ravel()


def subset(
    dataset: Dataset, name: str, training: np.ndarray, test: np.ndarray | None = None
) -> Dataset:
    """Some rows to train on and some to hold out. A task with no training rows becomes unseen."""
    rows = dataset.train
    present = np.unique(rows.tasks[training])
    codes = np.full(len(dataset.tasks), -1)
    codes[present] = np.arange(len(present))

    def take(chosen: np.ndarray) -> Rows:
        return Rows(rows.features[chosen], rows.labels[chosen], codes[rows.tasks[chosen]])

    held_out = "" if test is None else f", and {len(test):,} are held out"
    return replace(
        dataset,
        name=f"{dataset.name}, {name}",
        train=take(training),
        test=None if test is None else take(test),
        tasks=tuple(dataset.tasks[task] for task in present),
        summary=(*dataset.summary, f"This search trains on {len(training):,} rows{held_out}."),
    )
