"""The report: one HTML page that needs no other file."""

from collections.abc import Mapping
from functools import cache
from importlib.resources import files

import jinja2

from search.models import MODELS
from search.report import grids, wording
from search.report.pictures import Picture, comparison
from search.select.findings import Findings

IN_TABLES = ("tasks", "task_aucs", "recall")  # pictures whose figures the tables give
MOST_CLASSES = 40  # whose confusion can still be read when it is shrunk to the page


@cache
def template() -> jinja2.Template:
    source = files("search.report").joinpath("report.html").read_text(encoding="utf-8")
    return jinja2.Template(source, autoescape=True, undefined=jinja2.StrictUndefined)


def page(findings: Findings, pictures: list[Picture], uris: Mapping[str, str], predict: str) -> str:
    """The recommendation, the models side by side, and the recommended one's `pictures`."""
    return template().render(
        findings=findings,
        pictures=[picture for picture in pictures if picture.name not in IN_TABLES],
        many_classes=len(findings.classes) > MOST_CLASSES,
        comparison=comparison(findings),
        uris=uris,
        predict=predict,
        grids=grids,
        models=MODELS,
        wording=wording,
    )
