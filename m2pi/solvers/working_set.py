"""Choose the entries of A and B worth moving, and gather their small quadratic programme."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from m2pi.solvers.dual import Dual, Gap
from m2pi.solvers.jit import njit
from m2pi.threads import each, pieces

FIRST_ROWS = 128  # admitted at a cold start, when all rows tie; each later round doubles them
FAVOUR, FAVOUR_NEW = 0.75, 3.0  # the powers of its violation that give a row its odds of entering
FAVOUR_ROWS = 1000  # with fewer, the odds are even, as working them out would not pay
GATHER_ENTRIES = 1024  # whose lines one thread gathers at a time
NEAR_WORST = 0.3  # a row's further violators lie within this share of its violation from the worst


@dataclass(frozen=True)
class Subproblem:
    """Minimise ⟨gradient, Δ⟩ + ½ Σ_k Δ_kᵀ H_k Δ_k, keeping each row of values + Δ on its simplex.

    Entries are sorted by class. The quadratic form never couples two classes. If there are only
    two, each row has an entry in both, and they share one block.
    """

    classes: np.ndarray  # (entries,)
    columns: np.ndarray  # (entries,), of Dual.alpha
    values: np.ndarray  # (entries,)
    gradient: np.ndarray  # (entries,), less its row's minimum
    class_starts: np.ndarray  # (classes + 1,), into the entries
    blocks: np.ndarray  # each H_k, flattened, one after the other
    row_entries: np.ndarray  # (entries,), the entries grouped by row
    row_starts: np.ndarray  # (rows + 1,), into row_entries
    row_sums: np.ndarray  # (rows,), of the entries of each: its weight
    row_scales: np.ndarray  # (rows,), what a unit of the row's gap adds to the relative gap
    row_common: np.ndarray  # (rows,), v such that each H_k less v vᵀ is positive semidefinite
    left_out: float = 0.0  # the share of the rows that might enter, for which there was no room

    @cached_property
    def row_of(self) -> np.ndarray:
        """Each entry's row."""
        rows = np.empty_like(self.row_entries)
        rows[self.row_entries] = np.repeat(
            np.arange(len(self.row_scales)), np.diff(self.row_starts)
        )
        return rows

    def block(self, k: int) -> np.ndarray:
        """H_k."""
        sizes = np.diff(self.class_starts)
        start = 0 if len(sizes) == 2 else (sizes[:k] ** 2).sum()
        return self.blocks[start : start + sizes[k] ** 2].reshape(sizes[k], sizes[k])


def gather(dual: Dual, gap: Gap, buffer: np.ndarray, rounds: int) -> Subproblem:
    """The rows that are off the vertices or want to move, until `buffer` is full.

    A row brings its entries in use and its worst violators. Rows that rest on a vertex stay out,
    so the many rows that noisy labels push to a bound cost nothing.
    """
    violation, in_use = _violations(dual.alpha, dual.gradient)
    idle = np.zeros(len(violation), bool)  # the rows of A that are no support vectors
    idle[: dual.rows] = dual.alpha[dual.labels, np.arange(dual.rows)] >= dual.weights
    candidates = _candidates(dual, violation, in_use, idle, rounds)

    grams = [dual.q] if dual.q_star is None or np.isinf(dual.gamma) else [dual.q, dual.q_star]
    limits = [len(gram.values) for gram in grams if len(gram.values) < dual.rows]
    if limits:
        dual.q.touch(candidates % dual.rows)
    wanting, candidates = len(candidates), candidates[: min(limits, default=len(candidates))]
    chosen = _choose(dual.alpha, dual.gradient, dual.labels, idle, candidates, in_use, len(buffer))
    in_set = chosen.any(axis=0)
    if len(chosen) == 2:
        chosen &= chosen.all(axis=0)
    classes, columns = np.divmod(np.flatnonzero(chosen), chosen.shape[1])
    class_starts = np.searchsorted(classes, np.arange(len(chosen) + 1))

    row_entries = np.argsort(columns, kind="stable")
    row_starts = np.flatnonzero(np.diff(columns[row_entries], prepend=-1, append=-1))
    rows = columns[row_entries[row_starts[:-1]]]
    gradient = dual.gradient[classes, columns]
    least = np.minimum.reduceat(gradient[row_entries], row_starts[:-1])
    gradient[row_entries] -= np.repeat(least, np.diff(row_starts))

    dual.q.load(rows[rows < dual.rows])
    for star in grams[1:]:
        star.load(np.unique(rows % dual.rows))
    lines = row_entries[::2].copy() if len(chosen) == 2 else row_entries

    def write(place: slice) -> None:
        layout = classes, columns, class_starts, lines[place], buffer
        _write_q(dual.q.values, dual.q.slot, dual.q.unit / dual.beta, *layout)
        for star in grams[1:]:
            _add_q_star(star.values, star.slot, star.first, star.last, 1 / dual.gamma, *layout)

    each(write, pieces(len(lines), GATHER_ENTRIES), len(lines) * len(classes) / len(chosen))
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
        dual.weights[rows % dual.rows],
        np.where(rows < dual.rows, 1 / gap.scale_a, 1 / gap.scale_b),
        (rows < dual.rows) * dual.q.common_direction(rows % dual.rows) / np.sqrt(dual.beta),
        1 - np.count_nonzero(in_set) / max(wanting, 1),
    )


