"""Recording a search: a parent run for each model, and a child for each setting.

A parent is RUNNING or KILLED until `finish` has written all that belongs to it. Every step can be
repeated, so the same calls complete a record that was cut short.
"""

import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

from mlflow import MlflowClient
from mlflow.entities import Metric, Param, Run, RunInfo, RunTag

from tracking import entries, private
from tracking.entries import Child, Entry, Pages, Parent
from tracking.folder import local_path
from tracking.saved import log_model
from tracking.store import Store, connect, is_database, redact, reporting

CLIENT_THREADS = 4


def open_parents(store: Store, search_id: str, openings: Mapping[str, Entry]) -> dict[str, Run]:
    """Each model's run. One that is not finished is set RUNNING, and given its entry."""
    with reporting("write to", store.uri):
        client, now = connect(store.uri), int(time.time() * 1000)
        runs = _parents(client, store, search_id)
        for position, (name, entry) in enumerate(openings.items()):
            if name not in runs:
                runs[name] = client.create_run(store.experiment_id, now - position, entry.tags)
            if runs[name].info.status != "FINISHED":
                client.update_run(runs[name].info.run_id, "RUNNING")
                _log(client, runs[name].info, entry)
        return {name: runs[name] for name in openings}


def log_progress(store: Store, steps: Sequence[tuple[str, int, Entry]]) -> None:
    """Add to runs, by their ids, the tags and metrics that they had at some steps."""
    with reporting("write to", store.uri):
        client, now = MlflowClient(store.uri), int(time.time() * 1000)
        for run_id, step, entry in steps:
            metrics = [Metric(key, value, now, step) for key, value in entry.metrics.items()]
            tags = [RunTag(key, value) for key, value in entry.tags.items()]
            client.log_batch(run_id, metrics, tags=tags, synchronous=True)


def abandon(store: Store, search_id: str, status: str) -> None:
    """End the parents that are still running, as KILLED or FAILED."""
    with reporting("write to", store.uri):
        client = connect(store.uri)
        for run in _parents(client, store, search_id).values():
            if run.info.status == "RUNNING":
                client.set_terminated(run.info.run_id, status)


def write_results(store: Store, search_id: str, parents: Mapping[str, Parent]) -> dict[str, Run]:
    """Write each parent's entry, children and model. Returns their runs, which name the models."""
    runs = open_parents(store, search_id, {name: one.entry for name, one in parents.items()})
    with reporting("write to", store.uri):
        client = MlflowClient(store.uri)
        for name, parent in parents.items():
            info = runs[name].info
            if info.status != "FINISHED":
                written = list(_find(client, store, f"tags.`mlflow.parentRunId` = '{info.run_id}'"))
                _write_children(client, store, info, parent.children, written)
            if entries.MODEL_URI_TAG not in runs[name].data.tags:
                uri = log_model(parent.model, info.run_id, store.uri, parent.title)
                client.set_tag(info.run_id, entries.MODEL_URI_TAG, uri)
        return {name: client.get_run(run.info.run_id) for name, run in runs.items()}


def finish(
    store: Store, search_id: str, runs: Mapping[str, Run], pages: Mapping[str, Pages]
) -> None:
    """Write each parent's files and description, which its model gets too, and mark it FINISHED."""
    with reporting("write to", store.uri):
        client = MlflowClient(store.uri)
        for name, run in runs.items():
            if run.info.status != "FINISHED":
                run_id, note = run.info.run_id, pages[name].description
                _log_files(client, run_id, pages[name].files)
                client.set_tag(run_id, entries.NOTE_TAG, note)
                model_id = run.data.tags[entries.MODEL_URI_TAG].removeprefix("models:/")
                client.set_logged_model_tags(model_id, {entries.NOTE_TAG: note})
                client.set_terminated(run_id, "FINISHED")

        # A request that is repeated because its answer was lost makes a second, empty run.
        search = f"tags.`{entries.SEARCH_TAG}` = '{search_id}'"
        for stray in list(_find(client, store, f"{search} and attributes.status = 'RUNNING'")):
            client.set_terminated(stray.info.run_id, "KILLED")
            client.delete_run(stray.info.run_id)


