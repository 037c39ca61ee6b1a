"""The kernels' exponential, compiled. NumPy's takes three sweeps, and several times as long."""

import math

import numpy as np

from m2pi.kernels import LEAST_EXPONENT
from m2pi.solvers.jit import njit

# Of 2^f for |f| ≤ ½, the highest first. Each has enough terms to be exact but for rounding.
SERIES = {
    np.dtype(kind): tuple(kind(math.log(2) ** k / math.factorial(k)) for k in range(degree, -1, -1))
    for kind, degree in [(np.float32, 7), (np.float64, 12)]
}


def decay(distances: np.ndarray, sigma: float) -> None:
    """Overwrite a contiguous array with exp(−σ distances)."""
    rate, least = (distances.dtype.type(x / math.log(2)) for x in (-sigma, LEAST_EXPONENT))
    _decay(distances.reshape(-1), rate, least, SERIES[distances.dtype])


@njit(nogil=True, fastmath={"contract"})
def _decay(values: np.ndarray, rate: float, least: float, series: tuple[float, ...]) -> None:
    zero = values.dtype.type(0)
    for i in range(len(values)):
        power = min(max(rate * values[i], least), zero)
        whole = np.rint(power)
        total = series[0]
        for term in series[1:]:
            total = total * (power - whole) + term
        values[i] = total * np.int32((np.int32(whole) + 127) << 23).view(np.float32)  # 2^whole
