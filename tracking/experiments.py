"""Finding or creating the experiment of a search, and choosing where its files go."""

import os
import shlex
from collections.abc import Mapping
from pathlib import Path

from mlflow import MlflowClient
from mlflow.entities import Experiment
from mlflow.exceptions import MlflowException

from tracking import database, folder, views, writable
from tracking.store import (
    OR_ELSEWHERE,
    Store,
    TrackingError,
    hide_password,
    is_database,
    reporting,
)

MIXED_VIEW = views.VIEW_TAG + "settings"  # of the first release: it plots all searches as one grid


def prepare(client: MlflowClient, name: str) -> Experiment:
    """The experiment, once it is known that a record can be written to it."""
    uri = client.tracking_uri
    if not is_database(uri):
        writable.check_version(client)
        # With no location, the server places its files.
        found = _find(client, name) or _create(client, name, None)
        if uri.startswith("http"):  # a hosted service has rules of its own for names and files
            writable.check_server(client, found)
        return found

    file = database.sqlite_file(uri)
    if file:
        with reporting("write to", uri, writable.SQLITE_REMEDY):
            folder.follow(file)
    if existing := _find(client, name):
        writable.check_database(client, existing.artifact_location)
        return existing
    location = database.files_beside(file).as_uri() if file else _own_location(client)
    writable.check_database(client, location)
    return _create(client, name, location)


def present(store: Store, saved_views: Mapping[str, str], description: str) -> None:
    """Give the experiment these views, by their tags, and this description."""
    with reporting("write to", store.uri):
        client = MlflowClient(store.uri)
        tags = client.get_experiment(store.experiment_id).tags
        for key, value in (views.description(tags, description) | dict(saved_views)).items():
            client.set_experiment_tag(store.experiment_id, key, value)
        if MIXED_VIEW in tags:
            client.delete_experiment_tag(store.experiment_id, MIXED_VIEW)


def notes(experiment: Experiment, file: Path | None) -> tuple[str, ...]:
    """Say where the files go, if that is a folder apart from the store."""
    files = folder.local_path(experiment.artifact_location)
    if files is None or (file and files.is_relative_to(database.files_beside(file))):
        return ()
    return (f"The report and the model, which holds training rows, go to {files} on this machine.",)


def _own_location(client: MlflowClient) -> str:
    """For a database with no folder: one that lasts, and that no other user can read."""
    for default in client.search_experiments(filter_string="name = 'Default'"):
        writable.check_not_proxied(client, default.artifact_location)
    own = Path(os.environ.get("XDG_DATA_HOME") or Path.home() / ".local/share", "m2pi").absolute()
    with reporting("write to", client.tracking_uri, "Set XDG_DATA_HOME to a folder for its files"):
        own.mkdir(mode=0o700, parents=True, exist_ok=True)
    return (own / "mlruns").as_uri()


def _find(client: MlflowClient, name: str) -> Experiment | None:
    found = client.get_experiment_by_name(name)
    if found and found.lifecycle_stage != "active":
        store = hide_password(client.tracking_uri)
        raise TrackingError(
            f"The experiment {name!r} was deleted from {store}. Name another with --experiment, or "
            f"run: MLFLOW_TRACKING_URI={shlex.quote(store)} mlflow experiments restore "
            f"-x {found.experiment_id}"
        )
    return found


def _create(client: MlflowClient, name: str, location: str | None) -> Experiment:
    remedy = f"Name another --experiment, {OR_ELSEWHERE}"
    with reporting("add an experiment to", client.tracking_uri, remedy):
        try:
            client.create_experiment(name, location, views.first_tags())
        except MlflowException as error:
            if error.error_code != "RESOURCE_ALREADY_EXISTS":  # by a search begun with this one
                raise
    found = _find(client, name)
    assert found is not None
    return found
