"""A Ray of the search's own: on loopback, with its own token, and with only what Tune needs."""

import secrets
import shutil
import signal
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import psutil

from m2pi.interrupts import signals_deferred
from search.data.limits import available
from search.engine import private
from search.engine.environment import environment
from search.errors import SearchError

ENVIRONMENT = {
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # listen on loopback alone
    "RAY_JOB_CONFIG_JSON_ENV_VAR": None,  # `ray job submit` sets it, for its own cluster
    "OPENBLAS_NUM_THREADS": "1",
    "OMP_NUM_THREADS": "1",
}
DYING_SECONDS = 5
SOCKET_FOLDER_LENGTH = 26  # Ray adds some 80 characters, and a socket's path may have 107
MEMORY_SHARE = 0.85  # of the free memory, for trials


@contextmanager
def embedded(cpus: int | None, memory: int, options: dict[str, Any]) -> Iterator[None]:
    """Run Ray for the length of the block, with room for at least one trial of `memory` bytes."""
    # Left to itself, Ray would keep a token in the user's home folder.
    token = {"RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN": secrets.token_hex(32)}
    with (
        _short_folder() as folder,
        environment(ENVIRONMENT | {"RAY_TMPDIR": folder}),
        private.authentication(token),
    ):
        try:
            with signals_deferred():
                _start(cpus, memory, folder, options)
            yield
        finally:
            with signals_deferred():
                _stop(folder)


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
    free = min(psutil.virtual_memory().available, available() - psutil.Process().memory_info().rss)
    # Ray's servers inherit this. A SIGTERM to the whole group would otherwise take them from under
    # the driver, which then waits a minute for them.
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGTERM})
    try:
        private.init_embedded(
            max(memory, int(MEMORY_SHARE * free)),
            num_cpus=cpus,
            num_gpus=0,
            include_dashboard=False,
            **options,
        )
    except Exception as error:
        reason = (str(error).strip() or type(error).__name__).splitlines()[0]
        raise SearchError(f"Ray did not start in {folder}: {reason}") from None
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)


def _stop(folder: str) -> None:
    """Disconnect, then kill this Ray's processes. They hold nothing that is worth a wait."""
    private.disconnect()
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
