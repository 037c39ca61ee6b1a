"""The two ways in which a search ends with a message instead of a result."""


class InputError(ValueError):
    """The data or the options are wrong. The message names the file, row, column or flag."""


class SearchError(RuntimeError):
    """The input was sound, but the search could not be finished."""
