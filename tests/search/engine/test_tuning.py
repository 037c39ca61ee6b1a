"""The worker, apart from the Ray processes that test_engine.py and test_cluster.py cover."""

import os
import subprocess
import sys

THREADS = """
import threadpoolctl
from search.engine.tuning import Worker

threadpoolctl.threadpool_limits(8)
Worker.setup(Worker.__new__(Worker), {}, None, {}, None)
print({pool["num_threads"] for pool in threadpoolctl.threadpool_info()})
"""


def test_a_worker_keeps_to_one_thread_whatever_its_environment_says():
    many = os.environ | {"OPENBLAS_NUM_THREADS": "8", "OMP_NUM_THREADS": "8"}
    printed = subprocess.check_output([sys.executable, "-c", THREADS], env=many, text=True)
    assert printed.strip() == "{1}"
