"""A store that cannot take a record is refused when it is opened, and left as it was."""

import ctypes
import os
import shutil
import sqlite3
import subprocess
import tempfile
from contextlib import closing, contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from threading import Thread

import pytest
import sqlalchemy
from mlflow import MlflowClient

from search.report.record import record
from tracking.saved import load_model
from tracking.store import TrackingError, open_store

PASSWORD = "s3cret-word"


@contextmanager
def read_only(*paths):
    """Also for root, who goes without the capability that overrides a file's mode meanwhile."""
    header, held = (ctypes.c_uint32 * 2)(0x20080522, 0), (ctypes.c_uint32 * 6)()
    libc, modes = ctypes.CDLL(None), {path: path.stat().st_mode for path in paths}
    if root := os.geteuid() == 0:
        libc.capget(header, held)
        libc.capset(header, (ctypes.c_uint32 * 6)(held[0] & ~2, *held[1:]))
    try:
        for path, mode in modes.items():
            path.chmod(mode & 0o555)
        yield
    finally:
        for path, mode in modes.items():
            path.chmod(mode)
        if root:
            libc.capset(header, held)


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


@pytest.fixture
def recorded(tmp_path, invent, monkeypatch):
    """A search in the working folder."""
    (tmp_path / "study").mkdir()
    monkeypatch.chdir(tmp_path / "study")
    return record(open_store(None, "m2pi"), invent())


@pytest.mark.parametrize("part", [".", "mlflow.db", "mlruns", "mlruns/models"])
def test_a_read_only_part_of_the_folder_is_refused(recorded, part):
    before = contents(Path.cwd())
    for experiment in ("m2pi", "new"):
        with read_only(Path(part)), pytest.raises(TrackingError, match=r"Make .* writable"):
            open_store(None, experiment)
    open_store(None, "m2pi")
    assert contents(Path.cwd()) == before


def test_a_read_only_copy_gives_its_own_model(recorded, tmp_path):
    copy = shutil.copytree(Path.cwd(), tmp_path / "copie à 100%")
    next(Path.cwd().rglob("model.json")).unlink()
    before = contents(copy)
    with read_only(copy, *before):
        model = load_model(recorded.model_uris["m2pisvm"], f"sqlite:///{copy}/mlflow.db")
    assert (model.classes, contents(copy)) == (("a", "b"), before)


def test_a_server_is_checked_through_its_address_and_its_database(
    mlflow_server, invent, tmp_path, monkeypatch
):
    (tmp_path / "client").mkdir()
    monkeypatch.chdir(tmp_path / "client")
    with mlflow_server() as (address, _):
        client = MlflowClient(address)
        (tmp_path / "mlartifacts").touch()
        with pytest.raises(TrackingError, match=r"files go to mlflow-artifacts:.*writable"):
            open_store(address, "m2pi")
        (tmp_path / "mlartifacts").unlink()

        with pytest.raises(TrackingError, match="the server's address"):
            open_store(f"sqlite:///{tmp_path}/server.db", "m2pi")
        served = open_store(address, "m2pi")
        assert not any(contents(tmp_path / "mlartifacts").values())
        assert not list(tmp_path.rglob("*probe*"))

        # This path means another folder to each process, as it would on two machines.
        apart = client.create_experiment("apart", "/proc/self/cwd/files/2")
        with pytest.raises(TrackingError, match="this machine cannot reach"):
            open_store(address, "apart")
        assert not os.listdir()

        client.create_experiment("shared", str(tmp_path / "files/3"))
        shared = open_store(address, "shared")
        ids = [served.experiment_id, apart, shared.experiment_id]
        assert not client.search_runs(ids, run_view_type=3) and not client.search_logged_models(ids)
        assert Path(record(shared, invent()).report).is_relative_to(tmp_path / "files/3")

        with closing(sqlite3.connect(tmp_path / "server.db")) as database:
            database.execute(
                "CREATE TRIGGER deny BEFORE UPDATE ON experiments "
                "BEGIN SELECT RAISE(FAIL, 'denied'); END"
            )
        with pytest.raises(TrackingError, match="right to edit"):
            open_store(address, "m2pi")


