"""The format of libsvm and SVMlight. Feature 3 is the column f3, and is 0 where it is left out."""

import io
import re
from collections.abc import Iterator
from itertools import islice
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from m2pi.model.cells import NUMBER, TableError
from search.data.files.reading import CHUNK_CELLS, Reading
from search.data.files.source import Source
from search.data.limits import check_features, check_rows

if TYPE_CHECKING:
    from scipy.sparse import csr_matrix

LINES = 2000  # that are parsed at once
_PAIR = rf"\d+:(?:{NUMBER.pattern})"
_START = re.compile(rf"\s*([-+.,\de]+\s+)?(qid:\d+\s+)?(?P<pair>{_PAIR})?(\s|$)", re.IGNORECASE)


def is_libsvm(head: list[str]) -> bool:
    """Whether a file's first lines hold a label and then pairs such as 3:0.5."""
    starts = [_START.match(line + " ") for line in head if line.partition("#")[0].strip()]
    return bool(starts and starts[0] and any(start and start["pair"] for start in starts))


def read_libsvm(source: Source, reading: Reading) -> Iterator[pd.DataFrame]:
    """The examples, counted from 1. For training they come at once, as any may be the widest."""
    reading.label = reading.roles.label or "label"
    parts = _parts(source)
    if reading.whole:  # what training never had is of no use, and what this file lacks is 0
        indices = [int(name[1:]) for name in reading.wanted if re.fullmatch(r"f\d{1,9}", name)]
    else:
        kept, rows, width = [], 0, 0
        for matrix, labels in parts:
            rows, width = rows + len(labels), max(width, matrix.shape[1])
            check_features(rows, width)
            check_rows(rows, width)
            kept.append((matrix, labels))
        from_zero = any((matrix.indices == 0).any() for matrix, _ in kept)
        parts, indices = iter(kept), list(range(0 if from_zero else 1, width))

    first, step = 1, 1 + 8 * CHUNK_CELLS // max(len(indices), 1)
    names = [f"f{index}" for index in indices]
    for matrix, labels in parts:
        matrix.resize(len(labels), max(indices, default=0) + 1)
        for start in range(0, len(labels), step):
            values = matrix[start : start + step][:, indices].toarray()
            frame = pd.DataFrame(values, range(first, first + len(values)), names)
            frame.insert(0, reading.label, labels[start : start + step], allow_duplicates=True)
            yield frame
            first += len(values)


def _parts(source: Source) -> Iterator[tuple["csr_matrix", np.ndarray]]:
    from sklearn.datasets import load_svmlight_file  # slow to import

    lines, first = source.lines(), 1
    while text := "".join(islice(lines, LINES)):
        try:  # as multilabel, since a row to predict may then have no label
            matrix, labels = load_svmlight_file(
                io.BytesIO(text.encode()), zero_based=True, multilabel=True
            )
        except (ValueError, OverflowError) as error:
            raise TableError(
                f"from line {first}, it is not in libsvm's format: {str(error)[:200]}"
            ) from None
        if any(len(own) > 1 for own in labels):
            raise TableError("a row has several labels, and m2pi predicts one class for each row")
        yield matrix, np.array([own[0] if own else np.nan for own in labels])
        first += LINES
