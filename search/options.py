"""Everything that a user can ask of a search. Each field is a flag of `search.run`."""

import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from difflib import get_close_matches
from numbers import Integral, Real
from pathlib import Path
from typing import Any, Self

from search.cv.axes import AXES, FINITE, TASK_AXES, check_axes, flag
from search.data.tables.roles import Roles
from search.errors import InputError
from search.metrics import METRICS
from search.models import BY_PARTS, MODELS

CHOICES = {
    "search": ("adaptive", "grid"),
    "metric": tuple(METRICS),
    "split": ("auto", "random", "runs"),
    "solver": ("auto", "clarabel", "smo"),
}


@dataclass(frozen=True)
class Options:
    """A search, apart from its data."""

    model: Sequence[str] | None = None  # the fullest that the data allows
    data_dir: str | Path = "m2pi-data"
    roles: Roles = field(default_factory=Roles)
    axes: Mapping[str, Any] = field(default_factory=dict)  # those that were given, by keyword
    search: str | None = None  # adaptive, unless σ is given
    metric: str | None = None  # the error, unless one class holds most rows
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
        for name in () if self.model is None else self.model or [""]:
            if name not in (*MODELS, "all"):
                raise InputError(f"--model takes {', '.join(MODELS)} or all, not {name!r}")
        for name, choices in CHOICES.items():
            if (value := getattr(self, name)) not in (*choices, None):
                raise InputError(f"{flag(name)} takes {' or '.join(choices)}, not {value!r}")
        for name, least in [("folds", 2), ("seed", 0), ("cpus", 1)]:
            value = getattr(self, name)
            if value is not None and not (isinstance(value, Integral) and int(value) >= least):
                raise InputError(
                    f"{flag(name)} takes a whole number from {least} up, not {value!r}"
                )
        FINITE.check("--tol", [self.tol])
        check_axes(self.axes)
        if not self.experiment.strip():
            raise InputError("--experiment needs a name")

    @property
    def models(self) -> tuple[str, ...]:
        """The models to search, in the paper's order."""
        asked = self.model or ()
        return tuple(name for name in MODELS if name in asked or "all" in asked)

    @property
    def adaptive(self) -> bool:
        """Whether the search chooses its settings as it goes, instead of fitting a whole grid."""
        return self.search == "adaptive" if self.search else "sigma" not in self.axes

    @property
    def strategy(self) -> str:
        """The value of `--search`, with its default resolved."""
        return "adaptive" if self.adaptive else "grid"

    def with_model(self, parts: frozenset[str]) -> Self:
        """These options, with the model that has just those `parts` if none was asked for."""
        return replace(self, model=self.model or (BY_PARTS[parts],))

    @classmethod
    def from_keywords(cls, keywords: Mapping[str, Any]) -> Self:
        """Sort flat keywords, named as the flags, into options. One value may stand for a list."""
        known = (_names(cls) - {"roles", "axes"}) | _names(Roles) | {*AXES, *TASK_AXES}
        for name in sorted(keywords.keys() - known):
            nearest = get_close_matches(name, [*known, "dry_run", "json", "X_star", "test"], n=1)
            hint = f"The nearest is {nearest[0]!r}." if nearest else "Its keywords are the flags."
            raise InputError(f"search() has no keyword {name!r}. {hint}")
        given = {name: value for name, value in keywords.items() if value is not None}
        lists = {"model", "privileged", "ignore", "categorical"} | AXES.keys()
        given |= {name: _listed(given[name]) for name in lists & given.keys()}
        for name in TASK_AXES.keys() & given.keys():
            given[name] = {str(task): _listed(v) for task, v in dict(given[name]).items()}
        roles = Roles(**{name: given.pop(name) for name in _names(Roles) & given.keys()})
        axes = {name: given.pop(name) for name in (*AXES, *TASK_AXES) if name in given}
        return cls(roles=roles, axes=axes, **given)

    def keywords(self) -> dict[str, Any]:
        """The inverse of `from_keywords`, less defaults and what cannot alter a result."""
        chosen: dict[str, Any] = {"model": self.model}
        chosen |= _changed(self.roles) | dict(self.axes) | _changed(self)
        skipped = ("roles", "axes", "address", "cpus", "resume", "tracking_uri", "quiet")
        return {name: value for name, value in chosen.items() if name not in skipped}

    def command(self, data: str, test: str | None) -> str:
        """The command line that repeats this search."""
        words = ["python", "-m", "search.run"]
        given: dict[str, Any] = {"data": data, "test": test} | self.keywords()
        for name, value in given.items():
            if name in TASK_AXES:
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


def _changed(options: Any) -> dict[str, Any]:
    default = vars(type(options)())
    return {name: value for name, value in vars(options).items() if value != default[name]}


def _listed(value: Any) -> tuple[Any, ...]:
    value = value.tolist() if hasattr(value, "tolist") else value
    return (value,) if isinstance(value, str | Path | Real) else tuple(value)