def test_a_server_without_logged_models_is_refused_before_anything_is_created():
    asked = []

    class Old(BaseHTTPRequestHandler):
        def do_POST(self):
            asked.append(self.path)
            self.rfile.read(int(self.headers["Content-Length"]))
            self.send_response(404 if "logged-models" in self.path else 200)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Old) as server:
        Thread(target=server.serve_forever, daemon=True).start()
        with pytest.raises(TrackingError, match="older than MLflow 3"):
            open_store(f"http://127.0.0.1:{server.server_port}", "m2pi")
        server.shutdown()
    assert all(path.endswith("/search") for path in asked)


@pytest.fixture(scope="module")
def postgres():
    """Gives a role's URI on a server of our own, which listens on a socket in its folder."""
    initdb = max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=shutil.which("initdb"))
    if not initdb:
        assert os.environ.get("CI") != "true", "PostgreSQL is not installed"
        pytest.skip("needs PostgreSQL")
    user = "nobody" if os.geteuid() == 0 else None
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        if user:
            shutil.chown(folder, user)

        def run(program, *words):
            command = [Path(initdb).with_name(program), "-D", "data", *words]
            subprocess.run(command, cwd=folder, user=user, check=True)

        run("initdb", "--username=owner", "--auth=trust", "--encoding=UTF8", "--no-locale", "-N")
        run("pg_ctl", "start", "--log=log", "-o", f"-F -h '' -k {folder}")
        try:
            yield lambda role: f"postgresql://{role}:{PASSWORD}@/postgres?host={folder}"
        finally:
            run("pg_ctl", "stop", "--mode=immediate")


@pytest.fixture
def sql(postgres, tmp_path, monkeypatch):
    """Runs a statement as the owner of the store, which then exists."""
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "data"))
    open_store(postgres("owner"), "first")
    engine = sqlalchemy.create_engine(postgres("owner"), isolation_level="AUTOCOMMIT")
    with engine.connect() as connection:
        yield connection.exec_driver_sql
    engine.dispose()


def test_postgresql_keeps_files_in_a_private_folder_that_is_named(
    postgres, sql, invent, tmp_path, monkeypatch
):
    (tmp_path / "work").mkdir()
    monkeypatch.chdir(tmp_path / "work")
    store = open_store(postgres("owner"), "m2pi")
    assert str(tmp_path / "data/m2pi/mlruns") in store.notes[0]
    assert (tmp_path / "data/m2pi").stat().st_mode & 0o077 == 0
    assert not sql("SELECT * FROM runs WHERE experiment_id IS NULL").all()

    findings = invent(failed=[1])
    recorded = record(store, findings)
    assert record(store, findings) == recorded
    assert len(MlflowClient(store.uri).search_runs([store.experiment_id])) == 9
    assert Path(recorded.report).is_relative_to(tmp_path / "data/m2pi")
    assert load_model(recorded.model_uris["m2pisvm"], store.uri).classes == ("a", "b")
    assert not os.listdir()


def test_a_role_is_refused_until_it_has_the_advised_rights(postgres, sql, invent):
    sql("CREATE ROLE ann LOGIN; GRANT SELECT ON ALL TABLES IN SCHEMA public TO ann")
    for grant in ("INSERT, UPDATE ON runs", "INSERT ON ALL TABLES IN SCHEMA public"):
        sql(f"GRANT {grant} TO ann")
        with pytest.raises(TrackingError, match=r"permission denied.*INSERT and UPDATE") as caught:
            open_store(postgres("ann"), "first")
        assert PASSWORD not in str(caught.value)
    sql("GRANT UPDATE ON ALL TABLES IN SCHEMA public TO ann")
    assert record(open_store(postgres("ann"), "first"), invent()).model_uris


def test_a_servers_postgresql_gets_no_experiment_that_the_server_cannot_show(postgres, sql):
    place = "UPDATE experiments SET artifact_location = '{}' WHERE experiment_id = 0"
    sql(place.format("mlflow-artifacts:/0"))
    try:
        with pytest.raises(TrackingError, match="the server's address"):
            open_store(postgres("owner"), "direct")
    finally:
        sql(place.format("/srv/mlruns/0"))
    assert not sql("SELECT * FROM experiments WHERE name = 'direct'").all()
