"""How well a model does on some rows, by every metric."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from m2pi.sample import balanced
from search.cv.auc import auc_losses
from search.data.dataset import Dataset, Rows
from search.metrics import ERROR, Metric


@dataclass(frozen=True)
class Figures:
    """There is no AUC of rows that hold one class."""

    error: float
    balanced_error: float
    auc: float | None
    log_loss: float | None
    recall: dict[str, float]  # by class
    task_errors: dict[str, float]
    task_aucs: dict[str, float]

    def of(self, metric: Metric) -> float | None:
        """The figure by that metric."""
        return self.error if metric is ERROR else getattr(self, metric.column)


def figures(dataset: Dataset, rows: Rows, predicted: np.ndarray, logs: np.ndarray) -> Figures:
    """`logs` are log probabilities, and `predicted` indices, of the classes that training holds.

    A row of another class is a mistake, and has no part in the AUC or the log loss.
    """
    classes = np.unique(dataset.train.labels)
    weights = np.ones(len(predicted)) if rows.weights is None else rows.weights
    wrong, known = classes[predicted] != rows.labels, np.isin(rows.labels, classes)
    labels = np.searchsorted(classes, rows.labels)

    def error(some: np.ndarray | slice) -> float:
        return float(np.average(wrong[some], weights=weights[some]))

    def auc(some: np.ndarray) -> float | None:
        if len(np.unique(own := labels[some])) < 2:
            return None
        losses = auc_losses(logs[some], own, weights[some])
        return float(np.clip(1 - np.average(losses, weights=balanced(own, weights[some])), 0, 1))

    log_loss = None
    if known.any():
        log_loss = -float(np.average(logs[known, labels[known]], weights=weights[known]))
    by_class = _members(rows.labels, dataset.classes)
    by_task = _members(rows.tasks, dataset.tasks)
    task_aucs = {task: auc(own[known[own]]) for task, own in by_task.items()}
    return Figures(
        error(slice(None)),
        float(np.average(wrong, weights=balanced(rows.labels + 1, weights))),
        auc(np.flatnonzero(known)),
        log_loss,
        {label: 1 - error(own) for label, own in by_class.items()},
        {task: error(own) for task, own in by_task.items()},
        {task: value for task, value in task_aucs.items() if value is not None},
    )


def _members(codes: np.ndarray, names: Sequence[object]) -> dict[str, np.ndarray]:
    """The rows of each name that has any."""
    found = {str(name): np.flatnonzero(codes == code) for code, name in enumerate(names)}
    return {name: rows for name, rows in found.items() if len(rows)}
