"""Set aside the rows that rest well clear of the margin, so that Q is only as wide as the rest."""

import numpy as np

from m2pi.solvers.dual import Dual
from m2pi.solvers.jit import njit

BAND = 2.0  # a row takes part if it is within this many typical violations of wanting to move
MATURE = 0.2  # support vectors for each row that wants to move, before the scores are trusted
NARROW = 0.85  # the largest share of the rows that is worth a part
NOISE = 0.5  # the share of the tolerance that rounding Q to two bytes may add to the scores


class Part(Dual):
    """The problem at γ = ∞, with all rows held still but some. Its gap has the whole's scale."""

    def __init__(self, whole: Dual, rows: np.ndarray, rounded: bool) -> None:
        q = whole.q.among(rows, rounded)
        super().__init__(whole.labels[rows], len(whole.y), whole.weights[rows], q, whole.beta, None)
        self.whole, self.members = whole, rows
        for name in ("alpha", "qd", "gradient"):
            setattr(self, name, getattr(whole, name).take(rows, axis=1))
        self.start_alpha, self.start_qd = self.alpha.copy(), self.qd.copy()
        self.start_square = whole.square()
        self.other_slack = whole.slack() - self.slack()

    def square(self) -> float:
        fall = self.start_alpha - self.alpha
        return self.start_square + float(np.einsum("ij,ij->", fall, self.start_qd + self.qd))

    def rejoin(self, tol: float) -> None:
        """Hand the point to the whole problem, and bring the other rows' scores up to date.

        If the coefficients have outgrown the rounding of Q, its own rows' scores are redone too.
        """
        whole, fall = self.whole, np.zeros_like(self.whole.alpha)
        fall[:, self.members] = self.start_alpha - self.alpha
        whole.alpha[:, self.members], stale = self.alpha, np.arange(whole.rows)
        if self.q.unit == whole.q.unit or _noise(whole) <= NOISE * tol:
            whole.qd[:, self.members], stale = self.qd, np.delete(stale, self.members)
        whole.q.stream_product(fall[:-1], whole.qd[:-1], stale)
        whole.qd[-1] = -whole.qd[:-1].sum(axis=0)


def narrow(dual: Dual, tol: float) -> Part | None:
    """The rows near the margin, if those that want to move would not fit in Q's buffer."""
    capacity = len(dual.q.values)
    if capacity >= dual.rows or np.isfinite(dual.gamma):
        return None
    violations = _violations(dual.alpha, dual.gradient)
    moving = violations[violations >= 0]
    support = np.count_nonzero(dual.alpha[dual.labels, np.arange(dual.rows)] < dual.weights)
    if len(moving) <= capacity or support < min(MATURE * len(moving), capacity / 2):
        return None
    rows = np.flatnonzero(violations >= -BAND * np.sqrt(np.mean(moving**2)))
    growth = np.sqrt(max(len(moving) / support, 1.0))  # of the coefficients, at a guess
    rounded = dual.q.values.itemsize == 4 and growth * _noise(dual) <= NOISE * tol
    return Part(dual, rows, rounded) if rounded or len(rows) <= NARROW * dual.rows else None


def _noise(dual: Dual) -> float:
    """The standard deviation that rounding Q to two bytes adds to a score."""
    return dual.q.rounding_unit / dual.beta * float(np.sqrt((dual.d**2).sum(axis=1).max() / 12))


@njit(nogil=True)
def _violations(alpha: np.ndarray, gradient: np.ndarray) -> np.ndarray:
    """How much each row wants to move. Below zero, how far one on a vertex is from wanting to."""
    violations = np.empty(alpha.shape[1])
    for i in range(len(violations)):
        most, least, unused, in_use = -np.inf, np.inf, np.inf, 0
        for k in range(len(alpha)):
            least = min(least, gradient[k, i])
            if alpha[k, i] > 0.0:
                most, in_use = max(most, gradient[k, i]), in_use + 1
            else:
                unused = min(unused, gradient[k, i])
        violations[i] = most - (unused if in_use == 1 else least)
    return violations
