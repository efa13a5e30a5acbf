from functools import partial

import numpy as np
import pettingzoo
import pytest
from gymnasium import spaces

from canter.batch import make_envs
from canter.checking import check
from canter.errors import EnvError
from canter.seeds import spawn
from tests.envs.samples import make, number, play, same, stored

TICTACTOE = "classic/tictactoe-v3"


class Table(pettingzoo.AECEnv):
    """Agents move in order and see the number of moves. A move pays 1, and the others 10.

    `ends` and `joins` say who ends or joins after which move. With `promptly`, one that has ended
    is selected at once, and otherwise at its usual turn.
    """

    possible_agents = ("p_0", "p_1", "p_2")

    def __init__(self, ends, joins=None, promptly=True, fails_at=None):
        self.ends, self.joins, self.promptly, self.fails_at = ends, joins or {}, promptly, fails_at

    def observation_space(self, agent):
        return spaces.Box(0, 99, (1,))

    def action_space(self, agent):
        return spaces.Discrete(2)

    def reset(self, seed=None, options=None):
        self.t, self.agents, self.observed = 0, [], []
        self.rewards, self._cumulative_rewards, self.infos = {}, {}, {}
        self.terminations, self.truncations = {}, {}
        for agent in self.possible_agents:
            if agent not in self.joins.values():
                self.add(agent)
        self.agent_selection = self.agents[0]

    def add(self, agent):
        self.agents.append(agent)
        self.rewards[agent] = self._cumulative_rewards[agent] = 0
        self.terminations[agent] = self.truncations[agent] = False
        self.infos[agent] = {}

    def observe(self, agent):
        self.observed.append(agent)
        return number(self.t)

    def state(self):
        return np.array([self.t, len(self.agents)])

    def step(self, action):
        mover = self.agent_selection
        if self.terminations[mover]:
            after = self.after(mover)
            self._was_dead_step(action)
            self.agent_selection = self.agent_selection if self.promptly else after
            return
        self.t += 1
        assert action is not None and self.t != self.fails_at
        self.rewards = {
            x: (1 if x == mover else 10) * (not self.terminations[x]) for x in self.agents
        }
        self.infos[mover] = {"moves": 1}
        self.terminations |= dict.fromkeys(self.ends.get(self.t, ()), True)
        if self.t in self.joins:
            self.add(self.joins[self.t])
        self.agent_selection = self.after(mover)
        if self.promptly:
            self._deads_step_first()

    def after(self, agent):
        return self.agents[(self.agents.index(agent) + 1) % len(self.agents)]


KNOCKOUT = {1: ["p_2"], 4: ["p_0", "p_1"]}


def by_agent(array):
    return array[:, 0].reshape(len(array), 3).T.astype(int).tolist()


@pytest.mark.parametrize("promptly", [True, False])
def test_an_agent_is_paid_and_may_end_off_turn(promptly):
    envs = make(partial(Table, KNOCKOUT, promptly=promptly))
    assert envs.groups["p"].turn_based
    rows, (episode,) = play(envs, 5)
    p = rows["p"]
    assert by_agent(p.acted) == [[1, 0, 1, 0, 1], [0, 1, 0, 1, 0], [0] * 5]
    assert by_agent(p.reward) == [[1, 10, 1, 10, 1], [10, 1, 10, 1, 10], [10, 0, 0, 0, 10]]
    assert by_agent(p.terminated) == [[0, 0, 0, 1, 0], [0, 0, 0, 1, 0], [1, 0, 0, 0, 1]]
    assert by_agent(p.alive) == [[1] * 5, [1] * 5, [1, 0, 0, 0, 1]]
    assert by_agent(p.first) == [[1, 0, 0, 0, 1], [1, 1, 0, 0, 1], [1, 0, 0, 0, 1]]
    assert p.view.obs[p.acted].ravel().tolist() == [0, 1, 2, 3, 0]
    assert p.next_view.obs[p.terminated].ravel().tolist() == [1, 4, 4, 1]
    assert not p.truncated.any()
    assert (episode.length, episode.total_reward) == (4, 18)
    assert episode.returns == {"p_0": 22, "p_1": 22, "p_2": 10}
    assert episode.info["moves"] == 2
    assert envs.frames["p"].turn.tolist() == [[False, True, False]]
    assert envs.call("observed") == [["p_0", "p_2", "p_1"]]


def test_an_agent_that_joins_or_returns_starts_a_life():
    p = play(make(partial(Table, {3: ["p_2"]}, {1: "p_2", 4: "p_2"})), 7)[0]["p"]
    assert by_agent(p.alive)[2] == [0, 1, 1, 0, 1, 1, 1]
    assert by_agent(p.acted)[2] == [0, 0, 1, 0, 0, 1, 0]
    assert by_agent(p.first)[2] == [0, 1, 1, 0, 1, 1, 0]


