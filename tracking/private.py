"""Every use of MLflow's private names and tables, each with the reason why it stays.

A use belongs here only if nothing public does a job that the docs promise, or if it saves over a
second on a usual search. The code that travels with a saved model must not import this module.
"""

import os
import sqlite3
import uuid
import warnings
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import sqlalchemy
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory
from mlflow import MlflowClient
from mlflow.entities import RunInfo
from mlflow.store.artifact.artifact_repo import ArtifactRepository
from mlflow.store.artifact.artifact_repository_registry import get_artifact_repository
from mlflow.store.db import utils as db
from mlflow.store.model_registry.sqlalchemy_store import SqlAlchemyStore as Registry
from mlflow.store.tracking.dbmodels import models
from mlflow.store.tracking.sqlalchemy_store import SqlAlchemyStore
from mlflow.tracking._tracking_service.utils import _artifact_repos_cache
from mlflow.utils.credentials import get_default_host_creds
from mlflow.utils.rest_utils import http_request

from tracking.entries import Child

ENGINES = (SqlAlchemyStore._engine_map, Registry._engine_map)  # each by URI
RUNS_PER_STATEMENT = 1000
RECORD_TABLES = (
    models.SqlRun,
    models.SqlTag,
    models.SqlParam,
    models.SqlMetric,
    models.SqlLatestMetric,
    models.SqlInput,
    models.SqlLoggedModel,
    models.SqlLoggedModelParam,
)
LOCATIONS = (
    ("experiments", "artifact_location"),
    ("runs", "artifact_uri"),
    ("logged_models", "artifact_location"),
    ("model_versions", "source"),
    ("model_versions", "storage_location"),
)


@dataclass(frozen=True)
class OtherSchema:
    """The schema of a database that the installed MLflow cannot use as it is."""

    revision: str | None
    older: bool


@dataclass(frozen=True)
class StoredExperiment:
    """What a database holds about where an experiment's files are, and whose they are."""

    number: int
    location: str | None
    run_ids: list[str]
    tag_keys: list[str]


def other_schema(uri: str) -> OtherSchema | None:
    """The database's schema, unless it is the installed MLflow's or there is none yet.

    Why: the public way to find out is to make a client, which migrates an older database unasked.
    """
    engine = db.create_sqlalchemy_engine(uri)
    try:
        with engine.connect() as connection:
            tables = sqlalchemy.inspect(connection).get_table_names()
            if models.SqlRun.metadata.tables.keys().isdisjoint(tables):
                return None
            revision = MigrationContext.configure(connection).get_current_revision()
    finally:
        engine.dispose()
    scripts = ScriptDirectory.from_config(db._get_alembic_config(""))
    if revision == scripts.get_current_head():
        return None
    known = {script.revision for script in scripts.walk_revisions()}
    return OtherSchema(revision, older=revision is None or revision in known)


def provide_engines(uri: str) -> None:
    """Make the engines of a SQLite store before MLflow does.

    Why: MLflow 3.17 would first create the database's folder under its escaped name, so that a
    store in `my study` would leave a `my%20study` beside it.
    """
    for engines in ENGINES:
        if uri not in engines:
            engines[uri] = db.create_sqlalchemy_engine(uri)


def disconnect(uri: str) -> None:
    """Close the connections that MLflow keeps.

    Why: they stay with a file that is moved or deleted, and a client cannot be closed.
    """
    for engines in ENGINES:
        if engine := engines.get(uri):
            engine.dispose()


def stored_experiments(connection: sqlite3.Connection) -> Iterator[StoredExperiment]:
    """Every experiment of a SQLite store, also the deleted ones.

    Why: they decide what `rewrite_locations` does, in a database that MLflow has not opened.
    """

    def column(name: str, table: str, number: int) -> list[str]:
        query = f"SELECT {name} FROM {table} WHERE experiment_id = ?"
        return [value for (value,) in connection.execute(query, [number])]

    experiments = connection.execute("SELECT experiment_id, artifact_location FROM experiments")
    for number, location in experiments.fetchall():
        runs, keys = column("run_uuid", "runs", number), column("key", "experiment_tags", number)
        yield StoredExperiment(number, location, runs, keys)


def rewrite_locations(
    connection: sqlite3.Connection, moved: Callable[[str | None], str | None]
) -> None:
    """Pass every location of files in a SQLite store through `moved`.

    Why: a store may be moved or copied, and nothing public changes a location once it is set.
    """
    connection.create_function("moved", 1, moved)
    with connection:
        for table, column in LOCATIONS:
            connection.execute(f"UPDATE {table} SET {column} = moved({column})")
    _artifact_repos_cache.clear()  # by the run's id, which a copy of a store shares


