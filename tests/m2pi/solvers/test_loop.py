"""The loop runs whatever keeps the solvers' contract."""

import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

from m2pi.sample import Sample
from m2pi.solvers.contract import Solver, Step
from m2pi.solvers.loop import CLARABEL, SMO, SOLVERS, SolverConfig
from m2pi.training import KernelSetting, Trainer

LABELS = np.arange(30) % 3
FEATURES = np.eye(3)[LABELS] + np.random.default_rng(0).normal(0, 0.5, (30, 3))


def frank_wolfe(sub, reduction, max_passes):
    """One exact line search towards each row's best vertex."""
    direction = -sub.values
    for entries in np.split(sub.row_entries, sub.row_starts[1:-1]):
        direction[entries[sub.gradient[entries].argmin()]] += 1
    parts = np.split(direction, sub.class_starts[1:-1])
    curvature = sum(part @ sub.block(k) @ part for k, part in enumerate(parts))
    return Step(sub.values + min(-sub.gradient @ direction / curvature, 1) * direction, 1)


@pytest.fixture
def fit(monkeypatch):
    def fit(solver, tol, seconds=np.inf):
        monkeypatch.setitem(SOLVERS, solver.name, solver)
        trainer = Trainer(Sample(FEATURES, LABELS, 3, np.zeros(30, np.int64)))
        config = SolverConfig(solver.name, tol, 10**4, seconds)
        return trainer.fit(KernelSetting(1.0), 1.0, np.inf, config)

    return fit


def test_a_third_solver_reaches_the_same_optimum(fit):
    third = fit(Solver("third", frank_wolfe, max_rounds=5000), 0.02)
    assert (third.outcome.solver, third.outcome.failure) == ("third", "")
    assert third.objective == pytest.approx(fit(SMO, 1e-8).objective, rel=0.02)


def test_a_solver_keeps_to_its_rounds_and_its_room(fit):
    sizes = []

    def step(sub, *limits):
        sizes.append((np.diff(sub.class_starts) ** 2).sum())
        return frank_wolfe(sub, *limits)

    outcome = fit(Solver("third", step, max_rounds=3, room=100), 1e-8).outcome
    assert outcome.failure.startswith("third reached its cap")
    assert len(sizes) == outcome.passes == 3
    assert max(sizes) <= 100


def test_a_solver_takes_its_least_rounds_after_a_start_that_is_good_enough(fit):
    start = fit(Solver("start", SMO.step, SMO.max_rounds), 1e-3)
    third = fit(Solver("third", frank_wolfe, max_rounds=9, min_rounds=2, warm_start=SMO), 0.1)
    assert third.outcome.passes == start.outcome.passes + 2


@pytest.mark.parametrize(("seconds", "steps"), [(0.5, 0), (2.5, 2)])
def test_a_solver_that_has_used_its_seconds_leaves_the_rest_to_its_warm_start(fit, seconds, steps):
    taken = []

    def step(*arguments):
        taken.append(1)
        return frank_wolfe(*arguments)

    rough = replace(SMO, max_rounds=1)  # so that the start falls short
    slow = Solver("third", step, max_rounds=99, min_rounds=1, seconds=lambda _: 1, warm_start=rough)
    outcome = fit(slow, 1e-9, seconds).outcome
    assert (len(taken), outcome.solver) == (steps, "smo")


def test_clarabel_is_not_asked_what_would_take_it_too_long(fit):
    timely, late = (fit(CLARABEL, 1e-3, seconds) for seconds in (1.0, 0.005))
    assert (timely.outcome.solver, late.outcome.solver) == ("clarabel", "smo")
    assert late.objective == pytest.approx(timely.objective, rel=1e-3) and not late.outcome.failure


def test_seconds_that_a_fit_leaves_go_to_the_next_on_its_path(monkeypatch):
    monkeypatch.setitem(SOLVERS, "clarabel", replace(CLARABEL, seconds=lambda _: 1.0))
    tasks = np.zeros(30, np.int64)
    trainer = Trainer(Sample(FEATURES, LABELS, 3, tasks), (FEATURES, tasks))
    config = SolverConfig("clarabel", 1e-2, 10**4, 0.6)
    path = trainer.path(KernelSetting(1.0), [1, 0.5, 0.2, 0.1], [np.inf], config)
    assert [one.outcome.solver for one, _ in path] == ["smo", "clarabel", "smo", "clarabel"]


def test_the_solvers_are_imported_without_cvxpy():
    code = "import sys, m2pi.training; sys.exit('cvxpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
