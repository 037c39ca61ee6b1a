"""Searches on a cluster of real Ray nodes on loopback, and the launcher's configuration."""

import json
import os
import shutil
import socket
import subprocess
import tempfile
from contextlib import suppress
from pathlib import Path

import numpy as np
import psutil
import pytest
import yaml

from benchmarks.coverage import subjects
from benchmarks.in_process import search_here
from search.engine.connection import connect
from search.errors import InputError, SearchError

CHECKOUT = Path(__file__).parents[3]
GUARDS = {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0", "RAY_AUTH_TOKEN": "5eed" * 16}

# What `ray start` does, which refuses to add nodes to a cluster that listens on loopback alone.
NODE = """
import signal, sys, ray
from ray._private.node import Node
from ray._private.parameter import RayParams

role, port, folder, version = sys.argv[1:]
ray.__version__ = version or ray.__version__
Node.start_api_server = lambda *arguments, **options: None
if role == "head":
    quick = {"health_check_initial_delay_ms": 0, "health_check_period_ms": 500}
    own = dict(num_cpus=0, gcs_server_port=int(port), no_monitor=True, _system_config=quick)
else:
    own = dict(num_cpus=1, gcs_address=f"127.0.0.1:{port}")
shared = dict(node_ip_address="127.0.0.1", temp_dir=folder, include_log_monitor=False)
sizes = dict(memory=2**30, object_store_memory=2**27)
node = Node(RayParams(**own, **shared, **sizes), head=role == "head")
print("ready", flush=True)
signal.pause()
"""


class Cluster:
    """A head without CPUs. Its workers cannot import MLflow, or the project unless it is sent."""

    def __init__(self, lab, version=""):
        self.lab, self.port, self.version = lab, lab.free_port(), version
        self.address = f"127.0.0.1:{self.port}"
        self.folder = Path(tempfile.mkdtemp(dir="/tmp"))
        for module in ("mlflow", "m2pi", "search", "tracking"):
            (self.folder / f"{module}.py").write_text(f"raise ImportError('no {module} here')")
        self.nodes = []

    def add(self, role="worker"):
        path = filter(None, [str(self.folder), os.environ.get("PYTHONPATH")])
        env = GUARDS | {"PYTHONPATH": os.pathsep.join(path), "RAY_AUTH_MODE": "token"}
        arguments = role, self.port, self.folder, self.version
        node = self.lab.start("-c", NODE, *arguments, env=env, cwd=self.folder)
        self.nodes.append(node)
        self.lab.until(node.out.read_text, node)
        return node

    def __enter__(self):
        self.head = self.add("head")
        return self

    def __exit__(self, *_):
        for node in self.nodes:
            self.lab.kill(self.lab.family(node))
        shutil.rmtree(self.folder, ignore_errors=True)


@pytest.fixture(scope="module")
def cluster(module_lab):
    with Cluster(module_lab) as cluster:
        yield cluster


@pytest.fixture
def refusal(lab, monkeypatch):
    """Why this process may not join the cluster at an address."""

    def refusal(address, **env):
        for name, value in (lab.env | GUARDS | env).items():
            monkeypatch.setenv(name, value)
        with pytest.raises(SearchError) as caught, connect(address, None):
            pass
        message = str(caught.value)
        assert address in message and "\n" not in message
        return message

    return refusal


def worker_of(node):
    for process in node.children(recursive=True):
        with suppress(psutil.Error):
            if "ray::Worker" in " ".join(process.cmdline()):
                return process


def test_nodes_that_join_and_die_give_the_embedded_result(lab, cluster, undisturbed):
    search = lab.search("--address", cluster.address, env=GUARDS)
    first = cluster.add()
    lab.advance(search)

    # A frozen worker holds its trial, so the progress that follows is another's.
    frozen = lab.until(lambda: worker_of(first), search)
    frozen.suspend()
    second = cluster.add()
    lab.advance(search)
    lab.until(lambda: worker_of(second), search).suspend()

    frozen.kill()
    lab.advance(search)
    assert len(lab.kept()) < lab.trials
    lab.kill(lab.family(second))

    out, err = lab.finish(search)
    assert lab.outcome(out) == undisturbed.outcome
    assert "A worker was lost" in err and "raylet" not in err
    assert {"gcs_server", "raylet"} <= {process.name() for process in cluster.head.children()}


TOO_LARGE = """
import sys
from m2pi.command import exit_status
from m2pi.training import KernelSetting
from search.cv.journal import Journal
from search.cv.rounds import Rounds, whole_grid
from search.cv.trial import Trial
from search.engine import collector, tuning
from search.engine.connection import connect

def command():
    trials = [Trial(fold, KernelSetting(1.0), (1.0,), (1.0,)) for fold in range(1000)]
    rounds = Rounds(whole_grid(trials), Journal(":memory:"))
    with connect(sys.argv[1], None) as cpus:
        tuning.run_trials(None, rounds, None, 500 * 10**9, cpus)

def count_requests(self, notice, say=collector.Collector._say):
    from ray.util import placement_group_table
    print(sum(group["state"] == "PENDING" for group in placement_group_table().values()))
    say(self, notice)
    collector.PATIENCE_SECONDS = 0

collector.NOTICE_SECONDS, collector.Collector._say = 1, count_requests
sys.exit(exit_status(command, str))
"""


def test_a_search_asks_for_hundreds_of_cores_and_gives_up_if_no_node_can_hold_a_trial(lab, cluster):
    out, err = lab.finish(lab.start("-c", TOO_LARGE, cluster.address, env=GUARDS), 1)
    assert int(out) >= 200
    assert err.splitlines() == [
        "No node has the 1 CPU and 500.0 GB that a trial needs. Waiting up to 15 minutes for one "
        "to join.",
        "error: no node of the cluster has the 1 CPU and 500.0 GB that a trial needs",
    ]


@pytest.mark.parametrize("token", ["", "bad" * 20])
def test_a_missing_or_wrong_token_is_named_but_not_shown(cluster, refusal, token):
    message = refusal(cluster.address, RAY_AUTH_TOKEN=token)
    assert "ray get-auth-token" in message and "badbad" not in message


def test_a_closed_port_is_refused(lab, refusal):
    assert "nothing answers" in refusal(f"127.0.0.1:{lab.free_port()}")


def test_a_port_that_is_not_ray_is_refused(refusal):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        assert "Ray" in refusal(f"127.0.0.1:{silent.getsockname()[1]}").rpartition(": ")[2]


def test_another_version_of_ray_is_refused(lab, refusal):
    with Cluster(lab, version="2.9.0") as old:
        assert "it runs Ray 2.9.0 on Python" in refusal(old.address)


def test_a_machine_without_one_of_the_clusters_nodes_is_refused(lab, refusal):
    with Cluster(lab) as elsewhere:
        (raylet,) = [one for one in elsewhere.head.children() if one.name() == "raylet"]
        raylet.kill()
        assert "not one of its nodes" in refusal(elsewhere.address)


def test_the_console_command_joins_from_a_folder_with_the_users_own_search_py(lab):
    with Cluster(lab) as cluster:
        cluster.add()
        out, _ = lab.finish(lab.console("--address", cluster.address, env=GUARDS))
    assert "σ=0.01" in out


def test_the_rounds_of_an_adaptive_search_on_two_nodes_end_as_in_one_process(lab):
    subjects(np.random.default_rng(0), 400)[0].to_csv(lab.folder / "table.csv", index=False)
    flags = "--data table.csv --label y --solver smo --kernel rbf --json --address"
    with Cluster(lab) as cluster:
        cluster.add(), cluster.add()
        search = lab.start("-m", "search.run", *flags.split(), cluster.address, env=GUARDS)
        found = json.loads(lab.finish(search)[0])["models"]["msvm"]
    (here,) = search_here(lab.folder / "table.csv", kernel="rbf").models
    assert found["best"] == here.settings.loc[here.best, list(found["best"])].to_dict()
    assert (found["settings"], found["expected_error"]) == (len(here.settings), here.expected.value)
    assert found["dropped_settings"]


@pytest.mark.parametrize(
    "address", ["localhost", "127.0.0.1:99999", "ray://127.0.0.1:10001", "me:word@127.0.0.1:6379"]
)
def test_an_address_of_the_wrong_form_is_bad_input(address):
    with pytest.raises(InputError, match="HOST:PORT") as caught, connect(address, None):
        pass
    assert "word" not in str(caught.value)


@pytest.fixture
def config():
    from ray.autoscaler._private.util import prepare_config

    return prepare_config(yaml.safe_load((CHECKOUT / "cluster.yaml").read_text()))


def test_rays_validator_accepts_cluster_yaml(config):
    from ray.autoscaler._private.util import validate_config

    validate_config(config)
    assert all((CHECKOUT / source).exists() for source in config["file_mounts"].values())


@pytest.mark.parametrize(("failures", "succeeds"), [(0, True), (3, True), (99, False)])
def test_cluster_yaml_retries_dnf_and_fails_if_it_never_works(config, failures, succeeds):
    (command,) = config["initialization_commands"]
    stand_ins = f"sleep() {{ :; }}; sudo() {{ echo $1; ((++calls > {failures})); }}"
    done = subprocess.run(["bash", "-c", f"{stand_ins}; ({command})"], capture_output=True)
    assert (done.returncode == 0) == succeeds
    assert done.stdout.split() == [b"dnf"] * min(failures + 1, 6)


def test_cluster_yaml_scales_to_zero_opens_no_port_and_installs_the_pins(config):
    worker = config["available_node_types"]["worker"]
    assert worker["min_workers"] == 0
    assert worker["node_config"]["InstanceMarketOptions"] == {"MarketType": "spot"}
    assert "security_group" not in config["provider"]
    for role in ("head", "worker"):
        start = " ".join(config[f"{role}_start_ray_commands"])
        assert "--disable-usage-stats" in start and "0.0.0.0" not in start
        (install,) = [line for line in config[f"{role}_setup_commands"] if "pip install" in line]
        assert "-c constraints.txt" in install
