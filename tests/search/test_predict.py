import csv
import io
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from mlflow import MlflowClient
from numpy.testing import assert_allclose
from scipy.special import softmax

from m2pi.classifier import Classifier
from m2pi.model.calibration import Calibration
from m2pi.model.columns import Column
from m2pi.model.files import write_model
from m2pi.model.predictor import Model
from m2pi.preprocessing import Preprocessor
from search.predict import main
from tracking.saved import log_model
from tracking.store import open_store

COMMAND = [sys.executable, "-m", "search.predict"]
FORMULA = '=HYPERLINK("x","y")'
NEW = "note,site,x\nn,b,2\nn,a,0\nn,a,1\n"
ANSWER = 'prediction\n"\'=HYPERLINK(""x"",""y"")"\n-1\n+vé\n'


@pytest.fixture
def model(tmp_path, monkeypatch):
    """Predicts class number x for x of 0, 1 and 2. It is saved in the folder `model`."""
    values = np.array([[0.0], [1.0], [2.0]])
    preprocessor = Preprocessor.fit(values, np.array([False]), "standard")
    support = preprocessor.transform(values)
    classifier = Classifier(support, np.eye(3), np.array([0, 0, 1]), np.ones(2), 1.0)
    classes = ("-1", "+vé", FORMULA)
    calibration = Calibration(3.0, np.array([0.1, 0, 0]), np.full(3, 1 / 3), "score")
    model = Model(
        (Column("x"),), "site", ("a", "b"), classes, preprocessor, classifier, calibration
    )
    monkeypatch.chdir(tmp_path)
    write_model(model, tmp_path / "model/data/model")
    (tmp_path / "new.csv").write_text(NEW)
    return model


def test_a_logged_model_predicts_in_order_and_prints_nothing_else(model, tmp_path, monkeypatch):
    store = open_store(f"sqlite:///{tmp_path}/other.db", "test")
    run_id = MlflowClient(store.uri).create_run(store.experiment_id).info.run_id
    uri = log_model(model, run_id, store.uri)
    monkeypatch.delenv("MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR", raising=False)
    monkeypatch.setenv("PYTHONIOENCODING", "ascii")
    arguments = [uri, "new.csv", "--tracking-uri", store.uri]
    done = subprocess.run([*COMMAND, *arguments], capture_output=True, encoding="utf-8")
    assert (done.returncode, done.stdout, done.stderr) == (0, ANSWER, "")
    assert not (tmp_path / "mlflow.db").exists()
    assert main(["models:/m-0123", *arguments[1:]]) == 2


def test_scores_are_named_after_the_classes(model, capsys):
    assert main(["model", "new.csv", "--scores"]) == 0
    table = pd.read_csv(io.StringIO(capsys.readouterr().out))
    assert list(table) == ["prediction", "score_-1", "score_+vé", f"score_{FORMULA}"]
    assert_allclose(table.iloc[:, 1:], model.decision_function(pd.read_csv("new.csv")))


def test_probabilities_come_before_the_scores_that_they_follow_from(model, capsys):
    assert main(["model", "new.csv", "--scores", "--probabilities"]) == 0
    table = pd.read_csv(io.StringIO(capsys.readouterr().out))
    assert list(table)[1:4] == [f"probability_{label}" for label in model.classes]
    assert_allclose(table.iloc[:, 1:4], softmax(3 * table.iloc[:, 4:] + [0.1, 0, 0], axis=1))


def test_a_model_of_format_1_says_that_it_has_no_probabilities(model, capsys):
    shutil.copytree(Path(__file__).parents[1] / "formats/model-1", "old/data/model")
    assert main(["old", "new.csv", "--probabilities"]) == 2
    out, err = capsys.readouterr()
    assert out == "" and "has no probabilities" in err


def test_every_format_gives_the_same_answer(model, tmp_path, capsys):
    frame = pd.read_csv("new.csv").astype({"x": float})
    frame.to_parquet("new.parquet")
    frame.to_excel("new.xlsx", index=False)
    frame.to_csv("german.csv", sep=";", decimal=",", encoding="utf-16")
    german = ["german.csv", "--decimal", ",", "--encoding", "utf-16"]
    for arguments in [["new.parquet"], ["new.xlsx"], german]:
        assert main(["model", *arguments]) == 0
        assert capsys.readouterr() == (ANSWER, "")


def test_an_empty_row_keeps_its_place(model, tmp_path, capsys):
    (tmp_path / "new.csv").write_text("x,site\n0,a\n,\n0,a\n\n")
    assert main(["model", "new.csv"]) == 0
    out, err = capsys.readouterr()
    assert out.split() == ["prediction", "-1", "+vé", "-1"]
    assert "row 3 is wholly empty" in err


def test_a_column_without_any_value_is_named(model, tmp_path, capsys):
    (tmp_path / "new.csv").write_text("x,site\n,a\nNA,b\n")
    assert main(["model", "new.csv"]) == 0
    assert "no row has a value for 'x'" in capsys.readouterr().err


def test_a_million_rows_keep_their_order_and_an_unseen_task_is_named_once(model, tmp_path, capsys):
    x = np.random.default_rng(0).integers(0, 2, 1_000_000)
    (tmp_path / "new.csv").write_text("x,site\n" + "".join(f"{value},zz\n" for value in x.tolist()))
    assert main(["model", "new.csv"]) == 0
    out, err = capsys.readouterr()
    assert np.array_equal([row == ["+vé"] for row in csv.reader(io.StringIO(out))][1:], x)
    assert err.count("'zz'") == 1


@pytest.mark.parametrize(
    ("arguments", "content", "message"),
    [
        (["model", "nil.csv"], NEW, "nil.csv: no such file"),
        (["model", "new.csv"], "", "new.csv: the file is empty"),
        (["model", "new.csv"], "note\nn\n", "lacks the columns 'x', 'site'"),
        (["model", "new.csv"], NEW + "n,a\n", "row 5 has 2 cells"),
        (["model", "new.csv"], NEW + "n,a,1\n" * 300_000 + "n,a,?!\n", "row 300005, column 'x'"),
        (["new.csv", "model"], NEW, "MODEL_URI 'new.csv'"),
        ([".", "new.csv"], NEW, "not a model that m2pi saved"),
        (["models:/m-0123", "new.csv"], NEW, "there is no store at"),
    ],
    ids=lambda value: str(value)[:25],
)
def test_bad_input_gets_one_message_and_no_output(
    model, tmp_path, capsys, arguments, content, message
):
    (tmp_path / "new.csv").write_text(content)
    assert main(arguments) == 2
    out, err = capsys.readouterr()
    assert out == "" and message in err and err.count("\n") == 1
    assert sorted(path.name for path in tmp_path.iterdir()) == ["model", "new.csv"]


@pytest.mark.parametrize("scheme", ["http", "postgresql"])
def test_a_password_is_never_printed(model, capsys, monkeypatch, scheme):
    monkeypatch.setenv("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "0")
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        store = f"{scheme}://ann:hunter2@127.0.0.1:{closed.getsockname()[1]}/x"
        assert main(["models:/m-0123", "new.csv", "--tracking-uri", store]) == 2
    err = capsys.readouterr().err
    assert "127.0.0.1" in err and "hunter2" not in err


def test_a_closed_pipe_ends_the_command_quietly(model):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([*COMMAND, "model", "new.csv"], **pipes) as process:
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 0)
