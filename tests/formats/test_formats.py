"""Stored data keeps opening. The files beside this one were written at format 1: never remake them.

They come from `FLAGS` on table.csv: the winner as it was saved, the journal of all the trials, and
the scores that the winner gave the table.
"""

import shutil
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd

from m2pi.model.files import read_model
from search.cv.journal import FOLDER, open_journal
from search.job import plan_search
from search.options import Options
from search.select.scores import score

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


def test_a_journal_of_format_1_resumes_with_all_its_trials(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    FOLDER.mkdir()
    shutil.copy(HERE / "journal-1.db", FOLDER)
    plan = plan_search(HERE / "table.csv", None, Options.from_keywords(FLAGS))
    with closing(open_journal(plan.identity(), resume=True)) as journal:
        assert len(journal.positions()) == len(plan.trials)
        (scored,) = score(plan, journal.results())
    assert scored.table["cv_error"].max() < 0.3
