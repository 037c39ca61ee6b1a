"""The matrices Q and Q*, computed a row at a time as the solver asks, within a memory budget."""

import numpy as np

from m2pi.kernels import Kernel
from m2pi.solvers.jit import njit

PRODUCT_ROWS = 128  # rows that stay in the cache while each class uses them
FILL_ROWS = 128  # rows computed by one matrix product

# With so few features, computing a row again is quicker than mapping fresh memory for it. Then no
# distances are kept, and only so many entries or, if that is more, rows.
CHEAP_FEATURES, CHEAP_ENTRIES, CHEAP_ROWS = 32, 2**26, 3000


class Gram:
    """Entries (shared + [t(i) = t(j)] / ρ_t(i)) · k(x_i, z_j), with the columns sorted by task.

    Q has `shared` = 1. Q* has 0, so it is block-diagonal, and row i holds only its own task's
    columns, `first[i]` to `last[i]`. A point with NaN in it has a row and a column of zeros.
    With `reuse`, the distances are kept too, if they fit, so that another σ is cheap.
    """

    def __init__(
        self,
        kernel: Kernel,
        points: np.ndarray,
        tasks: np.ndarray,
        *,
        shared: bool,
        dtype: type,
        memory: int,
        reuse: bool,
        columns: tuple[np.ndarray, np.ndarray] | None = None,
    ) -> None:
        self.square = columns is None
        others, other_tasks = columns or (points, tasks)
        self.kernel, self.tasks, self.shared = kernel, tasks, shared
        self.known = ~np.isnan(points[:, :1]).any(axis=1)
        if not self.known.all():
            points = others = np.where(self.known[:, None], points, points[self.known][:1])
        self.left, self.right = kernel.operands(points, others, dtype)

        self.own_first = np.searchsorted(other_tasks, tasks, "left")
        self.own_last = np.searchsorted(other_tasks, tasks, "right")
        self.first = np.zeros_like(self.own_first) if shared else self.own_first
        self.last = np.full_like(self.own_last, len(others)) if shared else self.own_last
        self.last = np.where(self.known, self.last, self.first)

        width = int((self.last - self.first).max())
        capacity = memory // (width * np.dtype(dtype).itemsize)
        cheap = points.shape[1] <= CHEAP_FEATURES
        if cheap:
            capacity = min(capacity, max(CHEAP_ENTRIES // width, CHEAP_ROWS))
        self.distances: np.ndarray | None = None
        if reuse and not cheap and capacity >= 2 * len(points):
            self.distances = self._all_distances(width)
        self.values: np.ndarray = np.empty((min(max(capacity, 2), len(points)), width), dtype)
        self.set_parameters(1.0, np.ones(tasks.max() + 1))

    def set_parameters(self, sigma: float, rho: np.ndarray) -> None:
        """Forget the rows of the last σ and ρ, but keep the buffer, whose pages are now mapped."""
        self.sigma, self.own_weight = sigma, self.shared + 1.0 / rho[self.tasks]
        self.largest_diagonal = self.own_weight.max() * self.kernel.diagonal(sigma)
        self.slot = np.full(len(self.tasks), -1)  # where each row is kept
        self.holder = np.full(len(self.values), -1)  # which row each slot keeps
        self.used = np.zeros(len(self.values), np.int64)  # when each slot was last asked for
        self.clock = 0

    def common_direction(self, rows: np.ndarray) -> np.ndarray:
        """v at these rows, such that the kernel less v vᵀ is still positive semidefinite."""
        return self.kernel.common_direction(self.left, rows, self.sigma)

    def load(self, rows: np.ndarray) -> None:
        """Make `values[slot[rows]]` valid. `rows` are distinct, sorted, and fit in the buffer."""
        self.clock += 1
        slots = self.slot[rows]
        self.used[slots[slots >= 0]] = self.clock
        missing = rows[(slots < 0) & self.known[rows]]
        if not len(missing):
            return
        free = np.sort(np.argsort(self.used, kind="stable")[: len(missing)])
        evicted = self.holder[free]
        self.slot[evicted[evicted >= 0]] = -1
        self.slot[missing], self.holder[free], self.used[free] = free, missing, self.clock
        for batch in self._batches(missing, FILL_ROWS):
            self._fill(batch)

    def add_product(self, coef: np.ndarray, out: np.ndarray) -> None:
        """out += coef @ this matrix. `coef` is (classes, rows) and mostly zero."""
        needed = np.flatnonzero(coef.any(axis=0) & self.known)
        kept = self.slot[needed] >= 0
        needed = np.concatenate([needed[kept], needed[~kept]])  # use rows before evicting them
        for start in range(0, len(needed), len(self.values)):
            rows = np.sort(needed[start : start + len(self.values)])
            self.load(rows)
            _add_product(self.values, self.slot, self.first, self.last, rows, coef, out)

    def _batches(self, rows: np.ndarray, size: int) -> list[np.ndarray]:
        """Runs of at most `size` rows that hold the same columns."""
        runs = np.split(rows, np.flatnonzero(np.diff(self.first[rows])) + 1)
        return [run[start : start + size] for run in runs for start in range(0, len(run), size)]

    def _all_distances(self, width: int) -> np.ndarray:
        """Computes half of a symmetric matrix, and mirrors it."""
        if not self.square:
            return self.kernel.distances(self.left, self.right)
        distances = np.empty((len(self.left), width), self.left.dtype)
        for first, last in set(zip(self.first[self.known], self.last[self.known], strict=True)):
            left, right, block = (
                self.left[first:last],
                self.right[first:last],
                distances[first:last],
            )
            for start in range(0, last - first, 4 * FILL_ROWS):
                stop = min(start + 4 * FILL_ROWS, last - first)
                self.kernel.distances(left[start:stop], right[:stop], block[start:stop, :stop])
                block[:start, start:stop] = block[start:stop, :start].T
            np.fill_diagonal(block, 0.0)
        return distances

    def _row_distances(self, rows: np.ndarray) -> np.ndarray:
        first, last = self.first[rows[0]], self.last[rows[0]]
        distances = self.kernel.distances(self.left[rows], self.right[first:last])
        if self.square:
            distances[np.arange(len(rows)), rows - first] = 0.0  # a large σ magnifies rounding
        return distances

    def _fill(self, rows: np.ndarray) -> None:
        first, last = self.first[rows[0]], self.last[rows[0]]
        if self.distances is None:
            block = self._row_distances(rows)
        else:
            block = self.distances[rows, : last - first]
        self.kernel.values(block, self.sigma)
        if not self.known.all():
            block *= self.known[first:last]
        own_first, own_last = self.own_first[rows] - first, self.own_last[rows] - first
        _store(block, own_first, own_last, self.own_weight[rows], self.slot[rows], self.values)


@njit(nogil=True)
def _store(
    block: np.ndarray,
    own_first: np.ndarray,
    own_last: np.ndarray,
    own_weight: np.ndarray,
    slots: np.ndarray,
    values: np.ndarray,
) -> None:
    """Put kernel rows in their slots, weighting the columns of each row's own task (Eq. 6)."""
    for row in range(len(block)):
        source, target = block[row], values[slots[row]]
        for j in range(len(source)):
            target[j] = source[j]
        if own_weight[row] != 1.0:
            own, weight = target[own_first[row] : own_last[row]], values.dtype.type(own_weight[row])
            for j in range(len(own)):
                own[j] *= weight


@njit(nogil=True, fastmath=True)
def _add_product(
    values: np.ndarray,
    slot: np.ndarray,
    first: np.ndarray,
    last: np.ndarray,
    rows: np.ndarray,
    coef: np.ndarray,
    out: np.ndarray,
) -> None:
    """Adds four rows at a time, in double precision, because the terms nearly cancel."""
    members = np.empty(len(rows), np.int64)
    for turn in range(len(coef) * -(-len(rows) // PRODUCT_ROWS)):
        batch, k = divmod(turn, len(coef))
        count = 0
        for row in rows[batch * PRODUCT_ROWS : (batch + 1) * PRODUCT_ROWS]:
            if coef[k, row] != 0.0:
                members[count] = row
                count += 1
        at = 0
        while at < count:
            i = members[at]
            total = out[k, first[i] : last[i]]
            a, row_a = coef[k, i], values[slot[i]]
            if at + 3 < count and first[members[at + 3]] == first[i]:
                b, row_b = coef[k, members[at + 1]], values[slot[members[at + 1]]]
                c, row_c = coef[k, members[at + 2]], values[slot[members[at + 2]]]
                d, row_d = coef[k, members[at + 3]], values[slot[members[at + 3]]]
                for j in range(len(total)):
                    total[j] += a * row_a[j] + b * row_b[j] + c * row_c[j] + d * row_d[j]
                at += 4
            else:
                for j in range(len(total)):
                    total[j] += a * row_a[j]
                at += 1
