"""The values that one model's axes may take, and the grid of the settings that it has tried."""

import itertools
import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd

from m2pi.problem import gamma_unit
from m2pi.training import KernelSetting, Trainer
from search.cv.axes import AXES, Axis, Parameter
from search.cv.prepare import Preparer, Scaling
from search.cv.trial import Setting, pick
from search.errors import InputError
from search.models import MODELS
from search.options import Options

MAX_SETTINGS = 50_000

# A value for each column. Unless given, σ follows the rows' distances and β their weights.
Point = Mapping[str, Any]


@dataclass(frozen=True)
class Range:
    """What a parameter takes at first, and all that it may come to take; both simplest first."""

    values: tuple[Any, ...]
    ladder: tuple[Any, ...]
    fixed: bool  # by the user, or by --search grid


@dataclass(frozen=True)
class Grid:
    """`table` has a row for each of `settings`, simplest first, so that the first of a tie wins."""

    model: str
    axes: tuple[Parameter, ...]
    parameters: tuple[Parameter, ...]  # the table's columns: the axes, with γ in both its units
    fixed: tuple[Parameter, ...]  # the axes that the search could not widen
    table: pd.DataFrame
    settings: tuple[Setting, ...]


class Space:
    """One model's axes, scaled to `whole`: all training rows, or some that stand for them.

    No label sets a scale.
    """

    def __init__(
        self, model: str, options: Options, whole: Preparer, tasks: Sequence[str], uneven: bool
    ) -> None:
        self.model, self.whole, self.tasks = model, whole, tasks
        self.parts, self.given = MODELS[model].parts, options.axes
        self.ranges = _ranges(self.parts, options, tasks, uneven)
        self._trainers: dict[str, Trainer] = {}
        self._units: dict[tuple[str, KernelSetting], float] = {}
        sizes = {one.column: len(own.values) for one, own in self.ranges.items()}
        if (size := math.prod(sizes.values())) > MAX_SETTINGS:
            shape = " × ".join(f"{count} {name}" for name, count in sizes.items() if count > 1)
            raise InputError(
                f"the grid has {size:,} settings ({shape}); the limit is {MAX_SETTINGS:,}"
            )

    def everything(self) -> list[Point]:
        """The product of all axes."""
        return cross({}, {one.column: own.values for one, own in self.ranges.items()})

    def setting(self, point: Point) -> Setting:
        """The problem that a point stands for."""
        values = self._resolve(point)
        kernel, scaling = self._kernel(values), pick(Scaling, values)
        return Setting(kernel, values["beta"], values.get("gamma", math.inf), scaling)

    def grid(self, points: Sequence[Point]) -> Grid:
        """The points in the paper's units. A task's own ρ gets a column if any point gives it."""
        rho, columns = AXES["rho"], {column for point in points for column in point}
        own = [one for task in self.tasks if (one := Parameter(rho, task)).column in columns]
        axes = sorted(dict.fromkeys([*self.ranges, *own]), key=lambda one: -one.axis.tie_rank)
        points = [{one.column: point.get("rho") for one in own} | dict(point) for point in points]
        points.sort(key=lambda point: [one.axis.simplest_first(point[one.column]) for one in axes])

        rows = list(map(self._resolve, points))
        both_units = {Parameter(axis) for axis in AXES.values() if axis.name in rows[0]}
        shown = sorted({*axes, *both_units}, key=lambda one: (_place(one), one.task or ""))
        return Grid(
            self.model,
            tuple(one for one in shown if one in axes),
            tuple(shown),
            tuple(one for one in shown if one in self.ranges and self.ranges[one].fixed),
            pd.DataFrame(rows, columns=[one.column for one in shown]),
            tuple(map(self.setting, points)),
        )

    def trainer(self, scale: str) -> Trainer:
        """Of all rows at that scale, as this model sees them."""
        if scale not in self._trainers:
            sample = self.whole.scaled(scale).sample
            self._trainers[scale] = Trainer(
                sample if "tasks" in self.parts else sample.as_one_task()
            )
        return self._trainers[scale]

    def _resolve(self, point: Point) -> dict[str, Any]:
        """The point with σ and β in the paper's units, and γ in both of its own."""
        values = dict(point)
        if "sigma" not in self.given:
            spread = self.trainer(point["scale"]).spread(point["kernel"])
            values["sigma"] = _rounded(point["sigma"] / spread)
        if "beta" not in self.given:
            values["beta"] = _rounded(
                point["beta"] * self.trainer(point["scale"]).sample.mean_weight
            )
        if "gamma" in point:
            values["gamma_units"] = _rounded(point["gamma"] / self._unit(values))
        elif "gamma_units" in point:
            values["gamma"] = _rounded(point["gamma_units"] * self._unit(values))
        return values

    def _kernel(self, values: Point) -> KernelSetting:
        if "tasks" in self.parts:
            columns = (Parameter(AXES["rho"], task).column for task in self.tasks)
            values = {**values, "rho": tuple(values.get(c, values.get("rho")) for c in columns)}
        return pick(KernelSetting, values)

    def _unit(self, values: Point) -> float:
        if math.inf in (values.get("gamma"), values.get("gamma_units")):
            return 1.0
        scale, kernel = key = values["scale"], self._kernel({**values, "transfer": 0.0})
        if key not in self._units:
            trainer = self.trainer(scale)
            share = len(trainer.sample.labels) / len(self.whole.training_data.labels)
            self._units[key] = gamma_unit(trainer.sample, trainer.kernel(kernel)) / share
        return self._units[key]


def cross(point: Point, values: Mapping[str, Iterable[Any]]) -> list[Point]:
    """The point with each combination of these columns' values."""
    combinations = itertools.product(*values.values())
    return [{**point, **dict(zip(values, each, strict=True))} for each in combinations]


def _ranges(
    parts: frozenset[str], options: Options, tasks: Sequence[str], uneven: bool
) -> dict[Parameter, Range]:
    given, ranges = options.axes, {}
    papers = not options.adaptive or "sigma" in given  # a given σ means the paper's distances
    for axis in AXES.values():
        unasked = axis.name not in given and ((axis.optional and papers) or not axis.defaults)
        if unasked or axis.unit_of in given or (axis.needs and axis.needs not in parts):
            continue
        own = given.get(axis.task_keyword, {})
        if not own or len(own) < len(tasks):
            opens = not papers and (uneven or not axis.if_uneven)
            values = given.get(axis.name) or (opens and axis.opening) or axis.defaults
            fixed = axis.name in given or not options.adaptive
            ranges[Parameter(axis)] = _range(axis, values, fixed)
        ranges |= {Parameter(axis, task): _range(axis, own[task], True) for task in sorted(own)}
    return ranges


def _range(axis: Axis, values: Iterable[Any], fixed: bool) -> Range:
    first = set(map(axis.domain.parse, values))
    ladder = first if fixed else first | set(axis.ladder)
    ordered = (tuple(sorted(each, key=axis.simplest_first)) for each in (first, ladder))
    return Range(next(ordered), next(ordered), fixed)


def _place(parameter: Parameter) -> int:
    return list(AXES).index(parameter.axis.name)


def _rounded(value: float) -> float:
    """Three digits, so that the value which is printed is the value which was fitted."""
    return float(f"{value:.3g}")
