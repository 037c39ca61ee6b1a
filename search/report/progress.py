"""Show a search in MLflow while it runs. A store that fails here does not stop the search."""

import time
from concurrent.futures import Executor
from contextlib import suppress
from itertools import islice
from queue import SimpleQueue

from search.cv.plan import Plan
from search.cv.rounds import Rounds
from search.cv.standings import Standings
from search.report import descriptions, entries, views, wording
from tracking import experiments, runs
from tracking.entries import Entry
from tracking.store import Store, TrackingError
from tracking.views import WINNERS, latest_view, runs_page

SECONDS = 10  # between reports within one round, which may be a whole grid


class Progress:
    """Opens the parents, and logs to them after each round. `writer` has a single thread."""

    def __init__(
        self,
        store: Store,
        plan: Plan,
        rounds: Rounds,
        search_id: str,
        command: str,
        writer: Executor,
    ) -> None:
        self._store, self._plan, self._rounds, self._writer = store, plan, rounds, writer
        self._search_id, self._command = search_id, command
        self._standings, self._counted = Standings(plan), 0
        self._round, self._time = rounds.count, time.monotonic()
        self._run_ids: dict[str, str] | None = None
        self._waiting: SimpleQueue[tuple[str, int, Entry]] = SimpleQueue()
        self._report()

    def update(self) -> None:
        """To be called after each trial."""
        ended = self._rounds.count != self._round or not self._rounds.open
        if ended or time.monotonic() > self._time + SECONDS:
            self._round = self._rounds.count
            self._report()

    def _report(self) -> None:
        for trial in islice(self._rounds.done.values(), self._counted, None):
            self._standings.add(trial, self._rounds.result(trial))
        self._counted = trials = len(self._rounds.done)
        for name in self._plan.options.models:
            metrics, words = {"trials": float(trials)}, f"{trials:,} trials"
            if (error := self._standings.best(name)) is not None:
                metrics["best_error_so_far"] = error
                words = f"best error {wording.percent(error, 1)} in {words}"
            title = entries.title(name, self._plan.dataset.name)
            tags = entries.run_name(f"unfinished: {title}, {words}")
            self._waiting.put((name, trials, Entry(tags, {}, metrics)))
        self._time = time.monotonic()
        self._writer.submit(self._write)

    def _write(self) -> None:
        """All that is waiting, so that reports do not pile up behind a store that is slow."""
        if steps := [self._waiting.get() for _ in range(self._waiting.qsize())]:
            with suppress(TrackingError):
                ids = self._run_ids = self._open() if self._run_ids is None else self._run_ids
                own = [(ids[name], step, entry) for name, step, entry in steps if name in ids]
                runs.log_progress(self._store, own)

    def _open(self) -> dict[str, str]:
        store, data = self._store, self._plan.dataset.name
        openings = {
            name: Entry(
                entries.parent_tags(self._search_id, name, self._command)
                | entries.run_name(f"unfinished: {entries.title(name, data)}"),
                {"model": name},
                {},
            )
            for name in self._plan.options.models
        }
        opened = runs.open_parents(store, self._search_id, openings)
        description = descriptions.of_running(data, runs_page(store.experiment_id, WINNERS))
        experiments.present(store, latest_view(self._search_id, views.RUNNING), description)
        return {n: run.info.run_id for n, run in opened.items() if run.info.status != "FINISHED"}
