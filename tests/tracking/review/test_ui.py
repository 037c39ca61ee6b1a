import os
import signal
import socket
import subprocess
import sys
import urllib.request

import psutil
import pytest

from search.report.record import record
from tracking.store import TrackingError, open_store
from tracking.ui import review


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_moved_stores_latest_experiment_is_served_on_loopback_until_a_signal(
    tmp_path, invent, number, ui
):
    store = open_store(f"sqlite:///{tmp_path}/before/mlflow.db", "trial")
    run_id = record(store, invent()).run_ids["m2pisvm"]
    with ui((tmp_path / "before").rename(tmp_path / "après 100%20")) as (process, address):
        root, page = address.split("#")
        assert page.startswith(f"/experiments/{store.experiment_id}/runs?")
        with urllib.request.urlopen(f"{root}get-artifact?run_id={run_id}&path=report.html") as file:
            assert b"Search on table.csv" in file.read()
        server = psutil.Process(process.pid)
        assert {connection.laddr.ip for connection in server.net_connections()} == {"127.0.0.1"}
        assert not server.children()
        process.send_signal(number)
        assert process.wait() == 128 + number
        assert process.stderr.readlines()[1:] == ["interrupted\n"]


def test_a_missing_store_is_not_created(tmp_path):
    with pytest.raises(TrackingError, match="no tracking store"):
        review(f"sqlite:///{tmp_path}/mlflow.db", None, 0)
    assert not os.listdir(tmp_path)


def test_a_busy_port_and_an_unknown_experiment_are_named(store):
    with (
        socket.create_server(("127.0.0.1", 0)) as busy,
        pytest.raises(TrackingError, match=r"in use.*--port"),
    ):
        review(store.uri, store.experiment, busy.getsockname()[1])
    with pytest.raises(TrackingError, match="no experiment 'typo'"):
        review(store.uri, "typo", 0)


def test_help_does_not_import_mlflow():
    command = [sys.executable, "-X", "importtime", "-m", "tracking.ui", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "--tracking-uri" in done.stdout
    assert "mlflow" not in done.stderr
