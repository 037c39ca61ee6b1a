"""A table as it is published or saved gives the clean table's data, or one round of faults."""

import gzip
import io
import json

import numpy as np
import openpyxl
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse

from benchmarks.in_process import search_here
from search import search
from search.cli import parser
from search.cv.prepare import Preparer
from search.data import limits
from search.data.files import source
from search.data.tables.predictions import write_predictions
from search.data.tables.roles import Roles
from search.data.tables.table import load_table
from search.errors import InputError

GRID = {"sigma": 0.1, "beta": 1}


def ward(rows=60):
    random = np.random.default_rng(0)
    age = random.integers(20, 90, rows)
    return pd.DataFrame(
        {
            "town": random.choice(["Genève", "New York", "Oslo"], rows),
            "age": age,
            "income": random.integers(200, 5000, rows),
            "mass": random.normal(70, 9, rows).round(1),
            "y": np.where(age + random.normal(0, 25, rows) > 55, "ill", "well"),
        }
    )


WARD = ward()
CLEAN = WARD.to_csv(index=False)
HEADER, BODY = CLEAN.split("\n", 1)
SUMS = ",".join(str(round(WARD[name].sum(), 1)) for name in ["age", "income", "mass"])
GERMAN = WARD.assign(income=[f"{value:,}".replace(",", ".") for value in WARD["income"]])
SAVED = {
    "utf-16": WARD.to_csv(index=False, sep="\t").encode("utf-16"),
    "german": GERMAN.to_csv(index=False, sep=";", decimal=",").encode("cp1252"),
    "thousands": WARD.assign(income=WARD["income"].map("{:,}".format)).to_csv(index=False),
    "currency": WARD.assign(income=WARD["income"].map("${:,}".format)).to_csv(index=False),
    "title": "Ward survey, 2026\n\n" + CLEAN,
    "sep": "sep=;\n" + WARD.to_csv(index=False, sep=";"),
    "row names": WARD.to_csv(index_label=False),
    "totals": f"{CLEAN}Total,{SUMS},\n,,,,\n",
    "totals in another language": f"{CLEAN}Insgesamt,{SUMS},\n",
    "units": f"{HEADER}\n,years,EUR,kg,-\n{BODY}",
    "joined": CLEAN.replace("\nOslo", f"\n{HEADER}\nOslo", 1),
    "typed names": CLEAN.replace("New York", "NEW\u00a0YORK", 2).replace("Oslo", "oslo.", 1),
    "identifiers": WARD.assign(id=np.arange(60) * 7, code=[f"P{n}" for n in range(60)]).to_csv(),
    "repeated column": pd.concat([WARD, WARD[["age", "y"]]], axis=1).to_csv(index=False),
}


@pytest.fixture
def save(tmp_path):
    def save(content, name="t.csv"):
        content = content.to_csv(index=False) if isinstance(content, pd.DataFrame) else content
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / name

    return save


@pytest.fixture
def load(save):
    return lambda content, **roles: load_table(save(content), None, Roles(**{"label": "y"} | roles))


@pytest.fixture(scope="module")
def model():
    return search_here(WARD, **GRID).models[0].model


def predict(model, path):
    warnings = write_predictions(model, path, Roles(), ["score"], out := io.BytesIO())
    return out.getvalue().decode().splitlines(), warnings


def notes(data):
    return "\n".join(line for line in data.summary if line.startswith("Note"))


@pytest.mark.parametrize("form", SAVED)
def test_a_saved_form_trains_scores_and_predicts_as_the_clean_file_does(save, model, form):
    clean, path = save(CLEAN, "clean.csv"), save(SAVED[form])
    expected, data = (load_table(one, one, Roles(label="y")) for one in (clean, path))
    assert (data.columns, data.classes) == (expected.columns, expected.classes)
    for rows in (data.train, data.test):
        assert_array_equal(rows.features, expected.train.features)
        assert_array_equal(rows.labels, expected.train.labels)
    assert predict(model, path)[0] == predict(model, clean)[0]


