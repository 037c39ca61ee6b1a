"""A model that can be shipped: a table's rows in, the user's own labels out."""

from dataclasses import dataclass

from m2pi.classifier import Classifier
from m2pi.preprocessing import Preprocessor
from tracking.columns import Column


@dataclass(frozen=True)
class Model:
    """A winner with its preprocessing. `task_column` is None if the model does not use tasks."""

    columns: tuple[Column, ...]
    task_column: str | None
    tasks: tuple[str, ...]
    classes: tuple[str | int | float | bool, ...]
    preprocessor: Preprocessor
    classifier: Classifier
