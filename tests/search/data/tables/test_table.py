import argparse
from dataclasses import fields

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from m2pi.model.columns import Column
from search.data.tables.roles import Roles, add_role_flags
from search.data.tables.table import load_table
from search.errors import InputError

TABLE = """\
site,who,age,smoker,lab_a,lab_b,note,grade
s10,p1,61,no,1.5,hi,x,10
s2,p1,,yes,,,y,2
s2,p2,47,,2.5,lo,z,2
s10,p3,50.5,no,NA,lo,w,-1
"""
ROLES = {"label": "grade", "task": "site", "group": "who", "privileged": ["lab_*"]}


@pytest.fixture
def load(tmp_path):
    def load(text, test=None, **roles):
        (tmp_path / "train.csv").write_text(text, encoding="utf-8")
        (tmp_path / "test.csv").write_text(test or "", encoding="utf-8")
        held_out = None if test is None else tmp_path / "test.csv"
        return load_table(tmp_path / "train.csv", held_out, Roles(**roles))

    return load


def with_column(cells, name="x"):
    rows = len(cells)
    frame = pd.DataFrame({name: cells, "z": np.arange(rows) % 3, "y": np.arange(rows) % 2})
    return frame.to_csv(index=False)


def test_each_column_gets_its_role_and_kind(load):
    data = load(TABLE, **ROLES, ignore=["note"])
    assert data.columns == (Column("age"), Column("smoker", ("no", "yes")))
    assert data.privileged_columns == (Column("lab_a"), Column("lab_b", ("hi", "lo")))
    assert (data.classes, data.tasks) == (("-1", "2", "10"), ("s2", "s10"))
    assert_array_equal(data.train.features, [[61, 0], [np.nan, 1], [47, np.nan], [50.5, 0]])
    assert_array_equal(data.train.privileged, [[1.5, 0], [np.nan] * 2, [2.5, 1], [np.nan, 1]])
    assert_array_equal(data.train.labels, [2, 1, 1, 0])
    assert_array_equal(data.train.tasks, [1, 0, 0, 1])
    assert_array_equal(data.groups, [0, 0, 1, 2])
    assert data.summary == (
        "Rows: 4",
        "Label: grade, 3 classes: -1 (1), 2 (2), 10 (1)",
        "Task: site, 2 tasks: s2 (2), s10 (2)",
        "Group: who, 3 groups",
        "Features: 1 numeric (age); 1 text (smoker with 2 values); 2 empty cells",
        "Privileged: 1 numeric (lab_a); 1 text (lab_b with 2 values); 3 empty cells",
        "Ignored: note",
        "Note: no privileged value in 1 of the rows",
    )


@pytest.mark.parametrize(
    "text",
    [
        TABLE.replace(",", " , "),
        TABLE.replace("\n", ",\n") + ",,,,,,,,\n",
        TABLE.replace("s2,p2", ", ,,,,,,\ns2,p2"),
        TABLE.replace("site", "Site").replace("grade", "GRADE"),
        TABLE.replace("61", "+6.1E1").replace("NA", "?"),
        "".join(f"{row or ''},{line}\n" for row, line in enumerate(TABLE.splitlines())),
    ],
    ids=["spaces", "margins", "empty row", "letter case", "spellings", "index column"],
)
def test_an_untidy_table_gives_the_same_data(load, text):
    clean, data = load(TABLE, **ROLES), load(text, **ROLES)
    assert (data.columns, data.classes, data.tasks) == (clean.columns, clean.classes, clean.tasks)
    for field in fields(data.train):
        assert_array_equal(getattr(data.train, field.name), getattr(clean.train, field.name))


def test_a_dataframe_parquet_and_excel_give_the_same_data_as_csv(load, tmp_path):
    clean = load(TABLE, **ROLES)
    frame = pd.read_csv(tmp_path / "train.csv")
    frame.to_parquet(tmp_path / "t.parquet")
    frame.to_excel(tmp_path / "t.xlsx", index=False)
    for source, classes in [
        (frame, (-1, 2, 10)),
        (frame.astype(object), (-1, 2, 10)),
        (frame.convert_dtypes().set_axis([5, 5, 1, 0]), (-1, 2, 10)),
        (tmp_path / "t.parquet", (-1, 2, 10)),
        (tmp_path / "t.xlsx", ("-1", "2", "10")),
    ]:
        data = load_table(source, None, Roles(**ROLES))
        assert (data.classes, data.columns, data.summary) == (classes, clean.columns, clean.summary)
        assert_array_equal(data.train.features, clean.train.features)
        assert_array_equal(data.train.privileged, clean.train.privileged)


