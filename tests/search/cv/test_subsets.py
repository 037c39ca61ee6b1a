"""Large tables, played by a small one whose subsets start at 100 rows."""

import numpy as np
import pandas as pd
import pytest

from benchmarks.in_process import run_rounds
from search.cv import duration, plan, race, subsets
from search.cv.trial import Runner
from search.job import conclude, plan_search
from search.options import Options
from search.report.text import describe_plan


def table(rows, seed=0):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.normal(size=(rows, 3))).add_prefix("x")
    lab = frame["x0"] ** 2 + frame["x1"] + rng.normal(0, 0.3, rows)
    return frame.assign(lab=lab, site=rng.choice(["a", "b"], rows), y=lab > 1)


def planned(frame, test=None, **flags):
    roles = {"label": "y", "task": "site", "privileged": "lab", "solver": "smo", "quiet": True}
    return plan_search(frame, test, Options.from_keywords(roles | flags))


@pytest.fixture(scope="module")
def searched():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(subsets, "LEAST_ROWS", 100)
        patch.setattr(race, "ENOUGH_ROWS", 500)
        patch.setattr(plan, "SCALE_CELLS", 1500)
        search = planned(table(1500), table(3000, seed=1))
        rounds = run_rounds(search)
    return search, rounds, conclude(search, rounds, "id", "command").models[0]


def test_only_a_few_settings_see_all_rows_and_the_winner_is_one_of_them(searched):
    search, rounds, result = searched
    trials = rounds.tried[0].trials
    assert list(dict.fromkeys(trial.subset for trial in trials)) == [100, 400, 0]
    assert {trial.fold for trial in trials if trial.subset} == {0, 1}
    whole = {setting for trial in trials if not trial.subset for setting in trial.settings}
    assert len(whole) < len(result.settings) / 4 and rounds.tried[0].winner in whole
    assert result.expected.low < result.test_error < min(result.expected.high, 0.1)
    assert "They train on 100 rows" in describe_plan(search, in_full=False)


def test_a_setting_has_only_the_errors_of_the_most_rows_that_it_saw(searched):
    search, rounds, result = searched
    for setting, (_, row) in zip(
        rounds.tried[0].grid.settings, result.settings.iterrows(), strict=True
    ):
        own = [trial for trial in rounds.tried[0].trials if setting in trial.settings]
        last = {trial.fold: trial for trial in own if trial.subset == own[-1].subset}
        assert row.filter(regex=r"fold_\d_error").notna().sum() == len(last)
        guesses = rounds.result(last[0]).predictions[last[0].settings.index(setting)]
        labels = search.training_data.labels[search.folds.of_row == 0]
        assert row["fold_1_error"] == pytest.approx((guesses != labels).mean())
        if own[-1].subset:
            assert row["dropped"].endswith(f"on {own[-1].subset} rows") and np.isnan(
                row["cv_error"]
            )


def test_a_subset_holds_none_of_its_folds_rows(searched):
    search = searched[0]
    rows = Runner(search.training_data, search.solver_config).preparer(1, 400).rows
    assert len(rows) == 400 and set(search.folds.of_row[rows]) == {0, 2, 3, 4}


def test_gamma_keeps_its_unit_when_some_rows_set_the_scales(searched):
    found = searched[2].settings.query("gamma_units == 3").iloc[0]
    axes = {name: found[name] for name in ("sigma", "rho", "kernel", "scale")}
    (grid,) = planned(table(1500), gamma_units=3, beta=1, **axes).grids
    assert found["gamma"] == pytest.approx(grid.table["gamma"][0], rel=0.2)


def test_a_subset_keeps_rare_classes_and_their_true_shares():
    labels = np.repeat([0, 3, 5], [50_000, 400, 7])
    rows, weights = subsets.subset(labels, 3000)
    assert np.bincount(labels[rows])[[3, 5]].tolist() == [250, 7] and len(set(rows)) < 3300
    np.testing.assert_allclose(
        np.bincount(labels[rows], weights) / 3000, np.bincount(labels) / len(labels)
    )


def test_a_rare_class_that_counts_as_much_is_screened_on_more_folds():
    frame = table(20_000).assign(y=lambda rows: rows["lab"] > 6)
    plans = (planned(frame, metric=metric) for metric in ("error", "balanced"))
    assert [race.enough_folds(one.folds, one.judge) for one in plans] == [2, 5]


@pytest.mark.parametrize(("rows", "sizes"), [(8999, []), (9000, [3000]), (48_000, [5300, 16_000])])
def test_each_subset_is_a_third_of_the_next(rows, sizes):
    assert subsets.subset_sizes(rows) == sizes


def test_the_papers_grid_uses_no_subset_and_its_forecast_grows_with_rows_and_falls_with_cpus():
    small, large, shared = (
        planned(table(rows), search="grid", cpus=cpus)
        for rows, cpus in [(6000, 1), (12_000, 1), (12_000, 4)]
    )
    assert not any(trial.subset for trial in large.trials)
    assert 3 < duration.seconds(large) / duration.seconds(small) < 5
    assert 3 < duration.seconds(large) / duration.seconds(shared) < 4
    assert describe_plan(shared, in_full=False).endswith(" seconds on 4 CPUs.")
