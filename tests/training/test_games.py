import jax
import numpy as np
import pytest

import canter
from canter.envs.spec import EnvSpec
from canter.seeds import spawn
from canter.training.games import PastSelves
from canter.training.random_play import RandomPlay
from tests.probes import spy_on
from tests.training import runs
from tests.training.teams import Duel, Errands, Race

GAME = "classic/tictactoe-v3"


def completed(rollouts, agent):
    rows = jax.tree.map(lambda *parts: np.concatenate(parts)[:, 0, agent], *rollouts)
    return jax.tree.map(lambda x: x[rows.acted].squeeze(), rows)


def test_a_transition_runs_to_the_agents_own_next_turn_even_across_collections():
    _, rollouts = spy_on(Duel, "run", {"rollout_steps": 3}, num_envs=1, steps=12, opponent="none")
    first, second = completed(rollouts, 0), completed(rollouts, 1)
    assert (first.view.obs.tolist(), first.next_view.obs.tolist()) == ([0, 2] * 3, [2, 4] * 3)
    assert (second.view.obs.tolist(), second.next_view.obs.tolist()) == ([51, 53] * 3, [53, 54] * 3)
    assert (first.reward.tolist(), second.reward.tolist()) == ([0, -0.75] * 3, [-0.25, 1] * 3)
    for rows in (first, second):
        assert (rows.first.tolist(), rows.terminated.tolist()) == ([1, 0] * 3, [0, 1] * 3)


def test_an_opponents_moves_are_not_learnt_from_and_the_return_is_the_learners():
    settings = {"opponent": "random", "opponent_agents": ["player_1"]}
    run, rollouts = spy_on(Duel, "run", {"rollout_steps": 3}, num_envs=1, steps=12, **settings)
    assert sum(x.acted.sum((0, 1)) for x in rollouts).tolist() == [6, 0]
    evaluation = run.result.evaluation
    assert evaluation.mean_return == -0.75
    assert evaluation.matches == {"player_0 against random": {"wins": 0, "draws": 0, "losses": 4}}


def test_a_constant_sum_makes_a_game_and_only_first_place_is_a_win():
    run = runs.train(
        runs.small({"id": Race, "kwargs": {"prizes": [3, 2, -3]}}), evaluation={"episodes": 240}
    )
    assert run.spec.env.opponent == "pool"
    assert sum(x["wins"] for x in run.result.evaluation.matches.values()) == pytest.approx(
        80, abs=22
    )
    with pytest.raises(canter.InputError, match=r"can't change env\.opponent"):
        runs.resume(opponent="random", steps=256)


def test_agents_that_each_succeed_or_fail_on_their_own_are_not_rivals():
    with canter.make_envs(Errands, 4, kwargs={"prizes": [0, 1]}, workers=0) as batch:
        assert not RandomPlay(batch._envs, EnvSpec(), spawn(0)).is_zero_sum()


@pytest.fixture(scope="module")
def spec():
    evaluation = {"episodes": 16, "periodic_episodes": 4}
    memory = {"network": {"memory": "gru", "memory_size": 4, "memory_steps": 4}}
    return runs.small(GAME, evaluation=evaluation, algorithm=memory)


@pytest.fixture(scope="module")
def self_played(spec, tmp_path_factory):
    return runs.train(spec, tmp_path_factory.mktemp("game"))


def test_a_zero_sum_game_is_self_played_and_judged_from_each_seat(self_played):
    assert self_played.spec.env.opponent == "pool"
    games = {title: sum(x.values()) for title, x in self_played.result.evaluation.matches.items()}
    seats = [f"player_{n} against {other}" for n in (1, 2) for other in ("pool", "random")]
    assert games == dict.fromkeys(seats, 4)
    assert len(canter.evaluate(self_played, episodes=4).matches) == 2


def test_self_play_resumes_exactly(spec, self_played):
    runs.train(spec, callbacks=runs.at_step(96, runs.press_ctrl_c))
    runs.resume()
    runs.assert_same_run("run", self_played)


def test_a_frozen_run_or_a_script_can_be_the_opponent(self_played):
    policy, script = canter.load(self_played), "tests.training.teams:first_free_square"
    for opponent, name in ((self_played.path, "frozen"), (script, "scripted")):
        matches = canter.evaluate(policy, GAME, 4, opponent=opponent, workers=0).matches
        assert list(matches) == [f"player_1 against {name}", f"player_2 against {name}"]


def test_a_batch_of_games_moves_a_policys_memory_only_on_its_turn(self_played):
    policy, chosen = canter.load(self_played), []
    with canter.make_envs(GAME, num_envs=1, workers=0) as envs:
        rollout = envs.rollout(3, policy)
        envs.reset()
        alone = canter.load(self_played)
        for _ in range(3):
            mover = next(agent for agent, turn in envs.turn.items() if turn[0])
            chosen = alone.act({mover: envs.obs[mover]}, deterministic=True)
            envs.step(dict.fromkeys(envs.turn, chosen[mover]))
        obs = {"player_2": envs.obs["player_2"]}
    assert rollout.acted["player_2"].sum() == 1
    np.testing.assert_allclose(
        *(x.probabilities(obs)["player_2"] for x in (policy, alone)), rtol=1e-6
    )


@pytest.mark.parametrize(
    ("env", "settings", "message"),
    [
        (GAME, {"opponent": "rnadom"}, "env.opponent is pool, random, none"),
        (GAME, {"opponent_agents": ["player_3"]}, "some, not all, of: player_1, player_2"),
        (GAME, {"opponent": "random", "num_envs": 1}, "Raise num_envs"),
        (GAME, {"algorithm": "mappo"}, r"a central critic needs the environment to have `state"),
        ("CartPole-v1", {"opponent": "random"}, "several agents"),
    ],
)
def test_an_opponent_that_cannot_play_is_refused(env, settings, message):
    with pytest.raises(canter.InputError, match=message):
        canter.train(env, workers=0, **settings)


def test_the_pool_stays_small_and_spans_the_whole_run():
    pool = PastSelves()
    for collection in range(1_000):
        pool.offer(collection)
    assert pool.members == list(range(0, 1_000, 64))
