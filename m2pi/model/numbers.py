"""Cells as numbers: decimal marks, thousands marks, and what stands for no number.

`decimal` is the mark that the user named or the table shows. None means a point, unless the cells
cast doubt on that.
"""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from m2pi.model.cells import NUMBER, PANDAS_EMPTY, TableError, distinct, locate, name_of

# All of these in any letter case. The placeholders may also be categories.
UNKNOWN = ("", "?", "na", "n/a", "#n/a", "<na>", "nan", "null")
PLACEHOLDERS = ("-", "--", "---", "–", "—", ".", "..", "...", "none", "n.a.", "missing")
SPREADSHEET_ERRORS = ("#div/0!", "#value!", "#num!", "#ref!", "#null!", "#name?")
NO_NUMBER = sorted({*UNKNOWN, *PLACEHOLDERS, *SPREADSHEET_ERRORS, *map(str.lower, PANDAS_EMPTY)})
LARGEST = 1e150  # beyond it, a squared distance overflows
SHOWING_ROWS = 5000  # in which a column may show its decimal mark
SURELY_GROUPED = 10  # distinct numbers with three digits after the mark, and none with fewer

_SPACES = " \u00a0\u2009\u202f'’"  # each marks thousands somewhere, and decimals nowhere
_CURRENCIES = "$€£¥"
_MARKS = {".": "point", ",": "comma"}
# A point that cannot mark thousands: by the digits after it, those before it, or another mark.
_DECIMAL = r"\.(\d\d?|\d{4,})(\D*$|[eE])|(^\D*0?|\d{4}|,\d{3})\.\d"
_FULL_WIDTH = r"^[-.\d]*[０-９][-.\d－．０-９]*$"


def decimal_marks(columns: Sequence[pd.Series], decimal: str | None) -> list[str | None]:
    """Each column's decimal mark: the one named, or the one that the table, or else it, shows."""
    text = [cells for cells in columns if cells.dtype.kind == "O"]
    if decimal or not any(map(_has_commas, text)):
        return [decimal] * len(columns)
    shown = [_shown_mark(cells) for cells in columns]
    marks = set(shown) - {None}
    return [*marks] * len(columns) if len(marks) == 1 else shown


def _has_commas(cells: pd.Series) -> bool:
    if isinstance(cells.dtype, pd.StringDtype):
        text = pa.chunked_array(pa.array(cells))
        return any(
            b"," in (chunk.buffers()[2] or pa.py_buffer(b"")).to_pybytes() for chunk in text.chunks
        )
    return any(isinstance(cell, str) and "," in cell for cell in cells.tolist())


def _shown_mark(cells: pd.Series) -> str | None:
    if cells.dtype.kind != "O":
        return None
    if not isinstance(cells.dtype, pd.StringDtype):  # true numbers among the text show nothing
        cells = pd.Series([cell for cell in cells.tolist() if isinstance(cell, str)], dtype="str")
    cells = cells.dropna().iloc[:SHOWING_ROWS]
    for mark in _MARKS:
        shows = pc.any(pc.match_substring_regex(_text(cells, mark), _DECIMAL)).as_py()
        if shows and parse_numbers(cells, mark)[1].mean() < 0.1:
            return mark
    return None


def parse_numbers(cells: pd.Series, decimal: str | None) -> tuple[np.ndarray, np.ndarray]:
    """The cells' values, NaN where there is none, and which cells hold something else."""
    if cells.dtype.kind in "biuf":
        return cells.to_numpy(np.float64, na_value=np.nan), np.zeros(len(cells), dtype=bool)
    text = _text(cells, decimal)
    try:
        return _array(pc.cast(text, pa.float64())), np.zeros(len(cells), dtype=bool)
    except pa.ArrowInvalid:
        every = text.fill_null("")
    text = pc.unique(every)  # far fewer, in a column of words
    codes = _array(pc.index_in(every, text))
    text = _without_currency(pc.utf8_trim_whitespace(text))
    if not pc.all(pc.string_is_ascii(text)).as_py():
        wide = pc.match_substring_regex(text, _FULL_WIDTH)
        text = pc.if_else(wide, pc.utf8_normalize(text, "NFKC"), text)
    text = pc.utf8_lower(pc.replace_substring(text, "−", "-"))

    # Unless the decimal mark was named, 1,234 needs 1,234.5 or 1,234,567 to show what it means.
    settled = decimal or pc.any(pc.match_substring_regex(text, r"^[^,]*,\d+(,\d{3}|\.\d)")).as_py()
    mark = f"[{_SPACES}{',' if settled else ''}]"
    grouped = pc.match_substring_regex(
        text, rf"^[+-]?[1-9]\d{{0,2}}({mark}\d\d)*({mark}\d{{3}})+(\.\d*)?$"
    )
    text = pc.if_else(grouped, pc.replace_substring_regex(text, mark, ""), text)
    is_number = pc.match_substring_regex(text, f"^(?:{NUMBER.pattern})$")
    values = pc.cast(pc.if_else(is_number, text, None), pa.float64())
    no_number = [_pointed(word, decimal) for word in NO_NUMBER]
    strays = ~_array(pc.or_(is_number, pc.is_in(text, pa.array(no_number))))
    return _array(values)[codes], strays[codes]


