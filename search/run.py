"""`python -m search.run`. The job itself is in `search.job`, which is slow to import."""

import argparse
import gc
import sys
from collections.abc import Sequence

from m2pi.command import exit_status, show
from search.cli import parser
from search.options import Options
from tracking.store import redact

NOTHING_KEPT = "No trial was run. If an earlier search was cut short, --resume still finishes it."


def run(arguments: argparse.Namespace) -> None:
    """Run the search that the flags describe, and print its result."""
    flags = vars(arguments)
    data, test, dry_run, as_json = (flags.pop(key) for key in ("data", "test", "dry_run", "json"))
    options = Options.from_keywords(flags)

    from search.job import search_or_plan

    show(search_or_plan(data, test, options, dry_run, as_json))


def main(argv: Sequence[str] | None = None, prog: str = "python -m search.run") -> int:
    """Run the command and return its exit status."""
    gc.set_threshold(100_000)  # importing Ray and MLflow makes many objects, and no garbage
    status = exit_status(lambda: run(parser(prog).parse_args(argv)), redact, [NOTHING_KEPT])
    gc.freeze()  # or Python would spend a second searching those objects as it exits
    return status


if __name__ == "__main__":
    sys.exit(main())
