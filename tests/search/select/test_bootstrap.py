"""Simulations with known true errors. `pytest -s` prints the figures in docs/errors.md."""

from dataclasses import astuple, dataclass

import numpy as np
import pytest
from scipy import stats
from scipy.special import ndtr, ndtri

from search.metrics import ERROR
from search.select import bootstrap
from search.select.bootstrap import estimate
from search.select.verdict import verdict

RUNS = 200
ROWS = 300
GRIDS = {"msvm": (5, 5), "mpisvm": (5, 5, 3), "m2svm": (5, 5, 3), "m2pisvm": (5, 5, 3, 3)}
HOSPITALS = np.repeat(range(4), [100, 95, 65, 40])
SPEAKERS = np.repeat(range(15), 20)


@dataclass
class Search:
    wrong: np.ndarray  # (rows, settings)
    chances: np.ndarray  # the true chance of each mistake

    def winner(self, weights=None):
        return np.average(self.wrong, axis=0, weights=weights).argmin()

    def true_error(self, weights=None):
        return np.average(self.chances[:, self.winner(weights)], weights=weights)


def simulate(random, ease, best_error, grid=(5, 5, 3), bowl=0.6):
    """A search whose true error rises on all sides of `best_error`, one figure or one a row.

    A row is missed when a normal score falls below a threshold. Of the score's variance, 80% is
    the row's `ease`, which all models share, 5% is the model's own, and 15% varies smoothly over
    the grid, so that neighbouring settings make nearly the same mistakes.
    """
    points = np.stack(np.meshgrid(*(np.linspace(-1, 1, size) for size in grid)), axis=-1)
    points = points.reshape(-1, len(grid))
    waves = np.cos(1.5 * points @ random.normal(size=(len(grid), 24)) + random.uniform(0, 6.3, 24))
    waves /= np.linalg.norm(waves, axis=1, keepdims=True)
    distances = ((points - random.uniform(-0.5, 0.5, len(grid))) ** 2).mean(axis=1)
    thresholds = ndtri(np.reshape(best_error, (-1, 1))) + bowl * (distances - distances.min())
    scores = (
        np.sqrt(0.80) * ease[:, None]
        + np.sqrt(0.05) * random.normal(size=(len(ease), 1))
        + np.sqrt(0.15) * random.normal(size=(len(ease), 24)) @ waves.T
    )
    return Search(scores < thresholds, np.broadcast_to(ndtr(thresholds), scores.shape))


def grouped_ease(random, groups, group_variance):
    shared, own = random.normal(size=ROWS)[groups], random.normal(size=ROWS)
    return np.sqrt(group_variance) * shared + np.sqrt(1 - group_variance) * own


def plain(wrong, groups=None, seed=0):
    rows = len(next(iter(wrong.values())))
    return estimate(wrong, np.zeros(rows, dtype=int), groups, balanced=False, seed=seed)


def compare(best_errors, grids=GRIDS, runs=RUNS, groups=None, bowl=0.6):
    """Yield the searches of several models on the same rows, and their estimates."""
    random = np.random.default_rng(0)
    for run in range(runs):
        ease = random.normal(size=ROWS) if groups is None else grouped_ease(random, groups, 0.3)
        searches = {
            name: simulate(random, ease, error, grids[name], bowl)
            for name, error in best_errors.items()
        }
        wrong = {name: search.wrong for name, search in searches.items()}
        yield searches, plain(wrong, groups, run)


def covers_difference(searches, found):
    (pair,) = found.differences
    truth = searches[pair.model].true_error() - searches[pair.baseline].true_error()
    return pair.estimate.low <= truth <= pair.estimate.high


def claims(found):
    sentences = verdict(found.differences, (), False, ERROR)
    return [not sentence.startswith("Cross-validation cannot tell") for sentence in sentences]


def share(name, outcomes):
    print(f"\n{name}: {np.mean(outcomes):.1%}", end=" ")
    return np.mean(outcomes)


def test_on_coin_flips_the_best_error_flatters_and_the_expected_error_does_not():
    random = np.random.default_rng(0)
    best, expected = [], []
    for run in range(RUNS):
        wrong = simulate(random, random.normal(size=100), 0.5, GRIDS["m2pisvm"], bowl=0).wrong
        best.append(wrong.mean(axis=0).min())
        expected.append(plain({"m2pisvm": wrong}, seed=run).expected["m2pisvm"].value)
    assert share("best error", best) < 0.45
    assert share("expected error", expected) == pytest.approx(0.5, abs=0.015)


