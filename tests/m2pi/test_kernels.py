"""A kernel that the product has never seen, against the dual written out with dense matrices."""

import sys
from dataclasses import replace

import cvxpy as cp
import numpy as np
import pytest
from scipy.spatial.distance import cdist, pdist

from m2pi.classifier import Classifier
from m2pi.kernels import KERNELS, L1, RBF, Kernel
from m2pi.problem import gamma_unit
from m2pi.sample import Sample
from m2pi.solvers.gram import Gram
from m2pi.solvers.loop import SolverConfig
from m2pi.training import KernelSetting, Trainer
from m2pi.transfer import Transfer

HEIGHT, BETA, GAMMA, CLASSES = 3.0, 0.5, 40.0, 3
RHO = np.array([0.5, 2.0])
SETTING = KernelSetting(0.05, tuple(RHO), sigma_star=0.4, kernel="laplacian")
TIGHT = SolverConfig("smo", 1e-9, 100_000)


class Laplacian(Kernel):
    """3 exp(−σ‖x − z‖₁). The factor gives it another diagonal too."""

    name = "laplacian"

    def spread(self, points, weights=None):
        return self.distances(points, points).mean()

    def distances(self, left, right, out=None):
        return np.abs(left[:, None] - right).sum(axis=2, out=out)

    def from_centre(self, left, rows):
        return np.abs(left[rows]).sum(axis=1)

    def left(self, centred, dtype=np.float64):
        return centred.astype(dtype)

    right = left

    def values(self, distances, sigma):
        return np.multiply(super().values(distances, sigma), HEIGHT, out=distances)


@pytest.fixture(autouse=True)
def listed(monkeypatch):
    monkeypatch.setitem(KERNELS, Laplacian.name, Laplacian())


def make(rows, columns=4, seed=0):
    rng = np.random.default_rng(seed)
    labels, tasks = np.arange(rows) % CLASSES, rng.integers(0, 2, rows)
    clean = np.eye(CLASSES, columns)[labels] + 0.3 * rng.normal(size=(rows, columns))
    return Sample(5 + clean + rng.normal(0, 0.5, clean.shape), labels, CLASSES, tasks, clean[:, :2])


def laplacian(points, others, sigma):
    return HEIGHT * np.exp(-sigma * cdist(points, others, "cityblock"))


def own(sample, other):
    return (sample.tasks[:, None] == other.tasks) / RHO[other.tasks]


def q_star(sample, sigma=SETTING.sigma_star):
    return own(sample, sample) * laplacian(sample.privileged, sample.privileged, sigma)


def whole_dual(sample, new):
    """The primal's optimum, and the scores of new rows."""
    q, q_new = (
        (1 + own(one, sample)) * laplacian(one.features, sample.features, SETTING.sigma)
        for one in (sample, new)
    )
    y = np.eye(CLASSES)[sample.labels]
    a, b = (cp.Variable(y.shape, nonneg=True) for _ in range(2))
    d, u = y - a, 1 - a - b - (CLASSES - 2) * y
    forms = sum(
        cp.quad_form(d[:, k], q / BETA) + cp.quad_form(u[:, k], q_star(sample) / GAMMA)
        for k in range(CLASSES)
    )
    objective = cp.Minimize(cp.sum(cp.multiply(y, a + b)) + forms / 2)
    least = cp.Problem(objective, [a.sum(axis=1) == 1, b.sum(axis=1) == 1]).solve(cp.CLARABEL)
    return 3 * len(y) - least, q_new @ d.value / BETA


@pytest.mark.parametrize(
    "solver", [TIGHT, SolverConfig("clarabel", 1e-7, 1)], ids=["smo", "cold clarabel"]
)
def test_another_kernel_is_fitted_saved_and_scored(solver):
    sample, new = make(40), make(15, seed=1)
    optimum, expected = whole_dual(sample, new)
    fit = Trainer(sample).fit(SETTING, BETA, GAMMA, solver)
    assert (fit.outcome.solver, fit.outcome.failure) == (solver.solver, "")
    assert fit.objective == pytest.approx(optimum, rel=1e-6)
    saved = Classifier.from_arrays(fit.classifier.to_arrays())
    np.testing.assert_allclose(saved.scores(new.features, new.tasks), expected, atol=5e-4)


@pytest.mark.parametrize("columns", [4, 40], ids=["distances computed again", "distances kept"])
def test_a_path_follows_a_change_of_kernel(columns):
    sample, new = make(40, columns), make(15, columns, seed=1)
    trainer = Trainer(sample, (new.features, new.tasks))
    list(trainer.path(replace(SETTING, kernel=RBF.name), [BETA], [GAMMA], TIGHT))
    ((_, scores),) = trainer.path(SETTING, [BETA], [GAMMA], TIGHT)
    np.testing.assert_allclose(scores, whole_dual(sample, new)[1], atol=5e-4)


