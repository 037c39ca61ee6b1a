"""One model's grid: its axes, scaled to the data unless given, and the settings that they span."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd

from m2pi.kernels import mean_squared_distance
from m2pi.problem import Sample, gamma_unit, width_ratio
from m2pi.transfer import DEFAULT_WEIGHTS
from search.cv.trial import KernelSetting
from search.errors import InputError
from search.options import WITH_PRIVILEGED, WITH_TASKS, Axes

SIGMA_UNITS = (0.25, 0.5, 1.0, 2.0, 4.0)  # times 1 / the mean squared distance
BETAS = (4.0, 1.0, 0.25, 0.06)
GAMMA_UNITS = (math.inf, 3.0)  # times the mean row sum of Q*; at 10 and above γ barely acts
RHOS = (10.0, 2.0, 0.4)
MAX_SETTINGS = 50_000


@dataclass(frozen=True)
class Setting:
    """A problem to solve. Models that share one have equal settings, and share its fits."""

    space: KernelSetting
    beta: float
    gamma: float


@dataclass(frozen=True)
class Grid:
    """`table` has a row for each of `settings`, simplest first, so that the first of a tie wins."""

    model: str
    axes: tuple[str, ...]
    table: pd.DataFrame
    settings: tuple[Setting, ...]


def make_grid(model: str, given: Axes, sample: Sample, tasks: Sequence[str]) -> Grid:
    """`sample` is all training rows, preprocessed. Its labels are not used."""
    axes = _axes(model, given, sample, tasks)
    if (size := math.prod(map(len, axes.values()))) > MAX_SETTINGS:
        shape = " × ".join(f"{len(values)} {name}" for name, values in axes.items())
        raise InputError(f"the grid has {size:,} settings ({shape}); the limit is {MAX_SETTINGS:,}")
    if model not in WITH_TASKS:
        sample = sample.as_one_task()

    ratio, units = width_ratio(sample), {}
    points, settings = [], []
    for values in itertools.product(*axes.values()):
        point = dict(zip(axes, values, strict=True))
        rho = None
        if model in WITH_TASKS:
            rho = tuple(point.get(f"rho:{task}", point.get("rho", 1.0)) for task in tasks)
        space = KernelSetting(point["sigma"], rho, point.get("transfer", 0.0))
        if model in WITH_PRIVILEGED:
            if (key := (space.sigma, rho)) not in units:
                units[key] = gamma_unit(sample, space.kernel(ratio))
            if "gamma" in point:
                point["gamma_units"] = _rounded(point["gamma"] / units[key])
            else:
                point["gamma"] = _rounded(point["gamma_units"] * units[key])
        points.append(point)
        settings.append(Setting(space, point["beta"], point.get("gamma", math.inf)))

    leading = [name for name in ("sigma", "beta", "gamma", "gamma_units", "rho") if name in point]
    table = pd.DataFrame(points, columns=list(dict.fromkeys([*leading, *reversed(axes)])))
    return Grid(model, tuple(name for name in table if name in axes), table, tuple(settings))


def _axes(model: str, given: Axes, sample: Sample, tasks: Sequence[str]) -> dict[str, list[float]]:
    """Axes in the order that breaks ties, each with its simplest value first."""
    axes = {}
    if model in WITH_PRIVILEGED:
        if given.transfer is not None:
            axes["transfer"] = _rising(given.transfer or DEFAULT_WEIGHTS)
        if given.gamma is not None:
            axes["gamma"] = _rising(given.gamma)[::-1]
        else:
            axes["gamma_units"] = _rising(given.gamma_units or GAMMA_UNITS)[::-1]
    if model in WITH_TASKS:
        if len(given.rho_task) < len(tasks):
            axes["rho"] = _rising(given.rho or RHOS)[::-1]
        for task in sorted(given.rho_task):
            axes[f"rho:{task}"] = _rising(given.rho_task[task])[::-1]
    axes["beta"] = _rising(given.beta or BETAS)[::-1]
    spread = mean_squared_distance(sample.features)
    axes["sigma"] = _rising(given.sigma or [_rounded(unit / spread) for unit in SIGMA_UNITS])
    return axes


def _rising(values: Sequence[float]) -> list[float]:
    return sorted(set(map(float, values)))


def _rounded(value: float) -> float:
    """Three digits, so that the value which is printed is the value which was fitted."""
    return float(f"{value:.3g}")
