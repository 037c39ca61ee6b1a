"""The estimators as scikit-learn classifiers, and the inputs that have broken other SVMs."""

import pickle
import tracemalloc
import warnings

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import ColumnTransformer
from sklearn.datasets import make_blobs
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils import check_array
from sklearn.utils.estimator_checks import check_estimator

from m2pi import M2SVM, MSVM, M2PiSVM, MPiSVM

X, Y = make_blobs(60, 4, centers=3, cluster_std=4.0, random_state=0)
X = StandardScaler().fit_transform(X)
TASK = np.arange(60) % 2
X_STAR = X[:, :2] + np.eye(3)[Y, :2]
TABLE = pd.DataFrame(X, columns=list("abcd")).assign(site=np.array(["north", "south"])[TASK])
SOLVERS = ["smo", "clarabel"]


def fit(table=TABLE, y=Y, x_star=X_STAR, **options):
    return M2PiSVM(**{"task_column": "site"} | options).fit(table, y, X_star=x_star)


def privileged_from(X):
    """scikit-learn's checks know nothing of X_star, so the two classes below make one up."""
    return np.cos(check_array(X, input_name="X")[:, :2])


class CheckedMPiSVM(MPiSVM):
    def fit(self, X, y, sample_weight=None):
        return super().fit(X, y, privileged_from(X), sample_weight)


class CheckedM2PiSVM(M2PiSVM):
    def fit(self, X, y, sample_weight=None):
        return super().fit(X, y, privileged_from(X), sample_weight)


@pytest.mark.parametrize(
    "estimator",
    [MSVM(), M2SVM(solver="smo"), CheckedMPiSVM(solver="smo"), CheckedM2PiSVM()],
    ids=lambda estimator: type(estimator).__name__,
)
def test_passes_scikit_learns_checks(estimator):
    results = check_estimator(estimator, on_skip=None)
    passed = {result["check_name"] for result in results if result["status"] == "passed"}
    assert len(passed) > 40
    assert {
        "check_sample_weight_equivalence_on_dense_data",
        "check_class_weight_classifiers",
    } < passed


def test_works_in_a_pipeline_inside_grid_search():
    scale = ColumnTransformer(
        [("scale", StandardScaler(), list("abcd"))],
        remainder="passthrough",
        verbose_feature_names_out=False,
    ).set_output(transform="pandas")
    pipeline = Pipeline([("scale", scale), ("svm", M2PiSVM(task_column="site"))])
    grid = GridSearchCV(pipeline, {"svm__sigma": [1e3, 0.1]}, cv=3, error_score="raise")
    grid.fit(TABLE, Y, svm__X_star=X_STAR)
    assert grid.best_params_ == {"svm__sigma": 0.1}
    assert grid.score(TABLE, Y) > 0.8


@pytest.mark.parametrize("labels", [["ant", "bee", "cat"], [-1, 7, 40]])
def test_names_of_labels_and_tasks_do_not_change_the_model(labels):
    labels = np.array(labels)
    plain = fit(np.column_stack([X, TASK]), task_column=-1, rho={0: 1.0, 1: 4.0})
    named = fit(y=labels[Y], rho={"north": 1.0, "south": 4.0})
    expected = plain.decision_function(np.column_stack([X, TASK]))
    np.testing.assert_allclose(named.decision_function(TABLE), expected, atol=1e-6)
    assert named.predict(TABLE).tolist() == labels[expected.argmax(axis=1)].tolist()


def test_a_task_column_of_words_can_be_given_by_index_in_a_list_of_rows():
    rows = TABLE.to_numpy().tolist()
    assert fit(rows, task_column=4).predict(rows).tolist() == fit().predict(TABLE).tolist()


def test_one_class_is_an_error_but_a_task_with_one_class_is_not():
    with pytest.raises(ValueError, match="one class"):
        fit(y=np.zeros(60))
    table = TABLE.assign(site=np.where(Y == 0, "only", "rest"))
    assert (fit(table).predict(table)[Y == 0] == 0).all()


