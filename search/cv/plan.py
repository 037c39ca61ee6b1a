"""Decide everything before Ray starts: folds, grids, trials, the solver and the memory."""

import hashlib
import math
from dataclasses import dataclass, replace

import numpy as np

from m2pi.sample import class_shares
from m2pi.solvers.loop import SolverConfig, choose_solver, pass_limit
from search.cv.adaptive import adaptive, final_size, opening, stages
from search.cv.folds import Folds, make_folds
from search.cv.grid import Grid, Space
from search.cv.judge import Judge
from search.cv.memory import Memory, estimate_memory
from search.cv.prepare import Preparer, TrainingData
from search.cv.rounds import Strategy, whole_grid
from search.cv.trial import Trial, make_trials
from search.data.dataset import Dataset, is_text, pooled, width
from search.data.limits import check_features
from search.errors import InputError, naming_source
from search.metrics import BALANCED, COMMON_SHARE, ERROR, METRICS
from search.models import having
from search.options import Options

CLARABEL_FITS = 1000  # `auto` gives Clarabel no more fits than this,
CLARABEL_SECONDS = 56.0  # and shares so many seconds of one core among them
SCALE_CELLS = 5_000_000  # of a larger table, so many set the scales of an adaptive search


@dataclass(frozen=True)
class Plan:
    """A search that is ready to run. An adaptive one knows only its first `grids` and `trials`."""

    dataset: Dataset
    options: Options
    folds: Folds
    judge: Judge  # of all training rows
    training_data: TrainingData
    whole: Preparer  # of all training rows, for the refit
    grids: tuple[Grid, ...]
    trials: tuple[Trial, ...]
    strategy: Strategy
    solver_config: SolverConfig
    final_solver: str  # of the final grid and the refit
    final_fits: int  # the most that the final grid takes
    memory: Memory
    fingerprint: str  # of the training rows

    @property
    def why_metric(self) -> tuple[str, ...]:
        """A sentence, if the metric is neither the user's choice nor the usual one."""
        if self.options.metric or self.judge.metric is ERROR:
            return ()
        return (
            f"One class holds {self.judge.frequencies.max():.1%} of the rows, so a model could "
            "miss all others and still have a low error. The metric is therefore the balanced "
            "error, in which every class counts the same; --metric error overrides that.",
        )

    @property
    def fits(self) -> int:
        """The number of problems that `trials` solve."""
        return sum(len(trial.betas) * len(trial.gammas) for trial in self.trials)

    def identity(self) -> dict[str, str]:
        """Digests of all that the trials' results depend on, by the name that a user knows."""
        training_data, solver, options = self.training_data, self.solver_config, self.options
        later = [options.models, self.judge.metric.name, sorted(options.axes.items())]
        return {
            "data": self.fingerprint,
            "folds": digest(self.folds.of_row),
            "grid": digest([trial.key for trial in self.trials], *later * options.adaptive),
            "preprocessing": digest(training_data.pca, training_data.shuffle_seed),
            "solver": digest(
                solver.solver, solver.tol, solver.max_passes, solver.seconds, self.final_solver
            ),
        }


