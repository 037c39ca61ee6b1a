"""Share work among the cores that this process may use."""

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import TypeVar

from threadpoolctl import ThreadpoolController

LEAST_ENTRIES = 2**19  # less work than on so many kernel values does not repay a thread's start

Item = TypeVar("Item")
_SHARING = threading.Lock()  # held while BLAS is limited, which the whole process feels


@cache
def _pools() -> ThreadpoolController:
    return ThreadpoolController()


def each(work: Callable[[Item], object], items: Sequence[Item], entries: float) -> None:
    """Call `work`, which must release the GIL, on every item. Together they handle `entries`.

    It takes as many threads as BLAS has, so `threadpool_limits` and OMP_NUM_THREADS bind it too.
    Each runs BLAS on one thread, so that no result depends on their number.
    """
    if not _SHARING.acquire(blocking=False):  # the cores are taken
        list(map(work, items))
        return
    try:
        cores = min((pool.num_threads for pool in _pools().lib_controllers), default=1)
        with _pools().limit(limits=1):
            if min(cores, len(items)) < 2 or entries < LEAST_ENTRIES:
                list(map(work, items))
            else:
                with ThreadPoolExecutor(cores) as threads:
                    list(threads.map(work, items))
    finally:
        _SHARING.release()


def pieces(count: int, most: int) -> list[slice]:
    """Even slices of range(count), none longer than `most`. Several come in an even number."""
    number = 1 if count <= most else 2 * -(-count // (2 * most))
    return [slice(count * i // number, count * (i + 1) // number) for i in range(number)]
