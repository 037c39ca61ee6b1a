"""The report: one HTML page that needs no other file, and a CSV of every setting."""

from functools import cache
from importlib.resources import files

import jinja2
import pandas as pd

from search.models import TITLES
from search.report import wording
from search.report.pictures import Picture, comparison
from search.report.spreadsheet import as_text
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
        titles=TITLES,
        wording=wording,
    )


def settings(findings: Findings) -> str:
    """Every model's grid points as CSV, in the order of their runs' `m2pi.setting` tags."""
    table = pd.concat(
        result.settings.assign(
            model=result.name, winner=[i == result.best for i in range(len(result.settings))]
        )
        for result in findings.models
    )
    parameters = [one.column for result in findings.models for one in result.parameters]
    table = table[list(dict.fromkeys(["model", "winner", *parameters, *table.columns]))]
    table["failure"] = table["failure"].map(as_text)
    return table.rename(columns=as_text).to_csv(index=False)
