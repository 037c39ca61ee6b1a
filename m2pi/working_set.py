"""Choose the entries of A and B worth moving, and gather their small quadratic programme."""

from dataclasses import dataclass

import numpy as np
from numba import njit

from m2pi.dual import Dual, Gap
from m2pi.gram import Gram

FIRST_ROWS = 128  # admitted at a cold start, when all rows tie; each later round doubles them


@dataclass(frozen=True)
class Subproblem:
    """Minimise ⟨gradient, Δ⟩ + ½ Σ_k Δ_kᵀ H_k Δ_k, keeping each row of values + Δ on the simplex.

    Entries are sorted by class. The quadratic form never couples two classes.
    """

    classes: np.ndarray  # (entries,)
    columns: np.ndarray  # (entries,), of Dual.alpha
    values: np.ndarray  # (entries,)
    gradient: np.ndarray  # (entries,), less its row's minimum
    class_starts: np.ndarray  # (classes + 1,), into the entries
    blocks: np.ndarray  # each H_k, flattened, one after the other
    row_entries: np.ndarray  # (entries,), the entries grouped by row
    row_starts: np.ndarray  # (rows + 1,), into row_entries
    row_weights: np.ndarray  # (rows,), what a unit of the row's gap adds to the relative gap

    def block(self, k: int) -> np.ndarray:
        """H_k."""
        sizes = np.diff(self.class_starts)
        start = (sizes[:k] ** 2).sum()
        return self.blocks[start : start + sizes[k] ** 2].reshape(sizes[k], sizes[k])


def gather(dual: Dual, gap: Gap, buffer: np.ndarray, rounds: int) -> Subproblem:
    """The rows that are off the vertices or want to move, until `buffer` is full.

    A row brings its entries in use and its worst violators. Rows that rest on a vertex stay out,
    so the many rows that noisy labels push to a bound cost nothing.
    """
    violation, in_use = _violations(dual.alpha, dual.gradient)
    weights = np.where(np.arange(len(violation)) < dual.rows, 1 / gap.scale_a, 1 / gap.scale_b)
    candidates = _candidates(dual, violation, in_use, rounds)

    grams = [dual.q] if dual.q_star is None or np.isinf(dual.gamma) else [dual.q, dual.q_star]
    limits = [len(gram.values) for gram in grams if len(gram.values) < dual.rows]
    candidates = candidates[: min(limits, default=len(candidates))]
    chosen = _choose(dual.alpha, dual.gradient, dual.rows, candidates, in_use, len(buffer))
    classes, columns = np.divmod(np.flatnonzero(chosen), chosen.shape[1])
    class_starts = np.searchsorted(classes, np.arange(len(chosen) + 1))

    row_entries = np.argsort(columns, kind="stable")
    row_starts = np.flatnonzero(np.diff(columns[row_entries], prepend=-1, append=-1))
    rows = columns[row_entries[row_starts[:-1]]]
    gradient = dual.gradient[classes, columns]
    least = np.minimum.reduceat(gradient[row_entries], row_starts[:-1])
    gradient[row_entries] -= np.repeat(least, np.diff(row_starts))

    dual.q.load(rows[rows < dual.rows])
    _gather_q(dual.q.values, dual.q.slot, 1 / dual.beta, columns, class_starts, buffer)
    for q_star in grams[1:]:
        _add_privileged(q_star, dual.gamma, rows, columns, class_starts, buffer)
    values = dual.alpha[classes, columns]
    return Subproblem(
        classes,
        columns,
        values,
        gradient,
        class_starts,
        buffer,
        row_entries,
        row_starts,
        weights[rows],
    )


def _candidates(dual: Dual, violation: np.ndarray, in_use: np.ndarray, rounds: int) -> np.ndarray:
    """The rows that may enter, violators first, in a scattered order that differs each round.

    The worst violators tend to be alike, so when not all can enter, a sample of them does better.
    """
    rows = np.flatnonzero((violation > 0) | (in_use > 1))
    scatter = np.random.default_rng(rounds).random(len(rows))
    rows = rows[np.argsort(scatter + (violation[rows] == 0))]
    idle = np.zeros(len(violation), bool)
    idle[: dual.rows] = dual.alpha[dual.labels, np.arange(dual.rows)] == 1.0
    quota = max(FIRST_ROWS << min(rounds, 30), dual.rows - idle.sum())
    return rows[~idle[rows] | (np.cumsum(idle[rows]) <= quota)]


