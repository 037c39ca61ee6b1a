"""The map from features to privileged features, and the models that use it."""

import tracemalloc
from dataclasses import astuple

import cvxpy as cp
import numpy as np
import pytest
from scipy.spatial.distance import cdist
from scipy.special import softmax
from sklearn.linear_model import RidgeCV
from sklearn.metrics import r2_score
from sklearn.model_selection import cross_val_predict

from m2pi import MSVM, M2PiSVM, MPiSVM
from m2pi.classifier import Classifier
from m2pi.transfer import Transfer, _group


def readings(rows, columns=12, noise=1.0, classes=4, seed=0):
    """Features that are a noisy linear reading of three privileged columns, and labels."""
    rng = np.random.default_rng(seed)
    y = np.arange(rows) % classes
    x_star = 1.5 * rng.normal(size=(classes, 3))[y] + 0.5 * rng.normal(size=(rows, 3))
    return x_star @ rng.normal(size=(3, columns)) + rng.normal(0, noise, (rows, columns)), x_star, y


def distances(points):
    return cdist(points, points, "sqeuclidean")


@pytest.mark.parametrize("weight", [0.0, 0.3, 1.0])
def test_mixed_distances_are_the_blend_and_keep_their_mean(weight):
    x, x_star, _ = readings(60)
    x_star[::4] = np.nan
    transfer = Transfer.fit(x, x_star)
    plain, moved = distances(x), distances(transfer.mix(x, 1.0))
    mixed = distances(transfer.mix(x, weight))
    assert not np.allclose(plain, moved)
    np.testing.assert_allclose(mixed, (1 - weight) * plain + weight * moved, atol=1e-9)
    assert mixed.mean() == pytest.approx(plain.mean())


@pytest.mark.parametrize(
    "options",
    [
        {"solver": "smo", "tol": 1e-9},
        {"solver": "clarabel", "tol": 1e-9},
        {"solver": "clarabel", "tol": 1e-7, "max_iter": 1},  # which leaves SMO no passes
    ],
    ids=["smo", "clarabel", "cold clarabel"],
)
@pytest.mark.parametrize("multitask", [False, True])
def test_a_fit_matches_the_primal_on_the_blended_kernel(multitask, options):
    rows, classes, sigma, beta, gamma, rho, weight = 30, 3, 0.02, 0.2, 8.0, 2.0, 0.4
    x, x_star, y = readings(rows + 8, columns=5, classes=classes)
    task = np.arange(len(y)) % 2 * multitask
    h = Transfer.fit(x[:rows], x_star[:rows]).mix(x, 1.0)

    def feature_map(kernel):
        values, vectors = np.linalg.eigh(kernel)
        return vectors * np.sqrt(values.clip(0))

    phi = feature_map(np.exp(-sigma * ((1 - weight) * distances(x) + weight * distances(h))))
    phi_star = feature_map(np.exp(-0.5 * distances(x_star[:rows])))
    shared, delta = cp.Variable((classes, len(phi))), np.eye(classes)
    own = [cp.Variable(shared.shape) if multitask else np.zeros(shared.shape) for _ in range(2)]
    star = [cp.Variable((classes, rows)) for _ in range(2)]
    slack, epsilon, constraints = cp.Variable(rows), cp.Variable(rows), []
    objective = beta / 2 * (cp.sum_squares(shared) + rho * sum(map(cp.sum_squares, own)))
    objective += gamma / 2 * (rho if multitask else 1) * sum(map(cp.sum_squares, star))
    for i in range(rows):
        f, g = (shared + own[task[i]]) @ phi[i], star[task[i]] @ phi_star[i]
        objective += slack[i] + epsilon[i] + cp.sum(g[y[i]] + delta[y[i]] - g)
        constraints.append(f[y[i]] + delta[y[i]] - f >= 1 - (g[y[i]] - g) - slack[i])
        constraints.append(g[y[i]] + delta[y[i]] - g >= 1 - epsilon[i])
    optimum = cp.Problem(cp.Minimize(objective), constraints).solve(cp.CLARABEL)
    expected = [(shared + own[t]).value @ point for t, point in zip(task, phi, strict=True)]

    model = M2PiSVM(rho=rho, task_column=0) if multitask else MPiSVM()
    model.set_params(sigma=sigma, sigma_star=0.5, beta=beta, gamma=gamma, transfer=weight)
    table = np.column_stack([task, x]) if multitask else x
    model.set_params(**options).fit(table[:rows], y[:rows], x_star[:rows])
    assert model.objective_ == pytest.approx(optimum, rel=1e-6)
    np.testing.assert_allclose(model.decision_function(table), expected, atol=5e-4)


def test_transfer_cuts_errors_on_noisy_readings_and_shuffled_rows_do_not():
    def error(model, *privileged):
        return np.mean(model.fit(x[:200], y[:200], *privileged).predict(x[200:]) != y[200:])

    errors = []
    for seed in range(5):
        x, x_star, y = readings(1200, columns=50, noise=8.0, seed=seed)
        shuffled = np.random.default_rng(seed).permutation(x_star[:200])
        tuned = min(error(MSVM(beta=beta, solver="smo")) for beta in (0.1, 0.3, 1, 3))
        model = MPiSVM(beta=1.0, gamma=np.inf, transfer=1.0, solver="smo")
        errors.append([tuned, error(model, x_star[:200]), error(model, shuffled)])
    plain, transferred, control = np.mean(errors, axis=0)
    assert transferred < 0.95 * plain
    assert control >= plain


