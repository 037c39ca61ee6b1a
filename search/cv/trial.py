"""One trial: one fold at one kernel, walked along β and γ. Knows nothing of Ray or MLflow."""

import io
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from m2pi.kernels import mean_squared_distance
from m2pi.problem import Kernel, Problem, precision, width_ratio
from m2pi.solvers.loop import SolverConfig
from m2pi.transfer import Transfer
from search.cv.prepare import TrainingData, prepare


@dataclass(frozen=True)
class KernelSetting:
    """All that decides the kernels. `rho` has a value for each task, or is None without tasks."""

    sigma: float
    rho: tuple[float, ...] | None
    transfer: float

    def kernel(self, width_ratio: float) -> Kernel:
        """The kernel, given the ratio σ* / σ of the rows that it is fitted on."""
        rho = None if self.rho is None else np.array(self.rho)
        return Kernel(self.sigma, self.sigma * width_ratio, rho)


@dataclass(frozen=True)
class Trial:
    """Fits every γ with every β, and reports them in that order."""

    fold: int
    space: KernelSetting
    betas: tuple[float, ...]
    gammas: tuple[float, ...]


@dataclass(frozen=True)
class TrialResult:
    """For each fit: the classes predicted for the fold's rows, its gap, failure and solver."""

    predictions: np.ndarray  # (fits, rows of the fold)
    gaps: np.ndarray
    failures: np.ndarray  # text, empty for a fit that converged
    solvers: np.ndarray  # text, as Outcome.solver

    def to_bytes(self) -> bytes:
        """The form in which a result travels and is kept. It holds no pickle."""
        buffer = io.BytesIO()
        np.savez_compressed(buffer, **vars(self))
        return buffer.getvalue()

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        """The inverse of `to_bytes`."""
        arrays = dict(np.load(io.BytesIO(data)))
        arrays.setdefault("solvers", np.full(len(arrays["gaps"]), ""))  # format 1 did not say
        return cls(**arrays)


class Fold:
    """A fold's preprocessed rows, and the last trial's problem, whose distances the next reuses."""

    def __init__(self, training_data: TrainingData, number: int) -> None:
        self.number = number
        held_out = training_data.fold_of_row == number
        self.prepared = prepare(training_data, ~held_out)
        self.features = self.prepared.preprocessor.transform(training_data.features[held_out])
        self.tasks = training_data.tasks[held_out]
        self.spread = mean_squared_distance(self.prepared.sample.features)
        self.width_ratio = width_ratio(self.prepared.sample)
        self._transfer: Transfer | None = None
        self._problems: dict[tuple[bool, float, type], Problem] = {}

    def run(self, trial: Trial, solver_config: SolverConfig) -> TrialResult:
        """Solve the trial's path, and predict the fold's own rows at each point of it."""
        space, gammas = trial.space, trial.gammas
        if self.prepared.sample.privileged is None:  # then nothing corrects these rows
            space, gammas = replace(space, transfer=0.0), (np.inf,) * len(gammas)
        kernel = space.kernel(self.width_ratio)
        problem = self._problem(
            space, precision(solver_config, kernel, min(trial.betas), self.spread)
        )

        fits = {}
        for solution in problem.path(kernel, trial.betas, list(set(gammas)), solver_config):
            predicted = self.prepared.classes[problem.held_out_scores(solution).argmax(axis=1)]
            fits[solution.gamma, solution.beta] = predicted, solution.outcome
        ordered = [fits[gamma, beta] for gamma in gammas for beta in trial.betas]
        return TrialResult(
            np.array([predicted for predicted, _ in ordered], np.int16),
            np.array([outcome.gap for _, outcome in ordered]),
            np.array([outcome.failure for _, outcome in ordered]),
            np.array([outcome.solver for _, outcome in ordered]),
        )

    def _problem(self, space: KernelSetting, dtype: type) -> Problem:
        key = (space.rho is None, space.transfer, dtype)
        if key not in self._problems:
            self._problems.clear()
            sample, features, tasks = self.prepared.sample, self.features, self.tasks
            if space.rho is None:
                sample, tasks = sample.as_one_task(), np.zeros_like(tasks)
            if space.transfer and sample.privileged is not None:
                self._transfer = self._transfer or Transfer.fit(sample.features, sample.privileged)
                features = self._transfer.mix(features, space.transfer)
                sample = replace(
                    sample, features=self._transfer.mix(sample.features, space.transfer)
                )
            self._problems[key] = Problem(sample, dtype, reuse=True, held_out=(features, tasks))
        return self._problems[key]
