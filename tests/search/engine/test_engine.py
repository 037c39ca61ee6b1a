"""The embedded Ray, and how a command ends when it is told to."""

import ipaddress
import os
import re
import signal
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

from search.data.limits import available


def is_loopback(address):
    return ipaddress.ip_address(address.ip.removeprefix("::ffff:")).is_loopback


def ray_folders(words):
    return {Path(folder) for folder in re.findall(r"(/tmp/m2pi\w+)/ray/", " ".join(words))}


def test_embedded_ray_listens_and_connects_on_loopback_alone(undisturbed):
    listening = [one for one in undisturbed.sockets if one.status == psutil.CONN_LISTEN]
    assert len(listening) >= 3
    assert all(is_loopback(one.laddr) for one in listening)
    assert all(is_loopback(one.raddr) for one in undisturbed.sockets if one.raddr)


def test_embedded_ray_starts_no_api_server_monitor_or_agent(undisturbed):
    programs = {
        Path(word).name
        for words in undisturbed.commands.values()
        for word in words
        if not word.startswith("-")
    }
    assert {"gcs_server", "raylet"} <= programs
    assert not programs & {"dashboard.py", "monitor.py", "log_monitor.py", "agent.py", "main.py"}
    assert not [name for name in programs if name.endswith("Agent")]


def test_embedded_ray_leaves_no_process_or_file(undisturbed):
    lab = undisturbed.lab
    (folder,) = ray_folders(word for words in undisturbed.commands.values() for word in words)
    assert not undisturbed.left
    assert not folder.exists()
    assert not list(lab.temp.iterdir())
    assert not list(lab.home.glob("*ray*/"))


def test_a_search_prints_none_of_rays_chatter(undisturbed):
    assert f"{undisturbed.lab.trials}/{undisturbed.lab.trials}" in undisturbed.err
    assert not re.search(r"INFO|WARNING|ERROR|Warning|pid=|raylet|Trial", undisturbed.err)


def test_the_console_command_works_in_a_folder_with_the_users_own_search_py(lab):
    out, _ = lab.finish(lab.console())
    assert "σ=0.01" in out


SESSION = """
import os, signal, psutil, pytest, ray
from dataclasses import replace
from search.cv.journal import Journal
from search.cv.rounds import Rounds, whole_grid
from search.engine.connection import connect
from search.errors import SearchError
from search.job import plan_search
from search.options import Options
from search.engine.tuning import run_trials

flags = dict(model=["msvm"], solver="smo", sigma=[0.01], beta=[1.0], quiet=True)
plan = plan_search("digits", None, Options.from_keywords(flags))

def run(on_result=lambda: None, cpus=1, trials=plan.trials):
    journal = Journal(":memory:")
    rounds = Rounds(whole_grid(trials), journal)
    rounds.on_result = on_result
    run_trials(plan.training_data, rounds, plan.solver_config, 2**28, cpus)
    return {key: journal.result(key) for key in journal.keys()}

def state():
    return dict(os.environ), signal.getsignal(signal.SIGINT), signal.getsignal(signal.SIGTERM)

def interrupt(*_):
    signal.raise_signal(signal.SIGINT)

before = state()
with connect(None, 1) as cpus:
    first = run(cpus=cpus)
assert not psutil.Process().children() and not ray.is_initialized()

with connect(None, 1):
    with pytest.raises(KeyboardInterrupt) as still_held, connect(None, None):
        run(interrupt)
    second = run()  # on the same Ray, whose one CPU has been given back
    with pytest.raises(SearchError, match="trials keep failing on Ray's workers: .+"):
        run(trials=[replace(trial, betas=()) for trial in plan.trials])
assert not psutil.Process().children()
assert len(first) == 5 and first == second
assert state() == before, set(state()[0].items()) ^ set(before[0].items())
"""


def test_one_process_can_search_again_after_a_search_an_interrupt_and_a_failure(lab):
    out, _ = lab.finish(lab.start("-c", SESSION))
    assert not out


