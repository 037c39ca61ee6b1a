import subprocess
import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from m2pi.classifier import Classifier
from m2pi.model.cells import TableError
from m2pi.model.columns import Column, encode
from m2pi.model.predictor import Model
from m2pi.preprocessing import Preprocessor

pytestmark = pytest.mark.filterwarnings("error")

VALUES = np.array([[1.0, 0], [2, 1], [np.nan, 1], [4, np.nan], [5, 0], [7, 1]])
TASKS = np.array([0, 1, 0, 1, 0, 1])
FRAME = pd.DataFrame(
    {"dose": VALUES[:, 0], "ward": ["3", "10", "10", None, "3", "10"], "site": ["1", "2"] * 3}
)


@pytest.fixture
def model():
    preprocessor = Preprocessor.fit(VALUES, np.array([False, True]), "standard")
    coef = np.eye(3)[[0, 1, 2, 0, 1, 2]]
    classifier = Classifier(preprocessor.transform(VALUES), coef, TASKS, np.array([1.0, 0.5]), 2.0)
    columns = (Column("dose"), Column("ward", ("3", "10")))
    return Model(columns, "site", ("1", "2"), (-1, 7, 40), preprocessor, classifier)


def scores(model, tasks=TASKS):
    return model.classifier.scores(model.preprocessor.transform(VALUES), tasks)


def test_predictions_are_the_users_labels_and_scores_follow_the_classes(model):
    assert model.predict(FRAME).tolist() == [-1, 7, 40, -1, 7, 40]
    assert_allclose(model.decision_function(FRAME), scores(model))


@pytest.mark.parametrize(
    "frame",
    [
        FRAME[["site", "ward", "dose"]].assign(extra="x"),
        FRAME.rename(columns=lambda name: f" {name.upper()}"),
        FRAME.astype(float),
        FRAME.astype(float).astype("Int64"),
        FRAME.astype(float).astype("str"),
        FRAME.astype("category"),
        FRAME.assign(site=pd.Series([1, 2.0, "1", 2, 1.0, "2"], dtype=object)),
        FRAME.astype(float).to_numpy(),
        FRAME.to_numpy(),
    ],
)
def test_column_order_and_the_types_of_cells_make_no_difference(model, frame):
    assert_allclose(model.decision_function(frame), scores(model))


def test_an_array_keeps_the_layout_of_the_array_that_was_searched(model):
    model = replace(model, columns=(Column("x1"), Column("x2", ("3", "10"))), task_column="x0")
    array = FRAME[["site", "dose", "ward"]].to_numpy()
    assert_allclose(model.decision_function(array), scores(model))


def test_two_classes_give_one_score_that_is_positive_for_the_second(model):
    classifier = replace(model.classifier, coef=model.classifier.coef[:, :2])
    model = replace(model, classes=("no", "yes"), classifier=classifier)
    assert_array_equal(model.decision_function(FRAME) > 0, model.predict(FRAME) == "yes")


@pytest.mark.parametrize(("site", "shown"), [("9", "'9'"), ("1a", "'1a'"), (None, "empty")])
def test_an_unseen_task_goes_to_the_shared_classifier_with_a_warning(model, site, shown):
    with pytest.warns(UserWarning, match=f"'site' holds .*{shown}.*shared"):
        found = model.decision_function(FRAME.assign(site=site))
    assert_allclose(found, scores(model, np.full(6, -1)))
    assert not np.allclose(found, scores(model))


def test_an_unseen_category_is_named(model):
    with pytest.warns(UserWarning, match="'ward' holds 'icu'"):
        assert np.isfinite(model.decision_function(FRAME.assign(ward="icu"))).all()


@pytest.mark.parametrize(
    ("categories", "cells", "codes"),
    [
        (("01", "02"), [2, 1], [1, 0]),
        (("01", "1"), ["01", "1", "1.0"], [0, 1, 1]),
        (("01", "001"), ["1"], [-1]),
        (("1", "2"), ["01", "2e0"], [0, 1]),
        (("1.0", "2.50"), [1.0, 2.5], [0, 1]),
        (("FALSE", "TRUE"), [True, False], [1, 0]),
        (("False", "True"), [1, 0], [1, 0]),
    ],
)
def test_a_category_is_found_by_value_where_that_is_unambiguous(categories, cells, codes):
    encoded = encode(pd.DataFrame({"x": cells}), [Column("x", categories)])
    assert encoded.values[:, 0].tolist() == codes


def test_a_column_never_stands_in_for_its_twin_in_another_case():
    with pytest.raises(TableError, match="lacks the column 'X'"):
        encode(pd.DataFrame({"x": [1]}), [Column("x"), Column("X")])


@pytest.mark.parametrize(
    ("frame", "message"),
    [
        (FRAME[["ward"]], "lacks the columns 'dose', 'site'"),
        (FRAME.rename(columns={"dose": "doses"}), "nearest to 'dose' is 'doses'"),
        (pd.concat([FRAME, FRAME[["dose"]] + 1], axis=1), "'dose' is repeated"),
        (FRAME.assign(dose="high"), "row 0, column 'dose': 'high' is not a number"),
        (FRAME.assign(dose=np.inf), "infinite"),
        (VALUES, "needs 3 columns"),
    ],
)
def test_bad_input_is_refused(model, frame, message):
    with pytest.raises(TableError, match=message):
        model.predict(frame)


def test_no_rows_give_no_predictions(model):
    assert model.predict(FRAME[:0]).shape == (0,)


def test_predicting_needs_none_of_the_heavy_libraries():
    heavy = "{'numba', 'sklearn', 'cvxpy', 'mlflow', 'ray'}"
    code = f"import sys, m2pi.model.predictor; assert not {heavy} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
