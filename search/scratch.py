"""What Ray needs around it for a while: variables in the environment, and a temporary folder."""

import os
import shutil
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from search.errors import SearchError

SOCKET_FOLDER_LENGTH = 30  # Ray adds some 75 characters, and a socket's path may have 107


@contextmanager
def environment(values: Mapping[str, str | None]) -> Iterator[None]:
    """Set variables, or with None remove them. What other threads set meanwhile is left alone."""
    before = {name: os.environ.get(name) for name in values}
    _set(values)
    try:
        yield
    finally:
        _set(before)


def _set(values: Mapping[str, str | None]) -> None:
    for name, value in values.items():
        if value is None:
            os.environ.pop(name, None)
        else:
            os.environ[name] = value


@contextmanager
def short_folder() -> Iterator[str]:
    """A temporary folder whose path is short and plain enough for Ray's sockets."""
    try:
        parent = tempfile.gettempdir()
        usable = parent.isascii() and len(parent) + len("/m2pi12345678") <= SOCKET_FOLDER_LENGTH
        folder = tempfile.mkdtemp(prefix="m2pi", dir=parent if usable else "/tmp")
    except OSError as error:
        raise SearchError(f"cannot make a temporary folder for Ray: {error}") from None
    try:
        yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)
