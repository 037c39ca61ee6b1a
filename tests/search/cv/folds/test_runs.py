"""Rows that come in runs are noticed, are kept together, and give an error that holds."""

import itertools
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn import datasets

from benchmarks.coverage import SOURCES, series, simulate, subjects
from benchmarks.in_process import search_here
from search.job import plan_search
from search.options import Options
from search.paper.experiments import subset


def plan(frame, **flags):
    defaults = {"label": "y", "model": "msvm", "quiet": True}
    return plan_search(frame, None, Options.from_keywords(defaults | flags))


def folds(frame, **flags):
    return plan(frame, **flags).folds


def repeated(count=40, repeats=8, seed=0, **options):
    return subjects(np.random.default_rng(seed), count, repeats, **options)[0]


def parted(of_row, who):
    """How many subjects lie in more than one fold."""
    return int((pd.Series(of_row).groupby(np.asarray(who)).nunique() > 1).sum())


@pytest.mark.parametrize("count", [11, 23, 47])
@pytest.mark.parametrize(
    "options", [{}, {"by_label": True}, {"relabelled": 0.5}], ids=["mixed", "sorted", "varying"]
)
@pytest.mark.parametrize("timed", [False, True], ids=["dealt", "stretches"])
def test_no_subject_is_cut_in_two(count, options, timed):
    frame = repeated(count, 9, shared=0.97, columns=12, **options)
    found = folds(frame.assign(t=frame.index), time="t") if timed else folds(frame)
    assert (found.split, found.count) == ("runs", 5)
    assert parted(found.of_row, frame.index // 9) == 0
    assert np.bincount(found.of_row).max() < 0.4 * len(frame)
    assert sum("cut in runs" in note for note in found.notes) == 1


def test_speakers_who_each_go_through_all_classes_are_noticed():
    random = np.random.default_rng(0)
    speaker, y = np.arange(600) // 40, np.arange(600) % 10
    x = random.normal(size=(15, 10, 5))[speaker, y] + 0.3 * random.normal(size=(600, 5))
    found = folds(pd.DataFrame(x).assign(y=y))
    assert found.split == "runs"
    assert pd.crosstab(speaker, found.of_row).max(axis=1).sum() > 0.95 * 600


def test_a_subject_measured_once_in_each_task_is_noticed():
    frame = repeated(90, 3, shared=0.97, columns=12).assign(device=list("abc") * 90)
    found = folds(frame, task="device")
    assert found.split == "runs" and parted(found.of_row, frame.index // 3) == 0


def test_replicates_within_a_subject_do_not_hide_the_subject():
    frame = repeated(20, 5, columns=12).loc[np.arange(400) // 4].reset_index(drop=True)
    frame.iloc[:, :-1] += 0.02 * np.random.default_rng(1).normal(size=(400, 12))
    assert parted(folds(frame).of_row, frame.index // 20) == 0


def test_a_numbered_subject_column_does_not_pass_for_mere_sorting():
    frame = repeated()
    assert folds(frame.assign(who=frame.index // 8, visit=frame.index % 8)).split == "runs"


def test_a_time_series_is_cut_into_stretches_also_when_shuffled_with_its_time():
    frame = series(np.random.default_rng(0), 1000, 0.9)[0]
    found = folds(frame)
    assert found.split == "runs" and (np.diff(found.of_row) >= 0).all()
    dated = frame.assign(t=pd.date_range("2024-01-01", periods=1000, freq="h"))
    shuffled = dated.sample(frac=1, random_state=0)
    assert folds(shuffled, ignore="t").split == "random"
    assert (folds(shuffled, time="t").of_row == found.of_row[shuffled.index]).all()


def test_groups_stay_whole_and_in_order_of_time():
    frame = repeated().assign(who=np.arange(320) % 20, t=np.arange(320) % 20)
    assert folds(frame, group="who", ignore="t").split == "groups"
    found = folds(frame.assign(y=np.arange(320) % 2), group="who", time="t")
    assert found.split == "runs" and (np.diff(found.of_row[:20]) >= 0).all()
    assert parted(found.of_row, frame["who"]) == 0


def test_rows_of_one_time_share_a_fold():
    frame = repeated(300, 1).assign(day=np.arange(300) // 23)
    assert parted(folds(frame, time="day").of_row, frame["day"]) == 0


def test_split_overrides_what_the_rows_show():
    frame, independent = repeated(), repeated(320, 1)
    at_random = folds(frame, split="random")
    assert at_random.split == "random" and at_random.groups is None
    assert (at_random.of_row == folds(independent.assign(y=frame["y"])).of_row).all()
    assert (np.diff(folds(independent, split="runs").of_row) >= 0).all()


def test_the_papers_data_keeps_random_folds_and_unbounded_values_even_in_subsets():
    data = plan(repeated().assign(site="a"), task="site").dataset
    fixed = subset(replace(data, paper_protocol=True), "half", np.arange(160))
    assert (folds(data).split, folds(fixed).split) == ("runs", "random")
    wild = [
        plan(one).whole.scaled("standard").preprocessor.wild(np.full((1, 6), 99.0))
        for one in (data, fixed)
    ]
    assert [len(found) for found in wild] == [6, 0]


def test_independent_tables_are_seldom_taken_for_runs():
    random, taken = np.random.default_rng(0), []
    for _ in range(300):
        rows, columns, classes = random.integers([12, 1, 2], [400, 12, 6])
        y, site = random.integers([classes, 3], size=(rows, 2)).T
        x = random.standard_t(2, (rows, columns)) + y[:, None] * site[:, None]
        x = x.round(random.integers(3))
        x[random.random(x.shape) < random.choice([0, 0.2])] = np.nan
        frame = pd.DataFrame(x).assign(y=y, site=site)
        frame = frame.sort_values([["y"], ["site", "y"], ["site"]][random.integers(3)])
        taken.append(folds(frame, task="site").split == "runs")
    assert np.mean(taken) < 0.02


@pytest.mark.parametrize("name", ["iris", "wine", "breast_cancer"])
def test_classic_tables_of_independent_cases_keep_random_folds(name):
    frame = getattr(datasets, f"load_{name}")(as_frame=True).frame
    assert folds(frame, label="target").split == "random"


@pytest.mark.parametrize("keys", [["x0"], ["y", "x1"], ["colour", "x2"]])
@pytest.mark.parametrize("ascending", [True, False])
def test_a_table_that_is_merely_sorted_by_features_keeps_random_folds(keys, ascending):
    random = np.random.default_rng(0)
    x = random.normal(size=(500, 1)) + 0.4 * random.normal(size=(500, 3))
    frame = pd.DataFrame(x).add_prefix("x").assign(y=random.random(500) < 0.5)
    frame["colour"] = random.choice(["red", "blue"], 500)
    assert folds(frame.sort_values(keys, ascending=ascending)).split == "random"


def test_a_full_enumeration_in_order_keeps_random_folds():
    frame = pd.DataFrame(itertools.product(["high", "mid", "low"], repeat=5))
    assert folds(frame.assign(y=(frame == "low").sum(axis=1) > 1)).split == "random"


def test_near_copies_with_labels_by_coin_flip_are_not_learnt():
    frame = repeated(60, 6, gap=0, shared=0.98)
    honest, shuffled = (search_here(frame, split=s).models[0].expected for s in ("auto", "random"))
    assert honest.low < 0.5 < honest.high and shuffled.high < 0.15


@pytest.mark.parametrize("group", [None, "who"])
def test_few_subjects_without_a_mistake_leave_a_wide_interval(group):
    frame = repeated(12, 25, gap=20, columns=2, named=bool(group))
    found = search_here(frame, group=group).models[0].expected
    assert found.value == 0 and found.high > 0.12


@pytest.mark.parametrize(
    ("source", "least"), [("40 subjects × 8 rows", 0.88), ("60 independent rows", 0.92)]
)
def test_the_interval_covers_the_true_error_through_real_fits(source, least):
    assert simulate(SOURCES[source], 100, search="grid")["covered"].mean() >= least


def test_tiny_independent_tables_are_not_taken_for_runs_by_luck():
    assert sum(folds(repeated(60, 1, seed)).split == "runs" for seed in range(300)) <= 2


def test_subjects_whose_rows_are_only_somewhat_alike_are_noticed():
    tables = (repeated(40, 10, seed, shared=0.3) for seed in range(10))
    assert all(folds(frame).split == "runs" for frame in tables)


def test_plain_runs_are_found_and_dealt_as_their_groups_would_be():
    frame = repeated(shared=0.97, columns=20, named=True)
    assert (folds(frame, ignore="who").of_row == folds(frame, group="who").of_row).all()


def test_stretches_of_a_table_sorted_by_label_each_hold_every_class():
    frame = repeated(60, 6, classes=4, by_label=True)
    of_row = folds(frame.assign(t=frame.index), time="t").of_row
    assert (pd.crosstab(frame["y"], of_row) >= 6).all(axis=None)
