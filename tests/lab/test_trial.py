import importlib
import json
import signal
import subprocess
import sys
import threading
from pathlib import Path

import pytest

import canter
from canter.lab import stored
from canter.lab.preflight import try_out
from canter.request import Request
from tests.envs.samples import SimulatorError
from tests.lab.simulators import seed_of
from tests.training.runs import (
    assert_same_run,
    contents,
    held,
    release,
    resume,
    rows,
    simulator,
    small,
    train,
    write,
)
from tests.training.simulators import Paying

SCRIPT = """
import canter
from canter.lab import pool
from tests.lab.simulators import Meeting
from tests.training.runs import small

print("the script ran")

class Mine(Meeting):
    pass

class Noted(canter.Logger):
    def start(self, folder, spec):
        self.file = open(f"noted-{spec['seed']}", "w")
    def log(self, row):
        print(row["env_steps"], file=self.file)
    def finish(self, result):
        self.file.close()

pool.usable_cpus = lambda: 2
trial = canter.train(small(lambda index: Mine(index)), seeds=2, out="trial", loggers=[Noted()])
print(trial.result.scores)
"""


class Failing(canter.Logger):
    def __init__(self, *seeds):
        self.seeds = seeds

    def start(self, folder, spec):
        self.seed = seed_of(folder)

    def log(self, row):
        if self.seed in self.seeds:
            raise SimulatorError(self.seed, "step")


def test_a_scripts_own_classes_train_side_by_side_and_share_no_index():
    Path("script.py").write_text(SCRIPT)
    done = subprocess.run(
        [sys.executable, "script.py"], capture_output=True, text=True, timeout=200
    )
    assert done.stdout == "the script ran\n[4.0, 4.0]\n", done.stderr
    assert not list(Path().glob("port-*"))
    for seed in (0, 1):
        steps = [str(row["env_steps"]) for row in rows(f"trial/seed-{seed}")]
        assert Path(f"noted-{seed}").read_text().split() == steps


def test_an_interrupted_trial_resumes_to_the_runs_that_its_seeds_give_alone(inline):
    spec = small(simulator("Cued", what="wait"), seed=3)
    with held(
        "train", write(spec), "--seeds", "2", "--jobs", "1", "--out", "t", "--json"
    ) as process:
        process.send_signal(signal.SIGINT)
        # The copy goes on only once the signal has had time to be passed on.
        with pytest.raises(subprocess.TimeoutExpired):
            process.wait(1)
        stdout, stderr = release(process)
    assert process.returncode == 130, stderr
    assert 4 in json.loads(stdout)["unfinished"]
    trial = train(spec, "t", seeds=2, resume=True)
    alone = train(spec)
    assert_same_run(trial.runs[0], alone)
    assert (trial.result.seeds, trial.result.bounds) == ([3, 4], "range")
    assert trial.result.scores[0] == alone.result.evaluation.score != trial.result.scores[1]
    assert json.loads(Path("t/result.json").read_text()) == trial.result.to_json()
    record = stored.read("t")
    assert (record.summary().iqm, record.measures()) == (trial.result.iqm, trial.result.measures)


def test_a_failed_seed_raises_its_own_error_and_the_others_are_kept(inline):
    with pytest.raises(SimulatorError) as caught:
        train(small(Paying, steps=64), "t", seeds=2, loggers=[Failing(0)])
    assert "That was seed 0. 1 of 2 seeds failed" in caught.value.__notes__[0]
    result = caught.value.trial.result
    assert (result.seeds, result.failed, result.iqm, result.random_return) == ([1], [0], 4, 4)
    assert [run.state for run in stored.read("t").runs] == ["failed", "finished"]
    kept = contents("t/seed-1")
    assert resume("t").result.seeds == [0, 1]
    assert contents("t/seed-1") == kept


def test_the_random_return_is_of_the_evaluation_environment_and_never_of_a_game():
    def random_return(env, **settings):
        return try_out(Request.of({"env": env}, settings), play=True)

    assert random_return(Paying, evaluation={"env": {"kwargs": {"pay": -2}}}) == -8
    assert 18 < random_return("CartPole-v1") < 27
    assert random_return("CartPole-v1", replay_actions=False) is None
    assert random_return("classic/tictactoe-v3") is None


def test_when_every_seed_fails_nothing_is_analysed(inline):
    with pytest.raises(SimulatorError) as caught:
        train(small(Paying), "t", seeds=2, loggers=[Failing(0, 1)])
    assert caught.value.__context__ is None
    assert (caught.value.trial.result.iqm, caught.value.trial.result.measures) == (None, None)


def test_a_trial_grows_in_steps_and_seeds_and_in_nothing_else(inline):
    spec = small(Paying, steps=32)
    trial = train(spec, None, seeds=1)
    assert trial.path == Path("runs/Paying-ppo-trial")
    before = contents(".")
    for refused, message in [
        (lambda: train(spec, trial.path, seeds=1), "holds a trial already"),
        (lambda: train(spec, trial.path, resume=True), "holds a trial, not a run"),
        (lambda: resume(trial, algorithm={"gamma": 0.5}), "differs in algorithm.gamma"),
        (lambda: resume(trial.runs[0], seeds=2), "can't become a trial"),
        (lambda: canter.load(trial), "Name one of its runs"),
    ]:
        with pytest.raises(canter.InputError, match=message):
            refused()
    assert contents(".") == before
    grown = resume(trial, steps=64, seeds=2)
    assert [run.result.env_steps for run in grown.runs] == [64, 64]
    assert [run.spec["schedule_steps"] for run in stored.read(trial).runs] == [32, 32]
    table = canter.metrics(grown)
    assert table.groupby("seed").env_steps.max().to_dict() == {0: 64, 1: 64}


@pytest.mark.parametrize(
    ("env", "settings", "message"),
    [
        (Paying(), {"num_envs": 1}, "a live environment is never copied"),
        (lambda lock=threading.Lock(): Paying(), {}, "can't be sent"),  # noqa: B008
        (Paying, {"kwargs": {"pai": 1}}, "Did you mean 'pay'"),
        (Paying, {"evaluation": {"env": "Pendulum-v1"}}, "The evaluation environment has"),
        (Paying, {"loggers": [print]}, "canter.Logger"),
    ],
)
def test_bad_input_leaves_no_folder(inline, env, settings, message):
    with pytest.raises(canter.InputError, match=message):
        train(small(env), "t", seeds=2, **settings)
    assert list(Path().iterdir()) == []


def test_a_change_to_a_module_that_the_seeds_would_miss_is_refused(monkeypatch, spare_copies):
    Path("windy.py").write_text(
        "import types\nfrom tests.training.simulators import Paying\n"
        "WEATHER = types.SimpleNamespace(wind=1.0)\n"
        "def make():\n    return Paying(pay=WEATHER.wind)\n"
    )
    monkeypatch.syspath_prepend(Path.cwd())
    importlib.import_module("windy").WEATHER.wind = 3.0
    with pytest.raises(canter.InputError, match=r"plays differently.*windy"):
        train(small("windy:make"), seeds=2, jobs=1)
    assert not Path("run").exists()
