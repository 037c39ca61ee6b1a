"""Gives each column of a table its role, and refuses names that are wrong or in conflict."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase

from m2pi.model.cells import TableError, listing, name_of
from m2pi.model.columns import Header, suggest
from search.data.tables.roles import Roles


@dataclass(frozen=True)
class Layout:
    """The columns of each role, as the table spells them and in its order."""

    label: str
    task: str | None
    group: str | None
    time: str | None
    weight: str | None
    features: tuple[str, ...]
    privileged: tuple[str, ...]
    pca: bool
    ignored: tuple[str, ...]
    categorical: frozenset[str]


def assign_roles(names: Sequence[str], roles: Roles) -> Layout:
    """Resolve the names and patterns in `roles` against a table's column names."""
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise TableError(f"column names are repeated: {listing(repeated)}. Rename them.")
    if roles.label is None:
        raise TableError(f"--label must name the column to predict, one of {listing(names, 30)}")
    header = Header(names)
    pca = _as_list(roles.privileged) == ["pca"]
    if pca and "pca" in names:
        raise TableError(
            "--privileged pca is ambiguous, as a column is named 'pca'. Write '[p]ca' to mean "
            "the column, or rename it to mean principal components."
        )
    label = _column(header, "--label", roles.label)
    task = None if roles.task is None else _column(header, "--task", roles.task)
    group = None if roles.group is None else _column(header, "--group", roles.group)
    time = None if roles.time is None else _column(header, "--time", roles.time)
    weight = None if roles.weight is None else _column(header, "--weight", roles.weight)
    privileged = () if pca else _columns(header, "--privileged", roles.privileged)
    ignored = _columns(header, "--ignore", roles.ignore)

    given: dict[str, Sequence[str | None]] = {
        "--label": [label],
        "--task": [task],
        "--group": [] if group == task else [group],  # measures the error at a new task
        "--time": [] if time in (task, group, *ignored) else [time],
        "--weight": [weight],
        "--privileged": privileged,
        "--ignore": ignored,
    }
    claimed: dict[str, str] = {}
    for flag, columns in given.items():
        for name in filter(None, columns):
            if claimed.setdefault(name, flag) != flag:
                raise TableError(f"column {name!r} is given to both {claimed[name]} and {flag}")
    features = tuple(name for name in names if name not in claimed)
    if not features:
        raise TableError("every column has another role, so none is left as a feature")
    categorical = frozenset(_columns(header, "--categorical", roles.categorical))
    return Layout(label, task, group, time, weight, features, privileged, pca, ignored, categorical)


def _as_list(names: Sequence[str]) -> list[str]:
    return [names] if isinstance(names, str) else [name_of(name) for name in names]


def _column(header: Header, flag: str, name: str) -> str:
    name = name_of(name)
    if (position := header.find(name)) is not None:
        return header.names[position]
    if len(header.names) == 1:
        hint = f"The table was read as the one column {header.names[0][:80]!r}: pass --delimiter."
    elif all(header.find(part) is not None for part in name.split(",")):
        hint = "Separate names with spaces, not commas."
    elif (flag, name) == ("--privileged", "pca"):
        hint = "For principal components, give pca alone."
    else:
        hint = suggest(name, header.names) or f"The first row names {listing(header.names, 30)}."
    raise TableError(f"{flag} {name!r} matches no column. {hint}")


def _columns(header: Header, flag: str, patterns: Sequence[str]) -> tuple[str, ...]:
    chosen = set()
    for pattern in _as_list(patterns):
        is_name = header.find(pattern) is not None  # such as "mass [kg]"
        matches = [] if is_name else [name for name in header.names if fnmatchcase(name, pattern)]
        chosen.update(matches or [_column(header, flag, pattern)])
    return tuple(name for name in header.names if name in chosen)
