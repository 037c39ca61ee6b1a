"""What Tune is given and what it reports: rounds, configs, the metric, and mishaps."""

import os
import subprocess
import sys

THREADS = """
import threadpoolctl
from search.engine.worker import Worker

threadpoolctl.threadpool_limits(8)
Worker.setup(Worker.__new__(Worker), {}, None, None)
print({pool["num_threads"] for pool in threadpoolctl.threadpool_info()})
"""


def test_a_worker_keeps_to_one_thread_whatever_its_environment_says():
    many = os.environ | {"OPENBLAS_NUM_THREADS": "8", "OMP_NUM_THREADS": "8"}
    printed = subprocess.check_output([sys.executable, "-c", THREADS], env=many, text=True)
    assert printed.strip() == "{1}"


ROUNDS = """
import pytest
from dataclasses import replace
from threadpoolctl import threadpool_limits
from search.cv.journal import Journal
from search.cv.rounds import Rounds
from search.cv.trial import Runner, Trial
from search.engine import tuning
from search.engine.connection import connect
from search.job import plan_search
from search.options import Options

flags = dict(model=["m2svm"], solver="smo", sigma=[1e-5, 0.01, 10], rho=[2], beta=[1, 1e4], folds=3)
plan = plan_search("digits", None, Options.from_keywords(flags | dict(quiet=True)))
data, first = plan.training_data, [trial for trial in plan.trials if trial.fold == 0]

def error(trial, result):
    truth = data.labels[data.fold_of_row == trial.fold]
    return min(sum(predicted != truth) for predicted in result.predictions) / len(truth)

def race(results):
    alive = first
    for fold in range(3):
        alive = [replace(trial, fold=fold) for trial in alive]
        yield alive
        alive = sorted(alive, key=lambda trial: error(trial, results(trial)))[:-1]

@threadpool_limits.wrap(1)
def without_ray(trial):
    return Runner(data, plan.solver_config).run(trial)

expected = {trial: error(trial, without_ray(trial)) for one in race(without_ray) for trial in one}
assert len(expected) == 6 and len(set(expected.values())) > 2

class Watcher(tuning.Collector):
    def on_experiment_end(self, trials, **info):
        experiments.append(trials)

def run(strategy, cpus):
    experiments.clear()
    rounds = Rounds(strategy, Journal(":memory:"))
    tuning.run_trials(data, rounds, plan.solver_config, 2**28, cpus)
    return {trial: error(trial, rounds.result(trial)) for trial in rounds.done.values()}

def faulty(results):
    yield first[:1]
    raise ZeroDivisionError

tuning.Collector, experiments = Watcher, []
with connect(None, 2):
    for cpus in (2, 1):
        assert (found := run(race, cpus)) == expected, (found, expected)
        (trials,) = experiments
        assert len(trials) == 6
        assert {Trial.from_config(t.config): t.last_result["error"] for t in trials} == expected
        assert all({"fold", "sigma", "rho"} <= trial.config.keys() for trial in trials)
        assert all("result" not in trial.last_result for trial in trials)
    assert len({trial.last_result["pid"] for trial in trials}) == 1
    with pytest.raises(ZeroDivisionError):
        run(faulty, 1)
"""


def test_one_tuner_runs_rounds_that_depend_on_earlier_results_and_sees_each_error(lab):
    lab.finish(lab.start("-c", ROUNDS))


MISHAPS = """
import os, pathlib, signal, time, pytest
from m2pi.training import KernelSetting
from search.cv.journal import Journal
from search.cv.rounds import Rounds, whole_grid
from search.cv.trial import Trial
from search.engine import tuning
from search.engine.connection import connect

driver, life = os.getpid(), pathlib.Path("life").absolute()

class Endless(tuning.Worker):
    def step(self):
        os.kill(driver, signal.SIGINT)
        time.sleep(1000)

class LostWhenReused(tuning.Worker):
    def reset_config(self, new_config):
        if life.exists():
            life.unlink()
            os._exit(1)
        return True

    def step(self):
        return {"error": 0.0, "result": b"", "done": True}

def run(worker):
    trials = [Trial(fold, KernelSetting(1.0), (1.0,), (1.0,)) for fold in range(3)]
    tuning.Worker, rounds = worker, Rounds(whole_grid(trials), Journal(":memory:"))
    tuning.run_trials(None, rounds, None, 2**20, 1)
    return len(rounds.done)

signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it
life.touch()
with connect(None, 1):
    with pytest.raises(KeyboardInterrupt) as still_held:
        run(Endless)
    assert run(LostWhenReused) == 3 and not life.exists()
"""


def test_ctrl_c_ends_a_long_trial_and_a_worker_lost_between_trials_is_replaced(lab):
    _, err = lab.finish(lab.start("-c", MISHAPS))
    assert "A worker was lost" in err
