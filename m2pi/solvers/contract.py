"""All that the working-set loop knows of a solver."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from m2pi.solvers.working_set import Subproblem


@dataclass(frozen=True)
class Step:
    """New values for a subproblem's entries, and the passes over its rows that they took."""

    values: np.ndarray
    passes: int


@dataclass(frozen=True)
class Solver:
    """`step(subproblem, reduction, max_passes)` returns a feasible Step, or None if it has none.

    It shrinks the subproblem's gap by `reduction` or more, unless it runs out of passes.
    """

    name: str
    step: Callable[[Subproblem, float, int], Step | None]
    max_rounds: int
    min_rounds: int = 0  # taken even from a start that is within the tolerance
    room: int | None = None  # the most entries of the blocks that it is given
    single_precision: bool = False  # whether it can work with blocks of float32
    narrows: bool = False  # whether rows are set aside for it when Q outgrows its buffer
    seconds: Callable[[Subproblem], float] = lambda sub: 0.0  # that a step is taken to cost
    warm_start: "Solver | None" = None  # goes first, and its point stands if there is no answer
