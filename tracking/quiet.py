"""Our settings for MLflow's client, which hold only while we are calling it."""

import logging
import os
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from importlib import import_module

# MLflow's own defaults retry for minutes, and print links among the results.
SETTINGS = {
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "1",
    "MLFLOW_HTTP_REQUEST_TIMEOUT": "15",
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
    "MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR": "false",
}
LOGGERS = ("mlflow", "alembic")  # their errors reach us as exceptions too

_lock, _undo, _blocks = threading.Lock(), ExitStack(), 0


@contextmanager
def quietly() -> Iterator[None]:
    """Silence MLflow, and set what the caller has not. The last block to end undoes it all."""
    global _blocks
    import_module("mlflow")  # which sets the loggers' levels
    with _lock:
        _blocks += 1
        for name in SETTINGS.keys() - os.environ.keys():
            _undo.callback(os.environ.pop, name, None)
            os.environ[name] = SETTINGS[name]
        for logger in map(logging.getLogger, LOGGERS):
            _undo.callback(logger.setLevel, logger.level)
            logger.setLevel(logging.CRITICAL)
    try:
        yield
    finally:
        with _lock:
            _blocks -= 1
            if not _blocks:
                _undo.close()