def _add_privileged(
    q_star: Gram,
    gamma: float,
    rows: np.ndarray,
    columns: np.ndarray,
    class_starts: np.ndarray,
    buffer: np.ndarray,
) -> None:
    q_star.load(np.unique(rows % len(q_star.slot)))
    _add_q_star(
        q_star.values,
        q_star.slot,
        q_star.first,
        q_star.last,
        1 / gamma,
        columns,
        class_starts,
        buffer,
    )


@njit(cache=True, nogil=True)
def _violations(alpha: np.ndarray, gradient: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each row: its steepest entry in use less its flattest entry, and its entries in use."""
    rows = alpha.shape[1]
    least, most, in_use = np.full(rows, np.inf), np.full(rows, -np.inf), np.zeros(rows, np.int64)
    for k in range(len(alpha)):
        for i in range(rows):
            slope, used = gradient[k, i], alpha[k, i] > 0.0
            least[i] = min(least[i], slope)
            most[i] = max(most[i], slope if used else -np.inf)
            in_use[i] += used
    for i in range(rows):
        most[i] -= least[i]
    return most, in_use


@njit(cache=True, nogil=True)
def _choose(
    alpha: np.ndarray,
    gradient: np.ndarray,
    rows: int,
    candidates: np.ndarray,
    in_use: np.ndarray,
    room: int,
) -> np.ndarray:
    """Mark the entries of the candidate rows, in order, while their blocks fit in `room`."""
    classes = len(alpha)
    chosen = np.zeros(alpha.shape, np.bool_)
    sizes = np.zeros(classes, np.int64)
    for i in candidates:
        most = -np.inf
        for k in range(classes):
            if alpha[k, i] > 0.0:
                chosen[k, i], most = True, max(most, gradient[k, i])
        # B's entries are nearly tied, so admitting several at once would swell the working set.
        for _ in range(max(2, in_use[i]) if i < rows else 1):
            best, least = -1, most
            for turn in range(classes):
                k = (turn + i) % classes  # rows break their ties differently
                if gradient[k, i] < least and not chosen[k, i]:
                    best, least = k, gradient[k, i]
            if best < 0:
                break
            chosen[best, i] = True
        for k in range(classes):
            if chosen[k, i]:
                room -= 2 * sizes[k] + 1
                sizes[k] += 1
        if room < 0:
            for k in range(classes):
                chosen[k, i] = False
            break
    return chosen


@njit(cache=True, nogil=True)
def _gather_q(
    values: np.ndarray,
    slot: np.ndarray,
    weight: float,
    columns: np.ndarray,
    class_starts: np.ndarray,
    buffer: np.ndarray,
) -> None:
    """Write Q / β between the entries of A, and zero wherever B takes part."""
    at, factor = 0, values.dtype.type(weight)
    for k in range(len(class_starts) - 1):
        members = columns[class_starts[k] : class_starts[k + 1]]
        size, in_a = len(members), 0
        while in_a < size and members[in_a] < len(slot):
            in_a += 1
        picks = members[:in_a].astype(np.uint32)
        for row in range(size):
            target = buffer[at : at + size]
            at += size
            if row < in_a:
                source = values[slot[members[row]]]
                for j in range(in_a):
                    target[j] = factor * source[picks[j]]
            target[in_a if row < in_a else 0 :] = 0.0


@njit(cache=True, nogil=True)
def _add_q_star(
    values: np.ndarray,
    slot: np.ndarray,
    first: np.ndarray,
    last: np.ndarray,
    weight: float,
    columns: np.ndarray,
    class_starts: np.ndarray,
    buffer: np.ndarray,
) -> None:
    """Add Q* / γ between all the entries of one task, whether of A or of B."""
    at, factor, rows = 0, values.dtype.type(weight), len(slot)
    for k in range(len(class_starts) - 1):
        members = columns[class_starts[k] : class_starts[k + 1]]
        picks = np.empty(len(members), np.uint32)
        for j in range(len(members)):
            picks[j] = members[j] % rows - first[members[j] % rows]
        for member in members:
            i = member % rows
            source = values[slot[i]]
            for offset in (0, rows):
                start = np.searchsorted(members, offset + first[i])
                stop = np.searchsorted(members, offset + last[i])
                target, own = buffer[at + start : at + stop], picks[start:stop]
                for j in range(len(own)):
                    target[j] += factor * source[own[j]]
            at += len(members)
