"""The one dual problem behind all four models, and its duality gap.

    D = w Y − A                   F = Q D / β      class scores
    U = w − A − B − (K − 2) w Y   G = Q* U / γ     privileged corrections

    minimise ⟨Y, A + B⟩ + ½⟨D, F⟩ + ½⟨U, G⟩, every row of A and of B on its simplex

A row's simplex holds the entries, none negative, that sum to its weight w.
Arrays here are transposed, (classes, rows), so that a class's values are adjacent.
"""

import copy
from dataclasses import dataclass
from typing import Self

import numpy as np

from m2pi.solvers.gram import Gram
from m2pi.solvers.jit import njit

SLACK_SHARE = 0.05  # how much of the slack counts towards the scale of the gap
CORRECTION_SCALE = 0.01  # the least scale of B's gap, in units of γ / Q*_ii


@dataclass(frozen=True)
class Gap:
    """The duality gap, as a share of the scales of its two parts."""

    relative: float
    scale_a: float
    scale_b: float


class Dual:
    """A feasible point of the problem, with its gradient. γ starts infinite.

    `alpha` holds A and then B side by side. `gradient` is Y − F − G beside Y − G.
    """

    def __init__(
        self,
        labels: np.ndarray,
        classes: int,
        weights: np.ndarray,
        q: Gram,
        beta: float,
        q_star: Gram | None,
    ) -> None:
        self.labels, self.weights, self.q, self.q_star = labels, weights, q, q_star
        self.beta, self.gamma = beta, np.inf
        self.rows = len(labels)
        self.y = (labels == np.arange(classes)[:, None]).astype(np.float64)
        self.alpha = weights * self.y
        self.qd = np.zeros_like(self.y)
        self.qu = np.zeros_like(self.y)
        self.gradient = self.y.copy()
        self.other_slack = 0.0  # of rows that are set aside

    @property
    def d(self) -> np.ndarray:
        """D = w Y − A, whose entries over β are the classifier's coefficients."""
        return self.weights * self.y - self.alpha[:, : self.rows]

    def copy(self) -> Self:
        """The same point, free to move on its own. The kernels are shared."""
        other = copy.copy(self)
        other.alpha, other.qd, other.qu = self.alpha.copy(), self.qd.copy(), self.qu.copy()
        return other

    def set_gamma(self, gamma: float) -> None:
        """Move to a finite γ. B starts spread over the wrong classes, near where it will end."""
        assert self.q_star is not None
        if np.isinf(self.gamma):
            classes, rows = len(self.y), np.arange(self.rows)
            b = np.zeros_like(self.y)
            b[(self.labels + 1 + rows % (classes - 1)) % classes, rows] = self.weights
            # U is w plus a sparse matrix, so Q* U is Q* w plus a sparse product.
            sparse = np.vstack([self.d - b - (classes - 1) * self.weights * self.y, self.weights])
            product = np.zeros_like(sparse)
            self.q_star.add_product(sparse, product)
            self.qu = product[:-1] + product[-1]
            self.alpha = np.hstack([self.alpha, b])
            self.gradient = np.empty_like(self.alpha)
        self.gamma = gamma

    def set_beta(self, beta: float) -> None:
        """Move to another β. Towards a smaller one, D shrinks so that the scores stay."""
        if beta < self.beta:
            step = self.d * (1.0 - beta / self.beta)
            self.alpha[:, : self.rows] += step
            self.qd *= beta / self.beta
            if self.q_star is not None and np.isfinite(self.gamma):
                self.q_star.add_product(-step, self.qu)
        self.beta = beta

    def move(self, classes: np.ndarray, columns: np.ndarray, values: np.ndarray) -> None:
        """Give new values to some entries of `alpha`."""
        fall = np.zeros_like(self.alpha)
        fall[classes, columns] = self.alpha[classes, columns] - values
        self.alpha[classes, columns] = values
        fall_a = np.ascontiguousarray(fall[:, : self.rows])
        self.q.add_product(fall_a[:-1], self.qd[:-1])
        self.qd[-1] = -self.qd[:-1].sum(axis=0)  # as each row of D sums to 0
        if self.q_star is not None and np.isfinite(self.gamma):
            self.q_star.add_product(fall_a + fall[:, self.rows :], self.qu)

    def measure(self, tol: float) -> Gap:
        """Refresh the gradient, and measure the gap.

        The gap bounds ½β‖M − M_optimal‖², so A's part is scaled by ½β‖M‖² = ½⟨D, F⟩, plus a
        little of the slack for when M is zero. B reaches the classifier only through G, which it
        leaves wrong by at most √(2 gap Q*_ii / γ), so its part may have a larger scale.

        Any primal point gives a valid gap. On separable data M stretched a little is a far better
        one than M, since it clears every margin that M barely misses.
        """
        _gradient(self.y, self.qd, self.qu, self.beta, self.gamma, self.gradient)
        norm = 0.5 * self.square() / self.beta
        gap_a, slack = self._row_gaps(0, 0.0)
        slack += self.other_slack
        stretch = 0.4 * tol
        gap_a = min(gap_a, self._row_gaps(0, stretch)[0] + stretch**2 * norm)
        floor = 1e-9 * min(self.beta, 1.0 / self.beta)
        scale_a = max(norm, 0.0) + SLACK_SHARE * slack / max(self.beta, 1.0) + floor
        if self.q_star is None or np.isinf(self.gamma):
            return Gap(gap_a / scale_a, scale_a, scale_a)
        scale_b = max(scale_a, CORRECTION_SCALE * self.gamma / self.q_star.largest_diagonal)
        gap_b = self._row_gaps(self.rows, 0.0)[0]
        return Gap(gap_a / scale_a + gap_b / scale_b, scale_a, scale_b)

    def square(self) -> float:
        """⟨D, Q D⟩."""
        return _square(self.y, self.weights, self.alpha, self.qd)

    def slack(self) -> float:
        """The weighted sum of the rows' slacks, as last measured."""
        return self._row_gaps(0, 0.0)[1] + self.other_slack

    def objective(self) -> float:
        """The dual's value, which at the optimum is the paper's primal objective."""
        d = self.d
        value = np.vdot(self.y, d) - 0.5 * np.vdot(d, self.qd) / self.beta
        if np.isfinite(self.gamma):
            b = self.alpha[:, self.rows :]
            u = d - b + self.weights * (1.0 - (len(d) - 1) * self.y)
            value += 2 * self.weights.sum() - np.vdot(self.y, b)
            value -= 0.5 * np.vdot(u, self.qu) / self.gamma
        return float(value)

    def _row_gaps(self, offset: int, stretch: float) -> tuple[float, float]:
        shift = stretch / self.beta
        return _row_gaps(self.alpha, self.gradient, offset, self.qd, shift, self.y, self.weights)


