import io
from dataclasses import replace
from html.parser import HTMLParser
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from sklearn.calibration import calibration_curve
from sklearn.metrics import precision_recall_curve, roc_curve

from benchmarks.in_process import search_here
from search.cv.axes import AXES
from search.metrics import METRICS
from search.report import charts, files, grids
from search.report import html as report
from search.report import pictures as plots
from search.report.charts import ORANGE
from search.result import Result
from tracking.store import Store

pytestmark = pytest.mark.filterwarnings("error")
ALWAYS = ["recall", "confusion", "calibration", "roc", "precision_recall"]


def drawn(findings):
    pictures = plots.pictures(findings, findings.models[0])
    return {picture.name: ElementTree.fromstring(picture.svg) for picture in pictures}


def marked_text(picture):
    box = picture.find(f"{{*}}rect[@stroke='{ORANGE}']")
    x, y, width, height = (float(box.get(key)) for key in ("x", "y", "width", "height"))
    return [
        text.text
        for text in picture.findall("{*}text")
        if x < float(text.get("x")) < x + width and y < float(text.get("y")) < y + height
    ]


@pytest.mark.parametrize(
    ("metric", "column"), [("error", "cv_error"), ("balanced", "balanced_error")]
)
def test_the_winner_is_marked_with_the_error_that_picked_it(invent, metric, column):
    findings = replace(invent(), metric=METRICS[metric])
    errors = findings.models[0].settings[column]
    findings = replace(findings, models=(replace(findings.models[0], best=errors.idxmin()),))
    pictures = drawn(findings)
    assert list(pictures) == ["sigma_beta", "along_gamma", "tasks", "task_aucs", *ALWAYS]
    assert marked_text(pictures["sigma_beta"]) == [f"{errors.min():.1%}"]
    assert {"∞", f"{errors.min():.1%}"} <= set(pictures["along_gamma"].itertext())


def test_failed_settings_are_shown_as_failed(invent):
    pictures = drawn(invent(failed=[0, 1, 2, 4, 6]))
    assert list(pictures["sigma_beta"].itertext()).count("failed") == 1
    assert list(pictures["along_gamma"].itertext()).count("failed") == 1


@pytest.mark.parametrize(("classes", "tasks"), [(2, 0), (200, 100)])
def test_one_setting_and_any_number_of_classes_and_tasks_are_drawn(invent, classes, tasks):
    names = tuple(f"{'a long name ' * 9}{i}" for i in range(classes))
    pictures = drawn(
        invent(grid={"sigma": [1.0], "beta": [1.0]}, classes=names, tasks=names[:tasks])
    )
    assert set(names) <= set(pictures["confusion"].itertext())
    assert ("tasks" in pictures) == bool(tasks)
    for picture in pictures.values():
        for text in picture.findall(".//{*}text"):
            assert 0 < float(text.get("x")) < float(picture.get("width"))
            assert 0 < float(text.get("y")) < float(picture.get("height"))


def test_any_name_is_text_in_the_pictures(invent, awkward_names):
    names = (*awkward_names, "bell\a")
    pictures = drawn(invent(classes=names, tasks=names))
    for name in ("tasks", "task_aucs", "recall", "confusion"):
        assert set(awkward_names) <= set(pictures[name].itertext())


def test_the_report_holds_the_findings_as_text_and_needs_no_other_file(invent, awkward_names):
    findings = invent(("msvm", "m2pisvm"), classes=awkward_names, tasks=awkward_names)
    script = awkward_names[0]
    findings = replace(findings, data=script, command=f"run {script}", verdict=(f"{script} won",))
    tags, texts = [], []
    parser = HTMLParser()
    parser.handle_starttag = lambda tag, attributes: tags.extend([tag, *dict(attributes)])
    parser.handle_data = texts.append
    uris = {"msvm": "models:/a", "m2pisvm": "models:/b"}
    parser.feed(report.page(findings, plots.pictures(findings, findings.best), uris, "predict it"))
    assert not {"script", "src", "href"} & set(tags)
    assert tags.count("svg") == 1 + 4  # the comparison, and the recommended model's alone
    assert texts.index("models:/b") < texts.index("predict it") < texts.index("Expected error")
    expected = {findings.command, *findings.verdict, *awkward_names}
    expected |= {f"M²PiSVM, MSVM: {findings.best.notes[0]}", AXES["gamma_units"].meaning}
    assert expected | {"12.5%", "10.0% to 15.0%", "2.0 points worse\n(−0.5 to 4.5)"} <= set(texts)


