"""A fitted classifier (Eq. 13): all that prediction needs, and NumPy alone to run it."""

from dataclasses import asdict, dataclass, fields
from typing import Self

import numpy as np

from m2pi.kernels import KERNELS, RBF
from m2pi.transfer import Transfer

BATCH_ROWS = 256
BATCH_SUPPORT = 256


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
        kernel, centre = KERNELS[self.kernel], self.support.mean(axis=0)
        if self.transfer is not None:
            features = self.transfer.mix(features, self.weight, kernel)
        scores = np.zeros((len(features), self.coef.shape[1]))
        support = kernel.right(self.support - centre)
        for task in np.unique(tasks):
            coef = self.coef * (1.0 + (self.tasks == task) / self.rho[self.tasks])[:, None]
            members = np.flatnonzero(tasks == task)
            for start in range(0, len(members), BATCH_ROWS):
                rows = members[start : start + BATCH_ROWS]
                left = kernel.left(features[rows] - centre)
                for first in range(0, len(support), BATCH_SUPPORT):
                    part = slice(first, first + BATCH_SUPPORT)
                    values = kernel.values(kernel.distances(left, support[part]), self.sigma)
                    scores[rows] += values @ coef[part]
        return scores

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
