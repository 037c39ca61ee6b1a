"""Everything that a user can ask of a search. Each field is a flag of `search.run`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Roles:
    """What each column of a table is for, and how its file is read."""

    label: str | None = None
    task: str | None = None
    group: str | None = None
    privileged: Sequence[str] = ()  # names, shell-style patterns, or the one word "pca"
    ignore: Sequence[str] = ()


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
