"""`python -m search.predict MODEL_URI FILE`: a prediction for each row, as CSV."""

import argparse
import os
import shutil
import sys
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryFile
from typing import TYPE_CHECKING

from m2pi.command import Failure, abandon_output, exit_status
from search.data.tables.roles import Roles, add_file_flags
from search.errors import InputError
from tracking.store import TrackingError, redact, reporting, resolve_uri

if TYPE_CHECKING:
    from m2pi.model.predictor import Model


def build_parser(prog: str) -> argparse.ArgumentParser:
    """The command's flags."""
    parser = argparse.ArgumentParser(
        prog=prog,
        description="Write a prediction for each row of FILE, in order, as CSV on standard output.",
    )
    parser.add_argument(
        "model", metavar="MODEL_URI", help="as the search printed it, or a model's folder"
    )
    parser.add_argument(
        "file", metavar="FILE", type=Path, help="CSV, Excel, Parquet, ARFF or libsvm"
    )
    parser.add_argument(
        "--probabilities", action="store_true", help="add a probability_LABEL for each class"
    )
    parser.add_argument("--scores", action="store_true", help="add a score_LABEL for each class")
    parser.add_argument(
        "--tracking-uri",
        metavar="URI",
        help="where the model is recorded (default: MLFLOW_TRACKING_URI, else sqlite:///mlflow.db)",
    )
    add_file_flags(parser)
    return parser


def main(argv: Sequence[str] | None = None, prog: str = "python -m search.predict") -> int:
    """Run the command and return its exit status."""
    parser = build_parser(prog)
    args, unknown = parser.parse_known_args(argv)
    if unknown:
        parser.error(redact(f"unrecognized arguments: {' '.join(unknown)}"))
    return exit_status(lambda: run(args), redact)


def run(args: argparse.Namespace) -> None:
    """Write the predictions that the flags ask for."""
    roles = Roles(
        delimiter=args.delimiter, decimal=args.decimal, encoding=args.encoding, sheet=args.sheet
    )
    try:
        from m2pi.model.predictor import NO_PROBABILITIES
        from search.data.tables.predictions import write_predictions

        model = _open_model(args.model, resolve_uri(args.tracking_uri))
        if args.probabilities and model.calibration is None:
            raise InputError(f"--probabilities: {NO_PROBABILITIES}")
        kinds = ["probability"] * args.probabilities + ["score"] * args.scores
        with TemporaryFile() as spool:  # so that a bad row leaves no half of an answer
            for warning in write_predictions(model, args.file, roles, kinds, spool):
                print(f"warning: {args.file}: {warning}", file=sys.stderr)
            spool.seek(0)
            shutil.copyfileobj(spool, sys.stdout.buffer)
            sys.stdout.flush()
    except TrackingError as error:  # here the store is part of the input
        raise InputError(str(error)) from None
    except OSError as error:
        abandon_output()
        if not isinstance(error, BrokenPipeError):
            raise Failure(f"cannot write the predictions: {error}") from None


def _open_model(uri: str, tracking_uri: str) -> "Model":
    from m2pi.model.files import ModelError, read_saved

    try:
        if os.path.isdir(uri):
            return read_saved(Path(uri))
    except ModelError as error:
        raise InputError(f"Cannot load {uri}: {error}") from None
    if ":/" not in uri:
        raise InputError(
            f"MODEL_URI {uri!r} is neither a folder nor a URI such as models:/m-1a2b, which a "
            "search prints at its end. It comes before FILE."
        )

    from tracking.saved import load_model

    with reporting(f"load {redact(uri)} from", tracking_uri):
        return load_model(uri, tracking_uri)


if __name__ == "__main__":
    sys.exit(main())
