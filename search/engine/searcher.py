"""Hand a strategy's rounds to Tune."""

from collections.abc import Collection
from functools import partial
from itertools import islice
from typing import Any

from ray.tune.search import Searcher

from search.cv.rounds import Rounds
from search.cv.trial import Trial
from search.engine.worker import METRIC

LOOK_AHEAD = 32  # open trials among which the next is chosen. The choice changes no result.


class RoundSearcher(Searcher):
    """Suggests each open trial, and then nothing until the round's last result opens the next."""

    def __init__(self, rounds: Rounds) -> None:
        super().__init__(metric=METRIC, mode="min")
        self.rounds = rounds
        self.live: dict[str, Trial] = {}  # the trials that Tune has, by its id
        self.freed: list[Trial] = []  # those that have ended since, whose workers are now free

    def __getstate__(self) -> dict[str, Any]:
        return {}  # Tune pickles it for a restore, which is the journal's job

    def suggest(self, trial_id: str) -> Any:
        if not self.rounds.open:
            return Searcher.FINISHED
        taken = set(self.live.values())
        waiting = list(islice((t for t in self.rounds.open.values() if t not in taken), LOOK_AHEAD))
        if not waiting:
            return None
        last = self.freed.pop(0) if self.freed else None
        self.live[trial_id] = max(waiting, key=partial(_savings, last, taken))
        return self.live[trial_id].config()

    def on_trial_complete(self, trial_id: str, result: Any = None, error: bool = False) -> None:
        """One that is still open is suggested again: Tune drops it if a reused worker is lost."""
        if trial := self.live.pop(trial_id, None):
            self.freed.append(trial)


def _savings(last: Trial | None, taken: Collection[Trial], trial: Trial) -> tuple[bool, ...]:
    """Best is what the free worker has prepared already; next, what no other worker has."""
    rows = trial.fold, trial.scaling
    return (
        last is not None and last.representation == trial.representation,
        last is not None and (last.fold, last.scaling) == rows,
        all((other.fold, other.scaling) != rows for other in taken),
    )
