"""Rare classes and risks: the landmine fields, and death in hospital, beside scikit-learn."""

import tempfile
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, LogisticRegressionCV
from sklearn.metrics import log_loss, recall_score, roc_auc_score
from sklearn.model_selection import train_test_split
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import SVC

from benchmarks.measure import print_table
from benchmarks.privileged_pairs import AFTERWARDS, ESTIMATES
from benchmarks.searches import WARM_UP, run
from tracking.saved import load_model

SPLITS = 5


def landmine_split(table: pd.DataFrame, seed: int) -> list[pd.DataFrame]:
    """A fifth of each field's mines and other rows to train on."""
    strata = table[["field", "mine"]]
    return train_test_split(table, train_size=0.2, stratify=strata, random_state=seed)


def by_field(test: pd.DataFrame, scores: np.ndarray, predicted: np.ndarray) -> list[float]:
    """The mean AUC of the fields, the share of mines that are found, and of others that are not."""
    fields = test.assign(score=scores).groupby("field")
    auc = np.mean([roc_auc_score(rows["mine"], rows["score"]) for _, rows in fields])
    return [auc, *recall_score(test["mine"], predicted, average=None)[::-1]]


def landmine(data_dir: Path) -> None:
    """The peers are untuned, with balanced classes, and are given the field as a text column."""
    table, found = pd.read_csv(data_dir / "landmine.csv.gz"), []
    run(*WARM_UP)
    for seed in range(SPLITS):
        train, test = landmine_split(table, seed)
        model, seconds = _search(train, "--label", "mine", "--task", "field")
        with warnings.catch_warnings(action="ignore"):  # of cells beyond the training range
            risks, predicted = model.predict_proba(test)[:, 1], model.predict(test)
        found.append(["The default search", *by_field(test, risks, predicted), seconds])
        x, new = _features("mine", train, test)
        for peer in (
            SVC(class_weight="balanced"),
            HistGradientBoostingClassifier(class_weight="balanced", random_state=0),
        ):
            for name, columns in ("with", list(x)), ("without", x.columns.drop("field")):
                own, other = (part.astype({"field": str})[columns] for part in (x, new))
                fitted = _encoded(peer).fit(own, train["mine"])
                figures = by_field(test, fitted.decision_function(other), fitted.predict(other))
                found.append([f"`{type(peer).__name__}`, {name} the field", *figures, np.nan])
    _print_means(found, ["Mean AUC by field", "Recall of mines", "Recall of the rest", "Seconds"])


def support(data_dir: Path) -> None:
    """Two thirds of SUPPORT2 to train on. The peers get the disease group as a text column."""
    table = pd.read_csv(data_dir / "support2.csv", index_col=0)
    table, found = table.drop(columns=["dzclass", *AFTERWARDS]), []
    roles = ["--label", "hospdead", "--task", "dzgroup", "--privileged", *ESTIMATES]
    for seed in range(SPLITS):
        train, test = train_test_split(table, test_size=1 / 3, random_state=seed)
        model, seconds = _search(train, *roles)
        x, new = _features(["hospdead", *ESTIMATES], train, test)
        found.append(["The default search", *_risks(test, model.predict_proba(new)), seconds])
        tuned = LogisticRegressionCV(
            l1_ratios=[0], scoring="neg_log_loss", max_iter=1000, use_legacy_attributes=False
        )
        chances = _encoded(tuned).fit(x, train["hospdead"]).predict_proba(new)
        found.append(["`LogisticRegressionCV`", *_risks(test, chances), np.nan])
    _print_means(found, ["AUC", "Log loss", "Calibration slope", "Seconds"])


def _risks(test: pd.DataFrame, chances: np.ndarray) -> list[float]:
    died, odds = test["hospdead"], np.log(chances[:, [1]] / chances[:, [0]])
    slope = LogisticRegression(C=np.inf).fit(odds, died).coef_.item()
    return [roc_auc_score(died, odds), log_loss(died, chances), slope]


def _search(train: pd.DataFrame, *flags: str) -> tuple[object, float]:
    """The saved winner of a whole command, and the command's seconds."""
    with tempfile.TemporaryDirectory() as folder:
        train.to_csv(Path(folder, "train.csv"), index=False)
        measured, found = run("--data", "train.csv", *flags, folder=folder)
        return load_model(found["model_uri"], f"sqlite:///{folder}/mlflow.db"), measured.seconds


def _features(others: str | list[str], *tables: pd.DataFrame) -> list[pd.DataFrame]:
    return [table.drop(columns=others) for table in tables]


def _encoded(peer: object) -> Pipeline:
    numbers = make_pipeline(SimpleImputer(), StandardScaler())
    encoder = make_column_transformer(
        (numbers, make_column_selector(dtype_include="number")),
        remainder=OneHotEncoder(handle_unknown="ignore", sparse_output=False),
    )
    return make_pipeline(encoder, peer)


def _print_means(found: list[list[object]], columns: list[str]) -> None:
    """With the least and the largest of the splits."""
    rows = []
    for name, own in pd.DataFrame(found, columns=["Model", *columns]).groupby("Model", sort=False):
        cells = [f"{own[c].mean():.3f} ({own[c].min():.3f} to {own[c].max():.3f})" for c in columns]
        rows.append([name, *cells[:-1], f"{own['Seconds'].mean():.0f}".replace("nan", "")])
    print_table(["Model", *columns], rows)
