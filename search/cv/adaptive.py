"""The adaptive search: what each model races next. docs/adaptive.md describes its steps."""

from collections.abc import Generator, Iterator, Sequence
from itertools import chain, pairwise, zip_longest
from typing import Any

import numpy as np

from search.cv.axes import AXES, Parameter
from search.cv.folds import Folds
from search.cv.grid import Point, Range, Space, cross
from search.cv.judge import Judge
from search.cv.race import LEAST_GAIN, PATHS, Heats, Race, enough_folds
from search.cv.rounds import Results, Strategy, Tried
from search.cv.subsets import subset_sizes
from search.cv.trial import Setting, Trial
from search.metrics import Metric

MOST_SIGMA_PER_BETA = 100  # at the opening: a narrow kernel fits its rows without a small penalty
FALSE_OWN_RHO = 0.05  # the chance that some task is tried with a ρ of its own for no reason
MOST_OWN_RHOS = 3
PROMOTED = 4  # paths that go on from a subset to more rows
FINALISTS = 2  # and to all rows, where those are too many to climb on
CLIMB_SUBSET = 6000  # they are too many after a larger subset than this

Steps = Iterator[Sequence[Trial]]


def stages(folds: Folds, judge: Judge, rows: int) -> list[Heats]:
    """On each subset of a fold's `rows`, and then on all of them."""
    early = [Heats(folds, judge, size) for size in subset_sizes(rows)]
    paths = (min(enough_folds(folds, judge), 2), 1) if early else PATHS
    return [*early, Heats(folds, judge, paths=paths)]


def adaptive(spaces: Sequence[Space], heats: Sequence[Heats], final_solver: str) -> Strategy:
    """Each model goes its own way, as it would alone. A trial that several ask for is run once.

    `final_solver` is empty, unless another solver than the search's is to fit a final grid.
    """

    def strategy(results: Results) -> Generator[Sequence[Trial], None, Sequence[Tried]]:
        models = [[Race(space, stage, results) for stage in heats] for space in spaces]
        for asked in zip_longest(*(_search(races, final_solver) for races in models), fillvalue=()):
            yield sorted(chain(*asked), key=lambda trial: trial.representation)
        return list(map(_tried, models))

    return strategy


def opening(space: Space, metric: Metric) -> list[Point]:
    """Each representation with each σ and β, at the middle ρ, and the simplest γ and transfer.

    The classes are weighted as the metric weighs them.
    """
    values = {}
    for one, own in space.ranges.items():
        start = len(own.values) // 2 if one.axis.needs == "tasks" else 0
        values[one.column] = own.values[start : start + 1] if one.axis.needs else own.values
    values["class_weight"] = (values["class_weight"][-1 if metric.by_class else 0],)
    free = not {"sigma", "beta"} & space.given.keys()
    points = cross({}, values)
    return [p for p in points if not free or p["sigma"] <= MOST_SIGMA_PER_BETA * p["beta"]]


def final_size(space: Space) -> int:
    """The most settings in the final grid."""
    return 2 ** sum(len(own.ladder) > 1 for own in _final_axes(space).values())


def _tried(races: Sequence[Race]) -> Tried:
    points = {setting: one.point for race in races for setting, one in race.entrants.items()}
    trials = [trial for race in races for trial in race.trials]
    return Tried(races[0].space.grid(list(points.values())), trials, races[-1].leader)


def _search(races: Sequence[Race], final_solver: str) -> Steps:
    """Explore on the fewest rows. With more, only the best go on, and σ, β and ρ may follow."""
    yield from _explore(races[0])
    ranges = {one.column: own for one, own in races[0].space.ranges.items()}
    ranges = {name: ranges[name] for name in ("sigma", "beta", "rho") if name in ranges}
    for before, race in pairwise(races):
        costly = before.heats.subset > CLIMB_SUBSET
        few = costly and race is races[-1]
        yield from race.run(before.best_paths(FINALISTS if few else PROMOTED))
        if race.leader is not None and not costly:
            yield from _climb(race, ranges)
    if final_solver and races[-1].leader is not None:
        yield from races[-1].complete(_final_grid(races[-1]), final_solver)


