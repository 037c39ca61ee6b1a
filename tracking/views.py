"""What makes the MLflow UI open on what matters: saved views, links and a description.

A saved view's columns last until the page is reloaded. Its filter and order, the runs' names and
the descriptions outlast that, so those must tell the story alone.
"""

import json
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from tracking.entries import KIND_TAG, NOTE_TAG, SEARCH_TAG

VIEW_TAG = "mlflow.sharedViewState."
LATEST, WINNERS = "latest", "winners"
RANK = "rank"  # the metric that orders a search's parents
OURS = "<!-- m2pi rewrites this description. Delete this comment to keep your own. -->"
PARENTS = f"tags.`{KIND_TAG}` = 'search'"

# In pixels. Beside the Assistant panel, a laptop has 700 in all. The date cannot be hidden,
# so it is narrowed to its status.
_NAME, _CREATED, _DURATION = "attributes.`Run Name`", "runDateAndNestInfo", "duration"
_WIDTHS = {_NAME: 152, _CREATED: 44, _DURATION: 80}


@dataclass(frozen=True)
class Table:
    """The metrics and then the parameters that a view shows, with their widths."""

    metrics: Mapping[str, int]
    params: Mapping[str, int]


@dataclass(frozen=True)
class Grid:
    """One model's settings: by `metric`, which may rise, and charted over the two `axes`."""

    name: str
    table: Table
    metric: str
    rises: bool
    axes: Sequence[str]
    flat: bool  # no two settings lie at the same point of the axes


def runs_page(experiment_id: str, view: str | None) -> str:
    """The runs table, relative to the server."""
    shared = f"&viewStateShareKey={view}" if view else ""
    return f"#/experiments/{experiment_id}/runs?workflowType=machine_learning{shared}"


def file_page(experiment_id: str, run_id: str, file: str) -> str:
    """One of a run's files, likewise."""
    run = f"#/experiments/{experiment_id}/runs/{run_id}"
    return f"{run}/artifacts/{file}?workflowType=machine_learning"


def first_tags() -> dict[str, str]:
    """A new experiment's kind, without which it is GenAI's, and the view that marks it as ours."""
    return {"mlflow.experimentKind": "custom_model_development"} | winners_view(Table({}, {}))


def winners_view(table: Table) -> dict[str, str]:
    """The experiment's tag for the parents of all searches."""
    return {VIEW_TAG + WINNERS: _view("Winners", table, {"searchFilter": PARENTS})}


def latest_view(search_id: str, table: Table) -> dict[str, str]:
    """The same for those of one search, best first."""
    own = f"{PARENTS} and tags.`{SEARCH_TAG}` = '{search_id}'"
    state = {"searchFilter": own, "orderByKey": f"metrics.`{RANK}`", "orderByAsc": True}
    return {VIEW_TAG + LATEST: _view("Latest search", table, state)}


def grid_view(run_id: str, grid: Grid) -> dict[str, str]:
    """The same for the children of one parent. The view's key is the parent's id."""
    error = {"type": "METRIC", "key": grid.metric}
    axes = [{"type": "PARAM", "key": key} for key in grid.axes]
    charts: list[dict[str, Any]] = [{"type": "SCATTER", "xaxis": a, "yaxis": error} for a in axes]
    if grid.flat:  # or the contour would run through whichever setting came last
        charts.insert(0, {"type": "CONTOUR", "xaxis": axes[0], "yaxis": axes[1], "zaxis": error})
    charts.append(
        {"type": "PARALLEL", "selectedParams": list(grid.axes), "selectedMetrics": [grid.metric]}
    )
    card = {"metricSectionId": "grid", "deleted": False, "isGenerated": False}
    section = {"uuid": "grid", "name": "The grid", "display": True, "isReordered": False}
    state = {
        "searchFilter": f"tags.`mlflow.parentRunId` = '{run_id}'",
        "orderByKey": f"metrics.`{grid.metric}`",
        "orderByAsc": not grid.rises,
        "runsHiddenMode": "SHOW_ALL",
        "compareRunSections": [section | {"columns": 1}],
        "compareRunCharts": [card | one | {"uuid": f"grid{i}"} for i, one in enumerate(charts)],
    }
    return {VIEW_TAG + run_id: _view(grid.name, grid.table, state)}


def filter_of(view: str) -> str:
    """The filter in a view's tag."""
    return json.loads(json.loads(view)["state"])["searchFilter"]


def description(tags: Mapping[str, str], text: str) -> dict[str, str]:
    """The tag for the experiment's description, unless it has one of the user's own."""
    own = tags.get(NOTE_TAG, "")
    return {} if own.strip() and OURS not in own else {NOTE_TAG: f"{text}\n\n{OURS}"}


def _view(name: str, table: Table, state: Mapping[str, object]) -> str:
    widths = {f"metrics.`{key}`": width for key, width in table.metrics.items()}
    widths |= {f"params.`{key}`": width for key, width in table.params.items()}
    columns = {
        "selectedColumns": list(widths),
        "columnOrder": [_CREATED, _NAME, *widths, _DURATION],
        "columnWidths": _WIDTHS | widths,
    }
    now = int(time.time() * 1000)
    return json.dumps({"name": name, "createdAt": now, "state": json.dumps({**state, **columns})})
