"""An estimator's `sample_weight` and `class_weight`, checked and multiplied."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from sklearn.utils.class_weight import compute_sample_weight
from sklearn.utils.validation import check_array

from m2pi.sample import balanced


def row_weights(y: np.ndarray, sample_weight: Any, class_weight: Any) -> np.ndarray | None:
    """Each row's weight, or None if neither kind is given."""
    if sample_weight is None and class_weight is None:
        return None
    given = 1.0 if sample_weight is None else sample_weight
    weights = _checked(np.full(len(y), given) if np.isscalar(given) else given, "sample_weight")
    if weights.shape != y.shape:
        raise ValueError(f"X has {len(y)} rows, but sample_weight has the shape {weights.shape}")
    if isinstance(class_weight, Mapping):
        factors = compute_sample_weight(dict(class_weight), y)
        return _checked(weights * factors, "class_weight")
    if class_weight not in (None, "balanced"):
        raise ValueError(
            f"class_weight must be a mapping, 'balanced' or None, not {class_weight!r}"
        )
    if class_weight:
        kept = weights > 0
        weights[kept] = balanced(np.unique(y[kept], return_inverse=True)[1], weights[kept])
    return weights


def _checked(values: Any, name: str) -> np.ndarray:
    weights = check_array(
        values,
        dtype=np.float64,
        copy=True,
        ensure_2d=False,
        ensure_non_negative=True,
        input_name=name,
    )
    if not weights.any():
        raise ValueError(f"{name} gives every row a weight of zero")
    return weights
