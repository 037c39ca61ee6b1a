import os
import shutil
import signal
import socket
import subprocess
import sys
import urllib.request
from contextlib import contextmanager
from urllib.parse import urlsplit

import psutil
import pytest

from search.report.record import record
from search.report.views import VIEWS
from tracking.store import TrackingError, open_store
from tracking.ui import review


@contextmanager
def ui(folder):
    command = [sys.executable, "-m", "tracking.ui", "--port", "0"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(command, cwd=folder, text=True, **pipes) as process:
        try:
            yield process, process.stdout.readline().strip()
        finally:
            process.kill()


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_moved_stores_latest_experiment_is_served_on_loopback_until_a_signal(
    tmp_path, invent, number
):
    store = open_store(f"sqlite:///{tmp_path}/before/mlflow.db", "trial", VIEWS)
    run_id = record(store, invent()).run_ids["m2pisvm"]
    with ui((tmp_path / "before").rename(tmp_path / "après 100%20")) as (process, address):
        root, page = address.split("#")
        assert page.startswith(f"/experiments/{store.experiment_id}/runs?")
        with urllib.request.urlopen(f"{root}get-artifact?run_id={run_id}&path=report.html") as file:
            assert b"Search on table.csv" in file.read()
        server = psutil.Process(process.pid)
        assert {connection.laddr.ip for connection in server.net_connections()} == {"127.0.0.1"}
        assert not server.children()
        process.send_signal(number)
        assert process.wait() == 128 + number
        assert process.stderr.readlines()[1:] == ["interrupted\n"]


def test_a_missing_store_is_not_created(tmp_path):
    with pytest.raises(TrackingError, match="no tracking store"):
        review(f"sqlite:///{tmp_path}/mlflow.db", None, 0)
    assert not os.listdir(tmp_path)


def test_a_busy_port_and_an_unknown_experiment_are_named(store):
    with (
        socket.create_server(("127.0.0.1", 0)) as busy,
        pytest.raises(TrackingError, match=r"in use.*--port"),
    ):
        review(store.uri, store.experiment, busy.getsockname()[1])
    with pytest.raises(TrackingError, match="no experiment 'typo'"):
        review(store.uri, "typo", 0)


def test_help_does_not_import_mlflow():
    command = [sys.executable, "-X", "importtime", "-m", "tracking.ui", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "--tracking-uri" in done.stdout
    assert "mlflow" not in done.stderr


@pytest.mark.browser
def test_the_printed_address_leads_to_the_winners_the_report_and_the_settings(
    tmp_path, invent, awkward_names
):
    from playwright.sync_api import expect, sync_playwright

    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    assert chromium, "Chromium is not on PATH"
    store = open_store(f"sqlite:///{tmp_path}/mlflow.db", "m2pi", VIEWS)
    findings = invent(("msvm", "m2pisvm"), classes=awkward_names, tasks=awkward_names)
    record(store, findings)
    expect.set_options(timeout=60_000)

    with ui(tmp_path) as (_, address), sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=chromium,
            args=["--disable-quic", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"],
        )
        page = browser.new_page(viewport={"width": 1900, "height": 1000})
        page.route(
            lambda url: urlsplit(url).hostname not in ("127.0.0.1", None),
            lambda route: route.abort(),
        )
        page.goto(address)
        expect(page.get_by_role("link", name="MSVM on table.csv")).to_be_visible()
        expect(page.get_by_role("gridcell", name="0.125", exact=True)).to_have_count(2)

        page.get_by_role("link", name="M²PiSVM on table.csv").click()
        for name in awkward_names:
            expect(page.locator("pre", has_text="Expected error")).to_contain_text(name)
        page.get_by_role("tab", name="Artifacts").click()
        page.get_by_text("report.html").click()
        report = page.frame_locator("iframe.mlflow-html-iframe").locator("body")
        for text in (*findings.verdict, findings.command, *awkward_names):
            expect(report).to_contain_text(text)

        page.goto(address)
        page.get_by_role("button", name="Winners").click()
        page.get_by_role("menu").get_by_text("Settings").click()
        page.get_by_role("gridcell", name="M²PiSVM on table.csv").get_by_role("button").click()
        expect(page.get_by_role("link", name="γ units=∞")).to_have_count(4)
