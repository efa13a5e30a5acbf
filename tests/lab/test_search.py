import json
import subprocess
import time
from pathlib import Path

import psutil
import pytest

import canter
from canter.algorithms.names import ALGORITHMS, PRESETS
from canter.lab import stored
from canter.lab.search import _complete
from canter.request import Request, spec_values
from tests.conftest import ROOT
from tests.envs.samples import SimulatorError
from tests.lab.simulators import Tuned
from tests.training.runs import COMMAND, contents, press_ctrl_c, small, train, write
from tests.training.simulators import wait_for


def grid(space, **changes):
    search = {"sampler": "grid", "final_seeds": 1, "space": {k: {"choice": x} for k, x in space}}
    usual = {"steps": 64, "evaluation": {"metric": "paid"}}
    return small("tests.lab.simulators:Tuned", seeds=1, search=search, **usual | changes)


def search(spec, **settings):
    return canter.search(spec, **{"out": "s", "progress": False} | settings)


def test_the_objective_is_one_environments_own_return_and_best_yaml_trains(inline):
    transforms = [{"name": "scale_rewards", "scale": 0.01}, "clip_rewards"]
    fixed = {"env": {"kwargs": {"pay": 50}}}
    found = search(grid([("env.kwargs.pay", [125, 25])], transforms=transforms, evaluation=fixed))
    assert ([x.score for x in found.candidates], found.winner.result.iqm) == ([200, 200], 200)
    assert found.winner.result.seeds == [1]
    assert train("s/best.yaml").result.scores == [200]
    table = canter.metrics(found)
    assert table.groupby("env.kwargs.pay").mean_return.max().to_dict() == {25: 100, 125: 500}
    assert canter.compare(found, f"s/candidate-{1 - found.best.number}").probability == 0.5


def test_the_metric_decides_and_a_larger_budget_scores_its_new_winner(inline):
    spec = grid([("env.kwargs.pay", [2, 1])])
    spec["env"]["id"] = lambda pay: Tuned(pay)
    spec["evaluation"] |= {"metric": "profit", "minimize": True}
    first = search(spec, trials=1, out=None)
    assert first.winner.result.iqm == -4, "the seeded grid begins with the worse one"
    kept = contents(first.path / "candidate-0")
    second = search(spec, out=first.path)
    assert (first.path.name, second.winner.result.iqm) == ("lambda--ppo-search", -8)
    assert contents(first.path / "candidate-0") == kept
    assert second.spec["env"]["id"] is spec["env"]["id"]
    with pytest.raises(canter.InputError, match="another search, which differs in steps"):
        search(spec, out=first.path, steps=32)


def test_with_no_folder_named_only_an_unfinished_search_is_continued(inline):
    spec = grid([("algorithm.name", ["ppo", "a2c"])], steps=32)
    spec["algorithm"] = {"network": {"hidden": [8]}, "rollout_steps": 8}
    stopped = search(spec, out=None, callbacks=[press_ctrl_c])
    assert (stopped.winner, [x.state for x in stopped.candidates]) == (None, ["unfinished"])
    assert search(spec, out=None, trials=1).path == stopped.path
    assert search(spec, out=None, callbacks=[press_ctrl_c]).path != stopped.path
    resumed = canter.resume(stopped, search={"trials": 2}, progress=False)
    assert [x.state for x in resumed.candidates] == ["finished"] * 2


def test_candidates_that_diverge_or_fail_are_recorded_and_the_search_goes_on(inline):
    space = [("algorithm.learning_rate", [1e-3, 3e38]), ("env.kwargs.fault", [None, "raise"])]
    found = search(grid(space))
    states = {tuple(x.parameters.values()): x.state for x in stored.read("s").candidates}
    assert states == {
        (1e-3, None): "finished",
        (3e38, None): "diverged",
        (1e-3, "raise"): "failed",
        (3e38, "raise"): "failed",
    }
    assert all("SimulatorError" in x.error for x in found.candidates if x.state == "failed")
    assert found.winner.result.iqm == 4


