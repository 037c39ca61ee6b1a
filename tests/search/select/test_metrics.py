"""Rare classes, weights and probabilities, through the whole search."""

import io
import json

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.metrics import balanced_accuracy_score, log_loss, recall_score, roc_auc_score

from benchmarks.in_process import search_here
from search.errors import InputError
from search.job import plan_search
from search.options import Options
from search.report.files import out_of_fold_csv
from search.result import Result
from tracking.store import Store

GRID = {"sigma": [0.03, 0.3], "beta": [4, 0.25]}


def screening(rows, seed, offset=-3.3):
    """A table, and each row's true risk. About 8% are ill."""
    random = np.random.default_rng(seed)
    table = pd.DataFrame(random.normal(size=(rows, 3)), columns=list("abc"))
    risks = expit(offset + 1.3 * table["a"] + 0.7 * table["b"])
    labels = np.where(random.random(rows) < risks, "ill", "well")
    return table.assign(site=random.choice(["n", "s"], rows), y=labels), risks


TRAIN, (TEST, RISKS) = screening(700, 0)[0], screening(4000, 1)


def search(train=TRAIN, test=TEST, **flags):
    findings = search_here(train, test, task="site", **flags)
    names = dict.fromkeys((one.name for one in findings.models), "")
    return Result(findings, names, names, "", 0, Store("sqlite:///mlflow.db", "m2pi", "1", ()))


@pytest.fixture(scope="module")
def default():
    return search()


def test_by_default_a_rare_class_is_found_and_the_output_says_why(default):
    found = json.loads(json.dumps(default.summary, allow_nan=False))
    assert found["metric"] == "balanced" and "therefore the balanced error" in str(default)
    assert min(found["models"]["msvm"]["test_recall"].values()) > 0.65
    assert set(default.settings["class_weight"]) == {"none", "balanced"}
    assert "misses" not in str(default) and "no better" not in str(default)


@pytest.mark.parametrize(("common", "metric"), [(84, "error"), (85, "balanced")])
def test_the_default_metric_turns_at_85_per_cent(common, metric):
    table = TRAIN[:100].assign(y=np.arange(100) < common)
    plan = plan_search(table, None, Options.from_keywords({"label": "y", "quiet": True}))
    assert plan.judge.metric.name == metric


@pytest.mark.parametrize("metric", ["error", "balanced", "auc", "log_loss"])
def test_probabilities_are_true_after_weighting_and_the_prediction_follows_the_rule(metric):
    result = search(**GRID, search="adaptive", class_weight="balanced", metric=metric)
    winner = result.winners["msvm"]
    chances, shares = (
        winner.predict_proba(TEST),
        TRAIN["y"].value_counts(normalize=True).sort_index(),
    )
    assert chances[:, 0].mean() == pytest.approx(RISKS.mean(), abs=0.015)
    assert np.abs(chances[:, 0] - RISKS).mean() < 0.03
    ratios = chances / shares.to_numpy() if metric == "balanced" else chances
    np.testing.assert_array_equal(winner.predict(TEST), winner.classes_[ratios.argmax(axis=1)])
    rule = result.summary["models"]["msvm"]["rule"]
    assert rule == ("balanced" if metric == "balanced" else "likeliest")


def peers_figures(table, chances, predicted, weights=None):
    y, ill, options = table["y"], table["y"] == "ill", {"sample_weight": weights}
    by_site = table.assign(ill=ill, risk=chances[:, 0], w=1 if weights is None else weights)
    return {
        "balanced_error": 1 - balanced_accuracy_score(y, predicted, **options),
        "auc": roc_auc_score(ill, chances[:, 0], **options),
        "log_loss": log_loss(y, chances, **options),
        "recall": dict(
            zip(["ill", "well"], recall_score(y, predicted, average=None, **options), strict=True)
        ),
        "task_aucs": {
            site: roc_auc_score(own["ill"], own["risk"], sample_weight=own["w"])
            for site, own in by_site.groupby("site")
        },
    }


