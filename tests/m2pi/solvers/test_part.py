"""Fits whose Q outgrows its buffer, against the gap recomputed from a dense matrix."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from m2pi.problem import KernelParameters, Problem
from m2pi.sample import Sample
from m2pi.solvers.dual import Dual
from m2pi.solvers.loop import SolverConfig
from m2pi.solvers.part import Part

ROWS, SIGMA, RHO = 1500, 0.012, np.array([2.0, 5.0])


def make(classes, rows=ROWS, seed=0):
    rng = np.random.default_rng(seed)
    labels, tasks = rng.integers(classes, size=rows), rng.integers(2, size=rows)
    x = 2.5 * np.eye(classes, 40)[labels] + rng.normal(size=(rows, 40))
    return Sample(x, labels, classes, tasks, weights=rng.uniform(0.5, 1.5, rows))


def dense(one, sample):
    own = (one.tasks[:, None] == sample.tasks) / RHO[sample.tasks]
    return (1 + own) * np.exp(-SIGMA * cdist(one.features, sample.features, "sqeuclidean"))


@pytest.fixture
def parts(monkeypatch):
    """The rows and the kind of buffer of each part that is solved."""
    seen, rejoin = [], Part.rejoin

    def note(part, tol):
        seen.append((part.rows, part.q.values.dtype))
        rejoin(part, tol)

    monkeypatch.setattr(Part, "rejoin", note)
    return seen


@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize(
    ("dtype", "tol", "kept"),
    [(np.float64, 1e-6, np.float64), (np.float32, 1e-2, np.uint16)],
    ids=["exact", "rounded"],
)
def test_rows_that_are_set_aside_still_count_in_the_gap(parts, classes, dtype, tol, kept):
    sample, new = make(classes), make(classes, 700, seed=1)
    memory = 150 * ROWS * np.dtype(dtype).itemsize
    problem = Problem(sample, dtype, memory=memory, held_out=(new.features, new.tasks))
    ordered, solver = sample.take(problem.order), SolverConfig("smo", tol, 10**5)
    q, y = dense(ordered, ordered), np.eye(classes)[ordered.labels]
    for point in problem.path(KernelParameters(SIGMA, SIGMA, RHO), [1.0, 0.3], [np.inf], solver):
        coef = point.coef.T
        scores = q @ coef
        slack = (scores - y).max(axis=1) + 1 - (scores * y).sum(axis=1)
        norm = point.beta * np.vdot(coef, scores) / 2
        primal, dual = norm + ordered.weights @ slack, point.beta * np.vdot(y, coef) - norm
        assert not point.outcome.failure and 0 <= primal - dual < 2 * tol * primal
        assert point.objective == pytest.approx(dual, rel=tol / 10)
        expected = dense(new, ordered) @ coef
        np.testing.assert_allclose(problem.held_out_scores(point), expected, atol=1e-4)
    assert min(rows for rows, _ in parts) < ROWS * 0.7 and {one for _, one in parts} == {
        np.dtype(kept)
    }


def test_scores_are_made_exact_if_the_coefficients_outgrow_the_rounding():
    problem = Problem(sample := make(2), np.float32, memory=4000 * ROWS)
    problem.q.set_parameters(SIGMA, RHO)
    whole = Dual(problem.labels, 2, np.ones(ROWS), problem.q, 1e-3, None)
    part = Part(whole, np.arange(0, ROWS, 2), rounded=True)
    part.move(*np.indices(part.alpha.shape).reshape(2, -1), np.full(part.alpha.size, 0.5))
    part.rejoin(1e-3)
    ordered = sample.take(problem.order)
    exact = whole.d @ dense(ordered, ordered)
    assert 10 * np.abs(whole.qd - exact).max() < np.abs(part.qd - exact[:, ::2]).max() < 1e-3
