"""Direct access to a SQL store, through MLflow's private names."""

import os
import uuid
from collections.abc import Sequence
from pathlib import Path

import sqlalchemy
from filelock import FileLock
from mlflow import MlflowClient
from mlflow.entities import RunInfo
from mlflow.store.db import utils as schema
from mlflow.store.tracking.dbmodels import models
from mlflow.utils.uri import append_to_uri_path

from tracking.entries import Child

RUNS_PER_STATEMENT = 1000


def sqlite_file(uri: str) -> Path | None:
    """The absolute path of a SQLite store, or None for any other."""
    if not uri.startswith("sqlite"):
        return None
    name = sqlalchemy.make_url(uri).database
    if name in (None, "", ":memory:"):
        raise ValueError("it names no file")
    return Path(str(name)).absolute()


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
    engine = sqlalchemy.create_engine("sqlite://")
    schema._initialize_tables(engine)
    with engine.connect() as connection:
        image = connection.connection.serialize()
    engine.dispose()

    file.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(f"{file}.lock"):
        if not (file.exists() and file.stat().st_size):
            with open(f"{file}.new", "wb") as draft:
                draft.write(image)
                draft.flush()
                os.fsync(draft.fileno())
            os.replace(draft.name, file)


def check(uri: str) -> None:
    """Connect once, and refuse an older store, which MLflow would migrate without asking."""
    engine = schema.create_sqlalchemy_engine(uri)
    try:
        if schema._has_mlflow_tables(engine):
            schema._verify_schema(engine)
    finally:
        engine.dispose()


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
                | {"timestamp": child.time, "step": 0, "is_nan": False}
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
        "start_time": child.time,
        "end_time": child.time,
        "artifact_uri": append_to_uri_path(root, run_id, "artifacts"),
        "lifecycle_stage": "active",
        "source_type": "UNKNOWN",
        "source_name": "",
        "source_version": "",
        "entry_point_name": "",
    }
