"""What a cell means, as a number or as a name. Training and prediction share these rules."""

import re
import unicodedata
from collections.abc import Iterable

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

NUMBER = re.compile(r"[+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:e[+-]?[0-9]+)?|[+-]?inf(?:inity)?", re.I)
NO_NUMBER = ("", "?", "na", "n/a", "#n/a", "<na>", "nan", "null")  # in any letter case
LARGEST = 1e150  # beyond it, a squared distance overflows


class TableError(ValueError):
    """A table cannot be used. The message names the column or row, but not the file."""


def name_of(value: object) -> str:
    """A cell as a name: without spaces around it, with accents composed, and 1.0 as 1."""
    if isinstance(value, float | np.floating) and float(value).is_integer():
        return str(int(value))
    return unicodedata.normalize("NFC", str(value)).replace("\0", "").strip()


def read_names(cells: pd.Series) -> tuple[np.ndarray, list[str]]:
    """Each cell's index into the distinct names, or -1 if it is empty, and those names."""
    try:
        codes, values = pd.factorize(cells)
    except (TypeError, pa.ArrowNotImplementedError):
        raise TableError(f"column {cells.name!r} holds lists or records, not values") from None
    names: dict[str, int] = {}
    merged = [names.setdefault(n, len(names)) if n else -1 for n in map(name_of, values.tolist())]
    return np.array([*merged, -1])[codes], list(names)


def parse_numbers(cells: pd.Series, decimal: str = ".") -> tuple[np.ndarray, np.ndarray]:
    """The cells' values, NaN where there is none, and which cells hold something else."""
    no_strays = np.zeros(len(cells), dtype=bool)
    if cells.dtype.kind in "biuf":
        return cells.to_numpy(np.float64, na_value=np.nan), no_strays
    if not isinstance(cells.dtype, pd.StringDtype):
        codes, names = read_names(cells)
        text = pc.take(pa.array([*names, ""]), codes % (len(names) + 1))
    else:
        text = pa.array(cells)
    if decimal == ",":  # a point may then separate thousands, so it makes a stray
        text = pc.replace_substring(pc.replace_substring(text, ".", "!"), ",", ".")
    try:
        return pc.cast(text, pa.float64()).to_numpy(zero_copy_only=False), no_strays
    except pa.ArrowInvalid:
        text = pc.replace_substring(pc.utf8_trim_whitespace(text.fill_null("")), "−", "-")
    text = pc.utf8_lower(text)
    is_number = pc.match_substring_regex(text, f"^(?:{NUMBER.pattern})$")
    values = pc.cast(pc.if_else(is_number, text, None), pa.float64())
    understood = pc.or_(is_number, pc.is_in(text, pa.array(NO_NUMBER)))
    return values.to_numpy(zero_copy_only=False), ~understood.to_numpy(zero_copy_only=False)


def read_numbers(cells: pd.Series, decimal: str = ".") -> np.ndarray:
    """The cells as finite numbers, NaN where empty."""
    values, strays = parse_numbers(cells, decimal)
    if strays.any():
        raise TableError(not_a_number(cells, strays, decimal))
    check_finite(cells, values)
    return values


def check_finite(cells: pd.Series, values: np.ndarray) -> None:
    """Refuse values that no distance can be computed from."""
    if (huge := np.abs(values) > LARGEST).any():
        problem = "is infinite" if np.isinf(values[huge.argmax()]) else "is too large"
        raise TableError(f"{locate(cells, huge)} {problem}. Correct the cell or empty it.")


def not_a_number(cells: pd.Series, strays: np.ndarray, decimal: str) -> str:
    """A message about the first of the `strays`."""
    message = f"{locate(cells, strays)} is not a number"
    if strays.sum() > 1:
        message += f" ({strays.sum():,} such cells)"
    first = name_of(cells.iloc[strays.argmax()])
    if decimal == "." and NUMBER.fullmatch(first.replace(",", ".")):
        return f"{message}. Pass --decimal , if that is a decimal comma; otherwise remove it."
    if decimal == "," and "." in first:
        return f"{message} under --decimal , (remove any thousands separators)."
    return f"{message}. Write a plain number or leave the cell empty."


def locate(cells: pd.Series, chosen: np.ndarray) -> str:
    """The row, column and content of the first chosen cell."""
    first = int(chosen.argmax())
    return f"row {cells.index[first]}, column {cells.name!r}: {str(cells.iloc[first])[:60]!r}"


def listing(names: Iterable[object], most: int = 8) -> str:
    """The first few names, quoted, and how many more there are."""
    quoted = [repr(name) for name in names]
    more = f" and {len(quoted) - most:,} more" if len(quoted) > most else ""
    return ", ".join(quoted[:most]) + more
