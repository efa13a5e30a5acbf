"""The environments of the feature rows: cheap ones of any size, and other people's."""

import importlib

import gymnasium
import numpy as np
from gymnasium import spaces

_EPISODE_STEPS, _DRAWN = 100, 64


class Noise(gymnasium.Env):
    """Observations that were drawn beforehand, so that a step costs next to nothing."""

    def __init__(self, features=4, actions=2, kind="discrete", keys=0, render_mode=None):
        box, parameters = spaces.Box(-1, 1, (features,), seed=0), spaces.Box(-1, 1, (actions,))
        parts = {f"part_{i}": box if i % 2 else spaces.Discrete(5, seed=0) for i in range(keys)}
        self.observation_space = spaces.Dict(parts) if keys else box
        self.action_space = {
            "discrete": spaces.Discrete(actions),
            "continuous": parameters,
            "hybrid": spaces.Tuple([spaces.Discrete(actions), parameters]),
        }[kind]
        self.drawn = [self.observation_space.sample() for _ in range(_DRAWN)]

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.steps, self.start = 0, int(self.np_random.integers(_DRAWN))
        return self.drawn[self.start], {}

    def step(self, action):
        self.steps += 1
        place = (self.start + self.steps) % _DRAWN
        return self.drawn[place], place / _DRAWN, False, self.steps == _EPISODE_STEPS, {}


class Masked(Noise):
    def action_masks(self):
        return np.arange(self.action_space.n) % 3 != self.steps % 3


class Crowd:
    """`Noise` for any number of agents, behind PettingZoo's parallel interface."""

    def __init__(self, agents=2):
        self.one = Noise(features=8, actions=5)
        self.possible_agents = [f"agent_{i}" for i in range(agents)]

    def observation_space(self, agent):
        return self.one.observation_space

    def action_space(self, agent):
        return self.one.action_space

    def reset(self, seed=None, options=None):
        self.agents = list(self.possible_agents)
        return self._for_each(self.one.reset(seed=seed))

    def step(self, actions):
        answers = self._for_each(outcome := self.one.step(0))
        self.agents = [] if outcome[3] else self.agents
        return answers

    def close(self):
        pass

    def _for_each(self, values):
        return tuple(dict.fromkeys(self.agents, value) for value in values)


def minigrid(name="Empty-8x8", render_mode=None):
    """The agent's view as one vector of categories' numbers, without the mission's text."""
    from minigrid.wrappers import ImgObsWrapper

    env = gymnasium.wrappers.FlattenObservation(
        ImgObsWrapper(gymnasium.make(f"MiniGrid-{name}-v0"))
    )
    space = spaces.Box(0, 10, env.observation_space.shape)
    return gymnasium.wrappers.TransformObservation(env, lambda x: x.astype(np.float32), space)


def door_key():
    return minigrid("DoorKey-5x5")


def highway(render_mode=None):
    return gymnasium.make("highway_env:highway-fast-v0")


def popgym(render_mode=None):
    return importlib.import_module("popgym.envs").RepeatPreviousEasy()


def spread():
    return importlib.import_module("mpe2.simple_spread_v4").parallel_env()


def bits(render_mode=None):
    return importlib.import_module("bit_flipping").BitFlipping()
