"""How often the interval covers the winner's true error, in simulation through real fits."""

import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from scipy.signal import lfilter

from benchmarks.in_process import search_here
from benchmarks.measure import print_table

GRID_RUNS, ADAPTIVE_RUNS = 300, 100
NEW_ROWS = 3000  # independent ones, on which the true error is measured

Source = Callable[[np.random.Generator], tuple[pd.DataFrame, pd.DataFrame]]


def subjects(
    random: np.random.Generator,
    count: int,
    repeats: int | tuple[int, int] = 1,
    shared: float = 0.9,
    gap: float = 1.5,
    classes: int = 2,
    columns: int = 6,
    by_label: bool = False,
    relabelled: float = 0.0,
    named: bool = False,
    rare: float | None = None,
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Normal classes `gap` apart. A subject's rows are consecutive, and share some variance.

    The classes are equally common, unless the second of two has the share `rare`.
    """

    def table(sizes: np.ndarray) -> pd.DataFrame:
        labels = np.arange(len(sizes)) % classes
        if rare:
            labels = (random.random(len(sizes)) < rare).astype(int)
        who = np.repeat(np.arange(len(sizes)), sizes)
        y = (np.sort(labels) if by_label else random.permutation(labels))[who]
        y = np.where(random.random(len(y)) < relabelled, random.integers(classes, size=len(y)), y)
        x = np.sqrt(shared) * random.normal(size=(len(sizes), columns))[who]
        x += np.sqrt(1 - shared) * random.normal(size=x.shape)
        frame = _frame(x + gap / np.sqrt(2) * np.eye(classes, columns)[y], y)
        return frame.assign(who=who) if named else frame

    least, most = repeats if isinstance(repeats, tuple) else (repeats, repeats)
    return table(random.integers(least, most + 1, count)), table(np.ones(NEW_ROWS, int))


def series(
    random: np.random.Generator, rows: int, memory: float
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Five autoregressive signals. Two decide the class, and one of those is not measured."""
    noise = random.normal(size=(rows + 500, 5))
    signals = lfilter([np.sqrt(1 - memory**2)], [1, -memory], noise, axis=0)[500:]
    parts = signals, random.normal(size=(NEW_ROWS, 5))
    train, new = (_frame(z[:, :4], (z[:, 0] + 0.7 * z[:, 4] > 0).astype(int)) for z in parts)
    return train, new


def _frame(x: np.ndarray, y: np.ndarray) -> pd.DataFrame:
    return pd.DataFrame(x).add_prefix("x").assign(y=y)


SOURCES: dict[str, Source] = {
    "60 independent rows": partial(subjects, count=60, by_label=True),
    "200 independent rows": partial(subjects, count=200, by_label=True),
    "300 independent rows, 3 classes": partial(
        subjects, count=300, classes=3, gap=3, by_label=True
    ),
    "200 coin flips": partial(subjects, count=200, gap=0, by_label=True),
    "40 subjects × 8 rows": partial(subjects, count=40, repeats=8),
    "10 subjects × 20 rows": partial(subjects, count=10, repeats=20, gap=3),
    "The same, with `--group`": partial(subjects, count=10, repeats=20, gap=3, named=True),
    "150 subjects × 2 rows": partial(subjects, count=150, repeats=2),
    "24 subjects × 5 to 15 rows, 4 classes, sorted by label": partial(
        subjects, count=24, repeats=(5, 15), classes=4, gap=3, by_label=True
    ),
    "40 subjects × 8 rows, whose labels vary": partial(
        subjects, count=40, repeats=8, relabelled=0.5
    ),
    "30 subjects × 10 rows that share half their variance": partial(
        subjects, count=30, repeats=10, shared=0.5
    ),
    "The same, sharing 30%": partial(subjects, count=30, repeats=10, shared=0.3),
    "A time series of 500 rows, autocorrelation 0.95": partial(series, rows=500, memory=0.95),
}


ADAPTIVE_SOURCES: dict[str, Source] = {
    "100 coin flips": partial(subjects, count=100, gap=0, by_label=True),
    "1,000 coin flips": partial(subjects, count=1000, gap=0, by_label=True),
    "300 independent rows, 3 classes": SOURCES["300 independent rows, 3 classes"],
    "40 subjects × 8 rows": SOURCES["40 subjects × 8 rows"],
}
METRIC_SOURCES: dict[str, Source] = {
    "400 rows, a tenth of one class": partial(subjects, count=400, rare=0.1),
    "The same, and labels are coin flips": partial(subjects, count=400, rare=0.1, gap=0),
    "300 independent rows, 3 classes": SOURCES["300 independent rows, 3 classes"],
    "40 subjects × 8 rows": SOURCES["40 subjects × 8 rows"],
}


def _covered(source: Source, run: int, flags: dict[str, object]) -> list[float]:
    train, new = source(np.random.default_rng([1, run]))
    with warnings.catch_warnings(action="ignore"):
        findings = search_here(train, new, group="who" if "who" in train else None, **flags)
    (result,), metric = findings.models, findings.metric
    expected, truth = result.expected, metric.flip(result.test_figure(metric))
    covered, width = expected.low <= truth <= expected.high, expected.high - expected.low
    return [findings.split == "runs", *map(metric.flip, (expected.value, truth)), width, covered]


def simulate(source: Source, runs: int, jobs: int = 1, **flags: object) -> pd.DataFrame:
    """A row for each search of a fresh table."""
    rows = Parallel(jobs)(delayed(_covered)(source, run, flags) for run in range(runs))
    return pd.DataFrame(rows, columns=["runs", "expected", "true", "width", "covered"])


def _print_coverage(sources: dict[str, Source], runs: int, search: str) -> None:
    print_table(
        ["Table", "Taken for runs", "Expected error", "True error", "Width", "Covered"],
        [
            [name, *(f"{share:.1%}" for share in simulate(source, runs, -1, search=search).mean())]
            for name, source in sources.items()
        ],
    )


def of_the_grid(_: Path) -> None:
    _print_coverage(SOURCES, GRID_RUNS, "grid")


def of_the_adaptive_search(_: Path) -> None:
    """And how often the verdict finds an effect of tasks or privileged features that are random."""
    _print_coverage(ADAPTIVE_SOURCES, ADAPTIVE_RUNS, "adaptive")
    source = SOURCES["200 independent rows"]
    calls = Parallel(-1)(delayed(_called_different)(source, run) for run in range(ADAPTIVE_RUNS))
    print_table(["Tasks", "Privileged features"], [[f"{s:.1%}" for s in np.mean(calls, axis=0)]])


def of_each_metric(_: Path) -> None:
    rows = []
    for name, source in METRIC_SOURCES.items():
        for metric in ("balanced", "auc", "log_loss"):
            means = simulate(source, ADAPTIVE_RUNS, -1, metric=metric).mean()
            figures = means[["expected", "true", "width"]].map("{:.3f}".format)
            rows.append([name, f"`{metric}`", *figures, f"{means['covered']:.0%}"])
    print_table(["Table", "Metric", "Expected", "True", "Width", "Covered"], rows)


def _called_different(source: Source, run: int) -> list[bool]:
    random = np.random.default_rng([2, run])
    train = source(random)[0]
    useless = {"site": random.integers(3, size=len(train)), "lab": random.normal(size=len(train))}
    found = search_here(train.assign(**useless), model="all", task="site", privileged="lab")
    claims = [sentence for sentence in found.verdict if "cannot tell" not in sentence]
    return [any(claim.startswith(subject) for claim in claims) for subject in ("Tasks", "Priv")]
