"""Pairs of features and privileged features, one for each way in which the two can be related."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.ndimage import uniform_filter
from sklearn.datasets import load_digits

from search.data.builtin.uci import SAD_FRAMES, load_sad

COSTLY_TESTS = ["thalach", "exang", "oldpeak", "slope", "ca", "thal"]
ESTIMATES = ["prg2m", "prg6m", "surv2m", "surv6m"]
AFTERWARDS = [
    "death",
    "d.time",
    "sfdm2",
    "dnr",
    "dnrday",
    "slos",
    "charges",
    "totcst",
    "totmcst",
    "avtisst",
]


@dataclass(frozen=True)
class Pair:
    """Unscaled rows. `taught` replaces `labels` in training and tuning, but not in the test."""

    name: str
    features: np.ndarray
    privileged: np.ndarray
    labels: np.ndarray
    tasks: np.ndarray | None = None
    taught: np.ndarray | None = None

    def test_table(self, rows: np.ndarray) -> pd.DataFrame:
        """Columns x0, x1 and so on, the label y and, if there are tasks, `task`."""
        table = pd.DataFrame(self.features[rows]).infer_objects().add_prefix("x")
        table = table.assign(y=self.labels[rows])
        return table if self.tasks is None else table.assign(task=self.tasks[rows])

    def training_table(self, rows: np.ndarray) -> pd.DataFrame:
        """The same with the labels that are taught, and the privileged star0, star1 and so on."""
        table = self.test_table(rows).join(pd.DataFrame(self.privileged[rows]).add_prefix("star"))
        return table if self.taught is None else table.assign(y=self.taught[rows])


def load_pairs(data_dir: Path, seed: int) -> list[Pair]:
    """Every pair. `seed` draws the noise, the masks and the wrong labels."""
    random = np.random.default_rng(seed)
    return [
        *_digits(random),
        *_spoken_digits(data_dir, random),
        *_views(data_dir / "mfeat.npz", random),
        _heart(data_dir / "heart_disease.csv"),
        _support(data_dir / "support2.csv"),
    ]


def _digits(random: np.random.Generator) -> list[Pair]:
    clean, labels = load_digits(return_X_y=True)
    images = clean.reshape(-1, 8, 8)
    coarse = clean.reshape(-1, 4, 2, 4, 2).mean(axis=(2, 4)).reshape(-1, 16)

    corners = random.integers(5, size=(2, len(images), 1))
    rows, columns = (np.arange(8) >= corners) & (np.arange(8) < corners + 4)
    damaged = [
        uniform_filter(images, size=(1, 3, 3), mode="constant"),
        np.where(rows[:, :, None] & columns[:, None, :], 0.0, images),
        random.normal(images, 4.0),
    ]
    tasks = random.integers(3, size=len(images))
    by_task = np.choose(tasks[:, None, None], damaged).reshape(clean.shape)
    return [
        Pair("Noisy digits", random.normal(clean, 6.0), clean, labels),
        Pair("Coarse digits", coarse, clean, labels),
        Pair("Three tasks", by_task, clean, labels, tasks),
    ]


def _spoken_digits(data_dir: Path, random: np.random.Generator) -> list[Pair]:
    rows = load_sad(data_dir).train
    clean = rows.features
    early = clean[:, : 3 * clean.shape[1] // SAD_FRAMES]
    return [
        Pair("Noisy speech", random.normal(clean, 1.5 * clean.std(axis=0)), clean, rows.labels),
        Pair("Early speech", early, clean, rows.labels),
    ]


def _views(path: Path, random: np.random.Generator) -> list[Pair]:
    with np.load(path) as archive:
        views = {name: values.astype(np.float64) for name, values in archive.items()}
    labels = np.unique(views.pop("y"), return_inverse=True)[1]
    wrong = (labels + random.integers(1, 10, len(labels))) % 10
    taught = np.where(random.random(len(labels)) < 0.2, wrong, labels)
    others = np.hstack([values for name, values in views.items() if name != "fou"])
    return [
        Pair("Another view", views["zer"], views["pix"], labels),
        Pair("Five views", views["fou"], others, labels),
        Pair("Wrong labels", views["kar"], views["fac"], labels, taught=taught),
    ]


def _heart(path: Path) -> Pair:
    table = pd.read_csv(path)
    return Pair(
        "Heart",
        table.drop(columns=["hospital", "num", *COSTLY_TESTS]).to_numpy(float),
        table[COSTLY_TESTS].to_numpy(float),
        (table["num"] > 0).to_numpy(int),
        pd.factorize(table["hospital"])[0],
    )


def _support(path: Path) -> Pair:
    table = pd.read_csv(path)
    return Pair(
        "SUPPORT2",
        table.drop(columns=["hospdead", "dzgroup", "dzclass", *ESTIMATES, *AFTERWARDS]).to_numpy(),
        table[ESTIMATES].to_numpy(float),
        table["hospdead"].to_numpy(),
        pd.factorize(table["dzgroup"])[0],
    )
