"""What runs on Ray's workers."""

from functools import cached_property
from typing import Any

from ray import tune
from threadpoolctl import threadpool_limits

from m2pi.solvers.loop import SolverConfig
from search.cv.prepare import TrainingData
from search.cv.trial import Runner, Trial

METRIC = "error"  # the share of the fold's rows that the trial's best fit gets wrong


class Worker(tune.Trainable):
    """Runs the trial that its config describes on one thread, and keeps its fold for the next."""

    def setup(  # type: ignore[override]
        self, config: dict[str, Any], training_data: TrainingData, solver_config: SolverConfig
    ) -> None:
        self.training_data, self.solver_config = training_data, solver_config
        threadpool_limits(1)

    @cached_property
    def runner(self) -> Runner:
        return Runner(self.training_data, self.solver_config)

    def reset_config(self, new_config: dict[str, Any]) -> bool:
        return True

    def step(self) -> dict[str, Any]:
        trial, data = Trial.from_config(self.config), self.training_data
        result = self.runner.run(trial)
        wrong = result.predictions != data.labels[data.fold_of_row == trial.fold]
        return {METRIC: float(wrong.mean(axis=1).min()), "result": result.to_bytes(), "done": True}
