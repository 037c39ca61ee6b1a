"""A Ray of the search's own: on loopback, with its own token, and with only what Tune needs.

This relies on private parts of Ray, whose version is bounded for that reason.
"""

import secrets
import shutil
import signal
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any
from unittest.mock import patch

import psutil
import ray
from ray._private import ray_constants, services
from ray._private.node import Node
from ray._private.utils import estimate_available_memory

from m2pi.interrupts import signals_deferred
from search.engine.environment import environment
from search.errors import SearchError

_raylet: Any = ray._raylet  # its type stub is incomplete

ENVIRONMENT = {
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # listen on loopback alone
    "RAY_AUTH_MODE": "token",
    "RAY_JOB_CONFIG_JSON_ENV_VAR": None,  # `ray job submit` sets it, for its own cluster
    "OPENBLAS_NUM_THREADS": "1",
    "OMP_NUM_THREADS": "1",
}
SYSTEM = {
    "enable_metrics_collection": False,
    "task_events_report_interval_ms": 0,
    "preload_python_modules": ["ray.tune", "numba"],  # while the driver is busy with its own
}
AGENTS = ("--dashboard_agent_command", "--runtime_env_agent_command")
AGENT_PORTS = (
    _raylet.METRICS_AGENT_PORT_NAME,
    _raylet.METRICS_EXPORT_PORT_NAME,
    _raylet.DASHBOARD_AGENT_LISTEN_PORT_NAME,
    _raylet.RUNTIME_ENV_AGENT_PORT_NAME,
)
IDLE = 'sh -c "exec cat"'  # lives until the raylet closes its standard input
DYING_SECONDS = 5
SOCKET_FOLDER_LENGTH = 30  # Ray adds some 75 characters, and a socket's path may have 107
MEMORY_SHARE = 0.85  # of the free memory, for trials


@contextmanager
def embedded(cpus: int | None, memory: int, options: dict[str, Any]) -> Iterator[None]:
    """Run Ray for the length of the block, with room for at least one trial of `memory` bytes."""
    # Left to itself, Ray would keep a token in the user's home folder.
    forget_token = _raylet.AuthenticationTokenLoader.instance().reset_cache
    token = {"RAY_AUTH_TOKEN": secrets.token_hex(32)}
    with _short_folder() as folder, environment(ENVIRONMENT | token):
        try:
            forget_token()
            with signals_deferred():
                _start(cpus, memory, folder, options)
            yield
        finally:
            with signals_deferred():
                _stop(folder)
                forget_token()


@contextmanager
def _short_folder() -> Iterator[str]:
    """A temporary folder whose path is short and plain enough for Ray's sockets."""
    try:
        parent = tempfile.gettempdir()
        usable = parent.isascii() and len(parent) + len("/m2pi12345678") <= SOCKET_FOLDER_LENGTH
        folder = tempfile.mkdtemp(prefix="m2pi", dir=parent if usable else "/tmp")
    except OSError as error:
        raise SearchError(f"cannot make a temporary folder for Ray: {error}") from None
    try:
        yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def _start(cpus: int | None, memory: int, folder: str, options: dict[str, Any]) -> None:
    # The API server asks cloud metadata addresses who they are, and reports usage, even when both
    # it and usage statistics are off. The monitors and the agents only cost time.
    with (
        patch.object(Node, "start_api_server"),
        patch.object(Node, "start_monitor"),
        patch.object(Node, "start_log_monitor"),
        patch.object(services, "start_ray_process", _start_server),
        patch.object(ray_constants, "ENABLE_RAY_CLUSTER", False),
        patch("ray._private.utils.set_sigterm_handler"),
    ):
        try:
            ray.init(
                "local",
                num_cpus=cpus,
                num_gpus=0,
                include_dashboard=False,
                _memory=max(memory, int(MEMORY_SHARE * estimate_available_memory())),
                _temp_dir=folder,
                _system_config=dict(SYSTEM),
                **options,
            )
        except Exception as error:
            reason = (str(error).strip() or type(error).__name__).splitlines()[0]
            raise SearchError(f"Ray did not start in {folder}: {reason}") from None


def _start_server(
    command: list[str], kind: str, start: Any = services.start_ray_process, **options: Any
) -> Any:
    if kind == ray_constants.PROCESS_TYPE_RAYLET:
        # It insists on two agents, and waits for their ports. Give it idle ones.
        flags = dict(word.split("=", 1) for word in command if "=" in word)
        for name in AGENT_PORTS:
            _raylet.persist_port(flags["--session_dir"], flags["--node_id"], name, -1)
        command = [word for word in command if not word.startswith(AGENTS)]
        command += [f"{agent}={IDLE}" for agent in AGENTS]
    # Ray's servers inherit this. A SIGTERM to the whole group would otherwise take them from under
    # the driver, which then waits a minute for them.
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGTERM})
    try:
        return start(command, kind, **options)
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)


def _stop(folder: str) -> None:
    """Disconnect, then kill this Ray's processes. They hold nothing that is worth a wait."""
    with patch.object(Node, "kill_all_processes"):
        ray.shutdown()
    servers, others = [], []
    for child in psutil.Process().children():
        with suppress(psutil.Error):
            if any(folder in word for word in child.cmdline()):
                child.suspend()  # so that it starts no more workers
                _await_status(child, psutil.STATUS_STOPPED)
                servers.append(child)
                others += child.children(recursive=True)
    for process in others + servers:
        with suppress(psutil.Error):
            process.kill()
    psutil.wait_procs(servers, timeout=DYING_SECONDS)
    for process in others:  # orphans now, which only the system can reap
        _await_status(process, psutil.STATUS_ZOMBIE)


def _await_status(process: psutil.Process, status: str) -> None:
    deadline = time.monotonic() + DYING_SECONDS
    with suppress(psutil.Error):
        while process.status() not in (status, psutil.STATUS_ZOMBIE):
            if time.monotonic() > deadline:
                return
            time.sleep(0.005)
