"""`python -m search.reproduce`. The work is in `search.paper`, which is slow to import."""

import argparse
import sys
from collections.abc import Sequence

from m2pi.command import exit_status, show
from search.options import Options
from tracking.store import redact


def parser(prog: str) -> argparse.ArgumentParser:
    """The command's flags."""
    parser = argparse.ArgumentParser(
        prog=prog,
        description="Repeat the paper's experiments on one of its data sets, record them in "
        "MLflow, and print its errors beside ours as Markdown. This takes minutes.",
        allow_abbrev=False,
    )
    add = parser.add_argument
    add("--data", required=True, choices=["isolet", "sad"])
    add(
        "--data-dir",
        metavar="DIR",
        default=Options.data_dir,
        help="where the archive lies, or is downloaded to (default: %(default)s)",
    )
    add(
        "--tracking-uri",
        metavar="URI",
        help="default: MLFLOW_TRACKING_URI, else sqlite:///mlflow.db",
    )
    return parser


def run(arguments: argparse.Namespace) -> None:
    """Run the experiments, and print their tables."""
    try:
        from search.data.load import load
        from search.paper.experiments import reproduce
        from search.paper.protocol import PROTOCOLS
        from search.paper.tables import markdown, record_reproduction
        from tracking.store import open_store, ui_command

        dataset = load(arguments.data, None, Options(data_dir=arguments.data_dir))
        store = open_store(arguments.tracking_uri, f"m2pi-paper-{arguments.data}")
        print(*dataset.summary, *store.notes, sep="\n", file=sys.stderr)
        reproduction = reproduce(dataset, PROTOCOLS[arguments.data], store)
        show(markdown(reproduction))
        figure = record_reproduction(store, reproduction)
        print(f"Figure: {figure}\nReview: {ui_command(store)}", file=sys.stderr)
    except BaseException as error:
        error.__notes__ = []  # a single search advises --resume, which this command lacks
        raise


def main(argv: Sequence[str] | None = None, prog: str = "python -m search.reproduce") -> int:
    """Run the command and return its exit status."""
    return exit_status(lambda: run(parser(prog).parse_args(argv)), redact)


if __name__ == "__main__":
    sys.exit(main())
