"""Keeps a user's text from running as a formula when a CSV is opened in a spreadsheet."""

import re

_FORMULA = re.compile(r"[\t\r]|\s*[=+\-@＝＋－＠]")
# Signs and then one number or word: with no operator, bracket or link, nothing can be called.
_HARMLESS = re.compile(r"[+-]+[\w.]*|[+-][\d.]+[eE][+-]\d+|[+-]/[+-]")


def as_text(value: str) -> str:
    """`value`, behind an apostrophe if a spreadsheet would run it. -1 and +ve are unchanged."""
    return f"'{value}" if _FORMULA.match(value) and not _HARMLESS.fullmatch(value) else value
