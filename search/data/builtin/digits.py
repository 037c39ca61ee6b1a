"""The built-in demo, derived from the 8 × 8 handwritten digits that ship with scikit-learn."""

import numpy as np
from scipy.ndimage import uniform_filter
from sklearn import datasets

from m2pi.model.columns import Column
from search.data.dataset import Dataset, Rows

TASKS = ("blurred", "masked", "noisy")
TRAINING_ROWS_EACH = 10  # of each digit in each task
SIDE = 8
MASK_SIDE = 4
NOISE = 4.0  # standard deviation; ink runs from 0 to 16


def load_digits() -> Dataset:
    """Each task damages its images in its own way, and the clean image is privileged.

    The draw is part of the data set, so it does not follow the seed of a search.
    """
    source = datasets.load_digits()
    clean, labels = source.images, source.target
    random = np.random.default_rng(0)

    place = np.empty(len(labels), dtype=np.int64)  # among the images of the same digit
    for digit in range(10):
        rows = np.flatnonzero(labels == digit)
        place[rows] = random.permutation(len(rows))
    tasks = place % len(TASKS)
    training = place < TRAINING_ROWS_EACH * len(TASKS)

    blurred = uniform_filter(clean, size=(1, 3, 3), mode="constant")
    masked = _mask(clean, random)
    noisy = clean + random.normal(0.0, NOISE, clean.shape)
    features = np.choose(tasks[:, None, None], [blurred, masked, noisy]).reshape(len(labels), -1)
    privileged = clean[training].reshape(-1, SIDE * SIDE)

    pixels = [f"{row}_{column}" for row in range(SIDE) for column in range(SIDE)]
    return Dataset(
        name="digits",
        train=Rows(features[training], labels[training], tasks[training], privileged),
        classes=tuple(range(10)),
        columns=tuple(Column(f"pixel_{pixel}") for pixel in pixels),
        task_column="task",
        tasks=TASKS,
        privileged_columns=tuple(Column(f"clean_{pixel}") for pixel in pixels),
        test=Rows(features[~training], labels[~training], tasks[~training]),
        summary=(
            "Derived from scikit-learn's handwritten digits (Alpaydin and Kaynak, UCI).",
            f"{training.sum()} training rows and {(~training).sum():,} held out; "
            f"{len(pixels)} pixels; 10 classes.",
            "Tasks: blurred, masked and noisy images. Privileged: the clean image.",
        ),
    )


def _mask(images: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Blank one square of each image, at a random place."""
    corners = random.integers(SIDE - MASK_SIDE + 1, size=(2, len(images), 1))
    rows, columns = (np.arange(SIDE) >= corners) & (np.arange(SIDE) < corners + MASK_SIDE)
    return np.where(rows[:, :, None] & columns[:, None, :], 0.0, images)
