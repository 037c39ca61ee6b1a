"""Training rows with their kernels, and the warm-started path over β and γ."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from m2pi.classifier import Classifier
from m2pi.kernels import RBF, Kernel
from m2pi.sample import Sample
from m2pi.solvers.dual import Dual
from m2pi.solvers.gram import Gram
from m2pi.solvers.loop import SOLVERS, Outcome, SolverConfig, solve

MEMORY = 2 * 2**30  # the default budget, in bytes, for all the kernel values of a problem
Q_STAR_SHARE, HELD_OUT_SHARE, BLOCK_SHARE = 0.25, 0.125, 0.125  # of that budget; Q has the rest
UNIT_SAMPLE = 1000  # rows from which γ's unit is estimated


@dataclass(frozen=True)
class KernelParameters:
    """σ, the privileged σ*, each task's ρ_t, and the kernel. Without tasks there is no `rho`."""

    sigma: float
    sigma_star: float
    rho: np.ndarray | None
    kernel: Kernel = RBF  # of both spaces

    @property
    def rho_in_q(self) -> np.ndarray:
        """Without tasks Q is k, which is the limit of ρ = ∞."""
        return np.array([np.inf]) if self.rho is None else self.rho

    @property
    def rho_in_q_star(self) -> np.ndarray:
        """Without tasks Q* is k*, as for one task with ρ = 1."""
        return np.ones(1) if self.rho is None else self.rho


@dataclass(frozen=True)
class Solution:
    """A point of the path. `coef` is D / β as (classes, rows), in the problem's order of rows."""

    beta: float
    gamma: float
    coef: np.ndarray
    objective: float
    outcome: Outcome


class Problem:
    """Holds the buffers, and with `reuse` the distances, from one kernel setting to the next.

    `held_out` is the features and tasks of rows that `held_out_scores` will score.
    """

    def __init__(
        self,
        sample: Sample,
        dtype: type,
        *,
        kernel: Kernel = RBF,
        memory: int = MEMORY,
        reuse: bool = False,
        held_out: tuple[np.ndarray, np.ndarray] | None = None,
    ) -> None:
        self.sample, self.dtype, self.memory, self.reuse = sample, dtype, memory, reuse
        self.kernel = kernel
        rows = np.arange(len(sample.labels)) if sample.keys is None else np.argsort(sample.keys)
        self.order = rows[np.lexsort((sample.labels[rows], sample.tasks[rows]))]
        self.tasks, self.labels = sample.tasks[self.order], sample.labels[self.order]
        room = block_room(len(self.order), sample.classes, np.dtype(dtype).itemsize, memory)
        self.buffer: np.ndarray = np.empty(room, dtype)
        share = _q_share(held_out is not None, sample.privileged is not None)
        self.q = self._gram(sample.features[self.order], shared=True, share=share)
        self.q_star: Gram | None = None
        self.q_held_out: Gram | None = None
        if held_out is not None:
            by_task = np.argsort(held_out[1], kind="stable")
            self.held_out_order = np.argsort(by_task)
            columns = held_out[0][by_task], held_out[1][by_task]
            self.q_held_out = self.q.across(*columns, int(HELD_OUT_SHARE * memory))

    def path(
        self,
        parameters: KernelParameters,
        betas: Sequence[float],
        gammas: Sequence[float],
        solver_config: SolverConfig,
    ) -> Iterator[Solution]:
        """Solve at every γ and β, each from large to small, starting from the last solution.

        γ = ∞ comes first, so its solutions are exactly those of the model without privileged
        features. Each later γ starts from the first β of the γ before it.
        """
        assert parameters.kernel is self.kernel
        self.parameters = parameters
        self.q.set_parameters(parameters.sigma, parameters.rho_in_q)
        if self.q_held_out is not None:
            self.q_held_out.set_parameters(parameters.sigma, parameters.rho_in_q)
        if np.isfinite(gammas).any():
            assert self.sample.privileged is not None
            if self.q_star is None:
                privileged = self.sample.privileged[self.order]
                self.q_star = self._gram(privileged, shared=False, share=Q_STAR_SHARE)
            self.q_star.set_parameters(parameters.sigma_star, parameters.rho_in_q_star)

        sample, unit = self.sample, self.sample.mean_weight  # the solver's weights average 1
        weights = np.ones(len(self.order)) if sample.weights is None else sample.weights[self.order]
        start = Dual(
            self.labels, sample.classes, weights / unit, self.q, max(betas) / unit, self.q_star
        )
        saved = 0.0  # of the solver's seconds, by the cheap fits that come first
        for gamma in sorted(gammas, reverse=True):
            dual = start
            if np.isfinite(gamma):
                dual.set_gamma(gamma / unit)
            for beta in sorted(betas, reverse=True):
                dual.set_beta(beta / unit)
                saved += solver_config.seconds
                outcome = solve(dual, replace(solver_config, seconds=saved), self.buffer)
                saved -= outcome.seconds
                if dual is start and gamma > min(gammas):
                    start = dual.copy()
                yield Solution(beta, gamma, dual.d / dual.beta, unit * dual.objective(), outcome)

    def held_out_scores(self, solution: Solution) -> np.ndarray:
        """The held-out rows' scores, (rows, classes), for a solution of the current path."""
        assert self.q_held_out is not None
        scores = np.zeros((self.sample.classes, len(self.held_out_order)))
        self.q_held_out.add_product(solution.coef, scores)
        return scores.T[self.held_out_order]

    def classifier(self, solution: Solution) -> Classifier:
        """What prediction needs from a solution of the current path."""
        used = solution.coef.any(axis=0)
        coef = np.ascontiguousarray(solution.coef.T[used])
        rho, sigma = self.parameters.rho_in_q, self.parameters.sigma
        return Classifier(
            self.sample.features[self.order[used]],
            coef,
            self.tasks[used],
            rho,
            sigma,
            kernel=self.kernel.name,
        )

    def _gram(self, points: np.ndarray, shared: bool, share: float) -> Gram:
        memory = int(share * self.memory)
        return Gram(
            self.kernel,
            points,
            self.tasks,
            shared=shared,
            dtype=self.dtype,
            memory=memory,
            reuse=self.reuse,
        )


