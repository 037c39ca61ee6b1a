"""How large a table may be. Each limit is checked before the memory is spent."""

from pathlib import Path

import psutil

from m2pi.model.cells import TableError

MAX_ROWS = 200_000
MAX_HELD_OUT_ROWS = 5_000_000
MAX_COLUMNS = 1_000_000
MAX_CLASSES = 500
MAX_LINE = 2**25  # bytes

WORKER = 300 * 2**20  # Python and the libraries
DRIVER = 700 * 2**20  # the same, with MLflow and Ray's own processes
FEATURE_COPIES = 7  # raw, at two scales, weighted, sorted, and the two factors of the distances
CELL = 32  # as text, and as a number
CONTAINER_LIMIT = Path("/sys/fs/cgroup/memory.max")
OLDER_CONTAINER_LIMIT = Path("/sys/fs/cgroup/memory/memory.limit_in_bytes")  # cgroup v1


def gigabytes(size: int) -> str:
    """A size as it is shown."""
    return f"{size / 1e9:,.1f} GB"


def available() -> int:
    """The memory of this machine, or of its container if that is less."""
    files = (file for file in (CONTAINER_LIMIT, OLDER_CONTAINER_LIMIT) if file.exists())
    limits = [int(text) for file in files if (text := file.read_text().strip()).isdigit()]
    return min([psutil.virtual_memory().total, *limits])


def check_memory(need: int, cause: str) -> None:
    """Refuse a search that needs more than there is."""
    if need > available():
        raise TableError(
            f"this search needs about {gigabytes(need)} of memory, and this machine has "
            f"{gigabytes(available())}: it has {cause}"
        )


def check_rows(rows: int, width: int, held_out: bool = False) -> None:
    """Refuse to read on, after so many rows of so many cells."""
    most, noun = (MAX_HELD_OUT_ROWS, "held-out rows") if held_out else (MAX_ROWS, "rows")
    if rows > most:
        raise TableError(f"it has at least {rows:,} {noun}; the limit is {most:,}")
    check_width(width)
    check_memory(DRIVER + CELL * rows * width, f"{rows:,} {noun} × {width:,} columns, or more")


def check_features(rows: int, width: int) -> None:
    """Refuse features that the driver and a trial cannot hold dense, before they are made so."""
    need = DRIVER + WORKER + 2 * FEATURE_COPIES * 8 * rows * width
    check_memory(need, f"{rows:,} rows × {width:,} features, held dense; use fewer of either")


def check_width(width: int) -> None:
    """Refuse too many columns."""
    if width > MAX_COLUMNS:
        raise TableError(f"it has {width:,} columns; the limit is {MAX_COLUMNS:,}")
