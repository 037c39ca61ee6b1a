"""Hand a strategy's rounds to Tune."""

from typing import Any

from ray.tune.search import Searcher

from search.cv.rounds import Rounds
from search.engine.worker import METRIC


class RoundSearcher(Searcher):
    """Suggests each open trial, and then nothing until the round's last result opens the next."""

    def __init__(self, rounds: Rounds) -> None:
        super().__init__(metric=METRIC, mode="min")
        self.rounds = rounds
        self.live: dict[str, str] = {}  # the key of each trial that Tune has, by Tune's id

    def __getstate__(self) -> dict[str, Any]:
        return {}  # Tune pickles it for a restore, which is the journal's job

    def suggest(self, trial_id: str) -> Any:
        if not self.rounds.open:
            return Searcher.FINISHED
        taken = set(self.live.values())
        for key, trial in self.rounds.open.items():
            if key not in taken:
                self.live[trial_id] = key
                return trial.config()
        return None

    def on_trial_complete(self, trial_id: str, result: Any = None, error: bool = False) -> None:
        """One that is still open is suggested again: Tune drops it if a reused worker is lost."""
        self.live.pop(trial_id, None)