def test_two_classes_have_one_score_whose_sign_is_the_prediction():
    model = fit(y=Y > 0)
    assert model.decision_function(TABLE).shape == (60,)
    assert ((model.decision_function(TABLE) > 0) == model.predict(TABLE)).all()


def test_repeated_rows_with_conflicting_labels_give_both_solvers_the_same_answer():
    rows = np.tile(np.arange(30), 3)
    labels = np.concatenate([Y[:30], Y[:30], Y[30:]])
    smo, clarabel = (
        fit(TABLE.iloc[rows], labels, X_STAR[rows], solver=solver, tol=1e-8) for solver in SOLVERS
    )
    assert smo.converged_ and clarabel.converged_
    assert smo.objective_ == pytest.approx(clarabel.objective_, rel=1e-7)
    np.testing.assert_allclose(
        smo.decision_function(TABLE), clarabel.decision_function(TABLE), atol=1e-3
    )
    cold = fit(TABLE.iloc[rows], labels, X_STAR[rows], solver="clarabel", max_iter=1, tol=1e-7)
    assert (cold.solver_, cold.converged_) == ("clarabel", True)
    np.testing.assert_allclose(
        smo.decision_function(TABLE), cold.decision_function(TABLE), atol=1e-3
    )


def test_constant_columns_change_nothing():
    model = fit(TABLE.assign(e=7.0), x_star=np.column_stack([X_STAR, np.ones(60)]))
    np.testing.assert_allclose(
        model.decision_function(TABLE.assign(e=7.0)), fit().decision_function(TABLE), atol=1e-4
    )
    flat = fit(TABLE.assign(a=1, b=1, c=1, d=1), x_star=np.ones((60, 1)))
    assert np.isfinite(flat.decision_function(TABLE)).all()


def test_features_far_from_the_origin_lose_no_precision():
    near, far = (
        MSVM(solver="smo").fit(X + shift, Y).decision_function(X + shift) for shift in (0, 1e7)
    )
    np.testing.assert_allclose(near, far, atol=0.02)


def test_a_fit_that_stops_short_warns_and_names_scale():
    with pytest.warns(ConvergenceWarning, match="scale"):
        model = MSVM(solver="smo", beta=1e-4, max_iter=20).fit(X * [1e6, 1, 1, 1], Y)
    assert not model.converged_
    assert model.duality_gap_ > model.tol
    assert model.n_iter_ <= 20


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize("value", [1e-8, 1e8])
@pytest.mark.parametrize("name", ["beta", "gamma", "sigma", "rho"])
def test_extreme_values_are_solved_or_reported(name, value, solver):
    with warnings.catch_warnings(record=True, action="always") as caught:
        model = fit(solver=solver, max_iter=5000, **{name: value})
    warned = [warning.category for warning in caught]
    fell_back, stopped_short = model.solver_ != solver, not model.duality_gap_ <= model.tol
    assert warned == [UserWarning] * fell_back + [ConvergenceWarning] * stopped_short
    assert np.isfinite(model.decision_function(TABLE)).all()


@pytest.mark.parametrize(
    ("solver", "max_iter"), [("smo", None), ("clarabel", None), ("clarabel", 1)]
)
def test_a_kernel_of_low_rank_is_solved(solver, max_iter):
    table = TABLE.assign(a=np.sign(TABLE["a"]), b=0, c=0, d=0)
    assert fit(table, x_star=np.sign(X_STAR[:, :1]), solver=solver, max_iter=max_iter).converged_


