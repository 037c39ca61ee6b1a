"""The axes of a search, each declared once. Imports nothing slow.

Flags, keywords, checks, the grid, the JSON, MLflow's columns and the pictures follow from `AXES`.
Apart from β and γ, an axis sets the field of its name in `KernelSetting` or in `Scaling`.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from numbers import Real
from operator import neg, pos
from typing import Any

from search.errors import InputError


@dataclass(frozen=True)
class Domain:
    """The values that an axis may take. Unless it is `closed`, a winner may lie on an edge."""

    description: str
    holds: Callable[[Any], bool]
    parse: Callable[[Any], Any] = float
    closed: bool = False

    def check(self, flag: str, values: Sequence[Any]) -> None:
        """Raises InputError for the first value outside it."""
        for value in values:
            if not self.holds(value):
                raise InputError(f"{flag} takes {self.description}, not {value!r}")


POSITIVE = Domain("positive numbers", lambda v: isinstance(v, Real) and float(v) > 0)
FINITE = Domain("positive, finite numbers", lambda v: POSITIVE.holds(v) and math.isfinite(v))
SHARE = Domain(
    "weights from 0 to 1", lambda v: isinstance(v, Real) and 0 <= float(v) <= 1, closed=True
)


def _names(*names: str) -> Domain:
    return Domain(" or ".join(names), lambda v: isinstance(v, str) and v in names, str, closed=True)


# MLflow's charts have linear axes, and no place for ∞. Each of these adds a column that suits them.
CHART_SCALES: dict[str, Callable[[float], float]] = {
    "log10": math.log10,
    "inverse": lambda v: 1 / v,
}


@dataclass(frozen=True)
class Axis:
    """Something that a search varies."""

    name: str  # of its keyword, its column and its key in the record
    symbol: str
    help: str
    meaning: str  # for a reader of the report, who may not know the paper
    domain: Domain
    simplest_first: Callable[[Any], Any]  # sorts its values; the simplest wins a tie
    tie_rank: int  # the axis of the highest rank breaks ties first
    defaults: tuple[Any, ...] = ()  # of the paper's grid
    opening: tuple[Any, ...] = ()  # the adaptive search's, where they are others
    ladder: tuple[float, ...] = ()  # the values to which it may move from those
    needs: str | None = None  # the part that a model must have: "tasks" or "privileged"
    if_uneven: bool = False  # with even classes, the adaptive search keeps to `defaults`
    optional: bool = False  # in the paper's grid only if asked for, even by the bare flag
    per_task: bool = False  # one task may have an axis of its own, by the keyword NAME_task
    unit_of: str | None = None  # the axis that this one gives in another unit
    chart_scale: str | None = None  # a key of CHART_SCALES

    @property
    def named(self) -> bool:
        """Whether its values are words."""
        return self.domain.parse is str

    @property
    def task_keyword(self) -> str:
        return f"{self.name}_task"


# In the order in which they are shown.
_DECLARED = (
    Axis(
        "sigma",
        "σ",
        "σ in the kernel exp(−σ d(x, z))",
        "how narrow the kernel is. A larger value follows the training rows more closely.",
        FINITE,
        simplest_first=pos,
        tie_rank=1,
        defaults=(0.25, 0.5, 1.0, 2.0, 4.0),
        opening=(0.3, 3.0),
        ladder=(0.001, 0.003, 0.01, 0.03, 0.1, 0.3, 1.0, 3.0, 10.0, 30.0, 100.0),
        chart_scale="log10",
    ),
    Axis(
        "beta",
        "β",
        "the penalty β = 1/C",
        "the penalty on a complex classifier. A larger value makes it smoother.",
        FINITE,
        simplest_first=neg,
        tie_rank=2,
        defaults=(4.0, 1.0, 0.25, 0.06),
        opening=(4.0, 1.0, 0.25, 0.06, 0.016, 0.004),
        ladder=(64.0, 16.0, 0.016, 0.004, 0.001, 0.00025, 0.00006),
        chart_scale="log10",
    ),
    Axis(
        "gamma",
        "γ",
        "the penalty on the privileged correction; inf drops it",
        "the penalty on the privileged features' correction. At ∞ there is no correction.",
        POSITIVE,
        simplest_first=neg,
        tie_rank=4,
        needs="privileged",
        chart_scale="inverse",
    ),
    Axis(
        "gamma_units",
        "γ units",
        "γ in mean row sums of Q*, a unit that follows σ and ρ",
        "γ, divided by a scale that follows σ and ρ, so that one value is equally strong in "
        "every setting. Below 1 the correction dominates, and above 10 it barely acts.",
        POSITIVE,
        simplest_first=neg,
        tie_rank=4,
        defaults=(math.inf, 3.0),  # at 10 and above γ barely acts
        ladder=(1.0, 0.3),
        needs="privileged",
        unit_of="gamma",
        chart_scale="inverse",
    ),
    Axis(
        "rho",
        "ρ",
        "how closely tasks keep to the shared classifier",
        "how closely each task keeps to the classifier that all share.",
        FINITE,
        simplest_first=neg,
        tie_rank=3,
        defaults=(10.0, 2.0, 0.4),
        ladder=(250.0, 50.0, 0.08, 0.016, 0.003),
        needs="tasks",
        per_task=True,
    ),
    Axis(
        "transfer",
        "transfer",
        "the weight, 0 to 1, of privileged features transferred into the kernel",
        "the weight of the privileged features, as estimated from the others. At 0 they are not "
        "used.",
        SHARE,
        simplest_first=pos,
        tie_rank=5,
        defaults=(0.0, 0.5, 1.0),
        needs="privileged",
        optional=True,
    ),
    Axis(
        "kernel",
        "kernel",
        "the distance d: rbf for the paper's ‖x − z‖², or l1 for ‖x − z‖₁",
        "rbf measures squared distances between rows, and l1 absolute ones.",
        _names("rbf", "l1"),
        simplest_first=("rbf", "l1").index,
        tie_rank=7,
        defaults=("rbf",),
        opening=("rbf", "l1"),
    ),
    Axis(
        "scale",
        "scale",
        "of number columns: standard, rank or none",
        "standard centres and scales each column, and rank first replaces its values by their "
        "ranks.",
        _names("standard", "rank", "none"),
        simplest_first=("standard", "rank", "none").index,
        tie_rank=8,
        defaults=("standard",),
        opening=("standard", "rank"),
    ),
    Axis(
        "relevance",
        "relevance",
        "off, or on to weight each column by how much it tells of the label",
        "on weights each column by how much it tells of the label.",
        _names("off", "on"),
        simplest_first=("off", "on").index,
        tie_rank=6,
        defaults=("off",),
        opening=("off", "on"),
    ),
    Axis(
        "class_weight",
        "class weight",
        "none, or balanced to give every class the same weight in a fit",
        "balanced makes every class count the same in a fit.",
        _names("none", "balanced"),
        simplest_first=("none", "balanced").index,
        tie_rank=9,
        defaults=("none",),
        opening=("none", "balanced"),
        if_uneven=True,
    ),
)
AXES = {axis.name: axis for axis in _DECLARED}
TASK_AXES = {axis.task_keyword: axis for axis in _DECLARED if axis.per_task}


@dataclass(frozen=True)
class Parameter:
    """A column of the settings: an axis or, with `task`, one task's own."""

    axis: Axis
    task: str | None = None

    @property
    def column(self) -> str:
        return self.axis.name if self.task is None else f"{self.axis.name}:{self.task}"

    @property
    def symbol(self) -> str:
        return self.axis.symbol if self.task is None else f"{self.axis.symbol}({self.task})"

    @property
    def in_papers_units(self) -> "Parameter":
        """Itself, or the parameter of which it is another unit."""
        return Parameter(AXES[self.axis.unit_of]) if self.axis.unit_of else self


def flag(keyword: str) -> str:
    """How a keyword is typed on the command line."""
    return "--" + keyword.replace("_", "-")


def check_axes(given: Mapping[str, Any]) -> None:
    """Check the user's values, by keyword. Those of a task's keyword are by task."""
    for keyword, values in given.items():
        axis = AXES.get(keyword) or TASK_AXES[keyword]
        named = {flag(keyword): values}
        if keyword in TASK_AXES:
            named = {f"{flag(keyword)} {task}": own for task, own in values.items()}
        for name, own in named.items():
            if not own and not axis.optional:
                raise InputError(f"{name} needs at least one value")
            axis.domain.check(name, own)
        if axis.unit_of and axis.unit_of in given:
            raise InputError(
                f"{flag(axis.unit_of)} and {flag(keyword)} both set the "
                f"{AXES[axis.unit_of].symbol} axis; give one of them"
            )
