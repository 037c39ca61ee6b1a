"""How every command ends: with a result, or with one message and a status. Imports nothing slow."""

import io
import os
import sys
from collections.abc import Callable, Sequence

from m2pi.interrupts import interruptible


class Failure(Exception):
    """An error whose message is fit to print. `status` is what the command then exits with."""

    status = 1


def exit_status(
    command: Callable[[], object], redact: Callable[[str], str], on_interrupt: Sequence[str] = ()
) -> int:
    """Run a command. `redact` takes secrets out of a message.

    An interruption is reported with its own notes, or else with `on_interrupt`.
    """
    if isinstance(sys.stdout, io.TextIOWrapper):  # σ is in few locales' encodings
        sys.stdout.reconfigure(encoding="utf-8", errors="surrogateescape")
    with interruptible() as signals:
        try:
            command()
        except BaseException as error:
            if signals:  # whatever a library has made of the KeyboardInterrupt
                notes = getattr(error, "__notes__", on_interrupt)
                print("interrupted", *notes, sep="\n", file=sys.stderr)
                return 128 + signals[0]
            if isinstance(error, Failure):
                lines = [f"error: {error}", *getattr(error, "__notes__", [])]
                print(redact("\n".join(lines)), file=sys.stderr)
                return error.status
            raise
    return 0


def show(result: object) -> None:
    """Print a result for a reader that may, like `head`, leave early."""
    try:
        print(result, flush=True)
    except BrokenPipeError:
        abandon_output()


def abandon_output() -> None:
    """After a failed write, keep Python's flush at exit from failing again."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
