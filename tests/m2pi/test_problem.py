"""The solver loop and the path, against the dual recomputed from dense matrices."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.distance import cdist

from m2pi.kernels import RBF, mean_squared_distance
from m2pi.problem import KernelParameters, Problem, gamma_unit, precision
from m2pi.sample import Sample
from m2pi.solvers.dual import Dual
from m2pi.solvers.gram import Gram
from m2pi.solvers.loop import SolverConfig, solve
from m2pi.training import KernelSetting, Trainer

KERNEL = KernelParameters(0.2, 0.3, np.array([0.5, 2.0, 5.0]))
TIGHT = SolverConfig("smo", 1e-8, 100_000)


def train(sample, kernel, beta, gamma, solver, memory=2**31):
    setting = KernelSetting(kernel.sigma, tuple(kernel.rho), sigma_star=kernel.sigma_star)
    return Trainer(sample, memory=memory).fit(setting, beta, gamma, solver)


def make(rows, classes, seed=0):
    rng = np.random.default_rng(seed)
    labels, tasks = np.arange(rows) % classes, np.sort(rng.integers(0, 3, rows))
    clean = rng.normal(size=(classes, 4))[labels] + 0.5 * rng.normal(size=(rows, 4))
    return Sample(clean + rng.normal(size=clean.shape), labels, classes, tasks, clean[:, :2])


def dense(points, tasks, sigma, shared):
    own = (tasks[:, None] == tasks) / KERNEL.rho[tasks][:, None]
    return (shared + own) * np.exp(-sigma * cdist(points, points, "sqeuclidean"))


@settings(max_examples=25, deadline=None, derandomize=True, database=None)
@given(
    rows=st.integers(6, 60),
    classes=st.integers(2, 6),
    seed=st.integers(0, 1000),
    beta=st.sampled_from([0.01, 0.3, 20.0]),
    gamma=st.sampled_from([2.0, 50.0, 1e4]),
    solver=st.sampled_from(["smo", "clarabel"]),
)
def test_the_answer_is_feasible_and_closes_the_gap(rows, classes, seed, beta, gamma, solver):
    sample = make(rows, classes, seed)
    options = {"dtype": np.float64, "memory": 2**20, "reuse": False}
    q = Gram(RBF, sample.features, sample.tasks, shared=True, **options)
    q_star = Gram(RBF, sample.privileged, sample.tasks, shared=False, **options)
    q.set_parameters(KERNEL.sigma, KERNEL.rho)
    q_star.set_parameters(KERNEL.sigma_star, KERNEL.rho)
    dual = Dual(sample.labels, classes, np.ones(len(sample.labels)), q, beta, q_star)
    dual.set_gamma(gamma)
    assert solve(dual, SolverConfig(solver, 1e-7, 100_000), np.empty(10**5)).failure == ""

    a, b, y = dual.alpha[:, :rows].T, dual.alpha[:, rows:].T, np.eye(classes)[sample.labels]
    assert min(a.min(), b.min()) >= 0
    np.testing.assert_allclose([a.sum(axis=1), b.sum(axis=1)], 1, atol=1e-9)
    f = dense(sample.features, sample.tasks, KERNEL.sigma, 1) @ (y - a) / beta
    u = 1 - a - b - (classes - 2) * y
    g = dense(sample.privileged, sample.tasks, KERNEL.sigma_star, 0) @ u / gamma
    gap = sum(
        (x * slope).sum() - slope.min(axis=1).sum() for x, slope in [(a, y - f - g), (b, y - g)]
    )
    assert gap < 1e-4


@pytest.mark.parametrize("gamma", [np.inf, 300.0])
def test_clarabel_alone_solves_a_problem_that_takes_several_working_sets(gamma):
    sample = make(200, 3)  # more rows than a cold start admits
    smo, cold = (
        train(sample, KERNEL, 0.5, gamma, e) for e in (TIGHT, SolverConfig("clarabel", 1e-6, 1))
    )
    assert (cold.outcome.solver, cold.outcome.passes, cold.outcome.failure) == ("clarabel", 0, "")
    scores = [fit.classifier.scores(sample.features, sample.tasks) for fit in (smo, cold)]
    np.testing.assert_allclose(*scores, atol=2e-3)


@pytest.mark.parametrize("beta", [30.0, 0.5, 0.001])
def test_the_reported_gap_bounds_the_distance_from_the_optimum(beta):
    sample = make(150, 4)
    best, rough = (
        train(sample, KERNEL, beta, np.inf, e) for e in (TIGHT, SolverConfig("smo", 0.02, 10**4))
    )
    assert 0 < best.objective - rough.objective <= 1.05 * rough.outcome.gap * best.objective


def test_a_warm_path_reaches_the_cold_solutions_and_scores_held_out_rows():
    sample, other = make(80, 3), make(20, 3, seed=1)
    held_out = other.features, other.tasks[::-1]
    problem = Problem(sample, np.float64, reuse=True, held_out=held_out)
    list(
        problem.path(KernelParameters(3.0, 3.0, np.ones(3)), [1.0], [9.0], TIGHT)
    )  # leaves stale rows behind
    path = list(problem.path(KERNEL, [0.05, 2.0, 0.3], [30.0, np.inf, 200.0], TIGHT))
    assert len({(point.beta, point.gamma) for point in path}) == 9
    for point in path:
        cold = train(sample, KERNEL, point.beta, point.gamma, TIGHT)
        assert point.objective == pytest.approx(cold.objective, rel=1e-6)
        expected = cold.classifier.scores(*held_out)
        np.testing.assert_allclose(problem.held_out_scores(point), expected, atol=1e-3)


def test_a_path_starts_each_fit_from_the_last_solution():
    problem = Problem(make(80, 3), np.float64)
    path = problem.path(KERNEL, [0.3, 0.3], [np.inf, 30.0, 30.0], TIGHT)
    assert [point.outcome.passes > 0 for point in path] == [True, False, True, False, False, False]


def test_distances_that_are_kept_for_many_features_give_the_cold_solution():
    sample, other = (
        replace(one, features=np.tile(one.features, 9) / 3, privileged=np.tile(one.privileged, 18))
        for one in (make(600, 3), make(20, 3, seed=1))
    )
    held_out = other.features, other.tasks
    problem = Problem(sample, np.float64, reuse=True, held_out=held_out)
    (point,) = problem.path(KERNEL, [2.0], [300.0], TIGHT)
    assert all(q.distances is not None for q in (problem.q, problem.q_star, problem.q_held_out))
    cold = train(sample, KERNEL, 2.0, 300.0, TIGHT)
    assert point.objective == pytest.approx(cold.objective, rel=1e-6)
    expected = cold.classifier.scores(*held_out)
    np.testing.assert_allclose(problem.held_out_scores(point), expected, atol=1e-3)


@pytest.mark.parametrize("solver", ["smo", "clarabel"])
def test_a_kernel_larger_than_the_memory_budget_gives_the_same_model(solver):
    sample, solver_config = make(300, 3), SolverConfig(solver, 1e-5, 100_000)
    memory = 300 * 300 * 8 // 2
    assert len(Problem(sample, np.float64, memory=memory).q.values) == 93
    whole, in_blocks = (
        train(sample, KERNEL, 0.5, 300.0, solver_config, size) for size in (2**30, memory)
    )
    assert in_blocks.outcome.failure == ""
    scores = [fit.classifier.scores(sample.features, sample.tasks) for fit in (whole, in_blocks)]
    np.testing.assert_allclose(*scores, atol=0.02)


def test_rows_beyond_the_margin_are_not_kept_as_support_vectors():
    fit = train(make(600, 2), KERNEL, 0.1, np.inf, SolverConfig("smo", 1e-3, 10**4))
    assert np.abs(fit.classifier.coef).max(axis=1).min() > 1e-9


def test_single_precision_agrees_with_double():
    sample = make(600, 5)
    efforts, spread = (
        (TIGHT, SolverConfig("smo", 1e-3, 10**4)),
        mean_squared_distance(sample.features),
    )
    assert [precision(e, KERNEL, 0.1, spread) for e in efforts] == [np.float64, np.float32]
    fits = [train(sample, KERNEL, 0.1, 500.0, e) for e in efforts]
    scores = [fit.classifier.scores(sample.features, sample.tasks) for fit in fits]
    np.testing.assert_allclose(*scores, atol=0.05)


@pytest.mark.parametrize(("rows", "tolerance"), [(200, 1e-9), (2500, 0.05)])
def test_the_unit_of_gamma_is_the_mean_row_sum_of_q_star(rows, tolerance):
    sample = make(rows, 4)
    expected = dense(sample.privileged, sample.tasks, KERNEL.sigma_star, 0).sum(axis=1).mean()
    assert gamma_unit(sample, KERNEL) == pytest.approx(expected, rel=tolerance)