def test_what_is_left_out_or_changed_is_told(load):
    assert "row 62 holds totals" in notes(load(SAVED["totals"]))
    assert "'code' is left out as an identifier" in notes(load(SAVED["identifiers"]))
    assert "is read as 'New York', and likewise 1 more" in notes(load(SAVED["typed names"]))
    assert "Windows-1252" in notes(load(SAVED["german"]))
    assert notes(load(CLEAN)) == ""


def test_a_last_row_in_a_category_called_total_is_data(load, save):
    table = WARD.assign(town=np.resize(["partial", "total"], 60))
    assert len(load(table).train.labels) == 60
    model = search_here(table, **GRID).models[0].model
    assert len(predict(model, save(table[:2].drop(columns="y")))[0]) == 3


def test_a_workbooks_own_numbers_are_untouched_by_decimal_commas_in_its_text(tmp_path):
    table = pd.DataFrame({"a": [1.234, 2.345], "b": ["1,5", "2,25"], "y": [0, 1]})
    table.to_excel(tmp_path / "t.xlsx", index=False)
    data = load_table(tmp_path / "t.xlsx", None, Roles(label="y"))
    assert_array_equal(data.train.features, [[1.234, 1.5], [2.345, 2.25]])


def test_weights_and_times_follow_the_decimal_mark_that_the_features_show(save):
    table = WARD.assign(w=np.resize(["1.250", "900"], 60), t=np.resize(["1.250", "900"], 60))
    path = save(table.to_csv(index=False, sep=";", decimal=","))
    data = load_table(path, path, Roles(label="y", weight="w", time="t"))
    for values in (data.train.weights, data.test.weights, data.times):
        assert_array_equal(values[:2], [1250, 900])


def test_unlabelled_rows_are_left_out_and_counted(tmp_path):
    table = WARD.assign(y=WARD["y"].mask(WARD.index.isin([3, 58, 59])))
    table.to_excel(tmp_path / "t.xlsx", index=False)
    data = load_table(tmp_path / "t.xlsx", table, Roles(label="y"))
    assert_array_equal(data.positions, table.dropna().index)
    assert_array_equal(data.train.features, data.test.features)
    assert notes(data).count("rows without a label are left out: 3") == 2


@pytest.mark.parametrize(("cell", "column"), [("B9", "age"), ("E9", "y")])
def test_a_formula_with_no_saved_value_is_refused_unless_it_is_not_used(tmp_path, cell, column):
    WARD.to_excel(path := tmp_path / "t.xlsx", index=False)
    book = openpyxl.load_workbook(path)
    book.active.append(["Total", "=SUM(B2:B61)"])
    book.active["C5"] = "=B5*2"
    book.save(path)
    assert len(load_table(path, None, Roles(label="y", ignore=["income"])).train.labels) == 60
    book.active[cell] = "=A1"
    book.save(path)
    with pytest.raises(
        InputError, match=f"xlsx: in column '{column}', cell {cell} holds a formula"
    ):
        load_table(path, None, Roles(label="y", ignore=["income"]))


def test_na_among_numbered_labels_is_no_class(load):
    assert load(WARD.assign(y=np.resize(["0", "1", "NA"], 60))).classes == ("0", "1")


@pytest.mark.parametrize("rows", [60, 1000])
def test_a_continuous_label_is_refused(load, rows):
    table = ward(rows).assign(y=np.random.default_rng(1).normal(50, 4, rows).round(1))
    with pytest.raises(InputError, match=r"'y' is continuous.* not a classification"):
        load(table)
    assert len(load(table, categorical=["y"]).classes) == table["y"].nunique()


def test_many_classes_with_decimal_codes_are_classes(load):
    assert len(load(ward(200).assign(y=np.arange(200) % 40 + 0.1)).classes) == 40


def test_letter_case_merges_tasks_and_groups_but_not_labels_or_genotypes(load):
    table = WARD.assign(
        town=np.resize(["a", "A", "a", "b"], 60),
        who=np.resize(["P 1", "p  1", "P 2"], 60),
        gene=np.resize(["AA", "Aa", "aa"], 60),
        y=np.resize(["q", "Q"], 60),
    )
    data = load(table, task="town", group="who")
    assert (data.tasks, data.groups.max(), data.classes) == (("a", "b"), 1, ("Q", "q"))
    assert data.columns[-1].categories == ("AA", "Aa", "aa")
    assert load(table, task="town", categorical=["town"]).tasks == ("A", "a", "b")


