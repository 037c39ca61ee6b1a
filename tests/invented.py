"""Findings with random errors, for the tests of the report and of the record."""

import itertools
import uuid

import numpy as np
import pandas as pd
import pytest

from m2pi.classifier import Classifier
from m2pi.model.calibration import Calibration
from m2pi.model.columns import Column
from m2pi.model.predictor import Model
from m2pi.preprocessing import Preprocessor
from search.cv.axes import AXES, Parameter
from search.metrics import ERROR
from search.select.figures import Figures
from search.select.findings import Difference, Estimate, Findings, ModelResult, OutOfFold

GRID = {"sigma": [0.01, 0.1], "beta": [0.25, 1.0], "gamma_units": [3.0, np.inf], "rho": [1.0]}
PAPERS = {"kernel": "rbf", "scale": "standard", "relevance": "off", "class_weight": "none"}
ROWS = 400


def parameter(column):
    name, _, task = column.partition(":")
    return Parameter(AXES[name], task or None)


def invent_result(name, grid, classes, tasks, failed):
    rng = np.random.default_rng(len(name))
    settings = pd.DataFrame(itertools.product(*grid.values()), columns=list(grid))
    if "gamma_units" in grid:
        settings.insert(2, "gamma", 70 * settings["gamma_units"])
    settings = settings.assign(**{name: word for name, word in PAPERS.items() if name not in grid})
    parameters = tuple(map(parameter, settings.columns))
    folds = rng.uniform(0.05, 0.3, (len(settings), 3))
    folds[list(failed)] = np.nan
    settings["cv_error"] = folds.mean(axis=1)
    settings["balanced_error"] = folds.max(axis=1)
    settings[["fold_1_error", "fold_2_error", "fold_3_error"]] = folds
    settings["gap"] = 1e-3
    settings["failure"] = ["stopped short" if i in failed else "" for i in settings.index]
    settings["dropped"] = ""
    settings["solver"] = "smo"

    values = rng.normal(size=(6, 2))
    model = Model(
        (Column("x"), Column("y")),
        None,
        (),
        classes,
        Preprocessor.fit(values, np.zeros(2, bool), "standard"),
        Classifier(values, rng.normal(size=(6, len(classes))), np.zeros(6, int), np.ones(1), 1.0),
        Calibration(2.0, np.zeros(len(classes)), np.ones(len(classes)) / len(classes), "likeliest"),
    )
    odds = (
        rng.random((ROWS, len(classes))) ** 4
        + 0.7 * np.eye(len(classes))[np.arange(ROWS) % len(classes)]
    )

    def figures(error, balanced, own_tasks):
        parts = [{name: rng.uniform(0.5, 1) for name in names} for names in (classes, own_tasks)]
        errors = {task: rng.uniform(0, 0.3) for task in own_tasks}
        return Figures(error, balanced, 0.875, 0.4, parts[0], errors, parts[1])

    best = int(settings["cv_error"].idxmin())
    return ModelResult(
        name=name,
        settings=settings,
        parameters=parameters,
        axes=tuple(map(parameter, grid)),
        best=best,
        expected=Estimate(0.125, 0.1, 0.15),
        out_of_fold=OutOfFold(odds.argmax(axis=1), odds / odds.sum(axis=1, keepdims=True)),
        cv=figures(*settings.loc[best, ["cv_error", "balanced_error"]], tasks),
        test=figures(0.13, 0.31, tasks[1:]),
        notes=(f"The winner never predicts {classes[0]}.",),
        solver="smo",
        relevances={},
        model=model,
    )


def invent_findings(
    models=("m2pisvm",), grid=GRID, classes=("a", "b"), tasks=("s", "t"), failed=()
):
    plain = {axis: grid[axis] for axis in ("sigma", "beta")}
    differences = tuple(
        Difference(name, base, Estimate(-0.02, -0.045, 0.005))
        for base, name in itertools.combinations(models, 2)
    )
    return Findings(
        search_id=uuid.uuid4().hex,
        data="table.csv",
        fingerprint="0123abcd",
        rows=pd.DataFrame({"row": range(ROWS), "fold": 1, "label": np.arange(ROWS) % len(classes)}),
        uneven=False,
        classes=classes,
        summary=(f"Tasks: {', '.join(tasks)}",),
        folds=3,
        split="random",
        seed=7,
        search="grid",
        metric=ERROR,
        command="python -m search.run --data table.csv",
        guess_error=0.5,
        models=tuple(
            invent_result(name, plain if name == "msvm" else grid, classes, tasks, failed)
            for name in models
        ),
        differences=differences,
        test_differences=differences,
        recommended=models[-1],
        reason="Its expected error is the best.",
        verdict=("Cross-validation cannot tell whether tasks helped.",),
    )


@pytest.fixture(scope="session")
def invent():
    """Makes the findings of a search, with random errors."""
    return invent_findings


@pytest.fixture(scope="session")
def awkward_names():
    return (
        "<script>alert(1)</script>",
        "$x^$",
        "a'b[1]=*",
        "a'b[1]=?",
        "病院 ω",
        "```&amp;",
        "../x",
    )