@pytest.mark.parametrize("labels", [(False, True), (1.0, 2.5), (7, 40), (" +ve", " -ve")])
def test_labels_of_a_dataframe_keep_their_type(labels):
    frame = pd.DataFrame({0: [0.5, 1.5], 1: labels})
    data = load_table(frame, frame[::-1], Roles(label="1"))
    assert [(type(c), c) for c in data.classes] == [(type(c), c) for c in labels]
    assert_array_equal(data.test.labels, [1, 0])


def test_names_are_kept_as_typed_and_lookalikes_are_pointed_out(load):
    data = load("x,t,y\n1,NA,01\n2,Va,1\n3,va,1.0\n", label="y", task="t", categorical=["t"])
    assert (data.classes, data.tasks) == (("01", "1", "1.0"), ("NA", "Va", "va"))
    summary = "\n".join(data.summary)
    assert "'01' and '1' in column 'y'" in summary
    assert "'Va' and 'va' in column 't'" in summary
    assert "'NA' in column 't' is kept as a name" in summary


def test_one_accent_stored_in_two_ways_is_one_name(load):
    assert load("x,y\n1,\u00e9\n2,e\u0301\n3,a\n", label="y").classes == ("a", "é")


def test_the_task_may_also_be_the_group(load):
    data = load(TABLE, label="grade", task="site", group="site")
    assert_array_equal(data.groups, data.train.tasks)
    assert "site" not in [column.name for column in data.columns]


def test_pca_takes_no_column(load):
    data = load(TABLE, label="grade", privileged=["pca"])
    assert data.pca and data.train.privileged is None and len(data.columns) == 7


def test_a_name_with_brackets_is_not_taken_for_a_pattern(load):
    data = load("m [kg],m k,y\n1,2,a\n3,4,b\n", label="y", privileged=["m [kg]"])
    assert data.privileged_columns == (Column("m [kg]"),)


@pytest.mark.parametrize(
    ("text", "roles", "message"),
    [
        ("", {}, "the file is empty"),
        (TABLE, {"label": None}, "--label must name"),
        (TABLE, {"label": "grad"}, "--label 'grad' matches no column. The nearest .* 'grade'"),
        (TABLE, {"privileged": ["blood*"]}, r"--privileged 'blood\*' matches no column"),
        (TABLE, {"ignore": ["age,note"]}, "spaces, not commas"),
        (TABLE, {"privileged": ["pca", "age"]}, "pca alone"),
        (TABLE.replace("note", "pca"), {"privileged": ["pca"]}, "ambiguous"),
        (TABLE.replace(",", ":"), {}, "--delimiter"),
        (TABLE.replace("note", "site "), {}, "'site' is repeated"),
        (TABLE + "1,2\n", {}, "row 6 has 2 cells"),
        (TABLE.replace("s2,", ","), {}, r"task \(column 'site'\) is empty in row 3, and in 1"),
        (TABLE.replace("p2", ""), {}, r"group \(column 'who'\) is empty in row 4"),
        (TABLE.replace("47", "-inf"), {}, "row 4, column 'age': '-inf' is infinite"),
        (TABLE.replace("2.5", "1e999"), {}, "row 4, column 'lab_a': '1e999' is infinite"),
        (TABLE.replace("47", "1e200"), {}, "too large"),
        (TABLE.replace("47", "old"), {}, "row 4, column 'age': 'old' is not a number"),
        (TABLE, {"task": "grade"}, "'grade' is given to both --label and --task"),
        (TABLE, {"privileged": ["g*"]}, "'grade' is given to both --label and --privileged"),
        (TABLE, {"ignore": ["lab_b"]}, "'lab_b' is given to both --privileged and --ignore"),
        (TABLE, {"ignore": ["age", "smoker", "note"]}, "none is left as a feature"),
        (TABLE.replace("2.5", ""), {"privileged": ["lab_a"]}, "constant or empty: 'lab_a'"),
    ],
    ids=lambda value: "table" if "\n" in value else str(value)[:40],
)
def test_bad_input_is_refused_with_the_file_and_the_cause(load, text, roles, message):
    with pytest.raises(InputError, match=rf"(?s)train\.csv: .*{message}"):
        load(text, **ROLES | roles)


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        ([f"town {row % 300}" for row in range(900)], "300 different values"),
        (["2024-01-02", "03/04/2024"] * 3, "is a date"),
        (["£5", "$1,200.50"] * 3, "not a number"),
        (["5%", "7%"] * 3, "not a number"),
        (["1 days 00:00:00", "12:30:00"] * 3, "is a date or time"),
        (["1", "2", "3+"], "--categorical x"),
    ],
)
def test_a_column_that_is_neither_numbers_nor_categories_needs_a_decision(load, cells, message):
    text = with_column(cells)
    with pytest.raises(InputError, match=message):
        load(text, label="y")
    assert set(load(text, label="y", categorical=["x"]).columns[0].categories) == set(cells)
    assert load(text, label="y", ignore=["x"]).columns == (Column("z"),)


