"""Environments with every kind of space. They import only Gymnasium and NumPy."""

import copy

import gymnasium
import numpy as np
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary, MultiDiscrete, Sequence, Tuple

VECTOR = Box(-3, 3, (5,), np.float32)
UNIT = Box(-1, 1, (2,), np.float32)
MIXED = Dict(
    arm=Tuple([Box(-2, 2, (2,), np.float64), Box(-1, 1, (), np.float16)]),
    count=Box(-9, 9, (2,), np.int64),
    flags=MultiBinary(3),
    gear=Discrete(3, start=-1),
    keys=MultiDiscrete([2, 3], start=[1, 0]),
    lamp=Box(0, 1, (2,), bool),
)
ITEMS = Dict(me=UNIT, others=Sequence(Dict(kind=Discrete(2), place=UNIT)))
MOST_ITEMS = 4

# The observation, the action, and the number of options in a mask.
WORLDS = {
    "plain": (VECTOR, Discrete(4), 0),
    "masked": (Dict(action_mask=MultiBinary(4), board=VECTOR), Discrete(4, start=-1), 4),
    "continuous": (VECTOR, Box(np.float64([10, -5]), np.float64([20, 0]), dtype=np.float64), 0),
    "hybrid": (VECTOR, Tuple([Discrete(3), UNIT]), 3),
    "boxes": (Discrete(9), Tuple([Discrete(2), Tuple([UNIT, Box(0, 5, (1,))])]), 0),
    "mixed": (MIXED, Dict(a=MultiDiscrete([2, 3]), b=MultiBinary(2), c=Box(-4, 4, (), int)), 9),
    "sets": (ITEMS, MultiDiscrete([4, 2]), 6),
    "camera": (Box(0, 255, (50, 44, 3), np.uint8), Discrete(5), 0),
    "grid": (Box(0, 255, (2, 9, 9), np.uint8), UNIT, 0),
}


class World(gymnasium.Env):
    """Shows random observations, in episodes of 5 to 8 steps."""

    def __init__(self, name="plain"):
        self.observation_space, self.action_space, self.options = copy.deepcopy(WORLDS[name])

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.observation_space.seed(int(self.np_random.integers(2**31)))
        self.left = self.np_random.integers(5, 9)
        return self._show()

    def step(self, action):
        assert action in self.action_space
        self.left -= 1
        obs, info = self._show()
        return obs, 1.0, bool(self.left == 0), False, info

    def _show(self):
        obs = self.observation_space.sample()
        if not self.options:
            return obs, {}
        # No choice is left without an option, since no two neighbours are both illegal.
        mask = np.ones(self.options, np.int8)
        mask[self.np_random.integers(2) :: 2] = 0
        if isinstance(obs, dict) and "action_mask" in obs:
            obs["action_mask"] = mask
        if isinstance(obs, dict) and "others" in obs:
            obs["others"] = obs["others"][: self.np_random.integers(MOST_ITEMS + 1)]
        return obs, {"action_mask": mask}


class Pair:
    """Two agents who are shown the same world, in which the first one's action counts."""

    possible_agents = agents = ("player_0", "player_1")

    def __init__(self, name):
        self._world = World(name)

    def observation_space(self, agent):
        return self._world.observation_space

    def action_space(self, agent):
        return self._world.action_space

    def reset(self, seed=None, options=None):
        return tuple(dict.fromkeys(self.agents, x) for x in self._world.reset(seed=seed))

    def step(self, actions):
        return tuple(dict.fromkeys(self.agents, x) for x in self._world.step(actions["player_0"]))

    def close(self):
        pass


def named(root, value):
    """Return the leaves of an observation or an action, by their dotted names."""
    if not isinstance(value, dict | tuple):
        return {root: value}
    parts = value.items() if isinstance(value, dict) else enumerate(value)
    return {k: x for key, part in parts for k, x in named(f"{root}.{key}", part).items()}


def play(world, reset, act, episodes=4):
    """Return every action of a few whole episodes, as lists."""
    env, actions = World(world), []
    for seed in range(episodes):
        (obs, info), over = env.reset(seed=seed), False
        reset()
        while not over:
            action = act(obs, info.get("action_mask"))
            actions.append({k: np.asarray(x).tolist() for k, x in named("action", action).items()})
            obs, _, over, _, info = env.step(action)
    return actions
