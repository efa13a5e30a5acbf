import jax
import numpy as np
import pytest

import canter
from tests.probes import LEARN, logged, spy_on, train
from tests.training import runs
from tests.training.teams import Crowd, Secret, TwoStep, Uneven

MEMORY = {"network": {"hidden": [8], "memory": "gru", "memory_size": 4, "memory_steps": 4}}


def joined(rollouts, copy=0):
    return jax.tree.map(lambda *parts: np.concatenate(parts)[:, copy], *rollouts)


@pytest.fixture(scope="module")
def uneven(tmp_path_factory):
    return spy_on(Uneven, tmp_path_factory.mktemp("uneven"), {"rollout_steps": 5}, num_envs=1)


def test_each_agent_has_its_own_rows_and_only_the_truncated_one_bootstraps(uneven):
    rows = joined(uneven[1])
    assert rows.acted.sum(0).tolist() == [2, 5]
    assert np.argwhere(rows.terminated & rows.acted).tolist() == [[1, 0]]
    assert np.argwhere(rows.truncated & rows.acted).tolist() == [[4, 1]]
    assert rows.next_view.obs[4, 1] == 5


def test_returns_are_reported_for_each_agent_and_group(uneven):
    run = uneven[0]
    assert run.result.evaluation.mean_return == 3.5
    assert run.result.evaluation.mean_returns == {"a": 3.5, "a_0": 2, "a_1": 5}
    assert [logged(run, f"returns/{name}") for name in ("a", "a_0", "a_1")] == [[3.5], [2], [5]]
    assert run.spec.env.opponent == "none"


def test_a_policy_acts_for_whichever_agents_are_there(uneven):
    policy = canter.load(uneven[0], parts=[type(uneven[0].spec.algorithm)])
    assert list(policy.act({"a_1": [3.0]})) == ["a_1"]
    assert policy.probabilities({"a_0": [[1.0], [2.0]]})["a_0"].shape == (2, 2)
    with pytest.raises(canter.InputError, match="no agent 'a_2'"):
        policy.act({"a_2": [3.0]})
    with pytest.raises(canter.InputError, match=r"takes \{agent: \.\.\.\}"):
        policy.act([3.0])


def test_the_absent_are_not_learnt_from_and_each_life_starts_with_fresh_memory():
    algorithm = MEMORY | {"rollout_steps": 8}
    run, rollouts = spy_on(Crowd, "run", algorithm, num_envs=1)
    by_size = {rollout.acted.shape[-1]: joined([rollout]) for rollout in rollouts}
    pair, newcomer = by_size[2], by_size[1]
    assert pair.acted[:7, 0].tolist() == [1, 1, 0, 0, 1, 1, 1]
    assert newcomer.acted[:7, 0].tolist() == [0, 0, 0, 1, 1, 1, 1]
    fresh = ~pair.memory["hidden"][:, 0].any(-1) & pair.acted[:, 0]
    assert np.flatnonzero(fresh).tolist() == [0, 4, 7]

    policy = canter.load(run, parts=[type(run.spec.algorithm)])
    obs = {"t": [1.0, 0.5], "action_mask": [1, 0, 1]}
    amounts = [
        policy.act(x).get("a_0") for x in ({"a_0": obs}, {"a_0": obs}, {"c": obs}, {"a_0": obs})
    ]
    assert amounts[0][1] == amounts[3][1] != amounts[1][1]


@pytest.mark.parametrize("name", ["ppo", "sac"])
def test_masks_hybrid_actions_memory_and_changing_agents_resume_exactly_in_workers(name):
    spec = runs.small("tests.training.teams:Crowd", name, workers=1)
    spec["algorithm"] |= MEMORY | {"central_critic": True}
    runs.train(spec, "whole")
    cut = runs.train(spec, callbacks=runs.at_step(96, runs.press_ctrl_c))
    assert (cut.result.stopped_by, cut.result.env_steps) == ("interrupt", 96)
    assert runs.resume().result.updates > 0
    runs.assert_same_run("run", "whole")


@pytest.mark.parametrize(("central", "least", "most"), [(True, 0.95, 1), (False, -1, 0.05)])
def test_only_a_central_critic_predicts_what_the_state_alone_shows(central, least, most):
    run = train(Secret, "run", LEARN | {"central_critic": central}, num_envs=4, steps=2_000)
    assert least < logged(run, "a/explained_variance")[-1] <= most
    assert set(canter.load(run).act({"a_0": [0.0]})) == {"a_0"}


@pytest.mark.parametrize(("name", "payoff"), [("qmix", 8), ("vdn", 7)])
def test_qmix_solves_the_two_step_game_and_vdn_cannot(name, payoff):
    # As in the paper, every action is random, so that exploration isn't what differs.
    settings = {"final_epsilon": 1.0, "n_steps": 1, "network": {"hidden": [32]}, "tau": 0.05}
    run = canter.train(
        TwoStep,
        {"name": name, "learning_rate": 0.005, **settings},
        steps=10_000,
        evaluation={"episodes": 2, "every_steps": 10**6, "deterministic": True},
        workers=0,
        progress=False,
    )
    assert run.result.evaluation.mean_return == payoff


def test_qmix_with_memory_and_agents_that_leave_resumes_exactly():
    spec = runs.small("tests.training.teams:Uneven", "qmix", transforms=["frame_stack"])
    spec["algorithm"] |= MEMORY | {"prioritized": True}
    assert np.isfinite(logged(runs.train(spec, "whole"), "a/q_loss")[-1])
    runs.train(spec, callbacks=runs.at_step(96, runs.press_ctrl_c))
    runs.resume()
    runs.assert_same_run("run", "whole")


def test_qmix_refuses_agents_that_differ_and_names_what_fits():
    with pytest.raises(canter.InputError, match=r"team of several.*can train it: ppo"):
        canter.train("mpe/simple_speaker_listener-v4", "qmix")
