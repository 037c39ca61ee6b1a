"""Trials and their scoring, with neither Ray nor MLflow."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import pdist
from sklearn.metrics import balanced_accuracy_score
from sklearn.preprocessing import StandardScaler

from benchmarks.in_process import run_rounds
from m2pi import M2SVM, MSVM, M2PiSVM, problem
from m2pi.model.files import read_model, write_model
from m2pi.solvers import clarabel as qp
from search.cv.prepare import Scaling
from search.cv.rounds import Tried
from search.cv.trial import Runner
from search.errors import SearchError
from search.job import plan_search
from search.options import Options
from search.result import Result
from search.select.bootstrap import estimate
from search.select.evaluate import evaluate
from search.select.refit import refit
from search.select.scores import score

# Numbers alone, solved so closely that a search and `plain_predictions` agree on every row.
PLAIN = {"ignore": ["colour", "lab_2"], "privileged": "lab_1", "tol": 1e-6}


def table(rows=90, seed=0):
    random = np.random.default_rng(seed)
    y = np.arange(rows) % 3
    clean = 2 * np.eye(3)[y] + 0.3 * random.normal(size=(rows, 3))
    frame = pd.DataFrame(clean + random.normal(size=clean.shape), columns=["a", "b", "c"])
    frame.loc[::7, "a"] = np.nan
    return frame.assign(
        colour=random.choice(["red", "green", "blue"], rows),
        lab_1=clean[:, 0],
        lab_2=np.where(clean[:, 1] > 1, "high", "low"),
        site=random.choice(["north", "south"], rows),
        y=y,
    )


def plan(frame, **flags):
    roles = {"label": "y", "task": "site", "privileged": "lab_*", "quiet": True, "solver": "smo"}
    axes = {"sigma": [0.05, 0.3], "beta": [1, 0.1], "gamma": [np.inf, 100], "rho": 2}
    return plan_search(frame, None, Options.from_keywords(roles | axes | flags))


def run(plan):
    rounds = run_rounds(plan)
    return [score(plan, tried, rounds.result) for tried in rounds.tried]


def findings(plan, scored=None):
    scored = scored or run(plan)
    winners = {one.grid.model: refit(plan, one.winner, one.calibration) for one in scored}
    return evaluate(plan, scored, winners, "id", "command")


def plain_predictions(train, test, setting):
    """What scikit-learn's scaler and the estimator predict, given only the `train` rows."""
    scaler = StandardScaler().set_output(transform="pandas").fit(train[["a", "b", "c"]])
    x, x_test = (
        scaler.transform(part[["a", "b", "c"]]).fillna(0).assign(site=part["site"])
        for part in (train, test)
    )
    model = M2PiSVM(task_column="site", solver="smo", tol=1e-6).set_params(
        rho={site: setting.get(f"rho:{site}", setting["rho"]) for site in train["site"]},
        **setting.filter(["sigma", "beta", "gamma", "transfer", "kernel"]),
    )
    model.fit(x, train["y"], X_star=StandardScaler().fit_transform(train[["lab_1"]]))
    return model.predict(x_test)


def assert_predicted_from_other_folds(scored, frame, fold_of_row):
    for position, setting in scored.grid.table.iterrows():
        for own in (fold_of_row == fold for fold in set(fold_of_row)):
            expected = plain_predictions(frame[~own], frame[own], setting)
            np.testing.assert_array_equal(scored.predictions[position, own], expected)


@pytest.mark.parametrize("kernel", ["rbf", "l1"])
def test_trials_and_refits_agree_with_the_estimator_on_transfer_gamma_and_a_tasks_own_rho(kernel):
    frame, new = table(), table(300, seed=1)
    axes = {"sigma": 0.3, "beta": 0.1, "gamma": [np.inf, 5], "transfer": [0, 0.5, 1]}
    search = plan(frame, **PLAIN, **axes, rho_task={"south": 0.1}, folds=2, kernel=kernel)
    (scored,) = run(search)
    assert_predicted_from_other_folds(scored, frame, search.folds.of_row)
    for position, setting in scored.grid.table.iterrows():
        predicted = refit(search, scored.grid.settings[position], None).model.predict(new)
        np.testing.assert_array_equal(predicted, plain_predictions(frame, new, setting))


