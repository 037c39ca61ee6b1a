"""Decides whether a training column holds numbers, categories or identifiers, or refuses it."""

import re
import shlex
from dataclasses import dataclass

import numpy as np
import pandas as pd

from m2pi.model.cells import NUMBER, TableError, listing, locate, read_names
from m2pi.model.columns import Column
from m2pi.model.numbers import PLACEHOLDERS, check_numbers, not_a_number, parse_numbers
from m2pi.preprocessing import MOST_CATEGORIES, common
from search.data.tables.leaks import gives_away

FEWEST_IDS = 10  # fewer distinct values than this never make an identifier
ID_SHARE = 0.9  # of an identifier's cells are different
FEWEST_RARE = 10  # categories, before they are pooled
FEWEST_AMOUNTS = 10  # so many distinct numbers are no categories

_DATE = re.compile(
    r"(\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.](\d\d|\d{4}))([ T].*)?"
    r"|(-?\d+ days?,? \+?)?\d+:\d\d:\d\d(\.\d+)?"
)
_FORMATTED_NUMBER = re.compile(r"""["'(]?[-+−]?[$€£¥]?\s?[-+]?\d[\d.,'’\s]*[%$€£]?["')]?""")
# These two may also be a few categories, such as 08:30 or 10 mg.
_LOOSE_DATE = re.compile(
    r"\d\d?:\d\d( ?[ap]m)?|(\w+, )?(\d\d?[-. ]+)?(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)"
    r"[a-z]{0,6}[-. ]+(\d\d?,? )?(\d\d|\d{4})( .*)?",
    re.IGNORECASE,
)
_WITH_UNIT = re.compile(r"[-+]?\d[\d.,]* ?(?P<unit>[^\W\d_][^\d]{0,9}|°.?)")
_CODE = re.compile(r"[^\W\d_].*\d")
_ID_NAME = re.compile(
    r"(?i:(.*[\W_])?id|id[\W_].*|index|unnamed: \d+|row|nr\.?|#"
    r"|(patient|subject|participant|case|record|sample|row|serial)[\W_]?(id|no\.?|nr\.?|number)?)"
    r"|.*[a-z]I[Dd]|[Nn]o\.?"
)


def natural_key(name: str) -> tuple:
    """Sorts numbers by value, and then words, with site2 before site10."""
    if NUMBER.fullmatch(name):
        return 0, float(name), name
    parts = re.split(r"([0-9]{1,18})", name)
    return 1, [int(part) if index % 2 else part for index, part in enumerate(parts)], name


def sorted_names(cells: pd.Series) -> tuple[np.ndarray, tuple[str, ...]]:
    """Each cell's index into the naturally sorted names, or -1 if it is empty, and those names."""
    codes, names = read_names(cells)
    order = sorted(range(len(names)), key=lambda index: natural_key(names[index]))
    return np.append(np.argsort(order), -1).astype(np.int64)[codes], tuple(names[i] for i in order)


def read_column(
    cells: pd.Series,
    categorical: bool,
    decimal: str | None,
    labels: np.ndarray | None,
    notes: list[str],
) -> tuple[Column, np.ndarray] | None:
    """What a feature or privileged column is, and its values; or None for an identifier."""
    name = str(cells.name)
    declared = categorical or cells.dtype.kind == "b" or cells.dtype == "category"
    if not declared:
        values, strays = parse_numbers(cells, decimal)
        if not strays.any() and not _placeholder_is_a_category(cells, values):
            check_numbers(cells, values, decimal)
            if _ID_NAME.fullmatch(name) and _number_the_rows(name, values, notes):
                return None
            pointed = decimal == "," and not (values % 1 > 0).any() and _has_points(cells, values)
            return Column(name, point_thousands=pointed), values
        if strays.any():
            text = _Text(cells, *read_names(cells), ~np.isnan(values), strays)
            if text.is_identifier(decimal, labels, notes):
                return None
    codes, categories = sorted_names(cells)
    counts = np.bincount(codes[codes >= 0])
    pooled = not declared and bool((~common(counts)).sum() >= FEWEST_RARE)
    column = Column(name, categories, pooled, has_empty=bool((codes < 0).any()))
    return column, np.where(codes < 0, np.nan, codes)


def _placeholder_is_a_category(cells: pd.Series, values: np.ndarray) -> bool:
    """A dash beside a single number is all that varies, and None beside 1 and 2 is a count."""
    empty = np.isnan(values)
    if not empty.any() or not 0 < (numbers := len(np.unique(values[~empty]))) < FEWEST_AMOUNTS:
        return False
    words = {name.lower() for name in read_names(cells[empty])[1]}
    return "none" in words or (numbers == 1 and not words.isdisjoint(PLACEHOLDERS))


