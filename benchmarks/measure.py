"""Time a command, watch the memory of all its processes, and print tables."""

import contextlib
import subprocess
import sys
import tempfile
import threading
import time
from dataclasses import dataclass

import psutil


@dataclass(frozen=True)
class Measured:
    """`peak` is the largest sum of the processes' resident memory, sampled twice a second."""

    seconds: float
    peak: int
    output: str

    @property
    def time(self) -> str:
        return f"{self.seconds:.1f} s"

    @property
    def memory(self) -> str:
        return f"{self.peak / 1e9:.1f} GB"


def measure(*arguments: object, folder: str | None = None, env: dict | None = None) -> Measured:
    """Run Python with `arguments`, in a new folder unless one is given."""
    peak, ended = 0, threading.Event()

    def watch(process: psutil.Popen) -> None:
        nonlocal peak
        while not ended.wait(0.5):
            with contextlib.suppress(psutil.Error):
                family = [process, *process.children(recursive=True)]
                peak = max(peak, sum(member.memory_info().rss for member in family))

    with tempfile.TemporaryDirectory() as new:
        start = time.perf_counter()
        process = psutil.Popen(
            [sys.executable, *map(str, arguments)],
            cwd=folder or new,
            env=env,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )
        threading.Thread(target=watch, args=[process], daemon=True).start()
        output, errors = process.communicate()
        seconds = time.perf_counter() - start
        ended.set()
    if process.returncode:
        raise RuntimeError(f"{arguments} failed:\n{errors}")
    return Measured(seconds, peak, output)


def print_table(header: list[str], rows: list[list[str]]) -> None:
    """As Markdown."""
    for row in [header, ["---"] * len(header), *rows]:
        print("| " + " | ".join(row) + " |")
    print(flush=True)
