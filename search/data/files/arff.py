"""Weka's ARFF, dense or sparse. Its last attribute is the label, unless another is named."""

import re
from collections.abc import Iterator

import arff
import pandas as pd

from m2pi.model.cells import TableError
from search.data.files.reading import Reading, in_chunks
from search.data.files.source import Source

# The library knows no dates, and would cut the decimals that Weka allows an integer.
_KIND = re.compile(
    r"""(\s*@attribute\s+(?:'[^']*'|"[^"]*"|\S+)\s+)(date|integer)\b""", re.IGNORECASE
)
_READ_AS = {"date": "string", "integer": "numeric"}


def is_arff(head: list[str]) -> bool:
    """Whether a file's first lines are ARFF's."""
    return any(re.match(r"\s*@relation\s", line, re.IGNORECASE) for line in head)


def read_arff(source: Source, reading: Reading) -> Iterator[pd.DataFrame]:
    """The instances, counted from 1. A nominal attribute is categorical, even in digits."""
    number = 0

    def lines() -> Iterator[str]:
        nonlocal number
        for line in source.lines():
            number, kind = number + 1, _KIND.match(line)
            yield (kind[1] + _READ_AS[kind[2].lower()] if kind else line).replace("\t", " ")

    try:
        content = arff.load(lines(), return_type=arff.DENSE_GEN)
        names = [name for name, _ in content["attributes"]]
        types = {name: _dtype(kind) for name, kind in content["attributes"]}
        reading.label = names[-1]
        yield from (chunk.astype(types) for chunk in in_chunks(content["data"], names, 1))
    except arff.ArffException as error:
        cause = error.message.replace("%d", str(number))[:200]
        raise TableError(f"it is not valid ARFF: {cause}") from None


def _dtype(kind: str | list[str]) -> pd.CategoricalDtype | str:
    if isinstance(kind, list):
        return pd.CategoricalDtype(list(dict.fromkeys(filter(None, kind))))
    return "str" if kind == "STRING" else "float64"
