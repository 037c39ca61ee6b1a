"""Decide everything before Ray starts: folds, grids, trials, the solver and the memory."""

import hashlib
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from m2pi.solvers.loop import SolverConfig, choose_solver, pass_limit
from m2pi.training import KernelSetting
from search.cv.folds import Folds, make_folds
from search.cv.grid import Grid, make_grid
from search.cv.memory import Memory, check_features_fit, estimate_memory
from search.cv.prepare import Prepared, TrainingData, prepare
from search.cv.trial import Trial
from search.data.dataset import Dataset, is_text
from search.errors import InputError
from search.models import having
from search.options import Options

PATH_BETAS = 16  # a longer β axis is split between trials
PATH_FITS = 40  # and so is a γ axis that would give one trial more fits than this
CLARABEL_FITS = 5000  # a search of more fits than this is not quick with Clarabel


@dataclass(frozen=True)
class Plan:
    """A search that is ready to run."""

    dataset: Dataset
    options: Options
    folds: Folds
    training_data: TrainingData
    whole: Prepared  # all training rows, for the refit
    grids: tuple[Grid, ...]
    trials: tuple[Trial, ...]
    solver_config: SolverConfig
    memory: Memory
    fingerprint: str  # of the training rows

    @property
    def fits(self) -> int:
        """The number of problems that the trials solve."""
        return _count_fits(self.trials)

    def identity(self) -> dict[str, str]:
        """Digests of all that the trials' results depend on, by the name that a user knows."""
        training_data, solver = self.training_data, self.solver_config
        return {
            "data": self.fingerprint,
            "folds": digest(self.folds.of_row),
            "grid": digest([trial.key for trial in self.trials]),
            "preprocessing": digest(
                training_data.standardise, training_data.pca, training_data.shuffle_seed
            ),
            "solver": digest(solver.solver, solver.tol, solver.max_passes),
        }


def make_plan(dataset: Dataset, options: Options) -> Plan:
    """Whatever cannot be run raises InputError."""
    check_features_fit(dataset)
    folds, rows = make_folds(dataset, options), dataset.train
    privileged = any(model in having("privileged") for model in options.models)
    training_data = TrainingData(
        features=rows.features,
        is_text=is_text(dataset.columns),
        labels=rows.labels,
        tasks=rows.tasks,
        privileged=rows.privileged if privileged else None,
        privileged_is_text=is_text(dataset.privileged_columns),
        pca=dataset.pca and privileged,
        standardise=options.scale == "standard",
        bounded=not dataset.paper_protocol,
        shuffle_seed=options.seed if options.shuffle_privileged else None,
        fold_of_row=folds.of_row,
    )
    whole = prepare(training_data, slice(None))
    if privileged and whole.sample.privileged is None:
        raise InputError(f"{dataset.name}: every --privileged column is constant or empty")

    grids = tuple(
        make_grid(name, options.axes, whole.sample, dataset.tasks) for name in options.models
    )
    trials = _trials(grids, folds.count)
    fold_rows = len(rows.labels) - int(np.bincount(folds.of_row).min())
    solver = choose_solver(options.solver, fold_rows, whole.sample.classes)
    if options.solver == "auto" and _count_fits(trials) > CLARABEL_FITS:
        solver = "smo"
    solver_config = SolverConfig(solver, options.tol, pass_limit(fold_rows))
    memory = estimate_memory(whole.sample, fold_rows, grids, solver_config)
    return Plan(
        dataset,
        options,
        folds,
        training_data,
        whole,
        grids,
        trials,
        solver_config,
        memory,
        _fingerprint(dataset),
    )


def digest(*parts: object) -> str:
    """A short hash of arrays, bytes and plain values. No dataclass: a new field would change it."""
    total = hashlib.sha256()
    for part in parts:
        if isinstance(part, np.ndarray):
            total.update(np.ascontiguousarray(part).data)
        else:
            total.update(part if isinstance(part, bytes) else repr(part).encode())
    return total.hexdigest()[:16]


def _fingerprint(dataset: Dataset) -> str:
    """Records compare it between releases, so each part is spelt out."""
    rows = dataset.train
    columns = [f"Column(name={c.name!r}, categories={c.categories!r})" for c in dataset.columns]
    listed = f"({', '.join(columns)}{',' * (len(columns) == 1)})".encode()
    arrays = rows.features, rows.labels, rows.tasks, rows.privileged
    return digest(*arrays, dataset.classes, listed, dataset.tasks)


def _trials(grids: Sequence[Grid], folds: int) -> tuple[Trial, ...]:
    """Each problem once, however many models hold it. The split depends on the grids alone.

    Neighbours share a fold and its distances, since a worker keeps those between trials.
    """
    gammas: dict[KernelSetting, set[float]] = defaultdict(set)
    for grid in grids:
        for setting in grid.settings:
            gammas[setting.kernel].add(setting.gamma)
    kernels = sorted(gammas, key=lambda s: (s.representation, -s.sigma, s.rho or ()))
    beta_axis = _chunks({setting.beta for setting in grids[0].settings}, PATH_BETAS)
    return tuple(
        Trial(fold, kernel, betas, part)
        for fold in range(folds)
        for kernel in kernels
        for betas in beta_axis
        for part in _chunks(gammas[kernel], PATH_FITS // len(betas))
    )


def _chunks(values: Iterable[float], size: int) -> list[tuple[float, ...]]:
    falling = sorted(values, reverse=True)
    return [tuple(falling[start : start + size]) for start in range(0, len(falling), size)]


def _count_fits(trials: Sequence[Trial]) -> int:
    return sum(len(trial.betas) * len(trial.gammas) for trial in trials)
