"""The working-set loop that both solvers share."""

from dataclasses import dataclass

import numpy as np

from m2pi.solvers.dual import Dual
from m2pi.solvers.smo import solve_smo
from m2pi.solvers.working_set import gather

SOLVERS = ("auto", "clarabel", "smo")
CLARABEL_ROWS = 500  # `auto` is Clarabel up to this many rows,
CLARABEL_ENTRIES = 5000  # and this many rows × classes

MAX_ROUNDS = 2000
MAX_CLARABEL_ROUNDS = 30
ROUND_PASSES = 600  # SMO passes before the working set is chosen afresh
REDUCTION = 0.05  # the most that one round tries to shrink its gap by
ROUGH_TOL = 1e-3  # how far SMO goes to find Clarabel's working set
CLARABEL_ROOM = 2**23  # the most entries of the blocks that Clarabel is given
CLARABEL_BYTES = 200  # what cvxpy and Clarabel need for each of them


@dataclass(frozen=True)
class SolverConfig:
    """How a fit is solved. `solver` is "clarabel" or "smo"."""

    solver: str
    tol: float
    max_passes: int


@dataclass(frozen=True)
class Outcome:
    """How a fit ended. `failure` is empty if the relative `gap` is within the tolerance.

    `solver` is the one whose answer stands, which is SMO if Clarabel gave none. It is empty if
    the optimum lies on the vertices, where Clarabel is left nothing to solve.
    """

    gap: float
    passes: int
    failure: str
    solver: str


def choose_solver(solver: str, rows: int, classes: int) -> str:
    """Resolve `auto`: Clarabel where a fit takes it a fraction of a second."""
    if solver != "auto":
        return solver
    return "clarabel" if rows <= CLARABEL_ROWS and rows * classes <= CLARABEL_ENTRIES else "smo"


def pass_limit(rows: int) -> int:
    """The default cap on SMO passes. Small problems, whose passes are cheap, get more."""
    return max(20_000, 10**7 // rows)


def solve(dual: Dual, solver_config: SolverConfig, buffer: np.ndarray) -> Outcome:
    """Move `dual` to its optimum. `buffer` holds the blocks, and so bounds the working set."""
    if solver_config.solver == "smo":
        gap, passes, _ = _descend(dual, "smo", solver_config.tol, solver_config.max_passes, buffer)
        solver = "smo"
    else:
        rough = min(ROUGH_TOL, solver_config.tol)
        _, passes, _ = _descend(dual, "smo", rough, solver_config.max_passes // 5, buffer)
        gap, _, solver = _descend(dual, "clarabel", solver_config.tol, 1, buffer[:CLARABEL_ROOM])
    if gap <= solver_config.tol:
        return Outcome(gap, passes, "", solver)
    return Outcome(
        gap,
        passes,
        f"{solver or solver_config.solver} reached its cap on work with a relative duality gap of "
        f"{gap:.2g}, above the tolerance {solver_config.tol:g}; β, γ or σ may be too small, or the "
        "columns may differ greatly in scale",
        solver,
    )


def _descend(
    dual: Dual, solver: str, tol: float, max_passes: int, buffer: np.ndarray
) -> tuple[float, int, str]:
    """Measure the gap, choose a working set, solve it; repeat.

    Returns the gap, SMO's passes, and the solver whose answer stands.
    """
    gap, passes, answered = dual.measure(tol), 0, ""
    for rounds in range(MAX_ROUNDS if solver == "smo" else MAX_CLARABEL_ROUNDS):
        # Clarabel always has the last word, even where SMO's start is within the tolerance.
        if (gap.relative <= tol and (solver == "smo" or rounds)) or passes >= max_passes:
            break
        sub = gather(dual, gap, buffer, rounds)
        if not len(sub.values):
            break
        if solver == "smo":
            reduction = min(max(0.5 * tol / gap.relative, REDUCTION), 0.5)
            values, taken = solve_smo(sub, reduction, min(ROUND_PASSES, max_passes - passes))
            passes += taken
        else:
            from m2pi.solvers.clarabel import solve_clarabel  # cvxpy takes a second to import

            answer = solve_clarabel(sub)
            if answer is None:
                answered = answered or "smo"
                break
            values = answer
        dual.move(sub.classes, sub.columns, values)
        gap, answered = dual.measure(tol), solver
    return gap.relative, passes, answered
