"""One model's grid: its axes, scaled to the data unless given, and the settings that they span."""

import itertools
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import pandas as pd

from m2pi.problem import Sample, gamma_unit
from m2pi.training import KernelSetting, Trainer
from search.cv.axes import AXES, Parameter
from search.errors import InputError
from search.models import MODELS

MAX_SETTINGS = 50_000


@dataclass(frozen=True)
class Setting:
    """A problem to solve. Models that share one have equal settings, and share its fits."""

    kernel: KernelSetting
    beta: float
    gamma: float


@dataclass(frozen=True)
class Grid:
    """`table` has a row for each of `settings`, simplest first, so that the first of a tie wins."""

    model: str
    axes: tuple[Parameter, ...]  # the grid is their product
    parameters: tuple[Parameter, ...]  # the table's columns: the axes, with γ in both its units
    table: pd.DataFrame
    settings: tuple[Setting, ...]


def make_grid(model: str, given: Mapping[str, Any], sample: Sample, tasks: Sequence[str]) -> Grid:
    """`sample` is all training rows, preprocessed. Its labels are not used."""
    parts = MODELS[model].parts
    trainer = Trainer(sample if "tasks" in parts else sample.as_one_task())
    axes = _axes(parts, given, trainer.spread, tasks)
    columns = [parameter.column for parameter in axes]
    if (size := math.prod(map(len, axes.values()))) > MAX_SETTINGS:
        shape = " × ".join(f"{len(values)} {one.column}" for one, values in axes.items())
        raise InputError(f"the grid has {size:,} settings ({shape}); the limit is {MAX_SETTINGS:,}")

    @cache
    def unit(sigma: float, rho: tuple[float, ...] | None) -> float:
        return gamma_unit(trainer.sample, trainer.kernel(KernelSetting(sigma, rho)))

    sources = _sources(list(axes), tasks)
    points, settings = [], []
    for values in itertools.product(*axes.values()):
        point = dict(zip(columns, values, strict=True))
        own: dict[str, Any] = {
            name: point[source] if isinstance(source, str) else tuple(map(point.get, source))
            for name, source in sources.items()
        }
        kernel = KernelSetting(**own)
        if "gamma" in point:
            point["gamma_units"] = _rounded(point["gamma"] / unit(kernel.sigma, kernel.rho))
        elif "gamma_units" in point:
            point["gamma"] = _rounded(point["gamma_units"] * unit(kernel.sigma, kernel.rho))
        points.append(point)
        settings.append(Setting(kernel, point["beta"], point.get("gamma", math.inf)))

    both_units = {Parameter(axis) for axis in AXES.values() if axis.name in point}
    shown = sorted({*axes, *both_units}, key=lambda one: (_place(one), one.task or ""))
    table = pd.DataFrame(points, columns=[parameter.column for parameter in shown])
    searched = tuple(parameter for parameter in shown if parameter in axes)
    return Grid(model, searched, tuple(shown), table, tuple(settings))


def _axes(
    parts: frozenset[str], given: Mapping[str, Any], spread: float, tasks: Sequence[str]
) -> dict[Parameter, list[Any]]:
    """Axes in the order that breaks ties, each with its simplest value first."""
    axes = {}
    for axis in sorted(AXES.values(), key=lambda axis: -axis.tie_rank):
        unasked = axis.name not in given and (axis.optional or not axis.defaults)
        if unasked or axis.unit_of in given or (axis.needs and axis.needs not in parts):
            continue
        defaults = [_rounded(v / spread) if axis.over_spread else v for v in axis.defaults]
        own = given.get(axis.task_keyword, {})
        values = {Parameter(axis, task): own[task] for task in sorted(own)}
        if not own or len(own) < len(tasks):
            values = {Parameter(axis): given.get(axis.name) or defaults} | values
        for parameter, listed in values.items():
            axes[parameter] = sorted(set(map(axis.domain.parse, listed)), key=axis.simplest_first)
    return axes


def _sources(axes: Sequence[Parameter], tasks: Sequence[str]) -> dict[str, str | list[str]]:
    """For each field of the kernel's setting, its column, or the column of each task."""
    sources: dict[str, str | list[str]] = {}
    for axis in {one.axis for one in axes if hasattr(KernelSetting(0.0), one.axis.name)}:
        own = {one.task: one.column for one in axes if one.axis is axis}
        by_task = [own.get(task, axis.name) for task in tasks]
        sources[axis.name] = by_task if axis.per_task else axis.name
    return sources


def _place(parameter: Parameter) -> int:
    return list(AXES).index(parameter.axis.name)


def _rounded(value: float) -> float:
    """Three digits, so that the value which is printed is the value which was fitted."""
    return float(f"{value:.3g}")