def test_rows_without_privileged_values_affect_only_the_scale():
    x, x_star, _ = readings(80)
    alone = distances(Transfer.fit(x[20:], x_star[20:]).mix(x, 1.0))
    x_star[:20] = np.nan
    among = distances(Transfer.fit(x, x_star).mix(x, 1.0))
    np.testing.assert_allclose(among / among.mean(), alone / alone.mean(), atol=1e-9)


def test_the_map_is_repeatable_and_ignores_origins_and_privileged_units():
    x, x_star, _ = readings(90)
    expected = Transfer.fit(x, x_star).mix(x, 1.0)
    np.testing.assert_array_equal(Transfer.fit(x, x_star).mix(x, 1.0), expected)
    moved = Transfer.fit(x + 1e6, x_star * [1e-6, 1, 1e6] + 3).mix(x + 1e6, 1.0)
    np.testing.assert_allclose(distances(moved), distances(expected), atol=1e-4)


@pytest.mark.parametrize("case", ["few rows", "constant privileged", "constant features"])
def test_with_nothing_to_transfer_the_features_stay(case):
    x, x_star, _ = readings(40)
    if case == "few rows":
        x_star[5:] = np.nan
    else:
        (x_star if case == "constant privileged" else x)[:] = 0.1
    np.testing.assert_array_equal(Transfer.fit(x, x_star).mix(x, 1.0), x)


@pytest.mark.parametrize("case", ["copy", "one flag", "one feature", "idle columns", "wide"])
def test_awkward_columns_give_a_map_of_the_right_scale(case):
    x, x_star, y = readings(60)
    x, x_star = {
        "copy": (x, x),
        "one flag": (x, (y[:, None] == 0) * 1.0),
        "one feature": (x[:, :1], x_star),
        "idle columns": (np.column_stack([x, x, 0 * y]), np.column_stack([x_star, 0 * y])),
        "wide": (np.tile(x, 20), np.tile(x_star, 50)),
    }[case]
    transfer = Transfer.fit(x, x_star)
    assert transfer.slope.size
    assert distances(transfer.mix(x, 1.0)).mean() == pytest.approx(distances(x).mean())
    assert np.isfinite(transfer.mix(1e6 * x, 1.0)).all()


def test_memory_grows_no_faster_than_the_table():
    x, x_star, _ = readings(70_000)
    tracemalloc.start()
    Transfer.fit(x, x_star).mix(x, 0.5)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 100 * 2**20


@pytest.mark.parametrize("weight", [0.0, 0.5, 1.0])
def test_a_classifier_survives_saving(weight, tmp_path):
    x, x_star, y = readings(60)
    model = MPiSVM(transfer=weight, solver="smo").fit(x, y, x_star)
    np.savez(tmp_path / "saved.npz", allow_pickle=False, **model.classifier_.to_arrays())
    with np.load(tmp_path / "saved.npz") as arrays:
        loaded = Classifier.from_arrays(dict(arrays))
    np.testing.assert_array_equal(loaded.scores(x, 0 * y), model.decision_function(x))


@pytest.mark.parametrize("weight", [-0.1, 1.1, np.nan, None, "half"])
def test_a_weight_outside_0_to_1_is_refused(weight):
    x, x_star, y = readings(20)
    with pytest.raises(ValueError, match="transfer must be a number from 0 to 1"):
        MPiSVM(transfer=weight).fit(x, y, x_star)


def test_no_group_is_small_enough_to_stand_for_one_row():
    points = np.random.default_rng(0).standard_cauchy(size=(200, 4))
    assert np.bincount(_group(points)).min() >= 3


def recovered(views, secret):
    """The best R² of a reader who has these views of every row, and nine tenths of the secrets."""
    views = [(view - view.mean(axis=0)) / (view.std(axis=0) + 1e-12) for view in views]
    reader = RidgeCV(alphas=np.geomspace(1e-8, 1e4, 13))
    return max(
        r2_score(secret, cross_val_predict(reader, view, secret, cv=10))
        for view in [*views, np.hstack(views)]
    )


@pytest.mark.parametrize(("rows", "columns"), [(30, 40), (60, 1000), (200, 200), (200, 12)])
def test_a_saved_map_does_not_give_a_privileged_column_back(rows, columns):
    x, x_star, _ = readings(rows, columns)
    x -= x.mean(axis=0)
    secret = np.random.default_rng(1).normal(size=rows)
    x_star = np.column_stack([x_star, secret])
    undo = np.linalg.pinv(x.T, rtol=1e-10)  # from weights on columns back to weights on rows

    transfer = Transfer.fit(x, x_star)
    _, keys, bias, _, slope = astuple(transfer)
    assert slope.size
    groups = softmax(x @ keys + bias, axis=1)
    views = [transfer.mix(x, 1.0), groups, x @ keys, x @ slope, undo @ keys, undo @ slope]
    assert recovered(views, secret) < 0.5

    if columns >= rows:  # the same reader gets everything out of a ridge regression's weights
        ridge = x.T @ np.linalg.solve(x @ x.T + np.eye(rows), x_star)
        assert recovered([x @ ridge, undo @ ridge], secret) > 0.99
