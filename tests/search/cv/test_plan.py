"""All that is decided before Ray starts: folds, grids, trials, and refusals."""

import shlex
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from search.cli import parser
from search.data import limits
from search.errors import InputError
from search.job import plan_search
from search.options import Options


def table(rows=120, seed=0):
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(random.normal(size=(rows, 3)), columns=["a", "b", "lab"])
    return frame.assign(y=np.arange(rows) % 3, site=random.choice(["north", "south"], rows))


def plan(frame=None, **flags):
    roles = {"label": "y", "task": "site", "privileged": "lab", "quiet": True, "search": "grid"}
    frame = table() if frame is None else frame
    return plan_search(frame, None, Options.from_keywords(roles | flags))


@settings(max_examples=15, deadline=None, derandomize=True, database=None)
@given(rows=st.integers(12, 150), folds=st.integers(2, 7), seed=st.integers(0, 99))
def test_folds_are_balanced_overall_by_class_and_by_task_and_class(rows, folds, seed):
    frame = table(rows, seed)
    of_row = plan(frame, folds=folds, seed=seed).folds.of_row
    for keys in ([np.zeros(rows)], [frame["y"]], [frame["y"], frame["site"]]):
        counts = pd.crosstab(keys, of_row)
        assert counts.shape[1] == folds
        assert (counts.max(axis=1) - counts.min(axis=1)).max() <= 1


def test_folds_follow_the_seed_and_not_the_model():
    folds = [plan(model=m, seed=s).folds.of_row for m, s in [("all", 0), ("msvm", 0), ("all", 1)]]
    assert (folds[0] == folds[1]).all()
    assert (folds[0] != folds[2]).any()


@settings(max_examples=15, deadline=None, derandomize=True, database=None)
@given(groups=st.integers(6, 70), seed=st.integers(0, 99))
def test_no_group_lies_on_both_sides_of_a_fold(groups, seed):
    frame = table().assign(who=np.random.default_rng(seed).integers(groups, size=120))
    of_row = plan(frame, group="who", seed=seed).folds.of_row
    assert (pd.Series(of_row).groupby(frame["who"]).nunique() == 1).all()
    assert set(of_row) == set(range(5))


def test_few_groups_give_a_fold_each_unless_more_were_asked_for():
    folds = plan(group="site").folds
    assert folds.count == 2
    assert "only 2 groups" in folds.notes[0]
    with pytest.raises(InputError, match="--folds 5 needs 5 groups"):
        plan(group="site", folds=5)


def test_copies_share_a_fold_even_if_every_row_has_one():
    twice = pd.concat([table(), table()])
    folds = plan(twice).folds
    assert (folds.of_row[:120] == folds.of_row[120:]).all()
    assert folds.notes[0].startswith("120 rows repeat")
    assert plan(twice, split_copies=True).folds.groups is None


