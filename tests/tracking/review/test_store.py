import shlex
import socket
import sqlite3
import subprocess
import sys
import traceback
from contextlib import closing

import pytest
from mlflow import MlflowClient

from tracking import store as stores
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


def test_an_older_database_is_not_migrated_unasked(tmp_path):
    with closing(sqlite3.connect(tmp_path / "old.db")) as connection:
        connection.execute("CREATE TABLE experiments (experiment_id INTEGER)")
    before = (tmp_path / "old.db").read_bytes()
    with pytest.raises(TrackingError, match="mlflow db upgrade"):
        open_store(f"sqlite:///{tmp_path}/old.db", "m2pi")
    assert (tmp_path / "old.db").read_bytes() == before


def test_a_deleted_experiment_is_named_with_the_remedy(store):
    MlflowClient(store.uri).delete_experiment(store.experiment_id)
    with pytest.raises(TrackingError, match=r"was deleted.*--experiment"):
        open_store(store.uri, store.experiment)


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
