"""The search as one call from Python."""

from pathlib import Path
from typing import Any, Literal, overload

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.sparse import issparse

from search.data.dataset import Dataset
from search.data.limits import check_features, check_rows
from search.data.load import Table
from search.errors import InputError, naming_source
from search.job import search_or_plan
from search.options import Options
from search.result import DryRun, Result


@overload
def search(*data: Any, dry_run: Literal[True], **flags: Any) -> DryRun: ...
@overload
def search(*data: Any, **flags: Any) -> Result: ...
def search(  # type: ignore[misc]
    data: Table | Dataset | ArrayLike = "digits",
    y: ArrayLike | None = None,
    *,
    X_star: ArrayLike | None = None,
    test: Table | tuple[ArrayLike, ...] | None = None,
    dry_run: bool = False,
    json: bool = False,
    **flags: Any,
) -> Result | DryRun:
    """Do what `python -m search.run` does. Each flag is a keyword, such as `rho_task={"a": [1]}`.

    `data` is a DataFrame, a file or a built-in name, and `label`, `task`, `group` and `privileged`
    name its columns. Or it is an array of features, dense or sparse, with labels `y` and privileged
    features `X_star`; then `task`, `group`, `time` and `weight` may be arrays too, and `test` is
    (X, y) or (X, y, task). Bad input raises InputError, a ValueError.
    """
    if y is None:
        if not isinstance(data, str | Path | pd.DataFrame | Dataset) or X_star is not None:
            raise InputError("arrays need their labels: search(X, y, ...)")
        if isinstance(test, tuple):
            raise InputError("test must be a table, as the data is")
        return search_or_plan(data, test, Options.from_keywords(flags), dry_run, json)

    vectors = {"label": y}
    for role in ("task", "group", "time", "weight"):
        if not isinstance(flags.get(role), str | None):
            vectors[role] = flags[role]
    frame = _table(data, vectors)
    flags |= {role: role for role in vectors}
    if X_star is not None:
        privileged = _table(X_star, {}).set_axis(range(np.shape(X_star)[1]), axis=1)
        _check_length("X_star", privileged, frame)
        frame = pd.concat([frame, privileged.add_prefix("x_star")], axis=1)
        flags["privileged"] = list(frame.columns[-privileged.shape[1] :])
    if isinstance(test, tuple):
        test = _table(test[0], dict(zip(("label", "task"), test[1:], strict=False)), held_out=True)
    return search_or_plan(frame, test, Options.from_keywords(flags), dry_run, json)


def _table(features: Any, vectors: dict[str, ArrayLike], held_out: bool = False) -> pd.DataFrame:
    """Features, named x0, x1 and so on unless they have names, followed by the `vectors`."""
    if np.ndim(features) != 2:
        raise InputError(f"features must have rows and columns, not the shape {np.shape(features)}")
    if issparse(features):
        with naming_source("the sparse matrix"):
            rows, width = features.shape
            if not held_out:
                check_features(rows, width)
            check_rows(rows, width, held_out)
        features = features.toarray()
    if isinstance(features, pd.DataFrame):
        frame = features.reset_index(drop=True)
    else:
        frame = pd.DataFrame(features).add_prefix("x")
    for name, vector in vectors.items():
        if name in frame:
            raise InputError(f"X has a column named {name!r}, and the {name} is given apart too")
        if np.ndim(vector) != 1:
            raise InputError(f"the {name} must be a vector, not of shape {np.shape(vector)}")
        _check_length(name, vector, frame)
        frame[name] = np.asarray(vector)
    return frame


def _check_length(name: str, values: Any, frame: pd.DataFrame) -> None:
    if len(values) != len(frame):
        raise InputError(f"X has {len(frame)} rows, but {name} has {len(values)}")
