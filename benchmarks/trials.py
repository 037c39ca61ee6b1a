"""The trials alone, from Tune's start to its end: by model, by CPUs, and the driver's share."""

import contextlib
import tempfile
import time
from pathlib import Path

import numpy as np

from benchmarks import peers
from benchmarks.measure import print_table
from search.cv.journal import Journal
from search.cv.plan import Plan, make_plan
from search.cv.rounds import Rounds
from search.data.load import load
from search.engine.connection import connect
from search.options import Options


def time_trials(plan: Plan, cpus: int) -> float:
    with (
        tempfile.TemporaryDirectory() as folder,
        contextlib.closing(Journal(Path(folder, "journal.db"))) as journal,
        connect(None, cpus),
    ):
        from search.engine.tuning import run_trials

        rounds, start = Rounds(plan.strategy, journal), time.perf_counter()
        run_trials(plan.training_data, rounds, plan.solver_config, plan.memory.trial, cpus)
        return time.perf_counter() - start


def per_fit_and_per_cpu(data_dir: Path) -> None:
    """M²PiSVM has the same σ and β, one ρ, and γ of 10 and 3 units."""
    table = []
    for name in ("isolet", "sad"):
        dataset = load(name, None, Options(data_dir=data_dir))
        sigmas, betas = peers.grid(dataset)
        axes = {"sigma": sigmas, "beta": betas, "rho": 2, "gamma_units": [10, 3]}
        plain, full = (
            make_plan(dataset, Options.from_keywords(axes | {"model": model}))
            for model in ("msvm", "m2pisvm")
        )
        one, two = (time_trials(plain, cpus) for cpus in (1, 2))
        slower = time_trials(full, 2) / full.fits / (two / plain.fits)
        table.append([name, f"{one:.1f} s", f"{two:.1f} s", f"{one / two:.2f}×", f"{slower:.1f}×"])
    print_table(["Data", "One CPU", "Two CPUs", "Ratio", "M²PiSVM, time per fit"], table)


def driver_cost(data_dir: Path) -> None:
    """The driver's CPU time for each of many trivial trials, the journal's write included."""
    table, dataset = [], load("digits", None, Options())
    for count in (200, 2000):
        axes = {"sigma": np.geomspace(0.005, 0.02, count // 5), "beta": 1}
        plan = make_plan(dataset, Options.from_keywords(axes | {"model": "msvm", "solver": "smo"}))
        with connect(None, 2):
            start = time.process_time()
            seconds = time_trials(plan, 2)
            busy = time.process_time() - start
        table.append([f"{count:,}", f"{seconds:.1f} s", f"{1000 * busy / count:.1f} ms"])
    print_table(["Trials", "Time", "Driver's CPU time per trial"], table)
