"""Tells the user how their table was understood, and what in it deserves a second look."""

import shlex
from collections.abc import Iterator, Sequence

import numpy as np

from m2pi.model.cells import NUMBER, folded, listing
from m2pi.model.columns import Column
from m2pi.model.numbers import UNKNOWN
from m2pi.preprocessing import common, varying
from search.data.dataset import Dataset, is_text
from search.data.tables.layout import Layout
from search.data.tables.leaks import gives_away

SHOWN = 12  # names on one line
FEWEST_COUNTED = 20  # rows in which a run of consecutive numbers is no accident
WILD_GAP = 6  # times the range of a column's other values
WILD_SHARE = 0.2  # of a column's cells, at most


def describe(dataset: Dataset, layout: Layout) -> Iterator[str]:
    """The rows, the classes, the tasks, and the columns by role and kind."""
    train = dataset.train
    held_out = "" if dataset.test is None else f", and {len(dataset.test.labels):,} held out"
    yield f"Rows: {len(train.labels):,}{held_out}"
    yield f"Label: {layout.label}, {_tally(dataset.classes, train.labels, 'class', 'classes')}"
    if layout.task is not None:
        yield f"Task: {layout.task}, {_tally(dataset.tasks, train.tasks, 'task', 'tasks')}"
    if dataset.groups is not None:
        yield f"Group: {layout.group}, {_count(int(dataset.groups.max()) + 1, 'group', 'groups')}"
    if layout.time is not None:
        yield f"Time: {layout.time}"
    if train.weights is not None:
        yield f"Weight: {layout.weight}, from {train.weights.min():g} to {train.weights.max():g}"
    yield f"Features: {_kinds(dataset.columns, train.features)}"
    if train.privileged is not None:
        yield f"Privileged: {_kinds(dataset.privileged_columns, train.privileged)}"
    if dataset.pca:
        yield "Privileged: the principal components of the features"
    if layout.ignored:
        yield f"Ignored: {_some(layout.ignored)}"


def column_notes(columns: Sequence[Column], values: np.ndarray) -> Iterator[str]:
    """Columns that are mostly empty, constant, or a count of the rows."""
    empty = np.isnan(values).mean(axis=0)
    varies = varying(values)
    sparse = np.flatnonzero(varies & (empty > 0.5)).tolist()
    if sparse:
        yield f"mostly empty: {_some([f'{columns[i].name} ({empty[i]:.0%})' for i in sparse])}"
    if not varies.all():
        idle = [columns[i].name for i in np.flatnonzero(~varies).tolist()]
        yield f"constant or empty, and so of no effect: {_some(idle)}"
    if len(values) >= FEWEST_COUNTED:
        for index in np.flatnonzero(values[-1] - values[0] == len(values) - 1).tolist():
            if (np.diff(values[:, index]) == 1).all():
                yield f"{columns[index].name!r} counts the rows; if it is an id, --ignore it"


def pooling_notes(columns: Sequence[Column], values: np.ndarray) -> Iterator[str]:
    """How many categories are rare, in each column that has them pooled."""
    for column, cells in zip(columns, values.T, strict=True):
        if column.pooled:
            kept = common(np.unique(cells[cells >= 0], return_counts=True)[1])
            yield (
                f"rare values of {column.name!r} are pooled in each fold: {(~kept).sum():,} of "
                f"{len(kept):,}. If they name subjects, pass --group {shlex.quote(column.name)}"
            )


def leak_notes(columns: Sequence[Column], values: np.ndarray, labels: np.ndarray) -> Iterator[str]:
    """Features that may be known only after the outcome."""
    leaks = np.flatnonzero(gives_away(values, is_text(columns), labels)).tolist()
    if names := [columns[index].name for index in leaks]:
        flags = shlex.join(names[:SHOWN])
        yield (
            f"{listing(names, SHOWN)} {'each ' * (len(names) > 1)}alone gives the label away, or "
            f"nearly. Unless new rows will have it beforehand, pass --ignore {flags} or "
            f"--privileged {flags}"
        )


def wild_notes(
    columns: Sequence[Column], values: np.ndarray, rows: Sequence[object]
) -> Iterator[str]:
    """Cells that a wide gap parts from the rest of their column, as a typing error or 9999 is."""
    found = []
    for column, cells in zip(columns, values.T, strict=True):
        if column.categories is None and (wild := _wild(np.ascontiguousarray(cells))).any():
            first, others = int(wild.argmax()), wild.sum() - 1
            more = f" and {others:,} more" if others else ""
            found.append(f"{cells[first]:g} in row {rows[first]} of {column.name!r}{more}")
    if found:
        yield (
            f"far from all other values of their column: {_some(found)}. A typing error or a code "
            "for no value squeezes the others together, so correct or empty it"
        )


def _wild(cells: np.ndarray) -> np.ndarray:
    ordered = np.sort(cells[~np.isnan(cells)])
    wild, tail = np.zeros(len(cells), bool), int(WILD_SHARE * len(ordered))
    if not tail or np.count_nonzero(np.diff(ordered[tail:-tail])) < 2:  # as in a column of 0 and 1
        return wild
    for sign, rising in ((1, ordered), (-1, -ordered[::-1])):
        below, above = rising[-tail - 1 : -1], rising[-tail:]
        # The rest is measured from inside the other tail, which may be wild too.
        if (gaps := above - below > WILD_GAP * (below - rising[tail])).any():
            wild |= sign * cells >= above[gaps.argmax()]
    return wild


def spelling_notes(column: str, names: Sequence[str]) -> Iterator[str]:
    """The first two names in a column that may be one name typed in two ways."""
    seen: dict[str | float, str] = {}
    for name in names:
        plain = folded(name)
        first = seen.setdefault(float(plain) if NUMBER.fullmatch(plain) else plain, name)
        if first != name:
            yield f"{first!r} and {name!r} in column {column!r} are kept as different names"
            return


def marker_notes(column: str, names: Sequence[str]) -> Iterator[str]:
    """Labels, tasks or groups such as NA, which may have been meant as unknown."""
    if markers := [name for name in names if name.lower() in UNKNOWN]:
        yield f"{listing(markers)} in column {column!r} is kept as a name, not read as empty"


def _kinds(columns: Sequence[Column], values: np.ndarray) -> str:
    numbers = [column.name for column in columns if column.categories is None]
    text = [f"{c.name} with {len(c.categories)} values" for c in columns if c.categories]
    parts = [
        f"{len(names):,} {kind} ({_some(names)})"
        for kind, names in [("numeric", numbers), ("text", text)]
        if names
    ]
    if empty := int(np.isnan(values).sum()):
        parts.append(_count(empty, "empty cell", "empty cells"))
    return "; ".join(parts)


def _tally(names: Sequence[object], codes: np.ndarray, one: str, many: str) -> str:
    sizes = [f"{name} ({size:,})" for name, size in zip(names, np.bincount(codes), strict=True)]
    return f"{_count(len(names), one, many)}: {_some(sizes)}"


def _count(number: int, one: str, many: str) -> str:
    return f"{number:,} {one if number == 1 else many}"


def _some(names: Sequence[str]) -> str:
    shown = ", ".join(name if name.isprintable() else repr(name) for name in names[:SHOWN])
    return shown + (f" and {len(names) - SHOWN:,} more" if len(names) > SHOWN else "")
