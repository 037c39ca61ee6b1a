import pytest

from search.report.spreadsheet import as_text


@pytest.mark.parametrize(
    "text",
    ['=HYPERLINK("http://x")', "=A1", "@SUM(1)", "-2+3", "+cmd|' /C calc'!A0", " =1", "\t1", "＝1"],
)
def test_what_a_spreadsheet_would_run_is_marked_as_text(text):
    assert as_text(text) == "'" + text


@pytest.mark.parametrize(
    "text", ["-1", "+1", "-0.5", "-1e-05", "+ve", "-ve", "-", "++", "+/-", "a=b", "", "é"]
)
def test_ordinary_labels_are_unchanged(text):
    assert as_text(text) == text