def read_numbers(cells: pd.Series, decimal: str | None) -> np.ndarray:
    """The cells as finite numbers, NaN where empty."""
    values, strays = parse_numbers(cells, decimal)
    if strays.any():
        raise TableError(not_a_number(cells, strays, decimal))
    check_numbers(cells, values, decimal)
    return values


def check_numbers(cells: pd.Series, values: np.ndarray, decimal: str | None) -> None:
    """Refuse values that no distance can be computed from, and thousands read as decimals."""
    if (huge := np.abs(values) > LARGEST).any():
        problem = "is infinite" if np.isinf(values[huge.argmax()]) else "is too large"
        raise TableError(f"{locate(cells, huge)} {problem}. Correct the cell or empty it.")
    marked = _perhaps_grouped(cells, values, decimal)
    sure = len(np.unique(values[marked])) >= SURELY_GROUPED
    if marked.any() and (sure or decimal is None):
        mark, other = (",", ".") if decimal == "," else (".", ",")
        otherwise = "write every number with its decimals" if sure else f"pass --decimal {mark}"
        raise TableError(
            f"{locate(cells, marked)} is ambiguous: the {_MARKS[mark]} seems to mark thousands, as "
            f"three digits always follow it and other cells have none. If so, pass --decimal "
            f"{other} (the decimal mark). If not, {otherwise}."
        )


def not_a_number(cells: pd.Series, strays: np.ndarray, decimal: str | None) -> str:
    """A message about the first of the `strays`. It offers only flags that read the column."""

    def reads(mark: str) -> bool:
        values, others = parse_numbers(cells, mark)
        return not others.any() and not _perhaps_grouped(cells, values, mark).any()

    cell = locate(cells, strays)
    remedies = {
        ".": "--decimal . if " + ("points mark decimals" if decimal else "commas mark thousands"),
        ",": "--decimal , if commas mark decimals",
    }
    if offered := [text for mark, text in remedies.items() if mark != decimal and reads(mark)]:
        problem = ", as its comma is ambiguous"
        if decimal:
            problem = f" where {_MARKS[decimal]}s mark decimals"
        return f"{cell} is not a number{problem}: pass {', or '.join(offered)}."
    count = f" ({strays.sum():,} such cells)" if strays.sum() > 1 else ""
    return f"{cell} is not a number{count}. Write a plain number or leave the cell empty."


def _perhaps_grouped(cells: pd.Series, values: np.ndarray, decimal: str | None) -> np.ndarray:
    """The cells such as 1.577, if the column suggests that they are thousands.

    Decimals are written to a fixed length, or with their last zeros dropped. Neither way gives
    many numbers with no decimals beside others that all have three.
    """
    none, sizes = np.zeros(len(cells), dtype=bool), np.abs(values)
    if cells.dtype.kind in "biuf" or ((sizes > 0) & (sizes < 1) | (sizes >= 1e4)).any():
        return none
    text = _without_currency(_text(cells, decimal).fill_null(""))
    marked = _array(pc.match_substring(text, ".")) & (sizes > 0)
    bare = np.unique(sizes[~marked & (sizes > 0)])
    if not (marked.any() and len(bare)):
        return none
    shaped = pc.match_substring_regex(text.filter(marked), r"^\s*[-+−]?\d{1,3}\.\d{3}\s*$")
    several = len(bare) >= 3 and len(np.unique(sizes[marked])) >= 2
    apart = 10 * sizes[marked].max() < np.median(bare)
    return marked if pc.all(shaped).as_py() and (several or apart) else none


def _text(cells: pd.Series, decimal: str | None) -> pa.Array:
    """The cells as text, with a point for the decimal mark."""
    if not isinstance(cells.dtype, pd.StringDtype):
        codes, values = distinct(cells)
        names = [_pointed(v, decimal) if isinstance(v, str) else name_of(v) for v in values]
        return pc.take(pa.array([*names, ""]), codes % (len(names) + 1))
    text = pa.array(cells)
    if decimal == ",":
        for old, new in [(".", "\0"), (",", "."), ("\0", ",")]:
            text = pc.replace_substring(text, old, new)
    return text


def _without_currency(text: pa.Array) -> pa.Array:
    """A spreadsheet saves $1,200 as it shows it. Amounts in two currencies are not comparable."""
    if not pc.any(pc.match_substring_regex(text, f"[{_CURRENCIES}]")).as_py():
        return text
    sign, *others = (one for one in _CURRENCIES if pc.any(pc.match_substring(text, one)).as_py())
    pattern = rf"^([-−]?)[{sign}][{_SPACES}]*([-−]?\d)|(\d)[{_SPACES}]*[{sign}]$"
    return text if others else pc.replace_substring_regex(text, pattern, r"\1\2\3")


def _pointed(text: str, decimal: str | None) -> str:
    return text.translate(str.maketrans(".,", ",.")) if decimal == "," else text


def _array(values: pa.Array) -> np.ndarray:
    return values.to_numpy(zero_copy_only=False)
