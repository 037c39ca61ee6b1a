"""A data set as the search sees it: arrays, and the names that belong to them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from m2pi.model.columns import Column
from m2pi.preprocessing import MOST_CATEGORIES


@dataclass(frozen=True)
class Rows:
    """Labelled rows. Text is held as an index into its column's categories, an empty cell as NaN.

    Held-out rows hold -1 for a category, class or task that training lacks.
    """

    features: np.ndarray  # (rows, columns), float64
    labels: np.ndarray  # (rows,), indices into Dataset.classes
    tasks: np.ndarray  # (rows,), indices into Dataset.tasks; all 0 without a task column
    privileged: np.ndarray | None = None  # (rows, privileged columns), float64
    weights: np.ndarray | None = None  # (rows,), positive: how many rows each counts as


@dataclass(frozen=True)
class Dataset:
    """Training rows, held-out rows, and how both were understood."""

    name: str
    train: Rows
    classes: tuple[str | int | float | bool, ...]
    columns: tuple[Column, ...]
    numbered: bool = False  # the classes were text in their file, and all are plain whole numbers
    task_column: str | None = None
    tasks: tuple[str, ...] = ()
    privileged_columns: tuple[Column, ...] = ()
    pca: bool = False  # the privileged features are the principal components of the features
    groups: np.ndarray | None = None  # (rows,), indices; a group stays on one side of every fold
    times: np.ndarray | None = None  # (rows,), numbers that put the rows in order
    positions: np.ndarray | None = None  # (rows,), in the user's table, if it had others too
    paper_protocol: bool = False  # as in the paper, its folds are random and no value is bounded
    test: Rows | None = None
    summary: tuple[str, ...] = ()  # lines that tell the user how the data was understood

    @property
    def parts(self) -> frozenset[str]:
        """Which it has of "tasks" and "privileged" features."""
        privileged = self.train.privileged is not None or self.pca
        present = {"tasks": self.task_column is not None, "privileged": privileged}
        return frozenset(part for part in present if present[part])


def is_text(columns: Sequence[Column]) -> np.ndarray:
    """Which columns hold categories."""
    return np.array([column.categories is not None for column in columns], bool)


def pooled(columns: Sequence[Column]) -> tuple[int, ...]:
    """The positions of the columns whose rare categories are pooled."""
    return tuple(position for position, column in enumerate(columns) if column.pooled)


def width(columns: Sequence[Column]) -> int:
    """The most features that the columns become, once text is one-hot encoded."""
    sizes = ((len(column.categories or "1"), column.pooled) for column in columns)
    return sum(min(size, MOST_CATEGORIES) if pooled else size for size, pooled in sizes)
