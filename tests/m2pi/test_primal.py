"""The four models against the paper's primal problems, written out as the paper states them."""

import cvxpy as cp
import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn.svm import LinearSVC

from m2pi import M2SVM, MSVM, M2PiSVM, MPiSVM

SIGMA, SIGMA_STAR, BETA, GAMMA = 0.3, 0.5, 0.2, 8.0
RHO = {0: 0.5, 1: 3.0}
ROWS, UNSEEN = 30, 8
SOLVERS = {
    "smo": {"solver": "smo", "tol": 1e-9},
    "clarabel": {"solver": "clarabel", "tol": 1e-9},
    # SMO's start is otherwise the optimum already. This cap leaves it no passes.
    "cold clarabel": {"solver": "clarabel", "tol": 1e-7, "max_iter": 1},
}


def make(classes, seed=0):
    rng = np.random.default_rng(seed)
    y = rng.permutation(np.arange(ROWS + UNSEEN) % classes)
    clean = rng.normal(size=(classes, 3))[y] + 0.5 * rng.normal(size=(len(y), 3))
    return clean + 0.7 * rng.normal(size=clean.shape), y, rng.integers(0, 2, len(y)), clean[:, :2]


def feature_map(points, sigma, kernel="rbf"):
    """Rows whose inner products are exactly the kernel."""
    distances = cdist(points, points, {"rbf": "sqeuclidean", "l1": "cityblock"}[kernel])
    values, vectors = np.linalg.eigh(np.exp(-sigma * distances))
    return vectors * np.sqrt(values.clip(0))


def primal(x, y, task, x_star, classes, multitask, known=None, kernel="rbf", w=None):
    """Eq. 10, or Eq. 7, 4 or 2 with a part left out. Returns the optimum and the scores."""
    phi, delta = feature_map(x, SIGMA, kernel), np.eye(classes)
    shared = cp.Variable((classes, phi.shape[1]))
    own = {t: cp.Variable(shared.shape) if multitask else 0 for t in RHO}
    slack = cp.Variable(ROWS)
    w = np.ones(ROWS) if w is None else w
    objective = BETA / 2 * cp.sum_squares(shared) + w @ slack
    if multitask:
        objective += BETA / 2 * sum(RHO[t] * cp.sum_squares(own[t]) for t in RHO)
    if x_star is not None:
        phi_star = feature_map(x_star[:ROWS], SIGMA_STAR, kernel)
        weights = RHO if multitask else {0: 1.0}
        star = {t: cp.Variable((classes, ROWS)) for t in weights}
        objective += GAMMA / 2 * sum(weights[t] * cp.sum_squares(star[t]) for t in weights)

    constraints = []
    for i in range(ROWS):
        score = (shared + own[task[i]]) @ phi[i]
        correction = 0
        if x_star is not None and (known is None or known[i]):
            g, epsilon = star[task[i] if multitask else 0] @ phi_star[i], cp.Variable()
            correction = g[y[i]] - g
            objective += w[i] * (epsilon + cp.sum(correction + delta[y[i]]))
            constraints.append(correction + delta[y[i]] >= 1 - epsilon)
        constraints.append(score[y[i]] + delta[y[i]] - score >= 1 - correction - slack[i])
    optimum = cp.Problem(cp.Minimize(objective), constraints).solve(cp.CLARABEL)
    return optimum, np.array([(shared + own[t]).value @ p for t, p in zip(task, phi, strict=True)])


def fit_and_score(model, solver, x, y, task, x_star, gamma=GAMMA, kernel="rbf", w=None):
    options, extra = {"sigma": SIGMA, "beta": BETA, "kernel": kernel} | SOLVERS[solver], {}
    if model in (M2SVM, M2PiSVM):
        options |= {"rho": RHO, "task_column": 0}
        x = np.column_stack([task, x])
    if model in (MPiSVM, M2PiSVM):
        options |= {"gamma": gamma, "sigma_star": SIGMA_STAR}
        extra = {"X_star": x_star[:ROWS]}
    fitted = model(**options).fit(x[:ROWS], y[:ROWS], sample_weight=w, **extra)
    assert fitted.converged_
    if solver == "cold clarabel":
        assert (fitted.solver_, fitted.n_iter_) == ("clarabel", 0)
    return fitted, fitted.decision_function(x)


