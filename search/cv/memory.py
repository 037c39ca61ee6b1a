"""Estimate the memory that a search needs, and refuse one that cannot fit."""

from collections.abc import Sequence
from dataclasses import dataclass

from m2pi.problem import block_room, kernel_bytes
from m2pi.sample import Sample
from m2pi.solvers.loop import CLARABEL_BYTES, CLARABEL_ROOM, SolverConfig
from search.cv.grid import Grid, Space
from search.data.limits import DRIVER, FEATURE_COPIES, WORKER, check_memory

CLASS_ARRAYS = 24  # arrays of rows × classes that the solver holds at once
LATER_SETTINGS = 100  # that a search which may widen its axes is taken to add, for each model


@dataclass(frozen=True)
class Memory:
    """Upper estimates, in bytes."""

    trial: int
    driver: int  # without its refit, which needs what a trial does and runs after them


def estimate_memory(
    sample: Sample,
    fold_rows: int,
    spaces: Sequence[Space],
    grids: Sequence[Grid],
    solver_config: SolverConfig,
    scored: bool,
) -> Memory:
    """What one trial and the driver need. Raises TableError if this machine cannot hold both.

    If the settings are `scored`, the driver holds their scores and losses beside their predictions.
    """
    rows, settings = len(sample.labels), {setting for grid in grids for setting in grid.settings}
    widens = any(not own.fixed for space in spaces for own in space.ranges.values())
    least_beta, itemsize = min(setting.beta for setting in settings), 8 if widens else 4
    for scale, kernel in {(setting.scaling.scale, setting.kernel) for setting in settings}:
        dtype = spaces[0].trainer(scale).precision(kernel, least_beta, solver_config)
        itemsize = max(itemsize, dtype().itemsize)
    privileged = sample.privileged is not None
    data = sample.features.nbytes + (0 if sample.privileged is None else sample.privileged.nbytes)
    room = block_room(fold_rows, sample.classes, itemsize)
    trial = WORKER + FEATURE_COPIES * data + CLASS_ARRAYS * 8 * rows * sample.classes
    trial += kernel_bytes(fold_rows, rows - fold_rows, privileged, itemsize) + room * itemsize
    if solver_config.solver == "clarabel":
        trial += CLARABEL_BYTES * min(CLARABEL_ROOM, (2 * fold_rows) ** 2)
    tried = sum(len(grid.settings) + LATER_SETTINGS * widens for grid in grids)
    predictions = rows * tried * (20 + 4 * sample.classes if scored else 4)
    memory = Memory(trial, DRIVER + FEATURE_COPIES * data + predictions)
    check_memory(
        memory.driver + memory.trial,
        f"{rows:,} rows, {sample.classes} classes and {len(settings):,} settings; use fewer",
    )
    return memory
