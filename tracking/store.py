"""Finding and opening the tracking store. MLflow is imported only when one is opened."""

import logging
import os
import re
import shlex
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from dataclasses import dataclass, field
from threading import Thread
from typing import TYPE_CHECKING

from tracking.views import experiment_tags

if TYPE_CHECKING:
    from mlflow import MlflowClient

DEFAULT_URI = "sqlite:///mlflow.db"
DEFAULT_EXPERIMENT = "m2pi"
FIRST_ANSWER_SECONDS = 8

# MLflow's own defaults retry for minutes, and print links among the results.
CLIENT_SETTINGS = {
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "1",
    "MLFLOW_HTTP_REQUEST_TIMEOUT": "15",
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
    "MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR": "false",
}

_BEFORE_HOST = re.compile(r"(://[^/:\s]*:)(\S+)(?=@)")
_IN_QUERY = re.compile(r"((?:[?&;]|%3B)(?:password|passwd|pwd)(?:=|%3D))([^&;\s]+)", re.IGNORECASE)


class TrackingError(RuntimeError):
    """The store could not be opened or written. The message is fit to print."""


@dataclass(frozen=True)
class Store:
    """An experiment in a store that has answered. `uri` works from any folder."""

    uri: str = field(repr=False)  # may hold a password
    experiment: str
    experiment_id: str


def resolve_uri(uri: str | None) -> str:
    """The given URI, else MLFLOW_TRACKING_URI, else a database in the working folder."""
    return uri or os.environ.get("MLFLOW_TRACKING_URI") or DEFAULT_URI


def redact(text: str) -> str:
    """`text` without the password of any URI in it."""
    return _IN_QUERY.sub(r"\1***", _BEFORE_HOST.sub(r"\1***", text))


def is_database(uri: str) -> bool:
    """Whether MLflow reaches this store through SQL rather than through a server."""
    return re.match(r"(sqlite|postgresql|mysql|mssql)(\+\w+)?://", uri) is not None


def open_store(uri: str | None, experiment: str) -> Store:
    """Open the store, creating the experiment, and a SQLite database, if they are new."""
    from mlflow.exceptions import MlflowException

    from tracking import database

    _quieten()
    uri = resolve_uri(uri)
    with reporting("open", uri):
        artifacts = None
        if file := database.sqlite_file(uri):
            uri = database.anchored(uri)
            database.create(file)
            artifacts = (file.parent / "mlruns").as_uri()
        client = connect(uri)
        if client.get_experiment_by_name(experiment) is None:
            try:
                client.create_experiment(experiment, artifacts, experiment_tags())
            except MlflowException as error:
                if error.error_code != "RESOURCE_ALREADY_EXISTS":  # by a search begun with this one
                    raise
        found = client.get_experiment_by_name(experiment)
    assert found is not None
    if found.lifecycle_stage != "active":
        raise TrackingError(
            f"The experiment {experiment!r} was deleted from {redact(uri)}. Name another with "
            f"--experiment, or run: mlflow experiments restore -x {found.experiment_id}"
        )
    return Store(uri, experiment, found.experiment_id)


def connect(uri: str) -> "MlflowClient":
    """A quiet client of a store that answers."""
    from mlflow import MlflowClient

    from tracking import database

    _quieten()
    if is_database(uri):
        _promptly(lambda: database.check(uri))
    elif re.match(r"databricks|[\w+.-]{2,}:(?<!file:)", uri):
        _promptly(lambda: MlflowClient(uri).search_experiments(max_results=1))
    else:
        raise ValueError(f"it is neither a database nor a server; try {DEFAULT_URI} or http://HOST")
    return MlflowClient(uri)


def _quieten() -> None:
    """Call after MLflow's import, which sets the loggers' levels."""
    for name, value in CLIENT_SETTINGS.items():
        os.environ.setdefault(name, value)
    for name in ("mlflow", "alembic"):  # their errors reach us as exceptions too
        logging.getLogger(name).setLevel(logging.CRITICAL)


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
def reporting(action: str, uri: str) -> Iterator[None]:
    """Turn whatever MLflow, a driver or the disk raises into one line that holds no password."""
    try:
        yield
    except TrackingError:
        raise
    except Exception as error:
        reason, shown = redact(_reason(error)), redact(uri)
        # A password with a space, / or @ in it is split by parsers, which then quote the pieces.
        if password := re.match(r"[^/]*://[^/:]*:(.+)@", uri):
            shown = redact(uri[: password.start(1)] + "***" + uri[password.end(1) :])
            for piece in filter(None, re.split(r"[\s/@?#:]", password[1])):
                reason = re.sub(rf"(?<!\w){re.escape(piece)}(?!\w)", "***", reason)
        raise TrackingError(f"Cannot {action} the tracking store {shown}: {reason}") from None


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
