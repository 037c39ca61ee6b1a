import html
import itertools
import math
import re
from collections import Counter
from dataclasses import replace
from pathlib import Path

import pytest
import sqlalchemy
from mlflow import MlflowClient

from search.report.entries import task_key
from search.report.record import record
from tracking.saved import load_model
from tracking.store import TrackingError, open_store


def runs_of(store):
    return MlflowClient(store.uri).search_runs([store.experiment_id])


def contents(store):
    """All that a record holds, less its ids and dates."""
    client, found = MlflowClient(store.uri), Counter()
    runs = {run.info.run_id: run for run in runs_of(store)}
    for run_id, run in runs.items():
        tags = dict(run.data.tags)
        parent = runs.get(tags.pop("mlflow.parentRunId", None), run)
        assert run.info.artifact_uri.endswith(f"/{run_id}/artifacts")
        held = [
            (run.info.run_name, run.info.status, run.info.user_id, bool(run.info.end_time)),
            (parent.info.run_name, parent.info.start_time - run.info.start_time),
            bool(tags.pop("m2pi.model_uri", None)),
            [sorted(part.items()) for part in (tags, run.data.params, run.data.metrics)],
            [metric.value for metric in client.get_metric_history(run_id, "cv_error")],
            parent is run and sorted(file.path for file in client.list_artifacts(run_id)),
        ]
        found[re.sub(r"[0-9a-f]{32}|experiments/\d+| --tracking-uri [^\\]+", "", repr(held))] += 1
    return found, [model.status for model in client.search_logged_models([store.experiment_id])]


def test_each_model_has_a_parent_and_each_setting_a_child(store, invent):
    findings = invent(("msvm", "m2pisvm"), failed=[1])
    recorded = record(store, findings)
    runs = runs_of(store)
    assert len(runs) == 2 + 4 + 8
    assert [run.info.run_id for run in runs[:2]] == list(recorded.run_ids.values())

    parent, result = runs[1], findings.models[1]
    best = result.settings.iloc[result.best]
    assert parent.info.run_name == "★ M²PiSVM 12.5% on table.csv: σ=0.1, β=1, γ=∞, ρ=1"
    assert (parent.info.status, parent.data.metrics["rank"]) == ("FINISHED", 1)
    facts = {"fingerprint": "0123abcd", "seed": "7", "grid.gamma_units": "3.0 inf"}
    assert facts.items() <= parent.data.params.items()
    names = ("sigma", "beta", "gamma", "gamma_units", "rho")
    assert all(float(parent.data.params[name]) == best[name] for name in names)
    errors = {"cv_error": best["cv_error"], "expected_error": 0.125, "test_error": 0.13}
    errors["cv_error.s"] = result.cv.task_errors["s"]
    errors |= {"auc": 0.875, "auc.s": result.cv.task_aucs["s"], "recall.b": result.cv.recall["b"]}
    errors |= {"test_log_loss": 0.4, "test_recall.a": result.test.recall["a"]}
    assert errors.items() <= parent.data.metrics.items()
    assert findings.verdict[0] in parent.data.tags["mlflow.note.content"]
    logged = MlflowClient(store.uri).get_logged_model(recorded.model_uris["m2pisvm"][8:])
    assert (
        logged.name == "M²PiSVM on table_csv" and logged.params["predicts"] == "the likeliest class"
    )
    assert {metric.key: metric.value for metric in logged.metrics} == parent.data.metrics
    assert load_model(recorded.model_uris["m2pisvm"], store.uri).classes == ("a", "b")

    children = [r for r in runs if r.data.tags.get("mlflow.parentRunId") == parent.info.run_id]
    positions = [int(child.data.tags["m2pi.setting"]) for child in children]
    assert positions == list(result.settings.sort_values("cv_error").index)
    *solved, failed = children
    assert (failed.info.status, failed.data.tags["m2pi.failure"]) == ("FAILED", "stopped short")
    assert "cv_error" not in failed.data.metrics
    for position, child in zip(positions, solved, strict=False):
        row = result.settings.iloc[position]
        assert all(float(child.data.params[name]) == row[name] for name in names)
        assert all(child.data.metrics[key] == row[key] for key in ("cv_error", "fold_3_error"))
        assert math.isfinite(float(child.data.params["inverse_gamma_units"]))


def test_each_run_names_the_solver_that_answered_it(store, invent):
    findings = invent(("msvm",))
    solvers = ["clarabel", "smo", "smo", "clarabel"]
    result = findings.models[0]
    result = replace(result, settings=result.settings.assign(solver=solvers), solver="clarabel+smo")
    record(store, replace(findings, models=(result,)))
    parent, *children = (run.data for run in runs_of(store))
    assert parent.params["solver"] == "clarabel+smo"
    named = {int(child.tags["m2pi.setting"]): child.params["solver"] for child in children}
    assert named == dict(enumerate(solvers))


