import gzip

import openpyxl
import pandas as pd
import pytest

from m2pi.model.cells import TableError
from search.data.tables.reader import read_chunks, read_table
from search.data.tables.roles import Roles

CLEAN = "site,size,kind\n01,1.5,é\n1,,b\n"
CELLS = [["01", "1.5", "é"], ["1", "", "b"]]


def read(path, content=None, **flags):
    if content is not None:
        path.write_bytes(content.encode() if isinstance(content, str) else content)
    return read_table(path, Roles(**flags))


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
        ("t.csv", CLEAN.encode("utf-16"), {"encoding": "utf-16"}),
    ],
)
def test_a_file_as_people_save_it_reads_like_a_clean_one(tmp_path, name, content, flags):
    frame = read(tmp_path / name, content, **flags)
    assert list(frame.columns) == ["site", "size", "kind"]
    assert frame.fillna("").to_numpy().tolist() == CELLS
    assert list(frame.index) == [2, 3]


@pytest.mark.parametrize(
    ("content", "flags", "message"),
    [
        (None, {}, "no such file"),
        ("", {}, "the file is empty"),
        ("\ufeff\n \n", {}, "the file is empty"),
        ("a,b\n", {}, "no rows"),
        ("a,b,c\n1,2,3\n1,2,3,4\n", {}, "row 3 has 4 cells where the first row has 3"),
        ("a,b,c\n1,2\n1,2,3\n", {}, "row 2 has 2 cells"),
        ("a,b\n0,1,2\n1,1,2\n", {}, "row 2 has 3 cells"),
        ("Results\na,b\n1,2\n", {}, "lines above the column names"),
        ('a,b\n1,"x\n2,y\n3,z\n', {}, "row 2, column 2: a quote is not closed"),
        ('a,b,c\n1,"x,2\n3,y",4\n', {}, "row 2, column 2: a quote is not closed"),
        (CLEAN.encode("cp1252"), {}, "--encoding"),
        (b"a,b\n" + b"1,x\n" * 9000 + b"1,\xe9\n", {}, "--encoding"),
        (CLEAN.encode("utf-16"), {}, "--encoding"),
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


def test_a_quoted_cell_keeps_its_commas_quotes_and_line_breaks(tmp_path):
    frame = read(tmp_path / "t.csv", 'a,b,c\n1,"x, ""y""\nz",3\n')
    assert frame["b"].tolist() == ['x, "y"\nz']


def test_a_long_file_comes_in_chunks_that_keep_counting_rows(tmp_path):
    path = tmp_path / "t.csv"
    path.write_text("a,b\n" + "".join(f"{row},{'x' * 40}\n" for row in range(2, 60_000)))
    chunks = list(read_chunks(path, Roles()))
    assert len(chunks) > 2
    assert all((chunk["a"].astype(int) == chunk.index).all() for chunk in chunks)
    with pytest.raises(TableError, match="row 60000 has 1 cells"):
        read(path, path.read_text() + "short\n")


def test_a_workbook_reads_like_its_csv_whatever_notes_lie_beside_it(tmp_path):
    table = [[], ["site", "size", "kind"], ["01", 1.5, "é"], [1, None, "b"]]
    frame = read(workbook(tmp_path / "t.xlsx", notes=[["Read me"]], data=table))
    assert frame.fillna("").to_numpy().tolist() == CELLS
    assert list(frame.index) == [3, 4]


def test_a_workbook_with_two_tables_needs_the_sheet_flag(tmp_path):
    path = workbook(tmp_path / "t.xlsx", old=[["a", "b"], [1, 2]], new=[["a", "b"], [3, 4]])
    with pytest.raises(TableError, match="--sheet one of 'old', 'new'"):
        read(path)
    assert read(path, sheet="new")["a"].tolist() == ["3"]


def test_parquet_keeps_its_types_and_loses_the_index_of_pandas(tmp_path):
    frame = pd.DataFrame({"a": [1, 2, 3], "b": ["x", "y", "z"]}, index=[7, 3, 9])
    frame.to_parquet(tmp_path / "t.parquet")
    pd.testing.assert_frame_equal(read(tmp_path / "t.parquet"), frame.set_axis([1, 2, 3]))
