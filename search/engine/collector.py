"""Keep the results that Tune brings, say what holds them up, and decide when to give up."""

import pickle
import sys
import time
from pathlib import Path
from typing import Any

import ray
from ray import tune
from ray.exceptions import RayActorError
from tqdm import tqdm

from search.cv.rounds import Rounds
from search.cv.trial import Trial
from search.engine.private import OutOfMemory
from search.errors import SearchError

RETRIES = 5  # of a trial whose worker or node is lost
NOTICE_SECONDS = 10  # without a running trial, before saying why
PATIENCE_SECONDS = 900  # for a node that could hold a trial
FEWER = "A smaller --cpus runs fewer trials at once."


class Collector(tune.Callback):
    """Adds each result to its round as it arrives. Sets `error` if no more can come."""

    def __init__(self, rounds: Rounds, memory: int) -> None:
        self.rounds, self.memory = rounds, memory
        self.error: Exception | None = None
        self.faults = 0  # exceptions in workers since the last result
        self.notice = ""
        self.checked = self.had_room = time.monotonic()

    def __getstate__(self) -> dict[str, Any]:
        return {}  # Tune pickles it for a restore, which is the journal's job

    def on_trial_result(
        self, iteration: int, trials: Any, trial: Any, result: dict[str, Any], **info: Any
    ) -> None:
        try:
            # Taken out of the result, or Tune would keep it.
            self.rounds.add(Trial.from_config(trial.config), result.pop("result"))
        except Exception as error:  # the journal's or the strategy's, which Tune would wrap
            self.error = error
        self.faults, self.notice = 0, ""
        self.checked = self.had_room = time.monotonic()

    def on_trial_error(self, iteration: int, trials: Any, trial: Any, **info: Any) -> None:
        """A lost worker is Ray's to retry. An error that every worker raises is not worth it."""
        error, self.checked = _last_error(trial), time.monotonic()
        cause, notice = last_line(error), ""
        if isinstance(error, OutOfMemory):
            cause = f"they run out of memory. {FEWER}"
            notice = f"A worker ran out of memory. Ray will run its trial again. {FEWER}"
        elif isinstance(error, RayActorError) and not error.actor_init_failed:
            # The system's own killer leaves no cause.
            cause = f"{cause.rstrip('.')}. Was memory short? {FEWER}"
            notice = "A worker was lost. Ray will run its trial again."
        else:
            self.faults += 1
        if self.faults > RETRIES or trial.num_failures > RETRIES:
            self.error = SearchError(f"trials keep failing on Ray's workers: {cause}")
        elif notice:
            self._say(notice)

    on_trial_recover = on_trial_error

    def on_step_end(self, iteration: int, trials: Any, **info: Any) -> None:
        """Say so when nothing runs, and give up on a cluster that has no node for a trial."""
        now = time.monotonic()
        if self.error or now - self.checked < NOTICE_SECONDS:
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
            self.error = SearchError(f"no node of the cluster has the {need} that a trial needs")

    def _say(self, notice: str) -> None:
        if notice != self.notice:
            self.notice = notice
            tqdm.write(notice, file=sys.stderr)


class GiveUp(tune.Stopper):
    """Stops Tune once the collector has an error."""

    def __init__(self, collector: Collector) -> None:
        self.collector = collector

    def __call__(self, trial_id: str, result: dict[str, Any]) -> bool:
        return False

    def stop_all(self) -> bool:
        return self.collector.error is not None


def last_line(error: BaseException) -> str:
    """The cause, from one of Ray's errors, which begin with a traceback."""
    return (str(error).strip() or type(error).__name__).splitlines()[-1]


def _last_error(trial: Any) -> BaseException:
    """Tune tells a callback which trial failed, and leaves the error in the trial's folder."""
    if trial.pickled_error_file:
        return pickle.loads(Path(trial.pickled_error_file).read_bytes())
    return RuntimeError(Path(trial.error_file).read_text())