@pytest.mark.parametrize(
    ("best_error", "groups", "group_variance"),
    [
        pytest.param(0.15, np.arange(ROWS), 0.0, id="independent rows"),
        pytest.param(0.004, np.arange(ROWS), 0.0, id="often no mistake"),
        pytest.param(0.15, HOSPITALS, 0.2, id="4 hospitals"),
        pytest.param(0.15, SPEAKERS, 0.4, id="15 speakers"),
        pytest.param(0.15, np.repeat(range(210), [1] * 200 + [10] * 10), 1.0, id="repeated rows"),
    ],
)
def test_the_interval_covers_the_winners_true_error(request, best_error, groups, group_variance):
    random = np.random.default_rng(0)
    covered = []
    for run in range(RUNS):
        search = simulate(random, grouped_ease(random, groups, group_variance), best_error)
        found = plain({"m2svm": search.wrong}, groups, run).expected["m2svm"]
        covered.append(found.low <= search.true_error() <= found.high)
    assert share(request.node.callspec.id, covered) >= 0.9


@pytest.mark.parametrize("rare_error", [0.2, 0.85])
def test_the_interval_covers_a_balanced_error_with_a_class_of_five_rows(rare_error):
    random = np.random.default_rng(0)
    labels = np.repeat([0, 2, 7], [200, 95, 5])
    weights = 1 / np.bincount(labels)[labels]
    covered = []
    for run in range(RUNS):
        search = simulate(random, random.normal(size=ROWS), np.where(labels == 7, rare_error, 0.1))
        found = estimate({"msvm": search.wrong}, labels, None, True, run).expected["msvm"]
        covered.append(found.low <= search.true_error(weights) <= found.high)
    assert share(f"five-row class at {rare_error}", covered) >= 0.9


@pytest.mark.parametrize(
    "options",
    [{}, {"bowl": 0.0}, {"groups": SPEAKERS}, {"groups": HOSPITALS}],
    ids=["bowl", "flat", "15 speakers", "4 hospitals"],
)
def test_two_equally_good_models_are_seldom_told_apart(request, options):
    runs = list(compare({"msvm": 0.15, "m2pisvm": 0.15}, **options))
    assert share(f"false claims, {request.node.callspec.id}", [claims(f) for _, f in runs]) <= 0.1
    assert share("difference covered", [covers_difference(*run) for run in runs]) >= 0.9


def test_two_pairs_for_each_question_do_not_double_the_false_claims():
    tasks, privileged = np.transpose([claims(f) for _, f in compare(dict.fromkeys(GRIDS, 0.15))])
    assert share("false claims on tasks", tasks) <= 0.1
    assert share("false claims on privileged features", privileged) <= 0.1


@pytest.mark.parametrize(
    ("grid", "runs", "power"), [((5, 5), 1000, 0.7), ((5, 5, 3, 3), 500, 0.6)], ids=str
)
def test_a_gain_of_five_points_is_usually_found_at_300_rows(grid, runs, power):
    helped, paired_test, covered = [], [], []
    for searches, found in compare({"msvm": 0.15, "m2svm": 0.10}, GRIDS | {"m2svm": grid}, runs):
        helped.append(verdict(found.differences, (), False, ERROR)[0].startswith("Tasks helped"))
        covered.append(covers_difference(searches, found))
        base, model = (search.wrong[:, search.winner()] * 1.0 for search in searches.values())
        paired_test.append((model - base).mean() < -1.96 * (model - base).std() / np.sqrt(ROWS))
    assert share(f"gain found on {grid}", helped) >= power
    share("by a paired test that ignores the search", paired_test)
    assert share("gain covered", covered) >= 0.9


