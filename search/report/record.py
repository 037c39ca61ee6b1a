"""Hand a finished search to the record, as entries and files."""

from search.report import entries, files, html
from search.report.pictures import pictures
from search.select.findings import Findings
from tracking import runs
from tracking.entries import Parent
from tracking.store import Store

REPORT = "report.html"


def record(store: Store, findings: Findings) -> runs.Record:
    """For each model a run, with its children, its files and its winner."""
    drawn = {result.name: pictures(findings, result) for result in findings.models}
    shared = {REPORT: html.page(findings, drawn), "settings.csv": files.settings_csv(findings)}
    parents = [
        Parent(
            entries.parent_entry(findings, result),
            entries.description(findings, result),
            entries.children(findings, result),
            shared
            | {"out_of_fold.csv": files.out_of_fold_csv(findings, result)}
            | {f"pictures/{one.name}.svg": one.svg for one in drawn[result.name]},
            result.model,
        )
        for result in findings.models
    ]
    return runs.record(store, findings.search_id, parents, REPORT)
