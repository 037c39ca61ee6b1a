"""The matrices Q and Q*, computed in tiles as the solver asks, within a memory budget."""

import copy
from typing import Self

import numpy as np

from m2pi.kernels import TILE, Kernel
from m2pi.solvers import tiles
from m2pi.threads import each, pieces

PRODUCT_COLUMNS = 2048  # of a product, that one thread sums at a time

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
    ) -> None:
        self.kernel, self.shared, self.dtype, self.reuse = kernel, shared, dtype, reuse
        self.square, self.cheap = True, points.shape[1] <= CHEAP_FEATURES
        self.unit = 1.0  # of `values`
        self.known = ~np.isnan(points[:, :1]).any(axis=1)
        if not self.known.all():
            points = np.where(self.known[:, None], points, points[self.known][:1])
        self.centre = points.mean(axis=0)
        self.left, self.right = kernel.operands(points, points, dtype)
        self.members = np.arange(len(points))  # of `left` and, if square, `right`
        self._allocate(self._lay_out(tasks, tasks), memory)

    def across(self, others: np.ndarray, tasks: np.ndarray, memory: int) -> Self:
        """Between its rows and other points, which are sorted by task."""
        gram = copy.copy(self)
        gram.square, gram.right = False, self.kernel.right(others - self.centre, self.dtype)
        gram._allocate(gram._lay_out(self.tasks, tasks), memory)
        return gram

    def set_parameters(self, sigma: float, rho: np.ndarray) -> None:
        """Forget the rows of the last σ and ρ, but keep the buffer, whose pages are now mapped."""
        self.sigma, self.rho, self.diagonal = sigma, rho, self.kernel.diagonal(sigma)
        self.own_weight = self.shared + 1.0 / rho[self.tasks]
        self.largest_diagonal = self.own_weight.max() * self.diagonal
        self.slot = np.full(len(self.tasks), -1)  # where each row is kept
        self.holder = np.full(len(self.values), -1)  # which row each slot keeps
        self.used = np.zeros(len(self.values), np.int64)  # when each slot was last asked for
        self.clock = 0

    def among(self, rows: np.ndarray, rounded: bool) -> Self:
        """Between some sorted rows of a square matrix. It takes the buffer, and what that keeps.

        If `rounded`, its entries are whole multiples of its `unit`, in two bytes each.
        """
        part = copy.copy(self)
        part.members, part.known = self.members[rows], self.known[rows]
        part._lay_out(self.tasks[rows], self.tasks[rows])
        if rounded:
            part.unit = self.rounding_unit
        buffer = self.values.reshape(-1).view(np.uint16 if rounded else self.values.dtype)
        capacity = min(len(buffer) // len(rows), len(rows))
        part.values = buffer[: capacity * len(rows)].reshape(capacity, len(rows))
        part.set_parameters(self.sigma, self.rho)

        kept = np.flatnonzero(self.slot[rows] >= 0)
        kept = kept[np.argsort(self.slot[rows[kept]])]  # so that none is overwritten unread
        picks, factor = rows.astype(np.uint32), self.unit / part.unit
        tiles.compact(self.values, self.slot[rows[kept]], picks, factor, part.values)
        part.slot[kept], part.holder[: len(kept)] = np.arange(len(kept)), kept
        part.used[: len(kept)], part.clock = self.used[self.slot[rows[kept]]], self.clock
        self.set_parameters(self.sigma, self.rho)
        return part

    @property
    def rounding_unit(self) -> float:
        """The step between entries that are kept in two bytes."""
        return self.largest_diagonal / (2**16 - 2) if self.unit == 1.0 else self.unit

    def common_direction(self, rows: np.ndarray) -> np.ndarray:
        """v at these rows, such that the kernel less v vᵀ is still positive semidefinite."""
        return self.kernel.common_direction(self.left, self.members[rows], self.sigma)

    def touch(self, rows: np.ndarray) -> None:
        """Let these rows, if they are kept, outlast the others."""
        self.clock += 1
        slots = self.slot[rows]
        self.used[slots[slots >= 0]] = self.clock

    def load(self, rows: np.ndarray) -> None:
        """Make `values[slot[rows]]` valid. `rows` are distinct, sorted, and fit in the buffer."""
        self.touch(rows)
        missing = rows[(self.slot[rows] < 0) & self.known[rows]]
        if not len(missing):
            return
        free = np.sort(np.argsort(self.used, kind="stable")[: len(missing)])
        evicted = self.holder[free]
        self.slot[evicted[evicted >= 0]] = -1
        self.slot[missing], self.holder[free], self.used[free] = free, missing, self.clock

        def fill(job: tuple[np.ndarray, slice]) -> None:
            batch, place = job
            columns = np.arange(place.start, place.stop) + self.first[batch[0]]
            tile = self._tile(batch, columns)
            tiles.store(tile, 1 / self.unit, self.slot[batch], place.start, self.values)

        jobs = [
            (batch, place)
            for batch in self._batches(missing)
            for place in pieces(self.last[batch[0]] - self.first[batch[0]], TILE**2 // len(batch))
        ]
        each(fill, jobs, self._work(len(missing), self.values.shape[1]))

    def add_product(self, coef: np.ndarray, out: np.ndarray) -> None:
        """out += coef @ this matrix. `coef` is (classes, rows) and mostly zero."""
        rows = np.flatnonzero(coef.any(axis=0) & self.known)
        if len(rows) > len(self.values):
            self.stream_product(coef * (self.slot < 0), out, np.arange(out.shape[1]))
            rows = rows[self.slot[rows] >= 0]
        self.load(rows)
        factors = self.unit * coef.take(rows, axis=1)
        terms = self.slot[rows], self.first[rows], self.last[rows], factors
        each(
            lambda place: tiles.add_product(self.values, *terms, out, place.start, place.stop),
            pieces(out.shape[1], PRODUCT_COLUMNS),
            len(rows) * self.values.shape[1] / 4,
        )

    def stream_product(self, coef: np.ndarray, out: np.ndarray, columns: np.ndarray) -> None:
        """`add_product` at some sorted columns, from tiles that are not kept."""
        rows = np.flatnonzero(coef.any(axis=0) & self.known)
        batches = [(batch, coef.take(batch, axis=1)) for batch in self._batches(rows)]

        def add(place: slice) -> None:
            own, total = columns[place], np.zeros((len(coef), place.stop - place.start))
            for batch, factors in batches:
                start, stop = own.searchsorted([self.first[batch[0]], self.last[batch[0]]])
                if start < stop:
                    tile = self._tile(batch, own[start:stop])
                    bounds = np.full(len(batch), start), np.full(len(batch), stop)
                    tiles.add_product(
                        tile, np.arange(len(batch)), *bounds, factors, total, start, stop
                    )
            out[:, own] += total

        each(add, pieces(len(columns), 2 * TILE), self._work(len(rows), len(columns)))

    def _lay_out(self, tasks: np.ndarray, other_tasks: np.ndarray) -> int:
        """Find each row's columns, and return the most that a row has."""
        self.tasks = tasks
        self.own_first = np.searchsorted(other_tasks, tasks, "left")
        self.own_last = np.searchsorted(other_tasks, tasks, "right")
        self.first = np.zeros_like(self.own_first) if self.shared else self.own_first
        self.last = np.full_like(self.own_last, len(other_tasks)) if self.shared else self.own_last
        self.last = np.where(self.known, self.last, self.first)
        return int((self.last - self.first).max())

    def _allocate(self, width: int, memory: int) -> None:
        rows, capacity = len(self.tasks), memory // (width * self.left.itemsize)
        if self.cheap:
            capacity = min(capacity, max(CHEAP_ENTRIES // width, CHEAP_ROWS))
        kept = self.reuse and not self.cheap and capacity >= 2 * rows
        self.distances = self._all_distances(width) if kept else None
        self.values: np.ndarray = np.empty((min(max(capacity, 2), rows), width), self.dtype)
        self.set_parameters(1.0, np.ones(self.tasks.max() + 1))

    def _work(self, rows: int, columns: int) -> float:
        return rows * columns * (1 + self.left.shape[1] / CHEAP_FEATURES)

    def _batches(self, rows: np.ndarray) -> list[np.ndarray]:
        """Runs of at most a tile's rows that hold the same columns."""
        runs = np.split(rows, np.flatnonzero(np.diff(self.first[rows])) + 1)
        return [run[place] for run in runs if len(run) for place in pieces(len(run), TILE)]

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
            for start in range(0, last - first, TILE):
                stop = min(start + TILE, last - first)
                self.kernel.distances(left[start:stop], right[:stop], block[start:stop, :stop])
                block[:start, start:stop] = block[start:stop, :start].T
        return distances

    def _tile(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """The entries of a batch of rows at some sorted columns."""
        if self.distances is not None:
            tile = self.distances[rows, _span(columns - self.first[rows[0]])]
        else:
            right = self.right[_span(self.members[columns] if self.square else columns)]
            tile = self.kernel.distances(self.left[self.members[rows]], right)
        self.kernel.values(tile, self.sigma)
        if not self.known.all():
            tile *= self.known[columns]
        diagonal = self.diagonal if self.square else 0.0  # exact, as a large σ magnifies rounding
        tiles.weigh(tile, rows, columns, diagonal, self.own_first, self.own_last, self.own_weight)
        return tile


def _span(indices: np.ndarray) -> np.ndarray | slice:
    """Sorted indices, as a slice if they are adjacent."""
    start, stop = indices[0], indices[-1] + 1
    return slice(start, stop) if stop - start == len(indices) else indices
