"""Do privileged features lower the test error? Prints the table of docs/privileged.md."""

import argparse
from pathlib import Path

import numpy as np
from joblib import Parallel, delayed
from scipy import stats

from benchmarks.in_process import search_here
from benchmarks.privileged_pairs import Pair, load_pairs

SEED = 0
ROWS = 300
SPLITS = 10
MOST_TEST_ROWS = 1000
CONTENDERS = ("Baseline", "Paper", "Default", "Shuffled")


def split_errors(pair: Pair, seed: int) -> list[float]:
    """Each contender's test error in %, after its search on ROWS rows."""
    rows = np.random.default_rng([seed, ROWS]).permutation(len(pair.labels))
    train, test = pair.training_table(rows[:ROWS]), pair.test_table(rows[ROWS:][: _test_rows(pair)])
    plain, privileged = ("msvm", "mpisvm") if pair.tasks is None else ("m2svm", "m2pisvm")
    shared = {
        "task": None if pair.tasks is None else "task",
        "privileged": "star*",
        "seed": seed,
    }
    baseline, default = search_here(train, test, model=(plain, privileged), **shared).models
    paper, shuffled = (
        search_here(train, test, model=privileged, **shared, **flags).models[0]
        for flags in ({"transfer": 0}, {"shuffle_privileged": True})
    )
    return [100 * model.test_error for model in (baseline, paper, default, shuffled)]


def half_width(differences: np.ndarray, overlap: float) -> float:
    """Half a 95% interval for the mean of splits that share the fraction `overlap` of their rows.

    This is Nadeau and Bengio's corrected t interval, with the overlap as the splits' correlation.
    """
    variance = differences.var(ddof=1) * (1 / len(differences) + overlap / (1 - overlap))
    return float(stats.t.ppf(0.975, len(differences) - 1) * np.sqrt(variance))


def table_row(pair: Pair) -> str:
    """The baseline's error in %, then each other contender's, with its difference from that."""
    baseline, *others = np.transpose(
        Parallel(-1)(delayed(split_errors)(pair, SEED + n) for n in range(SPLITS))
    )
    overlap = max(ROWS, _test_rows(pair)) / len(pair.labels)
    cells = [pair.name, f"{baseline.mean():.1f}"]
    for errors in others:
        change = errors - baseline
        interval = f"{change.mean():+z.1f} ± {half_width(change, overlap):.1f}"
        cells.append(f"{errors.mean():.1f} ({interval})")
    return f"| {' | '.join(cells)} |"


def _test_rows(pair: Pair) -> int:
    return min(MOST_TEST_ROWS, len(pair.labels) // 3)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--data-dir",
        type=Path,
        required=True,
        help="holds spoken+arabic+digit.zip, mfeat.npz, heart_disease.csv and support2.csv",
    )
    pairs = load_pairs(parser.parse_args().data_dir, SEED)
    headings = ["Pair", *CONTENDERS]
    print(f"| {' | '.join(headings)} |\n|{' --- |' * len(headings)}")
    for pair in pairs:
        print(table_row(pair), flush=True)


if __name__ == "__main__":
    main()