def make_plan(dataset: Dataset, options: Options) -> Plan:
    """Whatever cannot be run raises InputError."""
    with naming_source(dataset.name):
        check_features(
            len(dataset.train.labels), width(dataset.columns + dataset.privileged_columns)
        )
    options = options.with_model(dataset.parts)
    folds, rows = make_folds(dataset, options), dataset.train
    privileged = any(model in having("privileged") for model in options.models)
    training_data = TrainingData(
        features=_compact(rows.features),
        is_text=is_text(dataset.columns),
        labels=rows.labels,
        tasks=rows.tasks,
        privileged=rows.privileged if privileged else None,
        privileged_is_text=is_text(dataset.privileged_columns),
        pca=dataset.pca and privileged,
        bounded=not dataset.paper_protocol,
        shuffle_seed=options.seed if options.shuffle_privileged else None,
        fold_of_row=folds.of_row,
        weights=rows.weights,
        pooled=pooled(dataset.columns),
        privileged_pooled=pooled(dataset.privileged_columns),
    )
    judge = _judge(dataset, options, folds)
    whole = Preparer(training_data, slice(None))
    sample = whole.scaled(options.axes.get("scale", ["standard"])[0]).sample
    if privileged and sample.privileged is None:
        raise InputError(f"{dataset.name}: every --privileged column is constant or empty")

    fold_rows = len(rows.labels) - int(np.bincount(folds.of_row).min())
    heats, some = stages(folds, judge, fold_rows) if options.adaptive else [], whole
    if len(heats) > 1 and sample.features.size > SCALE_CELLS:
        whole.release()
        count = max(heats[0].subset, SCALE_CELLS // sample.features.shape[1])
        drawn = np.random.default_rng(0).choice(len(rows.labels), count, replace=False)
        some = Preparer(training_data, np.sort(drawn))
    spaces = [Space(name, options, some, dataset.tasks, judge.uneven) for name in options.models]
    grids = tuple(
        space.grid(opening(space, judge.metric) if options.adaptive else space.everything())
        for space in spaces
    )
    settings = dict.fromkeys(setting for grid in grids for setting in grid.settings)
    final_settings = sum(map(final_size, spaces)) if options.adaptive else len(settings)
    final = _final_solver(options, fold_rows, sample.classes, final_settings * folds.count)

    if options.adaptive:
        solver = replace(final, solver="smo") if options.solver == "auto" else final
        trials = make_trials(settings, range(heats[0].counts[0]), subset=heats[0].subset)
        strategy = adaptive(spaces, heats, "" if solver == final else final.solver)
    else:
        solver, trials = final, make_trials(settings, range(folds.count))
        strategy = whole_grid(trials, grids)
    scored = options.adaptive or any(map(judge.calibrates, settings))
    with naming_source(dataset.name):
        memory = estimate_memory(sample, fold_rows, spaces, grids, final, scored)
    return Plan(
        dataset,
        options,
        folds,
        judge,
        training_data,
        whole,
        grids,
        tuple(trials),
        strategy,
        solver,
        final.solver,
        final_settings * folds.count,
        memory,
        _fingerprint(dataset),
    )


def _compact(values: np.ndarray) -> np.ndarray:
    """In single precision if that loses nothing, as with counts and pixels."""
    with np.errstate(over="ignore"):
        single = values.astype(np.float32)
    return single if np.array_equal(single, values, equal_nan=True) else values


def _judge(dataset: Dataset, options: Options, folds: Folds) -> Judge:
    rows = dataset.train
    labels = np.unique(rows.labels, return_inverse=True)[1]
    weights = np.ones(len(labels)) if rows.weights is None else rows.weights / rows.weights.mean()
    frequencies = class_shares(labels, rows.weights)
    default = BALANCED if frequencies.max() >= COMMON_SHARE else ERROR
    metric = METRICS[options.metric] if options.metric else default
    units = np.arange(len(labels)) if folds.groups is None else folds.groups
    return Judge(metric, options.adaptive, frequencies, labels, weights, units)


def _final_solver(options: Options, rows: int, classes: int, fits: int) -> SolverConfig:
    """For the `fits` of the grids that the winners come from."""
    solver, seconds = choose_solver(options.solver, rows, classes), math.inf
    if options.solver == "auto" and solver == "clarabel":
        solver, seconds = (
            ("smo", seconds) if fits > CLARABEL_FITS else (solver, CLARABEL_SECONDS / fits)
        )
    return SolverConfig(solver, options.tol, pass_limit(rows), seconds)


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
    columns += map(str, pooled(dataset.columns + dataset.privileged_columns))
    listed = f"({', '.join(columns)}{',' * (len(columns) == 1)})".encode()
    arrays = rows.features, rows.labels, rows.tasks, rows.privileged
    weights = () if rows.weights is None else (rows.weights,)
    return digest(*arrays, dataset.classes, listed, dataset.tasks, *weights)