def test_a_few_ranks_are_categories(load):
    data = load(WARD.assign(age=np.resize(["2", "3", "4", "5more"], 60)))
    assert data.columns[1].categories == ("2", "3", "4", "5more")


def test_rare_values_are_pooled_by_each_fits_own_rows():
    towns = ["common"] * 28 + ["twice"] * 2 + [f"rare {n}" for n in range(30)]
    table = WARD.assign(town=towns)
    whole = search_here(table, **GRID).models[0].model
    assert len(whole.preprocessor.source) == 3 + 2
    rows = table[:4].assign(age=50, income=900, mass=70, town=["rare 1", "rare 2", "new", "twice"])
    with pytest.warns(UserWarning, match="'new'"):
        scores = whole.decision_function(rows)
    assert scores[0] == pytest.approx(scores[1]) == scores[2] != scores[3]

    plan = search(table, label="y", dry_run=True, quiet=True).plan
    fold = Preparer(plan.training_data, np.delete(np.arange(60), 28)).scaled("standard")
    assert fold.sample.features.shape[1] == 3 + 1
    kept = search_here(table, categorical="town", **GRID).models[0].model
    assert len(kept.preprocessor.source) == 3 + 32


@pytest.mark.parametrize("name", ["patient_id", "code"])
def test_many_repeated_names_that_may_be_subjects_need_a_decision(load, name):
    subjects = np.arange(900) // 3
    table = ward(900).assign(**{name: [f"P{n}" for n in subjects]})
    table = table if name == "patient_id" else table.assign(y=subjects % 2)
    with pytest.raises(InputError, match=f"may name subjects.*--group {name}"):
        load(table)


def test_a_repeated_name_matters_only_where_a_role_is_in_doubt(load, save, model):
    table = pd.concat([WARD, WARD[["mass"]] + 1], axis=1)
    assert [column.name for column in load(table).columns][-2:] == ["mass", "mass.1"]
    assert load(table, ignore=["mass"]).columns[-1].name == "income"
    both = search_here(save(table), **GRID).models[0].model
    by_pandas = both.predict(pd.read_csv(save(table)))
    assert [line.split(",")[0] for line in predict(both, save(table))[0][1:]] == list(by_pandas)
    with pytest.raises(InputError, match="'mass' is repeated"):
        load(table, weight="mass")
    with pytest.raises(InputError, match="'mass' is repeated"):
        predict(model, save(table))


@pytest.mark.parametrize(
    "leak",
    [
        WARD["y"].map({"ill": "ward", "well": "home"}),
        (WARD["y"] == "ill") * 100 + WARD["mass"],
        WARD["mass"].where(WARD["y"] == "ill"),
    ],
    ids=["text", "number", "empty or not"],
)
def test_a_feature_that_gives_the_label_away_is_named(load, leak):
    table = WARD.assign(stay=leak)
    assert "'stay' alone gives the label away" in (text := notes(load(table)))
    assert "--ignore stay or --privileged stay" in text
    assert "away" not in notes(load(table, privileged=["stay"]))


def test_noise_is_not_called_a_leak_even_beside_a_rare_class(load):
    noise = pd.DataFrame(np.random.default_rng(0).random((200, 300))).add_prefix("x")
    assert "away" not in notes(load(noise.assign(y=np.arange(200) < 6)))


@pytest.mark.parametrize("form", ["%Y-%m-%d %H:%M:%S", "%d-%b-%y", "%B %d, %Y"])
def test_a_date_leads_to_time_or_ignore(load, form):
    table = WARD.assign(when=pd.date_range("2021-03-01", periods=60).strftime(form))
    with pytest.raises(InputError, match=r"--time when .* --ignore when") as refusal:
        load(table)
    assert "--categorical" not in str(refusal.value)


