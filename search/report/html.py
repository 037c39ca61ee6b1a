"""The report: one HTML page that needs no other file."""

from functools import cache
from importlib.resources import files

import jinja2

from search.metrics import METRICS
from search.models import TITLES
from search.report import wording
from search.report.pictures import Picture, comparison
from search.select.findings import Findings


@cache
def template() -> jinja2.Template:
    source = files("search.report").joinpath("report.html").read_text(encoding="utf-8")
    return jinja2.Template(source, autoescape=True, undefined=jinja2.StrictUndefined)


def page(findings: Findings, pictures: dict[str, list[Picture]]) -> str:
    """The comparison, then each model with its `pictures`."""
    return template().render(
        findings=findings,
        pictures=pictures,
        comparison=comparison(findings),
        metrics=METRICS.values(),
        titles=TITLES,
        wording=wording,
    )