def test_recording_again_changes_nothing_but_a_new_search_is_added(store, invent):
    findings = invent()
    first, before = record(store, findings), contents(store)
    assert (record(store, findings), contents(store)) == (first, before)
    assert record(store, replace(findings, search_id="other")).run_ids != first.run_ids
    assert len(runs_of(store)) == 18


def test_a_record_cut_short_at_any_write_is_completed(store, invent):
    findings = invent()
    record(store, findings)
    whole = contents(store)

    for allowed in itertools.count():
        cut = open_store(store.uri, f"{store.experiment} {allowed}")
        writes = itertools.count()

        def fill_disk(connection, cursor, statement, *_, writes=writes, allowed=allowed):
            if statement.startswith(("INSERT", "UPDATE")) and next(writes) >= allowed:
                raise OSError("No space left on device")

        sqlalchemy.event.listen(sqlalchemy.Engine, "before_cursor_execute", fill_disk)
        try:
            record(cut, findings)
            break
        except TrackingError as error:
            assert "No space left" in str(error)
        finally:
            sqlalchemy.event.remove(sqlalchemy.Engine, "before_cursor_execute", fill_disk)
        assert not any(r.info.status == "FINISHED" for r in runs_of(cut)[:1])
        record(cut, findings)
        assert contents(cut) == whole
    assert allowed > 10


def test_a_server_that_is_killed_midway_ends_with_the_same_record_as_a_database(
    store, invent, mlflow_server, monkeypatch, capsys
):
    findings = invent(("msvm", "m2pisvm"), failed=[1])
    record(store, findings)

    create_run, created = MlflowClient.create_run, itertools.count()
    with mlflow_server() as (address, kill):

        def create_then_kill(*arguments):
            run = create_run(*arguments)
            if next(created) == 10:
                kill()
            return run

        served = open_store(address, "m2pi")
        monkeypatch.setattr(MlflowClient, "create_run", create_then_kill)
        with pytest.raises(TrackingError, match=address):
            record(served, findings)
    with mlflow_server():
        assert "RUNNING" in {run.info.status for run in runs_of(served)}
        assert record(served, findings).report.startswith("mlflow-artifacts:")
        assert contents(served) == contents(store)
    assert capsys.readouterr() == ("", "")


def test_any_name_is_recorded_as_text(store, invent, awkward_names, capfd):
    grid = {"sigma": [1.0], "beta": [1.0], f"rho:{awkward_names[2]}": [1.0, 2.0]}
    names = (*awkward_names, "long" * 100)
    record(store, replace(invent(grid=grid, tasks=names), data="<b>.csv"))
    parent, child, _ = runs_of(store)
    assert parent.info.run_name.startswith("M²PiSVM 12.5% on <b>.csv")
    assert awkward_names[2] in child.info.run_name
    assert all(name in parent.data.tags["mlflow.note.content"] for name in awkward_names)
    _, _, opening, *lines, closing = parent.data.tags["mlflow.note.content"].splitlines()
    assert opening == closing and set(opening) == {"`"}  # Markdown's block of code,
    assert not any(opening in line for line in lines)  # which no name can end
    keys = {key for key in parent.data.metrics if key.startswith("cv_error.")}
    assert keys == {task_key("cv_error", name) for name in names}
    assert len(keys) == len(names)
    assert capfd.readouterr() == ("", "")


def test_the_experiments_description_follows_the_latest_search_unless_it_is_the_users(
    store, invent
):
    client, note = MlflowClient(store.uri), "mlflow.note.content"
    record(store, invent(("msvm",)))
    record(store, invent(grid={"sigma": [1.0], "beta": [1.0], "rho:[<b>](x)": [1.0]}))
    description = client.get_experiment(store.experiment_id).tags[note]
    assert description.startswith("**Ship M²PiSVM**") and "MSVM" not in description
    assert "[<b>](x)" in html.unescape(description) and "<b>" not in description
    client.set_experiment_tag(store.experiment_id, note, "Ward study")
    record(store, invent())
    assert client.get_experiment(store.experiment_id).tags[note] == "Ward study"


def test_a_store_in_an_odd_folder_is_written_and_read_from_another(invent, tmp_path, monkeypatch):
    folder = tmp_path / "café 100%20 #1"
    folder.mkdir()
    monkeypatch.chdir(folder)
    store = open_store(None, "m2pi")
    monkeypatch.chdir(tmp_path)
    recorded = record(store, invent())
    assert Path(recorded.report).is_relative_to(folder)
    assert "table.csv" in Path(recorded.report).read_text(encoding="utf-8")
    assert load_model(recorded.model_uris["m2pisvm"], store.uri).classes == ("a", "b")
    assert list(tmp_path.iterdir()) == [folder]
