"""Run trials on Ray Tune, embedded or on a cluster."""

import logging
import os
import shutil
import socket
import sys
import tempfile
import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any
from unittest.mock import patch

from m2pi.solver import Effort
from search.errors import InputError, SearchError
from search.prepare import Material
from search.trial import Trial

RETRIES = 5  # of a trial whose worker or node is lost
SOCKET_FOLDER_LENGTH = 30  # Ray adds some 75 characters, and a socket's path may have 107
CONNECT_SECONDS = 5

QUIET = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",
    "RAY_AIR_NEW_OUTPUT": "0",
    "TUNE_DISABLE_AUTO_CALLBACK_LOGGERS": "1",
    "TUNE_DISABLE_SIGINT_HANDLER": "1",  # or Ctrl-C would return part of the grid as the result
    "TUNE_GLOBAL_CHECKPOINT_S": "1000000",  # the journal, not Tune, keeps finished trials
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

        options = {"logging_level": logging.CRITICAL, "log_to_driver": False}
        folder = None if address else stack.enter_context(_short_folder())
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
def _short_folder() -> Iterator[str]:
    parent = tempfile.gettempdir()
    usable = parent.isascii() and len(parent) + len("/m2pi12345678") <= SOCKET_FOLDER_LENGTH
    folder = tempfile.mkdtemp(prefix="m2pi", dir=parent if usable else "/tmp")
    try:
        yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def run_trials(
    material: Material,
    trials: Mapping[int, Trial],
    effort: Effort,
    memory: int,
    cpus: int | None,
    on_result: Callable[[int, bytes], None],
) -> None:
    """Run each trial on one CPU, and hand its result to `on_result` as it arrives."""
    import ray
    from ray import tune

    from search.worker import Worker

    results: set[int] = set()
    stopped: list[BaseException] = []

    class Collect(tune.Callback):
        def on_trial_result(
            self, iteration: int, trials: Any, trial: Any, result: Any, **_: Any
        ) -> None:
            try:
                on_result(result["position"], result["result"])
            except SearchError as error:
                stopped.append(error)
                raise
            results.add(result["position"])

    worker = tune.with_parameters(Worker, material=material, trials=dict(trials), effort=effort)
    pending = max(2, int(ray.cluster_resources().get("CPU", 0)))
    settings = QUIET | {"TUNE_MAX_PENDING_TRIALS_PG": str(pending)}
    logging.getLogger("ray").setLevel(logging.CRITICAL)
    with (
        _short_folder() as storage,
        patch.dict(os.environ, settings),
        warnings.catch_warnings(action="ignore"),
    ):
        tuner = tune.Tuner(
            tune.with_resources(worker, {"cpu": 1, "memory": memory}),
            param_space={"position": tune.grid_search(list(trials))},
            tune_config=tune.TuneConfig(reuse_actors=True, max_concurrent_trials=cpus),
            run_config=tune.RunConfig(
                storage_path=storage,
                verbose=0,
                callbacks=[Collect()],
                failure_config=tune.FailureConfig(max_failures=RETRIES),
                checkpoint_config=tune.CheckpointConfig(checkpoint_at_end=False),
            ),
        )
        try:
            outcome = tuner.fit()
        except Exception as error:
            raise stopped[0] if stopped else SearchError(f"Ray stopped: {_cause(error)}") from None
    if missing := len(trials) - len(results):
        cause = _cause(outcome.errors[0]) if outcome.errors else "Ray gave no cause"
        raise SearchError(f"{missing} trials failed {RETRIES + 1} times each: {cause}")


def _cause(error: BaseException) -> str:
    return (str(error).strip() or type(error).__name__).splitlines()[-1]
