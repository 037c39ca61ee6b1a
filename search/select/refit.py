"""Fit a winning setting on all training rows, as a model that can be shipped."""

from dataclasses import dataclass

import numpy as np
from threadpoolctl import threadpool_limits

from m2pi.model.calibration import Calibration
from m2pi.model.predictor import Model
from m2pi.solvers.loop import SolverConfig
from m2pi.training import Trainer
from search.cv.plan import Plan
from search.cv.trial import Setting
from search.errors import SearchError

EXTRA_WORK = 4  # times a trial's cap, since the refit has more rows and no warm start
REFIT_SECONDS = 2.0  # the least that Clarabel gets, where its time is bounded


@dataclass(frozen=True)
class Winner:
    """A refitted model, and the solver that answered, as Outcome.solver."""

    model: Model
    solver: str
    relevances: dict[str, float]  # by column, the largest first; empty if they are not used


def refit(plan: Plan, setting: Setting, calibration: Calibration) -> Winner:
    """Raises SearchError if the fit stops short."""
    dataset, solver, pooled = plan.dataset, plan.solver_config, setting.kernel.rho is None
    seconds = max(solver.seconds, REFIT_SECONDS)
    solver = SolverConfig(plan.final_solver, solver.tol, EXTRA_WORK * solver.max_passes, seconds)
    with threadpool_limits(1):  # as in a trial, so that no weight depends on the CPUs
        whole = plan.whole.prepare(setting.scaling, setting.kernel)
    fit = Trainer(whole.sample).fit(setting.kernel, setting.beta, setting.gamma, solver)
    if fit.outcome.failure:
        raise SearchError(f"the winner could not be refitted on all rows: {fit.outcome.failure}")
    classes = tuple(dataset.classes[label] for label in whole.classes)
    model = Model(
        columns=dataset.columns,
        task_column=None if pooled else dataset.task_column,
        tasks=() if pooled else dataset.tasks,
        classes=tuple(map(int, classes)) if dataset.numbered else classes,
        preprocessor=whole.preprocessor,
        classifier=fit.classifier,
        calibration=calibration,
    )
    relevances = {}
    if whole.relevances is not None:
        weights, source = whole.relevances, whole.preprocessor.source
        order = np.argsort(-weights, kind="stable")
        relevances = {dataset.columns[source[i]].name: float(f"{weights[i]:.3g}") for i in order}
    return Winner(model, fit.outcome.solver, relevances)
