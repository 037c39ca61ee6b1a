"""The whole job, through real Ray and MLflow."""

import json
import subprocess
import sys
import time
import warnings
from contextlib import suppress

import numpy as np
import pandas as pd
import psutil
import pytest
from mlflow import MlflowClient
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_limits

from benchmarks.coverage import subjects
from benchmarks.in_process import search_here
from m2pi import M2PiSVM
from search import search
from search.cv.folds import make_folds
from search.data.builtin.digits import load_digits
from search.options import Options

SMALL = ["--sigma", "0.004", "0.01", "--beta", "0.25", "--gamma", "inf", "300", "--rho", "2"]
NUMBERS = ("sigma", "beta", "gamma", "rho")


def command(folder, *flags):
    words = [sys.executable, "-m", "search.run", *flags]
    return subprocess.run(words, cwd=folder, capture_output=True, text=True, timeout=400)


def plain_errors(train, test, **setting):
    """Scale, fit and predict with scikit-learn's scaler and the estimator. Returns the mistakes."""
    (x, y, task, x_star), (x_test, y_test, task_test) = train, test
    scaler = StandardScaler().fit(x)
    model = M2PiSVM(task_column=0, **setting)
    x_star = StandardScaler().fit_transform(x_star)
    model.fit(np.column_stack([task, scaler.transform(x)]), y, X_star=x_star)
    return model.predict(np.column_stack([task_test, scaler.transform(x_test)])) != y_test


def test_a_grid_search_agrees_with_a_plain_loop_and_two_can_share_a_new_store(lab):
    flags = ["-m", "search.run", "--model", "m2pisvm", *SMALL]
    first, second = lab.start(*flags, "--json", "--cpus", 2), lab.start(*flags, "--cpus", 1)
    found = json.loads(lab.finish(first)[0])["models"]["m2pisvm"]
    table, chatter = lab.finish(second)
    assert (found["solver"], found["settings"], found["failed_settings"]) == ("clarabel", 4, 0)
    assert "Clarabel gave no answer" not in chatter
    assert (
        f"expected error is {found['expected_error']:.0%} (" in table
        and "python -m tracking.ui" in table
    )
    assert not any(word in chatter for word in ("INFO", "WARNING", "Warning", "ray", "mlflow"))

    data = load_digits()
    rows, of_row = list(vars(data.train).values())[:4], make_folds(data, Options()).of_row
    client = MlflowClient(f"sqlite:///{lab.folder / 'mlflow.db'}")
    runs = client.search_runs([client.get_experiment_by_name("m2pi").experiment_id])
    assert [run.info.status for run in runs] == ["FINISHED"] * 10
    errors = []
    for run in (run for run in runs if run.data.tags.get("mlflow.parentRunId") == found["run_id"]):
        setting = {name: float(run.data.params[name]) for name in NUMBERS}
        for fold in range(5):
            train, test = (
                [part[side] for part in rows] for side in (of_row != fold, of_row == fold)
            )
            error = plain_errors(train, test[:3], **setting).mean()
            assert run.data.metrics[f"fold_{fold + 1}_error"] == pytest.approx(error)
        assert run.data.params["solver"] == "clarabel"
        errors.append(run.data.metrics["cv_error"])
    assert len(errors) == 4 and found["cv_error"] == min(errors)
    best = {name: float(found["best"][name]) for name in NUMBERS}
    test_error = plain_errors(rows, list(vars(data.test).values())[:3], **best).mean()
    assert found["test_error"] == pytest.approx(test_error, abs=0.002)


def test_bad_input_ends_with_one_message_and_leaves_nothing(tmp_path):
    done = command(tmp_path, "--data", "absent.csv", "--label", "y")
    assert (done.returncode, done.stdout) == (2, "")
    assert done.stderr.count("\n") == 1 and "absent.csv" in done.stderr
    assert not list(tmp_path.iterdir())


def test_a_dry_run_counts_the_work_and_leaves_nothing(tmp_path):
    needs = json.loads(command(tmp_path, *SMALL, "--model", "all", "--dry-run", "--json").stdout)
    assert needs["settings"] == {"msvm": 2, "mpisvm": 4, "m2svm": 2, "m2pisvm": 4}
    assert (needs["fits"], needs["trials"]) == (40, 20)
    assert needs["trial_memory_bytes"] > 0
    assert not list(tmp_path.iterdir())


def test_the_search_is_one_call_on_arrays(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    random = np.random.default_rng(0)
    y, task = np.arange(120) % 3 * 10, np.array(["a", "b"])[np.arange(120) % 2]
    clean = 3 * np.eye(3)[y // 10]
    x = clean + random.normal(size=clean.shape)
    filters = list(warnings.filters)
    result = search(
        x[:90],
        y[:90],
        X_star=clean[:90],
        task=task[:90],
        test=(x[90:], y[90:], task[90:]),
        model="all",
        sigma=0.1,
        rho=1,
        rho_task={"a": [1, 4]},
        transfer=[0, 0.5],
        solver="smo",
    )
    assert warnings.filters == filters
    summary = json.loads(json.dumps(result.summary, allow_nan=False))["models"]
    new = pd.DataFrame(x[90:]).add_prefix("x").assign(task=task[90:])
    for name, winner in result.winners.items():
        assert summary[name]["test_error"] == (winner.predict(new) != y[90:]).mean() < 0.2
        settings = result.settings[result.settings["model"] == name]
        assert len(settings) == summary[name]["settings"]
        assert settings["cv_error"].min() == summary[name]["cv_error"]
    assert list(summary) == ["msvm", "mpisvm", "m2svm", "m2pisvm"]
    assert summary["m2svm"]["best"]["rho_task"]["a"] in (1, 4)


def test_the_default_search_on_ray_is_that_of_one_process_and_keeps_its_workers(lab):
    train, _ = subjects(np.random.default_rng(0), 200, gap=2.5)
    train.to_csv(lab.folder / "table.csv", index=False)
    flags = "--data table.csv --label y --json --cpus 2"
    running, workers = lab.start("-m", "search.run", *flags.split()), set()
    while running.poll() is None:
        with suppress(psutil.Error):
            family = running.children(recursive=True)
            workers |= {one for one in family if one.name().startswith("ray::Resource")}
        time.sleep(0.1)
    summary = json.loads(lab.finish(running)[0])
    found = summary["models"]["msvm"]
    assert (summary["search"], found["solver"], len(workers)) == ("adaptive", "clarabel", 2)

    with threadpool_limits(1):
        (here,) = search_here(lab.folder / "table.csv", solver="auto").models
    assert found["best"] == here.settings.loc[here.best, list(found["best"])].to_dict()
    assert list(found["best"]) == ["sigma", "beta", "kernel", "scale", "relevance", "class_weight"]
    assert found["interval"] == pytest.approx([here.expected.low, here.expected.high])
    assert found["relevances"] == (here.relevances or None)

    client = MlflowClient(f"sqlite:///{lab.folder / 'mlflow.db'}")
    experiment = client.get_run(found["run_id"]).info.experiment_id
    children = client.search_runs([experiment], f"tags.mlflow.parentRunId = '{found['run_id']}'")
    dropped = [run for run in children if "cv_error" not in run.data.metrics]
    assert (len(children), len(dropped)) == (found["settings"], found["dropped_settings"])
    assert {run.info.status for run in dropped} == {"KILLED"}
