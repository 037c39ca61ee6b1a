"""A store of the first release keeps opening. Never remake it.

It was written under MLflow 3.19 in /home/user/study, from table.csv, and its model registered.
"""

import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import mlflow
import pandas as pd
import pytest

from search.report.record import record
from tracking.folder import local_path
from tracking.saved import load_model
from tracking.store import TrackingError, open_store

FORMATS = Path(__file__).parents[2] / "formats"
RUN, MODEL = "37028653363f4ebe9bde6f485d134042", "m-b4eff0bcd9da4b81b621fb66c1fbc6f5"
NAMES = [f"models:/{MODEL}", f"runs:/{RUN}/model", "models:/study/1", "models:/study@best"]
TOO_NEW = mlflow.__version__.startswith(("3.17.", "3.18."))


def uri_in(folder):
    return f"sqlite:///{str(folder).replace('%', '%25')}/mlflow.db"


@pytest.fixture
def folder(tmp_path):
    shutil.unpack_archive(FORMATS / "store-1.tar.xz", tmp_path / "first", filter="data")
    return tmp_path / "first"


def assert_refused(folder):
    before, uri = (folder / "mlflow.db").read_bytes(), uri_in(folder)
    for use in (lambda: open_store(uri, "m2pi"), lambda: load_model(NAMES[0], uri)):
        with pytest.raises(TrackingError, match=r"newer than.*pip install 'mlflow==3\.19\.\*'"):
            use()
    assert (folder / "mlflow.db").read_bytes() == before


def test_it_works_after_each_move(folder, tmp_path, invent, monkeypatch):
    if TOO_NEW:
        return assert_refused(folder)
    for place, name in zip(["copie à 100%20 #1", "b", "c", "à 100% sûr #1"], NAMES, strict=True):
        folder = folder.rename(tmp_path / place)
        assert load_model(name, uri_in(folder)).classes == ("high", "low", "mid")

    monkeypatch.setenv("MLFLOW_TRACKING_URI", uri_in(folder))
    for name in NAMES:
        assert mlflow.pyfunc.load_model(name).get_raw_model().classes == ("high", "low", "mid")
    assert Path(record(open_store(None, "m2pi"), invent()).report).is_relative_to(folder)
    with closing(sqlite3.connect(folder / "mlflow.db")) as connection:
        assert "/home/user" not in "".join(connection.iterdump())


def test_its_runs_open_whole(folder):
    if TOO_NEW:
        return assert_refused(folder)
    store = open_store(uri_in(folder), "m2pi")
    client = mlflow.MlflowClient(store.uri)
    parent, child = client.search_runs([store.experiment_id])
    assert [(run.info.run_name, run.info.status) for run in (parent, child)] == [
        ("MSVM on table.csv", "FINISHED"),
        ("σ=0.1, β=0.5", "FINISHED"),
    ]

    setting = {"sigma": "0.1", "beta": "0.5", "log10_sigma": "-1", "log10_beta": "-0.30103"}
    search = {"model": "msvm", "data": "table.csv", "fingerprint": "5604da3bc73b9561", "rows": "30"}
    search |= {"folds": "2", "seed": "0", "scale": "standard", "metric": "error", "solver": "smo"}
    search |= {"settings": "1", "grid.sigma": "0.1", "grid.beta": "0.5"}
    assert (parent.data.params, child.data.params) == (setting | search, setting)

    errors = {"cv_error": 1 / 30, "balanced_error": 1 / 30, "gap": 0.00935087}
    errors |= {"fold_1_error": 0, "fold_2_error": 1 / 15}
    verdict = {"expected_error": 1 / 30, "expected_error_low": 0, "expected_error_high": 0.1907695}
    verdict |= {"guess_error": 2 / 3, "failed_settings": 0}
    assert child.data.metrics == pytest.approx(errors)
    assert parent.data.metrics == pytest.approx(errors | verdict)

    shared = {"m2pi.search_id": "ce910c03a0ef844f", "m2pi.model": "msvm"}
    own = {"m2pi.setting": "0", "mlflow.parentRunId": RUN, "mlflow.runName": child.info.run_name}
    assert child.data.tags == shared | own
    tags = dict(parent.data.tags)
    assert "Expected error 3.33%" in tags.pop("mlflow.note.content")
    assert tags.pop("m2pi.command").startswith("python -m search.run --data table.csv")
    own = {"m2pi.format": "1", "m2pi.kind": "search", "m2pi.model_uri": NAMES[0]}
    assert tags == shared | own | {"mlflow.runName": parent.info.run_name}

    assert local_path(parent.info.artifact_uri).is_relative_to(folder)
    files = [file.path for part in (None, "pictures") for file in client.list_artifacts(RUN, part)]
    assert files == [
        *("pictures", "report.html", "settings.csv"),
        *("pictures/confusion.svg", "pictures/sigma_beta.svg"),
    ]
    report = Path(client.download_artifacts(RUN, "report.html", str(folder.parent)))
    assert "Search on table.csv" in report.read_text(encoding="utf-8")


def test_its_model_predicts_as_the_code_that_was_saved_with_it(folder):
    table = pd.read_csv(FORMATS / "table.csv")
    files = str(folder / "mlruns/models" / MODEL / "artifacts")  # which need no database
    released = mlflow.pyfunc.load_model(files).get_raw_model()
    model = load_model(files if TOO_NEW else NAMES[0], uri_in(folder))
    assert type(released).__module__.startswith("m2pi_model_")
    assert model.decision_function(table) == pytest.approx(released.decision_function(table))
    assert list(model.predict(table)) == list(released.predict(table))
    assert (model.predict(table) == table["y"]).mean() > 0.9
