"""What to try next, apart from running it.

A strategy yields rounds of trials, and may read the results of its earlier rounds. It decides only
between rounds, so the search depends neither on the CPUs nor on the order in which trials finish,
and a resumed one takes the same decisions again.
"""

from collections.abc import Callable, Iterator, Sequence

from search.cv.journal import Journal
from search.cv.trial import Trial, TrialResult

Results = Callable[[Trial], TrialResult]
Strategy = Callable[[Results], Iterator[Sequence[Trial]]]


def whole_grid(trials: Sequence[Trial]) -> Strategy:
    """Every setting on every fold: one round."""
    return lambda _: iter([trials])


class Rounds:
    """A strategy's progress. An engine runs what is `open`, and adds results until nothing is."""

    def __init__(self, strategy: Strategy, journal: Journal) -> None:
        self.open: dict[str, Trial] = {}  # by key, this round's trials that have no result yet
        self.done: dict[str, Trial] = {}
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

    def results(self) -> Iterator[tuple[Trial, TrialResult]]:
        """Every trial that is done, with its result."""
        return ((trial, self.result(trial)) for trial in self.done.values())

    def _advance(self) -> None:
        while not self.open and (trials := next(self._rounds, None)) is not None:
            kept = self._journal.keys()
            for trial in trials:
                key = trial.key
                (self.done if key in kept else self.open)[key] = trial
