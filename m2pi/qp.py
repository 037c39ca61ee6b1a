"""Solve a subproblem exactly: stated in cvxpy, solved by Clarabel."""

import warnings

import cvxpy as cp
import numpy as np
import scipy.sparse as sparse

from m2pi.working_set import Subproblem

ZERO = 1e-7  # an interior-point method never quite reaches a bound; this share of a step is none
SETTINGS = {"direct_solve_method": "faer", "max_threads": 1, "iterative_refinement_enable": False}


def solve_clarabel(sub: Subproblem) -> np.ndarray | None:
    """The entries' optimal values, or None if Clarabel has no answer."""
    # Each variable is scaled so that the quadratic form has a unit diagonal and steps are near 1.
    blocks = [sub.block(k) for k in np.unique(sub.classes)]
    unit = np.concatenate([np.diag(block) for block in blocks]) ** -0.5
    size = np.minimum(sub.gradient * unit, 1.0 / unit).max() or 1.0
    parts = np.split(unit, np.cumsum([len(block) for block in blocks])[:-1])
    form = sparse.block_diag(
        [b * np.outer(u, u) for b, u in zip(blocks, parts, strict=True)], "csc"
    )
    row_sums = sparse.csr_array((np.ones(len(unit)), (sub.row_of, np.arange(len(unit)))))

    step = cp.Variable(len(unit))
    problem = cp.Problem(
        cp.Minimize(
            0.5 * cp.quad_form(step, cp.psd_wrap(form)) + sub.gradient * unit / size @ step
        ),
        [step >= -sub.values / (unit * size), row_sums @ step == 0],
    )
    try:
        with warnings.catch_warnings(action="ignore"):  # the duality gap judges the accuracy
            problem.solve(cp.CLARABEL, **SETTINGS)
    except (cp.SolverError, ValueError):  # the second is for values that have overflowed
        return None
    if step.value is None:
        return None
    values = sub.values + step.value * unit * size
    values[values < ZERO * unit * size] = 0.0
    return values / np.bincount(sub.row_of, values)[sub.row_of]
