"""Stored data keeps opening. The files beside this one were written at format 1: never remake them.

They come from `FLAGS` on table.csv: the winner as it was saved, the journal of all the trials, and
the scores that the winner gave the table. The unfinished journal is of a larger search, cut short.
"""

import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from m2pi.model.files import read_model
from search import search
from search.cv.journal import FOLDER, open_journal
from search.cv.migration import as_format_1
from search.cv.rounds import Rounds
from search.cv.trial import Runner
from search.job import plan_search
from search.options import Options

HERE = Path(__file__).parent
FLAGS = {
    "label": "y",
    "task": "site",
    "privileged": "lab",
    "sigma": [0.1, 0.5],
    "beta": 0.5,
    "gamma": 100,
    "rho": 2,
    "transfer": 0.5,
    "folds": 2,
    "quiet": True,
}


def test_a_saved_model_of_format_1_gives_its_scores():
    scores = read_model(HERE / "model-1").decision_function(pd.read_csv(HERE / "table.csv"))
    np.testing.assert_allclose(scores, np.loadtxt(HERE / "scores-1.txt"), atol=1e-6)


@pytest.mark.parametrize("lost", [0, 3], ids=["whole", "unfinished"])
def test_a_journal_of_format_1_resumes_each_trial_as_itself(tmp_path, monkeypatch, lost):
    monkeypatch.chdir(tmp_path)
    FOLDER.mkdir()
    with closing(sqlite3.connect(shutil.copy(HERE / "journal-1.db", FOLDER))) as stored, stored:
        stored.execute("DELETE FROM trials WHERE position = ?", [lost or -1])
        stored.execute("DELETE FROM facts WHERE name = 'finished'")
    plan = plan_search(HERE / "table.csv", None, Options.from_keywords(FLAGS))
    for _ in ("migrated now", "and opened again"):
        with closing(open_journal(plan.identity(), True, as_format_1(plan))) as journal:
            rounds = Rounds(plan.strategy, journal)
            assert (len(rounds.open), len(rounds.done)) == ((1, 3) if lost else (0, 4))
            for trial in rounds.done.values():
                kept = rounds.result(trial)
                again = Runner(plan.training_data, plan.solver_config).run(trial)
                np.testing.assert_array_equal(kept.predictions, again.predictions)


def test_a_search_of_all_models_that_format_1_left_unfinished_is_finished(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    FOLDER.mkdir()
    shutil.copy(HERE / "journal-1-unfinished.db", FOLDER)
    flags = FLAGS | {"model": "all", "beta": [0.5, 2], "gamma": [100, np.inf], "rho": [2, 0.3]}
    flags |= {"transfer": [0, 0.5], "solver": "smo"}
    resumed, afresh = (search(HERE / "table.csv", resume=r, **flags) for r in (True, False))
    assert (resumed.reused_trials, afresh.reused_trials) == (17, 0)
    pd.testing.assert_frame_equal(resumed.settings, afresh.settings)
