"""The saved views that a new experiment is given, so that the UI opens on what matters."""

import json
import time

VIEW_TAG = "mlflow.sharedViewState."
WINNERS = "winners"


def experiment_tags() -> dict[str, str]:
    """MLflow keeps an experiment's kind and its saved views in tags."""
    axes = [f"params.`{key}`" for key in ("sigma", "beta", "gamma", "rho")]
    errors = [f"metrics.`{key}`" for key in ("expected_error", "cv_error", "test_error")]
    card = {"metricSectionId": "grid", "deleted": False, "isGenerated": False}
    winners = {"searchFilter": "tags.`m2pi.kind` = 'search'", "selectedColumns": errors + axes}
    settings = {
        "selectedColumns": ["metrics.`cv_error`", *axes],
        "runsHiddenMode": "SHOW_ALL",
        "compareRunSections": [{"uuid": "grid", "name": "The grid", "display": True}],
        "compareRunCharts": [
            card
            | {
                "uuid": "parallel",
                "type": "PARALLEL",
                "selectedParams": ["log10_sigma", "log10_beta"],
                "selectedMetrics": ["cv_error"],
            },
            card
            | {
                "uuid": "contour",
                "type": "CONTOUR",
                "xaxis": {"type": "PARAM", "key": "log10_sigma"},
                "yaxis": {"type": "PARAM", "key": "log10_beta"},
                "zaxis": {"type": "METRIC", "key": "cv_error"},
            },
        ],
    }
    return {
        "mlflow.experimentKind": "custom_model_development",
        VIEW_TAG + WINNERS: _view("Winners", winners),
        VIEW_TAG + "settings": _view("Settings", settings),
    }


def _view(name: str, state: object) -> str:
    return json.dumps(
        {"name": name, "createdAt": int(time.time() * 1000), "state": json.dumps(state)}
    )
