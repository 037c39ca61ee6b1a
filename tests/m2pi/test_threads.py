import threading

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.datasets import make_classification
from threadpoolctl import threadpool_info, threadpool_limits

from m2pi import M2PiSVM, threads
from m2pi.threads import each, pieces


def blas_threads():
    return {pool["num_threads"] for pool in threadpool_info() if "numpy" in pool["filepath"]}


def test_work_takes_the_threads_that_blas_has_and_gives_them_back_even_if_it_fails():
    import scs  # noqa: F401 - for its BLAS of one thread

    threads._pools.cache_clear()
    meeting, seen = threading.Barrier(2, timeout=30), set()
    with threadpool_limits(2):
        each(lambda _: (meeting.wait(), seen.update(blas_threads())), range(2), 1e9)
        with pytest.raises(ZeroDivisionError):
            each(lambda item: 1 / item, range(2), 1e9)
        assert (seen, blas_threads()) == ({1}, {2})


def test_a_process_that_is_limited_to_one_thread_starts_no_other():
    seen = set()
    with threadpool_limits(1):
        each(lambda _: seen.add(threading.current_thread()), range(50), 1e9)
    assert seen == {threading.current_thread()}


def test_a_fit_is_the_same_on_any_number_of_threads():
    x, y = make_classification(2500, 41, n_informative=20, n_classes=3, random_state=0)
    x[:, 0], found = np.arange(2500) % 2, []
    for count in (1, 2):
        with threadpool_limits(count):
            model = M2PiSVM(task_column=0, gamma=3000.0, tol=0.01).fit(x, y, X_star=x[:, 1:4])
            found.append(model.decision_function(x))
    np.testing.assert_array_equal(*found)


@settings(deadline=None, derandomize=True, database=None)
@given(count=st.integers(1, 3000), most=st.integers(2, 600))
def test_pieces_cover_the_range_once(count, most):
    parts = [range(count)[place] for place in pieces(count, most)]
    assert [i for part in parts for i in part] == list(range(count))
    assert 0 < min(map(len, parts)) <= max(map(len, parts)) <= most