@pytest.mark.parametrize("weight", [None, "w"])
def test_every_figure_is_scikit_learns_of_the_file_and_of_the_winner(weight):
    train, test = (one.assign(w=one.index % 4) if weight else one for one in (TRAIN, TEST))
    result = search(train, test, **GRID, search="adaptive", weight=weight)
    found, winner = result.summary["models"]["msvm"], result.winners["msvm"]
    file = pd.read_csv(io.StringIO(out_of_fold_csv(result.findings, result.findings.models[0])))
    assert file["row"].tolist() == [row for row in range(700) if row % 4 or not weight]
    rows, chances = (
        train.iloc[file["row"]],
        file[["probability_ill", "probability_well"]].to_numpy(),
    )
    assert file["label"].tolist() == rows["y"].tolist()
    assert chances[:, 0] == pytest.approx(result.out_of_fold["msvm"]["probability_ill"])
    for prefix, expected in (
        ("", peers_figures(rows, chances, file["prediction"], rows.get("w"))),
        (
            "test_",
            peers_figures(test, winner.predict_proba(test), winner.predict(test), test.get("w")),
        ),
    ):
        for name, value in expected.items():
            assert found[prefix + name] == pytest.approx(value), name


@pytest.mark.parametrize(("metric", "title"), [("auc", "AUC"), ("log_loss", "log loss")])
def test_a_grid_picks_by_the_metric_and_the_table_names_it(metric, title):
    # Unweighted, these fits are nearly constant, and rounding decides how they rank the rows.
    result = search(**GRID, metric=metric, model=["msvm", "m2svm"], rho=10, class_weight="balanced")
    found, column = result.summary["models"]["msvm"], result.findings.models[0].settings[metric]
    assert found[metric] == pytest.approx(column.max() if metric == "auc" else column.min())
    own, held_out = (
        1 - found[k] if metric == "auc" else found[k] for k in (metric, f"test_{metric}")
    )
    low, high = found["interval"]
    assert low < own < found["expected_error"] < high and low < held_out < high < low + 0.2
    assert f"Expected {title}" in str(result) and f"{found[metric]:.2f}" in str(result)
    assert f"in {title} (" in next(
        line for line in result.findings.verdict if "tasks" in line.lower()
    )


def test_a_winner_that_guesses_and_misses_a_class_is_called_so_in_the_result():
    result = search(sigma=0.03, beta=100, metric="error")
    for text in (str(result), " ".join(result.summary["verdict"])):
        assert "MSVM is no better than guessing" in text
        assert "MSVM misses most of class 'ill' (recall 0%)" in text
        assert "pass --metric balanced --class-weight balanced" in text


def test_counts_of_rows_give_the_risks_that_were_counted():
    doses = np.arange(20)
    risks = expit(doses / 3 - 4)
    counts = np.r_[1e6 * risks, 1e6 * (1 - risks)].round()
    table = pd.DataFrame({"dose": np.tile(doses, 2), "y": np.repeat([1, 0], 20), "n": counts})
    model = search_here(table, weight="n", metric="log_loss").models[0].model
    assert np.abs(model.predict_proba(table[:20])[:, 1] - risks).mean() < 0.06


def test_the_weights_unit_changes_nothing_but_beta():
    one, other = (
        search(TRAIN[:200].assign(w=unit), weight="w", search="grid") for unit in (1, 1000)
    )
    assert other.settings["beta"].tolist() == (1000 * one.settings["beta"]).tolist()
    np.testing.assert_allclose(
        *(r.winners["msvm"].predict_proba(TEST) for r in (one, other)), atol=1e-4
    )


@pytest.mark.parametrize(
    ("cell", "message"),
    [(-1, "row 3, column 'w'.*negative"), (None, "empty in row 3"), ("heavy", "row 3, column 'w'")],
)
def test_a_bad_weight_is_named(cell, message):
    with pytest.raises(InputError, match=message):
        search(TRAIN.assign(w=[1, 1, 1, cell, *[1] * 696]), weight="w")
