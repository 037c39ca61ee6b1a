import hashlib
import zipfile

import ncompress
import numpy as np

from search.data.builtin import uci
from search.data.builtin.archive import Archive


def pack(folder, real, texts):
    """Write `texts` under the names of the real archive's members."""
    members = dict(zip(real.members, (text.encode() for text in texts), strict=True))
    with zipfile.ZipFile(folder / real.name, "w") as zipped:
        for name, data in members.items():
            zipped.writestr(name, ncompress.compress(data) if name.endswith(".Z") else data)
    checksums = {name: hashlib.sha256(data).hexdigest() for name, data in members.items()}
    return Archive(f"http://127.0.0.1:9/{real.name}", checksums)


def test_isolet_has_the_papers_five_tasks_and_letters_for_labels(tmp_path, monkeypatch):
    lines = [f"{row}.0000, -0.2500, {row % 26 + 1}.\n" for row in range(7797)]
    texts = ["".join(lines[:6238]), "".join(lines[6238:])]
    monkeypatch.setattr(uci, "ISOLET", pack(tmp_path, uci.ISOLET, texts))

    dataset = uci.load_isolet(tmp_path)

    assert dataset.train.features.tolist() == [[row, -0.25] for row in range(7797)]
    assert [dataset.classes[label] for label in dataset.train.labels[[0, 25, 26]]] == list("AZA")
    assert np.bincount(dataset.train.tasks).tolist() == [1560, 1560, 1560, 1558, 1559]
    assert np.all(np.diff(dataset.train.tasks) >= 0)
    assert (len(dataset.columns), len(dataset.tasks), dataset.pca) == (2, 5, True)


def test_sad_is_resized_to_ten_frames_and_split_into_men_and_women(tmp_path, monkeypatch):
    random = np.random.default_rng(0)
    lengths = [4, 93, 10, *random.integers(4, 94, size=57)]
    blocks = [random.normal(size=(length, 13)).round(4) for length in lengths]
    written = [
        " " * 12 + "\n" + "".join(" ".join(map(str, frame)) + "\n" for frame in block)
        for block in blocks
    ]
    texts = ["".join(written[:40]), "".join(written[40:])]
    monkeypatch.setattr(uci, "SAD", pack(tmp_path, uci.SAD, texts))

    dataset = uci.load_sad(tmp_path)

    for row, block in zip(dataset.train.features, blocks, strict=True):
        times = np.linspace(0, len(block) - 1, 10)
        expected = [np.interp(times, np.arange(len(block)), column) for column in block.T]
        np.testing.assert_allclose(row.reshape(10, 13).T, expected, atol=1e-9)
    assert dataset.train.labels.tolist() == [*np.repeat(range(10), 4), *np.repeat(range(10), 2)]
    assert dataset.train.tasks.tolist() == [0, 0, 1, 1] * 10 + [0, 1] * 10
    assert (len(dataset.columns), dataset.tasks, dataset.pca) == (130, ("men", "women"), True)
