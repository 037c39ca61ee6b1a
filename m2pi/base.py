"""What the four estimators share: checking inputs, fitting through `Trainer`, and predicting."""

import warnings
from collections.abc import Mapping
from numbers import Integral, Real
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_array, check_is_fitted, validate_data

from m2pi.kernels import KERNELS
from m2pi.problem import gamma_unit
from m2pi.sample import Sample
from m2pi.solvers.loop import SOLVERS, SolverConfig, choose_solver, pass_limit
from m2pi.training import KernelSetting, Trainer
from m2pi.weights import row_weights

DEFAULT_GAMMA_UNITS = 10.0

ClassWeight = Mapping[Any, float] | str | None


class BaseSVM(ClassifierMixin, BaseEstimator):
    """M²PiSVM with every part switched off. A model switches on the parts that it has."""

    sigma: float | None
    beta: float
    kernel: str = "rbf"  # also of an estimator that was pickled without one
    class_weight: ClassWeight = None  # likewise
    solver: str
    tol: float
    max_iter: int | None
    cache_size: float
    gamma: float | None = np.inf
    sigma_star: float | None = None
    transfer: float = 0.0
    rho: float | Mapping[Any, float] | None = None
    task_column: str | int | None = None

    def decision_function(self, X: ArrayLike) -> np.ndarray:
        """The scores F, a column for each of `classes_`; for two classes, second less first."""
        features, tasks = self._rows(X)
        scores = self.classifier_.scores(features, tasks)
        return scores[:, 1] - scores[:, 0] if len(self.classes_) == 2 else scores

    def predict(self, X: ArrayLike) -> np.ndarray:
        """The label with the highest score."""
        features, tasks = self._rows(X)
        return self.classes_[self.classifier_.best(features, tasks)]

    def _fit(self, X: ArrayLike, y: Any, X_star: ArrayLike | None, sample_weight: Any) -> Self:
        self._check_parameters()
        y = validate_data(self, y=y)
        features, names = self._split(X, reset=True)
        if len(y) != len(features):
            raise ValueError(f"X has {len(features)} rows, but y has {len(y)}")
        check_classification_targets(y)
        privileged = None if X_star is None else _check_privileged(X_star, len(features))
        weights = row_weights(y, sample_weight, self.class_weight)
        if weights is not None and not (kept := weights > 0).all():
            features, y, names, weights = features[kept], y[kept], names[kept], weights[kept]
            privileged = None if privileged is None else _check_privileged(privileged[kept], len(y))
        self.classes_, labels = np.unique(y, return_inverse=True)
        if len(self.classes_) < 2:
            only = f"one class{'' if weights is None else ' with any weight'}"
            raise ValueError(f"y holds only {only}, {self.classes_.tolist()[0]!r}; two are needed")
        tasks, self.tasks_ = pd.factorize(names, sort=True)
        if self.gamma == np.inf and not self.transfer:
            privileged = None  # so that it tells no copies apart
        sample = Sample(features, labels, len(self.classes_), tasks, privileged, weights).distinct()

        trainer = Trainer(sample, memory=int(self.cache_size * 2**20))
        self.sigma_ = self.sigma or 1.0 / trainer.spread(self.kernel)
        rho = self._rho_by_task()
        setting = KernelSetting(self.sigma_, rho, self.transfer, self.sigma_star, self.kernel)
        parameters = trainer.kernel(setting)
        self.sigma_star_ = parameters.sigma_star
        self.gamma_ = self.gamma or DEFAULT_GAMMA_UNITS * gamma_unit(sample, parameters)
        rows = len(sample.labels)
        solver = choose_solver(self.solver, rows, sample.classes)
        solver_config = SolverConfig(solver, self.tol, self.max_iter or pass_limit(rows))

        fit = trainer.fit(setting, self.beta, self.gamma_, solver_config)
        self.classifier_, self.objective_ = fit.classifier, fit.objective
        self.duality_gap_, self.n_iter_ = fit.outcome.gap, fit.outcome.passes
        self.converged_, self.solver_ = not fit.outcome.failure, fit.outcome.solver or solver
        if self.solver_ != solver:
            warnings.warn("Clarabel gave no answer, so this fit is SMO's", stacklevel=3)
        if fit.outcome.failure:
            warnings.warn(fit.outcome.failure, ConvergenceWarning, stacklevel=3)
        return self

    def _rows(self, X: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
        check_is_fitted(self)
        features, names = self._split(X, reset=False)
        tasks = pd.Index(self.tasks_).get_indexer(names)
        if (tasks < 0).any():
            unseen = ", ".join(map(repr, pd.unique(names[tasks < 0]).tolist()[:10]))
            message = f"tasks not seen in training are predicted by the shared classifier: {unseen}"
            warnings.warn(message, stacklevel=3)
        return features, tasks

    def _split(self, X: Any, reset: bool) -> tuple[np.ndarray, np.ndarray]:
        """The features of `X`, and its rows' tasks."""
        if self.task_column is None:
            features = validate_data(self, X, reset=reset, dtype=np.float64)
            return features, np.zeros(len(features), np.int64)
        validate_data(self, X, reset=reset, skip_check_array=True)
        if not isinstance(X, pd.DataFrame):
            kind = None if isinstance(X, np.ndarray) else object
            X = pd.DataFrame(check_array(X, dtype=kind, ensure_all_finite=False))
        position = self._task_position()
        names = X.iloc[:, position]
        if names.isna().any():
            raise ValueError(f"the task column {self.task_column!r} has an empty cell (NaN)")
        features = X.iloc[:, np.arange(X.shape[1]) != position]
        return check_array(features, dtype=np.float64, input_name="X"), names.to_numpy()

    def _task_position(self) -> int:
        column, names = self.task_column, list(getattr(self, "feature_names_in_", []))
        if isinstance(column, str) and column in names:
            return names.index(column)
        if isinstance(column, Integral) and -self.n_features_in_ <= column < self.n_features_in_:
            return int(column) % self.n_features_in_
        raise ValueError(f"task_column={column!r} is not the name or index of a column of X")

    def _rho_by_task(self) -> tuple[float, ...] | None:
        if self.rho is None:
            return None
        if not isinstance(self.rho, Mapping):
            return (float(self.rho),) * len(self.tasks_)
        if self.task_column is None:
            raise ValueError("rho maps tasks to numbers, but task_column is None")
        if missing := [task for task in self.tasks_.tolist() if task not in self.rho]:
            raise ValueError(f"rho has no value for the tasks {missing}")
        return tuple(float(self.rho[task]) for task in self.tasks_.tolist())

    def _check_parameters(self) -> None:
        named = {"solver": ("auto", *SOLVERS), "kernel": tuple(KERNELS)}
        for name, choices in named.items():
            if (given := getattr(self, name)) not in choices:
                raise ValueError(f"{name} must be one of {choices}, not {given!r}")
        if not (isinstance(self.transfer, Real) and 0 <= self.transfer <= 1):
            raise ValueError(f"transfer must be a number from 0 to 1, not {self.transfer!r}")
        for name, given in self.get_params().items():
            optional = name in ("sigma", "sigma_star", "gamma", "max_iter")
            other = name in (*named, "task_column", "transfer", "class_weight")
            if other or (optional and given is None):
                continue
            for value in (
                given.values() if name == "rho" and isinstance(given, Mapping) else [given]
            ):
                positive = isinstance(value, Real) and float(value) > 0
                if not positive or (np.isinf(value) and name != "gamma"):
                    raise ValueError(f"{name} must be a positive number, not {value!r}")


def _check_privileged(X_star: ArrayLike, rows: int) -> np.ndarray:
    privileged = check_array(
        X_star, dtype=np.float64, ensure_all_finite="allow-nan", input_name="X_star"
    )
    if len(privileged) != rows:
        raise ValueError(f"X has {rows} rows, but X_star has {len(privileged)}")
    empty = np.isnan(privileged)
    if empty.all():
        raise ValueError("X_star holds nothing but NaN")
    if (partial := empty.any(axis=1) & ~empty.all(axis=1)).any():
        raise ValueError(
            f"row {partial.argmax()} of X_star is partly NaN; impute it, or make all of it NaN to "
            "say that the row has no privileged values"
        )
    return privileged
