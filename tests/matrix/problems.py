"""The matrix's environments. Each is learnt in seconds, and several cells share each."""

from typing import ClassVar

import gymnasium
import jax
import jax.numpy as jnp
import numpy as np
from gymnasium import spaces
from pettingzoo import ParallelEnv
from pettingzoo.utils import parallel_to_aec

import canter
from tests.probes import Rooms


class Recall(gymnasium.Env):
    """Three steps, each of which pays for naming a side, and says in `info` whether it did.

    The first side is in a vector, the second is in a picture, and the third is the second again but
    isn't shown. Option 2 never pays, and half of the time it is illegal.
    """

    SKILLS = ("Dict", "images", "memory")
    observation_space = spaces.Dict(
        picture=spaces.Box(0, 255, (5, 5, 1), np.uint8),
        vector=spaces.Box(999, 1001, (1,)),
        action_mask=spaces.MultiBinary(3),
    )
    ACTIONS: ClassVar = {
        "discrete": spaces.Discrete(3),
        "hybrid": spaces.Tuple([spaces.Discrete(3), spaces.Box(-1, 1, (1,))]),
    }

    def __init__(self, actions):
        self.action_space = self.ACTIONS[actions]

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        first, second = self.np_random.integers(2, size=2).tolist()
        self.sides, self.t = (first, second, second), 0
        return self._look(), {}

    def step(self, action):
        choice = action[0] if isinstance(action, tuple) else action
        assert self.mask[choice], "An illegal action"
        skill, right = self.SKILLS[self.t], choice == self.sides[self.t]
        self.t += 1
        return self._look(), float(right), self.t == 3, False, {skill: right}

    def _look(self):
        picture, vector = np.zeros((5, 5, 1), np.uint8), np.float32([1000])
        picture[:, 1 + 2 * self.sides[1]] = 255 * (self.t == 1)
        vector += (2 * self.sides[0] - 1) * (self.t == 0)
        self.mask = np.int8([1, 1, self.np_random.integers(2)])
        return {"picture": picture, "vector": vector, "action_mask": self.mask}


class Pair(ParallelEnv):
    """Two agents, each in its own copy of an environment, who leave as their episodes end.

    Those who are `together` have the same seed, and so episodes of the same length.
    """

    metadata: ClassVar = {"name": "pair"}
    possible_agents: ClassVar = ["a_0", "a_1"]
    render_mode = None

    def __init__(self, make, together=False):
        self.copies, self.together = {x: make() for x in self.possible_agents}, together

    def observation_space(self, agent):
        return self.copies[agent].observation_space

    def action_space(self, agent):
        return self.copies[agent].action_space

    def reset(self, seed=None, options=None):
        if seed is not None:
            self.random = np.random.default_rng(seed)
        self.agents, own = list(self.possible_agents), int(self.random.integers(2**32))
        pairs = zip(self.agents, (own, own + (not self.together)), strict=True)
        return _by_field({x: self.copies[x].reset(seed=number) for x, number in pairs})

    def step(self, actions):
        assert set(actions) == set(self.agents), "An absent agent acted"
        outcomes = {x: self.copies[x].step(action) for x, action in actions.items()}
        self.agents = [x for x in self.agents if not any(outcomes[x][2:4])]
        return _by_field(outcomes)


def _by_field(outcomes):
    fields = zip(*outcomes.values(), strict=True)
    return tuple(dict(zip(outcomes, field, strict=True)) for field in fields)


def in_turns(make):
    """The first mover is paid only once the other has moved."""
    return parallel_to_aec(Pair(make))


def vector(make, copies):
    """Behind a wrapper Canter can't reset the copies itself, so each reset is a dummy step."""
    return gymnasium.vector.VectorWrapper(gymnasium.vector.SyncVectorEnv([make] * copies))


class CompiledRooms(canter.Task):
    """`Rooms` in JAX. Several agents start in the same room."""

    def __init__(self, actions, agents=()):
        self.observation_space = Rooms(actions).observation_space
        self.action_space, self.agents = Rooms.ACTIONS[actions], tuple(agents)

    def reset(self, key):
        shape = (len(self.agents),) if self.agents else ()
        room = jnp.full(shape, jax.random.randint(key, (), 0, 4))
        return (room, jnp.int32(0)), self._look(room)

    def step(self, state, action, key):
        room, t = state[0], state[1] + 1
        number = jax.tree.leaves(action)[0].reshape(room.shape)
        side = jnp.where(number < -0.5, Rooms.LEFT, Rooms.RIGHT)
        at_fork = (room == Rooms.LEFT) | (room == Rooms.RIGHT)
        after = jnp.where(at_fork, jnp.where(side == room, Rooms.WON, Rooms.LOST), Rooms.ENDLESS)
        reward = jnp.float32([1, 1, 0, 0, 2, 0])[room]
        terminated = (~at_fork & (room != Rooms.ENDLESS)).all()
        truncated = (room == Rooms.FINAL).all() | (t == 5)
        return (after, t), canter.Outcome(self._look(after), reward, terminated, truncated, {})

    @staticmethod
    def _look(room):
        return 1000 + jax.nn.one_hot(room, 6)
