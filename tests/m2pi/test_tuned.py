"""A search's winner among scikit-learn's tools."""

import pickle

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from sklearn.calibration import CalibrationDisplay
from sklearn.frozen import FrozenEstimator
from sklearn.inspection import permutation_importance
from sklearn.metrics import ConfusionMatrixDisplay, RocCurveDisplay, get_scorer
from sklearn.model_selection import FixedThresholdClassifier, cross_val_score

from benchmarks.in_process import search_here
from m2pi.tuned import TunedSVM

RANDOM = np.random.default_rng(0)
X = pd.DataFrame(RANDOM.normal(size=(200, 2)), columns=["signal", "noise"])
X = X.assign(site=RANDOM.choice(["a", "b"], 200), noise=X["noise"].where(X.index % 9 > 0))
# The search has these in natural order, and scikit-learn the other way round.
Y = pd.Series(np.where(X["signal"] + RANDOM.normal(0, 0.4, 200) > 0, "grade 10", "grade 2"))


@pytest.fixture(scope="module")
def winner():
    found = search_here(X.assign(y=Y), task="site", model="m2svm", sigma=0.2, beta=1, rho=5)
    return pickle.loads(pickle.dumps(TunedSVM(found.models[0].model)))


def test_scorers_find_each_classs_column(winner):
    assert winner.classes_.tolist() == ["grade 10", "grade 2"]
    assert get_scorer("roc_auc")(winner, X, Y) > 0.9
    assert get_scorer("neg_log_loss")(winner, X, Y) > -0.4
    assert winner.score(X, Y) > 0.8


def test_it_is_inspected_and_drawn(winner):
    importances = permutation_importance(winner, X, Y, n_repeats=2, random_state=0).importances_mean
    assert importances[0] > 0.2 > np.abs(importances[1:]).max()
    axes = Figure().subplots(3)
    assert RocCurveDisplay.from_estimator(winner, X, Y, ax=axes[0]).roc_auc > 0.9
    assert (
        ConfusionMatrixDisplay.from_estimator(winner, X, Y, ax=axes[1]).confusion_matrix.trace()
        > 160
    )
    assert CalibrationDisplay.from_estimator(winner, X, Y, ax=axes[2]).prob_true[-1] > 0.8


def test_frozen_it_takes_another_threshold_and_unfrozen_it_refuses_to_be_fitted(winner):
    strict = FixedThresholdClassifier(FrozenEstimator(winner), threshold=0.9).fit(X, Y)
    np.testing.assert_array_equal(
        strict.predict(X) == "grade 2", winner.predict_proba(X)[:, 1] >= 0.9
    )
    with pytest.raises(TypeError, match="already fitted"):
        cross_val_score(winner, X, Y, error_score="raise")
