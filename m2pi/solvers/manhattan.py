"""L1 distances, compiled. No matrix product gives them, and NumPy is far slower."""

import numpy as np

from m2pi.kernels import SLICE
from m2pi.solvers.jit import njit

TILE = 256  # points of `right` whose coordinates are laid side by side
ROWS = 32  # points of `left` whose sums stay in the nearest cache, with a slice of the tile


@njit(nogil=True, fastmath=True)
def l1_distances(left: np.ndarray, right: np.ndarray, out: np.ndarray) -> None:
    """out[i, j] = ‖left[i] − right[j]‖₁. The number of columns is a multiple of SLICE."""
    tile, sums = np.zeros((right.shape[1], TILE), out.dtype), np.empty((ROWS, TILE), out.dtype)
    for start in range(0, len(right), TILE):
        width = min(TILE, len(right) - start)
        for j in range(width):
            for k in range(right.shape[1]):
                tile[k, j] = right[start + j, k]
        for first in range(0, len(left), ROWS):
            points = left[first : first + ROWS]
            sums[:] = 0.0
            for k in range(0, left.shape[1], SLICE):
                for i in range(len(points)):
                    _add_slice(points[i, k:], tile.reshape(-1)[k * TILE :], sums[i])
            for i in range(len(points)):
                for j in range(width):
                    out[first + i, start + j] = sums[i, j]


@njit(nogil=True, fastmath=True, inline="always")
def _add_slice(point: np.ndarray, tile: np.ndarray, sums: np.ndarray) -> None:
    for j in range(TILE):
        total = sums[j]
        for k in range(SLICE):
            total += abs(point[k] - tile[k * TILE + j])
        sums[j] = total
