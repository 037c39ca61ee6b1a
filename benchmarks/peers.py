"""The searches that ours is measured against, on its folds and grid."""

import json
import sys
import time

import numpy as np
import sklearn
from joblib import Parallel, delayed
from sklearn.model_selection import GridSearchCV, PredefinedSplit
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from search.cv.folds import make_folds
from search.data.dataset import Dataset
from search.data.load import load
from search.options import Options


def grid(dataset: Dataset) -> tuple[list[float], list[float]]:
    """Ten σ and ten β. Standardised, each feature adds 2 to the mean squared distance."""
    sigmas = np.geomspace(1 / 16, 4, 10) / (2 * len(dataset.columns))
    return sigmas.tolist(), np.geomspace(4, 0.001, 10).tolist()


def grid_search(x, y, folds, sigmas, betas, kind=SVC) -> float:
    axes = {"svc__gamma": sigmas, "svc__C": [1 / beta for beta in betas]}
    pipeline = make_pipeline(StandardScaler(), kind())
    return (
        1 - GridSearchCV(pipeline, axes, cv=PredefinedSplit(folds), n_jobs=2).fit(x, y).best_score_
    )


def intelex(x, y, folds, sigmas, betas) -> float:
    from sklearnex.svm import SVC as IntelSVC

    return grid_search(x, y, folds, sigmas, betas, IntelSVC)


def precomputed(x, y, folds, sigmas, betas) -> float:
    """Each fold's σ are split in two, so that neither process idles at the end. No refit."""
    jobs = [(fold, sigmas[half::2]) for fold in np.unique(folds) for half in (0, 1)]
    mistakes = Parallel(2)(delayed(_fold)(x, y, folds == fold, part, betas) for fold, part in jobs)
    return min(sum(mistakes[half::2]).min() for half in (0, 1)) / len(y)


def _fold(x, y, held_out, sigmas, betas) -> np.ndarray:
    scaled = StandardScaler().fit(x[~held_out]).transform(x).astype(np.float32)
    ordered, count = np.vstack([scaled[~held_out], scaled[held_out]]), (~held_out).sum()
    norms = (ordered**2).sum(axis=1)
    distances = norms[:, None] + norms[:count] - 2 * ordered @ ordered[:count].T
    kernel, mistakes = np.empty(distances.shape), np.zeros((len(sigmas), len(betas)))
    with sklearn.config_context(assume_finite=True):
        for i, sigma in enumerate(sigmas):
            kernel[:] = np.exp(np.float32(-sigma) * distances)  # SVC would convert it at every fit
            for j, beta in enumerate(betas):
                model = SVC(kernel="precomputed", C=1 / beta).fit(kernel[:count], y[~held_out])
                mistakes[i, j] = (model.predict(kernel[count:]) != y[held_out]).sum()
    return mistakes


if __name__ == "__main__":
    peer, name, data_dir = sys.argv[1:]
    dataset = load(name, None, Options(data_dir=data_dir))
    rows, folds = dataset.train, make_folds(dataset, Options()).of_row
    search = {"grid_search": grid_search, "intelex": intelex, "precomputed": precomputed}[peer]
    start = time.perf_counter()  # a peer is not charged for imports or for reading the data
    error = search(rows.features, rows.labels, folds, *grid(dataset))
    print(json.dumps({"seconds": time.perf_counter() - start, "cv_error": error}))
