"""Fit a winning setting on all training rows, as a model that can be shipped."""

from dataclasses import dataclass, replace

from m2pi.model.predictor import Model
from m2pi.training import Trainer
from search.cv.grid import Setting
from search.cv.plan import Plan
from search.errors import SearchError

EXTRA_WORK = 4  # times a trial's cap, since the refit has more rows and no warm start


@dataclass(frozen=True)
class Winner:
    """A refitted model, and the solver that answered, as Outcome.solver."""

    model: Model
    solver: str


def refit(plan: Plan, setting: Setting) -> Winner:
    """Raises SearchError if the fit stops short."""
    dataset, solver, pooled = plan.dataset, plan.solver_config, setting.kernel.rho is None
    solver = replace(solver, max_passes=EXTRA_WORK * solver.max_passes)
    fit = Trainer(plan.whole.sample).fit(setting.kernel, setting.beta, setting.gamma, solver)
    if fit.outcome.failure:
        raise SearchError(f"the winner could not be refitted on all rows: {fit.outcome.failure}")
    classes = tuple(dataset.classes[label] for label in plan.whole.classes)
    model = Model(
        columns=dataset.columns,
        task_column=None if pooled else dataset.task_column,
        tasks=() if pooled else dataset.tasks,
        classes=tuple(map(int, classes)) if dataset.numbered else classes,
        preprocessor=plan.whole.preprocessor,
        classifier=fit.classifier,
    )
    return Winner(model, fit.outcome.solver)
