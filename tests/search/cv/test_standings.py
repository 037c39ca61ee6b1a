from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

from search.cv.standings import Standings
from search.job import plan_search
from search.options import Options


def test_a_setting_that_was_lucky_on_fewer_folds_or_rows_does_not_lead():
    flags = {"model": "msvm", "sigma": 0.01, "beta": 1, "folds": 2, "quiet": True}
    plan = plan_search("digits", None, Options.from_keywords(flags))
    standings, (first, second) = Standings(plan), plan.trials

    def add(trial, mistakes):
        predicted = plan.dataset.train.labels[plan.folds.of_row == trial.fold].copy()
        predicted[:mistakes] = -1
        standings.add(trial, SimpleNamespace(predictions=predicted[None], failures=np.array([""])))

    assert standings.best("msvm") is None
    add(first, 10)
    add(second, 20)
    add(replace(first, betas=(2.0,)), 0)
    for trial in plan.trials:
        add(replace(trial, subset=50), 0)
    assert standings.best("msvm") == pytest.approx(30 / 300)
    assert standings.best("m2svm") is None
