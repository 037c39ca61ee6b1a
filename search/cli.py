"""The command line of `search.run`, and the exit statuses of the commands. Imports nothing slow."""

import argparse
import io
import os
import sys
from collections.abc import Callable

from search.data.tables.roles import add_role_flags
from search.errors import InputError, SearchError
from search.interrupts import interruptible
from search.options import CHOICES, MODELS, Options
from tracking.store import TrackingError, redact

NOTHING_KEPT = "No trial was run. If an earlier search was cut short, --resume still finishes it."


def exit_status(command: Callable[[], object]) -> int:
    """Run a command, turning each way that it can end into one message and a status."""
    if isinstance(sys.stdout, io.TextIOWrapper):  # σ is in few locales' encodings
        sys.stdout.reconfigure(encoding="utf-8", errors="surrogateescape")
    with interruptible() as signals:
        try:
            command()
        except BaseException as error:
            if signals:  # whatever a library has made of the KeyboardInterrupt
                notes = getattr(error, "__notes__", [NOTHING_KEPT])
                print("interrupted", *notes, sep="\n", file=sys.stderr)
                return 128 + signals[0]
            if isinstance(error, InputError | SearchError | TrackingError):
                lines = [f"error: {error}", *getattr(error, "__notes__", [])]
                print(redact("\n".join(lines)), file=sys.stderr)
                return 2 if isinstance(error, InputError) else 1
            raise
    return 0


def show(result: object) -> None:
    """Print a result for a reader that may, like `head`, leave early."""
    try:
        print(result, flush=True)
    except BrokenPipeError:
        abandon_output()


def abandon_output() -> None:
    """After a failed write, keep Python's flush at exit from failing again."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def parser() -> argparse.ArgumentParser:
    """A flag for each field of `Options`. One that is not given is None."""
    parser = argparse.ArgumentParser(
        prog="python -m search.run",
        description="Tune multiclass SVMs by cross-validation on Ray, refit each model's winner, "
        "and record it all in MLflow.",
        allow_abbrev=False,
    )
    add = parser.add_argument
    add(
        "--model",
        nargs="+",
        action="extend",
        choices=[*MODELS, "all"],
        metavar="MODEL",
        help="msvm (plain), mpisvm (privileged features), m2svm (tasks), m2pisvm (both, the "
        "default) or all",
    )
    add(
        "--data",
        default="digits",
        help="a CSV, TSV, Parquet or Excel file, or digits (the default), isolet or sad",
    )
    add("--data-dir", metavar="DIR", help=f"where isolet and sad lie (default: {Options.data_dir})")
    add("--test", metavar="FILE", help="held-out rows, scored once by each refitted winner")
    add_role_flags(parser)

    add = parser.add_argument_group("the grid (by default, scaled to the data)").add_argument
    for name, text in [
        ("--sigma", "σ in the kernel exp(−σ‖x − z‖²)"),
        ("--beta", "the penalty β = 1/C"),
        ("--gamma", "the penalty on the privileged correction; inf drops it"),
        ("--gamma-units", "γ in mean row sums of Q*, a unit that follows σ and ρ"),
        ("--rho", "how closely tasks keep to the shared classifier"),
    ]:
        add(name, nargs="+", action="extend", type=float, metavar="V", help=text)
    add(
        "--rho-task",
        nargs="+",
        action="extend",
        type=_task_axis,
        metavar="TASK=V[,V...]",
        help="an axis of its own for one task's ρ",
    )
    add(
        "--transfer",
        nargs="*",
        type=float,
        metavar="W",
        help="also search the weight, 0 to 1, of privileged features transferred into the kernel",
    )

    add = parser.add_argument_group("cross-validation").add_argument
    add("--metric", choices=CHOICES["metric"], help="what picks the winner (default: error)")
    add("--folds", type=int, metavar="N", help="default: 5, or the number of groups if fewer")
    add("--seed", type=int, metavar="N", help="of the folds and the bootstrap (default: 0)")
    add("--scale", choices=CHOICES["scale"], help="of number columns (default: standard)")
    add(
        "--split",
        choices=CHOICES["split"],
        help="deal rows to the folds at random, or cut them in runs of consecutive rows "
        "(default: auto, runs if neighbouring rows are alike or --time is given)",
    )
    add("--split-copies", action="store_true", help="let copies of a row fall in different folds")
    add(
        "--shuffle-privileged",
        action="store_true",
        help="a control: give each row another row's privileged values",
    )
    add("--solver", choices=CHOICES["solver"], help="default: auto, Clarabel where it is quick")
    add("--tol", type=float, help=f"each fit's relative duality gap (default: {Options.tol})")

    add = parser.add_argument_group("running and recording").add_argument
    add("--address", help="a running Ray cluster, as HOST:PORT or auto (default: embedded)")
    add("--cpus", type=int, metavar="N", help="the most trials to run at once (default: all CPUs)")
    add("--resume", action="store_true", help="run only what an interrupted search has left")
    add("--dry-run", action="store_true", help="print the settings, fits, trials and memory; stop")
    add(
        "--tracking-uri",
        metavar="URI",
        help="default: MLFLOW_TRACKING_URI, else sqlite:///mlflow.db",
    )
    add("--experiment", metavar="NAME", help=f"in MLflow (default: {Options.experiment})")
    add("--json", action="store_true", help="print the result as JSON, and nothing else")
    add("--quiet", action="store_true", help="print no progress and no description of the data")
    return parser


def _task_axis(text: str) -> tuple[str, list[float]]:
    task, _, values = text.rpartition("=")
    try:
        if task:
            return task, [float(value) for value in values.split(",")]
    except ValueError:
        pass
    raise argparse.ArgumentTypeError(f"expected TASK=V[,V...], not {text!r}")
