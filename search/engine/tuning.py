"""Run trials on Ray Tune."""

import logging
import sys
import time
import uuid
import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from types import SimpleNamespace
from typing import Any
from unittest.mock import patch

import ray
from ray import tune
from ray.exceptions import OutOfMemoryError, RayActorError
from ray.tune.execution.tune_controller import TuneController
from threadpoolctl import threadpool_limits
from tqdm import tqdm

from m2pi.interrupts import signals_deferred
from m2pi.solvers.loop import SolverConfig
from search.cv.prepare import TrainingData
from search.cv.rounds import Rounds
from search.cv.trial import Fold, Trial
from search.engine.environment import environment
from search.errors import SearchError

RETRIES = 5  # of a trial whose worker or node is lost
DEMAND = 256  # trials that wait on a cluster at once, which is what its autoscaler sees
NOTICE_SECONDS = 10  # without a running trial, before saying why
PATIENCE_SECONDS = 900  # for a node that could hold a trial
FEWER = "A smaller --cpus runs fewer trials at once."
SETTINGS = {
    "RAY_AIR_NEW_OUTPUT": "0",
    "TUNE_DISABLE_AUTO_CALLBACK_LOGGERS": "1",
    "TUNE_DISABLE_SIGINT_HANDLER": "1",  # or Ctrl-C would return part of the grid as the result
}


class Worker(tune.Trainable):
    """Runs the trial at `config["position"]` on one thread, and keeps its fold for the next."""

    def setup(  # type: ignore[override]
        self,
        config: dict[str, Any],
        training_data: TrainingData,
        trials: dict[int, Trial],
        solver_config: SolverConfig,
    ) -> None:
        self.training_data, self.trials, self.solver_config = training_data, trials, solver_config
        self.fold: Fold | None = None
        threadpool_limits(1)

    def reset_config(self, new_config: dict[str, Any]) -> bool:
        return True

    def step(self) -> dict[str, Any]:
        position = self.config["position"]
        trial = self.trials[position]
        if self.fold is None or self.fold.number != trial.fold:
            self.fold = None  # free the last fold's kernels first
            self.fold = Fold(self.training_data, trial.fold)
        result = self.fold.run(trial, self.solver_config)
        return {"position": position, "result": result.to_bytes(), "done": True}


class Stop(BaseException):
    """Leaves Tune at once. After an Exception it would wait for its workers, or try again."""


class OutOfMemory(RayActorError):
    """A worker that Ray killed for memory, as the lost worker that Tune knows how to replace."""


class Collector(tune.Callback):
    """Hands on each result as it arrives. Stops Tune after the last, or if no more can come."""

    def __init__(self, todo: set[int], memory: int, on_result: Callable[[int, bytes], None]):
        self.todo, self.memory, self.on_result = todo, memory, on_result
        self.error: SearchError | None = None
        self.cause = "Ray gave no cause"
        self.faults = 0  # exceptions in workers since the last result
        self.notice = ""
        self.checked = self.had_room = time.monotonic()

    def __getstate__(self) -> dict[str, Any]:
        return {}  # Tune pickles its callbacks for a restore that is never used

    def on_trial_result(
        self, iteration: int, trials: Any, trial: Any, result: dict[str, Any], **info: Any
    ) -> None:
        if result["position"] in self.todo:
            try:
                self.on_result(result["position"], result["result"])
            except SearchError as error:
                self._give_up(error)
            self.todo.remove(result["position"])
        if not self.todo:
            raise Stop
        result["result"] = None  # or Tune would keep it
        self.faults, self.notice = 0, ""
        self.checked = self.had_room = time.monotonic()

    def on_failure(self, trial: Any, error: Exception) -> None:
        """A lost worker is Ray's to retry. An error that every worker raises is not worth it."""
        self.cause, self.checked = _cause(error), time.monotonic()
        starved = isinstance(error, OutOfMemory | OutOfMemoryError)
        lost = starved or (isinstance(error, RayActorError) and not error.actor_init_failed)
        if starved:
            self.cause = f"they run out of memory. {FEWER}"
        elif lost:  # the system's own killer leaves no cause
            self.cause = f"{self.cause.rstrip('.')}. Was memory short? {FEWER}"
        self.faults += not lost
        if self.faults > RETRIES or trial.num_failures >= RETRIES:
            self._give_up(SearchError(f"trials keep failing on Ray's workers: {self.cause}"))
        if starved:
            self._say(f"A worker ran out of memory. Ray will run its trial again. {FEWER}")
        elif lost:
            self._say("A worker was lost. Ray will run its trial again.")

    def on_step_end(self, iteration: int, trials: Any, **info: Any) -> None:
        """Say so when nothing runs, and give up on a cluster that has no node for a trial."""
        now = time.monotonic()
        if now - self.checked < NOTICE_SECONDS:
            return
        self.checked = now
        need = f"1 CPU and {self.memory / 1e9:.1f} GB"
        sizes = [node["Resources"] for node in ray.nodes() if node["Alive"]]
        if any(size.get("CPU", 0) >= 1 and size.get("memory", 0) >= self.memory for size in sizes):
            self.had_room = now
            if not any(trial.status == trial.RUNNING for trial in trials):
                self._say(f"Waiting for Ray to start a worker with {need}.")
        elif now - self.had_room < PATIENCE_SECONDS:
            self._say(
                f"No node has the {need} that a trial needs. Waiting up to "
                f"{PATIENCE_SECONDS // 60} minutes for one to join."
            )
        else:
            self._give_up(SearchError(f"no node of the cluster has the {need} that a trial needs"))

    def _say(self, notice: str) -> None:
        if notice != self.notice:
            self.notice = notice
            tqdm.write(notice, file=sys.stderr)

    def _give_up(self, error: SearchError) -> None:
        self.error = error
        raise Stop


