"""The tables of the record: every setting, and each winner's out-of-fold probabilities."""

import io

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv

from search.report.spreadsheet import as_text
from search.select.findings import Findings, ModelResult


def settings_csv(findings: Findings) -> str:
    """Every model's grid points as CSV, in the order of their runs' `m2pi.setting` tags."""
    table = pd.concat(
        result.settings.assign(
            model=result.name, winner=[i == result.best for i in range(len(result.settings))]
        )
        for result in findings.models
    )
    parameters = [one.column for result in findings.models for one in result.parameters]
    table = table[list(dict.fromkeys(["model", "winner", *parameters, *table.columns]))]
    table["failure"] = table["failure"].map(as_text)
    return table.rename(columns=as_text).to_csv(index=False)


def out_of_fold(findings: Findings, result: ModelResult) -> pd.DataFrame:
    """A row for each training row, with the user's own labels."""
    labels, rows, answers = result.model.labels, findings.rows, result.out_of_fold
    rows = rows.assign(label=labels[rows["label"]], prediction=labels[answers.predicted])
    names = [f"probability_{label}" for label in findings.classes]
    return pd.concat([rows, pd.DataFrame(answers.probabilities, columns=names)], axis=1)


def out_of_fold_csv(findings: Findings, result: ModelResult) -> str:
    """Written by Arrow, which is ten times faster than pandas at so many numbers."""
    table, text = out_of_fold(findings, result), io.BytesIO()
    for name in table.select_dtypes(exclude=np.number):
        table[name] = table[name].astype(str).astype("category").map(as_text).astype(str)
    pyarrow.csv.write_csv(pa.Table.from_pandas(table), text)
    return text.getvalue().decode()
