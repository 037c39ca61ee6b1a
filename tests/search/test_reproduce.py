from dataclasses import replace

import numpy as np
import pytest
from mlflow import MlflowClient

from search.data.builtin.digits import load_digits
from search.models import TITLES
from search.paper.experiments import draw, subset

# The real command, on two tasks of the digits in place of SAD. The paper "has" no error on task 2.
SMALL = """
import dataclasses, runpy
import numpy as np
from search.data.builtin import digits, uci
from search.paper import experiments, protocol

whole = dataclasses.replace(digits.load_digits(), name="small", pca=True, privileged_columns=())
small = experiments.subset(whole, "two tasks", np.flatnonzero(whole.train.tasks > 0))
uci.load_sad = lambda folder: small
experiments.AXES |= {"sigma": [0.01], "beta": [0.25], "rho": [1.0], "folds": 2}
protocol.PROTOCOLS["sad"] = protocol.Protocol(
    "Table 3", ((99, 98), (0, 97)), (96, 95), (94, 93), 150, 80, sizes=(60,), repeats=2
)
runpy.run_module("search.reproduce", run_name="__main__")
"""


def test_a_draw_takes_equally_from_each_task_and_tests_on_other_rows():
    tasks = np.repeat([0, 1, 2], [50, 80, 60])
    training, test = draw(tasks, 30, 90, repeat=0)
    assert np.bincount(tasks[training]).tolist() == [10, 10, 10]
    assert np.bincount(tasks[test]).tolist() == [30, 30, 30]
    assert len({*training, *test}) == 120
    assert set(draw(tasks, 30, 90, repeat=0)[0]) == set(training)
    assert set(draw(tasks, 30, 90, repeat=1)[0]) != set(training)


def test_a_task_that_is_only_held_out_is_unseen():
    dataset = replace(load_digits(), pca=True)
    tasks = dataset.train.tasks
    part = subset(dataset, "part", np.flatnonzero(tasks > 0), np.flatnonzero(tasks < 2))
    assert part.tasks == dataset.tasks[1:]
    np.testing.assert_array_equal(part.train.features, dataset.train.features[tasks > 0])
    np.testing.assert_array_equal(part.train.tasks, tasks[tasks > 0] - 1)
    np.testing.assert_array_equal(part.test.tasks, tasks[tasks < 2] - 1)
    np.testing.assert_array_equal(part.test.features, dataset.train.features[tasks < 2])
    np.testing.assert_array_equal(part.test.labels, dataset.train.labels[tasks < 2])


def test_the_printed_tables_are_those_of_the_recorded_searches(lab):
    out, _ = lab.finish(lab.start("-c", SMALL, "--data", "sad"))
    rows = [line.strip("| ").split(" | ") for line in out.splitlines() if line.startswith("|")]
    printed = {(row[0], row[1]): row[2:] for row in rows}

    client = MlflowClient(f"sqlite:///{lab.folder / 'mlflow.db'}")
    experiment = [client.get_experiment_by_name("m2pi-paper-sad").experiment_id]
    searches = {
        TITLES[run.data.params["model"]]
        + run.data.params["data"].removeprefix("small, two tasks"): run.data
        for run in client.search_runs(experiment, "tags.`m2pi.kind` = 'search'")
    }
    for cell, name, paper in [
        (("Task 1", "MPiSVM"), "MPiSVM, task 1", "98.00%"),
        (("Task 2", "MSVM"), "MSVM, task 2", "0.00%"),
        (("ALL", "MSVM"), "MSVM", "96.00%"),
        (("MTL", "M²PiSVM"), "M²PiSVM", "93.00%"),
    ]:
        ours = [f"{searches[name].metrics[key]:.2%}" for key in ("cv_error", "expected_error")]
        assert printed[cell][:3] == [paper, *ours]
    assert "Above the paper's error: MSVM on Task 2." in out
    assert "∞" not in out
    assert ("M²SVM", f"{searches['M²SVM, usual split'].metrics['test_error']:.2%}") in printed

    errors = [searches[f"M²SVM, 60 rows, repeat {n}"].metrics["test_error"] for n in (1, 2)]
    assert rows[-1][3] == f"{100 * np.mean(errors):.2f} ± {50 * np.ptp(errors):.2f}"

    (summary,) = client.search_runs(experiment, "tags.`m2pi.kind` = 'reproduction'")
    assert summary.info.status == "FINISHED"
    assert summary.data.metrics["m2svm_test_error"] == pytest.approx(np.mean(errors))
    (figure,) = lab.folder.rglob("figure-1.svg")
    assert "Training rows" in figure.read_text()
    assert figure.with_name("tables.md").read_text(encoding="utf-8") == out.strip()


def test_a_damaged_archive_is_bad_input(lab):
    (lab.folder / "isolet.zip").write_text("not a zip")
    command = lab.start("-m", "search.reproduce", "--data", "isolet", "--data-dir", ".")
    _, err = lab.finish(command, status=2)
    assert "Cannot read isolet.zip" in err


def test_help_imports_no_slow_library(lab):
    out, imported = lab.finish(lab.start("-X", "importtime", "-m", "search.reproduce", "--help"))
    assert "--data-dir" in out
    assert not {"ray", "mlflow", "matplotlib", "pandas"} & set(imported.split())