def test_copies_join_the_groups_that_hold_them():
    frame = pd.concat([table(), table()[:5]]).assign(who=np.arange(125) // 5)
    assert len(set(plan(frame, group="who").folds.of_row[[0, 4, 120, 124]])) == 1


def test_a_coarse_table_is_not_grouped():
    folds = plan(table(300).round({"a": 0, "b": 0})).folds
    assert folds.groups is None
    assert "coarse" in folds.notes[0]


def test_scarce_classes_are_named():
    frame = table()
    frame.loc[:3, "y"] = [7, 7, 7, 9]
    few, alone = plan(frame).folds.notes
    assert "fewer rows than folds" in few and "7" in few
    assert "one row or group" in alone and "9" in alone


def test_default_axes_follow_the_scale_of_the_data():
    small, large = (
        plan(frame, scale="none").grids[0].table
        for frame in (table(), table().assign(a=lambda t: 10 * t["a"], b=lambda t: 10 * t["b"]))
    )
    assert len(small) >= 81
    np.testing.assert_allclose(large["sigma"], small["sigma"] / 100)
    np.testing.assert_allclose(large["gamma"], small["gamma"])
    finite = small[small["gamma_units"] == 3]
    assert finite["gamma"].max() > 10 * finite["gamma"].min()


def test_the_order_of_values_changes_nothing_and_the_simplest_setting_is_first():
    one = plan(sigma=[1, 2], beta=[1, 2], gamma=[5, np.inf], rho=[1, 2])
    other = plan(sigma=[2, 1, 2], beta=[2, 1], gamma=[np.inf, 5], rho=[2, 1])
    assert one.trials == other.trials
    first = one.grids[0].table.iloc[0]
    assert first[["sigma", "beta", "gamma", "rho"]].tolist() == [1, 2, np.inf, 2]
    grid = plan(gamma_units=[3, np.inf], transfer=[1, 0], rho_task={"south": [1, 2]}).grids[0]
    assert grid.table.iloc[0][["gamma_units", "transfer", "rho:south"]].tolist() == [np.inf, 0, 2]


def test_one_task_can_have_its_own_axis():
    grid = plan(rho=[1, 2], rho_task={"south": [5, 6]}).grids[0]
    assert {s.kernel.rho for s in grid.settings} == {(1, 5), (1, 6), (2, 5), (2, 6)}


def test_no_problem_is_fitted_twice_however_many_models_hold_it():
    every = plan(model="all", transfer=[])
    fits = [(t.fold, t.kernel, b, g) for t in every.trials for b in t.betas for g in t.gammas]
    assert len(fits) == len(set(fits))
    assert len(fits) == 5 * sum(len(grid.settings) for grid in every.grids if "pi" in grid.model)


def test_long_paths_are_split_into_many_trials_whatever_the_cpus():
    axes = {"sigma": 1, "rho": 1, "beta": range(1, 101), "gamma": range(1, 101)}
    assert len(plan(**axes).trials) > 1000
    assert plan(cpus=1, **axes).trials == plan(cpus=64, **axes).trials


def test_auto_is_clarabel_for_a_small_search_and_smo_beyond():
    assert plan().solver_config.solver == "clarabel"
    assert plan(table(1000)).solver_config.solver == "smo"
    assert plan(beta=range(1, 100)).solver_config.solver == "smo"


@pytest.mark.parametrize("search", ["grid", "adaptive"])
def test_auto_shares_under_a_minute_of_one_core_among_clarabels_fits(search):
    auto = plan(search=search)
    fits = auto.fits if search == "grid" else 5 * 2**4
    assert auto.final_solver == "clarabel" and 50 < fits * auto.solver_config.seconds < 60
    assert plan(search=search, solver="clarabel").solver_config.seconds == np.inf


def test_the_grid_is_the_papers_unless_an_axis_is_given():
    table = plan().grids[0].table
    assert len(table) == 5 * 4 * 2 * 3 and "transfer" not in table
    assert set(table["kernel"] + table["scale"] + table["relevance"]) == {"rbfstandardoff"}
    wider = plan(kernel=["l1", "rbf"], scale="rank", relevance=["on", "off"])
    assert len(wider.grids[0].table) == 4 * len(table) and wider.fits == 5 * 4 * len(table)


@pytest.mark.parametrize(
    ("flags", "model"),
    [
        ({}, "m2pisvm"),
        ({"privileged": None}, "m2svm"),
        ({"task": None}, "mpisvm"),
        ({"task": None, "privileged": "pca"}, "mpisvm"),
        ({"task": None, "privileged": None}, "msvm"),
    ],
)
def test_the_model_is_by_default_the_fullest_that_the_roles_allow(flags, model):
    assert [grid.model for grid in plan(**flags).grids] == [model]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ({"sigma": 0}, "--sigma takes positive"),
        ({"beta": np.inf}, "--beta takes positive, finite"),
        ({"gamma": [1, -1]}, "--gamma takes positive"),
        ({"rho": np.nan}, "--rho takes positive"),
        ({"rho_task": {"south": 0}}, "--rho-task south takes positive"),
        ({"rho_task": {"east": 1}}, "unknown task 'east'"),
        ({"transfer": 2}, "--transfer takes weights from 0 to 1"),
        ({"transfer": [], "model": "msvm"}, "--transfer needs --model"),
        ({"kernel": "linear"}, "--kernel takes rbf or l1, not 'linear'"),
        ({"relevance": True}, "--relevance takes off or on, not True"),
        ({"search": "random"}, "--search takes adaptive or grid"),
        ({"folds": 1}, "--folds takes a whole number from 2"),
        ({"model": "svm"}, "--model takes"),
        ({"model": "m2pisvm", "task": None, "ignore": "site"}, "m2pisvm needs --task"),
        ({"model": "m2pisvm", "privileged": None}, "m2pisvm needs --privileged"),
        ({"sigma": range(1, 300), "beta": range(1, 300)}, "the limit is 50,000"),
        ({"frame": table().assign(y="only")}, "only one class, 'only'"),
        ({"frame": table(1200).assign(y=np.arange(1200) // 2)}, "600 classes; the limit is 500"),
        ({"frame": table(200_001)}, "200,001 rows; the limit is 200,000"),
        ({"frame": table().assign(lab=1.0)}, "--privileged column is constant"),
        ({"frame": "digits"}, "--data digits is built in"),
    ],
)
def test_bad_input_is_named(flags, message):
    with pytest.raises(InputError, match=message):
        plan(**flags)


def test_a_job_too_large_for_the_container_is_refused_with_the_estimate(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "CONTAINER_LIMIT", tmp_path / "memory.max")
    limits.CONTAINER_LIMIT.write_text("1500000000\n")
    plan()
    with pytest.raises(InputError, match=r"needs about 2\.\d GB of memory, .* has 1\.5 GB"):
        plan(table(10_000))


def test_the_repeat_command_parses_back_to_the_same_options():
    options = Options.from_keywords(
        {
            "model": ["msvm", "m2pisvm"],
            "label": "-it's a $label",
            "privileged": ["a b", "lab_*"],
            "gamma": [float("inf"), 2.5],
            "rho_task": {"a=b, c": [1.0, 2.0]},
            "transfer": [],
            "kernel": ["l1", "rbf"],
            "scale": "none",
            "search": "adaptive",
            "shuffle_privileged": True,
            "seed": 3,
        }
    )
    flags = vars(parser().parse_args(shlex.split(options.command("my table.csv", None))[3:]))
    data, *_ = [flags.pop(name) for name in ("data", "test", "dry_run", "json")]
    assert data == "my table.csv"
    assert Options.from_keywords(flags) == options


@pytest.mark.parametrize("command", ["search.run", "search.reproduce"])
def test_help_imports_no_heavy_library(command):
    words = [sys.executable, "-X", "importtime", "-m", command, "--help"]
    done = subprocess.run(words, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "argparse" in imported
    assert not imported & {"numpy", "pandas", "ray", "mlflow"}
