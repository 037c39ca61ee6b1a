"""Hand a finished search to the record, as entries, files, descriptions and views."""

from dataclasses import dataclass

from search.report import descriptions, entries, files, html, views
from search.report.pictures import pictures
from search.report.text import predict_command
from search.select.findings import Findings
from tracking import experiments, runs
from tracking.entries import MODEL_URI_TAG, Pages, Parent
from tracking.store import Store
from tracking.views import file_page, grid_view, latest_view, runs_page, winners_view

REPORT = "report.html"


@dataclass(frozen=True)
class Record:
    """Where a search was recorded. The mappings are by model name."""

    run_ids: dict[str, str]
    model_uris: dict[str, str]
    report: str  # a local path where there is one, else the artifact's URI


def record(store: Store, findings: Findings) -> Record:
    """For each model a run, with its children, its files and its winner."""
    results = {result.name: result for result in findings.models}
    parents = {
        name: Parent(
            entries.parent_entry(findings, result),
            entries.children(findings, result),
            result.model,
            entries.title(name, findings.data),
        )
        for name, result in results.items()
    }
    written = runs.write_results(store, findings.search_id, parents)
    run_ids = {name: run.info.run_id for name, run in written.items()}
    uris = {name: run.data.tags[MODEL_URI_TAG] for name, run in written.items()}
    commands = {name: predict_command(uri, store) for name, uri in uris.items()}

    links, saved_views = {}, dict[str, str]()
    for name, run_id in run_ids.items():
        links[name] = {
            "Report": file_page(store.experiment_id, run_id, REPORT),
            "Settings": runs_page(store.experiment_id, run_id),
        }
        saved_views |= grid_view(run_id, views.grid(findings, results[name]))
    table = views.winners(findings)
    saved_views |= winners_view(table) | latest_view(findings.search_id, table)
    experiments.present(store, saved_views, descriptions.of_experiment(findings, links))

    drawn = {name: pictures(findings, result) for name, result in results.items()}
    best = findings.recommended
    shared = {
        REPORT: html.page(findings, drawn[best], uris, commands[best]),
        "settings.csv": files.settings_csv(findings),
    }
    pages = {
        name: Pages(
            descriptions.of_model(findings, result, uris[name], commands[name], links[name]),
            shared
            | {"out_of_fold.csv": files.out_of_fold_csv(findings, result)}
            | {f"pictures/{one.name}.svg": one.svg for one in drawn[name]},
        )
        for name, result in results.items()
    }
    runs.finish(store, findings.search_id, written, pages)
    return Record(run_ids, uris, runs.file_of(written[best], REPORT))
