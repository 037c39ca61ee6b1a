"""Share work among the cores that this process may use."""

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import TypeVar

from threadpoolctl import LibController, ThreadpoolController

LEAST_ENTRIES = 2**19  # less work than on so many kernel values does not repay a thread's start

Item = TypeVar("Item")
_SHARING = threading.Lock()  # held while BLAS is limited, which the whole process feels


@cache
def _pools() -> list[LibController]:
    """BLAS's or, where NumPy's is not known to threadpoolctl, as on a Mac, OpenMP's."""
    pools = ThreadpoolController()
    return pools.select(user_api="blas").lib_controllers or pools.lib_controllers


def each(work: Callable[[Item], object], items: Sequence[Item], entries: float) -> None:
    """Call `work`, which must release the GIL, on every item. Together they handle `entries`.

    It takes as many threads as BLAS has, so `threadpool_limits` and OMP_NUM_THREADS bind it too.
    Each runs BLAS on one thread, so that no result depends on their number.
    """
    counts = {pool: pool.num_threads for pool in _pools()}
    cores = max(counts.values(), default=1)  # cvxpy brings a BLAS that has only ever one
    if cores == 1 or not _SHARING.acquire(blocking=False):
        list(map(work, items))
        return
    try:
        for pool in counts:  # `threadpool_limits` would slow a small fit
            pool.set_num_threads(1)
        if len(items) < 2 or entries < LEAST_ENTRIES:
            list(map(work, items))
        else:
            with ThreadPoolExecutor(cores) as threads:
                list(threads.map(work, items))
    finally:
        for pool, count in counts.items():
            pool.set_num_threads(count)
        _SHARING.release()


def pieces(count: int, most: int) -> list[slice]:
    """Even slices of range(count), none longer than `most`. Several come in an even number."""
    number = 1 if count <= most else 2 * -(-count // (2 * most))
    return [slice(count * i // number, count * (i + 1) // number) for i in range(number)]