@pytest.mark.parametrize("scaling", [Scaling(), Scaling("rank"), Scaling("rank", "on")], ids=repr)
@pytest.mark.parametrize("privileged", ["lab_*", "pca"])
def test_changing_a_folds_own_rows_changes_nothing_fitted_for_it(privileged, scaling):
    search = plan(table(), privileged=privileged, transfer=[0.5], sigma=0.1, **vars(scaling))
    before, own = search.training_data, search.folds.of_row == 0
    kept = np.flatnonzero(own)[:5]  # still predicted, so that the fits can be compared
    changed = own & ~np.isin(np.arange(90), kept)

    def spoil(values):
        return None if values is None else np.where(changed[:, None], 1e3 + values, values)

    after = replace(
        before,
        features=spoil(before.features),
        privileged=spoil(before.privileged),
        labels=np.where(own, 0, before.labels),
    )
    runners, trial = (
        [Runner(data, search.solver_config) for data in (before, after)],
        search.trials[0],
    )
    one, other = (runner.preparer(0).prepare(scaling, trial.kernel) for runner in runners)
    assert bool(len(one.preprocessor.knots)) == (scaling.scale == "rank")
    assert (one.relevances is not None and one.relevances.min() < 1) == (scaling.relevance == "on")
    np.testing.assert_equal(vars(one.preprocessor), vars(other.preprocessor))
    np.testing.assert_equal(vars(one.sample), vars(other.sample))
    results = [runner.run(trial) for runner in runners]
    np.testing.assert_array_equal(results[0].gaps, results[1].gaps)
    np.testing.assert_array_equal(results[0].predictions[:, :5], results[1].predictions[:, :5])
    assert (results[0].predictions != results[1].predictions).any()


def test_a_trial_gives_the_same_bytes_whatever_its_runner_ran_before():
    axes = {"kernel": ["rbf", "l1"], "scale": ["standard", "rank"], "relevance": ["off", "on"]}
    search = plan(table(), model="all", sigma=0.3, folds=2, transfer=[0, 0.5], **axes)
    used = Runner(search.training_data, search.solver_config)
    for trial in np.random.default_rng(0).permutation(search.trials):
        fresh = Runner(search.training_data, search.solver_config)
        np.testing.assert_equal(vars(used.run(trial)), vars(fresh.run(trial)))


@pytest.mark.parametrize(("kernel", "metric"), [("rbf", "sqeuclidean"), ("l1", "cityblock")])
def test_relevance_keeps_the_unit_of_sigma_and_reaches_the_saved_model(kernel, metric, tmp_path):
    frame = table()
    search = plan(frame, model="m2svm", kernel=kernel, scale="rank", relevance="on")
    setting = search.grids[0].settings[-1]
    plain, weighted = (
        search.whole.scaled("rank"),
        search.whole.prepare(setting.scaling, setting.kernel),
    )
    spreads = [pdist(one.sample.features, metric).mean() for one in (plain, weighted)]
    assert spreads[0] == pytest.approx(spreads[1])

    winner = refit(search, setting, None)
    assert list(winner.relevances)[-1] == "colour" and max(winner.relevances.values()) == 1
    write_model(winner.model, tmp_path / "model")
    x = np.column_stack([weighted.sample.tasks, weighted.sample.features])
    direct = M2SVM(sigma=0.3, beta=0.1, rho=2, kernel=kernel, task_column=0, tol=1e-6)
    np.testing.assert_allclose(
        read_model(tmp_path / "model").decision_function(frame),
        direct.fit(x, frame["y"]).decision_function(x),
        atol=0.05,
    )


@pytest.mark.parametrize("class_weight", [None, "balanced"])
def test_a_trials_scores_are_the_estimators(class_weight):
    frame = table().assign(w=np.arange(90) % 3 * 4 + np.arange(90) % 5 + 1)
    flags = {"model": "msvm", "weight": "w", "class_weight": class_weight}
    search = plan(frame, **PLAIN, **flags, sigma=0.3, beta=1)
    own, (trial, *_) = search.folds.of_row == 0, search.trials
    x = StandardScaler().fit(frame.loc[~own, list("abc")]).transform(frame[list("abc")])
    x, y = np.nan_to_num(x), frame["y"].to_numpy()
    model = MSVM(sigma=0.3, beta=1, tol=1e-6, class_weight=class_weight)
    scores = model.fit(x[~own], y[~own], frame["w"][~own]).decision_function(x[own])
    result = Runner(search.training_data, search.solver_config).run(trial)
    np.testing.assert_allclose(result.scores[0].T, scores, atol=1e-2)


def test_privileged_columns_do_not_reach_the_models_that_lack_them():
    other = table().assign(lab_1=lambda frame: frame["y"], lab_2="low")
    for one, two in zip(*(run(plan(t, model="all"))[::2] for t in (table(), other)), strict=True):
        np.testing.assert_array_equal(one.predictions, two.predictions)


def test_a_model_has_the_same_results_alone_as_among_others():
    for together in run(plan(table(), model="all")):
        (alone,) = run(plan(table(), model=together.grid.model))
        pd.testing.assert_frame_equal(alone.table, together.table)


