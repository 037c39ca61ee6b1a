"""From rows and a setting to solutions. The estimators, trials and the refit all come this way."""

from collections.abc import Iterator, Sequence
from dataclasses import astuple, dataclass, replace

import numpy as np

from m2pi.classifier import Classifier
from m2pi.kernels import KERNELS, RBF
from m2pi.problem import MEMORY, KernelParameters, Problem, Solution, precision, width_ratio
from m2pi.sample import Sample
from m2pi.solvers.loop import Outcome, SolverConfig
from m2pi.transfer import Transfer


@dataclass(frozen=True)
class KernelSetting:
    """All that decides the kernels. A new field needs a default that leaves them as they are."""

    sigma: float
    rho: tuple[float, ...] | None = None  # for each task, or None for a model without tasks
    transfer: float = 0.0  # the weight of h(x) in the distances
    sigma_star: float | None = None  # None gives both kernels the same relative width
    kernel: str = RBF.name  # a key of KERNELS

    @property
    def representation(self) -> tuple[object, ...]:
        """What decides the distances. Settings that agree in it share them."""
        return *astuple(replace(self, sigma=0.0, rho=None, sigma_star=None)), self.rho is None


@dataclass(frozen=True)
class Fit:
    """A fitted classifier, the value of the paper's objective, and how the solver ended."""

    classifier: Classifier
    objective: float
    outcome: Outcome


class Trainer:
    """Solves settings on some rows, and keeps what the next setting can use again.

    `held_out` is the features and tasks of rows that each solution is to score.
    """

    def __init__(
        self,
        sample: Sample,
        held_out: tuple[np.ndarray, np.ndarray] | None = None,
        memory: int = MEMORY,
    ) -> None:
        self.sample, self.held_out, self.memory = sample, held_out, memory
        self._problems: dict[object, Problem] = {}
        self._spreads: dict[str, float] = {}
        self._width_ratios: dict[str, float] = {}
        self._transfers: dict[str, Transfer] = {}

    def spread(self, kernel: str) -> float:
        """The rows' mean distance under that kernel: the scale of its 1/σ, which transfer keeps."""
        if kernel not in self._spreads:
            self._spreads[kernel] = KERNELS[kernel].spread(
                self.sample.features, self.sample.weights
            )
        return self._spreads[kernel]

    def kernel(self, setting: KernelSetting) -> KernelParameters:
        """The setting's kernels on these rows."""
        rho = None if setting.rho is None else np.array(setting.rho)
        sigma_star = setting.sigma_star or setting.sigma * self._width_ratio(setting.kernel)
        return KernelParameters(setting.sigma, sigma_star, rho, KERNELS[setting.kernel])

    def precision(self, setting: KernelSetting, beta: float, solver: SolverConfig) -> type:
        """Of the kernel values, if `beta` is the smallest that will be solved."""
        spread = self.spread(setting.kernel)
        return precision(solver, self.kernel(setting), beta / self.sample.mean_weight, spread)

    def fit(self, setting: KernelSetting, beta: float, gamma: float, solver: SolverConfig) -> Fit:
        """Solve one setting from a cold start."""
        problem = self._problem(setting, beta, solver)
        (solution,) = problem.path(self.kernel(setting), [beta], [gamma], solver)
        classifier = problem.classifier(solution)
        if setting.transfer:
            transfer = self._transfer(setting.kernel)
            classifier = replace(classifier, transfer=transfer, weight=setting.transfer)
        return Fit(classifier, solution.objective, solution.outcome)

    def path(
        self,
        setting: KernelSetting,
        betas: Sequence[float],
        gammas: Sequence[float],
        solver: SolverConfig,
    ) -> Iterator[tuple[Solution, np.ndarray]]:
        """The solution at every γ and β, each with the held-out rows' scores."""
        problem = self._problem(setting, min(betas), solver)
        for solution in problem.path(self.kernel(setting), betas, gammas, solver):
            yield solution, problem.held_out_scores(solution)

    def _width_ratio(self, kernel: str) -> float:
        if kernel not in self._width_ratios:
            self._width_ratios[kernel] = width_ratio(self.sample, KERNELS[kernel])
        return self._width_ratios[kernel]

    def _transfer(self, kernel: str) -> Transfer:
        if kernel not in self._transfers:
            features, privileged = self.sample.features, self.sample.privileged
            assert privileged is not None
            self._transfers[kernel] = Transfer.fit(features, privileged, KERNELS[kernel])
        return self._transfers[kernel]

    def _problem(self, setting: KernelSetting, beta: float, solver: SolverConfig) -> Problem:
        def represent(features: np.ndarray, tasks: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            if setting.transfer:
                transfer = self._transfer(setting.kernel)
                features = transfer.mix(features, setting.transfer, parameters.kernel)
            return features, np.zeros_like(tasks) if setting.rho is None else tasks

        parameters = self.kernel(setting)
        dtype = self.precision(setting, beta, solver)
        if (key := (setting.representation, dtype)) not in self._problems:
            self._problems.clear()
            features, tasks = represent(self.sample.features, self.sample.tasks)
            self._problems[key] = Problem(
                replace(self.sample, features=features, tasks=tasks),
                dtype,
                kernel=parameters.kernel,
                memory=self.memory,
                reuse=self.held_out is not None,
                held_out=self.held_out and represent(*self.held_out),
            )
        return self._problems[key]
