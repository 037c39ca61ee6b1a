"""Recording a finished search: a parent run for each model, a child for each grid point."""

import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path

from mlflow import MlflowClient
from mlflow.entities import Metric, Param, Run, RunInfo, RunTag

from tracking import entries, private
from tracking.entries import Child, Entry, Parent
from tracking.folder import local_path
from tracking.saved import log_model
from tracking.store import Store, connect, is_database, redact, reporting

CLIENT_THREADS = 4


@dataclass(frozen=True)
class Record:
    """Where a search was recorded. The mappings are by model name."""

    run_ids: dict[str, str]
    model_uris: dict[str, str]
    report: str  # a local path where there is one, else the artifact's URI


def record(store: Store, search_id: str, parents: Sequence[Parent], report: str) -> Record:
    """Record a search, or complete its record if an earlier call was cut short.

    A parent is marked KILLED as soon as it exists, and FINISHED once all that belongs to it is
    written. Every step between can be repeated. `report` names one of the first parent's files.
    """
    with reporting("write to", store.uri):
        client = connect(store.uri)
        search = f"tags.`{entries.SEARCH_TAG}` = '{search_id}'"
        begun = {
            run.data.tags[entries.MODEL_TAG]: run
            for run in _find(client, store, f"{search} and tags.`{entries.KIND_TAG}` = 'search'")
        }
        now = int(time.time() * 1000)

        runs = {}
        for position, parent in enumerate(parents):
            run = begun.get(name := parent.entry.tags[entries.MODEL_TAG])
            if run is None or run.info.status != "FINISHED":
                run = _write_parent(client, store, parent, run, now - position)
            runs[name] = run

        # A request that is repeated because its answer was lost makes a second, empty run.
        for stray in list(_find(client, store, f"{search} and attributes.status = 'RUNNING'")):
            client.set_terminated(stray.info.run_id, "KILLED")
            client.delete_run(stray.info.run_id)

    page = f"{next(iter(runs.values())).info.artifact_uri}/{report}"
    return Record(
        run_ids={name: run.info.run_id for name, run in runs.items()},
        model_uris={name: run.data.tags[entries.MODEL_URI_TAG] for name, run in runs.items()},
        report=str(local_path(page) or redact(page)),
    )


def _write_parent(
    client: MlflowClient,
    store: Store,
    parent: Parent,
    begun: Run | None,
    start: int,
) -> Run:
    entry = parent.entry
    run = begun or client.create_run(store.experiment_id, start, entry.tags)
    run_id = run.info.run_id
    client.set_terminated(run_id, "KILLED")
    _log(client, run.info, entry)
    client.set_tag(run_id, "mlflow.note.content", parent.description)

    written = list(_find(client, store, f"tags.`mlflow.parentRunId` = '{run_id}'")) if begun else []
    _write_children(client, store, run.info, parent.children, written)

    _log_files(client, run_id, parent.files)
    if entries.MODEL_URI_TAG not in run.data.tags:
        client.set_tag(run_id, entries.MODEL_URI_TAG, log_model(parent.model, run_id, store.uri))
    client.set_terminated(run_id, "FINISHED")
    return client.get_run(run_id)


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
