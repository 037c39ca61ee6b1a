"""Whole commands: against the peers, and by default."""

import json
import os
import tempfile
from pathlib import Path

from benchmarks import peers
from benchmarks.measure import Measured, measure, print_table
from search.data.load import load
from search.options import Options

WARM_UP = ["--model", "m2pisvm", "--sigma", ".01", "--beta", "1", "--rho", "1", "--solver", "smo"]


def run(*flags: object, **options) -> tuple[Measured, dict]:
    """One `search.run`, and what it found for its one model."""
    measured = measure("-m", "search.run", "--json", *flags, **options)
    (found,) = json.loads(measured.output)["models"].values()
    return measured, found


def against_peers(data_dir: Path) -> None:
    """Ours is the median of three runs, each with a new MLflow store."""
    run(*WARM_UP)
    table = []
    for name in ("isolet", "sad"):
        sigmas, betas = peers.grid(load(name, None, Options(data_dir=data_dir)))
        flags = ["--data", name, "--data-dir", data_dir, "--sigma", *sigmas, "--beta", *betas]
        runs = [run("--model", "msvm", *flags) for _ in range(3)]
        ours, found = sorted(runs, key=lambda one: one[0].seconds)[1]
        assert not found["failed_settings"]
        table.append([name, "`search.run`", ours.time, "", f"{found['cv_error']:.2%}", ours.memory])
        for peer in ("precomputed", "grid_search"):
            theirs = measure("-m", "benchmarks.peers", peer, name, data_dir, folder=os.getcwd())
            seconds, error = json.loads(theirs.output).values()
            ratio = f"{seconds / ours.seconds:.1f}×"
            table.append([name, peer, f"{seconds:.1f} s", ratio, f"{error:.2%}", theirs.memory])
    print_table(["Data", "Search", "Time", "Ratio", "Best CV error", "Peak memory"], table)


def default_searches(data_dir: Path) -> None:
    """M²PiSVM on the built-in data. The first run compiles the solver; the second does not."""
    with tempfile.TemporaryDirectory() as cache:
        fresh = os.environ | {"NUMBA_CACHE_DIR": cache}
        runs = {name: run(env=fresh) for name in ("digits, first run", "digits")}
    run(*WARM_UP)
    runs |= {name: run("--data", name, "--data-dir", data_dir) for name in ("isolet", "sad")}
    print_table(
        ["Data", "Settings", "Solver", "Time", "Peak memory", "Expected error"],
        [
            [
                name,
                str(found["settings"]),
                found["solver"],
                one.time,
                one.memory,
                f"{found['expected_error']:.2%}",
            ]
            for name, (one, found) in runs.items()
        ],
    )
