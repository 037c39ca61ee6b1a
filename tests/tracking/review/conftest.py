import os
import signal
import socket
import subprocess
import sys
import time
import urllib.request
import uuid
from contextlib import contextmanager, suppress

import pytest

from tracking.store import open_store


@pytest.fixture(scope="session")
def database_uri(tmp_path_factory):
    return f"sqlite:///{tmp_path_factory.mktemp('store')}/mlflow.db"


@pytest.fixture
def store(database_uri):
    return open_store(database_uri, uuid.uuid4().hex)


@pytest.fixture
def port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@pytest.fixture
def ui():
    """A context in which `tracking.ui` serves a folder. It gives the process and its address."""

    @contextmanager
    def serving(folder, *flags):
        command = [sys.executable, "-m", "tracking.ui", "--port", "0", *flags]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        with subprocess.Popen(command, cwd=folder, text=True, **pipes) as process:
            try:
                yield process, process.stdout.readline().strip()
            finally:
                process.kill()

    return serving


@pytest.fixture
def mlflow_server(tmp_path, port):
    """A context in which a real server runs, each time on the same store and port."""
    address = f"http://127.0.0.1:{port}"
    backend = open_store(f"sqlite:///{tmp_path}/server.db", "Default").uri

    @contextmanager
    def running():
        command = ["mlflow", "server", "--backend-store-uri", backend, "--workers", "1"]
        process = subprocess.Popen(
            [sys.executable, "-m", *command, "--port", str(port)],
            cwd=tmp_path,
            env=os.environ | {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"},
            start_new_session=True,
        )

        def kill():
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)

        try:
            while True:
                assert process.poll() is None
                with suppress(OSError), urllib.request.urlopen(f"{address}/health"):
                    break
                time.sleep(0.1)
            yield address, kill
        finally:
            kill()
            process.wait()

    return running
