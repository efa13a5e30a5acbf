"""Environments with several agents and known answers."""

from typing import ClassVar

import numpy as np
from gymnasium import spaces
from pettingzoo import AECEnv, ParallelEnv


class _Parallel(ParallelEnv):
    metadata: ClassVar = {}
    observations, actions = spaces.Box(0, 99, (1,)), spaces.Discrete(2)

    def observation_space(self, agent):
        return self.observations

    def action_space(self, agent):
        return self.actions

    def reset(self, seed=None, options=None):
        if seed is not None:
            self.random = np.random.default_rng(seed)
        self.t, self.agents = 0, self.present(0)
        return {x: self.look(x) for x in self.agents}, {x: {} for x in self.agents}

    def step(self, actions):
        self.t += 1
        before, rewards = self.agents, self.pay(actions)
        self.agents = self.present(self.t)
        named = list(dict.fromkeys(before + self.agents))
        cut = {x: x not in self.agents and self.is_cut(x) for x in named}
        ended = {x: x not in self.agents and not cut[x] for x in named}
        rewards = {x: rewards.get(x, 0.0) for x in named}
        return {x: self.look(x) for x in named}, rewards, ended, cut, {x: {} for x in named}

    def look(self, agent):
        return np.float32([self.t])

    def pay(self, actions):
        return dict.fromkeys(actions, 1.0)

    def is_cut(self, agent):
        return False


class Uneven(_Parallel):
    """`a_0` terminates at step 2, and `a_1` is truncated at step 5."""

    possible_agents: ClassVar = ["a_0", "a_1"]

    def present(self, t):
        return self.possible_agents[(t >= 2) + (t >= 5) :]

    def is_cut(self, agent):
        return agent == "a_1"


class Crowd(_Parallel):
    """Masks and hybrid actions. `a_0` leaves at 2 and returns at 4, and `c` joins at 3."""

    possible_agents: ClassVar = ["a_0", "a_1", "c"]
    observations = spaces.Dict(t=spaces.Box(0, 99, (2,)), action_mask=spaces.MultiBinary(3))
    actions = spaces.Tuple([spaces.Discrete(3), spaces.Box(-1, 1, (1,))])

    def present(self, t):
        there = not 2 <= t < 4, True, t >= 3
        return [x for x, here in zip(self.possible_agents, there, strict=True) if here and t < 7]

    def look(self, agent):
        mask = (np.arange(3) != self.t % 3).astype(np.int8)
        return {"t": np.float32([self.t, self.random.random()]), "action_mask": mask}

    def pay(self, actions):
        assert set(actions) == set(self.agents), "An absent agent acted"
        assert all(choice != (self.t - 1) % 3 for choice, _ in actions.values()), "Illegal"
        return {x: float(choice * amount[0]) for x, (choice, amount) in actions.items()}


class TwoStep(_Parallel):
    """The game in section 5 of QMIX's paper. The first agent's first action picks the payoffs."""

    possible_agents: ClassVar = ["agent_0", "agent_1"]
    observations = spaces.MultiDiscrete([3, 2])
    PAYOFFS = np.array([[[0, 0], [0, 0]], [[7, 7], [7, 7]], [[0, 1], [1, 8]]])

    def present(self, t):
        self.room = self.room if t else 0
        return self.possible_agents if t < 2 else []

    def look(self, agent):
        return np.array([self.room, self.possible_agents.index(agent)])

    def pay(self, actions):
        reward = float(self.PAYOFFS[self.room, actions["agent_0"], actions["agent_1"]])
        self.room = self.room or 1 + actions["agent_0"]
        return dict.fromkeys(actions, reward)


class Harvest(_Parallel):
    """Truncated after 20 steps. Each costs `toil` if one works, and the last pays for the work."""

    possible_agents: ClassVar = ["a_0", "a_1"]
    max_cycles, steps = 20, 0

    def __init__(self, rent=0.0, toil=0.0, price=1.0):
        self.rent, self.toil, self.price = rent, toil, price

    def present(self, t):
        self.work = self.work if t else 0
        return self.possible_agents if t < self.max_cycles else []

    def pay(self, actions):
        self.steps, self.work = self.steps + 1, self.work + sum(actions.values())
        crop = self.price * self.work * (self.t == self.max_cycles)
        return {x: float(crop - self.rent - self.toil * works) for x, works in actions.items()}

    def is_cut(self, agent):
        return True


class Secret(_Parallel):
    """One step, which pays a number that only `state()` shows."""

    possible_agents: ClassVar = ["a_0", "a_1"]
    state_space = spaces.Box(100, 101, (1,))

    def present(self, t):
        self.secret = self.secret if t else self.random.integers(2)
        return [] if t else self.possible_agents

    def state(self):
        return np.float32([100 + self.secret])

    def pay(self, actions):
        return dict.fromkeys(actions, float(self.secret))


class Duel(AECEnv):
    """Players alternate for `moves` moves, and whoever makes the last one wins.

    A view is the number of moves so far, plus 50 for the second player. The third move costs the
    second player 0.25, which goes to the first.
    """

    metadata: ClassVar = {}
    possible_agents: ClassVar = ["player_0", "player_1"]

    def __init__(self, moves=4):
        self.moves = moves

    def observation_space(self, agent):
        return _Parallel.observations

    def action_space(self, agent):
        return _Parallel.actions

    def observe(self, agent):
        return np.float32([self.t + 50 * self.possible_agents.index(agent)])

    def reset(self, seed=None, options=None):
        self.t, self.agents, self.agent_selection = 0, list(self.possible_agents), "player_0"
        self.rewards, self._cumulative_rewards = (dict.fromkeys(self.agents, 0) for _ in range(2))
        self.terminations, self.truncations = (dict.fromkeys(self.agents, False) for _ in range(2))
        self.infos = {x: {} for x in self.agents}

    def step(self, action):
        if self.terminations[self.agent_selection]:
            return self._was_dead_step(action)
        self.t += 1
        mover, other = self.agent_selection, self.possible_agents[self.t % 2]
        gain = 1 if self.t == self.moves else 0.25 * (self.t == 3)
        self.rewards, self.agent_selection = {mover: gain, other: -gain}, other
        self.terminations = dict.fromkeys(self.agents, self.t == self.moves)
        return None


class Race(_Parallel):
    """One step, after which the players get `prizes` in a random order."""

    possible_agents: ClassVar = ["p_0", "p_1", "p_2"]

    def __init__(self, prizes):
        self.prizes = prizes

    def present(self, t):
        return [] if t else self.possible_agents

    def pay(self, actions):
        return dict(zip(actions, self.random.permutation(self.prizes).tolist(), strict=True))


class Errands(Race):
    """One step, in which each of two agents earns 1 or 0, whatever the other does."""

    possible_agents: ClassVar = ["p_0", "p_1"]

    def pay(self, actions):
        return {x: float(self.random.choice(self.prizes)) for x in actions}


def first_free_square(obs, mask):
    assert (mask == obs["action_mask"]).all()
    return int(np.argmax(mask))
