from html import unescape

import numpy as np
import pandas as pd
import pytest
from scipy.stats import ttest_rel
from sklearn.metrics import balanced_accuracy_score

from benchmarks.coverage import subjects
from benchmarks.in_process import search_here
from search.report import html as report
from search.result import Result
from tracking.store import Store

GRID = {"sigma": 0.1, "beta": 1}


def tables(**options):
    return subjects(np.random.default_rng(0), 400, **options)


def result(findings):
    store = Store("sqlite:///mlflow.db", "m2pi", "1", ())
    return Result(findings, {"msvm": ""}, {"msvm": ""}, "", 0, store)


def test_a_test_error_within_the_interval_is_not_remarked_on():
    assert search_here(*tables(), **GRID).verdict == ()


@pytest.mark.parametrize(
    ("change", "side", "cause"),
    [
        (lambda new: new.assign(x0=new["x0"] + 3), "above", "differ from the training rows"),
        (lambda new: new[(new["x1"] - new["x0"]).abs() > 3], "below", "easier"),
    ],
)
def test_a_test_error_outside_the_interval_is_said_in_the_result_and_the_report(
    change, side, cause
):
    train, new = tables()
    findings = search_here(train, change(new), **GRID)
    (sentence,) = findings.verdict
    assert f"outside the 95% interval, {side} it" in sentence
    assert f"{findings.models[0].test_error:.0%}" in sentence
    assert cause in sentence and "chance" not in sentence
    assert sentence in str(result(findings)) and sentence in unescape(
        report.page(findings, [], {"msvm": ""}, "")
    )


def test_chance_is_the_first_cause_where_few_rows_are_held_out():
    train, new = tables()
    (sentence,) = search_here(train, new[:2], **GRID).verdict
    assert "causes: chance, with only 2 held-out rows" in sentence


def test_balanced_figures_stand_beside_a_balanced_test_error():
    train, new = (frame[(frame["y"] == 0) | (frame.index % 8 == 0)] for frame in tables())
    findings = search_here(train, new, metric="balanced", **GRID)
    predicted = findings.models[0].model.predict(new)
    plain, balanced = (
        (predicted != new["y"]).mean(),
        1 - balanced_accuracy_score(new["y"], predicted),
    )
    assert balanced > plain + 0.15
    summary = result(findings).summary["models"]["msvm"]
    assert [summary["test_error"], summary["test_balanced_error"]] == pytest.approx(
        [plain, balanced]
    )
    for shown in (str(result(findings)), report.page(findings, [], {"msvm": ""}, "")):
        assert "Test balanced error" in shown and f"{balanced:.0%}" in shown
    assert f"{plain:.0%}" not in str(result(findings)).split("\n\n")[1]


def test_a_wild_held_out_cell_is_named():
    train, new = tables()
    new.loc[4, "x3"] = 9999
    notes = search_here(train, new, **GRID).models[0].notes
    assert any("row 5, column 'x3': 9999 is far outside" in note for note in notes)


def two_sites(rows, seed):
    """The label follows x at one site, and goes against it at the other."""
    random = np.random.default_rng(seed)
    x, site = random.normal(size=rows), random.integers(2, size=rows)
    y = (x + random.normal(0, 0.5, rows) > 0) ^ (site == 1)
    return pd.DataFrame({"x": x, "site": site, "y": y})


@pytest.mark.parametrize("metric", ["error", "balanced", "auc", "log_loss"])
def test_the_winners_are_compared_on_the_held_out_rows_pair_by_pair(metric):
    new = two_sites(800, 1)
    flags = {"task": "site", "model": ["msvm", "m2svm"], "rho": 0.1, "metric": metric}
    findings = search_here(two_sites(200, 0), new, **flags | GRID)
    (pair,) = findings.test_differences
    plain, tasks = (findings.metric.flip(m.test_figure(findings.metric)) for m in findings.models)
    assert pair.estimate.value == pytest.approx(tasks - plain)
    assert pair.estimate.high < 0
    assert any(line.startswith("On the 800 held-out rows, M²SVM is") for line in findings.verdict)
    if metric == "error":
        plain, tasks = (1.0 * (m.model.predict(new) != new["y"]) for m in findings.models)
        interval = ttest_rel(tasks, plain).confidence_interval()
        assert [pair.estimate.low, pair.estimate.high] == pytest.approx(interval, abs=0.003)


def test_the_held_out_rows_have_no_part_in_the_choice_and_may_be_said_to_disagree():
    new = two_sites(800, 1)
    flags = {"task": "site", "model": ["msvm", "m2svm"], "rho": 0.1} | GRID
    findings = search_here(two_sites(200, 0), new.assign(y=~new["y"]), **flags)
    assert findings.recommended == "m2svm"
    assert "They favour MSVM, but had no part in the choice." in " ".join(findings.verdict)
