"""One model gives one answer, or refuses, by whichever route a table reaches it."""

import io
import json

import numpy as np
import pandas as pd
import pytest
from mlflow.pyfunc import scoring_server
from mlflow.utils.proto_json_utils import dataframe_from_parsed_json
from numpy.testing import assert_allclose
from pandas._libs.parsers import STR_NA_VALUES

from benchmarks.in_process import search_here
from m2pi.model.cells import PANDAS_EMPTY, TableError
from m2pi.model.files import read_saved, write_model
from search.predict import main

RANDOM = np.random.default_rng(0).normal(size=120).round(2)


@pytest.fixture
def train(tmp_path, monkeypatch):
    """Search a CSV file with the `kind` column beside noise, and save the winner as `model`."""
    monkeypatch.chdir(tmp_path)

    def train(kinds, labels, **flags):
        table = {"kind": np.resize(kinds, 120), "x": RANDOM, "y": np.resize(labels, 120)}
        pd.DataFrame(table).to_csv("train.csv", index=False)
        findings = search_here("train.csv", sigma=0.5, beta=0.1, **flags)
        write_model(findings.models[0].model, tmp_path / "model/data/model")
        return read_saved(tmp_path / "model")

    return train


@pytest.fixture
def ask(tmp_path, capsys):
    """The scores for some cells by each route, or the message of its refusal."""

    def ask(model, cells):
        text = pd.DataFrame({"kind": cells, "x": "0.1"})
        text.to_csv("new.csv", index=False)
        assert main(["model", "new.csv", "--scores"]) == 0
        scores = pd.read_csv(io.StringIO(capsys.readouterr().out)).iloc[:, 1:].to_numpy()
        answers = {"command": scores[:, 1] - scores[:, 0]}
        parsed = pd.read_csv("new.csv")
        frames = {"pandas": parsed, "served CSV": scoring_server.parse_csv_input("new.csv")}
        for route, frame in {"JSON of text": text, "JSON of pandas": parsed}.items():
            records = json.loads(frame.to_json(orient="records"))
            frames[route] = dataframe_from_parsed_json(records, "records")
        for route, frame in frames.items():
            try:
                answers[route] = model.decision_function(frame)
            except TableError as error:
                answers[route] = str(error)
        return answers

    return ask


def test_the_names_that_pandas_empties_are_the_ones_that_we_know():
    assert PANDAS_EMPTY == STR_NA_VALUES


@pytest.mark.filterwarnings("ignore:column 'kind'")
@pytest.mark.parametrize(
    ("kinds", "labels", "flags"),
    [
        (["None", "Mild", "Severe"], "abb", {}),
        (["None", "NA", "", "Mild"], "aaab", {}),
        (["", "Mild", "Severe"], "aab", {}),
        (["01", "1", "1.0", "b", "c", "d", "e"], "aaabbbb", {}),
        (["007", "2.50", "1e3", "b", "c", "d", "e"], "ababbbb", {}),
        (["TRUE", "true", "false", "1"], "aabb", {}),
        (["None", "1", "2"], "abb", {}),
        (["0.5", "1.5", "", "2.5"], "aaab", {}),
        (["NA", "EU", "01"], "abb", {"model": "m2svm", "task": "kind"}),
    ],
    ids=str,
)
def test_every_route_agrees_for_each_cell_alone_and_for_all_together(
    train, ask, kinds, labels, flags
):
    model = train(kinds, list(labels), **flags)
    cells = [*kinds, "", "null", "None", "02"]
    together = ask(model, cells)
    for index, cell in enumerate(cells):
        for route, scores in ask(model, [cell]).items():
            wanted = together["command"][index]
            assert_allclose([scores[0], together[route][index]], wanted, atol=1e-6, err_msg=route)
    right = [
        (score > 0) == (y == "b") for score, y in zip(together["pandas"], labels, strict=False)
    ]
    assert all(right)


@pytest.mark.parametrize(
    ("kinds", "flags"),
    [
        (["None", "", "Mild"], {}),
        (["01", "1", "b", "c", "d", "e"], {}),
        (["NA", "None", "EU"], {"model": "m2svm", "task": "kind"}),
    ],
    ids=str,
)
def test_names_that_matter_stay_apart_and_a_request_that_has_lost_them_is_refused(
    train, ask, kinds, flags
):
    answers = ask(train(kinds, list("abb"), **flags), kinds[:2])
    for route in ("command", "JSON of text"):
        assert (answers.pop(route) > 0).tolist() == [False, True]
    assert all("column 'kind'" in refusal and "as text" in refusal for refusal in answers.values())


def test_categorical_keeps_every_spelling(train):
    model = train(["01", "1", "b"], list("aab"), categorical="kind")
    assert model.columns[0].categories == ("01", "1", "b")


def test_points_that_marked_thousands_in_training_are_not_read_as_decimals_later(tmp_path):
    incomes = np.arange(300, 3000, 30)
    cells = [f"{income:,}".replace(",", ".") for income in incomes]
    pd.DataFrame({"x": cells, "y": incomes > 1400}).to_csv(tmp_path / "t.csv", index=False)
    write_model(
        search_here(tmp_path / "t.csv", decimal=",").models[0].model, tmp_path / "data/model"
    )
    model = read_saved(tmp_path)
    assert model.predict(pd.DataFrame({"x": [400, 2577]})).tolist() == ["False", "True"]
    with pytest.raises(TableError, match="points marked thousands"):
        model.predict(pd.DataFrame({"x": [2.577]}))


@pytest.mark.parametrize(
    ("labels", "classes"),
    [
        (["0", "1"], [0, 1]),
        (["-1", "10"], [-1, 10]),
        (["01", "1"], ["01", "1"]),
        (["1", "1.10"], ["1", "1.10"]),
        (["1", "a"], ["1", "a"]),
    ],
)
def test_plain_whole_labels_come_back_as_numbers(train, labels, classes):
    predicted = train(["p", "q"], labels).predict(pd.read_csv("train.csv")[:2]).tolist()
    assert [(type(label), label) for label in predicted] == [(type(c), c) for c in classes]


def test_labels_that_a_dataframe_holds_as_text_stay_text():
    frame = pd.DataFrame({"x": RANDOM, "y": np.where(RANDOM > 0, "1", "0")})
    assert search_here(frame).models[0].model.classes == ("0", "1")


def test_a_wild_cell_counts_as_the_end_of_the_range_with_a_warning(train, capsys):
    model = train(["p", "q"], ["a", "b"])
    new = pd.DataFrame({"kind": ["p", "q", "q"], "x": [9999, 1e9, -50]})
    with pytest.warns(UserWarning, match="row 0, column 'x': 9999 is far outside .* 2 more"):
        scores = model.decision_function(new)
    assert_allclose(
        scores, model.decision_function(new.assign(x=new["x"].clip(min(RANDOM), max(RANDOM))))
    )
    assert (np.abs(scores) > 0.1).all()
    near = model.decision_function(new.assign(x=RANDOM.max() + 1))
    assert not np.allclose(near[:2], scores[:2])

    new.to_csv("new.csv", index=False)
    assert main(["model", "new.csv"]) == 0
    out, err = capsys.readouterr()
    assert out.split() == ["prediction", "a", "b", "b"] and "row 2, column 'x': 9999" in err
