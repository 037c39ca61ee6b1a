"""A SQLite store is a folder, with `mlruns/` beside the database, that may be moved or copied.

MLflow records absolute locations. Those that lay in the folder are pointed at where it is now.
"""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from mlflow.utils.file_utils import local_file_uri_to_path

from tracking import database
from tracking.views import VIEW_TAG, WINNERS

LOCK_SECONDS = 20
LOCATIONS = (
    ("experiments", "artifact_location"),
    ("runs", "artifact_uri"),
    ("logged_models", "artifact_location"),
    ("model_versions", "source"),
    ("model_versions", "storage_location"),
)


def local_path(location: str | None) -> Path | None:
    """The folder that MLflow takes an artifact location for, or None if it is on no disk."""
    if location and location.startswith(("/", "file:")):
        return Path(local_file_uri_to_path(location))
    return None


def follow(file: Path) -> None:
    """Bring the database's locations up to date. It is written only if it has been moved."""
    with closing(sqlite3.connect(file, timeout=LOCK_SECONDS)) as connection:
        _rewrite(connection, file)


@contextmanager
def followed(file: Path) -> Iterator[Path]:
    """A database to read, with locations that are up to date: a copy, if `file` is read-only."""
    try:
        follow(file)
    except sqlite3.OperationalError:
        pass
    else:
        yield file
        return
    with TemporaryDirectory() as scratch:
        copy = Path(scratch, file.name)
        with closing(sqlite3.connect(file)) as source, closing(sqlite3.connect(copy)) as target:
            source.backup(target)
            _rewrite(target, file)
        copy.chmod(0o400)  # or changes made in the UI would seem to be kept
        try:
            yield copy
        finally:
            database.disconnect(database.sqlite_uri(copy))


def _rewrite(connection: sqlite3.Connection, file: Path) -> None:
    moves = dict(_moves(connection, file))
    if not moves:
        return

    def moved(location: str | None) -> str | None:
        path = local_path(location)
        for old, new in moves.items():
            if path and path.is_relative_to(old):
                return (new / path.relative_to(old)).as_uri()
        return location

    connection.create_function("moved", 1, moved)
    with connection:
        for table, column in LOCATIONS:
            connection.execute(f"UPDATE {table} SET {column} = moved({column})")
    database.forget_locations()


def _moves(connection: sqlite3.Connection, file: Path) -> Iterator[tuple[Path, Path]]:
    """The old and the new folder of each experiment that lay beside the database."""

    def column(name: str, table: str, number: int) -> list[str]:
        query = f"SELECT {name} FROM {table} WHERE experiment_id = ?"
        return [value for (value,) in connection.execute(query, [number])]

    here = database.files_beside(file)
    experiments = connection.execute("SELECT experiment_id, artifact_location FROM experiments")
    for number, location in experiments.fetchall():
        old = local_path(location)
        root = old and next((path for path in (old, *old.parents) if path.name == here.name), None)
        if old is None or root is None or root == here:
            continue
        new, original = here / old.relative_to(root), root.parent / file.name
        copied, empty = os.path.exists(original), not os.path.exists(old)
        if copied and original.samefile(file):  # a link or a second mount, and no copy
            continue
        came_along = any((new / run).exists() for run in column("run_uuid", "runs", number))
        # Without that proof, it may be elsewhere on purpose, or the database may have left alone.
        ours = old == root and VIEW_TAG + WINNERS in column("key", "experiment_tags", number)
        mlflows = old == root / str(number)
        if came_along or (ours and (copied or empty)) or (mlflows and copied and empty):
            yield old, new