def run_trials(
    training_data: TrainingData,
    rounds: Rounds,
    solver_config: SolverConfig,
    memory: int,
    cpus: int | None,
) -> None:
    """Run each open trial on one CPU and `memory` bytes, at most `cpus` at once, until none is."""
    while trials := dict(enumerate(rounds.open.values())):
        _run_round(training_data, trials, solver_config, memory, cpus, rounds)


def _run_round(
    training_data: TrainingData,
    trials: Mapping[int, Trial],
    solver_config: SolverConfig,
    memory: int,
    cpus: int | None,
    rounds: Rounds,
) -> None:
    def on_result(position: int, result: bytes) -> None:
        rounds.add(trials[position], result)

    collector = Collector(set(trials), memory, on_result)
    worker = tune.with_parameters(
        Worker, training_data=training_data, trials=dict(trials), solver_config=solver_config
    )
    worker = tune.with_resources(worker, {"cpu": 1, "memory": memory})
    # Tune does not retry a trial whose worker is lost while it is being reused, so go round again.
    fruitless = 0
    while before := len(collector.todo):
        _tune(worker, collector, cpus)
        fruitless = fruitless + 1 if len(collector.todo) == before else 0
        if collector.error or fruitless == 2:
            raise collector.error or SearchError(f"Ray cannot finish the trials: {collector.cause}")


def _tune(worker: Any, collector: Collector, cpus: int | None) -> None:
    pending = cpus or max(DEMAND, int(ray.cluster_resources().get("CPU", 0)))
    with (
        environment(SETTINGS | {"TUNE_MAX_PENDING_TRIALS_PG": str(pending)}),
        _quiet(),
        _lean_controller(collector),
    ):
        try:
            tune.Tuner(
                worker,
                param_space={"position": tune.grid_search(sorted(collector.todo))},
                tune_config=tune.TuneConfig(reuse_actors=True, max_concurrent_trials=cpus),
                run_config=tune.RunConfig(
                    name=uuid.uuid4().hex,
                    storage_path=f"{ray.get_runtime_context().get_temp_dir()}/tune",
                    verbose=0,
                    callbacks=[collector],
                    failure_config=tune.FailureConfig(max_failures=RETRIES),
                    checkpoint_config=tune.CheckpointConfig(checkpoint_at_end=False),
                ),
            ).fit()
        except Stop:
            pass
        except Exception as error:
            collector.cause = _cause(error)


@contextmanager
def _lean_controller(collector: Collector) -> Iterator[None]:
    """All that is changed inside Tune, whose version is bounded for this reason."""
    controllers: list[TuneController] = []

    class Controller(TuneController):
        def __init__(self, **options: Any) -> None:
            super().__init__(**options)
            controllers.append(self)
            # Tune's own gives workers a runtime environment, with the driver's AWS keys in it.
            # That needs an agent, and rules out the processes that Ray has started in advance.
            self._class_cache: Any = SimpleNamespace(get=cache(ray.remote))
            # Tune gives up the whole run at an error that is neither an actor's nor a task's.
            manager: Any = self._actor_manager
            task_failed = manager._actor_task_failed
            manager._actor_task_failed = lambda tracked_actor_task, exception: task_failed(
                tracked_actor_task,
                OutOfMemory() if isinstance(exception, OutOfMemoryError) else exception,
            )

        def checkpoint(self, force: bool = False, wait: bool = False) -> None:
            """The journal keeps finished trials. Tune forces a checkpoint when it is through."""
            if force:
                raise Stop

        def _process_trial_failure(self, trial: Any, exception: Any) -> None:
            collector.on_failure(trial, exception)
            super()._process_trial_failure(trial, exception)

    try:
        with patch("ray.tune.tune.TuneController", Controller):
            yield
    finally:
        with signals_deferred():
            for controller in controllers:
                controller._actor_manager.cleanup()  # kills the workers, and frees their CPUs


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


def _cause(error: BaseException) -> str:
    return (str(error).strip() or type(error).__name__).splitlines()[-1]
