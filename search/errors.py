"""The two ways in which a search ends with a message instead of a result."""

from m2pi.command import Failure


class InputError(Failure, ValueError):
    """The data or the options are wrong. The message names the file, row, column or flag."""

    status = 2


class SearchError(Failure, RuntimeError):
    """The input was sound, but the search could not be finished."""
