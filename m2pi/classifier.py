"""A fitted classifier (Eq. 13): all that prediction needs. It runs without Numba."""

from dataclasses import asdict, dataclass, fields
from typing import Self

import numpy as np

from m2pi.kernels import KERNELS, RBF, TILE
from m2pi.threads import each, pieces
from m2pi.transfer import Transfer

ROUNDING = 1e-5  # far more than single precision moves a score, over its coefficients' norm


@dataclass(frozen=True)
class Classifier:
    """Scores a row x of task t by Σ_i coef[i] · (1 + [t(i) = t] / ρ_t) · k(x_i, x).

    With a `transfer`, x is first mixed at `weight`, as the support vectors have been.
    """

    support: np.ndarray  # (support vectors, features)
    coef: np.ndarray  # (support vectors, classes): D / β
    tasks: np.ndarray  # (support vectors,)
    rho: np.ndarray  # (tasks,); infinite for a model without tasks
    sigma: float
    transfer: Transfer | None = None
    weight: float = 0.0
    kernel: str = RBF.name  # a pickle or an archive that names none has this one

    def scores(self, features: np.ndarray, tasks: np.ndarray) -> np.ndarray:
        """The class scores F. A row of task -1 is scored by the shared classifier M₀."""
        return self._scores(features, tasks, np.float64)[0]

    def best(self, features: np.ndarray, tasks: np.ndarray) -> np.ndarray:
        """Each row's highest score's class. Single precision settles all but the close calls."""
        if len(features) < TILE or not 1e-20 < self.sigma < 1e20:
            return self.scores(features, tasks).argmax(axis=1)
        scores, exponents = self._scores(features, tasks, np.float32)
        size = np.linalg.norm(self.coef, axis=0).max() * (1.0 + 1.0 / self.rho.min())
        second, first = np.sort(scores)[:, -2:].T
        if (close := ~(first - second > ROUNDING * size * (1.0 + exponents))).any():
            scores[close] = self.scores(features[close], tasks[close])
        return scores.argmax(axis=1)

    def _scores(
        self, features: np.ndarray, tasks: np.ndarray, dtype: type
    ) -> tuple[np.ndarray, np.ndarray]:
        """With σ d(x, the centre), by which rounding grows."""
        kernel, centre = KERNELS[self.kernel], self.support.mean(axis=0)
        if self.transfer is not None:
            features = self.transfer.mix(features, self.weight, kernel)
        scores, exponents = np.zeros((len(features), self.coef.shape[1])), np.empty(len(features))
        support = kernel.right(self.support - centre, dtype)

        def add(job: tuple[int, np.ndarray]) -> None:
            task, rows = job
            with np.errstate(over="ignore", invalid="ignore"):
                left = kernel.left(features[rows] - centre, dtype)
                exponents[rows] = self.sigma * kernel.from_centre(left, np.arange(len(rows)))
                for part in pieces(len(support), TILE):
                    own = 1.0 + (self.tasks[part] == task) / self.rho[self.tasks[part]]
                    values = kernel.values(kernel.distances(left, support[part]), self.sigma)
                    scores[rows] += values @ (self.coef[part] * own[:, None]).astype(dtype)

        members = {task: np.flatnonzero(tasks == task) for task in np.unique(tasks)}
        jobs = [
            (t, rows[place]) for t, rows in members.items() for place in pieces(len(rows), TILE)
        ]
        each(add, jobs, len(features) * support.size / 8)
        return scores, exponents

    def to_arrays(self) -> dict[str, np.ndarray]:
        """The classifier as named arrays, for saving."""
        values = asdict(self)
        if self.kernel == RBF.name:
            del values["kernel"]
        for name, value in (values.pop("transfer") or {}).items():
            values[f"transfer_{name}"] = value
        return {name: np.asarray(value) for name, value in values.items()}

    @classmethod
    def from_arrays(cls, arrays: dict[str, np.ndarray]) -> Self:
        """The inverse of `to_arrays`."""
        weight, transfer = float(arrays["weight"]), None
        if weight:
            transfer = Transfer(*(arrays[f"transfer_{f.name}"] for f in fields(Transfer)))
        return cls(
            arrays["support"],
            arrays["coef"],
            arrays["tasks"],
            arrays["rho"],
            float(arrays["sigma"]),
            transfer,
            weight,
            str(arrays.get("kernel", RBF.name)),
        )
