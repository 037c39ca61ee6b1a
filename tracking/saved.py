"""Logging a model to MLflow, and loading it back."""

import re
import warnings
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.parse import urlparse

import mlflow.pyfunc
from mlflow import MlflowClient
from mlflow.entities import LoggedModel, LoggedModelOutput, LoggedModelStatus, Metric, Run
from mlflow.models import ModelSignature
from mlflow.types import ParamSchema, ParamSpec

from m2pi.model.calibration import RULES
from m2pi.model.example import example
from m2pi.model.files import ModelError, read_saved, write_model
from m2pi.model.predictor import Model
from tracking.bundle import ENTRY, write_bundle
from tracking.database import sqlite_file
from tracking.folder import local_path
from tracking.pyfunc import PROBABILITIES
from tracking.quiet import quietly
from tracking.store import reading

IN_RUN = "model"  # MLflow finds runs:/RUN_ID/model by that name alone, so the run has a copy
IN_STORE = ("models:/", "runs:/")
REQUIREMENTS = ("mlflow", "numpy", "pandas", "pyarrow", "threadpoolctl")


def log_model(model: Model, run_id: str, tracking_uri: str, name: str = IN_RUN) -> str:
    """Log the model of an existing run, and return its URI. A second call replaces its files.

    It takes its parameters and metrics from the run.
    """
    client = MlflowClient(tracking_uri)
    run = client.get_run(run_id)
    name = re.sub(r"""[/:.%"']""", "_", name)  # MLflow refuses these
    logged = _model_of(client, run) or client.create_logged_model(
        run.info.experiment_id, name, run_id, params=run.data.params
    )
    # MLflow writes the example with an idiom that pandas deprecates.
    with (
        TemporaryDirectory() as scratch,
        warnings.catch_warnings(action="ignore", category=DeprecationWarning),
    ):
        data, folder = Path(scratch, "model"), Path(scratch, "saved")
        write_model(model, data)
        package = write_bundle(Path(scratch))
        mlflow.pyfunc.save_model(
            folder,
            loader_module=f"{package.name}.{ENTRY}",
            data_path=str(data),
            code_paths=[str(package)],
            pip_requirements=[f"{name}=={version(name)}" for name in REQUIREMENTS],
            # Without inputs, which the model checks itself.
            signature=ModelSignature(
                params=ParamSchema([ParamSpec(PROBABILITIES, "boolean", False)])
            ),
            input_example=example(model),
            metadata=model.calibration and {"predicts": RULES[model.calibration.rule]},
            mlflow_model=mlflow.models.Model(
                artifact_path=logged.artifact_location,
                run_id=run_id,
                model_uuid=logged.model_id,
                model_id=logged.model_id,
            ),
        )
        client.log_model_artifacts(logged.model_id, str(folder))
        client.log_artifacts(run_id, str(folder), IN_RUN)
    if not (run.outputs and run.outputs.model_outputs):
        client.log_outputs(run_id, [LoggedModelOutput(logged.model_id, step=0)])
    metrics = [
        Metric(key, value, run.info.start_time, 0, model_id=logged.model_id)
        for key, value in run.data.metrics.items()
    ]
    client.log_batch(run_id, metrics, synchronous=True)
    client.finalize_logged_model(logged.model_id, LoggedModelStatus.READY)
    return logged.model_uri


def _model_of(client: MlflowClient, run: Run) -> LoggedModel | None:
    query = f"source_run_id = '{run.info.run_id}'"
    found = client.search_logged_models([run.info.experiment_id], query)
    return min(found, key=lambda logged: logged.creation_timestamp, default=None)


def load_model(uri: str, tracking_uri: str) -> Model:
    """The model at a `models:/` or `runs:/` URI, or in a folder. None of its code is run."""
    if Path(uri).is_dir():
        return read_saved(Path(uri))
    with quietly(), TemporaryDirectory() as scratch:
        if uri.startswith(IN_STORE):
            _check_exists(tracking_uri)
            with reading(tracking_uri) as current:
                uri = _location(MlflowClient(current, registry_uri=current), uri)
            if (files := local_path(uri)) and not files.exists():
                raise ModelError(f"its files belong in {files}, and are not there")
        folder = mlflow.artifacts.download_artifacts(
            uri, dst_path=scratch, tracking_uri=tracking_uri
        )
        return read_saved(Path(folder))


def _check_exists(tracking_uri: str) -> None:
    if (file := sqlite_file(tracking_uri)) and not (file.is_file() and file.stat().st_size):
        raise ModelError(
            f"there is no store at {file}. Work in the search's folder, or give its --tracking-uri"
        )


def _location(client: MlflowClient, uri: str) -> str:
    """Where a model's files lie. MLflow itself would ask the global store, and create it."""
    if not uri.startswith(IN_STORE):
        return uri
    if uri.startswith("runs:/"):
        run = client.get_run(uri.removeprefix("runs:").strip("/").partition("/")[0])
        if (logged := _model_of(client, run)) is None:
            raise ModelError("the run has no model; a search keeps it in the parent run")
        return logged.artifact_location
    name, _, which = urlparse(uri, allow_fragments=False).path.lstrip("/").partition("/")
    if which:
        number = which if which.isdigit() else _latest(client, name, which)
    elif "@" in name:
        name, _, alias = name.rpartition("@")
        number = client.get_model_version_by_alias(name, alias).version
    else:
        return client.get_logged_model(name).artifact_location
    return _location(client, client.get_model_version_download_uri(name, number))


def _latest(client: MlflowClient, name: str, stage: str) -> str:
    """The last version of a registered model in a stage, or with "latest" in any."""
    versions = client.get_registered_model(name).latest_versions or []
    numbers = [v.version for v in versions if stage.lower() in ("latest", v.current_stage.lower())]
    if not numbers:
        raise ModelError(f"the registered model {name!r} has no version {stage!r}")
    return str(max(numbers, key=int))
