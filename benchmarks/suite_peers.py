"""What a careful user would get from scikit-learn and from LightGBM, on five folds."""

import warnings

import numpy as np
import pandas as pd
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.metrics.pairwise import euclidean_distances
from sklearn.model_selection import StratifiedGroupKFold, StratifiedKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import SVC

SIGMAS = (0.03, 0.1, 0.3, 1, 3, 10)  # over the mean squared distance
COSTS = (0.25, 1, 4, 16, 64, 256)
# Leaves, least rows in a leaf, share of the columns in a tree, L2 penalty. LightGBM's own is first.
TREES = (
    (31, 20, 1.0, 0),
    (31, 5, 0.5, 1),
    (31, 2, 0.8, 0),
    (63, 10, 0.3, 0),
    (15, 20, 0.5, 0),
    (15, 5, 1.0, 1),
    (8, 10, 0.8, 5),
    (8, 3, 0.3, 0),
    (4, 20, 0.5, 1),
    (4, 5, 1.0, 0),
)


def folds(y: pd.Series, groups: pd.Series | None) -> list[tuple[np.ndarray, np.ndarray]]:
    kind = StratifiedKFold if groups is None else StratifiedGroupKFold
    with warnings.catch_warnings(action="ignore"):  # of classes with fewer rows than folds
        return list(kind(5, shuffle=True, random_state=0).split(y, y, groups))


def svc(x: pd.DataFrame, y: pd.Series, new: pd.DataFrame, groups: pd.Series | None) -> pd.DataFrame:
    """The best of the wide grid, which marks one class in each row. The kernel is precomputed."""

    def distances(train: pd.DataFrame, test: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
        numbers = make_pipeline(SimpleImputer(keep_empty_features=True), StandardScaler())
        encoder = make_column_transformer(
            (numbers, make_column_selector(dtype_include="number")),
            remainder=OneHotEncoder(handle_unknown="ignore", sparse_output=False),
        ).fit(train)
        own, other = encoder.transform(train), encoder.transform(test)
        within = euclidean_distances(own, squared=True)
        return within / within.mean(), euclidean_distances(other, own, squared=True) / within.mean()

    labels, mistakes = y.to_numpy(), np.zeros((len(COSTS), len(SIGMAS)))
    for train, test in folds(y, groups):
        within, across = distances(x.iloc[train], x.iloc[test])
        for j, sigma in enumerate(SIGMAS):
            kernel, held_out = np.exp(-sigma * within), np.exp(-sigma * across)
            for i, cost in enumerate(COSTS):
                model = SVC(C=cost, kernel="precomputed").fit(kernel, labels[train])
                mistakes[i, j] += (model.predict(held_out) != labels[test]).sum()
    i, j = np.unravel_index(mistakes.argmin(), mistakes.shape)
    kernel, held_out = (np.exp(-SIGMAS[j] * part) for part in distances(x, new))
    model = SVC(C=COSTS[i], kernel="precomputed").fit(kernel, labels)
    return pd.get_dummies(model.predict(held_out))


def lightgbm(
    x: pd.DataFrame, y: pd.Series, new: pd.DataFrame, groups: pd.Series | None
) -> pd.DataFrame:
    """Each class's probability, by the best of ten settings by log loss, each stopped early."""
    import lightgbm as lgb

    text = {name: pd.CategoricalDtype(x[name].dropna().unique()) for name in _text(x)}
    known = new.assign(**{name: new[name].where(new[name].isin(x[name])) for name in text})
    x, new = (part.astype(text).set_axis(range(x.shape[1]), axis=1) for part in (x, known))
    classes, labels = np.unique(y, return_inverse=True)
    shared = {"learning_rate": 0.1, "num_threads": 1, "verbose": -1, "min_data_per_group": 10}
    shared |= {"objective": "multiclass", "num_class": len(classes)}
    if len(classes) == 2:
        shared |= {"objective": "binary", "num_class": 1}
    found = []
    for values in TREES:
        names = "num_leaves", "min_data_in_leaf", "feature_fraction", "lambda_l2"
        setting = shared | dict(zip(names, values, strict=True))
        stop = lgb.early_stopping(20, verbose=False)
        curves = lgb.cv(setting, lgb.Dataset(x, labels), 1000, folds(y, groups), callbacks=[stop])
        (losses,) = (curve for name, curve in curves.items() if name.endswith("-mean"))
        found.append((losses[-1], len(losses), setting))
    _, trees, setting = min(found, key=lambda one: one[0])
    chances = lgb.train(setting, lgb.Dataset(x, labels), trees).predict(new)
    return pd.DataFrame(
        np.c_[1 - chances, chances] if chances.ndim == 1 else chances, None, classes
    )


def _text(x: pd.DataFrame) -> list[str]:
    return x.select_dtypes(exclude="number").columns.tolist()
