"""Solve a subproblem one row at a time: the SMO method that the paper leaves as future work."""

import numpy as np

from m2pi.solvers.contract import Step
from m2pi.solvers.jit import njit
from m2pi.solvers.working_set import Subproblem, line_starts

SKIP = 1.2  # a step that gains less than this many times the last pass's mean is put off,
LARGE_SKIP, LARGE_BLOCK = 2.0, 1000  # or this many, where a class has so many entries to update
MOMENTUM_PASSES = 3  # passes between extrapolations; with fewer, the random order's noise builds up
PLAIN_PASSES = 9  # before any multipliers; sooner, they double a cold fit's rounds
MOST_RELAXATION = 0.999  # the largest share of v vᵀ that is left to the multipliers


def smo_step(sub: Subproblem, reduction: float, max_passes: int) -> Step:
    """The entries' values once their gap has shrunk by `reduction`, and the passes taken.

    Two devices cut the passes that a small σ or β needs. docs/solver.md explains them.

    Momentum: every few passes the point is pushed further along its recent course. That costs no
    kernel product, since the gradient is linear. The next pass returns each row to its simplex.

    The method of multipliers: at small σ most of the curvature is a rank-one part v vᵀ, with
    v = `row_common`. Steps feel only 1 − `relaxation` of it at once. The rest reaches them through
    each class's multiplier, whose `lag` behind ⟨v, Δ⟩ fades with each pass.
    """
    values, gradient = sub.values.copy(), sub.gradient.astype(sub.blocks.dtype)
    passes = _descend(
        values,
        gradient,
        sub.blocks,
        sub.classes,
        sub.class_starts,
        sub.row_entries,
        sub.row_starts,
        sub.row_sums,
        sub.row_scales,
        sub.row_common,
        reduction,
        max_passes,
    )
    # Rounding would leave a row that has returned to a vertex just off it, as a support vector.
    used = values > 0.0
    alone = used & (np.bincount(sub.row_of, used) == 1)[sub.row_of]
    values[alone] = sub.row_sums[sub.row_of[alone]]
    return Step(values, passes)


@njit(nogil=True, error_model="numpy")
def _descend(
    values: np.ndarray,
    gradient: np.ndarray,
    blocks: np.ndarray,
    classes: np.ndarray,
    class_starts: np.ndarray,
    row_entries: np.ndarray,
    row_starts: np.ndarray,
    row_sums: np.ndarray,
    row_scales: np.ndarray,
    row_common: np.ndarray,
    reduction: float,
    max_passes: int,
) -> int:
    lines, rows = line_starts(class_starts), len(row_scales)
    reach = np.empty(rows)  # 1 / curvature, which all the entries of a row share
    for row in range(rows):
        own = row_entries[row_starts[row]]
        reach[row] = 1.0 / blocks[lines[own] + own - class_starts[classes[own]]]

    order, step, lag = np.arange(rows), np.empty(len(class_starts)), np.zeros(len(class_starts))
    last_values, last_gradient, last_lag = values.copy(), gradient.copy(), lag.copy()
    target = reduction * _gap(values, gradient, row_entries, row_starts, row_sums, row_scales)
    skip = LARGE_SKIP if np.diff(class_starts).max() >= LARGE_BLOCK else SKIP
    two = len(class_starts) == 3  # then only the difference of a row's slopes matters
    least_gain, relaxation, streak, passes = 0.0, 0.0, 0, 0
    while passes < max_passes:
        if passes == PLAIN_PASSES:
            relaxation = _relax(reach, row_common)
        passes += 1
        _shuffle(order, passes)
        gains, movers, best = 0.0, 0, 0.0
        for turn in range(rows):
            row = order[turn]
            first, size = row_starts[row], row_starts[row + 1] - row_starts[row]
            for j in range(size):
                entry = row_entries[first + j]
                step[j] = gradient[entry] - row_common[row] * lag[classes[entry]]
            gain = row_scales[row] * _row_step(values, row_entries, first, size, reach[row], step)
            if 0.0 < gain < np.inf:
                gains, movers, best = gains + gain, movers + 1, max(best, gain)
            if gain <= least_gain:
                continue
            for j in range(size):
                if step[j] != 0.0:
                    entry = row_entries[first + j]
                    k = classes[entry]
                    values[entry] += step[j]
                    lag[k] += relaxation * row_common[row] * step[j]
                    if not (two and k):
                        start, stop = class_starts[k], class_starts[k + 1]
                        _axpy((1 + two) * step[j], blocks, lines[entry], gradient, start, stop)
        least_gain = min(skip * gains / max(movers, 1), 0.5 * best)
        if passes % MOMENTUM_PASSES == 0 and passes < max_passes:
            if _gap(values, gradient, row_entries, row_starts, row_sums, row_scales) <= target:
                break
            streak = streak + 1 if _rise(values, gradient, last_values, last_gradient) < 0.0 else 0
            momentum = max(streak - 1, 0) / (streak + 2)
            _push(values, last_values, momentum)
            _push(gradient, last_gradient, momentum)
            _push(lag, last_lag, momentum)
        for k in range(len(lag)):
            lag[k] *= relaxation
    return passes


