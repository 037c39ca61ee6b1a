"""Cells as people write them give the clean table's values, or a refusal whose advice works."""

import re

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from search.data.tables.roles import Roles
from search.data.tables.table import load_table
from search.errors import InputError

INCOMES = np.random.default_rng(0).integers(200, 3000, 60)


@pytest.fixture
def load(tmp_path):
    def load(cells, **roles):
        rows = np.arange(len(cells))
        frame = pd.DataFrame({"x": cells, "z": rows % 3, "y": rows % 2})
        frame.to_csv(tmp_path / "t.csv", sep=";", index=False)
        return load_table(tmp_path / "t.csv", None, Roles(label="y", **roles))

    return load


def grouped(values, mark, decimal=".", digits=0):
    marks = str.maketrans({",": mark, ".": decimal})
    return [f"{value:,.{digits}f}".translate(marks) for value in values]


@pytest.mark.parametrize(
    ("values", "mark", "decimal", "digits", "flag"),
    [
        (INCOMES, ",", ".", 0, "."),
        (INCOMES, ".", ",", 0, ","),
        (INCOMES + 0.25, ",", ".", 2, None),
        (INCOMES + 0.25, ".", ",", 2, ","),
        (-1000 * INCOMES, ",", ".", 0, None),
        (INCOMES, "\u202f", ".", 0, None),
        (INCOMES, "'", ".", 0, None),
    ],
)
def test_thousands_marks_are_read_where_their_meaning_is_known(
    load, values, mark, decimal, digits, flag
):
    data = load(grouped(values, mark, decimal, digits), decimal=flag)
    assert_array_equal(data.train.features[:, 0], values)


