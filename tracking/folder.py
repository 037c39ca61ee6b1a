"""A SQLite store is a folder, with `mlruns/` beside the database, that may be moved or copied.

MLflow records absolute locations. Those that lay in the folder are pointed at where it is now.
"""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.parse import unquote, urlparse

from tracking import database, private
from tracking.views import VIEW_TAG, WINNERS

LOCK_SECONDS = 20


def local_path(location: str | None) -> Path | None:
    """The folder that MLflow takes an artifact location for, or None if it is on no disk."""
    if location and location.startswith(("/", "file:")):
        return Path(unquote(urlparse(location).path if location.startswith("file:") else location))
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
            private.disconnect(database.sqlite_uri(copy))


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

    private.rewrite_locations(connection, moved)


def _moves(connection: sqlite3.Connection, file: Path) -> Iterator[tuple[Path, Path]]:
    """The old and the new folder of each experiment that lay beside the database."""
    here = database.files_beside(file)
    for experiment in private.stored_experiments(connection):
        old = local_path(experiment.location)
        root = old and next((path for path in (old, *old.parents) if path.name == here.name), None)
        if old is None or root is None or root == here:
            continue
        new, original = here / old.relative_to(root), root.parent / file.name
        copied, empty = os.path.exists(original), not os.path.exists(old)
        if copied and original.samefile(file):  # a link or a second mount, and no copy
            continue
        came_along = any((new / run).exists() for run in experiment.run_ids)
        # Without that proof, it may be elsewhere on purpose, or the database may have left alone.
        ours = old == root and VIEW_TAG + WINNERS in experiment.tag_keys
        mlflows = old == root / str(experiment.number)
        if came_along or (ours and (copied or empty)) or (mlflows and copied and empty):
            yield old, new
