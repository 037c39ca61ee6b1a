"""The default search's test error and log loss on real tables, beside tuned peers'."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from joblib import Memory
from scipy.stats import gmean
from threadpoolctl import threadpool_limits

from benchmarks import suite_peers
from benchmarks.measure import print_table
from benchmarks.searches import WARM_UP, run

SPLITS = 3
MOST_TRAINING_ROWS, MOST_TEST_ROWS = 1000, 3000
OFFSET = 0.005  # added to each error, so that a table with almost none cannot decide the mean
PEERS = {"SVC": suite_peers.svc, "LightGBM": suite_peers.lightgbm}
LOSSES = ["Our log loss", "LightGBM's"]

Split = tuple[pd.DataFrame, pd.DataFrame]


def split(table: pd.DataFrame, seed: int) -> Split:
    """Up to two thirds of the rows to train on, and others to test."""
    shuffled = table.sample(frac=1, random_state=seed)
    rows = min(MOST_TRAINING_ROWS, 2 * len(table) // 3)
    return shuffled[:rows], shuffled[rows : rows + MOST_TEST_ROWS]


def speakers(data_dir: Path) -> Iterator[Split]:
    """The vowels of ten speakers to train on, and of the other five to test."""
    table = pd.read_csv(data_dir / "vowel.csv").drop(columns="split").rename(columns={"vowel": "y"})
    names = np.random.default_rng(0).permutation(table["speaker"].unique())
    for held_out in np.array_split(names, SPLITS):
        test = table["speaker"].isin(held_out)
        yield table[~test], table[test]


def peer_answer(name: str, train: pd.DataFrame, test: pd.DataFrame) -> pd.DataFrame:
    x, new = (part.drop(columns=["y", "speaker"], errors="ignore") for part in (train, test))
    with threadpool_limits(1):
        return PEERS[name](x, train["y"], new, train.get("speaker"))


def peer_figures(answers: list[pd.DataFrame], test: pd.DataFrame) -> list[float]:
    """Each peer's error, and the last one's log loss on the rows whose class it knows."""
    errors = [(one.idxmax(axis=1).to_numpy() != test["y"]).mean() for one in answers]
    columns = answers[-1].columns.get_indexer(test["y"])
    return [*errors, -np.log(answers[-1].to_numpy()[columns >= 0, columns[columns >= 0]]).mean()]


def our_figures(train: pd.DataFrame, test: pd.DataFrame) -> list[float]:
    """The test error, the expected error, the test log loss and the whole command's seconds."""
    flags = ["--label", "y", "--metric", "error", "--solver", "smo"]
    if "speaker" in train:
        flags += ["--group", "speaker", "--task", "sex"]
    with tempfile.TemporaryDirectory() as folder:
        train.to_csv(Path(folder, "train.csv"), index=False)
        test.to_csv(Path(folder, "test.csv"), index=False)
        measured, found = run("--data", "train.csv", "--test", "test.csv", *flags, folder=folder)
    return [found["test_error"], found["expected_error"], found["test_log_loss"], measured.seconds]


def against_peers(data_dir: Path) -> None:
    """The tables are `suite/*.csv.gz`. The peers are slow, so their answers are kept there."""
    peer = Memory(data_dir / "peers", verbose=0).cache(peer_answer)
    tables = {
        path.name.partition(".")[0]: [split(pd.read_csv(path), seed) for seed in range(SPLITS)]
        for path in sorted((data_dir / "suite").resolve(strict=True).glob("*.csv.gz"))
    }
    tables["Vowels, by speaker"] = list(speakers(data_dir))
    run(*WARM_UP)
    runs = pd.DataFrame(
        [
            [name, *our_figures(*parts), *peer_figures([peer(p, *parts) for p in PEERS], parts[1])]
            for name, splits in tables.items()
            for parts in splits
        ],
        columns=["Table", "Ours", "Expected", LOSSES[0], "Time", *PEERS, LOSSES[1]],
    ).set_index("Table")
    means, shown = runs.groupby("Table", sort=False).mean(), ["Expected", "Ours", *PEERS]
    print_table(
        ["Table", *shown, *LOSSES],
        [
            [name, *row[shown].map("{:.1%}".format), *row[LOSSES].map("{:.3f}".format)]
            for name, row in means.iterrows()
        ],
    )
    suite = means[:-1]
    for other in PEERS:
        ratios = (suite["Ours"] + OFFSET) / (suite[other] + OFFSET)
        print(f"{gmean(ratios):.3f} of {other}'s; at worst {ratios.max():.2f}, {ratios.idxmax()}")
    print(f"Log loss {gmean(suite[LOSSES[0]] / suite[LOSSES[1]]):.3f} of LightGBM's")
    print(f"Median time {runs['Time'][suite.index].median():.1f} s\n")
