"""The paper's two data sets, from the UCI Machine Learning Repository."""

from pathlib import Path
from string import ascii_uppercase

import numpy as np
import pyarrow as pa
from pyarrow import csv

from m2pi.model.columns import Column
from search.data.builtin.archive import Archive, read_archive
from search.data.dataset import Dataset, Rows

ISOLET = Archive(
    "https://archive.ics.uci.edu/static/public/54/isolet.zip",
    {
        "isolet1+2+3+4.data.Z": "aa935cc98ec22ee689aa5b2ddf1fdce074692f7016f0255f0982df133ccbab38",
        "isolet5.data.Z": "d3409bb424f2bf9a68d0d07d4824b1d776b430d2e49c1207f00502a9e2f2a899",
    },
)
SAD = Archive(
    "https://archive.ics.uci.edu/static/public/195/spoken+arabic+digit.zip",
    {
        "Train_Arabic_Digit.txt": (
            "cecd3ee9951658e5391f0342e9b6467ba7c0e7ecff5c9012b9c1ed9f81b97bc6"
        ),
        "Test_Arabic_Digit.txt": "de40eac66ce18fca8924bad592002ee7ef646fc84d48b065ce21ac9f88946922",
    },
)
ISOLET_TASK_STARTS = (1560, 3120, 4680, 6238)  # of the second task to the fifth
SAD_FRAMES = 10
PRIVILEGED = "Privileged: the principal components that hold 98% of the variance."


def load_isolet(data_dir: Path) -> Dataset:
    """Spoken letters. The rows of the training file come first, then those of the test file."""
    table = np.concatenate([_numbers(text, ",") for text in read_archive(ISOLET, data_dir)])
    features = np.ascontiguousarray(table[:, :-1])
    labels = table[:, -1].astype(np.int64) - 1
    tasks = np.searchsorted(ISOLET_TASK_STARTS, np.arange(len(table)), side="right")
    return Dataset(
        name="isolet",
        train=Rows(features, labels, tasks),
        classes=tuple(ascii_uppercase),
        columns=tuple(Column(f"feature_{index + 1}") for index in range(features.shape[1])),
        task_column="task",
        tasks=tuple(f"isolet{number}" for number in range(1, 6)),
        pca=True,
        paper_protocol=True,
        summary=(
            "ISOLET, by Ron Cole and Mark Fanty (UCI, doi:10.24432/C51G69, CC BY 4.0).",
            f"{len(labels):,} rows; {features.shape[1]} features; 26 classes.",
            f"Tasks: the five sets of recordings. {PRIVILEGED}",
        ),
    )


def load_sad(data_dir: Path) -> Dataset:
    """Spoken digits. The rows of the training file come first, then those of the test file."""
    files = [_resize(_numbers(text, " ")) for text in read_archive(SAD, data_dir)]
    # A file is twenty equal runs: the men's zeros, the women's zeros, the men's ones and so on.
    runs = np.concatenate([np.arange(len(file)) * 20 // len(file) for file in files])
    utterances = np.concatenate(files)
    count, frames, coefficients = utterances.shape
    return Dataset(
        name="sad",
        train=Rows(utterances.reshape(count, -1), labels=runs // 2, tasks=runs % 2),
        classes=tuple(range(10)),
        columns=tuple(
            Column(f"frame_{frame + 1}_mfcc_{coefficient + 1}")
            for frame, coefficient in np.ndindex(frames, coefficients)
        ),
        task_column="task",
        tasks=("men", "women"),
        pca=True,
        paper_protocol=True,
        summary=(
            "Spoken Arabic Digit, by Mouldi Bedda and Nacereddine Hammami "
            "(UCI, doi:10.24432/C52C9Q, CC BY 4.0).",
            f"{count:,} rows, each resized to {frames} × {coefficients} features; 10 classes.",
            f"Tasks: men and women. {PRIVILEGED}",
        ),
    )


def _numbers(text: bytes, delimiter: str) -> np.ndarray:
    """A table with no header. A line of nothing but delimiters becomes a row of NaN."""
    names = [str(index) for index in range(text[: text.index(b"\n")].count(delimiter.encode()) + 1)]
    table = csv.read_csv(
        pa.BufferReader(text),
        csv.ReadOptions(column_names=names, block_size=len(text) + 1),
        csv.ParseOptions(delimiter=delimiter),
        csv.ConvertOptions(column_types=dict.fromkeys(names, pa.float64())),
    )
    return np.asarray(table.combine_chunks().to_batches()[0].to_tensor(null_to_nan=True))


def _resize(lines: np.ndarray) -> np.ndarray:
    """Interpolate each block at equal steps of time. A row of NaN comes before each block."""
    first = np.flatnonzero(np.isnan(lines[:, 0])) + 1
    last = np.append(first[1:] - 2, len(lines) - 1)
    times = np.linspace(first, last, SAD_FRAMES, axis=1)  # (blocks, frames), in lines
    before, after = lines[np.floor(times).astype(int)], lines[np.ceil(times).astype(int)]
    return before + (after - before) * (times % 1)[:, :, None]