def test_a_class_that_a_fold_lacks_counts_as_errors_and_shifts_no_other():
    frame = table()
    frame.loc[0, "y"] = -5
    (result,) = findings(plan(frame)).models
    assert result.cv.recall["-5"] == 0 and result.cv.error < 1 / 3
    assert any("never predicts" in note and "-5" in note for note in result.notes)


def test_a_fold_with_one_class_a_constant_column_or_no_privileged_values_is_still_scored():
    frame = table().assign(y=np.arange(90) == 0, c=np.arange(90) == 1)
    frame.loc[2:, ["lab_1", "lab_2"]] = np.nan
    (scored,) = run(plan(frame, transfer=[0, 0.5]))
    assert scored.table["cv_error"].notna().all()
    assert scored.table["cv_error"].min() == pytest.approx(1 / 90)


@pytest.mark.filterwarnings("ignore:tasks not seen in training")
def test_each_hospital_is_predicted_without_its_own_rows():
    frame = table()
    (scored,) = run(plan(frame, **PLAIN, group="site"))
    assert_predicted_from_other_folds(scored, frame, frame["site"].to_numpy())
    assert scored.table["cv_error"].min() < 0.4

    # Each hospital now names the classes in its own order, which only its own rows could teach.
    frame["site"] = np.repeat(["east", "north", "south"], 30)
    frame["y"] = (frame["y"] + frame.index // 30) % 3
    (scored,) = run(plan(frame, **PLAIN, group="site"))
    assert_predicted_from_other_folds(scored, frame, frame["site"].to_numpy())
    assert scored.table["cv_error"].min() > 2 / 3


@pytest.mark.parametrize("metric", ["error", "balanced"])
def test_every_reported_error_is_that_of_the_out_of_fold_predictions(metric):
    frame = table().assign(y=lambda frame: frame["y"].where(frame.index < 45, 0))
    frame["who"] = np.random.default_rng(0).integers(12, size=90)
    search = plan(frame, metric=metric, group="who")
    (scored,) = run(search)
    (result,) = findings(search, [scored]).models
    y, settings = frame["y"].to_numpy(), result.settings
    wrong = scored.predictions != y

    np.testing.assert_allclose(settings["cv_error"], wrong.mean(axis=1))
    balanced = [1 - balanced_accuracy_score(y, predicted) for predicted in scored.predictions]
    np.testing.assert_allclose(settings["balanced_error"], balanced)
    by_site = pd.Series(wrong[result.best]).groupby(frame["site"]).mean()
    assert result.cv.task_errors == pytest.approx(by_site.to_dict())
    np.testing.assert_array_equal(result.out_of_fold.predicted, scored.predictions[result.best])
    groups = pd.factorize(frame["who"])[0]
    effect = search.folds.feature_effect
    estimates = estimate({"m2pisvm": wrong.T}, y, groups, metric == "balanced", 0, effect)
    assert result.expected == estimates.expected["m2pisvm"]


def test_a_setting_that_stops_short_cannot_win_and_is_reported():
    search = plan(table(), model="msvm", sigma=0.01, beta=[1, 1e-7])
    (result,) = findings(
        replace(search, solver_config=replace(search.solver_config, max_passes=200))
    ).models
    assert result.settings["beta"][result.best] == 1
    assert result.settings["cv_error"].isna().tolist() == [False, True]
    assert any(note.startswith("1 of the settings failed") for note in result.notes)


def test_a_setting_that_fails_in_one_fold_neither_wins_nor_sways_the_expected_error():
    search = plan(table(), model="msvm", sigma=0.3, beta=[1, 1e-3])
    results = {}
    for trial in search.trials:
        result = Runner(search.training_data, search.solver_config).run(trial)
        result.predictions[1] = search.training_data.labels[search.folds.of_row == trial.fold]
        failures = np.array(["", "stopped short" if trial.fold == 3 else ""])
        results[trial] = replace(result, failures=failures)
    scored = score(search, Tried(search.grids[0], search.trials), results.get)
    (found,) = findings(search, [scored]).models
    assert found.settings["failure"].tolist() == ["", "fold 4: stopped short"]
    assert found.best == 0
    assert found.expected.value == pytest.approx(found.settings["cv_error"][0])


def test_if_every_setting_stops_short_the_search_fails_with_the_cause():
    search = plan(table(), model="msvm", sigma=0.01, beta=1e-7)
    with pytest.raises(SearchError, match=r"every setting of msvm failed.*duality gap"):
        run(replace(search, solver_config=replace(search.solver_config, max_passes=200)))


def test_a_tie_goes_to_the_simplest_setting_and_an_edge_is_pointed_out():
    found = findings(
        plan(
            table().assign(b=lambda frame: frame["y"], c=0),
            sigma=[0.3, 0.4],
            ignore=["a", "colour"],
            split_copies=True,
        )
    )
    (result,) = found.models
    assert (result.settings["cv_error"] == 0).all()
    assert result.settings.loc[result.best, ["sigma", "beta", "gamma"]].tolist() == [0.3, 1, np.inf]
    assert "the smallest σ (0.3) and the largest β (1)" in result.notes[0]
    assert "--transfer" in found.verdict[0]


def test_balanced_error_picks_the_winner_when_asked():
    frame = table(200).assign(y=lambda frame: (frame["y"] == 0) & (frame.index < 45))
    found = findings(plan(frame, model="msvm", metric="balanced", beta=[100, 1, 0.01]))
    settings = found.models[0].settings
    assert found.models[0].best == settings["balanced_error"].argmin()
    assert found.models[0].best != settings["cv_error"].argmin()
    assert found.guess_error == 0.5


def test_the_control_shuffles_privileged_rows_within_tasks_and_invents_none():
    frame = table()
    frame.loc[:9, ["lab_1", "lab_2"]] = np.nan
    plain, control = (
        plan(frame, shuffle_privileged=flag).whole.scaled("standard").sample
        for flag in (False, True)
    )
    assert np.isnan(control.privileged[:10]).all()
    assert (plain.privileged[10:, 0] != control.privileged[10:, 0]).mean() > 0.8
    values = [np.sort(sample.privileged[sample.tasks == 0, 0]) for sample in (plain, control)]
    np.testing.assert_array_equal(*values)
    rows = [np.column_stack([one.tasks, one.privileged])[10:].tolist() for one in (plain, control)]
    assert sorted(rows[0]) == sorted(rows[1])


def test_clarabel_alone_solves_a_search_as_smo_does():
    search = plan(table(), model="all", solver="clarabel", sigma=0.3, folds=2, tol=1e-6)
    cold = replace(
        search, solver_config=replace(search.solver_config, max_passes=1)
    )  # SMO gets no passes
    warm = replace(search, solver_config=replace(search.solver_config, solver="smo"))
    for clarabel, smo in zip(run(cold), run(warm), strict=True):
        assert clarabel.table["cv_error"].notna().all()
        assert (set(clarabel.solvers.flat), set(smo.solvers.flat)) == ({"clarabel"}, {"smo"})
        np.testing.assert_array_equal(clarabel.predictions, smo.predictions)


@pytest.mark.parametrize(
    ("asked", "failing", "by_setting", "overall", "where"),
    [
        ("clarabel", [], ["clarabel", "clarabel"], "clarabel", None),
        ("smo", [0, 1, 2, 3, "refit"], ["smo", "smo"], "smo", None),
        ("clarabel", [0, 1, 2, 3, "refit"], ["smo", "smo"], "smo", "4 of 4 fits and the refit"),
        ("auto", [0, 2], ["smo", "clarabel"], "clarabel+smo", "2 of 4 fits"),
        ("clarabel", [3], ["clarabel", "clarabel+smo"], "clarabel+smo", "1 of 4 fits"),
        ("clarabel", ["refit"], ["clarabel", "clarabel"], "clarabel+smo", "the refit"),
    ],
    ids=["never", "not asked", "always", "one setting", "one fit", "refit"],
)
def test_where_clarabel_fails_smo_is_named_and_a_note_says_so(
    asked, failing, by_setting, overall, where, monkeypatch
):
    fits, solve_clarabel = iter([0, 1, 2, 3, "refit"]), qp.solve_clarabel

    def solve(*arguments, solve=problem.solve):
        answer = (lambda sub: None) if next(fits) in failing else solve_clarabel
        monkeypatch.setattr(qp, "solve_clarabel", answer)
        return solve(*arguments)

    monkeypatch.setattr(problem, "solve", solve)
    found = findings(plan(table(), model="msvm", solver=asked, sigma=0.3, folds=2))
    result = Result(found, {"msvm": "run"}, {"msvm": "model"}, "report", 0, None)
    summary = result.summary["models"]["msvm"]
    assert result.settings["solver"].tolist() == by_setting
    assert found.models[0].solver == summary["solver"] == overall
    timely = " within its share of the time" * (asked == "auto")
    said = [f"Clarabel gave no answer{timely} in {where}, so SMO's answer stands there."]
    said *= bool(where)
    assert [note for note in summary["notes"] if "Clarabel" in note] == said


def test_clarabel_answers_even_where_smo_has_left_it_next_to_nothing():
    frame = pd.DataFrame(
        {"x": np.arange(90) % 3, "z": np.sin(np.arange(90)), "y": np.arange(90) % 3 > 0}
    )
    flags = {"label": "y", "model": "msvm", "split": "random", "quiet": True, "search": "grid"}
    (scored,) = run(plan_search(frame, None, Options.from_keywords(flags)))
    assert (scored.solvers == "clarabel").any() and not (scored.solvers == "smo").any()