@pytest.mark.parametrize(
    ("settings", "moves", "cut"),
    [({"time_limit": 2}, 2, [1, 1, 0]), ({"episode_ends": "any"}, 1, [1, 1, 0])],
)
def test_a_reset_truncates_everyone_at_a_fresh_view(settings, moves, cut):
    rows, (episode,) = play(make(partial(Table, KNOCKOUT), **settings), moves)
    assert rows["p"].truncated[-1, 0].tolist() == cut and episode.length == moves
    assert rows["p"].next_view.obs[-1, 0, :2].ravel().tolist() == [moves] * 2


def test_restart_truncates_those_off_turn_too():
    rows, (episode,) = play(make(partial(Table, KNOCKOUT, fails_at=3), restart=True), 3)
    assert rows["p"].truncated[2, 0].tolist() == [True, True, False]
    assert rows["p"].acted[2, 0].tolist() == [True, False, False]
    assert episode.restarted and episode.returns == {"p_0": 11, "p_1": 11, "p_2": 10}


def test_the_state_is_read_before_those_who_ended_are_removed():
    p = play(make(partial(Table, KNOCKOUT), privileged=True), 5)[0]["p"]
    assert p.view.privileged[p.acted][:, 0].tolist() == [0, 1, 2, 3, 0]
    assert p.next_view.privileged[3, 0].tolist() == [[4, 2]] * 3


def test_an_agent_that_is_removed_as_it_ends_is_still_terminated():
    class Abrupt(Table):
        def _deads_step_first(self):
            self.agents = [x for x in self.agents if not self.terminations[x]]

    p = play(make(partial(Abrupt, KNOCKOUT)), 4)[0]["p"]
    assert by_agent(p.terminated) == [[0, 0, 0, 1], [0, 0, 0, 1], [1, 0, 0, 0]]


def test_an_environment_that_never_retires_an_agent_is_an_error():
    class Stuck(Table):
        def _was_dead_step(self, action):
            pass

    with pytest.raises(EnvError, match="_was_dead_step"):
        play(make(partial(Stuck, KNOCKOUT)), 1)


@pytest.mark.parametrize("name", [TICTACTOE, "classic/connect_four-v3", "mpe/simple_tag-v4"])
def test_moves_and_returns_are_those_of_pettingzoos_own_loop(name):
    envs = make(name if name.startswith("classic") else "mpe2.simple_tag_v4:env")
    seed = envs.snapshot().notes["copies"][0]["dict"][0][1]
    rows, (episode, *_) = play(envs, 100)
    places = {
        x: (rows[k], i) for k, group in envs.groups.items() for i, x in enumerate(group.agents)
    }
    game, t, returns = pettingzoo.make("aec", name), 0, dict.fromkeys(places, 0)
    game.reset(seed=seed)
    for agent in game.agent_iter():
        obs, reward, terminated, truncated, _ = game.last()
        own, place = places[agent]
        returns[agent] += reward
        done = terminated or truncated
        seen = (own.next_view if done else own.view).obs
        seen, obs = (x["observation"] if isinstance(x, dict) else x for x in (seen, obs))
        assert np.array_equal(seen[t - done, 0, place], obs)
        assert (own.terminated | own.truncated if done else own.acted)[t - done, 0, place]
        game.step(None if done else own.action[t, 0, place])
        t += not done
    assert (episode.length, episode.returns) == (t, pytest.approx(returns))


def test_games_are_the_same_in_a_worker_and_after_a_restore():
    with make(TICTACTOE, 3, workers=1) as envs, make(TICTACTOE, 3) as here:
        assert same(play(envs, 12), play(here, 12))
        resumed = make(TICTACTOE, 3, seed=1)
        assert resumed.restore(stored(envs.snapshot()), spawn(9))
        assert same(play(envs, 20), play(resumed, 20))


def test_a_rollout_shows_the_losers_loss():
    with make_envs(TICTACTOE, workers=0, transforms=["step_counter"]) as envs:
        for t, square in enumerate([0, 3, 1, 4, 2]):
            assert envs.turn["player_1"].tolist() == [t % 2 == 0]
            step = envs.step(dict.fromkeys(envs.turn, np.array([square])))
    assert {agent: x.item() for agent, x in step.reward.items()} == {"player_1": 1, "player_2": -1}
    assert step.terminated["player_2"] and not step.acted["player_2"] and step.reset
    assert step.fields["step_count"]["player_1"].tolist() == [2]


def test_check_finds_a_reused_buffer_but_not_a_blank_view():
    class Reuses(Table):
        buffer = None

        def observation_space(self, agent):
            return spaces.Box(1, 99, (1,))

        def observe(self, agent):
            self.buffer = number(0) if self.buffer is None else self.buffer
            self.buffer[0] = self.t + 1
            return self.buffer

    (problem,) = check(partial(Reuses, KNOCKOUT), max_steps=20).problems
    assert "reuses a buffer" in problem
