"""The adaptive search through real fits, with neither Ray nor MLflow."""

import random
from contextlib import closing

import numpy as np
import pandas as pd
import pytest

from benchmarks.in_process import run_rounds, search_here
from search.cv.journal import open_journal
from search.cv.rounds import Rounds
from search.cv.trial import Runner
from search.job import conclude, plan_search
from search.options import Options
from search.report import entries

PAPERS = {"kernel": "rbf", "scale": "standard", "relevance": "off"}


def table(rows, rule, columns=2, seed=0):
    x = np.random.default_rng(seed).normal(size=(rows, columns))
    return pd.DataFrame(x).add_prefix("x").assign(y=rule(*x.T[:2]))


def sites(rows=300, seed=0):
    """The label follows `lab`, of which the features are noisy readings."""
    rng = np.random.default_rng(seed)
    lab = rng.normal(size=rows)
    x = pd.DataFrame(lab[:, None] + rng.normal(size=(rows, 4))).add_prefix("x")
    return x.assign(lab=lab, site=rng.choice(["a", "b"], rows), y=lab > 0)


def plan(frame, **flags):
    shared = {"label": "y", "solver": "smo", "quiet": True}
    return plan_search(frame, None, Options.from_keywords(shared | flags))


def winner(result):
    return result.settings.iloc[result.best]


@pytest.fixture(scope="module")
def every():
    """A search of all four models, and its rounds."""
    search = plan(sites(), model="all", task="site", privileged="lab", solver="auto")
    rounds = run_rounds(search)
    return rounds, conclude(search, rounds, "id", "command")


def test_it_moves_past_an_edge_until_the_gain_stops_and_leaves_a_given_axis_alone():
    frame = table(500, lambda a, b: np.sin(9 * a) > 0, columns=2).drop(columns="x1")
    (free,) = search_here(frame, **PAPERS).models
    assert winner(free)["sigma"] >= 10 * 0.5 and winner(free)["cv_error"] < 0.06
    assert free.settings["beta"].min() > 1e-4 and not any("edge" in note for note in free.notes)

    (fixed,) = search_here(frame, beta=[300, 100], **PAPERS).models
    assert set(fixed.settings["beta"]) == {300, 100}
    assert f"β ({winner(fixed)['beta']:g}); a wider" in fixed.notes[0] and "σ" not in fixed.notes[0]


def test_a_given_sigma_means_the_grid_and_even_when_raced_keeps_the_papers_distances():
    flags = {"task": "site", "privileged": "lab", "sigma": [0.05, 0.2]}
    assert not plan(sites(), **flags).options.adaptive
    (tried,) = run_rounds(plan(sites(), search="adaptive", **flags)).tried
    assert set(tried.grid.table["sigma"]) == {0.05, 0.2} and "transfer" not in tried.grid.table
    assert tried.grid.table[list(PAPERS)].drop_duplicates().to_dict("records") == [PAPERS]


def test_it_costs_a_small_part_of_its_grid_and_settles_the_representation_first(every):
    settings = every[1].models[-1].settings
    assert len(settings.groupby(list(PAPERS))) == 8
    assert set(settings["transfer"]) == {0, 0.5, 1}
    later = settings.query("rho != 2 or gamma_units == 3")
    assert len(later.groupby([*PAPERS, "transfer"])) == 1
    assert {0.4, 10} <= set(later["rho"]) and {3, np.inf} <= set(later["gamma_units"])


def test_a_dropped_setting_has_only_its_own_folds_errors_and_is_recorded_as_dropped(every):
    findings = every[1]
    result = findings.models[0]
    dropped = result.settings["dropped"] != ""
    assert 0.5 < dropped.mean() < 1 and not dropped[result.best]
    totals = ["cv_error", "balanced_error", "cv_loss"]
    assert (dropped == result.settings[totals].isna().T).all(axis=None)
    for child, gone in zip(entries.children(findings, result), dropped, strict=True):
        folds = sum(key.startswith("fold_") for key in child.entry.metrics)
        assert child.status == ("KILLED" if gone else "FINISHED")
        assert child.entry.tags.get("m2pi.dropped", "after 5 of 5 folds")[6] == str(folds)
        assert (folds < 5) == gone == child.entry.metrics.keys().isdisjoint(totals)


def test_nothing_is_dropped_on_a_table_too_small_to_tell():
    (result,) = search_here(sites(60), ignore=["site", "lab"], kernel="rbf").models
    assert result.settings["cv_error"].notna().all()


def test_under_auto_the_winner_comes_from_a_whole_grid_that_clarabel_solved(every):
    for result, axes in zip(every[1].models, (2, 3, 3, 4), strict=True):
        final = result.settings.query("solver == 'clarabel'")
        sizes = final.filter(["sigma", "beta", "gamma_units", "rho"]).nunique().tolist()
        assert sizes == [2] * axes and len(final) == 2**axes and final["cv_error"].notna().all()
        assert result.best == final["cv_loss"].idxmin()
        assert result.solver == "clarabel" and "smo" in set(result.settings["solver"])


def test_asked_for_clarabel_it_gives_clarabel_every_fit():
    (result,) = search_here(sites(40), ignore="site", solver="clarabel", folds=2, **PAPERS).models
    assert set(result.settings["solver"]) == {"clarabel"}


def test_a_model_is_searched_as_it_would_be_alone_and_shares_its_opening(every):
    rounds, together = every
    flags = {"model": "mpisvm", "task": "site", "privileged": "lab", "solver": "auto"}
    (alone,) = search_here(sites(), **flags).models
    pd.testing.assert_frame_equal(alone.settings, together.models[1].settings)
    assert alone.expected == together.models[1].expected
    assert len(rounds.done) < 0.75 * sum(len(tried.trials) for tried in rounds.tried)


def test_trials_in_any_order_and_a_resume_in_every_round_change_nothing(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    search = plan(sites(400), task="site", privileged="lab", scale="rank", kernel="l1")
    straight, ran, lives = run_rounds(search), [], 0
    while len(ran) < len(straight.done):
        with closing(open_journal(search.identity(), resume=True)) as journal:
            rounds, lives = Rounds(search.strategy, journal), lives + 1
            runner, now = Runner(search.training_data, search.solver_config), rounds.open.values()
            for trial in random.Random(lives).sample(list(now), (len(now) + 2) // 2):
                rounds.add(trial, runner.run(trial).to_bytes())
                ran.append(trial.key)
            if not rounds.open:
                (found,) = conclude(search, rounds, "", "").models
    (expected,) = conclude(search, straight, "", "").models
    assert lives > 8 and sorted(ran) == sorted(straight.done)
    pd.testing.assert_frame_equal(found.settings, expected.settings)
    assert (found.best, found.expected) == (expected.best, expected.expected)


@pytest.mark.parametrize("odd", [True, False], ids=["one task differs", "all are alike"])
def test_a_task_gets_its_own_rho_only_if_it_differs(odd):
    frame = table(900, lambda a, b: a * b > 0).assign(site=np.arange(900) % 9)
    frame["y"] ^= odd & (frame["site"] == 4)
    (result,) = search_here(frame, model="m2svm", task="site", **PAPERS).models
    own = winner(result).filter(like="rho:")
    assert ("rho:4" in own and own["rho:4"] < winner(result)["rho"]) if odd else own.empty
    assert ("4" in [one.task for one in result.axes]) == odd


def test_settings_that_fail_are_passed_over_even_if_they_led(monkeypatch):
    def run(self, trial, run=Runner.run):
        result = run(self, trial)
        failing = trial.fold == 4 and trial.kernel.sigma > 0.5
        return type(result)(**vars(result) | {"failures": np.full(len(result.gaps), "x" * failing)})

    monkeypatch.setattr(Runner, "run", run)
    frame = table(400, lambda a, b: np.sin(4 * a) > 0)
    (result,) = search_here(frame, sigma=[0.01, 5], search="adaptive").models
    assert winner(result)["sigma"] == 0.01 and result.expected.value > 0.2


def test_the_balanced_metric_picks_by_a_loss_in_which_the_rare_class_counts_as_much():
    frame = table(600, lambda a, b: (a > 0.3) + 2 * (np.abs(a + 1 + b / 5) < 0.15)).drop(
        columns="x1"
    )
    plain, balanced = (
        search_here(frame, metric=m, **PAPERS).models[0] for m in ("error", "balanced")
    )
    assert winner(plain)["cv_loss"] < 0.9 * winner(balanced)["cv_loss"]
    assert [one.best for one in (plain, balanced)] == [
        one.settings["cv_loss"].idxmin() for one in (plain, balanced)
    ]
    assert not winner(plain)[["sigma", "beta"]].equals(winner(balanced)[["sigma", "beta"]])


def test_where_most_rows_must_be_wrong_it_still_beats_guessing():
    y = np.arange(2400) % 8
    x = np.random.default_rng(0).normal(size=(2400, 12)) + 0.8 * np.eye(8, 12)[y]
    frame = pd.DataFrame(x).add_prefix("x").assign(y=y)
    (result,) = search_here(frame[:400], frame[400:]).models
    assert result.best == result.settings["cv_error"].idxmin()
    assert max(result.test_error, result.expected.value) < 0.78


def test_one_missing_value_code_costs_under_two_points():
    clean = table(150, lambda a, b: a > 0)
    coded = clean.assign(x0=clean["x0"].mask(clean.index == clean["y"].idxmax(), 9999))
    errors = [search_here(frame).models[0].expected.value for frame in (clean, coded)]
    assert errors[1] < errors[0] + 0.02 < 0.05


def test_ten_columns_of_noise_cost_under_three_points_and_the_real_two_lead():
    noisy = table(2300, lambda a, b: a**2 + b**2 > 1.4, columns=12)
    plain, found = (
        search_here(frame[:300], frame[300:]).models[0]
        for frame in (noisy[["x0", "x1", "y"]], noisy)
    )
    assert found.test_error < plain.test_error + 0.03
    assert set(list(found.relevances)[:2]) == {"x0", "x1"}
