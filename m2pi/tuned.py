"""A search's winner as a scikit-learn classifier."""

from contextlib import suppress
from typing import Any, NoReturn

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags

from m2pi.model.predictor import Model


class TunedSVM(ClassifierMixin, BaseEstimator):
    """A fitted model with its preprocessing and calibration. It takes the table's own columns.

    `classes_` is sorted as scikit-learn's metrics assume, "10" before "2", and orders the columns
    of `predict_proba` and `decision_function`.
    """

    def __init__(self, model: Model) -> None:
        self.model = model

    @property
    def classes_(self) -> np.ndarray:
        return self.model.labels[self._order]

    @property
    def feature_names_in_(self) -> np.ndarray:
        return np.array([column.name for column in self.model.inputs], object)

    @property
    def n_features_in_(self) -> int:
        return len(self.model.inputs)

    def fit(self, X: Any, y: Any = None, **params: Any) -> NoReturn:
        """Refused. If it did nothing, cross-validation would score rows that the model has seen."""
        raise TypeError(
            "a search's winner is already fitted. Search again for other rows, or wrap it in "
            "sklearn.frozen.FrozenEstimator to use it as it is."
        )

    def predict(self, X: Any) -> np.ndarray:
        """The label of each row, by the model's rule."""
        return self.model.predict(X)

    def predict_proba(self, X: Any) -> np.ndarray:
        """A probability for each of `classes_`."""
        return self.model.predict_proba(X)[:, self._order]

    def decision_function(self, X: Any) -> np.ndarray:
        """A score for each of `classes_`, and the highest wins; with two, the second's lead."""
        scores = self.model.scores(self.model.read(X))[:, self._order]
        return scores[:, 1] - scores[:, 0] if scores.shape[1] == 2 else scores

    @property
    def _order(self) -> np.ndarray:
        with suppress(TypeError):  # numbers among words have no order
            return np.argsort(self.model.labels)
        return np.arange(len(self.model.classes))

    def __sklearn_is_fitted__(self) -> bool:
        return True

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags
