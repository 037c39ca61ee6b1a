"""The entry point through which `mlflow.pyfunc` and `mlflow models serve` run a saved model."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from mlflow.exceptions import MlflowException

from m2pi.model.cells import TableError
from m2pi.model.files import read_model
from m2pi.model.predictor import Model

PROBABILITIES = "probabilities"  # the one parameter of a request


@dataclass(frozen=True)
class ServedModel:
    """Checks its own input: MLflow's check would refuse whole numbers in decimal columns."""

    model: Model

    def predict(self, data: Any, params: dict[str, Any] | None = None) -> np.ndarray | pd.DataFrame:
        """The label of each row of a DataFrame, array, list of records or dict of columns.

        With the parameter `probabilities`, the table that `search.predict --probabilities` writes.
        """
        if isinstance(data, dict):
            data = pd.DataFrame({name: _cells(column) for name, column in data.items()})
        elif isinstance(data, list) and data and isinstance(data[0], dict):
            data = pd.DataFrame(data)
        try:
            scores = self.model.scores(self.model.read(data))
        except TableError as error:  # the server passes on the message of this type alone
            raise MlflowException.invalid_parameter_value(str(error)) from None
        labels = self.model.labels[scores.argmax(axis=1)]
        if not (params or {}).get(PROBABILITIES):
            return labels
        names = [f"probability_{label}" for label in self.model.classes]
        index = data.index if isinstance(data, pd.DataFrame) else None
        table = pd.DataFrame(self.model.probabilities(scores), index, names)
        table.insert(0, "prediction", labels)
        return table

    def get_raw_model(self) -> Model:
        """The model itself, which also has `predict_proba`, `decision_function` and `classes`."""
        return self.model


def _cells(column: Any) -> list[object]:
    """The server wraps some cells in arrays of no dimension, and sends one row as scalars."""
    return [np.asarray(cell).tolist() for cell in np.atleast_1d(np.asarray(column, dtype=object))]


def _load_pyfunc(path: str) -> ServedModel:
    return ServedModel(read_model(Path(path)))
