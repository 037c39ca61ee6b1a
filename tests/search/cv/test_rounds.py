"""A strategy of several rounds, with neither Ray nor MLflow."""

import random
from contextlib import closing
from dataclasses import dataclass

import numpy as np
import pytest

from m2pi.training import KernelSetting
from search.cv.journal import open_journal
from search.cv.prepare import Scaling
from search.cv.rounds import Rounds
from search.cv.trial import Trial, TrialResult


def trial(sigma):
    return Trial(0, KernelSetting(sigma), (1.0,), (np.inf,))


def climb(results):
    """Move towards the σ with the least gap, until it is in the middle."""
    centre = None
    best = 1.0
    while best != centre:
        centre = best
        yield (trials := [trial(centre * step) for step in (0.5, 1, 2)])
        best = min(trials, key=lambda one: results(one).gaps[0]).kernel.sigma


def run(seed, resume=False, most=100):
    ran = []
    with closing(open_journal({}, resume)) as journal:
        rounds = Rounds(climb, journal)
        while rounds.open and len(ran) < most:
            one = random.Random(seed + len(ran)).choice(list(rounds.open.values()))
            gap, nothing = np.array([abs(one.kernel.sigma - 8)]), np.array([""])
            for _ in ("once", "and again, as after a lost worker"):
                result = TrialResult(np.zeros((1, 1)), gap, nothing, nothing, np.zeros((1, 1)))
                rounds.add(one, result.to_bytes())
            ran.append(one.kernel.sigma)
        return ran, sorted(one.kernel.sigma for one in rounds.done.values())


@pytest.mark.parametrize("stop", range(7))
def test_any_order_and_any_interruption_give_the_same_trials_once_each(tmp_path, monkeypatch, stop):
    monkeypatch.chdir(tmp_path)
    before, _ = run(stop, most=stop)
    after, done = run(stop, resume=True)
    assert sorted(before + after) == done == [0.5, 1, 2, 4, 8, 16]


def test_a_trial_comes_back_from_its_config():
    kernel = KernelSetting(0.1, (2.0, 4.0), 0.5, kernel="l1")
    one = Trial(3, kernel, (1.0, 0.5), (np.inf, 30.0), Scaling("rank", "on"), "clarabel")
    assert Trial.from_config(one.config()) == one


def test_a_new_axis_at_its_default_changes_no_key():
    @dataclass(frozen=True)
    class Later(KernelSetting):
        degree: int = 2

    keys = [Trial(0, Later(0.1, degree=degree), (1.0,), (np.inf,)).key for degree in (2, 3)]
    assert keys[0] == trial(0.1).key != keys[1]
