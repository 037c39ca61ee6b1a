"""Start an embedded Ray that keeps to this machine, or join a running cluster."""

import logging
import os
import secrets
import shutil
import socket
import sys
import tempfile
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any
from unittest.mock import patch

from search.errors import InputError, SearchError

SOCKET_FOLDER_LENGTH = 30  # Ray adds some 75 characters, and a socket's path may have 107
CONNECT_SECONDS = 5

QUIET = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",
}
EMBEDDED = {
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # listen on loopback alone
    "OPENBLAS_NUM_THREADS": "1",
    "OMP_NUM_THREADS": "1",
}


@contextmanager
def connect(address: str | None, cpus: int | None) -> Iterator[None]:
    """Start an embedded Ray, or join the cluster at `address`, for the length of the block.

    A Ray that this process already uses is used as it is. Leaving a cluster never stops it.
    """
    if "ray" in sys.modules and sys.modules["ray"].is_initialized():
        yield
        return
    with ExitStack() as stack:
        stack.enter_context(patch.dict(os.environ, QUIET if address else QUIET | EMBEDDED))
        import ray

        if not address:
            stack.enter_context(_own_token())
        options = {"logging_level": logging.CRITICAL, "log_to_driver": False}
        folder = None if address else stack.enter_context(short_folder())
        stack.callback(ray.shutdown)
        with warnings.catch_warnings(action="ignore"):
            if address:
                _join(address, options)
            else:
                _start(cpus, folder, options)
        yield


def _start(cpus: int | None, folder: str | None, options: dict[str, Any]) -> None:
    import ray

    # The API server asks cloud metadata addresses who they are, and reports usage, even when both
    # it and usage statistics are off. Tune does not need it. The second patch keeps Ray on
    # loopback if it was imported before its variable was set.
    with (
        patch("ray._private.node.Node.start_api_server"),
        patch("ray._private.ray_constants.ENABLE_RAY_CLUSTER", False),
    ):
        ray.init(
            "local", num_cpus=cpus, num_gpus=0, include_dashboard=False, _temp_dir=folder, **options
        )


def _join(address: str, options: dict[str, Any]) -> None:
    import ray

    if address != "auto":
        host, _, port = address.rpartition(":")
        if "://" in address or not host or not port.isdigit():
            raise InputError(
                f"--address takes the head's HOST:PORT or auto, not {address!r}. Run the search "
                "on a node of the cluster, with `ray exec` or `ray job submit`"
            )
        try:
            socket.create_connection((host.strip("[]"), int(port)), CONNECT_SECONDS).close()
        except (OSError, OverflowError) as error:
            raise SearchError(f"no Ray cluster answers at --address {address}: {error}") from None
    root = Path(__file__).parent.parent
    code = {"py_modules": [str(root / "m2pi"), str(root / "search")]}
    try:
        ray.init(address, runtime_env=code, **options)
    except (ConnectionError, RuntimeError, ValueError) as error:
        raise SearchError(f"cannot join the Ray cluster at --address {address}: {error}") from None


@contextmanager
def _own_token() -> Iterator[None]:
    """A password for this Ray alone. Left to itself, Ray keeps one in the user's home folder."""
    from ray._raylet import AuthenticationTokenLoader

    forget = AuthenticationTokenLoader.instance().reset_cache
    try:
        with patch.dict(os.environ, RAY_AUTH_TOKEN=secrets.token_hex(32)):
            forget()
            yield
    finally:
        forget()


@contextmanager
def short_folder() -> Iterator[str]:
    """A temporary folder whose path is short enough for Ray's sockets."""
    parent = tempfile.gettempdir()
    usable = parent.isascii() and len(parent) + len("/m2pi12345678") <= SOCKET_FOLDER_LENGTH
    folder = tempfile.mkdtemp(prefix="m2pi", dir=parent if usable else "/tmp")
    try:
        yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)
