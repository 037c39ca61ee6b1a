"""Whole commands: against the peers, and by default."""

import json
import os
from pathlib import Path

from benchmarks import peers
from benchmarks.measure import Measured, measure, print_table
from search.data.load import load
from search.options import Options

WARM_UP = ["--model", "m2pisvm", "--sigma", ".01", "--beta", "1", "--rho", "1", "--solver", "smo"]
PEERS = {
    "precomputed": "`SVC` on precomputed distances",
    "intelex": "`GridSearchCV` of intelex's `SVC`",
    "grid_search": "`GridSearchCV(SVC)`",
}


def run(*flags: object, **options) -> tuple[Measured, dict]:
    """One `search.run`, and what it found for its one model."""
    measured = measure("-m", "search.run", "--json", *flags, **options)
    (found,) = json.loads(measured.output)["models"].values()
    return measured, found


def forecast(*flags: object, **options) -> str:
    """The time that the search expects to take."""
    plan = measure("-m", "search.run", "--dry-run", "--json", *flags, **options)
    return f"{json.loads(plan.output)['seconds']} s"


def against_peers(data_dir: Path, name: str) -> None:
    """Ours is the median of three runs, each with a new MLflow store."""
    run(*WARM_UP)
    sigmas, betas = peers.grid(load(name, None, Options(data_dir=data_dir)))
    flags = ["--data", name, "--data-dir", data_dir, "--sigma", *sigmas, "--beta", *betas]
    found = {}
    for search in ("adaptive", "grid"):
        runs = [run("--model", "msvm", "--search", search, *flags) for _ in range(3)]
        ours, result = sorted(runs, key=lambda one: one[0].seconds)[1]
        assert not result["failed_settings"]
        found[f"`--search {search}`"] = ours.seconds, result["cv_error"], ours.memory
    raced, whole = (seconds for seconds, *_ in found.values())
    for peer, title in PEERS.items():
        theirs = measure("-m", "benchmarks.peers", peer, name, data_dir, folder=os.getcwd())
        found[title] = *json.loads(theirs.output).values(), theirs.memory
    print_table(
        ["Search", "Time", "Over adaptive", "Over grid", "CV error", "Peak memory"],
        [
            [
                title,
                f"{time:.1f} s",
                f"{time / raced:.1f}×",
                f"{time / whole:.1f}×",
                f"{error:.2%}",
                peak,
            ]
            for title, (time, error, peak) in found.items()
        ],
    )


def default_searches(data_dir: Path) -> None:
    """M²PiSVM on the built-in data."""
    run(*WARM_UP)
    rows = []
    for name in ("digits", "isolet", "sad"):
        flags = "--data", name, "--data-dir", data_dir
        one, found = run(*flags)
        errors = [f"{found[k]:.2%}" if found[k] else "" for k in ("expected_error", "test_error")]
        rows.append([name, forecast(*flags), one.time, one.memory, *errors])
    print_table(["Data", "Forecast", "Time", "Peak memory", "Expected error", "Test error"], rows)