@pytest.mark.parametrize("mark", [".", ","])
@pytest.mark.parametrize("flag", [None, "the same mark"])
@pytest.mark.parametrize("values", [INCOMES, INCOMES**2 // 300], ids=["hundreds", "skewed"])
def test_thousands_are_never_read_as_decimals_and_the_advice_reads_them(load, values, mark, flag):
    cells = grouped(values, mark)
    with pytest.raises(InputError, match=r"row \d+, column 'x'.*ambiguous") as refusal:
        load(cells, decimal=flag and mark)
    (advised,) = re.findall(r"--decimal ([.,])", str(refusal.value))
    assert "--categorical" not in str(refusal.value)
    assert_array_equal(load(cells, decimal=advised).train.features[:, 0], values)


@pytest.mark.parametrize(
    "cells",
    [
        [f"{value / 100:.3f}" for value in INCOMES],
        [f"{value / 1000:g}" for value in INCOMES + 1000] + ["2"],
        ["22", "38", "29.699", "35", "29.699", "54"],
        ["1.234", "2", "0.125", "300", "400", "500"],
    ],
    ids=["fixed", "shortest", "imputed", "below one"],
)
def test_real_decimals_are_not_taken_for_thousands(load, cells):
    assert_array_equal(load(cells).train.features[:, 0], np.array(cells, float))


def test_a_currency_sign_does_not_hide_a_thousands_point(load):
    with pytest.raises(InputError, match="ambiguous"):
        load([f"{cell} €" for cell in grouped(INCOMES, ".")])


def test_a_few_doubtful_decimals_are_read_once_the_mark_is_named(load):
    cells = ["1.234", "999", "2.345", "1.111"]
    with pytest.raises(InputError, match=r"If not, pass --decimal \."):
        load(cells)
    assert load(cells, decimal=".").train.features[0, 0] == 1.234


def test_a_dataframes_own_numbers_are_not_regrouped_by_the_decimal_comma():
    frame = pd.DataFrame({"x": pd.Series([1.234, "2,5"], dtype=object), "y": [0, 1]})
    data = load_table(frame, None, Roles(label="y", decimal=","))
    assert_array_equal(data.train.features[:, 0], [1.234, 2.5])


@pytest.mark.parametrize("blank", ["-", "–", "--", ".", "None", "#DIV/0!"])
@pytest.mark.parametrize("every", [1, 5], ids=["few", "most"])
def test_a_placeholder_in_a_number_column_is_an_empty_cell(load, blank, every):
    values = np.where(np.arange(60) % every == 0, INCOMES / 10, np.nan)
    values[1] = np.nan
    data = load([blank if np.isnan(value) else str(value) for value in values])
    assert data.columns[0].categories is None
    assert_array_equal(data.train.features[:, 0], values)


@pytest.mark.parametrize("cells", [["-", "+"], ["-", "1"], ["None", "1", "2"]])
def test_a_placeholder_that_is_a_category_stays_one(load, cells):
    assert set(load(cells * 4).columns[0].categories) == set(cells)


@pytest.mark.parametrize("word", ["untested", "<5"])
def test_many_amounts_among_words_are_refused_and_not_made_categories(load, word):
    with pytest.raises(InputError, match="is not a number") as refusal:
        load([*map(str, INCOMES), *[word] * 200])
    assert "--categorical" not in str(refusal.value)


@pytest.mark.parametrize(
    "cells",
    [
        [f"{'$£'[value % 2]}{value}" for value in INCOMES],
        ["5%", "7%"] * 9,
        [f"{value} kg" for value in INCOMES],
        [f"2024-01-{day:02}" for day in range(1, 30)],
    ],
)
def test_no_flag_is_advised_that_would_misread_the_column(load, cells):
    with pytest.raises(InputError) as refusal:
        load(cells)
    assert not re.search("--categorical|--group|--decimal", str(refusal.value))


@pytest.mark.parametrize(
    ("cells", "constant"),
    [
        ([0.3, 0.1 + 0.2], True),
        ([0.3, float(np.float32(0.3))], True),
        ([0.0, 0.1 + 0.2 - 0.3, "-1.11022E-16"], True),
        ([1.6e-19, 3.3e-19], False),
        ([1_700_000_000, 1_700_000_001], False),
        (48.137154 + 1e-6 * np.arange(6), False),
    ],
)
def test_a_column_that_differs_by_rounding_alone_is_constant(load, cells, constant):
    summary = load(list(cells) * 6).summary
    assert ("Note: constant or empty, and so of no effect: x" in summary) == constant


@pytest.mark.parametrize(
    ("wild", "named"),
    [({7: 9999}, "9999 in row 9 of 'x'"), ({3: -999, 5: -999}, "-999 in row 5 of 'x' and 1 more")],
)
def test_wild_training_cells_are_named(load, wild, named):
    values = np.random.default_rng(0).normal(size=150)
    values[list(wild)] = list(wild.values())
    assert named in load(values).summary[-1]


@pytest.mark.parametrize("kind", ["normal", "exponential", "lognormal", "poisson"])
def test_an_ordinary_tail_is_not_called_wild(load, kind):
    values = getattr(np.random.default_rng(0), kind)(size=300)
    assert not any("far from" in line for line in load(values).summary)


def test_a_group_with_one_row_in_every_group_is_refused(load):
    with pytest.raises(InputError, match="--group 'x' has another value in every row"):
        load([f"{row // 4}_{row % 4}" for row in range(40)], group="x")


@pytest.mark.parametrize(
    "form", ["%Y-%m-%d", "%Y-%m-%dT%H:%M:%S+02:00", "%d/%m/%Y", "%m/%d/%y %H:%M", "%d %b %Y", "%j"]
)
def test_times_put_the_rows_in_order_and_are_no_feature(load, form):
    days = np.random.default_rng(0).permutation(90)
    data = load((pd.Timestamp("2024-01-01") + pd.to_timedelta(days, "D")).strftime(form), time="x")
    assert_allclose(np.argsort(data.times), np.argsort(days))
    assert [column.name for column in data.columns] == ["z"]


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["01/02/2024", "02/01/2024", "03/01/2024"], "the day or the month may come first"),
        (["2024-01-02", "soon", "2024-01-03"], "row 3, column 'x': 'soon' cannot be read"),
        (["2024-01-02", "", "2024-01-03"], r"time \(column 'x'\) is empty in row 3"),
        (["7", "7", "7"], "the same in every row"),
    ],
)
def test_times_that_give_no_one_order_are_refused(load, cells, message):
    with pytest.raises(InputError, match=message):
        load(cells, time="x")
