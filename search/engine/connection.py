"""Start an embedded Ray that keeps to this machine, or join a running cluster."""

import logging
import os
import subprocess
import sys
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from m2pi.interrupts import signals_deferred
from search.engine.environment import environment
from search.errors import InputError, SearchError

PACKAGES = Path(__file__).parents[2]
PROBE_SECONDS = 20

QUIET = {"RAY_USAGE_STATS_ENABLED": "0", "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0"}
OPTIONS: dict[str, Any] = {"logging_level": logging.CRITICAL, "log_to_driver": False}
IMPATIENT = {"RAY_py_gcs_connect_timeout_s": "3", "RAY_nums_py_gcs_reconnect_retry": "1"}


@contextmanager
def connect(address: str | None, cpus: int | None, memory: int = 0) -> Iterator[int | None]:
    """Start an embedded Ray, or join the cluster at `address`, for the length of the block.

    Yields the most trials to run at once, or None for as many as a cluster can grow to hold.
    `memory` is what one trial needs. A Ray that this process already uses is used as it is.
    """
    if "ray" in sys.modules and sys.modules["ray"].is_initialized():
        yield cpus
        return
    debugger = {"PYTHONBREAKPOINT": os.environ.get("PYTHONBREAKPOINT")}  # Ray would leave its own
    with environment(QUIET | debugger), ExitStack() as stack:
        import ray

        from search.engine.embedded import embedded

        logger = logging.getLogger("ray")
        stack.callback(logger.setLevel, logger.level)  # `ray.init` sets it for good
        with warnings.catch_warnings(action="ignore"):
            stack.enter_context(_joined(address) if address else embedded(cpus, memory, OPTIONS))
        yield cpus if address else int(ray.cluster_resources()["CPU"])


@contextmanager
def _joined(address: str) -> Iterator[None]:
    """Workers are sent this process's code. Leaving the cluster never stops it."""
    import ray

    from search.engine import private

    code = {"py_modules": [str(PACKAGES / "m2pi"), str(PACKAGES / "search")]}
    # Before 2.61, Ray sends no token to a HOST:PORT unless it is told to.
    with private.authentication({"RAY_AUTH_MODE": os.environ.get("RAY_AUTH_MODE", "token")}):
        _check(address)
        try:
            try:
                with signals_deferred():
                    private.init(address, runtime_env=code, **OPTIONS)
            except Exception as error:
                raise _refusal(address, str(error)) from None
            yield
        finally:
            with signals_deferred():
                ray.shutdown()


def _check(address: str) -> None:
    host, _, port = address.rpartition(":")
    plain = host and set(host).isdisjoint("/@") and port.isdecimal() and 0 < int(port) < 2**16
    if address != "auto" and not plain:
        raise InputError(
            "--address takes auto, or the head's HOST:PORT (often port 6379), and no URL. Run the "
            "search on a node of the cluster, with `ray exec` or `ray job submit`"
        )
    # It runs in PACKAGES, since `-m` would find a `search.py` in the working folder first.
    command = [sys.executable, "-m", "search.engine.probe", address]
    try:
        with environment(IMPATIENT):
            probe = subprocess.run(
                command, cwd=PACKAGES, capture_output=True, text=True, timeout=PROBE_SECONDS
            )
    except subprocess.TimeoutExpired:
        raise _refusal(address, f"no Ray head answered in {PROBE_SECONDS} seconds") from None
    if probe.returncode:
        raise _refusal(address, probe.stderr.strip().rpartition("\n")[2])
    if obstacle := probe.stdout.rpartition("obstacle: ")[2].partition("\n")[0]:
        raise _refusal(address, obstacle)


def _refusal(address: str, reason: str) -> SearchError:
    return SearchError(f"cannot join the Ray cluster at --address {address}: {reason}")
