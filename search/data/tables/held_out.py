"""Reads the held-out table as training was read."""

from pathlib import Path

import numpy as np
import pandas as pd

from m2pi.model.categories import find_categories
from m2pi.model.cells import listing, name_of, read_names
from m2pi.model.columns import Header, encode, repeated
from m2pi.model.numbers import decimal_marks
from search.data.dataset import Dataset, Rows, is_text
from search.data.files.reading import Reading
from search.data.tables.rows import check_filled, read_rows, weigh


def read_held_out(source: Path | pd.DataFrame, dataset: Dataset, reading: Reading) -> Rows:
    """`reading.wanted` holds the features, any task and the label."""
    roles, faults, verbatim = reading.roles, reading.faults, not isinstance(source, pd.DataFrame)
    table, weights = read_rows(source, reading, held_out=True), None
    header = Header(table.frame.columns)
    positions = header.select(reading.wanted)
    if roles.weight is not None:
        if (position := header.find(name_of(roles.weight))) is None:
            reading.notes.append(f"there is no {roles.weight!r}, so all rows count the same")
        else:
            numeric = np.extract(~is_text(dataset.columns), positions[: len(dataset.columns)])
            numbers = [table.frame.iloc[:, one] for one in (position, *numeric)]
            mark = decimal_marks(numbers, roles.decimal)[0]
            with faults.gathering():
                table, weights = weigh(table, position, mark, reading.notes)
    frame = table.frame
    reading.check_saved(frame, positions)

    def read_key(position: int, names: tuple[str, ...], role: str, effect: str) -> np.ndarray:
        if header.rivals(frame, position):
            raise repeated(header.names[position])
        cells = frame.iloc[:, position]
        found, unseen = find_categories(cells, names, False, verbatim, labels=role == "label")
        markers = np.isnan(found)  # here NA is a name, and an unseen one
        # In a DataFrame, an empty cell may be what pandas has made of the name NA.
        check_filled(cells, (read_names(cells)[0] < 0) & (verbatim | markers), role)
        note(str(cells.name), [*unseen, *read_names(cells[markers])[1]], effect)
        return np.where(markers, -1, found).astype(np.int64)

    def note(column: str, unseen: list[str], effect: str) -> None:
        if unseen:
            reading.notes.append(
                f"rows with {listing(unseen)} in column {column!r}, not seen in training, {effect}"
            )

    with faults.gathering():
        encoded = encode(frame, dataset.columns, roles.decimal, verbatim)
        for name, unseen in encoded.unseen.items():
            note(name, unseen, "match no category there")
    with faults.gathering():
        classes = tuple(map(name_of, dataset.classes))
        labels = read_key(positions[-1], classes, "label", "count as errors")
    tasks = np.zeros(len(frame), np.int64)
    if dataset.task_column is not None:
        with faults.gathering():
            tasks = read_key(positions[-2], dataset.tasks, "task", "go to the shared classifier")
    faults.check()
    return Rows(np.ascontiguousarray(encoded.values), labels, tasks, weights=weights)