def test_the_estimate_is_that_of_a_plain_loop_over_resampled_groups(monkeypatch):
    monkeypatch.setattr(bootstrap, "BATCH_CELLS", 1)
    random = np.random.default_rng(0)
    wrong = random.random((640, 12)) < 0.2
    labels = random.permutation(np.repeat([0, 1], [512, 128]))
    groups = random.permutation(np.arange(640) % 9)

    draws = np.random.default_rng(5)
    missed, left_out = np.zeros(640), np.zeros(640)
    for _ in range(bootstrap.RESAMPLES):
        drawn = draws.integers(9, size=9)
        rows = np.concatenate([np.flatnonzero(groups == group) for group in drawn])
        winner = (np.where(labels[rows], 4, 1) @ wrong[rows]).argmin()
        left_out += ~np.isin(groups, drawn)
        missed += ~np.isin(groups, drawn) & wrong[:, winner]
    by_class = [(missed / left_out)[labels == label].mean() for label in (0, 1)]

    found = estimate({"msvm": wrong}, labels, groups, balanced=True, seed=5)
    assert found.expected["msvm"].value == pytest.approx(np.mean(by_class))


@pytest.mark.parametrize("mistakes", [0, 30, 300])
def test_one_setting_gets_its_own_error_and_the_agresti_coull_interval(mistakes):
    found = plain({"msvm": (np.arange(ROWS) < mistakes)[:, None]}).expected["msvm"]
    t = stats.t.ppf(0.975, ROWS - 1)
    rows = ROWS / {0: 1, 30: 1.125, 300: 1.625}[mistakes]  # for the training rows that folds share
    centre = (rows * mistakes / ROWS + t**2 / 2) / (rows + t**2)
    margin = t * np.sqrt(centre * (1 - centre) / (rows + t**2))
    wanted = np.clip([mistakes / ROWS, centre - margin, centre + margin], 0, 1)
    assert astuple(found) == pytest.approx(wanted, abs=1e-4)


def test_balanced_error_weighs_classes_equally():
    labels = (np.arange(100) < 10).astype(int)
    wrong = {"msvm": (labels == 1)[:, None]}
    assert estimate(wrong, labels, None, True, 0).expected["msvm"].value == pytest.approx(0.5)


def test_copies_of_a_row_add_no_certainty():
    random = np.random.default_rng(0)
    wrong = simulate(random, random.normal(size=100), 0.2).wrong
    once = plain({"msvm": wrong}).expected["msvm"]
    copied = plain({"msvm": wrong.repeat(5, axis=0)}, np.arange(500) // 5).expected["msvm"]
    assert astuple(copied) == pytest.approx(astuple(once), abs=0.002)


def test_identical_models_differ_by_zero_within_an_open_interval():
    wrong = np.random.default_rng(0).random((ROWS, 20)) < 0.2
    (pair,) = plain({"msvm": wrong, "mpisvm": wrong}).differences
    assert pair.estimate.low < pair.estimate.value == 0 < pair.estimate.high


def test_a_models_estimate_does_not_depend_on_the_other_models_or_their_order():
    random = np.random.default_rng(0)
    wrong = {name: random.random((ROWS, 20)) < 0.2 for name in ("m2pisvm", "msvm", "m2svm")}
    together = plain(wrong)
    for name in wrong:
        assert plain({name: wrong[name]}).expected[name] == together.expected[name]
    pairs = [(pair.model, pair.baseline) for pair in together.differences]
    assert pairs == [("m2svm", "msvm"), ("m2pisvm", "msvm"), ("m2pisvm", "m2svm")]
    for pair in together.differences:
        gap = together.expected[pair.model].value - together.expected[pair.baseline].value
        assert pair.estimate.value == pytest.approx(gap)


def test_winners_are_picked_by_their_margins_and_scored_by_their_mistakes():
    wrong, labels = np.arange(200)[:, None] < [20, 40], np.zeros(200, int)
    margins = np.where(wrong, [-1, -0.01], 1)  # the second errs more often, but only just
    found = [
        estimate({"msvm": wrong}, labels, None, False, 0, None, m) for m in ({}, {"msvm": margins})
    ]
    assert [one.expected["msvm"].value for one in found] == pytest.approx([0.1, 0.2], abs=0.003)


def test_a_pick_by_margins_among_coin_flips_expects_no_better_than_chance():
    def expected(seed):
        margins = np.random.default_rng(seed).normal(size=(100, 40))
        found = estimate(
            {"msvm": margins < 0}, np.zeros(100), None, False, 0, None, {"msvm": margins}
        )
        return found.expected["msvm"].value

    assert np.mean(list(map(expected, range(60)))) == pytest.approx(0.5, abs=0.015)
