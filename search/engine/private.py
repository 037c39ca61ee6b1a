"""Every private name of Ray's that the search uses, each with its reason.

They are why Ray's version is bounded. tests/search/engine/test_private.py says which test fails
when one of them stops acting.
"""

import os
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from types import SimpleNamespace
from typing import Any

import ray
from ray._common.usage.usage_lib import get_cluster_metadata
from ray._private import ray_constants, services, utils, worker
from ray._private.authentication.authentication_token_setup import ensure_token_if_auth_enabled
from ray._private.node import Node
from ray.exceptions import OutOfMemoryError, RayActorError
from ray.job_config import JobConfig

from search.engine.environment import environment

_raylet: Any = ray._raylet  # its type stub is incomplete

SYSTEM = {
    "enable_metrics_collection": False,  # there is no agent to send metrics or events to
    "task_events_report_interval_ms": 0,
    "preload_python_modules": ["ray.tune", "numba", "scipy.linalg"],  # while the driver imports
}
AGENTS = ("--dashboard_agent_command", "--runtime_env_agent_command")
AGENT_PORTS = (
    _raylet.METRICS_AGENT_PORT_NAME,
    _raylet.METRICS_EXPORT_PORT_NAME,
    _raylet.DASHBOARD_AGENT_LISTEN_PORT_NAME,
    _raylet.RUNTIME_ENV_AGENT_PORT_NAME,
)
IDLE = 'sh -c "exec cat"'  # lives until the raylet closes its standard input


# Any Ray, embedded or joined


def init(address: str, **options: Any) -> None:
    """`ray.init`, for a driver that prints nothing of Ray's and workers that import as it does."""
    job = JobConfig()
    job._py_driver_sys_path = _DriversFolders()
    with (
        # It prints each lost worker's details among the results, whatever `log_to_driver` says.
        _replaced(worker, "listen_error_messages", _nothing),
        # Ray's handler would exit from the middle of the start, with no message and no clean-up.
        _replaced(utils, "set_sigterm_handler", _nothing),
    ):
        ray.init(address, job_config=job, **options)


class _DriversFolders(list[str]):
    """What Ray puts first on its workers' path, less any folder that the driver's path lacks.

    Ray adds the working folder, where a user's `search.py` would hide this package. Only a
    runtime environment's `working_dir` stops that, and the embedded Ray has no agent to make one.
    """

    def extend(self, folders: Iterable[str]) -> None:
        own = set(map(os.path.realpath, sys.path))
        super().extend(folder for folder in folders if os.path.realpath(folder) in own)


@contextmanager
def authentication(variables: Mapping[str, str]) -> Iterator[None]:
    """Set Ray's variables for a block. It reads the mode and the token only once in a process."""

    def read_again() -> None:
        _raylet.Config.initialize("")
        _raylet.AuthenticationTokenLoader.instance().reset_cache()

    try:
        with environment(variables):
            read_again()
            yield
    finally:
        read_again()


# The embedded Ray


def init_embedded(memory: int, **options: Any) -> None:
    """Start a Ray that calls no one, and offers trials `memory` bytes."""
    with (
        # The API server asks cloud metadata addresses who they are, and reports usage, even when
        # both it and usage statistics are off.
        _replaced(Node, "start_api_server", _nothing),
        # Listen on loopback alone. Ray reads the variable for that only when it is first imported.
        _replaced(ray_constants, "ENABLE_RAY_CLUSTER", False),
        # Two monitors and two agents that Tune does not need. With them, and without the preloading
        # and the quick stop, Ray takes 7 to 10 s to start and stop. A small search takes 4 s.
        _replaced(Node, "start_monitor", _nothing),
        _replaced(Node, "start_log_monitor", _nothing),
        _replaced(services, "start_ray_process", _start_without_agents),
    ):
        # Ray's own figure for the memory can be less than a trial that fits, which would never run.
        init("local", _memory=memory, _system_config=dict(SYSTEM), **options)


def _start_without_agents(
    command: list[str], kind: str, start: Any = services.start_ray_process, **options: Any
) -> Any:
    if kind == ray_constants.PROCESS_TYPE_RAYLET:
        # It insists on two agents, and waits for their ports. Give it idle ones.
        flags = dict(word.split("=", 1) for word in command if "=" in word)
        for name in AGENT_PORTS:
            _raylet.persist_port(flags["--session_dir"], flags["--node_id"], name, -1)
        command = [word for word in command if not word.startswith(AGENTS)]
        command += [f"{agent}={IDLE}" for agent in AGENTS]
    return start(command, kind, **options)


def disconnect() -> None:
    """`ray.shutdown`, but leave the servers to the caller. Ray would wait for each in turn."""
    with _replaced(Node, "kill_all_processes", _nothing):
        ray.shutdown()


# Tune


class OutOfMemory(RayActorError):
    """A worker that Ray killed for memory, as the lost worker that Tune knows how to replace."""


@contextmanager
def tune_adjusted() -> Iterator[None]:
    """Tune uses the workers that Ray has started, keeps them, and replaces a starved one."""
    from ray.air.execution._internal.actor_manager import RayActorManager
    from ray.tune.execution import tune_controller

    task_failed = RayActorManager._actor_task_failed

    def as_lost(manager: Any, tracked_actor_task: Any, exception: Exception) -> None:
        starved = isinstance(exception, OutOfMemoryError)
        task_failed(manager, tracked_actor_task, OutOfMemory() if starved else exception)

    classes = SimpleNamespace(get=cache(ray.remote))
    with (
        # Tune's own gives workers a runtime environment, with the driver's AWS keys in it. That
        # needs an agent, and rules out the workers started in advance. A new one takes 1.8 s.
        _replaced(tune_controller, "_ActorClassCache", lambda: classes),
        # Tune ends all idle workers but one, so each round would wait for new ones.
        _replaced(tune_controller._ObjectCache, "decrease_max", _nothing),
        # At an error that is neither an actor's nor a task's, Tune drops every running trial.
        _replaced(RayActorManager, "_actor_task_failed", as_lost),
    ):
        yield


# A cluster that is yet to be joined. The public way to ask is `ray.init`, which retries for
# minutes where these answer at once.


def resolve(address: str) -> str:
    """HOST:PORT, also for `auto`. Raises ConnectionError if that finds no cluster."""
    return services.canonicalize_bootstrap_address(address) or address


class Head:
    """What the head at an address says of its cluster. May raise AuthenticationError."""

    def __init__(self, address: str) -> None:
        ensure_token_if_auth_enabled(create_token_if_missing=False)
        self._client = _raylet.GcsClient(address=address)
        self._metadata = get_cluster_metadata(self._client) or {}

    def other_versions(self) -> tuple[str, str] | None:
        """Its versions of Ray and Python, if Ray would refuse this process for them."""
        try:
            if self._metadata:
                utils.check_version_info(self._metadata, "")
        except RuntimeError:
            return self._metadata["ray_version"], self._metadata["python_version"]
        return None

    def has_node_here(self) -> bool:
        """Whether one of its nodes runs on this machine."""
        nodes = {node.node_id.hex() for node in self._client.get_all_node_info().values()}
        return not nodes.isdisjoint(services.find_node_ids())


@contextmanager
def _replaced(owner: object, name: str, value: object) -> Iterator[None]:
    """Raises AttributeError if Ray no longer has the name, so that it never starts unguarded."""
    original = getattr(owner, name)
    setattr(owner, name, value)
    try:
        yield
    finally:
        setattr(owner, name, original)


def _nothing(*_: object, **__: object) -> None:
    pass