def test_a_fit_keeps_near_its_cache_size():
    x, y = make_blobs(2000, cluster_std=3.0, random_state=0)
    model = MSVM(solver="smo", cache_size=2).fit(x, y)  # compiles, which would be counted
    tracemalloc.start()
    model.fit(x, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert model.converged_
    assert peak < 8 * 2**20  # half of the kernel, in single precision


def test_read_only_arrays_fit_and_predict():
    arrays = [np.column_stack([X, TASK]), Y.copy(), X_STAR.copy()]
    for array in arrays:
        array.flags.writeable = False
    model = fit(*arrays, task_column=4, solver="smo")
    before = model.predict(arrays[0])
    for array in model.classifier_.to_arrays().values():
        array.flags.writeable = False
    assert (model.predict(arrays[0]) == before).all()


def test_an_estimator_pickled_with_no_name_for_its_kernel_predicts():
    model = fit(transfer=0.5)
    expected = model.decision_function(TABLE)
    del vars(model.classifier_)["kernel"]
    loaded = pickle.loads(pickle.dumps(model))
    np.testing.assert_array_equal(loaded.decision_function(TABLE), expected)


@pytest.mark.parametrize("table", [TABLE.iloc[:, ::-1], TABLE.assign(e=1), TABLE.drop(columns="a")])
def test_other_columns_at_prediction_are_an_error(table):
    with pytest.raises(ValueError, match="feature names"):
        fit().predict(table)


def test_an_unseen_task_is_scored_by_the_shared_classifier():
    model = fit(rho={"north": 1.0, "south": 4.0})
    with pytest.warns(UserWarning, match="'east'"):
        scores = model.decision_function(TABLE.assign(site="east"))
    support = model.classifier_.support
    kernel = np.exp(-model.sigma_ * ((X[:, None] - support) ** 2).sum(axis=2))
    np.testing.assert_allclose(scores, kernel @ model.classifier_.coef, atol=1e-9)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"x_star": None}, "needs privileged features"),
        ({"x_star": X_STAR[:50]}, "X has 60 rows, but X_star has 50"),
        ({"x_star": X_STAR * [1, np.nan]}, "row 0 of X_star is partly NaN"),
        ({"rho": {"north": 1.0}}, "no value for the tasks .'south'."),
        ({"rho": {"north": 1.0, "south": 0}}, "rho must be a positive"),
        ({"task_column": "place"}, "'place' is not the name"),
        ({"table": TABLE.assign(site=[None] + ["a"] * 59)}, "empty cell"),
        ({"beta": np.inf}, "beta must be a positive"),
        ({"sigma": -1}, "sigma must be a positive"),
        ({"gamma": np.nan}, "gamma must be a positive"),
        ({"solver": "loqo"}, "solver must be one of"),
    ],
)
def test_bad_input_is_named(options, message):
    with pytest.raises(ValueError, match=message):
        fit(**options)


def test_auto_is_clarabel_only_where_that_is_quick():
    assert MSVM().fit(X, Y).solver_ == "clarabel"
    assert MSVM().fit(*make_blobs(1200, random_state=0)).solver_ == "smo"
    assert MSVM().fit(*make_blobs(300, centers=20, random_state=0)).solver_ == "smo"


def test_clarabel_improves_on_the_start_that_smo_gives_it():
    smo, clarabel = (fit(solver=solver) for solver in SOLVERS)
    best = fit(solver="smo", tol=1e-9).objective_
    assert (smo.solver_, clarabel.solver_) == ("smo", "clarabel")
    assert best - clarabel.objective_ < 0.1 * (best - smo.objective_)


@pytest.mark.parametrize("solver", ["auto", "clarabel"])
def test_a_fit_that_clarabel_does_not_answer_is_named_as_smos(solver, monkeypatch):
    expected = fit(solver="smo", tol=1e-6).decision_function(TABLE)
    monkeypatch.setattr("m2pi.solvers.clarabel.solve_clarabel", lambda sub: None)
    with pytest.warns(UserWarning, match="Clarabel gave no answer") as caught:
        model = fit(solver=solver, tol=1e-6)
    assert (model.solver_, model.converged_, len(caught)) == ("smo", True, 1)
    np.testing.assert_allclose(model.decision_function(TABLE), expected, atol=1e-9)


def test_a_fit_that_neither_solver_finishes_has_not_converged(monkeypatch):
    monkeypatch.setattr("m2pi.solvers.clarabel.solve_clarabel", lambda sub: None)
    with (
        pytest.warns(UserWarning, match="Clarabel gave no answer"),
        pytest.warns(ConvergenceWarning, match="smo reached its cap"),
    ):
        model = fit(solver="clarabel", max_iter=1)
    assert (model.solver_, model.converged_) == ("smo", False)
