"""A row of invented values that a model accepts."""

import math

import pandas as pd

from m2pi.model.predictor import Model


def example(model: Model) -> pd.DataFrame:
    """Each column's first category, or a round number near the middle of its training range."""
    fitted = model.preprocessor
    ranges = dict(zip(fitted.source, zip(fitted.least, fitted.most, strict=True), strict=True))
    row: dict[str, object] = {}
    for index, column in enumerate(model.inputs):
        if column.categories is not None:
            row[column.name] = next(iter(column.categories), None)
        elif index in ranges:
            least, most = map(float, ranges[index])
            digits = 0 if column.point_thousands else 1 - math.floor(math.log10(most - least))
            row[column.name] = round((least + most) / 2, digits)
        else:
            row[column.name] = 0.0
    return pd.DataFrame([row])