@pytest.mark.parametrize("kernel", ["rbf", "l1"])
@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize("model", [MSVM, M2SVM, MPiSVM, M2PiSVM])
def test_each_solvers_scores_and_objective_match_the_primal(model, classes, kernel):
    x, y, task, x_star = make(classes)
    privileged = x_star if model in (MPiSVM, M2PiSVM) else None
    multitask = model in (M2SVM, M2PiSVM)
    optimum, expected = primal(x, y, task, privileged, classes, multitask, kernel=kernel)
    expected = expected[:, 1] - expected[:, 0] if classes == 2 else expected
    for solver in SOLVERS:
        fitted, scores = fit_and_score(model, solver, x, y, task, x_star, kernel=kernel)
        assert fitted.objective_ == pytest.approx(optimum, rel=1e-6), solver
        np.testing.assert_allclose(scores, expected, atol=5e-4, err_msg=solver)


@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize("model", [MSVM, M2SVM, MPiSVM, M2PiSVM])
def test_each_solvers_weighted_fit_matches_the_weighted_primal(model, classes):
    x, y, task, x_star = make(classes)
    w = np.random.default_rng(1).lognormal(0.5, 1.5, ROWS) * (np.arange(ROWS) != 3)
    privileged = x_star if model in (MPiSVM, M2PiSVM) else None
    optimum, expected = primal(x, y, task, privileged, classes, model in (M2SVM, M2PiSVM), w=w)
    expected = expected[:, 1] - expected[:, 0] if classes == 2 else expected
    for solver in SOLVERS:
        fitted, scores = fit_and_score(model, solver, x, y, task, x_star, w=w)
        assert fitted.objective_ == pytest.approx(optimum, rel=1e-6), solver
        np.testing.assert_allclose(scores, expected, atol=1e-3, err_msg=solver)


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize("model", [MPiSVM, M2PiSVM])
def test_rows_without_privileged_values_keep_their_plain_margins(model, solver):
    x, y, task, x_star = make(3)
    known = np.arange(len(y)) % 3 > 0
    _, expected = primal(x, y, task, x_star, 3, model is M2PiSVM, known)
    _, scores = fit_and_score(model, solver, x, y, task, np.where(known[:, None], x_star, np.nan))
    np.testing.assert_allclose(scores, expected, atol=5e-4)


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize(("privileged", "plain"), [(MPiSVM, MSVM), (M2PiSVM, M2SVM)])
def test_infinite_gamma_is_the_model_without_privileged_features(privileged, plain, solver):
    data = make(4)
    expected = fit_and_score(plain, solver, *data)[1]
    np.testing.assert_array_equal(fit_and_score(privileged, solver, *data, np.inf)[1], expected)
    np.testing.assert_allclose(
        fit_and_score(privileged, solver, *data, 1e7)[1], expected, atol=1e-3
    )


@pytest.mark.parametrize("solver", SOLVERS)
def test_msvm_agrees_with_liblinear_on_an_exact_feature_map(solver):
    x, y, task, x_star = make(4)
    phi = feature_map(x, SIGMA)
    peer = LinearSVC(
        C=1 / BETA, multi_class="crammer_singer", fit_intercept=False, tol=1e-9, max_iter=10**6
    ).fit(phi[:ROWS], y[:ROWS])
    scores = fit_and_score(MSVM, solver, x, y, task, x_star)[1]
    np.testing.assert_allclose(scores, peer.decision_function(phi), atol=5e-4)
