"""What each column of a table is for, and how its file is read. Each field is a flag."""

import argparse
from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Roles:
    """Every column that is given no role is a feature."""

    label: str | None = None
    task: str | None = None
    group: str | None = None
    time: str | None = None
    weight: str | None = None
    privileged: Sequence[str] = ()  # names, shell-style patterns, or the one word "pca"
    ignore: Sequence[str] = ()
    categorical: Sequence[str] = ()
    delimiter: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    sheet: str | None = None


def add_role_flags(parser: argparse.ArgumentParser) -> None:
    """Add a flag for each field of `Roles`."""
    flags = parser.add_argument_group("columns of your table (all others are features)")
    flags.add_argument(
        "--label", metavar="COL", help="the class to predict (ARFF and libsvm have their own)"
    )
    flags.add_argument("--task", metavar="COL", help="each row's task, such as its hospital")
    flags.add_argument(
        "--group", metavar="COL", help="a speaker or patient, kept on one side of every fold"
    )
    flags.add_argument(
        "--time", metavar="COL", help="numbers or dates that order the rows, for folds in runs"
    )
    flags.add_argument(
        "--weight", metavar="COL", help="how many rows each counts as, in fits and in all figures"
    )
    for flag, text in [
        (
            "--privileged",
            "columns known in training only: names, patterns such as 'lab_*', or the word pca "
            "for the features' principal components",
        ),
        ("--ignore", "columns to leave out: names or patterns"),
        (
            "--categorical",
            "columns whose every value is a category, as typed, even if a number or an id",
        ),
    ]:
        flags.add_argument(flag, metavar="COL", nargs="+", action="extend", default=[], help=text)
    add_file_flags(parser)


def add_file_flags(parser: argparse.ArgumentParser) -> None:
    """Add the flags that settle how a file is read."""
    flags = parser.add_argument_group("reading a file")
    flags.add_argument(
        "--delimiter", metavar="CHAR", help="what separates cells, or tab (default: detected)"
    )
    flags.add_argument(
        "--decimal",
        metavar="CHAR",
        choices=[".", ","],
        help=". or , as the decimal mark; the other marks thousands (default: as the cells show)",
    )
    flags.add_argument("--encoding", metavar="NAME", help="such as cp1252 (default: detected)")
    flags.add_argument(
        "--sheet", metavar="NAME", help="the sheet of a workbook with several tables"
    )