def test_all_faults_come_in_one_round(load):
    table = WARD.assign(when="2021-03-01", mass=[*WARD["mass"][1:], "about 70"])
    text = table.to_csv(index=False).replace("\nOslo,", "\n", 3)
    with pytest.raises(InputError, match="5 things to settle") as refusal:
        load(text, task="twon", ignore=["incom"])
    short = np.flatnonzero(WARD["town"] == "Oslo")[:3] + 2
    for part in [f"row {short[0]} has 5", f"row {short[1]}, {short[2]}", "'twon'", "'incom'"]:
        assert part in str(refusal.value)
    assert "--time when" in str(refusal.value) and "'about 70'" in str(refusal.value)


def test_a_file_without_a_header_is_told_so(load):
    with pytest.raises(InputError, match="Add a row above it that names the columns"):
        load(BODY)


def test_arff_needs_no_label_flag_and_predicts(save):
    head = "@relation w\n@attribute town {Genève,'New York',Oslo}\n"
    head += "".join(f"@attribute {name} real\n" for name in ["age", "income", "mass"])
    body = BODY.replace("New York", "'New York'")
    path = save(f"{head}@attribute y {{ill,well}}\n@data\n{body}", "t.arff")
    model, clean = search_here(path, label=None, **GRID), search_here(save(CLEAN), **GRID)
    assert predict(model.models[0].model, path) == predict(clean.models[0].model, save(CLEAN))


def test_libsvm_rows_to_predict_may_be_narrower_wider_or_unlabelled(save):
    lines = [f"{2 * (y == 'ill') - 1:+} 1:{age} 3:{age % 3}" for _, age, *_, y in WARD.to_numpy()]
    path = save("\n".join(lines), "train")
    findings = search_here(path, save("+1 1:80\n-1 1:30\n", "test"), label=None, **GRID)
    model = findings.models[0].model
    assert model.classes == (-1, 1)
    dense = predict(model, save("f1,f2,f3\n80,0,0\n30,0,0\n"))
    for text in ["+1 1:80\n-1 1:30\n", "1:80\n1:30 9:1\n"]:
        assert predict(model, save(text, "new")) == dense


def test_sparse_input_is_the_dense_table_unless_that_cannot_be_held():
    X, y = sparse.random_array((60, 8), density=0.4, rng=0, format="csr"), WARD["y"]
    dense = search(X.toarray(), y, X_star=X[:, :2].toarray(), dry_run=True).plan
    plan = search(X, y, X_star=X[:, :2], test=(sparse.coo_matrix(X), y), dry_run=True).plan
    assert plan.fingerprint == dense.fingerprint
    assert_array_equal(plan.dataset.test.features, X.toarray())
    model = search_here(pd.DataFrame(X.toarray()).assign(y=y), **GRID).models[0].model
    assert_array_equal(model.predict(X), model.predict(X.toarray()))
    with pytest.raises(InputError, match=r"sparse matrix: .* needs about [\d,.]+ GB"):
        search(sparse.eye_array(100_000, 900_000), np.arange(100_000) % 2)


def test_reading_stops_at_the_limit_of_rows(save):
    packed = gzip.compress(b"a,y\n" + b"1,0\n2,1\n" * 2_000_000, compresslevel=1)
    with pytest.raises(InputError, match=r"at least \d{3},\d{3} rows; the limit is 200,000"):
        load_table(save(packed, "t.csv.gz"), None, Roles(label="y"))


def test_unlabelled_rows_do_not_count_towards_the_limit(load, monkeypatch):
    monkeypatch.setattr(limits, "MAX_ROWS", 60)
    assert len(load(CLEAN + "Oslo,1,2,3,\n" * 9).train.labels) == 60


def test_an_endless_line_is_refused(load):
    with pytest.raises(InputError, match="line 1 is longer than the limit"):
        load(b"1," * source.MAX_LINE)
    with pytest.raises(InputError, match="far longer than the header"):
        load(CLEAN + BODY + "1," * 2**21)


def test_every_flag_is_a_keyword_and_an_unknown_one_is_named():
    defaults = vars(parser().parse_args([]))
    planned = search(**defaults | {"dry_run": True, "json": True, "quiet": True})
    assert json.loads(str(planned)) == planned.summary
    with pytest.raises(InputError, match=r"no keyword 'lable'\. The nearest is 'label'"):
        search(WARD, lable="y")
