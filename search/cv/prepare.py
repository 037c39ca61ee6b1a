"""Preprocess some of the rows, learning from them alone: a fold's training rows, or all."""

from dataclasses import dataclass, replace

import numpy as np

from m2pi.kernels import KERNELS
from m2pi.preprocessing import Preprocessor, principal_components
from m2pi.relevance import relevances
from m2pi.sample import Sample, balanced
from m2pi.training import KernelSetting


@dataclass(frozen=True)
class Scaling:
    """Of the columns and the classes. A new field needs a default that leaves them as they are."""

    scale: str = "standard"
    relevance: str = "off"
    class_weight: str = "none"

    @property
    def weighted(self) -> bool:
        """Whether every class has the same weight in a fit."""
        return self.class_weight == "balanced"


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
    bounded: bool  # wild values count as the end of the training range
    shuffle_seed: int | None  # set for the control that shuffles the privileged rows
    fold_of_row: np.ndarray
    weights: np.ndarray | None = None
    pooled: tuple[int, ...] = ()  # the columns of `features` whose rare categories are pooled
    privileged_pooled: tuple[int, ...] = ()

    def values(self, rows: np.ndarray | slice) -> np.ndarray:
        """Some rows' features, which may have travelled in single precision if that holds them."""
        return self.features[rows].astype(np.float64, copy=False)


@dataclass(frozen=True)
class Prepared:
    """A sample of the classes that its rows hold; `classes` gives their indices in the data set."""

    sample: Sample
    classes: np.ndarray
    preprocessor: Preprocessor
    relevances: np.ndarray | None = None  # each feature's weight, which the preprocessor applies


class Preparer:
    """Prepares the same rows for one setting after another, and learns nothing twice.

    Any `weights`, one for each of `rows`, multiply the user's.
    """

    def __init__(
        self,
        training_data: TrainingData,
        rows: np.ndarray | slice,
        weights: np.ndarray | None = None,
    ) -> None:
        self.training_data, self.rows, self.weights = training_data, rows, weights
        if training_data.weights is not None:
            self.weights = training_data.weights[rows] * (1.0 if weights is None else weights)
        self._scaled: dict[str, Prepared] = {}
        self._relevances: dict[tuple[str, bool], np.ndarray] = {}

    def scaled(self, scale: str) -> Prepared:
        """The rows with no relevances or class weights, and so with no use made of their labels."""
        if scale not in self._scaled:
            self._scaled[scale] = _prepare(self.training_data, self.rows, self.weights, scale)
        return self._scaled[scale]

    def prepare(self, scaling: Scaling, kernel: KernelSetting) -> Prepared:
        """The rows as a setting's fit sees them."""
        prepared = self.scaled(scaling.scale)
        if scaling.relevance == "on":
            prepared = self._with_relevance(scaling, kernel)
        if not scaling.weighted:
            return prepared
        weights = balanced(prepared.sample.labels, prepared.sample.weights)
        return replace(prepared, sample=replace(prepared.sample, weights=weights))

    def _with_relevance(self, scaling: Scaling, kernel: KernelSetting) -> Prepared:
        """The columns' weights keep the kernel's mean distance, so that σ keeps its units."""
        plain = self.scaled(scaling.scale)
        sample, preprocessor, pooled = plain.sample, plain.preprocessor, kernel.rho is None
        if (key := (scaling.scale, pooled)) not in self._relevances:
            tasks = (sample.as_one_task() if pooled else sample).tasks
            source = preprocessor.source
            self._relevances[key] = relevances(sample.features, source, sample.labels, tasks)
        weights, measure = self._relevances[key], KERNELS[kernel.kernel]
        ratio = measure.spread(sample.features) / measure.spread(sample.features * weights)
        factors = weights * ratio ** (1 / measure.degree)
        return Prepared(
            replace(sample, features=sample.features * factors),
            plain.classes,
            replace(preprocessor, scale=preprocessor.scale / factors),
            weights,
        )

    def release(self) -> None:
        """Free the rows. The relevances, which are small and slow to learn, stay."""
        self._scaled.clear()


def _prepare(
    training_data: TrainingData, rows: np.ndarray | slice, weights: np.ndarray | None, scale: str
) -> Prepared:
    """The sample has no privileged features if none of `rows` has any that vary."""
    values, tasks = training_data.values(rows), training_data.tasks[rows]
    preprocessor = Preprocessor.fit(
        values, training_data.is_text, scale, training_data.bounded, training_data.pooled
    )
    features = preprocessor.transform(values)
    classes, labels = np.unique(training_data.labels[rows], return_inverse=True)

    privileged = None
    if training_data.pca and features.size:
        privileged = principal_components(features)
    elif training_data.privileged is not None:
        privileged = _privileged(training_data.privileged[rows], training_data, scale)
    if privileged is not None and training_data.shuffle_seed is not None:
        random = np.random.default_rng(training_data.shuffle_seed)
        for task in np.unique(tasks):
            known = np.flatnonzero((tasks == task) & ~np.isnan(privileged[:, 0]))
            privileged[known] = privileged[random.permutation(known)]
    sample = Sample(features, labels, len(classes), tasks, privileged, weights)
    return Prepared(sample, classes, preprocessor)


def _privileged(values: np.ndarray, training_data: TrainingData, scale: str) -> np.ndarray | None:
    """Empty cells are imputed, but a row with no value at all stays NaN."""
    preprocessor = Preprocessor.fit(
        values, training_data.privileged_is_text, scale, pooled=training_data.privileged_pooled
    )
    privileged = preprocessor.transform(values)
    privileged[np.isnan(values).all(axis=1)] = np.nan
    return privileged if privileged.size else None
