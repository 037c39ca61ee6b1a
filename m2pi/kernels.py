"""What a kernel is, the paper's RBF kernel (Eq. 14), and the L1 kernel. NumPy alone will do."""

import sys
from abc import ABC, abstractmethod

import numpy as np

# Below this exponent a kernel value counts for nothing, and denormal numbers slow every product.
LEAST_EXPONENT = -60.0
TILE = 512  # rows and columns of the kernel values that are computed at a time
SLICE = 4  # columns that one sweep adds to L1 distances; points are padded to a multiple
SPREAD_ROWS = 2000  # with more, the mean L1 distance is that of evenly spaced rows


class Kernel(ABC):
    """k(x, z) = exp(−σ d(x, z)), for a distance d that depends on x − z alone and not on σ.

    Points are centred and then put, once, in the form from which distances come quickest: `left`
    for the rows of a kernel matrix, and `right` for its columns.
    """

    name: str  # its key in KERNELS
    degree: int  # d grows as this power of the points' scale

    @abstractmethod
    def spread(self, points: np.ndarray, weights: np.ndarray | None = None) -> float:
        """The mean distance over all pairs, which is the scale of 1/σ. It is never 0."""

    @abstractmethod
    def distances(
        self, left: np.ndarray, right: np.ndarray, out: np.ndarray | None = None
    ) -> np.ndarray:
        """d between each row of `left` and each of `right`, in their precision."""

    @abstractmethod
    def from_centre(self, left: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """d between some rows of `left` and the origin."""

    @abstractmethod
    def left(self, centred: np.ndarray, dtype: type = np.float64) -> np.ndarray:
        """The points as the first argument of `distances`."""

    @abstractmethod
    def right(self, centred: np.ndarray, dtype: type = np.float64) -> np.ndarray:
        """The points as its second argument."""

    def values(self, distances: np.ndarray, sigma: float) -> np.ndarray:
        """Overwrite distances with their kernel values."""
        if distances.size >= TILE and distances.flags.c_contiguous and sys.modules.get("numba"):
            from m2pi.solvers.exponential import decay  # a saved model does not wait for Numba

            decay(distances, sigma)
            return distances
        distances *= -sigma
        distances.clip(LEAST_EXPONENT, 0.0, out=distances)
        return np.exp(distances, out=distances)

    def diagonal(self, sigma: float) -> float:
        """k(x, x), which is the same for every x."""
        return float(self.values(np.zeros(1), sigma)[0])

    def common_direction(self, left: np.ndarray, rows: np.ndarray, sigma: float) -> np.ndarray:
        """v = k(x, c) / √k(c, c) at the centre c. The kernel less v vᵀ is positive semidefinite."""
        distances = self.from_centre(left, rows).astype(np.float64)
        return self.values(distances, sigma) / self.diagonal(sigma) ** 0.5

    def operands(
        self, points: np.ndarray, others: np.ndarray, dtype: type = np.float64
    ) -> tuple[np.ndarray, np.ndarray]:
        """`left` of the points and `right` of the others, both centred on the others' mean."""
        centre = others.mean(axis=0) if len(others) else 0.0  # far from the origin, norms cancel
        right = self.right(others - centre, dtype)
        if points is others and type(self).left is type(self).right:
            return right, right
        return self.left(points - centre, dtype), right

    def matrix(self, points: np.ndarray, others: np.ndarray, sigma: float) -> np.ndarray:
        """The kernel between two sets of points."""
        return self.values(self.distances(*self.operands(points, others)), sigma)


class RadialBasis(Kernel):
    """d = ‖x − z‖², as one matrix product of rows [−2x, 1, ‖x‖²] and [z, ‖z‖², 1]."""

    name, degree = "rbf", 2

    def spread(self, points: np.ndarray, weights: np.ndarray | None = None) -> float:
        return mean_squared_distance(points, weights)

    def distances(
        self, left: np.ndarray, right: np.ndarray, out: np.ndarray | None = None
    ) -> np.ndarray:
        return np.matmul(left, right.T, out=out)

    def from_centre(self, left: np.ndarray, rows: np.ndarray) -> np.ndarray:
        return left[rows, -1]

    def left(self, centred: np.ndarray, dtype: type = np.float64) -> np.ndarray:
        factor: np.ndarray = np.ones((len(centred), centred.shape[1] + 2), dtype)
        np.multiply(centred, -2.0, out=factor[:, :-2])
        factor[:, -1] = np.einsum("ij,ij->i", centred, centred)
        return factor

    def right(self, centred: np.ndarray, dtype: type = np.float64) -> np.ndarray:
        factor: np.ndarray = np.ones((len(centred), centred.shape[1] + 2), dtype)
        factor[:, :-2] = centred
        factor[:, -2] = np.einsum("ij,ij->i", centred, centred)
        return factor


class Manhattan(Kernel):
    """d = ‖x − z‖₁. Its functions may bend sharply along single features, as a tree's do."""

    name, degree = "l1", 1

    def spread(self, points: np.ndarray, weights: np.ndarray | None = None) -> float:
        some = slice(None, None, -(-len(points) // SPREAD_ROWS))
        columns = np.ascontiguousarray((points[some] - points[:1]).T)
        count = columns.shape[1]
        below = np.arange(1, count) / count  # the share of the rows below each gap in a column
        if weights is not None:
            below = np.cumsum(weights[some][columns.argsort()], 1)[:, :-1] / weights[some].sum()
        return 2.0 * float((np.diff(np.sort(columns)) * (below * (1 - below))).sum()) or 1.0

    def distances(
        self, left: np.ndarray, right: np.ndarray, out: np.ndarray | None = None
    ) -> np.ndarray:
        out = np.empty((len(left), len(right)), left.dtype) if out is None else out
        try:
            from m2pi.solvers.manhattan import l1_distances
        except ImportError:  # a saved model runs without Numba too
            for point, row in zip(left, out, strict=True):
                np.abs(right - point).sum(axis=1, out=row)
        else:
            l1_distances(left, right, out)
        return out

    def from_centre(self, left: np.ndarray, rows: np.ndarray) -> np.ndarray:
        return np.abs(left[rows]).sum(axis=1)

    def left(self, centred: np.ndarray, dtype: type = np.float64) -> np.ndarray:
        padded: np.ndarray = np.zeros((len(centred), -(-centred.shape[1] // SLICE) * SLICE), dtype)
        padded[:, : centred.shape[1]] = centred
        return padded

    right = left


RBF, L1 = RadialBasis(), Manhattan()
KERNELS: dict[str, Kernel] = {RBF.name: RBF, L1.name: L1}  # by the name that a setting gives


def mean_squared_distance(points: np.ndarray, weights: np.ndarray | None = None) -> float:
    """The mean of ‖x − z‖² over all pairs. It is 1 if the points coincide."""
    if weights is None:
        return 2.0 * float(points.var(axis=0).sum()) or 1.0
    centred = points - points[:1]  # so that points which coincide leave no rounding
    centred -= np.einsum("i,ij->j", weights / weights.sum(), centred)
    return 2.0 * float(np.average(np.einsum("ij,ij->i", centred, centred), weights=weights)) or 1.0
