"""A search as a guest: in a moved folder, in an ASCII locale, and in its caller's process."""

import re
import shutil
from pathlib import Path

import pytest
from mlflow import MlflowClient

from search import job
from search.options import Options

TABLE = Path(__file__).parents[1] / "formats/table.csv"
ASCII = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
SEARCH = "-m search.run --data table.csv --label y --model msvm --sigma .1 --beta .5 --folds 2"

CALLER = """
import logging, os, mlflow, ray
from search import search
from tracking.saved import load_model

def state():
    loggers = map(logging.getLogger, ["", "mlflow", "alembic", "ray", "ray.tune"])
    return {*os.environ.items(), *((logger.name, logger.level) for logger in loggers)}

logging.getLogger("mlflow").setLevel(logging.WARNING)
import sklearn, ray.tune  # which set variables of their own
before = state()
result = search("table.csv", label="y", model="msvm", sigma=0.1, beta=0.5, folds=2)
load_model(result.model_uris["msvm"], "sqlite:///mlflow.db")
assert state() == before, state() ^ before
"""


def test_a_search_leaves_its_caller_alone_and_resumes_in_an_ascii_locale_after_a_move(lab):
    first = lab.root / "first"
    first.mkdir()
    shutil.copy(TABLE, first)
    lab.finish(lab.start("-c", CALLER, cwd=first, env={"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}))

    moved = first.rename(lab.root / "100% moved")
    out, _ = lab.finish(lab.start(*SEARCH.split(), "--resume", cwd=moved, env=ASCII))
    assert "σ=0.1" in out
    (report,) = moved.rglob("report.html")
    assert str(report) in out

    moved = moved.rename(lab.root / "again")
    predict = ["-m", "search.predict", re.search(r"models:\S+", out)[0], "table.csv"]
    assert len(lab.finish(lab.start(*predict, cwd=moved, env=ASCII))[0].splitlines()) == 31
    assert not first.exists()


def test_a_folder_apart_from_the_store_is_named(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    uri = job._open_store(Options()).uri
    assert not capsys.readouterr().err
    MlflowClient(uri).create_experiment("apart", str(tmp_path / "disk"))
    job._open_store(Options(experiment="apart"))
    assert f"go to {tmp_path}/disk" in capsys.readouterr().err


@pytest.mark.parametrize(
    "words",
    [
        *(f"-m search.{name} --help" for name in ("run", "reproduce", "predict")),
        "-m tracking.ui --help",
        "-m search.run --dry-run",
    ],
)
def test_each_command_prints_in_an_ascii_locale(lab, words):
    assert lab.finish(lab.start(*words.split(), env=ASCII))[0]
