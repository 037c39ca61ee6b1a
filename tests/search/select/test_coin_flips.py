import json

import numpy as np

SEARCHES = """
import json
import numpy as np
from search import search
from search.engine.connection import connect

random = np.random.default_rng(0)
with connect(address=None, cpus=None):
    for _ in range(8):
        result = search(
            random.normal(size=(60, 3)), random.integers(2, size=60), model="msvm", solver="smo",
            sigma=[0.1, 0.5, 2.5, 12.5], beta=[100, 10, 1, 0.1, 0.01], quiet=True,
        )
        print(json.dumps(result.summary["models"]["msvm"]))
"""


def test_a_real_search_on_coin_flips_expects_no_better_than_chance(lab):
    out, _ = lab.finish(lab.start("-c", SEARCHES))
    found = [json.loads(line) for line in out.splitlines()]
    best, expected = (
        np.mean([one[key] for one in found]) for key in ("cv_error", "expected_error")
    )
    print(f"best error: {best:.1%}, expected error: {expected:.1%}")
    assert best < 0.45 < expected < 0.55
    assert sum(one["interval"][0] <= 0.5 <= one["interval"][1] for one in found) >= 6
