import bz2
import gzip
import io
import lzma
import tarfile
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pytest
import scipy.io
from sklearn.datasets import dump_svmlight_file

from m2pi.model.cells import TableError
from search.data.files.reader import read_chunks
from search.data.files.reading import Reading
from search.data.tables.roles import Roles

CLEAN = "site,size,kind\n01,1.5,é\n1,,b\n"
CELLS = [["01", "1.5", "é"], ["1", "", "b"]]


def read(path, content=None, wanted=(), **flags):
    if content is not None:
        path.write_bytes(content.encode() if isinstance(content, str) else content)
    reading = Reading(Roles(**flags), wanted)
    frame = pd.concat(read_chunks(path, reading))
    reading.check_saved(frame, range(frame.shape[1]))
    reading.faults.check()
    return frame


def zipped(**members):
    with zipfile.ZipFile(content := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, text in members.items():
            archive.writestr(zipfile.ZipInfo(name), text)
    return content.getvalue()


def tarred(name, text):
    with tarfile.open(fileobj=(content := io.BytesIO()), mode="w") as archive:
        member = tarfile.TarInfo(name)
        member.size = len(text.encode())
        archive.addfile(member, io.BytesIO(text.encode()))
    return gzip.compress(content.getvalue(), mtime=0)


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


@pytest.mark.parametrize(
    ("name", "content", "flags"),
    [
        ("t.csv", CLEAN, {}),
        ("a [1] ü*.CSV", CLEAN, {}),
        ("t.csv", "\ufeff" + CLEAN.replace("\n", "\r\n"), {}),
        ("t.csv", CLEAN.replace("\n", "\r"), {}),
        ("t.csv", CLEAN.replace("\n", "\r\n", 1).rstrip(), {}),
        ("t.csv", "\n" + CLEAN.replace("\n", "\n  \n\n"), {}),
        ("t.csv", CLEAN.replace(",", ";"), {}),
        ("t.txt", CLEAN.replace(",", "\t"), {}),
        ("t.tsv", CLEAN.replace(",", "\t"), {}),
        ("t.csv", '"site";"size";"kind"\n"01";"1.5";"é"\n"1";"";"b"\n', {}),
        ("t.csv.gz", gzip.compress(CLEAN.encode(), mtime=0), {}),
        ("t.csv", CLEAN.replace(",", ":"), {"delimiter": ":"}),
        ("t.csv", CLEAN.replace(",", "\t"), {"delimiter": "tab"}),
        ("t.csv", CLEAN.encode("cp1252"), {"encoding": "cp1252"}),
        ("t.csv", CLEAN.encode("cp850"), {"encoding": "cp850"}),
        ("t.csv", CLEAN.encode("cp1252"), {}),
        ("t.txt", CLEAN.replace(",", "\t").encode("utf-16"), {}),
        ("t.csv", "sep=:\r\n" + CLEAN.replace(",", ":"), {}),
        ("t.csv", 'Survey, of 2026, all wards\n\n"Made:\nby hand"\n' + CLEAN, {}),
        ("t.csv", "Label,kind\n" + CLEAN + "Source: the wards\n", {}),
        ("t.csv", CLEAN.replace("kind", "kind,"), {}),
        ("t.txt", '"site" "size" "kind"\n"01" 1.5 "é"\n"1" "" "b"\n', {}),
        ("t.csv.bz2", bz2.compress(CLEAN.encode("utf-16")), {}),
        ("T.CSV.XZ", lzma.compress(CLEAN.encode()), {}),
        ("t.zip", zipped(**{"d/t.csv": CLEAN, "__MACOSX/._t.csv": "?", "read.txt": "me"}), {}),
        ("t.tar.gz", tarred("t.data", CLEAN), {}),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) else "",
)
def test_a_file_as_people_save_it_reads_like_a_clean_one(tmp_path, name, content, flags):
    frame = read(tmp_path / name, content, ["kind"], **flags)
    assert list(frame.columns) == ["site", "size", "kind"]
    assert frame.fillna("").to_numpy().tolist() == CELLS


@pytest.mark.parametrize("name", ["Genève", "São Paulo", "España", "Tromsø", "25 °C", "O’Neil"])
def test_windows_text_is_read_wherever_its_first_accent_comes(tmp_path, name):
    content = "a,b\n" + "1,x\n" * 40_000 + f"2,{name}\n"
    assert read(tmp_path / "t.csv", content.encode("cp1252"))["b"].iloc[-1] == name


def test_a_list_in_every_cell_does_not_pass_for_the_delimiter(tmp_path):
    frame = read(tmp_path / "t.csv", "tags,y\n" + "a;b;c;d;e,1\n" * 60, ["y"])
    assert frame.iloc[0].to_dict() == {"tags": "a;b;c;d;e", "y": "1"}


def test_a_comma_in_a_name_does_not_split_a_file_of_semicolons(tmp_path):
    frame = read(tmp_path / "t.csv", "mass, kg;y\n" + "1,5;a\n3,25;b\n" * 5)
    assert frame.iloc[0].to_dict() == {"mass, kg": "1,5", "y": "a"}


@pytest.mark.parametrize(
    ("content", "names"),
    [('a,b\n"1",0.5,x\n"2",0.5,y\n', ["", "a", "b"]), ("a,b\n1,x,\n2,y,\n", ["a", "b", ""])],
    ids=["R's row names", "a delimiter after each row"],
)
def test_a_short_header_is_laid_over_the_right_cells(tmp_path, content, names):
    assert list(read(tmp_path / "t.csv", content).columns) == names


@pytest.mark.parametrize(
    ("content", "flags", "message"),
    [
        (None, {}, "no such file"),
        ("", {}, "the file is empty"),
        ("\ufeff\n \n", {}, "the file is empty"),
        ("a,b\n", {}, "no rows"),
        ("a,b,c\n1,2,3\n1,2,3,4\n", {}, "row 3 has 4 cells where the header has 3"),
        ("a,b,c\n1,2\n1,2,3\n", {}, "row 2 has 2 cells"),
        ("a,b\n0.5,1,2\n1.5,1,2\n", {}, "row 2 has 3 cells"),
        ("mass,age\n12,5,3\n14,2,4\n9,1,7\n", {}, "row 2 has 3 cells"),
        ("name,age\nSmith, J,3\n", {}, "row 2 has 3 cells"),
        ("a,b\n1,2\n1,2\n3;4\n", {}, "row 4 has 1 cells"),
        ("a,b\n0,1,2\n0,1,2\n", {}, "row 2 has 3 cells"),
        ("a,b\n1,2\n1,2\n7\n", {}, "row 4 has 1 cells"),
        ("Title\n\na,b,c\n1,2\n" + "1,2,3\n1,2,3\n4,5\n" * 2, {}, "row 4 has .* row 7, 10"),
        ('a,b\n1,"x\n2,y\n3,z\n', {}, "row 2, column 2: a quote is not closed"),
        ('a,b,c\n1,"x,2\n3,y",4\n', {}, "row 2, column 2: a quote is not closed"),
        (CLEAN.encode("cp1252"), {"encoding": "utf-8"}, "not utf-8 text.*--encoding"),
        (CLEAN.encode() + b"1,2,x\n" * 50_000 + b"1,2,\xe9\n", {}, "--encoding"),
        (zipped(a="x" * 99) + b"\xff", {}, r"binary \(application/zip\) file"),
        (CLEAN, {"encoding": "klingon"}, "--encoding klingon"),
        (CLEAN, {"delimiter": "::"}, "--delimiter"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_file_that_could_be_misread_is_refused_with_the_cause(tmp_path, content, flags, message):
    with pytest.raises(TableError, match=message):
        read(tmp_path / "t.csv", content, **flags)


@pytest.mark.parametrize("name", ["t.xlsx", "t.parquet"])
def test_a_file_of_another_format_than_its_name_is_refused(tmp_path, name):
    with pytest.raises(TableError, match="cannot be read"):
        read(tmp_path / name, CLEAN)
    with pytest.raises(TableError, match="the file is empty"):
        read(tmp_path / name, "")


def test_a_quoted_cell_keeps_its_commas_quotes_and_line_breaks(tmp_path):
    frame = read(tmp_path / "t.csv", 'a,b,c\n1,"x, ""y""\nz",3\n')
    assert frame["b"].tolist() == ['x, "y"\nz']


def test_a_long_file_comes_in_chunks_that_keep_counting_rows(tmp_path):
    path = tmp_path / "t.csv"
    path.write_text("a,b\n" + "".join(f"{row},{'x' * 40}\n" for row in range(2, 60_000)))
    chunks = list(read_chunks(path, Reading(Roles())))
    assert len(chunks) > 2
    assert all((chunk["a"].astype(int) == chunk.index).all() for chunk in chunks)
    with pytest.raises(TableError, match="row 60000 has 1 cells"):
        read(path, path.read_text() + "short\n")


def test_a_workbook_reads_like_its_csv_whatever_notes_lie_beside_it(tmp_path):
    table = [[], ["site", "size", "kind"], ["01", 1.5, "é"], ["1", None, "b"]]
    frame = read(workbook(tmp_path / "t.xlsx", notes=[["Read me"]], data=table))
    assert frame.astype("str").fillna("").to_numpy().tolist() == CELLS
    assert list(frame.index) == [3, 4]


def test_a_workbook_with_two_tables_needs_the_sheet_flag(tmp_path):
    path = workbook(tmp_path / "t.xlsx", old=[["a", "b"], [1, 2]], new=[["a", "b"], [3, 4]])
    with pytest.raises(TableError, match="--sheet one of 'old', 'new'"):
        read(path)
    assert read(path, sheet="new")["a"].tolist() == [3]


def test_hidden_sheets_and_those_without_the_label_are_no_rivals(tmp_path):
    sheets = {
        "about": [["column", "meaning"], ["a", "size"], ["y", "class"]],
        "codes": [["code", "name"], [1, "x"]],
        "old": [["a", "y"], [1, 2]],
        "new": [["Survey"], [], [None, "a", "y"], [None, 3, 4]],
    }
    book = openpyxl.load_workbook(path := workbook(tmp_path / "t.xlsx", **sheets))
    book["old"].sheet_state = "hidden"
    book.save(path)
    assert read(path, wanted=["y"])["a"].to_dict() == {4: 3}
    assert read(path, wanted=["y"], sheet="old")["a"].tolist() == [1]


def test_a_formula_without_a_saved_value_is_named(tmp_path):
    table = [[], [None, "a", "b"], [None, 1, 2], [None, 3, "=B4*2"]]
    with pytest.raises(TableError, match="column 'b', cell C4 holds a formula with no saved value"):
        read(workbook(tmp_path / "t.xlsx", data=table))


def test_a_formula_whose_value_is_empty_text_is_an_empty_cell(tmp_path):
    path = workbook(tmp_path / "t.xlsx", data=[["a", "b"], [1, '=""']])
    with zipfile.ZipFile(path) as book:
        parts = {
            part: book.read(part).replace(b'r="B2"', b'r="B2" t="str"') for part in book.namelist()
        }
    assert read(path, zipped(**parts))["b"].isna().all()


def test_a_workbook_may_be_packed_and_an_archive_of_two_tables_is_refused(tmp_path):
    book = workbook(tmp_path / "t.xlsx", data=[["a", "b"], [1, 2]]).read_bytes()
    assert read(tmp_path / "t.zip", zipped(**{"t.xlsx": book}))["b"].tolist() == [2]
    assert read(tmp_path / "t.xlsx.gz", gzip.compress(book))["b"].tolist() == [2]
    with pytest.raises(TableError, match=r"holds 'a\.csv', 'b\.csv'"):
        read(tmp_path / "t.zip", zipped(**{"a.csv": CLEAN, "b.csv": CLEAN}))


@pytest.mark.parametrize("name", ["t.zip", "t.csv.gz", "t.csv.xz", "t.tar", "t.csv.zst"])
def test_a_damaged_archive_is_refused(tmp_path, name):
    with pytest.raises(TableError, match="cannot be read"):
        read(tmp_path / name, CLEAN * 50)


def test_another_programs_format_is_named(tmp_path):
    scipy.io.savemat(tmp_path / "t.mat", {"X": np.random.default_rng(0).random((9, 3))})
    with pytest.raises(TableError, match="a MATLAB file") as refusal:
        read(tmp_path / "t.mat")
    assert "encoding" not in str(refusal.value)


ARFF = """\
% invented
@RELATION r
@attribute\t'leaf form'\t{round, 'très long'}
@attribute n integer
@attribute day date "yyyy-MM-dd"
@attribute remark string
@attribute class {1,2}
@data
'très long',0.5,2024-01-02,'a, b',2
{1 ?, 2 2024-01-03, 3 c}
"""


def test_arff_is_read_dense_or_sparse_with_its_declared_kinds(tmp_path):
    frame = read(tmp_path / "t.txt", ARFF)
    assert frame.astype("str").fillna("").to_numpy().tolist() == [
        ["très long", "0.5", "2024-01-02", "a, b", "2"],
        ["round", "", "2024-01-03", "c", "1"],
    ]
    assert list(map(str, frame.dtypes)) == ["category", "float64", "str", "str", "category"]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("t.arff", ARFF.replace("b',2", "b',3"), "not valid ARFF: .*value 3 .* line 9"),
        ("t.arff", ARFF.replace("0.5", "5%"), "not valid ARFF: .*line 9"),
        ("t.arff", ARFF.replace("0.5,", "5%,7,"), "not valid ARFF: .*line 9"),
        ("t.arff", CLEAN, "not valid ARFF"),
        ("t", "1 1:2\n0 3:1 2:1\n", "libsvm.*sorted"),
        ("t", "1,2 1:2\n0 2:1\n", "several labels"),
        ("t", "1 1:2\n0 2000000000:1\n", "needs about .* GB"),
    ],
    ids=lambda value: value[-20:],
)
def test_faulty_arff_and_libsvm_are_refused_in_their_own_terms(tmp_path, name, content, message):
    with pytest.raises(TableError, match=message):
        read(tmp_path / name, content)


@pytest.mark.parametrize("zero_based", [False, True])
def test_libsvm_gives_back_what_scikit_learn_wrote(tmp_path, zero_based):
    random = np.random.default_rng(0)
    X, y = random.integers(0, 3, (2500, 5)) / 2, random.integers(-1, 2, 2500)
    X[:2100, -1] = X[0] = 0
    dump_svmlight_file(X, y, str(tmp_path / "t"), zero_based=zero_based, comment="invented")
    frame = read(tmp_path / "t")
    assert list(frame.columns[:2]) == ["label", "f0" if zero_based else "f1"]
    np.testing.assert_array_equal(frame, np.column_stack([y, X]))


def test_parquet_keeps_its_types_and_loses_the_index_of_pandas(tmp_path):
    frame = pd.DataFrame({"a": [1, 2, 3], "b": ["x", "y", "z"]}, index=[7, 3, 9])
    frame.to_parquet(tmp_path / "t.parquet")
    pd.testing.assert_frame_equal(read(tmp_path / "t.parquet"), frame.set_axis([1, 2, 3]))
