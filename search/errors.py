"""The two ways in which a search ends with a message instead of a result."""

from collections.abc import Iterator
from contextlib import contextmanager

from m2pi.command import Failure


class InputError(Failure, ValueError):
    """The data or the options are wrong. The message names the file, row, column or flag."""

    status = 2


class SearchError(Failure, RuntimeError):
    """The input was sound, but the search could not be finished."""


@contextmanager
def naming_source(source: object) -> Iterator[None]:
    """Turn what is wrong with a table into an InputError that names it."""
    from m2pi.model.cells import TableError  # with pandas, which --help does without

    try:
        yield
    except TableError as error:
        raise InputError(f"{source}: {error}") from None
