"""The job: tables, folds, the grid, trials, and the commands. `search` is its Python interface."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from search.api import search

__all__ = ["search"]


def __getattr__(name: str) -> Any:
    # `--help` and Ray's workers import this package, and need none of what a search imports.
    if name in __all__:
        return getattr(import_module("search.api"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
