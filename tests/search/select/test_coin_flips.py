import numpy as np

from benchmarks.coverage import subjects
from benchmarks.in_process import search_here


def test_the_adaptive_search_on_coin_flips_expects_no_better_than_chance():
    tables = (subjects(np.random.default_rng(seed), 100, gap=0)[0] for seed in range(15))
    found = [search_here(table).models[0] for table in tables]
    best = np.mean([one.settings["cv_error"][one.best] for one in found])
    expected = np.mean([one.expected.value for one in found])
    print(f"the winners' error: {best:.1%}, expected error: {expected:.1%}")
    assert best < 0.45 < expected < 0.55
    assert sum(one.expected.low <= 0.5 <= one.expected.high for one in found) >= 13
