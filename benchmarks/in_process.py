"""The shipped search without Ray or MLflow, for simulations and tests that run many."""

from pathlib import Path

from search.cv.journal import Journal
from search.cv.plan import Plan
from search.cv.rounds import Rounds
from search.cv.trial import Runner
from search.data.load import Table
from search.job import conclude, plan_search
from search.options import Options
from search.select.findings import Findings


def run_rounds(plan: Plan) -> Rounds:
    """Every trial in turn, kept in memory."""
    rounds = Rounds(plan.strategy, Journal(Path(":memory:")))
    runner = Runner(plan.training_data, plan.solver_config)
    while rounds.open:
        trial = next(iter(rounds.open.values()))
        rounds.add(trial, runner.run(trial).to_bytes())
    return rounds


def search_here(data: Table, test: Table | None = None, **flags: object) -> Findings:
    """The default search of MSVM, or as `flags` say."""
    defaults = {"label": "y", "model": "msvm", "solver": "smo", "quiet": True}
    plan = plan_search(data, test, Options.from_keywords(defaults | flags))
    return conclude(plan, run_rounds(plan), "", "")
