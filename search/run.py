"""`python -m search.run`. The job itself is in `search.job`, which is slow to import."""

import argparse
import gc
import json
import sys

from search.cli import exit_status, parser, show
from search.options import Options


def run(arguments: argparse.Namespace) -> None:
    """Run the search that the flags describe, and print its result."""
    flags = vars(arguments)
    data, test, dry_run, as_json = (flags.pop(key) for key in ("data", "test", "dry_run", "json"))
    options = Options.from_keywords(flags)

    from search.job import plan_search, run_search
    from search.result import describe_plan, needs

    if dry_run:
        plan = plan_search(data, test, options)
        show(json.dumps(needs(plan), indent=2) if as_json else describe_plan(plan, in_full=True))
    else:
        result = run_search(data, test, options)
        show(json.dumps(result.summary, indent=2) if as_json else result)


if __name__ == "__main__":
    gc.set_threshold(100_000)  # importing Ray and MLflow makes many objects, and no garbage
    status = exit_status(lambda: run(parser().parse_args()))
    gc.freeze()  # or Python would spend a second searching those objects as it exits
    sys.exit(status)
