"""The saved views that a new experiment is given, so that the UI opens on what matters."""

import json
import time
from dataclasses import dataclass

VIEW_TAG = "mlflow.sharedViewState."
WINNERS = "winners"


@dataclass(frozen=True)
class Views:
    """The parameters that the tables show, and the two over which the charts draw the error."""

    columns: tuple[str, ...]
    across: str
    down: str


def experiment_tags(views: Views) -> dict[str, str]:
    """MLflow keeps an experiment's kind and its saved views in tags."""
    axes = [f"params.`{key}`" for key in views.columns]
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
                "selectedParams": [views.across, views.down],
                "selectedMetrics": ["cv_error"],
            },
            card
            | {
                "uuid": "contour",
                "type": "CONTOUR",
                "xaxis": {"type": "PARAM", "key": views.across},
                "yaxis": {"type": "PARAM", "key": views.down},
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
