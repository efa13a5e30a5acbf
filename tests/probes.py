"""Environments with known answers for training, and short ways to train on them."""

import json
from types import SimpleNamespace
from typing import ClassVar, Literal

import gymnasium
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from gymnasium import spaces

import canter
from canter.algorithms.names import ALGORITHMS
from canter.algorithms.offline import Offline

OFFLINE = [name for name, cls in ALGORITHMS.items() if issubclass(cls, Offline)]
"""`tests/algorithms/test_offline.py` probes and resumes these."""
_SLOW = pytest.mark.slow
ALONE = [name for name in ALGORITHMS if name not in ("qmix", *OFFLINE)]
"""The algorithms for a single agent. `tests/training/test_teams.py` has the same for a team's."""


def quick_for(chosen, cases):
    """Return `cases` as a test's parameters, of which all but the `chosen` are marked slow."""
    return [
        pytest.param(*x if isinstance(x, tuple) else (x,), marks=() if x in chosen else _SLOW)
        for x in cases
    ]


# Spelt out, so that tuning PPO's defaults changes no test.
TINY = {
    "network": {"hidden": [16], "activation": "tanh", "layer_norm": False},
    "rollout_steps": 16,
    "minibatch_size": 1024,
    "epochs": 1,
    "gamma": 0.99,
    "gae_lambda": 0.95,
    "learning_rate": 0.002,
    "final_learning_rate_fraction": 0.0,
    "clip": 0.2,
    "final_clip_fraction": 1.0,
    "entropy_weight": 0.0,
    "value_weight": 0.5,
    "max_gradient_norm": 0.5,
    "initial_std": 0.6,
}
LEARN = TINY | {"rollout_steps": 32, "minibatch_size": 64, "epochs": 4, "learning_rate": 0.01}


def train(env, out, algorithm=None, **settings):
    """Train quietly in process: unless told otherwise, a tiny network for one collection."""
    if not isinstance(algorithm, Spy):
        algorithm = {"name": "ppo"} | TINY | (algorithm or {})
    usual = {"steps": 1, "evaluation": {"episodes": 4}, "progress": False, "workers": 0}
    return canter.train(env, algorithm, out=out, **usual | settings)


def logged(run, key):
    """Return a metric from each row that has it."""
    rows = map(json.loads, (run.path / "metrics.jsonl").read_text().splitlines())
    return [row[key] for row in rows if key in row]


def same_weights(one, other):
    arrays = (jax.tree.leaves(policy.weights) for policy in (one, other))
    return all(np.array_equal(*pair) for pair in zip(*arrays, strict=True))


class Spy(canter.PPO):
    """PPO that keeps each rollout which it is given to learn from."""

    name: Literal["spy"] = "spy"
    rollouts: ClassVar[list] = []

    def prepare(self, state, rollout):
        jax.debug.callback(lambda x: Spy.rollouts.append(jax.tree.map(np.array, x)), rollout)
        return super().prepare(state, rollout)


def spy_on(env, out, algorithm=None, **settings):
    """Return a run without normalisers, unless asked for, and the rollouts that it learnt from."""
    Spy.rollouts.clear()
    raw = {"normalize_observations": False, "normalize_rewards": False}
    run = train(env, out, Spy(**TINY | (algorithm or {})), **raw | settings)
    jax.effects_barrier()
    return run, list(Spy.rollouts)


def targets(rollout, value, **settings):
    """Return PPO's training rows under a critic that is the function `value` of observations."""
    critic = SimpleNamespace(
        torso=lambda view, memory: (view.obs, memory), value=lambda obs: jnp.float32(value(obs))
    )
    return canter.PPO(**settings).prepare(SimpleNamespace(policy=critic), rollout)


class Rooms(gymnasium.Env):
    """Each episode starts in one of four rooms, which between them try all of an algorithm.

    ENDLESS pays 1 a step and is truncated after five. FINAL pays 1 and both terminates and is
    truncated. LEFT and RIGHT pay nothing, and lead to WON if the action matches, or else to LOST.
    Those pay 2 and 0, and terminate. Observations are far from zero.
    """

    ENDLESS, FINAL, LEFT, RIGHT, WON, LOST = range(6)
    GAMMA = 0.9
    VALUES: ClassVar = {ENDLESS: 10, FINAL: 1, LEFT: 1.8, RIGHT: 1.8, WON: 2}
    ACTIONS: ClassVar = {
        "discrete": spaces.Discrete(2, start=-1),
        "continuous": spaces.Box(-3, 2, (1,)),
        "hybrid": spaces.Tuple([spaces.Discrete(2, start=-1), spaces.Box(-1, 1, (1,))]),
    }

    def __init__(self, actions="discrete"):
        self.observation_space = spaces.Box(1000, 1001, (6,))
        self.action_space = self.ACTIONS[actions]

    @staticmethod
    def look(room):
        return 1000 + np.eye(6, dtype=np.float32)[room]

    @classmethod
    def side(cls, action):
        number = action[0] if isinstance(action, tuple | np.ndarray) else action
        return cls.LEFT if number < -0.5 else cls.RIGHT

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.room, self.t = int(self.np_random.integers(4)), 0
        return self.look(self.room), {}

    def step(self, action):
        room, self.t = self.room, self.t + 1
        if room in (self.LEFT, self.RIGHT):
            self.room = self.WON if self.side(action) == room else self.LOST
            return self.look(self.room), 0.0, False, False, {}
        if room == self.ENDLESS:
            return self.look(room), 1.0, False, self.t == 5, {}
        # It ends facing the most valuable room, so that a bootstrap from there would show.
        return self.look(self.ENDLESS), self.VALUES.get(room, 0), True, room == self.FINAL, {}


class Bandit(gymnasium.Env):
    """Episodes of one step: `deal` gives the observation, and `pay` the reward."""

    observation_space = spaces.Discrete(2)
    action_space = spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.obs = self.deal()
        return self.obs, {}

    def step(self, action):
        return self.obs, self.pay(action), True, False, {}

    def deal(self):
        return 0

    def pay(self, action):
        return 0.0


class Cue(Bandit):
    """Shows `offset` or one more, and pays for the action that says which."""

    observation_space = spaces.Box(-np.inf, np.inf, (1,))

    def __init__(self):
        self.offset = 1000

    def deal(self):
        self.cue = self.np_random.integers(2)
        return np.float32([self.offset + self.cue])

    def pay(self, action):
        return float(action == self.cue)
