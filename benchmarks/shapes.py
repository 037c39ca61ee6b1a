"""The tables on which one fit is timed."""

import gzip
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.datasets import make_classification

from benchmarks.privileged_pairs import AFTERWARDS, ESTIMATES
from search.data.builtin.uci import load_isolet, load_sad

FASHION = Path("/usr/share/datasets/fashion-mnist")  # Debian's dataset-fashion-mnist


@dataclass(frozen=True)
class Shape:
    """Rows, of which the last `held_out` or a random fifth are predicted, and how to fit them."""

    name: str
    x: np.ndarray
    y: np.ndarray
    width: float = 1.0  # σ × the mean distance
    beta: float = 0.25
    held_out: int = 0
    tasks: np.ndarray | None = None
    privileged: np.ndarray | None = None
    options: dict = field(default_factory=dict)  # a kernel, or class weights


def synthetic(rows, columns, classes, noise, separation=1.5):
    """Gaussian clusters; `noise` is the share of labels that are drawn at random."""
    return make_classification(
        rows,
        columns,
        n_informative=min(columns, 40) - 2,
        n_classes=classes,
        n_clusters_per_class=2,
        class_sep=separation,
        flip_y=noise,
        random_state=0,
    )


def fashion(part: str) -> tuple[np.ndarray, np.ndarray]:
    """The pixels and labels of "train" or "t10k"."""
    x, y = (
        np.frombuffer(gzip.decompress((FASHION / f"{part}-{name}-ubyte.gz").read_bytes()), np.uint8)
        for name in ("images-idx3", "labels-idx1")
    )
    return x[16:].reshape(-1, 784), y[8:]


def fashion_shapes() -> Iterator[Shape]:
    (x, y), (x_test, y_test) = fashion("train"), fashion("t10k")
    for rows in (6000, 20_000, 60_000):
        both = np.vstack([x[:rows], x_test]).astype(float), np.append(y[:rows], y_test)
        yield Shape("Fashion-MNIST", *both, 2.0, 0.1, len(y_test))


def shapes(data_dir: Path) -> Iterator[Shape]:
    """The solver's rules were chosen on these."""
    yield Shape("2 clean classes", *synthetic(6250, 10, 2, 0.0))
    yield Shape("2 noisy classes", *synthetic(6250, 10, 2, 0.3))
    yield Shape("2 noisy classes", *synthetic(6250, 10, 2, 0.3), 4.0, 0.001)
    yield Shape("2 noisy classes", *synthetic(11_250, 20, 2, 0.3), beta=1 / 3)
    yield Shape("2 noisy classes", *synthetic(50_000, 20, 2, 0.3), beta=1 / 3)
    yield Shape("2 noisy classes", *synthetic(6250, 1000, 2, 0.3))
    yield Shape("5 classes", *synthetic(50_000, 50, 5, 0.05))
    yield Shape("40 classes", *synthetic(6250, 10, 40, 0.02))
    yield Shape("40 classes", *synthetic(6250, 1000, 40, 0.02, 3.0))
    files = [data_dir / f"winequality-{colour}.csv" for colour in ("red", "white")]
    wine = np.vstack([np.loadtxt(file, delimiter=";", skiprows=1) for file in files])
    for setting in (1.0, 0.25), (1 / 16, 0.001), (4.0, 0.001):
        yield Shape("Wine quality", wine[:, :-1], wine[:, -1], *setting)
    for name, load in [("SAD", load_sad), ("Isolet", load_isolet)]:
        yield Shape(name, (rows := load(data_dir).train).features, rows.labels)
    yield Shape("Letter", *_table(data_dir / "suite/letter.csv.gz"), 3.0, 0.1)


def unseen_shapes(data_dir: Path) -> Iterator[Shape]:
    """No rule was chosen on these."""
    yield Shape("Pen digits", *_table(data_dir / "suite/pendigits.csv.gz"))
    yield Shape("Frogs, L1", *_table(data_dir / "suite/frogs.csv.gz"), options={"kernel": "l1"})
    yield Shape("Gas, L1", *_table(data_dir / "suite/gas.csv.gz"), options={"kernel": "l1"})
    mines = pd.read_csv(data_dir / "landmine.csv.gz")
    tasks, y = mines.pop("field").to_numpy(), mines.pop("mine").to_numpy()
    balanced = {"class_weight": "balanced"}
    yield Shape("Landmine, weighted", mines.to_numpy(), y, options=balanced)
    yield Shape("Landmine, weighted, tasks", mines.to_numpy(), y, tasks=tasks, options=balanced)
    ill = pd.read_csv(data_dir / "support2.csv", index_col=0).drop(columns=["dzclass", *AFTERWARDS])
    tasks, y = pd.factorize(ill.pop("dzgroup"))[0], ill.pop("hospdead").to_numpy()
    ill = pd.get_dummies(ill, dtype=float)
    x, known = (part.fillna(part.mean()) for part in (ill.drop(columns=ESTIMATES), ill[ESTIMATES]))
    parts = {"tasks": tasks, "privileged": known.to_numpy()}
    yield Shape("SUPPORT2, tasks, privileged", x.to_numpy(), y, beta=1.0, **parts)


def _table(path: Path) -> tuple[np.ndarray, np.ndarray]:
    table = pd.read_csv(path)
    return table.drop(columns="y").to_numpy(float), pd.factorize(table["y"])[0]
