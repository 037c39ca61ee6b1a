"""From a user's file or DataFrame to a Dataset. All that is wrong with it is told at once."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from m2pi.model.cells import TableError, listing, name_of
from m2pi.model.columns import Column, Header
from m2pi.model.numbers import decimal_marks
from m2pi.preprocessing import varying
from search.data.dataset import Dataset, Rows
from search.data.files.reading import Reading
from search.data.tables import summary
from search.data.tables.held_out import read_held_out
from search.data.tables.kinds import read_column, sorted_names
from search.data.tables.labels import own_labels, read_labels
from search.data.tables.layout import Layout, assign_roles
from search.data.tables.roles import Roles
from search.data.tables.rows import check_filled, read_rows, weigh
from search.data.tables.spellings import merge_spellings, merge_typings
from search.data.tables.times import read_times
from search.errors import naming_source

_WHOLE = re.compile(r"0|-?[1-9][0-9]{0,14}")  # as a number is written, and exact in any JSON


def load_table(
    data: Path | pd.DataFrame, test: Path | pd.DataFrame | None, roles: Roles
) -> Dataset:
    """Read and check the training table and any held-out one. Bad input raises InputError."""
    named = (roles.label, roles.task, roles.group, roles.time, roles.weight)
    reading = Reading(roles, [name_of(name) for name in named if name is not None])
    with naming_source("the DataFrame" if isinstance(data, pd.DataFrame) else data):
        dataset, layout = _training(data, reading)
    notes = [f"Note: {note}" for note in reading.notes]
    if test is not None:
        wanted = [*(column.name for column in dataset.columns), layout.task, layout.label]
        roles = replace(roles, label=layout.label)
        reading = Reading(roles, list(filter(None, wanted)), whole=True)
        with naming_source("the test DataFrame" if isinstance(test, pd.DataFrame) else test):
            dataset = replace(dataset, test=read_held_out(test, dataset, reading))
        notes += [f"Note on the held-out table: {note}" for note in reading.notes]
    return replace(dataset, summary=(*summary.describe(dataset, layout), *notes))


def _training(data: Path | pd.DataFrame, reading: Reading) -> tuple[Dataset, Layout]:
    table, faults = read_rows(data, reading), reading.faults
    header = Header(table.frame.columns)
    layout = assign_roles(table.frame, header, reading)
    table, weights = replace(table, frame=table.frame.set_axis(header.names, axis=1)), None
    marks = _decimal_marks(table.frame, layout, reading)
    if layout.weight is not None:
        with faults.gathering():
            position = header.names.index(layout.weight)
            table, weights = weigh(table, position, marks.get(layout.weight), reading.notes)
    frame = table.frame
    cells = _Cells({str(name): column for name, column in frame.items()}, marks, layout, reading)

    labels, names = None, tuple[str, ...]()
    if layout.label is not None:
        with faults.gathering():
            labels, names = read_labels(frame[layout.label], layout.label in layout.categorical)
            cells.note_names(layout.label, names)
    tasks, task_names = np.zeros(len(frame), np.int64), tuple[str, ...]()
    groups = times = None
    if layout.task is not None:
        with faults.gathering():
            tasks, task_names = cells.names(layout.task, "task")
    if layout.group is not None:
        with faults.gathering():
            groups = tasks if layout.group == layout.task else cells.groups(layout.group)
    if layout.time is not None:
        with faults.gathering():
            times = cells.times(layout.time)
    columns, features = cells.space(layout.features, "feature", labels)
    privileged_columns, privileged = cells.space(layout.privileged, "--privileged", labels)
    faults.check()

    assert labels is not None
    reading.notes.extend(summary.leak_notes(columns, features, labels))
    if layout.privileged and (lacking := np.isnan(privileged).all(axis=1).sum()):
        reading.notes.append(f"no privileged value in {lacking:,} of the rows")
    own_types = (int, float, str) if isinstance(data, pd.DataFrame) else (int, float)
    dataset = Dataset(
        name="DataFrame" if isinstance(data, pd.DataFrame) else data.name,
        train=Rows(features, labels, tasks, privileged if layout.privileged else None, weights),
        classes=own_labels(frame[layout.label], labels, names, own_types * reading.typed),
        columns=columns,
        numbered=not reading.typed and all(map(_WHOLE.fullmatch, names)),
        task_column=layout.task,
        tasks=task_names,
        privileged_columns=privileged_columns,
        pca=layout.pca,
        groups=groups,
        times=times,
        positions=table.positions,
    )
    return dataset, layout


def _decimal_marks(frame: pd.DataFrame, layout: Layout, reading: Reading) -> dict[str, str | None]:
    """Of every column that may hold numbers, by its name."""
    inputs = (*layout.features, *layout.privileged)
    names = [name for name in inputs if name not in layout.categorical]
    names += filter(None, (layout.time, layout.weight))
    marks = decimal_marks([frame[name] for name in names], reading.roles.decimal)
    if "," in marks and not reading.roles.decimal:
        reading.notes.append("commas are read as decimal marks")
    return dict(zip(names, marks, strict=True))


@dataclass(frozen=True)
class _Cells:
    """The training rows' columns, each read as its role asks."""

    columns: dict[str, pd.Series]
    marks: dict[str, str | None]
    layout: Layout
    reading: Reading

    def note_names(self, column: str, names: Sequence[str]) -> None:
        self.reading.notes.extend(summary.spelling_notes(column, names))
        self.reading.notes.extend(summary.marker_notes(column, names))

    def names(self, column: str, role: str) -> tuple[np.ndarray, tuple[str, ...]]:
        codes, names = sorted_names(self.columns[column])
        check_filled(self.columns[column], codes < 0, role)
        if column not in self.layout.categorical:
            codes, names = merge_typings(column, codes, names, self.reading.notes)
        self.note_names(column, names)
        return codes, names

    def groups(self, column: str) -> np.ndarray:
        groups, names = self.names(column, "group")
        if len(names) == len(groups):
            raise TableError(
                f"--group {column!r} has another value in every row, so it keeps no rows "
                "together. Give a column that a subject's rows share, or --ignore this one."
            )
        return groups

    def times(self, column: str) -> np.ndarray:
        cells = self.columns[column]
        times = read_times(cells, self.marks.get(column))
        check_filled(cells, np.isnan(times), "time")
        if times.min() == times.max():
            raise TableError(f"--time {column!r} is the same in every row, and orders none")
        return times

    def space(
        self,
        names: Sequence[str],
        role: str,
        labels: np.ndarray | None,
    ) -> tuple[tuple[Column, ...], np.ndarray]:
        """The features or the privileged columns, without identifiers, and their values."""
        notes, faults = self.reading.notes, self.reading.faults
        rows, before = next(iter(self.columns.values())).index, len(faults.messages)
        columns, values = list[Column](), np.empty((len(names), len(rows)))
        for name in names:
            declared = name in self.layout.categorical
            with faults.gathering():
                read = read_column(
                    self.columns[name], declared, self.marks.get(name), labels, notes
                )
                if read is None:
                    continue
                if read[0].categories and not declared:
                    read = self._merged(*read, labels if role == "feature" else None)
                values[len(columns)] = read[1]
                columns.append(read[0])
                notes.extend(summary.spelling_notes(name, read[0].categories or ()))
        values = np.ascontiguousarray(values[: len(columns)].T)
        if names and len(faults.messages) == before and not varying(values).any():
            kinds = (
                "constant or empty" if len(columns) == len(names) else "constant or an identifier"
            )
            faults.add(f"every {role} column is {kinds}: {listing(names)}")
        notes.extend(summary.pooling_notes(columns, values))
        notes.extend(summary.column_notes(columns, values))
        notes.extend(summary.wild_notes(columns, values, rows))
        return tuple(columns), values

    def _merged(
        self, column: Column, values: np.ndarray, labels: np.ndarray | None
    ) -> tuple[Column, np.ndarray]:
        codes, notes = np.nan_to_num(values, nan=-1).astype(np.int64), self.reading.notes
        codes, categories = merge_typings(column.name, codes, column.categories or (), notes)
        column, values = replace(column, categories=categories), np.where(codes < 0, np.nan, codes)
        return (
            (column, values) if labels is None else merge_spellings(column, values, labels, notes)
        )
