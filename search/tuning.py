"""Run trials on Ray Tune."""

import logging
import os
import warnings
from collections.abc import Callable, Mapping
from typing import Any
from unittest.mock import patch

import ray
from ray import tune
from threadpoolctl import threadpool_limits

from m2pi.solver import Effort
from search.engine import short_folder
from search.errors import SearchError
from search.prepare import Material
from search.trial import Fold, Trial

RETRIES = 5  # of a trial whose worker or node is lost
SETTINGS = {
    "RAY_AIR_NEW_OUTPUT": "0",
    "TUNE_DISABLE_AUTO_CALLBACK_LOGGERS": "1",
    "TUNE_DISABLE_SIGINT_HANDLER": "1",  # or Ctrl-C would return part of the grid as the result
    "TUNE_GLOBAL_CHECKPOINT_S": "1000000",  # the journal, not Tune, keeps finished trials
}


class Worker(tune.Trainable):
    """Runs the trial at `config["position"]` on one thread, and keeps its fold for the next."""

    def setup(  # type: ignore[override]
        self, config: dict[str, Any], material: Material, trials: dict[int, Trial], effort: Effort
    ) -> None:
        self.material, self.trials, self.effort = material, trials, effort
        self.fold: Fold | None = None
        threadpool_limits(1)

    def reset_config(self, new_config: dict[str, Any]) -> bool:
        return True

    def step(self) -> dict[str, Any]:
        position = self.config["position"]
        trial = self.trials[position]
        if self.fold is None or self.fold.number != trial.fold:
            self.fold = None  # free the last fold's kernels first
            self.fold = Fold(self.material, trial.fold)
        result = self.fold.run(trial, self.effort)
        return {"position": position, "result": result.to_bytes(), "done": True}


class Collector(tune.Callback):
    """Hands on each result as it arrives, and remembers why if that failed."""

    def __init__(self, on_result: Callable[[int, bytes], None]) -> None:
        self.on_result = on_result
        self.positions: set[int] = set()
        self.error: SearchError | None = None

    def __getstate__(self) -> dict[str, Any]:
        return {}  # Tune pickles its callbacks for a restore that is never used

    def on_trial_result(
        self, iteration: int, trials: Any, trial: Any, result: dict[str, Any], **info: Any
    ) -> None:
        position = result["position"]
        if position not in self.positions:
            try:
                self.on_result(position, result["result"])
            except SearchError as error:
                self.error = error
                raise
            self.positions.add(position)
        result["result"] = None  # or Tune would keep it, and write it to disk again


def run_trials(
    material: Material,
    trials: Mapping[int, Trial],
    effort: Effort,
    memory: int,
    cpus: int | None,
    on_result: Callable[[int, bytes], None],
) -> None:
    """Run each trial on one CPU and `memory` bytes, and pass its result to `on_result`."""
    collector = Collector(on_result)
    worker = tune.with_parameters(Worker, material=material, trials=dict(trials), effort=effort)
    pending = max(2, int(ray.cluster_resources().get("CPU", 0)))
    logging.getLogger("ray").setLevel(logging.CRITICAL)
    with (
        short_folder() as storage,
        patch.dict(os.environ, SETTINGS | {"TUNE_MAX_PENDING_TRIALS_PG": str(pending)}),
        warnings.catch_warnings(action="ignore"),
    ):
        tuner = tune.Tuner(
            tune.with_resources(worker, {"cpu": 1, "memory": memory}),
            param_space={"position": tune.grid_search(list(trials))},
            tune_config=tune.TuneConfig(reuse_actors=True, max_concurrent_trials=cpus),
            run_config=tune.RunConfig(
                storage_path=storage,
                verbose=0,
                callbacks=[collector],
                failure_config=tune.FailureConfig(max_failures=RETRIES),
                checkpoint_config=tune.CheckpointConfig(checkpoint_at_end=False),
            ),
        )
        try:
            outcome = tuner.fit()
        except Exception as error:
            raise collector.error or SearchError(f"Ray stopped: {_cause(error)}") from None
    if missing := len(trials) - len(collector.positions):
        cause = _cause(outcome.errors[0]) if outcome.errors else "Ray gave no cause"
        raise SearchError(f"{missing} trials failed {RETRIES + 1} times each: {cause}")


def _cause(error: BaseException) -> str:
    return (str(error).strip() or type(error).__name__).splitlines()[-1]
