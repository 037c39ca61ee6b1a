"""Race settings against the best so far: fit them fold by fold, and drop the hopeless ones."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from m2pi.sample import effective_rows
from search.cv.folds import Folds
from search.cv.grid import Point, Space
from search.cv.judge import Judge
from search.cv.rounds import Results
from search.cv.trial import Setting, Trial, make_trials

LEAST_ROWS = 150  # held-out predictions before anything is dropped
ENOUGH_ROWS = 8000  # held-out predictions, after which a subset is fitted on no further fold
PATHS = (8, 4)  # along β, that go on from each heat with as many independent units as LEAST_ROWS
BEHIND = 0.01  # the p-value at which a setting is behind the heat's best for good
LEAST_GAIN = 0.01  # the share of the leader's loss that is worth further fits,
FUTILE = 0.1  # and the p-value at which a setting will not gain that much


@dataclass
class Entrant:
    """A setting, with its held-out scores on each fold that it has run."""

    point: Point
    scores: dict[int, np.ndarray] = field(default_factory=dict)  # (classes, rows)
    failed: bool = False
    losses: dict[int, np.ndarray] = field(default_factory=dict)  # by the number of folds judged


def enough_folds(folds: Folds, judge: Judge) -> int:
    """Those worth ENOUGH_ROWS rows of equal weight. A rare class makes them worth less."""
    worth = effective_rows(judge.shares) * np.cumsum(np.bincount(folds.of_row)) / len(folds.of_row)
    return min(int(np.searchsorted(worth.round(), ENOUGH_ROWS)) + 1, folds.count)


class Heats:
    """The numbers of folds after which a race is judged. Without a `subset` the `last` is all."""

    def __init__(
        self, folds: Folds, judge: Judge, subset: int = 0, paths: tuple[int, int] = PATHS
    ) -> None:
        self.judge, self.subset, self.paths = judge, subset, paths
        self.order = np.argsort(folds.of_row, kind="stable")  # of the rows in scores and losses
        self.rows = np.append(0, np.cumsum(np.bincount(folds.of_row)))
        first, enough = int(np.searchsorted(self.rows, LEAST_ROWS)), enough_folds(folds, judge)
        self.last = enough if subset else folds.count
        self.counts = [*(count for count in (first, 2 * first) if count < self.last), self.last]

    def rows_of(self, count: int) -> np.ndarray:
        """The rows of the first `count` folds."""
        return self.order[: self.rows[count]]


class Race:
    """What one model has tried in some heats. Its methods yield rounds, as a strategy does."""

    def __init__(self, space: Space, heats: Heats, results: Results) -> None:
        self.space, self.heats, self.results = space, heats, results
        self.entrants: dict[Setting, Entrant] = {}
        self.trials: list[Trial] = []
        self.leader: Setting | None = None  # the best of those that have run every heat
        self._judges = {count: heats.judge.among(heats.rows_of(count)) for count in heats.counts}

    def run(self, points: Iterable[Point]) -> Iterator[Sequence[Trial]]:
        """Race those of the points that are new."""
        known = set(self.entrants)
        live = [setting for setting in self._enter(points) if setting not in known]
        for count, paths in zip(self.heats.counts[:-1], self.heats.paths, strict=False):
            if len(live) == 1 and self.leader is None:  # its folds can all run at once
                break
            yield from self._fit(live, count)
            live = self._survivors(live, count, paths)
        yield from self._finish(live)
        if self.leader is None:  # all that were kept have failed
            yield from self._finish(list(self.entrants))

    def complete(self, points: Iterable[Point], solver: str = "") -> Iterator[Sequence[Trial]]:
        """Fit the points in every heat. With a `solver` they are fitted anew, and one must lead."""
        settings = self._enter(points)
        if solver:
            self.entrants |= {one: Entrant(self.entrants[one].point) for one in settings}
        yield from self._finish(settings, solver)

    def losses(self, setting: Setting, count: int | None = None) -> np.ndarray:
        """Of the rows of the first `count` folds, or of all."""
        entrant, count = self.entrants[setting], count or self.heats.last
        if count not in entrant.losses:
            scores = np.hstack([entrant.scores[fold] for fold in range(count)]).T
            entrant.losses[count] = self._judges[count].judged(setting, scores).losses
        return entrant.losses[count]

    def loss(self, setting: Setting, count: int | None = None) -> float:
        """The mean of `losses`."""
        return self._judges[count or self.heats.last].mean(self.losses(setting, count))

    def finished(self, setting: Setting) -> bool:
        """Whether it has run every heat, and failed in none."""
        entrant = self.entrants[setting]
        return len(entrant.scores) == self.heats.last and not entrant.failed

    def best_paths(self, count: int) -> list[Point]:
        """The best point of each of the best few paths along β.

        On many rows a finite γ is far slower, so it must be clearly ahead of γ = ∞.
        """
        ranked = sorted(filter(self.finished, self.entrants), key=self.loss)
        plain = next((one for one in ranked if np.isinf(one.gamma)), None)
        judge, paths = self._judges[self.heats.last], dict[Setting, Point]()
        for one in ranked:
            if (
                plain is None
                or np.isinf(one.gamma)
                or judge.chance(self.losses(plain) - self.losses(one)) < BEHIND
            ):
                paths.setdefault(replace(one, beta=0.0), self.entrants[one].point)
        return list(paths.values())[:count]

    def _enter(self, points: Iterable[Point]) -> list[Setting]:
        settings = {self.space.setting(point): point for point in points}
        for setting, point in settings.items():
            self.entrants.setdefault(setting, Entrant(point))
        return list(settings)

    def _fit(
        self, settings: Collection[Setting], count: int, solver: str = ""
    ) -> Iterator[Sequence[Trial]]:
        trials = []
        for fold in range(count):
            entrants = ((setting, self.entrants[setting]) for setting in settings)
            lacking = [s for s, one in entrants if fold not in one.scores and not one.failed]
            trials += make_trials(lacking, [fold], solver, self.heats.subset)
        if trials:
            yield trials
        self.trials += trials
        for trial in trials:
            result = self.results(trial)
            assert result.scores is not None
            for setting, *fit in zip(trial.settings, result.scores, result.failures, strict=True):
                self.entrants[setting].scores[trial.fold] = fit[0]
                self.entrants[setting].failed |= bool(fit[1])

    def _finish(self, settings: list[Setting], solver: str = "") -> Iterator[Sequence[Trial]]:
        yield from self._fit(settings, self.heats.last, solver)
        finished = list(filter(self.finished, self.entrants))
        anew = [setting for setting in finished if solver and setting in settings]
        self.leader = min(anew or finished, key=self.loss, default=None)

    def _survivors(self, settings: list[Setting], count: int, paths: int) -> list[Setting]:
        """Those on the best few paths that are not clearly behind, and may yet beat the leader."""
        judge = self._judges[count]
        ranked = [one for one in settings if not self.entrants[one].failed]
        ranked.sort(key=lambda one: self.loss(one, count))
        bars = [(self.losses(best, count), BEHIND) for best in ranked[:1]]
        if self.leader is not None and 2 * count <= self.heats.last:  # later it saves little
            bars.append(((1 - LEAST_GAIN) * self.losses(self.leader, count), FUTILE))
        hopeful = [
            one
            for one in ranked
            if all(judge.chance(self.losses(one, count) - bar) > level for bar, level in bars)
        ]
        if judge.unit_of_row.max() + 1 < LEAST_ROWS:
            return hopeful
        kept = list(dict.fromkeys(replace(one, beta=0.0) for one in hopeful))[:paths]
        return [one for one in hopeful if replace(one, beta=0.0) in kept]
