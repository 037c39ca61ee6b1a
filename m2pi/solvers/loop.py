"""The working-set loop that both solvers share."""

import math
from dataclasses import dataclass

import numpy as np

from m2pi.solvers.clarabel import clarabel_seconds, clarabel_step
from m2pi.solvers.contract import Solver
from m2pi.solvers.dual import Dual
from m2pi.solvers.part import Part, narrow
from m2pi.solvers.smo import smo_step
from m2pi.solvers.working_set import Subproblem, gather

CLARABEL_ROWS = 500  # `auto` is Clarabel up to this many rows,
CLARABEL_ENTRIES = 5000  # and this many rows × classes

ROUND_PASSES = 600  # passes before the working set is chosen afresh
REDUCTION, LARGE_REDUCTION = 0.05, 0.15  # the most that one round tries to shrink its gap by
LARGE_ENTRIES = 3000  # from which passes cost more than choosing the working set again
ROUGH_TOL = 1e-3  # how far a warm start goes, to find the working set
PART_TOL = 0.7  # the share of the tolerance that is not left for rows that are set aside
CLARABEL_ROOM = 2**23  # the most entries of the blocks that Clarabel is given
CLARABEL_BYTES = 200  # what cvxpy and Clarabel need for each of them

SMO = Solver("smo", smo_step, max_rounds=2000, single_precision=True, narrows=True)
CLARABEL = Solver(
    "clarabel",
    clarabel_step,
    max_rounds=30,
    min_rounds=1,
    room=CLARABEL_ROOM,
    seconds=clarabel_seconds,
    warm_start=SMO,
)
SOLVERS = {solver.name: solver for solver in (CLARABEL, SMO)}


@dataclass(frozen=True)
class SolverConfig:
    """How a fit is solved. `solver` is a key of SOLVERS."""

    solver: str
    tol: float
    max_passes: int
    seconds: float = math.inf  # for each fit, by Solver.seconds; past them SMO's answer stands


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
    seconds: float  # by Solver.seconds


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
    solver, tol = SOLVERS[solver_config.solver], solver_config.tol
    max_passes, passes, fallback = solver_config.max_passes, 0, ""
    if solver.warm_start is not None:
        rough = _descend(dual, solver.warm_start, min(ROUGH_TOL, tol), max_passes // 5, buffer)
        passes, fallback = rough.passes, solver.warm_start.name
    descent = _descend(dual, solver, tol, max_passes, buffer, solver_config.seconds)

    answered, seconds = solver.name, descent.seconds
    if descent.rounds < solver.min_rounds:
        answered = fallback if descent.gave_up else ""
    if solver.warm_start is not None and descent.gave_up and descent.gap > tol:
        descent, answered = _descend(dual, solver.warm_start, tol, max_passes, buffer), fallback
    failure = ""
    if not descent.gap <= tol:
        failure = (
            f"{answered or solver.name} reached its cap on work with a relative duality gap of "
            f"{descent.gap:.2g}, above the tolerance {tol:g}; β, γ or σ may be too small, or the "
            "columns may differ greatly in scale"
        )
    return Outcome(descent.gap, passes + descent.passes, failure, answered, seconds)


@dataclass(frozen=True)
class _Descent:
    gap: float
    passes: int
    rounds: int  # those that the solver answered
    seconds: float
    gave_up: bool


def _descend(
    dual: Dual,
    solver: Solver,
    tol: float,
    max_passes: int,
    buffer: np.ndarray,
    seconds: float = math.inf,
    rounds: int = 0,
) -> _Descent:
    """Measure the gap, choose a working set, solve it; repeat."""
    gap, passes, spent = dual.measure(tol), 0, 0.0
    while rounds < solver.max_rounds and passes < max_passes:
        if gap.relative <= tol and rounds >= solver.min_rounds:
            break
        if solver.narrows and (part := narrow(dual, tol)):
            within = tol if isinstance(dual, Part) else PART_TOL * tol
            own = _descend(part, solver, within, max_passes - passes, buffer, rounds=rounds)
            if own.rounds > rounds:
                part.rejoin(tol)
                del part
                gap, passes, rounds = dual.measure(tol), passes + own.passes, own.rounds
                continue
        sub = gather(dual, gap, buffer[: solver.room], rounds)
        if not len(sub.values):
            break
        reduction = _reduction(sub, gap.relative, tol)
        step = None
        if spent + solver.seconds(sub) <= seconds:
            spent += solver.seconds(sub)
            step = solver.step(sub, reduction, min(ROUND_PASSES, max_passes - passes))
        if step is None:
            return _Descent(gap.relative, passes, rounds, spent, gave_up=True)
        dual.move(sub.classes, sub.columns, step.values)
        gap, passes, rounds = dual.measure(tol), passes + step.passes, rounds + 1
    return _Descent(gap.relative, passes, rounds, spent, gave_up=False)


def _reduction(sub: Subproblem, gap: float, tol: float) -> float:
    """What a round aims to shrink its own gap by.

    Rows that are left out or enter later undo some of that. But a rough early round leaves
    needless support vectors, so only a late one aims lower.
    """
    least = LARGE_REDUCTION if len(sub.values) >= LARGE_ENTRIES and gap < 1 else REDUCTION
    least = max(least, 0.5 * sub.left_out * (gap < 0.5))
    return min(max(0.5 * tol / gap, least), 0.5) if gap else 0.5