def _candidates(
    dual: Dual, violation: np.ndarray, in_use: np.ndarray, idle: np.ndarray, rounds: int
) -> np.ndarray:
    """The rows that may enter, in a random order that differs each round.

    The worst violators tend to be alike, so when not all can enter, a sample of them does better.
    Among rows between vertices it favours larger violations mildly. Among new rows, if rows of Q
    are costly, it does so strongly, since more of those will stay support vectors.
    """
    rows = np.flatnonzero((violation > 0) | (in_use > 1))
    places = np.random.default_rng(rounds).random(len(rows))
    kinds = [(in_use > 1, FAVOUR)] + [(idle, FAVOUR_NEW)] * (not dual.q.cheap)
    for kind, favour in kinds if dual.rows > FAVOUR_ROWS else ():
        own = np.flatnonzero(kind[rows])
        odds = violation[rows[own]].clip(1e-9, 1.0) ** favour
        places[own[np.argsort(-np.log1p(-places[own]) / odds)]] = np.sort(places[own])
    rows = rows[np.argsort(places + (violation[rows] == 0))]
    quota = max(FIRST_ROWS << min(rounds, 30), dual.rows - idle.sum())
    return rows[~idle[rows] | (np.cumsum(idle[rows]) <= quota)]


@njit(nogil=True)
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


@njit(nogil=True)
def _choose(
    alpha: np.ndarray,
    gradient: np.ndarray,
    labels: np.ndarray,
    idle: np.ndarray,
    candidates: np.ndarray,
    in_use: np.ndarray,
    room: int,
) -> np.ndarray:
    """Mark the entries of the candidate rows, in order, while their blocks fit in `room`.

    Far from the optimum most rows want the same class, whose block would be huge and of little
    use. So each class admits only its share, and later rows take their next choice.
    """
    classes, rows = len(alpha), len(labels)
    places = np.full((2, classes), max(len(candidates) // classes, 32))  # for A, and for B
    for k in range(classes):
        support_vectors = 0
        for i in range(rows):
            support_vectors += alpha[k, i] > 0.0 and not idle[i]
        places[0, k] = max(places[0, k], support_vectors)

    chosen, sizes = np.zeros(alpha.shape, np.bool_), np.zeros(classes, np.int64)
    for i in candidates:
        side, low, bar = i // rows, np.inf, -np.inf
        for k in range(classes):
            low = min(low, gradient[k, i])
            if alpha[k, i] > 0.0:
                chosen[k, i], bar = True, max(bar, gradient[k, i])
        near = low + NEAR_WORST * (bar - low)
        # B's entries are nearly tied, so admitting several at once would swell the working set.
        for _ in range(1 if side else max(2, in_use[i] // 2)):
            best, least = -1, bar
            for turn in range(classes):
                k = (turn + i) % classes  # rows break their ties differently
                open_to_row = places[side, k] > 0 or k == labels[i % rows]
                if gradient[k, i] < least and open_to_row and not chosen[k, i]:
                    best, least = k, gradient[k, i]
            if best < 0:
                break
            chosen[best, i], bar = True, near
            places[side, best] -= 1
        for k in range(classes):
            if chosen[k, i]:
                room -= 2 * sizes[k] + 1
                sizes[k] += 1
        if room < 0:
            for k in range(classes):
                chosen[k, i] = False
            break
    return chosen


@njit()
def line_starts(class_starts: np.ndarray) -> np.ndarray:
    """Where each entry's line of its H_k starts among the flattened blocks."""
    starts, at = np.empty(class_starts[-1], np.int64), 0
    for k in range(len(class_starts) - 1):
        if len(class_starts) == 3:  # two classes share a block
            at = 0
        for entry in range(class_starts[k], class_starts[k + 1]):
            starts[entry] = at
            at += class_starts[k + 1] - class_starts[k]
    return starts


@njit(nogil=True)
def _write_q(
    values: np.ndarray,
    slot: np.ndarray,
    weight: float,
    classes: np.ndarray,
    columns: np.ndarray,
    class_starts: np.ndarray,
    row_entries: np.ndarray,
    buffer: np.ndarray,
) -> None:
    """Write Q / β between the entries of A, and zero wherever B takes part.

    It goes row by row, so that each row of Q is fetched from memory once.
    """
    lines, factor, picks = (
        line_starts(class_starts),
        buffer.dtype.type(weight),
        columns.astype(np.uint32),
    )
    in_a = np.zeros(len(class_starts), np.int64)
    for entry in range(len(columns)):
        in_a[classes[entry]] += columns[entry] < len(slot)
    for entry in row_entries:
        k, row = classes[entry], columns[entry]
        own = picks[class_starts[k] : class_starts[k + 1]]
        target, count = buffer[lines[entry] :], in_a[k] if row < len(slot) else 0
        source = values[slot[row % len(slot)]]
        for j in range(count):
            target[j] = factor * source[own[j]]
        for j in range(count, len(own)):
            target[np.uint64(j)] = 0.0


@njit(nogil=True)
def _add_q_star(
    values: np.ndarray,
    slot: np.ndarray,
    first: np.ndarray,
    last: np.ndarray,
    weight: float,
    classes: np.ndarray,
    columns: np.ndarray,
    class_starts: np.ndarray,
    row_entries: np.ndarray,
    buffer: np.ndarray,
) -> None:
    """Add Q* / γ between all the entries of one task, whether of A or of B."""
    lines, factor, rows = line_starts(class_starts), values.dtype.type(weight), len(slot)
    picks = np.empty(len(columns), np.uint32)
    for entry in range(len(columns)):
        picks[entry] = columns[entry] % rows - first[columns[entry] % rows]
    for entry in row_entries:
        i, offset = columns[entry] % rows, class_starts[classes[entry]]
        members, source = columns[offset : class_starts[classes[entry] + 1]], values[slot[i]]
        for side in (0, rows):
            start = np.searchsorted(members, side + first[i])
            stop = np.searchsorted(members, side + last[i])
            target, own = buffer[lines[entry] + start :], picks[offset + start : offset + stop]
            for j in range(len(own)):
                target[j] += factor * source[own[j]]
