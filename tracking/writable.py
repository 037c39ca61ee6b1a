"""Find out before any trial that a record can be written. A refusal says what to do instead."""

import os
import shutil
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile

from mlflow import MlflowClient
from mlflow.entities import Experiment
from mlflow.exceptions import MlflowException

from tracking import database, private
from tracking.folder import local_path
from tracking.store import DEFAULT_URI, OR_ELSEWHERE, hide_password, refusal, reporting

PROBE = ".m2pi-probe"
SQLITE_REMEDY = f"Make the database and its folder writable, {OR_ELSEWHERE}"
ROLE_REMEDY = f"Connect as a role that may INSERT and UPDATE in its tables, {OR_ELSEWHERE}"
SERVER_REMEDY = f"Ask the server's owner for the right to edit the experiment, {OR_ELSEWHERE}"


def check_database(client: MlflowClient, location: str) -> None:
    """Check a SQL store, and the `location` of an experiment that need not exist yet."""
    uri = client.tracking_uri
    check_not_proxied(client, location)
    with reporting("write to", uri, SQLITE_REMEDY if database.sqlite_file(uri) else ROLE_REMEDY):
        private.try_writing(client, location)
    _check_files(client, location)


def check_not_proxied(client: MlflowClient, location: str) -> None:
    """Refuse a database whose files can be reached only through its server."""
    if location.startswith("mlflow-artifacts:"):
        reason = (
            f"it belongs to an MLflow server, which alone can store its files ({location}). Give "
            "the server's address instead: --tracking-uri http://HOST:PORT"
        )
        raise refusal("write to", client.tracking_uri, reason)


def check_version(client: MlflowClient) -> None:
    """Refuse a server that has no logged models."""
    try:
        client.search_logged_models(["0"], max_results=1)
    except MlflowException as error:
        if error.error_code == "ENDPOINT_NOT_FOUND":
            reason = (
                "the server is older than MLflow 3, and cannot hold the model. Upgrade it, or "
                f"record in this folder with --tracking-uri {DEFAULT_URI}"
            )
            raise refusal("write to", client.tracking_uri, reason) from None


def check_server(client: MlflowClient, experiment: Experiment) -> None:
    """Check an experiment that is reached through a server."""
    with reporting("write to", client.tracking_uri, SERVER_REMEDY):
        client.rename_experiment(experiment.experiment_id, experiment.name)  # sets only its date
    folder = local_path(experiment.artifact_location)
    if folder and not os.path.exists(folder) and not _is_shared(client, experiment, folder):
        reason = (
            f"the server keeps this experiment's files in {folder}, which this machine cannot "
            "reach. Mount it there, or start the server without --default-artifact-root and "
            "--no-serve-artifacts, and name a new --experiment"
        )
        raise refusal("write to", client.tracking_uri, reason)
    _check_files(client, experiment.artifact_location)


def _check_files(client: MlflowClient, location: str) -> None:
    folder = local_path(location)
    remedy = f"Its files go to {folder or hide_password(location)}. Make that writable, "
    with reporting("write to", client.tracking_uri, remedy + OR_ELSEWHERE):
        if folder:
            for needed in (folder, folder / "models"):
                TemporaryFile(dir=_nearest(needed)).close()
            return
        files = private.files_at(client, location)
        with TemporaryDirectory() as scratch:
            Path(scratch, PROBE).touch()
            files.log_artifact(str(Path(scratch, PROBE)))
        with suppress(Exception):  # a record needs no right to delete
            files.delete_artifacts(PROBE)


def _is_shared(client: MlflowClient, experiment: Experiment, folder: Path) -> bool:
    """Whether the server sees a file that is put in `folder`, which is kept only if it does.

    A server lists only the files of a run or a model. A deleted model is shown nowhere.
    """
    top = _nearest(folder)
    if not os.access(top, os.W_OK):
        return False
    model = client.create_logged_model(experiment.experiment_id, "probe")
    files = folder / "models" / model.model_id / "artifacts"
    shared = False
    try:
        (files / PROBE).mkdir(parents=True)
        shared = PROBE in private.listed_by_server(client, model.model_id)
    finally:
        shutil.rmtree(files.parent, ignore_errors=True)
        for made in () if shared else files.parent.parents:
            if top in made.parents:
                with suppress(OSError):
                    made.rmdir()
        with suppress(MlflowException):
            client.delete_logged_model(model.model_id)
    return shared


def _nearest(folder: Path) -> Path:
    """The folder if it exists, else the one in which making it would begin."""
    return next(path for path in (folder, *folder.parents) if os.path.lexists(path))
