"""The review on a laptop, with MLflow's Assistant open. Screenshots go to each test's tmp_path."""

import re
import shutil
from dataclasses import replace
from pathlib import Path
from urllib.parse import urlsplit

import mlflow
import pytest
from playwright.sync_api import expect, sync_playwright

from search.report import wording
from search.report.record import record
from tracking.store import open_store

pytestmark = pytest.mark.browser
MODELS = ("msvm", "mpisvm", "m2svm", "m2pisvm")
FORMATS = Path(__file__).parents[2] / "formats"
CLIPPED = """() => [...document.querySelectorAll('table, td, th, svg, pre')].filter(one =>
    one.getBoundingClientRect().right > document.documentElement.clientWidth
    || one.tagName != 'svg' && one.scrollWidth > one.clientWidth + 1).length"""


@pytest.fixture
def page(tmp_path):
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    assert chromium, "Chromium is not on PATH"
    expect.set_options(timeout=60_000)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=chromium,
            args=["--disable-quic", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"],
        )
        page = browser.new_page(viewport={"width": 1366, "height": 768})
        page.route(
            lambda url: urlsplit(url).hostname not in ("127.0.0.1", None),
            lambda route: route.abort(),
        )
        page.shoot = lambda name, **how: page.screenshot(path=tmp_path / f"{name}.png", **how)
        yield page


def expect_rows(page, openings):
    """The runs table's names begin so, from top to bottom."""
    names = page.locator(".ag-pinned-left-cols-container a")
    expect(names).to_have_count(len(openings))
    shown = sorted(names.all(), key=lambda name: name.bounding_box()["y"])
    assert [n.inner_text()[: len(o)] for n, o in zip(shown, openings, strict=True)] == openings


def follow(page, link):
    """In this tab. A description's links open another."""
    page.goto(page.url.partition("#")[0] + link.get_attribute("href"))


def open_report(page):
    follow(page, page.get_by_role("link", name="Report").first)
    report = page.frame_locator("iframe.mlflow-html-iframe").locator("body")
    expect(report).to_contain_text("Recommended")
    assert report.evaluate(CLIPPED) == 0
    return report


def test_the_address_shows_the_latest_search_best_first_also_after_a_reload(
    tmp_path, invent, page, ui
):
    store = open_store(f"sqlite:///{tmp_path}/mlflow.db", "m2pi")
    record(store, replace(invent(("msvm", "m2svm")), data="earlier.csv"))
    grid = {"sigma": [0.0125, 0.125], "beta": [0.25, 1.0], "rho": [2.0], "transfer": [0.0, 0.5]}
    findings = replace(invent(MODELS, grid), recommended="m2svm")
    recorded, best = record(store, findings), findings.best
    names = ["★ M²SVM 12.5%", "MSVM 12.5%", "MPiSVM 12.5%", "M²PiSVM 12.5%"]
    banner = page.get_by_text(f"expected error 12.5%, test 13.0%; {wording.winner(best)}").first

    with ui(tmp_path) as (_, address):
        page.goto(address)
        expect_rows(page, names)
        expect(page.get_by_text("MLflow Assistant").first).to_be_visible()
        for column in ("expected_error", "test_error", *grid):
            header = page.get_by_role("columnheader", name=column, exact=True).first
            expect(header).to_be_in_viewport(ratio=0.9)
        page.shoot("latest")

        page.reload()
        expect_rows(page, names)
        expect(banner).to_be_in_viewport()
        page.shoot("reloaded")
        page.locator(".ag-header-select-all:visible input").check()
        page.get_by_role("button", name="Compare", exact=True).click()
        expect(page.get_by_text("Comparing 4 Runs").first).to_be_visible()
        page.go_back()
        expect_rows(page, names)
        expect(banner).to_be_in_viewport()

        follow(
            page,
            page.get_by_role("link", name="Settings", exact=True).and_(page.locator("p a")).first,
        )
        errors = best.settings["cv_error"].sort_values()
        expect_rows(page, [f"{error:.1%} σ=" for error in errors])
        page.shoot("settings")
        page.goto(page.url + "&compareRunsMode=CHART")
        expect(page.locator(".scatterlayer").first.locator(".point")).to_have_count(len(errors))
        page.shoot("chart")

        uri = recorded.model_uris["m2svm"]
        page.goto(f"{address.partition('/runs?')[0]}/models/{uri.removeprefix('models:/')}")
        expect(page.get_by_role("heading", name="M²SVM on table_csv")).to_be_visible()
        expect(page.locator("pre")).to_contain_text(re.compile(f"error 12.5%.*{uri}", re.DOTALL))
        page.shoot("model")
        expect(open_report(page)).to_contain_text(uri)
        page.shoot("artifact")


def test_a_real_server_shows_a_search_with_a_failure_and_many_long_names_as_text(
    tmp_path, invent, awkward_names, page, ui, mlflow_server
):
    names = (*awkward_names, *(f"{'a_long_name_' * 5}{number}" for number in range(19)))
    data = "*[a](b)* <i>_x_ www.a.b"
    findings = replace(invent(MODELS, classes=names, tasks=names[:9], failed=[1]), data=data)
    with mlflow_server() as (server, _):
        record(open_store(server, "m2pi"), findings)
        with ui(tmp_path, "--tracking-uri", server) as (_, address):
            page.goto(address)
        expect_rows(page, [f"★ M²PiSVM 12.5% on {data}", "MSVM", "MPiSVM", "M²SVM"])
        page.shoot("latest")
        page.get_by_role("link", name="★ M²PiSVM").click()
        for name in awkward_names:
            expect(page.locator("pre", has_text="Expected error")).to_contain_text(name)
        run = page.url
        follow(page, page.locator("p a", has_text="Settings"))
        expect_rows(page, [""] * 7 + ["failed: σ="])
        page.shoot("settings")

        page.goto(run)
        report = open_report(page)
        for text in (*findings.verdict, findings.command, data, *names):
            expect(report).to_contain_text(text)
        page.shoot("artifact")
        html = report.evaluate("() => document.documentElement.outerHTML")
    page.goto("about:blank")
    page.set_viewport_size({"width": 800, "height": 768})
    page.set_content(html)
    assert page.evaluate(CLIPPED) == 0
    page.shoot("report", full_page=True)


@pytest.mark.skipif(mlflow.__version__ < "3.19", reason="the store is MLflow 3.19's")
def test_the_first_releases_runs_show_and_open_also_beside_new_ones(tmp_path, invent, page, ui):
    shutil.unpack_archive(FORMATS / "store-1.tar.xz", folder := tmp_path / "first", filter="data")
    with ui(folder) as (_, address):
        page.goto(address)
        expect_rows(page, ["MSVM on table.csv"])
        record(open_store(f"sqlite:///{folder}/mlflow.db", "m2pi"), invent())
        page.goto("about:blank")
        page.goto(address)
        expect_rows(page, ["M²PiSVM 12.5%", "MSVM on table.csv"])
        page.shoot("winners")
        page.get_by_role("link", name="MSVM on table.csv").click()
        page.get_by_role("tab", name="Artifacts").click()
        page.get_by_text("report.html").click()
        report = page.frame_locator("iframe.mlflow-html-iframe").locator("body")
        expect(report).to_contain_text("Search on table.csv")
        page.shoot("artifact")
