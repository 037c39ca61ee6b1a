"""Copies do not flatter the error, and the repeats of a coarse table do not spoil it."""

import numpy as np
import pandas as pd
import pytest

from benchmarks.in_process import search_here
from search.job import plan_search
from search.options import Options

GRID = {"sigma": [0.1, 0.4, 1.6], "beta": [1, 0.06]}


def flips(rows, columns, rare=0.5, yes=0.5, seed=0):
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(1 * (random.random((rows, columns)) < yes))
    return frame.assign(y=random.random(rows) < rare)


def expected(frame, **flags):
    return search_here(frame, **GRID | flags).models[0].expected


def folds(frame, **flags):
    defaults = {"label": "y", "model": "msvm", "quiet": True}
    return plan_search(frame, None, Options.from_keywords(defaults | flags)).folds


@pytest.mark.parametrize(
    ("rows", "columns", "times"), [(200, 10, 4), (600, 9, 2), (150, 6, 5), (200, 10, None)]
)
@pytest.mark.parametrize("shuffled", [False, True])
def test_copied_coin_flips_on_yes_no_columns_give_chance(rows, columns, times, shuffled):
    errors = []
    for seed in range(8):
        frame, random = flips(rows, columns, seed=seed), np.random.default_rng(seed)
        frame = frame.loc[frame.index.repeat(times or random.integers(2, 7, rows))]
        frame = frame.sample(frac=1, random_state=0) if shuffled else frame
        errors.append(expected(frame).value)
    assert np.mean(errors) == pytest.approx(0.5, abs=0.06)
    assert expected(frame, split_copies=True, split="random").value < 0.4


@pytest.mark.parametrize(("columns", "yes"), [(7, 0.5), (10, 0.5), (12, 0.15)])
def test_an_oversampled_class_gives_chance(columns, yes):
    frame = flips(500, columns, rare=0.1, yes=yes)
    extra = frame[frame["y"]].sample(400, replace=True, random_state=0)
    frame = pd.concat([frame, extra])
    assert expected(frame).value > 0.4
    assert expected(frame, split_copies=True).value < 0.3


@pytest.mark.parametrize(("columns", "times"), [(3, 1), (5, 1), (5, 3)])
def test_a_rule_that_must_be_memorised_in_a_coarse_table_is_learnt(columns, times):
    frame = flips(300, columns)
    frame["y"] = frame.iloc[:, :columns].sum(axis=1) % 2
    assert expected(pd.concat([frame] * times)).value < 0.02


def test_a_coarse_table_of_related_columns_gets_its_true_error():
    random = np.random.default_rng(0)
    cause = random.normal(size=(6000, 1))
    frame = pd.DataFrame(cause + random.normal(size=(6000, 6)) > 0).astype(int)
    frame["y"] = cause[:, 0] + 0.5 * random.normal(size=6000) > 0
    found = search_here(frame[:1000], frame[1000:], **GRID).models[0]
    assert found.expected.value == pytest.approx(found.test_error, abs=0.04)


def test_a_column_that_varies_by_rounding_alone_hides_no_copy():
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(50, 3))).assign(y=[0, 1] * 25)
    of_row = folds(pd.concat([frame.assign(dose=0.3), frame.assign(dose=0.1 + 0.2)])).of_row
    assert (of_row[:50] == of_row[50:]).all()


@pytest.mark.parametrize("link", ["an empty row", "a row of the next patient"])
def test_copies_do_not_chain_groups_into_a_giant_fold(link):
    x = np.random.default_rng(0).normal(size=(400, 4))
    x[:360:10] = np.nan if link == "an empty row" else x[11:371:10]
    who = np.arange(400) // 10
    found = folds(pd.DataFrame(x).assign(y=np.arange(400) % 3, who=who), group="who")
    assert 70 <= np.bincount(found.of_row).min() <= np.bincount(found.of_row).max() <= 90
    assert (pd.Series(found.of_row).groupby(who).nunique() == 1).all()


def test_the_common_rows_of_related_columns_are_not_held_out_whole():
    frame = flips(400, 3)
    frame = frame.assign(y=frame.iloc[:, :3].sum(axis=1) % 2, again=frame[0])
    assert expected(frame).value < 0.02
