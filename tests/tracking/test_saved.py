import json
import os
import site
import socket
import subprocess
import sys
import time
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import mlflow
import numpy as np
import pandas as pd
import psutil
import pytest
import requests
from numpy.testing import assert_array_equal

from m2pi.classifier import Classifier
from m2pi.kernels import L1
from m2pi.model.calibration import Calibration
from m2pi.model.columns import Column
from m2pi.model.files import ModelError, write_model
from m2pi.model.predictor import Model
from m2pi.preprocessing import Preprocessor
from m2pi.transfer import Transfer
from tracking.saved import load_model, log_model
from tracking.store import open_store

VALUES = np.array([[1.0, 0], [2, 1], [np.nan, 1], [4, np.nan], [5, 0], [7, 1]])
CSV = "extra,site,ward,dose\nx,1,a,1\nx,2,b,2\nx,1,b,\nx,2,,4\nx,1,a,5\nx,2,b,7\n"
FRAME = pd.DataFrame(
    {"dose": VALUES[:, 0], "ward": ["a", "b", "b", None, "a", "b"], "site": [1, 2] * 3}
)
LABELS = ["01", "1", "é"] * 2


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    preprocessor = Preprocessor.fit(VALUES, np.array([False, True]), "rank")
    support, coef = preprocessor.transform(VALUES), np.eye(3)[[0, 1, 2, 0, 1, 2]]
    transfer = Transfer.fit(support, support**2, L1)
    tasks, rho = np.arange(6) % 2, np.array([1.0, 0.5])
    mixed = transfer.mix(support, 0.5, L1)
    classifier = Classifier(mixed, coef, tasks, rho, 4.0, transfer, 0.5, "l1")
    columns = (Column("dose"), Column("ward", ("a", "b")))
    calibration = Calibration(2.0, np.array([0.3, 0, -0.3]), np.array([0.4, 0.3, 0.3]), "balanced")
    model = Model(
        columns, "site", ("1", "2"), ("01", "1", "é"), preprocessor, classifier, calibration
    )

    store = open_store(f"sqlite:///{tmp_path_factory.mktemp('störe x')}/mlflow.db", "test")
    client = mlflow.MlflowClient(store.uri, store.uri)
    run_id = client.create_run(store.experiment_id).info.run_id
    client.set_terminated(run_id)
    uri = log_model(model, run_id, store.uri)
    location = client.get_logged_model(uri.removeprefix("models:/")).artifact_location
    folder = mlflow.artifacts.download_artifacts(location, dst_path=tmp_path_factory.mktemp("copy"))
    return SimpleNamespace(
        model=model, store=store, client=client, run_id=run_id, uri=uri, folder=Path(folder)
    )


