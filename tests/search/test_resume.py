"""One search meets every mishap in turn, and still ends as the undisturbed one did."""

import json
import os
import re
import resource
import shutil
import signal
import sqlite3
import sys
import urllib.request
from contextlib import closing, suppress

import pytest

PASSWORD = "s3cret-word"


class Server:
    """A real `mlflow server`."""

    def __init__(self, lab):
        self.lab, self.port, self.database = lab, lab.free_port(), lab.root / "server.db"
        self.uri = f"http://ada:{PASSWORD}@127.0.0.1:{self.port}"

    def start(self):
        self.process = self.lab.start(
            *f"-m mlflow server --host 127.0.0.1 --port {self.port} --workers 1".split(),
            f"--backend-store-uri=sqlite:///{self.database}",
            env={"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"},
            cwd=self.lab.root,
        )
        self.lab.until(self.answers, self.process)

    def answers(self):
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with suppress(OSError), direct.open(f"http://127.0.0.1:{self.port}/health", timeout=5):
            return True

    def stop(self):
        os.killpg(self.process.pid, signal.SIGKILL)
        self.lab.until(lambda: not self.answers())

    def query(self, sql):
        with closing(sqlite3.connect(self.database, timeout=60)) as database:
            return [value for (value,) in database.execute(sql)]

    def statuses(self):
        return self.query("SELECT status FROM runs WHERE lifecycle_stage = 'active'")


@pytest.mark.skipif(sys.platform != "linux", reason="limits another process's file size")
def test_a_search_survives_ctrl_c_a_kill_a_full_disk_and_a_lost_server(lab, undisturbed):
    server = Server(lab)

    def resume():
        return lab.search("--resume", "--tracking-uri", server.uri)

    def ends(search, status, *phrases):
        out, err = lab.finish(search, status)
        assert not out
        assert all(phrase in err for phrase in phrases), err
        assert not lab.family(search)

    def kept_note():
        return f"{len(lab.kept())} of {lab.trials} trials are kept"

    def kill(search):
        family = [search, *search.children(recursive=True)]
        (folder,) = {*re.findall(r"(/tmp/m2pi\w+)/ray/", str([p.cmdline() for p in family]))}
        search.kill()
        search.wait()
        lab.until(lambda: not any(map(lab.alive, family)))
        shutil.rmtree(folder)

    ends(resume(), 1, "tracking store", "***")
    assert not lab.kept()
    server.start()

    search = resume()
    lab.advance(search)
    os.killpg(search.pid, signal.SIGINT)
    lab.finish(search, 130)
    ends(search, 130, kept_note(), "--resume")
    assert server.statuses() == ["KILLED"]

    search = resume()
    lab.until(lambda: server.statuses() == ["RUNNING"], search)
    lab.advance(search)
    kill(search)
    (name,) = server.query("SELECT name FROM runs WHERE status = 'RUNNING'")
    assert re.fullmatch(r"unfinished: M²PiSVM on digits(, best error .* in \d+ trials)?", name)

    # Without --resume it says what is kept. This one is then refused, for want of a store.
    journals, note = set(lab.folder.glob("m2pi-state/*.db")), kept_note()
    ends(lab.search("--tracking-uri", "nowhere"), 1, note, "add --resume")
    for empty in set(lab.folder.glob("m2pi-state/*.db")) - journals:
        empty.unlink()

    search = resume()  # the disk is full once the journal has to grow
    lab.advance(search, 1)
    (journal,) = lab.folder.glob("m2pi-state/*.db")
    search.rlimit(resource.RLIMIT_FSIZE, (journal.stat().st_size,) * 2)
    ends(search, 1, "cannot keep finished trials", "--resume")
    assert kept_note() in search.err.read_text()

    search = resume()
    lab.advance(search, 1)
    server.stop()
    ends(search, 1, "tracking store", f"{lab.trials} of {lab.trials} trials are kept")
    server.start()

    search = resume()
    lab.until(lambda: len(server.statuses()) > 2, search)
    search.kill()
    assert server.statuses() != ["FINISHED"] * (1 + lab.settings)

    out, _ = lab.finish(resume())
    assert lab.outcome(out) == undisturbed.outcome
    assert json.loads(out)["models"]["m2pisvm"]["reused_trials"] == lab.trials
    assert server.statuses() == ["FINISHED"] * (1 + lab.settings)
    assert len(set(server.query("SELECT value FROM tags WHERE key = 'm2pi.setting'"))) == 12

    for file in lab.root.rglob("*"):
        assert file.is_dir() or PASSWORD.encode() not in file.read_bytes(), file
