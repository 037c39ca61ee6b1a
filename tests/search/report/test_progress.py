from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import pytest
from mlflow import MlflowClient

from search.cv.journal import Journal
from search.cv.rounds import Rounds
from search.cv.trial import Runner
from search.job import conclude, plan_search
from search.options import Options
from search.report.progress import Progress
from search.report.record import record
from tracking.store import open_store

FLAGS = {"model": ["msvm", "m2svm"], "solver": "smo", "quiet": True, "folds": 2}
PAPERS = {"kernel": "rbf", "scale": "standard", "relevance": "off"}


def run(store, look=lambda rounds: None, **flags):
    plan = plan_search("digits", None, Options.from_keywords(FLAGS | PAPERS | flags))
    rounds = Rounds(plan.strategy, Journal(Path(":memory:")))
    runner = Runner(plan.training_data, plan.solver_config)
    with ThreadPoolExecutor(1) as writer:
        rounds.on_result = Progress(store, plan, rounds, "id", "command", writer).update
        while rounds.open:
            writer.submit(look, rounds).result()
            trial = next(iter(rounds.open.values()))
            rounds.add(trial, runner.run(trial).to_bytes())
    return rounds, conclude(plan, rounds, "id", "command")


@pytest.fixture
def store(tmp_path):
    return open_store(f"sqlite:///{tmp_path}/mlflow.db", "m2pi")


def parents(store):
    return MlflowClient(store.uri).search_runs([store.experiment_id], "tags.`m2pi.kind` = 'search'")


def test_the_parents_run_from_the_start_and_are_the_ones_that_are_finished(store):
    seen = {}
    rounds, findings = run(store, lambda rounds: seen.setdefault(rounds.count, parents(store)))
    assert [run.info.run_name for run in seen[1]] == [
        f"unfinished: {title} on digits, 0 trials" for title in ("MSVM", "M²SVM")
    ]
    assert {run.info.status for runs in seen.values() for run in runs} == {"RUNNING"}
    trials = [runs[0].data.metrics["trials"] for runs in seen.values()]
    assert len(trials) > 2 and trials == sorted(set(trials))
    assert all("best_error_so_far" in runs[1].data.metrics for runs in list(seen.values())[1:])

    recorded = record(store, findings)
    assert list(recorded.run_ids.values()) == [run.info.run_id for run in seen[1]]
    for parent, result in zip(parents(store), findings.models, strict=True):
        assert parent.info.status == "FINISHED" and "unfinished" not in parent.info.run_name
        assert parent.data.metrics["trials"] == len(rounds.done)
        least = result.settings["cv_error"].min()
        assert parent.data.metrics["best_error_so_far"] == pytest.approx(least)


def test_a_store_that_fails_meanwhile_does_not_stop_the_search(store, tmp_path):
    broken = replace(store, uri=f"sqlite:///{tmp_path}")
    assert run(broken, sigma=0.01, beta=1, rho=1)[1].models
