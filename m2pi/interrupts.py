"""Make Ctrl-C and SIGTERM end a command promptly, and never in the middle of its clean-up."""

import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

SIGNALS = (signal.SIGINT, signal.SIGTERM)
INSIST_SECONDS = 0.5


@contextmanager
def interruptible() -> Iterator[list[int]]:
    """Turn both signals into KeyboardInterrupt, and yield the list of those that have come.

    Imports and finalizers can swallow the exception, so it is raised again until it is handled.
    """
    received: list[int] = []

    def interrupt(number: int, _: object) -> None:
        if not received:
            sys.unraisablehook = lambda _: None
            signal.signal(signal.SIGALRM, insist)
            signal.setitimer(signal.ITIMER_REAL, INSIST_SECONDS, INSIST_SECONDS)
        received.append(number)
        if not _cleaning_up():
            raise KeyboardInterrupt

    def insist(*_: object) -> None:
        # A signal, since it may be held. Not SIGTERM, whose handler Ray removes as it shuts down.
        signal.raise_signal(signal.SIGINT)

    before = {number: signal.signal(number, interrupt) for number in SIGNALS}
    try:
        yield received
    finally:
        if received:
            for number in (*SIGNALS, signal.SIGALRM):
                signal.signal(number, signal.SIG_IGN)
            signal.setitimer(signal.ITIMER_REAL, 0)
            # If the exception came out of an `exec`, as in making a dataclass, CPython takes it for
            # unhandled and `python -m` dies by the signal. The next `exec` clears that mark.
            exec("")
        else:
            for number, handler in before.items():
                signal.signal(number, handler or signal.SIG_DFL)


@contextmanager
def signals_deferred() -> Iterator[None]:
    """Put both signals off until the block ends, and undo any handlers that it sets for them."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    received: list[int] = []
    handlers = {n: signal.signal(n, lambda number, _: received.append(number)) for n in SIGNALS}
    try:
        yield
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler or signal.SIG_DFL)
        if received:
            signal.raise_signal(received[0])


def _cleaning_up() -> bool:
    error = sys.exception()
    while error is not None and not isinstance(error, KeyboardInterrupt):
        error = error.__context__
    return error is not None
