"""Finding and opening the tracking store. MLflow is imported only when one is opened."""

import os
import re
import shlex
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from dataclasses import dataclass, field
from threading import Thread
from typing import TYPE_CHECKING

from m2pi.command import Failure
from tracking.quiet import quietly

if TYPE_CHECKING:
    from mlflow import MlflowClient

DEFAULT_URI = "sqlite:///mlflow.db"
DEFAULT_EXPERIMENT = "m2pi"
FIRST_ANSWER_SECONDS = 8
OR_ELSEWHERE = "or give another --tracking-uri"

_BEFORE_HOST = re.compile(r"(://[^/:\s]*:)(\S+)(?=@)")
_PASSWORD = re.compile(r"[^/]*://[^/:]*:(.+)@")
_IN_QUERY = re.compile(r"((?:[?&;]|%3B)(?:password|passwd|pwd)(?:=|%3D))([^&;\s]+)", re.IGNORECASE)


class TrackingError(Failure, RuntimeError):
    """The store could not be opened or written. The message is fit to print."""


@dataclass(frozen=True)
class Store:
    """An experiment in a store that can be written. `uri` works from any folder."""

    uri: str = field(repr=False)  # may hold a password
    experiment: str
    experiment_id: str
    notes: tuple[str, ...]  # for the user, before any trial


def resolve_uri(uri: str | None) -> str:
    """The given URI, else MLFLOW_TRACKING_URI, else a database in the working folder."""
    return uri or os.environ.get("MLFLOW_TRACKING_URI") or DEFAULT_URI


def redact(text: str) -> str:
    """`text` without the password of any URI in it."""
    return _IN_QUERY.sub(r"\1***", _BEFORE_HOST.sub(r"\1***", text))


def hide_password(uri: str) -> str:
    """Like `redact`, for one whole URI, whose password may then hold a space."""
    if password := _PASSWORD.match(uri):
        uri = uri[: password.start(1)] + "***" + uri[password.end(1) :]
    return redact(uri)


def is_database(uri: str) -> bool:
    """Whether MLflow reaches this store through SQL rather than through a server."""
    return re.match(r"(sqlite|postgresql|mysql|mssql)(\+\w+)?://", uri) is not None


def open_store(uri: str | None, experiment: str) -> Store:
    """Open the store for a record, creating the experiment, and a SQLite database, if new."""
    from tracking import database, experiments

    uri = resolve_uri(uri)
    with reporting("open", uri):
        if file := database.sqlite_file(uri):
            uri = database.anchored(uri)
            with reporting("create", uri, f"Make its folder writable, {OR_ELSEWHERE}"):
                database.create(file)
        client = connect(uri)
    with reporting("write to", uri):
        found = experiments.prepare(client, experiment)
        return Store(uri, experiment, found.experiment_id, experiments.notes(found, file))


@contextmanager
def reading(uri: str) -> Iterator[str]:
    """A URI at which the store can be read for the length of the block, wherever it now lies."""
    from tracking import database, folder

    uri = database.anchored(uri)
    connect(uri)
    if file := database.sqlite_file(uri):
        with folder.followed(file) as current:
            yield uri if current == file else database.sqlite_uri(current)
    else:
        yield uri


def connect(uri: str) -> "MlflowClient":
    """A client of a store that answers."""
    from mlflow import MlflowClient

    from tracking import database, private

    if is_database(uri):
        private.disconnect(uri)
        _promptly(lambda: database.check(uri))
        if database.sqlite_file(uri):
            private.provide_engines(uri)
    elif re.match(r"databricks|[\w+.-]{2,}:(?<!file:)", uri):
        _promptly(lambda: MlflowClient(uri).search_experiments(max_results=1))
    else:
        raise ValueError(f"it is neither a database nor a server; try {DEFAULT_URI} or http://HOST")
    return MlflowClient(uri)


def _promptly(call: Callable[[], object]) -> None:
    """Make a first contact, in a thread, since drivers share no setting for a time limit."""
    outcome: Future[object] = Future()

    def attempt() -> None:
        try:
            outcome.set_result(call())
        except Exception as error:
            outcome.set_exception(error)

    thread = Thread(target=attempt, daemon=True)
    thread.start()
    thread.join(FIRST_ANSWER_SECONDS)
    if not outcome.done():
        raise TimeoutError(f"no answer in {FIRST_ANSWER_SECONDS} seconds")
    outcome.result()


@contextmanager
def reporting(action: str, uri: str, remedy: str = "") -> Iterator[None]:
    """Keep MLflow quiet, and turn whatever is raised into one line that holds no password."""
    try:
        with quietly():
            yield
    except TrackingError:
        raise
    except Exception as error:
        reason = redact(_reason(error))
        # A password with a space, / or @ in it is split by parsers, which then quote the pieces.
        if password := _PASSWORD.match(uri):
            for piece in filter(None, re.split(r"[\s/@?#:]", password[1])):
                reason = re.sub(rf"(?<!\w){re.escape(piece)}(?!\w)", "***", reason)
        reason = f"{reason.rstrip('.')}. {remedy}" if remedy else reason
        raise refusal(action, uri, reason) from None


def refusal(action: str, uri: str, reason: str) -> TrackingError:
    """The error to raise, for a `reason` that holds no password."""
    return TrackingError(f"Cannot {action} the tracking store {hide_password(uri)}: {reason}")


def _reason(error: BaseException) -> str:
    """The first line of the innermost cause, which is the plainest: "Connection refused"."""
    while cause := error.__cause__ or (not error.__suppress_context__ and error.__context__):
        error = cause
    return (str(error).strip() or type(error).__name__).splitlines()[0][:500]


def uri_flag(store: Store) -> list[str]:
    """The words that point a command at the store, in this folder and environment."""
    from tracking import database

    default = store.uri == database.anchored(resolve_uri(None))
    return [] if default else ["--tracking-uri", redact(store.uri)]


def ui_command(store: Store) -> str:
    """What to type to review the store's experiment."""
    words = ["python", "-m", "tracking.ui", *uri_flag(store)]
    if store.experiment != DEFAULT_EXPERIMENT:
        words += ["--experiment", store.experiment]
    return shlex.join(words)
