import logging
import os
import shlex
import socket
import sqlite3
import subprocess
import sys
import tomllib
import traceback
from contextlib import closing
from functools import partial
from pathlib import Path

import mlflow
import pytest
import sqlalchemy
from alembic import command
from mlflow import MlflowClient
from mlflow.store.db import utils as schema

from tracking import store as stores
from tracking.database import VERSIONS
from tracking.quiet import quietly
from tracking.store import TrackingError, open_store, redact, resolve_uri, ui_command


def test_the_flag_comes_before_the_environment_and_the_default(monkeypatch):
    assert resolve_uri(None) == "sqlite:///mlflow.db"
    monkeypatch.setenv("MLFLOW_TRACKING_URI", "sqlite:///other.db")
    assert resolve_uri(None) == "sqlite:///other.db"
    assert resolve_uri("sqlite:///flag.db") == "sqlite:///flag.db"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("at http://ann:secret@host:5000/x now", "at http://ann:***@host:5000/x now"),
        ("postgresql://ann@corp:s@e/c:ret@host/db", "postgresql://ann@corp:***@host/db"),
        ("mysql://host/db?password=secret&x=1", "mysql://host/db?password=***&x=1"),
        ("http://host:5000/path", "http://host:5000/path"),
        ("sqlite:////home/a:b@c/mlflow.db", "sqlite:////home/a:b@c/mlflow.db"),
    ],
)
def test_redact_removes_passwords_and_nothing_else(text, expected):
    assert redact(text) == expected


@pytest.mark.parametrize("password", ["hunter2", "hunter2/x", "my hunter2"])
def test_a_stopped_server_gives_one_line_without_the_password(port, password, capfd):
    with pytest.raises(TrackingError, match=f"127.0.0.1:{port}") as caught:
        # No host but loopback, however the rest is parsed.
        open_store(f"http://localhost:{password}@127.0.0.1:{port}", "m2pi")
    assert "\n" not in str(caught.value)
    assert "hunter2" not in "".join(
        [*traceback.format_exception(caught.value), *capfd.readouterr()]
    )


def test_a_silent_server_is_given_up_on(monkeypatch):
    monkeypatch.setattr(stores, "FIRST_ANSWER_SECONDS", 0.2)
    with (
        socket.create_server(("127.0.0.1", 0)) as listener,
        pytest.raises(TrackingError, match="no answer"),
    ):
        open_store(f"http://127.0.0.1:{listener.getsockname()[1]}", "m2pi")


@pytest.mark.parametrize(
    ("uri", "reason"),
    [
        ("mlruns", "neither a database nor a server"),
        ("file:mlruns", "neither a database nor a server"),
        ("sqlite://", "names no file"),
        ("sqlite:///notes.txt", "not a database"),
    ],
)
def test_what_is_no_store_is_refused(uri, reason, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "notes.txt").write_text("words " * 100)
    with pytest.raises(TrackingError, match=reason):
        open_store(uri, "m2pi")


def take_advice(error, folder):
    """Run the command that a message ends with."""
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    advice = str(error).rpartition("run: ")[2]
    subprocess.run(advice, shell=True, check=True, cwd=folder, env=os.environ | {"PATH": path})


def test_an_older_database_is_migrated_only_by_the_advised_command(tmp_path):
    file = tmp_path / "an old.db"
    uri = f"sqlite:///{file}"
    engine = sqlalchemy.create_engine(uri)
    schema.InitialBase.metadata.create_all(engine)
    with engine.begin() as connection:
        config = schema._get_alembic_config(uri)
        config.attributes["connection"] = connection
        command.upgrade(config, "+10")
    engine.dispose()
    before = file.read_bytes()
    with pytest.raises(TrackingError, match="older MLflow") as caught:
        open_store(uri, "m2pi")
    assert file.read_bytes() == before
    take_advice(caught.value, tmp_path)
    open_store(uri, "m2pi")


def test_a_newer_database_is_not_said_to_need_an_upgrade(tmp_path):
    uri = open_store(f"sqlite:///{tmp_path}/mlflow.db", "m2pi").uri
    with closing(sqlite3.connect(tmp_path / "mlflow.db")) as connection, connection:
        connection.execute("UPDATE alembic_version SET version_num = 'f00d'")
    with pytest.raises(TrackingError, match=r"newer than.*another --tracking-uri") as caught:
        open_store(uri, "m2pi")
    assert "upgrade" not in str(caught.value)


