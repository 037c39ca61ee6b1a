"""A model that can be shipped: a table's rows in, the user's own labels out."""

import warnings
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice

import numpy as np
import pandas as pd

from m2pi.classifier import Classifier
from m2pi.model.calibration import Calibration
from m2pi.model.cells import TableError, listing
from m2pi.model.columns import Column, Encoded, encode
from m2pi.preprocessing import Preprocessor

BATCH_FEATURES = 2_000_000  # rows times features that are expanded at once
WILD_COLUMNS = 5  # that get a warning each
NO_PROBABILITIES = (
    "this model has no probabilities, since it was saved in an earlier format. Run its search "
    "again for a model that has them."
)


@dataclass(frozen=True)
class Wild:
    """A column's cells that lie far outside its training range: the first, and how many."""

    row: object
    value: float
    count: int


@dataclass(frozen=True)
class Model:
    """A winner with its preprocessing. `task_column` is None if the model does not use tasks.

    It takes a DataFrame, whose columns it picks by name, or an array that holds `inputs` in order.
    """

    columns: tuple[Column, ...]
    task_column: str | None
    tasks: tuple[str, ...]
    classes: tuple[str | int | float | bool, ...]
    preprocessor: Preprocessor
    classifier: Classifier
    calibration: Calibration | None = None

    @property
    def inputs(self) -> tuple[Column, ...]:
        """The columns that prediction needs: the features, then the task if there is one."""
        if self.task_column is None:
            return self.columns
        return (*self.columns, Column(self.task_column, self.tasks))

    @property
    def labels(self) -> np.ndarray:
        """`classes` as an array."""
        mixed = len({type(label) for label in self.classes}) > 1
        return np.array(self.classes, dtype=object if mixed else None)

    def predict(self, frame: pd.DataFrame | np.ndarray) -> np.ndarray:
        """The label of each row."""
        return self.labels[self.scores(self.read(frame)).argmax(axis=1)]

    def predict_proba(self, frame: pd.DataFrame | np.ndarray) -> np.ndarray:
        """A probability for each of `classes`."""
        return self.probabilities(self.scores(self.read(frame)))

    def decision_function(self, frame: pd.DataFrame | np.ndarray) -> np.ndarray:
        """A score for each of `classes`; with two, as in scikit-learn, the second's lead."""
        scores = self.scores(self.read(frame))
        return scores[:, 1] - scores[:, 0] if len(self.classes) == 2 else scores

    def __repr__(self) -> str:
        return f"<Model of {len(self.inputs)} columns and {len(self.classes)} classes>"

    def encode(
        self, frame: pd.DataFrame, decimal: str | None = None, verbatim: bool = False
    ) -> Encoded:
        """The `inputs` of a table as numbers. An empty task counts as an unseen one."""
        encoded = encode(frame, self.inputs, decimal, verbatim)
        if self.task_column is not None and (empty := np.isnan(encoded.values[:, -1])).any():
            encoded.values[empty, -1] = -1
            encoded.unseen.setdefault(self.task_column, []).append("")
        return encoded

    def scores(self, encoded: Encoded) -> np.ndarray:
        """F with the calibration's shifts, as (rows, classes). The highest is the prediction."""
        values = encoded.values
        tasks = np.zeros(len(values), dtype=np.int64)
        if self.task_column is not None:
            tasks[:] = values[:, -1]
        scores = np.empty((len(values), len(self.classes)))
        step = 1 + BATCH_FEATURES // max(len(self.preprocessor.source), 1)
        for start in range(0, len(values), step):
            rows = slice(start, start + step)
            features = self.preprocessor.transform(values[rows, : len(self.columns)])
            scores[rows] = self.classifier.scores(features, tasks[rows])
        return scores if self.calibration is None else scores + self.calibration.shifts

    def probabilities(self, scores: np.ndarray) -> np.ndarray:
        """From `scores`."""
        if self.calibration is None:
            raise ValueError(NO_PROBABILITIES)
        return np.exp(self.calibration.log_probabilities(scores))

    def describe_unseen(self, unseen: Mapping[str, Iterable[str]]) -> list[str]:
        """For each column, a warning about the names that training did not see."""
        return [
            f"column {column!r} holds {listing(name or '(empty)' for name in names)}, not seen in "
            + (
                "training: the classifier shared by all tasks predicts those rows"
                if column == self.task_column
                else "training: those cells match no category"
            )
            for column, names in unseen.items()
        ]

    def find_wild(self, values: np.ndarray, rows: Sequence[object]) -> dict[int, Wild]:
        """By feature, the wild cells among encoded `values`, whose rows are called `rows`."""
        source = self.preprocessor.source
        return {
            feature: Wild(rows[found[0]], values[found[0], source[feature]], len(found))
            for feature, found in self.preprocessor.wild(values).items()
        }

    def describe_wild(self, wild: Mapping[int, Wild]) -> list[str]:
        """Warnings about the first few columns with wild cells."""
        fitted, messages = self.preprocessor, []
        for feature, cells in islice(wild.items(), WILD_COLUMNS):
            others = f", as are {cells.count - 1:,} more of its cells" if cells.count > 1 else ""
            messages.append(
                f"row {cells.row}, column {self.columns[fitted.source[feature]].name!r}: "
                f"{cells.value:g} is far outside the training range of {fitted.least[feature]:g} "
                f"to {fitted.most[feature]:g}{others}; such a value counts as the nearer end"
            )
        if len(wild) > WILD_COLUMNS:
            messages.append(f"{len(wild) - WILD_COLUMNS:,} more columns have such values")
        return messages

    def read(self, frame: pd.DataFrame | np.ndarray) -> Encoded:
        """`encode`, with a warning of each unseen name and wild cell."""
        if not isinstance(frame, pd.DataFrame):
            names = [column.name for column in self.inputs]
            if np.shape(frame)[1:] != (len(names),):
                raise TableError(
                    f"an array needs {len(names)} columns ({listing(names)}), "
                    f"but its shape is {np.shape(frame)}"
                )
            # A search on an array names its columns so, and any one of them may be the task.
            numbered = [f"x{position}" for position in range(len(names))]
            cells = frame.toarray() if hasattr(frame, "toarray") else frame  # SciPy's sparse kinds
            frame = pd.DataFrame(cells, columns=numbered if set(numbered) == set(names) else names)
        encoded = self.encode(frame)
        wild = self.find_wild(encoded.values, frame.index)
        for message in [*self.describe_unseen(encoded.unseen), *self.describe_wild(wild)]:
            warnings.warn(message, stacklevel=3)
        return encoded
