"""The paper's experiments as we found them: Markdown tables, Figure 1, and the run with both."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from search.metrics import ERROR
from search.models import TITLES, pairs
from search.report import charts, wording
from search.report.charts import Axis, Dot
from search.report.wording import percent
from search.select.findings import ModelResult
from tracking.entries import KIND_TAG, Entry
from tracking.runs import record_run
from tracking.store import Store

FIGURE = "figure-1.svg"
PAIRS = (pairs("tasks")[0], *pairs("privileged"))


@dataclass(frozen=True)
class Cell:
    """One entry of the paper's table: a model's search on some rows, and the paper's error."""

    rows: str
    result: ModelResult
    paper: float


@dataclass(frozen=True)
class Reproduction:
    """All the experiments on one data set."""

    data: str
    table: str  # its name in the paper
    cells: tuple[Cell, ...]
    verdict: tuple[str, ...]  # of the search on all rows
    split: tuple[ModelResult, ...]  # tuned on the training file, and scored on the test file
    sizes: tuple[int, ...]
    curve: np.ndarray  # test errors, (sizes, repeats, models in the order of TITLES)


def markdown(found: Reproduction) -> str:
    """Every figure, with the paper's beside ours."""
    return "\n\n".join([*_paper_table(found), *_split_table(found), *_curve_table(found)])


def figure(data: str, sizes: Sequence[int], means: np.ndarray, spreads: np.ndarray) -> str:
    """Figure 1, as SVG. The errors and their standard errors are (sizes, models)."""
    series = {
        title: [Dot(m, max(m - s, 0.0), m + s) for m, s in zip(mean, spread, strict=True)]
        for title, mean, spread in zip(TITLES.values(), means.T, spreads.T, strict=True)
    }
    axis = Axis("Training rows", [f"{size:,}" for size in sizes])
    return charts.curves(f"Test error on {data}, ± one standard error", axis, series)


def record_reproduction(store: Store, found: Reproduction) -> str:
    """Add a run that holds the tables and the figure, and return where the figure is."""
    text, picture = markdown(found), figure(found.data, found.sizes, *_over_repeats(found.curve))
    name = f"{found.table} and Figure 1 on {found.data}"
    tags = {KIND_TAG: "reproduction", "mlflow.note.content": text, "mlflow.runName": name}
    curves = {
        f"{model}_test_error": dict(zip(found.sizes, errors, strict=True))
        for model, errors in zip(TITLES, found.curve.mean(axis=1).T, strict=True)
    }
    files = {"tables.md": text, FIGURE: picture}
    return f"{record_run(store, Entry(tags, {}, {}), files, curves)}/{FIGURE}"


def _paper_table(found: Reproduction) -> list[str]:
    rows = [
        [cell.rows, TITLES[cell.result.name], percent(cell.paper), *_errors(cell.result)]
        for cell in found.cells
    ]
    above = [
        f"{TITLES[cell.result.name]} on {cell.rows}"
        for cell in found.cells
        if max(_best_error(cell.result), cell.result.expected.value) > cell.paper
    ]
    return [
        f"### {found.table}: {found.data}, cross-validated",
        _table(["Rows", "Model", "Paper", "Best CV", "Expected", "95% interval", "Winner"], rows),
        f"Above the paper's error: {'; '.join(above) or 'none'}.",
        *found.verdict,
    ]


def _split_table(found: Reproduction) -> list[str]:
    rows = [[TITLES[one.name], percent(one.test_error), *_errors(one)] for one in found.split]
    return [
        f"### The usual split: {found.data}, tuned on the training file",
        _table(["Model", "Test error", "Best CV", "Expected", "95% interval", "Winner"], rows),
    ]


def _curve_table(found: Reproduction) -> list[str]:
    errors = dict(zip(TITLES, np.moveaxis(100 * found.curve, 2, 0), strict=True))
    columns = {TITLES[name]: values for name, values in errors.items()}
    columns |= {f"{TITLES[a]} − {TITLES[b]}": errors[a] - errors[b] for a, b in PAIRS}
    texts = [
        [f"{mean:z.2f} ± {spread:.2f}" for mean, spread in zip(*_over_repeats(values), strict=True)]
        for values in columns.values()
    ]
    rows = list(zip([f"{size:,}" for size in found.sizes], *texts, strict=True))
    return [
        f"### Figure 1: {found.data}, by training size",
        f"Test error in per cent: the mean of {found.curve.shape[1]} repeats ± its standard error.",
        _table(["Training rows", *columns], rows),
    ]


def _best_error(result: ModelResult) -> float:
    return float(result.settings["cv_error"].iloc[result.best])


def _errors(result: ModelResult) -> list[str]:
    return [
        percent(_best_error(result)),
        percent(result.expected.value),
        wording.interval(ERROR, result.expected, 0.0),
        wording.winner(result),
    ]


def _over_repeats(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The mean along the second axis, and its standard error."""
    return values.mean(axis=1), values.std(axis=1, ddof=1) / np.sqrt(values.shape[1])


def _table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in [header, ["---"] * len(header), *rows])
