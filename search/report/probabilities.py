"""Pictures of a winner's out-of-fold probabilities: calibration, ROC and precision-recall."""

import numpy as np

from m2pi.sample import class_shares
from search.metrics import AUC
from search.report import charts, wording
from search.select.findings import Findings, ModelResult

MOST_BINS, LEAST_ROWS = 10, 20  # of the calibration curve, and in each of its bins
DIAGONAL = np.array([[0.0, 0.0], [1.0, 1.0]])


def probability_charts(findings: Findings, result: ModelResult) -> dict[str, str]:
    """By name. With two classes they are of the rarer one; with more, of each row's likeliest."""
    labels, chances = findings.rows["label"].to_numpy(), result.out_of_fold.probabilities
    weights = np.asarray(findings.rows.get("weight", np.ones(len(labels))))
    if len(findings.classes) > 2:
        right = chances.argmax(axis=1) == labels
        return {
            "calibration": _calibration("the likeliest class", chances.max(axis=1), right, weights)
        }
    rare = int(class_shares(labels, weights)[1] <= 0.5)
    name, positive = repr(wording.shorten(findings.classes[rare], 16)), labels == rare
    found, alarms = _counts(chances[:, rare], weights * positive, weights * ~positive)
    flagged = weights * (result.out_of_fold.predicted == rare)
    own = np.array([[flagged[positive].sum()], [flagged[~positive].sum()]])

    def roc(hits: np.ndarray, false: np.ndarray) -> np.ndarray:
        return np.c_[false / alarms[-1], hits / found[-1]]

    def precision_recall(hits: np.ndarray, false: np.ndarray) -> np.ndarray:
        some = hits + false > 0
        return np.c_[hits[some] / found[-1], hits[some] / (hits + false)[some]]

    share, legend = found[-1] / weights.sum(), "Dot: the winner's own rule. Dashes: guessing."
    auc = wording.figure(AUC, result.cv.auc, wording.auc_margin(findings))
    return {
        "calibration": _calibration(name, chances[:, rare], positive, weights),
        "roc": charts.lines(
            f"ROC of {name}, CV AUC {auc}",
            "False alarms among the other rows",
            "Recall",
            roc(found, alarms),
            DIAGONAL,
            roc(*own),
            legend,
        ),
        "precision_recall": charts.lines(
            f"Precision and recall of {name}",
            "Recall",
            "Precision",
            precision_recall(found, alarms),
            np.array([[0.0, share], [1.0, share]]),
            precision_recall(*own),
            legend,
        ),
    }


def _counts(chances: np.ndarray, *weights: np.ndarray) -> list[np.ndarray]:
    """The sum of each of `weights` above each threshold, from the highest down."""
    ranks = np.unique(-chances, return_inverse=True)[1]
    return [np.append(0.0, np.bincount(ranks, own).cumsum()) for own in weights]


def _calibration(name: str, chances: np.ndarray, right: np.ndarray, weights: np.ndarray) -> str:
    count = min(max(len(chances) // LEAST_ROWS, 2), MOST_BINS)
    edges = np.quantile(chances, np.arange(1, count) / count)
    bins = np.unique(np.searchsorted(edges, chances), return_inverse=True)[1]
    sums = [np.bincount(bins, weights * values) for values in (chances, right)]
    points = (sums / np.bincount(bins, weights)).T.clip(0, 1)
    return charts.lines(
        f"Calibration of {name}, out of fold",
        "Its probability",
        "How often it was the true class",
        points,
        DIAGONAL,
        points,
        "Dots: rows binned by probability. Dashes: ideal.",
    )
