"""One trial: one fold at one kernel, walked along β and γ. Knows nothing of Ray or MLflow."""

import io
import json
from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from typing import Any, Self

import numpy as np

from m2pi.solvers.loop import SolverConfig
from m2pi.training import KernelSetting, Trainer
from search.cv.prepare import TrainingData, prepare


@dataclass(frozen=True)
class Trial:
    """Fits every γ with every β, and reports them in that order."""

    fold: int
    kernel: KernelSetting
    betas: tuple[float, ...]
    gammas: tuple[float, ...]

    def config(self) -> dict[str, Any]:
        """Its fold and its values, by axis. One at its default is left out, so as not to count."""
        values = {item: getattr(self.kernel, item.name) for item in fields(self.kernel)}
        kernel = {item.name: value for item, value in values.items() if value != item.default}
        return {"fold": self.fold, **kernel, "beta": self.betas, "gamma": self.gammas}

    @classmethod
    def from_config(cls, config: Mapping[str, Any]) -> Self:
        """The inverse of `config`."""
        kernel = dict(config)
        fold, betas, gammas = (kernel.pop(name) for name in ("fold", "beta", "gamma"))
        return cls(fold, KernelSetting(**kernel), betas, gammas)

    @property
    def key(self) -> str:
        """What the trial is, whatever its place in a search and whichever axes are added later."""
        return json.dumps(self.config(), sort_keys=True)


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
    """A fold's preprocessed rows, and its trainer, which keeps their distances between trials."""

    def __init__(self, data: TrainingData, number: int) -> None:
        self.number = number
        held_out = data.fold_of_row == number
        self.prepared = prepare(data, ~held_out)
        features = self.prepared.preprocessor.transform(data.features[held_out])
        self.trainer = Trainer(self.prepared.sample, (features, data.tasks[held_out]))

    def run(self, trial: Trial, solver: SolverConfig) -> TrialResult:
        """Solve the trial's path, and predict the fold's own rows at each point of it."""
        kernel, gammas = trial.kernel, trial.gammas
        if self.prepared.sample.privileged is None:  # then nothing corrects these rows
            kernel, gammas = replace(kernel, transfer=0.0), (np.inf,) * len(gammas)
        fits = {}
        for solution, scores in self.trainer.path(kernel, trial.betas, list(set(gammas)), solver):
            predicted = self.prepared.classes[scores.argmax(axis=1)]
            fits[solution.gamma, solution.beta] = predicted, solution.outcome
        ordered = [fits[gamma, beta] for gamma in gammas for beta in trial.betas]
        return TrialResult(
            np.array([predicted for predicted, _ in ordered], np.int16),
            np.array([outcome.gap for _, outcome in ordered]),
            np.array([outcome.failure for _, outcome in ordered]),
            np.array([outcome.solver for _, outcome in ordered]),
        )
