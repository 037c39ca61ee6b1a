from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest

from search.cv.journal import FOLDER, kept_trials, open_journal
from search.errors import InputError, SearchError
from search.job import plan_search
from search.options import Options

IDENTITY = {"data": "a", "grid": "b"}


@pytest.fixture(autouse=True)
def in_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def keep(positions, identity=IDENTITY, finish=False):
    with closing(open_journal(identity, resume=False)) as journal:
        for position in positions:
            journal.add(str(position), bytes([position]))
        if finish:
            journal.finish()


def resumed(identity=IDENTITY):
    with closing(open_journal(identity, resume=True)) as journal:
        return {int(key): journal.result(key) for key in sorted(journal.keys())}


def test_resuming_finds_each_result_once():
    keep([3, 1, 3])
    assert resumed() == {1: b"\1", 3: b"\3"}


def test_resuming_where_nothing_was_kept_starts_afresh():
    assert resumed() == {}


def test_resuming_finds_its_own_search_among_others():
    keep([1])
    keep([2], IDENTITY | {"grid": "c"}, finish=True)
    assert resumed() == {1: b"\1"}


def test_forgetting_resume_once_loses_nothing():
    keep([1, 2])
    keep([])
    assert set(resumed()) == {1, 2}


def test_a_search_begun_after_a_recorded_one_resumes_its_own_work():
    keep([1, 2], finish=True)
    keep([1])
    assert set(resumed()) == {1}


def test_only_the_trials_of_this_search_cut_short_count_as_kept():
    keep([1, 2])
    assert (kept_trials(IDENTITY), kept_trials(IDENTITY | {"grid": "c"})) == (2, 0)
    assert set(resumed()) == {1, 2}
    keep([1, 2, 3], finish=True)
    assert kept_trials(IDENTITY) == 0


def test_a_running_search_keeps_its_journal_to_itself():
    with closing(open_journal(IDENTITY, resume=False)) as running:
        running.add("1", b"")
        assert resumed() == {}


def test_only_the_latest_recorded_search_keeps_its_journal():
    keep([1], finish=True)
    keep([2], finish=True)
    assert len(list(FOLDER.iterdir())) == 1
    assert set(resumed()) == {2}


def test_a_damaged_file_is_passed_over():
    keep([1])
    (FOLDER / "9.db").write_text("not a database" * 100)
    assert set(resumed()) == {1}


def test_a_folder_that_cannot_be_made_is_named():
    FOLDER.touch()
    with pytest.raises(SearchError, match=r"cannot keep finished trials in .*m2pi-state"):
        keep([])


def plan(data="digits", **changes):
    flags = dict(model=["msvm"], sigma=[0.01], beta=[1.0], solver="smo", quiet=True) | changes
    return plan_search(data, None, Options.from_keywords(flags))


@pytest.mark.parametrize(
    ("changes", "named"),
    [
        ({"seed": 1}, "folds"),
        ({"beta": [2.0]}, "grid"),
        ({"tol": 1e-5}, "solver"),
        ({"solver": "clarabel"}, "solver"),
        ({"scale": "none"}, "grid"),
        ({"search": "adaptive"}, "grid"),
    ],
)
def test_resuming_refuses_a_changed_search_and_keeps_the_old(changes, named):
    keep([1], plan().identity())
    with pytest.raises(InputError, match=f"--resume: the {named} changed"):
        resumed(plan(**changes).identity())
    assert set(resumed(plan(cpus=1, experiment="other").identity())) == {1}


@pytest.mark.parametrize(
    "changes", [{"gamma": [np.inf, 5.0]}, {"metric": "balanced"}, {"model": "msvm"}]
)
def test_resuming_refuses_an_adaptive_search_that_differs_only_after_its_first_round(changes):
    flags = {"search": "adaptive", "model": "mpisvm", "gamma": [np.inf, 9.0]}
    keep([1], plan(**flags).identity())
    with pytest.raises(InputError, match="--resume: the grid changed"):
        resumed(plan(**flags | changes).identity())


def test_a_control_cannot_resume_the_search_that_it_controls():
    flags = {"model": ["mpisvm"], "gamma": [100.0]}
    keep([1], plan(**flags).identity())
    with pytest.raises(InputError, match="--resume: the preprocessing changed"):
        resumed(plan(**flags, shuffle_privileged=True).identity())


@pytest.mark.parametrize("part", ["features", "privileged", "labels", "tasks"])
def test_resuming_refuses_data_with_one_changed_value(part):
    dataset = plan().dataset
    keep([1], plan(dataset).identity())
    values = getattr(dataset.train, part).copy()
    values.flat[7] = not values.flat[7]
    changed = replace(dataset, train=replace(dataset.train, **{part: values}))
    folds = "" if values.ndim == 2 else "( and the folds)?"  # which are dealt by label and task
    with pytest.raises(InputError, match=f"--resume: the data{folds} changed"):
        resumed(plan(changed).identity())
