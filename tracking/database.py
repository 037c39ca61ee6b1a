"""A SQL store: its file, its creation, and whether the installed MLflow can use it."""

import os
import shlex
import sqlite3
import uuid
import warnings
from contextlib import closing
from pathlib import Path

import mlflow
import sqlalchemy
from filelock import FileLock

from tracking import private
from tracking.store import hide_password, refusal

# The versions of MLflow that pyproject.toml allows, by the revision of their schema.
VERSIONS = {"dc11669786a5": "3.17", "f4a9b2c7d1e6": "3.18", "a8f7c2d654e9": "3.19"}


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
    memory = f"file:{uuid.uuid4().hex}?mode=memory&cache=shared"  # for all who know its name
    with closing(sqlite3.connect(memory, uri=True)) as image:
        # SQLAlchemy warns that it will choose another pool for such a URI. Either will do.
        with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
            mlflow.MlflowClient(uri := f"sqlite:///{memory}&uri=true")
        private.disconnect(uri)
        # The only location yet is the default experiment's, which MLflow put in the working folder.
        private.rewrite_locations(image, lambda _: (files_beside(file) / "0").as_uri())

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
        schema = private.other_schema(uri)
    except ModuleNotFoundError as error:
        if error.name != "psycopg":
            raise
        reason = "its driver is missing. In m2pi's folder, run: pip install '.[postgres]'"
        raise refusal("open", uri, reason) from None
    if schema:
        raise refusal("open", uri, _advice(schema, shlex.quote(hide_password(uri))))


def _advice(schema: private.OtherSchema, store: str) -> str:
    if schema.older:
        cause = "an older MLflow made it"
        remedy = f"back it up, and run: mlflow db upgrade {store}"
    else:
        cause = f"an MLflow newer than m2pi's {mlflow.__version__} made it"
        remedy = (
            "give another --tracking-uri: a new database, or the address of a server that the "
            f"newer MLflow runs with: mlflow server --backend-store-uri {store}"
        )
    if version := VERSIONS.get(schema.revision or ""):
        return f"{cause}. To use it as it is: pip install 'mlflow=={version}.*'. Or {remedy}"
    return f"{cause}. {remedy[0].upper()}{remedy[1:]}"
