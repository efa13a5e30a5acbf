"""What a search asks of its seeds, and how it judges them. No seed here is trained."""

import json
from pathlib import Path
from typing import Literal

import pytest

import canter
from canter.lab import judging, scheduler
from canter.lab.seed import count_indices
from canter.request import Request, spec_values
from tests.exporting.runs import untrained
from tests.training.simulators import Paying

PAYING = "tests.training.simulators:Paying"


@pytest.fixture
def asked(inline, monkeypatch):
    """The specs of the seeds that begin, each of which is interrupted at once."""
    specs = []
    monkeypatch.setattr(scheduler, "train_seed", lambda x, *_: specs.append(x.spec) or "interrupt")
    return specs


def search(env, algorithm=None, **settings):
    usual = {"out": "s", "progress": False, "workers": 0, "seeds": 1, "trials": 1}
    return canter.search(env, algorithm, **usual | settings)


def crown(*given, **settings):
    """Return a search whose one candidate has been given a score."""
    file = search(*given, **settings).path / "search.json"
    notes = json.loads(file.read_text())
    notes["candidates"][0] |= {"state": "finished", "score": 1.0}
    file.write_text(json.dumps(notes))
    return search(*given, **settings)


def test_a_random_player_judges_the_candidates_and_the_winner_of_self_play(asked):
    crown("classic/tictactoe-v3", final_seeds=1)
    assert [(x.env.opponent, x.evaluation.env.opponent) for x in asked] == [(None, "random")] * 2


@pytest.mark.parametrize(("algorithm", "every_steps"), [("td3", 100), ("ppo", None)])
def test_candidates_that_differ_in_exploring_are_pruned_by_evaluations(
    asked, algorithm, every_steps
):
    search("Pendulum-v1", algorithm, steps=800)
    assert (asked[0].evaluation.every_steps, asked[0].evaluation.env) == (every_steps, None)


def test_a_candidate_on_a_data_set_is_pruned_by_evaluations():
    request = Request.of({"env": PAYING, "algorithm": "iql", "steps": 100}, {})
    job = scheduler.Job(request, Path(), print)
    job.rows = [{"env_steps": x, "seconds": 1, "evaluation/score": x} for x in (10, 20, 30)]
    assert judging.stage_score(job, 0.25) == 15


def test_the_winners_spec_holds_a_users_own_algorithm(asked):
    class Mine(canter.PPO):
        name: Literal["mine"] = "mine"

    found = crown(PAYING, Mine(), space={"algorithm.gamma": {"choice": [0.5]}})
    assert Request.of(found.spec, {}).spec.algorithm == Mine(gamma=0.5)


def test_the_files_of_a_search_hold_the_network_that_it_starts_from(asked):
    network = {"hidden": [5], "memory": "gru", "memory_size": 3}
    crown(PAYING, start_from=untrained("first", PAYING, {"network": network}))
    for file in ("spec.yaml", "best.yaml", "candidate-0/spec.yaml", "winner/spec.yaml"):
        assert spec_values(f"s/{file}")["algorithm"]["network"].items() >= network.items()


def test_cloning_searches_only_what_changes_its_actions():
    assert list(canter.BC().search_space()) == ["learning_rate", "network.hidden"]


@pytest.mark.parametrize(("num_envs", "count"), [(None, 16), (40, 40)])
def test_a_seed_on_a_data_set_has_an_index_for_each_copy_that_evaluates(num_envs, count):
    values = {"env": lambda index: Paying(), "algorithm": "bc", "dataset": "made-v0"}
    assert count_indices(Request.of(values, {"num_envs": num_envs})) == count


@pytest.mark.parametrize("start", [canter.train, canter.search])
def test_seeds_on_a_data_set_need_an_environment(start):
    with pytest.raises(canter.InputError, match="needs an environment to score its seeds"):
        start(None, "bc", dataset="made-v0", seeds=2)
    assert list(Path().iterdir()) == []


def test_an_asynchronous_seed_has_an_index_for_the_copy_of_each_worker():
    spec = {"env": "tests.training.simulators:Exclusive", "algorithm": "a3c", "workers": 40}
    assert count_indices(Request.of(spec, {})) == 40 + 16


def test_a_setting_is_searched_with_its_switch_and_never_without(asked):
    space = {"algorithm.atoms": {"int": [2, 9]}}
    with pytest.raises(
        canter.InputError, match=r"algorithm\.atoms has no effect.*set distribution"
    ):
        search(PAYING, "dqn", space=space)
    crown(PAYING, "dqn", space=space | {"algorithm.distribution": {"choice": ["quantile"]}})
    assert max(x.algorithm.atoms for x in asked) < 10
