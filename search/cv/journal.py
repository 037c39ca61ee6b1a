"""Keep each finished trial on disk as it arrives, so that `--resume` need not run it again.

A journal is one SQLite file in `m2pi-state/`. A running search holds its journal's lock.
"""

import json
import sqlite3
import time
import uuid
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

from search.errors import InputError, SearchError

FOLDER = Path("m2pi-state")
FORMAT = 2  # format 1 kept results by their position in the plan, without solvers or scores


@dataclass(frozen=True)
class Format1:
    """A search as format 1 knew it: the digests that differ, and the trial at each position."""

    identity: dict[str, str]
    keys: Sequence[str]


class Journal:
    """The results of one search's trials, by the key of each trial."""

    def __init__(self, path: Path, wait: float = 0) -> None:
        """Open and lock the file. Raises sqlite3.OperationalError if another search holds it."""
        self.path = path
        self._db = sqlite3.connect(path, timeout=wait, isolation_level=None)
        try:
            self._db.executescript(
                """
                PRAGMA locking_mode = EXCLUSIVE;
                BEGIN EXCLUSIVE;
                CREATE TABLE IF NOT EXISTS facts (name TEXT PRIMARY KEY, value TEXT);
                CREATE TABLE IF NOT EXISTS results (trial TEXT PRIMARY KEY, result BLOB);
                COMMIT;
                """
            )
        except sqlite3.Error:
            self._db.close()
            raise

    def fact(self, name: str) -> object:
        """What was noted under `name`, or None."""
        row = self._db.execute("SELECT value FROM facts WHERE name = ?", [name]).fetchone()
        return row and json.loads(row[0])

    def note(self, name: str, value: object) -> None:
        """Keep a fact about the search."""
        with _writing():
            self._db.execute("REPLACE INTO facts VALUES (?, ?)", [name, json.dumps(value)])

    def add(self, key: str, result: bytes) -> None:
        """Keep a trial's result. It is on disk when this returns."""
        with _writing():
            self._db.execute("REPLACE INTO results VALUES (?, ?)", [key, result])

    def keys(self) -> set[str]:
        """The trials that have finished."""
        return {key for (key,) in self._db.execute("SELECT trial FROM results")}

    def result(self, key: str) -> bytes:
        """A finished trial's result."""
        return self._db.execute("SELECT result FROM results WHERE trial = ?", [key]).fetchone()[0]

    def migrate(self, identity: dict[str, str], keys: Sequence[str]) -> None:
        """Bring a journal of format 1 up to date, wholly or not at all."""
        with _writing(), self._db:
            self._db.execute("BEGIN")
            for position, result in self._db.execute("SELECT * FROM trials").fetchall():
                self.add(keys[position], result)
            self._db.execute("DROP TABLE trials")
            self.note("header", {"format": FORMAT, "identity": identity})

    def finish(self) -> None:
        """Mark the search as recorded, and delete the journals of earlier recorded searches.

        This one stays, so that resuming a search that was killed at its last moment finds it.
        """
        self.note("finished", True)
        for other in _idle_journals():
            if other.fact("finished"):
                other.path.unlink(missing_ok=True)
            other.close()

    def close(self) -> None:
        """Release the lock."""
        self._db.close()


def open_journal(identity: dict[str, str], resume: bool, earlier: Format1 | None = None) -> Journal:
    """A new journal or, to resume, one with the same `identity`, if there is any at all."""
    alike, changed = _compare(identity, earlier) if resume else ([], [])
    if alike:
        return _choose(alike)
    if changed:
        raise InputError(
            f"--resume: the {' and the '.join(changed)} changed since the search kept in "
            f"{FOLDER}/. Repeat its command exactly, or drop --resume to start afresh. After an "
            "upgrade, the changelog gives the flags for earlier defaults, such as --search grid"
        )
    with _writing():
        FOLDER.mkdir(exist_ok=True)
        path = FOLDER.resolve() / f"{time.time_ns()}-{uuid.uuid4().hex[:8]}.db"
        journal = Journal(path, wait=10)  # another search may be glancing at the new file
    journal.note("header", {"format": FORMAT, "identity": identity})
    return journal


def kept_trials(identity: dict[str, str], earlier: Format1 | None = None) -> int:
    """How many trials `--resume` would take from a search that was cut short."""
    alike, _ = _compare(identity, earlier)
    if not alike:
        return 0
    with closing(_choose(alike)) as journal:
        return 0 if journal.fact("finished") else len(journal.keys())


def _compare(identity: dict[str, str], earlier: Format1 | None) -> tuple[list[Journal], list[str]]:
    """The journals of this search, open, and what differs in the nearest of the others."""
    changed: list[str] = []
    alike: list[Journal] = []
    for journal in _idle_journals():
        header = journal.fact("header")
        if isinstance(header, dict):
            former = earlier if header["format"] == 1 else None
            wanted = identity | (former.identity if former else {})
            differs = [name for name in wanted if header["identity"].get(name) != wanted[name]]
            if header["format"] > FORMAT:
                differs = ["version of m2pi"]
            if not differs:
                if former:
                    journal.migrate(identity, former.keys)
                alike.append(journal)
                continue
            changed = min(changed or differs, differs, key=len)
        journal.close()
    return alike, changed


def _choose(journals: list[Journal]) -> Journal:
    """The latest, unless a search that was cut short before it had got further."""
    chosen = journals[0]
    for journal in journals[1:]:
        if not journal.fact("finished") and len(journal.keys()) > len(chosen.keys()):
            chosen = journal
    for journal in journals:
        if journal is not chosen:
            journal.close()
    return chosen


def _idle_journals() -> Iterator[Journal]:
    """Those that no running search holds, the latest first."""
    for path in sorted(FOLDER.resolve().glob("*.db"), reverse=True):
        try:
            yield Journal(path)
        except sqlite3.Error:
            continue


@contextmanager
def _writing() -> Iterator[None]:
    try:
        yield
    except (OSError, sqlite3.Error) as error:
        raise SearchError(f"cannot keep finished trials in {FOLDER.resolve()}: {error}") from None
