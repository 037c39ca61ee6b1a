"""Preprocess some of the rows, learning from them alone: a fold's training rows, or all."""

from dataclasses import dataclass

import numpy as np

from m2pi.preprocessing import Preprocessor, principal_components
from m2pi.problem import Sample


@dataclass(frozen=True)
class Material:
    """All the data that trials need. It travels to the workers once."""

    features: np.ndarray
    is_text: np.ndarray  # for each column of `features`
    labels: np.ndarray
    tasks: np.ndarray
    privileged: np.ndarray | None
    privileged_is_text: np.ndarray
    pca: bool
    standardise: bool
    shuffle_seed: int | None  # set for the control that shuffles the privileged rows
    fold_of_row: np.ndarray


@dataclass(frozen=True)
class Prepared:
    """A sample of the classes that its rows hold; `classes` gives their indices in the data set."""

    sample: Sample
    classes: np.ndarray
    preprocessor: Preprocessor


def prepare(material: Material, rows: np.ndarray | slice) -> Prepared:
    """The sample has no privileged features if none of `rows` has any that vary."""
    values, tasks = material.features[rows], material.tasks[rows]
    preprocessor = Preprocessor.fit(values, material.is_text, material.standardise)
    features = preprocessor.transform(values)
    classes, labels = np.unique(material.labels[rows], return_inverse=True)

    privileged = None
    if material.pca and features.size:
        privileged = principal_components(features)
    elif material.privileged is not None:
        privileged = _privileged(material.privileged[rows], material)
    if privileged is not None and material.shuffle_seed is not None:
        random = np.random.default_rng(material.shuffle_seed)
        for task in np.unique(tasks):
            known = np.flatnonzero((tasks == task) & ~np.isnan(privileged[:, 0]))
            privileged[known] = privileged[random.permutation(known)]
    return Prepared(
        Sample(features, labels, len(classes), tasks, privileged), classes, preprocessor
    )


def _privileged(values: np.ndarray, material: Material) -> np.ndarray | None:
    """Empty cells are imputed, but a row with no value at all stays NaN."""
    preprocessor = Preprocessor.fit(values, material.privileged_is_text, material.standardise)
    privileged = preprocessor.transform(values)
    privileged[np.isnan(values).all(axis=1)] = np.nan
    return privileged if privileged.size else None