def test_when_every_candidate_fails_the_first_error_is_raised(inline):
    with pytest.raises(SimulatorError) as caught:
        search(grid([("env.kwargs.pay", list(range(30)))]), kwargs={"fault": "raise"})
    assert caught.value.__notes__[-1].startswith("None of the 8 candidates finished")
    assert list(Path().iterdir()) == []


def test_a_budget_in_seconds_lets_no_more_candidates_start(inline):
    found = search(grid([("env.kwargs.pay", [1, 2, 3])]), search={"seconds": 1e-3})
    assert [x.state for x in found.candidates] == ["finished"]


def test_a_killed_search_leaves_no_process_repeats_no_work_and_prunes():
    # The seeded grid takes the last of these last: it is slow, and behind.
    pays = [1, 2, 3, 4, -1]
    spec = grid([("env.kwargs.pay", pays)], steps=256, jobs=1)
    spec["env"]["kwargs"] = {"pause": 0.01}
    command = [*COMMAND, "search", write(spec), "--out", "s", "--json"]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as process:
        wait_for("s/candidate-2/seed-0/spec.yaml")
        children = psutil.Process(process.pid).children(recursive=True)
        process.kill()
    deadline = time.monotonic() + 30
    while any(x.is_running() and x.status() != psutil.STATUS_ZOMBIE for x in children):
        assert time.monotonic() < deadline
        time.sleep(0.05)
    assert children
    kept = contents("s/candidate-0") | contents("s/candidate-1")
    found = search(spec)
    assert contents("s/candidate-0") | contents("s/candidate-1") == kept
    assert sorted(x.parameters["env.kwargs.pay"] for x in found.candidates) == sorted(pays)
    assert [x.state for x in found.candidates] == ["finished"] * 4 + ["pruned"]
    assert stored.read("s/candidate-4").runs[0].result["env_steps"] < 256
    assert json.loads(Path("s/result.json").read_text())["winner"]["iqm"] == 16


@pytest.mark.parametrize(
    ("space", "message"),
    [
        ({"algorithm.gama": {"uniform": [0, 1]}}, "Did you mean 'gamma'"),
        ({"algorithm.gamma": {"uniform": [0, 2]}}, "algorithm.gamma at 2"),
        ({"algorithm.epochs": {"uniform": [1, 9]}}, "valid integer"),
        ({"algorithm.gamma": {"unifrom": [0, 1]}}, "Did you mean 'uniform'"),
        ({"algorithm.gamma": {"loguniform": [0, 1]}}, "numbers above 0"),
        ({"algorithm.gamma": {"choice": []}}, "a list of values"),
        ({"env.kwargs.pay": {"choice": [print]}}, "only finite numbers"),
        ({"seed": {"int": [0, 9]}}, "can't be searched"),
        ({"env.kwargs.pay": {"choice": [1, 10]}}, "Set evaluation.env.kwargs.pay"),
        ({"env.time_limit": {"int": [9, 99]}}, "the easiest would win"),
        ({"evaluation.max_episode_steps": {"int": [1, 9]}}, "can't be searched"),
    ],
)
def test_a_wrong_space_is_refused_before_anything_is_written(space, message):
    with pytest.raises(canter.InputError, match=message):
        search("CartPole-v1", space=space)
    assert list(Path().iterdir()) == []


@pytest.mark.parametrize("name", [*ALGORITHMS, *PRESETS])
def test_each_algorithm_brings_a_space_that_it_accepts(name):
    request, _ = _complete(Request.of({"env": "CartPole-v1", "algorithm": name}, {}))
    assert "algorithm.learning_rate" in request.spec.search.space


@pytest.mark.parametrize("file", sorted(ROOT.glob("specs/search-*.yaml")), ids=lambda x: x.stem)
def test_a_shipped_search_runs(inline, file):
    values = spec_values(file)
    brief = small(values["env"], values["algorithm"]["name"], steps=32)
    brief["evaluation"]["max_episode_steps"] = 20
    del brief["env"]
    assert search(file, trials=1, seeds=1, final_seeds=1, num_envs=4, **brief).winner.runs
