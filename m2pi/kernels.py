"""The paper's RBF kernel, k(x, z) = exp(−σ‖x − z‖²) (Eq. 14), in NumPy alone."""

import numpy as np

# Below this exponent a kernel value counts for nothing, and denormal numbers slow every product.
LEAST_EXPONENT = -60.0


def mean_squared_distance(points: np.ndarray) -> float:
    """The mean of ‖x − z‖² over all pairs, the scale of 1/σ. It is 1 if the points coincide."""
    return 2.0 * float(points.var(axis=0).sum()) or 1.0


def distance_factors(
    left: np.ndarray, right: np.ndarray, dtype: type = np.float64
) -> tuple[np.ndarray, np.ndarray]:
    """L and R such that L @ R.T holds the squared distances, for one matrix product."""
    centre = right.mean(axis=0) if len(right) else 0.0  # far from the origin, the norms cancel
    factor = right_factor(right - centre, dtype)
    return left_factor(left - centre, dtype), factor


def left_factor(points: np.ndarray, dtype: type = np.float64) -> np.ndarray:
    """Rows of [−2x, 1, ‖x‖²]."""
    factor: np.ndarray = np.ones((len(points), points.shape[1] + 2), dtype)
    np.multiply(points, -2.0, out=factor[:, :-2])
    factor[:, -1] = np.einsum("ij,ij->i", points, points)
    return factor


def right_factor(points: np.ndarray, dtype: type = np.float64) -> np.ndarray:
    """Rows of [z, ‖z‖², 1]."""
    factor: np.ndarray = np.ones((len(points), points.shape[1] + 2), dtype)
    factor[:, :-2] = points
    factor[:, -2] = np.einsum("ij,ij->i", points, points)
    return factor


def rbf_in_place(distances: np.ndarray, sigma: float) -> np.ndarray:
    """Overwrite squared distances with their kernel values."""
    distances *= -sigma
    distances.clip(LEAST_EXPONENT, 0.0, out=distances)
    return np.exp(distances, out=distances)


def rbf(left: np.ndarray, right: np.ndarray, sigma: float) -> np.ndarray:
    """The kernel between two sets of points."""
    rows, columns = distance_factors(left, right)
    return rbf_in_place(rows @ columns.T, sigma)
