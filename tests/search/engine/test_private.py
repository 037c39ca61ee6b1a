"""Each private name of Ray's still acts. These are checked by whole searches in other files:

- the API server, monitors and agents, and the SIGTERM handler: `starts_no_api_server` and
  `a_signal_while_ray_starts`, in test_engine.py
- the workers' path, the token and running out of memory: `the_console_command`, `search_again` and
  `killed_for_memory`, in test_engine.py
- the questions to a cluster's head: the refusals in test_cluster.py
"""

import json
import re
from pathlib import Path

import pytest

CHECKOUT = Path(__file__).parents[3]
MEMORY = 10**13

FACTS = f"""
import json, sys, ray
from ray._private import services
from ray._private.node import Node
from search.engine.connection import connect

def spy(owner, name, answer=None):
    calls = facts[name] = []
    setattr(owner, name, lambda *_, **__: calls.append(name) or answer)

facts = dict()
spy(services, "node_ip_address_from_perspective", "127.0.0.1")
spy(Node, "_kill_process_type")
with connect(None, 1, {MEMORY}):
    from ray.tune.execution import tune_controller
    from search.engine.private import tune_adjusted

    with tune_adjusted():
        controller = tune_controller.TuneController.__init__
        facts["used"] = "_ActorClassCache" in controller.__code__.co_names
        actor = tune_controller._ActorClassCache().get(type("Actor", (), dict()))
    facts["runtime_env"] = actor._default_options.get("runtime_env")
    facts["memory"] = ray.cluster_resources()["memory"]
    facts["modules"] = ray.get(ray.remote(lambda: list(sys.modules)).remote())
    facts["listener"] = ray._private.worker.global_worker.listener_thread.is_alive()
print(json.dumps(facts))
"""


@pytest.fixture(scope="module")
def facts(module_lab):
    """What is true inside an embedded Ray, in a process that had imported Ray before."""
    return json.loads(module_lab.finish(module_lab.start("-c", FACTS))[0])


def test_ray_never_looks_for_the_machines_outward_address(facts):
    assert not facts["node_ip_address_from_perspective"]


def test_nothing_listens_for_errors_to_print(facts):
    assert not facts["listener"]


def test_there_is_room_for_a_trial_whatever_memory_is_free(facts):
    assert facts["memory"] == MEMORY


def test_workers_load_the_slow_libraries_in_advance(facts):
    assert {"ray.tune", "numba"} <= set(facts["modules"])


def test_tune_gives_its_workers_no_runtime_environment(facts):
    assert facts["used"] and not facts["runtime_env"]


def test_stopping_does_not_wait_for_each_server(facts):
    assert not facts["_kill_process_type"]


def test_no_other_file_of_the_product_uses_a_private_name_of_rays_or_a_mock():
    private = re.compile(r"\bray(\.\w+)*(\.| import )_(?!_)|ray\.tune\.execution|unittest")
    files = [
        file for file in (CHECKOUT / "search").rglob("*.py") if private.search(file.read_text())
    ]
    assert files == [CHECKOUT / "search/engine/private.py"]
    assert "unittest" not in files[0].read_text()
