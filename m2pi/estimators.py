"""The paper's four models, as scikit-learn classifiers. They do no scaling of their own."""

from collections.abc import Mapping
from typing import Any, Self

from numpy.typing import ArrayLike

from m2pi.base import BaseSVM


class MSVM(BaseSVM):
    """Crammer and Singer's multiclass SVM (Eq. 2): minimise ½β‖M‖² + Σ slack.

    Parameters
    ----------
    sigma : float, default None
        The kernel is exp(−σ‖x − z‖²). None is 1 over the rows' mean squared distance.
    beta : float, default 0.25
        The penalty, 1/C. Larger is smoother.
    solver : {"auto", "clarabel", "smo"}, default "auto"
        "auto" is Clarabel on small problems and SMO beyond.
    tol : float, default 1e-3
        The bound on the relative duality gap.
    max_iter : int, default None
        The cap on SMO passes. None is 20,000, or more for fewer than 500 rows.
    cache_size : float, default 2048
        The most memory, in MiB, that kernel values may take.

    Attributes
    ----------
    classes_, sigma_, solver_ : the labels in order, the σ used, and the solver that answered.
    duality_gap_, converged_, n_iter_ : how the fit ended. One that stops short also warns.
    objective_ : the value of the paper's objective.
    """

    def __init__(
        self,
        *,
        sigma: float | None = None,
        beta: float = 0.25,
        solver: str = "auto",
        tol: float = 1e-3,
        max_iter: int | None = None,
        cache_size: float = 2048,
    ) -> None:
        self.sigma, self.beta = sigma, beta
        self.solver, self.tol, self.max_iter, self.cache_size = solver, tol, max_iter, cache_size

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Fit on features `X` and labels `y`."""
        return self._fit(X, y, None)


class M2SVM(BaseSVM):
    """MSVM over related tasks (Eq. 4): minimise ½β(‖M₀‖² + Σ ρ_t‖V_t‖²) + Σ slack.

    Task t is classified by M₀ + V_t. It takes MSVM's parameters, and:

    rho : float or mapping from task to float, default 1.0
        Larger keeps a task closer to the shared classifier M₀.
    task_column : str or int, default None
        The column of X that names each row's task. It is not a feature. None means one task.
    """

    def __init__(
        self,
        *,
        sigma: float | None = None,
        beta: float = 0.25,
        rho: float | Mapping[Any, float] = 1.0,
        task_column: str | int | None = None,
        solver: str = "auto",
        tol: float = 1e-3,
        max_iter: int | None = None,
        cache_size: float = 2048,
    ) -> None:
        self.sigma, self.beta = sigma, beta
        self.rho, self.task_column = rho, task_column
        self.solver, self.tol, self.max_iter, self.cache_size = solver, tol, max_iter, cache_size

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Fit on `X`, which holds the features and the task column, and labels `y`."""
        return self._fit(X, y, None)


class _PrivilegedSVM(BaseSVM):
    def fit(self, X: ArrayLike, y: ArrayLike, X_star: ArrayLike | None = None) -> Self:
        """Fit with the privileged features `X_star`. A row of it that is all NaN has none."""
        if X_star is None:
            raise ValueError(
                f"{type(self).__name__} needs privileged features: fit(X, y, X_star=...)"
            )
        return self._fit(X, y, X_star)


class MPiSVM(_PrivilegedSVM):
    """MSVM whose margins are corrected by a function M* of the privileged features (Eq. 7).

    It takes MSVM's parameters, and:

    gamma : float, default None
        The penalty ½γ‖M*‖². Infinity drops the correction. None is 10 mean row sums of Q*.
    sigma_star : float, default None
        The privileged kernel's σ. None is σ times the ratio of the two spaces' mean squared
        distances.
    transfer : float from 0 to 1, default 0
        The share of the kernel's squared distance that is measured between the rows' estimated
        privileged features. 0 is the paper's model. Prediction still needs X alone.
    """

    def __init__(
        self,
        *,
        sigma: float | None = None,
        beta: float = 0.25,
        gamma: float | None = None,
        sigma_star: float | None = None,
        transfer: float = 0.0,
        solver: str = "auto",
        tol: float = 1e-3,
        max_iter: int | None = None,
        cache_size: float = 2048,
    ) -> None:
        self.sigma, self.beta = sigma, beta
        self.gamma, self.sigma_star, self.transfer = gamma, sigma_star, transfer
        self.solver, self.tol, self.max_iter, self.cache_size = solver, tol, max_iter, cache_size


class M2PiSVM(_PrivilegedSVM):
    """Both at once (Eq. 10): M2SVM with a correcting function M*_t for each task.

    Their penalty is ½γ Σ ρ_t‖M*_t‖². It takes the parameters of M2SVM and of MPiSVM.
    """

    def __init__(
        self,
        *,
        sigma: float | None = None,
        beta: float = 0.25,
        gamma: float | None = None,
        sigma_star: float | None = None,
        transfer: float = 0.0,
        rho: float | Mapping[Any, float] = 1.0,
        task_column: str | int | None = None,
        solver: str = "auto",
        tol: float = 1e-3,
        max_iter: int | None = None,
        cache_size: float = 2048,
    ) -> None:
        self.sigma, self.beta = sigma, beta
        self.gamma, self.sigma_star, self.transfer = gamma, sigma_star, transfer
        self.rho, self.task_column = rho, task_column
        self.solver, self.tol, self.max_iter, self.cache_size = solver, tol, max_iter, cache_size
