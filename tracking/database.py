"""Direct access to a SQL store, through MLflow's private names."""

import os
import shlex
import sqlite3
import time
import uuid
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

import mlflow
import sqlalchemy
from alembic.script import ScriptDirectory
from filelock import FileLock
from mlflow import MlflowClient
from mlflow.entities import RunInfo
from mlflow.store.db import utils as schema
from mlflow.store.model_registry.sqlalchemy_store import SqlAlchemyStore as Registry
from mlflow.store.tracking.dbmodels import models
from mlflow.store.tracking.sqlalchemy_store import SqlAlchemyStore
from mlflow.tracking._tracking_service.utils import _artifact_repos_cache
from mlflow.utils.uri import append_to_uri_path

from tracking.entries import Child
from tracking.store import hide_password, refusal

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


def sqlite_file(uri: str) -> Path | None:
    """The absolute path of a SQLite store, or None for any other."""
    if not uri.startswith("sqlite"):
        return None
    name = sqlalchemy.make_url(uri).database
    if name in (None, "", ":memory:"):
        raise ValueError("it names no file")
    return Path(str(name)).absolute()


def sqlite_uri(file: Path) -> str:
    """The inverse of `sqlite_file`."""
    return sqlalchemy.URL.create("sqlite", database=str(file)).render_as_string()


def files_beside(file: Path) -> Path:
    """Where a SQLite store keeps its reports and models."""
    return file.parent.resolve() / "mlruns"


def anchored(uri: str) -> str:
    """The URI in a form that names the same store from every folder."""
    if file := sqlite_file(uri):
        return sqlalchemy.make_url(uri).set(database=str(file)).render_as_string()
    return uri


def create(file: Path) -> None:
    """Create a SQLite store unless it exists.

    MLflow would run its migrations on the file, one commit at a time, and a second process or a
    kill would leave half a schema. Here they run in memory, and the file appears whole.
    """
    if file.exists() and file.stat().st_size:
        return
    with closing(sqlite3.connect(":memory:")) as image:
        engine = sqlalchemy.create_engine("sqlite://", creator=lambda: image)
        schema._initialize_tables(engine)
        with engine.begin() as connection:  # MLflow would put this one in the working folder
            now = int(time.time() * 1000)
            connection.execute(
                models.SqlExperiment.__table__.insert().values(
                    experiment_id=0,
                    name="Default",
                    artifact_location=(files_beside(file) / "0").as_uri(),
                    creation_time=now,
                    last_update_time=now,
                )
            )

        file.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(f"{file}.lock"):
            if not (file.exists() and file.stat().st_size):
                draft = Path(f"{file}.new")
                draft.unlink(missing_ok=True)
                with closing(sqlite3.connect(draft)) as target:
                    image.backup(target)
                os.replace(draft, file)


def check(uri: str) -> None:
    """Connect once, and refuse another version's store, which MLflow might migrate unasked."""
    try:
        engine = schema.create_sqlalchemy_engine(uri)
    except ModuleNotFoundError as error:
        if error.name != "psycopg":
            raise
        reason = "its driver is missing. In m2pi's folder, run: pip install '.[postgres]'"
        raise refusal("open", uri, reason) from None
    try:
        if not schema._has_mlflow_tables(engine):
            return
        version = schema._get_schema_version(engine)
    finally:
        engine.dispose()
    scripts = ScriptDirectory.from_config(schema._get_alembic_config(""))
    if version == scripts.get_current_head():
        return
    store = shlex.quote(hide_password(uri))
    if version is None or version in {script.revision for script in scripts.walk_revisions()}:
        reason = f"an older MLflow made it. Back it up, and run: mlflow db upgrade {store}"
    else:
        reason = (
            f"an MLflow newer than m2pi's {mlflow.__version__} made it. Give another "
            "--tracking-uri: a new database, or the address of a server that the newer MLflow "
            f"runs with: mlflow server --backend-store-uri {store}"
        )
    raise refusal("open", uri, reason)


def disconnect(uri: str) -> None:
    """Close the connections that MLflow keeps. They stay with a file that is moved or deleted."""
    for kind in (SqlAlchemyStore, Registry):
        if engine := kind._engine_map.get(uri):
            engine.dispose()


def forget_locations() -> None:
    """MLflow remembers where each run's files are by its id, which a copy of a store shares."""
    _artifact_repos_cache.clear()


def try_writing(client: MlflowClient, location: str) -> None:
    """Use each right that a record needs, in a transaction that is rolled back."""
    with client._tracking_client.store.ManagedSessionMaker(read_only=False) as session:
        for table in (model.__table__ for model in RECORD_TABLES):
            column, never = table.columns[0], sqlalchemy.false()
            nothing = sqlalchemy.select(column).where(never)
            session.execute(table.insert().from_select([column], nothing, include_defaults=False))
            session.execute(table.update().where(never).values({column: column}))
        # Only a real row needs SQLite's journal, or finds a location too long for its column.
        run = uuid.uuid4().hex
        row = {"run_uuid": run, "artifact_uri": append_to_uri_path(location, run, "artifacts")}
        session.execute(models.SqlRun.__table__.insert(), row)
        session.rollback()


def insert_children(client: MlflowClient, parent: RunInfo, children: Sequence[Child]) -> None:
    """Write the rows that the client would write for these runs, all in one transaction."""
    root = client.get_experiment(parent.experiment_id).artifact_location
    ids = sorted(uuid.uuid4().hex for _ in children)  # in order, they fill the indexes' pages
    with client._tracking_client.store.ManagedSessionMaker(read_only=False) as session:
        for start in range(0, len(children), RUNS_PER_STATEMENT):
            part = slice(start, start + RUNS_PER_STATEMENT)
            batch = list(zip(ids[part], children[part], strict=True))
            runs = [_run_row(run_id, child, parent, root) for run_id, child in batch]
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


def _run_row(run_id: str, child: Child, parent: RunInfo, root: str) -> dict[str, object]:
    return {
        "run_uuid": run_id,
        "name": child.entry.tags["mlflow.runName"],
        "experiment_id": int(parent.experiment_id),
        "user_id": parent.user_id,
        "status": child.status,
        "start_time": parent.start_time - child.age,
        "end_time": parent.start_time - child.age,
        "artifact_uri": append_to_uri_path(root, run_id, "artifacts"),
        "lifecycle_stage": "active",
        "source_type": "UNKNOWN",
        "source_name": "",
        "source_version": "",
        "entry_point_name": "",
    }
