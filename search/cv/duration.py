"""Forecast how long a search takes, from its size alone. The benchmarks check it."""

import math

from joblib import cpu_count

from m2pi.problem import MEMORY
from search.cv.plan import CLARABEL_SECONDS, Plan
from search.cv.subsets import subset_sizes
from search.cv.trial import Trial
from search.data.dataset import width
from search.models import MODELS

# Seconds, of a server's core.
START, CELL, TRIAL, FIT = 5.0, 2e-7, 0.015, 0.002
ENTRY, ENTRY_PER_FEATURE = 1.5e-9, 3.5e-11  # to compute a kernel value,
USE, USE_PER_CLASS = 1.5e-9, 1.5e-10  # and to use it in one fit
CLARABEL_FIT, CLARABEL_ROWS = 0.03, 1200  # the second, squared, gives the rest of a fit

SUPPORT = 0.5  # the share of the rows that a fit is taken to touch
LATER = {"": 3.0, "tasks": 1.3, "privileged": 1.7}  # multiply the opening's work, for later steps
PATHS_ON_MORE_ROWS = 7  # fitted on each later subset, and on all rows
ADAPTIVE_CPUS = 6  # about as many as its rounds keep busy


def cpus(plan: Plan) -> int:
    """Those that the forecast is for. A cluster's size is not known beforehand."""
    return plan.options.cpus or cpu_count()


def seconds(plan: Plan) -> float:
    """The whole command's time. How noisy the labels are may well double or halve it."""
    rows = len(plan.folds.of_row)
    held_out = rows // plan.folds.count
    own = rows - held_out
    work = sum(_trial(plan, trial, trial.subset or own, held_out) for trial in plan.trials)
    busy = min(cpus(plan), len(plan.trials))
    if plan.options.adaptive:
        sizes, busy = subset_sizes(own), min(busy, ADAPTIVE_CPUS)
        work *= math.prod(
            LATER[part] for part in {""}.union(*(MODELS[grid.model].parts for grid in plan.grids))
        )
        more = sum(_path(plan, size, held_out, 2) for size in [*sizes, own][1:])
        work += len(plan.grids) * PATHS_ON_MORE_ROWS * more
    if plan.final_solver == "clarabel":
        bound = CLARABEL_SECONDS if plan.options.solver == "auto" else math.inf
        work += min(plan.final_fits * _clarabel(own), bound)
    refits = len(plan.grids) * _path(plan, rows, 0, 1) / min(cpus(plan), ADAPTIVE_CPUS)
    return START + CELL * plan.training_data.features.size + work / busy + refits


def _trial(plan: Plan, trial: Trial, rows: int, held_out: int) -> float:
    corrected = sum(map(math.isfinite, trial.gammas))  # these fits have twice the variables
    fits = len(trial.betas) * (len(trial.gammas) + corrected)
    screened = plan.options.adaptive and plan.solver_config.solver == "clarabel"
    return TRIAL + _path(plan, rows, held_out, fits) + screened * fits * _clarabel(rows)


def _path(plan: Plan, rows: int, held_out: int, fits: int) -> float:
    entry = ENTRY + ENTRY_PER_FEATURE * width(plan.dataset.columns)
    entry += fits * (USE + USE_PER_CLASS * len(plan.judge.frequencies))
    again = 1.5 if 4 * SUPPORT * rows**2 > MEMORY else 1.0  # rows of Q that do not fit
    return fits * FIT + again * SUPPORT * rows * (rows + held_out) * entry


def _clarabel(rows: int) -> float:
    return CLARABEL_FIT + (rows / CLARABEL_ROWS) ** 2
