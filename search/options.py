"""Everything that a user can ask of a search. Each field is a flag of `search.run`."""

import math
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from numbers import Integral, Real
from pathlib import Path
from typing import Any, Self

from search.data.tables.roles import Roles
from search.errors import InputError

MODELS = ("msvm", "mpisvm", "m2svm", "m2pisvm")
WITH_TASKS = ("m2svm", "m2pisvm")
WITH_PRIVILEGED = ("mpisvm", "m2pisvm")
CHOICES = {
    "scale": ("standard", "none"),
    "metric": ("error", "balanced"),
    "split": ("auto", "random", "runs"),
    "solver": ("auto", "clarabel", "smo"),
}


def flag(name: str) -> str:
    """How a field is typed on the command line."""
    return "--" + name.replace("_", "-")


@dataclass(frozen=True)
class Axes:
    """The grid, in the paper's units. An axis left as None is scaled to the data."""

    sigma: Sequence[float] | None = None
    beta: Sequence[float] | None = None
    gamma: Sequence[float] | None = None
    gamma_units: Sequence[float] | None = None  # γ in multiples of the mean row sum of Q*
    rho: Sequence[float] | None = None
    rho_task: Mapping[str, Sequence[float]] = field(default_factory=dict)
    transfer: Sequence[float] | None = None  # empty means the default weights

    def __post_init__(self) -> None:
        for name in ("sigma", "beta", "gamma", "gamma_units", "rho"):
            if (values := getattr(self, name)) is not None:
                _check_positive(flag(name), values, infinite=name.startswith("gamma"))
        for task, values in self.rho_task.items():
            _check_positive(f"--rho-task {task}", values)
        if self.gamma is not None and self.gamma_units is not None:
            raise InputError("--gamma and --gamma-units both set the γ axis; give one of them")
        for weight in self.transfer or ():
            if not (isinstance(weight, Real) and 0 <= float(weight) <= 1):
                raise InputError(f"--transfer takes weights from 0 to 1, not {weight!r}")


@dataclass(frozen=True)
class Options:
    """A search, apart from its data."""

    model: Sequence[str] = ("m2pisvm",)
    data_dir: str | Path = "m2pi-data"
    roles: Roles = field(default_factory=Roles)
    axes: Axes = field(default_factory=Axes)
    scale: str = "standard"
    metric: str = "error"
    folds: int | None = None  # 5, or the number of groups if that is fewer
    seed: int = 0
    split: str = "auto"
    split_copies: bool = False
    shuffle_privileged: bool = False
    solver: str = "auto"
    tol: float = 1e-2
    address: str | None = None
    cpus: int | None = None
    resume: bool = False
    tracking_uri: str | None = field(default=None, repr=False)  # may hold a password
    experiment: str = "m2pi"
    quiet: bool = False

    def __post_init__(self) -> None:
        for name in self.model or [""]:
            if name not in (*MODELS, "all"):
                raise InputError(f"--model takes {', '.join(MODELS)} or all, not {name!r}")
        for name, choices in CHOICES.items():
            if (value := getattr(self, name)) not in choices:
                raise InputError(f"{flag(name)} takes {' or '.join(choices)}, not {value!r}")
        for name, least in [("folds", 2), ("seed", 0), ("cpus", 1)]:
            value = getattr(self, name)
            if value is not None and not (isinstance(value, Integral) and int(value) >= least):
                raise InputError(
                    f"{flag(name)} takes a whole number from {least} up, not {value!r}"
                )
        _check_positive("--tol", [self.tol])
        if not self.experiment.strip():
            raise InputError("--experiment needs a name")

    @property
    def models(self) -> tuple[str, ...]:
        """The models to search, in the paper's order."""
        return tuple(name for name in MODELS if name in self.model or "all" in self.model)

    @classmethod
    def from_keywords(cls, keywords: Mapping[str, Any]) -> Self:
        """Sort flat keywords, named as the flags, into options. One value may stand for a list."""
        given = {name: value for name, value in keywords.items() if value is not None}
        lists = {"model", "privileged", "ignore", "categorical"} | _names(Axes) - {"rho_task"}
        given |= {name: _listed(given[name]) for name in lists & given.keys()}
        if "rho_task" in given:
            given["rho_task"] = {str(t): _listed(v) for t, v in dict(given["rho_task"]).items()}
        roles = Roles(**{name: given.pop(name) for name in _names(Roles) & given.keys()})
        axes = Axes(**{name: given.pop(name) for name in _names(Axes) & given.keys()})
        return cls(roles=roles, axes=axes, **given)

    def keywords(self) -> dict[str, Any]:
        """The inverse of `from_keywords`, less defaults and what cannot alter a result."""
        chosen: dict[str, Any] = {"model": self.model}
        for part in (self.roles, self.axes, self):
            default = type(part)()
            for name in (item.name for item in fields(part)):
                if (value := getattr(part, name)) != getattr(default, name):
                    chosen[name] = value
        skipped = ("roles", "axes", "address", "cpus", "resume", "tracking_uri", "quiet")
        return {name: value for name, value in chosen.items() if name not in skipped}

    def command(self, data: str, test: str | None) -> str:
        """The command line that repeats this search."""
        words = ["python", "-m", "search.run"]
        given: dict[str, Any] = {"data": data, "test": test} | self.keywords()
        for name, value in given.items():
            if name == "rho_task":
                value = tuple(f"{t}={','.join(map(str, axis))}" for t, axis in value.items())
            if value is not None:
                values = [] if value is True else [str(item) for item in _listed(value)]
                if any(item.startswith("-") for item in values):
                    words += [f"{flag(name)}={item}" for item in values]
                else:
                    words += [flag(name), *values]
        return shlex.join(words)


def _names(options: type) -> set[str]:
    return {item.name for item in fields(options)}


def _listed(value: Any) -> tuple[Any, ...]:
    value = value.tolist() if hasattr(value, "tolist") else value
    return (value,) if isinstance(value, str | Path | Real) else tuple(value)


def _check_positive(name: str, values: Sequence[float], infinite: bool = False) -> None:
    if not values:
        raise InputError(f"{name} needs at least one value")
    for value in values:
        if not (isinstance(value, Real) and value > 0 and (infinite or math.isfinite(value))):
            kind = "positive numbers" if infinite else "positive, finite numbers"
            raise InputError(f"{name} takes {kind}, not {value!r}")
