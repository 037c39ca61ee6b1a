"""The job, from top to bottom: load, plan, search, choose, refit, record."""

import sys
import warnings
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import replace
from importlib import import_module
from pathlib import Path

from threadpoolctl import threadpool_limits
from tqdm import tqdm

from search.cv.journal import Journal, kept_trials, open_journal
from search.cv.migration import as_format_1
from search.cv.plan import Plan, digest, make_plan
from search.cv.rounds import Rounds
from search.data.dataset import Dataset
from search.data.load import Table, load
from search.engine.connection import connect
from search.errors import SearchError
from search.options import Options
from search.report import wording
from search.report.text import describe_plan
from search.result import DryRun, Result
from search.select.evaluate import evaluate
from search.select.findings import Findings
from search.select.refit import refit
from search.select.scores import score
from tracking.store import Store, TrackingError, open_store


def search_or_plan(
    data: Table | Dataset, test: Table | None, options: Options, dry_run: bool, as_json: bool
) -> Result | DryRun:
    """What the command prints, and what `search` returns."""
    if dry_run:
        return DryRun(plan_search(data, test, options), as_json)
    return replace(run_search(data, test, options), as_json=as_json)


def plan_search(data: Table | Dataset, test: Table | None, options: Options) -> Plan:
    """Read and check everything, and say how it was understood. Bad input raises InputError."""
    plan = make_plan(load(data, test, options), options)
    _say(options, *plan.dataset.summary, *plan.folds.notes, *plan.why_metric)
    return plan


def run_search(data: Table | Dataset, test: Table | None, options: Options) -> Result:
    """Run a search and record it. Its runs are opened at the start, and finished at the end."""
    plan = plan_search(data, test, options)
    _say(options, describe_plan(plan, in_full=False))
    identity, earlier = plan.identity(), as_format_1(plan)
    if not options.resume and (kept := kept_trials(identity, earlier)):
        _say(
            options,
            f"This search was cut short before, and {_kept(plan, kept)}. It now starts afresh. To "
            "use them, stop it and add --resume.",
        )
    with (
        closing(open_journal(identity, options.resume, earlier)) as journal,
        threadpool_limits(options.cpus),
    ):
        rounds = Rounds(plan.strategy, journal)
        reused = len(rounds.done)
        search_id, command = _search_id(plan, journal), _command(data, test, plan.options)
        try:
            with ExitStack() as ending:
                store = _run_trials(plan, rounds, search_id, command, ending)
                findings = conclude(plan, rounds, search_id, command)

                from search.report.record import record

                recorded = record(store, findings)
            journal.finish()
        except (KeyboardInterrupt, SearchError, TrackingError) as error:
            done = len(rounds.done)
            unfinished = rounds.open or not isinstance(error, SearchError)
            if unfinished and (done or isinstance(error, KeyboardInterrupt)):
                kept_note = _kept(plan, done)
                error.add_note(f"{kept_note}. To finish, run the same command with --resume.")
            raise
    _say(options, *wording.notes(findings))
    return Result(findings, recorded.run_ids, recorded.model_uris, recorded.report, reused, store)


def conclude(plan: Plan, rounds: Rounds, search_id: str, command: str) -> Findings:
    """Once the rounds have ended: score what was tried, refit the winners, and judge them."""
    scored = [score(plan, tried, rounds.result) for tried in rounds.tried]
    best = {one.winner: one.calibration for one in scored}
    fitted = {setting: refit(plan, setting, calibration) for setting, calibration in best.items()}
    winners = {one.grid.model: fitted[one.winner] for one in scored}
    return evaluate(plan, scored, winners, search_id, command)


def _kept(plan: Plan, count: int) -> str:
    total = "" if plan.options.adaptive else f" of {len(plan.trials):,}"
    return f"{count:,}{total} trials are kept"


def _run_trials(
    plan: Plan, rounds: Rounds, search_id: str, command: str, ending: ExitStack
) -> Store:
    """Run the open trials, once it is known that the record can be written."""
    options = plan.options
    if not rounds.open:
        return ending.enter_context(_unless_cut_short(_open_store(options), search_id))

    # Starting Ray and running trials are mostly waiting, so MLflow's slow start goes on meanwhile.
    # Both change the warning filters, which is not thread-safe, so one guard spans the two threads.
    with warnings.catch_warnings(action="ignore"), ThreadPoolExecutor(1) as background:
        opening = background.submit(_open_store, options)
        with connect(options.address, options.cpus, plan.memory.trial) as cpus:
            store = ending.enter_context(_unless_cut_short(opening.result(), search_id))
            # Imported late, since Ray reads the settings that `connect` makes on its first import.
            from search.engine.tuning import run_trials
            from search.report.progress import Progress

            progress = Progress(store, plan, rounds, search_id, command, background)
            background.submit(_warm_up)
            with tqdm(
                total=len(rounds.done) + len(rounds.open),
                initial=len(rounds.done),
                unit="trial",
                disable=options.quiet,
                mininterval=0.1 if sys.stderr.isatty() else 10,
            ) as bar:

                def advance() -> None:
                    bar.total = len(rounds.done) + len(rounds.open)  # which each round adds to
                    bar.update()
                    progress.update()

                rounds.on_result = advance
                run_trials(plan.training_data, rounds, plan.solver_config, plan.memory.trial, cpus)
    return store


@contextmanager
def _unless_cut_short(store: Store, search_id: str) -> Iterator[Store]:
    """If the block raises, mark the search's runs as KILLED or FAILED."""
    from tracking.runs import abandon

    try:
        yield store
    except BaseException as error:
        with suppress(TrackingError):
            abandon(store, search_id, "FAILED" if isinstance(error, SearchError) else "KILLED")
        raise


def _warm_up() -> None:
    """Do ahead of the record what needs no results. Imports are the larger part."""
    import_module("search.report.record")
    import_module("search.report.html").template()


def _open_store(options: Options) -> Store:
    store = open_store(options.tracking_uri, options.experiment)
    _say(options, *store.notes)
    return store


def _search_id(plan: Plan, journal: Journal) -> str:
    """The same on resuming, unless the same trials are to be judged or tested in another way."""
    parts: list[object] = [journal.path.name, plan.options.models, plan.judge.metric.name]
    if (test := plan.dataset.test) is not None:
        parts += [test.features, test.labels, test.tasks, test.privileged]
        parts += [] if test.weights is None else [test.weights]
    return digest(*parts)


def _command(data: Table | Dataset, test: Table | None, options: Options) -> str:
    if isinstance(data, str | Path) and isinstance(test, str | Path | None):
        return options.command(str(data), None if test is None else str(test))
    keywords = [f"{name}={value!r}" for name, value in options.keywords().items()]
    return f"search({', '.join(['data', *['test=test'] * (test is not None), *keywords])})"


def _say(options: Options, *lines: str) -> None:
    if lines and not options.quiet:
        print(*lines, sep="\n", file=sys.stderr)