def _has_points(cells: pd.Series, values: np.ndarray) -> bool:
    return any(isinstance(cell, str) and "." in cell for cell in cells[np.abs(values) >= 1000])


def _number_the_rows(name: str, values: np.ndarray, notes: list[str]) -> bool:
    """Whether numbers, under a name such as id, are an identifier."""
    filled = values[~np.isnan(values)]
    if (filled % 1 > 0).any() or (different := len(np.unique(filled))) < FEWEST_IDS:
        return False
    if different >= ID_SHARE * len(filled):
        notes.append(_left_out(name, "an identifier", different < len(filled)))
        return True
    notes.append(f"{name!r} is a feature; if it names a subject, pass --group {shlex.quote(name)}")
    return False


def _left_out(name: str, kind: str, repeats: bool) -> str:
    advice = f"; if its repeats are one subject's, pass --group {shlex.quote(name)}"
    return f"{name!r} is left out as {kind}{advice * repeats}"


@dataclass(frozen=True)
class _Text:
    """A column with words in it. Each message offers only flags that would read it rightly."""

    cells: pd.Series
    codes: np.ndarray
    names: list[str]
    numbers: np.ndarray  # which cells are numbers,
    words: np.ndarray  # and which are neither numbers nor empty

    @property
    def name(self) -> str:
        return str(self.cells.name)

    @property
    def flag(self) -> str:
        return shlex.quote(self.name)

    @property
    def filled(self) -> int:
        return int((self.numbers | self.words).sum())

    def is_identifier(
        self, decimal: str | None, labels: np.ndarray | None, notes: list[str]
    ) -> bool:
        """If not, it holds categories. Whatever is neither raises TableError."""
        count = self._different(self.numbers | self.words)
        unique = count >= max(FEWEST_IDS, ID_SHARE * self.filled)
        many = count > MOST_CATEGORIES or (count >= FEWEST_IDS and 2 * count > self.filled)
        named = bool(_ID_NAME.fullmatch(self.name))
        if not (named and many):
            self._check_dates(_DATE, *[_LOOSE_DATE] * many)
            self._check_amounts(decimal, many, notes)
        if unique:
            notes.append(_left_out(self.name, "an identifier or free text", count < self.filled))
        elif many and (named or self._tells(labels)):
            raise TableError(
                f"column {self.name!r} may name subjects, whose rows must share a fold: it has "
                f"{count:,} different values in {self.filled:,} cells "
                f"({listing((name[:30] for name in self.names), 3)}). If so, pass --group "
                f"{self.flag}. If not, pass --ignore {self.flag}, or --categorical {self.flag} if "
                "new rows will hold the same values."
            )
        return unique

    def _check_dates(self, *forms: re.Pattern[str]) -> None:
        dates = np.any([self._like(form) for form in forms], axis=0)
        if 2 * dates.sum() > self.filled:
            raise TableError(
                f"{locate(self.cells, dates)} is a date or time. Pass --time {self.flag} if it "
                f"orders the rows, or --ignore {self.flag}, or turn it into a number."
            )

    def _check_amounts(self, decimal: str | None, many: bool, notes: list[str]) -> None:
        """Refuse what is mostly numbers, unless they are a few ranks, or codes such as PC 175."""
        formatted = self._like(_FORMATTED_NUMBER)
        if many:
            units = {match["unit"] for name in self.names if (match := _WITH_UNIT.fullmatch(name))}
            formatted |= self._like(_WITH_UNIT) & (len(units) <= 3)
        amounts = self.numbers | formatted
        several = self._different(amounts) >= FEWEST_AMOUNTS
        mostly = several and 2 * self._different(amounts) > len(self.names)
        if 2 * amounts.sum() < self.filled and not mostly:
            return
        if many and self._different(self._like(_CODE)) >= 2 * FEWEST_IDS:
            return
        ranks = not several and not formatted.any()
        if ranks and 2 * len(self.names) <= self.filled:
            notes.append(f"{locate(self.cells, self.words)} makes its column one of categories")
            return
        remedy = f"--categorical {self.flag} if it holds categories, or " * ranks
        raise TableError(
            f"{not_a_number(self.cells, self.words, decimal)} Or pass {remedy}--ignore {self.flag}."
        )

    def _tells(self, labels: np.ndarray | None) -> bool:
        if labels is None:
            return False
        filled = self.codes >= 0
        return bool(gives_away(1.0 * self.codes[filled, None], np.ones(1, bool), labels[filled])[0])

    def _like(self, pattern: re.Pattern[str]) -> np.ndarray:
        return self.words & np.array([bool(pattern.fullmatch(n)) for n in self.names])[self.codes]

    def _different(self, chosen: np.ndarray) -> int:
        return int(np.count_nonzero(np.bincount(self.codes[chosen])))
