"""The input columns of a model."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Column:
    """A column of numbers, or of text if it has `categories`, which are sorted."""

    name: str
    categories: tuple[str, ...] | None = None
