"""The default search's error on real tables, beside tuned scikit-learn pipelines on its folds."""

import contextlib
import tempfile
from pathlib import Path

import numpy as np
from sklearn.impute import SimpleImputer
from sklearn.model_selection import GridSearchCV, PredefinedSplit
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from benchmarks.measure import print_table
from search import search
from search.job import plan_search
from search.options import Options

COSTLY_TESTS = ["thalach", "exang", "oldpeak", "slope", "ca", "thal"]
TABLES = {
    "heart_disease.csv": {
        "model": "m2pisvm",
        "label": "num",
        "task": "hospital",
        "privileged": COSTLY_TESTS,
    },
    "vowel.csv": {
        "model": "m2svm",
        "label": "vowel",
        "task": "sex",
        "group": "speaker",
        "ignore": "split",
    },
    "winequality-red.csv": {"model": "msvm", "label": "quality"},
    "winequality-white.csv": {"model": "msvm", "label": "quality"},
}


def errors(data_dir: Path) -> None:
    """Each figure is the best cross-validation error. The peers get the task as one-hot columns."""
    table = []
    for name, flags in TABLES.items():
        file = (data_dir / name).resolve(strict=True)
        with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
            result = search(file, quiet=True, **flags)
        plan = plan_search(file, None, Options.from_keywords(flags | {"quiet": True}))
        rows, settings = plan.dataset.train, result.settings
        x = np.hstack([rows.features, np.eye(rows.tasks.max() + 1)[rows.tasks]])
        grid = {"gamma": settings["sigma"].unique(), "C": 1 / settings["beta"].unique()}
        best = [settings["cv_error"].min()]
        for model, prefix in [
            (SVC(), "svc"),
            (OneVsRestClassifier(SVC()), "onevsrestclassifier__estimator"),
        ]:
            pipeline = make_pipeline(SimpleImputer(), StandardScaler(), model)
            axes = {f"{prefix}__{axis}": values for axis, values in grid.items()}
            peer = GridSearchCV(pipeline, axes, cv=PredefinedSplit(plan.folds.of_row), n_jobs=2)
            best.append(1 - peer.fit(x, rows.labels).best_score_)
        table.append([name, flags["model"], *(f"{error:.1%}" for error in best)])
    print_table(["Table", "Model", "Ours", "SVC", "One-against-rest SVC"], table)
