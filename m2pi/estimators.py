"""The paper's four models, as scikit-learn classifiers. They do no scaling of their own."""

from collections.abc import Mapping
from typing import Any, Self

from numpy.typing import ArrayLike

from m2pi.base import BaseSVM, ClassWeight
from m2pi.docstrings import documented


@documented
class MSVM(BaseSVM):
    """Crammer and Singer's multiclass SVM (Eq. 2): minimise ½β‖M‖² + Σ slack."""

    def __init__(
        self,
        *,
        sigma: float | None = None,
        beta: float = 0.25,
        kernel: str = "rbf",
        class_weight: ClassWeight = None,
        solver: str = "auto",
        tol: float = 1e-3,
        max_iter: int | None = None,
        cache_size: float = 4096,
    ) -> None:
        self.sigma, self.beta, self.kernel, self.class_weight = sigma, beta, kernel, class_weight
        self.solver, self.tol, self.max_iter, self.cache_size = solver, tol, max_iter, cache_size

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Fit on features `X` and labels `y`. A row of weight w counts as w copies of it."""
        return self._fit(X, y, None, sample_weight)


@documented
class M2SVM(BaseSVM):
    """MSVM over related tasks (Eq. 4): minimise ½β(‖M₀‖² + Σ ρ_t‖V_t‖²) + Σ slack.

    Task t is classified by M₀ + V_t.
    """

    def __init__(
        self,
        *,
        sigma: float | None = None,
        beta: float = 0.25,
        kernel: str = "rbf",
        rho: float | Mapping[Any, float] = 1.0,
        task_column: str | int | None = None,
        class_weight: ClassWeight = None,
        solver: str = "auto",
        tol: float = 1e-3,
        max_iter: int | None = None,
        cache_size: float = 4096,
    ) -> None:
        self.sigma, self.beta, self.kernel, self.class_weight = sigma, beta, kernel, class_weight
        self.rho, self.task_column = rho, task_column
        self.solver, self.tol, self.max_iter, self.cache_size = solver, tol, max_iter, cache_size

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Fit on `X`, which holds the features and the task column, and labels `y`."""
        return self._fit(X, y, None, sample_weight)


class _PrivilegedSVM(BaseSVM):
    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        X_star: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
    ) -> Self:
        """Fit with the privileged features `X_star`. A row of it that is all NaN has none."""
        if X_star is None:
            raise ValueError(
                f"{type(self).__name__} needs privileged features: fit(X, y, X_star=...)"
            )
        return self._fit(X, y, X_star, sample_weight)


@documented
class MPiSVM(_PrivilegedSVM):
    """MSVM whose margins are corrected by a function M* of the privileged features (Eq. 7).

    Its penalty is ½γ‖M*‖². `fit` takes the privileged features, and prediction needs X alone.
    """

    def __init__(
        self,
        *,
        sigma: float | None = None,
        beta: float = 0.25,
        kernel: str = "rbf",
        gamma: float | None = None,
        sigma_star: float | None = None,
        transfer: float = 0.0,
        class_weight: ClassWeight = None,
        solver: str = "auto",
        tol: float = 1e-3,
        max_iter: int | None = None,
        cache_size: float = 4096,
    ) -> None:
        self.sigma, self.beta, self.kernel, self.class_weight = sigma, beta, kernel, class_weight
        self.gamma, self.sigma_star, self.transfer = gamma, sigma_star, transfer
        self.solver, self.tol, self.max_iter, self.cache_size = solver, tol, max_iter, cache_size


@documented
class M2PiSVM(_PrivilegedSVM):
    """M2SVM whose margins are corrected by functions of the privileged features (Eq. 10).

    Task t is classified by M₀ + V_t and corrected by M*_t, whose penalty is ½γ Σ ρ_t‖M*_t‖².
    `fit` takes the privileged features, and prediction needs X alone.
    """

    def __init__(
        self,
        *,
        sigma: float | None = None,
        beta: float = 0.25,
        kernel: str = "rbf",
        gamma: float | None = None,
        sigma_star: float | None = None,
        transfer: float = 0.0,
        rho: float | Mapping[Any, float] = 1.0,
        task_column: str | int | None = None,
        class_weight: ClassWeight = None,
        solver: str = "auto",
        tol: float = 1e-3,
        max_iter: int | None = None,
        cache_size: float = 4096,
    ) -> None:
        self.sigma, self.beta, self.kernel, self.class_weight = sigma, beta, kernel, class_weight
        self.gamma, self.sigma_star, self.transfer = gamma, sigma_star, transfer
        self.rho, self.task_column = rho, task_column
        self.solver, self.tol, self.max_iter, self.cache_size = solver, tol, max_iter, cache_size