def _explore(race: Race) -> Steps:
    ranges = {one.column: own for one, own in race.space.ranges.items()}
    later = [one.column for one in race.space.ranges if one.axis.needs and one.column != "transfer"]
    shape = {name: ranges[name] for name in ("sigma", "beta")}

    yield from race.run(opening(race.space, race.heats.judge.metric))
    if race.leader is None:
        return
    yield from _climb(race, shape)
    for other, along in ("class_weight", ["beta"]), ("transfer", ["sigma", "beta"]):
        if other in ranges and len(ranges[other].values) > 1:
            best = _best(race)
            near = {name: _near(ranges[name], best[name]) for name in along}
            yield from race.run(cross(best, near | {other: ranges[other].values}))
            yield from _climb(race, shape)
    if later:
        best = _best(race)
        path = {"beta": _near(ranges["beta"], best["beta"])}
        yield from race.run(cross(best, path | {name: ranges[name].values for name in later}))
        shape |= {name: ranges[name] for name in later}
        yield from _climb(race, shape)
    space = race.space
    if "rho" in ranges and len(space.tasks) > 1 and not {"rho", "rho_task"} & space.given.keys():
        yield from _refine_tasks(race, shape)


def _climb(race: Race, ranges: dict[str, Range]) -> Steps:
    """Step from the leader along each of these axes, past any edge, until the gain stops."""
    while True:
        best, before = _best(race), _loss(race)
        near = {name: _near(own, best[name]) for name, own in ranges.items()}
        steps = (cross(best, {"beta": near["beta"], name: near[name]}) for name in ranges)
        yield from race.run(chain(*steps))
        if _loss(race) >= (1 - LEAST_GAIN) * before:
            return


def _refine_tasks(race: Race, ranges: dict[str, Range]) -> Steps:
    """Give a small ρ to the few tasks that pooling harms, so that the others can pool more."""
    rho = ranges["rho"]
    pooled, apart = rho.ladder[0], rho.values[-1]
    probes = cross(best := _best(race), {"rho": (pooled, min(apart, best["rho"]))})
    yield from race.complete(probes)
    odd = _harmed_tasks(race, *map(race.space.setting, probes))
    if not odd:
        return
    few = min(MOST_OWN_RHOS, len(race.space.tasks) // 2)
    own = [Parameter(AXES["rho"], task).column for task in odd[:few]]
    others = {"beta": _near(ranges["beta"], best["beta"]), "rho": (best["rho"], rho.ladder[1])}
    starts = ({**best, **dict.fromkeys(own, value)} for value in (apart, rho.ladder[-2]))
    yield from race.run(chain(*(cross(start, others) for start in starts)))
    if own[0] in _best(race):
        yield from _climb(race, ranges | dict.fromkeys(own, rho))


def _harmed_tasks(race: Race, pooled: Setting, apart: Setting) -> list[str]:
    """Those whose rows clearly do worse when `pooled`, the clearest first."""
    if not (race.finished(pooled) and race.finished(apart)):
        return []
    rows, names = race.heats.rows_of(race.heats.last), race.space.tasks
    harm = race.losses(pooled) - race.losses(apart)
    tasks = race.space.whole.training_data.tasks[rows]
    chances = sorted(
        (race.heats.judge.among(rows[tasks == task]).chance(harm[tasks == task]), names[task])
        for task in np.unique(tasks)
    )
    return [name for chance, name in chances if chance < FALSE_OWN_RHO / len(names)]


def _final_grid(race: Race) -> list[Point]:
    """The leader's σ, β, γ and ρ, each with its simpler neighbour, in every combination."""
    best, axes = _best(race), _final_axes(race.space)
    return cross(best, {name: _near(own, best[name])[:2] for name, own in axes.items()})


def _final_axes(space: Space) -> dict[str, Range]:
    return {
        one.column: own
        for one, own in space.ranges.items()
        if one.task is None and not one.axis.domain.closed
    }


def _near(own: Range, value: Any) -> Sequence[Any]:
    """The value, and its neighbours on the ladder."""
    place = own.ladder.index(value)
    return own.ladder[max(place - 1, 0) : place + 2]


def _best(race: Race) -> Point:
    assert race.leader is not None
    return race.entrants[race.leader].point


def _loss(race: Race) -> float:
    assert race.leader is not None
    return race.loss(race.leader)
