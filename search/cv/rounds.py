"""What to try next, apart from running it.

A strategy yields rounds of trials, and may read the results of its earlier rounds. It decides only
between rounds, so the search depends neither on the CPUs nor on the order in which trials finish,
and a resumed one takes the same decisions again.
"""

from collections.abc import Callable, Generator, Sequence
from dataclasses import dataclass

from search.cv.grid import Grid
from search.cv.journal import Journal
from search.cv.trial import Setting, Trial, TrialResult


@dataclass(frozen=True)
class Tried:
    """What a strategy tried for one model. A later trial's fit of a setting replaces an earlier."""

    grid: Grid
    trials: Sequence[Trial]
    winner: Setting | None = None  # if the strategy has picked it by the smooth loss


Results = Callable[[Trial], TrialResult]
Strategy = Callable[[Results], Generator[Sequence[Trial], None, Sequence[Tried]]]


def whole_grid(trials: Sequence[Trial], grids: Sequence[Grid] = ()) -> Strategy:
    """Every setting on every fold: one round."""

    def strategy(_: Results) -> Generator[Sequence[Trial], None, Sequence[Tried]]:
        yield trials
        return [Tried(grid, trials) for grid in grids]

    return strategy


class Rounds:
    """A strategy's progress. An engine runs what is `open`, and adds results until nothing is."""

    def __init__(self, strategy: Strategy, journal: Journal) -> None:
        self.open: dict[str, Trial] = {}  # by key, this round's trials that have no result yet
        self.done: dict[str, Trial] = {}
        self.tried: Sequence[Tried] = ()  # once the strategy has ended
        self.count = 0  # of the rounds that have begun
        self.on_result: Callable[[], object] = lambda: None
        self._journal, self._rounds = journal, strategy(self.result)
        self._advance()

    def add(self, trial: Trial, result: bytes) -> None:
        """Keep a result, unless it is there already. A round's last result opens the next round."""
        if (key := trial.key) in self.open:
            self._journal.add(key, result)
            self.done[key] = self.open.pop(key)
            self._advance()
            self.on_result()

    def result(self, trial: Trial) -> TrialResult:
        """The result of a trial that is done."""
        return TrialResult.from_bytes(self._journal.result(trial.key))

    def _advance(self) -> None:
        while not self.open:
            try:
                trials = next(self._rounds)
            except StopIteration as end:
                self.tried = end.value
                return
            self.count += 1
            kept = self._journal.keys()
            for trial in trials:
                key = trial.key
                (self.done if key in kept else self.open)[key] = trial
