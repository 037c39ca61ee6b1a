"""The Tune trainable: a worker that stays alive between trials, and keeps its current fold."""

from typing import Any

from ray import tune
from threadpoolctl import threadpool_limits

from m2pi.solver import Effort
from search.prepare import Material
from search.trial import Fold, Trial


class Worker(tune.Trainable):
    """Runs the trial at `config["position"]`, on one thread."""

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