def test_a_numeric_identifier_is_left_out_by_name_and_a_row_count_is_pointed_out(load):
    assert load(with_column(np.arange(30) * 7, "patient_id"), label="y").columns == (Column("z"),)
    assert load(with_column(np.arange(30) * 7, "acid"), label="y").columns[0] == Column("acid")
    assert "'n' counts the rows" in load(with_column(np.arange(30), "n"), label="y").summary[-1]


def test_a_comma_that_may_mark_thousands_is_never_guessed(load):
    text = "x;y\n1,234;a\n2;b\n"
    with pytest.raises(InputError, match=r"'1,234' is not a number.*--decimal ,"):
        load(text, label="y")
    assert_array_equal(load(text, label="y", decimal=",").train.features, [[1.234], [2]])
    with pytest.raises(InputError, match=r"'1\.23' is not a number"):
        load(text.replace(",234", ".23"), label="y", decimal=",")


def test_a_mostly_empty_column_stays_numeric_and_is_pointed_out(load):
    data = load(with_column(["1", "2", "?", "", "NA", "", "", "n/a"]), label="y")
    assert data.columns[0] == Column("x")
    assert data.summary[-1] == "Note: mostly empty: x (75%)"


def test_the_summary_of_a_thousand_columns_is_short():
    frame = pd.DataFrame(np.random.default_rng(0).random((4, 1000))).assign(y=[0, 1, 0, 1])
    summary = "\n".join(load_table(frame, None, Roles(label="y")).summary)
    assert "1,000 numeric" in summary and len(summary) < 200


def test_held_out_rows_need_only_features_task_and_label(load):
    test = "grade,smoker,extra,age,site\n2.0,yes,?,30,s10\n99,pipe,?,,s7\n"
    data = load(TABLE, test, **ROLES, ignore=["note"])
    assert_array_equal(data.test.features, [[30, 1], [np.nan, -1]])
    assert_array_equal(data.test.labels, [1, -1])
    assert_array_equal(data.test.tasks, [1, -1])
    assert data.test.privileged is None
    assert all(name in "".join(data.summary) for name in ["'99'", "'pipe'", "'s7'"])


@pytest.mark.parametrize(
    ("test", "message"),
    [
        ("grade,site\n2,s2\n", "lacks the columns 'age', 'smoker'"),
        ("grade,site,age,smoker\n,s2,1,no\n", "no row has a label"),
        ("grade,site,age,smoker\n2,s2,old,no\n", "row 2, column 'age'"),
    ],
)
def test_a_bad_held_out_file_is_the_one_named(load, test, message):
    with pytest.raises(InputError, match=rf"test\.csv: .*{message}"):
        load(TABLE, test, **ROLES, ignore=["note"])


def test_a_dataframe_is_left_unchanged_and_its_faults_are_named_by_its_index():
    frame = pd.DataFrame({" x": [1.0, np.inf], "y": [0, 1]}, index=["ann", "bob"])
    with pytest.raises(InputError, match="DataFrame: row bob, column 'x'"):
        load_table(frame, None, Roles(label="y"))
    assert list(frame.columns) == [" x", "y"]
    with pytest.raises(InputError, match="'x' holds lists"):
        load_table(pd.DataFrame({"x": [[1], [2]], "y": [0, 1]}), None, Roles(label="y"))


def test_every_field_of_roles_is_a_flag_and_lists_accumulate():
    parser = argparse.ArgumentParser()
    add_role_flags(parser)
    args = parser.parse_args(["--ignore", "a", "b", "--ignore", "c"])
    assert set(vars(args)) == {field.name for field in fields(Roles)}
    assert Roles(**vars(args)).ignore == ["a", "b", "c"]
