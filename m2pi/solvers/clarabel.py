"""Solve a subproblem exactly: stated in cvxpy, solved by Clarabel."""

import warnings
from contextlib import suppress

import numpy as np

from m2pi.solvers.contract import Step
from m2pi.solvers.working_set import Subproblem

ZERO = 1e-7  # an interior-point method never quite reaches a bound; this share of a step is none
# Next to the optimum, steps are tiny and the bounds so far off that Clarabel may call the problem
# unbounded. It is then asked again, with no step longer than this.
REACH = 1e3
SETTINGS = {"direct_solve_method": "faer", "max_threads": 1, "iterative_refinement_enable": False}


def clarabel_step(sub: Subproblem, reduction: float, max_passes: int) -> Step | None:
    """The optimum, which meets any `reduction` and takes no passes."""
    values = solve_clarabel(sub)
    return None if values is None else Step(values, 0)


def clarabel_seconds(sub: Subproblem) -> float:
    """What a step takes on a slow core. It is reckoned, not timed, so that results never vary."""
    return 0.005 + (len(sub.values) / 2100) ** 2


def solve_clarabel(sub: Subproblem) -> np.ndarray | None:
    """The entries' optimal values, or None if Clarabel has no answer."""
    import cvxpy as cp  # it takes a second, which a fit by SMO should not pay
    import scipy.sparse as sparse

    # Each variable is scaled so that the quadratic form has a unit diagonal and steps are near 1.
    blocks = [sub.block(k) for k in np.unique(sub.classes)]
    unit = np.concatenate([np.diag(block) for block in blocks]) ** -0.5
    sums = sub.row_sums[sub.row_of]
    size = np.minimum(sub.gradient * unit, sums / unit).max() or 1.0
    parts = np.split(unit, np.cumsum([len(block) for block in blocks])[:-1])
    form = sparse.block_diag(
        [b * np.outer(u, u) for b, u in zip(blocks, parts, strict=True)], "csc"
    )
    by_row = sparse.csr_array((np.ones(len(unit)), (sub.row_of, np.arange(len(unit)))))

    step = cp.Variable(len(unit))
    objective = 0.5 * cp.quad_form(step, cp.psd_wrap(form)) + sub.gradient * unit / size @ step
    for reach in (np.inf, REACH):
        least = -np.minimum(sub.values / (unit * size), reach)
        problem = cp.Problem(cp.Minimize(objective), [step >= least, by_row @ step == 0])
        # The gap judges the accuracy, and ValueError is for values that have overflowed.
        with warnings.catch_warnings(action="ignore"), suppress(cp.SolverError, ValueError):
            problem.solve(cp.CLARABEL, **SETTINGS)
        if step.value is not None:
            break
    else:
        return None
    values = sub.values + step.value * unit * size
    values[values < ZERO * unit * size] = 0.0
    # A row whose weight is lost in Clarabel's rounding stays where it was.
    values = np.where(np.bincount(sub.row_of, values)[sub.row_of] > 0, values, sub.values)
    return values / np.bincount(sub.row_of, values)[sub.row_of] * sums
