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
from search.metrics import METRICS
from search.report import charts, files
from search.report import html as report
from search.report import pictures as plots
from search.report.charts import ORANGE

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
    assert marked_text(pictures["sigma_beta"]) == [f"{errors.min():.2%}"]
    assert {"∞", f"{errors.min():.2%}"} <= set(pictures["along_gamma"].itertext())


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
    parser.feed(
        report.page(findings, {m.name: plots.pictures(findings, m) for m in findings.models})
    )
    assert not {"script", "src", "href"} & set(tags)
    assert tags.count("svg") == 1 + 6 + 7
    expected = {findings.command, *findings.verdict, *awkward_names, *findings.models[0].notes}
    assert expected | {"12.50%", "10.00% to 15.00%", "−5.00 to +1.00"} <= set(texts)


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
        f"{result.settings['cv_error'][result.best]:.2%}"
    ]
    texts = list(pictures["sigma_beta"].itertext())
    assert "dropped" in texts and "failed" not in texts
    assert "l1, rank, off" in pictures["representations"].itertext()
    shown = [text for text in pictures["relevances"].itertext() if text in awkward_names]
    assert set(shown[:2]) == set(awkward_names[:2]) and len(shown) == len(awkward_names)