def test_a_class_that_is_never_right_shows_its_rate(invent):
    findings = invent(("msvm",), classes=("a", "b", "c"))
    (result,) = findings.models
    never = replace(result.out_of_fold, predicted=np.minimum(findings.rows["label"], 1))
    cv = replace(result.cv, recall={"a": 1.0, "b": 1.0, "c": 0.0})
    findings = replace(findings, models=(replace(result, out_of_fold=never, cv=cv),))
    assert list(drawn(findings)["confusion"].itertext())[1:5] == ["100", "100", "100", "0"]
    rows = next(grids.breakdowns(findings))[1]
    assert [row.cells for row in rows] == [["0%"], ["0%"], ["100%"]]


def test_a_heat_maps_text_has_enough_contrast_on_its_darkest_cell():
    def luminance(rgb):
        return (((np.array(rgb) / 255 + 0.055) / 1.055) ** 2.4) @ [0.2126, 0.7152, 0.0722] + 0.05

    assert luminance(charts.DARK) / luminance(list(bytes.fromhex(charts.INK[1:]))) > 4.5


def test_the_terminal_leads_with_the_model_to_ship_and_prints_no_empty_column(invent):
    findings = invent(("msvm", "m2pisvm"))
    findings = replace(findings, models=tuple(replace(m, test=None) for m in findings.models))
    uris, store = {"msvm": "models:/a", "m2pisvm": "models:/b"}, Store("http://h", "m2pi", "1", ())
    result = Result(findings, uris, uris, "", 0, store)
    lines = str(result).splitlines()
    assert lines[0].startswith("Recommended: M²PiSVM") and lines[1].endswith("models:/b")
    assert "search.predict models:/b FILE --tracking-uri http://h" in lines[2]
    assert "Test" not in str(result)
    assert result.summary["recommended"] == "m2pisvm"
    assert result.best.model is findings.models[1].model


def test_the_note_on_an_edge_names_the_axis_that_was_searched():
    grid = {"sigma": 0.01, "beta": 1, "gamma_units": [0.001, 0.01]}
    (result,) = search_here("digits", label=None, model="mpisvm", **grid).models
    best = result.settings.iloc[result.best]
    assert f"γ units ({best['gamma_units']:g}, which at its σ and ρ is γ = " in result.notes[0]


def test_the_csv_holds_every_setting_and_no_formula(invent):
    findings = invent(("msvm", "m2pisvm"), failed=[0])
    result = findings.models[1]
    result.settings.loc[0, "failure"] = "=HYPERLINK(1)"
    table = pd.read_csv(io.StringIO(files.settings_csv(findings)))
    assert list(table["model"]) == ["msvm"] * 4 + ["m2pisvm"] * 8
    assert list(np.flatnonzero(table["winner"])) == [findings.models[0].best, 4 + result.best]
    assert table["failure"][4] == "'=HYPERLINK(1)"
    for column in ("gamma", "cv_error"):
        np.testing.assert_allclose(table[column][4:], result.settings[column])


def test_the_out_of_fold_file_holds_no_formula(invent):
    findings = invent(classes=("=a()", "b"))
    table = pd.read_csv(io.StringIO(files.out_of_fold_csv(findings, findings.models[0])))
    assert set(table["label"]) == set(table["prediction"]) == {"'=a()", "b"}
    np.testing.assert_allclose(table.iloc[:, -2:], findings.models[0].out_of_fold.probabilities)


def test_the_curves_are_scikit_learns(invent, monkeypatch):
    findings, curves = invent(), {}
    monkeypatch.setattr(charts, "lines", lambda title, *parts: curves.update({title[:3]: parts[2]}))
    plots.pictures(findings, findings.models[0])
    y, risks = findings.rows["label"], findings.models[0].out_of_fold.probabilities[:, 1]
    np.testing.assert_allclose(curves["ROC"].T, roc_curve(y, risks, drop_intermediate=False)[:2])
    np.testing.assert_allclose(
        curves["Pre"][::-1, ::-1].T, np.array(precision_recall_curve(y, risks)[:2])[:, :-1]
    )
    expected = calibration_curve(y, risks, n_bins=10, strategy="quantile")
    np.testing.assert_allclose(curves["Cal"].T, expected[::-1])


def test_an_adaptive_search_shows_what_it_dropped_and_what_the_winner_relies_on(awkward_names):
    x = np.random.default_rng(0).normal(size=(400, len(awkward_names)))
    findings = search_here(pd.DataFrame(x, columns=awkward_names).assign(y=x[:, 0] * x[:, 1] > 0))
    result, pictures = findings.models[0], drawn(findings)
    assert list(pictures) == ["sigma_beta", "representations", "relevances", *ALWAYS]
    assert marked_text(pictures["sigma_beta"]) == [
        f"{result.settings['cv_error'][result.best]:.1%}"
    ]
    texts = list(pictures["sigma_beta"].itertext())
    assert "dropped" in texts and "failed" not in texts
    assert "l1, rank, off" in pictures["representations"].itertext()
    shown = [text for text in pictures["relevances"].itertext() if text in awkward_names]
    assert set(shown[:2]) == set(awkward_names[:2]) and len(shown) == len(awkward_names)
