"""One trial: one fold at one kernel, walked along β and γ. Knows nothing of Ray or MLflow."""

import io
import json
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import astuple, dataclass, field, fields, replace
from typing import Any, Self, TypeVar

import numpy as np

from m2pi.solvers.loop import SolverConfig
from m2pi.training import KernelSetting, Trainer
from search.cv.prepare import Preparer, Scaling, TrainingData
from search.cv.subsets import subset

PATH_BETAS = 16  # a longer β axis is split between trials
PATH_FITS = 40  # and so is a γ axis that would give one trial more fits than this
KEPT_BYTES = 2**27  # larger features are prepared anew for each representation

Part = TypeVar("Part", KernelSetting, Scaling)


@dataclass(frozen=True)
class Setting:
    """A problem to solve. Models that share one have equal settings, and share its fits."""

    kernel: KernelSetting
    beta: float
    gamma: float
    scaling: Scaling = field(default_factory=Scaling)

    @property
    def uses_privileged(self) -> bool:
        """Whether its fit depends on the privileged features."""
        return self.gamma < np.inf or bool(self.kernel.transfer)


@dataclass(frozen=True)
class Trial:
    """Fits every γ with every β."""

    fold: int
    kernel: KernelSetting
    betas: tuple[float, ...]
    gammas: tuple[float, ...]
    scaling: Scaling = field(default_factory=Scaling)
    solver: str = ""  # unless it is the search's
    subset: int = 0  # the rows that it trains on, unless they are all those of the other folds

    @property
    def settings(self) -> list[Setting]:
        """In the order in which their fits are reported."""
        return [Setting(self.kernel, b, g, self.scaling) for g in self.gammas for b in self.betas]

    @property
    def representation(self) -> tuple[object, ...]:
        """What decides the rows and their distances, which a worker keeps between trials."""
        return self.subset, self.fold, *astuple(self.scaling), *self.kernel.representation

    def config(self) -> dict[str, Any]:
        """Its fold and its values, by axis. One at its default is left out, so as not to count."""
        config = {"fold": self.fold, "beta": self.betas, "gamma": self.gammas}
        for part in (self.kernel, self.scaling):
            values = {item: getattr(part, item.name) for item in fields(part)}
            config |= {item.name: value for item, value in values.items() if value != item.default}
        return config | {name: own for name in ("solver", "subset") if (own := getattr(self, name))}

    @classmethod
    def from_config(cls, config: Mapping[str, Any]) -> Self:
        """The inverse of `config`."""
        kernel, scaling = pick(KernelSetting, config), pick(Scaling, config)
        path = config["beta"], config["gamma"]
        rest = config.get("solver", ""), config.get("subset", 0)
        return cls(config["fold"], kernel, *path, scaling, *rest)

    @property
    def key(self) -> str:
        """What the trial is, whatever its place in a search and whichever axes are added later."""
        return json.dumps(self.config(), sort_keys=True)


def pick(part: type[Part], values: Mapping[str, Any]) -> Part:
    """That part of a setting, from values by axis."""
    return part(**{item.name: values[item.name] for item in fields(part) if item.name in values})


