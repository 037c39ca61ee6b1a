"""A model on disk: its names in JSON and its numbers in NumPy archives, with no pickle."""

import json
from dataclasses import asdict
from pathlib import Path
from zipfile import BadZipFile

import numpy as np

from m2pi.classifier import Classifier
from m2pi.model.calibration import RULES, Calibration
from m2pi.model.columns import Column
from m2pi.model.predictor import Model
from m2pi.preprocessing import Preprocessor

FORMAT_VERSION = 4


class ModelError(ValueError):
    """A saved model cannot be found or read."""


def write_model(model: Model, folder: Path) -> None:
    """Write the model's three files into a new folder."""
    folder.mkdir(parents=True)
    description = {
        "format_version": FORMAT_VERSION,
        "columns": [asdict(column) for column in model.columns],
        "task_column": model.task_column,
        "tasks": model.tasks,
        "classes": model.classes,
        "predicts": RULES[model.calibration.rule if model.calibration else "score"],
        "calibration": model.calibration and asdict(model.calibration),
    }
    text = json.dumps(description, indent=1, default=np.ndarray.tolist)
    (folder / "model.json").write_text(text, encoding="ascii")
    np.savez(folder / "preprocessor.npz", allow_pickle=False, **asdict(model.preprocessor))
    np.savez(folder / "classifier.npz", allow_pickle=False, **model.classifier.to_arrays())


def read_model(folder: Path) -> Model:
    """The inverse of `write_model`. It runs no code from the folder."""
    description = json.loads((folder / "model.json").read_bytes())
    if (version := description.get("format_version")) not in range(1, FORMAT_VERSION + 1):
        raise ModelError(
            f"it has format {version}, and this m2pi reads up to {FORMAT_VERSION}. Use the m2pi "
            "that saved it, or mlflow.pyfunc.load_model, which runs the model's own code"
        )
    preprocessor = _read_arrays(folder / "preprocessor.npz")
    if version == 1:  # it kept neither the training ranges, nor whether a column had empty cells
        endless = np.full(len(preprocessor["mean"]), np.inf)
        preprocessor |= {"least": -endless, "most": endless, "leeway": endless}
        for column in description["columns"]:
            column["has_empty"] = True
    if version < 3:  # no column was ranked
        preprocessor["knots"] = np.empty((0, 2, 0))
    calibration = description["calibration"] if version > 3 else None
    return Model(
        columns=tuple(_column(**column) for column in description["columns"]),
        task_column=description["task_column"],
        tasks=tuple(description["tasks"]),
        classes=tuple(description["classes"]),
        preprocessor=Preprocessor(**preprocessor),
        classifier=Classifier.from_arrays(_read_arrays(folder / "classifier.npz")),
        calibration=calibration and _calibration(**calibration),
    )


def read_saved(folder: Path) -> Model:
    """The model within an MLflow model's folder."""
    if not (folder / "data/model/model.json").is_file():
        raise ModelError("it is not a model that m2pi saved: it lacks data/model/model.json")
    try:
        return read_model(folder / "data/model")
    except ModelError:
        raise
    except (OSError, EOFError, KeyError, ValueError, BadZipFile) as error:
        raise ModelError(f"its files are damaged or incomplete ({error})") from None


def _column(name: str, categories: list[str] | None, **traits: bool) -> Column:
    return Column(name, None if categories is None else tuple(categories), **traits)


def _calibration(slope: float, intercepts: list, frequencies: list, rule: str) -> Calibration:
    return Calibration(slope, np.array(intercepts), np.array(frequencies), rule)


def _read_arrays(path: Path) -> dict[str, np.ndarray]:
    with np.load(path, allow_pickle=False) as archive:
        return dict(archive)