def test_every_way_of_naming_the_model_loads_the_same_scores(saved, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    saved.client.create_registered_model("wards")
    with monkeypatch.context() as patch:
        patch.setenv("MLFLOW_TRACKING_URI", saved.store.uri)
        saved.client.create_model_version("wards", saved.uri)
    saved.client.set_registered_model_alias("wards", "best", "1")
    names = [f"runs:/{saved.run_id}/model", "models:/wards/1", "models:/wards@best"]
    for uri in [saved.uri, str(saved.folder), *names]:
        model = load_model(uri, saved.store.uri)
        assert (model.inputs, model.classes) == (saved.model.inputs, saved.model.classes)
        assert_array_equal(model.decision_function(FRAME), saved.model.decision_function(FRAME))
        assert_array_equal(model.predict_proba(FRAME), saved.model.predict_proba(FRAME))
    assert not list(tmp_path.iterdir())


@pytest.mark.filterwarnings("ignore:.*stages:FutureWarning")
def test_the_latest_version_and_that_of_a_stage_are_found(saved, tmp_path):
    saved.client.create_registered_model("staged")
    for number, labels in enumerate(["abc", "xyz"], 1):
        write_model(replace(saved.model, classes=tuple(labels)), tmp_path / labels / "data/model")
        assert saved.client.create_model_version("staged", str(tmp_path / labels)).version == number
    saved.client.transition_model_version_stage("staged", "1", "Production")
    for which, labels in [("latest", "xyz"), ("production", "abc"), ("1", "abc")]:
        assert load_model(f"models:/staged/{which}", saved.store.uri).classes == tuple(labels)
    with pytest.raises(ModelError, match="no version 'Staging'"):
        load_model("models:/staged/Staging", saved.store.uri)


def test_logging_again_leaves_one_model_and_disturbs_nothing(saved):
    before = mlflow.get_tracking_uri()
    assert log_model(saved.model, saved.run_id, saved.store.uri) == saved.uri
    run = saved.client.get_run(saved.run_id)
    assert (run.info.status, len(run.outputs.model_outputs)) == ("FINISHED", 1)
    assert (mlflow.active_run(), mlflow.get_tracking_uri()) == (None, before)


def test_a_model_that_a_crash_left_half_made_is_completed(saved):
    experiment = saved.store.experiment_id
    run_id = saved.client.create_run(experiment).info.run_id
    half_made = saved.client.create_logged_model(experiment, "model", run_id)
    uri = log_model(saved.model, run_id, saved.store.uri)
    (found,) = saved.client.search_logged_models([experiment], f"source_run_id = '{run_id}'")
    assert (found.model_uri, uri, found.status) == (half_made.model_uri, found.model_uri, "READY")
    assert load_model(uri, saved.store.uri).predict(FRAME).tolist() == LABELS


def test_the_files_hold_no_pickle_and_only_what_prediction_needs(saved):
    files = [file for file in saved.folder.rglob("*") if file.is_file()]
    assert {file.suffix for file in files} == {"", ".json", ".npz", ".py", ".txt", ".yaml"}
    with np.load(saved.folder / "data/model/classifier.npz", allow_pickle=False) as archive:
        assert set(dict(archive)) == set(saved.model.classifier.to_arrays())
    required = (saved.folder / "requirements.txt").read_text().split()
    names = [line.split("==")[0] for line in required]
    assert names == ["mlflow", "numpy", "pandas", "pyarrow", "threadpoolctl"]


def test_pyfunc_predicts_in_another_process_and_folder_without_m2pi(saved, tmp_path):
    (tmp_path / "new.csv").write_text(CSV)
    code = f"""
import sys
sys.path += {site.getsitepackages()!r}
sys.modules.update(dict.fromkeys(["m2pi", "search", "tracking", "numba", "cvxpy"]))  # bars them
import json, mlflow, pandas
model = mlflow.pyfunc.load_model({saved.uri!r})
assert "multiple of its frequency" in model.metadata.metadata["predicts"]
assert len(model.predict(model.input_example)) == 1
by_run = mlflow.pyfunc.load_model("runs:/{saved.run_id}/model")
table = by_run.predict(pandas.read_csv("new.csv"), params={{"probabilities": True}})
print(json.dumps([model.predict(pandas.read_csv("new.csv")).tolist(), table.to_dict("list")]))
"""
    done = subprocess.run(
        [sys.executable, "-S", "-c", code],
        cwd=tmp_path,
        env=os.environ | {"MLFLOW_TRACKING_URI": saved.store.uri},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    labels, table = json.loads(done.stdout)
    assert labels == table["prediction"] == LABELS
    assert table["probability_é"] == pytest.approx(saved.model.predict_proba(FRAME)[:, 2])


@pytest.fixture
def server(saved, tmp_path):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = str(probe.getsockname()[1])
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    process = psutil.Popen(
        ["mlflow", "models", "serve", "-m", saved.uri, "--env-manager", "local", "--port", port],
        cwd=tmp_path,
        env=os.environ | {"MLFLOW_TRACKING_URI": saved.store.uri, "PATH": path},
    )
    try:
        for _ in range(1200):
            assert process.poll() is None
            with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
                break
            time.sleep(0.1)
        with requests.Session() as session:
            session.trust_env = False
            yield lambda **body: session.post(f"http://127.0.0.1:{port}/invocations", **body)
    finally:
        for member in [*process.children(recursive=True), process]:
            with suppress(psutil.NoSuchProcess):
                member.kill()
        process.wait()


def test_the_server_predicts_the_same_from_csv_and_json_and_explains_a_refusal(server, saved):
    loose = FRAME.astype({"dose": "Int64", "site": float}).assign(extra="x")
    records = json.loads(loose.to_json(orient="records"))
    for body in [
        {"data": CSV, "headers": {"Content-Type": "text/csv"}},
        {"json": {"dataframe_records": records}},
        {"json": {"dataframe_split": json.loads(loose.to_json(orient="split"))}},
        {"json": {"instances": records}},
        {"json": {"inputs": {name: [row[name] for row in records] for name in loose}}},
    ]:
        assert server(**body).json() == {"predictions": LABELS}, body
    assert server(json={"dataframe_records": records[2:3]}).json() == {"predictions": LABELS[2:3]}
    asked = {"dataframe_records": records, "params": {"probabilities": True}}
    table = pd.DataFrame(server(json=asked).json()["predictions"])
    assert table.pop("prediction").tolist() == LABELS
    assert table.to_numpy() == pytest.approx(saved.model.predict_proba(FRAME))
    example = json.loads((saved.folder / "serving_input_example.json").read_text())
    assert example["dataframe_split"]["data"] == [[4.0, "a", "1"]]
    assert server(json=example).json()["predictions"][0] in LABELS
    refusal = server(json={"dataframe_records": [{"dose": 1, "site": 1}]})
    assert refusal.status_code == 400 and "lacks the column 'ward'" in refusal.text


@pytest.mark.parametrize(
    ("file", "content", "message"),
    [("model.json", '{"format_version": 99}', "format 99"), ("classifier.npz", "PK", "damaged")],
)
def test_a_newer_or_damaged_model_is_refused(saved, tmp_path, file, content, message):
    write_model(saved.model, tmp_path / "data/model")
    (tmp_path / "data/model" / file).write_text(content)
    with pytest.raises(ModelError, match=message):
        load_model(str(tmp_path), saved.store.uri)


def test_a_run_without_a_model_is_refused(saved):
    run_id = saved.client.create_run(saved.store.experiment_id).info.run_id
    with pytest.raises(ModelError, match="the run has no model"):
        load_model(f"runs:/{run_id}/model", saved.store.uri)