def make_trials(
    settings: Iterable[Setting], folds: Iterable[int], solver: str = "", subset: int = 0
) -> list[Trial]:
    """Each setting once on each fold. Neighbours share a fold and its distances."""
    betas: dict[tuple[Scaling, KernelSetting, float], set[float]] = defaultdict(set)
    for one in settings:
        betas[one.scaling, one.kernel, one.gamma].add(one.beta)
    gammas: dict[tuple[Scaling, KernelSetting, tuple[float, ...]], set[float]] = defaultdict(set)
    for (scaling, kernel, gamma), own in betas.items():
        for path in _chunks(own, PATH_BETAS):
            gammas[scaling, kernel, path].add(gamma)
    trials = [
        Trial(fold, kernel, path, part, scaling, solver, subset)
        for fold in folds
        for (scaling, kernel, path), own in gammas.items()
        for part in _chunks(own, PATH_FITS // len(path))
    ]
    return sorted(trials, key=lambda t: (t.representation, -t.kernel.sigma, t.kernel.rho or ()))


def _chunks(values: Iterable[float], size: int) -> list[tuple[float, ...]]:
    falling = sorted(values, reverse=True)
    return [tuple(falling[start : start + size]) for start in range(0, len(falling), size)]


@dataclass(frozen=True)
class TrialResult:
    """For each fit: the classes predicted for the fold's rows, its gap, failure, solver, scores."""

    predictions: np.ndarray  # (fits, rows of the fold)
    gaps: np.ndarray
    failures: np.ndarray  # text, empty for a fit that converged
    solvers: np.ndarray  # text, as Outcome.solver
    scores: np.ndarray | None = None  # (fits, classes of all training rows, rows of the fold)

    def to_bytes(self) -> bytes:
        """The form in which a result travels and is kept. It holds no pickle."""
        buffer = io.BytesIO()
        np.savez(buffer, **vars(self))
        return buffer.getvalue()

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        """The inverse of `to_bytes`. Format 1 kept no scores."""
        arrays = dict(np.load(io.BytesIO(data)))
        arrays.setdefault("solvers", np.full(len(arrays["gaps"]), ""))  # format 1 did not say
        return cls(**arrays)


class Runner:
    """Runs trials, and keeps the last one's rows and distances for the next."""

    def __init__(self, data: TrainingData, solver_config: SolverConfig) -> None:
        self.data, self.solver_config = data, solver_config
        self._preparers: dict[tuple[int, int], Preparer] = {}
        self._last: dict[object, tuple[Trainer, np.ndarray]] = {}

    def run(self, trial: Trial) -> TrialResult:
        """Solve the trial's path, and predict the fold's own rows at each point of it."""
        trainer, classes = self._trainer(trial)
        solver = replace(self.solver_config, solver=trial.solver or self.solver_config.solver)
        share = len(trainer.sample.labels) / int((self.data.fold_of_row != trial.fold).sum())
        kernel, gammas = trial.kernel, [share * gamma for gamma in trial.gammas]  # as Q*'s row sums
        if trainer.sample.privileged is None:  # then nothing corrects these rows
            kernel, gammas = replace(kernel, transfer=0.0), [np.inf] * len(gammas)
        seen = np.isin(np.unique(self.data.labels), classes)
        fits = {}
        for solution, scores in trainer.path(kernel, trial.betas, list(set(gammas)), solver):
            predicted = classes[scores.argmax(axis=1)]
            fits[solution.gamma, solution.beta] = predicted, _widen(scores, seen), solution.outcome
        ordered = [fits[gamma, beta] for gamma in gammas for beta in trial.betas]
        return TrialResult(
            np.array([predicted for predicted, _, _ in ordered], np.int16),
            np.array([outcome.gap for *_, outcome in ordered]),
            np.array([outcome.failure for *_, outcome in ordered]),
            np.array([outcome.solver for *_, outcome in ordered]),
            np.array([scores for _, scores, _ in ordered]),
        )

    def preparer(self, fold: int, size: int = 0) -> Preparer:
        """Of the other folds' rows, or of a subset of that `size`."""
        if (fold, size) not in self._preparers:
            rows, weights = np.flatnonzero(self.data.fold_of_row != fold), None
            if size:
                some, weights = subset(self.data.labels[rows], size)
                rows = rows[some]
            self._preparers[fold, size] = Preparer(self.data, rows, weights)
        return self._preparers[fold, size]

    def _trainer(self, trial: Trial) -> tuple[Trainer, np.ndarray]:
        """A trainer on the other folds' rows, and the classes that they hold."""
        if trial.representation not in self._last:
            self._last.clear()  # free the last kernels first
            preparer = self.preparer(trial.fold, trial.subset)
            for other in set(self._preparers.values()) - {preparer}:
                other.release()
            prepared = preparer.prepare(trial.scaling, trial.kernel)
            if prepared.sample.features.nbytes > KEPT_BYTES:
                preparer.release()
            own = self.data.fold_of_row == trial.fold
            held_out = (
                prepared.preprocessor.transform(self.data.values(own)),
                self.data.tasks[own],
            )
            self._last[trial.representation] = Trainer(prepared.sample, held_out), prepared.classes
        return self._last[trial.representation]


def _widen(scores: np.ndarray, seen: np.ndarray) -> np.ndarray:
    """The scores by class. One that the fit has not `seen` lies well below all that it has."""
    wide = np.empty((len(seen), len(scores)), np.float32)
    wide[seen], wide[~seen] = scores.T, scores.min() - (np.ptp(scores) or 1.0)
    return wide