def _q_share(held_out: bool, privileged: bool) -> float:
    return 1 - BLOCK_SHARE - HELD_OUT_SHARE * held_out - Q_STAR_SHARE * privileged


def block_room(rows: int, classes: int, itemsize: int, memory: int = MEMORY) -> int:
    """How many entries the working set's blocks may hold. There is always room for a few rows."""
    return max(min(int(BLOCK_SHARE * memory) // itemsize, classes * (2 * rows) ** 2), 64 * classes)


def kernel_bytes(rows: int, held_out: int, privileged: bool, itemsize: int) -> int:
    """The most that a problem's kernels and their distances take under the default budget."""
    parts = [(_q_share(True, privileged), rows), (HELD_OUT_SHARE, held_out)]
    parts += [(Q_STAR_SHARE, rows)] * privileged
    return sum(min(int(share * MEMORY), 2 * rows * width * itemsize) for share, width in parts)


def precision(
    solver_config: SolverConfig, parameters: KernelParameters, beta: float, spread: float
) -> type:
    """Single precision, which is twice as fast, unless its rounding could show in the scores.

    `beta` is the smallest to be solved, over the mean weight, and `spread` the mean distance.
    """
    rough = (
        SOLVERS[solver_config.solver].single_precision
        and solver_config.tol >= 1e-3
        and 1e-2 <= parameters.sigma * spread <= 1e2
    )
    stiffness = (1.0 + 1.0 / parameters.rho_in_q.min()) / beta
    return np.float32 if rough and 1e-4 <= stiffness <= 2e6 * solver_config.tol else np.float64


def width_ratio(sample: Sample, kernel: Kernel) -> float:
    """σ* / σ by default: what gives both kernels the same width relative to their spaces."""
    if sample.privileged is None:
        return 1.0
    known = ~np.isnan(sample.privileged).any(axis=1)
    weights = None if sample.weights is None else sample.weights[known]
    spread = kernel.spread(sample.features, sample.weights)
    return spread / kernel.spread(sample.privileged[known], weights)


def gamma_unit(sample: Sample, parameters: KernelParameters) -> float:
    """The mean row sum of Q*. Near 10 of these γ barely acts, and below 1 it swamps the margins."""
    assert sample.privileged is not None
    known = ~np.isnan(sample.privileged).any(axis=1)
    kernel, sigma = parameters.kernel, parameters.sigma_star
    diagonal, total = kernel.diagonal(sigma), 0.0
    weights = np.ones(len(known)) if sample.weights is None else sample.weights
    for task in np.unique(sample.tasks[known]):
        rows = np.flatnonzero(known & (sample.tasks == task))
        count = min(len(rows), max(2, UNIT_SAMPLE * len(rows) // known.sum()))
        some = np.random.default_rng(0).choice(rows, count, replace=False)
        values = kernel.matrix(sample.privileged[some], sample.privileged[some], sigma)
        pairs = np.outer(weights[some], weights[some])
        np.fill_diagonal(pairs, 0.0)
        between = np.vdot(values, pairs) / (pairs.sum() or 1.0)
        own, whole = weights[rows] @ weights[rows], weights[rows].sum() ** 2
        total += (own * diagonal + (whole - own) * between) / parameters.rho_in_q_star[task]
    return float(total / weights[known].sum())
