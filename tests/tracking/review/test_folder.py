"""A folder with mlflow.db and mlruns/ works wherever it is put, and keeps to itself."""

import shutil
from pathlib import Path

import pytest
from mlflow import MlflowClient

from m2pi.model.files import ModelError
from search.report.record import record
from tracking import runs
from tracking.saved import load_model
from tracking.store import TrackingError, open_store

ODD = "copie à 100%20 #1"


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def uri_in(folder):
    return f"sqlite:///{str(folder).replace('%', '%25')}/mlflow.db"


@pytest.fixture
def original(tmp_path, monkeypatch):
    """The working folder, with a store that has no experiment of ours yet."""
    folder = tmp_path / "étude 5%25"
    folder.mkdir()
    monkeypatch.chdir(folder)
    open_store(None, "Default")
    return folder


@pytest.mark.parametrize("experiment", ["m2pi", "Default", "made by MLflow"])
@pytest.mark.parametrize("used", [False, True])
def test_a_copy_keeps_to_itself(original, invent, monkeypatch, experiment, used):
    if experiment == "made by MLflow":
        location = (original / "mlruns/1").as_uri()
        MlflowClient(uri_in(original)).create_experiment(experiment, location)
    store = open_store(None, experiment)
    earlier = [record(store, invent())] if used else []
    copy = shutil.copytree(original, original.with_name(ODD))
    for file in original.rglob("model.json"):
        file.write_text("not to be read")
    before = contents(original)

    monkeypatch.chdir(copy)
    for one in earlier:
        assert load_model(one.model_uris["m2pisvm"], "sqlite:///mlflow.db").classes == ("a", "b")
    store = open_store(None, experiment)
    assert Path(record(store, invent()).report).is_relative_to(copy)
    assert len(list(copy.rglob("model.json"))) == 2 * (1 + used)  # each run has a copy too
    assert contents(original) == before
    assert not store.notes


def test_a_record_cut_short_is_completed_in_the_copy(original, invent, monkeypatch):
    findings = invent()
    with monkeypatch.context() as patch, pytest.raises(TrackingError):
        patch.setattr(runs, "_log_files", None)
        record(open_store(None, "m2pi"), findings)
    copy = shutil.copytree(original, original.with_name(ODD))
    before = contents(original)
    assert Path(record(open_store(uri_in(copy), "m2pi"), findings).report).is_relative_to(copy)
    assert contents(original) == before


def test_a_copy_may_take_the_place_of_its_original(original, invent):
    open_store(None, "m2pi")
    shelved = original.rename(original.with_name("shelved"))
    shutil.copytree(shelved, original)
    before = contents(shelved)
    record(open_store(uri_in(original), "m2pi"), invent())
    assert contents(shelved) == before


@pytest.mark.parametrize("elsewhere", ["disk/mlruns", "disk/mlruns/2", "disk/files"])
def test_files_that_were_put_elsewhere_stay_there(original, invent, tmp_path, elsewhere):
    open_store(None, "m2pi")
    MlflowClient(uri_in(original)).create_experiment("own", str(tmp_path / elsewhere))
    first = record(open_store(None, "own"), invent())
    store = open_store(uri_in(original.rename(tmp_path / ODD)), "own")
    assert load_model(first.model_uris["m2pisvm"], store.uri)
    assert Path(record(store, invent()).report).is_relative_to(tmp_path / elsewhere)
    assert str(tmp_path / elsewhere) in store.notes[0]


@pytest.mark.parametrize("put", [Path.rename, lambda file, link: link.symlink_to(file)])
def test_a_database_moved_alone_or_linked_to_keeps_its_files(original, invent, tmp_path, put):
    recorded = record(open_store(None, "m2pi"), invent())
    put(original / "mlflow.db", tmp_path / "mlflow.db")
    assert load_model(recorded.model_uris["m2pisvm"], uri_in(tmp_path))


def test_a_database_copied_alone_does_not_reach_back(original, invent, tmp_path):
    recorded = record(open_store(None, "m2pi"), invent())
    shutil.copy(original / "mlflow.db", tmp_path)
    with pytest.raises(ModelError, match=f"belong in {tmp_path}/mlruns"):
        load_model(recorded.model_uris["m2pisvm"], uri_in(tmp_path))
