"""Predicts a file a chunk at a time, and writes the result as CSV."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import IO

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from m2pi.model.cells import listing
from m2pi.model.columns import Encoded, Header
from m2pi.model.predictor import Model, Wild
from search.data.files.reader import read_chunks
from search.data.files.reading import Reading
from search.data.tables.roles import Roles
from search.data.tables.stray_rows import blank_rows, mark_strays
from search.errors import naming_source
from search.report.spreadsheet import as_text

MOST_UNSEEN = 10_000  # names remembered for each column's warning


def write_predictions(
    model: Model, path: Path, roles: Roles, kinds: Sequence[str], out: IO[bytes]
) -> list[str]:
    """Write a header and a line for each row of the file, in UTF-8. Returns the warnings.

    Each of `kinds`, "probability" or "score", adds a column for each class.
    """
    labels = pa.array([_cell(str(label)) for label in model.classes])
    header = ["prediction", *(f"{kind}_{label}" for kind in kinds for label in model.classes)]
    out.write((",".join(map(_cell, header)) + "\n").encode())
    unseen: dict[str, dict[str, None]] = {}
    wild: dict[int, Wild] = {}
    blank_count, first_blank = 0, None
    void = np.ones(len(model.inputs), dtype=bool)
    reading = Reading(roles, [column.name for column in model.inputs], whole=True)
    with naming_source(path):
        for chunk, encoded in _encoded_chunks(model, path, reading):
            scores = model.scores(encoded)
            cells = [labels.take(scores.argmax(axis=1))]
            for kind in kinds:
                values = scores if kind == "score" else model.probabilities(scores)
                cells += [pa.array(column).cast(pa.string()) for column in values.T]
            lines = pc.binary_join_element_wise(*cells, ",").to_pylist()
            out.write("\n".join([*lines, ""]).encode())

            for column, names in encoded.unseen.items():
                if len(unseen.setdefault(column, {})) < MOST_UNSEEN:
                    unseen[column] |= dict.fromkeys(names)
            for feature, found in model.find_wild(encoded.values, chunk.index).items():
                first = wild.get(feature, replace(found, count=0))
                wild[feature] = replace(first, count=first.count + found.count)
            void &= np.isnan(encoded.values).all(axis=0)
            if (blank := blank_rows(chunk)).any():
                blank_count += blank.sum()
                first_blank = first_blank or chunk.index[blank.argmax()]
    warnings = [*reading.notes, *model.describe_unseen(unseen), *model.describe_wild(wild)]
    if void.any():
        columns = listing(model.inputs[index].name for index in np.flatnonzero(void).tolist())
        warnings.append(f"no row has a value for {columns}, so the training mean stands in")
    if blank_count:
        warnings.append(
            f"row {first_blank} is wholly empty ({blank_count:,} in all); such a row keeps its "
            "place in the output, predicted from the training means"
        )
    return warnings


def _encoded_chunks(
    model: Model, path: Path, reading: Reading
) -> Iterator[tuple[pd.DataFrame, Encoded]]:
    known = {name for column in model.inputs for name in column.categories or ()}
    decimal, faults = reading.roles.decimal, reading.faults
    for chunk, stray in mark_strays(read_chunks(path, reading), reading.notes, known):
        if stray.all():
            continue
        rows = chunk[~stray] if stray.any() else chunk
        with faults.gathering():
            if reading.unsaved:
                reading.check_saved(rows, Header(rows.columns).select(reading.wanted))
            encoded = model.encode(rows, decimal, verbatim=True)
        faults.check()
        decimal = encoded.decimal
        yield rows, encoded
    faults.check()


def _cell(value: str) -> str:
    """Quoted also for ; and tab, at which some spreadsheets would start a cell."""
    text = as_text(value)
    return '"' + text.replace('"', '""') + '"' if re.search(r'[",;\t\r\n]', text) else text
