"""Solve a subproblem one row at a time: the SMO method that the paper leaves as future work."""

import numpy as np
from numba import njit

from m2pi.working_set import Subproblem

SKIP = 0.7  # a step that gains less than this share of the last pass's mean is not worth its cost
MOMENTUM_PASSES = 3  # passes between extrapolations; with fewer, the random order's noise builds up


def solve_smo(sub: Subproblem, reduction: float, max_passes: int) -> tuple[np.ndarray, int]:
    """The entries' values once their gap has shrunk by `reduction`, and the passes taken.

    Every few passes the point is pushed further along its recent course, as in Nesterov's method.
    That costs no kernel product, because the gradient is linear, and it cuts the passes that a
    small σ or β needs several times over. The next pass returns each row to its simplex.
    """
    values, gradient = sub.values.copy(), sub.gradient.astype(sub.blocks.dtype)
    passes = _descend(
        values,
        gradient,
        sub.blocks,
        sub.class_starts,
        sub.row_entries,
        sub.row_starts,
        sub.row_weights,
        reduction,
        max_passes,
    )
    # Rounding would leave a row that has returned to a vertex just off it, as a support vector.
    used = values > 0.0
    values[used & (np.bincount(sub.row_of, used) == 1)[sub.row_of]] = 1.0
    return values, passes


@njit(cache=True, nogil=True, error_model="numpy")
def _descend(
    values: np.ndarray,
    gradient: np.ndarray,
    blocks: np.ndarray,
    class_starts: np.ndarray,
    row_entries: np.ndarray,
    row_starts: np.ndarray,
    row_weights: np.ndarray,
    reduction: float,
    max_passes: int,
) -> int:
    # For each entry: where its line of H starts in `blocks`, and its class's range of entries.
    lines, at = np.empty((len(values), 3), np.int64), 0
    reach = np.empty(len(row_weights))  # 1 / curvature, which all the entries of a row share
    for k in range(len(class_starts) - 1):
        for entry in range(class_starts[k], class_starts[k + 1]):
            lines[entry, 0], lines[entry, 1] = at, class_starts[k]
            lines[entry, 2] = class_starts[k + 1]
            at += class_starts[k + 1] - class_starts[k]
    for row in range(len(row_weights)):
        own = row_entries[row_starts[row]]
        reach[row] = 1.0 / blocks[lines[own, 0] + own - lines[own, 1]]

    order, step = np.arange(len(row_weights)), np.empty(len(class_starts))
    last_values, last_gradient = values.copy(), gradient.copy()
    target = reduction * _gap(values, gradient, row_entries, row_starts, row_weights)
    least_gain, streak, passes = 0.0, 0, 0
    while passes < max_passes:
        passes += 1
        _shuffle(order, passes)
        gains, movers = 0.0, 0
        for turn in range(len(order)):
            row = order[turn]
            first, size = row_starts[row], row_starts[row + 1] - row_starts[row]
            gain = _row_step(values, gradient, row_entries, first, size, reach[row], step)
            gain *= row_weights[row]
            if gain <= 0.0:
                continue
            if gain < np.inf:
                gains, movers = gains + gain, movers + 1
            if gain < least_gain:
                continue
            for j in range(size):
                if step[j] != 0.0:
                    entry = row_entries[first + j]
                    values[entry] += step[j]
                    _axpy(
                        step[j], blocks, lines[entry, 0], gradient, lines[entry, 1], lines[entry, 2]
                    )
        least_gain = SKIP * gains / max(movers, 1)
        if passes % MOMENTUM_PASSES == 0 and passes < max_passes:
            if _gap(values, gradient, row_entries, row_starts, row_weights) <= target:
                break
            streak = _extrapolate(values, gradient, last_values, last_gradient, streak)
    return passes


@njit(cache=True, inline="always", error_model="numpy")
def _row_step(
    values: np.ndarray,
    gradient: np.ndarray,
    row_entries: np.ndarray,
    first: int,
    size: int,
    reach: float,
    step: np.ndarray,
) -> float:
    """Write the row's gradient step, projected on its simplex, and return the gain to first order.

    The gain is infinite for a row outside its simplex, so that its step is never skipped.
    """
    if size == 2:  # most rows, and it has a closed form
        one, other = row_entries[first], row_entries[first + 1]
        slope = np.float64(gradient[other]) - gradient[one]
        step[0] = min(max(0.5 * reach * slope, -values[one]), values[other])
        step[1] = -step[0]
        return np.inf if min(values[one], values[other]) < 0.0 else step[0] * slope

    level, outside = 0.0, False
    base = np.float64(gradient[row_entries[first]])
    for j in range(size):
        step[j] = (base - gradient[row_entries[first + j]]) * reach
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


@njit(cache=True, fastmath=True)
def _axpy(
    factor: float, blocks: np.ndarray, at: int, gradient: np.ndarray, start: int, stop: int
) -> None:
    scale = blocks.dtype.type(factor)
    source, target = np.uint64(at), np.uint64(start)  # unsigned indices let the loop vectorise
    for j in range(np.uint64(stop - start)):
        gradient[target + j] += scale * blocks[source + j]


@njit(cache=True)
def _extrapolate(
    values: np.ndarray,
    gradient: np.ndarray,
    last_values: np.ndarray,
    last_gradient: np.ndarray,
    streak: int,
) -> int:
    """Apply momentum that grows with the streak of falls in the objective; return the streak."""
    rise = 0.0
    for entry in range(len(values)):
        rise += (values[entry] - last_values[entry]) * (gradient[entry] + last_gradient[entry])
    streak = streak + 1 if rise < 0.0 else 0
    momentum = max(streak - 1, 0) / (streak + 2)
    for entry in range(len(values)):
        value, slope = values[entry], gradient[entry]
        values[entry] += momentum * (value - last_values[entry])
        gradient[entry] += momentum * (slope - last_gradient[entry])
        last_values[entry], last_gradient[entry] = value, slope
    return streak


@njit(cache=True)
def _shuffle(order: np.ndarray, seed: int) -> None:
    """A repeatable shuffle, by a linear congruential generator that shares no state."""
    state = np.uint64(seed)
    for i in range(len(order) - 1, 0, -1):
        state = state * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
        j = ((state >> np.uint64(32)) * np.uint64(i + 1)) >> np.uint64(32)
        order[i], order[j] = order[j], order[i]


@njit(cache=True)
def _gap(
    values: np.ndarray,
    gradient: np.ndarray,
    row_entries: np.ndarray,
    row_starts: np.ndarray,
    row_weights: np.ndarray,
) -> float:
    gap = 0.0
    for row in range(len(row_weights)):
        least, mean = np.inf, 0.0
        for at in range(row_starts[row], row_starts[row + 1]):
            least = min(least, gradient[row_entries[at]])
            mean += values[row_entries[at]] * gradient[row_entries[at]]
        gap += row_weights[row] * (mean - least)
    return gap