def test_the_default_sigma_star_follows_the_kernel():
    sample = make(40)
    spreads = [cdist(x, x, "cityblock").mean() for x in (sample.features, sample.privileged)]
    default = Trainer(sample).kernel(replace(SETTING, sigma_star=None))
    assert default.sigma_star == pytest.approx(SETTING.sigma * spreads[0] / spreads[1])


@pytest.mark.parametrize(("rows", "sigma", "tolerance"), [(40, 0.4, 1e-9), (2000, 300.0, 0.05)])
def test_the_unit_of_gamma_follows_the_kernel_and_its_diagonal(rows, sigma, tolerance):
    sample = make(rows)
    unit = gamma_unit(sample, Trainer(sample).kernel(replace(SETTING, sigma_star=sigma)))
    assert unit == pytest.approx(q_star(sample, sigma).sum(axis=1).mean(), rel=tolerance)


@pytest.mark.parametrize("kernel", [RBF, L1, Laplacian()], ids=lambda kernel: kernel.name)
def test_the_common_direction_takes_most_of_a_wide_kernel_and_leaves_it_semidefinite(kernel):
    points, sigma = make(40).features, 0.01
    options = {"shared": False, "dtype": np.float64, "memory": 2**20, "reuse": False}
    gram = Gram(kernel, points, np.zeros(40, int), **options)
    gram.set_parameters(sigma, np.ones(1))
    matrix, v = kernel.matrix(points, points, sigma), gram.common_direction(np.arange(40))
    assert gram.largest_diagonal == pytest.approx(matrix.diagonal().max())
    rest = np.linalg.eigvalsh(matrix - np.outer(v, v))
    assert -1e-9 < rest.min() < rest.max() < 0.1 * np.linalg.eigvalsh(matrix).max()


@pytest.mark.parametrize("numba", [True, False], ids=["compiled", "NumPy alone"])
@pytest.mark.parametrize("shape", [(1, 1, 1), (33, 257, 9), (70, 600, 16)])
def test_l1_distances_and_their_mean_are_scipys(shape, numba, monkeypatch):
    if not numba:
        monkeypatch.setitem(sys.modules, "m2pi.solvers.manhattan", None)
    rng = np.random.default_rng(0)
    points, others = (rng.normal(1e6, 1, (rows, shape[2])) for rows in shape[:2])
    for dtype, tolerance in [(np.float64, 1e-9), (np.float32, 1e-5)]:
        found = L1.distances(*L1.operands(points, others, dtype))
        np.testing.assert_allclose(found, cdist(points, others, "cityblock"), rtol=tolerance)
    assert L1.spread(others) == pytest.approx(cdist(others, others, "cityblock").mean() or 1)


def test_transfer_mixes_l1_distances_and_keeps_their_mean():
    sample = make(90)
    x, transfer = sample.features, Transfer.fit(sample.features, sample.privileged, L1)
    plain, mixed, moved = (pdist(transfer.mix(x, w, L1), "cityblock") for w in (0, 0.3, 1))
    np.testing.assert_allclose(mixed, 0.7 * plain + 0.3 * moved)
    assert moved.mean() == pytest.approx(plain.mean()) and not np.allclose(moved, plain)


def test_the_arrays_of_an_rbf_classifier_do_not_name_its_kernel():
    fit = Trainer(make(40)).fit(KernelSetting(0.2), BETA, np.inf, TIGHT)
    assert set(fit.classifier.to_arrays()) == {"support", "coef", "tasks", "rho", "sigma", "weight"}


@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float32, 5e-6), (np.float64, 2e-14)])
def test_the_compiled_exponential_is_numpys(dtype, tolerance):
    distances = np.append(np.linspace(-1e-3, 200, 5000), [0.0, np.inf]).astype(dtype)
    expected = np.exp((-0.37 * distances.astype(float)).clip(-60, 0))
    np.testing.assert_allclose(RBF.values(distances, 0.37), expected, rtol=tolerance)
    assert distances[-2] == 1


@pytest.mark.parametrize("kernel", ["rbf", "l1"])
def test_the_predicted_class_has_the_highest_score_even_where_single_precision_cannot_tell(kernel):
    rng = np.random.default_rng(0)
    support, new, tasks = rng.normal(size=(300, 5)), rng.normal(size=(2000, 5)), np.zeros(2000, int)
    coef = rng.normal(size=(300, 2))[:, [0, 1, 1]] + rng.normal(0, 1e-8, (300, 3))
    coef -= coef.mean(axis=0)
    new[0] = 1e30
    classifier = Classifier(support, coef, tasks[:300], np.ones(1), 0.3, kernel=kernel)
    expected = classifier.scores(new, tasks).argmax(axis=1)
    np.testing.assert_array_equal(classifier.best(new, tasks), expected)
    assert len(set(expected)) == 3
