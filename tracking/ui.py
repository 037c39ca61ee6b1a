"""Serve the MLflow UI on this machine, and print the address of the latest search."""

import argparse
import os
import socket
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from m2pi.command import exit_status
from tracking import store
from tracking.store import DEFAULT_EXPERIMENT, DEFAULT_URI, TrackingError

if TYPE_CHECKING:
    from mlflow import MlflowClient
    from mlflow.entities import Experiment

HOST = "127.0.0.1"


def main(argv: Sequence[str] | None = None, prog: str = "python -m tracking.ui") -> int:
    parser = argparse.ArgumentParser(prog=prog, description=__doc__)
    parser.add_argument("--port", type=int, default=5000, metavar="N", help="default 5000")
    parser.add_argument(
        "--tracking-uri", metavar="URI", help=f"default MLFLOW_TRACKING_URI, else {DEFAULT_URI}"
    )
    parser.add_argument(
        "--experiment",
        metavar="NAME",
        help=f"default {DEFAULT_EXPERIMENT}, else the one most recently used",
    )
    arguments = parser.parse_args(argv)
    if not 0 <= arguments.port <= 65535:
        parser.error("--port must be between 0 and 65535")
    uri = store.resolve_uri(arguments.tracking_uri)
    return exit_status(lambda: review(uri, arguments.experiment, arguments.port), store.redact)


def review(uri: str, experiment: str | None, port: int) -> None:
    """Serve a database until interrupted. A server has a UI already, which is pointed to."""
    from mlflow import MlflowClient

    from tracking import database

    with store.reporting("open", uri):
        if (file := database.sqlite_file(uri)) and not file.exists():
            raise TrackingError(
                f"There is no tracking store at {file}. Run a search in this folder first, "
                "or give --tracking-uri."
            )
        if not store.is_database(uri) and not uri.startswith(("http://", "https://")):
            raise ValueError("only a database or an http(s) server can be shown")
        with store.reading(uri) as current:
            client = MlflowClient(current)
            page = _runs_page(client, _experiment(client, experiment))
            if store.is_database(uri):
                files = database.files_beside(file) if file else Path("mlruns").absolute()
                _serve(current, files, _listen(port), page)
            else:
                scheme, _, rest = uri.partition("://")
                print(f"{scheme}://{rest.rpartition('@')[2].rstrip('/')}/{page}")


def _listen(port: int) -> socket.socket:
    try:
        return socket.create_server((HOST, port))
    except OSError as error:
        reason = os.strerror(error.errno or 0)
        raise TrackingError(f"Cannot use port {port}: {reason}. Choose one with --port.") from None


def _runs_page(client: "MlflowClient", experiment: "Experiment") -> str:
    """Of the first saved view that has any runs. An experiment made by others has none."""
    from tracking import views

    for key in (views.LATEST, views.WINNERS):
        view = experiment.tags.get(views.VIEW_TAG + key)
        if view and client.search_runs(
            [experiment.experiment_id], views.filter_of(view), max_results=1
        ):
            return views.runs_page(experiment.experiment_id, key)
    return views.runs_page(experiment.experiment_id, None)


def _experiment(client: "MlflowClient", name: str | None) -> "Experiment":
    found = client.get_experiment_by_name(name or DEFAULT_EXPERIMENT)
    if found and found.lifecycle_stage == "active":
        return found
    others = client.search_experiments()
    if name:
        names = ", ".join(repr(other.name) for other in others[:10])
        raise TrackingError(f"The store has no experiment {name!r}. It has {names}.")
    newest = client.search_runs([other.experiment_id for other in others], max_results=1)
    if not newest:
        raise TrackingError("The store has no runs yet. Start a search with python -m search.run.")
    return client.get_experiment(newest[0].info.experiment_id)


def _serve(uri: str, files: Path, listener: socket.socket, page: str) -> None:
    """Run the app of `mlflow server` in this process, so that nothing can outlive the command."""
    import uvicorn

    from tracking import private

    app = private.server_app(uri, files)
    # The socket listens already, so a request made from now on is answered.
    print(f"http://{HOST}:{listener.getsockname()[1]}/{page}", flush=True)
    print("Open that address in a browser. Ctrl-C stops the UI.", file=sys.stderr)
    config = uvicorn.Config(app, log_level="critical", timeout_graceful_shutdown=1)
    uvicorn.Server(config).run([listener])


if __name__ == "__main__":
    sys.exit(main())
