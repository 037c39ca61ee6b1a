"""Preprocess some of the rows, learning from them alone: a fold's training rows, or all."""

from dataclasses import dataclass

import numpy as np

from m2pi.preprocessing import Preprocessor, principal_components
from m2pi.problem import Sample


@dataclass(frozen=True)
class TrainingData:
    """All the data that trials need. It travels to the workers once."""

    features: np.ndarray
    is_text: np.ndarray  # for each column of `features`
    labels: np.ndarray
    tasks: np.ndarray
    privileged: np.ndarray | None
    privileged_is_text: np.ndarray
    pca: bool
    standardise: bool
    bounded: bool  # wild values count as the end of the training range
    shuffle_seed: int | None  # set for the control that shuffles the privileged rows
    fold_of_row: np.ndarray


@dataclass(frozen=True)
class Prepared:
    """A sample of the classes that its rows hold; `classes` gives their indices in the data set."""

    sample: Sample
    classes: np.ndarray
    preprocessor: Preprocessor


def prepare(training_data: TrainingData, rows: np.ndarray | slice) -> Prepared:
    """The sample has no privileged features if none of `rows` has any that vary."""
    values, tasks = training_data.features[rows], training_data.tasks[rows]
    preprocessor = Preprocessor.fit(
        values, training_data.is_text, training_data.standardise, training_data.bounded
    )
    features = preprocessor.transform(values)
    classes, labels = np.unique(training_data.labels[rows], return_inverse=True)

    privileged = None
    if training_data.pca and features.size:
        privileged = principal_components(features)
    elif training_data.privileged is not None:
        privileged = _privileged(training_data.privileged[rows], training_data)
    if privileged is not None and training_data.shuffle_seed is not None:
        random = np.random.default_rng(training_data.shuffle_seed)
        for task in np.unique(tasks):
            known = np.flatnonzero((tasks == task) & ~np.isnan(privileged[:, 0]))
            privileged[known] = privileged[random.permutation(known)]
    return Prepared(
        Sample(features, labels, len(classes), tasks, privileged), classes, preprocessor
    )


def _privileged(values: np.ndarray, training_data: TrainingData) -> np.ndarray | None:
    """Empty cells are imputed, but a row with no value at all stays NaN."""
    preprocessor = Preprocessor.fit(
        values, training_data.privileged_is_text, training_data.standardise
    )
    privileged = preprocessor.transform(values)
    privileged[np.isnan(values).all(axis=1)] = np.nan
    return privileged if privileged.size else None
