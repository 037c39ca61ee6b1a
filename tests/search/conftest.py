"""Real searches and servers as processes: guarded, on loopback, and ended with the test."""

import json
import os
import socket
import sqlite3
import subprocess
import sys
import time
import uuid
from contextlib import closing, contextmanager, suppress
from types import SimpleNamespace

import psutil
import pytest

from search.cv.trial import TrialResult

# Many short trials and few settings: there is time to interfere, and little to record.
GRID = "--solver smo --folds 30 --sigma .005 .01 .02 --rho 1 4 --beta .1 1 --gamma 2000"
PATIENCE = 240


class Lab:
    """A working folder, and a home and temporary folder for the processes started in it."""

    trials = 180
    settings = 12

    def __init__(self, root):
        self.root, self.mark = root, uuid.uuid4().hex
        self.folder, self.home = root / "données à trier", root / "home"
        self.temp = root / ("a very long name " * 8).strip()
        for folder in (self.folder, self.home, self.temp):
            folder.mkdir()
        (self.home / "ray_bootstrap_config.yaml").write_text("provider: {type: local}\n")
        self.env = {name: value for name, value in os.environ.items() if name[:4] != "RAY_"} | {
            "HOME": str(self.home),
            "TMPDIR": str(self.temp),
            "RAY_USAGE_STATS_ENABLED": "0",
            "RAY_USAGE_STATS_REPORT_URL": "http://127.0.0.1:9/",
        }

    def start(self, *arguments, env=(), cwd=None):
        """Start Python in a process group of its own."""
        name = self.root / uuid.uuid4().hex
        out, err = name.with_suffix(".out"), name.with_suffix(".err")
        with out.open("w") as stdout, err.open("w") as stderr:
            process = psutil.Popen(
                [sys.executable, *map(str, arguments)],
                cwd=cwd or self.folder,
                env=self.env | dict(env) | {"M2PI_TEST_MARK": f"{self.mark} {name.name}"},
                stdin=subprocess.DEVNULL,
                stdout=stdout,
                stderr=stderr,
                start_new_session=True,
            )
        process.out, process.err, process.mark = out, err, name.name
        return process

    def search(self, *flags, **options):
        return self.start("-m", "search.run", *GRID.split(), "--json", *flags, **options)

    def console(self, *flags, **options):
        """A small search by the `m2pi` command, among modules of the user's with our names."""
        for module in ("search", "tracking", "m2pi"):
            (self.folder / f"{module}.py").write_text("raise ImportError('this is the wrong one')")
        script = self.root / "command"
        script.write_text("from search.console import main\nraise SystemExit(main())\n")
        small = "--model msvm --solver smo --folds 2 --sigma .01 --beta 1"
        return self.start(script, "run", *small.split(), *flags, **options)

    def finish(self, process, status=0):
        """Wait for a process, and return what it printed on its two streams."""
        self.until(lambda: process.poll() is not None)
        out, err = process.out.read_text(), process.err.read_text()
        assert process.returncode == status, err
        assert "Traceback" not in err
        return out, err

    def until(self, condition, process=None):
        """Wait for a condition. If `process` ends first, the test fails."""
        deadline = time.monotonic() + PATIENCE
        while not (value := condition()):
            assert process is None or process.poll() is None, process.err.read_text()
            assert time.monotonic() < deadline, "waited in vain"
            time.sleep(0.02)
        return value

    def family(self, process):
        """The living processes that descend from `process`, even if they have been orphaned."""
        return self._marked(process.mark)

    def alive(self, process):
        with suppress(psutil.Error):
            return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
        return False

    def kill(self, processes):
        for process in processes:
            with suppress(psutil.Error):
                process.kill()

    def _marked(self, mark):
        found = set()
        for process in psutil.process_iter():
            with suppress(psutil.Error):
                if mark in process.environ().get("M2PI_TEST_MARK", ""):
                    found |= {process, *process.children(recursive=True)}
        return found

    def kept(self):
        """The journal's results so far, read past the running search's lock."""
        for path in self.folder.glob("m2pi-state/*.db"):
            uri = f"{path.as_uri()}?immutable=1"
            with suppress(sqlite3.Error), closing(sqlite3.connect(uri, uri=True)) as journal:
                return dict(journal.execute("SELECT trial, result FROM results"))
        return {}

    def advance(self, search, count=5):
        """Wait until the search has kept `count` more trials."""
        target = len(self.kept()) + count
        self.until(lambda: len(self.kept()) >= target, search)

    def outcome(self, printed):
        """All that must not depend on where and how often the search was run."""
        (model,) = json.loads(printed)["models"].values()
        names = ("best", "cv_error", "expected_error", "interval", "test_error", "failed_settings")
        predictions = {
            trial: TrialResult.from_bytes(result).predictions.tolist()
            for trial, result in self.kept().items()
        }
        return {name: model[name] for name in names} | {"predictions": predictions}

    def free_port(self):
        with socket.create_server(("127.0.0.1", 0)) as server:
            return server.getsockname()[1]


@contextmanager
def _lab(root):
    lab = Lab(root)
    try:
        yield lab
    finally:
        lab.kill(lab._marked(lab.mark))


@pytest.fixture
def lab(tmp_path):
    with _lab(tmp_path) as lab:
        yield lab


@pytest.fixture(scope="module")
def module_lab(tmp_path_factory):
    with _lab(tmp_path_factory.mktemp("lab")) as lab:
        yield lab


@pytest.fixture(scope="session")
def undisturbed(tmp_path_factory):
    """An embedded search that was left alone, with the processes and sockets that it had."""
    with _lab(tmp_path_factory.mktemp("undisturbed")) as lab:
        search = lab.search()
        commands, sockets = {}, set()
        while search.poll() is None:
            with suppress(psutil.Error):
                for process in [search, *search.children(recursive=True)]:
                    commands.setdefault(process, set()).update(process.cmdline())
                    sockets.update(process.net_connections())
            time.sleep(0.2)
        left = [process for process in commands if lab.alive(process)]
        out, err = lab.finish(search)
        return SimpleNamespace(
            lab=lab,
            outcome=lab.outcome(out),
            err=err,
            commands=commands,
            sockets=sockets,
            left=left,
        )
