"""From a user's file or DataFrame to a Dataset."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from m2pi.model.cells import TableError, listing, locate, name_of, read_names
from m2pi.model.columns import Column, Header, encode
from m2pi.model.numbers import read_numbers
from m2pi.preprocessing import varying
from search.data.dataset import Dataset, Rows
from search.data.tables.kinds import read_column, sorted_names
from search.data.tables.layout import Layout, assign_roles
from search.data.tables.reader import PARQUET, naming_source, read_table
from search.data.tables.roles import Roles
from search.data.tables.spellings import merge_spellings
from search.data.tables.stray_rows import blank_rows, check_no_totals
from search.data.tables.summary import (
    column_notes,
    describe,
    marker_notes,
    spelling_notes,
    wild_notes,
)
from search.data.tables.times import read_times

_WHOLE = re.compile(r"0|-?[1-9][0-9]{0,14}")  # as a number is written, and exact in any JSON


def load_table(
    data: Path | pd.DataFrame, test: Path | pd.DataFrame | None, roles: Roles
) -> Dataset:
    """Read and check the training table and any held-out one. Bad input raises InputError."""
    notes: list[str] = []
    decimal = roles.decimal
    with naming_source("the DataFrame" if isinstance(data, pd.DataFrame) else data):
        frame, positions = _rows(data, roles)
        frame = _named_columns(frame, notes)
        layout = assign_roles(list(frame.columns), roles)
        weights = None
        if layout.weight is not None:
            weights, kept = _weights(frame[layout.weight], decimal, "rows", notes)
            frame, positions = frame[kept], positions[kept]
        name = "DataFrame" if isinstance(data, pd.DataFrame) else Path(data).name
        dataset = _training(name, frame, weights, layout, decimal, notes)
    own_types = (int, float, str) if isinstance(data, pd.DataFrame) else (int, float)
    classes = _own_labels(frame[layout.label], dataset, own_types)
    typed = isinstance(data, pd.DataFrame) or Path(data).suffix.lower() in PARQUET
    numbered = not typed and all(_WHOLE.fullmatch(str(label)) for label in classes)
    dataset = replace(dataset, classes=classes, numbered=numbered, positions=positions)
    if test is not None:
        with naming_source("the test DataFrame" if isinstance(test, pd.DataFrame) else test):
            rows, verbatim = _rows(test, roles)[0], not isinstance(test, pd.DataFrame)
            rows, weights = _held_out_weights(rows, layout.weight, decimal, notes)
            held_out = _held_out(rows, verbatim, dataset, layout.label, decimal, notes)
        dataset = replace(dataset, test=replace(held_out, weights=weights))
    summary = (*describe(dataset, layout), *(f"Note: {note}" for note in notes))
    return replace(dataset, summary=summary)


def _rows(source: Path | pd.DataFrame, roles: Roles) -> tuple[pd.DataFrame, np.ndarray]:
    """The table without its wholly empty rows, and the positions of those that are left."""
    frame = source if isinstance(source, pd.DataFrame) else read_table(Path(source), roles)
    frame = frame.set_axis([name_of(name) for name in frame.columns], axis=1)
    if (blank := blank_rows(frame)).all():
        raise TableError("it has no rows")
    if blank.any():
        frame = frame[~blank]
    check_no_totals(frame)
    return frame, np.flatnonzero(~blank)


def _weights(
    cells: pd.Series, decimal: str | None, noun: str, notes: list[str]
) -> tuple[np.ndarray, np.ndarray]:
    """The weights above 0, and which rows have them."""
    weights = read_numbers(cells, decimal)
    _check_filled(cells.to_frame(), np.isnan(weights), str(cells.name), "weight")
    if (weights < 0).any():
        raise TableError(f"{locate(cells, weights < 0)} is negative, which no --weight may be")
    if not (kept := weights > 0).any():
        raise TableError(f"--weight {cells.name!r} is 0 in every row")
    if not kept.all():
        notes.append(f"{noun} with a weight of 0 are left out: {(~kept).sum():,}")
    return weights[kept], kept


def _held_out_weights(
    frame: pd.DataFrame, column: str | None, decimal: str | None, notes: list[str]
) -> tuple[pd.DataFrame, np.ndarray | None]:
    if column is None:
        return frame, None
    if (position := Header(frame.columns).find(column)) is None:
        notes.append(f"the held-out rows lack {column!r}, so they all count the same")
        return frame, None
    weights, kept = _weights(frame.iloc[:, position], decimal, "held-out rows", notes)
    return frame[kept], weights


def _named_columns(frame: pd.DataFrame, notes: list[str]) -> pd.DataFrame:
    """The table without empty margins, or the row names that R and pandas write first."""
    for position in np.flatnonzero(frame.columns == ""):
        if (read_names(frame.iloc[:, position])[0] < 0).all():
            continue
        if position > 0:
            raise TableError(
                f"column {position + 1} has values but no name. The first row must name every "
                "column: delete any title or other rows above the names."
            )
        notes.append("the first column has no name, and is left out as the rows' index")
    return frame.drop(columns="", errors="ignore")


def _training(
    name: str,
    frame: pd.DataFrame,
    weights: np.ndarray | None,
    layout: Layout,
    decimal: str | None,
    notes: list[str],
) -> Dataset:
    def read_role(column: str, role: str) -> tuple[np.ndarray, tuple[str, ...]]:
        codes, names = sorted_names(frame[column])
        _check_filled(frame, codes < 0, column, role)
        notes.extend([*spelling_notes(column, names), *marker_notes(column, names)])
        return codes, names

    def read_space(names: Sequence[str], role: str) -> tuple[tuple[Column, ...], np.ndarray]:
        columns, values = [], np.empty((len(names), len(frame)))
        for index, name in enumerate(names):
            column, values[index] = read_column(frame[name], name in layout.categorical, decimal)
            if column.categories and role == "feature" and name not in layout.categorical:
                column, values[index] = merge_spellings(column, values[index], labels, notes)
            columns.append(column)
            notes.extend(spelling_notes(name, column.categories or ()))
        values = np.ascontiguousarray(values.T)
        if not varying(values).any():
            raise TableError(f"every {role} column is constant or empty: {listing(names)}")
        notes.extend([*column_notes(columns, values), *wild_notes(columns, values, frame.index)])
        return tuple(columns), values

    labels, label_names = read_role(layout.label, "label")
    tasks, task_names = np.zeros_like(labels), tuple[str, ...]()
    if layout.task is not None:
        tasks, task_names = read_role(layout.task, "task")
    groups = None
    if layout.group is not None:
        groups = tasks if layout.group == layout.task else read_role(layout.group, "group")[0]
        if groups.max() + 1 == len(groups):
            raise TableError(
                f"--group {layout.group!r} has another value in every row, so it keeps no rows "
                "together. Give a column that a subject's rows share, or --ignore this one."
            )
    times = None
    if layout.time is not None:
        times = read_times(frame[layout.time], decimal)
        _check_filled(frame, np.isnan(times), layout.time, "time")
        if times.min() == times.max():
            raise TableError(f"--time {layout.time!r} is the same in every row, and orders none")
    columns, features = read_space(layout.features, "feature")
    privileged_columns, privileged = tuple[Column, ...](), None
    if layout.privileged:
        privileged_columns, privileged = read_space(layout.privileged, "--privileged")
        if lacking := np.isnan(privileged).all(axis=1).sum():
            notes.append(f"no privileged value in {lacking:,} of the rows")
    return Dataset(
        name=name,
        train=Rows(features, labels, tasks, privileged, weights),
        classes=label_names,
        columns=columns,
        task_column=layout.task,
        tasks=task_names,
        privileged_columns=privileged_columns,
        pca=layout.pca,
        groups=groups,
        times=times,
    )


def _own_labels(
    cells: pd.Series, dataset: Dataset, own_types: tuple[type[int | float | str], ...]
) -> tuple[str | int | float | bool, ...]:
    """Each class as its first cell holds it, if that is of one of `own_types`, else by name."""
    examples = cells.iloc[np.unique(dataset.train.labels, return_index=True)[1]].tolist()
    examples = [label.item() if isinstance(label, np.generic) else label for label in examples]
    return tuple(
        label if isinstance(label, own_types) else name
        for label, name in zip(examples, dataset.classes, strict=True)
    )


def _held_out(
    frame: pd.DataFrame,
    verbatim: bool,
    dataset: Dataset,
    label: str,
    decimal: str | None,
    notes: list[str],
) -> Rows:
    keys = {"label": Column(label, tuple(map(name_of, dataset.classes)))}
    if dataset.task_column is not None:
        keys["task"] = Column(dataset.task_column, dataset.tasks)
    encoded = encode(frame, [*dataset.columns, *keys.values()], decimal, verbatim)
    features, codes = np.hsplit(encoded.values, [len(dataset.columns)])
    header = Header(frame.columns)
    for (role, column), found in zip(keys.items(), codes.T, strict=True):
        cells = frame.iloc[:, header.select([column.name])[0]]
        empty = read_names(cells)[0] < 0
        # In a DataFrame, an empty cell may be what pandas has made of the name NA.
        _check_filled(frame, empty & (verbatim | np.isnan(found)), column.name, role)
        if (markers := np.isnan(found)).any():  # here NA is a name, and an unseen one
            found[markers] = -1
            encoded.unseen.setdefault(column.name, []).extend(read_names(cells[markers])[1])
    effects = {label: "count as errors", dataset.task_column: "go to the shared classifier"}
    for name, unseen in encoded.unseen.items():
        notes.append(
            f"held-out rows with {listing(unseen)} in column {name!r}, not seen in training, "
            + effects.get(name, "match no category there")
        )
    labels = codes[:, 0].astype(np.int64)
    tasks = codes[:, 1].astype(np.int64) if "task" in keys else np.zeros_like(labels)
    return Rows(np.ascontiguousarray(features), labels, tasks)


def _check_filled(frame: pd.DataFrame, empty: np.ndarray, column: str, role: str) -> None:
    if empty.any():
        others = f", and in {empty.sum() - 1:,} more" if empty.sum() > 1 else ""
        raise TableError(
            f"the {role} (column {column!r}) is empty in row {frame.index[empty.argmax()]}"
            f"{others}. Every row needs a {role}: fill it in or delete the row."
        )