@njit(nogil=True)
def _gradient(
    y: np.ndarray, qd: np.ndarray, qu: np.ndarray, beta: float, gamma: float, out: np.ndarray
) -> None:
    rows, per_beta, per_gamma = y.shape[1], 1.0 / beta, 1.0 / gamma
    for k in range(len(y)):
        in_a, in_b = out[k, :rows], out[k, rows:]
        for i in range(rows):
            in_a[i] = y[k, i] - per_beta * qd[k, i]
        for i in range(len(in_b)):
            in_a[i] -= per_gamma * qu[k, i]
            in_b[i] = y[k, i] - per_gamma * qu[k, i]


@njit(nogil=True, fastmath={"reassoc", "contract"})
def _square(y: np.ndarray, weights: np.ndarray, alpha: np.ndarray, qd: np.ndarray) -> float:
    total = 0.0
    for k in range(len(y)):
        for i in range(y.shape[1]):
            total += (weights[i] * y[k, i] - alpha[k, i]) * qd[k, i]
    return total


@njit(nogil=True)
def _row_gaps(
    alpha: np.ndarray,
    gradient: np.ndarray,
    offset: int,
    qd: np.ndarray,
    shift: float,
    y: np.ndarray,
    weights: np.ndarray,
) -> tuple[float, float]:
    """Σ (⟨row, g⟩ − w min g), and the slack Σ w (g at the label − min g).

    Here g = gradient − shift·qd.
    """
    rows = y.shape[1]
    least, mean, at_label = np.full(rows, np.inf), np.zeros(rows), np.zeros(rows)
    for k in range(len(y)):
        entries, slopes = alpha[k, offset:], gradient[k, offset:]
        for i in range(rows):
            slope = slopes[i] - shift * qd[k, i]
            least[i] = min(least[i], slope)
            mean[i] += entries[i] * slope
            at_label[i] += y[k, i] * slope
    gap = slack = 0.0
    for i in range(rows):
        gap += mean[i] - weights[i] * least[i]
        slack += weights[i] * (at_label[i] - least[i])
    return abs(gap), slack  # a gap below zero is rounding, which must not pass for success
