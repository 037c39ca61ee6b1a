"""Recording a finished search: a parent run for each model, a child for each grid point."""

import tempfile
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from mlflow import MlflowClient
from mlflow.entities import Metric, Param, Run, RunInfo, RunTag
from mlflow.utils.file_utils import local_file_uri_to_path
from mlflow.utils.uri import is_local_uri

from search.report import entries
from search.report import html as report
from search.report import pictures as plots
from search.report.entries import Child, Entry
from search.select.findings import Findings, ModelResult
from tracking import database
from tracking.saved import log_model
from tracking.store import Store, connect, is_database, redact, reporting

REPORT = "report.html"
CLIENT_THREADS = 4


@dataclass(frozen=True)
class Record:
    """Where a search was recorded. The mappings are by model name."""

    run_ids: dict[str, str]
    model_uris: dict[str, str]
    report: str  # a local path where there is one, else the artifact's URI


def warm_up() -> None:
    """Do ahead of `record` what needs no results. Importing this module is the larger part."""
    report.template()


def record(store: Store, findings: Findings) -> Record:
    """Record a search, or complete its record if an earlier call was cut short.

    A parent is marked KILLED as soon as it exists, and FINISHED once all that belongs to it is
    written. Every step between can be repeated.
    """
    pictures = {result.name: plots.pictures(findings, result) for result in findings.models}
    shared = {REPORT: report.page(findings, pictures), "settings.csv": report.settings(findings)}

    with reporting("write to", store.uri):
        client = connect(store.uri)
        search = f"tags.`{entries.SEARCH_TAG}` = '{findings.search_id}'"
        begun = {
            run.data.tags[entries.MODEL_TAG]: run
            for run in _find(client, store, f"{search} and tags.`{entries.KIND_TAG}` = 'search'")
        }
        now = int(time.time() * 1000)

        parents = {}
        for position, result in enumerate(findings.models):
            run = begun.get(result.name)
            if run is None or run.info.status != "FINISHED":
                files = shared | {f"pictures/{p.name}.svg": p.svg for p in pictures[result.name]}
                run = _write_parent(client, store, findings, result, files, run, now - position)
            parents[result.name] = run

        # A request that is repeated because its answer was lost makes a second, empty run.
        for stray in list(_find(client, store, f"{search} and attributes.status = 'RUNNING'")):
            client.set_terminated(stray.info.run_id, "KILLED")
            client.delete_run(stray.info.run_id)

    page = f"{parents[findings.models[0].name].info.artifact_uri}/{REPORT}"
    return Record(
        run_ids={name: run.info.run_id for name, run in parents.items()},
        model_uris={name: run.data.tags[entries.MODEL_URI_TAG] for name, run in parents.items()},
        report=local_file_uri_to_path(page) if is_local_uri(page) else redact(page),
    )


def _write_parent(
    client: MlflowClient,
    store: Store,
    findings: Findings,
    result: ModelResult,
    files: dict[str, str],
    begun: Run | None,
    start: int,
) -> Run:
    entry = entries.parent_entry(findings, result)
    run = begun or client.create_run(store.experiment_id, start, entry.tags)
    run_id = run.info.run_id
    client.set_terminated(run_id, "KILLED")
    _log(client, run.info, entry)
    client.set_tag(run_id, "mlflow.note.content", entries.description(findings, result))

    children = entries.children(findings, result, run_id, run.info.start_time)
    written = list(_find(client, store, f"tags.`mlflow.parentRunId` = '{run_id}'")) if begun else []
    _write_children(client, store, run.info, children, written)

    with tempfile.TemporaryDirectory() as folder:
        for name, text in files.items():
            Path(folder, name).parent.mkdir(exist_ok=True)
            Path(folder, name).write_text(text, encoding="utf-8", newline="")
        client.log_artifacts(run_id, folder)
    if entries.MODEL_URI_TAG not in run.data.tags:
        client.set_tag(run_id, entries.MODEL_URI_TAG, log_model(result.model, run_id, store.uri))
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
    missing = [child for child in children if child.entry.tags[entries.SETTING_TAG] not in done]
    if is_database(store.uri):
        database.insert_children(client, parent, missing)
        return

    def write(child: Child) -> None:
        run = begun.get(child.entry.tags[entries.SETTING_TAG]) or client.create_run(
            parent.experiment_id, child.time, child.entry.tags
        )
        _log(client, run.info, Entry({}, child.entry.params, child.entry.metrics))
        client.set_terminated(run.info.run_id, child.status, child.time)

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