GREEDY = """
import os, pathlib, time, pytest
from ray._common.utils import get_system_memory
from ray._private.utils import estimate_available_memory
from m2pi.training import KernelSetting
from search.cv.journal import Journal
from search.cv.rounds import Rounds, whole_grid
from search.cv.trial import Trial
from search.engine import collector, tuning
from search.engine.connection import connect
from search.errors import SearchError

class Greedy(tuning.Worker):
    def step(self):
        if meals := list(self.training_data.iterdir()):
            meals[0].unlink()
            eaten = [time.sleep(0.02) or b"x" * 2**26 for _ in range(112)]
        return {"error": 0.0, "result": b"", "done": True}

def run(kills):
    folder, journal = pathlib.Path(f"meals{kills}").absolute(), Journal(":memory:")
    folder.mkdir()
    for meal in range(kills):
        (folder / str(meal)).touch()
    trial = Trial(0, KernelSetting(1.0), (1.0,), (1.0,))
    tuning.run_trials(folder, Rounds(whole_grid([trial]), journal), None, 2**20, 1)
    return [journal.result(key) for key in journal.keys()]

# Ray's own monitor kills the worker, once 3 GiB more are in use than now.
total = get_system_memory()
limit = total - estimate_available_memory() + 3 * 2**30
os.environ |= {"RAY_memory_usage_threshold": str(limit / total), "RAY_min_memory_free_bytes": "-1"}
tuning.Worker, tuning.RETRIES, collector.RETRIES = Greedy, 1, 1
with connect(None, 1):
    assert run(1) == [b""]
    with pytest.raises(SearchError, match="run out of memory.*--cpus"):
        run(2)
"""


@pytest.mark.skipif(available() < 16 * 2**30, reason="needs spare memory")
def test_a_worker_killed_for_memory_is_replaced_and_fewer_cpus_are_advised(lab):
    loopback = {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}  # as the script imports Ray first
    _, err = lab.finish(lab.start("-c", GREEDY, env=loopback))
    assert re.match(r"A worker ran out of memory. Ray will run its trial again.*--cpus", err)


@pytest.mark.parametrize(
    ("number", "send"), [(signal.SIGINT, os.kill), (signal.SIGTERM, os.killpg)]
)
def test_a_signal_while_ray_starts_leaves_nothing_behind(lab, number, send):
    search = lab.search()

    def first_servers_folder():
        with suppress(psutil.Error):
            return ray_folders(word for child in search.children() for word in child.cmdline())

    (folder,) = lab.until(first_servers_folder, search)
    send(search.pid, number)
    out, err = lab.finish(search, 128 + number)
    assert not out
    assert "0 of 180 trials are kept" in err and "--resume" in err and "GCS" not in err
    assert not lab.family(search)
    assert not folder.exists()


def test_ctrl_c_during_imports_ends_plainly(lab):
    search = lab.search()
    lab.until(lambda: any("numpy" in part.path for part in search.memory_maps()), search)
    search.send_signal(signal.SIGINT)
    out, err = lab.finish(search, 130)
    assert not out
    assert "interrupted" in err and "--resume" in err


STUBBORN = """
import signal, sys, time
from m2pi.command import exit_status

def command():
    try:
        signal.raise_signal(signal.SIGINT)
    except KeyboardInterrupt:
        print("swallowed")
    try:
        time.sleep(1000)
    finally:
        signal.raise_signal(signal.SIGINT)
        time.sleep(0.6)
        print("cleaned up")
        raise ImportError

sys.exit(exit_status(command, str))
"""


def test_ctrl_c_outlasts_code_that_swallows_it_and_a_second_spares_the_clean_up(lab):
    out, _ = lab.finish(lab.start("-c", STUBBORN), 130)
    assert out == "swallowed\ncleaned up\n"


def test_ctrl_c_inside_generated_code_gives_the_same_status(lab):
    (lab.folder / "generated.py").write_text(
        "import signal, sys\n"
        "from m2pi.command import exit_status\n"
        "sys.exit(exit_status(lambda: exec('signal.raise_signal(signal.SIGINT)'), str))\n"
    )
    lab.finish(lab.start("-m", "generated"), 130)