@njit(error_model="numpy")
def _relax(reach: np.ndarray, common: np.ndarray) -> float:
    """Take so much of v² out of each curvature that, on average, what is left matches the rest."""
    share, count = 0.0, 0
    for row in range(len(reach)):
        share += common[row] ** 2 * reach[row]
        count += common[row] > 0.0
    relaxation = min(2.0 - count / share, MOST_RELAXATION) if 2.0 * share > count else 0.0
    for row in range(len(reach)):
        reach[row] /= 1.0 - relaxation * common[row] ** 2 * reach[row]
    return relaxation


@njit(inline="always", error_model="numpy")
def _row_step(
    values: np.ndarray,
    row_entries: np.ndarray,
    first: int,
    size: int,
    reach: float,
    step: np.ndarray,
) -> float:
    """Replace the row's slopes in `step` by its projected step, and return the first-order gain.

    The gain is infinite for a row outside its simplex, so that its step is never skipped.
    """
    if size == 2:  # most rows, and it has a closed form
        one, other = row_entries[first], row_entries[first + 1]
        slope = step[1] - step[0]
        step[0] = min(max(0.5 * reach * slope, -values[one]), values[other])
        step[1] = -step[0]
        return np.inf if min(values[one], values[other]) < 0.0 else step[0] * slope

    level, outside = 0.0, False
    base = step[0]
    for j in range(size):
        step[j] = (base - step[j]) * reach
        level += step[j]
        outside |= values[row_entries[first + j]] < 0.0
    level /= size
    # Michelot's projection: the level rises, and the entries above zero dwindle, until both rest.
    free = size
    for _ in range(size):
        total, count = 0.0, 0
        for j in range(size):
            value = values[row_entries[first + j]]
            above = step[j] - level > -value
            total += step[j] if above else -value
            count += above
        if count >= free or count == 0:
            break
        level, free = total / count, count
    gain = 0.0
    for j in range(size):
        projected = max(step[j] - level, -values[row_entries[first + j]])
        gain += projected * step[j]
        step[j] = projected
    return np.inf if outside else gain / reach


@njit(fastmath=True)
def _axpy(
    factor: float, blocks: np.ndarray, at: int, gradient: np.ndarray, start: int, stop: int
) -> None:
    scale = blocks.dtype.type(factor)
    source, target = np.uint64(at), np.uint64(start)  # unsigned indices let the loop vectorise
    for j in range(np.uint64(stop - start)):
        gradient[target + j] += scale * blocks[source + j]


@njit()
def _rise(
    values: np.ndarray, gradient: np.ndarray, last_values: np.ndarray, last_gradient: np.ndarray
) -> float:
    """Twice the objective's change since the last values."""
    rise = 0.0
    for entry in range(len(values)):
        rise += (values[entry] - last_values[entry]) * (gradient[entry] + last_gradient[entry])
    return rise


@njit()
def _push(now: np.ndarray, last: np.ndarray, momentum: float) -> None:
    for i in range(len(now)):
        now[i], last[i] = now[i] + momentum * (now[i] - last[i]), now[i]


@njit()
def _shuffle(order: np.ndarray, seed: int) -> None:
    """A repeatable shuffle, by a linear congruential generator that shares no state."""
    state = np.uint64(seed)
    for i in range(len(order) - 1, 0, -1):
        state = state * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
        j = ((state >> np.uint64(32)) * np.uint64(i + 1)) >> np.uint64(32)
        order[i], order[j] = order[j], order[i]


@njit()
def _gap(
    values: np.ndarray,
    gradient: np.ndarray,
    row_entries: np.ndarray,
    row_starts: np.ndarray,
    row_sums: np.ndarray,
    row_scales: np.ndarray,
) -> float:
    gap = 0.0
    for row in range(len(row_scales)):
        least, mean = np.inf, 0.0
        for at in range(row_starts[row], row_starts[row + 1]):
            least = min(least, gradient[row_entries[at]])
            mean += values[row_entries[at]] * gradient[row_entries[at]]
        gap += row_scales[row] * (mean - row_sums[row] * least)
    return gap
