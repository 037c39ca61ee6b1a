"""`python -m benchmarks`: print the tables of docs/performance.md. Run it on an idle machine."""

import argparse
from functools import partial
from pathlib import Path

from benchmarks import coverage, fits, large, rare, scale, searches, suite, trials

PARTS = {
    "isolet": partial(searches.against_peers, name="isolet"),
    "sad": partial(searches.against_peers, name="sad"),
    "defaults": searches.default_searches,
    "trials": trials.per_fit_and_per_cpu,
    "driver": trials.driver_cost,
    "fits": fits.fit_and_predict,
    "unseen": fits.unseen,
    "fashion": fits.fashion,
    "large": large.fashion_searches,
    "tasks": large.task_search,
    "predict": fits.predict,
    "qp": fits.whole_qp,
    "sizes": scale.sizes,
    "files": scale.files,
    "suite": suite.against_peers,
    "landmine": rare.landmine,
    "support": rare.support,
    "coverage": coverage.of_the_grid,
    "adaptive": coverage.of_the_adaptive_search,
    "metrics": coverage.of_each_metric,
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"some of {', '.join(PARTS)} (default: all)")
    parser.add_argument("--data-dir", type=Path, default="m2pi-data")
    arguments = parser.parse_args()
    if unknown := set(arguments.parts) - set(PARTS):
        parser.error(f"unknown parts: {', '.join(unknown)}")
    for name in arguments.parts or PARTS:
        print(f"## {name}\n", flush=True)
        try:
            PARTS[name](arguments.data_dir.resolve())
        except FileNotFoundError as error:
            print(f"Skipped for want of a file: {error}\n")