def try_writing(client: MlflowClient, location: str) -> None:
    """Use each right that a record needs, in a transaction that is rolled back.

    Why: the check before the trials must record nothing, and a client cannot take a run back.
    """
    with _transaction(client) as session:
        for table in (model.__table__ for model in RECORD_TABLES):
            column, never = table.columns[0], sqlalchemy.false()
            nothing = sqlalchemy.select(column).where(never)
            session.execute(table.insert().from_select([column], nothing, include_defaults=False))
            session.execute(table.update().where(never).values({column: column}))
        # Only a real row needs SQLite's journal, or finds a location too long for its column.
        run = uuid.uuid4().hex
        row = {"run_uuid": run, "artifact_uri": f"{location.rstrip('/')}/{run}/artifacts"}
        session.execute(models.SqlRun.__table__.insert(), row)
        session.rollback()


def files_at(client: MlflowClient, location: str) -> ArtifactRepository:
    """The files at an experiment's location, such as a bucket.

    Why: the same check. A client writes files only into a run or a model, and deletes none.
    """
    return get_artifact_repository(location, tracking_uri=client.tracking_uri)


def listed_by_server(client: MlflowClient, model_id: str) -> str:
    """The server's own listing of a model's files, as JSON.

    Why: it shows whether we share a folder with the server. A client lists the folder itself.
    """
    route = f"/api/2.0/mlflow/logged-models/{model_id}/artifacts/directories"
    return http_request(get_default_host_creds(client.tracking_uri), route, "GET").text


def insert_children(client: MlflowClient, parent: RunInfo, children: Sequence[Child]) -> None:
    """Write the rows that the client would write for these runs, all in one transaction.

    Why: the client takes about 17 ms a run. That is 2 s for the 120 settings of M²PiSVM's default
    grid, and 3 minutes for 10,000, which take under 2 s here.
    """
    ids = sorted(uuid.uuid4().hex for _ in children)  # in order, they fill the indexes' pages
    with _transaction(client) as session:
        for start in range(0, len(children), RUNS_PER_STATEMENT):
            part = slice(start, start + RUNS_PER_STATEMENT)
            batch = list(zip(ids[part], children[part], strict=True))
            runs = [_run_row(run_id, child, parent) for run_id, child in batch]
            tags = [
                {"run_uuid": run_id, "key": key, "value": value}
                for run_id, child in batch
                for key, value in child.entry.tags.items()
            ]
            params = [
                {"run_uuid": run_id, "key": key, "value": value}
                for run_id, child in batch
                for key, value in child.entry.params.items()
            ]
            metrics = [
                {"run_uuid": run_id, "key": key, "value": value}
                | {"timestamp": parent.start_time - child.age, "step": 0, "is_nan": False}
                for run_id, child in batch
                for key, value in child.entry.metrics.items()
            ]
            for model, rows in (
                (models.SqlRun, runs),
                (models.SqlTag, tags),
                (models.SqlParam, params),
                (models.SqlMetric, metrics),
                (models.SqlLatestMetric, metrics),
            ):
                if rows:
                    session.execute(model.__table__.insert(), rows)


def _run_row(run_id: str, child: Child, parent: RunInfo) -> dict[str, object]:
    return {
        "run_uuid": run_id,
        "name": child.entry.tags["mlflow.runName"],
        "experiment_id": int(parent.experiment_id),
        "user_id": parent.user_id,
        "status": child.status,
        "start_time": parent.start_time - child.age,
        "end_time": parent.start_time - child.age,
        "artifact_uri": parent.artifact_uri.replace(parent.run_id, run_id),
        "lifecycle_stage": "active",
        "source_type": "UNKNOWN",
        "source_name": "",
        "source_version": "",
        "entry_point_name": "",
    }


def _transaction(client: MlflowClient) -> Any:
    return client._tracking_client.store.ManagedSessionMaker(read_only=False)


def server_app(uri: str, files: Path) -> Any:
    """The ASGI application of `mlflow server`, on this store. A process can have only one.

    Why: that command cannot be handed a socket, so it could not take any free port and have the
    address printed. It also serves from child processes, which outlive it if it is killed.
    """
    from mlflow.server import constants

    os.environ[constants.BACKEND_STORE_URI_ENV_VAR] = uri
    os.environ[constants.ARTIFACT_ROOT_ENV_VAR] = files.as_uri()
    os.environ["MLFLOW_SERVER_ENABLE_JOB_EXECUTION"] = "false"
    with warnings.catch_warnings(action="ignore"):  # MLflow's use of a deprecated module
        from mlflow.server.fastapi_app import app
    return app