def test_a_database_of_another_allowed_mlflow_is_left_alone_and_that_version_named(tmp_path):
    file, installed = tmp_path / "mlflow.db", mlflow.__version__.rpartition(".")[0]
    uri = open_store(f"sqlite:///{file}", "m2pi").uri
    for revision, version in VERSIONS.items():
        with closing(sqlite3.connect(file)) as connection, connection:
            connection.execute("UPDATE alembic_version SET version_num = ?", [revision])
        if version == installed:
            open_store(uri, "m2pi")
            continue
        before, age = file.read_bytes(), "older" if version < installed else "newer"
        with pytest.raises(TrackingError, match=f"{age}.*as it is: pip install 'mlflow=={version}"):
            open_store(uri, "m2pi")
        assert file.read_bytes() == before


def test_each_allowed_mlflow_has_its_schema_listed():
    project = tomllib.loads((Path(__file__).parents[3] / "pyproject.toml").read_text("utf-8"))
    minors = [int(version.removeprefix("3.")) for version in VERSIONS.values()]
    assert minors == list(range(minors[0], minors[-1] + 1))
    assert f"mlflow>=3.{minors[0]},<3.{minors[-1] + 1}" in project["project"]["dependencies"]


def test_the_default_experiment_keeps_its_files_beside_the_database(store):
    default = MlflowClient(store.uri).get_experiment("0")
    beside = Path(sqlalchemy.make_url(store.uri).database).with_name("mlruns")
    assert (default.name, default.artifact_location) == ("Default", (beside / "0").as_uri())


def test_a_deleted_experiment_is_restored_by_the_advised_command(store, tmp_path):
    MlflowClient(store.uri).delete_experiment(store.experiment_id)
    with pytest.raises(TrackingError, match=r"was deleted.*--experiment") as caught:
        open_store(store.uri, store.experiment)
    take_advice(caught.value, tmp_path)
    assert open_store(store.uri, store.experiment) == store
    assert not list(tmp_path.iterdir())


def test_a_store_is_created_by_a_python_whose_sqlite_cannot_serialize(tmp_path, monkeypatch):
    class Plain(sqlite3.Connection):
        serialize = deserialize = None

    for module in (sqlite3, sqlite3.dbapi2):
        monkeypatch.setattr(module, "connect", partial(module.connect, factory=Plain))
    (tmp_path / "mlflow.db.new").write_text("left by a kill")
    assert open_store(f"sqlite:///{tmp_path}/mlflow.db", "m2pi").experiment_id == "1"


def test_our_settings_yield_to_the_callers_and_end_with_the_last_block(monkeypatch):
    monkeypatch.setenv("MLFLOW_HTTP_REQUEST_TIMEOUT", "99")
    logger = logging.getLogger("mlflow")
    before = dict(os.environ), logger.level
    first, second = quietly(), quietly()  # as two threads would
    first.__enter__(), second.__enter__()
    first.__exit__(None, None, None)
    during = dict(os.environ), logger.level
    second.__exit__(None, None, None)
    assert during[0]["MLFLOW_HTTP_REQUEST_TIMEOUT"] == "99"
    assert (during[0]["MLFLOW_HTTP_REQUEST_MAX_RETRIES"], during[1]) == ("1", logging.CRITICAL)
    assert (dict(os.environ), logger.level) == before


def test_two_processes_create_one_store_together_and_quietly(tmp_path):
    script = (
        "import sys; from tracking.store import open_store; assert 'mlflow' not in sys.modules;"
        "import tracking.database; print(flush=True); input();"
        "print(open_store(None, 'm2pi').experiment_id)"
    )
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    both = [subprocess.Popen([sys.executable, "-c", script], cwd=tmp_path, **pipes) for _ in "ab"]
    for process in both:
        process.stdout.readline()
    for process in both:
        process.stdin.write(b"\n")
        process.stdin.flush()
    assert [process.communicate() for process in both] == [(b"1\n", b"")] * 2


def test_the_ui_command_names_only_what_is_not_the_default(store, monkeypatch):
    words = ["--tracking-uri", store.uri, "--experiment", "my trial"]
    assert shlex.split(ui_command(open_store(store.uri, "my trial")))[3:] == words
    monkeypatch.setenv("MLFLOW_TRACKING_URI", store.uri)
    assert ui_command(open_store(None, "m2pi")) == "python -m tracking.ui"
