"""`sample_weight` and `class_weight`, as scikit-learn means them."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn.utils.class_weight import compute_sample_weight

from m2pi import MSVM, M2PiSVM
from m2pi.sample import Sample
from m2pi.solvers.loop import SolverConfig
from m2pi.training import KernelSetting, Trainer

RANDOM = np.random.default_rng(0)
Y = RANDOM.choice(3, 90, p=[0.7, 0.2, 0.1])
X_STAR = np.eye(3)[Y] + RANDOM.normal(0, 0.3, (90, 3))
X = np.c_[RANDOM.integers(2, size=90), X_STAR + RANDOM.normal(0, 0.6, (90, 3))]
COUNTS = RANDOM.integers(4, size=90)
REPEATED = np.arange(90).repeat(COUNTS)


def fit(rows=slice(None), weights=None, **options):
    return M2PiSVM(task_column=0, **options).fit(X[rows], Y[rows], X_STAR[rows], weights)


@pytest.mark.parametrize("solver", ["smo", "clarabel"])
@pytest.mark.parametrize(
    "more", [{}, {"kernel": "l1", "transfer": 0.5, "class_weight": "balanced"}]
)
def test_whole_numbers_equal_repeated_rows(solver, more):
    weighted, repeated = (
        fit(weights=COUNTS, solver=solver, **more),
        fit(REPEATED, solver=solver, **more),
    )
    np.testing.assert_allclose(
        weighted.decision_function(X), repeated.decision_function(X), atol=1e-6
    )
    assert weighted.objective_ == pytest.approx(repeated.objective_)


@pytest.mark.parametrize(("kernel", "metric"), [("rbf", "sqeuclidean"), ("l1", "cityblock")])
def test_the_defaults_and_the_fit_are_those_of_copies_that_were_never_merged(kernel, metric):
    x, star, tasks = X[REPEATED, 1:], X_STAR[REPEATED], X[REPEATED, 0].astype(int)
    model = fit(weights=COUNTS, kernel=kernel, tol=1e-8, solver="smo")
    assert model.sigma_ == pytest.approx(1 / cdist(x, x, metric).mean())
    assert model.sigma_star_ == pytest.approx(1 / cdist(star, star, metric).mean())
    q_star = np.exp(-model.sigma_star_ * cdist(star, star, metric)) * (tasks[:, None] == tasks)
    assert model.gamma_ == pytest.approx(10 * q_star.sum(axis=1).mean())

    setting = KernelSetting(model.sigma_, (1.0, 1.0), kernel=kernel)
    copies = Trainer(Sample(x, Y[REPEATED], 3, tasks, star))
    plain = copies.fit(setting, 0.25, model.gamma_, SolverConfig("smo", 1e-8, 10**5))
    expected = plain.classifier.scores(x, tasks)
    np.testing.assert_allclose(model.decision_function(X[REPEATED]), expected, atol=1e-3)


@pytest.mark.parametrize("class_weight", ["balanced", {1: 3.0, 2: 0.5}])
def test_class_weights_are_scikit_learns(class_weight):
    expected = fit(weights=compute_sample_weight(class_weight, Y)).decision_function(X)
    found = fit(class_weight=class_weight).decision_function(X)
    np.testing.assert_allclose(found, expected, atol=1e-6)
    assert np.abs(found - fit().decision_function(X)).max() > 0.1


@pytest.mark.parametrize("unit", [1e-9, 1e9])
def test_the_weights_unit_trades_against_beta(unit):
    scaled = fit(weights=unit * COUNTS, beta=unit / 4, solver="smo")
    expected = fit(weights=COUNTS, solver="smo").decision_function(X)
    np.testing.assert_allclose(scaled.decision_function(X), expected, atol=1e-4)


@pytest.mark.parametrize("solver", ["smo", "clarabel"])
def test_weights_that_span_many_orders_converge(solver):
    model = fit(weights=10 ** np.random.default_rng(1).uniform(-12, 2, 90), solver=solver)
    assert model.converged_ and np.isfinite(model.decision_function(X)).all()


def test_only_rows_that_agree_in_everything_are_merged():
    x = np.array([[1.0, 2], [2, 1], [1, 2], [1, 2], [1, 2], [1, 2], [-1, -2]])
    labels, tasks, star = np.eye(7, dtype=int)[3], np.eye(7, dtype=int)[4], np.eye(7)[:, [5]]
    assert Sample(x, labels, 2, tasks, star).distinct().weights.tolist() == [2, 1, 1, 1, 1, 1]


def test_a_class_without_weight_is_not_a_class():
    assert MSVM(class_weight={2: 0}).fit(X, Y).classes_.tolist() == [0, 1]


@pytest.mark.parametrize(
    ("weights", "class_weight", "message"),
    [
        (-COUNTS, None, "Negative values.*sample_weight"),
        (COUNTS * np.nan, None, "sample_weight contains NaN"),
        (COUNTS[1:], None, "90 rows, but sample_weight"),
        (None, "even", "class_weight must be"),
        (None, {0: -1}, "Negative values.*class_weight"),
        (None, {"cat": 2}, "not in class_weight"),
        (Y == 1, "balanced", "only one class with any weight"),
    ],
)
def test_bad_weights_are_named(weights, class_weight, message):
    with pytest.raises(ValueError, match=message):
        MSVM(class_weight=class_weight).fit(X, Y, weights)