def file_of(run: Run, name: str) -> str:
    """Where one of a run's files is: a local path if there is one, else its URI."""
    uri = f"{run.info.artifact_uri}/{name}"
    return str(local_path(uri) or redact(uri))


def _parents(client: MlflowClient, store: Store, search_id: str) -> dict[str, Run]:
    """By model. Of two that a repeated request made, the one that was written to."""
    search = f"tags.`{entries.SEARCH_TAG}` = '{search_id}' and tags.`{entries.KIND_TAG}` = 'search'"
    found = sorted(_find(client, store, search), key=lambda run: len(run.data.params))
    return {run.data.tags[entries.MODEL_TAG]: run for run in found}


def _write_children(
    client: MlflowClient,
    store: Store,
    parent: RunInfo,
    children: Sequence[Child],
    written: Sequence[Run],
) -> None:
    done = {run.data.tags[entries.SETTING_TAG] for run in written if run.info.status != "RUNNING"}
    begun = {run.data.tags[entries.SETTING_TAG]: run for run in written}
    link = {"mlflow.parentRunId": parent.run_id}
    missing = [
        replace(child, entry=replace(child.entry, tags=link | child.entry.tags))
        for child in children
        if child.entry.tags[entries.SETTING_TAG] not in done
    ]
    if is_database(store.uri):
        private.insert_children(client, parent, missing)
        return

    def write(child: Child) -> None:
        run = begun.get(child.entry.tags[entries.SETTING_TAG]) or client.create_run(
            parent.experiment_id, parent.start_time - child.age, child.entry.tags
        )
        _log(client, run.info, Entry({}, child.entry.params, child.entry.metrics))
        client.set_terminated(run.info.run_id, child.status, parent.start_time - child.age)

    with ThreadPoolExecutor(CLIENT_THREADS) as pool:
        list(pool.map(write, missing))  # the first failure cancels the rest


def _log(client: MlflowClient, run: RunInfo, entry: Entry) -> None:
    # Stamped with the run's own time, a metric that is logged twice is stored once.
    client.log_batch(
        run.run_id,
        [Metric(key, value, run.start_time, 0) for key, value in entry.metrics.items()],
        [Param(key, value) for key, value in entry.params.items()],
        [RunTag(key, value) for key, value in entry.tags.items()],
        synchronous=True,
    )


def _find(client: MlflowClient, store: Store, condition: str) -> Iterator[Run]:
    token = None
    while True:
        page = client.search_runs([store.experiment_id], condition, page_token=token)
        yield from page
        if not (token := page.token):
            return


def record_run(
    store: Store, entry: Entry, files: Mapping[str, str], curves: Mapping[str, Mapping[int, float]]
) -> str:
    """Add one run with text files and metrics by step, and return where its files are."""
    with reporting("write to", store.uri):
        client = connect(store.uri)
        run = client.create_run(store.experiment_id, tags=entry.tags).info
        status = "KILLED"
        try:
            _log_files(client, run.run_id, files)
            for key, curve in curves.items():
                for step, value in curve.items():
                    client.log_metric(run.run_id, key, value, step=step)
            status = "FINISHED"
        finally:
            client.set_terminated(run.run_id, status)
    return redact(run.artifact_uri)


def _log_files(client: MlflowClient, run_id: str, files: Mapping[str, str]) -> None:
    with tempfile.TemporaryDirectory() as folder:
        for name, text in files.items():
            Path(folder, name).parent.mkdir(exist_ok=True)
            Path(folder, name).write_text(text, encoding="utf-8", newline="")
        client.log_artifacts(run_id, folder)
