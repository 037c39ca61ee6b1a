"""Run trials on Ray Tune."""

import gc
import logging
import tempfile
import uuid
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import ray
from ray import tune

from m2pi.interrupts import signals_deferred
from m2pi.solvers.loop import SolverConfig
from search.cv.prepare import TrainingData
from search.cv.rounds import Rounds
from search.engine.collector import RETRIES, Collector, GiveUp, last_line
from search.engine.environment import environment
from search.engine.private import tune_adjusted
from search.engine.searcher import RoundSearcher
from search.engine.worker import Worker
from search.errors import SearchError

DEMAND = 256  # trials that wait on a cluster at once, which is what its autoscaler sees
SETTINGS = {
    "RAY_AIR_NEW_OUTPUT": "0",
    "TUNE_DISABLE_AUTO_CALLBACK_LOGGERS": "1",
    "TUNE_DISABLE_SIGINT_HANDLER": "1",  # or Ctrl-C would wait for the running trials
    "TUNE_GLOBAL_CHECKPOINT_S": str(10**9),  # the journal keeps finished trials
}


def run_trials(
    training_data: TrainingData,
    rounds: Rounds,
    solver_config: SolverConfig,
    memory: int,
    cpus: int | None,
) -> None:
    """Run each open trial on one CPU and `memory` bytes, at most `cpus` at once, until none is."""
    worker = tune.with_parameters(Worker, training_data=training_data, solver_config=solver_config)
    worker = tune.with_resources(worker, {"cpu": 1, "memory": memory})
    collector = Collector(rounds, memory)
    # One Tuner serves all rounds. Another takes over only if Tune itself fails.
    fruitless = 0
    while rounds.open:
        before, cause = len(rounds.done), "Ray gave no cause"
        try:
            _tune(worker, collector, cpus)
        except Exception as error:
            cause = last_line(error)
        except KeyboardInterrupt as interrupt:
            _release_workers(interrupt)
            raise
        if collector.error:
            raise collector.error
        fruitless = fruitless + 1 if len(rounds.done) == before else 0
        if fruitless == 2:
            raise SearchError(f"Ray cannot finish the trials: {cause}")


def _tune(worker: Any, collector: Collector, cpus: int | None) -> None:
    pending = cpus or max(DEMAND, int(ray.cluster_resources().get("CPU", 0)))
    folder = ray.get_runtime_context().get_temp_dir()
    with (
        environment(SETTINGS | {"TUNE_MAX_PENDING_TRIALS_PG": str(pending)}),
        tempfile.TemporaryDirectory(dir=folder, ignore_cleanup_errors=True) as storage,
        _quiet(),
        tune_adjusted(),
    ):
        tune.Tuner(
            worker,
            tune_config=tune.TuneConfig(
                search_alg=RoundSearcher(collector.rounds),
                num_samples=-1,
                reuse_actors=True,
                max_concurrent_trials=cpus,
            ),
            run_config=tune.RunConfig(
                name=uuid.uuid4().hex,
                storage_path=storage,
                verbose=0,
                callbacks=[collector],
                stop=GiveUp(collector),
                failure_config=tune.FailureConfig(max_failures=RETRIES),
                checkpoint_config=tune.CheckpointConfig(checkpoint_at_end=False),
            ),
        ).fit()


def _release_workers(interrupt: KeyboardInterrupt) -> None:
    """An interrupted Tune ends its workers once it is garbage. Only the traceback holds it."""
    with signals_deferred():
        interrupt.__traceback__ = interrupt.__context__ = None
        gc.collect()


@contextmanager
def _quiet() -> Iterator[None]:
    loggers = {log: log.level for log in map(logging.getLogger, ["ray", "ray.tune"])}
    try:
        for logger in loggers:
            logger.setLevel(logging.CRITICAL)
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        for logger, level in loggers.items():
            logger.setLevel(level)
