"""L1 distances, compiled. No matrix product gives them, and NumPy is far slower."""

import numpy as np

from m2pi.kernels import SLICE
from m2pi.solvers.jit import njit

WIDTH = 256  # points of `right` whose coordinates are laid side by side
ROWS = 16  # points of `left` whose sums stay in the nearest cache, with a slice of those
IN_ORDER = {"contract", "nnan", "nsz"}  # fast arithmetic that may not regroup a sum


@njit(nogil=True, fastmath=IN_ORDER)
def l1_distances(left: np.ndarray, right: np.ndarray, out: np.ndarray) -> None:
    """out[i, j] = ‖left[i] − right[j]‖₁. The number of columns is a multiple of SLICE.

    It uses |x − z| = x + z − 2 min(x, z), which takes two instructions instead of three. Each
    minimum is multiplied by a 1 that the compiler cannot see, so that idle multipliers add it.
    """
    columns, unit = left.shape[1], out.dtype.type(1 + left.shape[1] % SLICE)
    tile, sums = np.zeros(columns * WIDTH, out.dtype), np.empty(ROWS * WIDTH, out.dtype)
    left_sums, right_sums = _row_sums(left), _row_sums(right)
    for start in range(0, len(right), WIDTH):
        width = min(WIDTH, len(right) - start)
        for k in range(0, columns, SLICE):
            for j in range(width):
                for step in range(SLICE):
                    tile[(k + step) * WIDTH + j] = right[start + j, k + step]
        for first in range(0, len(left), ROWS):
            count = min(ROWS, len(left) - first)
            sums[:] = 0.0
            for k in range(0, columns, SLICE):
                for i in range(0, count, 2):
                    one, other = left[first + i, k:], left[first + min(i + 1, count - 1), k:]
                    _add_slice(one, other, unit, tile[k * WIDTH :], sums[i * WIDTH :])
            for i in range(count):
                own, least, row = left_sums[first + i], sums[i * WIDTH :], out[first + i, start:]
                others = right_sums[start:]
                for j in range(width):
                    row[j] = own + others[j] - least[j] - least[j]


@njit(fastmath=True)
def _row_sums(points: np.ndarray) -> np.ndarray:
    sums = np.empty(len(points), points.dtype)
    for i in range(len(points)):
        total = 0.0
        for k in range(points.shape[1]):
            total += points[i, k]
        sums[i] = total
    return sums


@njit(fastmath=IN_ORDER, inline="always")
def _add_slice(
    one: np.ndarray, other: np.ndarray, unit: float, tile: np.ndarray, sums: np.ndarray
) -> None:
    """For two points at once, whose four coordinates stay in registers."""
    xs, zs = (one[0], one[1], one[2], one[3]), (other[0], other[1], other[2], other[3])
    for j in range(WIDTH):
        first, second = sums[j], sums[WIDTH + j]
        for k in range(SLICE):
            value = tile[k * WIDTH + j]
            first += unit * (xs[k] if xs[k] < value else value)
            second += unit * (zs[k] if zs[k] < value else value)
        sums[j], sums[WIDTH + j] = first, second
