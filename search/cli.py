"""The flags of `search.run`. Imports nothing slow."""

import argparse
from typing import Any

from search.cv.axes import AXES, flag
from search.data.tables.roles import add_role_flags
from search.metrics import COMMON_SHARE
from search.models import MODELS
from search.options import CHOICES, Options


def parser(prog: str = "python -m search.run") -> argparse.ArgumentParser:
    """A flag for each field of `Options`. One that is not given is None."""
    parser = argparse.ArgumentParser(
        prog=prog,
        description="Tune multiclass SVMs by cross-validation on Ray, recommend a model to ship, "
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
        help="msvm (plain), mpisvm (privileged features), m2svm (tasks), m2pisvm (both) or all "
        "(default: the fullest that the data allows)",
    )
    add(
        "--data",
        default="digits",
        help="a CSV, Excel, Parquet, ARFF or libsvm file, which may be compressed; "
        "or digits (the default), isolet or sad",
    )
    add("--data-dir", metavar="DIR", help=f"where isolet and sad lie (default: {Options.data_dir})")
    add("--test", metavar="FILE", help="held-out rows, scored once by each refitted winner")
    add_role_flags(parser)

    add = parser.add_argument_group(
        "the search (an axis that you give is never widened)"
    ).add_argument
    add(
        "--search",
        choices=CHOICES["search"],
        help="adaptive drops hopeless settings and moves past edges; grid fits every setting on "
        "every fold, by default the paper's (default: adaptive, or grid if --sigma is given)",
    )
    for axis in AXES.values():
        listed: dict[str, Any] = {"nargs": "*" if axis.optional else "+", "action": "extend"}
        add(flag(axis.name), **listed, type=axis.domain.parse, metavar="V", help=axis.help)
        if axis.per_task:
            text = f"an axis of its own for one task's {axis.symbol}"
            add(
                flag(axis.task_keyword),
                **listed,
                type=_task_axis,
                metavar="TASK=V[,V...]",
                help=text,
            )

    add = parser.add_argument_group("cross-validation").add_argument
    add(
        "--metric",
        choices=CHOICES["metric"],
        help="what picks the winner (default: error, or balanced if one class holds "
        f"{COMMON_SHARE:.0%}% of the rows)",
    )
    add("--folds", type=int, metavar="N", help="default: 5, or the number of groups if fewer")
    add("--seed", type=int, metavar="N", help="of the folds and the bootstrap (default: 0)")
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
