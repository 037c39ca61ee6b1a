"""Gives each column of a table its role, and refuses names that are wrong or in conflict."""

from collections.abc import Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase

import pandas as pd

from m2pi.model.cells import NUMBER, TableError, listing, name_of
from m2pi.model.columns import Header, repeated, suggest
from search.data.files.reading import Reading
from search.data.tables.stray_rows import empty_cells


@dataclass(frozen=True)
class Layout:
    """The columns of each role, as the table spells them and in its order."""

    label: str | None  # None only beside a fault
    task: str | None
    group: str | None
    time: str | None
    weight: str | None
    features: tuple[str, ...]
    privileged: tuple[str, ...]
    pca: bool
    ignored: tuple[str, ...]
    categorical: frozenset[str]


def assign_roles(frame: pd.DataFrame, header: Header, reading: Reading) -> Layout:
    """Resolve the roles' names and patterns. What is wrong with them goes to `reading.faults`."""
    roles, faults = reading.roles, reading.faults
    spare = _spare(frame, header, reading.notes)
    names = [name for position, name in enumerate(header.names) if position not in spare]

    def column(flag: str, name: str | None) -> str | None:
        if name is not None:
            with faults.gathering():
                if header.rivals(frame, position := _position(header, flag, name)):
                    raise repeated(header.names[position])
                return header.names[position]
        return None

    def columns(flag: str, patterns: Sequence[str]) -> tuple[str, ...]:
        chosen = set()
        for pattern in _as_list(patterns):
            with faults.gathering():
                chosen.update(_matching(header, flag, pattern))
        return tuple(name for name in names if name in chosen)

    if (label := column("--label", roles.label or reading.label)) is None and not roles.label:
        faults.add(f"--label must name the column to predict, one of {listing(names, 30)}")
    if label is None and all(NUMBER.fullmatch(name) for name in list(frame.columns)[1:-1] or ["x"]):
        faults.add("the first row holds numbers. Add a row above it that names the columns.")
        faults.check()
    pca = _as_list(roles.privileged) == ["pca"]
    if pca and "pca" in names:
        faults.add(
            "--privileged pca is ambiguous, as a column is named 'pca'. Write '[p]ca' to mean "
            "the column, or rename it to mean principal components."
        )
    task, group = column("--task", roles.task), column("--group", roles.group)
    time, weight = column("--time", roles.time), column("--weight", roles.weight)
    privileged = () if pca else columns("--privileged", roles.privileged)
    ignored = columns("--ignore", roles.ignore)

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
    for flag, own in given.items():
        for name in filter(None, own):
            if claimed.setdefault(name, flag) != flag:
                faults.add(f"column {name!r} is given to both {claimed[name]} and {flag}")
    features = tuple(name for name in names if name not in claimed)
    if not features:
        faults.add("every column has another role, so none is left as a feature")
    used = {
        position for position, name in enumerate(header.names) if claimed.get(name) != "--ignore"
    }
    reading.check_saved(frame, used - spare)
    categorical = frozenset(columns("--categorical", roles.categorical))
    return Layout(label, task, group, time, weight, features, privileged, pca, ignored, categorical)


def _spare(frame: pd.DataFrame, header: Header, notes: list[str]) -> set[int]:
    """The columns that have no name, or repeat another in name and cells."""
    spare = {position for position, name in enumerate(header.names) if not name}
    for position in sorted(spare):
        if not empty_cells(frame.iloc[:, position]).all():
            index = " as the rows' index" if position == 0 else ""
            notes.append(f"column {position + 1} has no name, and is left out{index}")
    for position, repeats in header.repeats.items():
        name, rivals = header.names[position], header.rivals(frame, position)
        spare |= set(repeats) - set(rivals)
        others = listing(header.names[rival] for rival in rivals)
        fate = f"so the others are called {others}" if rivals else "and is read once"
        notes.append(f"column {name!r} is repeated, {fate}")
    return spare


def _as_list(names: Sequence[str]) -> list[str]:
    return [names] if isinstance(names, str) else [name_of(name) for name in names]


def _position(header: Header, flag: str, name: str) -> int:
    name = name_of(name)
    if (position := header.find(name)) is not None:
        return position
    if len(header.names) == 1:
        hint = f"The table was read as the one column {header.names[0][:80]!r}: pass --delimiter."
    elif all(header.find(part) is not None for part in name.split(",")):
        hint = "Separate names with spaces, not commas."
    elif (flag, name) == ("--privileged", "pca"):
        hint = "For principal components, give pca alone."
    else:
        hint = suggest(name, header.names) or f"The header names {listing(header.names, 30)}."
    if not all(map(str.isascii, header.names)) and not name.isascii():
        hint += " If its letters are wrong, pass --encoding."
    raise TableError(f"{flag} {name!r} matches no column. {hint}")


def _matching(header: Header, flag: str, pattern: str) -> list[str]:
    """A name that is repeated stands for all of its columns."""
    is_name = header.find(pattern) is not None  # such as "mass [kg]"
    if matches := [name for name in header.names if not is_name and fnmatchcase(name, pattern)]:
        return matches
    first = _position(header, flag, pattern)
    return [header.names[position] for position in (first, *header.repeats.get(first, ()))]
